//! The X-dependent level: a quantile of the largest standardised score, by multiplier bootstrap.

use rand::RngExt;

use super::Errors;
use crate::design::Standardized;
use crate::linalg::{Matrix, largest};
use crate::{Result, runtime};

#[derive(Clone, Copy)]
pub struct Simulation {
    /// The share of draws that may exceed the result.
    pub gamma: f64,
    pub draws: usize,
    pub seed: u64,
}

impl Simulation {
    /// Columns whose loading is zero take no part.
    pub fn quantile(
        &self,
        design: &Standardized,
        errors: Errors,
        residuals: &[f64],
        loadings: &[f64],
    ) -> Result<f64> {
        let (rows, weights) = (design.rows(), design.projection.weights());
        let sd = crate::linalg::weighted_sums(residuals, 0.0, weights).1.sqrt();
        let (units, sizes): (usize, Vec<f64>) = match errors {
            Errors::Homoskedastic => {
                (rows, weights.iter().map(|w| sd / (rows as f64 * w).sqrt()).collect())
            }
            Errors::Heteroskedastic => (rows, residuals.to_vec()),
            Errors::Clustered(clusters) => (clusters.count, residuals.to_vec()),
        };
        let unit = |i: usize| {
            if let Errors::Clustered(clusters) = errors { clusters.codes[i] as usize } else { i }
        };
        let inverse: Vec<f64> = loadings
            .iter()
            .map(|&l| if l > 0.0 { (rows as f64).sqrt() / l } else { 0.0 })
            .collect();
        let width = ((1 << 22) / rows.max(design.cols())).clamp(1, 128);
        let maxima = runtime::map(runtime::blocks(0..self.draws, width), |draws| {
            let mut noise = Matrix::zeros(rows, draws.len());
            for (column, draw) in noise.columns_mut().zip(draws) {
                let mut rng = runtime::stream(self.seed, draw as u64);
                let normal: Vec<f64> =
                    (0..units).map(|_| rng.sample(rand_distr::StandardNormal)).collect();
                column.iter_mut().enumerate().for_each(|(i, x)| *x = normal[unit(i)] * sizes[i]);
            }
            let scores = design.covariances(noise)?;
            let maximum = |k| {
                largest(
                    scores
                        .col(k)
                        .iter()
                        .zip(&inverse)
                        .map(|(score, inverse)| score.abs() * inverse),
                )
            };
            Ok((0..scores.cols()).map(maximum).collect::<Vec<f64>>())
        });
        let mut maxima = maxima.into_iter().collect::<Result<Vec<_>>>()?.concat();
        let rank = (((1.0 - self.gamma) * self.draws as f64).ceil() as usize).clamp(1, self.draws);
        Ok(*maxima.select_nth_unstable_by(rank - 1, f64::total_cmp).1)
    }
}
