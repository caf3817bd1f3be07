//! The products of the rows with each other, on which a ridge for wide data rests.

use std::ops::Range;
use std::sync::OnceLock;

use ndarray::s;

use crate::design::{Design, Standardized};
use crate::linalg::{Matrix, add_gram, add_product, product, scale, triangle};
use crate::{Result, runtime};

/// `A A'`, where `A` holds the rooted columns times `scales`, less their part in the orthonormal
/// `basis`, with which their products are `overlap`.
pub struct Kernel<'a> {
    pub design: &'a Standardized<'a>,
    pub scales: &'a [f64],
    pub basis: Matrix,
    pub overlap: &'a Matrix,
}

impl Kernel<'_> {
    /// Only the lower triangle means anything.
    pub fn matrix(&self) -> Result<Matrix> {
        let Self { design, scales, basis, .. } = self;
        let (stored, rows) = (design.stored(), design.rows());
        let x = match stored {
            Design::Sparse(x) if entrywise_cost(stored) < (rows * rows * scales.len()) as f64 => x,
            _ => return self.by_strips(),
        };
        let mut kernel = Matrix::zeros(rows, rows);
        for (j, (scale, inverse)) in scales.iter().zip(&design.scaling.inverse).enumerate() {
            runtime::checkpoint();
            let (column, unit) = (x.column(j), scale * inverse);
            column.entries().for_each(|(i, x)| column.add_to(x * unit * unit, kernel.col_mut(i)));
        }
        // The stored columns are partialled and rooted afterwards, from one side and then the other.
        for _ in 0..2 {
            design.projection.remove_all(&mut kernel)?;
            let mut half = design.projection.rooted(kernel);
            let inside = product(basis.view().t(), half.view());
            add_product(half.view_mut(), -1.0, basis.view(), inside.view());
            kernel = Matrix::from_view(half.view().t());
        }
        Ok(kernel)
    }

    /// A square `L` with `L L' = A A'`, in which small columns are not lost beside large ones.
    pub fn root(&self) -> Result<Matrix> {
        let failure = OnceLock::new();
        let (upper, _) = triangle((self.scales.len(), self.design.rows()), |start, mut panel| {
            match self.strip(start..start + panel.nrows()) {
                Ok(strip) => panel.assign(&strip.view().t()),
                Err(error) => _ = failure.set(error),
            }
        });
        failure.into_inner().map_or_else(|| Ok(Matrix::from_view(upper.view().t())), Err)
    }

    fn by_strips(&self) -> Result<Matrix> {
        let (rows, cols) = (self.design.rows(), self.scales.len());
        let size = runtime::task_len(cols, (rows * rows * cols) as f64).max(cols / 4).max(rows);
        let parts = runtime::map(runtime::blocks(0..cols, size), |slab| {
            let mut part = Matrix::zeros(rows, rows);
            for cols in runtime::blocks(slab, 256) {
                add_gram(part.view_mut(), self.strip(cols)?.view().t());
            }
            Ok(part)
        });
        Ok(Matrix::total(rows, rows, parts.into_iter().collect::<Result<_>>()?))
    }

    /// Some columns of `A`.
    fn strip(&self, cols: Range<usize>) -> Result<Matrix> {
        let mut strip = Matrix::zeros(self.design.rows(), cols.len());
        self.design.gather(&cols.clone().collect::<Vec<_>>(), strip.as_mut_slice())?;
        let mut strip = self.design.projection.rooted(strip);
        let overlap = self.overlap.view().slice_move(s![cols.clone(), ..]);
        add_product(strip.view_mut(), -1.0, self.basis.view(), overlap.t());
        strip.columns_mut().zip(&self.scales[cols]).for_each(|(column, &by)| scale(by, column));
        Ok(strip)
    }
}

/// What the products cost entry by entry, counted in the operations of a dense matrix product.
pub fn entrywise_cost(x: &Design) -> f64 {
    let Design::Sparse(x) = x else { return f64::INFINITY };
    let pairs: f64 = (0..x.cols()).map(|j| (x.column(j).values.len() as f64).powi(2)).sum();
    112.0 * pairs + 560.0 * (x.rows() as f64).powi(2)
}
