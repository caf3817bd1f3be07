//! Per-column penalties on standardised coefficients, and the conditions for a minimum.
//!
//! At level λ, column j costs `λ (l1_j |b| + l2_j b² / 2)`. That covers the elastic net, penalty
//! factors, plug-in loadings and unpenalised columns. "Gradient" means the negative gradient of
//! the loss throughout, so that it has the sign of the coefficient it supports.

use crate::linalg::{largest, picked, positions, simd, sum_abs};

#[derive(Clone, Debug, Default)]
pub struct Penalty {
    pub l1: Vec<f64>,
    pub l2: Vec<f64>,
    /// Converts a column's gradient to the units of λ. Zero excludes the column.
    pub gauge: Vec<f64>,
}

impl Penalty {
    /// Excludes all of `len` columns.
    pub fn excluding(len: usize) -> Self {
        Self { l1: vec![0.0; len], l2: vec![0.0; len], gauge: vec![0.0; len] }
    }

    /// Leaves the columns `free` unpenalised, and excludes the others.
    pub fn freeing(len: usize, free: &[usize]) -> Self {
        let mut penalty = Self::excluding(len);
        free.iter().for_each(|&j| penalty.gauge[j] = 1.0);
        penalty
    }

    pub fn len(&self) -> usize {
        self.l1.len()
    }

    pub fn is_empty(&self) -> bool {
        self.l1.is_empty()
    }

    pub fn select(&self, cols: &[usize]) -> Self {
        let pick = |all| picked(all, cols);
        Self { l1: pick(&self.l1), l2: pick(&self.l2), gauge: pick(&self.gauge) }
    }

    /// Sets the coefficients of excluded columns to zero, and returns whether that changed any.
    pub fn confine(&self, coef: &mut [f64]) -> bool {
        let excluded =
            coef.iter_mut().zip(&self.gauge).filter(|(b, gauge)| **b != 0.0 && **gauge == 0.0);
        excluded.map(|(b, _)| *b = 0.0).count() > 0
    }

    /// The largest gauge, which also judges the intercept.
    pub fn strictest(&self) -> f64 {
        let largest = simd!(largest(self.gauge.iter().copied()));
        if largest > 0.0 { largest } else { 1.0 }
    }

    /// The heaviest penalty on a column that may enter, over the lightest.
    pub fn range(&self) -> f64 {
        let terms = self.l1.iter().zip(&self.l2).zip(&self.gauge);
        let weights = terms.map(|((l1, l2), gauge)| if *gauge > 0.0 { l1 + l2 } else { 0.0 });
        let widen = |(low, high): (f64, f64), weight: f64| (low.min(weight), high.max(weight));
        let (low, high) = weights.filter(|&weight| weight > 0.0).fold((f64::INFINITY, 0.0), widen);
        (high / low).max(1.0)
    }

    /// The columns that may enter and cost nothing.
    pub fn unpenalized(&self) -> Vec<usize> {
        positions(self.len(), |j| (self.gauge[j] > 0.0) & (self.l1[j] + self.l2[j] == 0.0))
    }
}

/// One problem to solve: a penalty at a level, to a tolerance.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub penalty: &'a Penalty,
    pub level: f64,
    /// The violation allowed, in the units of λ.
    pub tolerance: f64,
    /// The root mean square of the outcome, which sets the size of rounding errors.
    pub magnitude: f64,
    /// How much an error in the coefficients moves the gradient: one for least squares.
    pub stiffness: f64,
}

impl Target<'_> {
    #[inline(always)]
    pub fn l1(&self, j: usize) -> f64 {
        self.level * self.penalty.l1[j]
    }

    #[inline(always)]
    pub fn l2(&self, j: usize) -> f64 {
        self.level * self.penalty.l2[j]
    }

    pub fn cost(&self, coef: &[f64]) -> f64 {
        let term = |(j, b): (usize, &f64)| self.l1(j) * b.abs() + 0.5 * self.l2(j) * b * b;
        coef.iter().enumerate().map(term).sum()
    }

    /// The rounding error of a gradient at `coef`, below which no solver can go.
    pub fn floor(&self, coef: &[f64]) -> f64 {
        4.0 * f64::EPSILON * (4.0 * self.magnitude + self.stiffness * sum_abs(coef))
    }

    /// How far column `j` is from its optimality condition, beyond `floor`, in the units of λ.
    /// It is negative if there is room to spare.
    #[inline(always)]
    pub fn violation(&self, j: usize, gradient: f64, coef: f64, floor: f64) -> f64 {
        let penalty = self.penalty;
        (gap(gradient, coef, self.l1(j), self.l2(j)) - floor) * penalty.gauge[j]
    }

    /// The columns that are zero in `held` and violate their condition by more than the tolerance.
    pub fn entering(&self, gradient: &[f64], held: &[f64], floor: f64) -> Vec<usize> {
        let len = held.len();
        let (l1, gauge, gradient) =
            (&self.penalty.l1[..len], &self.penalty.gauge[..len], &gradient[..len]);
        positions(len, |j| {
            (held[j] == 0.0)
                & ((gradient[j].abs() - self.level * l1[j] - floor) * gauge[j] > self.tolerance)
        })
    }

    /// The largest [`Self::violation`] over all columns, or zero.
    pub fn worst(&self, gradient: &[f64], coef: &[f64], floor: f64) -> f64 {
        let Penalty { l1, l2, gauge } = self.penalty;
        let columns = gradient.iter().zip(coef).zip(l1.iter().zip(l2)).zip(gauge);
        simd!(largest(columns.map(|(((&g, &b), (l1, l2)), gauge)| {
            (gap(g, b, self.level * l1, self.level * l2) - floor) * gauge
        })))
    }
}

#[inline(always)]
fn gap(gradient: f64, coef: f64, l1: f64, l2: f64) -> f64 {
    let (at_zero, elsewhere) =
        (gradient.abs() - l1, (gradient - l2 * coef - l1.copysign(coef)).abs());
    if coef == 0.0 { at_zero } else { elsewhere }
}
