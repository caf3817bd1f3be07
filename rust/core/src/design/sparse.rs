//! Compressed sparse columns, and products with any list of such columns.

use std::borrow::Cow;
use std::ops::Range;

use ndarray::{ArrayView2, s};

use crate::linalg::{Matrix, Trip, added, by_slabs, gram, simd, take_roots};
use crate::{Error, Result, runtime};

/// The price of an indexed operation, in dense ones.
pub const INDEXED_COST: f64 = 8.0;

#[derive(Clone)]
pub struct Sparse<'a> {
    rows: usize,
    starts: Cow<'a, [usize]>,
    indices: Cow<'a, [u32]>,
    values: Cow<'a, [f64]>,
}

/// One column: `values`, at the rows `indices`.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub indices: &'a [u32],
    pub values: &'a [f64],
}

impl<'a> Column<'a> {
    #[inline(always)]
    pub fn entries(self) -> impl Iterator<Item = (usize, f64)> + 'a {
        self.indices.iter().zip(self.values).map(|(&i, &x)| (i as usize, x))
    }

    /// The entries in the given rows, counted from the first of those.
    #[inline(always)]
    pub fn within(self, rows: Range<usize>) -> impl Iterator<Item = (usize, f64)> + 'a {
        let from = self.indices.partition_point(|&i| (i as usize) < rows.start);
        let rest = Self { indices: &self.indices[from..], values: &self.values[from..] }.entries();
        rest.take_while(move |&(i, _)| i < rows.end).map(move |(i, x)| (i - rows.start, x))
    }

    #[inline(always)]
    pub fn dot(self, v: &[f64]) -> f64 {
        // Four running sums hide the latency of the additions.
        let (indices, values) = (self.indices.as_chunks::<4>(), self.values.as_chunks::<4>());
        let mut sums = [0.0; 4];
        for (i, x) in indices.0.iter().zip(values.0) {
            (0..4).for_each(|l| sums[l] += x[l] * v[i[l] as usize]);
        }
        let rest = Self { indices: indices.1, values: values.1 }.entries();
        rest.fold((sums[0] + sums[1]) + (sums[2] + sums[3]), |sum, (i, x)| sum + x * v[i])
    }

    /// The weighted sums of `x - centre` and of its square, given the weights' `total`.
    pub(super) fn sums_about(self, centre: f64, weights: &[f64], total: f64) -> (f64, f64) {
        let (mut first, mut second, mut covered) = (0.0, 0.0, 0.0);
        for (i, x) in self.entries() {
            let weighted = weights[i] * (x - centre);
            first += weighted;
            second += weighted * (x - centre);
            covered += weights[i];
        }
        // Both weights are summed in row order, so this is exactly zero for a full column.
        let empty = total - covered;
        (first - empty * centre, second + empty * centre * centre)
    }

    #[inline(always)]
    pub fn add_to(self, a: f64, y: &mut [f64]) {
        self.entries().for_each(|(i, x)| y[i] += a * x);
    }
}

impl<'a> Sparse<'a> {
    /// Borrows the arrays of a matrix whose row indices strictly increase down each column.
    pub fn new(
        rows: usize,
        starts: &'a [usize],
        indices: &'a [u32],
        values: &'a [f64],
    ) -> Result<Self> {
        let spans = starts.first() == Some(&0)
            && starts.is_sorted()
            && starts[starts.len() - 1] <= indices.len();
        let valid = spans && indices.len() == values.len() && {
            // An index may fail to exceed the one before only where a column starts.
            let used = &indices[..starts[starts.len() - 1]];
            let (top, falls) = simd!((
                used.iter().fold(0, |top, &i| top.max(i)),
                used.iter().zip(&used[used.len().min(1)..]).filter(|(a, b)| a >= b).count(),
            ));
            let inner = starts.windows(2).filter(|span| 0 < span[0] && span[0] < span[1]);
            let allowed = inner.filter(|span| used[span[0] - 1] >= used[span[0]]).count();
            falls == allowed && (used.is_empty() || (top as usize) < rows)
        };
        if !valid {
            return Err(Error::Invalid(
                "the sparse matrix has indices out of range or order".into(),
            ));
        }
        Ok(Self { rows, starts: starts.into(), indices: indices.into(), values: values.into() })
    }

    /// An owned matrix without columns.
    pub fn empty(rows: usize) -> Self {
        Self { rows, starts: vec![0].into(), indices: vec![].into(), values: vec![].into() }
    }

    /// Appends a column from its entries, in increasing order of row.
    pub fn push(&mut self, entries: impl Iterator<Item = (usize, f64)>) {
        let (indices, values) = (self.indices.to_mut(), self.values.to_mut());
        for (i, x) in entries {
            indices.push(i as u32);
            values.push(x);
        }
        self.starts.to_mut().push(values.len());
    }

    /// Appends `scale` times a column.
    pub(super) fn push_scaled(&mut self, column: Column, scale: f64) {
        self.indices.to_mut().extend_from_slice(column.indices);
        self.values.to_mut().extend(column.values.iter().map(|x| scale * x));
        self.starts.to_mut().push(self.values.len());
    }

    /// Keeps the first `cols` columns.
    pub(super) fn truncate(&mut self, cols: usize) {
        self.starts.to_mut().truncate(cols + 1);
        self.indices.to_mut().truncate(self.starts[cols]);
        self.values.to_mut().truncate(self.starts[cols]);
    }

    /// The column starts, row indices and values.
    pub fn into_parts(self) -> (Vec<usize>, Vec<u32>, Vec<f64>) {
        (self.starts.into_owned(), self.indices.into_owned(), self.values.into_owned())
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn entries(&self) -> usize {
        self.values.len()
    }

    pub(super) fn borrowed(&self) -> Sparse<'_> {
        let (starts, indices, values) = (&*self.starts, &*self.indices, &*self.values);
        Sparse {
            rows: self.rows,
            starts: starts.into(),
            indices: indices.into(),
            values: values.into(),
        }
    }

    #[inline(always)]
    pub fn column(&self, j: usize) -> Column<'_> {
        let span = self.starts[j]..self.starts[j + 1];
        Column { indices: &self.indices[span.clone()], values: &self.values[span] }
    }

    pub(super) fn subset(&self, rows: &[usize], cols: &[usize]) -> Sparse<'static> {
        let mut position = vec![u32::MAX; self.rows];
        rows.iter().enumerate().for_each(|(k, &i)| position[i] = k as u32);
        let mut subset = Sparse::empty(rows.len());
        for &j in cols {
            let kept = self.column(j).entries().filter(|&(i, _)| position[i] != u32::MAX);
            subset.push(kept.map(|(i, x)| (position[i] as usize, x)));
        }
        subset
    }

    pub(super) fn sums_about(&self, centre: &[f64], weights: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let total = weights.iter().sum();
        self.by_column(|j| self.column(j).sums_about(centre[j], weights, total))
    }

    /// The mean and variance of each column, under weights that sum to one.
    pub(super) fn spread(&self, weights: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let total = weights.iter().sum();
        self.by_column(|j| {
            let (mean, square) = self.column(j).sums_about(0.0, weights, total);
            // A column that is mostly zero is near enough to its mean for one pass.
            if 2.0 * mean * mean <= square {
                return (mean, square - mean * mean);
            }
            let (first, second) = self.column(j).sums_about(mean, weights, total);
            (mean + first, second - first * first)
        })
    }

    fn by_column(&self, sums: impl Fn(usize) -> (f64, f64) + Sync) -> (Vec<f64>, Vec<f64>) {
        let work = INDEXED_COST * self.entries() as f64;
        runtime::tabulate(self.cols(), work, || (), |(), j| sums(j)).into_iter().unzip()
    }
}

/// About how many operations a product takes, judged by a sample of the columns.
fn cost<'a>(count: usize, column: impl Fn(usize) -> Column<'a>) -> f64 {
    let step = 1 + count / 512;
    let sampled: usize = (0..count).step_by(step).map(|j| 2 + column(j).values.len()).sum();
    INDEXED_COST * (step * sampled) as f64
}

/// `X'V` for the `count` columns that `column` gives.
pub fn scores<'a>(count: usize, column: impl Fn(usize) -> Column<'a> + Sync, v: &Matrix) -> Matrix {
    const WIDTH: usize = 8;
    let size = runtime::task_len(count, cost(count, &column));
    let mut out = Matrix::zeros(count, v.cols());
    for group in runtime::blocks(0..v.cols(), WIDTH) {
        if group.len() == 1 {
            let (v, out) = (v.col(group.start), out.col_mut(group.start));
            runtime::map(out.chunks_mut(size).enumerate(), |(task, out)| {
                out.iter_mut().zip(task * size..).for_each(|(to, j)| *to = column(j).dot(v));
            });
            continue;
        }
        // With the vectors interleaved, one index fetches a whole register of them.
        let lanes: [&[f64]; WIDTH] =
            std::array::from_fn(|k| v.col((group.start + k).min(group.end - 1)));
        let interleaved: Vec<[f64; WIDTH]> =
            (0..v.rows()).map(|i| lanes.map(|lane| lane[i])).collect();
        let mut sums = vec![[0.0; WIDTH]; count];
        runtime::map(sums.chunks_mut(size).enumerate(), |(task, sums)| {
            simd!(for (to, j) in sums.iter_mut().zip(task * size..) {
                let mut sum = [0.0; WIDTH];
                for (i, x) in column(j).entries() {
                    for (sum, v) in sum.iter_mut().zip(&interleaved[i]) {
                        *sum += x * v;
                    }
                }
                *to = sum;
            });
        });
        for (k, target) in group.enumerate() {
            out.col_mut(target).iter_mut().zip(&sums).for_each(|(to, sum)| *to = sum[k]);
        }
    }
    out
}

/// `X B` for as many columns as `b` has rows.
pub fn combine<'a>(
    rows: usize,
    column: impl Fn(usize) -> Column<'a> + Sync,
    b: ArrayView2<f64>,
) -> Matrix {
    let mut out = Matrix::zeros(rows, b.ncols());
    runtime::map(out.columns_mut().enumerate(), |(k, out)| {
        for (j, &coef) in b.column(k).iter().enumerate().filter(|(_, coef)| **coef != 0.0) {
            column(j).add_to(coef, out);
        }
    });
    out
}

/// As [`crate::linalg::trip_by_columns`].
pub fn trip<'a>(
    (rows, count): (usize, usize),
    column: impl Fn(usize) -> Column<'a> + Sync,
    (used, values): (&[usize], &[f64]),
    wanted: impl Fn(usize) -> usize + Sync,
    turn: impl Fn(usize, &mut [f64]) -> f64 + Sync,
) -> Trip {
    let mut v = combine_one(rows, values, |m| column(used[m]));
    let sum = by_slabs(&mut v, 16, &turn).into_iter().sum();
    let v = Matrix::from_vec(rows, 1, v);
    let scores = scores(count, |m| column(wanted(m)), &v);
    (v.into_vec(), scores.into_vec(), sum)
}

/// `X b`. Tasks share out the columns, if those outweigh the rows that each must clear and add.
fn combine_one<'a>(
    rows: usize,
    b: &[f64],
    column: impl Fn(usize) -> Column<'a> + Sync,
) -> Vec<f64> {
    let work = cost(b.len(), &column);
    let tasks = (2.0 * work / (INDEXED_COST * rows as f64)).sqrt().max(1.0) as usize;
    let size = runtime::task_len(b.len(), work).max(b.len().div_ceil(1 << tasks.ilog2()));
    let parts = runtime::map(runtime::blocks(0..b.len(), size), |cols| {
        let mut part = vec![0.0; rows];
        cols.for_each(|j| column(j).add_to(b[j], &mut part));
        part
    });
    parts.into_iter().reduce(added).unwrap_or_else(|| vec![0.0; rows])
}

/// `X' diag(weights) X[:, from..]` for `count` columns.
pub fn cross<'a>(
    count: usize,
    column: impl Fn(usize) -> Column<'a> + Sync,
    from: usize,
    weights: &[f64],
) -> Matrix {
    let rows = weights.len();
    if scattered_cost(rows, count, &column, from) <= paneled_cost(rows, count) {
        return scattered_cross(count, column, from, weights);
    }
    let whole = gram((rows, count), false, |start, mut panel| {
        let mut roots = weights[start..start + panel.nrows()].to_vec();
        take_roots(&mut roots);
        for (j, out) in panel.columns_mut().into_iter().enumerate() {
            let out = out.into_slice().expect("the panel is column-major");
            out.fill(0.0);
            column(j).within(start..start + out.len()).for_each(|(i, x)| out[i] = x * roots[i]);
        }
    });
    if from == 0 { whole } else { Matrix::from_view(whole.view().slice_move(s![.., from..])) }
}

/// About how many operations a dense Gram matrix takes, at the pace of those bound by memory.
pub fn paneled_cost(rows: usize, count: usize) -> f64 {
    rows as f64 * (count * (count + 50)) as f64 / 14.0
}

/// The same for [`scattered_cross`].
pub fn scattered_cost<'a>(
    rows: usize,
    count: usize,
    column: impl Fn(usize) -> Column<'a>,
    from: usize,
) -> f64 {
    let entries = |from| (from..count).map(|j| column(j).values.len()).sum::<usize>() as f64;
    14.0 * entries(0) * (2.0 + entries(from) / rows as f64)
}

/// [`cross`] in time proportional to the products that are not zero.
fn scattered_cross<'a>(
    count: usize,
    column: impl Fn(usize) -> Column<'a> + Sync,
    from: usize,
    weights: &[f64],
) -> Matrix {
    // A counting sort puts the entries of the new columns in order of row.
    let mut ends = vec![0usize; weights.len() + 2];
    (from..count).flat_map(|j| column(j).indices).for_each(|&i| ends[i as usize + 2] += 1);
    (2..ends.len()).for_each(|i| ends[i] += ends[i - 1]);
    let mut by_row = vec![(0u32, 0.0); ends[ends.len() - 1] + 1];
    for j in from..count {
        for (i, x) in column(j).entries() {
            by_row[ends[i + 1]] = ((j - from) as u32, x * weights[i]);
            ends[i + 1] += 1;
        }
    }
    let mut out = Matrix::zeros(count - from, count);
    let per_row = 1.0 + by_row.len() as f64 / weights.len() as f64;
    let size = runtime::task_len(count, cost(count, &column) * per_row);
    let tasks = out.as_mut_slice().chunks_mut(size * (count - from).max(1)).enumerate();
    runtime::map(tasks, |(task, out)| {
        for (out, j) in out.chunks_exact_mut(count - from).zip(task * size..) {
            let Column { indices, values } = column(j);
            for (indices, values) in indices.chunks(32).zip(values.chunks(32)) {
                // Loads that wait on no branch overlap, so the rows are fetched before they are used.
                let mut spans = [(0, 0); 32];
                spans
                    .iter_mut()
                    .zip(indices)
                    .for_each(|(span, &i)| *span = (ends[i as usize], ends[i as usize + 1]));
                let touch = |at: usize| by_row[at.min(by_row.len() - 1)].0;
                std::hint::black_box(spans.iter().fold(0, |all, &(start, end)| {
                    all ^ touch(start) ^ touch(start.midpoint(end)) ^ touch(end)
                }));
                for (&(start, end), x) in spans.iter().zip(values) {
                    by_row[start..end].iter().for_each(|&(k, z)| out[k as usize] += x * z);
                }
            }
        }
    });
    if from == 0 { out } else { Matrix::from_view(out.view().t()) }
}
