//! Leave-one-out errors of Gaussian ridge in closed form: each residual over one less its leverage.

use crate::design::Standardized;
use crate::linalg::{Matrix, add_product, sum};
use crate::path::{Fitter, Form, Sample, Spectrum};
use crate::{Error, Result, check_size, design::Scaling, runtime};

/// For each λ, the weighted mean of the squared errors and its standard error. `base` is each
/// row's leverage from the intercept or the fixed effects.
pub fn leave_one_out(
    sample: Sample,
    intercept: bool,
    fitter: &Fitter,
    lambdas: &[f64],
    base: &[f64],
) -> Result<(Vec<f64>, Vec<f64>)> {
    let Some(spectrum) = &fitter.spectrum else {
        return Err(Error::Invalid(
            "leave-one-out needs at most 5,000 rows or columns, whose penalties are on scales \
             within a factor of 1e10; use k folds, or standardize"
                .into(),
        ));
    };
    let design = Standardized::new(sample.x, sample.projection(intercept))?;
    let (rows, cols, weights) = (design.rows(), design.cols(), design.projection.weights());
    let mut y = sample.y.to_vec();
    Scaling::of_outcome(&mut y, &design.projection)?;
    let null = design.combine(&Matrix::from_vec(cols, 1, fitter.null.dense(cols)))?;
    let free = design.projection.rooted(design.combine(&spectrum.base.free.basis)?);
    let slack: Vec<f64> =
        (0..rows).map(|i| 1.0 - base[i] - free.view().row(i).mapv(|q| q * q).sum()).collect();

    let primal = matches!(fitter.problem.form(), Form::Gram(..));
    // Where the columns span the rows, what λ leaves is summed directly, and nothing cancels.
    let spanning = !primal && spectrum.values.len() as f64 > sum(&slack) - 0.5;
    let start_from = |value: f64| if spanning { 0.0 } else { value };
    let (coef, fitted, shares) = directions(spectrum, lambdas, primal, spanning);
    // Fixed effects tie the rows of sparse columns together, so those cannot be taken in blocks.
    let whole = !primal || design.is_implicit();
    check_size(
        "leave-one-out with fixed effects",
        if whole { rows } else { 0 },
        coef.cols(),
        "use k folds",
    )?;
    let parts = runtime::map(runtime::blocks(0..rows, if whole { rows } else { 512 }), |block| {
        let mut left = match (primal, whole) {
            (false, _) => coef.clone(),
            (true, true) => design.projection.rooted(design.combine(&coef)?),
            (true, false) => {
                crate::linalg::product(design.rooted_rows(block.clone()).view(), coef.view())
            }
        };
        let start = block.start;
        let mut residuals = Matrix::from_fn(block.len(), lambdas.len(), |i, _| {
            start_from(weights[start + i].sqrt() * (y[start + i] - null.col(0)[start + i]))
        });
        add_product(residuals.view_mut(), -1.0, left.view(), fitted.view());
        left.as_mut_slice().iter_mut().for_each(|u| *u *= *u);
        let mut room =
            Matrix::from_fn(block.len(), lambdas.len(), |i, _| start_from(slack[start + i]));
        add_product(room.view_mut(), -1.0, left.view(), shares.view());
        let sums = |m: usize| {
            let mut sums = [0.0; 3];
            // A row that an unpenalised term fits exactly cannot be predicted from the others.
            for (k, i) in block.clone().enumerate().filter(|&(_, i)| slack[i] > 1e-9) {
                let weighted = (residuals[(k, m)] / room[(k, m)]).powi(2);
                sums = [
                    sums[0] + weights[i],
                    sums[1] + weighted,
                    sums[2] + weighted * weighted / weights[i],
                ];
            }
            sums
        };
        Ok((0..lambdas.len()).map(sums).collect::<Vec<_>>())
    });
    let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
    let summarize = |m: usize| {
        let [mass, first, second] =
            [0, 1, 2].map(|k| parts.iter().map(|part| part[m][k]).sum::<f64>());
        let mean = first / mass;
        (mean, ((second / mass - mean * mean).max(0.0) / (rows - 1) as f64).sqrt())
    };
    Ok((0..lambdas.len()).map(summarize).unzip())
}

/// The eigenvectors, and at each λ the multiples of their images `u` among the rows that make the
/// fit, and of `u²` that make the leverage. If `spanning`, both are less those at a λ of zero.
fn directions(
    spectrum: &Spectrum,
    lambdas: &[f64],
    primal: bool,
    spanning: bool,
) -> (Matrix, Matrix, Matrix) {
    let (mut vectors, multiples) = (spectrum.vectors.clone(), spectrum.multiples(lambdas));
    // The image of a vector of coefficients has the squared norm d, and a vector of rows has one.
    let gain = |k: usize, m: usize| match (primal, spanning) {
        (true, _) => 1.0,
        (false, false) => spectrum.values[k],
        (false, true) => -lambdas[m],
    };
    if primal {
        spectrum.base.free.complete(&mut vectors);
    }
    let (rank, levels) = (multiples.rows(), lambdas.len());
    let fitted = Matrix::from_fn(rank, levels, |k, m| gain(k, m) * multiples[(k, m)]);
    let shares =
        Matrix::from_fn(rank, levels, |k, m| gain(k, m) / (spectrum.values[k] + lambdas[m]));
    (vectors, fitted, shares)
}
