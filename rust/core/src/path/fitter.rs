//! A problem with its elastic-net penalty, to be solved at any λ.

use super::problem::Form;
use super::ridge::{
    Base, FEW_LEVELS, MAX_ORDER, MAX_SPREAD, Spectrum, System, iterates, price, spread,
};
use super::{ElasticNet, Path, Problem, Solution, Twins};
use crate::Result;
use crate::linalg::{Matrix, largest, positions};
use crate::loss::Family;
use crate::penalty::Penalty;

/// The penalties to solve at.
#[derive(Clone, Copy)]
pub enum Grid<'a> {
    /// They must not increase.
    Given(&'a [f64]),
    /// `count` values that fall evenly in logarithm from the largest useful one to `ratio` of it,
    /// and `extra` more at the same spacing. Without a ratio, it suits the problem.
    Default { count: usize, ratio: Option<f64>, extra: usize },
}

impl Grid<'_> {
    pub fn count(&self) -> usize {
        match *self {
            Self::Given(lambdas) => lambdas.len(),
            Self::Default { count, extra, .. } => count + extra,
        }
    }

    /// The number of levels that it is as costly as. One that ends high keeps a small support, and
    /// then even many levels take only a few passes over the data.
    pub fn effort(&self) -> usize {
        let share = match *self {
            Self::Given([first, .., last]) => last / first,
            Self::Default { ratio: Some(ratio), extra: 0, .. } => ratio,
            _ => 0.0,
        };
        let most = match share {
            0.05.. => 10,
            0.005.. => 25,
            _ => usize::MAX,
        };
        self.count().min(most)
    }
}

/// The normal equations of some columns, as means of centred products in the units of the data.
pub struct Normal {
    pub gram: Matrix,
    pub products: Vec<f64>,
    /// What was subtracted from each column, and last, from the outcome.
    pub means: Vec<f64>,
}

pub struct Fitter<'a> {
    pub problem: Box<dyn Problem + 'a>,
    pub penalty: Penalty,
    pub twins: Twins,
    /// The fit with the unpenalised columns alone.
    pub null: Solution,
    /// The smallest λ at which no penalised column enters. For a ridge, one that leaves almost nothing.
    pub lambda_max: f64,
    /// Where a default grid ends, as a share of `lambda_max`.
    ratio: f64,
    /// What the objective multiplies the squared L2 norm by, apart from λ / 2.
    pub(super) ridge_unit: f64,
    pub spectrum: Option<Spectrum>,
    /// The products of the rows, for a ridge on wide data at a few levels.
    dual: Option<System>,
    /// The steps of conjugate gradients to try before making those, and the gradient at `null`.
    trial: Option<(f64, Vec<f64>)>,
    /// Below this λ the support may be nearly as large as the rows allow, and hard to find afresh.
    /// It falls with the levels that have been solved.
    crowded_below: f64,
    /// The size of the sample, if the penalty falls on columns in their own units.
    raw_rows: Option<f64>,
}

impl<'a> Fitter<'a> {
    /// `rows` is the size of the sample, and `levels` about how many λ will be asked for.
    pub fn new(
        mut problem: Box<dyn Problem + 'a>,
        net: &ElasticNet,
        rows: usize,
        levels: usize,
    ) -> Result<Self> {
        let (mut penalty, twins) = (net.penalty(&*problem), Twins::find(&*problem)?);
        twins.exclude_later(&mut penalty);
        let null = problem.start(&penalty.unpenalized())?;
        // A ridge never quite reaches zero, so here it counts as 0.1% lasso.
        let entry = ElasticNet { l1_ratio: net.l1_ratio.max(1e-3), ..*net }.penalty(&*problem);
        let noise = 1e-13 * problem.magnitude();
        let pulled = problem
            .gradient()
            .iter()
            .zip(&entry.l1)
            .filter(|(g, l1)| **l1 > 0.0 && g.abs() > noise);
        let lambda_max = largest(pulled.map(|(g, l1)| g.abs() / l1));
        // With nothing left to explain, every λ gives the same fit.
        let mut lambda_max = if lambda_max > 0.0 { lambda_max } else { 1.0 };
        let mut ratio = if rows < penalty.len() { 1e-2 } else { 1e-4 };

        let (mut spectrum, mut dual, mut trial) = (None, None, None);
        ratio *= if net.l1_ratio == 0.0 { 1e-3 } else { 1.0 };
        if net.l1_ratio == 0.0 && net.family == Family::Gaussian {
            let (form, gradient) = (problem.form(), || problem.gradient().to_vec());
            let base = || Base::new(&form, &null, gradient());
            let order = match form {
                Form::Gram(gram, _) => gram.len(),
                Form::Rows(design, _) => design.rows(),
            };
            // A few levels are cheaper by Cholesky factors, which the solver has for a Gram matrix.
            match form {
                _ if levels > FEW_LEVELS && (1..=MAX_ORDER).contains(&order) => {
                    let decompose = || Spectrum::new(form, &penalty, base()?);
                    spectrum = (spread(&penalty) <= MAX_SPREAD).then(decompose).transpose()?;
                }
                Form::Rows(design, _) if order <= MAX_ORDER && order < design.cols() => {
                    // Columns that still hold fixed effects cannot be iterated on.
                    if iterates(design.stored(), levels) && !design.is_implicit() {
                        trial = Some((price(design.stored()), gradient()));
                    } else {
                        dual = Some(System::new(form, &penalty, base()?)?);
                    }
                }
                _ => {}
            }
        }
        if let Some((top, bottom)) = spectrum.as_ref().and_then(Spectrum::range) {
            (lambda_max, ratio) = (top, bottom / top);
        }
        // With half as many columns as rows, the classes of a logit can mostly be separated.
        let crowd = if net.family == Family::Gaussian { 4 * rows / 5 } else { rows / 2 };
        let crowded_below =
            if penalty.len() > crowd && net.l1_ratio > 0.0 { 0.04 * lambda_max } else { 0.0 };
        let ridge_unit = net.ridge_unit(&*problem);
        Ok(Self {
            problem,
            penalty,
            twins,
            null,
            lambda_max,
            ratio,
            ridge_unit,
            spectrum,
            dual,
            trial,
            crowded_below,
            raw_rows: (!net.standardize).then_some(rows as f64),
        })
    }

    pub fn lambdas(&self, grid: Grid) -> Vec<f64> {
        match grid {
            Grid::Given(lambdas) => lambdas.to_vec(),
            Grid::Default { count, ratio, extra } => {
                let (ratio, steps) = (ratio.unwrap_or(self.ratio), count.max(2) as f64 - 1.0);
                (0..count + extra).map(|k| self.lambda_max * ratio.powf(k as f64 / steps)).collect()
            }
        }
    }

    /// Solves at `lambdas`, which must not increase.
    pub fn solve(&mut self, lambdas: &[f64]) -> Result<Vec<Solution>> {
        let positive = &lambdas[..lambdas.partition_point(|&lambda| lambda > 0.0)];
        let quick = self.solve_ridge(positive)?;
        let mut solutions = match quick {
            None => self.follow(positive)?,
            Some(quick) => {
                let mut slow =
                    |lambda| Ok(self.problem.follow(&self.penalty, &[lambda])?.remove(0));
                let either =
                    |(quick, &lambda): (Option<_>, _)| quick.map_or_else(|| slow(lambda), Ok);
                quick.into_iter().zip(positive).map(either).collect::<Result<_>>()?
            }
        };
        if positive.len() < lambdas.len() {
            let allowed = positions(self.penalty.len(), |j| self.penalty.gauge[j] > 0.0);
            let mut free = Penalty::freeing(self.penalty.len(), &allowed);
            self.twins.exclude_later(&mut free);
            solutions.resize(lambdas.len(), self.problem.follow(&free, &[0.0])?.remove(0));
        }
        Ok(solutions)
    }

    /// The solutions that a ridge's own routes can certify, if it has one.
    fn solve_ridge(&mut self, lambdas: &[f64]) -> Result<Option<Vec<Option<Solution>>>> {
        if let Some((steps, gradient)) = &self.trial {
            if let Some(solutions) = self.problem.follow_within(&self.penalty, lambdas, *steps)? {
                return Ok(Some(solutions.into_iter().map(Some).collect()));
            }
            let form = self.problem.form();
            let base = Base::new(&form, &self.null, gradient.clone())?;
            (self.dual, self.trial) = (Some(System::new(form, &self.penalty, base)?), None);
        }
        match (&self.spectrum, &self.dual) {
            (Some(spectrum), _) => spectrum.solve(&*self.problem, &self.penalty, lambdas).map(Some),
            (_, Some(dual)) => dual.solve(&*self.problem, &self.penalty, lambdas).map(Some),
            _ => Ok(None),
        }
    }

    /// Follows positive `lambdas`, with stepping stones across any long drop into a crowded fit.
    fn follow(&mut self, lambdas: &[f64]) -> Result<Vec<Solution>> {
        const STONE: f64 = 0.7;
        if let [lambda] = *lambdas
            && let Some(solution) = self.problem.leap(&self.penalty, lambda)?
        {
            self.crowded_below = self.crowded_below.min(lambda);
            return Ok(vec![solution]);
        }
        let (mut levels, mut asked) = (Vec::new(), Vec::new());
        for &lambda in lambdas {
            while STONE * STONE * self.crowded_below > lambda.max(1e-12 * self.lambda_max) {
                self.crowded_below *= STONE;
                levels.push(self.crowded_below);
                asked.push(false);
            }
            self.crowded_below = self.crowded_below.min(lambda);
            levels.push(lambda);
            asked.push(true);
        }
        let solutions = self.problem.follow(&self.penalty, &levels)?.into_iter().zip(asked);
        Ok(solutions.filter_map(|(solution, asked)| asked.then_some(solution)).collect())
    }

    /// Solves at `lambdas` in turn, up to the first solution that `accept` turns down.
    pub fn solve_while(
        &mut self,
        lambdas: &[f64],
        mut accept: impl FnMut(&Solution) -> bool,
    ) -> Result<Vec<Solution>> {
        let mut solutions = Vec::new();
        for lambdas in lambdas.chunks(8) {
            for solution in self.solve(lambdas)? {
                if !accept(&solution) {
                    return Ok(solutions);
                }
                solutions.push(solution);
            }
        }
        Ok(solutions)
    }

    /// Whether the last fit of `path`, just solved, has room for a column that plainly belongs, and
    /// that the penalty holds back. In raw units, small columns enter long after large ones.
    pub fn holds_back(&self, path: &Path) -> bool {
        let (Some(rows), Some(deviance), None) =
            (self.raw_rows, path.deviance.last(), &self.spectrum)
        else {
            return false;
        };
        let Penalty { l1, gauge, .. } = &self.penalty;
        let last = path.coef.col(path.deviance.len() - 1).iter().zip(&path.support);
        let used = last.filter(|&(b, &j)| *b != 0.0 && l1[j] > 0.0).count();
        let allowed = self.problem.gradient().iter().zip(gauge).filter(|(_, gauge)| **gauge > 0.0);
        let (pull, variance) =
            (largest(allowed.map(|(g, _)| g * g)), self.problem.magnitude().powi(2));
        // The square of a t statistic that noise seldom gives any of the columns.
        let critical = 2.0 * (gauge.len() as f64).ln() + 6.0;
        2.0 * (used as f64) < rows
            && rows * pull > critical * deviance.clamp(1e-12 * variance, variance)
    }

    /// Puts the solutions for the first of `lambdas` into the units of the data.
    pub fn report(&self, lambdas: &[f64], solutions: &[Solution]) -> Result<Path> {
        Path::new(&*self.problem, &lambdas[..solutions.len()], solutions)
    }

    /// Those of `columns`, if they are at hand and the fit selects.
    pub fn normal_equations(&self, columns: &[usize]) -> Option<Normal> {
        let Form::Gram(gram, linear) = self.problem.form() else { return None };
        let scaling = self.problem.scaling();
        let entry = |i: usize, k: usize| {
            let (i, k) = (columns[i], columns[k]);
            gram.col(k)[i] / (scaling.inverse[i] * scaling.inverse[k])
        };
        self.spectrum.is_none().then(|| Normal {
            gram: Matrix::from_fn(columns.len(), columns.len(), entry),
            products: columns.iter().map(|&j| linear[j] / scaling.inverse[j]).collect(),
            means: columns
                .iter()
                .map(|&j| scaling.centre[j])
                .chain([self.problem.outcome().centre[0]])
                .collect(),
        })
    }

    pub fn path(&mut self, lambdas: &[f64]) -> Result<Path> {
        let solutions = self.solve(lambdas)?;
        self.report(lambdas, &solutions)
    }
}
