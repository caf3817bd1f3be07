//! Weighted least squares on the terms that are partialled out: an intercept or fixed effects,
//! and unpenalised controls.

use ndarray::ArrayView2;

use super::effects::{Absorber, FixedEffects};
use super::sparse::{Column, INDEXED_COST, Sparse};
use crate::linalg::{Matrix, add_columns, dot, dot_columns, simd, take_roots, update_columns};
use crate::{Result, runtime};

pub struct Projection<'a> {
    /// They sum to one. Rows of zero weight get residuals but influence none.
    weights: Vec<f64>,
    intercept: bool,
    absorber: Option<Absorber<'a>>,
    /// Orthonormal under the weights, and orthogonal to the fixed effects. Without fixed effects
    /// it includes the intercept.
    basis: Matrix,
}

impl<'a> Projection<'a> {
    /// Fixed effects imply an intercept.
    pub fn new(weights: &[f64], intercept: bool, effects: Option<&'a FixedEffects>) -> Self {
        let share = crate::linalg::sum(weights).recip();
        let weights: Vec<f64> = weights.iter().map(|w| w * share).collect();
        let absorber = effects.map(|effects| Absorber::new(effects, &weights));
        let basis =
            Matrix::from_fn(weights.len(), usize::from(intercept && effects.is_none()), |_, _| 1.0);
        Self { weights, intercept: intercept || effects.is_some(), absorber, basis }
    }

    /// Adds controls that are already residuals, and orthonormal under the normalised weights.
    pub fn with_controls(mut self, controls: Option<ArrayView2<f64>>) -> Self {
        if let Some(controls) = controls {
            self.basis
                .grow(controls.ncols())
                .copy_from_slice(Matrix::from_view(controls).as_slice());
        }
        self
    }

    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    pub fn intercept(&self) -> bool {
        self.intercept
    }

    /// Whether this removes more than a mean.
    pub fn absorbs(&self) -> bool {
        self.absorber.is_some() || self.basis.cols() > usize::from(self.intercept)
    }

    /// Whether the weighted rows determine the fitted value of row `i`.
    pub fn covers(&self, i: usize) -> bool {
        self.absorber.as_ref().is_none_or(|absorber| absorber.covers(i))
    }

    fn levels(&self) -> usize {
        self.absorber.as_ref().map_or(0, |absorber| absorber.effects.levels())
    }

    /// The weighted mean and variance of `x`.
    pub(super) fn spread(&self, x: &[f64]) -> (f64, f64) {
        let rough = dot(x, &self.weights);
        let (first, second) = crate::linalg::weighted_sums(x, rough, &self.weights);
        (rough + first, second - first * first)
    }

    /// Replaces `x` by its residual.
    pub fn remove(&self, x: &mut [f64]) -> Result<()> {
        // The mean goes first, so that what follows is not swamped by a large one.
        let centre = |x: &mut [f64]| {
            let mean = dot(x, &self.weights);
            simd!(x.iter_mut().for_each(|x| *x -= mean));
        };
        if self.intercept {
            centre(x);
        }
        if let Some(absorber) = &self.absorber {
            absorber.absorb(x, &self.weights)?;
        }
        if self.basis.cols() > usize::from(self.intercept && self.absorber.is_none()) {
            let weighted: Vec<f64> = x.iter().zip(&self.weights).map(|(x, w)| x * w).collect();
            let mut slopes = vec![0.0; self.basis.cols()];
            dot_columns(|k| self.basis.col(k), &weighted, &mut slopes);
            add_columns(slopes.len(), |k| (-slopes[k], self.basis.col(k)), x);
        } else if self.basis.cols() > 0 {
            centre(x);
        }
        Ok(())
    }

    /// About how many operations [`Self::remove`] takes for each row.
    pub(super) fn cost(&self) -> usize {
        8 + 2 * self.basis.cols() + if self.absorber.is_some() { 32 } else { 0 }
    }

    /// Replaces every column by its residual.
    pub fn remove_all(&self, x: &mut Matrix) -> Result<()> {
        let (rows, work) = (x.rows(), self.cost() * x.as_slice().len());
        let remove = |_, column: &mut [f64]| {
            runtime::checkpoint();
            self.remove(column)
        };
        update_columns(x.as_mut_slice(), rows, work, remove).into_iter().collect()
    }

    pub fn roots(&self) -> Vec<f64> {
        let mut roots = self.weights.clone();
        take_roots(&mut roots);
        roots
    }

    /// Multiplies each row by the root of its weight.
    pub fn rooted(&self, mut x: Matrix) -> Matrix {
        let roots = self.roots();
        simd!(for column in x.columns_mut() {
            column.iter_mut().zip(&roots).for_each(|(x, root)| *x *= root);
        });
        x
    }

    /// The weighted products of a sparse column with each level, then with each of the basis.
    fn sums(&self, column: Column) -> Vec<f64> {
        let mut sums = vec![0.0; self.levels() + self.basis.cols()];
        let weighted = || column.entries().map(|(i, x)| (i, x * self.weights[i]));
        if let Some(absorber) = &self.absorber {
            for (i, x) in weighted() {
                absorber.effects.levels_of(i).for_each(|level| sums[level] += x);
            }
        }
        for (k, sum) in sums[self.levels()..].iter_mut().enumerate() {
            *sum = weighted().map(|(i, x)| x * self.basis[(i, k)]).sum();
        }
        sums
    }

    /// The coefficients of a sparse column, laid out as in [`Self::sums`]. This never visits the
    /// rows where the column is zero.
    pub(super) fn fit(&self, column: Column) -> Result<Vec<f64>> {
        let mut sums = self.sums(column);
        if let Some(absorber) = &self.absorber {
            let square = column.entries().map(|(i, x)| self.weights[i] * x * x).sum();
            absorber.solve(&mut sums[..self.levels()], square)?;
        }
        Ok(sums)
    }

    /// The fitted value of row `i` under the coefficients `fit`.
    #[inline(always)]
    pub(super) fn fitted(&self, fit: &[f64], i: usize) -> f64 {
        let effects =
            |absorber: &Absorber| absorber.effects.levels_of(i).map(|level| fit[level]).sum();
        let slopes = fit[self.levels()..].iter().enumerate();
        self.absorber.as_ref().map_or(0.0, effects)
            + slopes.map(|(k, b)| b * self.basis[(i, k)]).sum::<f64>()
    }

    /// Subtracts the fitted values under the coefficients `fit` from `x`.
    pub(super) fn subtract(&self, fit: &[f64], x: &mut [f64]) {
        let (effects, slopes) = fit.split_at(self.levels());
        if let Some(absorber) = &self.absorber {
            absorber.subtract(effects, x);
        }
        add_columns(slopes.len(), |k| (-slopes[k], self.basis.col(k)), x);
    }

    /// Subtracts what this explains from `cross`: the products of columns with those `from` on.
    pub(super) fn subtract_from_cross<'c>(
        &self,
        column: impl Fn(usize) -> Column<'c> + Sync,
        from: usize,
        cross: &mut Matrix,
    ) -> Result<()> {
        let count = cross.rows();
        let entries = (0..count).map(|k| column(k).values.len()).sum();
        let sums = |_: &mut (), k| nonzeros(self.sums(column(k)));
        let sums = runtime::tabulate(count, self.fitting_cost(count, entries), || (), sums);
        let correct = |(out, k): (&mut [f64], usize)| {
            let fit = self.fit(column(k))?;
            for (out, sums) in out.iter_mut().zip(&sums) {
                *out -= sums.iter().map(|&(level, sum)| sum * fit[level]).sum::<f64>();
            }
            Ok(())
        };
        runtime::map(cross.columns_mut().zip(from..), correct).into_iter().collect()
    }

    /// About how many operations it takes to fit `count` columns of `entries` entries in all.
    pub(super) fn fitting_cost(&self, count: usize, entries: usize) -> f64 {
        INDEXED_COST * (entries * (2 + self.basis.cols()) + count * self.levels()) as f64
    }

    /// The coefficients of every column of `x`, laid out as in [`Self::sums`].
    pub fn coefficients(&self, x: &Sparse) -> Result<Sparse<'static>> {
        let fit = |_: &mut (), j| Ok(nonzeros(self.fit(x.column(j))?));
        let mut out = Sparse::empty(self.levels() + self.basis.cols());
        for fit in runtime::tabulate(x.cols(), self.fitting_cost(x.cols(), x.entries()), || (), fit)
        {
            out.push(fit?.into_iter());
        }
        Ok(out)
    }
}

fn nonzeros(values: Vec<f64>) -> Vec<(usize, f64)> {
    values.into_iter().enumerate().filter(|&(_, x)| x != 0.0).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::weighted_sums;
    use crate::testing::{assert_close, normal_matrix, uneven_weights};

    fn factors(rows: usize) -> [Vec<u32>; 3] {
        let code = |rule: fn(u32) -> u32| (0..rows as u32).map(rule).collect();
        // A long chain, which alternating projections would crawl along.
        [code(|i| i % 3), code(|i| i / 4), code(|i| (i + 2) / 8)]
    }

    #[test]
    fn residuals_are_orthogonal_to_every_level() {
        let (codes, weights) = (factors(900), uneven_weights(900));
        for count in 1..=3 {
            let codes: Vec<&[u32]> = codes[..count].iter().map(|codes| &codes[..]).collect();
            let effects = FixedEffects::new(&codes);
            let projection = Projection::new(&weights, true, Some(&effects));
            let mut x = normal_matrix(900, 1, 0).into_vec();
            projection.remove(&mut x).unwrap();
            let mut sums = vec![0.0; effects.levels()];
            (0..900).for_each(|i| effects.levels_of(i).for_each(|l| sums[l] += weights[i] * x[i]));
            assert_close(&sums, &vec![0.0; sums.len()], 1e-13);
            assert!(weighted_sums(&x, 0.0, &weights).1 > 0.5);
        }
    }

    #[test]
    fn a_sum_of_effects_is_absorbed_whole() {
        let [a, b, c] = factors(900);
        let effects = FixedEffects::new(&[&a, &b, &c]);
        let mut x: Vec<f64> = (0..900).map(|i| f64::from(a[i] + b[i] % 7 + c[i] % 5)).collect();
        Projection::new(&uneven_weights(900), true, Some(&effects)).remove(&mut x).unwrap();
        assert_close(&x, &[0.0; 900], 1e-10);
    }
}
