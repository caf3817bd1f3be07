//! The products of the rows with each other, on which a ridge for wide data rests.

use ndarray::s;

use crate::design::{Design, Standardized};
use crate::linalg::{Matrix, add_gram, add_product, product};
use crate::{Result, runtime};

/// The lower triangle of `A A'`. `A` holds the rooted columns times `scales`, less their part in
/// the orthonormal `basis`, with which their products are `overlap`.
pub fn kernel(
    design: &Standardized,
    scales: &[f64],
    basis: &Matrix,
    overlap: &Matrix,
) -> Result<Matrix> {
    let (stored, rows) = (design.stored(), design.rows());
    let x = match stored {
        Design::Sparse(x)
            if scattered_cost(stored) < (rows * rows) as f64 * scales.len() as f64 =>
        {
            x
        }
        _ => return by_strips(design, scales, basis, overlap),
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

/// What the products cost entry by entry, counted in the operations of a dense matrix product.
pub fn scattered_cost(x: &Design) -> f64 {
    let Design::Sparse(x) = x else { return f64::INFINITY };
    let pairs: f64 = (0..x.cols()).map(|j| (x.column(j).values.len() as f64).powi(2)).sum();
    112.0 * pairs + 560.0 * (x.rows() as f64).powi(2)
}

/// Makes a strip of columns at a time.
fn by_strips(
    design: &Standardized,
    scales: &[f64],
    basis: &Matrix,
    overlap: &Matrix,
) -> Result<Matrix> {
    let rows = design.rows();
    let size = runtime::task_len(scales.len(), (rows * rows * scales.len()) as f64)
        .max(scales.len() / 4)
        .max(rows);
    let parts = runtime::map(runtime::blocks(0..scales.len(), size), |slab| {
        let mut part = Matrix::zeros(rows, rows);
        for cols in runtime::blocks(slab, 256) {
            let mut strip = Matrix::zeros(rows, cols.len());
            design.gather(&cols.clone().collect::<Vec<_>>(), strip.as_mut_slice())?;
            let mut strip = design.projection.rooted(strip);
            add_product(
                strip.view_mut(),
                -1.0,
                basis.view(),
                overlap.view().slice(s![cols.clone(), ..]).t(),
            );
            strip
                .columns_mut()
                .zip(&scales[cols])
                .for_each(|(column, &scale)| crate::linalg::scale(scale, column));
            add_gram(part.view_mut(), strip.view().t());
        }
        Ok(part)
    });
    Ok(Matrix::total(rows, rows, parts.into_iter().collect::<Result<_>>()?))
}
