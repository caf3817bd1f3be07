//! Cross-validation. A training fold is the sample with no weight on its held-out rows, so each
//! fold centres, scales and absorbs afresh, and nothing of those rows reaches its fit.

mod leave_one_out;
mod score;

pub use leave_one_out::leave_one_out;
pub use score::Score;

use crate::design::Moments;
use crate::linalg::positions;
use crate::path::{Covariance, ElasticNet, Fitter, Grid, Path, Sample, Solution};
use crate::{Error, Result, runtime};

/// With more folds than this, adding up all the others' moments for each is no longer cheap.
const MAX_MERGED_FOLDS: usize = 32;

pub struct CrossValidation<'a> {
    /// For each repeat, the fold of every row. Every fold has rows.
    pub assignments: &'a [&'a [u32]],
    pub folds: usize,
    pub score: Score,
    /// Scores the unpenalised refit on each support instead of the penalised fit.
    pub post: bool,
    /// Penalty factors for each fold of each repeat, if they are learnt from the data. Else empty.
    pub factors: &'a [&'a [f64]],
}

pub struct Validated<'a> {
    pub fitter: Fitter<'a>,
    /// The fits to the whole sample.
    pub path: Path,
    /// For each fold of each repeat, its score at each λ. A refit that does not exist scores NaN.
    pub scores: Vec<Vec<f64>>,
}

impl CrossValidation<'_> {
    pub fn run<'a>(
        &self,
        sample: Sample<'a>,
        net: &ElasticNet,
        grid: Grid,
    ) -> Result<Validated<'a>> {
        let (rows, levels) = (sample.y.len(), grid.count());
        let held_out = |task: usize| {
            let (assignment, fold) = (self.assignments[task / self.folds], task % self.folds);
            positions(rows, |i| assignment[i] as usize == fold)
        };
        let tasks = self.assignments.len() * self.folds;
        let merged = sample.prefers_gram(net, levels)
            && sample.effects.is_none()
            && self.folds <= MAX_MERGED_FOLDS
            && tasks * sample.x.cols().pow(2) < 1 << 28;
        let moments = runtime::map(0..if merged { tasks } else { 0 }, |task| {
            Moments::of_rows(sample.x, sample.y, sample.weights, &held_out(task))
        });
        let moments = moments.into_iter().collect::<Result<Vec<_>>>()?;
        // The fitter for all folds of a repeat but `skipped`.
        let from_moments = |repeat: usize, skipped: Option<usize>, net: &ElasticNet| {
            let others = (repeat * self.folds..(repeat + 1) * self.folds)
                .filter(|&task| Some(task) != skipped);
            let total = Moments::pooled(&others.map(|task| &moments[task]).collect::<Vec<_>>());
            Fitter::new(
                Box::new(Covariance::from_moments(total, net.intercept)?),
                net,
                rows,
                levels,
            )
        };

        let mut fitter = if moments.is_empty() {
            sample.fitter(net, levels)?
        } else {
            from_moments(0, None, net)?
        };
        let lambdas = fitter.lambdas(grid);
        let score_fold = |task: usize| {
            let net = ElasticNet {
                factors: self.factors.get(task).copied().unwrap_or(net.factors),
                ..*net
            };
            if let Some(held_out) = moments.get(task) {
                let fitter = from_moments(task / self.folds, Some(task), &net)?;
                return self.score(fitter, &lambdas, |path| Ok(score::on_moments(held_out, path)));
            }
            let (held_out, mut weights) = (held_out(task), sample.weights.to_vec());
            held_out.iter().for_each(|&i| weights[i] = 0.0);
            let fitter = Sample { weights: &weights, ..sample }.fitter(&net, levels)?;
            self.score(fitter, &lambdas, |path| {
                score::on_rows(sample, net.family, self.score, path, &held_out, &weights)
            })
        };
        let (path, scores) =
            runtime::join(|| fitter.path(&lambdas), || runtime::map(0..tasks, score_fold));
        Ok(Validated { path: path?, scores: scores.into_iter().collect::<Result<_>>()?, fitter })
    }

    fn score(
        &self,
        mut fitter: Fitter,
        lambdas: &[f64],
        measure: impl Fn(&Path) -> Result<Vec<f64>>,
    ) -> Result<Vec<f64>> {
        if !self.post {
            return measure(&fitter.path(lambdas)?);
        }
        let (mut refits, mut support): (Vec<Option<Solution>>, _) = (Vec::new(), None);
        // Refits are cheapest while the solver still stands near their support.
        for lambdas in lambdas.chunks(8) {
            for solution in fitter.solve(lambdas)? {
                let repeated = support.replace(solution.support()) == support;
                let refit = match refits.last().filter(|_| repeated) {
                    Some(last) => last.clone(),
                    None => match fitter.problem.refit(&solution.support()) {
                        Err(Error::Separated(_)) => None,
                        refit => Some(refit?),
                    },
                };
                refits.push(refit);
            }
        }
        let filled: Vec<Solution> =
            refits.iter().map(|refit| refit.clone().unwrap_or_default()).collect();
        let scores = measure(&fitter.report(lambdas, &filled)?)?;
        Ok(scores
            .into_iter()
            .zip(refits)
            .map(|(score, refit)| refit.map_or(f64::NAN, |_| score))
            .collect())
    }
}
