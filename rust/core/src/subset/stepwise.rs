//! Greedy selection: add the group that lowers the RSS most, or drop the one that raises it least.

use std::ops::Range;

use super::data::{Data, Fit, sorted};
use super::panel::{Panel, consecutive};
use super::{Model, Problem, Ranking, Sizes};
use crate::linalg::picked;
use crate::{Result, runtime};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Forward,
    Backward,
}

/// One model of each size from 0 to `max_size`, or to the number of groups if less. None is proved,
/// and `tied` says that the step to it had equal choices, of which the earliest columns stayed.
/// Going backward, groups that earlier ones explain leave first.
pub fn stepwise(problem: &Problem, direction: Direction, max_size: usize) -> Result<Sizes> {
    let max_size = max_size.min(problem.groups.len());
    crate::check_size("the list of models", max_size, max_size / 2, "lower max_size")?;
    let (data, steps);
    match direction {
        Direction::Forward => (data, steps) = (Data::new(problem, max_size)?, None),
        Direction::Backward => {
            problem.check_columns("backward selection")?;
            data = Data::new(problem, problem.x.ncols())?;
            steps = Some(backward(&data));
        }
    }
    // Backward selection's models are nested too, so one QR in reverse order fits them all.
    let mut forward = Forward::new(&data);
    let ranking = |size: usize| {
        let tied = match &steps {
            None => size > 0 && forward.step(),
            Some(steps) => {
                steps[..size].last().into_iter().for_each(|&(group, _)| forward.add(group));
                steps.get(size).is_some_and(|&(_, tied)| tied)
            }
        };
        Ranking { models: vec![forward.model()], proved: false, lower_bound: 0.0, tied }
    };
    Ok(Sizes { rankings: (0..=max_size).map(ranking).collect(), whole: data.whole() })
}

/// Forward selection, one step at a time.
pub struct Forward<'a> {
    data: &'a Data,
    panel: Panel,
    chosen: Vec<usize>,
    free: Vec<usize>,
    /// The columns that have been projected out.
    kept: Vec<usize>,
    exact: bool,
}

impl<'a> Forward<'a> {
    pub fn new(data: &'a Data) -> Self {
        let (panel, free) =
            (data.panel.select(0..data.panel.cols()), (0..data.groups.len()).collect());
        Self { data, panel, chosen: Vec::new(), free, kept: Vec::new(), exact: data.tss == 0.0 }
    }

    /// The groups in the order in which they entered.
    pub fn into_order(self) -> Vec<usize> {
        self.chosen
    }

    /// Adds the best group, and says whether another would have done as well.
    pub fn step(&mut self) -> bool {
        let data = self.data;
        let equals = loop {
            if self.exact {
                break (0..self.free.len()).collect();
            }
            let columns = |i: usize| data.groups[self.free[i]].clone();
            let gains = gains(&self.panel, self.free.len(), columns);
            let most = gains.iter().copied().fold(0.0, f64::max);
            let equals = equal_to(most, &gains, data, self.panel.rss());
            // Noise inherited from other columns is too dear to work out for all but the winner.
            let spurious = |&j: &usize| {
                self.panel.is_independent(j) && !data.adds_rank(&self.panel, j, &self.kept)
            };
            match columns(equals[0]).find(spurious) {
                Some(j) => self.panel.discard(j),
                None => break equals,
            }
        };
        self.add(self.free[equals[0]]);
        equals.len() > 1
    }

    fn add(&mut self, group: usize) {
        for j in self.data.groups[group].clone() {
            if self.data.adds_rank(&self.panel, j, &self.kept) {
                self.panel.reflect(j, 0);
                self.kept.push(j);
            }
        }
        self.free.retain(|&other| other != group);
        self.chosen.push(group);
        self.exact =
            self.exact || self.data.is_exact(&self.chosen, self.panel.rss(), self.kept.len());
    }

    fn model(&self) -> Model {
        let rss = if self.exact { 0.0 } else { self.panel.rss() };
        self.data.model(sorted(&self.chosen), rss, self.kept.len())
    }
}

/// The groups from the last to leave to the first, each with whether it had an equal.
fn backward(data: &Data) -> Vec<(usize, bool)> {
    let mut groups: Vec<usize> = (0..data.groups.len()).collect();
    let mut steps = Vec::with_capacity(groups.len());
    let alone: Vec<usize> = groups.iter().map(|&g| data.fit(&[g]).rank).collect();
    // While groups overlap there is no dual basis, and the cost of dropping one needs a refit.
    let spans = loop {
        let (fit, spans) = independent_columns(data, &groups);
        if groups.iter().map(|&g| alone[g]).sum::<usize>() <= fit.rank {
            break spans;
        }
        let idle: Vec<usize> = (0..groups.len()).filter(|&i| spans[i].is_empty()).collect();
        steps.extend(idle.iter().rev().map(|&i| (groups.remove(i), true)));
        if idle.is_empty() {
            let without = |i: usize| data.fit(&[&groups[..i], &groups[i + 1..]].concat()).rss;
            let (i, tied) = last_cheapest(&runtime::map(0..groups.len(), without), data, 0.0);
            steps.push((groups.remove(i), tied));
        }
    };
    let mut ranges = consecutive(spans.iter().map(Vec::len));
    let mut panel = data.panel.select(spans.concat());
    (0..panel.cols()).for_each(|j| panel.reflect(j, j + 1));
    let mut dual = panel.dual();
    while !groups.is_empty() {
        let losses = gains(&dual, groups.len(), |i| ranges[i].clone());
        let (i, tied) = last_cheapest(&losses, data, panel.rss() + dual.explained_squares());
        dual.project_out(ranges.remove(i));
        steps.push((groups.remove(i), tied));
    }
    steps.reverse();
    steps
}

/// The fit of `groups`, and the columns of each that add to it.
fn independent_columns(data: &Data, groups: &[usize]) -> (Fit, Vec<Vec<usize>>) {
    let columns = data.columns(groups);
    let (fit, kept) = data.factor(&columns);
    let kept = picked(&columns, &kept);
    let span =
        |&g: &usize| data.groups[g].clone().filter(|j| kept.binary_search(j).is_ok()).collect();
    (fit, groups.iter().map(span).collect())
}

fn gains(panel: &Panel, count: usize, columns: impl Fn(usize) -> Range<usize> + Sync) -> Vec<f64> {
    let work = 2.0 * (panel.rows() * panel.cols()) as f64;
    runtime::tabulate(count, work, || (), |(), i| panel.gain(columns(i)))
}

/// The last of the smallest `losses` from an RSS, and whether there are several.
fn last_cheapest(losses: &[f64], data: &Data, rss: f64) -> (usize, bool) {
    let least = losses.iter().copied().fold(f64::INFINITY, f64::min);
    let equals = equal_to(least, losses, data, rss + least);
    (equals[equals.len() - 1], equals.len() > 1)
}

/// The positions of the `changes` to an RSS that rounding cannot tell from `best`, one of them.
fn equal_to(best: f64, changes: &[f64], data: &Data, rss: f64) -> Vec<usize> {
    let error = 16.0 * data.rounding;
    let tolerance = error * (rss.sqrt() + error);
    // NaN counts as equal, so that the list is never empty.
    let differs = |change: f64| (change - best).abs() > tolerance;
    (0..changes.len()).filter(|&i| !differs(changes[i])).collect()
}
