//! Penalised fits on their way to Python.

use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use sparsemetrics_core::design::Scaling;
use sparsemetrics_core::linalg::{picked, positions};
use sparsemetrics_core::path::{Fitter, Normal, Path, Spectrum, Twins};

use crate::convert::to_numpy;

/// A path, and what the fit learnt about the columns. Python's `Fits` explains each field.
pub struct Fits {
    path: Path,
    null_deviance: f64,
    constant: Vec<usize>,
    twins: Twins,
    ridge: Vec<f64>,
    trace: Vec<f64>,
    sd: Vec<f64>,
    normal: Option<Normal>,
    holds_back: bool,
}

impl Fits {
    pub fn new(path: Path, scaling: &Scaling, twins: Twins, null_deviance: f64) -> Self {
        let constant = positions(scaling.inverse.len(), |j| scaling.inverse[j] == 0.0);
        let sd = picked(&scaling.sd, &path.support);
        Self {
            path,
            null_deviance,
            constant,
            twins,
            ridge: Vec::new(),
            trace: Vec::new(),
            sd,
            normal: None,
            holds_back: false,
        }
    }

    pub fn of(mut fitter: Fitter, path: Path) -> Self {
        let (twins, scaling) = (std::mem::take(&mut fitter.twins), fitter.problem.scaling());
        let ridge = path
            .support
            .iter()
            .map(|&j| fitter.penalty.l2[j] / scaling.inverse[j].powi(2))
            .collect();
        let trace = |spectrum: &Spectrum| {
            path.lambdas.iter().map(|&l| spectrum.degrees_of_freedom(l)).collect()
        };
        let trace = fitter.spectrum.as_ref().map(trace).unwrap_or_default();
        let holds_back = fitter.holds_back(&path);
        Self { ridge, trace, holds_back, ..Self::new(path, scaling, twins, fitter.null.deviance) }
    }

    /// Like [`Self::of`], with the normal equations of the support if the fitter has them.
    pub fn for_refit(fitter: Fitter, path: Path) -> Self {
        Self { normal: fitter.normal_equations(&path.support), ..Self::of(fitter, path) }
    }
}

impl<'py> IntoPyObject<'py> for Fits {
    type Target = PyTuple;
    type Output = Bound<'py, PyTuple>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let Path { lambdas, support, coef, intercept, kkt, deviance } = self.path;
        let support: Vec<isize> = support.into_iter().map(|j| j as isize).collect();
        let [lambdas, intercept, kkt, deviance, ridge, trace, sd] =
            [lambdas, intercept, kkt, deviance, self.ridge, self.trace, self.sd]
                .map(|values| values.into_pyarray(py));
        let (support, coef) =
            (support.into_pyarray(py), coef.into_array().reversed_axes().into_pyarray(py));
        let normal = self.normal.map(|normal| {
            let Normal { gram, products, means } = normal;
            (to_numpy(py, gram), products.into_pyarray(py), means.into_pyarray(py))
        });
        let columns = (self.constant, self.twins.0, sd, ridge);
        (
            lambdas,
            support,
            coef,
            intercept,
            kkt,
            deviance,
            self.null_deviance,
            trace,
            columns,
            normal,
            self.holds_back,
        )
            .into_pyobject(py)
    }
}
