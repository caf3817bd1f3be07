//! A product `X b`, a change to its rows, and the product of that with the columns. One vector is
//! bound by memory, so each block of rows goes there and back while it is in cache.

use super::{Number, add_columns, added, axpy, dot_columns};
use crate::runtime;

/// A vector over the rows, its products with columns, and a sum over the rows.
pub type Trip = (Vec<f64>, Vec<f64>, f64);

/// From `values` at the columns `used`, back to the `count` columns that `wanted` gives.
/// `turn(first, index)` rewrites the rows from `first` on, and what it gives is summed.
pub fn trip_by_columns<'a, T: Number>(
    (rows, count): (usize, usize),
    column: impl Fn(usize) -> &'a [T] + Sync,
    (used, values): (&[usize], &[f64]),
    wanted: impl Fn(usize) -> usize + Sync,
    turn: impl Fn(usize, &mut [f64]) -> f64 + Sync,
) -> Trip {
    let height = (32_768 / count.max(1)).clamp(320, 2048);
    by_blocks((rows, count), height, |first, index, scores| {
        add_columns(used.len(), |m| (values[m], &column(used[m])[first..]), index);
        let (sum, mut part) = (turn(first, index), vec![0.0; count]);
        dot_columns(|m| &column(wanted(m))[first..], index, &mut part);
        axpy(1.0, &part, scores);
        sum
    })
}

/// As [`trip_by_columns`], from and to all columns.
pub fn trip_by_rows<'a, T: Number>(
    (rows, cols): (usize, usize),
    row: impl Fn(usize) -> &'a [T] + Sync,
    b: &[f64],
    turn: impl Fn(usize, &mut [f64]) -> f64 + Sync,
) -> Trip {
    by_blocks((rows, cols), 1 + 16_384 / cols, |first, index, scores| {
        dot_columns(|m| row(first + m), b, index);
        let sum = turn(first, index);
        add_columns(index.len(), |m| (index[m], row(first + m)), scores);
        sum
    })
}

/// `visit(first, index, scores)` fills a block of about `height` rows, and adds to the scores.
fn by_blocks(
    (rows, count): (usize, usize),
    height: usize,
    visit: impl Fn(usize, &mut [f64], &mut [f64]) -> f64 + Sync,
) -> Trip {
    let (mut v, height) = (vec![0.0; rows], height.next_multiple_of(8));
    let parts = by_slabs(&mut v, 4 * (count + 16), |start, slab| {
        let mut scores = vec![0.0; count];
        let blocks = slab.chunks_mut(height).zip((start..).step_by(height));
        let sum: f64 = blocks.map(|(index, first)| visit(first, index, &mut scores)).sum();
        (scores, sum)
    });
    let total = parts.into_iter().reduce(|a, b| (added(a.0, b.0), a.1 + b.1));
    let (scores, sum) = total.expect("there are rows");
    (v, scores, sum)
}

/// Applies `task(start, slab)` to slabs of `v`, at `cost` operations a row.
pub fn by_slabs<R: Send>(
    v: &mut [f64],
    cost: usize,
    task: impl Fn(usize, &mut [f64]) -> R + Sync,
) -> Vec<R> {
    let size = runtime::task_len(v.len(), (v.len() * cost) as f64).max(96).next_multiple_of(8);
    runtime::map(v.chunks_mut(size).zip((0..).step_by(size)), |(slab, start)| task(start, slab))
}
