//! The module `sparsemetrics._core`: conversion, errors and interrupts. It holds no numerics, and
//! trusts the Python layer to have checked shapes and options.

mod algebra;
mod convert;
mod fits;
mod moments;
mod penalized;
mod run;
mod stability;
mod subsets;

use pyo3::prelude::*;

#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: sparsemetrics_core::linalg::HugePages = sparsemetrics_core::linalg::HugePages;

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::algebra::{
        combine, effect_coefficients, factor_gram, gather, meat, nonfinite, orthonormalize,
        product, score_moments, whiten,
    };
    #[pymodule_export]
    use crate::convert::FixedEffects;
    #[pymodule_export]
    use crate::penalized::{cross_validate, leave_one_out, path, plugin, spend};
    #[pymodule_export]
    use crate::run::{NonFinite, Separated};
    #[pymodule_export]
    use crate::{
        moments::{merge_moments, moments},
        stability::half_samples,
        subsets::{best_model, best_subsets, stepwise},
    };

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        #[cfg(target_os = "linux")]
        sparsemetrics_core::linalg::reuse_freed_memory();
        Ok(())
    }

    #[pymodule_export]
    const MAX_MATRIX_BYTES: f64 = sparsemetrics_core::MAX_MATRIX_BYTES;
    #[pymodule_export]
    const MAX_SUBSET_SIZE: usize = sparsemetrics_core::subset::MAX_SIZE;
    #[pymodule_export]
    const MAX_SUBSET_COLUMNS: usize = sparsemetrics_core::subset::MAX_COLUMNS;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
