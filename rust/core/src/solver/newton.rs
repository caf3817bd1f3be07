//! Any loss over a working set of columns, as a sequence of quadratic problems.
//!
//! The model around a point `b` with gradient `g` has the linear term `H b + g`, and the solution
//! is a fixed point of that rule for any `H`. So an old Hessian is kept, across steps and levels,
//! for as long as the extra steps cost less than a new one. If they stall, damped Newton steps
//! with a fresh Hessian take over, and those always converge. A quadratic loss needs one step.

use super::Trail;
use super::anderson::Anderson;
use super::model::Model;
use crate::design::Pack;
use crate::linalg::{Matrix, axpy, dot, largest, max_abs, sum};
use crate::loss::Loss;
use crate::penalty::{Penalty, Target};
use crate::{Error, Result};

const MAX_DAMPED_STEPS: usize = 200;
/// After this many damped steps at one level, old Hessians are no longer tried.
const MAX_RETRIES: usize = 8;
/// The steps that a level takes even with a fresh Hessian.
const USUAL_STEPS: usize = 3;

/// Coefficients of the packed columns.
#[derive(Clone, Default)]
pub struct Point {
    pub coef: Vec<f64>,
    pub intercept: f64,
}

/// A point with the slopes of the loss there.
#[derive(Clone, Default)]
struct Iterate {
    point: Point,
    gradient: Vec<f64>,
    /// The gradient for the intercept.
    total: f64,
    /// Weighted residuals, if they have been computed.
    residuals: Option<Matrix>,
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
}

impl<'a> Subproblem<'a> {
    pub fn new(pack: Pack<'a>, loss: Loss, residuals: &[f64]) -> Self {
        let model = Model::new(pack, loss.curvature(residuals));
        Self {
            loss,
            model,
            current: Iterate::default(),
            linear: Vec::new(),
            trail: Trail::default(),
            extra_steps: 0,
        }
    }

    pub fn pack(&self) -> &Pack<'a> {
        &self.model.pack
    }

    /// Drops the packed columns marked in `leaving` and adds `cols`. Call [`Self::anchor`] next.
    pub fn exchange(&mut self, leaving: &[bool], cols: &[usize]) -> Result<()> {
        (0..leaving.len()).rev().filter(|&k| leaving[k]).for_each(|k| self.model.swap_remove(k));
        self.model.pack.extend(cols)
    }

    /// Starts from `point`, whose intercept is at its best and whose gradient is known, less the
    /// columns that `penalty` excludes.
    pub fn anchor(
        &mut self,
        mut point: Point,
        gradient: Vec<f64>,
        penalty: &Penalty,
    ) -> Result<()> {
        self.model.prepare(point.coef.clone())?;
        if self.loss.is_quadratic() {
            self.linear = self.model.times(&point.coef);
            axpy(1.0, &gradient, &mut self.linear);
        }
        self.current = Iterate { point: point.clone(), gradient, total: 0.0, residuals: None };
        if penalty.confine(&mut point.coef) {
            point.intercept += dot(&self.model.curvature.centre, &self.current.point.coef)
                - dot(&self.model.curvature.centre, &point.coef);
            self.model.prepare(point.coef.clone())?;
            if !self.loss.is_quadratic() {
                self.current = self.evaluate(point)?;
            }
        }
        Ok(())
    }

    /// Minimises over the packed columns.
    pub fn solve(&mut self, target: &Target) -> Result<Point> {
        let forecast = self.trail.foresee(target.level);
        if self.loss.is_quadratic() {
            if let Some((coef, gradient)) = forecast {
                self.model.expect(coef, &gradient, target);
            }
            self.model.minimize(&self.linear, target)?;
            self.current.point = self.solution(0.0);
            if self.model.has_gram() {
                self.current.gradient.clone_from(&self.linear);
                axpy(-1.0, &self.model.times(&self.current.point.coef), &mut self.current.gradient);
            }
        } else {
            self.iterate(target, forecast)?;
        }
        let Iterate { point, gradient, .. } = &self.current;
        self.trail.record(target.level, point.coef.clone(), gradient.clone());
        Ok(point.clone())
    }

    /// The linear index at each of `points`.
    pub fn indices(&self, points: &[Point]) -> Result<Matrix> {
        let coef = Matrix::from_fn(self.model.len(), points.len(), |k, m| points[m].coef[k]);
        let mut indices = self.pack().combine(&coef)?;
        for (index, point) in indices.columns_mut().zip(points) {
            index.iter_mut().for_each(|eta| *eta += point.intercept);
        }
        Ok(indices)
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

    fn iterate(
        &mut self,
        target: &Target,
        mut forecast: Option<(Vec<f64>, Vec<f64>)>,
    ) -> Result<()> {
        for round in 0..MAX_DAMPED_STEPS {
            if self.violation(&self.current, target) <= target.tolerance {
                return Ok(());
            }
            if round < MAX_RETRIES && self.coast(target, forecast.take())? {
                return Ok(());
            }
            self.damped_step(target)?;
        }
        Err(Error::NotConverged("the logit fit"))
    }

    /// Takes accelerated steps with the Hessian at hand while they gain quickly. Returns whether
    /// they reached the solution.
    fn coast(&mut self, target: &Target, forecast: Option<(Vec<f64>, Vec<f64>)>) -> Result<bool> {
        // A Gram matrix costs about one step for every twenty columns.
        let price = if self.model.has_gram() { self.model.len() / 20 } else { 0 };
        if self.extra_steps > price {
            self.refresh()?;
        }
        let mut linear = self.linear_term(&self.current.clone());
        if let Some((coef, gradient)) = forecast {
            let len = coef.len();
            linear[..len].copy_from_slice(&self.model.times(&coef));
            axpy(1.0, &gradient, &mut linear[..len]);
            self.model.expect(coef, &gradient, target);
        }
        let (mut anderson, mut violation) =
            (Anderson::default(), self.violation(&self.current, target));
        for step in 0.. {
            self.extra_steps += usize::from(step >= USUAL_STEPS);
            let point = self.minimize(&linear, target, violation)?;
            let next = self.evaluate(point)?;
            let previous = std::mem::replace(&mut violation, self.violation(&next, target));
            if violation.is_nan() || violation > 0.7 * previous {
                break;
            }
            anderson.record(&linear, self.linear_term(&next));
            self.current = next;
            if violation <= target.tolerance {
                return Ok(true);
            }
            linear = anderson.mix();
        }
        Ok(false)
    }

    /// A Newton step, halved until the objective does not rise.
    fn damped_step(&mut self, target: &Target) -> Result<()> {
        let mut point = self.newton_point(target)?;
        let objective = |point: &Point| {
            let index = self.indices(std::slice::from_ref(point))?;
            Ok(0.5 * self.loss.deviance(index.as_slice()) + target.cost(&point.coef))
        };
        let from = &self.current.point;
        let ceiling = objective(from)? * (1.0 + 1e-13);
        for _ in 0..60 {
            if objective(&point)? <= ceiling {
                break;
            }
            point.coef.iter_mut().zip(&from.coef).for_each(|(to, from)| *to = 0.5 * (*to + from));
            point.intercept = 0.5 * (point.intercept + from.intercept);
        }
        self.model.prepare(point.coef.clone())?;
        self.current = self.evaluate(point)?;
        Ok(())
    }

    /// The minimum of the model with a fresh Hessian.
    fn newton_point(&mut self, target: &Target) -> Result<Point> {
        self.refresh()?;
        let linear = self.linear_term(&self.current.clone());
        self.minimize(&linear, target, self.violation(&self.current, target))
    }

    fn refresh(&mut self) -> Result<()> {
        if self.current.residuals.is_none() {
            self.current = self.evaluate(self.current.point.clone())?;
        }
        let residuals = self.current.residuals.as_ref().expect("just evaluated");
        self.model.set_curvature(self.loss.curvature(residuals.as_slice()));
        self.extra_steps = 0;
        self.model.prepare(self.current.point.coef.clone())
    }

    /// The linear term of the model around `at`, followed by that of the centred intercept.
    fn linear_term(&mut self, at: &Iterate) -> Vec<f64> {
        let mut linear = self.model.times(&at.point.coef);
        let curvature = &self.model.curvature;
        axpy(1.0, &at.gradient, &mut linear);
        axpy(-at.total, &curvature.centre, &mut linear);
        let centred = at.point.intercept + dot(&curvature.centre, &at.point.coef);
        linear.push(curvature.total * centred + at.total);
        linear
    }

    /// Solves the model, no more finely than a step from a point with this `violation` deserves.
    fn minimize(&mut self, linear: &[f64], target: &Target, violation: f64) -> Result<Point> {
        let (intercept, linear) = linear.split_last().expect("the intercept's term is there");
        let coarse = if self.model.has_gram() { 1e-4 } else { 1e-2 };
        let tolerance = (0.2 * target.tolerance).max(coarse * violation);
        self.model.minimize(linear, &Target { tolerance, ..*target })?;
        Ok(self.solution(intercept / self.model.curvature.total))
    }

    fn solution(&self, centred_intercept: f64) -> Point {
        let coef = self.model.active.coef.clone();
        Point { intercept: centred_intercept - dot(&self.model.curvature.centre, &coef), coef }
    }

    fn evaluate(&self, point: Point) -> Result<Iterate> {
        let mut residuals = self.indices(std::slice::from_ref(&point))?;
        self.loss.residualize(residuals.as_mut_slice());
        let intercept = self.pack().design.projection.intercept();
        let total = if intercept { sum(residuals.as_slice()) } else { 0.0 };
        Ok(Iterate {
            gradient: self.pack().scores(&residuals),
            point,
            total,
            residuals: Some(residuals),
        })
    }

    fn violation(&self, at: &Iterate, target: &Target) -> f64 {
        let floor = target.floor(&at.point.coef);
        let gauge = largest(target.penalty.gauge.iter().copied());
        target.worst(&at.gradient, &at.point.coef, floor).max((at.total.abs() - floor) * gauge)
    }
}
