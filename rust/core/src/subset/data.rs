//! A problem in standard form, and the one fit by which models are judged.
//!
//! Columns and outcome are scaled to unit norm, so every tolerance is relative, and tall data are
//! compressed to a triangle with the same inner products.

use std::ops::Range;

use ndarray::ArrayViewMut2;

use super::panel::Panel;
use super::{Model, Problem};
use crate::linalg::{Matrix, dot, max_abs, triangle};
use crate::{Error, Result, runtime};

/// Sums of squares that differ by a larger share never tie, unless both are next to zero.
const TIE_TOLERANCE: f64 = 1e-10;

pub struct Data {
    pub panel: Panel,
    pub groups: Vec<Range<usize>>,
    pub df: usize,
    /// The RSS of the empty model in the caller's units.
    pub tss: f64,
    /// The relative error that the arithmetic here adds to a column.
    pub rounding: f64,
    /// A longer residual could be rounding error only with absurdly large coefficients.
    doubtful: f64,
    compressed: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Fit {
    pub rss: f64,
    pub rank: usize,
    /// How far rounding error may have moved the root of the RSS.
    pub error: f64,
}

/// `rss` with its root moved up by `error`.
pub fn widen(rss: f64, error: f64) -> f64 {
    (rss.sqrt() + error).powi(2)
}

pub fn sorted(groups: &[usize]) -> Vec<usize> {
    let mut groups = groups.to_vec();
    groups.sort_unstable();
    groups
}

impl Data {
    /// `steps` is about how many times the caller will project a group out of all the columns.
    pub fn new(problem: &Problem, steps: usize) -> Result<Self> {
        check_shapes(problem)?;
        let (rows, cols) = problem.x.dim();
        let of_x = |j| problem.x.column(j).to_slice().expect("the columns are contiguous");
        let column = |j| if j < cols { of_x(j) } else { problem.y };
        let work = 3.0 * (rows * cols) as f64;
        let norms = runtime::tabulate(cols + 1, work, || (), |(), j| norm(column(j)));
        if !norms.iter().all(|norm| (norm * norm).is_finite()) {
            return Err(Error::NonFinite);
        }
        let carried = problem.noise.iter().chain([&problem.y_noise]);
        // What could be all noise is replaced by zeros.
        let (factors, noise): (Vec<f64>, Vec<f64>) = (norms.iter().zip(carried))
            .map(|(&norm, &noise)| {
                let real = norm > noise.max(f64::MIN_POSITIVE) && problem.df > 0;
                if real { (norm.recip(), noise / norm) } else { (0.0, 0.0) }
            })
            .unzip();
        let fill = |start: usize, mut panel: ArrayViewMut2<f64>| {
            for (j, (out, factor)) in panel.columns_mut().into_iter().zip(&factors).enumerate() {
                runtime::checkpoint();
                let out = out.into_slice().expect("the panel is column-major");
                out.iter_mut().zip(&column(j)[start..]).for_each(|(to, x)| *to = x * factor);
            }
        };
        let compressed = rows > cols && cols <= 32 * steps;
        let (matrix, error) = if !compressed {
            let mut matrix = Matrix::zeros(rows, cols + 1);
            fill(0, matrix.view_mut());
            (matrix, 1.0)
        } else {
            triangle((rows, cols + 1), fill)
        };
        let panel = Panel::new(matrix, noise.clone());
        let rounding = f64::EPSILON * (16.0 + (rows as f64).sqrt()) * error;
        Ok(Self {
            panel,
            groups: problem.groups.to_vec(),
            df: problem.df,
            tss: if factors[cols] > 0.0 { norms[cols].powi(2) } else { 0.0 },
            rounding,
            compressed,
            doubtful: 1e9 * (rounding + max_abs(&noise)),
        })
    }

    pub fn columns(&self, groups: &[usize]) -> Vec<usize> {
        groups.iter().flat_map(|&g| self.groups[g].clone()).collect()
    }

    /// Fits the given groups, which are in increasing order, by QR.
    pub fn fit(&self, groups: &[usize]) -> Fit {
        self.factor(&self.columns(groups)).0
    }

    /// Fits `columns`, and lists the positions of those that the earlier ones do not explain.
    pub fn factor(&self, columns: &[usize]) -> (Fit, Vec<usize>) {
        let mut panel = self.panel.select(columns.iter().copied());
        let mut kept = Vec::with_capacity(columns.len());
        for j in 0..columns.len() {
            if self.adds_rank(&panel, j, &kept) {
                panel.reflect(j, j + 1);
                kept.push(j);
            }
        }
        let error = self.error(&panel, columns.len(), &kept);
        let exact = kept.len() == self.df || panel.rss().sqrt() <= error;
        (Fit { rss: if exact { 0.0 } else { panel.rss() }, rank: kept.len(), error }, kept)
    }

    /// Whether column `j` has more than rounding error left, now that `kept` are projected out.
    pub fn adds_rank(&self, panel: &Panel, j: usize, kept: &[usize]) -> bool {
        kept.len() < self.df
            && panel.is_independent(j)
            && (panel.norm(j) > self.doubtful || panel.norm(j) > self.error(panel, j, kept))
    }

    /// The error in the residual of column `j`: its own, and that of the columns which explain it.
    fn error(&self, panel: &Panel, j: usize, kept: &[usize]) -> f64 {
        let noise = |j: usize| panel.noise(j) + self.rounding;
        let inherited = kept.iter().zip(panel.slopes(j, kept)).map(|(&k, b)| noise(k) * b.abs());
        noise(j) + inherited.sum::<f64>()
    }

    /// The largest RSS that ties with `fit`.
    pub fn tie_limit(&self, fit: Fit) -> f64 {
        // On ill-conditioned columns the bound on the error is far above the error itself, and
        // would make ties of real differences.
        let cap = TIE_TOLERANCE / 2.0 * fit.rss.sqrt() + 4.0 * self.rounding;
        if fit.rss > 0.0 { widen(fit.rss, fit.error.min(cap)) } else { 0.0 }
    }

    /// Whether `groups`, whose RSS and rank another factorisation found, fit exactly.
    pub fn is_exact(&self, groups: &[usize], rss: f64, rank: usize) -> bool {
        // Only a refit can tell, but most residuals are far too long to need one.
        let small = rss.sqrt() <= self.doubtful.min(1e-3);
        rank >= self.df || (small && self.fit(&sorted(groups)).rss == 0.0)
    }

    /// The model with every group, if the rows were compressed, which makes it cheap.
    pub fn whole(&self) -> Option<Model> {
        let groups: Vec<usize> = (0..self.groups.len()).collect();
        let Fit { rss, rank, .. } = self.compressed.then(|| self.fit(&groups))?;
        Some(self.model(groups, rss, rank))
    }

    pub fn model(&self, groups: Vec<usize>, rss: f64, rank: usize) -> Model {
        Model { groups, rss: rss * self.tss, rank }
    }
}

/// The Euclidean norm, also of values whose squares underflow.
fn norm(x: &[f64]) -> f64 {
    let square = dot(x, x);
    if square > 1e-280 || square.is_nan() {
        return square.sqrt();
    }
    let largest = max_abs(x).max(f64::MIN_POSITIVE);
    largest * x.iter().map(|x| (x / largest).powi(2)).sum::<f64>().sqrt()
}

fn check_shapes(problem: &Problem) -> Result<()> {
    let invalid = |message: &str| Err(Error::Invalid(message.into()));
    if problem.y.len() != problem.x.nrows() {
        return invalid("x and y must have the same number of rows");
    }
    let mut noises = problem.noise.iter().chain([&problem.y_noise]);
    if problem.noise.len() != problem.x.ncols() || noises.any(|noise| *noise < 0.0) {
        return invalid("each column needs one noise level of zero or more");
    }
    if problem.noise.iter().chain([&problem.y_noise]).any(|noise| !noise.is_finite()) {
        return Err(Error::NonFinite);
    }
    let follow =
        |end, group: &Range<usize>| (group.start == end && group.end >= end).then_some(group.end);
    if problem.groups.iter().try_fold(0, follow) != Some(problem.x.ncols()) {
        return invalid("the groups must be consecutive ranges that cover the columns");
    }
    Ok(())
}
