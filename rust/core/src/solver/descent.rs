//! Coordinate descent: the step that finds a support, and a whole solver for supports too large
//! to factor, accelerated as in Bertrand and Massias (2021).

use super::Quadratic;
use super::anderson::Anderson;
use crate::penalty::Target;
use crate::runtime;

/// Minimises over coefficient `j` alone, and returns its violation beforehand.
#[inline(always)]
pub fn update(
    form: &mut impl Quadratic,
    linear: &[f64],
    target: &Target,
    coef: &mut [f64],
    j: usize,
    floor: f64,
) -> f64 {
    let gradient = linear[j] - form.pull(j);
    let violation = target.violation(j, gradient, coef[j], floor);
    let curvature = form.curvature(j);
    // A tie stays out, so that zeros are exact.
    if (coef[j] == 0.0 && violation <= 0.5 * target.tolerance) || curvature <= 0.0 {
        return 0.0;
    }
    let pull = gradient + curvature * coef[j];
    let best = (pull.abs() - target.l1(j)).max(0.0).copysign(pull) / (curvature + target.l2(j));
    form.shift(j, best - coef[j]);
    coef[j] = best;
    violation
}

/// Updates the given coefficients in turn, and returns the largest violation met.
pub fn sweep(
    form: &mut impl Quadratic,
    linear: &[f64],
    target: &Target,
    coef: &mut [f64],
    columns: impl Iterator<Item = usize>,
) -> f64 {
    runtime::checkpoint();
    let floor = target.floor(coef);
    columns.fold(0.0, |worst, j| update(form, linear, target, coef, j, floor).max(worst))
}

/// Solves by descent alone. Gives up, returning false, after `budget` visits to a column.
pub fn descend(
    form: &mut impl Quadratic,
    linear: &[f64],
    target: &Target,
    coef: &mut [f64],
    budget: f64,
) -> bool {
    let mut visits = 0;
    while (visits as f64) < budget {
        let entering = sweep(form, linear, target, coef, 0..linear.len());
        if entering <= target.tolerance {
            return true;
        }
        visits += coef.len();
        // Converging far past what the next entrants will disturb would be wasted.
        let enough = (1e-3 * entering).max(0.5 * target.tolerance);
        let support: Vec<usize> = (0..coef.len()).filter(|&j| coef[j] != 0.0).collect();
        let values = |coef: &[f64]| support.iter().map(|&j| coef[j]).collect::<Vec<f64>>();
        let mut anderson = Anderson::default();
        while (visits as f64) < budget {
            visits += support.len() + 1;
            let before = values(coef);
            if sweep(form, linear, target, coef, support.iter().copied()) <= enough {
                break;
            }
            anderson.record(&before, values(coef));
            if anderson.steps() == 5 {
                leap(form, linear, target, coef, &support, &std::mem::take(&mut anderson).mix());
            }
        }
    }
    false
}

/// Moves the coefficients on `support` to `proposal`, or as far as zero, if that is downhill.
fn leap(
    form: &mut impl Quadratic,
    linear: &[f64],
    target: &Target,
    coef: &mut [f64],
    support: &[usize],
    proposal: &[f64],
) {
    let kinked = |j: usize, to: f64| target.l1(j) > 0.0 && to * coef[j] <= 0.0;
    let step = |(&j, &to): (&usize, &f64)| (j, if kinked(j, to) { -coef[j] } else { to - coef[j] });
    let steps: Vec<(usize, f64)> = support.iter().zip(proposal).map(step).collect();
    // Summing the change one coordinate at a time keeps its digits, however small it is.
    let mut change = 0.0;
    for &(j, step) in &steps {
        let slope =
            form.pull(j) - linear[j] + target.l2(j) * coef[j] + target.l1(j).copysign(coef[j]);
        change += step * (slope + 0.5 * step * (form.curvature(j) + target.l2(j)));
        form.shift(j, step);
    }
    if change < 0.0 {
        steps.iter().for_each(|&(j, step)| coef[j] += step);
    } else {
        form.move_to(coef);
    }
}
