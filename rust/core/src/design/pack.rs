//! A changing subset `U` of the standardised columns, laid out for repeated use.
//!
//! Dense columns are copied side by side. Sparse ones stay where they are and keep their means
//! ([`Pack::mean`]), which an intercept absorbs.

use std::sync::Arc;

use ndarray::s;

use super::projection::nonzeros;
use super::sparse::{self, Column, INDEXED_COST};
use super::{Design, Standardized};
use crate::linalg::{self, Matrix, simd};
use crate::{Result, runtime};

pub struct Pack<'a> {
    pub design: Arc<Standardized<'a>>,
    members: Vec<usize>,
    /// The members' columns, if the design is dense.
    dense: Matrix,
}

impl<'a> Pack<'a> {
    pub fn new(design: Arc<Standardized<'a>>) -> Self {
        Self { dense: Matrix::zeros(design.rows(), 0), members: Vec::new(), design }
    }

    /// The design's number for each column held.
    pub fn members(&self) -> &[usize] {
        &self.members
    }

    pub fn extend(&mut self, cols: &[usize]) -> Result<()> {
        self.members.extend(cols);
        if self.design.is_dense() {
            self.design.gather(cols, self.dense.grow(cols.len()))?;
        }
        Ok(())
    }

    /// See [`Matrix::shrink`].
    pub fn shrink(&mut self, len: usize, moves: &[(usize, usize)]) {
        moves.iter().for_each(|&(from, to)| self.members[to] = self.members[from]);
        self.members.truncate(len);
        if self.design.is_dense() {
            self.dense.shrink(len, moves);
        }
    }

    #[inline(always)]
    fn sparse(&self, k: usize) -> Option<Column<'_>> {
        let Design::Sparse(x) = &self.design.stored else { return None };
        let j = self.members[k];
        Some(Column { scale: self.design.scaling.inverse[j], ..x.column(j) })
    }

    #[inline(always)]
    fn column(&self, k: usize) -> Column<'_> {
        self.sparse(k).expect("the design is sparse")
    }

    /// The amount by which column `k` exceeds the standardised one.
    pub fn mean(&self, k: usize) -> f64 {
        let j = self.members[k];
        self.sparse(k).map_or(0.0, |column| column.scale * self.design.offset[j])
    }

    /// About how many operations one visit to column `k` takes.
    pub fn cost(&self, k: usize) -> f64 {
        self.sparse(k)
            .map_or(self.dense.rows() as f64, |x| INDEXED_COST * (x.values.len() + 4) as f64)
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
        let add = |(first, second), (i, x): (usize, f64)| {
            (first + weights[i] * x, second + weights[i] * x * x)
        };
        column.entries().fold((0.0, 0.0), add)
    }

    /// `y += a weights u_k`
    #[inline(always)]
    pub fn add_weighted(&self, k: usize, a: f64, weights: &[f64], y: &mut [f64]) {
        match self.sparse(k) {
            Some(column) => {
                let column = Column { scale: a * column.scale, ..column };
                column.entries().for_each(|(i, x)| y[i] += weights[i] * x);
            }
            None => {
                let terms = self.dense.col(k).iter().zip(weights);
                simd!(y.iter_mut().zip(terms).for_each(|(y, (x, w))| *y += a * w * x));
            }
        }
    }

    /// Computes `U B`, lets `turn(k, first, index)` rewrite the rows from `first` on of its `k`th
    /// column, and returns the results `V`, then `U'V`, then the sum of what `turn` gave for each.
    pub fn round_trip(
        &self,
        b: &Matrix,
        turn: impl Fn(usize, usize, &mut [f64]) -> f64 + Sync,
    ) -> Result<(Matrix, Matrix, Vec<f64>)> {
        if self.design.is_dense() && b.cols() == 1 {
            return Ok(self.single_trip(b.as_slice(), |first, index| turn(0, first, index)));
        }
        let mut v = match self.design.is_dense() {
            true => linalg::product(self.dense.view(), b.view()),
            false => sparse::combine(self.design.rows(), |k| self.column(k), b.view()),
        };
        if self.design.is_implicit() {
            self.design.projection.remove_all(&mut v)?;
        }
        let sums = v.columns_mut().enumerate().map(|(k, index)| turn(k, 0, index)).collect();
        let scores = self.scores(&v);
        Ok((v, scores, sums))
    }

    /// A single vector is bound by memory, so each block of rows makes both trips while in cache.
    fn single_trip(
        &self,
        b: &[f64],
        turn: impl Fn(usize, &mut [f64]) -> f64 + Sync,
    ) -> (Matrix, Matrix, Vec<f64>) {
        let (rows, count) = (self.dense.rows(), b.len());
        let used: Vec<usize> = (0..count).filter(|&k| b[k] != 0.0).collect();
        let size = runtime::task_len(rows, 4.0 * (rows * (count + 16)) as f64).next_multiple_of(8);
        let height = (32_768 / count.max(1)).clamp(320, 2048).next_multiple_of(8);
        let mut v = Matrix::zeros(rows, 1);
        let parts = runtime::map(
            v.as_mut_slice().chunks_mut(size).zip((0..).step_by(size)),
            |(slab, start)| {
                let (mut scores, mut part, mut sum) = (vec![0.0; count], vec![0.0; count], 0.0);
                for (index, first) in slab.chunks_mut(height).zip((start..).step_by(height)) {
                    linalg::add_columns(
                        used.len(),
                        |m| (b[used[m]], &self.dense.col(used[m])[first..]),
                        index,
                    );
                    sum += turn(first, index);
                    linalg::dot_columns(|k| &self.dense.col(k)[first..], index, &mut part);
                    linalg::axpy(1.0, &part, &mut scores);
                }
                (scores, sum)
            },
        );
        let mut scores = Matrix::zeros(count, 1);
        parts.iter().for_each(|(part, _)| linalg::axpy(1.0, part, scores.as_mut_slice()));
        (v, scores, vec![parts.iter().map(|(_, sum)| sum).sum()])
    }

    /// `U'V`
    pub fn scores(&self, v: &Matrix) -> Matrix {
        match self.design.is_dense() {
            true => linalg::product(self.dense.view().t(), v.view()),
            false => sparse::scores(self.members.len(), |k| self.column(k), v),
        }
    }

    /// `U' diag(weights) U[:, from..]`. An implicit projection must have the same weights.
    pub fn cross(&self, from: usize, weights: &[f64]) -> Result<Matrix> {
        let count = self.members.len();
        if !self.design.is_dense() {
            let mut cross = sparse::cross(count, |k| self.column(k), from, weights);
            if self.design.is_implicit() {
                self.subtract_projection(from, &mut cross)?;
            }
            return Ok(cross);
        }
        let (all, weights) = (self.dense.view(), ndarray::aview1(weights));
        if from > 0 {
            let mut weighted = Matrix::from_view(all.slice(s![.., from..]));
            weighted.view_mut().columns_mut().into_iter().for_each(|mut column| column *= &weights);
            return Ok(linalg::product(all.t(), weighted.view()));
        }
        let roots = weights.mapv(f64::sqrt).to_vec();
        Ok(linalg::gram(all.dim(), false, |start, mut panel| {
            simd!(for (k, out) in panel.columns_mut().into_iter().enumerate() {
                let out = out.into_slice().expect("the panel is column-major");
                let terms = self.dense.col(k)[start..].iter().zip(&roots[start..]);
                out.iter_mut().zip(terms).for_each(|(to, (x, root))| *to = x * root);
            });
        }))
    }

    /// Subtracts the part of each product that the projection explains.
    fn subtract_projection(&self, from: usize, cross: &mut Matrix) -> Result<()> {
        let (projection, count) = (&self.design.projection, self.members.len());
        let entries = (0..count).map(|k| self.column(k).values.len()).sum();
        let sums = |_: &mut (), k| nonzeros(projection.sums(self.column(k)));
        let sums = runtime::tabulate(count, projection.fitting_cost(count, entries), || (), sums);
        let correct = |(out, k): (&mut [f64], usize)| {
            let fit = projection.fit(self.column(k))?;
            for (out, sums) in out.iter_mut().zip(&sums) {
                *out -= sums.iter().map(|&(level, sum)| sum * fit[level]).sum::<f64>();
            }
            Ok(())
        };
        runtime::map(cross.columns_mut().zip(from..), correct).into_iter().collect()
    }
}
