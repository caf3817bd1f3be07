//! A single-precision copy of the standardised columns, row by row. A product with their Gram
//! matrix then takes one pass over half the memory, and is right to about seven digits.

use std::ops::Range;

use super::dense::with_lines;
use super::sketch::narrow_row;
use super::{Design, Standardized};
use crate::linalg::{Number, axpy, max_abs, simd};
use crate::runtime;

const LANES: usize = 16;
/// Rows that share each visit to the vector and to the product.
const GROUP: usize = 4;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Lanes([f32; LANES]);

pub struct Narrow {
    /// Runs of rows, each times the root of its weight. Zeros fill the last lanes and group.
    slabs: Vec<Vec<Lanes>>,
    width: usize,
}

impl Narrow {
    /// Not if [`Standardized::is_implicit`].
    pub fn new(design: &Standardized) -> Self {
        let (rows, width) = (design.rows(), design.cols().div_ceil(LANES));
        let height = runtime::task_len(rows, (rows * design.cols()) as f64).next_multiple_of(GROUP);
        let (roots, zeros) = (design.projection.roots(), vec![0.0; design.cols()]);
        let by_columns = matches!(&design.stored, Design::Dense(x) if !x.by_rows());
        let slabs = runtime::map(runtime::blocks(0..rows, height), |slab| {
            let mut out = Vec::with_capacity(slab.len().next_multiple_of(GROUP) * width);
            for block in runtime::blocks(slab.clone(), if by_columns { 64 } else { 1 }) {
                let (start, root) = (out.len(), roots[block.start]);
                out.resize(start + block.len() * width, Lanes::default());
                let out = &mut out[start..];
                match &design.stored {
                    Design::Sparse(_) => copy_row(design, &zeros, root, out),
                    Design::Dense(x) => with_lines!(x, line => match by_columns {
                        true => transpose(design, line, block, &roots, out),
                        false => copy_row(design, line(block.start), root, out),
                    }),
                }
            }
            if let Design::Sparse(x) = &design.stored {
                for (j, inverse) in design.scaling.inverse.iter().enumerate() {
                    for (i, x) in x.column(j).within(slab.clone()) {
                        let value = (x - design.offset[j]) * inverse * roots[slab.start + i];
                        out[i * width + j / LANES].0[j % LANES] = value as f32;
                    }
                }
            }
            out.resize(slab.len().next_multiple_of(GROUP) * width, Lanes::default());
            out
        });
        Self { slabs, width }
    }

    /// Keeps the columns `cols`, which are in increasing order.
    pub fn retain(&mut self, cols: &[usize]) {
        let (old, width) = (self.width, cols.len().div_ceil(LANES));
        runtime::map(&mut self.slabs, |slab| {
            let (rows, mut kept) = (slab.len() / old, vec![Lanes::default(); width]);
            for i in 0..rows {
                let row = &slab[i * old..][..old];
                for (to, cols) in kept.iter_mut().zip(cols.chunks(LANES)) {
                    to.0.iter_mut().zip(cols).for_each(|(to, j)| *to = row[j / LANES].0[j % LANES]);
                }
                slab[i * width..][..width].copy_from_slice(&kept);
            }
            slab.truncate(rows * width);
        });
        self.width = width;
    }

    /// The weighted Gram matrix times `v`.
    pub fn times(&self, v: &[f64]) -> Vec<f64> {
        let size = max_abs(v).max(f64::MIN_POSITIVE);
        let mut narrowed = vec![Lanes::default(); self.width];
        narrowed
            .iter_mut()
            .flat_map(|to| &mut to.0)
            .zip(v)
            .for_each(|(to, v)| *to = (v / size) as f32);
        let parts = runtime::map(&self.slabs, |slab| {
            let mut part = vec![Lanes::default(); self.width];
            simd!(add_rows(slab, &narrowed, &mut part));
            part.iter().flat_map(|lanes| lanes.0.map(f64::from)).collect::<Vec<f64>>()
        });
        let mut product = vec![0.0; v.len()];
        parts.iter().for_each(|part| axpy(size, part, &mut product));
        product
    }
}

/// Adds each row of `slab`, times its product with `v`, to `out`. A group's products are formed
/// while the group before it is added, so that memory is read without a pause.
#[inline(always)]
fn add_rows(slab: &[Lanes], v: &[Lanes], out: &mut [Lanes]) {
    let width = v.len();
    let (groups, out) = (slab.len() / (GROUP * width), &mut out[..width]);
    let (mut earlier, mut dots) = ([v; GROUP], [[0.0; LANES]; GROUP]);
    for group in 0..=groups {
        let (mut rows, mut sums) = ([v; GROUP], [[0.0; LANES]; GROUP]);
        for (k, row) in rows.iter_mut().enumerate().filter(|_| group < groups) {
            *row = &slab[(GROUP * group + k) * width..][..width];
        }
        for at in 0..width {
            let mut total = out[at].0;
            for k in 0..GROUP {
                sums[k] = plus_times(sums[k], rows[k][at].0, v[at].0);
                total = plus_times(total, earlier[k][at].0, dots[k]);
            }
            out[at].0 = total;
            // This emits nothing, but keeps the optimiser from vectorising across steps.
            std::hint::black_box(());
        }
        for (dot, lanes) in dots.iter_mut().zip(std::hint::black_box(sums)) {
            let quarter = |l: usize| (lanes[l] + lanes[l + 4]) + (lanes[l + 8] + lanes[l + 12]);
            *dot = [(quarter(0) + quarter(2)) + (quarter(1) + quarter(3)); LANES];
        }
        (earlier, dots) = (rows, std::hint::black_box(dots));
    }
}

/// `sum + x y` in each lane.
#[inline(always)]
fn plus_times(mut sum: [f32; LANES], x: [f32; LANES], y: [f32; LANES]) -> [f32; LANES] {
    for l in 0..LANES {
        sum[l] += x[l] * y[l];
    }
    sum
}

fn copy_row(design: &Standardized, x: &[impl Number], root: f64, out: &mut [Lanes]) {
    let scaling = design.offset.chunks(LANES).zip(design.scaling.inverse.chunks(LANES));
    simd!(for ((out, x), (offset, inverse)) in out.iter_mut().zip(x.chunks(LANES)).zip(scaling) {
        narrow_row(&mut out.0, x, offset, inverse);
        out.0 = out.0.map(|z| z * root as f32);
    });
}

/// Writes at most 64 `rows` of the columns that `line` gives.
fn transpose<'a, T: Number>(
    design: &Standardized,
    line: impl Fn(usize) -> &'a [T],
    rows: Range<usize>,
    roots: &[f64],
    out: &mut [Lanes],
) {
    let width = out.len() / rows.len();
    simd!(for (at, cols) in runtime::blocks(0..design.cols(), LANES).enumerate() {
        let mut tile = [[0.0; 64]; LANES];
        for (piece, j) in tile.iter_mut().zip(cols) {
            let (offset, inverse) = (design.offset[j], design.scaling.inverse[j]);
            let terms = line(j)[rows.clone()].iter().zip(&roots[rows.clone()]);
            for (to, (x, root)) in piece.iter_mut().zip(terms) {
                *to = ((x.double() - offset) * inverse * root) as f32;
            }
        }
        for (i, out) in (0..64).zip(out[at..].iter_mut().step_by(width)) {
            out.0 = std::array::from_fn(|l| tile[l][i]);
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::design::Projection;
    use crate::linalg::{nonzero, picked, product, under_every_instruction_set};
    use crate::testing::{Storages, assert_close, normal_matrix, uneven_weights};

    #[test]
    fn products_match_the_gram_matrix_in_every_storage() {
        for (rows, cols) in [(3, 2), (131, 37), (9001, 48)] {
            let (x, v) = (Storages::half_empty(rows, cols, 0), normal_matrix(cols, 1, 1));
            for x in &x.designs() {
                let projection = Projection::new(&uneven_weights(rows), true, None);
                let design = Standardized::new(x, projection).unwrap();
                let expected = product(design.gram().unwrap().view(), v.view());
                let times = || Narrow::new(&design).times(v.as_slice());
                let products = under_every_instruction_set(times);
                assert_close(&products[0], expected.as_slice(), 1e-5);
                assert!(products.iter().all(|other| *other == products[0]));
            }
        }
    }

    #[test]
    fn retained_columns_multiply_as_if_the_others_were_zero() {
        let x = Storages::half_empty(9001, 70, 0);
        let projection = Projection::new(&uneven_weights(9001), true, None);
        let designs = x.designs();
        let design = Standardized::new(&designs[0], projection).unwrap();
        let v: Vec<f64> = (0..70).map(|j| (j % 3) as f64).collect();
        let ((kept, values), mut narrow) = (nonzero(&v), Narrow::new(&design));
        let expected = picked(&narrow.times(&v), &kept);
        narrow.retain(&kept);
        assert_close(&narrow.times(&values), &expected, 1e-5);
    }
}
