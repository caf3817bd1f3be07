//! Dense storage in either order. Loops run along whichever direction is contiguous.

use std::ops::Range;

use ndarray::{ArrayBase, ArrayView2, ArrayViewMut2, Axis, CowRepr, Ix2};

use crate::linalg::{Matrix, axpy, simd, weighted_sums};
use crate::runtime;

#[derive(Clone)]
pub struct Dense<'a> {
    /// Every row is contiguous if `by_rows`, and otherwise every column. Naming the element type,
    /// which `CowArray` does not, lets the lifetime shrink.
    values: ArrayBase<CowRepr<'a, f64>, Ix2, f64>,
    by_rows: bool,
}

impl From<Matrix> for Dense<'static> {
    fn from(matrix: Matrix) -> Self {
        Self { values: matrix.into_array().into(), by_rows: false }
    }
}

impl<'a> Dense<'a> {
    /// Borrows `view`, or copies it if neither its rows nor its columns are contiguous.
    pub fn new(view: ArrayView2<'a, f64>) -> Self {
        match view.strides() {
            [1, _] => Self { values: view.into(), by_rows: false },
            [_, 1] => Self { values: view.into(), by_rows: true },
            _ => Self { values: Matrix::from_view(view).into_array().into(), by_rows: false },
        }
    }

    pub fn view(&self) -> ArrayView2<'_, f64> {
        self.values.view()
    }

    pub(super) fn by_rows(&self) -> bool {
        self.by_rows
    }

    /// Row `k` if the rows are contiguous, and otherwise column `k`.
    #[inline(always)]
    pub(super) fn line(&self, k: usize) -> &[f64] {
        let line = if self.by_rows { self.values.row(k) } else { self.values.column(k) };
        line.to_slice().expect("lines are contiguous")
    }

    pub(super) fn rows(&self, rows: Range<usize>) -> Dense<'_> {
        Dense { values: self.values.slice(ndarray::s![rows, ..]).into(), by_rows: self.by_rows }
    }

    pub(super) fn subset(&self, rows: &[usize], cols: &[usize]) -> Dense<'static> {
        let (lines, within) = if self.by_rows { (rows, cols) } else { (cols, rows) };
        let mut picked = Vec::with_capacity(rows.len() * cols.len());
        let whole =
            within.iter().copied().eq(0..self.values.len_of(Axis(usize::from(self.by_rows))));
        for &k in lines {
            let line = self.line(k);
            if whole {
                picked.extend_from_slice(line);
            } else {
                picked.extend(within.iter().map(|&i| line[i]));
            }
        }
        let picked = Matrix::from_vec(within.len(), lines.len(), picked).into_array();
        let values = if self.by_rows { picked.reversed_axes() } else { picked };
        Dense { values: values.into(), by_rows: self.by_rows }
    }

    /// The column means over a few weighted rows.
    pub(super) fn rough_means(&self, landmarks: &[(usize, f64)]) -> Vec<f64> {
        let cols = self.values.ncols();
        if !self.by_rows {
            let mean = |line: &[f64]| landmarks.iter().map(|&(i, share)| share * line[i]).sum();
            return (0..cols).map(|j| mean(self.line(j))).collect();
        }
        let mut means = vec![0.0; cols];
        landmarks.iter().for_each(|&(i, share)| axpy(share, self.line(i), &mut means));
        means
    }

    pub(super) fn sums_about(&self, centre: &[f64], weights: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let ((rows, cols), work) = (self.values.dim(), 4.0 * self.values.len() as f64);
        if !self.by_rows {
            let sums = |_: &mut (), j| weighted_sums(self.line(j), centre[j], weights);
            return runtime::tabulate(cols, work, || (), sums).into_iter().unzip();
        }
        let parts =
            runtime::map(runtime::blocks(0..rows, runtime::task_len(rows, work).max(64)), |slab| {
                let (mut first, mut second) = (vec![0.0; cols], vec![0.0; cols]);
                simd!(for block in runtime::blocks(slab, 4) {
                    // Four rows share each visit to the sums. Past the last row, the weight is zero.
                    let row = |k: usize| block.start + k.min(block.len() - 1);
                    let lines = [0, 1, 2, 3].map(|k| &self.line(row(k))[..cols]);
                    let weights =
                        [0, 1, 2, 3].map(|k| if k < block.len() { weights[row(k)] } else { 0.0 });
                    for (j, ((first, second), centre)) in
                        first.iter_mut().zip(&mut second).zip(&centre[..cols]).enumerate()
                    {
                        let (mut sum, mut square) = (*first, *second);
                        for (line, weight) in lines.iter().zip(weights) {
                            sum += weight * (line[j] - centre);
                            square += weight * (line[j] - centre) * (line[j] - centre);
                        }
                        (*first, *second) = (sum, square);
                    }
                });
                (first, second)
            });
        let (mut first, mut second) = (vec![0.0; cols], vec![0.0; cols]);
        for part in parts {
            axpy(1.0, &part.0, &mut first);
            axpy(1.0, &part.1, &mut second);
        }
        (first, second)
    }

    pub(super) fn gather(&self, cols: &[usize], out: &mut [f64]) {
        let rows = self.values.nrows();
        let size = runtime::task_len(cols.len(), 16.0 * out.len() as f64).next_multiple_of(8);
        runtime::map(cols.chunks(size).zip(out.chunks_mut(size * rows)), |(cols, out)| {
            if !self.by_rows {
                let pairs = cols.iter().zip(out.chunks_exact_mut(rows));
                return pairs.for_each(|(&j, out)| out.copy_from_slice(self.line(j)));
            }
            // Eight rows at a time fill one cache line of each column.
            for block in runtime::blocks(0..rows, 8) {
                let lines: [&[f64]; 8] =
                    std::array::from_fn(|k| self.line((block.start + k).min(rows - 1)));
                for (&j, out) in cols.iter().zip(out.chunks_exact_mut(rows)) {
                    out[block.clone()].iter_mut().zip(lines).for_each(|(to, line)| *to = line[j]);
                }
            }
        });
    }

    /// Writes `root * (x - centre)` for the given rows into `panel`, which has this order.
    pub(super) fn fill_centred(
        &self,
        rows: &[usize],
        roots: &[f64],
        centre: &[f64],
        mut panel: ArrayViewMut2<f64>,
    ) {
        let consecutive = rows[rows.len() - 1] - rows[0] + 1 == rows.len();
        let axis = Axis(usize::from(!self.by_rows));
        simd!(for (k, out) in panel.axis_iter_mut(axis).enumerate() {
            let out = out.into_slice().expect("the panel has the same order");
            if self.by_rows {
                for (to, (x, centre)) in out.iter_mut().zip(self.line(rows[k]).iter().zip(centre)) {
                    *to = roots[k] * (x - centre);
                }
            } else if consecutive {
                for (to, (x, root)) in out.iter_mut().zip(self.line(k)[rows[0]..].iter().zip(roots))
                {
                    *to = root * (x - centre[k]);
                }
            } else {
                let line = self.line(k);
                for (to, (&i, root)) in out.iter_mut().zip(rows.iter().zip(roots)) {
                    *to = root * (line[i] - centre[k]);
                }
            }
        });
    }
}

/// A few of `rows`, with shares that sum to one, whose average is near enough to the mean that
/// sums of squares about it lose no digits. The heaviest row is among them, so that this holds
/// under any weights.
pub(super) fn landmarks(
    rows: impl ExactSizeIterator<Item = usize> + Clone,
    weights: &[f64],
) -> Vec<(usize, f64)> {
    let heavier =
        |best: (usize, f64), i: usize| if weights[i] > best.1 { (i, weights[i]) } else { best };
    let heaviest = [rows.clone().fold((0, -1.0), heavier).0];
    let step = (rows.len() / 64).max(16);
    let picked: Vec<usize> = rows.step_by(step).chain(heaviest).collect();
    let total: f64 = picked.iter().map(|&i| weights[i]).sum();
    picked.into_iter().map(|i| (i, weights[i] / total)).collect()
}
