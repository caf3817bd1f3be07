//! Anderson acceleration of a fixed-point iteration `x -> f(x)` (Walker and Ni 2011).

use std::collections::VecDeque;

use crate::linalg::{Cholesky, axpy, dot};

const MEMORY: usize = 8;

#[derive(Default)]
pub struct Anderson {
    /// The latest `f(x)` and `f(x) - x`.
    last: Option<(Vec<f64>, Vec<f64>)>,
    /// How those two changed over earlier steps, the latest first.
    secants: VecDeque<(Vec<f64>, Vec<f64>)>,
}

impl Anderson {
    pub fn record(&mut self, x: &[f64], image: Vec<f64>) {
        let change = difference(&image, x);
        if let Some((last_image, last_change)) = &self.last {
            self.secants
                .push_front((difference(&image, last_image), difference(&change, last_change)));
            // In few dimensions, more secants cost more to mix than the steps that they save.
            self.secants.truncate((x.len() / 12).clamp(2, MEMORY));
        }
        self.last = Some((image, change));
    }

    /// Turns to a nearby problem, for which what has been learnt of the slope of `f` still holds.
    pub fn restart(&mut self) {
        self.last = None;
    }

    fn steps(&self) -> usize {
        self.secants.len()
    }

    /// The latest image, moved along the secants to where they make the change smallest.
    pub fn mix(&self) -> Vec<f64> {
        let (image, change) = self.last.as_ref().expect("a step is recorded first");
        let gap = |i: usize| &self.secants[i].1;
        let ridge = |i: usize, j: usize| if i == j { 1.0 + 1e-6 } else { 1.0 };
        let mut shares: Vec<f64> = (0..self.steps()).map(|i| dot(gap(i), change)).collect();
        Cholesky::new(self.steps(), |i, j| ridge(i, j) * dot(gap(i), gap(j))).solve(&mut shares);
        let mut mixed = image.clone();
        for ((step, _), share) in
            self.secants.iter().zip(shares).filter(|(_, share)| share.is_finite())
        {
            axpy(-share, step, &mut mixed);
        }
        mixed
    }
}

fn difference(to: &[f64], from: &[f64]) -> Vec<f64> {
    to.iter().zip(from).map(|(to, from)| to - from).collect()
}
