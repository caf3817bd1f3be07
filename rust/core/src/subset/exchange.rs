//! Good models of every size before the search starts, so that it prunes from its first node.
//!
//! The path runs forward and then backward, and at each size exchanges one column for another for
//! as long as that helps. The sweep operator prices all exchanges at once. Its rounding is
//! harmless, since the models are only suggestions.

use super::frame::Frame;
use super::search::Worker;
use crate::linalg::{Matrix, axpy};
use crate::runtime;

/// Fewer columns are searched in full in about the same time.
const MIN_COLUMNS: usize = 20;

struct Sweep {
    /// The Gram matrix with the outcome last, swept on the columns that are in.
    matrix: Matrix,
    inside: Vec<bool>,
}

pub fn seed(worker: Worker, frame: &Frame, picks: usize) {
    let len = frame.groups.len();
    if len < MIN_COLUMNS {
        return;
    }
    let target = frame.fixing.target(0);
    let matrix = Matrix::from_fn(len + 1, len + 1, |i, j| match (i.min(j), i.max(j)) {
        (low, _) if low == len => frame.ceiling,
        (low, high) if high == len => target[low],
        (low, high) => frame.fixing.column(low)[high],
    });
    let mut sweep = Sweep { matrix, inside: vec![false; len] };
    let last = len.min(picks + 2);
    let mut best = vec![(f64::INFINITY, Vec::new()); last + 1];
    for (size, adding) in (1..=last).map(|k| (k, true)).chain((1..last).rev().map(|k| (k, false))) {
        if worker.out_of_time() {
            break;
        }
        sweep.step(adding);
        for _ in 0..size {
            if !sweep.exchange() {
                break;
            }
        }
        if sweep.rss() < best[size].0 {
            best[size] = (sweep.rss(), sweep.columns(true).map(|j| frame.groups[j]).collect());
        }
    }
    best.retain(|(_, groups)| !groups.is_empty());
    runtime::map(best, |(rss, groups)| worker.goal.consider(&frame.stem, &groups, rss));
}

impl Sweep {
    fn rss(&self) -> f64 {
        self.matrix[(self.inside.len(), self.inside.len())]
    }

    fn columns(&self, inside: bool) -> impl Iterator<Item = usize> {
        (0..self.inside.len()).filter(move |&j| self.inside[j] == inside)
    }

    /// How far moving column `j` in or out lowers the RSS. The diagonal is negative inside.
    fn gain(&self, j: usize) -> f64 {
        self.matrix[(self.inside.len(), j)].powi(2) / self.matrix[(j, j)]
    }

    fn step(&mut self, adding: bool) {
        let best = self.columns(!adding).max_by(|&a, &b| self.gain(a).total_cmp(&self.gain(b)));
        best.into_iter().for_each(|j| self.toggle(j));
    }

    /// Makes the best exchange, if any lowers the RSS.
    fn exchange(&mut self) -> bool {
        let len = self.inside.len();
        let outside = |j| (j, self.matrix[(j, j)], self.matrix[(len, j)]);
        let outside: Vec<_> = self.columns(false).map(outside).collect();
        let (mut most, mut best) = (1e-10 * self.rss().abs(), None);
        for i in self.columns(true) {
            let (column, loss) = (self.matrix.col(i), -self.gain(i));
            let inverse = column[i].recip();
            for &(j, square, product) in &outside {
                let slope = column[j] * inverse;
                let (square, product) = (square - slope * column[j], product - slope * column[len]);
                if product * product > (most + loss) * square {
                    (most, best) = (product * product / square - loss, Some([i, j]));
                }
            }
        }
        best.into_iter().flatten().for_each(|j| self.toggle(j));
        best.is_some()
    }

    fn toggle(&mut self, j: usize) {
        runtime::checkpoint();
        let pivot = self.matrix.col(j).to_vec();
        let inverse = pivot[j].recip();
        let sign = if self.inside[j] { -1.0 } else { 1.0 };
        for (column, entry) in self.matrix.columns_mut().zip(&pivot) {
            axpy(-entry * inverse, &pivot, column);
            column[j] = sign * entry * inverse;
        }
        let own = self.matrix.col_mut(j);
        own.iter_mut().zip(&pivot).for_each(|(to, entry)| *to = sign * entry * inverse);
        own[j] = -inverse;
        self.inside[j] = !self.inside[j];
    }
}
