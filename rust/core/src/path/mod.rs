//! The elastic net along a path of penalties, in the units of the data.

mod budget;
mod covariance;
mod fitter;
mod kernel;
mod problem;
mod ridge;
mod rows;
mod screen;
mod twins;

pub use covariance::Covariance;
pub use fitter::{Fitter, Grid, Normal};
pub use problem::{Form, Problem, Solution};
pub use ridge::Spectrum;
pub use rows::{Purpose, Rows};
pub use twins::Twins;

use crate::design::{Design, FixedEffects, Moments, Picked, Projection, Standardized};
use crate::linalg::{Matrix, dot, picked, positions, simd};
use crate::loss::Family;
use crate::penalty::Penalty;
use crate::{Error, Result, check_size};

/// The data of a fit.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub x: &'a Design<'a>,
    pub y: &'a [f64],
    /// In any scale.
    pub weights: &'a [f64],
    pub effects: Option<&'a FixedEffects>,
}

impl<'a> Sample<'a> {
    pub fn projection(&self, intercept: bool) -> Projection<'a> {
        Projection::new(self.weights, intercept, self.effects)
    }

    /// Whether a path of `levels` levels is cheaper from the Gram matrix of all columns.
    pub fn prefers_gram(&self, net: &ElasticNet, levels: usize) -> bool {
        let (rows, cols, entries) = (self.x.rows(), self.x.cols(), self.x.entries());
        let affordable = cols * cols <= 2 * entries + 40_000 && cols <= 12_000;
        // The matrix costs as much as one pass for every few entries of a row.
        let repaid = entries.div_ceil(rows)
            <= match self.x {
                Design::Dense(_) => 230 + 30 * levels,
                Design::Sparse(_) if self.effects.is_some() => 100 + 30 * levels,
                // One that is well filled gets it from dense panels.
                Design::Sparse(_) => 2 + levels * if 16 * entries > rows * cols { 8 } else { 2 },
            };
        // A ridge uses every column.
        let cheaper = if net.l1_ratio == 0.0 {
            cols <= rows.min(ridge::MAX_ORDER) && !ridge::iterates(self.x, levels)
        } else {
            affordable && repaid
        };
        net.family == Family::Gaussian && cheaper
    }

    /// A fitter for about `levels` values of λ.
    pub fn fitter(&self, net: &ElasticNet, levels: usize) -> Result<Fitter<'a>> {
        let (gram, rows) = (self.prefers_gram(net, levels), self.y.len());
        let design = || Standardized::new(self.x, self.projection(net.intercept));
        let problem: Box<dyn Problem> = match (gram, self.x, self.effects) {
            (true, Design::Dense(x), None) => {
                let moments = Moments::new(x, self.y, self.weights, Picked::All(rows));
                Box::new(Covariance::from_moments(moments, net.intercept)?)
            }
            (true, ..) => Box::new(Covariance::from_rows(design()?, self.y)?),
            (false, ..) => {
                let purpose = match levels {
                    _ if net.l1_ratio == 0.0 => Purpose::Ridge,
                    1 => Purpose::Single,
                    _ => Purpose::Path,
                };
                Box::new(Rows::new(design()?.into(), self.y, net.family, purpose)?)
            }
        };
        Fitter::new(problem, net, rows, levels)
    }
}

/// The objective, up to λ.
#[derive(Clone, Copy)]
pub struct ElasticNet<'a> {
    pub family: Family,
    pub l1_ratio: f64,
    /// One for each column. Zero leaves it unpenalised, and infinity excludes it.
    pub factors: &'a [f64],
    pub standardize: bool,
    pub intercept: bool,
}

impl ElasticNet<'_> {
    /// Dividing the ridge term by sd(y) frees a tuned fit from the units of y.
    fn ridge_unit(&self, problem: &dyn Problem) -> f64 {
        let sd = problem.outcome().sd[0];
        if self.standardize && self.family == Family::Gaussian && sd > 0.0 {
            sd.recip()
        } else {
            1.0
        }
    }

    pub fn penalty(&self, problem: &dyn Problem) -> Penalty {
        let (scaling, ridge) =
            (problem.scaling(), (1.0 - self.l1_ratio) * self.ridge_unit(problem));
        let mut penalty = Penalty::excluding(self.factors.len());
        let columns = self.factors.iter().zip(&scaling.inverse).zip(&scaling.sd);
        let terms = penalty.l1.iter_mut().zip(&mut penalty.l2).zip(&mut penalty.gauge);
        simd!(for (((&factor, &inverse), &sd), ((l1, l2), gauge)) in columns.zip(terms) {
            let scale = inverse * if self.standardize { sd } else { 1.0 };
            let strictest = if factor > 0.0 { factor.min(1.0) } else { 1.0 };
            let unit = if scale > 0.0 { (scale * strictest).recip() } else { 1.0 };
            let allowed = (inverse != 0.0) & factor.is_finite();
            *l1 = if allowed { self.l1_ratio * factor * scale } else { 0.0 };
            *l2 = if allowed { ridge * factor * scale * scale } else { 0.0 };
            *gauge = if allowed { unit } else { 0.0 };
        });
        penalty
    }
}

/// Fits at several penalties, in the units of the data.
#[derive(Clone, Debug, Default)]
pub struct Path {
    pub lambdas: Vec<f64>,
    /// The columns that are ever nonzero, in increasing order.
    pub support: Vec<usize>,
    /// The coefficients of `support`, one column for each λ.
    pub coef: Matrix,
    pub intercept: Vec<f64>,
    /// The largest violation of an optimality condition, as a share of λ.
    pub kkt: Vec<f64>,
    /// Twice the mean loss.
    pub deviance: Vec<f64>,
}

impl Path {
    pub fn new(problem: &dyn Problem, lambdas: &[f64], solutions: &[Solution]) -> Result<Self> {
        // This stands in for a λ of zero in the violation's share.
        let unit = problem.magnitude().max(f64::MIN_POSITIVE);
        let scaling = problem.scaling();
        let mut position = vec![usize::MAX; scaling.inverse.len()];
        // One fit with every column that varies, as a ridge has, spares reading the others.
        let varying = scaling.inverse.iter().filter(|&&inverse| inverse > 0.0).count();
        let full = solutions.iter().position(|solution| solution.coef.len() == varying);
        let telling = full.map_or(solutions, |m| &solutions[m..=m]);
        telling.iter().flat_map(|solution| &solution.coef).for_each(|&(j, _)| position[j] = 0);
        let support = positions(position.len(), |j| position[j] == 0);
        support.iter().enumerate().for_each(|(k, &j)| position[j] = k);
        check_size("the path's coefficients", lambdas.len(), support.len(), "use fewer lambdas")?;
        let mut coef = Matrix::zeros(support.len(), lambdas.len());
        coef.update_columns(16, |m, coef| {
            solutions[m].coef.iter().for_each(|&(j, b)| coef[position[j]] = b * scaling.inverse[j]);
        });
        let centre = picked(&scaling.centre, &support);
        let mut path = Self { lambdas: lambdas.to_vec(), support, coef, ..Self::default() };
        for (m, (solution, &lambda)) in solutions.iter().zip(lambdas).enumerate() {
            let intercept =
                problem.outcome().centre[0] + solution.intercept - dot(path.coef.col(m), &centre);
            if !(intercept.is_finite() && solution.violation.is_finite()) {
                return Err(Error::NotConverged("the fit"));
            }
            path.intercept.push(intercept);
            path.kkt.push(solution.violation / if lambda > 0.0 { lambda } else { unit });
            path.deviance.push(solution.deviance);
        }
        Ok(path)
    }
}

#[cfg(test)]
mod tests;
