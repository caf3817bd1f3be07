//! The last two solutions of a path, from which the next is foreseen. Between changes of the
//! support a lasso path is linear in λ, and so is its gradient.

#[derive(Clone, Default)]
pub struct Trail {
    /// Level, coefficients and gradient, the latest last.
    marks: Vec<(f64, Vec<f64>, Vec<f64>)>,
}

impl Trail {
    pub fn record(&mut self, level: f64, coef: Vec<f64>, gradient: Vec<f64>) {
        self.marks.retain(|mark| mark.0 > level);
        if self.marks.len() == 2 {
            self.marks.remove(0);
        }
        self.marks.push((level, coef, gradient));
    }

    /// The coefficients and gradient expected at `level`, if it is a modest step further down.
    pub fn foresee(&self, level: f64) -> Option<(Vec<f64>, Vec<f64>)> {
        let [earlier, last] = &self.marks[..] else { return None };
        let ahead = (level - last.0) / (last.0 - earlier.0);
        let extend = |from: &[f64], to: &[f64]| {
            from.iter().zip(to).map(|(a, b)| b + ahead * (b - a)).collect()
        };
        (ahead > 0.0 && ahead < 3.0)
            .then(|| (extend(&earlier.1, &last.1), extend(&earlier.2, &last.2)))
    }
}
