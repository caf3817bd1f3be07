//! The leading models so far, ranked by rules that ignore the order in which they arrive.
//!
//! Each model has a value, and a slightly higher one that allows for rounding. All models whose
//! value is within the smallest such allowance tie for first place, and the earliest of them wins.
//! The next place is then decided in the same way among the rest.

use super::data::Fit;

#[derive(Clone, Debug)]
pub struct Entry {
    pub groups: Vec<usize>,
    pub fit: Fit,
    pub value: f64,
    /// The value if rounding had gone against the model.
    pub high: f64,
    /// Decides ties before the groups do. Smaller is better.
    pub precedence: (usize, usize),
}

impl Entry {
    fn order(&self) -> ((usize, usize), &[usize]) {
        (self.precedence, &self.groups)
    }

    fn dominates(&self, other: &Self) -> bool {
        self.value <= other.value && self.high <= other.high && self.order() < other.order()
    }
}

pub struct Board {
    places: usize,
    /// By increasing `high`.
    entries: Vec<Entry>,
}

impl Board {
    pub fn new(places: usize) -> Self {
        Self { places, entries: Vec::new() }
    }

    pub fn holds(&self, groups: &[usize]) -> bool {
        self.entries.iter().any(|entry| entry.groups == groups)
    }

    /// The entry whose `high` a model must not pass to have any chance of a place.
    pub fn cutoff(&self) -> Option<&Entry> {
        self.entries.get(self.places - 1)
    }

    pub fn insert(&mut self, entry: Entry) {
        // One more than the places is kept, as the witness of a tie. Beyond that, dropping the
        // dominated keeps the board short however many models tie.
        let dominators = self.entries.iter().filter(|other| other.dominates(&entry)).count();
        if dominators > self.places || self.holds(&entry.groups) {
            return;
        }
        let position = self.entries.partition_point(|other| other.high <= entry.high);
        self.entries.insert(position, entry);
        if let Some(high) = self.cutoff().map(|cutoff| cutoff.high) {
            self.entries.retain(|entry| entry.value <= high);
        }
        if self.entries.len() > 4 * self.places + 64 {
            let all = self.entries.clone();
            let dominators =
                |entry: &Entry| all.iter().filter(|other| other.dominates(entry)).count();
            self.entries.retain(|entry| dominators(entry) <= self.places);
        }
    }

    /// The winners of the places in order, and whether any had to be told from an equal.
    pub fn standings(&self) -> (Vec<Entry>, bool) {
        let (mut rest, mut winners, mut tied) = (self.entries.clone(), Vec::new(), false);
        while winners.len() < self.places && !rest.is_empty() {
            let high = rest[0].high;
            let equals = (0..rest.len()).filter(|&i| rest[i].value <= high);
            let winner = rest.remove(equals.min_by_key(|&i| rest[i].order()).unwrap_or(0));
            let rival =
                |other: &Entry| other.value <= high && other.precedence.0 == winner.precedence.0;
            tied |= rest.iter().any(rival);
            winners.push(winner);
        }
        (winners, tied)
    }
}
