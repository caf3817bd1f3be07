//! The filling of a sandwich variance, and the moments of many columns' scores.

use ndarray::ArrayView2;

use crate::design::Standardized;
use crate::linalg::{Matrix, dot, gram, simd};
use crate::plugin::Clusters;
use crate::{Result, runtime};

/// The cross-products of the scores `u[k] * x[j]`, after summing them within any clusters. The
/// scores of the first of `u` come first. The columns of both must be contiguous.
pub fn meat(x: ArrayView2<f64>, u: ArrayView2<f64>, clusters: Option<Clusters>) -> Matrix {
    let width = x.ncols() * u.ncols();
    let factors = |k: usize| {
        let pair = [x.column(k % x.ncols()), u.column(k / x.ncols())];
        pair.map(|column| column.to_slice().expect("columns are contiguous"))
    };
    let Some(clusters) = clusters else {
        return gram((x.nrows(), width), false, |start, mut panel| {
            simd!(for (k, out) in panel.columns_mut().into_iter().enumerate() {
                let ([x, u], out) =
                    (factors(k), out.into_slice().expect("the panel is column-major"));
                out.iter_mut()
                    .zip(x[start..].iter().zip(&u[start..]))
                    .for_each(|(to, (x, u))| *to = x * u);
            });
        });
    };
    let sum = |_: &mut (), k| clusters.sums_of_products(factors(k)[0], factors(k)[1]);
    let sums = runtime::tabulate(width, 4.0 * (width * x.nrows()) as f64, || (), sum);
    crate::linalg::gram_of(Matrix::from_vec(clusters.count, width, sums.concat()).view())
}

/// For each standardised column `z`: the sums of the scores `a z` and `b z`, then the sums of the
/// first squared, of their product and of the second squared, after summing within any clusters.
pub fn score_moments(
    design: &Standardized,
    a: &[f64],
    b: &[f64],
    clusters: Option<Clusters>,
) -> Result<Matrix> {
    let moments = |z: &[f64]| {
        let [a, b] = [a, b].map(|u| match clusters {
            Some(clusters) => clusters.sums_of_products(z, u),
            None => z.iter().zip(u).map(|(z, u)| z * u).collect(),
        });
        [crate::linalg::sum(&a), crate::linalg::sum(&b), dot(&a, &a), dot(&a, &b), dot(&b, &b)]
    };
    let moments = design.measure(&(0..design.cols()).collect::<Vec<_>>(), moments)?;
    Ok(Matrix::from_vec(5, design.cols(), moments.concat()))
}
