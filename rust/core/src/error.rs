//! What can go wrong in the core. Messages are written for the user who called from Python.

#[derive(Debug, thiserror::Error, PartialEq)]
pub enum Error {
    /// The caller locates the value, because only it knows the names of rows and columns.
    #[error("the data hold NaN, infinity, or values whose squares overflow")]
    NonFinite,
    #[error("{0}")]
    Invalid(String),
    #[error("{what} would take {gigabytes:.1} GB, past the limit of {limit:.0} GB; {remedy}")]
    TooLarge { what: String, gigabytes: f64, limit: f64, remedy: &'static str },
    #[error("{0} did not converge")]
    NotConverged(&'static str),
    /// Holds the columns whose coefficients grow without bound.
    #[error("the classes are separated, so the logit likelihood has no maximum")]
    Separated(Vec<usize>),
}

pub type Result<T> = std::result::Result<T, Error>;

/// The most memory that one working matrix may take.
pub const MAX_MATRIX_BYTES: f64 = 8e9;

/// Refuses a `rows` by `cols` matrix of doubles that is past the limit, before it is allocated.
pub fn check_size(what: &str, rows: usize, cols: usize, remedy: &'static str) -> Result<()> {
    let bytes = 8.0 * rows as f64 * cols as f64;
    if bytes <= MAX_MATRIX_BYTES {
        return Ok(());
    }
    Err(Error::TooLarge {
        what: format!("{what} ({rows} by {cols})"),
        gigabytes: bytes / 1e9,
        limit: MAX_MATRIX_BYTES / 1e9,
        remedy,
    })
}
