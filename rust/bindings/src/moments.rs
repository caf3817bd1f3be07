//! Centred cross-products, as a weight, the means and a matrix, each with the outcome last.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use sparsemetrics_core::design::{Design, Moments, Picked};
use sparsemetrics_core::linalg::Matrix;
use sparsemetrics_core::runtime;

use crate::convert::{Grouping, Storage, Vector, to_numpy};
use crate::run::compute;

type Given<'py> = (f64, Vector<'py>, PyReadonlyArray2<'py, f64>);
type Returned<'py> = (f64, Bound<'py, PyArray1<f64>>, Bound<'py, PyArray2<f64>>);

fn returned(py: Python<'_>, moments: Moments) -> Returned<'_> {
    let order = moments.mean.len();
    let cross = Matrix::from_fn(order, order, |i, j| moments.cross[(i, j)]);
    (moments.weight, moments.mean.into_pyarray(py), to_numpy(py, cross))
}

/// The moments of each fold, or None for one without weight.
#[pyfunction]
pub fn moments<'py>(
    py: Python<'py>,
    x: Storage,
    y: Vector,
    weights: Vector,
    folds: Grouping,
    threads: usize,
) -> PyResult<Vec<Option<Returned<'py>>>> {
    let Design::Dense(x) = x.design()? else {
        return Err(PyTypeError::new_err("moments take dense columns"));
    };
    let (y, weights, folds) = (y.as_slice()?, weights.as_slice()?, folds.clusters()?);
    let by_fold =
        compute(py, threads, (x.rows() * x.cols()) as f64 * (8 + x.cols()) as f64, || {
            let mut members = vec![Vec::new(); folds.count];
            (0..y.len())
                .filter(|&i| weights[i] > 0.0)
                .for_each(|i| members[folds.codes[i] as usize].push(i));
            Ok(runtime::map(members, |rows| {
                (!rows.is_empty()).then(|| Moments::new(&x, y, weights, Picked::These(&rows)))
            }))
        })?;
    Ok(by_fold.into_iter().map(|moments| moments.map(|moments| returned(py, moments))).collect())
}

#[pyfunction]
pub fn merge_moments<'py>(py: Python<'py>, a: Given, b: Given) -> Returned<'py> {
    let [a, b] = [a, b].map(|(weight, mean, cross)| Moments {
        weight,
        mean: mean.as_array().to_vec(),
        cross: Matrix::from_view(cross.as_array()),
    });
    returned(py, Moments::pooled(&[&a, &b]))
}
