//! A node of the search tree in orthogonal arithmetic: its bounds, and its two children.

use std::ops::Range;

use super::goal::{Addition, Goal, Stem};
use super::panel::{Panel, consecutive};

pub struct Node {
    pub stem: Stem,
    /// The columns of the free groups and the outcome, less what the stem explains.
    pub panel: Panel,
    pub free: Vec<Free>,
    /// No model below has a smaller RSS.
    pub floor: f64,
    /// Present only if the free columns are independent.
    pub dual: Option<Dual>,
    /// Models of fewer groups have been searched elsewhere.
    pub min_size: usize,
    /// This subtree's part in the progress of the search.
    pub share: f64,
}

#[derive(Clone)]
pub struct Free {
    pub group: usize,
    pub columns: Range<usize>,
    /// No model below that lacks this group has a smaller RSS.
    pub without: f64,
}

/// The dual basis of the free columns (see [`Panel::dual`]), which follows them down the tree.
pub struct Dual {
    pub panel: Panel,
    /// The RSS of the full model where the basis was made.
    pub base: f64,
    /// What the drops since then have lost.
    pub lost: f64,
    /// How far rounding may have raised the root of a loss.
    pub error: f64,
}

impl Dual {
    fn select(&self, columns: &[usize]) -> Self {
        Self { panel: self.panel.select(columns.iter().copied()), ..*self }
    }
}

impl Node {
    pub fn root(goal: &Goal) -> Self {
        let groups = goal.data.groups.iter().cloned().enumerate();
        let free: Vec<Free> =
            groups.map(|(group, columns)| Free { group, columns, without: 0.0 }).collect();
        Self { share: 1.0, ..Self::new(Stem::default(), &goal.data.panel, &free, false) }
    }

    /// Keeps only the columns that add to the stem and to the earlier columns of their group, which
    /// all do if they are known to be `independent`.
    fn new(mut stem: Stem, panel: &Panel, candidates: &[Free], independent: bool) -> Self {
        let mut free = Vec::with_capacity(candidates.len());
        let mut columns = Vec::with_capacity(panel.cols());
        for candidate in candidates {
            let (start, own) = (columns.len(), candidate.columns.clone());
            if own.len() > 1 && !independent {
                columns.extend(panel.trial(own).1);
            } else {
                columns.extend(own.filter(|&j| independent || panel.is_independent(j)));
            }
            if columns.len() > start {
                free.push(Free { columns: start..columns.len(), ..*candidate });
            } else {
                stem.spares.push(candidate.group);
            }
        }
        stem.spares.sort_unstable();
        let panel = panel.select(columns);
        Self { stem, panel, free, floor: 0.0, dual: None, min_size: 0, share: 0.0 }
    }

    /// The number of free groups that have several columns.
    pub fn wide(&self) -> usize {
        self.free.iter().filter(|free| free.columns.len() > 1).count()
    }

    pub fn groups(&self) -> Vec<usize> {
        self.free.iter().map(|free| free.group).collect()
    }

    /// For each number of further groups, in increasing order: the least that they add, and a bound
    /// on the RSS. Those that cannot matter are left out.
    pub fn open(&self, goal: &Goal) -> impl DoubleEndedIterator<Item = (Addition, f64)> {
        let increasing = |key: &dyn Fn(&Free) -> f64| {
            let mut values: Vec<f64> = self.free.iter().map(key).collect();
            values.sort_unstable_by(f64::total_cmp);
            values
        };
        let withouts = increasing(&|free| free.without);
        let costs = increasing(&|free| goal.cost(free.group));
        // A group that adds no rank can be left out at no loss, so each adds at least one.
        let independent = self.dual.is_some();
        let ranks = increasing(&|free| if independent { free.columns.len() as f64 } else { 1.0 });
        let bound = move |size: usize| {
            let (rank, cost) =
                (ranks[..size].iter().sum::<f64>() as usize, costs[..size].iter().sum());
            let dropped = &withouts[..self.free.len() - size];
            (
                Addition { size, rank, cost },
                dropped.last().map_or(self.floor, |rss| rss.max(self.floor)),
            )
        };
        let fixed = self.stem.groups.len();
        let sizes =
            self.min_size.saturating_sub(fixed).max(1)..=self.free.len().min(goal.max_size - fixed);
        sizes.map(bound).filter(|&(added, rss)| goal.admits(&self.stem, added, rss))
    }

    /// Raises each free group's `without` to what the dual basis says.
    pub fn price(&mut self) {
        let Some(dual) = &self.dual else { return };
        for free in &mut self.free {
            let loss = dual.lost + dual.panel.gain(free.columns.clone());
            free.without =
                free.without.max(dual.base + (loss.sqrt() - dual.error).max(0.0).powi(2));
        }
    }

    /// The child that has the group `chosen`, which has just been taken from the free ones.
    pub fn with(&self, goal: &Goal, chosen: &Free, share: f64) -> Self {
        let mut panel = self.panel.clone();
        panel.project_out(chosen.columns.clone());
        let mut stem = self.stem.clone();
        stem.groups.push(chosen.group);
        stem.rank += panel.rank();
        stem.cost += goal.cost(chosen.group);
        let dual = self.dual.as_ref().map(|dual| dual.select(&self.columns()));
        let child = Self::new(stem, &panel, &self.free, dual.is_some());
        Self { floor: self.floor, dual, min_size: self.min_size, share, ..child }
    }

    /// Becomes the child that lacks the group `chosen`, which has just been taken from the free ones.
    pub fn lose(&mut self, goal: &Goal, chosen: &Free) {
        self.floor = self.floor.max(chosen.without);
        if self.open(goal).next().is_none() {
            return self.free.clear();
        }
        let columns = self.columns();
        self.panel = self.panel.select(columns.iter().copied());
        if let Some(dual) = &mut self.dual {
            dual.panel.project_out(chosen.columns.clone());
            dual.lost += dual.panel.explained_squares();
            *dual = dual.select(&columns);
        }
        let ranges = consecutive(self.free.iter().map(|free| free.columns.len()));
        self.free.iter_mut().zip(ranges).for_each(|(free, columns)| free.columns = columns);
        self.price();
    }

    fn columns(&self) -> Vec<usize> {
        self.free.iter().flat_map(|free| free.columns.clone()).collect()
    }
}
