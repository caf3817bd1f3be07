//! A loss on standardised columns, which can be minimised under one penalty after another.

use crate::Result;
use crate::design::{Scaling, Standardized};
use crate::linalg::{Matrix, Square, positions, product};
use crate::penalty::{Penalty, Target};

/// Solvers stop at this violation, as a share of λ. It leaves room under the promised 1e-7.
const TOLERANCE: f64 = 2e-8;

/// Standardised coefficients, with their certificate.
#[derive(Clone, Debug, Default)]
pub struct Solution {
    /// Columns and their nonzero values, in no particular order.
    pub coef: Vec<(usize, f64)>,
    pub intercept: f64,
    /// The largest violation of an optimality condition, in the units of λ.
    pub violation: f64,
    /// Twice the mean loss.
    pub deviance: f64,
}

impl Solution {
    /// [`Self::coef`], from `values` of which the `k`th belongs to `column(k)`.
    pub fn in_use(values: &[f64], column: impl Fn(usize) -> usize) -> Vec<(usize, f64)> {
        let used = positions(values.len(), |k| values[k] != 0.0);
        used.into_iter().map(|k| (column(k), values[k])).collect()
    }

    /// The columns in use, in increasing order.
    pub fn support(&self) -> Vec<usize> {
        let mut support: Vec<usize> = self.coef.iter().map(|&(j, _)| j).collect();
        support.sort_unstable();
        support
    }

    pub fn dense(&self, len: usize) -> Vec<f64> {
        let mut dense = vec![0.0; len];
        self.coef.iter().for_each(|&(j, b)| dense[j] = b);
        dense
    }
}

/// What a problem holds of the data.
#[derive(Clone, Copy)]
pub enum Form<'a> {
    /// The products of the columns with each other, and with the outcome.
    Gram(&'a Square, &'a [f64]),
    /// The columns, and the outcome.
    Rows(&'a Standardized<'a>, &'a [f64]),
}

impl Form<'_> {
    /// The Gram matrix times `coef`.
    pub fn times(&self, coef: &Matrix) -> Result<Matrix> {
        match self {
            Self::Gram(gram, _) => Ok(product(gram.view(), coef.view())),
            Self::Rows(design, _) => design.covariances(design.combine(coef)?),
        }
    }

    /// The products of the columns with an arbitrary vector, which tell different columns apart.
    pub fn probe(&self, number: u64) -> Result<Matrix> {
        let mut rng = crate::runtime::stream(0, number);
        let mut arbitrary =
            |len| Matrix::from_fn(len, 1, |_, _| rand::RngExt::random::<f64>(&mut rng) - 0.5);
        match self {
            Self::Gram(gram, _) => self.times(&arbitrary(gram.len())),
            Self::Rows(design, _) => design.covariances(arbitrary(design.rows())),
        }
    }
}

pub trait Problem: Send + Sync {
    fn form(&self) -> Form<'_>;

    fn scaling(&self) -> &Scaling;

    /// The scaling of the outcome, as that of a single column.
    fn outcome(&self) -> &Scaling;

    /// The gradient of every column at zero, or after [`Self::start`], at its solution.
    fn gradient(&self) -> &[f64];

    /// The weighted residuals of the last solution or refit, if the rows are held.
    fn residuals(&self) -> Option<&[f64]> {
        None
    }

    /// Solves at each level in turn, starting from the last solution.
    fn follow(&mut self, penalty: &Penalty, levels: &[f64]) -> Result<Vec<Solution>>;

    /// As [`Self::follow`], but gives up on a level after this many `steps` of conjugate gradients.
    fn follow_within(
        &mut self,
        penalty: &Penalty,
        levels: &[f64],
        _steps: f64,
    ) -> Result<Option<Vec<Solution>>> {
        self.follow(penalty, levels).map(Some)
    }

    /// Solves at one level by a route that suits only some problems, and not if it does not suit.
    fn leap(&mut self, _penalty: &Penalty, _level: f64) -> Result<Option<Solution>> {
        Ok(None)
    }

    /// The unpenalised fit on the given columns.
    fn refit(&mut self, columns: &[usize]) -> Result<Solution>;

    /// Begins a path at the unpenalised fit on the given columns.
    fn start(&mut self, columns: &[usize]) -> Result<Solution> {
        Ok(self.follow(&Penalty::freeing(self.gradient().len(), columns), &[0.0])?.remove(0))
    }

    /// The root mean square of the outcome.
    fn magnitude(&self) -> f64 {
        let inverse = self.outcome().inverse[0];
        if inverse > 0.0 { inverse.recip() } else { 0.0 }
    }
}

/// Gives the target at any level of `penalty`.
pub fn targets<'a>(penalty: &'a Penalty, magnitude: f64) -> impl Fn(f64) -> Target<'a> + Copy {
    // No gradient exceeds this, although the level of a ridge may, by far.
    let ceiling = magnitude * penalty.strictest();
    move |level| {
        let reference = if level > 0.0 { level.min(ceiling) } else { 1e-4 * ceiling };
        Target { penalty, level, tolerance: TOLERANCE * reference, magnitude, stiffness: 1.0 }
    }
}
