//! The exact finish. With support A and signs s fixed, the minimum solves
//! `(H[A,A] + λ l2) b = c[A] - λ l1 s`, which one Cholesky factor serves along a whole path.
//!
//! Each round moves towards that solution, drops the coefficients that reach zero on the way, and
//! lets coordinate descent bring in those that violate their condition. The objective falls in
//! every round, so no support comes twice.

use super::descent::{sweep, update};
use super::{Gram, Quadratic};
use crate::linalg::{Cholesky, axpy, dot, positions, scale, sum_abs};
use crate::penalty::Target;
use crate::{Error, Result, runtime};

/// Rounds that only refine. Past these, the error left is what conditioning imposes.
const MAX_REFINEMENTS: usize = 4;

#[derive(Clone, Default)]
pub struct ActiveSet {
    pub coef: Vec<f64>,
    /// At the last solution.
    pub gradient: Vec<f64>,
    /// The sign that each coefficient must keep, or zero for those outside the support. One that
    /// is about to enter has a sign but no value yet.
    sign: Vec<f64>,
    /// The columns in the factor, in its order, with the ridge term that each was factored with.
    factored: Vec<(usize, f64)>,
    factor: Cholesky,
    /// Solves spent on making up for outdated ridge terms.
    extra_solves: usize,
    /// Whether the signs may have changed since the factor last matched them.
    changed: bool,
    /// Whether the last solve ended on the support of the one before, so that a lasso's path runs
    /// straight through them.
    straight: bool,
    /// Whether the coefficients lie on that line, and may need no step.
    foreseen: bool,
    /// Scratch for a step, with one entry for each column in the factor.
    imbalance: Vec<f64>,
    direction: Vec<f64>,
}

impl ActiveSet {
    /// Starts the next solve from `coef`. The factor is kept.
    pub fn restart(&mut self, coef: Vec<f64>) {
        self.sign = coef.iter().map(|&b| sign_of(b)).collect();
        (self.coef, self.changed, self.straight) = (coef, true, false);
    }

    /// Starts from the support that a forecast of the coefficients and the gradient implies.
    pub fn expect(&mut self, gram: &mut Gram, coef: &[f64], gradient: &[f64], target: &Target) {
        for j in self.violators(gradient, target, 0.0).into_iter().take(self.intake()) {
            (self.sign[j], self.changed) = (sign_of(gradient[j]), true);
        }
        for &(j, _) in &self.factored {
            if coef[j] * self.coef[j] < 0.0 && target.l1(j) > 0.0 {
                gram.shift(j, -self.coef[j]);
                (self.coef[j], self.sign[j], self.changed) = (0.0, 0.0, true);
            }
        }
        let kept = |&(j, ridge): &(usize, f64)| ridge == 0.0 && coef[j] != 0.0;
        self.foreseen = self.straight && !self.changed && self.factored.iter().all(kept);
        if self.foreseen {
            self.factored.iter().for_each(|&(j, _)| self.coef[j] = coef[j]);
        }
    }

    /// The support of the last solution, with its coefficients.
    pub fn nonzero(&self) -> Vec<(usize, f64)> {
        let mut nonzero: Vec<_> = self.factored.iter().map(|&(j, _)| (j, self.coef[j])).collect();
        nonzero.retain(|&(_, b)| b != 0.0);
        nonzero
    }

    /// Discards the factor, because the Hessian has changed.
    pub fn forget(&mut self) {
        self.factored.clear();
        self.factor.truncate(0);
        (self.extra_solves, self.changed) = (0, true);
    }

    /// Follows the removal of the marked columns and the `moves` of others. Restart afterwards.
    pub fn renumber(&mut self, leaving: &[bool], moves: &[(usize, usize)]) {
        for position in (0..self.factored.len()).rev() {
            let j = &mut self.factored[position].0;
            if leaving.get(*j) == Some(&true) {
                self.drop_position(position);
            } else if let Ok(found) = moves.binary_search_by_key(j, |&(from, _)| from) {
                *j = moves[found].1;
            }
        }
    }

    /// Minimises. `gram` must be at the current coefficients, and is left at the new ones.
    pub fn solve(&mut self, gram: &mut Gram, linear: &[f64], target: &Target) -> Result<()> {
        let far = |&&(j, _): &&(usize, f64)| {
            let imbalance = linear[j] - gram.pull(j) - target.l2(j) * self.coef[j];
            target.l1(j) > 0.0 && (imbalance.abs() - target.l1(j)).abs() > 0.4 * target.l1(j)
        };
        // A sample of the support tells whether the level has jumped.
        let mut unsettled = 8 * self.factored.iter().step_by(8).filter(far).count();
        let (mut barred, mut refinements) = (Vec::new(), 0);
        self.straight = true;
        for _ in 0..200 + 20 * linear.len() {
            let foreseen = std::mem::take(&mut self.foreseen);
            if !foreseen {
                if unsettled > 24 + self.factored.len() / 16 {
                    self.settle(gram, linear, target);
                }
                if self.changed || self.extra_solves > self.factored.len() / 12 {
                    self.straight = false;
                    self.synchronize(gram, linear, target, &mut barred);
                }
                self.step(gram, linear, target);
            }
            gram.combine(self.factored.len(), |k| {
                (self.factored[k].0, self.coef[self.factored[k].0])
            });
            linear.clone_into(&mut self.gradient);
            axpy(-1.0, &gram.product, &mut self.gradient);

            let floor = target.floor(&self.coef);
            // A forecast must be as good as a step would have been.
            let tolerance = target.tolerance * if foreseen { 1e-4 } else { 1.0 };
            if target.worst(&self.gradient, &self.coef, floor) <= tolerance {
                return Ok(());
            }
            let mut violators = self.violators(&self.gradient, target, floor);
            // A column that keeps being found dependent is beyond what a Gram matrix can resolve.
            violators.retain(|j| barred.iter().filter(|&k| k == j).count() < MAX_REFINEMENTS);
            unsettled = self.admit(&violators, gram, linear, target, floor);
            if unsettled == 0 {
                refinements += 1;
                if refinements > MAX_REFINEMENTS {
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
    fn violators(&self, gradient: &[f64], target: &Target, floor: f64) -> Vec<usize> {
        let mut violators = target.entering(gradient, &self.sign, floor);
        let excess = |j: usize| gradient[j].abs() / target.l1(j);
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
        self.changed |= entered > 0;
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
        self.changed = true;
    }

    fn drop_position(&mut self, position: usize) -> usize {
        self.straight = false;
        self.factor.remove(position);
        self.factored.remove(position).0
    }

    /// Makes the factor hold exactly the columns that have a sign.
    fn synchronize(
        &mut self,
        gram: &mut Gram,
        linear: &[f64],
        target: &Target,
        barred: &mut Vec<usize>,
    ) {
        let len = self.factored.len();
        let leaving = positions(len, |k| self.sign[self.factored[k].0] == 0.0);
        let rotations: usize = leaving.iter().map(|k| len - k).sum();
        // Factoring afresh costs about as much as one solve for every twelve columns.
        if rotations > len * len / 8 + 64 || self.extra_solves > len / 12 {
            self.forget();
        } else {
            leaving.into_iter().rev().for_each(|position| _ = self.drop_position(position));
        }

        let mut outside = self.sign.clone();
        self.factored.iter().for_each(|&(j, _)| outside[j] = 0.0);
        let mut waiting = positions(outside.len(), |j| outside[j] != 0.0);
        // Small coefficients are the likeliest to leave, and leaving from the end is cheapest.
        let size = |j: usize| if target.l1(j) == 0.0 { f64::INFINITY } else { self.coef[j].abs() };
        waiting.sort_by(|&a, &b| size(b).total_cmp(&size(a)));
        let (mut rest, mut batch, mut moved) = (&waiting[..], 48, false);
        while !rest.is_empty() {
            let (start, count) = (self.factored.len(), batch.min(rest.len()));
            self.factored.extend(rest[..count].iter().map(|&j| (j, target.l2(j))));
            let factored = &self.factored;
            self.factor.append(count, |i, k| {
                gram.matrix.col(factored[k].0)[factored[i].0]
                    + if i == k { factored[k].1 } else { 0.0 }
            });
            let dependence = |position: usize| {
                let (j, ridge) = factored[position];
                Some((position, self.factor.dependence(position, gram.curvature(j) + ridge)?))
            };
            let Some((position, slopes)) = (start..start + count).find_map(dependence) else {
                (rest, batch) =
                    (&rest[count..], Cholesky::block_at(start + rest.len()).min(2 * batch));
                continue;
            };
            self.factored.truncate(position);
            self.factor.truncate(position);
            (rest, batch, moved) = (&rest[position - start..], 2, true);
            if !self.exchange(rest[0], &slopes, gram, linear, target) {
                barred.push(rest[0]);
                rest = &rest[1..];
            }
        }
        if moved {
            gram.move_to(&self.coef);
        }
        self.changed = false;
    }

    /// Column `j` is the combination `slopes` of those in the factor, so trading it against them
    /// leaves the fit alone. Trades in the direction that lowers the penalty until one coefficient
    /// is zero, and returns whether `j` is still in.
    fn exchange(
        &mut self,
        j: usize,
        slopes: &[f64],
        gram: &Gram,
        linear: &[f64],
        target: &Target,
    ) -> bool {
        let imbalance = |j: usize| self.imbalance_of(j, gram, linear, target);
        let replaced: f64 =
            self.factored.iter().zip(slopes).map(|(&(k, _), s)| s * imbalance(k)).sum();
        let gain = imbalance(j) - replaced;
        let (noise, own) = (target.floor(&self.coef) * (1.0 + sum_abs(slopes)), self.coef[j]);
        let worthwhile = (gain.abs() - noise) * target.penalty.gauge[j] > 0.5 * target.tolerance;
        // The first kink that `j` meets when it moves this way, with the distance to it.
        let kink = |way: f64| {
            let reach = |(position, (&(k, _), s)): (usize, (&(usize, f64), &f64))| {
                let closing = way * s * self.sign[k] > 1e-9 && target.l1(k) > 0.0;
                closing.then(|| ((self.coef[k] / s).abs(), position))
            };
            self.factored
                .iter()
                .zip(slopes)
                .enumerate()
                .filter_map(reach)
                .min_by(|a, b| a.0.total_cmp(&b.0))
        };
        let free = target.l1(j) == 0.0;
        let forward = (worthwhile && (free || gain * self.sign[j] > 0.0))
            .then(|| kink(gain.signum()))
            .flatten();
        let (way, blocked) = match forward {
            Some(kink) => (gain.signum(), Some(kink)),
            None => (-own.signum(), kink(-own.signum()).filter(|&(reach, _)| reach < own.abs())),
        };
        let length = way * blocked.map_or(own.abs(), |(reach, _)| reach);
        self.factored.iter().zip(slopes).for_each(|(&(k, _), s)| self.coef[k] -= length * s);
        self.coef[j] += length;
        let leaving = blocked.map_or(j, |(_, position)| self.drop_position(position));
        (self.coef[leaving], self.sign[leaving]) = (0.0, 0.0);
        leaving != j
    }

    /// What is left of the optimality condition of a column in the support.
    #[inline(always)]
    fn imbalance_of(&self, j: usize, gram: &Gram, linear: &[f64], target: &Target) -> f64 {
        linear[j] - gram.pull(j) - target.l1(j) * self.sign[j] - target.l2(j) * self.coef[j]
    }

    /// Moves to the minimum over the support, dropping what reaches zero first.
    fn step(&mut self, gram: &Gram, linear: &[f64], target: &Target) {
        let mut imbalance = std::mem::take(&mut self.imbalance);
        imbalance.clear();
        imbalance
            .extend(self.factored.iter().map(|&(j, _)| self.imbalance_of(j, gram, linear, target)));
        self.imbalance = imbalance;
        loop {
            runtime::checkpoint();
            self.direct(target);
            // Stop at the first sign change: up to there the objective is the quadratic just minimised.
            let (mut length, mut blocking) = (1.0, Vec::new());
            for (position, (&(j, _), &d)) in self.factored.iter().zip(&self.direction).enumerate() {
                if (self.coef[j] + d) * self.sign[j] <= 0.0 && target.l1(j) > 0.0 {
                    let reach =
                        if self.coef[j] == 0.0 { 0.0 } else { (-self.coef[j] / d).clamp(0.0, 1.0) };
                    length = reach.min(length);
                    blocking.push((position, reach));
                }
            }
            self.factored
                .iter()
                .zip(&self.direction)
                .for_each(|(&(j, _), d)| self.coef[j] += length * d);
            for (position, _) in blocking.into_iter().rev().filter(|&(_, reach)| reach <= length) {
                let j = self.drop_position(position);
                (self.coef[j], self.sign[j]) = (0.0, 0.0);
                self.imbalance.remove(position);
            }
            if length == 1.0 {
                return;
            }
            scale(1.0 - length, &mut self.imbalance);
        }
    }

    /// The Newton direction. A factor with outdated ridge terms preconditions conjugate gradients,
    /// whose products need no matrix, because it differs from the system only on the diagonal.
    fn direct(&mut self, target: &Target) {
        self.direction.clone_from(&self.imbalance);
        self.factor.solve(&mut self.direction);
        if self.factored.iter().all(|&(j, ridge)| ridge == target.l2(j)) {
            return;
        }
        let mut search = self.direction.clone();
        self.direction.fill(0.0);
        let drift: Vec<f64> =
            self.factored.iter().map(|&(j, ridge)| target.l2(j) - ridge).collect();
        let mut left = self.imbalance.clone();
        let (mut factor_image, mut size) = (left.clone(), dot(&left, &search));
        let floor = target.floor(&self.coef);
        for _ in 0..50 {
            let image: Vec<f64> =
                (0..drift.len()).map(|k| factor_image[k] + drift[k] * search[k]).collect();
            let curvature = dot(&search, &image);
            if curvature <= 0.0 {
                break;
            }
            axpy(size / curvature, &search, &mut self.direction);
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
    }
}

fn sign_of(x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x.signum() }
}
