//! Matrix products and decompositions by faer, cut into tasks for our own pool.

use faer::linalg::matmul::{self, triangular::BlockStructure};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Accum, MatMut, MatRef, Par, Side};
use ndarray::{ArrayView2, ArrayViewMut2, Axis, ShapeBuilder, s};

use super::{Matrix, simd};
use crate::runtime::{self, task_len};
use crate::{Error, Result};

/// Gram matrices are cut into square tiles no larger than this.
const TILE: usize = 256;

#[allow(unsafe_code)]
fn as_faer(view: ArrayView2<'_, f64>) -> MatRef<'_, f64> {
    let ((rows, cols), strides) = (view.dim(), view.strides());
    // SAFETY: the view lends exactly these elements, initialised, for the same lifetime.
    unsafe { MatRef::from_raw_parts(view.as_ptr(), rows, cols, strides[0], strides[1]) }
}

#[allow(unsafe_code)]
fn as_faer_mut(mut view: ArrayViewMut2<'_, f64>) -> MatMut<'_, f64> {
    let ((rows, cols), down, across) = (view.dim(), view.strides()[0], view.strides()[1]);
    // SAFETY: as above, and a mutable view, which is consumed, never aliases its elements.
    unsafe { MatMut::from_raw_parts_mut(view.as_mut_ptr(), rows, cols, down, across) }
}

pub(super) fn add_serial(
    out: ArrayViewMut2<f64>,
    alpha: f64,
    a: ArrayView2<f64>,
    b: ArrayView2<f64>,
) {
    matmul::matmul(as_faer_mut(out), Accum::Add, as_faer(a), as_faer(b), alpha, Par::Seq);
}

/// `out += alpha a b`
pub fn add_product(
    mut out: ArrayViewMut2<f64>,
    alpha: f64,
    a: ArrayView2<f64>,
    b: ArrayView2<f64>,
) {
    let ((rows, cols), depth) = (out.dim(), a.ncols());
    if rows == 0 || cols == 0 || depth == 0 {
        return;
    }
    // A thin product is bound by memory, at the price of about four columns.
    let work = rows.max(4) as f64 * cols.max(4) as f64 * depth as f64;
    if depth > 8 * rows.max(cols) {
        let parts = runtime::map(runtime::split(depth, work), |k| {
            let mut part = Matrix::zeros(rows, cols);
            add_serial(part.view_mut(), alpha, a.slice(s![.., k.clone()]), b.slice(s![k, ..]));
            part
        });
        parts.iter().for_each(|part| out += &part.view());
    } else if rows >= cols {
        let size = task_len(rows, work).next_multiple_of(24);
        let tasks = out.axis_chunks_iter_mut(Axis(0), size).zip(a.axis_chunks_iter(Axis(0), size));
        runtime::map(tasks, |(out, a)| add_serial(out, alpha, a, b));
    } else {
        let size = task_len(cols, work).next_multiple_of(24);
        let tasks = out.axis_chunks_iter_mut(Axis(1), size).zip(b.axis_chunks_iter(Axis(1), size));
        runtime::map(tasks, |(out, b)| add_serial(out, alpha, a, b));
    }
}

/// `a b`
pub fn product(a: ArrayView2<f64>, b: ArrayView2<f64>) -> Matrix {
    let mut out = Matrix::zeros(a.nrows(), b.ncols());
    add_product(out.view_mut(), 1.0, a, b);
    out
}

/// `a' diag(weights) b` for column-major matrices, a few rows at a time while they are in cache.
pub fn weighted_product(a: ArrayView2<f64>, weights: &[f64], b: ArrayView2<f64>) -> Matrix {
    let (rows, shape) = (a.nrows(), (a.ncols(), b.ncols()));
    let slab = task_len(rows, (rows * shape.0 * shape.1.max(4)) as f64).max(rows.div_ceil(8));
    let weigh = |block: std::ops::Range<usize>, buffer: &mut Vec<f64>| {
        buffer.clear();
        simd!(for column in b.columns() {
            let column = &column.to_slice().expect("columns are contiguous")[block.clone()];
            buffer.extend(column.iter().zip(&weights[block.clone()]).map(|(x, w)| x * w));
        });
    };
    // Each slab of rows has sums of its own, which only many rows repay.
    let slab = if rows > 8 * shape.0 { slab } else { rows };
    let parts = runtime::map(runtime::blocks(0..rows, slab), |slab| {
        let (mut part, mut buffer) = (Matrix::zeros(shape.0, shape.1), Vec::new());
        for block in runtime::blocks(slab, 512) {
            weigh(block.clone(), &mut buffer);
            let weighted = ArrayView2::from_shape((block.len(), shape.1).f(), &buffer);
            let left = a.slice(s![block, ..]).reversed_axes();
            add_product(part.view_mut(), 1.0, left, weighted.expect("it fits"));
        }
        part
    });
    Matrix::total(shape.0, shape.1, parts)
}

/// `out = a b` in single precision on this thread, with `a` and `out` by columns and `b` by rows.
pub fn narrow_product(
    out: &mut [f32],
    a: &[f32],
    b: &[f32],
    (rows, depth, cols): (usize, usize, usize),
) {
    let (a, b) = (
        MatRef::from_column_major_slice(a, rows, depth),
        MatRef::from_row_major_slice(b, depth, cols),
    );
    matmul::matmul(
        MatMut::from_column_major_slice_mut(out, rows, cols),
        Accum::Replace,
        a,
        b,
        1.0,
        Par::Seq,
    );
}

/// Adds `a'a` to the lower triangle of `out`.
pub fn add_gram(mut out: ArrayViewMut2<f64>, a: ArrayView2<f64>) {
    let cols = a.ncols();
    if cols == 0 {
        return;
    }
    let size =
        if cols <= TILE { cols } else { cols.div_ceil(cols.div_ceil(TILE)).next_multiple_of(24) };
    let strip = |k: usize| a.slice(s![.., k * size..cols.min((k + 1) * size)]);
    let mut tiles = Vec::new();
    for (j, mut rest) in out.axis_chunks_iter_mut(Axis(1), size).enumerate() {
        for i in 0..cols.div_ceil(size) {
            let height = size.min(rest.nrows());
            let (tile, below) = rest.split_at(Axis(0), height);
            rest = below;
            if i >= j {
                tiles.push((i, j, tile));
            }
        }
    }
    runtime::map(tiles, |(i, j, tile)| {
        let full = BlockStructure::Rectangular;
        let part = if i == j { BlockStructure::TriangularLower } else { full };
        let (left, right) = (as_faer(strip(i)).transpose(), as_faer(strip(j)));
        let tile = as_faer_mut(tile);
        matmul::triangular::matmul(tile, part, Accum::Add, left, full, right, full, 1.0, Par::Seq);
    });
}

/// `a'a` for a matrix `a` that is made a few rows at a time, and so need never exist whole.
///
/// `fill(start, panel)` writes rows from `start` on into `panel`, which is row-major if `by_rows`.
pub fn gram(
    (rows, cols): (usize, usize),
    by_rows: bool,
    fill: impl Fn(usize, ArrayViewMut2<f64>) + Sync,
) -> Matrix {
    // Slabs of rows are shared out, unless each would need large sums of its own. Then tiles are.
    let least = if cols <= TILE { cols } else { 8 * cols };
    let by_slabs = cols <= TILE || (cols <= 3 * TILE && rows >= 4 * least);
    let work = if by_slabs { rows as f64 * (cols * (cols + 16)) as f64 / 2.0 } else { 0.0 };
    let slab = task_len(rows, work).max(rows.div_ceil(64)).max(least.min(rows));
    let height = if by_slabs { (32_768 / cols.max(1)).clamp(256, 2048) } else { 512 };
    let parts = runtime::map(runtime::blocks(0..rows, slab), |slab| {
        let mut part = Matrix::zeros(cols, cols);
        let mut buffer = vec![0.0; height.min(slab.len()) * cols];
        for block in runtime::blocks(slab, height) {
            let shape = (block.len(), cols).set_f(!by_rows);
            let mut panel = ArrayViewMut2::from_shape(shape, &mut buffer).expect("it fits");
            let size = task_len(block.len(), if by_slabs { 0.0 } else { 1.2e6 });
            let pieces = panel.axis_chunks_iter_mut(Axis(0), size).enumerate();
            runtime::map(pieces, |(k, piece)| fill(block.start + k * size, piece));
            add_gram(part.view_mut(), panel.view());
        }
        part
    });
    let mut total = Matrix::total(cols, cols, parts);
    mirror_lower(&mut total);
    total
}

/// `a'a`
pub fn gram_of(a: ArrayView2<f64>) -> Matrix {
    gram(a.dim(), false, copying(a))
}

/// Fills panels with the rows of `a`.
pub(super) fn copying(a: ArrayView2<f64>) -> impl Fn(usize, ArrayViewMut2<f64>) + Sync {
    move |start, mut panel| {
        let rows = a.slice(s![start..start + panel.nrows(), ..]);
        panel
            .columns_mut()
            .into_iter()
            .zip(rows.columns())
            .for_each(|(mut to, from)| to.assign(&from));
    }
}

fn mirror_lower(matrix: &mut Matrix) {
    let cols = matrix.cols();
    for strip in runtime::blocks(0..cols, 16) {
        for i in strip.start + 1..cols {
            for j in strip.start..strip.end.min(i) {
                matrix[(j, i)] = matrix[(i, j)];
            }
        }
    }
}

/// Overwrites `rhs` with `lower`⁻¹ `rhs`.
pub(super) fn solve_lower(lower: ArrayView2<f64>, mut rhs: ArrayViewMut2<f64>) {
    let (order, count) = rhs.dim();
    if order == 0 || count == 0 {
        return;
    }
    // Short strips stay in cache through all the steps of the solve.
    let size = task_len(count, (order * (order + 8) * count) as f64 / 2.0).next_multiple_of(4);
    runtime::map(rhs.axis_chunks_iter_mut(Axis(1), size), |mut part| {
        for strip in part.axis_chunks_iter_mut(Axis(1), 1024) {
            solve_lower_triangular_in_place(as_faer(lower), as_faer_mut(strip), Par::Seq);
        }
    });
}

/// The eigenvalues, in increasing order, and eigenvectors of a symmetric matrix given by its
/// lower triangle.
pub fn symmetric_eigen(matrix: Matrix) -> Result<(Vec<f64>, Matrix)> {
    let order = matrix.rows();
    let decompose = move || {
        let eigen = as_faer(matrix.view()).self_adjoint_eigen(Side::Lower);
        let eigen = eigen.map_err(|_| Error::NotConverged("the eigendecomposition"))?;
        let values = eigen.S().column_vector().iter().copied().collect();
        Ok((values, Matrix::from_fn(order, order, |i, j| eigen.U()[(i, j)])))
    };
    if order < 400 { decompose() } else { runtime::abandonable(decompose) }
}

/// As [`symmetric_eigen`] for `a a'`, which is never formed. The small eigenvalues then keep their
/// digits over twice as many orders of magnitude. `a` must not be wider than it is tall.
pub fn eigen_from_root(a: Matrix) -> Result<(Vec<f64>, Matrix)> {
    let (rows, rank) = (a.rows(), a.cols());
    runtime::abandonable(move || {
        let svd = as_faer(a.view()).thin_svd();
        let svd = svd.map_err(|_| Error::NotConverged("the singular value decomposition"))?;
        let values = (0..rank).rev().map(|k| svd.S()[k].powi(2)).collect();
        Ok((values, Matrix::from_fn(rows, rank, |i, k| svd.U()[(i, rank - 1 - k)])))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, normal_matrix, on_threads};

    #[test]
    fn products_match_ndarray_however_they_are_cut() {
        for (rows, depth, cols) in
            [(3, 4, 5), (900, 300, 7), (7, 300, 900), (9, 40_000, 6), (0, 3, 2)]
        {
            let (a, b) = (normal_matrix(rows, depth, 1), normal_matrix(depth, cols, 2));
            let ours = on_threads(2, || product(a.view(), b.view()));
            let expected = Matrix::from_view(a.view().dot(&b.view()).view());
            assert_close(ours.as_slice(), expected.as_slice(), 1e-12);
            assert_eq!(ours, on_threads(1, || product(a.view(), b.view())));
        }
    }

    #[test]
    fn gram_matches_the_product_in_either_order() {
        for (rows, cols) in [(1, 1), (5000, 30), (700, 300), (9700, 300), (20, 600)] {
            let a = normal_matrix(rows, cols, 3);
            for by_rows in [false, true] {
                let fill = |start: usize, mut panel: ArrayViewMut2<f64>| {
                    let end = start + panel.nrows();
                    panel.assign(&a.view().slice(s![start..end, ..]));
                };
                let ours = on_threads(2, || gram((rows, cols), by_rows, fill));
                assert_close(ours.as_slice(), product(a.view().t(), a.view()).as_slice(), 1e-12);
            }
        }
    }
}
