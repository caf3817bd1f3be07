//! The plug-in lasso of Belloni, Chen, Chernozhukov and Hansen (2012): a penalty just large enough
//! to drown the noise in every column's score, whose size is estimated from the residuals.

mod loadings;
mod simulate;

use std::sync::Arc;

pub use loadings::{Clusters, Errors};
pub use simulate::Simulation;

use crate::design::{Scaling, Standardized};
use crate::linalg::{Matrix, axpy, positions, weighted_sums};
use crate::loss::Family;
use crate::path::{Covariance, Path, Problem, Purpose, Rows, Solution, Twins};
use crate::penalty::Penalty;
use crate::{Result, runtime};
use loadings::Loadings;

/// Residuals below this share of the outcome are a perfect fit. It is also the least loading.
const NEGLIGIBLE: f64 = 1e-9;
/// A support is crowded if as many of the strongest noise columns would each, alone, explain this
/// multiple of the variance between them.
const CROWDED: f64 = 2.0;
/// Up to this many columns, their Gram matrix costs less than the passes over tall data that it saves.
const MAX_GRAM: usize = 100;

#[derive(Clone, Copy)]
pub struct Plugin<'a> {
    pub family: Family,
    pub errors: Errors<'a>,
    pub guard: bool,
    /// The level is `multiplier * quantile`.
    pub multiplier: f64,
    pub quantile: f64,
    /// Replaces `quantile` by one that depends on the design.
    pub simulation: Option<Simulation>,
    pub square_root: bool,
    /// How many of the columns most correlated with the outcome give the first residuals.
    pub initial: usize,
    pub first_factor: f64,
    pub max_fits: usize,
    /// Whether residuals come from least squares on the support, or else from the lasso.
    pub post_residuals: bool,
    /// The rows that partialling leaves free.
    pub degrees_of_freedom: usize,
    /// Multiply the loadings. Zero leaves a column unpenalised, and infinity excludes it.
    pub factors: &'a [f64],
}

pub struct PluginFit {
    /// The last fit, alone.
    pub path: Path,
    pub twins: Twins,
    /// That of the fit on nothing but what is partialled out.
    pub null_deviance: f64,
    pub fits: usize,
    /// Whether the residuals had stopped changing.
    pub settled: bool,
    /// For an iterated fit, how good it is for its size. Less is better.
    criterion: Option<f64>,
}

/// What all outcomes and attempts share.
struct Columns<'a> {
    design: Arc<Standardized<'a>>,
    gram: Option<Matrix>,
    /// The fourth moments, which come with the Gram matrix. Otherwise empty.
    fourth: Vec<f64>,
}

impl Plugin<'_> {
    /// A fit for each outcome.
    pub fn fit(&self, design: Arc<Standardized>, outcomes: &[&[f64]]) -> Result<Vec<PluginFit>> {
        let (rows, cols) = (design.rows(), design.cols());
        // The square-root lasso needs more digits of its deviance than a Gram matrix keeps.
        let least_squares = self.family == Family::Gaussian && !self.square_root;
        let tall = design.is_dense() && rows >= 8 * cols && cols <= MAX_GRAM;
        let (gram, fourth) = match least_squares && tall {
            true => (Some(design.gram()?), design.fourth_moments()),
            false => (None, Vec::new()),
        };
        let columns = Columns { design, gram, fourth };
        runtime::map(outcomes, |y| self.best_attempt(&columns, y)).into_iter().collect()
    }

    fn best_attempt(&self, columns: &Columns, y: &[f64]) -> Result<PluginFit> {
        let mut best = self.attempt(columns, y)?;
        // Refitting many noise columns shrinks the residuals, hence the penalty, which lets more
        // in. A fit that may have run away like this must beat the fits from more cautious starts.
        let halfway = self.first_factor.midpoint(1.0);
        for (initial, first_factor) in [(self.initial, halfway), (self.initial, 1.0), (0, 1.0)] {
            let crowded = best.path.support.len() as f64 * best.path.lambdas[0].powi(2) > CROWDED;
            if crowded && self.guard && self.post_residuals && best.criterion.is_some() {
                let cautious = Self { initial, first_factor, ..*self }.attempt(columns, y)?;
                if cautious.criterion < best.criterion {
                    best = cautious;
                }
            }
        }
        Ok(best)
    }

    fn attempt(&self, columns: &Columns, y: &[f64]) -> Result<PluginFit> {
        let (design, mut partialled) = (&columns.design, Vec::new());
        let mut problem: Box<dyn Problem> = match &columns.gram {
            Some(gram) => {
                y.clone_into(&mut partialled);
                let outcome = Scaling::of_outcome(&mut partialled, &design.projection)?;
                Box::new(Covariance::of_design(design, gram.clone(), outcome, &partialled))
            }
            None => Box::new(Rows::new(Arc::clone(design), y, self.family, Purpose::Path)?),
        };
        let null_deviance = problem.start(&[])?.deviance;
        let usable =
            |(factor, inverse): (&f64, &f64)| f64::from(factor.is_finite() && *inverse > 0.0);
        let usable = self.factors.iter().zip(&design.scaling.inverse).map(usable).collect();
        let mut search = Search {
            rule: self,
            design,
            fourth: &columns.fourth,
            twins: Twins::find(&*problem)?,
            problem,
            partialled,
            usable,
            criterion: None,
        };
        let (level, solution, fits, settled) = search.iterate()?;
        let path = Path::new(&*search.problem, &[level], &[solution])?;
        Ok(PluginFit {
            path,
            twins: search.twins,
            null_deviance,
            fits,
            settled,
            criterion: search.criterion,
        })
    }
}

struct Search<'a> {
    rule: &'a Plugin<'a>,
    design: &'a Standardized<'a>,
    fourth: &'a [f64],
    problem: Box<dyn Problem + 'a>,
    /// The outcome, unless the problem holds the rows.
    partialled: Vec<f64>,
    twins: Twins,
    /// One for each column that may enter, and otherwise zero.
    usable: Vec<f64>,
    criterion: Option<f64>,
}

impl Search<'_> {
    /// Alternates loadings and fits. Returns the last level and fit, the count of fits, and
    /// whether they settled.
    fn iterate(&mut self) -> Result<(f64, Solution, usize, bool)> {
        let rule = self.rule;
        let unpenalized =
            positions(self.usable.len(), |j| rule.factors[j] == 0.0 && self.usable[j] > 0.0);
        let mut source = self.problem.start(&unpenalized)?;
        let once = rule.family == Family::Binomial
            || (rule.square_root && matches!(rule.errors, Errors::Homoskedastic));
        if once || self.problem.magnitude() == 0.0 {
            let (level, solution) = self.solve(&self.residuals(&mut source)?, 1.0)?;
            return Ok((level, solution, 1, true));
        }
        let mut refitted = self.most_correlated();
        source = self.problem.refit(&refitted)?;
        let mut residuals = self.residuals(&mut source)?;
        self.keep_if_perfect(&source);
        for fits in 1.. {
            let factor = if fits == 1 { rule.first_factor } else { 1.0 };
            let (level, solution) = self.solve(&residuals, factor)?;
            let (support, mut change) = (solution.support(), 0.0);
            // The same columns would leave the same residuals.
            if !rule.post_residuals || support != refitted {
                source = match rule.post_residuals {
                    true => self.problem.refit(&support)?,
                    false => solution.clone(),
                };
                // A saturated fit has no residuals to learn from.
                if support.len() < rule.degrees_of_freedom {
                    let mut before =
                        std::mem::replace(&mut residuals, self.residuals(&mut source)?);
                    axpy(-1.0, &residuals, &mut before);
                    change = self.mean_square(&before).sqrt();
                }
                refitted = support;
            }
            let settled = change <= NEGLIGIBLE * self.problem.magnitude() && factor == 1.0;
            if settled || fits >= rule.max_fits {
                self.criterion = Some(self.judge(&source));
                return Ok((level, solution, fits, settled));
            }
            self.keep_if_perfect(&source);
        }
        unreachable!("the loop returns by the last fit")
    }

    /// The log of the residual variance, plus what the best of all supports of this size could take
    /// off it by chance, much as in the extended BIC. Past half the degrees of freedom it is infinite.
    fn judge(&self, refit: &Solution) -> f64 {
        let (size, free) = (refit.coef.len(), self.rule.degrees_of_freedom);
        let log_supports: f64 =
            (0..size).map(|k| ((self.usable.len() - k) as f64 / (k + 1) as f64).ln()).sum();
        let price = if 2 * size > free {
            f64::INFINITY
        } else {
            2.0 * log_supports / (free - size / 2) as f64
        };
        refit.deviance.max((NEGLIGIBLE * self.problem.magnitude()).powi(2)).ln() + price
    }

    fn mean_square(&self, values: &[f64]) -> f64 {
        weighted_sums(values, 0.0, self.design.projection.weights()).1
    }

    /// Those of `last`, the last fit or refit, whose deviance then has all its digits.
    fn residuals(&self, last: &mut Solution) -> Result<Vec<f64>> {
        let (weights, cols) = (self.design.projection.weights(), self.design.cols());
        if let Some(weighted) = self.problem.residuals() {
            return Ok(weighted.iter().zip(weights).map(|(r, w)| r / w).collect());
        }
        let mut left =
            self.design.combine(&Matrix::from_vec(cols, 1, last.dense(cols)))?.into_vec();
        left.iter_mut().zip(&self.partialled).for_each(|(fit, y)| *fit = y - *fit);
        last.deviance = self.mean_square(&left);
        Ok(left)
    }

    fn most_correlated(&self) -> Vec<usize> {
        let gradient = self.problem.gradient();
        let mut columns = positions(gradient.len(), |j| self.usable[j] > 0.0);
        // Half of the degrees of freedom are left for the residuals.
        let count = self.rule.initial.min(self.rule.degrees_of_freedom / 2);
        if count < columns.len() {
            columns.select_nth_unstable_by(count, |&a, &b| {
                gradient[b].abs().total_cmp(&gradient[a].abs()).then(a.cmp(&b))
            });
            columns.truncate(count);
        }
        columns.sort_unstable();
        columns
    }

    /// Without noise the penalty vanishes, so after a perfect fit only its columns stay in play.
    fn keep_if_perfect(&mut self, fit: &Solution) {
        let negligible = NEGLIGIBLE * self.problem.magnitude();
        if fit.deviance.sqrt() <= negligible && fit.coef.len() < self.rule.degrees_of_freedom {
            let mut needed = vec![false; self.usable.len()];
            fit.coef.iter().for_each(|&(j, b)| needed[j] = b.abs() > negligible);
            for set in &self.twins.0 {
                needed[set[0]] = set.iter().any(|&j| needed[j]);
            }
            self.usable
                .iter_mut()
                .zip(needed)
                .for_each(|(usable, needed)| *usable *= f64::from(needed));
        }
    }

    /// One lasso with loadings from `residuals`, at `factor` times the level.
    fn solve(&mut self, residuals: &[f64], factor: f64) -> Result<(f64, Solution)> {
        let (rule, design) = (self.rule, self.design);
        let loadings =
            Loadings::new(rule.errors, rule.guard, design.projection.weights(), residuals);
        let bounds = rule.simulation.is_none().then(|| loadings.bounds(design, self.fourth));
        let (mut values, mut exact) = match bounds.flatten() {
            Some(bounds) => bounds,
            None => {
                let all: Vec<usize> = (0..design.cols()).collect();
                (design.measure(&all, |z| loadings.exact(z))?, vec![true; all.len()])
            }
        };
        let (sd, least) =
            (loadings.residual_sd(), (NEGLIGIBLE * self.problem.magnitude()).max(1e-150));
        let adjust = |value: f64| match (rule.family, rule.guard, rule.square_root) {
            (Family::Binomial, false, _) => 0.5,
            (Family::Binomial, true, _) => value.max(sd),
            (_, _, true) => (value / sd.max(least)).max(1.0),
            _ => value.max(least),
        };
        let quantile = match rule.simulation {
            Some(simulation) => {
                let penalized =
                    |j: usize| values[j] * self.usable[j] * f64::from(rule.factors[j] > 0.0);
                simulation.quantile(
                    design,
                    rule.errors,
                    residuals,
                    &(0..values.len()).map(penalized).collect::<Vec<_>>(),
                )?
            }
            None => rule.quantile,
        };
        let level = factor * rule.multiplier * quantile;
        loop {
            let mut penalty = Penalty::excluding(values.len());
            for j in (0..values.len()).filter(|&j| self.usable[j] > 0.0) {
                penalty.l1[j] = adjust(values[j]) * rule.factors[j];
                // A bound may be tiny, and is no measure of what the column's error should be.
                let unit =
                    if exact[j] { adjust(values[j]) } else { adjust(values[j].max(1e-3 * sd)) };
                penalty.gauge[j] =
                    (unit * if rule.factors[j] > 0.0 { rule.factors[j] } else { 1.0 }).recip();
            }
            self.twins.exclude_later(&mut penalty);
            let solution = match rule.square_root {
                true => self.square_root(&penalty, level, sd.max(least), least)?,
                false => self.problem.follow(&penalty, &[level])?.remove(0),
            };
            let unsure: Vec<usize> =
                solution.support().into_iter().filter(|&j| !exact[j]).collect();
            let mut raised = false;
            for (&j, value) in unsure.iter().zip(design.measure(&unsure, |z| loadings.exact(z))?) {
                raised |= adjust(value) > adjust(values[j]) * (1.0 + 1e-10);
                (values[j], exact[j]) = (value, true);
            }
            if !raised {
                return Ok((level, solution));
            }
        }
    }

    /// The square-root lasso, which is the lasso at `level` times its own residual deviation σ.
    fn square_root(
        &mut self,
        penalty: &Penalty,
        level: f64,
        start: f64,
        least: f64,
    ) -> Result<Solution> {
        let (mut variance, mut before) = (start * start, None);
        let (mut low, mut high) = (least * least, f64::INFINITY);
        for _ in 0..500 {
            let mut solution = self.problem.follow(penalty, &[level * variance.sqrt()])?.remove(0);
            let image = solution.deviance.max(least * least);
            // A tiny σ is known only to the rounding error of the outcome.
            let slack = 5e-9 * variance.sqrt() + 16.0 * f64::EPSILON * self.problem.magnitude();
            if (image.sqrt() - variance.sqrt()).abs() <= slack {
                solution.violation /= variance.sqrt();
                return Ok(solution);
            }
            // On one support the next σ² is linear in this one, so a secant lands on the answer.
            let slope =
                before.map_or(0.0, |(from, to): (f64, f64)| (image - to) / (variance - from));
            let secant = variance + (image - variance) / (1.0 - slope);
            before = Some((variance, image));
            *(if image > variance { &mut low } else { &mut high }) = variance;
            // With a slope of one or more, the answer lies beyond this support, perhaps far beyond.
            let next = match slope {
                ..0.0 => image,
                ..1.0 => secant.clamp(0.01 * image, 4.0 * image).max(least * least),
                _ => image * if image > variance { 4.0 } else { 0.25 },
            };
            variance = if low <= next && next < high { next } else { (low * high).sqrt() };
        }
        Err(crate::Error::NotConverged("the square-root lasso"))
    }
}
