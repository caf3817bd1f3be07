//! The exact finish. With support A and signs s fixed, the minimum solves
//! `(H[A,A] + λ l2) b = c[A] - λ l1 s`, which one Cholesky factor serves along a whole path.
//!
//! Each round moves towards that solution, drops the coefficients that reach zero on the way, and
//! lets coordinate descent bring in those that violate their condition. The objective falls in
//! every round, so no support comes twice.

use super::descent::{sweep, update};
use super::{Gram, Quadratic};
use crate::linalg::{Cholesky, axpy, dot};
use crate::penalty::Target;
use crate::{Error, Result, runtime};

/// Rounds that only refine. Past these, the error left is what conditioning imposes.
const MAX_REFINEMENTS: usize = 4;

#[derive(Clone, Default)]
pub struct ActiveSet {
    pub coef: Vec<f64>,
    /// The sign that each coefficient must keep, or zero for those outside the support. One that
    /// is about to enter has a sign but no value yet.
    sign: Vec<f64>,
    /// The columns in the factor, in its order, with the ridge term that each was factored with.
    factored: Vec<(usize, f64)>,
    factor: Cholesky,
    /// Solves spent on making up for outdated ridge terms.
    extra_solves: usize,
}

impl ActiveSet {
    /// Starts the next solve from `coef`. The factor is kept.
    pub fn restart(&mut self, coef: Vec<f64>) {
        self.sign = coef.iter().map(|&b| sign_of(b)).collect();
        self.coef = coef;
    }

    /// Lets the columns whose gradient is expected to pass the threshold enter from the start.
    pub fn expect(&mut self, gradient: &[f64], target: &Target) {
        let entering = self.violators(|j| gradient[j], target, 0.0);
        entering.into_iter().take(self.intake()).for_each(|j| self.sign[j] = sign_of(gradient[j]));
    }

    /// Discards the factor, because the Hessian has changed.
    pub fn forget(&mut self) {
        self.factored.clear();
        self.factor.clear();
        self.extra_solves = 0;
    }

    /// Follows the move of column `last` into the place of column `gone`. Restart afterwards.
    pub fn swap_remove(&mut self, gone: usize, last: usize) {
        if let Some(position) = self.factored.iter().position(|&(j, _)| j == gone) {
            self.drop_position(position);
        }
        self.factored.iter_mut().filter(|(j, _)| *j == last).for_each(|(j, _)| *j = gone);
    }

    /// Minimises. `gram` must be at the current coefficients, and is left at the new ones.
    pub fn solve(&mut self, gram: &mut Gram, linear: &[f64], target: &Target) -> Result<()> {
        let far = |j: usize| {
            let violation = target.violation(j, linear[j] - gram.pull(j), self.coef[j], 0.0);
            self.coef[j] != 0.0 && violation > 0.4 * target.l1(j) * target.penalty.gauge[j]
        };
        let mut unsettled = (0..linear.len()).filter(|&j| target.l1(j) > 0.0 && far(j)).count();
        let (mut barred, mut refinements) = (Vec::new(), 0);
        for _ in 0..200 + 20 * linear.len() {
            runtime::checkpoint();
            if unsettled > 24 + self.factored.len() / 16 {
                self.settle(gram, linear, target);
            }
            self.synchronize(gram, linear, target, &mut barred);
            self.step(gram, linear, target);
            gram.move_to(&self.coef);

            let floor = target.floor(&self.coef);
            let mut violators = self.violators(|j| linear[j] - gram.pull(j), target, floor);
            violators.retain(|j| !barred.contains(j));
            unsettled = self.admit(&violators, gram, linear, target, floor);
            if unsettled == 0 {
                let violation =
                    |j: usize| target.violation(j, linear[j] - gram.pull(j), self.coef[j], floor);
                refinements += 1;
                if refinements > MAX_REFINEMENTS
                    || self.factored.iter().all(|&(j, _)| violation(j) <= target.tolerance)
                {
                    return Ok(());
                }
                if refinements == 2 {
                    self.forget();
                }
            }
        }
        Err(Error::NotConverged("the active-set solver"))
    }

    /// The most columns to let in at once. More would mostly have to be dropped again.
    fn intake(&self) -> usize {
        16.max(self.factored.len() / 2)
    }

    /// The columns outside the support that violate their condition, worst first.
    fn violators(
        &self,
        gradient: impl Fn(usize) -> f64,
        target: &Target,
        floor: f64,
    ) -> Vec<usize> {
        let violates = |&j: &usize| {
            self.sign[j] == 0.0 && target.violation(j, gradient(j), 0.0, floor) > target.tolerance
        };
        let mut violators: Vec<usize> = (0..self.sign.len()).filter(violates).collect();
        let excess = |j: usize| gradient(j).abs() / target.l1(j);
        violators.sort_by(|&a, &b| excess(b).total_cmp(&excess(a)));
        violators
    }

    /// Gives violators their best value in turn, which spares those that earlier ones satisfy.
    /// Returns how many entered.
    fn admit(
        &mut self,
        violators: &[usize],
        gram: &mut Gram,
        linear: &[f64],
        target: &Target,
        floor: f64,
    ) -> usize {
        let (mut entered, mut kinked) = (0, 0);
        for &j in violators {
            if target.l1(j) == 0.0 {
                self.sign[j] = 1.0;
            } else if kinked < self.intake() {
                update(gram, linear, target, &mut self.coef, j, floor);
                self.sign[j] = sign_of(self.coef[j]);
                kinked += usize::from(self.sign[j] != 0.0);
            }
            entered += usize::from(self.sign[j] != 0.0);
        }
        entered
    }

    /// After a large change, descent drops columns far more cheaply than the factor can.
    fn settle(&mut self, gram: &mut Gram, linear: &[f64], target: &Target) {
        let kinked: Vec<usize> =
            (0..linear.len()).filter(|&j| self.sign[j] != 0.0 && target.l1(j) > 0.0).collect();
        for _ in 0..6 {
            sweep(gram, linear, target, &mut self.coef, kinked.iter().copied());
        }
        kinked.into_iter().for_each(|j| self.sign[j] = sign_of(self.coef[j]));
    }

    fn drop_position(&mut self, position: usize) -> usize {
        self.factor.remove(position);
        self.factored.remove(position).0
    }

    /// Makes the factor hold exactly the columns that have a sign.
    fn synchronize(
        &mut self,
        gram: &Gram,
        linear: &[f64],
        target: &Target,
        barred: &mut Vec<usize>,
    ) {
        let len = self.factored.len();
        let leaving: Vec<usize> =
            (0..len).filter(|&k| self.sign[self.factored[k].0] == 0.0).collect();
        let rotations: usize = leaving.iter().map(|k| len - k).sum();
        // Factoring afresh costs about as much as one solve for every twelve columns.
        if rotations > len * len / 8 + 64 || self.extra_solves > len / 12 {
            self.forget();
        } else {
            leaving.into_iter().rev().for_each(|position| _ = self.drop_position(position));
        }

        let mut held = vec![false; linear.len()];
        self.factored.iter().for_each(|&(j, _)| held[j] = true);
        let mut position = self.factored.len();
        let entering = (0..linear.len()).filter(|&j| self.sign[j] != 0.0 && !held[j]);
        self.factored.extend(entering.map(|j| (j, target.l2(j))));
        // Small coefficients are the likeliest to leave, and leaving from the end is cheapest.
        let size = |j: usize| if target.l1(j) == 0.0 { f64::INFINITY } else { self.coef[j].abs() };
        self.factored[position..].sort_by(|a, b| size(b.0).total_cmp(&size(a.0)));
        let factored = &self.factored;
        self.factor.append(factored.len() - position, |i, k| {
            gram.matrix.col(factored[k].0)[factored[i].0] + if i == k { factored[k].1 } else { 0.0 }
        });

        // An unpenalised column that other unpenalised ones explain has no reason to enter.
        let all_free = factored.iter().all(|&(j, _)| target.l1(j) == 0.0);
        while position < self.factored.len() {
            let j = self.factored[position].0;
            let explained = self.factor.diagonal(position).powi(2)
                < 10.0 * Cholesky::PIVOT_FLOOR * gram.curvature(j);
            let idle = all_free || (linear[j] - gram.pull(j)).abs() < 1e-5 * target.magnitude;
            if explained && idle && target.l1(j) == 0.0 && self.coef[j] == 0.0 {
                self.sign[j] = 0.0;
                barred.push(self.drop_position(position));
            } else {
                position += 1;
            }
        }
    }

    /// Moves to the minimum over the support, dropping what reaches zero first.
    fn step(&mut self, gram: &Gram, linear: &[f64], target: &Target) {
        let imbalance = |&(j, _): &(usize, f64)| {
            linear[j] - gram.pull(j) - target.l1(j) * self.sign[j] - target.l2(j) * self.coef[j]
        };
        let mut imbalance: Vec<f64> = self.factored.iter().map(imbalance).collect();
        loop {
            runtime::checkpoint();
            let direction = self.direction(&imbalance, target);
            let reach = |(&(j, _), &d): (&(usize, f64), &f64)| {
                let opposed = target.l1(j) > 0.0 && d * self.sign[j] < 0.0;
                if opposed { (-self.coef[j] / d).max(0.0) } else { f64::INFINITY }
            };
            let reach: Vec<f64> = self.factored.iter().zip(&direction).map(reach).collect();
            // Stop at the first sign change: up to there the objective is the quadratic just minimised.
            let length = reach.iter().fold(1.0, |length: f64, &reach| length.min(reach));
            self.factored
                .iter()
                .zip(&direction)
                .for_each(|(&(j, _), d)| self.coef[j] += length * d);
            for position in (0..reach.len()).rev().filter(|&k| reach[k] <= length) {
                let j = self.drop_position(position);
                (self.coef[j], self.sign[j]) = (0.0, 0.0);
                imbalance.remove(position);
            }
            if length == 1.0 {
                break;
            }
            imbalance.iter_mut().for_each(|x| *x *= 1.0 - length);
        }
        self.factored.iter().for_each(|&(j, _)| self.sign[j] = sign_of(self.coef[j]));
    }

    /// The Newton direction. A factor with outdated ridge terms preconditions conjugate gradients,
    /// whose products need no matrix, because it differs from the system only on the diagonal.
    fn direction(&mut self, imbalance: &[f64], target: &Target) -> Vec<f64> {
        let mut search = imbalance.to_vec();
        self.factor.solve(&mut search);
        if self.factored.iter().all(|&(j, ridge)| ridge == target.l2(j)) {
            return search;
        }
        let drift: Vec<f64> =
            self.factored.iter().map(|&(j, ridge)| target.l2(j) - ridge).collect();
        let (mut direction, mut left) = (vec![0.0; search.len()], imbalance.to_vec());
        let (mut factor_image, mut size) = (left.clone(), dot(&left, &search));
        let floor = target.floor(&self.coef);
        for _ in 0..50 {
            let image: Vec<f64> =
                (0..drift.len()).map(|k| factor_image[k] + drift[k] * search[k]).collect();
            let curvature = dot(&search, &image);
            if curvature <= 0.0 {
                break;
            }
            axpy(size / curvature, &search, &mut direction);
            axpy(-size / curvature, &image, &mut left);
            let small = |(x, &(j, _)): (&f64, &(usize, f64))| {
                (x.abs() - 0.5 * floor) * target.penalty.gauge[j] <= 0.5 * target.tolerance
            };
            if left.iter().zip(&self.factored).all(small) {
                break;
            }
            let mut solved = left.clone();
            self.factor.solve(&mut solved);
            self.extra_solves += 1;
            let previous = std::mem::replace(&mut size, dot(&left, &solved));
            for k in 0..search.len() {
                search[k] = solved[k] + size / previous * search[k];
                factor_image[k] = left[k] + size / previous * factor_image[k];
            }
        }
        direction
    }
}

fn sign_of(x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x.signum() }
}
