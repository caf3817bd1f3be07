//! Dense linear algebra: the only home of faer, pulp and `unsafe`.

mod cholesky;
mod kernels;
mod matrix;
mod product;
mod qr;
mod special;

pub use cholesky::Cholesky;
pub(crate) use kernels::simd;
#[cfg(test)]
pub use kernels::under_every_instruction_set;
pub use kernels::{
    add_columns, axpy, dot, dot_columns, fourth_moment, largest, max_abs, nonzero, positions,
    scale, sum, sum_abs, vectorized, weighted_sums,
};
pub use matrix::{Matrix, Square};
pub use product::{add_gram, add_product, gram, gram_of, narrow_product, product, symmetric_eigen};
pub use qr::{Qr, orthonormalize};
pub use special::{exp_negative, ln_one_plus};
