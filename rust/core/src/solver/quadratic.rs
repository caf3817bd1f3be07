//! The two forms in which the solver sees a Hessian `H`: as a matrix, or through the rows.
//! Each keeps whatever makes `H b` cheap to read as the coefficients `b` move.

use crate::design::Pack;
use crate::linalg::{Square, add_columns, axpy, nonzero, simd};
use crate::runtime;

pub trait Quadratic {
    /// `H[j, j]`
    fn curvature(&self, j: usize) -> f64;
    /// `(H b)[j]`
    fn pull(&self, j: usize) -> f64;
    /// Follows `b[j] += step`.
    fn shift(&mut self, j: usize, step: f64);
}

/// `H` as a matrix.
#[derive(Clone, Default)]
pub struct Gram {
    pub matrix: Square,
    /// `H b`
    pub product: Vec<f64>,
}

impl Gram {
    pub fn new(matrix: Square) -> Self {
        Self { product: vec![0.0; matrix.len()], matrix }
    }

    pub fn move_to(&mut self, coef: &[f64]) {
        let (used, values) = nonzero(coef);
        self.combine(used.len(), |k| (used[k], values[k]));
    }

    /// Moves to the coefficients whose `count` columns and values `term` gives.
    pub fn combine(&mut self, count: usize, term: impl Fn(usize) -> (usize, f64) + Sync) {
        let len = self.matrix.len();
        self.product.clear();
        self.product.resize(len, 0.0);
        // A matrix past the cache is bound by memory, so that symmetry halves the time.
        if len > 400 && 5 * count > 3 * len {
            (0..count).map(term).for_each(|(j, coef)| self.product[j] = coef);
            self.product = self.matrix.symmetric_product(&self.product);
            return;
        }
        let size = runtime::task_len(len, 8.0 * (len * count) as f64);
        runtime::map(self.product.chunks_mut(size).enumerate(), |(task, product)| {
            let column = |(j, coef): (usize, f64)| (coef, &self.matrix.col(j)[task * size..]);
            add_columns(count, |k| column(term(k)), product);
        });
    }
}

impl Quadratic for Gram {
    fn curvature(&self, j: usize) -> f64 {
        self.matrix.col(j)[j]
    }

    fn pull(&self, j: usize) -> f64 {
        self.product[j]
    }

    fn shift(&mut self, j: usize, step: f64) {
        axpy(step, self.matrix.col(j), &mut self.product);
    }
}

/// The curvature of a loss in each row, and what follows from it for each packed column.
#[derive(Default)]
pub struct Curvature {
    pub rows: Vec<f64>,
    pub total: f64,
    /// The mean under `rows`, or zero without an intercept. Subtracting it from the column
    /// minimises over the intercept.
    pub centre: Vec<f64>,
    pub diagonal: Vec<f64>,
}

/// `H` as the centred cross-product of packed columns, which is never formed.
#[derive(Clone, Copy)]
pub struct Operator<'a> {
    pub pack: &'a Pack<'a>,
    pub curvature: &'a Curvature,
}

impl Operator<'_> {
    /// `H coef`
    pub fn times(&self, coef: &[f64]) -> Vec<f64> {
        let (used, values) = nonzero(coef);
        self.part_times(&used, &values, (coef.len(), |j| j))
    }

    /// `H[cols, cols] values`
    pub fn block_times(&self, cols: &[usize], values: &[f64]) -> Vec<f64> {
        self.part_times(cols, values, (cols.len(), |k| cols[k]))
    }

    /// The `count` entries that `row` names of `H[:, cols] values`.
    fn part_times(
        &self,
        cols: &[usize],
        values: &[f64],
        (count, row): (usize, impl Fn(usize) -> usize + Sync),
    ) -> Vec<f64> {
        let Curvature { rows: weights, total, centre, .. } = self.curvature;
        let weigh = |first: usize, index: &mut [f64]| {
            simd!(index.iter_mut().zip(&weights[first..]).for_each(|(x, w)| *x *= w));
            0.0
        };
        let mut product = self.pack.single_trip(cols, values, (count, &row), weigh).1;
        let mean: f64 = cols.iter().zip(values).map(|(&j, b)| centre[j] * b).sum();
        product.iter_mut().enumerate().for_each(|(k, x)| *x -= total * mean * centre[row(k)]);
        product
    }
}

/// An [`Operator`] that follows single coordinates through the rows.
pub struct Residual<'a> {
    pack: &'a Pack<'a>,
    curvature: &'a Curvature,
    /// `U b`, times the curvature of each row.
    fitted: Vec<f64>,
    /// The sum of `fitted`, if there is an intercept.
    total: f64,
}

impl<'a> Residual<'a> {
    pub fn new(Operator { pack, curvature }: Operator<'a>, coef: &[f64]) -> Self {
        let mut form =
            Self { pack, curvature, fitted: vec![0.0; curvature.rows.len()], total: 0.0 };
        coef.iter().enumerate().filter(|(_, b)| **b != 0.0).for_each(|(j, &b)| form.shift(j, b));
        form
    }
}

impl Quadratic for Residual<'_> {
    fn curvature(&self, j: usize) -> f64 {
        self.curvature.diagonal[j]
    }

    #[inline(always)]
    fn pull(&self, j: usize) -> f64 {
        self.pack.dot(j, &self.fitted) - self.curvature.centre[j] * self.total
    }

    #[inline(always)]
    fn shift(&mut self, j: usize, step: f64) {
        self.pack.add_weighted(j, step, &self.curvature.rows, &mut self.fitted);
        self.total += step * self.curvature.centre[j] * self.curvature.total;
    }
}
