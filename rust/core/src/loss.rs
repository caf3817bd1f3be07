//! The data-fitting term as a function of the linear index: its value, slope and curvature.

use crate::linalg::{dot, exp_negative, ln_one_plus, simd};

/// Keeps a Newton model convex where fitted probabilities round to zero or one.
const MIN_CURVATURE: f64 = 1e-15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Gaussian,
    Binomial,
}

#[derive(Clone)]
pub struct Loss {
    pub family: Family,
    pub y: Vec<f64>,
    pub weights: Vec<f64>,
}

impl Loss {
    /// Whether one Newton step solves the problem.
    pub fn is_quadratic(&self) -> bool {
        self.family == Family::Gaussian
    }

    /// The best constant index. A Gaussian outcome comes centred.
    pub fn null_index(&self) -> f64 {
        match self.family {
            Family::Gaussian => 0.0,
            Family::Binomial => {
                let share = dot(&self.y, &self.weights);
                (share / (1.0 - share)).ln()
            }
        }
    }

    /// Replaces the linear index of the rows from `first` on by their weighted residuals, which
    /// are the negative slopes of the loss. If `measured`, returns twice their loss: the weighted
    /// sum of squared residuals, or of binomial deviances.
    pub fn residualize(&self, first: usize, index: &mut [f64], measured: bool) -> f64 {
        const BLOCK: usize = 256;
        let (mut terms, mut deviance) = ([0.0; BLOCK], 0.0);
        let data = self.y[first..].chunks(BLOCK).zip(self.weights[first..].chunks(BLOCK));
        for (index, (y, weights)) in index.chunks_mut(BLOCK).zip(data) {
            let terms = &mut terms[..index.len()];
            let rows = index.iter_mut().zip(y.iter().zip(weights)).zip(terms.iter_mut());
            match (self.family, measured) {
                (Family::Gaussian, _) => simd!(for ((eta, (y, w)), term) in rows {
                    (*eta, *term) = (w * (y - *eta), (y - *eta) * (y - *eta));
                }),
                (Family::Binomial, false) => simd!(for ((eta, (y, w)), _) in rows {
                    *eta = w * surprise(*y, *eta, exp_negative(eta.abs()));
                }),
                (Family::Binomial, true) => simd!(for ((eta, (y, w)), term) in rows {
                    let odds = exp_negative(eta.abs());
                    let hinge = if *eta > 0.0 { (1.0 - y) * *eta } else { -y * *eta };
                    (*eta, *term) =
                        (w * surprise(*y, *eta, odds), 2.0 * (hinge + ln_one_plus(odds)));
                }),
            }
            deviance += if measured { dot(weights, terms) } else { f64::NAN };
        }
        deviance
    }

    /// The second derivative for each row, from its weighted residual.
    pub fn curvature(&self, residuals: &[f64]) -> Vec<f64> {
        let binomial = |(r, &w): (&f64, &f64)| {
            let miss = if w > 0.0 { r.abs() / w } else { 0.0 };
            w * (miss * (1.0 - miss)).max(MIN_CURVATURE)
        };
        match self.family {
            Family::Gaussian => self.weights.clone(),
            Family::Binomial => residuals.iter().zip(&self.weights).map(binomial).collect(),
        }
    }
}

/// The outcome less its probability. Working from the `odds` of the less likely class keeps digits.
#[inline(always)]
fn surprise(y: f64, index: f64, odds: f64) -> f64 {
    let smaller = odds / (1.0 + odds);
    if index > 0.0 { (y - 1.0) + smaller } else { y - smaller }
}
