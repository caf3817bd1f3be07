//! Stability selection (Meinshausen and Bühlmann 2010): what a lasso selects on half-samples.

use rand::RngExt;
use rand::seq::SliceRandom;

use crate::Result;
use crate::linalg::{picked, positions};
use crate::path::{ElasticNet, Fitter, Grid, Sample, Solution};
use crate::runtime::{self, Progress};

/// The path of a half-sample falls by this ratio, down to this share of its first λ.
const STEP: f64 = 0.88;
const LOWEST: f64 = 1e-5;
/// Columns whose entries are closer than this share of λ enter together.
const RESOLUTION: f64 = 1e-7;

/// What a half-sample selects.
#[derive(Clone, Copy)]
pub enum Rule<'a> {
    /// The first `q` penalised columns to enter the path, whether or not they stay.
    First(usize),
    /// The support at each λ, in decreasing order.
    At(&'a [f64]),
}

pub struct Stability<'a> {
    pub rule: Rule<'a>,
    pub halves: usize,
    /// Whether each split gives both of its halves.
    pub pairs: bool,
    /// Each penalty is divided by this with probability one half. One leaves them all alone.
    pub weakness: f64,
    /// The unit of each row, which is kept whole.
    pub units: &'a [u32],
    /// The stratum of each unit. The last is the most common.
    pub strata: &'a [f64],
    pub seed: u64,
}

/// Penalised columns, each with a λ at which it is selected. Under [`Rule::First`] that is the
/// first one, and a column comes only once.
pub type Selections = Vec<(usize, f64)>;

impl Stability<'_> {
    pub fn run(
        &self,
        sample: Sample,
        net: &ElasticNet,
        progress: &Progress,
    ) -> Result<Vec<Selections>> {
        let all_columns: Vec<usize> = (0..sample.x.cols()).collect();
        let select = |half: usize| {
            let (rows, factors) = (self.rows(half), self.factors(half, net.factors));
            let net = ElasticNet { factors: &factors, ..*net };
            let pick = |all| picked(all, &rows);
            let selections = if sample.effects.is_some() {
                // Fixed effects are numbered over all rows, so the others stay, without weight.
                let mut weights = vec![0.0; sample.weights.len()];
                rows.iter().for_each(|&i| weights[i] = sample.weights[i]);
                self.select(Sample { weights: &weights, ..sample }, &net)
            } else {
                let (x, y, weights) =
                    (sample.x.subset(&rows, &all_columns), pick(sample.y), pick(sample.weights));
                self.select(Sample { x: &x, y: &y, weights: &weights, effects: None }, &net)
            };
            progress.advance(1.0 / self.halves as f64);
            selections
        };
        runtime::map(0..self.halves, select).into_iter().collect()
    }

    /// Units are shuffled, grouped by stratum, and dealt to the two halves in turn.
    fn rows(&self, half: usize) -> Vec<usize> {
        let (split, side) = if self.pairs { (half / 2, half % 2) } else { (half, 0) };
        let mut rng = runtime::stream(self.seed, 2 * split as u64);
        let mut order: Vec<usize> = (0..self.strata.len()).collect();
        order.shuffle(&mut rng);
        order.sort_by(|&a, &b| self.strata[a].total_cmp(&self.strata[b]));
        let (first, mut dealt) =
            (side ^ usize::from(rng.random::<bool>()), vec![false; order.len()]);
        order.chunks_exact(2).for_each(|pair| dealt[pair[first]] = true);
        positions(self.units.len(), |i| dealt[self.units[i] as usize])
    }

    fn factors(&self, half: usize, given: &[f64]) -> Vec<f64> {
        if self.weakness == 1.0 {
            return given.to_vec();
        }
        let mut rng = runtime::stream(self.seed, 2 * half as u64 + 1);
        given
            .iter()
            .map(|&factor| if rng.random() { factor / self.weakness } else { factor })
            .collect()
    }

    fn select(&self, sample: Sample, net: &ElasticNet) -> Result<Selections> {
        let penalized = |solution: &Solution| {
            let columns = solution.coef.iter().map(|&(j, _)| j);
            columns.filter(|&j| net.factors[j] > 0.0).collect::<Vec<usize>>()
        };
        match self.rule {
            Rule::First(q) => first_to_enter(sample.fitter(net, 8)?, q, penalized),
            Rule::At(lambdas) => {
                let solutions = sample.fitter(net, lambdas.len())?.solve(lambdas)?;
                let at =
                    |(solution, &lambda)| penalized(solution).into_iter().map(move |j| (j, lambda));
                Ok(solutions.iter().zip(lambdas).flat_map(at).collect())
            }
        }
    }
}

/// Walks down the path, and halves any step that would bring more than `q` columns in all.
fn first_to_enter(
    mut fitter: Fitter,
    q: usize,
    penalized: impl Fn(&Solution) -> Vec<usize>,
) -> Result<Selections> {
    let count = (LOWEST.ln() / STEP.ln()) as usize;
    let grid = fitter.lambdas(Grid::Default { count, ratio: Some(LOWEST), extra: 0 });
    let (mut entered, mut seen) = (Selections::new(), vec![false; fitter.penalty.len()]);
    // Records a solution if there is room for it, and returns how much room is left.
    let mut admit = |solution: &Solution, lambda: f64| {
        let new: Vec<usize> = penalized(solution).into_iter().filter(|&j| !seen[j]).collect();
        let room = (q - entered.len()).checked_sub(new.len())?;
        new.iter().for_each(|&j| seen[j] = true);
        entered.extend(new.into_iter().map(|j| (j, lambda)));
        Some(room)
    };
    let (mut levels, mut room, mut above) = (grid[1..].iter(), Some(q), grid[0]);
    let mut below = above;
    fitter.solve_while(&grid[1..], |solution| {
        (above, below) = (below, *levels.next().expect("there is a level for each solution"));
        room = admit(solution, below);
        room.is_some_and(|room| room > 0)
    })?;
    if room.is_none() {
        while room != Some(0) && above - below > RESOLUTION * above {
            let middle = 0.5 * (above + below);
            room = admit(&fitter.solve(&[middle])?[0], middle);
            *(if room.is_some() { &mut above } else { &mut below }) = middle;
        }
    }
    Ok(entered)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_are_disjoint_halves_that_share_a_rare_stratum() {
        let units: Vec<u32> = (0..42).map(|i| i / 2).collect();
        let strata: Vec<f64> = (0..21).map(|unit| f64::from(unit >= 4)).collect();
        let plan = Stability {
            rule: Rule::First(1),
            halves: 20,
            pairs: true,
            weakness: 1.0,
            units: &units,
            strata: &strata,
            seed: 3,
        };
        for split in 0..10 {
            let [a, b] = [0, 1].map(|side| plan.rows(2 * split + side));
            assert!(a.iter().all(|i| !b.contains(i)));
            for rows in [a, b] {
                assert_eq!((rows.len(), rows.iter().filter(|&&i| i < 8).count()), (20, 4));
                assert!(rows.chunks(2).all(|pair| units[pair[0]] == units[pair[1]]));
            }
        }
    }
}
