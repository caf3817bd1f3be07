//! How well the fits of a path predict rows that they have not seen.

use ndarray::Axis;

use crate::Result;
use crate::design::{Moments, Projection};
use crate::linalg::{Matrix, dot, picked, product, sum, weighted_sums};
use crate::loss::{Family, Loss};
use crate::path::{Path, Sample};

/// The index at which a probability reaches 1e-5, where the deviance is clipped.
const CLIP: f64 = 11.512_915_464_920_228;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Score {
    /// Of the fitted mean, which for a logit is a probability.
    SquaredError,
    Deviance,
    /// The area under the ROC curve, which unlike the others is better when large.
    Auc,
}

/// The score of each fit on the rows `held_out`. `training` holds the weights that it was fitted to.
pub fn on_rows(
    sample: Sample,
    family: Family,
    score: Score,
    path: &Path,
    held_out: &[usize],
    training: &[f64],
) -> Result<Vec<f64>> {
    let pick = |all: &[f64]| picked(all, held_out);
    let mut weights = pick(sample.weights);
    let total = sum(&weights);
    weights.iter_mut().for_each(|w| *w /= total);
    if sample.effects.is_some() {
        let error = |residuals: Vec<f64>| weighted_sums(&pick(&residuals), 0.0, &weights).1;
        return within_residuals(sample, path, training, error);
    }
    let loss = Loss { family, y: pick(sample.y), weights };
    let mut indices = sample.x.subset(held_out, &path.support).combine(path.coef.view());
    let evaluate = |(index, intercept): (&mut [f64], &f64)| {
        index.iter_mut().for_each(|eta| *eta += intercept);
        match (family, score) {
            (Family::Gaussian, _) => loss.residualize(0, index, true),
            (_, Score::Auc) => auc(index, &loss),
            (_, Score::Deviance) => {
                index.iter_mut().for_each(|eta| *eta = eta.clamp(-CLIP, CLIP));
                loss.residualize(0, index, true)
            }
            (_, Score::SquaredError) => {
                loss.residualize(0, index, false);
                index.iter().zip(&loss.weights).map(|(r, w)| r * r / w).sum()
            }
        }
    };
    Ok(indices.columns_mut().zip(&path.intercept).map(evaluate).collect())
}

/// Applies `measure` to each fit's residuals, net of fixed effects estimated from the training
/// rows. Rows with a level that those lack are measured within their own levels.
fn within_residuals(
    sample: Sample,
    path: &Path,
    training: &[f64],
    measure: impl Fn(Vec<f64>) -> f64,
) -> Result<Vec<f64>> {
    let rows: Vec<usize> = (0..training.len()).collect();
    let (x, seen) =
        (sample.x.subset(&rows, &path.support), Projection::new(training, true, sample.effects));
    let unseen: Vec<f64> =
        rows.iter().map(|&i| if seen.covers(i) { 0.0 } else { sample.weights[i] }).collect();
    let unseen = (sum(&unseen) > 0.0).then(|| Projection::new(&unseen, true, sample.effects));
    let mut scores = Vec::new();
    for coef in path.coef.view().axis_chunks_iter(Axis(1), 16) {
        for fitted in x.combine(coef).columns_mut() {
            let mut residuals: Vec<f64> =
                sample.y.iter().zip(fitted).map(|(y, fit)| y - *fit).collect();
            seen.remove(&mut residuals)?;
            if let Some(unseen) = &unseen {
                let mut within = residuals.clone();
                unseen.remove(&mut within)?;
                rows.iter().filter(|&&i| !seen.covers(i)).for_each(|&i| residuals[i] = within[i]);
            }
            scores.push(measure(residuals));
        }
    }
    Ok(scores)
}

/// The mean squared error of each fit on a sample known by its moments: a quadratic form.
pub fn on_moments(held_out: &Moments, path: &Path) -> Vec<f64> {
    let used: Vec<usize> = path.support.iter().copied().chain([held_out.mean.len() - 1]).collect();
    let mut contrasts = Matrix::zeros(used.len(), path.lambdas.len());
    for (m, contrast) in contrasts.columns_mut().enumerate() {
        contrast.iter_mut().zip(path.coef.col(m)).for_each(|(to, b)| *to = -b);
        contrast[used.len() - 1] = 1.0;
    }
    let mut cross = Matrix::zeros(used.len(), used.len());
    for (to, from) in cross.columns_mut().zip(used.iter().map(|&j| held_out.cross.col(j))) {
        to.iter_mut().zip(&used).for_each(|(to, &i)| *to = from[i]);
    }
    let images = product(cross.view(), contrasts.view());
    let means = picked(&held_out.mean, &used);
    let error = |(m, intercept): (usize, &f64)| {
        let bias = dot(contrasts.col(m), &means) - intercept;
        dot(contrasts.col(m), images.col(m)).max(0.0) / held_out.weight + bias * bias
    };
    path.intercept.iter().enumerate().map(error).collect()
}

/// The chance that a positive row ranks above a negative one, with ties counting half.
fn auc(index: &[f64], loss: &Loss) -> f64 {
    let mut order: Vec<usize> = (0..index.len()).collect();
    order.sort_unstable_by(|&a, &b| index[a].total_cmp(&index[b]));
    let (mut negatives, mut positives, mut area) = (0.0, 0.0, 0.0);
    for tied in order.chunk_by(|&a, &b| index[a] == index[b]) {
        let positive: f64 = tied.iter().map(|&i| loss.weights[i] * loss.y[i]).sum();
        let negative: f64 = tied.iter().map(|&i| loss.weights[i] * (1.0 - loss.y[i])).sum();
        area += positive * (negatives + 0.5 * negative);
        negatives += negative;
        positives += positive;
    }
    area / (positives * negatives)
}
