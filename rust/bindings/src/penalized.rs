//! Penalised fits: paths, cross-validation, budgets and the plug-in rule.

use std::sync::Arc;

use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::prelude::*;
use sparsemetrics_core::cv::{self, CrossValidation, Score};
use sparsemetrics_core::design::{Design, Standardized};
use sparsemetrics_core::linalg::Matrix;
use sparsemetrics_core::loss::Family;
use sparsemetrics_core::path::{ElasticNet, Grid};
use sparsemetrics_core::plugin::{Errors, Plugin, PluginFit, Simulation};

use crate::convert::{Codes, Data, Grouping, Vector, slices, to_numpy};
use crate::fits::Fits;
use crate::run::compute;

fn family(logit: bool) -> Family {
    if logit { Family::Binomial } else { Family::Gaussian }
}

/// About how many operations `levels` fits take, which decides whether they get a pool.
fn work(x: &Design, levels: usize) -> f64 {
    let (entries, side) =
        ((x.entries() + x.rows() + x.cols()) as f64, x.rows().min(x.cols()) as f64);
    entries * (24.0 + levels as f64) + side * side * (2.0 * levels as f64 + side / 8.0)
}

#[derive(FromPyObject)]
pub struct Objective<'py> {
    logit: bool,
    l1_ratio: f64,
    factors: Vector<'py>,
    standardize: bool,
    intercept: bool,
}

impl Objective<'_> {
    pub fn net(&self) -> PyResult<ElasticNet<'_>> {
        let Self { logit, l1_ratio, standardize, intercept, .. } = *self;
        Ok(ElasticNet {
            family: family(logit),
            l1_ratio,
            factors: self.factors.as_slice()?,
            standardize,
            intercept,
        })
    }

    pub fn work(&self, x: &Design, levels: usize) -> f64 {
        work(x, levels) * if self.logit { 8.0 } else { 1.0 }
    }
}

#[derive(FromPyObject)]
pub struct Lambdas<'py> {
    given: Option<Vector<'py>>,
    count: usize,
    ratio: Option<f64>,
    extra: usize,
}

impl Lambdas<'_> {
    fn grid(&self) -> PyResult<Grid<'_>> {
        Ok(match &self.given {
            Some(given) => Grid::Given(given.as_slice()?),
            None => Grid::Default { count: self.count, ratio: self.ratio, extra: self.extra },
        })
    }
}

/// The path stops before the first fit with more than `max_size` columns.
#[pyfunction]
pub fn path(
    py: Python,
    data: Data,
    objective: Objective,
    lambdas: Lambdas,
    max_size: Option<usize>,
    refit: bool,
    threads: usize,
) -> PyResult<Fits> {
    let (x, net, grid) = (data.0.design()?, objective.net()?, lambdas.grid()?);
    let sample = data.sample(&x)?;
    compute(py, threads, objective.work(&x, grid.count()), || {
        let mut fitter = sample.fitter(&net, grid.effort())?;
        let lambdas = fitter.lambdas(grid);
        let solutions = match max_size {
            Some(size) => fitter.solve_while(&lambdas, |solution| solution.coef.len() <= size)?,
            None => fitter.solve(&lambdas)?,
        };
        let path = fitter.report(&lambdas, &solutions)?;
        Ok(if refit { Fits::for_refit(fitter, path) } else { Fits::of(fitter, path) })
    })
}

#[pyfunction]
pub fn spend(
    py: Python,
    data: Data,
    objective: Objective,
    budget: f64,
    threads: usize,
) -> PyResult<Fits> {
    const LEVELS: usize = 30;
    let (x, net) = (data.0.design()?, objective.net()?);
    let sample = data.sample(&x)?;
    compute(py, threads, objective.work(&x, LEVELS), || {
        let mut fitter = sample.fitter(&net, LEVELS)?;
        let (lambda, solution) = fitter.spend(budget)?;
        let path = fitter.report(&[lambda], &[solution])?;
        Ok(Fits::for_refit(fitter, path))
    })
}

#[derive(FromPyObject)]
pub struct Folds<'py> {
    assignments: Vec<Codes<'py>>,
    count: usize,
    score: String,
    post: bool,
    factors: Vec<Vector<'py>>,
}

/// The fits to the whole sample, and the scores by λ and fold.
#[pyfunction]
pub fn cross_validate<'py>(
    py: Python<'py>,
    data: Data,
    objective: Objective,
    lambdas: Lambdas,
    folds: Folds,
    threads: usize,
) -> PyResult<impl IntoPyObject<'py> + use<'py>> {
    let (x, net, grid) = (data.0.design()?, objective.net()?, lambdas.grid()?);
    let (sample, assignments, factors) =
        (data.sample(&x)?, slices(&folds.assignments)?, slices(&folds.factors)?);
    let score = match folds.score.as_str() {
        "auc" => Score::Auc,
        "deviance" => Score::Deviance,
        _ => Score::SquaredError,
    };
    let plan = CrossValidation {
        assignments: &assignments,
        folds: folds.count,
        score,
        post: folds.post,
        factors: &factors,
    };
    let fits = assignments.len() * folds.count;
    let (fits, scores) =
        compute(py, threads, fits as f64 * 4.0 * objective.work(&x, grid.count()), || {
            let validated = plan.run(sample, &net, grid)?;
            let scores = Matrix::from_vec(grid.count(), fits, validated.scores.concat());
            Ok((Fits::for_refit(validated.fitter, validated.path), scores))
        })?;
    Ok((fits, to_numpy(py, scores)))
}

/// The ridge path, and the mean and standard error of its leave-one-out squared errors.
#[pyfunction]
pub fn leave_one_out<'py>(
    py: Python<'py>,
    data: Data,
    objective: Objective,
    lambdas: Lambdas,
    leverage: Vector,
    threads: usize,
) -> PyResult<impl IntoPyObject<'py> + use<'py>> {
    let (x, net, grid) = (data.0.design()?, objective.net()?, lambdas.grid()?);
    let (sample, leverage) = (data.sample(&x)?, leverage.as_slice()?);
    let (fits, (mean, se)) = compute(py, threads, 4.0 * objective.work(&x, grid.count()), || {
        let mut fitter = sample.fitter(&net, grid.count().max(100))?;
        let lambdas = fitter.lambdas(grid);
        let errors = cv::leave_one_out(sample, net.intercept, &fitter, &lambdas, leverage)?;
        let path = fitter.path(&lambdas)?;
        Ok((Fits::of(fitter, path), errors))
    })?;
    Ok((fits, mean.into_pyarray(py), se.into_pyarray(py)))
}

#[derive(FromPyObject)]
pub struct Rule<'py> {
    robust: bool,
    clusters: Option<Grouping<'py>>,
    guard: bool,
    multiplier: f64,
    quantile: f64,
    /// The tail probability, the number of draws and the seed.
    simulation: Option<(f64, usize, u64)>,
    sqrt: bool,
    initial: usize,
    first_factor: f64,
    max_fits: usize,
    post_residuals: bool,
    degrees_of_freedom: usize,
}

/// For the outcome in `data` and each of `more`: the fit, the count of fits, and whether they settled.
/// `controls` are partialled out, and must be orthonormal residuals under the normalised weights.
#[pyfunction]
pub fn plugin(
    py: Python,
    data: Data,
    more: Vec<Vector>,
    controls: Option<PyReadonlyArray2<f64>>,
    objective: Objective,
    rule: Rule,
    threads: usize,
) -> PyResult<Vec<(Fits, usize, bool)>> {
    let (x, net, controls) =
        (data.0.design()?, objective.net()?, controls.as_ref().map(|q| q.as_array()));
    let sample = data.sample(&x)?;
    let outcomes = [vec![sample.y], slices(&more)?].concat();
    let errors = match &rule.clusters {
        Some(grouping) => Errors::Clustered(grouping.clusters()?),
        None if rule.robust => Errors::Heteroskedastic,
        None => Errors::Homoskedastic,
    };
    let plugin = Plugin {
        family: net.family,
        errors,
        guard: rule.guard,
        multiplier: rule.multiplier,
        quantile: rule.quantile,
        simulation: rule.simulation.map(|(gamma, draws, seed)| Simulation { gamma, draws, seed }),
        square_root: rule.sqrt,
        initial: rule.initial,
        first_factor: rule.first_factor,
        max_fits: rule.max_fits,
        post_residuals: rule.post_residuals,
        degrees_of_freedom: rule.degrees_of_freedom,
        factors: net.factors,
    };
    let levels = 16 + plugin.simulation.map_or(0, |simulation| simulation.draws);
    compute(py, threads, outcomes.len() as f64 * objective.work(&x, levels), || {
        let projection = sample.projection(net.intercept).with_controls(controls);
        let design = Arc::new(Standardized::new(&x, projection)?);
        let report = |fit: PluginFit| {
            (
                Fits::new(fit.path, &design.scaling, fit.twins, fit.null_deviance),
                fit.fits,
                fit.settled,
            )
        };
        Ok(plugin.fit(Arc::clone(&design), &outcomes)?.into_iter().map(report).collect())
    })
}
