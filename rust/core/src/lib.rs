//! The numerical core of `sparsemetrics`. Each module uses only those listed before it.

mod error;
pub mod runtime;

pub mod linalg;
pub mod subset;

pub mod design;

pub mod loss;
pub mod penalty;

mod solver;

pub mod path;
pub mod plugin;

pub mod cv;
pub mod sandwich;
pub mod stability;

#[cfg(test)]
mod testing;

pub use error::{Error, MAX_MATRIX_BYTES, Result, check_size};
