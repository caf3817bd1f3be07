//! A Gaussian problem held as the Gram matrix of all its columns. The rows play no further part.

use super::problem::{Form, Problem, Solution, targets};
use crate::design::{Moments, Scaling, Standardized};
use crate::linalg::{Matrix, Square, axpy, dot, simd};
use crate::penalty::Penalty;
use crate::solver::{ActiveSet, Gram, Trail};
use crate::{Result, check_size};

pub struct Covariance {
    scaling: Scaling,
    outcome: Scaling,
    gram: Gram,
    linear: Vec<f64>,
    active: ActiveSet,
    trail: Trail,
}

impl Covariance {
    pub fn from_moments(moments: Moments, intercept: bool) -> Result<Self> {
        let Moments { weight, mean, mut cross } = moments;
        let cols = mean.len() - 1;
        let variance: Vec<f64> = (0..=cols).map(|j| cross[(j, j)] / weight).collect();
        let scaling = Scaling::new(mean[..cols].to_vec(), &variance[..cols], intercept)?;
        let outcome = Scaling::new(vec![mean[cols]], &variance[cols..], intercept)?;
        for j in 0..=cols {
            let column = cross.col_mut(j);
            if !intercept {
                axpy(weight * mean[j], &mean, &mut column[..=cols]);
            }
            let own =
                scaling.inverse.get(j).copied().unwrap_or(f64::from(outcome.inverse[0] > 0.0))
                    / weight;
            simd!(
                column
                    .iter_mut()
                    .zip(&scaling.inverse)
                    .for_each(|(x, inverse)| *x *= own * inverse)
            );
        }
        let linear = cross.col(cols)[..cols].to_vec();
        let mut matrix = Square::from(cross);
        matrix.resize(cols);
        Ok(Self::new(scaling, outcome, matrix, linear))
    }

    pub fn from_rows(design: Standardized, y: &[f64]) -> Result<Self> {
        let (cols, mut y) = (design.cols(), y.to_vec());
        check_size("the Gram matrix", cols, cols, "use fewer columns")?;
        let outcome = Scaling::of_outcome(&mut y, &design.projection)?;
        Ok(Self::of_design(&design, design.gram()?, outcome, &y))
    }

    /// `y` is already partialled, and `outcome` is its scaling.
    pub fn of_design(design: &Standardized, gram: Matrix, outcome: Scaling, y: &[f64]) -> Self {
        let weights = design.projection.weights();
        let linear = design.scores(&Matrix::from_fn(y.len(), 1, |i, _| y[i] * weights[i]));
        Self::new(design.scaling.clone(), outcome, gram.into(), linear.into_vec())
    }

    fn new(scaling: Scaling, outcome: Scaling, matrix: Square, linear: Vec<f64>) -> Self {
        let mut active = ActiveSet::default();
        active.restart(vec![0.0; linear.len()]);
        active.gradient.clone_from(&linear);
        Self { scaling, outcome, gram: Gram::new(matrix), linear, active, trail: Trail::default() }
    }
}

impl Problem for Covariance {
    fn scaling(&self) -> &Scaling {
        &self.scaling
    }

    fn outcome(&self) -> &Scaling {
        &self.outcome
    }

    fn gradient(&self) -> &[f64] {
        &self.active.gradient
    }

    fn form(&self) -> Form<'_> {
        Form::Gram(&self.gram.matrix, &self.linear)
    }

    fn follow(&mut self, penalty: &Penalty, levels: &[f64]) -> Result<Vec<Solution>> {
        let magnitude = self.magnitude();
        let target = targets(penalty, magnitude);
        let mut start = self.active.coef.clone();
        penalty.confine(&mut start);
        self.gram.move_to(&start);
        self.active.restart(start);
        let solve = |&level: &f64| {
            let target = target(level);
            if let Some((coef, gradient)) = self.trail.foresee(level) {
                self.active.expect(&mut self.gram, coef, gradient, &target);
            }
            self.active.solve(&mut self.gram, &self.linear, &target)?;
            let ActiveSet { coef, gradient, .. } = &self.active;
            self.trail.record(level, 0.0, coef, gradient);
            let explained = dot(coef, &self.linear) + dot(coef, gradient);
            Ok(Solution {
                coef: self.active.nonzero(),
                intercept: 0.0,
                violation: target.worst(gradient, coef, 0.0),
                deviance: (magnitude * magnitude - explained).max(0.0),
            })
        };
        levels.iter().map(solve).collect()
    }

    fn refit(&mut self, columns: &[usize]) -> Result<Solution> {
        self.start(columns)
    }
}
