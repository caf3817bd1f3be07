//! The elastic net along a path of penalties, in the units of the data.

mod covariance;
mod problem;
mod rows;
mod screen;
mod twins;

pub use covariance::Covariance;
pub use problem::{Problem, Solution};
pub use rows::Rows;
pub use twins::Twins;

use crate::design::{Design, FixedEffects, Moments, Projection, Standardized};
use crate::linalg::{Matrix, largest};
use crate::loss::Family;
use crate::penalty::Penalty;
use crate::{Result, check_size};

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
    pub fn prefers_gram(&self, family: Family, levels: usize) -> bool {
        let (rows, cols) = (self.x.rows(), self.x.cols());
        let per_row = self.x.entries().div_ceil(rows);
        let affordable = cols * cols <= 2 * self.x.entries() + 40_000 && cols <= 12_000;
        family == Family::Gaussian && affordable && per_row <= 100 + 30 * levels
    }

    pub fn problem(&self, net: &ElasticNet, levels: usize) -> Result<Box<dyn Problem + 'a>> {
        let gram = self.prefers_gram(net.family, levels);
        if let (true, Design::Dense(x), None) = (gram, self.x, self.effects) {
            let moments =
                Moments::new(x, self.y, self.weights, &(0..self.y.len()).collect::<Vec<_>>());
            return Ok(Box::new(Covariance::from_moments(moments, net.intercept)?));
        }
        let design = Standardized::new(self.x, self.projection(net.intercept))?;
        Ok(match gram {
            true => Box::new(Covariance::from_rows(design, self.y)?),
            false => Box::new(Rows::new(design.into(), self.y, net.family)?),
        })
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
    pub fn penalty(&self, problem: &dyn Problem) -> Penalty {
        let (scaling, sd) = (problem.scaling(), problem.outcome().sd[0]);
        // Dividing the ridge term by sd(y) frees a tuned fit from the units of y.
        let unitless = self.standardize && self.family == Family::Gaussian && sd > 0.0;
        let ridge = (1.0 - self.l1_ratio) / if unitless { sd } else { 1.0 };
        let mut penalty = Penalty::excluding(self.factors.len());
        for (j, &factor) in self.factors.iter().enumerate() {
            if scaling.inverse[j] == 0.0 || factor.is_infinite() {
                continue;
            }
            let scale = scaling.inverse[j] * if self.standardize { scaling.sd[j] } else { 1.0 };
            penalty.l1[j] = self.l1_ratio * factor * scale;
            penalty.l2[j] = ridge * factor * scale * scale;
            let strictest = if factor > 0.0 { factor.min(1.0) } else { 1.0 };
            penalty.gauge[j] = if scale > 0.0 { (scale * strictest).recip() } else { 1.0 };
        }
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
    /// `unit` stands in for a λ of zero in the violation's share.
    pub fn new(
        problem: &dyn Problem,
        lambdas: &[f64],
        solutions: &[Solution],
        unit: f64,
    ) -> Result<Self> {
        let scaling = problem.scaling();
        let mut position = vec![usize::MAX; scaling.inverse.len()];
        solutions.iter().flat_map(|solution| &solution.coef).for_each(|&(j, _)| position[j] = 0);
        let support: Vec<usize> = (0..position.len()).filter(|&j| position[j] == 0).collect();
        support.iter().enumerate().for_each(|(k, &j)| position[j] = k);
        check_size("the path's coefficients", lambdas.len(), support.len(), "use fewer lambdas")?;
        let coef = Matrix::zeros(support.len(), lambdas.len());
        let mut path = Self { lambdas: lambdas.to_vec(), support, coef, ..Self::default() };
        for (m, (solution, &lambda)) in solutions.iter().zip(lambdas).enumerate() {
            let (coef, mut intercept) =
                (path.coef.col_mut(m), problem.outcome().centre[0] + solution.intercept);
            for &(j, b) in &solution.coef {
                coef[position[j]] = b * scaling.inverse[j];
                intercept -= b * scaling.inverse[j] * scaling.centre[j];
            }
            path.intercept.push(intercept);
            path.kkt.push(solution.violation / if lambda > 0.0 { lambda } else { unit });
            path.deviance.push(solution.deviance);
        }
        Ok(path)
    }
}

/// A problem and its elastic-net penalty, to be solved at any λ.
pub struct Fitter<'a> {
    pub problem: Box<dyn Problem + 'a>,
    pub penalty: Penalty,
    pub twins: Twins,
    /// The fit with the unpenalised columns alone.
    pub null: Solution,
    /// The smallest λ at which no penalised column enters. A ridge counts as 0.1% lasso here.
    pub lambda_max: f64,
}

impl<'a> Fitter<'a> {
    pub fn new(mut problem: Box<dyn Problem + 'a>, net: &ElasticNet) -> Result<Self> {
        let (mut penalty, twins) = (net.penalty(&*problem), Twins::find(&*problem)?);
        twins.exclude_later(&mut penalty);
        let null = problem.start(&penalty.unpenalized())?;
        let entry = ElasticNet { l1_ratio: net.l1_ratio.max(1e-3), ..*net }.penalty(&*problem);
        let noise = 1e-13 * problem.magnitude();
        let pulled = problem
            .gradient()
            .iter()
            .zip(&entry.l1)
            .filter(|(g, l1)| **l1 > 0.0 && g.abs() > noise);
        let lambda_max = largest(pulled.map(|(g, l1)| g.abs() / l1));
        // With nothing left to explain, every λ gives the same fit.
        let lambda_max = if lambda_max > 0.0 { lambda_max } else { 1.0 };
        Ok(Self { problem, penalty, twins, null, lambda_max })
    }

    /// `count` values that fall evenly in logarithm from [`Self::lambda_max`] to `ratio` of it.
    pub fn grid(&self, count: usize, ratio: f64) -> Vec<f64> {
        (0..count)
            .map(|k| self.lambda_max * ratio.powf(k as f64 / (count - 1).max(1) as f64))
            .collect()
    }

    /// Solves at `lambdas`, which must not increase.
    pub fn solve(&mut self, lambdas: &[f64]) -> Result<Vec<Solution>> {
        let positive = lambdas.partition_point(|&lambda| lambda > 0.0);
        let mut solutions = self.problem.follow(&self.penalty, &lambdas[..positive])?;
        if positive < lambdas.len() {
            let allowed: Vec<usize> =
                (0..self.penalty.len()).filter(|&j| self.penalty.gauge[j] > 0.0).collect();
            let mut free = Penalty::freeing(self.penalty.len(), &allowed);
            self.twins.exclude_later(&mut free);
            solutions.resize(lambdas.len(), self.problem.follow(&free, &[0.0])?.remove(0));
        }
        Ok(solutions)
    }

    pub fn report(&self, lambdas: &[f64], solutions: &[Solution]) -> Result<Path> {
        Path::new(
            &*self.problem,
            lambdas,
            solutions,
            self.problem.magnitude().max(f64::MIN_POSITIVE),
        )
    }

    pub fn path(&mut self, lambdas: &[f64]) -> Result<Path> {
        let solutions = self.solve(lambdas)?;
        self.report(lambdas, &solutions)
    }
}

#[cfg(test)]
mod tests;
