//! Helpers shared by the unit tests.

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
