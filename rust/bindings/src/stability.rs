//! Selection on half-samples.

use numpy::IntoPyArray;
use pyo3::prelude::*;
use sparsemetrics_core::stability::{Rule, Stability};

use crate::convert::{Codes, Data, Vector};
use crate::penalized::Objective;
use crate::run::compute_watched;

#[derive(FromPyObject)]
pub struct Plan<'py> {
    /// Unused if there are `lambdas`.
    q: usize,
    lambdas: Option<Vector<'py>>,
    halves: usize,
    pairs: bool,
    weakness: f64,
    units: Codes<'py>,
    strata: Vector<'py>,
    seed: u64,
}

/// The half-sample, the column and the λ of every selection.
#[pyfunction]
pub fn half_samples<'py>(
    py: Python<'py>,
    data: Data,
    objective: Objective,
    plan: Plan,
    watch: Option<Py<PyAny>>,
    threads: usize,
) -> PyResult<impl IntoPyObject<'py> + use<'py>> {
    let (x, net) = (data.0.design()?, objective.net()?);
    let (sample, Plan { halves, pairs, weakness, seed, .. }) = (data.sample(&x)?, &plan);
    let stability = Stability {
        rule: match &plan.lambdas {
            Some(lambdas) => Rule::At(lambdas.as_slice()?),
            None => Rule::First(plan.q),
        },
        halves: *halves,
        pairs: *pairs,
        weakness: *weakness,
        units: plan.units.as_slice()?,
        strata: plan.strata.as_slice()?,
        seed: *seed,
    };
    let work = *halves as f64 * (1e5 + objective.work(&x, 30));
    let found = compute_watched(py, threads, work, watch, |progress| {
        stability.run(sample, &net, progress)
    })?;
    let all = || {
        found.iter().enumerate().flat_map(|(half, found)| {
            found.iter().map(move |&(j, lambda)| (half as isize, (j as isize, lambda)))
        })
    };
    let (half, (column, lambda)): (Vec<_>, (Vec<_>, Vec<_>)) = all().unzip();
    Ok((half.into_pyarray(py), column.into_pyarray(py), lambda.into_pyarray(py)))
}
