//! Products of a few vectors with a matrix that is given as contiguous lines, wherever they lie.

use ndarray::ArrayView2;

use super::{Matrix, Number, add_columns, axpy, dot_columns};
use crate::runtime;

/// A tile of about this many entries stays in cache while every vector visits it.
const TILE: usize = 32_768;

/// Lines shorter than this are not worth the sum across a vector's lanes.
const SHORT: usize = 16;

fn work((count, len): (usize, usize), v: &Matrix) -> f64 {
    ((count * (len + 8)) * (3 + v.cols())) as f64
}

/// The products of each of `count` lines of length `len` with the columns of `v`.
pub fn along_lines<'a, T: Number>(
    (count, len): (usize, usize),
    line: impl Fn(usize) -> &'a [T] + Sync,
    v: ArrayView2<f64>,
) -> Matrix {
    let (v, mut out) = (Matrix::from_view(v), Matrix::zeros(count, v.ncols()));
    let size = runtime::task_len(count, work((count, len), &v)).next_multiple_of(4);
    let (depth, height) = (len.clamp(1, TILE / 8), (TILE / len.max(1)).clamp(8, 512));
    runtime::map(out.slabs_mut(size), |(slab, mut pieces)| {
        if len < SHORT {
            let product =
                |k: usize, piece: &mut [f64]| short_dots(|m| line(slab.start + m), v.col(k), piece);
            return pieces.into_iter().enumerate().for_each(|(k, piece)| product(k, piece));
        }
        let mut part = [0.0; 512];
        for block in runtime::blocks(0..slab.len(), height.next_multiple_of(4)) {
            let (first, part) = (slab.start + block.start, &mut part[..block.len()]);
            for span in runtime::blocks(0..len, depth) {
                for (k, piece) in pieces.iter_mut().enumerate() {
                    dot_columns(|m| &line(first + m)[span.start..], &v.col(k)[span.clone()], part);
                    axpy(1.0, part, &mut piece[block.clone()]);
                }
            }
        }
    });
    out
}

/// `out[m] = line(m)'v`, with the sums of four lines side by side.
fn short_dots<'a, T: Number>(line: impl Fn(usize) -> &'a [T], v: &[f64], out: &mut [f64]) {
    let (body, tail) = out.as_chunks_mut::<4>();
    for (k, out) in (0..).step_by(4).zip(body.iter_mut()) {
        *out = side_by_side([line(k), line(k + 1), line(k + 2), line(k + 3)], v);
    }
    for (k, out) in (4 * body.len()..).zip(tail) {
        [*out] = side_by_side([line(k)], v);
    }
}

#[inline(always)]
fn side_by_side<const N: usize>(lines: [&[impl Number]; N], v: &[f64]) -> [f64; N] {
    let mut sums = [0.0; N];
    for (j, v) in v.iter().enumerate() {
        (0..N).for_each(|m| sums[m] += lines[m][j].double() * v);
    }
    sums
}

/// For each column of `v`, the sum of the `count` lines of length `len`, each times its entry.
pub fn across_lines<'a, T: Number>(
    (count, len): (usize, usize),
    line: impl Fn(usize) -> &'a [T] + Sync,
    v: ArrayView2<f64>,
) -> Matrix {
    let v = Matrix::from_view(v);
    let (work, depth) = (work((count, len), &v), len.clamp(1, TILE / 8));
    let add = |lines: std::ops::Range<usize>, start: usize, pieces: &mut [&mut [f64]]| {
        for span in runtime::blocks(0..pieces.first().map_or(0, |piece| piece.len()), depth) {
            for block in runtime::blocks(lines.clone(), (TILE / depth).next_multiple_of(4)) {
                for (k, piece) in pieces.iter_mut().enumerate() {
                    let term = |m: usize| {
                        (v[(block.start + m, k)], &line(block.start + m)[start + span.start..])
                    };
                    add_columns(block.len(), term, &mut piece[span.clone()]);
                }
            }
        }
    };
    if len > count {
        let mut out = Matrix::zeros(len, v.cols());
        let size = runtime::task_len(len, work).next_multiple_of(8);
        runtime::map(out.slabs_mut(size), |(slab, mut pieces)| {
            add(0..count, slab.start, &mut pieces)
        });
        return out;
    }
    let parts = runtime::map(runtime::split(count, work), |lines| {
        let mut part = Matrix::zeros(len, v.cols());
        add(lines, 0, &mut part.columns_mut().collect::<Vec<_>>());
        part
    });
    Matrix::total(len, v.cols(), parts)
}
