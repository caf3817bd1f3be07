//! Gaussian ridge at every λ from one eigendecomposition, on whichever side is smaller.
//!
//! With the unpenalised columns partialled out and the others scaled to equal penalties, the
//! solution shrinks the coordinate along each eigenvector by `d / (d + λ)`.

use super::kernel::{Kernel, entrywise_cost};
use super::problem::{Form, Problem, Solution, targets};
use crate::design::Design;
use crate::linalg::{
    Cholesky, Matrix, add_product, axpy, dot, eigen_from_root, max_abs, product, simd,
    symmetric_eigen,
};
use crate::penalty::Penalty;
use crate::{Result, runtime};

/// The largest matrix to decompose. Past it, ridge goes through the general solver.
pub const MAX_ORDER: usize = 5000;
/// Eigenvalues below this share of the largest are rounding error.
const NOISE: f64 = 1e-12;
/// The same for those that come from a square root.
const ROOT_NOISE: f64 = 1e-26;
/// Past this [`spread`], products of the columns would lose the small ones, and a root is decomposed.
const GRADED: f64 = 1e3;
/// Past this one a root would lose them too.
pub const MAX_SPREAD: f64 = 1e10;

/// More levels than this repay a decomposition.
pub const FEW_LEVELS: usize = 4;

/// How many steps of conjugate gradients cost as much as the products of the shorter side.
pub fn price(x: &Design) -> f64 {
    let order = x.rows().min(x.cols()) as f64;
    let products = order * x.rows() as f64 * x.cols() as f64;
    let products = if x.rows() < x.cols() { products.min(entrywise_cost(x)) } else { products };
    (products + order.powi(3)) / (14 * (x.entries() + x.rows() + 6 * x.cols())) as f64
}

/// Whether those steps are likely to be the cheaper.
pub fn iterates(x: &Design, levels: usize) -> bool {
    let suits = match x {
        Design::Sparse(_) => x.rows().min(x.cols()) > 128,
        Design::Dense(_) => x.cols() > 4 * x.rows(),
    };
    suits && levels <= FEW_LEVELS && price(x) > 143.0 * levels as f64
}

/// The largest scale of a penalised column over the smallest, once their penalties are equal.
pub fn spread(penalty: &Penalty) -> f64 {
    penalty.range().sqrt()
}

pub struct Spectrum {
    /// The positive eigenvalues, in increasing order.
    pub values: Vec<f64>,
    /// For a Gram matrix, the penalised coefficients of each eigenvector. For rows, its unit
    /// vector among the rows.
    pub vectors: Matrix,
    /// The coordinates of the outcome, as products with `vectors`.
    coordinates: Vec<f64>,
    spread: f64,
    pub base: Base,
}

/// The fit on the unpenalised columns, which every solution departs from.
pub struct Base {
    pub free: Free,
    null: Solution,
    null_gradient: Vec<f64>,
}

/// The system that [`Spectrum`] decomposes. For a few λ it is cheaper to factor it at each.
pub struct System {
    base: Base,
    /// Its lower triangle, or if one was asked for, a square root.
    matrix: Matrix,
    outcome: Vec<f64>,
    /// What makes the columns' penalties equal.
    scales: Vec<f64>,
}

/// The unpenalised columns.
pub struct Free {
    columns: Vec<usize>,
    /// `T`, the coefficients of an orthonormal basis of them.
    pub basis: Matrix,
    /// `H T`
    products: Matrix,
}

impl Free {
    fn new(form: &Form, len: usize, columns: Vec<usize>) -> Result<Self> {
        let cross =
            form.times(&Matrix::from_fn(len, columns.len(), |j, k| f64::from(j == columns[k])))?;
        let inverse = Cholesky::new(columns.len(), |i, k| cross[(columns[i], k)]).inverse_lower();
        let mut basis = Matrix::zeros(len, columns.len());
        for (k, &j) in columns.iter().enumerate() {
            basis.view_mut().row_mut(j).assign(&ndarray::aview1(inverse.col(k)));
        }
        Ok(Self { columns, basis, products: product(cross.view(), inverse.view().t()) })
    }

    /// Adds to penalised coefficients the unpenalised ones that keep their fit orthogonal.
    pub fn complete(&self, coef: &mut Matrix) {
        let overlap = product(self.products.view().t(), coef.view());
        add_product(coef.view_mut(), -1.0, self.basis.view(), overlap.view());
    }
}

impl System {
    pub fn new(form: Form, penalty: &Penalty, base: Base) -> Result<Self> {
        Self::build(form, penalty, base, false)
    }

    fn build(form: Form, penalty: &Penalty, base: Base, root: bool) -> Result<Self> {
        let Base { free, null, null_gradient } = &base;
        let scales: Vec<f64> = inverse_l2(penalty).into_iter().map(f64::sqrt).collect();
        let (matrix, outcome) = match form {
            Form::Gram(gram, _) => {
                let mut matrix = Matrix::from_view(gram.view());
                add_product(
                    matrix.view_mut(),
                    -1.0,
                    free.products.view(),
                    free.products.view().t(),
                );
                if root {
                    matrix = root_of(&matrix);
                }
                for (k, column) in matrix.columns_mut().enumerate() {
                    let own = if root { 1.0 } else { scales[k] };
                    column.iter_mut().zip(&scales).for_each(|(x, other)| *x *= own * other);
                }
                (matrix, null_gradient.iter().zip(&scales).map(|(g, scale)| g * scale).collect())
            }
            Form::Rows(design, y) => {
                let mut residuals =
                    design.combine(&Matrix::from_vec(scales.len(), 1, null.dense(scales.len())))?;
                residuals.as_mut_slice().iter_mut().zip(y).for_each(|(fit, y)| *fit = y - *fit);
                let basis = design.projection.rooted(design.combine(&free.basis)?);
                let kernel = Kernel { design, scales: &scales, basis, overlap: &free.products };
                let matrix = if root { kernel.root()? } else { kernel.matrix()? };
                (matrix, design.projection.rooted(residuals).into_vec())
            }
        };
        Ok(Self { base, matrix, outcome, scales })
    }

    /// As [`Spectrum::solve`], for a problem that is held as rows.
    pub fn solve(
        &self,
        problem: &dyn Problem,
        penalty: &Penalty,
        lambdas: &[f64],
    ) -> Result<Vec<Option<Solution>>> {
        let order = self.outcome.len();
        let mut solved = Matrix::from_fn(order, lambdas.len(), |i, _| self.outcome[i]);
        for (column, lambda) in solved.columns_mut().zip(lambdas) {
            let entry = |i, j| self.matrix[(j, i)] + if i == j { *lambda } else { 0.0 };
            Cholesky::new(order, entry).solve(column);
        }
        self.base.certify(problem, penalty, lambdas, solved)
    }
}

impl Spectrum {
    /// The [`spread`] must not pass [`MAX_SPREAD`].
    pub fn new(form: Form, penalty: &Penalty, base: Base) -> Result<Self> {
        let spread = spread(penalty);
        let root = spread > GRADED;
        let System { base, matrix, outcome, scales } = System::build(form, penalty, base, root)?;
        let ((mut values, mut vectors), noise) = match root {
            true => (eigen_from_root(matrix)?, ROOT_NOISE),
            false => (symmetric_eigen(matrix)?, NOISE),
        };
        // Partialling may leave nothing but the rounding error of what was there before.
        let size = max_abs(&values).max(max_abs(&scales).powi(2));
        let noise = values.partition_point(|&d| d <= noise * size);
        vectors.retain(&(noise..values.len()).collect::<Vec<_>>());
        values.drain(..noise);
        let coordinates = (0..values.len()).map(|k| dot(vectors.col(k), &outcome)).collect();
        if let Form::Gram(..) = form {
            vectors
                .columns_mut()
                .for_each(|v| v.iter_mut().zip(&scales).for_each(|(x, scale)| *x *= scale));
        }
        Ok(Self { values, vectors, coordinates, spread, base })
    }

    /// The range of λ over which the fit moves from almost nothing to almost least squares.
    pub fn range(&self) -> Option<(f64, f64)> {
        let (smallest, largest) = (self.values.first()?, self.values.last()?);
        Some((1e3 * largest, 1e-3 * smallest.max(1e-5 * largest / self.spread.powi(2))))
    }

    /// The trace of the hat matrix, without the intercept.
    pub fn degrees_of_freedom(&self, lambda: f64) -> f64 {
        self.base.free.columns.len() as f64
            + self.values.iter().map(|d| d / (d + lambda)).sum::<f64>()
    }

    /// The multiple of each of `vectors` that the solution at each λ holds.
    pub fn multiples(&self, lambdas: &[f64]) -> Matrix {
        Matrix::from_fn(self.values.len(), lambdas.len(), |k, m| {
            self.coordinates[k] / (self.values[k] + lambdas[m])
        })
    }

    /// The solution at each positive λ, or none where rounding has spoilt it.
    pub fn solve(
        &self,
        problem: &dyn Problem,
        penalty: &Penalty,
        lambdas: &[f64],
    ) -> Result<Vec<Option<Solution>>> {
        let solved = product(self.vectors.view(), self.multiples(lambdas).view());
        self.base.certify(problem, penalty, lambdas, solved)
    }
}

impl Base {
    pub fn new(form: &Form, null: &Solution, null_gradient: Vec<f64>) -> Result<Self> {
        let free = Free::new(form, null_gradient.len(), null.support())?;
        Ok(Self { free, null: null.clone(), null_gradient })
    }

    /// Turns the solutions of the [`System`] into fits, and checks their optimality conditions.
    fn certify(
        &self,
        problem: &dyn Problem,
        penalty: &Penalty,
        lambdas: &[f64],
        mut change: Matrix,
    ) -> Result<Vec<Option<Solution>>> {
        let (form, len) = (problem.form(), penalty.len());
        if let Form::Rows(design, _) = form {
            // A small λ magnifies any rounding error along what was partialled out.
            let roots = design.projection.roots();
            let unroot =
                |(x, root): (&mut f64, &f64)| *x = if *root > 0.0 { *x / root } else { 0.0 };
            change.columns_mut().for_each(|column| column.iter_mut().zip(&roots).for_each(unroot));
            change = design.covariances(change)?;
            let inside = product(self.free.basis.view().t(), change.view());
            add_product(change.view_mut(), -1.0, self.free.products.view(), inside.view());
            let inverse = inverse_l2(penalty);
            change.update_columns(4, |_, b| b.iter_mut().zip(&inverse).for_each(|(b, x)| *b *= x));
        }
        self.free.complete(&mut change);
        let (pulls, null) = (form.times(&change)?, self.null.dense(len));
        let target = targets(penalty, problem.magnitude());
        let certify = |_: &mut (), m: usize| {
            let (mut coef, mut gradient, target) =
                (null.clone(), self.null_gradient.clone(), target(lambdas[m]));
            axpy(1.0, change.col(m), &mut coef);
            axpy(-1.0, pulls.col(m), &mut gradient);
            let explained = dot(change.col(m), &self.null_gradient) + dot(change.col(m), &gradient);
            let exact = explained.is_finite()
                && target.worst(&gradient, &coef, 16.0 * target.floor(&coef)) <= target.tolerance;
            exact.then(|| Solution {
                violation: target.worst(&gradient, &coef, 0.0),
                coef: Solution::in_use(&coef, |j| j),
                intercept: 0.0,
                deviance: (self.null.deviance - explained).max(0.0),
            })
        };
        Ok(runtime::tabulate(lambdas.len(), 32.0 * (len * lambdas.len()) as f64, || (), certify))
    }
}

/// `L` with `L L' = gram`, for standardised columns. It has a column for each independent one.
fn root_of(gram: &Matrix) -> Matrix {
    let (factor, kept) = Cholesky::of_independent(gram.view(), &vec![NOISE.sqrt(); gram.cols()]);
    let mut root = Matrix::from_fn(gram.rows(), kept.len(), |j, k| gram[(j, kept[k])]);
    factor.divide(&mut root);
    root
}

fn inverse_l2(penalty: &Penalty) -> Vec<f64> {
    let invert =
        |(l2, gauge): (&f64, &f64)| if (*l2 > 0.0) & (*gauge > 0.0) { l2.recip() } else { 0.0 };
    let mut inverse = vec![0.0; penalty.len()];
    simd!(
        inverse
            .iter_mut()
            .zip(penalty.l2.iter().zip(&penalty.gauge))
            .for_each(|(to, x)| *to = invert(x))
    );
    inverse
}
