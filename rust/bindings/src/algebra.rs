//! The pieces of least squares: absorbing fixed effects, deciding rank, and sandwiches.

use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::prelude::*;
use sparsemetrics_core::design::{Projection, Standardized, Whitened};
use sparsemetrics_core::linalg::{self, Cholesky, Matrix};
use sparsemetrics_core::{Result, sandwich};

use crate::convert::{Data, FixedEffects, Grouping, SparseArrays, Storage, Vector, to_numpy};
use crate::run::compute;

/// The weights, whether there is an intercept, and the fixed effects.
#[derive(FromPyObject)]
pub struct Within<'py>(Vector<'py>, bool, Option<Bound<'py, FixedEffects>>);

impl Within<'_> {
    /// Runs `job` on the projection. Fixed effects may take any number of iterations, so they add
    /// enough to `work` for a pool that can be stopped.
    fn compute<T: Send>(
        &self,
        threads: usize,
        work: usize,
        job: impl FnOnce(&Projection) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (weights, intercept) = (self.0.as_slice()?, self.1);
        let effects = self.2.as_ref().map(|effects| &effects.get().0);
        let work = work as f64 * if effects.is_some() { 100.0 } else { 1.0 };
        compute(self.0.py(), threads, work, || job(&Projection::new(weights, intercept, effects)))
    }
}

/// See [`Whitened`]: the values, the means and the noise.
#[pyfunction]
pub fn whiten<'py>(
    py: Python<'py>,
    x: Storage,
    within: Within,
    threads: usize,
) -> PyResult<impl IntoPyObject<'py> + use<'py>> {
    let x = &x.design()?;
    let Whitened { values, mean, noise } =
        within.compute(threads, 16 * x.entries(), |projection| Whitened::new(x, projection))?;
    Ok((to_numpy(py, values), mean.into_pyarray(py), noise.into_pyarray(py)))
}

/// The effects of each sparse column, as a CSC matrix of levels by columns.
#[pyfunction]
pub fn effect_coefficients<'py>(
    py: Python<'py>,
    x: SparseArrays,
    within: Within,
    threads: usize,
) -> PyResult<impl IntoPyObject<'py> + use<'py>> {
    let x = x.sparse()?;
    let (starts, indices, values) = within.compute(threads, 8 * x.entries(), |projection| {
        Ok(projection.coefficients(&x)?.into_parts())
    })?;
    Ok((values.into_pyarray(py), indices.into_pyarray(py), starts.into_pyarray(py)))
}

/// `q`, the inverse of `r`, and the columns kept, for the whitened `x`. An intercept without fixed
/// effects comes first.
#[pyfunction]
pub fn orthonormalize<'py>(
    py: Python<'py>,
    x: Storage,
    within: Within,
    threads: usize,
) -> PyResult<impl IntoPyObject<'py> + use<'py>> {
    let (x, constant) = (&x.design()?, within.1 && within.2.is_none());
    let factor = |projection: &Projection| Whitened::factor(x, projection, constant);
    let qr = within.compute(threads, x.entries() * (24 + x.cols()), factor)?;
    Ok((to_numpy(py, qr.q), to_numpy(py, qr.r_inverse), qr.kept))
}

/// The inverse of the lower Cholesky factor of the independent columns, and those columns.
#[pyfunction]
pub fn factor_gram<'py>(
    py: Python<'py>,
    gram: PyReadonlyArray2<f64>,
    threshold: Vector,
    threads: usize,
) -> PyResult<impl IntoPyObject<'py> + use<'py>> {
    let (gram, threshold) = (gram.as_array(), threshold.as_slice()?);
    let (inverse, kept) = compute(py, threads, (threshold.len() as f64).powi(3), || {
        let (factor, kept) = Cholesky::of_independent(gram, threshold);
        Ok((factor.inverse_lower(), kept))
    })?;
    Ok((to_numpy(py, inverse), kept))
}

/// See [`sandwich::meat`].
#[pyfunction]
pub fn meat<'py>(
    py: Python<'py>,
    x: PyReadonlyArray2<f64>,
    u: PyReadonlyArray2<f64>,
    clusters: Option<Grouping>,
    threads: usize,
) -> PyResult<impl IntoPyObject<'py> + use<'py>> {
    let (x, u, clusters) =
        (x.as_array(), u.as_array(), clusters.as_ref().map(Grouping::clusters).transpose()?);
    let width = (x.ncols() * u.ncols()) as f64;
    let work = x.nrows() as f64 * width * (8.0 + width);
    Ok(to_numpy(py, compute(py, threads, work, || Ok(sandwich::meat(x, u, clusters)))?))
}

/// See [`sandwich::score_moments`]. The outcome of `data` is `a`, and `controls` are partialled out.
#[pyfunction]
pub fn score_moments<'py>(
    py: Python<'py>,
    data: Data,
    b: Vector,
    intercept: bool,
    controls: Option<PyReadonlyArray2<f64>>,
    clusters: Option<Grouping>,
    threads: usize,
) -> PyResult<impl IntoPyObject<'py> + use<'py>> {
    let (x, b, controls) =
        (data.0.design()?, b.as_slice()?, controls.as_ref().map(|q| q.as_array()));
    let (sample, clusters) =
        (data.sample(&x)?, clusters.as_ref().map(Grouping::clusters).transpose()?);
    let moments = compute(py, threads, 32.0 * x.rows() as f64 * x.cols() as f64, || {
        let design = Standardized::new(&x, sample.projection(intercept).with_controls(controls))?;
        sandwich::score_moments(&design, sample.y, b, clusters)
    })?;
    Ok(to_numpy(py, moments))
}

/// `x coef`. In dense storage, a row that holds NaN or infinity gives one.
#[pyfunction]
pub fn combine<'py>(
    py: Python<'py>,
    x: Storage,
    coef: Vector,
    threads: usize,
) -> PyResult<impl IntoPyObject<'py> + use<'py>> {
    let (x, coef) = (x.design()?, coef.as_array().insert_axis(ndarray::Axis(1)));
    let combined = compute(py, threads, 4.0 * x.entries() as f64, || Ok(x.combine(coef)))?;
    Ok(combined.into_vec().into_pyarray(py))
}

/// A column-major copy of some columns.
#[pyfunction]
pub fn gather<'py>(
    py: Python<'py>,
    x: Storage,
    columns: Vec<usize>,
    threads: usize,
) -> PyResult<impl IntoPyObject<'py> + use<'py>> {
    let x = x.design()?;
    let mut out = Matrix::zeros(x.rows(), columns.len());
    compute(py, threads, 32.0 * out.as_slice().len() as f64, || {
        x.gather(&columns, out.as_mut_slice());
        Ok(())
    })?;
    Ok(to_numpy(py, out))
}

/// The columns that hold NaN or infinity.
#[pyfunction]
pub fn nonfinite(py: Python, x: Storage, threads: usize) -> PyResult<Vec<usize>> {
    let x = x.design()?;
    compute(py, threads, 4.0 * x.entries() as f64, || Ok(x.nonfinite()))
}

/// `a b`, on our own threads, so that it neither depends on nor competes with those of NumPy.
#[pyfunction]
pub fn product<'py>(
    py: Python<'py>,
    a: PyReadonlyArray2<f64>,
    b: PyReadonlyArray2<f64>,
    threads: usize,
) -> PyResult<impl IntoPyObject<'py> + use<'py>> {
    let (a, b) = (a.as_array(), b.as_array());
    let work = a.len() as f64 * b.ncols() as f64;
    Ok(to_numpy(py, compute(py, threads, work, || Ok(linalg::product(a, b)))?))
}
