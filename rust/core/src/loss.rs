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

    /// Twice the loss: the weighted sum of squared residuals, or of binomial deviances.
    pub fn deviance(&self, index: &[f64]) -> f64 {
        let mut terms = index.to_vec();
        let rows = terms.iter_mut().zip(&self.y);
        match self.family {
            Family::Gaussian => simd!(rows.for_each(|(eta, y)| *eta = (y - *eta) * (y - *eta))),
            Family::Binomial => simd!(for (eta, y) in rows {
                let hinge = if *eta > 0.0 { (1.0 - y) * *eta } else { -y * *eta };
                *eta = 2.0 * (hinge + ln_one_plus(exp_negative(eta.abs())));
            }),
        }
        dot(&terms, &self.weights)
    }

    /// Replaces the index by the weighted residual, which is the negative slope of the loss.
    pub fn residualize(&self, index: &mut [f64]) {
        let rows = index.iter_mut().zip(self.y.iter().zip(&self.weights));
        match self.family {
            Family::Gaussian => simd!(rows.for_each(|(eta, (y, w))| *eta = w * (y - *eta))),
            Family::Binomial => simd!(for (eta, (y, w)) in rows {
                // Working with the smaller probability keeps its digits.
                let odds = exp_negative(eta.abs());
                let smaller = odds / (1.0 + odds);
                *eta = w * if *eta > 0.0 { (y - 1.0) + smaller } else { y - smaller };
            }),
        }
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
