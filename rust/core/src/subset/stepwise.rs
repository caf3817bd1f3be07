//! Greedy selection: add the group that lowers the RSS most, or drop the one that raises it least.

use std::ops::Range;

use super::data::Data;
use super::panel::Panel;
use super::{Model, Problem, Ranking};
use crate::{Result, runtime};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Forward,
    Backward,
}

/// One model of each size from 0 to `max_size`, or to the number of groups if less. None is proved,
/// and `tied` says that the step to it had equal choices, of which the earliest columns stayed.
/// Going backward, groups that earlier ones explain leave first.
pub fn stepwise(problem: &Problem, direction: Direction, max_size: usize) -> Result<Vec<Ranking>> {
    let max_size = max_size.min(problem.groups.len());
    let sizes = "lower max_size";
    crate::check_size("the list of models", max_size, max_size / 2, sizes)?;
    let path = match direction {
        Direction::Forward => forward(&Data::new(problem, max_size.isqrt())?, max_size),
        Direction::Backward => {
            problem.check_columns("backward selection")?;
            backward(&Data::new(problem, problem.x.cols())?, max_size)
        }
    };
    let ranking =
        |(model, tied)| Ranking { models: vec![model], proved: false, lower_bound: 0.0, tied };
    Ok(path.into_iter().map(ranking).collect())
}

/// Forward selection, one step at a time.
pub struct Forward<'a> {
    data: &'a Data,
    panel: Panel,
    chosen: Vec<usize>,
    free: Vec<usize>,
    exact: bool,
}

impl<'a> Forward<'a> {
    pub fn new(data: &'a Data, panel: Panel) -> Self {
        let free = (0..data.groups.len()).collect();
        Self { data, panel, chosen: Vec::new(), free, exact: data.tss == 0.0 }
    }

    pub fn chosen(&self) -> &[usize] {
        &self.chosen
    }

    /// Adds a group, and says whether another would have done as well.
    pub fn step(&mut self) -> bool {
        let columns = |i: usize| self.data.groups[self.free[i]].clone();
        let equals = if self.exact {
            (0..self.free.len()).collect()
        } else {
            let gains = gains(&self.panel, self.free.len(), columns);
            equal_to(gains.iter().copied().fold(0.0, f64::max), &gains, self.data, self.panel.rss())
        };
        self.panel.project_out(columns(equals[0]));
        self.chosen.push(self.free.remove(equals[0]));
        self.exact =
            self.exact || is_exact(self.data, &self.chosen, self.panel.rss(), self.panel.rank());
        equals.len() > 1
    }

    fn model(&self) -> Model {
        let rss = if self.exact { 0.0 } else { self.panel.rss() };
        self.data.model(sorted(&self.chosen), rss, self.panel.rank().min(self.data.df))
    }
}

fn forward(data: &Data, max_size: usize) -> Vec<(Model, bool)> {
    let mut forward = Forward::new(data, data.panel.clone());
    let mut path = vec![(forward.model(), false)];
    for _ in 0..max_size {
        let tied = forward.step();
        path.push((forward.model(), tied));
    }
    path
}

fn backward(data: &Data, max_size: usize) -> Vec<(Model, bool)> {
    let mut groups: Vec<usize> = (0..data.groups.len()).collect();
    let (mut path, mut tied) = (Vec::new(), false);
    let mut record = |groups: &[usize], rss, rank, tied| {
        if groups.len() <= max_size {
            path.push((data.model(groups.to_vec(), rss, rank), tied));
        }
    };
    // While groups overlap there is no dual basis, and the cost of dropping one needs a refit.
    let (fit, spans) = loop {
        let (fit, spans, overlap) = independent_columns(data, &groups);
        if !overlap {
            break (fit, spans);
        }
        let idle: Vec<usize> = (0..groups.len()).filter(|&i| spans[i].is_empty()).collect();
        let drops = if idle.is_empty() {
            let without = |i: usize| data.fit(&[&groups[..i], &groups[i + 1..]].concat()).rss;
            let rss = runtime::map(0..groups.len(), without);
            let equals = cheapest(&rss, data, fit.rss);
            vec![(equals[equals.len() - 1], equals.len() > 1)]
        } else {
            idle.into_iter().rev().map(|i| (i, true)).collect()
        };
        for (i, equal) in drops {
            record(&groups, fit.rss, fit.rank, tied);
            groups.remove(i);
            tied = equal;
        }
    };
    let mut ranges = consecutive(spans.iter().map(Vec::len));
    let mut panel = data.panel.select(spans.concat());
    panel.assume_independent();
    panel.triangulate();
    let (mut dual, mut exact) = (panel.dual(), fit.rss == 0.0);
    loop {
        let rss = panel.rss() + dual.explained().iter().map(|z| z * z).sum::<f64>();
        exact = exact && is_exact(data, &groups, rss, dual.rows());
        record(&groups, if exact { 0.0 } else { rss }, dual.rows(), tied);
        if groups.is_empty() {
            break;
        }
        let equals = cheapest(&gains(&dual, groups.len(), |i| ranges[i].clone()), data, rss);
        let last = equals[equals.len() - 1];
        dual.project_out(ranges.remove(last));
        groups.remove(last);
        tied = equals.len() > 1;
    }
    path.reverse();
    path
}

/// The fit of `groups`, the columns of each that add to it, and whether one group repeats part of
/// what others span.
fn independent_columns(data: &Data, groups: &[usize]) -> (super::data::Fit, Vec<Vec<usize>>, bool) {
    let columns = data.columns(groups);
    let (fit, kept) = data.factor(&columns);
    let kept: Vec<usize> = kept.iter().map(|&k| columns[k]).collect();
    let span =
        |&g: &usize| data.groups[g].clone().filter(|j| kept.binary_search(j).is_ok()).collect();
    let alone: usize = groups.iter().map(|&g| data.fit(&[g]).rank).sum();
    (fit, groups.iter().map(span).collect(), alone > fit.rank)
}

/// Ranges of the given lengths, end to end.
pub fn consecutive(lengths: impl IntoIterator<Item = usize>) -> Vec<Range<usize>> {
    let mut end = 0;
    let next = |len| {
        end += len;
        end - len..end
    };
    lengths.into_iter().map(next).collect()
}

fn gains(panel: &Panel, count: usize, columns: impl Fn(usize) -> Range<usize> + Sync) -> Vec<f64> {
    let work = 2.0 * (panel.rows() * panel.cols()) as f64;
    runtime::tabulate(count, work, || (), |(), i| panel.gain(columns(i)))
}

fn cheapest(costs: &[f64], data: &Data, rss: f64) -> Vec<usize> {
    let least = costs.iter().copied().fold(f64::INFINITY, f64::min);
    equal_to(least, costs, data, rss + least)
}

/// The positions of the `changes` to an RSS that rounding cannot tell from `best`, one of them.
fn equal_to(best: f64, changes: &[f64], data: &Data, rss: f64) -> Vec<usize> {
    let error = 16.0 * data.rounding;
    let tolerance = error * (rss.sqrt() + error);
    // NaN counts as equal, so that the list is never empty.
    let differs = |change: f64| (change - best).abs() > tolerance;
    (0..changes.len()).filter(|&i| !differs(changes[i])).collect()
}

fn is_exact(data: &Data, groups: &[usize], rss: f64, rank: usize) -> bool {
    rank >= data.df || (data.may_be_exact(rss) && data.fit(&sorted(groups)).rss == 0.0)
}

fn sorted(groups: &[usize]) -> Vec<usize> {
    let mut groups = groups.to_vec();
    groups.sort_unstable();
    groups
}
