//! Seeded problems, easy and hard, and their solution by brute force.

use std::ops::Range;

use crate::linalg::{Matrix, axpy, dot, orthonormalize, scale, sum};
use crate::subset::panel::consecutive;
use crate::subset::{Model, Problem};
use crate::testing::normal_matrix;

#[derive(Clone)]
pub struct Case {
    pub name: String,
    pub x: Matrix,
    pub y: Vec<f64>,
    pub noise: Vec<f64>,
    pub y_noise: f64,
    pub groups: Vec<Range<usize>>,
    /// The share of the total sum of squares to which an RSS is determined.
    pub accuracy: f64,
}

/// Centres `values`, and returns the error that they then carry.
fn centre(values: &mut [f64]) -> f64 {
    let noise = 4.0 * f64::EPSILON * dot(values, values).sqrt();
    for _ in 0..2 {
        let mean = sum(values) / values.len() as f64;
        values.iter_mut().for_each(|value| *value -= mean);
    }
    noise
}

impl Case {
    pub fn new(name: &str, mut x: Matrix, mut y: Vec<f64>) -> Self {
        let (noise, y_noise) = (x.columns_mut().map(centre).collect(), centre(&mut y));
        let groups = consecutive(vec![1; x.cols()]);
        Self { name: name.into(), x, y, noise, y_noise, groups, accuracy: 1e-11 }
    }

    /// Correlated columns, changed by `edit`, of which every third has an effect.
    pub fn random(
        name: &str,
        (n, p): (usize, usize),
        seed: u64,
        sd: f64,
        edit: impl Fn(&mut Matrix),
    ) -> Self {
        let draws = normal_matrix(n, p + 2, seed);
        let mut x = Matrix::from_fn(n, p, |i, j| draws[(i, j)] + (seed % 3) as f64 * draws[(i, p)]);
        edit(&mut x);
        let mut y = draws.col(p + 1).to_vec();
        scale(sd, &mut y);
        (1..p).step_by(3).for_each(|j| axpy(1.0 / j as f64, x.col(j), &mut y));
        Self::new(&format!("{name}, seed {seed}"), x, y)
    }

    pub fn grouped(self, widths: &[usize]) -> Self {
        Self { groups: consecutive(widths.iter().copied()), ..self }
    }

    pub fn problem(&self) -> Problem<'_> {
        let Self { x, y, noise, groups, .. } = self;
        Problem { x: x.view(), y, noise, y_noise: self.y_noise, df: y.len() - 1, groups }
    }

    pub fn tolerance(&self) -> f64 {
        self.accuracy * dot(&self.y, &self.y) + self.y_noise.powi(2)
    }

    /// Sums of squares this close are equal.
    pub fn tie(&self) -> f64 {
        1e-13 * dot(&self.y, &self.y) + self.y_noise.powi(2)
    }

    /// A fit that shares no code with the search.
    pub fn fit(&self, groups: Vec<usize>) -> Model {
        let columns: Vec<usize> = groups.iter().flat_map(|&g| self.groups[g].clone()).collect();
        let x = Matrix::from_fn(self.y.len(), columns.len(), |i, k| self.x[(i, columns[k])]);
        let noise: Vec<f64> = columns.iter().map(|&j| self.noise[j]).collect();
        let (q, mut residual) = (orthonormalize(x, &noise).q, self.y.clone());
        (0..q.cols()).for_each(|j| axpy(-dot(q.col(j), &residual), q.col(j), &mut residual));
        Model { groups, rss: dot(&residual, &residual), rank: q.cols() }
    }

    /// Every model, by size and then in dictionary order.
    pub fn all_models(&self) -> Vec<Model> {
        let count = self.groups.len();
        let members = |mask: u32| (0..count).filter(|g| mask >> g & 1 == 1).collect();
        let mut models: Vec<Model> = (0..1 << count).map(|mask| self.fit(members(mask))).collect();
        models.sort_by_key(|model| (model.groups.len(), model.groups.clone()));
        models
    }
}

fn set(x: &mut Matrix, j: usize, value: impl Fn(&Matrix, usize) -> f64) {
    (0..x.rows()).for_each(|i| x[(i, j)] = value(x, i));
}

fn dummies(x: &mut Matrix, columns: Range<usize>, level: impl Fn(usize) -> usize) {
    for j in columns.clone() {
        set(x, j, |_, i| f64::from(level(i) % columns.len() == j - columns.start));
    }
}

pub fn cases(seed: u64) -> Vec<Case> {
    let sum = |x: &mut Matrix| set(x, 2, |x, i| x[(i, 0)] + x[(i, 1)]);
    let copies = |x: &mut Matrix| {
        set(x, 5, |x, i| x[(i, 1)]);
        set(x, 0, |x, i| -3.0 * x[(i, 4)]);
    };
    let constants = |x: &mut Matrix| {
        set(x, 0, |_, _| 0.0);
        set(x, 3, |_, i| if i % 2 == 0 { 0.3 } else { 0.1 + 0.2 });
    };
    let factors = |x: &mut Matrix| {
        dummies(x, 0..4, |i| i);
        dummies(x, 5..8, |i| i / 4);
    };
    let nested = |x: &mut Matrix| {
        dummies(x, 0..2, |i| i);
        dummies(x, 2..6, |i| i);
        dummies(x, 6..9, |i| (i % 4).min(1) + usize::from(i % 8 > 4));
    };
    let close = |x: &mut Matrix| set(x, 3, |x, i| x[(i, 1)] + 1e-6 * x[(i, 3)]);
    let walsh = Matrix::from_fn(16, 8, |i, j| f64::from((i & (j + 1)).count_ones() % 2));
    let equal_effects = (0..16).map(|i| {
        (1..6).map(|j| walsh[(i, j)]).sum::<f64>()
            + f64::from(i == 3 || i == 11) * (seed % 2) as f64
    });
    let point = |i: usize| -9.0 + 6.0 * i as f64 / 81.0;
    let powers = Matrix::from_fn(82, 10, |i, j| point(i).powi(j as i32 + 1));
    let errors = normal_matrix(82, 1, seed);
    let curve = (0..82).map(|i| (2.0 * point(i)).sin() + 0.05 * errors[(i, 0)]).collect();
    vec![
        Case::random("plain", (30, 9), seed, 1.0, |_| ()),
        Case::random("one column", (5, 1), seed, 1.0, |_| ()),
        Case::random("two rows", (2, 4), seed, 1.0, |_| ()),
        Case::random("a sum", (20, 8), seed, 1.0, sum),
        Case::random("copies", (20, 8), seed, 1.0, copies),
        Case::random("constants", (20, 8), seed, 1.0, constants),
        Case::random("full dummy sets", (24, 9), seed, 1.0, factors),
        Case::random("factors", (24, 13), seed, 1.0, factors).grouped(&[4, 1, 3, 1, 1, 1, 1, 1]),
        Case::random("nested", (24, 12), seed, 1.0, nested).grouped(&[2, 4, 3, 1, 0, 1, 1]),
        Case::random("modules", (30, 14), seed, 1.0, |_| ()).grouped(&[2; 7]),
        Case::random("wide", (7, 9), seed, 1.0, |_| ()),
        Case::random("wide modules", (8, 14), seed, 1.0, |_| ()).grouped(&[3, 1, 2, 2, 1, 3, 2]),
        Case::random("exact", (20, 9), seed, 0.0, |_| ()),
        Case::random("exact with copies", (20, 8), seed, 0.0, copies),
        Case::random("exact and wide", (7, 9), seed, 0.0, |_| ()),
        Case::new("constant outcome", normal_matrix(12, 6, seed), vec![0.1; 12]),
        Case::new("equal effects", walsh.clone(), equal_effects.collect()),
        Case { accuracy: 1e-9, ..Case::random("nearly copies", (20, 8), seed, 1.0, close) },
        Case { accuracy: 1e-9, ..Case::new("polynomial", powers, curve) },
    ]
}
