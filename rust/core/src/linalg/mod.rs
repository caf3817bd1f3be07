//! Dense linear algebra: the core's only home of faer, pulp and `unsafe`.

mod cholesky;
mod kernels;
mod lines;
mod matrix;
#[cfg(target_os = "linux")]
mod pages;
mod product;
mod qr;
mod special;
mod trip;

pub use cholesky::Cholesky;
pub(crate) use kernels::simd;
#[cfg(test)]
pub use kernels::under_every_instruction_set;
pub use kernels::{
    Number, add_columns, added, axpy, dot, dot_columns, fourth_moment, largest, max_abs, nonzero,
    picked, positions, scale, sum, sum_abs, take_roots, vectorized, weighted_sums,
};
pub use lines::{across_lines, along_lines};
pub use matrix::{Matrix, Square, slabs, update_columns};
#[cfg(target_os = "linux")]
pub use pages::{HugePages, reuse_freed_memory};
pub use product::{
    add_gram, add_product, eigen_from_root, gram, gram_of, narrow_product, product,
    symmetric_eigen, weighted_product,
};
pub use qr::{Qr, orthonormalize, triangle};
pub use special::{exp_negative, ln_one_plus};
pub use trip::{Trip, by_slabs, trip_by_columns, trip_by_rows};
