//! Runs the core without the GIL, and turns its errors and Ctrl-C into exceptions.

use pyo3::create_exception;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sparsemetrics_core::runtime::{self, Progress};
use sparsemetrics_core::{Error, Result};

create_exception!(sparsemetrics._core, NonFinite, PyValueError, "The data are not all finite.");
create_exception!(
    sparsemetrics._core,
    Separated,
    PyValueError,
    "The listed columns separate the classes."
);

/// Runs `job`, of about `work` operations, on `threads` threads (0 for every core).
pub fn compute<T: Send>(
    py: Python,
    threads: usize,
    work: f64,
    job: impl FnOnce() -> Result<T> + Send,
) -> PyResult<T> {
    compute_watched(py, threads, work, None, |_| job())
}

/// As [`compute`], calling `watch` now and then with the share of the job that is done.
pub fn compute_watched<T: Send>(
    py: Python,
    threads: usize,
    work: f64,
    watch: Option<Py<PyAny>>,
    job: impl FnOnce(&Progress) -> Result<T> + Send,
) -> PyResult<T> {
    let progress = Progress::default();
    let poll = || {
        Python::attach(|py| {
            py.check_signals()?;
            watch.iter().try_for_each(|watch| watch.call1(py, (progress.share(),)).map(drop))
        })
    };
    py.detach(|| runtime::run(threads, work, poll, || job(&progress)))?.map_err(raise)
}

pub fn raise(error: Error) -> PyErr {
    match error {
        Error::NonFinite => NonFinite::new_err(error.to_string()),
        Error::Separated(columns) => Separated::new_err((columns,)),
        _ => PyValueError::new_err(error.to_string()),
    }
}
