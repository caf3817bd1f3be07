//! Every way to add up to three single columns, for subtrees that no bound can prune.
//!
//! Columns S lower the RSS by less than g exactly if `g G[S,S] - c[S] c[S]'` is positive definite,
//! where G holds their inner products and c those with the outcome. Shrinking the diagonal of G by
//! more than its rounding error makes that test safe however dependent the columns are: doubtful
//! sets fail it, and go on to be refitted.

use super::frame::diagonal_margin;
use super::goal::{Addition, Stem};
use super::node::Node;
use super::search::Worker;
use crate::linalg::{Matrix, add_gram, picked, scale, simd};
use crate::runtime;

pub const MAX_PICKS: usize = 3;

struct Screen<'a, 'w, 's> {
    worker: Worker<'w, 's>,
    stem: &'a Stem,
    groups: &'a [usize],
    /// The lower triangle of the inner products of unit columns and, last, the outcome.
    gram: Matrix,
}

/// The columns after `first`, less what the column `first` explains if there is one.
struct Rest {
    first: Option<usize>,
    rss: f64,
    /// Their coordinates along `first`.
    along: Vec<f64>,
    diagonal: Vec<f64>,
    target: Vec<f64>,
}

/// Offers what could matter among all additions of 1 to `picks` free columns, unless time runs out.
pub fn search(worker: Worker, node: &Node, picks: usize) -> bool {
    let (Node { stem, panel, share, .. }, groups) = (node, &node.groups()[..]);
    let len = groups.len();
    let mut unit = panel.matrix().clone();
    (0..len).for_each(|j| scale(panel.norm(j).recip(), unit.col_mut(j)));
    let mut gram = Matrix::zeros(len + 1, len + 1);
    add_gram(gram.view_mut(), unit.view());
    let margin = diagonal_margin(MAX_PICKS) + worker.goal.data.rounding * (MAX_PICKS + 1) as f64;
    (0..=len).for_each(|j| gram[(j, j)] *= 1.0 - margin);
    let screen = Screen { worker, stem, groups, gram };

    let all = screen.rest(None);
    for j in 0..len {
        screen.consider(&[j], all.rss - all.target[j].powi(2) / all.diagonal[j]);
    }
    if !screen.pairs(&all) {
        return false;
    }
    if picks < MAX_PICKS {
        worker.finish(*share);
        return true;
    }
    let task = |firsts: std::ops::Range<usize>| {
        let remaining = |first| ((len - first) as f64 / len as f64).powi(3);
        let part = remaining(firsts.start) - remaining(firsts.end);
        let done = firsts.into_iter().all(|first| screen.pairs(&screen.rest(Some(first))));
        worker.finish(if done { share * part } else { 0.0 });
        done
    };
    // Below the root the threads are already busy with other subtrees.
    let size = if *share < 1.0 { len } else { len.div_ceil(64) };
    runtime::map(runtime::blocks(0..len, size), task).into_iter().all(|done| done)
}

impl Screen<'_, '_, '_> {
    fn rest(&self, first: Option<usize>) -> Rest {
        let len = self.groups.len();
        let mut along = vec![0.0; len + 1];
        if let Some(first) = first {
            along[first..].copy_from_slice(&self.gram.col(first)[first..]);
            scale(along[first].sqrt().recip(), &mut along);
        }
        let entry = |i: usize, j: usize| self.gram[(i, j)] - along[i] * along[j];
        Rest {
            first,
            rss: entry(len, len),
            diagonal: (0..len).map(|j| entry(j, j)).collect(),
            target: (0..len).map(|j| entry(len, j)).collect(),
            along,
        }
    }

    /// Tries every pair of the rest, unless time runs out.
    fn pairs(&self, rest: &Rest) -> bool {
        let (len, start) = (self.groups.len(), rest.first.map_or(0, |first| first + 1));
        let size = 2 + usize::from(rest.first.is_some());
        let limit = || self.worker.goal.limit(self.stem, Addition { size, rank: size, cost: 0.0 });
        let mut rss_limit = limit();
        if self.worker.out_of_time() {
            return false;
        }
        for j in start..len {
            let (pivot, along, target) = (rest.diagonal[j], rest.along[j], rest.target[j]);
            let inverse = pivot.recip();
            let rss = rest.rss - target * target * inverse;
            let tail = j + 1..len;
            let (gram, alongs) = (&self.gram.col(j)[tail.clone()], &rest.along[tail.clone()]);
            let (diagonal, targets) = (&rest.diagonal[tail.clone()], &rest.target[tail.clone()]);
            // The squared norm of a later column and its product with the outcome, given column j.
            let last = |k: usize| {
                let product = gram[k] - along * alongs[k];
                let slope = product * inverse;
                (diagonal[k] - slope * product, targets[k] - slope * target)
            };
            let gap = rss - rss_limit;
            let clear = |k: usize| {
                let (square, product) = last(k);
                product * product < gap * square
            };
            if pivot > 0.0
                && gap > 0.0
                && simd!((0..tail.len()).fold(true, |all, k| all & clear(k)))
            {
                continue;
            }
            for k in 0..tail.len() {
                let (square, product) = last(k);
                let sound = pivot > 0.0 && square > 0.0;
                let rss = if sound { rss - product * product / square } else { 0.0 };
                if rss <= rss_limit {
                    if self.worker.out_of_time() {
                        return false;
                    }
                    let columns: Vec<usize> =
                        rest.first.into_iter().chain([j, j + 1 + k]).collect();
                    self.consider(&columns, rss);
                    rss_limit = limit();
                }
            }
        }
        true
    }

    fn consider(&self, columns: &[usize], rss: f64) {
        let groups = picked(self.groups, columns);
        self.worker.goal.consider(self.stem, &groups, rss);
    }
}
