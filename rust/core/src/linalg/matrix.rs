//! Owned column-major matrices whose columns are plain slices.

use std::ops::{Index, IndexMut, Range};

use ndarray::{Array2, ArrayView2, ArrayViewMut2, ShapeBuilder};

use super::kernels::{added, axpys, dots, simd};
use crate::runtime;

/// A matrix that can gain and lose columns.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix {
    data: Vec<f64>,
    rows: usize,
    cols: usize,
}

impl Matrix {
    pub fn zeros(rows: usize, cols: usize) -> Self {
        Self::from_vec(rows, cols, vec![0.0; rows * cols])
    }

    pub fn from_vec(rows: usize, cols: usize, data: Vec<f64>) -> Self {
        assert_eq!(data.len(), rows * cols);
        Self { data, rows, cols }
    }

    pub fn from_fn(rows: usize, cols: usize, mut entry: impl FnMut(usize, usize) -> f64) -> Self {
        let mut data = Vec::with_capacity(rows * cols);
        for j in 0..cols {
            data.extend((0..rows).map(|i| entry(i, j)));
        }
        Self { data, rows, cols }
    }

    pub fn from_view(view: ArrayView2<f64>) -> Self {
        let mut out = Self::zeros(view.nrows(), view.ncols());
        out.view_mut().assign(&view);
        out
    }

    /// The sum of `parts` in their order, which all have this shape.
    pub fn total(rows: usize, cols: usize, parts: Vec<Self>) -> Self {
        let sum = parts.into_iter().map(Self::into_vec).reduce(added);
        sum.map_or_else(|| Self::zeros(rows, cols), |data| Self::from_vec(rows, cols, data))
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    #[inline(always)]
    pub fn col(&self, j: usize) -> &[f64] {
        &self.data[j * self.rows..][..self.rows]
    }

    #[inline(always)]
    pub fn col_mut(&mut self, j: usize) -> &mut [f64] {
        &mut self.data[j * self.rows..][..self.rows]
    }

    pub fn columns_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        self.data.chunks_exact_mut(self.rows.max(1))
    }

    /// Applies `update` to each column with its number, at about `cost` operations an entry.
    pub fn update_columns(&mut self, cost: usize, update: impl Fn(usize, &mut [f64]) + Sync) {
        update_columns(&mut self.data, self.rows, cost * self.rows * self.cols, update);
    }

    /// See [`slabs`].
    pub fn slabs_mut(&mut self, height: usize) -> Vec<(Range<usize>, Vec<&mut [f64]>)> {
        slabs(&mut self.data, self.rows, height)
    }

    pub fn as_slice(&self) -> &[f64] {
        &self.data
    }

    pub fn as_mut_slice(&mut self) -> &mut [f64] {
        &mut self.data
    }

    pub fn view(&self) -> ArrayView2<'_, f64> {
        ArrayView2::from_shape((self.rows, self.cols).f(), &self.data).expect("the shape fits")
    }

    pub fn view_mut(&mut self) -> ArrayViewMut2<'_, f64> {
        ArrayViewMut2::from_shape((self.rows, self.cols).f(), &mut self.data)
            .expect("the shape fits")
    }

    pub fn into_vec(self) -> Vec<f64> {
        self.data
    }

    pub fn into_array(self) -> Array2<f64> {
        Array2::from_shape_vec((self.rows, self.cols).f(), self.data).expect("the shape fits")
    }

    /// Appends `count` columns of zeros and returns them.
    pub fn grow(&mut self, count: usize) -> &mut [f64] {
        let start = self.data.len();
        self.resize(self.cols + count);
        &mut self.data[start..]
    }

    /// Drops the last columns, or appends columns of zeros.
    pub fn resize(&mut self, cols: usize) {
        self.cols = cols;
        self.data.resize(self.rows * cols, 0.0);
    }

    /// Keeps the first `len` columns, after copying the first of each pair of `moves` onto the second.
    pub fn shrink(&mut self, len: usize, moves: &[(usize, usize)]) {
        moves.iter().for_each(|&(from, to)| self.copy_column(from, to));
        self.resize(len);
    }

    fn copy_column(&mut self, from: usize, to: usize) {
        self.data.copy_within(from * self.rows..(from + 1) * self.rows, to * self.rows);
    }

    /// Keeps only the columns `kept`, which are in increasing order.
    pub fn retain(&mut self, kept: &[usize]) {
        let moves: Vec<_> = kept.iter().copied().zip(0..).filter(|(from, to)| from != to).collect();
        self.shrink(kept.len(), &moves);
    }
}

/// Applies `update` to consecutive columns with their numbers, in parallel, which takes `work`
/// operations. Returns what it gives, in order.
pub fn update_columns<R: Send>(
    columns: &mut [f64],
    rows: usize,
    work: usize,
    update: impl Fn(usize, &mut [f64]) -> R + Sync,
) -> Vec<R> {
    let rows = rows.max(1);
    let size = runtime::task_len(columns.len() / rows, work as f64);
    let parts = runtime::map(columns.chunks_mut(size * rows).enumerate(), |(task, part)| {
        let columns = part.chunks_exact_mut(rows).zip(task * size..);
        columns.map(|(column, j)| update(j, column)).collect::<Vec<R>>()
    });
    parts.into_iter().flatten().collect()
}

/// Cuts consecutive columns into slabs of `height` rows: the rows, and their piece of each column.
pub fn slabs(
    columns: &mut [f64],
    rows: usize,
    height: usize,
) -> Vec<(Range<usize>, Vec<&mut [f64]>)> {
    let mut slabs: Vec<_> =
        runtime::blocks(0..rows, height).map(|slab| (slab, Vec::new())).collect();
    for column in columns.chunks_exact_mut(rows.max(1)) {
        slabs
            .iter_mut()
            .zip(column.chunks_mut(height))
            .for_each(|(slab, piece)| slab.1.push(piece));
    }
    slabs
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;

    #[inline(always)]
    fn index(&self, (i, j): (usize, usize)) -> &f64 {
        &self.col(j)[i]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    #[inline(always)]
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut f64 {
        &mut self.col_mut(j)[i]
    }
}

/// A square matrix that grows in both directions: the leading block of a larger one.
#[derive(Clone, Debug, Default)]
pub struct Square {
    room: Matrix,
    len: usize,
}

impl From<Matrix> for Square {
    fn from(room: Matrix) -> Self {
        assert_eq!(room.rows, room.cols);
        Self { len: room.rows, room }
    }
}

impl Square {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn col(&self, j: usize) -> &[f64] {
        &self.room.col(j)[..self.len]
    }

    #[inline(always)]
    pub fn col_mut(&mut self, j: usize) -> &mut [f64] {
        &mut self.room.col_mut(j)[..self.len]
    }

    /// The columns before `j`, and column `j`.
    #[inline(always)]
    pub fn split_mut<'a>(&'a mut self, j: usize) -> (impl Fn(usize) -> &'a [f64], &'a mut [f64]) {
        let (stride, len) = (self.room.rows, self.len);
        let (before, rest) = self.room.data.split_at_mut(j * stride);
        let before = &*before;
        (move |k: usize| &before[k * stride..][..len], &mut rest[..len])
    }

    /// Columns `j` and `j + 1`.
    #[inline(always)]
    pub fn neighbours_mut(&mut self, j: usize) -> (&mut [f64], &mut [f64]) {
        let stride = self.room.rows;
        let (left, right) = self.room.data[j * stride..].split_at_mut(stride);
        (&mut left[..self.len], &mut right[..self.len])
    }

    pub fn view(&self) -> ArrayView2<'_, f64> {
        self.room.view().slice_move(ndarray::s![..self.len, ..self.len])
    }

    pub fn view_mut(&mut self) -> ArrayViewMut2<'_, f64> {
        self.room.view_mut().slice_move(ndarray::s![..self.len, ..self.len])
    }

    /// The product of a symmetric matrix with `v`, which reads only its lower half.
    pub fn symmetric_product(&self, v: &[f64]) -> Vec<f64> {
        const STRIP: usize = 4;
        let strips = self.len.div_ceil(STRIP);
        let tasks = strips.div_ceil(runtime::task_len(strips, (self.len * self.len) as f64)).min(4);
        let parts = runtime::map(0..tasks, |task| {
            let mut out = vec![0.0; self.len];
            simd!(for strip in runtime::blocks(0..self.len, STRIP).skip(task).step_by(tasks) {
                // The strip's corner goes into the products with the rows, in full.
                let cols = [0, 1, 2, 3].map(|k| (strip.start + k).min(strip.end - 1));
                let sums = dots(cols.map(|j| &self.col(j)[strip.start..]), &v[strip.start..]);
                out[strip.clone()].iter_mut().zip(sums).for_each(|(to, sum)| *to += sum);
                let below = cols.map(|j| &self.col(j)[strip.end..]);
                axpys::<STRIP, 8>(below, cols.map(|j| v[j]), &mut out[strip.end..]);
            });
            out
        });
        parts.into_iter().reduce(added).unwrap_or_default()
    }

    /// Changes the order. New entries are arbitrary.
    pub fn resize(&mut self, len: usize) {
        if len > self.room.rows {
            // An odd number of cache lines keeps the columns from evicting each other.
            let capacity = (len.max(self.room.rows * 2).div_ceil(8) | 1) * 8;
            let mut room = Matrix::zeros(capacity, capacity);
            for j in 0..self.len {
                room.col_mut(j)[..self.len].copy_from_slice(self.col(j));
            }
            self.room = room;
        }
        self.len = len;
    }

    /// Borders a symmetric matrix with `block`: its new columns, in full.
    pub fn extend_symmetric(&mut self, block: &Matrix) {
        let old = self.len;
        self.resize(old + block.cols);
        for k in 0..block.cols {
            self.col_mut(old + k).copy_from_slice(block.col(k));
        }
        self.update_columns(old, old * block.cols, |j, column| {
            column[old..].iter_mut().enumerate().for_each(|(k, entry)| *entry = block[(j, k)]);
        });
    }

    /// As [`Matrix::shrink`], for rows and columns alike.
    pub fn shrink(&mut self, len: usize, moves: &[(usize, usize)]) {
        let stride = self.room.rows;
        for &(from, to) in moves {
            self.room.data.copy_within(from * stride..from * stride + self.len, to * stride);
        }
        self.update_columns(len, len * moves.len(), |_, column| {
            moves.iter().for_each(|&(from, to)| column[to] = column[from]);
        });
        self.len = len;
    }

    /// Applies `update` to the first `count` columns, which touches `entries` scattered entries.
    fn update_columns(
        &mut self,
        count: usize,
        entries: usize,
        update: impl Fn(usize, &mut [f64]) + Sync,
    ) {
        let (stride, len) = (self.room.rows, self.len);
        let columns = &mut self.room.data[..count * stride];
        update_columns(columns, stride, 32 * entries, |j, column| update(j, &mut column[..len]));
    }
}
