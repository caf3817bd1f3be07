//! Certificates: every path is checked against optimality conditions computed from scratch.

use super::*;
use crate::testing::{Storages, normal_matrix, on_threads, uneven_weights};

fn grid(count: usize, ratio: f64) -> Grid<'static> {
    Grid::Default { count, ratio: Some(ratio), extra: 0 }
}

fn outcome(x: &Matrix, family: Family) -> Vec<f64> {
    let noise = normal_matrix(x.rows(), 1, 99);
    let index = (0..x.rows()).map(|i| 2.0 * x[(i, 0)] - x[(i, 1)] + x[(i, 2)] + noise[(i, 0)]);
    index.map(|eta| if family == Family::Gaussian { eta } else { f64::from(eta > 0.7) }).collect()
}

/// The largest violation along `path` as a share of λ, for an objective without standardising.
fn worst_violation(x: &Matrix, y: &[f64], w: &[f64], net: &ElasticNet, path: &Path) -> f64 {
    let mut worst: f64 = 0.0;
    for (m, lambda) in path.lambdas.iter().enumerate() {
        let mut coef = vec![0.0; x.cols()];
        path.support.iter().zip(path.coef.col(m)).for_each(|(&j, &b)| coef[j] = b);
        let index = x.view().dot(&ndarray::aview1(&coef)) + path.intercept[m];
        let mean = |eta: f64| {
            if net.family == Family::Gaussian { eta } else { 1.0 / (1.0 + (-eta).exp()) }
        };
        let residuals: Vec<f64> = (0..y.len()).map(|i| w[i] * (y[i] - mean(index[i]))).collect();
        for (j, &b) in coef.iter().enumerate() {
            let gradient = crate::linalg::dot(x.col(j), &residuals) / lambda;
            let (l1, l2) = (net.l1_ratio * net.factors[j], (1.0 - net.l1_ratio) * net.factors[j]);
            worst = worst.max(if b == 0.0 {
                gradient.abs() - l1
            } else {
                (gradient - l2 * b - l1 * b.signum()).abs()
            });
        }
    }
    worst
}

#[test]
fn every_storage_loss_and_shape_meets_its_conditions() {
    for (seed, (rows, cols)) in [(60, 8), (40, 70), (30, 900), (400, 120)].into_iter().enumerate() {
        let mut matrix = Storages::half_empty(rows, cols, seed as u64).matrix;
        for i in 0..rows {
            matrix[(i, 4)] = matrix[(i, 0)];
            matrix[(i, 5)] = matrix[(i, 1)] + matrix[(i, 2)];
            matrix[(i, 6)] = 0.0;
        }
        let (x, weights) = (Storages::new(matrix), uneven_weights(rows));
        let factors: Vec<f64> =
            (0..cols).map(|j| if j == 3 { 0.0 } else { 1.0 + (j % 2) as f64 }).collect();
        for family in [Family::Gaussian, Family::Binomial] {
            let y = outcome(&x.matrix, family);
            for (l1_ratio, intercept) in [(1.0, true), (1.0, false), (0.4, true), (0.0, true)] {
                let net = ElasticNet {
                    family,
                    l1_ratio,
                    factors: &factors,
                    standardize: false,
                    intercept,
                };
                for design in &x.designs() {
                    let sample = Sample { x: design, y: &y, weights: &weights, effects: None };
                    let mut fitter = sample.fitter(&net, 30).unwrap();
                    let path = fitter.path(&fitter.lambdas(grid(30, 1e-3))).unwrap();
                    let worst = worst_violation(&x.matrix, &y, &weights, &net, &path);
                    assert!(
                        worst < 1e-7,
                        "{worst:e}: {rows} by {cols}, {family:?}, {l1_ratio}, {intercept}"
                    );
                    assert!(path.kkt.iter().all(|&kkt| kkt < 1e-7));
                    assert_eq!(fitter.twins.0, [[0, 4]]);
                    assert_eq!(path.support.contains(&4), l1_ratio < 1.0);
                }
            }
        }
    }
}

#[test]
fn one_thread_and_two_give_the_same_bits() {
    for (rows, cols, family) in [
        (3000, 300, Family::Gaussian),
        (200, 4000, Family::Gaussian),
        (2000, 200, Family::Binomial),
    ] {
        let x = Storages::half_empty(rows, cols, 7);
        let (y, weights, factors) =
            (outcome(&x.matrix, family), uneven_weights(rows), vec![1.0; cols]);
        let net = ElasticNet {
            family,
            l1_ratio: 1.0,
            factors: &factors,
            standardize: true,
            intercept: true,
        };
        for design in &x.designs() {
            let sample = Sample { x: design, y: &y, weights: &weights, effects: None };
            let fit = || {
                let mut fitter = sample.fitter(&net, 40).unwrap();
                fitter.path(&fitter.lambdas(grid(40, 0.02))).unwrap().coef
            };
            assert_eq!(on_threads(1, fit), on_threads(2, fit));
        }
    }
}

#[test]
fn every_instruction_set_gives_the_same_bits() {
    for (rows, cols, family) in
        [(203, 61, Family::Gaussian), (43, 1100, Family::Gaussian), (151, 37, Family::Binomial)]
    {
        let x = Storages::half_empty(rows, cols, 8);
        let (y, weights, factors) =
            (outcome(&x.matrix, family), uneven_weights(rows), vec![1.0; cols]);
        let net = ElasticNet {
            family,
            l1_ratio: 0.9,
            factors: &factors,
            standardize: true,
            intercept: true,
        };
        for design in &x.designs() {
            let paths = crate::linalg::under_every_instruction_set(|| {
                let mut fitter = Sample { x: design, y: &y, weights: &weights, effects: None }
                    .fitter(&net, 30)
                    .unwrap();
                fitter.path(&fitter.lambdas(grid(30, 0.02))).unwrap().coef
            });
            assert!(paths.iter().all(|path| *path == paths[0]));
        }
    }
}

#[test]
fn supports_too_large_for_a_gram_matrix_meet_their_conditions() {
    let mut matrix = normal_matrix(1500, 3000, 9);
    matrix.as_mut_slice().iter_mut().for_each(|x| *x = if *x > 2.2 { *x } else { 0.0 });
    let (x, weights, factors) = (Storages::new(matrix), uneven_weights(1500), vec![1.0; 3000]);
    for (family, l1_ratio) in
        [(Family::Gaussian, 1.0), (Family::Gaussian, 0.2), (Family::Binomial, 1.0)]
    {
        let (y, [.., design]) = (outcome(&x.matrix, family), x.designs());
        let net =
            ElasticNet { family, l1_ratio, factors: &factors, standardize: false, intercept: true };
        let mut fitter = Sample { x: &design, y: &y, weights: &weights, effects: None }
            .fitter(&net, 12)
            .unwrap();
        let path = fitter.path(&fitter.lambdas(grid(12, 0.03))).unwrap();
        assert!(path.support.len() > 400);
        assert!(worst_violation(&x.matrix, &y, &weights, &net, &path) < 1e-7);
    }
}
