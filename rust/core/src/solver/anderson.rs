//! Anderson acceleration of a fixed-point iteration `x -> f(x)` (Walker and Ni 2011).

use std::collections::VecDeque;

use crate::linalg::{Cholesky, axpy, dot, picked};

const MEMORY: usize = 8;

#[derive(Default)]
pub struct Anderson {
    /// The latest `f(x)` and `f(x) - x`.
    last: Option<(Vec<f64>, Vec<f64>)>,
    /// How those two changed over earlier steps, the latest first.
    secants: VecDeque<(Vec<f64>, Vec<f64>)>,
    /// The products of the second of those with each other, in the upper triangle.
    products: [[f64; MEMORY]; MEMORY],
    factor: Cholesky,
}

impl Anderson {
    /// Records a step from `x`, and returns its `image` moved along the secants to where they make
    /// the change smallest.
    pub fn mix(&mut self, x: Vec<f64>, image: Vec<f64>) -> Vec<f64> {
        let change = difference(&image, x);
        if let Some((last_image, last_change)) = self.last.take() {
            // In few dimensions, more secants cost more to mix than the steps that they save.
            self.secants.truncate((image.len() / 12).clamp(3, MEMORY) - 1);
            self.secants
                .push_front((difference(&image, last_image), difference(&change, last_change)));
            self.products.rotate_right(1);
            self.products.iter_mut().for_each(|row| row.rotate_right(1));
            self.multiply(0);
        }
        let (gap, count) = (|i: usize| &self.secants[i].1, self.secants.len());
        let ridge = |i: usize, j: usize| if i == j { 1.0 + 1e-6 } else { 1.0 };
        let shares = &mut [0.0; MEMORY][..count];
        shares.iter_mut().enumerate().for_each(|(i, share)| *share = dot(gap(i), &change));
        self.factor.truncate(0);
        self.factor.append(count, |i, j| ridge(i, j) * self.products[i][j]);
        self.factor.solve(shares);
        let mut mixed = image.clone();
        for ((step, _), share) in
            self.secants.iter().zip(shares).filter(|(_, share)| share.is_finite())
        {
            axpy(-*share, step, &mut mixed);
        }
        self.last = Some((image, change));
        mixed
    }

    fn multiply(&mut self, i: usize) {
        for j in i..self.secants.len() {
            self.products[i][j] = dot(&self.secants[i].1, &self.secants[j].1);
        }
    }

    /// Keeps only the coordinates `kept`.
    pub fn retain(&mut self, kept: &[usize]) {
        for (image, change) in self.last.iter_mut().chain(&mut self.secants) {
            (*image, *change) = (picked(image, kept), picked(change, kept));
        }
        (0..self.secants.len()).for_each(|i| self.multiply(i));
    }

    /// Turns to a nearby problem, for which what has been learnt of the slope of `f` still holds.
    pub fn restart(&mut self) {
        self.last = None;
    }
}

fn difference(to: &[f64], mut from: Vec<f64>) -> Vec<f64> {
    from.iter_mut().zip(to).for_each(|(from, to)| *from = to - *from);
    from
}
