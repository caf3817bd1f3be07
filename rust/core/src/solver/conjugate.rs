//! A solver for supports too large to factor. It needs only products with the Hessian.
//!
//! Each round fixes the signs of the support and of the columns that violate their condition,
//! minimises over those by conjugate gradients, and sets to zero what has changed sign. Where that
//! does not lower the objective, or the support is still far off, coordinate descent takes over
//! for a few sweeps, and it always does.

use super::descent::sweep;
use super::quadratic::{Operator, Residual};
use crate::linalg::{axpy, dot, picked, simd, sum};
use crate::penalty::Target;
use crate::runtime;

/// The most iterations before the signs are looked at again.
const MAX_ITERATIONS: usize = 60;
/// A sweep takes as long as this many products.
const SWEEP_COST: usize = 3;

/// Minimises from `coef`, and keeps `product` equal to `H coef`. Returns about how many products
/// that took, or gives up after `budget` of them.
pub fn descend(
    hessian: &Operator,
    linear: &[f64],
    target: &Target,
    coef: &mut Vec<f64>,
    product: &mut Vec<f64>,
    budget: usize,
) -> Option<usize> {
    let (mut spent, mut sweeps) = (0, 1);
    loop {
        let gradient: Vec<f64> = linear.iter().zip(&*product).map(|(c, pull)| c - pull).collect();
        let floor = target.floor(coef);
        let worst = target.worst(&gradient, coef, floor);
        if worst <= target.tolerance || spent >= budget {
            return (worst <= target.tolerance).then_some(spent);
        }
        let enters =
            |j: usize| target.violation(j, gradient[j], 0.0, floor) > 0.5 * target.tolerance;
        let moving: Vec<usize> = (0..coef.len()).filter(|&j| coef[j] != 0.0 || enters(j)).collect();
        let entering = moving.iter().filter(|&&j| coef[j] == 0.0 && target.l1(j) > 0.0).count();
        if 4 * entering <= moving.len() {
            let signs: Vec<f64> = moving
                .iter()
                .map(|&j| if coef[j] == 0.0 { gradient[j] } else { coef[j] }.signum())
                .collect();
            let imbalance = |(&j, sign): (&usize, &f64)| {
                gradient[j] - target.l1(j) * sign - target.l2(j) * coef[j]
            };
            let imbalance = moving.iter().zip(&signs).map(imbalance).collect();
            // Converging far past what the next change of signs will disturb would be wasted.
            let kinked = moving.iter().any(|&j| target.l1(j) > 0.0);
            let share = if entering > 0 { 3e-2 } else { 1e-4 * f64::from(kinked) };
            let enough = (0.6 * target.tolerance).max(worst * share);
            let (step, products) =
                conjugate_gradients(hessian, &moving, imbalance, target, enough, floor);
            let mut trial = coef.clone();
            for ((&j, sign), step) in moving.iter().zip(signs).zip(step) {
                let crosses = target.l1(j) > 0.0 && (coef[j] + step) * sign < 0.0;
                trial[j] = if crosses { 0.0 } else { coef[j] + step };
            }
            let moved = hessian.times(&trial);
            spent += products + 1;
            // The change is summed term by term, which keeps its digits however small it is.
            let change = |&j: &usize| {
                let slope =
                    0.5 * (product[j] + moved[j] + target.l2(j) * (coef[j] + trial[j])) - linear[j];
                (trial[j] - coef[j]) * slope + target.l1(j) * (trial[j].abs() - coef[j].abs())
            };
            if moving.iter().map(change).sum::<f64>() < 0.0 {
                (*coef, *product) = (trial, moved);
                continue;
            }
            sweeps = (2 * sweeps).min(32);
        }
        let mut form = Residual::new(*hessian, coef);
        (0..sweeps).for_each(|_| sweep(&mut form, linear, target, coef, moving.iter().copied()));
        *product = hessian.times(coef);
        spent += SWEEP_COST * sweeps + 2;
    }
}

/// Solves for the step of the `moving` coefficients that removes `imbalance`, until the violation
/// left is `enough`. Returns it, and how many products it took.
fn conjugate_gradients(
    hessian: &Operator,
    moving: &[usize],
    mut imbalance: Vec<f64>,
    target: &Target,
    enough: f64,
    floor: f64,
) -> (Vec<f64>, usize) {
    let ridge: Vec<f64> = moving.iter().map(|&j| target.l2(j)).collect();
    let gauge = picked(&target.penalty.gauge, moving);
    let mut diagonal = picked(&hessian.curvature.diagonal, moving);
    if moving.len() > 2 * hessian.curvature.rows.len() {
        // Most directions then have no curvature but the ridge's, and scaling by it unites them.
        let ratio = sum(&diagonal) / sum(&ridge);
        let penalized = diagonal.iter_mut().zip(&ridge).filter(|(_, ridge)| **ridge > 0.0);
        penalized.for_each(|(diagonal, ridge)| *diagonal = ratio * ridge);
    }
    let diagonal = diagonal.iter().zip(&ridge).map(|(diagonal, ridge)| diagonal + ridge);
    let inverse: Vec<f64> = diagonal.map(|d| if d > 0.0 { d.recip() } else { 0.0 }).collect();
    let (mut step, mut search, mut previous) =
        (vec![0.0; moving.len()], vec![0.0; moving.len()], f64::INFINITY);
    for products in 0..MAX_ITERATIONS {
        runtime::checkpoint();
        let left = simd!(crate::linalg::largest(
            imbalance.iter().zip(&gauge).map(|(x, gauge)| (x.abs() - 0.5 * floor) * gauge)
        ));
        if left <= enough {
            return (step, products);
        }
        let mut scaled: Vec<f64> =
            imbalance.iter().zip(&inverse).map(|(x, inverse)| x * inverse).collect();
        let size = dot(&scaled, &imbalance);
        axpy(size / previous, &search, &mut scaled);
        (search, previous) = (scaled, size);
        let mut image = hessian.block_times(moving, &search);
        image
            .iter_mut()
            .zip(ridge.iter().zip(&search))
            .for_each(|(image, (ridge, x))| *image += ridge * x);
        let curvature = dot(&search, &image);
        // Among dependent columns a direction may have no curvature, and then no end.
        if curvature <= 1e-12 * size {
            return (step, products + 1);
        }
        axpy(size / curvature, &search, &mut step);
        axpy(-size / curvature, &image, &mut imbalance);
    }
    (step, MAX_ITERATIONS)
}
