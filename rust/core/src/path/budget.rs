//! The constrained form: the λ at which the penalised norm of the solution equals a budget.

use super::{Fitter, Solution};
use crate::{Error, Result};

/// Below this share of the first λ, under equal penalties, a budget not yet spent never will be.
const SMALLEST_SHARE: f64 = 1e-10;

impl Fitter<'_> {
    /// The λ and the fit that spend `budget`, or else the least penalised fit. The norm is the one
    /// that is penalised: L1 for a lasso and L2 for a ridge.
    pub fn spend(&mut self, budget: f64) -> Result<(f64, Solution)> {
        let (first, last) =
            (self.lambda_max, SMALLEST_SHARE * self.lambda_max / self.penalty.range());
        let mut high = self.slack(first, budget)?;
        while high.1 < 0.0 {
            high = self.slack(10.0 * high.0, budget)?;
        }
        let mut low = high.clone();
        while low.1 > 0.0 {
            if low.0 < last {
                let free = self.slack(0.0, budget);
                let feasible = free.ok().filter(|free| free.1 >= 0.0).unwrap_or(low);
                return Ok((feasible.0, feasible.2));
            }
            high = low;
            low = self.slack(0.5 * high.0, budget)?;
        }
        // The Illinois rule: false position, halving the weight of an end that stays twice.
        let (mut stale, mut weight, mut latest) = (high, 1.0, low);
        for _ in 0..200 {
            if latest.1.abs() <= 1e-11 {
                return Ok((latest.0, latest.2));
            }
            // Penalties this close share their fits, to the solver's tolerance, and so does a blend.
            if (latest.0 - stale.0).abs() <= 1e-10 * latest.0 {
                let share = latest.1 / (latest.1 - stale.1);
                return Ok((latest.0, blend(&latest.2, &stale.2, share, self.penalty.len())));
            }
            let step = latest.1 * (latest.0 - stale.0) / (latest.1 - weight * stale.1);
            let next = self.slack(latest.0 - step, budget)?;
            if next.1 * latest.1 < 0.0 {
                (stale, weight) = (latest, 1.0);
            } else {
                weight *= 0.5;
            }
            latest = next;
        }
        Err(Error::NotConverged("the search for the budget's penalty"))
    }

    /// λ, the share of the budget left unspent there, and the fit.
    fn slack(&mut self, lambda: f64, budget: f64) -> Result<(f64, f64, Solution)> {
        let solution = self.solve(&[lambda])?.remove(0);
        let terms = || solution.coef.iter();
        let l1: f64 = terms().map(|&(j, b)| self.penalty.l1[j] * b.abs()).sum();
        let l2: f64 = terms().map(|&(j, b)| self.penalty.l2[j] * b * b).sum();
        Ok((lambda, 1.0 - (l1 + (l2 / self.ridge_unit).sqrt()) / budget, solution))
    }
}

/// The point `share` of the way between two solutions for `len` columns.
fn blend(from: &Solution, to: &Solution, share: f64, len: usize) -> Solution {
    let between = |from: f64, to: f64| from + share * (to - from);
    let coef = from.dense(len).into_iter().zip(to.dense(len)).map(|(from, to)| between(from, to));
    Solution {
        coef: Solution::in_use(&coef.collect::<Vec<_>>(), |j| j),
        intercept: between(from.intercept, to.intercept),
        violation: from.violation.max(to.violation),
        deviance: between(from.deviance, to.deviance),
    }
}
