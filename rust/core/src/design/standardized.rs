//! A design seen through its projection and at unit variance, without a copy where none is needed.
//!
//! Residuals are orthogonal to whatever is partialled out, so their products with the stored
//! columns are already their products with the partialled ones. Sparse columns therefore stay
//! sparse, and only a column that is nearly full is ever rewritten.

use std::ops::Range;

use super::dense::with_lines;
use super::sparse::{self, Column, Sparse};
use super::{Dense, Design, Projection};
use crate::linalg::{
    Matrix, Trip, dot, fourth_moment, gram, nonzero, positions, scale, simd, sum, take_roots,
    trip_by_columns, trip_by_rows, update_columns, weighted_sums,
};
use crate::{Error, Result, runtime};

/// A mean more standard deviations than this from zero would cost digits in a product.
const FAR_MEAN: f64 = 1e3;
/// The same for a sparse column that is mostly filled, whose mean would be on both sides of products.
const FAR_SPARSE_MEAN: f64 = 4.0;
/// Variation below this share of a column's mean is rounding error.
pub(super) const ROUNDING: f64 = 8.0 * f64::EPSILON;
/// A column of which partialling leaves less than this share is absorbed.
pub(super) const ABSORBED: f64 = 1e-10;

/// How a column `x` becomes the standardised `(x - centre) * inverse`.
#[derive(Clone, Debug, Default)]
pub struct Scaling {
    /// The mean, or zero without an intercept.
    pub centre: Vec<f64>,
    /// Zero for a column that does not vary, which can then never enter.
    pub inverse: Vec<f64>,
    /// The standard deviation, after any partialling.
    pub sd: Vec<f64>,
}

impl Scaling {
    pub fn new(mut mean: Vec<f64>, variance: &[f64], intercept: bool) -> Result<Self> {
        if !variance.iter().all(|v| v.is_finite()) {
            return Err(Error::NonFinite);
        }
        let (mut sd, mut inverse) = (variance.to_vec(), vec![0.0; variance.len()]);
        simd!(for ((sd, inverse), mean) in sd.iter_mut().zip(&mut inverse).zip(&mean) {
            let root = sd.max(0.0).sqrt();
            *sd = if root > ROUNDING * mean.abs() { root } else { 0.0 };
            *inverse = *sd;
        });
        if !intercept {
            inverse
                .iter_mut()
                .zip(&mut mean)
                .for_each(|(x, mean)| *x = x.hypot(std::mem::take(mean)));
        }
        simd!(inverse.iter_mut().for_each(|x| *x = if *x > 0.0 { x.recip() } else { 0.0 }));
        Ok(Self { centre: mean, inverse, sd })
    }

    /// Partials `y` in place, and returns its scaling as that of a single column.
    pub fn of_outcome(y: &mut [f64], projection: &Projection) -> Result<Self> {
        let ((mean, variance), weights) = (projection.spread(y), projection.weights());
        let mut scaling = Self::new(vec![mean], &[variance], projection.intercept())?;
        projection.remove(y)?;
        if projection.absorbs() {
            scaling.shrink(0, weighted_sums(y, 0.0, weights).1);
        }
        if scaling.inverse[0] == 0.0 {
            y.fill(0.0);
        }
        Ok(scaling)
    }

    /// Records that partialling left column `j` the mean square `left`.
    fn shrink(&mut self, j: usize, left: f64) {
        let sd = left.sqrt();
        let varies = self.inverse[j] > 0.0
            && sd > ABSORBED / self.inverse[j] + ROUNDING * self.centre[j].abs();
        (self.sd[j], self.inverse[j]) = if varies { (sd, sd.recip()) } else { (0.0, 0.0) };
    }
}

pub struct Standardized<'a> {
    pub(super) stored: Design<'a>,
    /// The part of the centre that is still in the stored columns.
    pub(super) offset: Vec<f64>,
    /// If stored columns still need their projection: their residuals where they are not zero.
    on_support: Option<Vec<Vec<f64>>>,
    pub scaling: Scaling,
    pub projection: Projection<'a>,
}

impl<'a> Standardized<'a> {
    pub fn new(design: &'a Design<'a>, projection: Projection<'a>) -> Result<Self> {
        let (mean, variance) = design.spread(projection.weights());
        let scaling = Scaling::new(mean, &variance, projection.intercept())?;
        let offset = scaling.centre.clone();
        let mut this =
            Self { stored: design.borrowed(), offset, on_support: None, scaling, projection };
        let absorbs = this.projection.absorbs();
        let distance = |j: usize| this.offset[j].abs() * this.scaling.inverse[j];
        let far = |j: usize| distance(j) > FAR_MEAN;
        let rewritten: Vec<bool> = match design {
            Design::Dense(_) => vec![absorbs || (0..design.cols()).any(far); design.cols()],
            Design::Sparse(x) => {
                let full = |j: usize| 2 * x.column(j).values.len() > x.rows();
                let gains = |j: usize| absorbs || distance(j) > FAR_SPARSE_MEAN;
                (0..x.cols()).map(|j| far(j) || (full(j) && gains(j))).collect()
            }
        };
        if rewritten.contains(&true) {
            this.rewrite(&rewritten)?;
        }
        if absorbs {
            this.measure_residuals()?;
        }
        Ok(this)
    }

    /// Replaces the marked columns by their residuals.
    fn rewrite(&mut self, marked: &[bool]) -> Result<()> {
        let cols = positions(marked.len(), |j| marked[j]);
        let mut residuals = Matrix::zeros(self.rows(), cols.len());
        self.stored.gather(&cols, residuals.as_mut_slice());
        self.projection.remove_all(&mut residuals)?;
        cols.iter().for_each(|&j| self.offset[j] = 0.0);
        self.stored = match &self.stored {
            Design::Dense(_) => Design::Dense(Dense::from(residuals)),
            Design::Sparse(x) => {
                let mut copy = Sparse::empty(x.rows());
                for j in 0..x.cols() {
                    match cols.binary_search(&j) {
                        Ok(k) => copy.push(residuals.col(k).iter().copied().enumerate()),
                        Err(_) => copy.push_scaled(x.column(j), 1.0),
                    }
                }
                Design::Sparse(copy)
            }
        };
        Ok(())
    }

    /// Rescales every column by what the projection leaves of it.
    fn measure_residuals(&mut self) -> Result<()> {
        self.offset.fill(0.0);
        let (projection, weights) = (&self.projection, self.projection.weights());
        let Design::Sparse(x) = &self.stored else {
            let left = self.stored.sums_about(&self.offset, weights).1;
            left.into_iter().enumerate().for_each(|(j, left)| self.scaling.shrink(j, left));
            return Ok(());
        };
        let measure = |_: &mut (), j| {
            let column = x.column(j);
            let fit = projection.fit(column)?;
            let (mut square, mut product, mut size) = (0.0, 0.0, 0.0);
            let residual = |(i, x): (usize, f64)| {
                let residual = x - projection.fitted(&fit, i);
                square += weights[i] * residual * residual;
                product += weights[i] * residual * x;
                size += weights[i] * x * x;
                residual
            };
            let residuals: Vec<f64> = column.entries().map(residual).collect();
            // The product is the whole sum of squares, but too noisy to tell an absorbed column.
            let absorbed = square <= ABSORBED * ABSORBED * size;
            Ok((residuals, if absorbed { 0.0 } else { product.max(square) }))
        };
        let work = 2.0 * projection.fitting_cost(x.cols(), x.entries());
        let mut on_support = Vec::new();
        for (j, measured) in
            runtime::tabulate(x.cols(), work, || (), measure).into_iter().enumerate()
        {
            let (residuals, left) = measured?;
            self.scaling.shrink(j, left);
            on_support.push(residuals);
        }
        self.on_support = Some(on_support);
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.stored.rows()
    }

    pub fn cols(&self) -> usize {
        self.stored.cols()
    }

    pub fn stored(&self) -> &Design<'a> {
        &self.stored
    }

    pub fn is_dense(&self) -> bool {
        matches!(self.stored, Design::Dense(_))
    }

    /// Whether at least this `share` of the entries is stored, and needs no implicit projection.
    pub fn is_filled_to(&self, share: f64) -> bool {
        self.stored.entries() as f64 >= share * (self.rows() * self.cols()) as f64
            && !self.is_implicit()
    }

    /// Whether the stored columns still hold more than a mean that the projection removes.
    pub fn is_implicit(&self) -> bool {
        self.on_support.is_some()
    }

    /// `Z'V`, where `V` holds weighted residuals of the projection.
    pub fn scores(&self, v: &Matrix) -> Matrix {
        let mut scores = self.stored.scores(v);
        scores.update_columns(4, |k, scores| self.standardize_scores(scores, v.col(k)));
        scores
    }

    /// Turns the products of the stored columns with `v` into those of the standardised ones.
    fn standardize_scores(&self, scores: &mut [f64], v: &[f64]) {
        let (total, columns) = (sum(v), self.offset.iter().zip(&self.scaling.inverse));
        simd!(for (score, (offset, inverse)) in scores.iter_mut().zip(columns) {
            *score = (*score - offset * total) * inverse;
        });
    }

    /// As [`super::Pack::whole_trip`] for all columns, where `turn` gives weighted residuals. Not
    /// if [`Self::is_implicit`].
    pub fn round_trip(&self, b: &[f64], turn: impl Fn(usize, &mut [f64]) -> f64 + Sync) -> Trip {
        let b: Vec<f64> = b.iter().zip(&self.scaling.inverse).map(|(b, x)| b * x).collect();
        let (mean, shape) = (dot(&b, &self.offset), (self.rows(), self.cols()));
        let turn = |first, index: &mut [f64]| {
            index.iter_mut().for_each(|x| *x -= mean);
            turn(first, index)
        };
        let (used, values) = nonzero(&b);
        let (v, mut scores, sum) = match &self.stored {
            Design::Dense(x) if x.by_rows() => {
                with_lines!(x, line => trip_by_rows(shape, line, &b, turn))
            }
            Design::Dense(x) => {
                with_lines!(x, line => trip_by_columns(shape, |k| line(k), (&used, &values), |k| k, turn))
            }
            Design::Sparse(x) => {
                sparse::trip(shape, |j| x.column(j), (&used, &values), |k| k, turn)
            }
        };
        self.standardize_scores(&mut scores, &v);
        (v, scores, sum)
    }

    /// `Z B`
    pub fn combine(&self, b: &Matrix) -> Result<Matrix> {
        let mut scaled = Matrix::zeros(b.rows(), b.cols());
        scaled.update_columns(8, |k, out| {
            let terms = b.col(k).iter().zip(&self.scaling.inverse);
            out.iter_mut().zip(terms).for_each(|(to, (b, inverse))| *to = b * inverse);
        });
        let mut combined = self.stored.combine(scaled.view());
        self.projection.remove_all(&mut combined)?;
        Ok(combined)
    }

    /// Consecutive rows made dense, each times the root of its weight. Not if [`Self::is_implicit`].
    pub fn rooted_rows(&self, rows: Range<usize>) -> Matrix {
        let mut roots = self.projection.weights()[rows.clone()].to_vec();
        take_roots(&mut roots);
        let mut out = Matrix::zeros(rows.len(), self.cols());
        match &self.stored {
            Design::Dense(x) => {
                x.slab(rows).gather(&(0..self.cols()).collect::<Vec<_>>(), out.as_mut_slice())
            }
            Design::Sparse(x) => {
                for (j, out) in out.columns_mut().enumerate() {
                    x.column(j).within(rows.clone()).for_each(|(i, x)| out[i] = x);
                }
            }
        }
        for (out, (offset, inverse)) in
            out.columns_mut().zip(self.offset.iter().zip(&self.scaling.inverse))
        {
            simd!(
                out.iter_mut()
                    .zip(&roots)
                    .for_each(|(x, root)| *x = (*x - offset) * inverse * root)
            );
        }
        out
    }

    /// The weighted products of the columns with each other.
    pub fn gram(&self) -> Result<Matrix> {
        let Design::Sparse(x) = &self.stored else {
            return Ok(gram((self.rows(), self.cols()), false, |start, mut panel| {
                let rows = self.rooted_rows(start..start + panel.nrows());
                panel.assign(&rows.view());
            }));
        };
        let mut cross = sparse::cross(x.cols(), |j| x.column(j), 0, self.projection.weights());
        if self.is_implicit() {
            self.projection.subtract_from_cross(|j| x.column(j), 0, &mut cross)?;
        }
        let (offset, inverse) = (&self.offset, &self.scaling.inverse);
        cross.update_columns(4, |k, column| {
            simd!(for (x, (other, unit)) in column.iter_mut().zip(offset.iter().zip(inverse)) {
                *x = (*x - offset[k] * other) * unit * inverse[k];
            });
        });
        Ok(cross)
    }

    /// For each dense column, the sum of the fourth powers of its [`Self::rooted_rows`].
    pub fn fourth_moments(&self) -> Vec<f64> {
        let (rows, cols) = (self.rows(), self.cols());
        let height = (32_768 / cols.max(1)).clamp(64, 2048);
        let ones = vec![1.0; height];
        let parts = runtime::map(runtime::split(rows, 24.0 * (rows * cols) as f64), |slab| {
            let mut sums = vec![0.0; cols];
            for block in runtime::blocks(slab, height).map(|rows| self.rooted_rows(rows)) {
                let add = |(j, sum): (usize, &mut f64)| {
                    *sum += fourth_moment(block.col(j), &ones[..block.rows()]);
                };
                sums.iter_mut().enumerate().for_each(add);
            }
            sums
        });
        (0..cols).map(|j| parts.iter().map(|part| part[j]).sum()).collect()
    }

    /// The weighted products of the columns with any vectors `v`.
    pub fn covariances(&self, mut v: Matrix) -> Result<Matrix> {
        self.projection.remove_all(&mut v)?;
        for v in v.columns_mut() {
            v.iter_mut().zip(self.projection.weights()).for_each(|(x, w)| *x *= w);
        }
        Ok(self.scores(&v))
    }

    /// Applies `measure` to each of the standardised columns `cols`, a few made dense at a time.
    pub fn measure<R: Send>(
        &self,
        cols: &[usize],
        measure: impl Fn(&[f64]) -> R + Sync,
    ) -> Result<Vec<R>> {
        let (rows, width) = (self.rows(), if self.is_dense() { 8 } else { 1 });
        let task = |cols: &[usize]| {
            let (mut buffer, mut out) = (vec![0.0; rows * width.min(cols.len())], Vec::new());
            for cols in cols.chunks(width) {
                self.gather(cols, &mut buffer[..rows * cols.len()])?;
                out.extend(buffer.chunks_exact(rows).take(cols.len()).map(&measure));
                runtime::checkpoint();
            }
            Ok(out)
        };
        let size = runtime::task_len(cols.len(), 24.0 * (rows * cols.len()) as f64);
        let parts: Result<Vec<Vec<R>>> =
            runtime::map(cols.chunks(size), task).into_iter().collect();
        Ok(parts?.into_iter().flatten().collect())
    }

    /// For each column, the sum of `u z²`. If [`Self::is_implicit`] it is a lower bound: the sum
    /// over the rows where the stored column is not zero.
    pub fn square_sums(&self, u: &[f64]) -> Vec<f64> {
        let mut sums = match (&self.stored, &self.on_support) {
            (Design::Sparse(x), Some(on_support)) => {
                let sum = |_: &mut (), j: usize| {
                    let column = Column { values: &on_support[j], ..x.column(j) };
                    column.entries().map(|(i, z)| u[i] * z * z).sum()
                };
                runtime::tabulate(
                    x.cols(),
                    self.projection.fitting_cost(0, x.entries()),
                    || (),
                    sum,
                )
            }
            _ => self.stored.sums_about(&self.offset, u).1,
        };
        sums.iter_mut()
            .zip(&self.scaling.inverse)
            .for_each(|(sum, inverse)| *sum *= inverse * inverse);
        sums
    }

    /// Writes the standardised columns `cols`, made dense, one after another into `out`.
    pub fn gather(&self, cols: &[usize], out: &mut [f64]) -> Result<()> {
        self.stored.gather(cols, out);
        let standardize = |k: usize, out: &mut [f64]| {
            let j = cols[k];
            let (offset, inverse) = (self.offset[j], self.scaling.inverse[j]);
            match &self.stored {
                Design::Sparse(x) if self.is_implicit() => {
                    self.projection.subtract(&self.projection.fit(x.column(j))?, out);
                    scale(inverse, out);
                }
                _ => simd!(out.iter_mut().for_each(|x| *x = (*x - offset) * inverse)),
            }
            Ok(())
        };
        update_columns(out, self.rows(), 4 * out.len(), standardize).into_iter().collect()
    }
}
