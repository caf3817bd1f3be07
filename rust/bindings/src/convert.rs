//! Python's arrays and records as the core's types, borrowed without a copy.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use sparsemetrics_core::design::{self, Dense, Design, Sparse};
use sparsemetrics_core::linalg::Matrix;
use sparsemetrics_core::path::Sample;
use sparsemetrics_core::plugin::Clusters;

use crate::run::raise;

pub type Vector<'py> = PyReadonlyArray1<'py, f64>;
pub type Codes<'py> = PyReadonlyArray1<'py, u32>;

pub fn to_numpy(py: Python<'_>, matrix: Matrix) -> Bound<'_, PyArray2<f64>> {
    matrix.into_array().into_pyarray(py)
}

/// The number of rows, column starts, row indices and values of a CSC matrix.
#[derive(FromPyObject)]
pub struct SparseArrays<'py>(usize, PyReadonlyArray1<'py, usize>, Codes<'py>, Vector<'py>);

impl SparseArrays<'_> {
    pub fn sparse(&self) -> PyResult<Sparse<'_>> {
        Sparse::new(self.0, self.1.as_slice()?, self.2.as_slice()?, self.3.as_slice()?)
            .map_err(raise)
    }
}

#[derive(FromPyObject)]
pub enum Storage<'py> {
    Dense(PyReadonlyArray2<'py, f64>),
    Singles(PyReadonlyArray2<'py, f32>),
    Sparse(SparseArrays<'py>),
    Columns(Vec<Bound<'py, PyArray1<f64>>>),
}

impl Storage<'_> {
    pub fn design(&self) -> PyResult<Design<'_>> {
        Ok(match self {
            Self::Dense(x) => Design::Dense(Dense::new(x.as_array())),
            Self::Singles(x) => Design::Dense(Dense::of_singles(x.as_array())),
            Self::Columns(x) => Design::Dense(Dense::of_columns(columns(x)?)),
            Self::Sparse(x) => Design::Sparse(x.sparse()?),
        })
    }
}

/// As [`slices`], without the register of borrows, whose time is quadratic in the views of one array.
#[allow(unsafe_code)]
fn columns<'a>(arrays: &'a [Bound<PyArray1<f64>>]) -> PyResult<Vec<&'a [f64]>> {
    // SAFETY: the arrays are kept alive, and this module never borrows one mutably.
    arrays.iter().map(|array| Ok(unsafe { array.as_slice() }?)).collect()
}

#[pyclass(frozen, module = "sparsemetrics._core")]
pub struct FixedEffects(pub design::FixedEffects);

#[pymethods]
impl FixedEffects {
    #[new]
    fn new(codes: Vec<Codes>) -> PyResult<Self> {
        Ok(Self(design::FixedEffects::new(&slices(&codes)?)))
    }

    fn rank(&self) -> usize {
        self.0.rank()
    }
}

/// The cluster of each row, and how many there are.
#[derive(FromPyObject)]
pub struct Grouping<'py>(Codes<'py>, usize);

impl Grouping<'_> {
    pub fn clusters(&self) -> PyResult<Clusters<'_>> {
        Ok(Clusters { codes: self.0.as_slice()?, count: self.1 })
    }
}

pub fn slices<'a, T: numpy::Element>(arrays: &'a [PyReadonlyArray1<T>]) -> PyResult<Vec<&'a [T]>> {
    arrays.iter().map(|array| Ok(array.as_slice()?)).collect()
}

/// The columns, the outcome, the weights and the fixed effects.
#[derive(FromPyObject)]
pub struct Data<'py>(pub Storage<'py>, Vector<'py>, Vector<'py>, Option<Bound<'py, FixedEffects>>);

impl Data<'_> {
    pub fn sample<'a>(&'a self, x: &'a Design<'a>) -> PyResult<Sample<'a>> {
        let effects = self.3.as_ref().map(|effects| &effects.get().0);
        Ok(Sample { x, y: self.1.as_slice()?, weights: self.2.as_slice()?, effects })
    }
}
