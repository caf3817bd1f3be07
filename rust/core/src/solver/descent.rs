//! Coordinate descent, which finds a support for the exact and the iterative solver alike.

use super::Quadratic;
use crate::penalty::Target;
use crate::runtime;

/// Minimises over coefficient `j` alone.
#[inline(always)]
pub fn update(
    form: &mut impl Quadratic,
    linear: &[f64],
    target: &Target,
    coef: &mut [f64],
    j: usize,
    floor: f64,
) {
    let gradient = linear[j] - form.pull(j);
    let violation = target.violation(j, gradient, coef[j], floor);
    let curvature = form.curvature(j);
    // A tie stays out, so that zeros are exact.
    if (coef[j] == 0.0 && violation <= 0.5 * target.tolerance) || curvature <= 0.0 {
        return;
    }
    let pull = gradient + curvature * coef[j];
    let best = (pull.abs() - target.l1(j)).max(0.0).copysign(pull) / (curvature + target.l2(j));
    form.shift(j, best - coef[j]);
    coef[j] = best;
}

/// Updates the given coefficients in turn.
pub fn sweep(
    form: &mut impl Quadratic,
    linear: &[f64],
    target: &Target,
    coef: &mut [f64],
    columns: impl Iterator<Item = usize>,
) {
    runtime::checkpoint();
    let floor = target.floor(coef);
    columns.for_each(|j| update(form, linear, target, coef, j, floor));
}
