//! Least squares on any number of fixed effects, without forming their dummies.
//!
//! Rows that share a level of every factor form a cell, and the solve sees only cells. The factor
//! with most levels is eliminated exactly, since its block of the normal equations is diagonal.
//! Conjugate gradients solve what remains.

use crate::linalg::{axpy, dot};
use crate::{Error, Result, runtime};

/// The solve stops when the effects could still remove this share of the column's norm.
const TOLERANCE: f64 = 1e-13;
const MAX_ITERATIONS: usize = 200_000;

/// Which level of each factor every row has. Levels are numbered through all factors in turn.
pub struct FixedEffects {
    cell_of_row: Vec<u32>,
    /// For each factor, the level of each cell. The first factor has the most levels, and the cells
    /// are in their order.
    level_of_cell: Vec<Vec<u32>>,
    /// The levels of the first factor, which need not be numbered first.
    primary: std::ops::Range<usize>,
    levels: usize,
}

impl FixedEffects {
    /// `codes` holds, for each of at least one factor, every row's level counted from zero.
    pub fn new(codes: &[&[u32]]) -> Self {
        let count = |codes: &[u32]| codes.iter().max().map_or(0, |&top| top as usize + 1);
        let counts: Vec<usize> = codes.iter().map(|codes| count(codes)).collect();
        let first = (0..codes.len()).rev().max_by_key(|&k| counts[k]).expect("there is a factor");
        let (mut cell_of_row, mut cells) = (codes[first].to_vec(), counts[first]);
        for k in (0..codes.len()).filter(|&k| k != first) {
            // So many combinations would hardly merge any rows.
            if cells * counts[k] > 4 * cell_of_row.len() {
                cells = separate(&mut cell_of_row, cells);
                break;
            }
            cells = subdivide(&mut cell_of_row, cells, codes[k], counts[k]);
        }
        let (mut level_of_cell, mut levels, mut primary) = (Vec::new(), 0, 0..0);
        for (k, (codes, &count)) in codes.iter().zip(&counts).enumerate() {
            let mut level = vec![levels as u32; cells];
            cell_of_row
                .iter()
                .zip(*codes)
                .for_each(|(&c, code)| level[c as usize] = levels as u32 + code);
            level_of_cell.push(level);
            if k == first {
                primary = levels..levels + count;
                level_of_cell.rotate_right(1);
            }
            levels += count;
        }
        Self { cell_of_row, level_of_cell, primary, levels }
    }

    pub fn rows(&self) -> usize {
        self.cell_of_row.len()
    }

    pub fn levels(&self) -> usize {
        self.levels
    }

    /// The number of independent dummies. Two factors lose one for each set of levels that their
    /// rows connect. With more factors only pairs are compared, so this is an upper bound.
    pub fn rank(&self) -> usize {
        let factors = &self.level_of_cell;
        let redundant =
            |k: usize| (0..k).map(|other| self.components(&factors[other], &factors[k])).max();
        self.levels - (1..factors.len()).filter_map(redundant).sum::<usize>()
    }

    /// The connected sets of the graph that joins each cell's levels of two factors.
    fn components(&self, a: &[u32], b: &[u32]) -> usize {
        let mut parent: Vec<u32> = (0..self.levels as u32).collect();
        let root = |parent: &mut [u32], mut level: u32| {
            while parent[level as usize] != level {
                parent[level as usize] = parent[parent[level as usize] as usize];
                level = parent[level as usize];
            }
            level as usize
        };
        for (&a, &b) in a.iter().zip(b) {
            let (a, b) = (root(&mut parent, a), root(&mut parent, b));
            parent[a.max(b)] = a.min(b) as u32;
        }
        let mut is_root = vec![false; self.levels];
        a.iter().for_each(|&level| is_root[root(&mut parent, level)] = true);
        is_root.into_iter().filter(|&is_root| is_root).count()
    }

    fn cells(&self) -> usize {
        self.level_of_cell[0].len()
    }

    /// Every level that row `i` has.
    #[inline(always)]
    pub(super) fn levels_of(&self, i: usize) -> impl Iterator<Item = usize> + '_ {
        let cell = self.cell_of_row[i] as usize;
        self.level_of_cell.iter().map(move |level| level[cell] as usize)
    }

    fn cell_sums(&self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut sums = vec![0.0; self.cells()];
        self.cell_of_row.iter().zip(values).for_each(|(&cell, x)| sums[cell as usize] += x);
        sums
    }

    fn level_sums(&self, cell_sums: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.levels];
        for levels in &self.level_of_cell {
            levels.iter().zip(cell_sums).for_each(|(&level, x)| sums[level as usize] += x);
        }
        sums
    }
}

/// Splits each of `cells` cells by a factor of `levels` levels, keeping their order. Returns how
/// many there now are.
fn subdivide(cell_of_row: &mut [u32], cells: usize, codes: &[u32], levels: usize) -> usize {
    let slot = |cell: u32, code: u32| cell as usize * levels + code as usize;
    let mut numbers = vec![0; cells * levels];
    cell_of_row.iter().zip(codes).for_each(|(&cell, &code)| numbers[slot(cell, code)] = 1);
    let count = accumulate(&mut numbers);
    cell_of_row.iter_mut().zip(codes).for_each(|(cell, &code)| *cell = numbers[slot(*cell, code)]);
    count
}

/// As [`subdivide`], into a cell for each row.
fn separate(cell_of_row: &mut [u32], cells: usize) -> usize {
    let mut next = vec![0; cells];
    cell_of_row.iter().for_each(|&cell| next[cell as usize] += 1);
    let count = accumulate(&mut next);
    for cell in cell_of_row {
        let number = &mut next[*cell as usize];
        (*cell, *number) = (*number, *number + 1);
    }
    count
}

/// Replaces each count by the sum of those before it, and returns the total.
fn accumulate(counts: &mut [u32]) -> usize {
    counts.iter_mut().fold(0, |total, count| total + std::mem::replace(count, total)) as usize
}

/// Fixed effects under one set of weights.
pub(super) struct Absorber<'a> {
    pub effects: &'a FixedEffects,
    cell_weight: Vec<f64>,
    /// Zero for a level without weight, whose effect is then zero.
    inverse_weight: Vec<f64>,
}

impl<'a> Absorber<'a> {
    pub fn new(effects: &'a FixedEffects, weights: &[f64]) -> Self {
        let cell_weight = effects.cell_sums(weights.iter().copied());
        let weight = effects.level_sums(&cell_weight);
        let inverse_weight =
            weight.iter().map(|&w| if w > 0.0 { w.recip() } else { 0.0 }).collect();
        Self { effects, cell_weight, inverse_weight }
    }

    /// Whether every level of row `i` has weight, so that its effects are estimated.
    pub fn covers(&self, i: usize) -> bool {
        self.effects.levels_of(i).all(|level| self.inverse_weight[level] > 0.0)
    }

    /// Replaces `x` by its residual, and returns the effects.
    pub fn absorb(&self, x: &mut [f64], weights: &[f64]) -> Result<Vec<f64>> {
        let effects = self.effects;
        let cell_sums = effects.cell_sums(x.iter().zip(weights).map(|(x, w)| x * w));
        let mut sums = effects.level_sums(&cell_sums);
        self.solve(&mut sums, crate::linalg::weighted_sums(x, 0.0, weights).1)?;
        self.subtract(&sums, x);
        Ok(sums)
    }

    pub fn subtract(&self, coefficients: &[f64], x: &mut [f64]) {
        let mut fitted = vec![0.0; self.effects.cells()];
        for levels in &self.effects.level_of_cell {
            fitted
                .iter_mut()
                .zip(levels)
                .for_each(|(x, &level)| *x += coefficients[level as usize]);
        }
        x.iter_mut()
            .zip(&self.effects.cell_of_row)
            .for_each(|(x, &cell)| *x -= fitted[cell as usize]);
    }

    /// Turns a column's weighted sums by level into its effects. `square` is its weighted sum of
    /// squares.
    pub fn solve(&self, sums: &mut [f64], square: f64) -> Result<()> {
        let primary = self.effects.primary.clone();
        let (first, others) = self.effects.level_of_cell.split_at(1);
        sums[primary.clone()]
            .iter_mut()
            .zip(&self.inverse_weight[primary.clone()])
            .for_each(|(s, w)| *s *= w);
        if others.is_empty() {
            return Ok(());
        }
        let mut residual = sums.to_vec();
        residual[primary.clone()].fill(0.0);
        let cells = first[0].iter().zip(&self.cell_weight).enumerate();
        for levels in others {
            cells
                .clone()
                .for_each(|(c, (&l, w))| residual[levels[c] as usize] -= w * sums[l as usize]);
        }

        // From here `sums` is the solution, which starts at the means of the first factor.
        sums[..primary.start].fill(0.0);
        sums[primary.end..].fill(0.0);
        let (mut direction, mut image) = (vec![0.0; sums.len()], vec![0.0; sums.len()]);
        let mut previous = f64::INFINITY;
        for _ in 0..MAX_ITERATIONS {
            runtime::checkpoint();
            let scaled = || residual.iter().zip(&self.inverse_weight).map(|(r, w)| r * w);
            let size = crate::linalg::weighted_sums(&residual, 0.0, &self.inverse_weight).1;
            if size.is_nan() || size <= TOLERANCE * TOLERANCE * square {
                return Ok(());
            }
            direction.iter_mut().zip(scaled()).for_each(|(d, z)| *d = z + size / previous * *d);
            previous = size;
            let unprojected = self.apply(&mut direction, &mut image);
            let curvature = dot(&direction, &image);
            // Only rounding error is left once the direction lies among the redundant levels.
            if curvature <= 1e-14 * unprojected {
                return Ok(());
            }
            axpy(size / curvature, &direction, sums);
            axpy(-size / curvature, &image, &mut residual);
        }
        Err(Error::NotConverged("the absorption of the fixed effects"))
    }

    /// Sets the first factor's part of `direction` to its best response to the other parts, and
    /// `image` to the normal equations' matrix times it. Returns a measure of its size.
    fn apply(&self, direction: &mut [f64], image: &mut [f64]) -> f64 {
        let [first, second, more @ ..] = &self.effects.level_of_cell[..] else { unreachable!() };
        let (second, weights) = (&second[..first.len()], &self.cell_weight[..first.len()]);
        let value = |direction: &[f64], cell: usize| {
            let term = |levels: &[u32]| direction[levels[cell] as usize];
            more.iter().fold(term(second), |sum, levels| sum + term(levels))
        };
        image.fill(0.0);
        let (mut start, mut size) = (0, 0.0);
        while let Some(&level) = first.get(start) {
            let (mut end, mut sum) = (start, 0.0);
            while first.get(end) == Some(&level) {
                sum += weights[end] * value(direction, end);
                end += 1;
            }
            let mean = sum * self.inverse_weight[level as usize];
            direction[level as usize] = -mean;
            for cell in start..end {
                let own = value(direction, cell);
                let left = weights[cell] * (own - mean);
                image[second[cell] as usize] += left;
                more.iter().for_each(|levels| image[levels[cell] as usize] += left);
            }
            (start, size) = (end, size + sum * mean);
        }
        let primary = &self.effects.primary;
        let others = (0..primary.start).chain(primary.end..direction.len());
        let weighted = others.filter(|&level| self.inverse_weight[level] > 0.0);
        size + weighted
            .map(|level| direction[level].powi(2) / self.inverse_weight[level])
            .sum::<f64>()
    }
}
