//! Thin QR that keeps columns in their order and drops those that earlier ones explain.
//!
//! The triangle comes from the Gram matrix when that loses no digit that matters, and otherwise
//! from Householder reflections. Dividing by it leaves nearly orthonormal columns, which a second
//! round makes orthonormal to rounding (Fukaya and others 2014, CholeskyQR2).

use ndarray::ArrayViewMut2;

use super::product::copying;
use super::{Cholesky, Matrix, axpy, dot, dot_columns, gram, gram_of, scale};
use crate::runtime;

/// A column of which the earlier ones leave less than this share is dependent.
const RANK_TOLERANCE: f64 = 1e-10;
/// Up to this variance inflation the Gram matrix gives a triangle good enough for a second round.
const GRAM_INFLATION: f64 = 1e8;
/// Up to this variance inflation one round is enough.
const ONE_ROUND_INFLATION: f64 = 1e2;
/// Up to this variance inflation a triangle on its own may come from the Gram matrix.
const TRIANGLE_INFLATION: f64 = 1e3;

/// `a[:, kept] = q r`
pub struct Qr {
    pub q: Matrix,
    pub r_inverse: Matrix,
    pub kept: Vec<usize>,
}

/// Factors `a`. `noise[j]` is the norm of the rounding error that column `j` already carries.
pub fn orthonormalize(mut a: Matrix, noise: &[f64]) -> Qr {
    let (mut factor, norms) = gram_factor(&gram_of(a.view()));
    let mut kept: Vec<usize> = (0..a.cols()).collect();
    let mut inflation = worst_inflation(&factor.inverse_lower(), &norms);
    // Noise reaches a later column multiplied by at most the root of the inflation.
    let noisy =
        noise.iter().zip(&norms).any(|(noise, norm)| noise * inflation.sqrt() >= 1e-3 * norm);
    if inflation > GRAM_INFLATION || noisy {
        factor = householder_factor(a.view().dim(), copying(a.view()));
        kept = drop_dependent(&mut factor, &norms, noise);
        a.retain(&kept);
        inflation = f64::INFINITY;
    }
    factor.divide(&mut a);
    let mut r_inverse = Matrix::from_fn(kept.len(), kept.len(), |i, j| f64::from(i == j));
    if inflation > ONE_ROUND_INFLATION {
        let (second, _) = gram_factor(&gram_of(a.view()));
        second.divide(&mut a);
        second.backward_many(r_inverse.view_mut());
    }
    // Solving for each column keeps `r r_inverse` close to the identity, as coefficients need.
    factor.backward_many(r_inverse.view_mut());
    Qr { q: a, r_inverse, kept }
}

/// An upper triangle whose columns have the inner products of a matrix that `fill` gives as it does
/// to [`gram`], and how many times the usual rounding error they carry.
pub fn triangle(
    shape: (usize, usize),
    fill: impl Fn(usize, ArrayViewMut2<f64>) + Sync,
) -> (Matrix, f64) {
    let (factor, norms) = gram_factor(&gram(shape, false, &fill));
    let (factor, error) = match worst_inflation(&factor.inverse_lower(), &norms) {
        inflation if inflation <= TRIANGLE_INFLATION => (factor, inflation.sqrt()),
        _ => (householder_factor(shape, fill), 1.0),
    };
    (Matrix::from_view(factor.to_lower().view().t()), error)
}

fn gram_factor(gram: &Matrix) -> (Cholesky, Vec<f64>) {
    let norms = (0..gram.cols()).map(|j| gram[(j, j)].sqrt()).collect();
    (Cholesky::new(gram.cols(), |i, j| gram[(i, j)]), norms)
}

/// The largest variance inflation factor, which is infinite if any is undefined.
fn worst_inflation(inverse_lower: &Matrix, norms: &[f64]) -> f64 {
    let inflation = |(j, norm): (usize, &f64)| {
        let value = dot(inverse_lower.col(j), inverse_lower.col(j)) * norm * norm;
        if value > 0.0 { value } else { f64::INFINITY }
    };
    norms.iter().enumerate().map(inflation).fold(1.0, f64::max)
}

/// The transposed triangle, from blocks of rows that are folded into it one by one.
fn householder_factor(
    (rows, cols): (usize, usize),
    fill: impl Fn(usize, ArrayViewMut2<f64>) + Sync,
) -> Cholesky {
    let slab = runtime::task_len(rows, (rows * cols * cols) as f64).max(rows / 16).max(2 * cols);
    let mut parts = runtime::map(runtime::blocks(0..rows, slab), |slab| {
        let mut lower = Matrix::zeros(cols, cols);
        for block in runtime::blocks(slab, 256) {
            let mut panel = Matrix::zeros(block.len(), cols);
            fill(block.start, panel.view_mut());
            fold_rows(&mut lower, panel);
        }
        lower
    })
    .into_iter();
    let mut lower = parts.next().unwrap_or_else(|| Matrix::zeros(cols, cols));
    parts.for_each(|part| fold_rows(&mut lower, Matrix::from_view(part.view().t())));
    Cholesky::from_lower(lower)
}

/// Replaces the triangle `lower'` by the triangle of `lower'` stacked on `block`.
fn fold_rows(lower: &mut Matrix, mut block: Matrix) {
    let (rows, cols) = (block.rows(), block.cols());
    let mut products = vec![0.0; cols];
    for j in 0..cols {
        runtime::checkpoint();
        let (reflector, rest) = block.as_mut_slice()[j * rows..].split_at_mut(rows);
        let (head, tail_square) = (lower[(j, j)], dot(reflector, reflector));
        if tail_square < f64::MIN_POSITIVE {
            continue;
        }
        let diagonal = -(head * head + tail_square).sqrt().copysign(head);
        let tau = (diagonal - head) / diagonal;
        scale((head - diagonal).recip(), reflector);
        lower[(j, j)] = diagonal;
        let products = &mut products[j + 1..];
        dot_columns(|k| &rest[k * rows..][..rows], reflector, products);
        let heads = &mut lower.col_mut(j)[j + 1..];
        for ((column, head), product) in rest.chunks_exact_mut(rows).zip(heads).zip(products) {
            let step = tau * (*head + *product);
            *head -= step;
            axpy(-step, reflector, column);
        }
    }
}

/// Removes from `factor` each column whose unexplained part is within tolerance or could be noise,
/// its own or that of the columns which explain it.
fn drop_dependent(factor: &mut Cholesky, norms: &[f64], noise: &[f64]) -> Vec<usize> {
    let mut kept = Vec::new();
    for j in 0..norms.len() {
        runtime::checkpoint();
        let position = kept.len();
        let slopes = factor.slopes(position);
        let inherited: f64 =
            kept.iter().zip(&slopes).map(|(&k, b): (&usize, _)| noise[k] * b.abs()).sum();
        if factor.diagonal(position) > RANK_TOLERANCE * norms[j] + noise[j] + inherited {
            kept.push(j);
        } else {
            factor.remove(position);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::product;
    use crate::testing::{assert_close, normal_matrix, on_threads};

    fn check(a: &Matrix, expected: &[usize], tolerance: f64) {
        let qr = on_threads(2, || orthonormalize(a.clone(), &vec![0.0; a.cols()]));
        assert_eq!(qr.kept, expected);
        let identity = Matrix::from_fn(expected.len(), expected.len(), |i, j| f64::from(i == j));
        assert_close(product(qr.q.view().t(), qr.q.view()).as_slice(), identity.as_slice(), 1e-13);
        let mut kept = a.clone();
        kept.retain(expected);
        assert_close(
            product(kept.view(), qr.r_inverse.view()).as_slice(),
            qr.q.as_slice(),
            tolerance,
        );
    }

    #[test]
    fn well_conditioned_columns_are_all_kept() {
        for cols in [9, 70] {
            check(&normal_matrix(3000, cols, 0), &(0..cols).collect::<Vec<_>>(), 1e-13);
        }
    }

    #[test]
    fn a_high_degree_polynomial_is_kept_whole() {
        let powers = Matrix::from_fn(82, 11, |i, j| (-9.0 + 6.0 * i as f64 / 81.0).powi(j as i32));
        check(&powers, &(0..11).collect::<Vec<_>>(), 1e-5);
    }

    #[test]
    fn a_triangle_keeps_what_little_is_left_of_a_nearly_dependent_column() {
        for left in [1.0, 1e-9] {
            let mut a = normal_matrix(5000, 3, 3);
            (0..5000).for_each(|i| a[(i, 2)] = a[(i, 0)] + left * a[(i, 2)]);
            let (r, _) = on_threads(2, || triangle((5000, 3), copying(a.view())));
            assert_close(gram_of(r.view()).as_slice(), gram_of(a.view()).as_slice(), 1e-13);
            assert_close(&[r[(2, 2)].abs() / left], &[5000f64.sqrt()], 0.05);
        }
    }

    #[test]
    fn zero_dependent_and_surplus_columns_are_dropped() {
        let mut a = normal_matrix(20_000, 6, 1);
        for i in 0..a.rows() {
            a[(i, 0)] = 0.0;
            a[(i, 3)] = a[(i, 1)] - 2.0 * a[(i, 2)];
        }
        check(&a, &[1, 2, 4, 5], 1e-13);
        check(&normal_matrix(3, 5, 2), &[0, 1, 2], 1e-12);
    }
}
