//! How the columns are stored, and the batched operations that every storage offers.

mod dense;
mod effects;
mod moments;
mod narrow;
mod pack;
mod picked;
mod projection;
mod sketch;
mod sparse;
mod standardized;
mod whitened;

use ndarray::ArrayView2;

pub use dense::Dense;
pub use effects::FixedEffects;
pub use moments::Moments;
pub use narrow::Narrow;
pub use pack::Pack;
pub use picked::Picked;
pub use projection::Projection;
pub use sketch::Sketch;
pub use sparse::Sparse;
pub use standardized::{Scaling, Standardized};
pub use whitened::Whitened;

use crate::linalg::{Matrix, positions};

/// A matrix of observations by variables, borrowed from the caller wherever possible.
#[derive(Clone)]
pub enum Design<'a> {
    Dense(Dense<'a>),
    Sparse(Sparse<'a>),
}

impl Design<'_> {
    pub fn rows(&self) -> usize {
        match self {
            Self::Dense(x) => x.rows(),
            Self::Sparse(x) => x.rows(),
        }
    }

    pub fn cols(&self) -> usize {
        match self {
            Self::Dense(x) => x.cols(),
            Self::Sparse(x) => x.cols(),
        }
    }

    /// How many numbers are stored.
    pub fn entries(&self) -> usize {
        match self {
            Self::Dense(x) => x.rows() * x.cols(),
            Self::Sparse(x) => x.entries(),
        }
    }

    pub fn borrowed(&self) -> Design<'_> {
        match self {
            Self::Dense(x) => Design::Dense(x.slab(0..x.rows())),
            Self::Sparse(x) => Design::Sparse(x.borrowed()),
        }
    }

    /// A copy of the given rows, which are in increasing order, and columns.
    pub fn subset(&self, rows: &[usize], cols: &[usize]) -> Design<'static> {
        match self {
            Self::Dense(x) => Design::Dense(x.subset(rows, cols)),
            Self::Sparse(x) => Design::Sparse(x.subset(rows, cols)),
        }
    }

    /// `X'V`
    pub fn scores(&self, v: &Matrix) -> Matrix {
        match self {
            Self::Dense(x) => x.times(v.view(), true),
            Self::Sparse(x) => sparse::scores(x.cols(), |j| x.column(j), v),
        }
    }

    /// `X B`
    pub fn combine(&self, b: ArrayView2<f64>) -> Matrix {
        match self {
            Self::Dense(x) => x.times(b, false),
            Self::Sparse(x) => sparse::combine(x.rows(), |j| x.column(j), b),
        }
    }

    /// The columns that hold NaN or infinity, which alone survive a product with zero.
    pub fn nonfinite(&self) -> Vec<usize> {
        let products = self.scores(&Matrix::zeros(self.rows(), 1)).into_vec();
        positions(self.cols(), |j| products[j].is_nan())
    }

    /// For each column, the weighted sums of `x - centre` and of its square.
    fn sums_about(&self, centre: &[f64], weights: &[f64]) -> (Vec<f64>, Vec<f64>) {
        match self {
            Self::Dense(x) => x.sums_about(centre, weights),
            Self::Sparse(x) => x.sums_about(centre, weights),
        }
    }

    /// The mean and variance of each column, under weights that sum to one.
    fn spread(&self, weights: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let mut mean = match self {
            Self::Dense(x) => {
                x.rough_means(&picked::landmarks(Picked::All(weights.len()), weights))
            }
            Self::Sparse(x) => return x.spread(weights),
        };
        let (first, mut variance) = self.sums_about(&mean, weights);
        for ((mean, variance), first) in mean.iter_mut().zip(&mut variance).zip(first) {
            *mean += first;
            *variance -= first * first;
        }
        (mean, variance)
    }

    /// Writes the columns `cols`, made dense, one after another into `out`.
    pub fn gather(&self, cols: &[usize], out: &mut [f64]) {
        match self {
            Self::Dense(x) => x.gather(cols, out),
            Self::Sparse(x) => {
                out.fill(0.0);
                for (&j, out) in cols.iter().zip(out.chunks_exact_mut(x.rows())) {
                    x.column(j).add_to(1.0, out);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::product;
    use crate::testing::{Storages, assert_close, normal_matrix, on_threads, uneven_weights};

    #[test]
    fn every_storage_gives_the_same_answers() {
        for (rows, cols, vectors) in [(61, 23, 11), (9001, 23, 1), (61, 5003, 1), (4200, 600, 3)] {
            on_threads(2, || compare_storages(rows, cols, vectors));
        }
    }

    fn compare_storages(rows: usize, cols: usize, vectors: usize) {
        let (x, w) = (Storages::half_empty(rows, cols, 0), uneven_weights(rows));
        let (v, b) = (normal_matrix(rows, vectors, 1), normal_matrix(cols, vectors, 2));
        let plain = x.matrix.view();
        let mean = plain.t().dot(&ndarray::aview1(&w));
        let variance = (&plain - &mean).mapv(|d| d * d).t().dot(&ndarray::aview1(&w));
        for design in x.designs() {
            assert_close(
                design.scores(&v).as_slice(),
                product(plain.t(), v.view()).as_slice(),
                1e-13,
            );
            assert_close(
                design.combine(b.view()).as_slice(),
                product(plain, b.view()).as_slice(),
                1e-13,
            );
            let spread = design.spread(&w);
            assert_close(&spread.0, &mean.to_vec(), 1e-13);
            assert_close(&spread.1, &variance.to_vec(), 1e-13);

            let mut all = vec![0.0; rows * cols];
            design.gather(&(0..cols).collect::<Vec<_>>(), &mut all);
            assert_eq!(all, x.matrix.as_slice());

            let (rows, cols) = ([2, 3, 40, 60], [22, 0, 5]);
            let mut picked = vec![0.0; 12];
            design.subset(&rows, &cols).gather(&[0, 1, 2], &mut picked);
            assert_eq!(picked, Matrix::from_fn(4, 3, |i, j| plain[(rows[i], cols[j])]).into_vec());
        }
    }
}
