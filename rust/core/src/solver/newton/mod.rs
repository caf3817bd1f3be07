//! Any loss over a working set of columns, as a sequence of quadratic problems.
//!
//! The model around a point `b` with gradient `g` has the linear term `H b + g`, and the solution
//! is a fixed point of that rule for any `H`. So an old Hessian is kept, across steps and levels,
//! for as long as the extra steps cost less than a new one. If they stall, damped Newton steps
//! with a fresh Hessian take over, and those always converge. A quadratic loss needs one step.

mod diagonal;

use super::Trail;
use super::anderson::Anderson;
use super::model::Model;
use super::quadratic::Curvature;
use crate::design::Pack;
use crate::linalg::{Matrix, Trip, axpy, dot, max_abs, sum};
use crate::loss::Loss;
use crate::penalty::{Penalty, Target};
use crate::{Error, Result};

const MAX_DAMPED_STEPS: usize = 200;
/// After this many damped steps at one level, old Hessians are no longer tried.
const MAX_RETRIES: usize = 8;
/// The steps that a level takes even with a fresh Hessian.
const USUAL_STEPS: usize = 3;
/// A step that changes the coefficients by more than this in all must lower the objective.
const LONG_STEP: f64 = 0.5;

/// Coefficients of the packed columns.
#[derive(Clone, Default)]
pub struct Point {
    pub coef: Vec<f64>,
    pub intercept: f64,
}

impl Point {
    /// The point whose intercept, with the columns centred, has the linear term `linear`.
    fn centred(coef: Vec<f64>, linear: f64, curvature: &Curvature) -> Self {
        Self { intercept: linear / curvature.total - dot(&curvature.centre, &coef), coef }
    }

    fn distance(&self, other: &Self) -> f64 {
        let gaps = self.coef.iter().zip(&other.coef).map(|(a, b)| (a - b).abs());
        gaps.sum::<f64>() + (self.intercept - other.intercept).abs()
    }
}

/// A point with the loss and its slopes there, as computed from the rows.
#[derive(Clone, Default)]
pub struct Iterate {
    pub point: Point,
    pub gradient: Vec<f64>,
    /// The gradient for the intercept.
    pub total: f64,
    /// Weighted residuals.
    pub residuals: Vec<f64>,
    /// Twice the loss, or NaN if that was not needed.
    pub deviance: f64,
}

pub struct Subproblem<'a> {
    pub loss: Loss,
    model: Model<'a>,
    current: Iterate,
    /// The linear term, if the loss is quadratic.
    linear: Vec<f64>,
    pub trail: Trail,
    /// Steps beyond the usual since the Hessian was last fresh.
    extra_steps: usize,
    anderson: Anderson,
    /// Whether steps with the diagonal alone have failed.
    correlated: bool,
}

impl<'a> Subproblem<'a> {
    pub fn new(pack: Pack<'a>, loss: Loss, residuals: &[f64]) -> Self {
        let model = Model::new(pack, loss.curvature(residuals));
        Self {
            loss,
            model,
            current: Iterate { residuals: residuals.to_vec(), ..Iterate::default() },
            linear: Vec::new(),
            trail: Trail::default(),
            extra_steps: 0,
            anderson: Anderson::default(),
            correlated: false,
        }
    }

    pub fn pack(&self) -> &Pack<'a> {
        &self.model.pack
    }

    pub fn has_gram(&self) -> bool {
        self.model.has_gram()
    }

    /// Makes iterating fail after this many products, instead of turning to a Gram matrix.
    pub fn ration(&mut self, products: Option<f64>) {
        self.model.ration = products;
    }

    /// Drops the packed columns marked in `leaving` and adds `cols`.
    pub fn exchange(&mut self, leaving: &[bool], cols: &[usize]) -> Result<()> {
        if leaving.contains(&true) || !cols.is_empty() {
            self.anderson = Anderson::default();
            self.trail.clear();
        }
        self.model.remove(leaving)?;
        self.model.pack.extend(cols)
    }

    /// Makes the model start from `at`, less the columns that `penalty` excludes.
    fn anchor(&mut self, at: Iterate, penalty: &Penalty) -> Result<()> {
        let mut point = at.point.clone();
        self.model.prepare(point.coef.clone())?;
        if self.loss.is_quadratic() {
            self.linear = self.model.product().to_vec();
            axpy(1.0, &at.gradient, &mut self.linear);
        }
        self.current = at;
        if penalty.confine(&mut point.coef) {
            let centre = &self.model.curvature.centre;
            point.intercept += dot(centre, &self.current.point.coef) - dot(centre, &point.coef);
            self.model.prepare(point.coef.clone())?;
            if !self.loss.is_quadratic() {
                self.current = self.evaluate_one(point, false);
            }
        }
        Ok(())
    }

    /// The weighted residuals of the last solution.
    pub fn residuals(&self) -> &[f64] {
        &self.current.residuals
    }

    /// Minimises over the packed columns at each target in turn, from `start`. A `single` fit has
    /// few levels to repay a Gram matrix, and tries to do without.
    pub fn solve(
        &mut self,
        start: Iterate,
        targets: &[Target],
        single: bool,
    ) -> Result<Vec<Iterate>> {
        self.current = start;
        let mut iterates = Vec::new();
        while single
            && let Some(target) = targets.get(iterates.len())
            && self.glide(target)
        {
            iterates.push(self.current.clone());
        }
        if let rest @ [first, ..] = &targets[iterates.len()..] {
            let at = std::mem::take(&mut self.current);
            self.anchor(at, first.penalty)?;
            iterates.extend(self.solve_with_model(rest)?);
        }
        Ok(iterates)
    }

    fn solve_with_model(&mut self, targets: &[Target]) -> Result<Vec<Iterate>> {
        if !self.loss.is_quadratic() {
            return targets.iter().map(|target| self.iterate(target)).collect();
        }
        let mut points = Vec::new();
        for target in targets {
            if let Some((coef, gradient)) = self.trail.foresee(target.level) {
                self.model.expect(coef, gradient, target);
            }
            self.model.minimize(&self.linear, target)?;
            points.push(Point::centred(self.model.active.coef.clone(), 0.0, &self.model.curvature));
            self.trail.record(target.level, 0.0, &self.model.active.coef, self.model.gradient());
        }
        let iterates = self.evaluate(points)?;
        self.current = iterates[iterates.len() - 1].clone();
        Ok(iterates)
    }

    /// Fails if the solution just found is no minimum but a point on an endless slope. There a
    /// Newton step stays long, however small the gradient has become.
    pub fn check_separation(&mut self, target: &Target) -> Result<()> {
        if self.loss.is_quadratic() || self.current.point.coef.iter().all(|&b| b == 0.0) {
            return Ok(());
        }
        self.model.require_gram();
        let next = self.newton_point(target)?;
        let mut step = next.coef;
        axpy(-1.0, &self.current.point.coef, &mut step);
        let longest = max_abs(&step);
        if longest < 1e-3 {
            return Ok(());
        }
        let growing =
            self.pack().members().iter().zip(step).filter(|(_, d)| d.abs() > 1e-3 * longest);
        let mut growing: Vec<usize> = growing.map(|(&j, _)| j).collect();
        growing.sort_unstable();
        Err(Error::Separated(growing))
    }

    fn iterate(&mut self, target: &Target) -> Result<Iterate> {
        for round in 0..MAX_DAMPED_STEPS {
            let target = &Target { stiffness: max_abs(&self.model.curvature.diagonal), ..*target };
            let solved = self.violation(&self.current, target) <= target.tolerance;
            if solved || (round < MAX_RETRIES && self.coast(target, round == 0)?) {
                self.measure();
                let Iterate { point, gradient, .. } = &self.current;
                self.trail.record(target.level, point.intercept, &point.coef, gradient);
                return Ok(self.current.clone());
            }
            self.damped_step(target)?;
        }
        Err(Error::NotConverged("the logit fit"))
    }

    /// Takes accelerated steps with the Hessian at hand while they gain quickly. Returns whether
    /// they reached the solution.
    fn coast(&mut self, target: &Target, foresee: bool) -> Result<bool> {
        // A Gram matrix costs a few steps, and one more for every ten columns.
        let price = if self.model.has_gram() { 4 + self.model.len() / 10 } else { 0 };
        if self.extra_steps > price {
            self.refresh()?;
        }
        let mut linear = self.linear_term();
        if foresee && let Some((intercept, coef, gradient)) = self.trail.foresee_curve(target.level)
        {
            let curvature = &self.model.curvature;
            linear[coef.len()] = curvature.total * (intercept + dot(&curvature.centre, coef));
            linear[..coef.len()].copy_from_slice(&self.model.times(coef));
            axpy(1.0, gradient, &mut linear[..coef.len()]);
            self.model.expect(coef, gradient, target);
        }
        let (mut violation, mut gain) = (self.violation(&self.current, target), 1.0);
        self.anderson.restart();
        let mut fresh = 0;
        for step in 0.. {
            self.extra_steps += usize::from(step >= USUAL_STEPS);
            let point = self.minimize(&linear, target, violation)?;
            // The violation can fall while a step overshoots into the flat tail of the loss.
            let long = point.distance(&self.current.point) > LONG_STEP;
            if long {
                self.measure();
            }
            let next = self.evaluate_one(point, long || gain * violation <= 3.0 * target.tolerance);
            let previous = std::mem::replace(&mut violation, self.violation(&next, target));
            gain = violation / previous;
            if violation.is_nan() || gain > 0.7 || (long && !self.descends(&next, target)) {
                break;
            }
            self.current = next;
            if violation <= target.tolerance {
                return Ok(true);
            }
            // A fresh Hessian may pay for itself before this level is done.
            let to_go = (target.tolerance / violation).ln() / gain.ln();
            let outdated = step >= fresh + 2 && gain > 0.1 && to_go > (USUAL_STEPS + price) as f64;
            if outdated {
                self.refresh()?;
                fresh = step + 1;
            }
            let image = self.linear_term();
            linear = if outdated { image } else { self.anderson.mix(linear, image) };
        }
        Ok(false)
    }

    /// Makes sure that the current deviance is known.
    fn measure(&mut self) {
        if self.current.deviance.is_nan() {
            self.current = self.evaluate_one(self.current.point.clone(), true);
        }
    }

    /// Whether the objective is no higher at `next`. Both deviances must be known.
    fn descends(&self, next: &Iterate, target: &Target) -> bool {
        let objective = |at: &Iterate| 0.5 * at.deviance + target.cost(&at.point.coef);
        objective(next) <= objective(&self.current) * (1.0 + 1e-13)
    }

    /// The linear term of the model around the current point.
    fn linear_term(&self) -> Vec<f64> {
        linear_term(self.model.product().iter().copied(), &self.model.curvature, &self.current)
    }

    /// A Newton step, halved until the objective does not rise.
    fn damped_step(&mut self, target: &Target) -> Result<()> {
        self.measure();
        let point = self.newton_point(target)?;
        let (mut next, from) = (self.evaluate_one(point, true), &self.current.point);
        for _ in 0..60 {
            if self.descends(&next, target) {
                break;
            }
            let coef = next
                .point
                .coef
                .iter()
                .zip(&from.coef)
                .map(|(to, from)| 0.5 * (to + from))
                .collect();
            next = self.evaluate_one(
                Point { coef, intercept: 0.5 * (next.point.intercept + from.intercept) },
                true,
            );
        }
        self.model.prepare(next.point.coef.clone())?;
        self.current = next;
        Ok(())
    }

    /// The minimum of the model with a fresh Hessian.
    fn newton_point(&mut self, target: &Target) -> Result<Point> {
        self.refresh()?;
        let linear = self.linear_term();
        self.minimize(&linear, target, self.violation(&self.current, target))
    }

    fn refresh(&mut self) -> Result<()> {
        self.model.set_curvature(self.loss.curvature(&self.current.residuals));
        (self.extra_steps, self.anderson) = (0, Anderson::default());
        self.model.prepare(self.current.point.coef.clone())
    }

    /// Solves the model, no more finely than a step from a point with this `violation` deserves.
    fn minimize(&mut self, linear: &[f64], target: &Target, violation: f64) -> Result<Point> {
        let (intercept, linear) = linear.split_last().expect("the intercept's term is there");
        let coarse = if self.model.has_gram() { 1e-4 } else { 3e-2 };
        let tolerance = (0.4 * target.tolerance).max(coarse * violation);
        self.model.minimize(linear, &Target { tolerance, ..*target })?;
        Ok(Point::centred(self.model.active.coef.clone(), *intercept, &self.model.curvature))
    }

    /// Evaluates several points of a quadratic loss in one matrix product.
    fn evaluate(&self, mut points: Vec<Point>) -> Result<Vec<Iterate>> {
        if points.len() == 1 && !self.pack().design.is_implicit() {
            return Ok(vec![self.evaluate_one(points.remove(0), true)]);
        }
        let coef = Matrix::from_fn(self.model.len(), points.len(), |k, m| points[m].coef[k]);
        let turn = |m: usize, index: &mut [f64]| self.residualize(&points[m], 0, index, true);
        let (residuals, gradients, deviances) = self.pack().round_trip(&coef, turn)?;
        let iterate = |(m, point)| {
            self.at(point, (residuals.col(m).to_vec(), gradients.col(m).to_vec(), deviances[m]))
        };
        Ok(points.into_iter().enumerate().map(iterate).collect())
    }

    fn evaluate_one(&self, point: Point, measured: bool) -> Iterate {
        let turn = |first, index: &mut [f64]| self.residualize(&point, first, index, measured);
        let trip = self.pack().whole_trip(&point.coef, turn);
        self.at(point, trip)
    }

    fn residualize(&self, point: &Point, first: usize, index: &mut [f64], measured: bool) -> f64 {
        index.iter_mut().for_each(|eta| *eta += point.intercept);
        self.loss.residualize(first, index, measured)
    }

    fn at(&self, point: Point, (residuals, gradient, deviance): Trip) -> Iterate {
        let total = if self.pack().design.projection.intercept() { sum(&residuals) } else { 0.0 };
        Iterate { point, gradient, total, residuals, deviance }
    }

    fn violation(&self, at: &Iterate, target: &Target) -> f64 {
        let floor = target.floor(&at.point.coef);
        let gauge = target.penalty.strictest();
        target.worst(&at.gradient, &at.point.coef, floor).max((at.total.abs() - floor) * gauge)
    }
}

/// The linear term of a model around `at`, whose Hessian times those coefficients is `product`,
/// followed by that of the centred intercept.
fn linear_term(
    product: impl Iterator<Item = f64>,
    curvature: &Curvature,
    at: &Iterate,
) -> Vec<f64> {
    let mut linear = Vec::with_capacity(at.gradient.len() + 1);
    linear.extend(product);
    axpy(1.0, &at.gradient, &mut linear);
    axpy(-at.total, &curvature.centre, &mut linear);
    let centred = at.point.intercept + dot(&curvature.centre, &at.point.coef);
    linear.push(curvature.total * centred + at.total);
    linear
}
