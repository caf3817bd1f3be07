//! The quadratic model of a loss over a working set of columns, in whichever form is cheaper.

use super::conjugate::descend;
use super::quadratic::{Curvature, Operator};
use super::{ActiveSet, Gram};
use crate::design::Pack;
use crate::linalg::{axpy, sum};
use crate::penalty::Target;
use crate::{Error, Result, check_size, runtime};

/// Working sets of up to this many columns always get a Gram matrix.
const ALWAYS_GRAM: usize = 128;
/// Iterating is not given up for a Gram matrix larger than this.
const LARGEST_FALLBACK: usize = 12_000;
/// Products after which the iterative solver fails, if it has no fallback.
const MAX_PRODUCTS: f64 = 1e6;

pub struct Model<'a> {
    pub pack: Pack<'a>,
    pub curvature: Curvature,
    pub active: ActiveSet,
    /// The products after which iterating fails, if the caller has a fallback of its own.
    pub ration: Option<f64>,
    /// Covers the leading columns of the pack, and catches up before it is used.
    gram: Option<Gram>,
    /// Without a Gram matrix, `H` times the current coefficients.
    product: Vec<f64>,
    /// Iterating cannot be used.
    needs_gram: bool,
    /// The most products that a Gram matrix may cost. It rises where iterating proves slow.
    affordable: f64,
    /// The products that iterating has cost beyond what a factor would have.
    regret: f64,
    /// Whether the curvature has ever changed.
    refreshed: bool,
}

impl<'a> Model<'a> {
    pub fn new(pack: Pack<'a>, curvature: Vec<f64>) -> Self {
        let needs_gram = pack.design.is_implicit();
        let mut model = Self {
            pack,
            curvature: Curvature::default(),
            active: ActiveSet::default(),
            ration: None,
            gram: None,
            product: Vec::new(),
            needs_gram,
            affordable: 15.0,
            regret: 0.0,
            refreshed: false,
        };
        model.set_curvature(curvature);
        model
    }

    pub fn len(&self) -> usize {
        self.pack.members().len()
    }

    pub fn has_gram(&self) -> bool {
        self.gram.is_some()
    }

    pub fn require_gram(&mut self) {
        self.needs_gram = true;
    }

    pub fn set_curvature(&mut self, rows: Vec<f64>) {
        self.refreshed = !self.curvature.rows.is_empty();
        self.curvature = Curvature { total: sum(&rows), rows, ..Curvature::default() };
        self.gram.iter_mut().for_each(|gram| gram.matrix.resize(0));
        self.active.forget();
    }

    /// Drops the marked columns, and fills their places from the end. Call [`Self::prepare`] next.
    pub fn remove(&mut self, leaving: &[bool]) -> Result<()> {
        let len = self.len() - leaving.iter().filter(|&&leaves| leaves).count();
        let holes = (0..len.min(leaving.len())).filter(|&k| leaving[k]);
        let moves: Vec<(usize, usize)> =
            (len..leaving.len()).filter(|&k| !leaving[k]).zip(holes).collect();
        self.active.renumber(leaving, &moves);
        self.gram.iter_mut().for_each(|gram| gram.matrix.shrink(len, &moves));
        for values in [&mut self.curvature.centre, &mut self.curvature.diagonal] {
            moves.iter().for_each(|&(from, to)| values[to] = values[from]);
            values.truncate(len);
        }
        self.pack.shrink(len, &moves)
    }

    /// Extends the centres and the diagonal to every column.
    pub fn measure(&mut self) {
        let (len, design) = (self.len(), &self.pack.design);
        let centred = design.projection.intercept() && !design.is_implicit();
        let Curvature { rows, total, centre, diagonal } = &mut self.curvature;
        let (pack, known) = (&self.pack, centre.len());
        let work = (known..len).map(|k| 2.0 * pack.cost(k)).sum();
        let sums = |_: &mut (), k: usize| pack.weighted_sums(known + k, rows);
        for (first, second) in runtime::tabulate(len - known, work, || (), sums) {
            let mean = if centred { first / *total } else { 0.0 };
            centre.push(mean);
            diagonal.push(second - mean * first);
        }
    }

    /// What a Gram matrix and its factor cost, counted in products with the packed columns.
    pub fn price(&self) -> f64 {
        Prices::of(&self.pack).setup
    }

    /// Lets a Gram matrix cost this many products, because iterating has proved slow.
    pub fn afford(&mut self, products: f64) {
        (self.affordable, self.regret) = (products.max(self.affordable), 0.0);
    }

    pub fn drop_gram(&mut self) {
        self.gram = None;
        self.active.forget();
    }

    /// Catches up with changes to the columns or the curvature, and starts from `coef`.
    pub fn prepare(&mut self, coef: Vec<f64>) -> Result<()> {
        self.measure();
        let (len, pack, design) = (self.len(), &self.pack, &self.pack.design);
        let Curvature { rows, total, centre, .. } = &self.curvature;
        let repaid =
            || (pack.is_dense() && len <= 4 * design.rows()) || self.price() < self.affordable;
        if self.needs_gram || len <= ALWAYS_GRAM || (len <= LARGEST_FALLBACK && repaid()) {
            check_size("the Gram matrix of the working set", len, len, "use a larger penalty")?;
            let gram = self.gram.get_or_insert_default();
            // Symmetry saves half of a new matrix, which is more than a small known part does.
            let known = gram.matrix.len();
            let from = if 2 * known < len && pack.is_dense() { 0 } else { known };
            if from < len {
                let mut block = self.pack.cross(from, rows)?;
                for (column, mean) in block.columns_mut().zip(&centre[from..]) {
                    axpy(-*total * mean, centre, column);
                }
                if from == 0 {
                    gram.matrix = block.into();
                } else {
                    gram.matrix.extend_symmetric(&block);
                }
            }
            gram.move_to(&coef);
        } else {
            self.drop_gram();
            self.product = self.operator().times(&coef);
        }
        self.active.restart(coef);
        Ok(())
    }

    fn operator(&self) -> Operator<'_> {
        Operator { pack: &self.pack, curvature: &self.curvature }
    }

    /// `H` times the current coefficients.
    pub fn product(&self) -> &[f64] {
        self.gram.as_ref().map_or(&self.product, |gram| &gram.product)
    }

    /// Uses a forecast of the solution to start closer to it.
    pub fn expect(&mut self, coef: &[f64], gradient: &[f64], target: &Target) {
        if let Some(gram) = &mut self.gram {
            return self.active.expect(gram, coef, gradient, target);
        }
        let same_side = |(to, from): (&f64, &f64)| if to * from > 0.0 { *to } else { 0.0 };
        self.active.restart(coef.iter().zip(&self.active.coef).map(same_side).collect());
        self.product = self.operator().times(&self.active.coef);
    }

    /// `H coef`
    pub fn times(&mut self, coef: &[f64]) -> Vec<f64> {
        let Some(gram) = &mut self.gram else { return self.operator().times(coef) };
        let current = gram.product.clone();
        gram.move_to(coef);
        std::mem::replace(&mut gram.product, current)
    }

    /// The model's gradient at its last minimum, where that comes for nothing. Otherwise empty.
    pub fn gradient(&self) -> &[f64] {
        if self.has_gram() { &self.active.gradient } else { &[] }
    }

    /// Minimises `b'Hb / 2 - linear'b` plus the penalty.
    pub fn minimize(&mut self, linear: &[f64], target: &Target) -> Result<()> {
        if let Some(gram) = &mut self.gram {
            return self.active.solve(gram, linear, target);
        }
        let mut coef = std::mem::take(&mut self.active.coef);
        let can_factor = coef.len() <= LARGEST_FALLBACK && self.ration.is_none();
        // Iterating goes on until it has cost as much more than a factor as a factor costs to make.
        let Prices { mut setup, mut solve } = Prices::of(&self.pack);
        if self.refreshed {
            // A loss whose curvature moves needs a few factors at once, and more as it goes.
            (setup, solve) = (3.0 * setup, solve + setup / 14.0);
        }
        let budget = if can_factor {
            setup + solve - self.regret
        } else {
            self.ration.unwrap_or(MAX_PRODUCTS)
        };
        let hessian = Operator { pack: &self.pack, curvature: &self.curvature };
        let product = &mut self.product;
        if let Some(spent) = descend(&hessian, linear, target, &mut coef, product, budget as usize)
        {
            self.regret = (self.regret + spent as f64 - solve).max(0.0);
            self.active.restart(coef);
            return Ok(());
        }
        if !can_factor {
            return Err(Error::NotConverged("the iterative solver"));
        }
        // That says little of a working set that has grown far dearer to factor.
        self.afford(3.0 * self.price());
        self.prepare(coef)?;
        self.minimize(linear, target)
    }
}

/// What a Gram matrix and its factor cost, counted in products with the packed columns.
struct Prices {
    setup: f64,
    solve: f64,
}

impl Prices {
    fn of(pack: &Pack) -> Self {
        let len = pack.members().len() as f64;
        let product = pack.trip_cost() + 60.0 * len;
        let setup = pack.cross_cost() + len * len * (20.0 + len / 7.0);
        Self { setup: setup / product, solve: 2.5 * len * len / product }
    }
}
