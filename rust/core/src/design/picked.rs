//! All of a design's rows or some of them, and a few that stand for the rest.

/// Rows of a design.
#[derive(Clone, Copy)]
pub enum Picked<'a> {
    /// As many as it has.
    All(usize),
    /// In increasing order.
    These(&'a [usize]),
}

impl Picked<'_> {
    pub(super) fn len(self) -> usize {
        match self {
            Self::All(len) => len,
            Self::These(rows) => rows.len(),
        }
    }

    #[inline(always)]
    pub(super) fn row(self, k: usize) -> usize {
        match self {
            Self::All(_) => k,
            Self::These(rows) => rows[k],
        }
    }

    /// Sets `out` to `value` of the entries of `all` in the picked rows from the `start`th on.
    #[inline(always)]
    pub(super) fn map<T: Copy>(
        self,
        all: &[T],
        start: usize,
        out: &mut [f64],
        value: impl Fn(usize, T) -> f64,
    ) {
        let len = out.len();
        match self {
            Self::All(_) => {
                let all = &all[start..][..len];
                (0..len).for_each(|k| out[k] = value(k, all[k]));
            }
            Self::These(rows) => {
                let rows = &rows[start..][..len];
                (0..len).for_each(|k| out[k] = value(k, all[rows[k]]));
            }
        }
    }
}

/// A few of `rows`, with shares that sum to one, whose average is near enough to the mean that
/// sums of squares about it lose no digits. The heaviest row is among them, so that this holds
/// under any weights.
pub(super) fn landmarks(rows: Picked, weights: &[f64]) -> Vec<(usize, f64)> {
    let heaviest = match rows {
        Picked::All(_) => {
            let most = crate::linalg::max_abs(weights);
            weights.iter().position(|&weight| weight == most)
        }
        Picked::These(rows) => {
            rows.iter().copied().reduce(|best, i| if weights[i] > weights[best] { i } else { best })
        }
    };
    let spaced = (0..rows.len()).step_by((rows.len() / 64).max(16)).map(|k| rows.row(k));
    let picked: Vec<usize> = spaced.chain(heaviest).collect();
    let total: f64 = picked.iter().map(|&i| weights[i]).sum();
    picked.into_iter().map(|i| (i, weights[i] / total)).collect()
}
