//! Best-subset and stepwise selection.

use std::time::Duration;

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;
use sparsemetrics_core::Result;
use sparsemetrics_core::subset::{
    self, Control, Direction, Model, Objective, Problem, Ranking, Sizes,
};

use crate::convert::Vector;
use crate::run::compute_watched;

/// The fields of [`Problem`], with each group given by its end, and those of [`Control`].
#[derive(FromPyObject)]
pub struct Search<'py> {
    x: PyReadonlyArray2<'py, f64>,
    y: Vector<'py>,
    noise: Vector<'py>,
    y_noise: f64,
    df: usize,
    ends: Vec<usize>,
    max_size: usize,
    time_limit: Option<f64>,
    watch: Option<Py<PyAny>>,
    threads: usize,
}

impl Search<'_> {
    fn run<T: Send>(
        self,
        exact: bool,
        job: impl FnOnce(&Problem, usize, Control) -> Result<T> + Send,
    ) -> PyResult<T> {
        let Self { y_noise, df, max_size, threads, .. } = self;
        let groups: Vec<_> =
            [0].iter().chain(&self.ends).zip(&self.ends).map(|(&start, &end)| start..end).collect();
        let x = self.x.as_array();
        let problem = Problem {
            x,
            y: self.y.as_slice()?,
            noise: self.noise.as_slice()?,
            y_noise,
            df,
            groups: &groups,
        };
        let stepwise_work = x.len() as f64 * 4.0 * max_size as f64;
        let work = if exact { problem.search_work(max_size) } else { stepwise_work };
        let time_limit =
            self.time_limit.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        compute_watched(self.x.py(), threads, work, self.watch, |progress| {
            job(&problem, max_size, Control { time_limit, progress: Some(progress) })
        })
    }
}

/// Groups, RSS and rank.
type Found = (Vec<usize>, f64, usize);
/// The models, whether they are proved, a lower bound, and whether a tie was broken.
type Ranked = (Vec<Found>, bool, f64, bool);

fn found(model: Model) -> Found {
    (model.groups, model.rss, model.rank)
}

/// The ranking of each size, and perhaps the model with every group.
type BySize = (Vec<Ranked>, Option<Found>);

fn ranked(sizes: Sizes) -> BySize {
    let convert =
        |r: Ranking| (r.models.into_iter().map(found).collect(), r.proved, r.lower_bound, r.tied);
    (sizes.rankings.into_iter().map(convert).collect(), sizes.whole.map(found))
}

#[pyfunction]
pub fn best_subsets(search: Search, top: usize) -> PyResult<BySize> {
    search
        .run(true, |problem, size, control| subset::best_subsets(problem, size, top, control))
        .map(ranked)
}

#[pyfunction]
pub fn stepwise(search: Search, forward: bool) -> PyResult<BySize> {
    let direction = if forward { Direction::Forward } else { Direction::Backward };
    search.run(false, |problem, size, _| subset::stepwise(problem, direction, size)).map(ranked)
}

/// Minimises `slope[rank] * rss + offset[rank]`. With `pricing`, which is each group's cost and
/// two constants `a` and `b`, that is multiplied by `(a + sqrt(b + cost))²`. The lower bound is on
/// this objective.
#[pyfunction]
pub fn best_model(
    search: Search,
    slope: Vec<f64>,
    offset: Vec<f64>,
    pricing: Option<(Vec<f64>, f64, f64)>,
) -> PyResult<Ranked> {
    let fit = subset::linear_objective(&slope, &offset);
    let price =
        |cost: f64| pricing.as_ref().map_or(1.0, |(_, a, b)| (a + (b + cost).sqrt()).powi(2));
    let value = |rss, rank, cost| fit(rss, rank, cost) * price(cost);
    let objective =
        Objective { value: &value, costs: pricing.as_ref().map(|(costs, ..)| &costs[..]) };
    let winner = search.run(true, |problem, size, control| {
        subset::best_model(problem, size, objective, control)
    })?;
    Ok((vec![found(winner.model)], winner.proved, winner.lower_bound, winner.tied))
}
