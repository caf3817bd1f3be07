//! Accelerated steps with only the diagonal of the Hessian. Each is one trip through the rows, and
//! on nearly uncorrelated columns they end before a Gram matrix would be made. On other columns
//! they overshoot or crawl, which a step or a few reveal, and they are not tried again.

use super::super::anderson::Anderson;
use super::super::proximal::shrink;
use super::{Iterate, Point, Subproblem, linear_term};
use crate::linalg::{max_abs, sum_abs};
use crate::penalty::Target;

/// Steps are given up if a level is expected to take more than this.
const MOST_STEPS: f64 = 80.0;
/// What a step costs beside its trip, in operations.
const UPKEEP: f64 = 6e4;

impl Subproblem<'_> {
    /// Steps towards `target`, if that may pay, and returns whether it was reached. Otherwise the
    /// current point is no worse than it was. The model must be prepared before it is used again.
    pub(super) fn glide(&mut self, target: &Target) -> bool {
        let Some(allowance) = self.allowance(target) else { return false };
        self.model.drop_gram();
        self.measure();
        let (reached, best) = self.take_steps(target, allowance);
        self.current = best.unwrap_or_else(|| std::mem::take(&mut self.current));
        self.anderson = Anderson::default();
        if !reached {
            // Conjugate gradients would meet the same conditioning.
            self.correlated = true;
            self.model.afford(MOST_STEPS);
            self.remeasure(None);
        }
        reached
    }

    /// How many steps would cost as much as solving with a Gram matrix, if they are to be tried.
    fn allowance(&self, target: &Target) -> Option<f64> {
        let excluded = || target.penalty.confine(&mut self.current.point.coef.clone());
        if self.correlated || target.level == 0.0 || self.pack().design.is_implicit() || excluded()
        {
            return None;
        }
        // A logit needs several Gram matrices, and steps beside them.
        let (least, matrices, steps) =
            if self.loss.is_quadratic() { (8.0, 1.5, 4.0) } else { (4.0, 3.0, 10.0) };
        let price = self.model.price() / (1.0 + UPKEEP / self.pack().trip_cost());
        (price > least).then_some((matrices * price + steps).min(MOST_STEPS))
    }

    /// Brings the diagonal up to date at `at`, or at the current point. It is returned with a margin,
    /// since columns that are many for the rows are correlated by chance.
    fn remeasure(&mut self, at: Option<&Iterate>) -> Vec<f64> {
        if !self.loss.is_quadratic() {
            self.model.set_curvature(self.loss.curvature(&at.unwrap_or(&self.current).residuals));
        }
        self.model.measure();
        let margin = 1.0 + self.model.len() as f64 / self.loss.y.len() as f64;
        self.model.curvature.diagonal.iter().map(|d| margin * d).collect()
    }

    /// Whether the steps met `target`, and the best of them.
    fn take_steps(&mut self, target: &Target, allowance: f64) -> (bool, Option<Iterate>) {
        let mut diagonal = self.remeasure(None);
        let target = &Target { stiffness: max_abs(&self.model.curvature.diagonal), ..*target };
        let image = |this: &Self, at: &Iterate, diagonal: &[f64]| {
            let product = at.point.coef.iter().zip(diagonal).map(|(b, d)| b * d);
            linear_term(product, &this.model.curvature, at)
        };
        let (mut linear, mut anderson) =
            (image(self, &self.current, &diagonal), Anderson::default());
        let first = self.violation(&self.current, target);
        let (mut least, mut best, mut measured_at) = (first, None, self.current.point.clone());
        let mut step = 0.0;
        while least > target.tolerance {
            let (intercept, aim) = linear.split_last().expect("the intercept's term is there");
            let coef = shrink(aim, diagonal.iter().copied(), target);
            let next =
                self.evaluate_one(Point::centred(coef, *intercept, &self.model.curvature), true);
            step += 1.0;
            // The violation alone can fall while a step overshoots into the flat tail of the loss.
            if !self.descends(&next, target) {
                break;
            }
            let violation = self.violation(&next, target);
            let far = next.point.distance(&measured_at) > 0.5 * sum_abs(&next.point.coef);
            if far && step >= 2.0 && violation < least && !self.loss.is_quadratic() {
                (diagonal, measured_at) = (self.remeasure(Some(&next)), next.point.clone());
                (linear, anderson) = (image(self, &next, &diagonal), Anderson::default());
            } else {
                linear = anderson.mix(linear, image(self, &next, &diagonal));
            }
            if violation < least {
                (least, best) = (violation, Some(next));
            }
            // The steps still needed at the pace so far, which is slow at first.
            let to_go = step * (least / target.tolerance).ln() / (first / least).ln();
            if step > 2.0 * allowance || (step >= 4.0 && to_go > allowance * (1.0 + 4.0 / step)) {
                break;
            }
        }
        (least <= target.tolerance, best)
    }
}
