//! Vector kernels, compiled for every instruction set and chosen at run time.
//!
//! Sums are kept in a fixed number of lanes and never fused, so every instruction set gives the
//! same bits. The kernels are bound by loads, which fusing would not help.

const LANES: usize = 8;

/// A stored number, which is widened as it is read.
pub trait Number: Copy + Into<f64> + Send + Sync + 'static {
    #[inline(always)]
    fn double(self) -> f64 {
        self.into()
    }
}

impl Number for f64 {}
impl Number for f32 {}

/// Runs `body` compiled for the widest vectors that this processor has. Only code that is inlined
/// into `body` gains.
#[inline(always)]
pub fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(test)]
    if let Some(arch) = FORCED.get() {
        return arch.dispatch(body);
    }
    pulp::Arch::new().dispatch(body)
}

#[cfg(test)]
thread_local! {
    static FORCED: std::cell::Cell<Option<pulp::Arch>> = const { std::cell::Cell::new(None) };
}

/// The result of `job` on this thread under each instruction set that the processor has.
#[cfg(test)]
pub fn under_every_instruction_set<R>(job: impl Fn() -> R) -> Vec<R> {
    let mut sets = vec![pulp::Arch::Scalar, pulp::Arch::new()];
    #[cfg(target_arch = "x86_64")]
    sets.extend(pulp::x86::V3::try_new().map(pulp::Arch::V3));
    let results = sets.into_iter().map(|arch| FORCED.set(Some(arch))).map(|()| job()).collect();
    FORCED.set(None);
    results
}

/// [`vectorized`] on a block, which is marked for inlining.
macro_rules! simd {
    ($body:expr) => {
        $crate::linalg::vectorized(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use simd;

#[inline(always)]
fn reduce(lanes: [f64; LANES]) -> f64 {
    // Without this barrier the optimiser shapes the caller's loop after the sum below, in pairs.
    let [a, b, c, d, e, f, g, h] = std::hint::black_box(lanes);
    ((a + e) + (c + g)) + ((b + f) + (d + h))
}

/// The inner products of `N` columns with `v`, which may be shorter than they are.
#[inline(always)]
pub(super) fn dots<const N: usize>(columns: [&[impl Number]; N], v: &[f64]) -> [f64; N] {
    let (body, tail) = v.as_chunks::<LANES>();
    let mut chunks: [&[[_; LANES]]; N] = [&[]; N];
    for k in 0..N {
        chunks[k] = &columns[k].as_chunks::<LANES>().0[..body.len()];
    }
    let mut lanes = [[0.0; LANES]; N];
    for (i, v) in body.iter().enumerate() {
        for k in 0..N {
            for l in 0..LANES {
                lanes[k][l] += chunks[k][i][l].double() * v[l];
            }
        }
    }
    let mut out = [0.0; N];
    for k in 0..N {
        out[k] = reduce(lanes[k]);
        for (x, v) in columns[k][body.len() * LANES..].iter().zip(tail) {
            out[k] += x.double() * v;
        }
    }
    out
}

/// Adds `N` weighted columns to `y`, which may be shorter than they are. A short `STEP` suits the
/// short columns of a triangle.
#[inline(always)]
pub(super) fn axpys<const N: usize, const STEP: usize>(
    columns: [&[impl Number]; N],
    weights: [f64; N],
    y: &mut [f64],
) {
    let (body, tail) = y.as_chunks_mut::<STEP>();
    let mut chunks: [&[[_; STEP]]; N] = [&[]; N];
    for k in 0..N {
        chunks[k] = &columns[k].as_chunks::<STEP>().0[..body.len()];
    }
    for (i, y) in body.iter_mut().enumerate() {
        let mut total = *y;
        for k in 0..N {
            let x = chunks[k][i];
            for l in 0..STEP {
                total[l] += weights[k] * x[l].double();
            }
        }
        *y = total;
        // This emits nothing, but keeps the optimiser from vectorising across steps.
        std::hint::black_box(());
    }
    for (y, i) in tail.iter_mut().zip(STEP * body.len()..) {
        for k in 0..N {
            *y += weights[k] * columns[k][i].double();
        }
    }
}

pub fn dot(x: &[f64], y: &[f64]) -> f64 {
    simd!(dots([x], y)[0])
}

/// `y += a x`
pub fn axpy(a: f64, x: &[f64], y: &mut [f64]) {
    simd!(axpys::<1, LANES>([x], [a], y));
}

/// `x + y`, in the memory of `x`.
pub fn added(mut x: Vec<f64>, y: Vec<f64>) -> Vec<f64> {
    axpy(1.0, &y, &mut x);
    x
}

/// `x *= a`
pub fn scale(a: f64, x: &mut [f64]) {
    simd!(x.iter_mut().for_each(|x| *x *= a));
}

/// Replaces weights by their square roots, of which equal ones need only one.
pub fn take_roots(x: &mut [f64]) {
    let first = x.first().copied().unwrap_or_default();
    simd!(match x.iter().fold(true, |equal, &x| equal & (x == first)) {
        true => x.fill(first.sqrt()),
        false => x.iter_mut().for_each(|x| *x = x.sqrt()),
    });
}

/// The sum of `term(x, y)` over two slices of one length.
#[inline(always)]
fn sum_of(x: &[f64], y: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let (x, y) = (x.as_chunks::<LANES>(), y.as_chunks::<LANES>());
    let mut lanes = [0.0; LANES];
    for (x, y) in x.0.iter().zip(y.0) {
        for l in 0..LANES {
            lanes[l] += term(x[l], y[l]);
        }
    }
    reduce(lanes) + x.1.iter().zip(y.1).map(|(&x, &y)| term(x, y)).sum::<f64>()
}

pub fn sum(x: &[f64]) -> f64 {
    simd!(sum_of(x, x, |x, _| x))
}

pub fn sum_abs(x: &[f64]) -> f64 {
    simd!(sum_of(x, x, |x, _| x.abs()))
}

/// The sum of `w² x⁴`: the fourth powers of rows that are scaled by the root of their weight.
pub fn fourth_moment(x: &[f64], weights: &[f64]) -> f64 {
    simd!(sum_of(x, weights, |x, w| (w * x * x) * (w * x * x)))
}

/// The weighted sums of `x - centre` and of its square.
pub fn weighted_sums(x: &[impl Number], centre: f64, weights: &[f64]) -> (f64, f64) {
    simd!({
        let ((body, tail), weights) = (x.as_chunks::<LANES>(), weights.as_chunks::<LANES>());
        let (mut first, mut second) = ([0.0; LANES], [0.0; LANES]);
        for (x, w) in body.iter().zip(weights.0) {
            for l in 0..LANES {
                let gap = x[l].double() - centre;
                first[l] += w[l] * gap;
                second[l] += w[l] * gap * gap;
            }
        }
        let (mut first, mut second) = (reduce(first), reduce(second));
        for (x, w) in tail.iter().zip(weights.1) {
            let gap = x.double() - centre;
            first += w * gap;
            second += w * gap * gap;
        }
        (first, second)
    })
}

/// The largest of zero and `values`, for use inside [`vectorized`].
#[inline(always)]
pub fn largest(values: impl Iterator<Item = f64>) -> f64 {
    // Non-negative doubles sort as their bits do, and a maximum of integers vectorises.
    f64::from_bits(values.fold(0, |top, x| top.max(x.to_bits() as i64)) as u64)
}

pub fn max_abs(x: &[f64]) -> f64 {
    simd!(largest(x.iter().map(|x| x.abs())))
}

/// The positions below `len` that pass `test`, which is vectorised if it does not branch.
#[inline(always)]
pub fn positions(len: usize, test: impl Fn(usize) -> bool) -> Vec<usize> {
    let mut found = Vec::new();
    simd!(for start in (0..len).step_by(64) {
        let mut passes = [0u8; 64];
        passes.iter_mut().zip(start..len).for_each(|(pass, j)| *pass = u8::from(test(j)));
        for (word, first) in passes.as_chunks::<8>().0.iter().zip((start..).step_by(8)) {
            let mut word = u64::from_le_bytes(*word);
            while word != 0 {
                found.push(first + word.trailing_zeros() as usize / 8);
                word &= word - 1;
            }
        }
    });
    found
}

/// The positions of the values that are not zero, and those values.
pub fn nonzero(x: &[f64]) -> (Vec<usize>, Vec<f64>) {
    let positions = positions(x.len(), |j| x[j] != 0.0);
    let values = picked(x, &positions);
    (positions, values)
}

/// The entries of `x` at `positions`.
pub fn picked<T: Copy>(x: &[T], positions: &[usize]) -> Vec<T> {
    positions.iter().map(|&j| x[j]).collect()
}

/// `y += sum of a x` over the `count` pairs `(a, x)` that `term` gives.
pub fn add_columns<'a, T: Number>(
    count: usize,
    term: impl Fn(usize) -> (f64, &'a [T]),
    y: &mut [f64],
) {
    simd!({
        let body = count - count % 4;
        for k in (0..body).step_by(4) {
            let (a, b, c, d) = (term(k), term(k + 1), term(k + 2), term(k + 3));
            axpys::<4, LANES>([a.1, b.1, c.1, d.1], [a.0, b.0, c.0, d.0], y);
        }
        for k in body..count {
            let (a, x) = term(k);
            axpys::<1, LANES>([x], [a], y);
        }
    });
}

/// `out[k] = column(k)'v`
pub fn dot_columns<'a, T: Number>(column: impl Fn(usize) -> &'a [T], v: &[f64], out: &mut [f64]) {
    simd!({
        let (body, tail) = out.as_chunks_mut::<4>();
        for (k, out) in (0..).step_by(4).zip(body.iter_mut()) {
            *out = dots([column(k), column(k + 1), column(k + 2), column(k + 3)], v);
        }
        for (k, out) in (4 * body.len()..).zip(tail) {
            *out = dots([column(k)], v)[0];
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, normal_matrix};

    #[test]
    fn kernels_match_plain_loops_at_every_length() {
        for n in 0..40 {
            let x = normal_matrix(n, 7, n as u64);
            let v = x.col(6);
            let plain = |j: usize| x.col(j).iter().zip(v).map(|(a, b)| a * b).sum::<f64>();
            let mut out = [0.0; 6];
            dot_columns(|j| x.col(j), v, &mut out);
            assert_close(&out, &[0, 1, 2, 3, 4, 5].map(plain), 1e-13);

            let mut y = v.to_vec();
            add_columns(6, |j| (j as f64, x.col(j)), &mut y);
            let row = |i: usize| v[i] + (0..6).map(|j| j as f64 * x[(i, j)]).sum::<f64>();
            assert_close(&y, &(0..n).map(row).collect::<Vec<_>>(), 1e-13);
            assert_close(&[sum(v)], &[v.iter().sum()], 1e-13);
            assert_eq!(max_abs(v), v.iter().fold(0.0, |top, x| x.abs().max(top)));
        }
    }
}
