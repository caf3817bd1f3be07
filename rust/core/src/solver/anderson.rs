//! Anderson acceleration of a fixed-point iteration `x -> f(x)` (Walker and Ni 2011).

use std::collections::VecDeque;

use crate::linalg::{Cholesky, axpy, dot};

const MEMORY: usize = 6;

#[derive(Default)]
pub struct Anderson {
    /// The latest pairs of `f(x)` and `f(x) - x`.
    history: VecDeque<(Vec<f64>, Vec<f64>)>,
}

impl Anderson {
    pub fn record(&mut self, x: &[f64], image: Vec<f64>) {
        if self.history.len() == MEMORY {
            self.history.pop_front();
        }
        let change = image.iter().zip(x).map(|(to, from)| to - from).collect();
        self.history.push_back((image, change));
    }

    pub fn is_full(&self) -> bool {
        self.history.len() == MEMORY
    }

    /// The mix of the recorded images whose mix of changes is smallest.
    pub fn mix(&self) -> Vec<f64> {
        let (image, change) = self.history.back().expect("a step is recorded first");
        let against_last =
            |(_, other): &(_, Vec<f64>)| change.iter().zip(other).map(|(a, b)| a - b).collect();
        let earlier = || self.history.iter().rev().skip(1);
        let gaps: Vec<Vec<f64>> = earlier().map(against_last).collect();
        let ridge = |i: usize, j: usize| if i == j { 1.0 + 1e-10 } else { 1.0 };
        let mut shares: Vec<f64> = gaps.iter().map(|gap| dot(gap, change)).collect();
        Cholesky::new(gaps.len(), |i, j| ridge(i, j) * dot(&gaps[i], &gaps[j])).solve(&mut shares);
        let mut mixed = image.clone();
        for ((other, _), share) in earlier().zip(shares).filter(|(_, share)| share.is_finite()) {
            let gap: Vec<f64> = other.iter().zip(image).map(|(a, b)| a - b).collect();
            axpy(share, &gap, &mut mixed);
        }
        mixed
    }
}
