//! The top of the search tree, for any design: wide groups, dependent columns, more columns than
//! rows. Its nodes are slow, so it branches first on whatever keeps a subtree from faster code.

use super::frame::Frame;
use super::goal::{Addition, Goal};
use super::keys::MAX_KEYS;
use super::node::{Dual, Free, Node};
use super::search::Worker;
use super::{exchange, screen, walk};

/// Each obstacle that is branched on out of turn can double the work, so only a few are.
const MAX_OBSTACLES: usize = 10;
/// Subtrees of a smaller share of the search are not worth a local search for good models.
const SEEDED_SHARE: f64 = 0.05;
/// A frame cannot rank columns whose loss is within this multiple of its rounding error.
const RESOLUTION: f64 = 100.0;
/// It can try every choice among this many of them.
const MAX_UNRESOLVED: usize = 3;

/// What to do with a node.
enum Plan {
    /// Split on the free group at this position.
    Branch(usize),
    Screen,
    /// Search the models of up to this many further groups in a frame.
    Walk(Box<Frame>, usize),
    /// The free groups add nothing to the fit.
    Tie,
}

pub fn search(worker: Worker, mut node: Node) {
    let (goal, rss) = (worker.goal, node.panel.rss());
    if goal.data.is_exact(&node.stem.groups, rss, node.stem.rank) {
        return tie(worker, node);
    }
    goal.consider(&node.stem, &[], rss);
    loop {
        let Some((Addition { size: picks, .. }, _)) = node.open(goal).next_back() else { break };
        if worker.out_of_time() {
            return skip(goal, &node);
        }
        if picks == 1 {
            pick_last(goal, &node);
            break;
        }
        match plan(goal, &mut node, picks) {
            Plan::Branch(position) => {
                let share = node.share * (picks as f64 / node.free.len() as f64).min(0.5);
                let chosen = node.free.remove(position);
                let child = node.with(goal, &chosen, share);
                worker.share(move |worker| search(worker, child));
                node.share -= share;
                node.lose(goal, &chosen);
            }
            Plan::Screen => {
                if !screen::search(worker, &node, picks) {
                    skip(goal, &node);
                }
                return;
            }
            Plan::Walk(frame, reach) => {
                if node.share >= SEEDED_SHARE {
                    exchange::seed(worker, &frame, picks);
                }
                let first = node.min_size.saturating_sub(node.stem.groups.len()).max(1);
                walk::search(worker, *frame, first..reach + 1, std::mem::take(&mut node.share));
                node.min_size = node.stem.groups.len() + reach + 1;
            }
            Plan::Tie => return tie(worker, node),
        }
    }
    worker.finish(node.share);
}

fn skip(goal: &Goal, node: &Node) {
    node.open(goal).for_each(|(added, rss)| goal.skip(&node.stem, added, rss));
}

fn tie(worker: Worker, mut node: Node) {
    node.stem.spares.extend(node.groups());
    node.stem.spares.sort_unstable();
    worker.goal.offer(&node.stem, &[], 0.0);
    worker.finish(node.share);
}

fn pick_last(goal: &Goal, node: &Node) {
    for free in &node.free {
        let (rss, kept) = node.panel.trial(free.columns.clone());
        let added = Addition { size: 1, rank: kept.len(), cost: goal.cost(free.group) };
        if goal.admits(&node.stem, added, rss) {
            goal.offer(&node.stem, &[free.group], rss);
        }
    }
}

fn plan(goal: &Goal, node: &mut Node, picks: usize) -> Plan {
    let wide = node.wide();
    if wide > 0 && node.dual.is_some() {
        return costliest(node);
    }
    // A bound would cost more than trying all triples.
    if wide == 0 && picks <= screen::MAX_PICKS {
        return Plan::Screen;
    }
    plan_from_full_fit(goal, node, picks)
        .unwrap_or_else(|| branch_by(node, |free| node.panel.gain(free.columns.clone())))
}

/// Fits all the free groups together, unless that can give no useful bound.
fn plan_from_full_fit(goal: &Goal, node: &mut Node, picks: usize) -> Option<Plan> {
    let (cols, df) = (node.panel.cols(), goal.data.df - node.stem.rank);
    if cols > MAX_KEYS || cols > df.saturating_add(MAX_OBSTACLES) {
        return None;
    }
    let mut full = node.panel.clone();
    let kept = full.triangulate();
    node.floor = node.floor.max(full.rss());
    let explained = full.explained_squares();
    if explained <= goal.data.rounding * full.rss().sqrt() {
        return Some(Plan::Tie);
    }
    if let Some(dependent) = (0..cols).find(|&j| kept.get(j) != Some(&j)) {
        let owner = node.free.partition_point(|free| free.columns.end <= dependent);
        return (cols - kept.len() <= MAX_OBSTACLES && kept.len() < df)
            .then_some(Plan::Branch(owner));
    }
    let dual = full.dual();
    let inflations: Vec<f64> =
        (0..cols).map(|j| (dual.norm(j) * node.panel.norm(j)).powi(2)).collect();
    let trace: f64 = inflations.iter().sum();
    // The dual basis is only as accurate as the columns are far from dependent.
    let error = goal.data.rounding * (trace * explained).sqrt();
    let plan = if node.wide() > 0 {
        None
    } else if Frame::tolerates(cols, trace) {
        let frame = Frame::new(
            node.stem.clone(),
            node.groups(),
            &full,
            &dual,
            2.0 * error * explained.sqrt(),
        );
        // Beside a nearly exact fit, the differences between weak columns drown in the frame's error.
        // It can still search the sizes that have no room for all the strong ones.
        let strong = (0..cols).filter(|&j| dual.gain(j..j + 1) > RESOLUTION * frame.slack).count();
        let reach = if cols - strong <= MAX_UNRESOLVED {
            picks
        } else {
            picks.min(strong.saturating_sub(1))
        };
        let unsearched = reach > 0 && node.stem.groups.len() + reach >= node.min_size;
        unsearched.then(|| Plan::Walk(Box::new(frame), reach))
    } else {
        Some(branch_by(node, |free| inflations[free.columns.start]))
    };
    node.dual = Some(Dual { panel: dual, base: full.rss(), lost: 0.0, error });
    node.price();
    node.panel = full.restored();
    Some(plan.unwrap_or_else(|| costliest(node)))
}

fn costliest(node: &Node) -> Plan {
    branch_by(node, |free| free.without)
}

/// Branches on the group of the highest score, but on wide groups first if they are few.
fn branch_by(node: &Node, score: impl Fn(&Free) -> f64) -> Plan {
    let wide_first = node.wide() <= MAX_OBSTACLES.min(node.free.len() / 3);
    let keys = node.free.iter().map(|free| (wide_first && free.columns.len() > 1, score(free)));
    let best = keys.enumerate().max_by(|(_, a), (_, b)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    Plan::Branch(best.map_or(0, |(position, _)| position))
}
