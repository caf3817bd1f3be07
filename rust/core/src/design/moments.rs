//! Centred cross-products of the columns and the outcome: all that a Gaussian fit needs of the
//! rows. They are gathered in one pass, without a copy of the data, and they add across samples.

use ndarray::s;

use super::dense::{Dense, landmarks};
use crate::linalg::{Matrix, add_columns, axpy, gram};

#[derive(Clone, Debug)]
pub struct Moments {
    pub weight: f64,
    /// The outcome comes last, here and in `cross`.
    pub mean: Vec<f64>,
    /// Weighted sums of products about the means, in the leading rows and columns.
    pub cross: Matrix,
}

impl Moments {
    /// The moments of the given rows, which are in increasing order and not all of zero weight.
    pub fn new(x: &Dense, y: &[f64], weights: &[f64], rows: &[usize]) -> Self {
        let cols = x.cols();
        let landmarks = landmarks(rows.iter().copied(), weights);
        let mut mean = x.rough_means(&landmarks);
        mean.push(landmarks.iter().map(|&(i, share)| share * y[i]).sum());
        // A last column of ones gives the sums that correct the rough means.
        let mut cross = gram((rows.len(), cols + 2), x.by_rows(), |start, mut panel| {
            let rows = &rows[start..start + panel.nrows()];
            let roots: Vec<f64> = rows.iter().map(|&i| weights[i].sqrt()).collect();
            x.fill_centred(rows, &roots, &mean, panel.slice_mut(s![.., ..cols]));
            for (k, (&i, &root)) in rows.iter().zip(&roots).enumerate() {
                (panel[(k, cols)], panel[(k, cols + 1)]) = (root * (y[i] - mean[cols]), root);
            }
        });
        let weight = cross[(cols + 1, cols + 1)];
        let shift: Vec<f64> = cross.col(cols + 1)[..=cols].iter().map(|sum| sum / weight).collect();
        add_outer(&mut cross, -weight, &shift);
        axpy(1.0, &shift, &mut mean);
        Self { weight, mean, cross }
    }

    /// The moments of several samples together: the sums within them, and between their means.
    pub fn pooled(parts: &[&Self]) -> Self {
        let (first, weight) = (parts[0], parts.iter().map(|part| part.weight).sum::<f64>());
        let order = first.mean.len();
        let mut gaps = Matrix::from_fn(order, parts.len(), |j, k| parts[k].mean[j] - first.mean[j]);
        let mut mean = vec![0.0; order];
        add_columns(parts.len(), |k| (parts[k].weight / weight, gaps.col(k)), &mut mean);
        gaps.columns_mut().for_each(|gap| axpy(-1.0, &mean, gap));
        axpy(1.0, &first.mean, &mut mean);
        let mut cross = Matrix::zeros(order, order);
        for (j, column) in cross.columns_mut().enumerate() {
            add_columns(parts.len(), |k| (1.0, parts[k].cross.col(j)), column);
            add_columns(parts.len(), |k| (parts[k].weight * gaps[(j, k)], gaps.col(k)), column);
        }
        Self { weight, mean, cross }
    }
}

fn add_outer(cross: &mut Matrix, weight: f64, v: &[f64]) {
    for (j, x) in v.iter().enumerate() {
        axpy(weight * x, v, &mut cross.col_mut(j)[..v.len()]);
    }
}
