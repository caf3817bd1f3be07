//! Helpers shared by the unit tests.

use crate::design::{Dense, Design, Sparse};
use crate::linalg::{Matrix, max_abs};
use crate::runtime;

pub fn normal_matrix(rows: usize, cols: usize, seed: u64) -> Matrix {
    let mut rng = runtime::stream(seed, 0);
    Matrix::from_fn(rows, cols, |_, _| rand::RngExt::sample(&mut rng, rand_distr::StandardNormal))
}

pub fn on_threads<T: Send>(threads: usize, job: impl FnOnce() -> T + Send) -> T {
    runtime::run(threads, f64::INFINITY, || Ok::<_, ()>(()), job).expect("it is never cancelled")
}

/// Asserts agreement to `tolerance` of the largest expected value, or of 1 if that is larger.
#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    let allowed = tolerance * max_abs(expected).max(1.0);
    for (i, (a, e)) in actual.iter().zip(expected).enumerate() {
        assert!((a - e).abs() <= allowed, "entry {i}: {a} against {e}");
    }
}

/// Weights that sum to one.
pub fn uneven_weights(rows: usize) -> Vec<f64> {
    let total: usize = (0..rows).map(|i| 1 + i % 5).sum();
    (0..rows).map(|i| (1 + i % 5) as f64 / total as f64).collect()
}

/// One matrix in every storage.
pub struct Storages {
    pub matrix: Matrix,
    transposed: Matrix,
    singles: ndarray::Array2<f32>,
    sparse: Sparse<'static>,
}

impl Storages {
    /// Its entries are rounded to singles.
    pub fn new(mut matrix: Matrix) -> Self {
        matrix.as_mut_slice().iter_mut().for_each(|x| *x = f64::from(*x as f32));
        let shape = (matrix.rows(), matrix.cols());
        let singles = ndarray::Array2::from_shape_fn(shape, |at| matrix[at] as f32);
        let mut sparse = Sparse::empty(matrix.rows());
        for j in 0..matrix.cols() {
            sparse.push(matrix.col(j).iter().copied().enumerate().filter(|&(_, x)| x != 0.0));
        }
        Self { transposed: Matrix::from_view(matrix.view().t()), singles, matrix, sparse }
    }

    pub fn half_empty(rows: usize, cols: usize, seed: u64) -> Self {
        let mut matrix = normal_matrix(rows, cols, seed);
        matrix.as_mut_slice().iter_mut().for_each(|x| *x = x.max(0.0));
        Self::new(matrix)
    }

    pub fn designs(&self) -> [Design<'_>; 5] {
        [
            Design::Dense(Dense::new(self.matrix.view())),
            Design::Dense(Dense::new(self.transposed.view().reversed_axes())),
            Design::Dense(Dense::of_singles(self.singles.view())),
            Design::Dense(Dense::of_columns(
                (0..self.matrix.cols()).map(|j| self.matrix.col(j)).collect(),
            )),
            Design::Sparse(self.sparse.clone()),
        ]
    }
}
