//! Duplicate columns. The lasso could share a coefficient between them in any way, so the first
//! gets all of it.

use super::Problem;
use crate::Result;
use crate::linalg::{max_abs, positions};
use crate::penalty::Penalty;

/// Columns whose products with arbitrary vectors agree to this share of the largest are the same.
const AGREEMENT: f64 = 1e-11;

/// Sets of columns that are equal, up to sign, once standardised. Each is in increasing order.
#[derive(Clone, Default)]
pub struct Twins(pub Vec<Vec<usize>>);

impl Twins {
    /// Call this before the problem is first solved.
    pub fn find(problem: &dyn Problem) -> Result<Self> {
        let inverse = &problem.scaling().inverse;
        let varying = positions(inverse.len(), |j| inverse[j] > 0.0);
        // The gradient is at hand, and on continuous data it alone tells all columns apart.
        let mut sets = refine(vec![suspects(varying, problem.gradient())], problem.gradient());
        for number in 0..2 {
            if !sets.is_empty() {
                sets = refine(sets, problem.form().probe(number)?.as_slice());
            }
        }
        sets.iter_mut().for_each(|set| set.sort_unstable());
        sets.sort_unstable();
        Ok(Self(sets))
    }

    /// Excludes each column without a ridge term that an earlier twin can replace at no more cost.
    pub fn exclude_later(&self, penalty: &mut Penalty) {
        for set in &self.0 {
            let mut cheapest = f64::INFINITY;
            for &j in set {
                if penalty.gauge[j] == 0.0 || penalty.l2[j] > 0.0 {
                    continue;
                }
                if penalty.l1[j] >= cheapest * (1.0 - 1e-9) {
                    penalty.gauge[j] = 0.0;
                } else {
                    cheapest = penalty.l1[j];
                }
            }
        }
    }
}

/// Splits each set into runs of two or more columns whose `values` agree in size.
fn refine(sets: Vec<Vec<usize>>, values: &[f64]) -> Vec<Vec<usize>> {
    let (tolerance, mut runs) = (AGREEMENT * max_abs(values), Vec::new());
    for set in sets {
        let mut keyed: Vec<(u64, usize)> =
            set.into_iter().map(|j| (values[j].abs().to_bits(), j)).collect();
        keyed.sort_unstable_by_key(|&(size, _)| size);
        let agree = |a: &(u64, usize), b: &(u64, usize)| {
            f64::from_bits(b.0) - f64::from_bits(a.0) <= tolerance
        };
        let shared = keyed.chunk_by(agree).filter(|run| run.len() > 1);
        runs.extend(shared.map(|run| run.iter().map(|&(_, j)| j).collect()));
    }
    runs
}

/// The columns whose values may agree with another's. Hashing spares the rest from being sorted.
fn suspects(mut columns: Vec<usize>, values: &[f64]) -> Vec<usize> {
    let bits = (32 * columns.len()).max(2).ilog2();
    let scale = (AGREEMENT * max_abs(values)).max(f64::MIN_POSITIVE).recip();
    // Values that agree fall in the same cell or in neighbouring ones.
    let slots = |j: usize| {
        let cell = (values[j].abs() * scale) as i64 as u64;
        [cell, cell + 1]
            .map(|cell| (cell.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - bits)) as usize)
    };
    let mut counts = vec![0u8; 1 << bits];
    columns
        .iter()
        .flat_map(|&j| slots(j))
        .for_each(|slot| counts[slot] = counts[slot].saturating_add(1));
    columns.retain(|&j| slots(j).iter().any(|&slot| counts[slot] > 1));
    columns
}
