//! A problem held as rows, for any loss and any number of columns.
//!
//! A batch of levels is solved inside a small working set. One matrix product then checks all of
//! those solutions against all other columns, and the path resumes from the first that fails.

use std::sync::Arc;

use super::problem::{Form, Problem, Solution, targets};
use super::screen::{Forecast, Slopes};
use crate::design::{Pack, Scaling, Sketch, Standardized};
use crate::linalg::{Matrix, largest, picked, positions, simd};
use crate::loss::{Family, Loss};
use crate::penalty::{Penalty, Target};
use crate::solver::{Iterate, Point, Subproblem, leap};
use crate::{Error, Result};

const BATCH: usize = 8;
/// Times that a level is solved again although no column was missing. Past these, the error left
/// is what conditioning imposes.
const MAX_REFINEMENTS: usize = 3;
/// After this many failures at one level no column leaves the working set, so that they must end.
const MAX_EXCHANGES: usize = 8;
/// The sketch is used while its error is below this share of λ. Beyond, it would settle too little.
const BLUR: f64 = 0.04;
/// The violation, as a share of λ, that is enough to tell which columns a working set lacks.
const DRAFT: f64 = 0.05;
/// Sparse data with this share of their entries filled are worth a dense copy for least squares.
const WELL_FILLED: f64 = 0.1;

/// What a problem will be asked for. It changes only the time that solutions take.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Path,
    /// One level of a lasso or an elastic net.
    Single,
    /// Fits that use every column.
    Ridge,
}

#[derive(Clone)]
struct Checked {
    solution: Solution,
    /// Weighted residuals, from which exact gradients follow.
    residuals: Vec<f64>,
    slopes: Slopes,
}

/// The solutions of a batch inside the working set, and what the other columns make of them.
struct Attempt {
    iterates: Vec<Iterate>,
    /// Of every column, at each level.
    gradients: Matrix,
    /// Whether those are from the sketch.
    rough: bool,
}

pub struct Rows<'a> {
    subproblem: Subproblem<'a>,
    outcome: Scaling,
    purpose: Purpose,
    /// Made for the first long path.
    sketch: Option<Sketch>,
    /// The solution to resume from, and the one before it.
    anchor: Checked,
    previous: Option<Checked>,
    /// The two furthest gradients seen, for the forecast.
    outlook: [Slopes; 2],
    /// How many levels to attempt next.
    batch: usize,
}

impl<'a> Rows<'a> {
    pub fn new(
        design: Arc<Standardized<'a>>,
        y: &[f64],
        family: Family,
        purpose: Purpose,
    ) -> Result<Self> {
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
        let deviance = loss.residualize(0, residuals.as_mut_slice(), true);
        let slopes =
            Slopes { level: f64::INFINITY, gradient: design.scores(&residuals).into_vec().into() };
        let solution = Solution { intercept, deviance, ..Solution::default() };
        // A least-squares path is mostly its Gram matrix, which gains most from dense columns.
        let filled = match purpose {
            Purpose::Path if loss.is_quadratic() => WELL_FILLED,
            Purpose::Path | Purpose::Single => 0.25,
            Purpose::Ridge => 1.0,
        };
        Ok(Self {
            subproblem: Subproblem::new(Pack::new(design, filled), loss, residuals.as_slice()),
            outcome,
            purpose,
            sketch: None,
            outlook: [slopes.clone(), slopes.clone()],
            anchor: Checked { solution, residuals: residuals.into_vec(), slopes },
            previous: None,
            batch: BATCH / 2,
        })
    }

    pub fn design(&self) -> &Standardized<'a> {
        &self.subproblem.pack().design
    }

    fn members(&self) -> &[usize] {
        self.subproblem.pack().members()
    }

    fn pick(&self, all: &[f64]) -> Vec<f64> {
        picked(all, self.members())
    }

    /// What the means left in the packed columns add to the index.
    fn mean_index(&self, coef: &[f64]) -> f64 {
        coef.iter().enumerate().map(|(k, b)| b * self.subproblem.pack().mean(k)).sum()
    }

    fn localize(&self, solution: &Solution) -> Point {
        let coef = self.pick(&solution.dense(self.design().cols()));
        Point { intercept: solution.intercept - self.mean_index(&coef), coef }
    }

    fn globalize(&self, at: &Iterate, target: &Target) -> Solution {
        Solution {
            coef: Solution::in_use(&at.point.coef, |k| self.members()[k]),
            intercept: at.point.intercept + self.mean_index(&at.point.coef),
            violation: target.worst(&at.gradient, &at.point.coef, 0.0),
            deviance: at.deviance,
        }
    }

    /// Solves inside the working set, from the anchor.
    fn resume(&mut self, local: &[Target]) -> Result<Vec<Iterate>> {
        if self.subproblem.loss.is_quadratic()
            || !self.subproblem.trail.ends_at(self.anchor.slopes.level)
        {
            self.subproblem.trail.clear();
            for checked in self.previous.iter().chain([&self.anchor]) {
                let Slopes { level, gradient } = &checked.slopes;
                if level.is_finite() {
                    let (at, gradient) = (self.localize(&checked.solution), self.pick(gradient));
                    self.subproblem.trail.record(*level, at.intercept, &at.coef, &gradient);
                }
            }
        }
        let Checked { solution, residuals, slopes } = &self.anchor;
        let gradient = match self.sketch {
            Some(_) => self
                .subproblem
                .pack()
                .scores(&Matrix::from_vec(residuals.len(), 1, residuals.clone()))
                .into_vec(),
            None => self.pick(&slopes.gradient),
        };
        let (point, deviance) = (self.localize(solution), solution.deviance);
        let start = Iterate { point, gradient, total: 0.0, residuals: residuals.clone(), deviance };
        self.subproblem.solve(start, local, self.purpose == Purpose::Single)
    }

    /// How many columns may always join at once: as many as cost about one more round.
    fn intake(&self) -> usize {
        let (design, rows, cols) = (self.design(), self.design().rows(), self.design().cols());
        if !self.subproblem.pack().is_dense() {
            // Sparse columns are cheap to hold, and every round visits all the rows.
            return if design.is_implicit() { 48 } else { 256 };
        }
        // A round reads every column. One that joins is copied, and multiplied by the others.
        let balanced = (cols / 12).min((16 * cols).isqrt()).min(rows / 8);
        balanced.max(if rows > 2000 { 12 } else { 48 })
    }

    /// Prepares a working set that reaches `target` and includes `urgent`. Returns whether columns
    /// that are expected to violate their condition had to wait. Others may leave if `pruning`.
    fn screen(&mut self, target: &Target, urgent: &[usize], pruning: bool) -> Result<bool> {
        // A miss wastes the rest of a batch, which costs more where each level takes Newton steps.
        let reach = if self.subproblem.loss.is_quadratic() { 0.35 } else { 0.45 };
        let mut forecast = Forecast::new(&self.outlook[0], &self.outlook[1], target, reach);
        let support = &self.anchor.solution.coef;
        urgent.iter().chain(support.iter().map(|(j, _)| j)).for_each(|&j| forecast.urge(j));
        // So few columns cost less to hold than a round that finds one missing.
        if !self.subproblem.loss.is_quadratic() && self.design().cols() <= 8 {
            (0..self.design().cols()).for_each(|j| forecast.urge(j));
        }
        forecast.limit(2 * self.intake() + 3 * support.len());
        let leaving: Vec<bool> =
            self.members().iter().map(|&j| pruning && !forecast.keeps(j)).collect();
        let (recruits, waiting) = forecast.recruits(
            self.members(),
            self.intake() + support.len() + urgent.len().min(support.len()),
        );
        self.subproblem.exchange(&leaving, &recruits)?;
        Ok(waiting)
    }

    /// The violation that a draft may leave. It must still improve on the anchor.
    fn slack(&self, target: &Target) -> f64 {
        let coef = self.anchor.solution.dense(self.design().cols());
        (DRAFT * target.level).min(0.2 * target.worst(&self.anchor.slopes.gradient, &coef, 0.0))
    }

    /// Solves at `levels` inside the working set, and computes every column's gradient at each,
    /// reusing the memory of `gradients`.
    fn attempt(&mut self, local: &[Target], mut gradients: Matrix) -> Result<Attempt> {
        let iterates = self.resume(local)?;
        let (design, cols) = (self.design(), self.design().cols());
        let residuals: Vec<&[f64]> = iterates.iter().map(|at| &at.residuals[..]).collect();
        let stacked = || Matrix::from_vec(design.rows(), local.len(), residuals.concat());
        let error = || Sketch::error(residuals[0], design.projection.weights());
        let Target { level, penalty, .. } = local[local.len() - 1];
        let sketch = self.sketch.as_ref().filter(|_| error() * penalty.strictest() < BLUR * level);
        match sketch {
            _ if self.members().len() == cols => gradients.resize(local.len()),
            Some(sketch) => {
                gradients.resize(local.len());
                sketch.scores(&stacked(), &mut gradients);
            }
            None => gradients = design.scores(&stacked()),
        }
        for (all, at) in gradients.columns_mut().zip(&iterates) {
            self.members().iter().zip(&at.gradient).for_each(|(&j, &g)| all[j] = g);
        }
        Ok(Attempt { rough: sketch.is_some(), iterates, gradients })
    }

    /// The columns outside the working set that may violate their condition at the `m`th level.
    /// `thresholds` are theirs at a level of one, and infinite for all other columns.
    fn missing(&self, attempt: &Attempt, m: usize, level: f64, thresholds: &[f64]) -> Vec<usize> {
        let (weights, gradient) = (self.design().projection.weights(), attempt.gradients.col(m));
        let error = if attempt.rough {
            Sketch::error(&attempt.iterates[m].residuals, weights)
        } else {
            0.0
        };
        let level = level.max(f64::MIN_POSITIVE);
        let excess = |(g, threshold): (&f64, &f64)| g.abs() + error - level * threshold;
        if simd!(largest(gradient.iter().zip(thresholds).map(excess))) == 0.0 {
            return Vec::new();
        }
        positions(gradient.len(), |j| excess((&gradient[j], &thresholds[j])) > 0.0)
    }

    /// Moves the anchor to the `resume`th solution of a batch, and the outlook to its end.
    fn advance(
        &mut self,
        attempt: &Attempt,
        solutions: &[Solution],
        levels: &[f64],
        resume: usize,
    ) {
        let slopes =
            |m: usize| Slopes { level: levels[m], gradient: attempt.gradients.col(m).into() };
        let checked = |m: usize| Checked {
            solution: solutions[m].clone(),
            residuals: attempt.iterates[m].residuals.clone(),
            slopes: slopes(m),
        };
        let (before, last) =
            (std::mem::replace(&mut self.anchor, checked(resume)), levels.len() - 1);
        let furthest = if resume == last { self.anchor.slopes.clone() } else { slopes(last) };
        self.outlook = [if last > 0 { slopes(last / 2) } else { before.slopes.clone() }, furthest];
        if resume > 0 {
            self.previous = Some(checked(resume - 1));
        } else if before.slopes.level > levels[0] {
            self.previous = Some(before);
        }
    }
}

/// Whether the gradient computed from the rows bears out what the solver concluded from its model.
fn confirmed(at: &Iterate, target: &Target) -> bool {
    let coef = &at.point.coef;
    target.worst(&at.gradient, coef, 4.0 * target.floor(coef)) <= 3.0 * target.tolerance
}

impl Problem for Rows<'_> {
    fn form(&self) -> Form<'_> {
        Form::Rows(self.design(), &self.subproblem.loss.y)
    }

    fn scaling(&self) -> &Scaling {
        &self.design().scaling
    }

    fn outcome(&self) -> &Scaling {
        &self.outcome
    }

    fn gradient(&self) -> &[f64] {
        &self.anchor.slopes.gradient
    }

    fn residuals(&self) -> Option<&[f64]> {
        Some(self.subproblem.residuals())
    }

    fn follow(&mut self, penalty: &Penalty, levels: &[f64]) -> Result<Vec<Solution>> {
        if self.anchor.solution.coef.is_empty() && penalty.gauge.iter().all(|&gauge| gauge == 0.0) {
            return Ok(vec![self.anchor.solution.clone(); levels.len()]);
        }
        if self.sketch.is_none() && levels.len() >= 3 * BATCH {
            self.sketch = Sketch::new(self.design());
        }
        let at = targets(penalty, self.magnitude());
        let allowed = |(l1, gauge): (&f64, &f64)| if *gauge > 0.0 { *l1 } else { f64::INFINITY };
        let mut thresholds: Vec<f64> = penalty.l1.iter().zip(&penalty.gauge).map(allowed).collect();
        let (mut done, mut urgent, mut refinements) = (Vec::new(), Vec::new(), 0);
        let (mut spare, mut failures) = (Matrix::zeros(penalty.len(), 0), 0);
        while done.len() < levels.len() {
            let batch = &levels[done.len()..levels.len().min(done.len() + self.batch)];
            let waiting =
                self.screen(&at(batch[batch.len() - 1]), &urgent, failures < MAX_EXCHANGES)?;
            let local = penalty.select(self.members());
            let local: Vec<Target> =
                batch.iter().map(|&level| Target { penalty: &local, ..at(level) }).collect();
            // Newton steps are wasted on the last digits of a fit that still lacks columns.
            let draft = waiting
                && batch.len() == 1
                && refinements == 0
                && !(self.subproblem.loss.is_quadratic() && self.subproblem.has_gram());
            let slack = if draft { self.slack(&at(batch[0])) } else { 0.0 };
            let rough = [Target { tolerance: local[0].tolerance.max(slack), ..local[0] }];
            let attempt = self.attempt(if draft { &rough } else { &local }, spare)?;

            self.members().iter().for_each(|&j| thresholds[j] = f64::INFINITY);
            let mut accepted = 0;
            while accepted < batch.len() {
                urgent = self.missing(&attempt, accepted, batch[accepted], &thresholds);
                let doubtful =
                    urgent.is_empty() && !confirmed(&attempt.iterates[accepted], &local[accepted]);
                refinements += usize::from(doubtful);
                if !urgent.is_empty() || (doubtful && refinements <= MAX_REFINEMENTS) {
                    break;
                }
                (accepted, refinements) = (accepted + 1, 0);
            }
            self.members()
                .iter()
                .for_each(|&j| thresholds[j] = allowed((&penalty.l1[j], &penalty.gauge[j])));

            let solutions = attempt.iterates.iter().zip(&local).take(accepted + 1);
            let solutions: Vec<Solution> =
                solutions.map(|(at, target)| self.globalize(at, target)).collect();
            self.advance(&attempt, &solutions, batch, solutions.len() - 1);
            self.batch = (accepted + BATCH / 2).min(BATCH);
            (spare, failures) = (attempt.gradients, if accepted == 0 { failures + 1 } else { 0 });
            done.extend(solutions.into_iter().take(accepted));
        }
        if levels.last() == Some(&0.0) {
            let local = penalty.select(self.members());
            self.subproblem.check_separation(&Target { penalty: &local, ..at(0.0) })?;
        }
        Ok(done)
    }

    fn follow_within(
        &mut self,
        penalty: &Penalty,
        levels: &[f64],
        steps: f64,
    ) -> Result<Option<Vec<Solution>>> {
        self.subproblem.ration(Some(steps));
        let outcome = self.follow(penalty, levels);
        self.subproblem.ration(None);
        match outcome {
            Err(Error::NotConverged(_)) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    fn leap(&mut self, penalty: &Penalty, level: f64) -> Result<Option<Solution>> {
        let (loss, target) = (&self.subproblem.loss, targets(penalty, self.magnitude())(level));
        let suits = loss.is_quadratic() && self.design().is_filled_to(WELL_FILLED);
        if !(suits && self.anchor.solution.coef.is_empty()) {
            return Ok(None);
        }
        let Some(at) = leap(self.design(), loss, &self.anchor.slopes.gradient, &target) else {
            return Ok(None);
        };
        let solution = Solution {
            coef: Solution::in_use(&at.point.coef, |j| j),
            intercept: 0.0,
            violation: target.worst(&at.gradient, &at.point.coef, 0.0),
            deviance: at.deviance,
        };
        let slopes = Slopes { level, gradient: at.gradient.into() };
        self.outlook = [slopes.clone(), slopes.clone()];
        self.anchor = Checked { solution: solution.clone(), residuals: at.residuals, slopes };
        if solution.violation <= target.tolerance {
            return Ok(Some(solution));
        }
        Ok(self.follow(penalty, &[level])?.pop())
    }

    fn refit(&mut self, columns: &[usize]) -> Result<Solution> {
        let penalty = Penalty::freeing(self.design().cols(), columns);
        let mut missing = penalty.gauge.clone();
        self.members().iter().for_each(|&j| missing[j] = 0.0);
        let recruits: Vec<usize> = columns.iter().copied().filter(|&j| missing[j] > 0.0).collect();
        self.subproblem.exchange(&[], &recruits)?;
        let local = penalty.select(self.members());
        let target = Target { penalty: &local, ..targets(&penalty, self.magnitude())(0.0) };
        let at = self.resume(&[target])?.remove(0);
        self.subproblem.check_separation(&target)?;
        Ok(self.globalize(&at, &target))
    }
}
