//! The top of the search tree, for any design: wide groups, dependent columns, more columns than
//! rows. Its nodes are slow, so it branches first on whatever keeps a subtree from faster code.

use std::ops::Range;

use super::frame::Frame;
use super::goal::{Addition, Goal, Stem};
use super::panel::Panel;
use super::search::Worker;
use super::stepwise::consecutive;
use super::{exchange, screen, walk};
use crate::linalg::dot;

/// Past this many free columns a bound costs more than it is likely to save.
const MAX_BOUNDED_COLUMNS: usize = super::keys::MAX_KEYS;
/// Each obstacle that is branched on out of turn can double the work, so only a few are.
const MAX_OBSTACLES: usize = 10;
/// Subtrees of a smaller share of the search are not worth a local search for good models.
const SEEDED_SHARE: f64 = 0.05;

struct Node {
    stem: Stem,
    /// The columns of the free groups and the outcome, less what the stem explains.
    panel: Panel,
    free: Vec<Free>,
    /// No model below has a smaller RSS.
    floor: f64,
    /// The free columns are independent, and each group's `without` is up to date.
    priced: bool,
    share: f64,
}

#[derive(Clone)]
struct Free {
    group: usize,
    columns: Range<usize>,
    /// No model below that lacks this group has a smaller RSS.
    without: f64,
}

/// What a look at the model with all the free groups says to do.
enum Plan {
    Branch(usize),
    Walk(Box<Frame>),
    /// The free groups add nothing to the fit.
    Tie,
}

pub fn search(worker: Worker) {
    let data = worker.goal.data;
    let free = |(group, columns): (usize, &Range<usize>)| Free {
        group,
        columns: columns.clone(),
        without: 0.0,
    };
    let free: Vec<Free> = data.groups.iter().enumerate().map(free).collect();
    let mut root = Node::new(Stem::default(), &data.panel, &free);
    root.share = 1.0;
    root.explore(worker);
}

impl Node {
    /// Keeps only the columns that add to the stem and to the earlier columns of their group.
    fn new(mut stem: Stem, panel: &Panel, candidates: &[Free]) -> Self {
        let (mut free, mut columns) = (Vec::with_capacity(candidates.len()), Vec::new());
        for candidate in candidates {
            let start = columns.len();
            match candidate.columns.len() {
                1 => columns.extend(candidate.columns.clone().filter(|&j| panel.is_independent(j))),
                _ => columns.extend(panel.trial(candidate.columns.clone()).1),
            }
            if columns.len() > start {
                free.push(Free { columns: start..columns.len(), ..*candidate });
            } else {
                stem.spares.push(candidate.group);
            }
        }
        stem.spares.sort_unstable();
        Self { stem, panel: panel.select(columns), free, floor: 0.0, priced: false, share: 0.0 }
    }

    fn explore(mut self, worker: Worker) {
        let goal = worker.goal;
        let rss = self.panel.rss();
        let exact = || {
            let mut groups = self.stem.groups.clone();
            groups.sort_unstable();
            goal.data.fit(&groups).rss == 0.0
        };
        if self.stem.rank >= goal.data.df || (goal.data.may_be_exact(rss) && exact()) {
            return self.tie(worker);
        }
        if goal.admits(&self.stem, Addition { size: 0, rank: 0, cost: 0.0 }, rss) {
            goal.offer(&self.stem, &[], rss);
        }
        while let Some(&(Addition { size: picks, .. }, _)) = self.open(goal).last() {
            if worker.out_of_time() {
                return self.skip(goal);
            }
            if picks == 1 {
                self.pick_last(goal);
                break;
            }
            // A bound costs about as much as trying all triples, which only strong signals repay.
            let few = picks < screen::MAX_PICKS + usize::from(self.share < 1.0);
            let narrow = self.panel.cols() == self.free.len();
            let plan = if few && narrow { None } else { self.plan(goal) };
            match plan {
                None if narrow && picks <= screen::MAX_PICKS => {
                    let groups: Vec<usize> = self.free.iter().map(|free| free.group).collect();
                    if !screen::search(worker, &self.stem, &self.panel, &groups, picks, self.share)
                    {
                        self.skip(goal);
                    }
                    return;
                }
                None => self.branch(worker, self.most_promising(), picks),
                Some(Plan::Branch(position)) => self.branch(worker, position, picks),
                Some(Plan::Tie) => return self.tie(worker),
                Some(Plan::Walk(frame)) => {
                    if self.share >= SEEDED_SHARE {
                        exchange::seed(worker, &frame, picks);
                    }
                    return walk::search(worker, *frame, 1..picks + 1, self.share);
                }
            }
        }
        worker.finish(self.share);
    }

    /// For each number of further groups that could still matter, what they add and a bound on RSS.
    fn open(&self, goal: &Goal) -> Vec<(Addition, f64)> {
        let increasing = |key: &dyn Fn(&Free) -> f64| {
            let mut values: Vec<f64> = self.free.iter().map(key).collect();
            values.sort_unstable_by(f64::total_cmp);
            values
        };
        let withouts = increasing(&|free| free.without);
        let costs = increasing(&|free| goal.cost(free.group));
        // A group that adds no rank can be left out at no loss, so each adds at least one.
        let ranks = increasing(&|free| if self.priced { free.columns.len() as f64 } else { 1.0 });
        let mut added = Addition { size: 0, rank: 0, cost: 0.0 };
        let next = |i: usize| {
            added = Addition {
                size: i + 1,
                rank: added.rank + ranks[i] as usize,
                cost: added.cost + costs[i],
            };
            let dropped = &withouts[..self.free.len() - added.size];
            let bound = dropped.last().map_or(self.floor, |rss| rss.max(self.floor));
            goal.admits(&self.stem, added, bound).then_some((added, bound))
        };
        (0..self.free.len().min(goal.max_size)).filter_map(next).collect()
    }

    fn skip(&self, goal: &Goal) {
        self.open(goal).into_iter().for_each(|(added, rss)| goal.skip(&self.stem, added, rss));
    }

    fn tie(mut self, worker: Worker) {
        self.stem.spares.extend(self.free.iter().map(|free| free.group));
        self.stem.spares.sort_unstable();
        worker.goal.offer(&self.stem, &[], 0.0);
        worker.finish(self.share);
    }

    fn pick_last(&self, goal: &Goal) {
        for free in &self.free {
            let (rss, kept) = self.panel.trial(free.columns.clone());
            let added = Addition { size: 1, rank: kept.len(), cost: goal.cost(free.group) };
            if goal.admits(&self.stem, added, rss) {
                goal.offer(&self.stem, &[free.group], rss);
            }
        }
    }

    /// Fits all the free groups, if that can give a bound.
    fn plan(&mut self, goal: &Goal) -> Option<Plan> {
        let cols = self.panel.cols();
        let wide = self.free.iter().filter(|free| free.columns.len() > 1).count();
        if self.priced && wide > 0 {
            return Some(Plan::Branch(self.costliest(wide)));
        }
        if cols > MAX_BOUNDED_COLUMNS || cols > goal.data.df - self.stem.rank + MAX_OBSTACLES {
            return None;
        }
        let mut full = self.panel.clone();
        let kept = full.triangulate();
        self.floor = self.floor.max(full.rss());
        let explained = dot(full.explained(), full.explained());
        if explained <= goal.data.rounding * full.rss().sqrt() {
            return Some(Plan::Tie);
        }
        if kept.len() < cols {
            let dependent = (0..cols).find(|&j| kept.get(j) != Some(&j))?;
            let few =
                cols - kept.len() <= MAX_OBSTACLES && kept.len() + self.stem.rank < goal.data.df;
            return few.then(|| Plan::Branch(self.owner(dependent)));
        }
        let dual = full.dual();
        let inflation = |j: usize| (dual.norm(j) * self.panel.norm(j)).powi(2);
        let trace: f64 = (0..cols).map(inflation).sum();
        // The dual basis is only as accurate as the columns are far from dependent.
        let slack = goal.data.rounding * trace.sqrt();
        let mut losses = Vec::with_capacity(self.free.len());
        for free in &mut self.free {
            let loss = dual.gain(free.columns.clone());
            let sure = (loss.sqrt() - slack * explained.sqrt()).max(0.0).powi(2);
            free.without = free.without.max(full.rss() + sure);
            losses.push(loss);
        }
        self.priced = true;
        if wide > 0 {
            self.panel = full.restored();
            return Some(Plan::Branch(self.costliest(wide)));
        }
        if !Frame::tolerates(cols, trace) {
            let worst = (0..cols).max_by(|&a, &b| inflation(a).total_cmp(&inflation(b)))?;
            return Some(Plan::Branch(worst));
        }
        let groups = self.free.iter().map(|free| free.group).collect();
        let frame = Frame::new(self.stem.clone(), groups, &full, &dual, 2.0 * slack * explained);
        // Beside a nearly exact fit, the differences between weak columns drown in the frame's error.
        let typical = *losses.select_nth_unstable_by(cols / 2, f64::total_cmp).1;
        let precise = frame.slack <= 1e-2 * typical;
        Some(if precise { Plan::Walk(Box::new(frame)) } else { Plan::Branch(self.costliest(0)) })
    }

    fn owner(&self, column: usize) -> usize {
        self.free.partition_point(|free| free.columns.end <= column)
    }

    fn wide_first(&self, wide: usize) -> bool {
        wide <= MAX_OBSTACLES && 3 * wide <= self.free.len()
    }

    fn costliest(&self, wide: usize) -> usize {
        self.first_by(self.wide_first(wide), |free| free.without)
    }

    fn most_promising(&self) -> usize {
        self.first_by(true, |free| self.panel.gain(free.columns.clone()))
    }

    fn first_by(&self, wide_first: bool, score: impl Fn(&Free) -> f64) -> usize {
        let keys = self.free.iter().map(|free| (wide_first && free.columns.len() > 1, score(free)));
        let best =
            keys.enumerate().max_by(|(_, a), (_, b)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        best.map_or(0, |(position, _)| position)
    }

    /// Searches the models that have a group, and leaves this node with those that lack it.
    fn branch(&mut self, worker: Worker, position: usize, picks: usize) {
        let share = self.share * (picks as f64 / self.free.len() as f64).min(0.5);
        let chosen = self.free.remove(position);
        let mut panel = self.panel.clone();
        panel.project_out(chosen.columns);
        let mut stem = self.stem.clone();
        stem.groups.push(chosen.group);
        stem.rank += panel.rank();
        stem.cost += worker.goal.cost(chosen.group);
        let mut child = Self::new(stem, &panel, &self.free);
        drop(panel);
        (child.floor, child.priced, child.share) = (self.floor, self.priced, share);
        worker.share(move |worker| child.explore(worker));

        self.panel = self.panel.select(self.free.iter().flat_map(|free| free.columns.clone()));
        let ranges = consecutive(self.free.iter().map(|free| free.columns.len()));
        self.free.iter_mut().zip(ranges).for_each(|(free, columns)| free.columns = columns);
        self.floor = self.floor.max(chosen.without);
        self.priced = false;
        self.share -= share;
    }
}
