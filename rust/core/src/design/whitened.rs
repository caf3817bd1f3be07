//! Weighted least squares net of a projection, as ordinary least squares: residuals, with each row
//! times the root of its weight.

use super::standardized::{ABSORBED, ROUNDING};
use super::{Dense, Design, Projection};
use crate::linalg::{Matrix, Qr, dot, orthonormalize};
use crate::{Error, Result};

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
        let mut values = Matrix::zeros(x.rows(), x.cols());
        x.gather(&(0..x.cols()).collect::<Vec<_>>(), values.as_mut_slice());
        let (mut mean, variance) =
            Design::Dense(Dense::new(values.view())).spread(projection.weights());
        if !variance.iter().all(|v| v.is_finite()) {
            return Err(Error::NonFinite);
        }
        if !projection.intercept() {
            mean.fill(0.0);
        }
        projection.remove_all(&mut values)?;
        let (mut values, mut noise) = (projection.rooted(values), Vec::new());
        for ((column, mean), variance) in values.columns_mut().zip(&mean).zip(variance) {
            let (rounding, sd) = (ROUNDING * mean.abs(), variance.max(0.0).sqrt());
            if dot(column, column).sqrt() <= rounding + ABSORBED * sd {
                column.fill(0.0);
            }
            noise.push(rounding + if projection.absorbs() { 1e-3 * ABSORBED * sd } else { 0.0 });
        }
        Ok(Self { values, mean, noise })
    }

    /// Factors the columns. With `intercept` a constant comes first, which `kept` does not list.
    pub fn factor(mut self, intercept: Option<&Projection>) -> Qr {
        let Some(projection) = intercept else { return orthonormalize(self.values, &self.noise) };
        let (rows, cols) = (self.values.rows(), self.values.cols());
        self.values.grow(1);
        self.values.as_mut_slice().copy_within(..rows * cols, rows);
        self.values
            .col_mut(0)
            .iter_mut()
            .zip(projection.weights())
            .for_each(|(x, w)| *x = w.sqrt());
        self.noise.insert(0, 0.0);
        let mut qr = orthonormalize(self.values, &self.noise);
        qr.kept = qr.kept[1..].iter().map(|j| j - 1).collect();
        // The columns were centred, so the constant makes up for their means.
        let means: Vec<f64> = qr.kept.iter().map(|&j| self.mean[j]).collect();
        qr.r_inverse.columns_mut().for_each(|column| column[0] -= dot(&column[1..], &means));
        qr
    }
}
