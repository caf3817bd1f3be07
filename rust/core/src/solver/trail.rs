//! The last solutions of a path, from which the next is foreseen. Between changes of the support
//! a lasso path is linear in λ, and so is its gradient. Under another loss it is a smooth curve.

use crate::linalg::{add_columns, simd};

const MARKS: usize = 5;

#[derive(Clone, Default)]
struct Mark {
    level: f64,
    intercept: f64,
    coef: Vec<f64>,
    gradient: Vec<f64>,
}

#[derive(Clone, Default)]
pub struct Trail {
    /// The latest first. The first `known` have increasing levels.
    marks: [Mark; MARKS],
    known: usize,
    next: Mark,
}

impl Trail {
    pub fn record(&mut self, level: f64, intercept: f64, coef: &[f64], gradient: &[f64]) {
        if self.known > 0 && self.marks[0].level > level {
            self.marks.rotate_right(1);
            self.known = MARKS.min(self.known + 1);
        } else if self.known < 2 || self.marks[1].level <= level {
            self.known = 1;
        }
        let last = &mut self.marks[0];
        (last.level, last.intercept) = (level, intercept);
        coef.clone_into(&mut last.coef);
        gradient.clone_into(&mut last.gradient);
    }

    pub fn ends_at(&self, level: f64) -> bool {
        self.known > 0 && self.marks[0].level == level
    }

    pub fn clear(&mut self) {
        self.known = 0;
    }

    /// The way to `level` as a multiple of the last step, if it is a modest step further down.
    fn ahead(&self, level: f64) -> Option<f64> {
        let [last, earlier, ..] = &self.marks;
        let ahead = (level - last.level) / (last.level - earlier.level);
        (self.known >= 2 && ahead > 0.0 && ahead < 3.0).then_some(ahead)
    }

    /// The coefficients and gradient expected at `level`, on a straight line.
    pub fn foresee(&mut self, level: f64) -> Option<(&[f64], &[f64])> {
        let (ahead, [last, earlier, ..], next) = (self.ahead(level)?, &self.marks, &mut self.next);
        let pairs = [
            (&earlier.coef, &last.coef, &mut next.coef),
            (&earlier.gradient, &last.gradient, &mut next.gradient),
        ];
        simd!(for (from, to, next) in pairs {
            next.resize(to.len(), 0.0);
            next.iter_mut()
                .zip(from.iter().zip(to))
                .for_each(|(next, (a, b))| *next = b + ahead * (b - a));
        });
        Some((&next.coef, &next.gradient))
    }

    /// As [`Self::foresee`], with the intercept first, on a polynomial through the last marks that
    /// share their support.
    pub fn foresee_curve(&mut self, level: f64) -> Option<(f64, &[f64], &[f64])> {
        self.foresee(level)?;
        let last = &self.marks[0].coef;
        let alike =
            |mark: &&Mark| mark.coef.iter().zip(last).all(|(a, b)| (*a == 0.0) == (*b == 0.0));
        let smooth = self.marks[..self.known].iter().take_while(alike).count();
        let marks = &self.marks[..if level > 0.0 { smooth.max(2) } else { 2 }];
        // Where fitted probabilities are extreme, the path is nearly straight in the logarithm.
        let place = |level: f64| if marks.len() > 2 { level.ln() } else { level };
        let (at, places) = (place(level), self.marks.each_ref().map(|mark| place(mark.level)));
        let share = |k: usize| {
            let others = (0..marks.len()).filter(|&other| other != k).map(|other| places[other]);
            others.map(|other| (at - other) / (places[k] - other)).product()
        };
        let shares: [f64; MARKS] = std::array::from_fn(share);
        self.next.coef.fill(0.0);
        add_columns(marks.len(), |k| (shares[k], &marks[k].coef[..]), &mut self.next.coef);
        let intercept = marks.iter().zip(shares).map(|(mark, share)| share * mark.intercept).sum();
        Some((intercept, &self.next.coef, &self.next.gradient))
    }
}
