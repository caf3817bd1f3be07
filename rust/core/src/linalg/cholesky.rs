//! A Cholesky factor `L L' = G` that follows `G` as rows and columns are appended and removed.

use ndarray::{ArrayView2, Axis, s};

use super::kernels::{axpys, dots, simd};
use super::product::{add_serial, solve_lower};
use super::{Matrix, Square, add_product};
use crate::runtime;

/// Columns are factored in multiples of this many at a time.
const BLOCK: usize = 48;

#[derive(Clone, Debug, Default)]
pub struct Cholesky {
    /// Only the lower triangle means anything.
    lower: Square,
}

impl Cholesky {
    /// A column that the earlier ones explain keeps this share of its diagonal as its pivot, so
    /// that the factor always exists. Callers then remove it.
    const PIVOT_FLOOR: f64 = 1e-14;

    /// How many columns to append at once to reach the order `len`.
    pub fn block_at(len: usize) -> usize {
        BLOCK * (len / 256).clamp(1, 4)
    }

    /// Takes a lower triangle as it is. Its diagonal may hold zeros and negative numbers.
    pub(super) fn from_lower(lower: Matrix) -> Self {
        Self { lower: lower.into() }
    }

    /// Factors the matrix of order `len` with the given entries.
    pub fn new(len: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let mut factor = Self::default();
        factor.append(len, entry);
        factor
    }

    /// Factors the columns of `gram` that are independent of the earlier ones, and lists them.
    /// Column `j` counts as dependent if they leave at most `threshold[j]` of its norm.
    pub fn of_independent(gram: ArrayView2<f64>, threshold: &[f64]) -> (Self, Vec<usize>) {
        let (mut factor, mut kept) = (Self::default(), Vec::new());
        for block in runtime::blocks(0..gram.nrows(), BLOCK) {
            let mut position = kept.len();
            kept.extend(block.filter(|&j| gram[(j, j)].sqrt() > threshold[j]));
            factor.append(kept.len() - position, |i, j| gram[(kept[i], kept[j])]);
            while position < kept.len() {
                if factor.diagonal(position) > threshold[kept[position]] {
                    position += 1;
                } else {
                    factor.remove(position);
                    kept.remove(position);
                }
            }
        }
        (factor, kept)
    }

    pub fn len(&self) -> usize {
        self.lower.len()
    }

    pub fn is_empty(&self) -> bool {
        self.lower.is_empty()
    }

    /// Keeps the first `len` columns.
    pub fn truncate(&mut self, len: usize) {
        self.lower.resize(len);
    }

    /// If the earlier columns explain column `j`, whose diagonal in `G` is `square`, up to rounding:
    /// its coefficients on them.
    pub fn dependence(&self, j: usize, square: f64) -> Option<Vec<f64>> {
        let left = self.diagonal(j).powi(2) / square;
        if left > 1e-6 {
            return None;
        }
        let slopes = self.slopes(j);
        let real =
            left > 64.0 * f64::EPSILON * (1.0 + super::dot(&slopes, &slopes)) && square > 0.0;
        (!real).then_some(slopes)
    }

    /// The norm of column `j` that the earlier columns leave unexplained.
    pub fn diagonal(&self, j: usize) -> f64 {
        self.lower.col(j)[j].abs()
    }

    /// `L`, with zeros above the diagonal.
    pub fn to_lower(&self) -> Matrix {
        let entry = |i, j| if i >= j { self.lower.col(j)[i] } else { 0.0 };
        Matrix::from_fn(self.len(), self.len(), entry)
    }

    /// Appends `count` columns. `entry(i, j)` is asked for `i <= j` and new `j`, down columns.
    pub fn append(&mut self, count: usize, entry: impl Fn(usize, usize) -> f64) {
        for block in
            runtime::blocks(self.len()..self.len() + count, Self::block_at(self.len() + count))
        {
            runtime::checkpoint();
            let (old, width) = (block.start, block.len());
            self.lower.resize(block.end);
            for j in block.clone() {
                let column = &mut self.lower.col_mut(j)[j..];
                column.iter_mut().zip(j..).for_each(|(to, i)| *to = entry(j, i));
            }
            if old > 0 {
                self.border(old, Matrix::from_fn(old, width, |i, k| entry(i, old + k)));
            }
            for (k, j) in block.enumerate() {
                let (earlier, column) = self.lower.split_mut(j);
                let (earlier, column) = (|i: usize| &earlier(old + i)[j..], &mut column[j..]);
                let floor = (Self::PIVOT_FLOOR * entry(j, j)).max(f64::MIN_POSITIVE);
                super::add_columns(k, |i| (-earlier(i)[0], earlier(i)), column);
                if column[0].is_nan() || column[0] < floor {
                    // All that is left of it is rounding error, which dividing would blow up.
                    column.fill(0.0);
                    column[0] = floor;
                }
                let inverse = column[0].sqrt().recip();
                column.iter_mut().for_each(|x| *x *= inverse);
            }
        }
    }

    /// Fills the rows from `old` on of the first `old` columns, given the entries of `G` there as
    /// `border`, and takes what those columns explain from the corner beside them.
    fn border(&mut self, old: usize, mut border: Matrix) {
        let width = border.cols();
        if width <= 2 || old * width < 256 {
            for k in 0..width {
                self.forward(border.col_mut(k));
                for i in 0..=k {
                    self.lower.col_mut(old + i)[old + k] -=
                        super::dot(border.col(i), border.col(k));
                }
            }
        } else {
            solve_lower(self.lower.view().slice(s![..old, ..old]), border.view_mut());
            let corner = self.lower.view_mut().slice_move(s![old.., old..]);
            add_product(corner, -1.0, border.view().t(), border.view());
        }
        for j in 0..old {
            let row = self.lower.col_mut(j)[old..].iter_mut().enumerate();
            row.for_each(|(k, to)| *to = border[(j, k)]);
        }
    }

    /// Removes row and column `gone` of `G`, and restores the triangle by Givens rotations.
    pub fn remove(&mut self, gone: usize) {
        let len = self.len();
        for j in 0..=gone {
            self.lower.col_mut(j).copy_within(gone + 1.., gone);
        }
        // Column j is already moved up one row, and its right neighbour is moved as it is rotated.
        simd!(for j in gone..len - 1 {
            let (left, right) = self.lower.neighbours_mut(j);
            right.copy_within(j + 1.., j);
            let (left, right) = (&mut left[j..len - 1], &mut right[j..len - 1]);
            let radius = (left[0] * left[0] + right[0] * right[0]).sqrt();
            if radius > 0.0 {
                let (cos, sin) = (left[0] / radius, right[0] / radius);
                for (x, y) in left.iter_mut().zip(right) {
                    (*x, *y) = (cos * *x + sin * *y, cos * *y - sin * *x);
                }
            }
        });
        self.lower.resize(len - 1);
    }

    /// Overwrites `x` with `G⁻¹ x`.
    pub fn solve(&self, x: &mut [f64]) {
        self.forward(x);
        self.backward(x);
    }

    /// Overwrites `x` with `L⁻¹ x`, for the leading block of `L` that matches its length.
    pub fn forward(&self, x: &mut [f64]) {
        let body = x.len() - x.len() % 4;
        simd!({
            for start in (0..body).step_by(4) {
                let (head, rest) =
                    x[start..].split_first_chunk_mut::<4>().expect("the block is whole");
                let ([a, b, c, d], below) = self.block(start);
                head[0] *= a[0].recip();
                head[1] = (head[1] - a[1] * head[0]) * b[1].recip();
                head[2] = (head[2] - a[2] * head[0] - b[2] * head[1]) * c[2].recip();
                head[3] =
                    (head[3] - a[3] * head[0] - b[3] * head[1] - c[3] * head[2]) * d[3].recip();
                axpys::<4, 4>(below, [-head[0], -head[1], -head[2], -head[3]], rest);
            }
            for j in body..x.len() {
                let column = self.lower.col(j);
                x[j] /= column[j];
                (j + 1..x.len()).for_each(|i| x[i] -= column[i] * x[j]);
            }
        });
    }

    /// Overwrites `x` with `L'⁻¹ x`, for the leading block of `L` that matches its length.
    pub fn backward(&self, x: &mut [f64]) {
        // The odd columns come first here, so that every long product is over whole blocks.
        let odd = x.len() % 4;
        simd!({
            for start in (odd..x.len()).step_by(4).rev() {
                let (head, rest) =
                    x[start..].split_first_chunk_mut::<4>().expect("the block is whole");
                let ([a, b, c, d], below) = self.block(start);
                let known = dots(below, rest);
                head[3] = (head[3] - known[3]) * d[3].recip();
                head[2] = (head[2] - known[2] - c[3] * head[3]) * c[2].recip();
                head[1] = (head[1] - known[1] - b[3] * head[3] - b[2] * head[2]) * b[1].recip();
                head[0] = (head[0] - known[0] - a[3] * head[3] - a[2] * head[2] - a[1] * head[1])
                    * a[0].recip();
            }
            for j in (0..odd).rev() {
                let column = self.lower.col(j);
                x[j] = (x[j] - dots([&column[j + 1..]], &x[j + 1..])[0]) / column[j];
            }
        });
    }

    /// The coefficients of column `j` on the earlier ones.
    pub(super) fn slopes(&self, j: usize) -> Vec<f64> {
        let mut slopes: Vec<f64> = (0..j).map(|k| self.lower.col(k)[j]).collect();
        self.backward(&mut slopes);
        slopes
    }

    /// Overwrites the tall matrix `a` with `a L'⁻¹`, a few rows at a time while they are in cache.
    pub fn divide(&self, a: &mut Matrix) {
        const STRIP: usize = 16;
        let (len, lower) = (self.len(), self.lower.view());
        let size = runtime::task_len(a.rows(), (a.rows() * len * (len + 16)) as f64 / 2.0);
        runtime::map(a.slabs_mut(size.next_multiple_of(8)), |(slab, mut columns)| {
            let mut part = Matrix::zeros(0, len);
            for rows in runtime::blocks(0..slab.len(), 264) {
                runtime::checkpoint();
                if part.rows() != rows.len() {
                    part = Matrix::zeros(rows.len(), len);
                }
                for (to, from) in part.columns_mut().zip(&columns) {
                    to.copy_from_slice(&from[rows.clone()]);
                }
                for strip in runtime::blocks(0..len, STRIP) {
                    let (done, rest) = part.view_mut().split_at(Axis(1), strip.start);
                    let links = lower.slice(s![strip.clone(), ..strip.start]);
                    add_serial(
                        rest.slice_move(s![.., ..strip.len()]),
                        -1.0,
                        done.view(),
                        links.t(),
                    );
                    for j in strip.clone() {
                        let (done, rest) = part.as_mut_slice().split_at_mut(j * rows.len());
                        let column = &mut rest[..rows.len()];
                        let term = |k: usize| (-lower[(j, k)], &done[k * rows.len()..]);
                        super::add_columns(j - strip.start, |k| term(strip.start + k), column);
                        super::scale(lower[(j, j)].recip(), column);
                        columns[j][rows.clone()].copy_from_slice(column);
                    }
                }
            }
        });
    }

    /// Overwrites `rhs` with `L⁻¹ rhs`.
    fn forward_many(&self, rhs: ndarray::ArrayViewMut2<f64>) {
        solve_lower(self.lower.view(), rhs);
    }

    /// Overwrites `rhs` with `L'⁻¹ rhs`. Read backwards, that triangle is a lower one.
    pub fn backward_many(&self, rhs: ndarray::ArrayViewMut2<f64>) {
        solve_lower(self.lower.view().t().slice(s![..;-1, ..;-1]), rhs.slice_move(s![..;-1, ..]));
    }

    /// `L⁻¹`
    pub fn inverse_lower(&self) -> Matrix {
        let mut inverse = Matrix::from_fn(self.len(), self.len(), |i, j| f64::from(i == j));
        self.forward_many(inverse.view_mut());
        inverse
    }

    /// The four columns from `start`: their block on the diagonal, and what lies below it.
    #[inline(always)]
    fn block(&self, start: usize) -> ([&[f64; 4]; 4], [&[f64]; 4]) {
        let part = |k: usize| {
            self.lower.col(start + k)[start..].split_first_chunk().expect("the block is whole")
        };
        let (a, b, c, d) = (part(0), part(1), part(2), part(3));
        ([a.0, b.0, c.0, d.0], [a.1, b.1, c.1, d.1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::product;
    use crate::testing::{assert_close, normal_matrix};

    #[test]
    fn solves_after_any_mix_of_appends_and_removals() {
        let x = normal_matrix(300, 130, 0);
        let gram = product(x.view().t(), x.view());
        let (mut factor, mut held, mut next) = (Cholesky::default(), Vec::new(), 0);
        for (count, gone) in [(1, 0), (2, 1), (7, 0), (60, 33), (1, 66), (3, 5), (56, 100)] {
            held.extend(next..next + count);
            next += count;
            factor.append(count, |i, j| gram[(held[i], held[j])]);
            factor.remove(gone);
            held.remove(gone);
            let truth = &x.col(0)[..held.len()];
            let row = |&i: &usize| held.iter().zip(truth).map(|(&j, b)| gram[(i, j)] * b).sum();
            let mut solved: Vec<f64> = held.iter().map(row).collect();
            factor.solve(&mut solved);
            assert_close(&solved, truth, 1e-11);
        }
    }

    #[test]
    fn the_later_of_dependent_columns_is_dropped() {
        let mut x = normal_matrix(80, 60, 1);
        for i in 0..80 {
            x[(i, 2)] = x[(i, 0)] + x[(i, 1)];
            x[(i, 7)] = 0.0;
            x[(i, 55)] = 3.0 * x[(i, 20)];
        }
        let gram = product(x.view().t(), x.view());
        let (_, kept) = Cholesky::of_independent(gram.view(), &[1e-4; 60]);
        assert!(kept.into_iter().eq((0..60).filter(|j| ![2, 7, 55].contains(j))));
    }
}
