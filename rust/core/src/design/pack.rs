//! A changing subset `U` of the standardised columns, laid out for repeated use.
//!
//! Columns are copied side by side. Those of a mostly empty design stay sparse, and so keep their
//! means ([`Pack::mean`]), which an intercept absorbs.

use std::sync::Arc;

use ndarray::s;

use super::sparse::{self, Column, INDEXED_COST, Sparse};
use super::{Design, Standardized};
use crate::Result;
use crate::linalg::{self, Matrix, Trip, simd};

pub struct Pack<'a> {
    pub design: Arc<Standardized<'a>>,
    members: Vec<usize>,
    /// Which of the next two holds the members' columns.
    is_dense: bool,
    dense: Matrix,
    sparse: Sparse<'static>,
}

impl<'a> Pack<'a> {
    /// Columns are held dense if the design is `filled` to at least this share.
    pub fn new(design: Arc<Standardized<'a>>, filled: f64) -> Self {
        let is_dense = design.is_filled_to(filled);
        Self {
            is_dense,
            dense: Matrix::zeros(design.rows(), 0),
            sparse: Sparse::empty(design.rows()),
            members: Vec::new(),
            design,
        }
    }

    pub fn is_dense(&self) -> bool {
        self.is_dense
    }

    /// The design's number for each column held.
    pub fn members(&self) -> &[usize] {
        &self.members
    }

    pub fn extend(&mut self, cols: &[usize]) -> Result<()> {
        self.members.extend(cols);
        let (Design::Sparse(x), false) = (&self.design.stored, self.is_dense) else {
            return self.design.gather(cols, self.dense.grow(cols.len()));
        };
        cols.iter()
            .for_each(|&j| self.sparse.push_scaled(x.column(j), self.design.scaling.inverse[j]));
        Ok(())
    }

    /// See [`Matrix::shrink`].
    pub fn shrink(&mut self, len: usize, moves: &[(usize, usize)]) -> Result<()> {
        moves.iter().for_each(|&(from, to)| self.members[to] = self.members[from]);
        self.members.truncate(len);
        if self.is_dense {
            self.dense.shrink(len, moves);
            return Ok(());
        }
        let moved = self.members.split_off(moves.iter().map(|&(_, to)| to).min().unwrap_or(len));
        self.sparse.truncate(self.members.len());
        self.extend(&moved)
    }

    #[inline(always)]
    fn sparse(&self, k: usize) -> Option<Column<'_>> {
        (!self.is_dense).then(|| self.column(k))
    }

    #[inline(always)]
    fn column(&self, k: usize) -> Column<'_> {
        self.sparse.column(k)
    }

    /// The amount by which column `k` exceeds the standardised one.
    pub fn mean(&self, k: usize) -> f64 {
        let j = self.members[k];
        if self.is_dense { 0.0 } else { self.design.scaling.inverse[j] * self.design.offset[j] }
    }

    /// About how many operations one visit to column `k` takes.
    pub fn cost(&self, k: usize) -> f64 {
        self.sparse(k)
            .map_or(self.dense.rows() as f64, |x| INDEXED_COST * (x.values.len() + 4) as f64)
    }

    /// The same for [`Self::whole_trip`].
    pub fn trip_cost(&self) -> f64 {
        (0..self.members.len()).map(|k| self.cost(k)).sum::<f64>() + 6.0 * self.design.rows() as f64
    }

    /// The same for [`Self::cross`] of all columns.
    pub fn cross_cost(&self) -> f64 {
        let (rows, count) = (self.design.rows(), self.members.len());
        let paneled = sparse::paneled_cost(rows, count);
        match self.is_dense {
            true => paneled,
            false => paneled.min(sparse::scattered_cost(rows, count, |k| self.column(k), 0)),
        }
    }

    /// `u_k'v`. This and the next two see the stored column, without any implicit projection.
    #[inline(always)]
    pub fn dot(&self, k: usize, v: &[f64]) -> f64 {
        match self.sparse(k) {
            Some(column) => column.dot(v),
            None => linalg::dot(self.dense.col(k), v),
        }
    }

    /// The weighted sums of `u_k` and of its square.
    pub fn weighted_sums(&self, k: usize, weights: &[f64]) -> (f64, f64) {
        let Some(column) = self.sparse(k) else {
            return linalg::weighted_sums(self.dense.col(k), 0.0, weights);
        };
        column.sums_about(0.0, weights, 0.0)
    }

    /// `y += a weights u_k`
    #[inline(always)]
    pub fn add_weighted(&self, k: usize, a: f64, weights: &[f64], y: &mut [f64]) {
        match self.sparse(k) {
            Some(column) => column.entries().for_each(|(i, x)| y[i] += a * weights[i] * x),
            None => {
                let terms = self.dense.col(k).iter().zip(weights);
                simd!(y.iter_mut().zip(terms).for_each(|(y, (x, w))| *y += a * w * x));
            }
        }
    }

    /// Computes `U B`, lets `turn(k, index)` rewrite its `k`th column, and returns the results `V`,
    /// then `U'V`, then what `turn` gave for each.
    pub fn round_trip(
        &self,
        b: &Matrix,
        turn: impl Fn(usize, &mut [f64]) -> f64,
    ) -> Result<(Matrix, Matrix, Vec<f64>)> {
        let mut v = match self.is_dense {
            true => linalg::product(self.dense.view(), b.view()),
            false => sparse::combine(self.design.rows(), |k| self.column(k), b.view()),
        };
        if self.design.is_implicit() {
            self.design.projection.remove_all(&mut v)?;
        }
        let sums = v.columns_mut().enumerate().map(|(k, index)| turn(k, index)).collect();
        let scores = self.scores(&v);
        Ok((v, scores, sums))
    }

    /// [`Self::single_trip`] from and to all columns.
    pub fn whole_trip(&self, b: &[f64], turn: impl Fn(usize, &mut [f64]) -> f64 + Sync) -> Trip {
        let (used, values) = linalg::nonzero(b);
        self.single_trip(&used, &values, (b.len(), |k| k), turn)
    }

    /// [`Self::round_trip`] for one vector with `values` at `used`, back to the `count` columns that
    /// `wanted` gives, and without any implicit projection. `turn(first, index)` gets the rows from
    /// `first` on, and what it gives is summed.
    pub fn single_trip(
        &self,
        used: &[usize],
        values: &[f64],
        (count, wanted): (usize, impl Fn(usize) -> usize + Sync),
        turn: impl Fn(usize, &mut [f64]) -> f64 + Sync,
    ) -> Trip {
        let (shape, terms) = ((self.design.rows(), count), (used, values));
        match self.is_dense {
            true => linalg::trip_by_columns(shape, |k| self.dense.col(k), terms, wanted, turn),
            false => sparse::trip(shape, |k| self.column(k), terms, wanted, turn),
        }
    }

    /// `U'V`
    pub fn scores(&self, v: &Matrix) -> Matrix {
        match self.is_dense {
            true => linalg::product(self.dense.view().t(), v.view()),
            false => sparse::scores(self.members.len(), |k| self.column(k), v),
        }
    }

    /// `U' diag(weights) U[:, from..]`. An implicit projection must have the same weights.
    pub fn cross(&self, from: usize, weights: &[f64]) -> Result<Matrix> {
        let count = self.members.len();
        if !self.is_dense {
            let mut cross = sparse::cross(count, |k| self.column(k), from, weights);
            if self.design.is_implicit() {
                self.design.projection.subtract_from_cross(|k| self.column(k), from, &mut cross)?;
            }
            return Ok(cross);
        }
        let all = self.dense.view();
        if from > 0 {
            return Ok(linalg::weighted_product(all, weights, all.slice(s![.., from..])));
        }
        let mut roots = weights.to_vec();
        linalg::take_roots(&mut roots);
        Ok(linalg::gram(all.dim(), false, |start, mut panel| {
            simd!(for (k, out) in panel.columns_mut().into_iter().enumerate() {
                let out = out.into_slice().expect("the panel is column-major");
                let terms = self.dense.col(k)[start..].iter().zip(&roots[start..]);
                out.iter_mut().zip(terms).for_each(|(to, (x, root))| *to = x * root);
            });
        }))
    }
}
