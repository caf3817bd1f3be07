//! Columns and an outcome, from which chosen columns are projected out by Householder reflections.
//! Nothing here squares the condition number.

use std::ops::Range;

use crate::linalg::{Matrix, axpy, dot, dot_columns, simd};
use crate::runtime;

/// A column that began with unit norm is dependent if less than this, or than its noise, is left.
const RANK_TOLERANCE: f64 = 1e-10;
/// A reflection of fewer operations is not worth sharing between threads.
const SHARED_WORK: usize = 1 << 20;

#[derive(Clone)]
pub struct Panel {
    /// The outcome is the last column.
    matrix: Matrix,
    /// Rows above this hold coordinates along the columns projected out. The rest are residuals.
    rank: usize,
    /// The norm of the error that each column, and the outcome, came with.
    noise: Vec<f64>,
}

impl Panel {
    pub fn new(matrix: Matrix, noise: Vec<f64>) -> Self {
        debug_assert_eq!(matrix.cols(), noise.len());
        Self { matrix, rank: 0, noise }
    }

    /// The number of columns, without the outcome.
    pub fn cols(&self) -> usize {
        self.noise.len() - 1
    }

    /// The length of the residuals.
    pub fn rows(&self) -> usize {
        self.matrix.rows() - self.rank
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    pub fn matrix(&self) -> &Matrix {
        &self.matrix
    }

    pub fn residual(&self, j: usize) -> &[f64] {
        &self.matrix.col(j)[self.rank..]
    }

    pub fn outcome(&self) -> &[f64] {
        self.residual(self.cols())
    }

    pub fn rss(&self) -> f64 {
        dot(self.outcome(), self.outcome())
    }

    pub fn norm(&self, j: usize) -> f64 {
        dot(self.residual(j), self.residual(j)).sqrt()
    }

    pub fn is_independent(&self, j: usize) -> bool {
        self.norm(j) > RANK_TOLERANCE + self.noise[j]
    }

    pub fn noise(&self, j: usize) -> f64 {
        self.noise[j]
    }

    /// Treats what is left of column `j` as rounding error.
    pub fn discard(&mut self, j: usize) {
        self.matrix.col_mut(j)[self.rank..].fill(0.0);
    }

    /// The residuals of some columns and of the outcome.
    pub fn select(&self, columns: impl IntoIterator<Item = usize>) -> Self {
        let columns: Vec<usize> = columns.into_iter().collect();
        let mut values = Vec::with_capacity(self.rows() * (columns.len() + 1));
        for &j in &columns {
            runtime::checkpoint();
            values.extend_from_slice(self.residual(j));
        }
        values.extend_from_slice(self.outcome());
        let noise = columns.iter().chain([&self.cols()]).map(|&j| self.noise[j]).collect();
        Self::new(Matrix::from_vec(self.rows(), columns.len() + 1, values), noise)
    }

    /// Projects out those of `columns` that are independent.
    pub fn project_out(&mut self, columns: Range<usize>) {
        for j in columns {
            if self.is_independent(j) {
                self.reflect(j, 0);
            }
        }
    }

    /// The RSS after projecting out `columns`, and those of them that are independent.
    pub fn trial(&self, columns: Range<usize>) -> (f64, Vec<usize>) {
        let mut part = self.select(columns.clone());
        let kept = part.triangulate();
        (part.rss(), kept.iter().map(|j| columns.start + j).collect())
    }

    /// How far projecting out `columns` would lower the RSS.
    pub fn gain(&self, columns: Range<usize>) -> f64 {
        if columns.len() != 1 {
            let mut part = self.select(columns);
            part.triangulate();
            return part.explained_squares();
        }
        let norm = self.norm(columns.start);
        if norm <= RANK_TOLERANCE + self.noise[columns.start] {
            return 0.0;
        }
        (dot(self.residual(columns.start), self.outcome()) / norm).powi(2)
    }

    /// Projects out each independent column in turn, and lists them.
    pub fn triangulate(&mut self) -> Vec<usize> {
        let mut kept = Vec::with_capacity(self.cols());
        for j in 0..self.cols() {
            if self.is_independent(j) {
                self.reflect(j, j + 1);
                kept.push(j);
            }
        }
        kept
    }

    /// A triangulated panel of full rank as it was before, but in the fewest rows.
    pub fn restored(mut self) -> Self {
        self.rank = 0;
        for j in 0..=self.cols() {
            if self.rows() > 0 && self.norm(j).powi(2) > f64::MIN_POSITIVE {
                self.reflect(j, j + 1);
            }
        }
        let entry = |i, j| self.matrix[(i, j)];
        Self::new(Matrix::from_fn(self.rank, self.cols() + 1, entry), self.noise)
    }

    /// The coordinates of the outcome along the columns projected out.
    fn explained(&self) -> &[f64] {
        &self.matrix.col(self.cols())[..self.rank]
    }

    /// What the columns projected out have taken off the RSS.
    pub fn explained_squares(&self) -> f64 {
        dot(self.explained(), self.explained())
    }

    /// The coefficients of column `j` on the columns `kept`, the first to have been projected out.
    pub fn slopes(&self, j: usize, kept: &[usize]) -> Vec<f64> {
        let mut slopes = self.matrix.col(j)[..kept.len()].to_vec();
        simd!(for (i, &k) in kept.iter().enumerate().rev() {
            let column = self.matrix.col(k);
            let slope = slopes[i] / column[i];
            slopes[i] = slope;
            slopes[..i].iter_mut().zip(column).for_each(|(rest, x)| *rest -= slope * x);
        });
        slopes
    }

    /// The dual basis of a triangulated panel of full rank, with the fitted outcome.
    ///
    /// Each dual column is orthogonal to all columns but its own. So dropping columns from the full
    /// model loses exactly what projecting out their duals gains.
    pub fn dual(&self) -> Self {
        let len = self.cols();
        let mut dual = Matrix::zeros(len, len + 1);
        for j in 0..len {
            runtime::checkpoint();
            let column = dual.col_mut(j);
            column[j] = 1.0;
            simd!(for i in j..len {
                let above = &self.matrix.col(i)[j..=i];
                let known: f64 = above.iter().zip(&column[j..i]).map(|(a, b)| a * b).sum();
                column[i] = (column[i] - known) / above[i - j];
            });
        }
        dual.col_mut(len).copy_from_slice(self.explained());
        Self::new(dual, vec![0.0; len + 1])
    }

    /// Reflects the residual of column `j`, which is not zero, onto its first row, and applies the
    /// same reflection to the columns from `from` on.
    pub fn reflect(&mut self, j: usize, from: usize) {
        runtime::checkpoint();
        let (rows, top) = (self.matrix.rows(), self.rank);
        let column = &mut self.matrix.col_mut(j)[top..];
        // Trailing zeros are skipped, which makes nearly triangular panels cheap.
        let len = column.iter().rposition(|&x| x != 0.0).map_or(1, |last| last + 1);
        self.rank += 1;
        if len == 1 {
            return;
        }
        let mut normal = column[..len].to_vec();
        let diagonal = -dot(&normal, &normal).sqrt().copysign(normal[0]);
        normal[0] -= diagonal;
        let factor = (diagonal * normal[0]).recip();
        let apply = |block: &mut [f64]| reflect_block(block, rows, top, &normal, factor);
        let rest = &mut self.matrix.as_mut_slice()[from * rows..];
        let count = rest.len() / rows;
        if count * len < SHARED_WORK {
            apply(rest);
        } else {
            let size = runtime::task_len(count, 4.0 * (count * len) as f64);
            runtime::map(rest.chunks_mut(size * rows), apply);
        }
        let column = &mut self.matrix.col_mut(j)[top..][..len];
        column.fill(0.0);
        column[0] = diagonal;
    }
}

/// Ranges of the given lengths, end to end.
pub fn consecutive(lengths: impl IntoIterator<Item = usize>) -> Vec<Range<usize>> {
    let mut end = 0;
    let next = |len| {
        end += len;
        end - len..end
    };
    lengths.into_iter().map(next).collect()
}

/// Adds `factor * normal * normal'column` to each column of `block`, from row `top` on.
fn reflect_block(block: &mut [f64], rows: usize, top: usize, normal: &[f64], factor: f64) {
    if normal.len() < 16 {
        for column in block.chunks_exact_mut(rows) {
            let column = &mut column[top..][..normal.len()];
            let step = factor * column.iter().zip(normal).map(|(x, v)| x * v).sum::<f64>();
            column.iter_mut().zip(normal).for_each(|(x, v)| *x += step * v);
        }
        return;
    }
    for block in block.chunks_mut(8 * rows) {
        let products = &mut [0.0; 8][..block.len() / rows];
        dot_columns(|k| &block[k * rows + top..], normal, products);
        for (column, product) in block.chunks_exact_mut(rows).zip(products) {
            axpy(factor * *product, normal, &mut column[top..][..normal.len()]);
        }
    }
}
