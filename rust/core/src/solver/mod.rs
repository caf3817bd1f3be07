//! One solver for every penalised fit.
//!
//! It minimises `b'Hb / 2 - c'b` plus a penalty, where a [`Quadratic`] stands for `H`. Coordinate
//! descent finds the support, and a Cholesky solve on it finishes exactly, or for a support too
//! large to factor, conjugate gradients. Newton steps turn any other loss into such problems. A
//! single fit on nearly uncorrelated columns skips all that, by [`leap`] or by diagonal steps.

mod anderson;
mod conjugate;
mod descent;
mod exact;
mod model;
mod newton;
mod proximal;
mod quadratic;
mod trail;

pub use exact::ActiveSet;
pub use newton::{Iterate, Point, Subproblem};
pub use proximal::leap;
pub use quadratic::Gram;
use quadratic::Quadratic;
pub use trail::Trail;
