//! Penalty loadings: the standard deviation of each standardised column's score, times √n.
//!
//! Weights scale each row by the root of its weight. An exact loading can take a pass over all
//! rows, which a sparse column does not deserve unless it is selected. So every column first gets
//! a cheap lower bound. One that stays out under its bound stays out under its true loading.

use crate::design::Standardized;
use crate::linalg::{dot, fourth_moment, weighted_sums};

/// Below this many effective rows, about z², a fitted column hides its own residuals.
const RARE_ROWS: f64 = 15.0;

#[derive(Clone, Copy)]
pub struct Clusters<'a> {
    /// Each row's cluster, counted from zero.
    pub codes: &'a [u32],
    pub count: usize,
}

impl Clusters<'_> {
    pub fn sums(&self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut sums = vec![0.0; self.count];
        self.codes.iter().zip(values).for_each(|(&g, x)| sums[g as usize] += x);
        sums
    }

    pub fn sums_of_products(&self, a: &[f64], b: &[f64]) -> Vec<f64> {
        self.sums(a.iter().zip(b).map(|(a, b)| a * b))
    }

    /// The sum over clusters of the squared sum of `a b`.
    fn square_of_sums(&self, a: &[f64], b: &[f64]) -> f64 {
        let sums = self.sums_of_products(a, b);
        dot(&sums, &sums)
    }
}

/// What the errors are allowed to be.
#[derive(Clone, Copy)]
pub enum Errors<'a> {
    Homoskedastic,
    Heteroskedastic,
    Clustered(Clusters<'a>),
}

pub struct Loadings<'a> {
    errors: Errors<'a>,
    guard: bool,
    /// They sum to one.
    weights: &'a [f64],
    /// Weighted residuals.
    scores: Vec<f64>,
    /// `n` times their squares.
    squares: Vec<f64>,
    /// The residuals' variance, and its parts between and within clusters.
    variance: f64,
    between: f64,
    within: f64,
}

impl<'a> Loadings<'a> {
    pub fn new(errors: Errors<'a>, guard: bool, weights: &'a [f64], residuals: &[f64]) -> Self {
        let rows = weights.len() as f64;
        let scores: Vec<f64> = residuals.iter().zip(weights).map(|(e, w)| e * w).collect();
        let squares = scores.iter().map(|score| rows * score * score).collect();
        let variance = dot(&scores, residuals);
        let (mut between, mut within) = (0.0, variance);
        if let Errors::Clustered(clusters) = errors
            && clusters.count < weights.len()
        {
            let (sums, mass) =
                (clusters.sums(scores.iter().copied()), clusters.sums(weights.iter().copied()));
            let of_means: f64 = sums.iter().zip(mass).map(|(sum, mass)| sum * sum / mass).sum();
            let count = clusters.count as f64;
            within = (variance - of_means).max(0.0) * rows / (rows - count);
            between = (of_means - count * within / rows).max(0.0);
        }
        Self { errors, guard, weights, scores, squares, variance, between, within }
    }

    pub fn residual_sd(&self) -> f64 {
        self.variance.sqrt()
    }

    /// A lower bound on every loading and whether it is exact, or none if the bounds would say too
    /// little to be of use. `fourth` holds the columns' fourth moments, or is empty.
    pub fn bounds(&self, design: &Standardized, fourth: &[f64]) -> Option<(Vec<f64>, Vec<bool>)> {
        let all =
            |square: f64, exact| (vec![square.sqrt(); design.cols()], vec![exact; design.cols()]);
        match self.errors {
            Errors::Homoskedastic => Some(all(self.variance, true)),
            Errors::Heteroskedastic => {
                let bound = |(j, robust): (usize, f64)| {
                    let raised = self.raises(robust, || fourth.get(j).copied().unwrap_or(1.0));
                    (robust.max(0.0).sqrt(), !raised && !design.is_implicit())
                };
                Some(design.square_sums(&self.squares).into_iter().enumerate().map(bound).unzip())
            }
            Errors::Clustered(_) => {
                let useful = self.guard && !design.is_dense() && self.within > 0.1 * self.variance;
                useful.then(|| all(self.within, false))
            }
        }
    }

    /// Whether the guard raises a robust square to the variance, because its column is rare.
    fn raises(&self, robust: f64, fourth_moment: impl Fn() -> f64) -> bool {
        self.guard && robust < self.variance && RARE_ROWS * fourth_moment() > 1.0
    }

    /// The loading of the standardised column `z`.
    pub fn exact(&self, z: &[f64]) -> f64 {
        let rows = z.len() as f64;
        let square = match self.errors {
            Errors::Homoskedastic => self.variance,
            Errors::Heteroskedastic => {
                let robust = weighted_sums(z, 0.0, &self.squares).1;
                let raised = self.raises(robust, || fourth_moment(z, self.weights));
                if raised { self.variance } else { robust }
            }
            Errors::Clustered(clusters) => {
                let robust = rows * clusters.square_of_sums(z, &self.scores);
                // With few clusters, what random effects would give is the steadier estimate.
                let random_effects =
                    || self.between * rows * clusters.square_of_sums(z, self.weights) + self.within;
                if self.guard { robust.max(random_effects()) } else { robust }
            }
        };
        square.sqrt()
    }
}
