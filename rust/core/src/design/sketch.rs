//! A single-precision copy of dense standardised columns, whose products take half the time.
//!
//! Checking a path against every column is most of the work on wide data, and nearly every column
//! passes by a wide margin. The copy settles those, with a rigorous bound on its error. Whatever
//! it cannot settle joins the working set, where all arithmetic is in double precision.

use super::Standardized;
use super::dense::with_lines;
use crate::linalg::{Matrix, Number, narrow_product};
use crate::runtime;

/// Columns in a panel, which is stored row by row so that a product reads it straight through.
const PANEL: usize = 24;
/// With more rows than this the bound on the error would be too wide to be of use.
const MAX_ROWS: usize = 20_000;

pub struct Sketch {
    /// Runs of panels, each the work of one task.
    slabs: Vec<Vec<f32>>,
    slab_cols: usize,
}

impl Sketch {
    /// None unless the columns are dense and many.
    pub fn new(design: &Standardized) -> Option<Self> {
        let (rows, cols) = (design.rows(), design.cols());
        let super::Design::Dense(x) = &design.stored else { return None };
        if rows > MAX_ROWS || cols < 1000 {
            return None;
        }
        let slab_cols = runtime::task_len(cols, 8.0 * (rows * cols) as f64).next_multiple_of(PANEL);
        let slabs = runtime::map(runtime::blocks(0..cols, slab_cols), |slab| {
            let mut panels = vec![0.0; rows * slab.len().next_multiple_of(PANEL)];
            let (offset, inverse) =
                (&design.offset[slab.clone()], &design.scaling.inverse[slab.clone()]);
            let shape = (rows, x.by_rows());
            with_lines!(x, line => narrow(line, shape, slab.start, offset, inverse, &mut panels));
            panels
        });
        Some(Self { slabs, slab_cols })
    }

    /// Sets `out` to `Z'V` for weighted residuals `V`, each entry within `Self::error` of the truth.
    pub fn scores(&self, v: &Matrix, out: &mut Matrix) {
        let (rows, count) = (v.rows(), v.cols());
        let sizes: Vec<f64> =
            (0..count).map(|k| crate::linalg::max_abs(v.col(k)).max(1e-300)).collect();
        let narrowed: Vec<f32> = (0..rows * count)
            .map(|at| (v[(at / count, at % count)] / sizes[at % count]) as f32)
            .collect();
        let tasks = self.slabs.iter().zip(out.slabs_mut(self.slab_cols));
        runtime::map(tasks, |(slab, (_, mut pieces))| {
            let mut products = vec![0.0; PANEL * count];
            for (panel, start) in slab.chunks_exact(PANEL * rows).zip((0..).step_by(PANEL)) {
                narrow_product(&mut products, panel, &narrowed, (PANEL, rows, count));
                for ((piece, products), size) in
                    pieces.iter_mut().zip(products.chunks_exact(PANEL)).zip(&sizes)
                {
                    piece[start..]
                        .iter_mut()
                        .zip(products)
                        .for_each(|(to, &x)| *to = f64::from(x) * size);
                }
            }
        });
    }

    /// A bound on the error of a score for weighted residuals `v`. Each of its terms is rounded at
    /// most once per row and thrice more, and Cauchy-Schwarz bounds their sizes.
    pub fn error(v: &[f64], weights: &[f64]) -> f64 {
        let square: f64 =
            v.iter().zip(weights).filter(|(_, w)| **w > 0.0).map(|(v, w)| v * v / w).sum();
        (v.len() + 4) as f64 * 0.51 * f64::from(f32::EPSILON) * square.sqrt()
    }
}

/// Writes the standardised columns from `first` on into panels.
fn narrow<'a, T: Number>(
    line: impl Fn(usize) -> &'a [T],
    (rows, by_rows): (usize, bool),
    first: usize,
    offset: &[f64],
    inverse: &[f64],
    panels: &mut [f32],
) {
    if !by_rows {
        for (k, (offset, inverse)) in offset.iter().zip(inverse).enumerate() {
            let targets = panels[k / PANEL * PANEL * rows + k % PANEL..].iter_mut().step_by(PANEL);
            targets
                .zip(line(first + k))
                .for_each(|(to, x)| *to = ((x.double() - offset) * inverse) as f32);
        }
        return;
    }
    crate::linalg::simd!(for block in runtime::blocks(0..rows, 8) {
        let lines: Vec<&[T]> = block.clone().map(|i| &line(i)[first..]).collect();
        let columns = offset.chunks(PANEL).zip(inverse.chunks(PANEL)).zip((0..).step_by(PANEL));
        for (panel, ((offset, inverse), start)) in
            panels.chunks_exact_mut(PANEL * rows).zip(columns)
        {
            let targets = panel[block.start * PANEL..].as_chunks_mut::<PANEL>().0;
            for (to, line) in targets.iter_mut().zip(&lines) {
                narrow_row(to, &line[start..], offset, inverse);
            }
        }
    });
}

/// Standardises up to `N` entries of a row, as many as `offset` has.
#[inline(always)]
pub(super) fn narrow_row<const N: usize>(
    to: &mut [f32; N],
    x: &[impl Number],
    offset: &[f64],
    inverse: &[f64],
) {
    let narrow = |l: usize| ((x[l].double() - offset[l]) * inverse[l]) as f32;
    // A length that is known lets the whole row be vectorised.
    if x.len() >= N && offset.len() == N && inverse.len() == N {
        *to = std::array::from_fn(narrow);
    } else {
        (0..offset.len()).for_each(|l| to[l] = narrow(l));
    }
}
