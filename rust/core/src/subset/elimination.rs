//! Symmetric Gaussian elimination, as a stack of steps that a depth-first search pushes and pops.
//!
//! A step updates only the diagonal and the right-hand side, and works out the one column that it
//! needs from the steps before. So it costs a few passes over a vector, not one over the matrix.
//!
//! Vectors are padded to whole SIMD registers. The hot methods take that length as an argument, so
//! that a caller which knows it at compile time gets loops without branches.

pub const LANES: usize = 8;

#[derive(Clone)]
pub struct Elimination {
    /// The padded length of a vector.
    pub stride: usize,
    matrix: Vec<f64>,
    /// For each level: the right-hand side, the diagonal, and the column that led there.
    vectors: Vec<f64>,
    levels: Vec<Level>,
}

#[derive(Clone, Copy, Default)]
struct Level {
    inverse_pivot: f64,
    explained: f64,
}

impl Elimination {
    /// `fill(j, column)` writes column `j` of the matrix of order `len`.
    #[inline(always)]
    pub fn new(
        len: usize,
        mut fill: impl FnMut(usize, &mut [f64]),
        target: impl Fn(usize) -> f64,
    ) -> Self {
        let stride = len.next_multiple_of(LANES);
        let mut matrix = vec![0.0; len * stride];
        let mut vectors = Vec::with_capacity(3 * stride * 12);
        vectors.resize(stride, f64::NAN);
        vectors.resize(3 * stride, 1.0);
        for j in 0..len {
            let column = &mut matrix[j * stride..][..len];
            crate::runtime::checkpoint();
            fill(j, column);
            (vectors[j], vectors[stride + j]) = (target(j), column[j]);
        }
        Self { stride, matrix, vectors, levels: vec![Level::default()] }
    }

    /// The right-hand side, which is NaN for columns out of play and in the padding, and the
    /// diagonal.
    #[inline(always)]
    pub fn vectors(&self, stride: usize, level: usize) -> (&[f64], &[f64]) {
        self.vectors[3 * level * stride..][..2 * stride].split_at(stride)
    }

    #[inline(always)]
    pub fn target(&self, level: usize) -> &[f64] {
        self.vectors(self.stride, level).0
    }

    /// The columns in play.
    pub fn remaining(&self, level: usize) -> impl Iterator<Item = usize> {
        let target = self.target(level);
        (0..target.len()).filter(|&j| !target[j].is_nan())
    }

    /// What the steps so far explain of the right-hand side.
    #[inline(always)]
    pub fn explained(&self, level: usize) -> f64 {
        self.levels[level].explained
    }

    /// What eliminating column `j` next would explain.
    #[inline(always)]
    pub fn gain(&self, level: usize, j: usize) -> f64 {
        let (target, diagonal) = self.vectors(self.stride, level);
        target[j] * target[j] / diagonal[j]
    }

    /// Takes a column out of play without eliminating it.
    #[inline(always)]
    pub fn retire(&mut self, level: usize, j: usize) {
        self.vectors[3 * level * self.stride + j] = f64::NAN;
    }

    /// A column before any step.
    pub fn column(&self, j: usize) -> &[f64] {
        &self.matrix[j * self.stride..][..self.stride]
    }

    /// Makes the level after `level` by eliminating column `j`.
    #[inline(always)]
    pub fn eliminate(&mut self, stride: usize, level: usize, j: usize) {
        if self.levels.len() == level + 1 {
            self.grow();
        }
        let (done, next) = self.vectors.split_at_mut(3 * stride * (level + 1));
        let (next, column) = next[..3 * stride].split_at_mut(2 * stride);
        let current = &done[3 * stride * level..][..2 * stride];
        let inverse_pivot = current[stride + j].recip();
        let slope = current[j] * inverse_pivot;
        current_column(&self.matrix, done, &self.levels[..=level], j, column);
        update(current, column, slope, inverse_pivot, next);
        next[j] = f64::NAN;
        let explained = self.levels[level].explained + slope * current[j];
        self.levels[level + 1] = Level { inverse_pivot, explained };
    }

    #[cold]
    fn grow(&mut self) {
        self.levels.push(Level::default());
        self.vectors.resize(3 * self.stride * self.levels.len(), 0.0);
    }

    /// A fresh start from `level`, with the columns `kept` only.
    #[inline(always)]
    pub fn compact(&self, stride: usize, level: usize, kept: &[usize]) -> Self {
        let (mut whole, target) = (vec![0.0; stride], self.target(level));
        let mut fresh = Self::new(
            kept.len(),
            #[inline(always)]
            |j, column| {
                current_column(
                    &self.matrix,
                    &self.vectors,
                    &self.levels[..=level],
                    kept[j],
                    &mut whole[..stride],
                );
                column.iter_mut().zip(kept).for_each(|(to, &i)| *to = whole[i]);
            },
            |j| target[kept[j]],
        );
        fresh.levels[0].explained = self.explained(level);
        fresh
    }
}

/// Column `j` of `matrix` after the steps that led to `levels`.
#[inline(always)]
fn current_column(matrix: &[f64], vectors: &[f64], levels: &[Level], j: usize, out: &mut [f64]) {
    let stride = out.len();
    assert!(j < stride);
    // A short column is summed in a local array, which the optimiser keeps in registers.
    let mut local = [0.0; 64];
    let short = stride <= local.len();
    let sum = if short { &mut local[..stride] } else { &mut *out };
    sum.copy_from_slice(&matrix[j * stride..][..stride]);
    let steps = vectors[3 * stride..].chunks_exact(3 * stride);
    for (step, level) in steps.zip(&levels[1..]) {
        let earlier = &step[2 * stride..];
        let weight = earlier[j] * level.inverse_pivot;
        for i in 0..stride {
            sum[i] -= weight * earlier[i];
        }
    }
    if short {
        out.copy_from_slice(&local[..stride]);
    }
}

#[inline(always)]
fn update(current: &[f64], column: &[f64], slope: f64, inverse_pivot: f64, next: &mut [f64]) {
    let stride = column.len();
    for i in 0..stride {
        next[i] = current[i] - column[i] * slope;
    }
    for i in 0..stride {
        next[stride + i] = current[stride + i] - column[i] * column[i] * inverse_pivot;
    }
}
