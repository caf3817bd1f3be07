//! What a search is looking for, what it has found, and so what it may skip.
//!
//! Both goals come down to a limit on the RSS: by size when every size is wanted, and by rank when
//! one objective is minimised. Limits only fall, so a thread that reads a stale one loses only time.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::board::{Board, Entry};
use super::data::{Data, widen};
use super::{Objective, Ranking, Winner};

/// The groups that all models of a subtree share.
#[derive(Clone, Default)]
pub struct Stem {
    pub groups: Vec<usize>,
    pub rank: usize,
    pub cost: f64,
    /// Free groups that change no fit in the subtree, in increasing order. They are left out of
    /// the search, and added to each model found to make up larger ones.
    pub spares: Vec<usize>,
}

/// A lower bound on what some groups add to a stem.
#[derive(Clone, Copy)]
pub struct Addition {
    pub size: usize,
    pub rank: usize,
    pub cost: f64,
}

pub struct Goal<'a> {
    pub data: &'a Data,
    pub max_size: usize,
    top: usize,
    objective: Option<Objective<'a>>,
    /// One for each size, or a single one for an objective.
    boards: Vec<Mutex<Board>>,
    limits: Vec<Falling>,
    /// Beside each limit, a lower bound on the RSS of the models that time did not allow.
    skipped: Vec<Falling>,
    version: AtomicU64,
}

/// A shared number that starts at infinity and only falls.
struct Falling(AtomicU64);

impl Falling {
    fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }

    fn lower(&self, value: f64) {
        _ = self.0.fetch_update(Relaxed, Relaxed, |old| {
            (value < f64::from_bits(old)).then_some(value.to_bits())
        });
    }
}

impl<'a> Goal<'a> {
    pub fn every_size(data: &'a Data, max_size: usize, top: usize) -> Self {
        let boards = (0..=max_size).map(|_| Mutex::new(Board::new(top))).collect();
        let table = || Self::table(max_size);
        let (limits, skipped, version) = (table(), table(), AtomicU64::new(0));
        Self { data, max_size, top, objective: None, boards, limits, skipped, version }
    }

    pub fn winner(data: &'a Data, max_size: usize, objective: Objective<'a>) -> Self {
        let mut widths: Vec<usize> = data.groups.iter().map(|group| group.len()).collect();
        widths.sort_unstable();
        let max_rank = widths.iter().rev().take(max_size).sum::<usize>().min(data.df);
        let table = || Self::table(max_rank);
        let goal = Self {
            max_size,
            objective: Some(objective),
            limits: table(),
            skipped: table(),
            ..Self::every_size(data, 0, 1)
        };
        goal.lower_limits(f64::MAX, 0.0);
        goal
    }

    fn table(last: usize) -> Vec<Falling> {
        (0..=last).map(|_| Falling(AtomicU64::new(f64::INFINITY.to_bits()))).collect()
    }

    fn board(&self, size: usize) -> MutexGuard<'_, Board> {
        let index = if self.objective.is_some() { 0 } else { size };
        self.boards[index].lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes whenever a limit does.
    pub fn version(&self) -> u64 {
        self.version.load(Relaxed)
    }

    pub fn costs(&self) -> Option<&[f64]> {
        self.objective.and_then(|objective| objective.costs)
    }

    pub fn cost(&self, group: usize) -> f64 {
        self.costs().map_or(0.0, |costs| costs[group])
    }

    /// The entries of `table` that concern `stem` with an addition.
    fn slots<'t>(&self, table: &'t [Falling], stem: &Stem, added: Addition) -> &'t [Falling] {
        let size = stem.groups.len() + added.size;
        if size > self.max_size {
            &[]
        } else if self.objective.is_some() {
            let rank = (stem.rank + added.rank).min(table.len() - 1);
            &table[rank..=rank]
        } else {
            &table[size..=self.max_size.min(size + stem.spares.len())]
        }
    }

    /// A model that extends `stem` matters only if its RSS is at most this, whatever it costs.
    pub fn limit(&self, stem: &Stem, added: Addition) -> f64 {
        let slots = self.slots(&self.limits, stem, added);
        slots.iter().map(Falling::get).fold(f64::NEG_INFINITY, f64::max)
    }

    /// Whether a model with at least this RSS and this addition could matter.
    pub fn admits(&self, stem: &Stem, added: Addition, rss: f64) -> bool {
        rss <= self.limit(stem, added) && self.affords(stem, added, rss)
    }

    /// The part of [`Self::admits`] that depends on costs.
    pub fn affords(&self, stem: &Stem, added: Addition, rss: f64) -> bool {
        if self.costs().is_none() {
            return true;
        }
        // Sums of costs depend on their order in the last digits.
        let cost = (stem.cost + added.cost) * (1.0 - 1e-12);
        let (high, error) =
            self.board(0).cutoff().map_or((f64::MAX, 0.0), |e| (e.high, e.fit.error));
        let rss = (rss.max(0.0).sqrt() - error).max(0.0).powi(2);
        self.value(rss, (stem.rank + added.rank).min(self.data.df), cost) <= high
    }

    /// Records that models with at least this RSS and this addition were not examined.
    pub fn skip(&self, stem: &Stem, added: Addition, rss: f64) {
        self.slots(&self.skipped, stem, added).iter().for_each(|slot| slot.lower(rss.max(0.0)));
    }

    /// Offers `stem` with groups that each add one to its rank, if an RSS of `rss` could matter.
    pub fn consider(&self, stem: &Stem, groups: &[usize], rss: f64) {
        let cost = groups.iter().map(|&g| self.cost(g)).sum();
        if self.admits(stem, Addition { size: groups.len(), rank: groups.len(), cost }, rss) {
            self.offer(stem, groups, rss);
        }
    }

    /// Enters `stem` with the groups `added`, and then with each number of its spares.
    pub fn offer(&self, stem: &Stem, added: &[usize], rss: f64) {
        let base = [&stem.groups, added].concat();
        self.enter(base.clone(), rss);
        if self.objective.is_some() {
            return;
        }
        for count in 1..=stem.spares.len().min(self.max_size.saturating_sub(base.len())) {
            // All choices of spares tie, so only the earliest can win a place or witness the tie.
            let mut choice: Vec<usize> = (0..count).collect();
            for _ in 0..=self.top {
                let spares = choice.iter().map(|&i| stem.spares[i]);
                self.enter(base.iter().copied().chain(spares).collect(), rss);
                if !next_combination(&mut choice, stem.spares.len()) {
                    break;
                }
            }
        }
    }

    /// Refits a model whose RSS is at least `rss`, and puts it on its board.
    fn enter(&self, mut groups: Vec<usize>, rss: f64) {
        let size = groups.len();
        groups.sort_unstable();
        if (self.objective.is_none() && rss > self.limits[size].get())
            || self.board(size).holds(&groups)
        {
            return;
        }
        let fit = self.data.fit(&groups);
        let cost = groups.iter().map(|&g| self.cost(g)).sum();
        let value = self.value(fit.rss, fit.rank, cost);
        if value == f64::INFINITY {
            return;
        }
        let worst = self.data.tie_limit(fit);
        let high = self.value(worst, fit.rank, cost).clamp(value, f64::MAX);
        let precedence = if self.objective.is_some() { (fit.rank, size) } else { (0, 0) };
        let mut board = self.board(size);
        let before = board.cutoff().map(|cutoff| cutoff.high);
        board.insert(Entry { groups, fit, value, high, precedence });
        if self.objective.is_some() && fit.rss == 0.0 && self.costs().is_none() {
            // A higher rank cannot improve on an exact fit, and loses a tie.
            self.limits[fit.rank + 1..].iter().for_each(|limit| limit.lower(f64::NEG_INFINITY));
        }
        if let Some(cutoff) = board.cutoff().filter(|cutoff| Some(cutoff.high) != before) {
            // The search's own arithmetic errs by about as much as the refit's.
            match self.objective {
                None => self.limits[size].lower(widen(cutoff.high, 2.0 * cutoff.fit.error)),
                Some(_) => self.lower_limits(cutoff.high, 2.0 * cutoff.fit.error),
            }
        }
        self.version.fetch_add(1, Relaxed);
    }

    fn value(&self, rss: f64, rank: usize, cost: f64) -> f64 {
        let Some(objective) = self.objective else { return rss };
        let value = (objective.value)(rss * self.data.tss, rank, cost);
        if value.is_nan() { f64::INFINITY } else { value }
    }

    /// Finds by bisection the RSS at which each rank reaches the objective `high`.
    fn lower_limits(&self, high: f64, error: f64) {
        for (rank, limit) in self.limits.iter().enumerate() {
            if self.value(0.0, rank, 0.0) > high {
                limit.lower(f64::NEG_INFINITY);
                continue;
            }
            // No RSS is above 1, and the bits of positive doubles sort as they do.
            let (mut below, mut above) = (0, 2f64.to_bits());
            while above - below > 1 {
                let middle = below.midpoint(above);
                let within = self.value(f64::from_bits(middle), rank, 0.0) <= high;
                *(if within { &mut below } else { &mut above }) = middle;
            }
            limit.lower(widen(f64::from_bits(above), error));
        }
    }

    fn is_settled(&self, slot: usize) -> bool {
        let skipped = self.skipped[slot].get();
        skipped == f64::INFINITY || skipped > self.limits[slot].get()
    }

    pub fn rankings(&self) -> Vec<Ranking> {
        let ranking = |size| {
            let (entries, tied) = self.board(size).standings();
            let least = entries[0].fit.rss.min(self.skipped[size].get());
            let model = |entry: Entry| self.data.model(entry.groups, entry.fit.rss, entry.fit.rank);
            Ranking {
                models: entries.into_iter().map(model).collect(),
                proved: self.is_settled(size),
                lower_bound: least * self.data.tss,
                tied,
            }
        };
        (0..=self.max_size).map(ranking).collect()
    }

    pub fn best(&self) -> Option<Winner> {
        let (mut entries, tied) = self.board(0).standings();
        let Entry { groups, fit, value, .. } = entries.pop()?;
        let open = || (0..self.limits.len()).filter(|&rank| !self.is_settled(rank));
        let bounds = open().map(|rank| self.value(self.skipped[rank].get(), rank, 0.0));
        Some(Winner {
            model: self.data.model(groups, fit.rss, fit.rank),
            value,
            proved: open().next().is_none(),
            lower_bound: bounds.fold(value, f64::min),
            tied,
        })
    }
}

/// Steps to the next choice from `0..len` in dictionary order, if there is one.
fn next_combination(choice: &mut [usize], len: usize) -> bool {
    let count = choice.len();
    let Some(i) = (0..count).rfind(|&i| choice[i] + count - i < len) else { return false };
    let first = choice[i] + 1;
    choice[i..].iter_mut().zip(first..).for_each(|(slot, next)| *slot = next);
    true
}
