//! A problem held as rows, for any loss and any number of columns.
//!
//! A batch of levels is solved inside a small working set. One matrix product then checks all of
//! those solutions against all columns, and the path resumes from the first that fails.

use std::sync::Arc;

use super::problem::{Form, Problem, Solution, targets};
use super::screen::{Forecast, Slopes};
use crate::design::{Pack, Scaling, Standardized};
use crate::linalg::Matrix;
use crate::loss::{Family, Loss};
use crate::penalty::{Penalty, Target};
use crate::solver::{Point, Subproblem, Trail};
use crate::{Error, Result, runtime};

const BATCH: usize = 8;
/// Times that a level is solved again although no column was missing. Past these, the error left
/// is what conditioning imposes.
const MAX_REFINEMENTS: usize = 3;

#[derive(Clone)]
struct Checked {
    solution: Solution,
    slopes: Slopes,
}

pub struct Rows<'a> {
    subproblem: Subproblem<'a>,
    outcome: Scaling,
    /// The solution to resume from, and the one before it.
    anchor: Checked,
    previous: Option<Checked>,
    /// The two furthest gradients seen, for the forecast.
    outlook: [Slopes; 2],
    /// How many levels to attempt next.
    batch: usize,
}

impl<'a> Rows<'a> {
    pub fn new(design: Arc<Standardized<'a>>, y: &[f64], family: Family) -> Result<Self> {
        let (projection, mut partialled) = (&design.projection, y.to_vec());
        let mut outcome = Scaling::of_outcome(&mut partialled, projection)?;
        let y = if family == Family::Gaussian { partialled } else { y.to_vec() };
        let loss = Loss { family, y, weights: projection.weights().to_vec() };
        if family == Family::Binomial {
            if outcome.sd[0] == 0.0 {
                return Err(Error::Invalid("a logit fit needs rows of both classes".into()));
            }
            outcome.centre[0] = 0.0;
        }
        let intercept = if projection.intercept() { loss.null_index() } else { 0.0 };
        let mut residuals = Matrix::from_fn(design.rows(), 1, |_, _| intercept);
        let deviance = loss.deviance(residuals.as_slice());
        loss.residualize(residuals.as_mut_slice());
        let slopes =
            Slopes { level: f64::INFINITY, gradient: design.scores(&residuals).into_vec() };
        Ok(Self {
            subproblem: Subproblem::new(Pack::new(design), loss, residuals.as_slice()),
            outcome,
            outlook: [slopes.clone(), slopes.clone()],
            anchor: Checked {
                solution: Solution { intercept, deviance, ..Solution::default() },
                slopes,
            },
            previous: None,
            batch: BATCH / 2,
        })
    }

    pub fn design(&self) -> &Standardized<'a> {
        &self.subproblem.pack().design
    }

    pub fn loss(&self) -> &Loss {
        &self.subproblem.loss
    }

    /// The linear index of the last solution returned by [`Problem::follow`] or [`Problem::refit`].
    pub fn index(&self, solution: &Solution) -> Result<Vec<f64>> {
        Ok(self.subproblem.indices(&[self.localize(solution)])?.into_vec())
    }

    fn members(&self) -> &[usize] {
        self.subproblem.pack().members()
    }

    fn pick(&self, all: &[f64]) -> Vec<f64> {
        self.members().iter().map(|&j| all[j]).collect()
    }

    /// What the means left in the packed columns add to the index.
    fn mean_index(&self, coef: &[f64]) -> f64 {
        coef.iter().enumerate().map(|(k, b)| b * self.subproblem.pack().mean(k)).sum()
    }

    fn localize(&self, solution: &Solution) -> Point {
        let coef = self.pick(&solution.dense(self.design().cols()));
        Point { intercept: solution.intercept - self.mean_index(&coef), coef }
    }

    fn globalize(&self, point: &Point, index: &[f64]) -> Solution {
        let coef = self.members().iter().copied().zip(point.coef.iter().copied());
        Solution {
            coef: coef.filter(|&(_, b)| b != 0.0).collect(),
            intercept: point.intercept + self.mean_index(&point.coef),
            violation: 0.0,
            deviance: self.loss().deviance(index),
        }
    }

    /// Starts the subproblem from the anchor, less the columns that `penalty` excludes.
    fn resume(&mut self, penalty: &Penalty) -> Result<()> {
        let mut trail = Trail::default();
        for checked in self.previous.iter().chain([&self.anchor]) {
            let Slopes { level, gradient } = &checked.slopes;
            if level.is_finite() {
                trail.record(*level, self.localize(&checked.solution).coef, self.pick(gradient));
            }
        }
        self.subproblem.trail = trail;
        let point = self.localize(&self.anchor.solution);
        self.subproblem.anchor(point, self.pick(&self.anchor.slopes.gradient), penalty)
    }

    /// Prepares a working set that reaches `target` and includes `urgent`.
    fn screen(&mut self, target: &Target, urgent: &[usize]) -> Result<()> {
        let mut forecast = Forecast::new(&self.outlook[0], &self.outlook[1], target);
        let support = &self.anchor.solution.coef;
        urgent.iter().chain(support.iter().map(|(j, _)| j)).for_each(|&j| forecast.urge(j));
        let leaving: Vec<bool> = self.members().iter().map(|&j| !forecast.keeps(j)).collect();
        let recruits =
            forecast.recruits(self.members(), 48 + support.len() + urgent.len().min(support.len()));
        self.subproblem.exchange(&leaving, &recruits)
    }

    /// Solves at `levels` inside the working set, and computes every column's gradient at each.
    fn attempt(&mut self, target: &Target, levels: &[f64]) -> Result<(Vec<Solution>, Matrix)> {
        let local = target.penalty.select(self.members());
        self.resume(&local)?;
        let (at, mut points) = (targets(target.penalty, target.magnitude), Vec::new());
        for &level in levels {
            points.push(self.subproblem.solve(&Target { penalty: &local, ..at(level) })?);
        }
        let mut residuals = self.subproblem.indices(&points)?;
        let mut solutions = Vec::new();
        for (point, index) in points.iter().zip(residuals.columns_mut()) {
            solutions.push(self.globalize(point, index));
            self.loss().residualize(index);
        }
        let gradients = self.design().scores(&residuals);
        let cols = gradients.rows();
        let check = |coef: &mut Vec<f64>, m: usize| {
            solutions[m].coef.iter().for_each(|&(j, b)| coef[j] = b);
            let violation = at(levels[m]).worst(gradients.col(m), coef, 0.0);
            solutions[m].coef.iter().for_each(|&(j, _)| coef[j] = 0.0);
            violation
        };
        let violations = runtime::tabulate(
            levels.len(),
            8.0 * (cols * levels.len()) as f64,
            || vec![0.0; cols],
            check,
        );
        solutions
            .iter_mut()
            .zip(violations)
            .for_each(|(solution, violation)| solution.violation = violation);
        Ok((solutions, gradients))
    }
}

/// The columns that keep `solution` from being accepted.
fn violators(solution: &Solution, gradient: &[f64], target: &Target) -> Vec<usize> {
    // Inside the working set the solver has stopped at the tolerance, up to rounding.
    let allowed = 3.0 * target.tolerance;
    if solution.violation <= allowed {
        return Vec::new();
    }
    let coef = solution.dense(gradient.len());
    let floor = 4.0 * target.floor(&coef);
    (0..coef.len())
        .filter(|&j| target.violation(j, gradient[j], coef[j], floor) > allowed)
        .collect()
}

impl Problem for Rows<'_> {
    fn scaling(&self) -> &Scaling {
        &self.design().scaling
    }

    fn outcome(&self) -> &Scaling {
        &self.outcome
    }

    fn gradient(&self) -> &[f64] {
        &self.anchor.slopes.gradient
    }

    fn form(&self) -> Form<'_> {
        Form::Rows(self.design(), &self.loss().y)
    }

    fn follow(&mut self, penalty: &Penalty, levels: &[f64]) -> Result<Vec<Solution>> {
        if self.anchor.solution.coef.is_empty() && penalty.gauge.iter().all(|&gauge| gauge == 0.0) {
            return Ok(vec![self.anchor.solution.clone(); levels.len()]);
        }
        let at = targets(penalty, self.magnitude());
        let (mut done, mut urgent) = (Vec::new(), Vec::new());
        let mut refinements = 0;
        while done.len() < levels.len() {
            let batch = &levels[done.len()..levels.len().min(done.len() + self.batch)];
            let target = at(batch[batch.len() - 1]);
            self.screen(&target, &urgent)?;
            let (solutions, gradients) = self.attempt(&target, batch)?;

            let mut accepted = 0;
            while accepted < batch.len() {
                urgent =
                    violators(&solutions[accepted], gradients.col(accepted), &at(batch[accepted]));
                if !urgent.is_empty() {
                    let missing = urgent.len() > self.members().len()
                        || urgent.iter().any(|j| !self.members().contains(j));
                    refinements += usize::from(!missing);
                    if missing || refinements <= MAX_REFINEMENTS {
                        break;
                    }
                }
                (accepted, refinements) = (accepted + 1, 0);
            }

            let slopes = |m: usize| Slopes { level: batch[m], gradient: gradients.col(m).to_vec() };
            let checked = |m: usize| Checked { solution: solutions[m].clone(), slopes: slopes(m) };
            let (last, resume) = (batch.len() - 1, accepted.min(batch.len() - 1));
            let before = std::mem::replace(&mut self.anchor, checked(resume));
            self.outlook =
                [if last > 0 { slopes(last / 2) } else { before.slopes.clone() }, slopes(last)];
            if resume > 0 {
                self.previous = Some(checked(resume - 1));
            } else if before.slopes.level > batch[0] {
                self.previous = Some(before);
            }
            self.batch =
                if accepted == batch.len() { BATCH } else { (accepted + BATCH / 2).min(BATCH) };
            done.extend(solutions.into_iter().take(accepted));
        }
        if levels.last() == Some(&0.0) {
            let local = penalty.select(self.members());
            self.subproblem.check_separation(&Target { penalty: &local, ..at(0.0) })?;
        }
        Ok(done)
    }

    fn refit(&mut self, columns: &[usize]) -> Result<Solution> {
        let penalty = Penalty::freeing(self.design().cols(), columns);
        let mut missing = penalty.gauge.clone();
        self.members().iter().for_each(|&j| missing[j] = 0.0);
        let recruits: Vec<usize> = columns.iter().copied().filter(|&j| missing[j] > 0.0).collect();
        self.subproblem.exchange(&[], &recruits)?;
        let local = penalty.select(self.members());
        self.resume(&local)?;
        let target = Target { penalty: &local, ..targets(&penalty, self.magnitude())(0.0) };
        let point = self.subproblem.solve(&target)?;
        self.subproblem.check_separation(&target)?;
        let index = self.subproblem.indices(std::slice::from_ref(&point))?;
        Ok(self.globalize(&point, index.as_slice()))
    }
}
