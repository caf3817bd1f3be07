//! Weighted least squares net of a projection, as ordinary least squares: residuals, with each row
//! times the root of its weight.

use super::standardized::{ABSORBED, ROUNDING};
use super::{Design, Projection};
use crate::linalg::{Matrix, Qr, dot, orthonormalize, picked, simd, update_columns};
use crate::{Error, Result, runtime};

pub struct Whitened {
    /// A column that is constant or absorbed is exactly zero.
    pub values: Matrix,
    /// What each column had before, or zero without an intercept.
    pub mean: Vec<f64>,
    /// The norm of the rounding error in each column.
    pub noise: Vec<f64>,
}

impl Whitened {
    pub fn new(x: &Design, projection: &Projection) -> Result<Self> {
        Self::after(false, x, projection)
    }

    /// Factors the columns. With `constant` that comes first, and `kept` does not list it.
    pub fn factor(x: &Design, projection: &Projection, constant: bool) -> Result<Qr> {
        let Self { values, mean, mut noise } = Self::after(constant, x, projection)?;
        if !constant {
            return Ok(orthonormalize(values, &noise));
        }
        noise.insert(0, 0.0);
        let mut qr = orthonormalize(values, &noise);
        qr.kept = qr.kept[1..].iter().map(|j| j - 1).collect();
        // The columns were centred, so the constant makes up for their means.
        let means = picked(&mean, &qr.kept);
        qr.r_inverse.columns_mut().for_each(|column| column[0] -= dot(&column[1..], &means));
        Ok(qr)
    }

    /// With `constant`, `values` alone starts with one more column.
    fn after(constant: bool, x: &Design, projection: &Projection) -> Result<Self> {
        let (rows, cols, lead) = (x.rows(), x.cols(), usize::from(constant));
        let (mut values, roots) = (Matrix::zeros(rows, lead + cols), projection.roots());
        let (first, columns) = values.as_mut_slice().split_at_mut(lead * rows);
        first.copy_from_slice(&roots[..lead * rows]);
        x.gather(&(0..cols).collect::<Vec<_>>(), columns);
        let work = (12 + projection.cost()) * rows * cols;
        let found = update_columns(columns, rows, work, |_, x| whiten(x, projection, &roots));
        let (mean, noise) = found.into_iter().collect::<Result<_>>()?;
        Ok(Self { values, mean, noise })
    }
}

/// Takes a column through every step while it is in cache. Returns its mean and its noise.
fn whiten(column: &mut [f64], projection: &Projection, roots: &[f64]) -> Result<(f64, f64)> {
    runtime::checkpoint();
    let (mean, variance) = projection.spread(column);
    if !variance.is_finite() {
        return Err(Error::NonFinite);
    }
    let mean = if projection.intercept() { mean } else { 0.0 };
    projection.remove(column)?;
    simd!(column.iter_mut().zip(roots).for_each(|(x, root)| *x *= root));
    let (rounding, sd) = (ROUNDING * mean.abs(), variance.max(0.0).sqrt());
    if dot(column, column).sqrt() <= rounding + ABSORBED * sd {
        column.fill(0.0);
    }
    Ok((mean, rounding + if projection.absorbs() { 1e-3 * ABSORBED * sd } else { 0.0 }))
}
