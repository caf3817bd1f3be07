//! The last solutions of a path, from which the next is foreseen. Between changes of the support
//! a lasso path is linear in λ, and so is its gradient.

use crate::linalg::simd;

#[derive(Clone, Default)]
struct Mark {
    level: f64,
    coef: Vec<f64>,
    gradient: Vec<f64>,
}

#[derive(Clone, Default)]
pub struct Trail {
    /// The earlier mark, the last one, and room for the forecast.
    marks: [Mark; 3],
    known: usize,
}

impl Trail {
    pub fn record(&mut self, level: f64, coef: &[f64], gradient: &[f64]) {
        if self.known > 0 && self.marks[1].level > level {
            self.marks.swap(0, 1);
            self.known = 2;
        } else if self.known < 2 || self.marks[0].level <= level {
            self.known = 1;
        }
        let last = &mut self.marks[1];
        last.level = level;
        coef.clone_into(&mut last.coef);
        gradient.clone_into(&mut last.gradient);
    }

    /// The coefficients and gradient expected at `level`, if it is a modest step further down.
    pub fn foresee(&mut self, level: f64) -> Option<(&[f64], &[f64])> {
        let [earlier, last, next] = &mut self.marks;
        let ahead = (level - last.level) / (last.level - earlier.level);
        if self.known < 2 || !(ahead > 0.0 && ahead < 3.0) {
            return None;
        }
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
}
