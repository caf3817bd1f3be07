//! Which groups of columns fit best: exact best-subset selection, and stepwise selection.
//!
//! The exact search is branch and bound. A node fixes some groups and leaves others free, and no
//! model below it fits better than all of them together (Furnival and Wilson 1974). The top of the
//! tree (`tree`) uses orthogonal transformations and copes with any design. It hands a subtree to
//! the much faster cross-product arithmetic (`walk`, `screen`) wherever that can be trusted.
//!
//! Those parts only ever compute lower bounds. A model that they cannot rule out is refitted in one
//! fixed way (`data`) and ranked by rules that ignore the order of arrival (`board`), so the answer
//! depends neither on the path to it nor on the number of threads.

mod board;
mod data;
mod elimination;
mod exchange;
mod frame;
mod goal;
mod keys;
mod node;
mod panel;
mod screen;
mod search;
mod stepwise;
#[cfg(test)]
mod tests;
mod tree;
mod walk;

use std::ops::Range;
use std::time::Duration;

use ndarray::ArrayView2;

use crate::runtime::Progress;
use crate::{Error, Result};
use data::Data;
use goal::Goal;
use search::Search;
pub use stepwise::{Direction, stepwise};

/// The most columns that an exact search or backward selection takes.
pub const MAX_COLUMNS: usize = 5000;
/// The largest model, in groups, that an exact search looks for.
pub const MAX_SIZE: usize = 256;
/// The most models of each size that an exact search reports.
pub const MAX_TOP: usize = 1000;

/// A least-squares problem from which everything that is always in the model has been removed.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    /// Each column is contiguous.
    pub x: ArrayView2<'a, f64>,
    pub y: &'a [f64],
    /// The norm of the rounding error that each column already carries.
    pub noise: &'a [f64],
    /// The same for `y`.
    pub y_noise: f64,
    /// The residual degrees of freedom of the empty model. A model of that rank fits exactly.
    pub df: usize,
    /// Consecutive ranges that cover the columns. Each enters and leaves as a whole.
    pub groups: &'a [Range<usize>],
}

#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// In increasing order.
    pub groups: Vec<usize>,
    /// Exactly zero if the residual could be rounding error.
    pub rss: f64,
    pub rank: usize,
}

/// What is known about the models of one size.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranking {
    /// The best first. Never empty.
    pub models: Vec<Model>,
    /// No other model of this size belongs in `models`.
    pub proved: bool,
    /// No model of this size has a smaller RSS.
    pub lower_bound: f64,
    /// One of `models` won its place from an equal fit by having the earlier columns.
    pub tied: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sizes {
    /// By size, from zero.
    pub rankings: Vec<Ranking>,
    /// The model with every group, where that comes cheaply.
    pub whole: Option<Model>,
}

/// The model with the smallest objective.
#[derive(Clone, Debug, PartialEq)]
pub struct Winner {
    pub model: Model,
    pub value: f64,
    pub proved: bool,
    /// No model has a smaller objective.
    pub lower_bound: f64,
    /// It won from a model of equal objective and rank by having fewer or earlier groups.
    pub tied: bool,
}

/// What [`best_model`] minimises.
#[derive(Clone, Copy)]
pub struct Objective<'a> {
    /// A function of RSS, rank and total cost that never falls as one of them grows. Infinity or
    /// NaN rules a model out.
    pub value: &'a (dyn Fn(f64, usize, f64) -> f64 + Sync),
    /// The cost of each group, or nothing if all are free.
    pub costs: Option<&'a [f64]>,
}

/// How long a search may take, and where it says how far it is.
#[derive(Clone, Copy, Default)]
pub struct Control<'a> {
    pub time_limit: Option<Duration>,
    pub progress: Option<&'a Progress>,
}

impl Problem<'_> {
    /// A generous guess at the operations of an exact search, for [`crate::runtime::run`].
    pub fn search_work(&self, max_size: usize) -> f64 {
        let (count, cols) = (self.groups.len(), self.x.ncols() as f64);
        let models = (0..max_size.min(count / 2))
            .fold(1.0, |models, k| models * (count - k) as f64 / (k + 1) as f64);
        cols * cols * (self.x.nrows() as f64 + models)
    }

    fn check_columns(&self, method: &str) -> Result<()> {
        if self.x.ncols() <= MAX_COLUMNS {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "{method} takes at most {MAX_COLUMNS} columns, not {}; use forward stepwise selection \
             or the lasso",
            self.x.ncols()
        )))
    }

    /// The data of an exact search, and the largest size that it has to consider.
    fn prepare(&self, max_size: usize) -> Result<(Data, usize)> {
        self.check_columns("best-subset selection")?;
        let max_size = max_size.min(self.groups.len());
        if max_size > MAX_SIZE {
            return Err(Error::Invalid(format!(
                "best-subset selection finds models of at most {MAX_SIZE} variables, not \
                 {max_size}; lower max_size"
            )));
        }
        // Each fixed group on the path to a node holds one copy of the data.
        let rows = self.x.nrows().min(self.x.ncols() + 1);
        crate::check_size("the search's path", rows * max_size, self.x.ncols(), "lower max_size")?;
        Ok((Data::new(self, max_size.pow(2))?, max_size))
    }
}

/// The best `top` models of each size from 0 to `max_size`, or to the number of groups if less.
pub fn best_subsets(
    problem: &Problem,
    max_size: usize,
    top: usize,
    control: Control,
) -> Result<Sizes> {
    if !(1..=MAX_TOP).contains(&top) {
        return Err(Error::Invalid(format!("top must be from 1 to {MAX_TOP}, not {top}")));
    }
    let search = Search::new(control);
    let (data, max_size) = problem.prepare(max_size)?;
    let goal = Goal::every_size(&data, max_size, top);
    search.run(&goal);
    Ok(Sizes { rankings: goal.rankings(), whole: data.whole() })
}

/// The model of at most `max_size` groups that minimises `objective`.
pub fn best_model(
    problem: &Problem,
    max_size: usize,
    objective: Objective,
    control: Control,
) -> Result<Winner> {
    let valid = |costs: &[f64]| {
        costs.len() == problem.groups.len()
            && costs.iter().all(|c| (0.0..f64::INFINITY).contains(c))
    };
    if !objective.costs.is_none_or(valid) {
        return Err(Error::Invalid("each group needs one finite cost of zero or more".into()));
    }
    let search = Search::new(control);
    let (data, max_size) = problem.prepare(max_size)?;
    let goal = Goal::winner(&data, max_size, objective);
    search.run(&goal);
    goal.best().ok_or_else(|| {
        Error::Invalid("the objective rules out every model, even the empty one".into())
    })
}

/// The objective `slope[rank] * rss + offset[rank]`, which rules out ranks past the tables.
pub fn linear_objective<'a>(
    slope: &'a [f64],
    offset: &'a [f64],
) -> impl Fn(f64, usize, f64) -> f64 + Sync + 'a {
    |rss, rank, _| slope.get(rank).zip(offset.get(rank)).map_or(f64::INFINITY, |(a, b)| a * rss + b)
}
