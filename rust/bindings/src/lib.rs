//! The module `sparsemetrics._core`: conversion, errors and interrupts. It holds no numerics, and
//! trusts the Python layer to have checked shapes and options.

mod algebra;
mod convert;
mod fits;
mod penalized;
mod run;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::algebra::{
        effect_coefficients, factor_gram, meat, orthonormalize, product, score_moments, whiten,
    };
    #[pymodule_export]
    use crate::convert::FixedEffects;
    #[pymodule_export]
    use crate::penalized::{cross_validate, leave_one_out, path, plugin, spend};
    #[pymodule_export]
    use crate::run::{NonFinite, Separated};

    #[pymodule_export]
    const MAX_MATRIX_BYTES: f64 = sparsemetrics_core::MAX_MATRIX_BYTES;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
