//! Dense storage as callers have it: doubles or singles in either order, or columns that lie apart.
//! Loops run along whichever direction is contiguous, and all arithmetic is in doubles.

use std::ops::Range;

use ndarray::{ArrayBase, ArrayView2, Axis, CowRepr, Ix2, ViewRepr, s};

use crate::linalg::{
    Matrix, Number, across_lines, add_columns, along_lines, axpy, product, simd, slabs,
    weighted_sums,
};
use crate::runtime;

/// Each row of a matrix here is one contiguous line.
#[derive(Clone)]
pub(super) enum Lines<'a> {
    /// Naming the element type, which ndarray's aliases do not, lets the lifetime shrink.
    Doubles(ArrayBase<CowRepr<'a, f64>, Ix2, f64>),
    Singles(ArrayBase<ViewRepr<&'a f32>, Ix2, f32>),
    Apart(Vec<&'a [f64]>),
}

#[derive(Clone)]
pub struct Dense<'a> {
    pub(super) lines: Lines<'a>,
    /// Whether the lines are rows. Otherwise they are columns.
    by_rows: bool,
    rows: usize,
    cols: usize,
}

/// Compiles `body` for each kind of storage, with `line(k)` as the `k`th line of `x`.
macro_rules! with_lines {
    ($x:expr, $line:ident => $body:expr) => {
        match &$x.lines {
            $crate::design::dense::Lines::Doubles(lines) => {
                let $line = $crate::design::dense::rows_of(lines.view());
                $body
            }
            $crate::design::dense::Lines::Singles(lines) => {
                let $line = $crate::design::dense::rows_of(lines.view());
                $body
            }
            $crate::design::dense::Lines::Apart(lines) => {
                let $line = |k: usize| lines[k];
                $body
            }
        }
    };
}
pub(super) use with_lines;

#[inline(always)]
pub(super) fn rows_of<'a, T: Sync>(
    view: ArrayView2<'a, T>,
) -> impl Fn(usize) -> &'a [T] + Copy + Sync {
    // Where no gaps lie between the lines, finding one is cheap enough even for short ones.
    let (whole, len) = (view.to_slice(), view.ncols());
    #[inline(always)]
    move |k| match whole {
        Some(whole) => &whole[k * len..][..len],
        None => view.index_axis_move(Axis(0), k).to_slice().expect("lines are contiguous"),
    }
}

impl From<Matrix> for Dense<'static> {
    fn from(matrix: Matrix) -> Self {
        let (rows, cols) = (matrix.rows(), matrix.cols());
        let lines = Lines::Doubles(matrix.into_array().reversed_axes().into());
        Self { lines, by_rows: false, rows, cols }
    }
}

impl<'a> Dense<'a> {
    pub fn new(view: ArrayView2<'a, f64>) -> Self {
        Self::of_view(view, |lines| Lines::Doubles(lines.into()))
    }

    pub fn of_singles(view: ArrayView2<'a, f32>) -> Self {
        Self::of_view(view, Lines::Singles)
    }

    /// There is at least one column, and all have the same length.
    pub fn of_columns(columns: Vec<&'a [f64]>) -> Self {
        let (rows, cols) = (columns[0].len(), columns.len());
        Self { lines: Lines::Apart(columns), by_rows: false, rows, cols }
    }

    /// Borrows `view`, or copies it if neither its rows nor its columns are contiguous.
    fn of_view<T: Number>(
        view: ArrayView2<'a, T>,
        wrap: impl Fn(ArrayView2<'a, T>) -> Lines<'a>,
    ) -> Self {
        let (rows, cols) = view.dim();
        match view.strides() {
            [1, _] => Self { lines: wrap(view.reversed_axes()), by_rows: false, rows, cols },
            [_, 1] if cols > 1 => Self { lines: wrap(view), by_rows: true, rows, cols },
            _ => Dense::from(Matrix::from_fn(rows, cols, |i, j| view[(i, j)].double())),
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    pub(super) fn by_rows(&self) -> bool {
        self.by_rows
    }

    /// Borrows consecutive rows.
    pub(super) fn slab(&self, rows: Range<usize>) -> Dense<'_> {
        let part = if self.by_rows { s![rows.clone(), 0..] } else { s![0.., rows.clone()] };
        let lines = match &self.lines {
            Lines::Doubles(lines) => Lines::Doubles(lines.slice(part).into()),
            Lines::Singles(lines) => Lines::Singles(lines.slice(part)),
            Lines::Apart(lines) => Lines::Apart(lines.iter().map(|x| &x[rows.clone()]).collect()),
        };
        Dense { lines, rows: rows.len(), ..*self }
    }

    /// `X'V`, or if not `transposed`, `X V`. No term is skipped, so NaN and infinity always show.
    pub(super) fn times(&self, v: ArrayView2<f64>, transposed: bool) -> Matrix {
        let along = self.by_rows != transposed;
        let shape = if self.by_rows { (self.rows, self.cols) } else { (self.cols, self.rows) };
        match &self.lines {
            Lines::Doubles(lines) if v.ncols() > 1 => {
                product(if along { lines.view() } else { lines.t() }, v)
            }
            // So many vectors repay a copy, where it is small.
            _ if v.ncols() >= 32 && self.rows * self.cols <= 1 << 23 => {
                let [rows, cols] = [self.rows, self.cols].map(|len| (0..len).collect::<Vec<_>>());
                self.subset(&rows, &cols).times(v, transposed)
            }
            _ if along => with_lines!(self, line => along_lines(shape, line, v)),
            _ => with_lines!(self, line => across_lines(shape, line, v)),
        }
    }

    pub(super) fn subset(&self, rows: &[usize], cols: &[usize]) -> Dense<'static> {
        let (lines, within, len) =
            if self.by_rows { (rows, cols, self.cols) } else { (cols, rows, self.rows) };
        let mut picked: Vec<f64> = Vec::with_capacity(rows.len() * cols.len());
        let whole = within.iter().copied().eq(0..len);
        with_lines!(self, line => for line in lines.iter().map(|&k| line(k)) {
            if whole {
                picked.extend(line.iter().map(|x| x.double()));
            } else {
                picked.extend(within.iter().map(|&i| line[i].double()));
            }
        });
        let picked = Dense::from(Matrix::from_vec(within.len(), lines.len(), picked));
        Dense { by_rows: self.by_rows, rows: rows.len(), cols: cols.len(), ..picked }
    }

    /// The column means over a few weighted rows.
    pub(super) fn rough_means(&self, landmarks: &[(usize, f64)]) -> Vec<f64> {
        let mut means = vec![0.0; self.cols];
        with_lines!(self, line => if self.by_rows {
            add_columns(landmarks.len(), |k| (landmarks[k].1, line(landmarks[k].0)), &mut means);
        } else {
            let mean = |_: &mut (), j| landmarks.iter().map(|&(i, share)| share * line(j)[i].double()).sum();
            means = runtime::tabulate(self.cols, (32 * self.cols * landmarks.len()) as f64, || (), mean);
        });
        means
    }

    pub(super) fn sums_about(&self, centre: &[f64], weights: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let Self { rows, cols, .. } = *self;
        let work = 4.0 * (rows * cols) as f64;
        if !self.by_rows {
            let sums = |_: &mut (), j| with_lines!(self, line => weighted_sums(line(j), centre[j], weights));
            return runtime::tabulate(cols, work, || (), sums).into_iter().unzip();
        }
        let slabs = runtime::blocks(0..rows, runtime::task_len(rows, work).max(64));
        let parts = runtime::map(
            slabs,
            |slab| with_lines!(self, line => row_sums(line, slab, &centre[..cols], weights)),
        );
        let (mut first, mut second) = (vec![0.0; cols], vec![0.0; cols]);
        for part in parts {
            axpy(1.0, &part.0, &mut first);
            axpy(1.0, &part.1, &mut second);
        }
        (first, second)
    }

    /// Writes the columns `cols` one after another into `out`.
    pub(super) fn gather(&self, cols: &[usize], out: &mut [f64]) {
        let (rows, work) = (self.rows.max(1), 16.0 * out.len() as f64);
        if !self.by_rows {
            let size = runtime::task_len(cols.len(), work);
            runtime::map(cols.chunks(size).zip(out.chunks_mut(size * rows)), |(cols, out)| {
                with_lines!(self, line => for (&j, out) in cols.iter().zip(out.chunks_exact_mut(rows)) {
                    out.iter_mut().zip(line(j)).for_each(|(to, x)| *to = x.double());
                });
            });
            return;
        }
        // Tasks share out the longer side, so that the rows of tall data are read only once.
        let (height, width) = match rows > cols.len() {
            true => (runtime::task_len(rows, work).next_multiple_of(8), cols.len().max(1)),
            false => (rows, runtime::task_len(cols.len(), work).next_multiple_of(8)),
        };
        let strips = cols.chunks(width).zip(out.chunks_mut(width * rows));
        let tasks = strips.flat_map(|(cols, out)| {
            slabs(out, rows, height).into_iter().map(move |(slab, pieces)| (slab, cols, pieces))
        });
        runtime::map(tasks.collect::<Vec<_>>(), |(slab, cols, mut pieces)| {
            with_lines!(self, line => transpose(line, slab, cols, &mut pieces));
        });
    }
}

/// By column, the weighted sums of `x - centre` and of its square over a slab of rows.
fn row_sums<'a, T: Number>(
    line: impl Fn(usize) -> &'a [T],
    slab: Range<usize>,
    centre: &[f64],
    weights: &[f64],
) -> (Vec<f64>, Vec<f64>) {
    let cols = centre.len();
    let (mut first, mut second) = (vec![0.0; cols], vec![0.0; cols]);
    simd!(for block in runtime::blocks(slab, 4) {
        // Four rows share each visit to the sums. Past the last row, the weight is zero.
        let row = |k: usize| block.start + k.min(block.len() - 1);
        let lines = [0, 1, 2, 3].map(|k| &line(row(k))[..cols]);
        let weights = [0, 1, 2, 3].map(|k| if k < block.len() { weights[row(k)] } else { 0.0 });
        for (j, ((first, second), centre)) in
            first.iter_mut().zip(&mut second).zip(centre).enumerate()
        {
            let (mut sum, mut square) = (*first, *second);
            for (line, weight) in lines.iter().zip(weights) {
                let gap = line[j].double() - centre;
                sum += weight * gap;
                square += weight * gap * gap;
            }
            (*first, *second) = (sum, square);
        }
    });
    (first, second)
}

/// Copies the entries `cols` of a slab of rows into a piece of each column.
fn transpose<'a, T: Number>(
    line: impl Fn(usize) -> &'a [T],
    slab: Range<usize>,
    cols: &[usize],
    pieces: &mut [&mut [f64]],
) {
    // Eight rows at a time fill one cache line of each column.
    for block in runtime::blocks(0..slab.len(), 8) {
        let lines: [&[T]; 8] =
            std::array::from_fn(|k| line((slab.start + block.start + k).min(slab.end - 1)));
        for (&j, piece) in cols.iter().zip(&mut *pieces) {
            let out = &mut piece[block.clone()];
            match out.first_chunk_mut() {
                Some(whole) => *whole = lines.map(|line| line[j].double()),
                None => out.iter_mut().zip(lines).for_each(|(to, line)| *to = line[j].double()),
            }
        }
    }
}
