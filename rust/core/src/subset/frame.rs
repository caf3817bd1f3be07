//! The cross-product form of a subtree whose free groups are single, well-conditioned columns.
//!
//! Fixing a column is one step of Gaussian elimination on their Gram matrix G, and dropping it is
//! the same step on its inverse H. Elimination is backward stable. The diagonal of G is shrunk, and
//! that of H stretched, by more than that backward error, so every RSS that either gives is a lower
//! bound.

use super::elimination::{Elimination, LANES};
use super::goal::{Goal, Stem};
use super::panel::Panel;
use crate::linalg::{Matrix, add_columns, add_gram, picked};
use crate::runtime;

/// The relative change to a diagonal that outweighs the rounding in eliminating `len` columns.
pub fn diagonal_margin(len: usize) -> f64 {
    f64::EPSILON * ((len + 2) * (len + 2)) as f64
}

pub struct Frame {
    pub stem: Stem,
    /// The group of each column.
    pub groups: Vec<usize>,
    /// G, whose right-hand side holds the products with the outcome.
    pub fixing: Elimination,
    /// H, whose right-hand side holds the coefficients of the full model.
    pub dropping: Elimination,
    /// The RSS is at least this, less what `fixing` explains.
    pub ceiling: f64,
    /// The RSS is at least this, plus what `dropping` explains.
    pub floor: f64,
    /// The allowance for rounding that those two include.
    pub slack: f64,
}

impl Frame {
    /// Whether `len` columns whose variance inflations sum to `trace` leave the margins harmless.
    pub fn tolerates(len: usize, trace: f64) -> bool {
        diagonal_margin(len) * trace <= 1e-3
    }

    /// From a triangulated panel and its dual, which may overstate a loss of fit by `error`.
    pub fn new(stem: Stem, groups: Vec<usize>, full: &Panel, dual: &Panel, error: f64) -> Self {
        let margin = diagonal_margin(groups.len());
        let explained = full.explained_squares();
        let slack = error + margin * explained;
        let floor = full.rss() * (1.0 - 4.0 * f64::EPSILON) - slack;
        let (fixing, dropping) = (products(full, 1.0 - margin), products(dual, 1.0 + margin));
        Self { stem, groups, fixing, dropping, ceiling: floor + explained, floor, slack }
    }

    /// The frame of the node that has fixed the columns `fixed` and made `drops` drops.
    #[inline(always)]
    pub fn descend(&self, stride: usize, goal: &Goal, fixed: &[usize], drops: usize) -> Self {
        let mut kept = Vec::with_capacity(stride);
        kept.extend(self.dropping.remaining(drops));
        let groups = || fixed.iter().map(|&j| self.groups[j]);
        let stem = Stem {
            groups: self.stem.groups.iter().copied().chain(groups()).collect(),
            rank: self.stem.rank + fixed.len(),
            cost: self.stem.cost + groups().map(|g| goal.cost(g)).sum::<f64>(),
            spares: self.stem.spares.clone(),
        };
        Self {
            stem,
            groups: picked(&self.groups, &kept),
            fixing: self.fixing.compact(stride, fixed.len(), &kept),
            dropping: self.dropping.compact(stride, drops, &kept),
            ..*self
        }
    }

    /// Weights w such that dropping any set of columns, here or below, raises the RSS by at least
    /// the sum of `w[j] b[j]²` over it, where b holds the coefficients at that node.
    ///
    /// That holds if `diag(1 / w) - H` is positive semidefinite, as H only shrinks down the tree.
    /// So this runs a Cholesky factorisation of that matrix, and chooses each diagonal entry when
    /// it gets there. Any positive pivot is valid: a large one costs its own column weight, and a
    /// small one costs the columns after it.
    pub fn additive_weights(&self) -> Vec<f64> {
        let (len, stride) = (self.groups.len(), self.dropping.stride);
        let diagonal = self.dropping.vectors(stride, 0).1;
        let precisions: Vec<f64> = diagonal.iter().map(|h| h.recip()).collect();
        let (mut weights, mut inverse_pivots) = (vec![0.0; stride], vec![0.0; len]);
        let mut factor = vec![0.0; len * stride];
        for j in 0..len {
            runtime::checkpoint();
            let (done, rest) = factor.split_at_mut(j * stride);
            let (column, first) = (&mut rest[..stride], j - j % LANES);
            column.copy_from_slice(self.dropping.column(j));
            let term =
                |k: usize| (done[k * stride + j] * inverse_pivots[k], &done[k * stride + first..]);
            add_columns(j, term, &mut column[first..]);
            let spill: f64 = (j + 1..len).map(|i| column[i] * column[i] * precisions[i]).sum();
            let pivot = (1.5 * (spill * diagonal[j]).sqrt()).max(1e-3 * diagonal[j]);
            inverse_pivots[j] = pivot.recip();
            weights[j] = (1.0 - diagonal_margin(len)) / (column[j] + pivot);
        }
        weights
    }
}

/// The inner products of a square or triangulated panel, with the diagonal times `stretch`.
fn products(panel: &Panel, stretch: f64) -> Elimination {
    let len = panel.cols();
    let mut gram = Matrix::zeros(len + 1, len + 1);
    add_gram(gram.view_mut(), panel.matrix().view().slice(ndarray::s![..len, ..]));
    let fill = |j: usize, column: &mut [f64]| {
        (0..len).for_each(|i| column[i] = gram[(i.max(j), i.min(j))]);
        column[j] *= stretch;
    };
    Elimination::new(len, fill, |j| gram[(len, j)])
}
