//! The numerical core of `sparsemetrics`. Each module uses only those listed before it.

mod error;
pub mod runtime;

pub mod linalg;
pub mod subset;

#[cfg(test)]
mod testing;

pub use error::{Error, MAX_MATRIX_BYTES, Result, check_size};
