//! Least squares at one level, by accelerated proximal steps over all columns at once.
//!
//! Where hundreds of nearly uncorrelated columns are in use, a few dozen products with the rows
//! cost far less than their Gram matrix. Single precision serves for the change that each step
//! makes in the gradient, and columns far from entering are dropped as the steps close in. Exact
//! gradients of all columns clear the error that builds up, and certify the result.

use std::iter::repeat;

use super::anderson::Anderson;
use super::{Iterate, Point};
use crate::design::{Narrow, Standardized};
use crate::linalg::{axpy, dot, picked, positions, simd};
use crate::loss::Loss;
use crate::penalty::Target;

/// The gradient is computed afresh each time that the violation has fallen to this share.
const TRUSTED: f64 = 1e-6;
/// A column is left out once its room to spare is this many times the largest violation.
const REACH: f64 = 1.5;
/// The steps stop when so many have not cut the violation to a fifth.
const PATIENCE: usize = 24;
/// A Gram matrix of fewer columns than this is always cheap.
const FEWEST: f64 = 128.0;

/// Steps from zero, where the gradient is `gradient`, until `target` is met or the steps stall or
/// have cost what a Gram matrix would. None if they do not suit the problem, or get nowhere.
pub fn leap(
    design: &Standardized,
    loss: &Loss,
    gradient: &[f64],
    target: &Target,
) -> Option<Iterate> {
    let budget = budget(design, gradient, target)?;
    let (mut narrow, len) = (Narrow::new(design), gradient.len());
    // The columns that may yet be in use. The vectors below cover only those.
    let (mut live, mut penalty): (Vec<usize>, _) = ((0..len).collect(), target.penalty.clone());
    let (mut coef, mut gradient) = (vec![0.0; len], gradient.to_vec());
    // Columns have unit variance, so a step of one is right for uncorrelated ones.
    let (mut aim, mut anderson) = (gradient.clone(), Anderson::default());
    let mut known = target.worst(&gradient, &coef, 0.0);
    let (mut best, mut best_coef, mut mark) = (known, coef.clone(), known);
    let mut step = 0;
    loop {
        step += 1;
        let local = Target { penalty: &penalty, ..*target };
        let next = shrink(&aim, repeat(1.0), &local);
        axpy(-1.0, &next, &mut coef);
        axpy(1.0, &narrow.times(&coef), &mut gradient);
        coef = next;
        let violation = local.worst(&gradient, &coef, 0.0);
        if violation < best {
            (best, best_coef) = (violation, vec![0.0; len]);
            live.iter().zip(&coef).for_each(|(&j, &b)| best_coef[j] = b);
        }
        let stalled = step % PATIENCE == 0 && best > 0.2 * std::mem::replace(&mut mark, best);
        let done = stalled || step >= budget;
        if done || violation <= (0.5 * target.tolerance).max(TRUSTED * known) {
            let at = evaluate(design, loss, &best_coef);
            gradient = picked(&at.gradient, &live);
            known = target.worst(&at.gradient, &at.point.coef, 0.0);
            let missed = known > local.worst(&gradient, &coef, 0.0);
            if done || missed || known <= target.tolerance {
                return (known < target.level && at.deviance.is_finite()).then_some(at);
            }
            best = known;
            anderson.restart();
        }
        let mut image = coef.clone();
        axpy(1.0, &gradient, &mut image);
        aim = anderson.mix(aim, image);
        let near = |j: usize| {
            (coef[j] != 0.0) | (local.violation(j, gradient[j], 0.0, 0.0) > -REACH * violation)
        };
        let kept = positions(coef.len(), near);
        if violation > 1e-4 * target.level && (kept.len() as f64) < 0.6 * coef.len() as f64 {
            narrow.retain(&kept);
            anderson.retain(&kept);
            (live, penalty) = (picked(&live, &kept), penalty.select(&kept));
            [coef, gradient, aim] = [coef, gradient, aim].map(|all| picked(&all, &kept));
        }
    }
}

/// How many steps cost as much as the Gram matrix would, if fewer are likely to do.
fn budget(design: &Standardized, gradient: &[f64], target: &Target) -> Option<usize> {
    let (rows, cols) = (design.rows() as f64, design.cols() as f64);
    if rows.min(cols) < FEWEST {
        return None;
    }
    let used = expected_size(gradient, target, rows);
    let factored = used * (rows * (150.0 + 0.4 * used) + 0.4 * used * used);
    let budget = factored / (rows * cols + 1e5) - 10.0;
    // Sparse columns are mostly dummies, whose dependence slows the steps.
    let slowness = if design.is_dense() { 1.0 } else { 2.0 };
    let needed = 50.0 * slowness / (rows / used).ln();
    if !(used > slowness * FEWEST && used < 0.9 * rows && needed < budget) {
        return None;
    }
    // Under a common factor all columns violate, and yet few enter. Some rows show that.
    let (first, sample) = (shrink(gradient, repeat(1.0), target), 0..design.rows().min(48));
    let weight: f64 = design.projection.weights()[sample.clone()].iter().sum();
    let fitted = design.rooted_rows(sample).view().dot(&ndarray::aview1(&first));
    (fitted.dot(&fitted) < 8.0 * weight * dot(&first, &first)).then_some((2.0 * budget) as usize)
}

/// About how many uncorrelated columns will be in use. Gradients at zero that are only noise will
/// shrink with the residuals, as the other columns explain the outcome.
fn expected_size(gradient: &[f64], target: &Target, rows: f64) -> f64 {
    let (variance, excess) =
        (target.magnitude.powi(2), |j: usize, g: f64| g * g - target.l1(j).powi(2));
    let clear = |g: f64| g * g * rows > 9.0 * variance;
    let columns = || gradient.iter().copied().enumerate();
    let explained: f64 =
        columns().filter(|&(_, g)| clear(g)).map(|(j, g)| excess(j, g).max(0.0)).sum();
    let left = (1.0 - explained / variance).max(0.1).sqrt();
    let count =
        columns().filter(|&(j, g)| excess(j, if clear(g) { g } else { left * g }) > 0.0).count();
    // Columns that compete for few rows keep each other out.
    count as f64 / (count as f64 / rows).hypot(1.0)
}

/// The minimum of `b'Db / 2 - aim'b` plus the penalty, where `D` is `diagonal`.
pub fn shrink(aim: &[f64], diagonal: impl Iterator<Item = f64>, target: &Target) -> Vec<f64> {
    let (mut coef, penalty) = (aim.to_vec(), target.penalty);
    let terms = penalty.l1.iter().zip(&penalty.l2).zip(&penalty.gauge);
    simd!(for ((b, ((l1, l2), gauge)), d) in coef.iter_mut().zip(terms).zip(diagonal) {
        let excess = if *gauge > 0.0 { b.abs() - target.level * l1 } else { 0.0 };
        *b = if excess > 0.0 { excess.copysign(*b) / (d + target.level * l2) } else { 0.0 };
    });
    coef
}

fn evaluate(design: &Standardized, loss: &Loss, coef: &[f64]) -> Iterate {
    let (residuals, gradient, deviance) =
        design.round_trip(coef, |first, index| loss.residualize(first, index, true));
    let point = Point { coef: coef.to_vec(), intercept: 0.0 };
    Iterate { point, gradient, total: 0.0, residuals, deviance }
}
