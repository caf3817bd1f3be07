//! A loss on standardised columns, which can be minimised under one penalty after another.

use crate::Result;
use crate::design::Scaling;
use crate::linalg::{Matrix, largest};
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

pub trait Problem: Send {
    fn scaling(&self) -> &Scaling;

    /// The scaling of the outcome, as that of a single column.
    fn outcome(&self) -> &Scaling;

    /// The gradient of every column at the last solution of [`Self::follow`], or before that, at zero.
    fn gradient(&self) -> &[f64];

    /// The products of the columns with two arbitrary vectors, which tell different columns apart.
    fn probes(&self) -> Result<Matrix>;

    /// Solves at each level in turn, starting from the last solution.
    fn follow(&mut self, penalty: &Penalty, levels: &[f64]) -> Result<Vec<Solution>>;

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
    let ceiling = magnitude * largest(penalty.gauge.iter().copied());
    move |level| {
        let reference = if level > 0.0 { level.min(ceiling) } else { 1e-4 * ceiling };
        Target { penalty, level, tolerance: TOLERANCE * reference, magnitude }
    }
}

/// Two fixed vectors of arbitrary numbers.
pub fn arbitrary(len: usize) -> Matrix {
    let mut rng = crate::runtime::stream(0, 0);
    Matrix::from_fn(len, 2, |_, _| rand::RngExt::random::<f64>(&mut rng) - 0.5)
}
