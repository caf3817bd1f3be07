//! Chooses the working set for the next few levels: the columns whose gradient, continued in a
//! straight line, comes near its threshold. A wrong guess costs time but never accuracy, because
//! every solution is checked against all columns.

use std::sync::Arc;

use crate::linalg::{positions, simd};
use crate::penalty::Target;

const MIN_MARGIN: f64 = 0.04;
/// A member stays until it is this much further away, since bringing it back has a price.
const HYSTERESIS: f64 = 0.05;

/// The gradient of every column at a solution.
#[derive(Clone)]
pub struct Slopes {
    pub level: f64,
    pub gradient: Arc<[f64]>,
}

pub struct Forecast {
    /// The expected gradient of each column over its threshold.
    ratio: Vec<f64>,
    /// The least ratio at which a column joins, and that at which a member stays.
    cutoff: f64,
    staying: f64,
    sloped: bool,
}

impl Forecast {
    /// Looks from `earlier` through `latest` to `target`, and below the threshold by `reach` times
    /// the relative fall in λ.
    pub fn new(earlier: &Slopes, latest: &Slopes, target: &Target, reach: f64) -> Self {
        let ahead = (target.level - latest.level) / (latest.level - earlier.level);
        let sloped = earlier.level > latest.level && earlier.level.is_finite() && ahead < 10.0;
        let (ahead, margin) = match sloped {
            true => (ahead, (reach * (1.0 - target.level / latest.level)).max(MIN_MARGIN)),
            false => (0.0, 0.1),
        };
        let mut ratio = vec![0.0; latest.gradient.len()];
        let gradients = earlier.gradient.iter().zip(latest.gradient.iter());
        let columns = gradients.zip(target.penalty.l1.iter().zip(&target.penalty.gauge));
        simd!(for (ratio, ((from, to), (l1, gauge))) in ratio.iter_mut().zip(columns) {
            let expected = (to + ahead * (to - from)).abs() + f64::MIN_POSITIVE;
            *ratio = if *gauge > 0.0 { expected / (target.level * l1) } else { 0.0 };
        });
        Self { ratio, cutoff: 1.0 - margin, staying: 1.0 - margin - HYSTERESIS, sloped }
    }

    /// Narrows the margin to about `size` columns. Under a common factor, the gradients of all
    /// columns lie just below the threshold, and only their order tells them apart.
    pub fn limit(&mut self, size: usize) {
        let near = positions(self.ratio.len(), |j| self.ratio[j] >= self.staying);
        let mut near: Vec<f64> = near.into_iter().map(|j| self.ratio[j]).collect();
        for (rank, least) in [(size + size / 2, &mut self.staying), (size, &mut self.cutoff)] {
            if self.sloped && rank < near.len() {
                let ratio = *near.select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1;
                *least = least.max(ratio.min(1.0));
            }
        }
    }

    /// Puts a column ahead of all that are merely expected to violate.
    pub fn urge(&mut self, j: usize) {
        self.ratio[j] = 1e3 * self.ratio[j].max(1.0);
    }

    pub fn keeps(&self, j: usize) -> bool {
        self.ratio[j] >= self.staying
    }

    /// The columns to add, in increasing order: every one without a threshold, and up to `cap`
    /// others. When all columns are correlated, all look alike until a few have entered.
    /// Also returns whether any that is expected to violate is left out.
    pub fn recruits(mut self, members: &[usize], cap: usize) -> (Vec<usize>, bool) {
        members.iter().for_each(|&j| self.ratio[j] = 0.0);
        let ratio = &self.ratio;
        let mut recruits = positions(ratio.len(), |j| ratio[j] >= self.cutoff);
        let cap = cap + recruits.iter().filter(|&&j| ratio[j].is_infinite()).count();
        let mut waiting = false;
        if recruits.len() > cap {
            recruits.select_nth_unstable_by(cap, |&a, &b| {
                ratio[b].total_cmp(&ratio[a]).then(a.cmp(&b))
            });
            waiting = ratio[recruits[cap]] > 1.0;
            recruits.truncate(cap);
            recruits.sort_unstable();
        }
        (recruits, waiting)
    }
}
