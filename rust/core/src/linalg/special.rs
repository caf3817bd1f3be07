//! The exponential and logarithm on the ranges that the logit loss needs, without branches or
//! calls, so that a loop over them vectorises. Both are good to a few units in the last place.

/// `exp(-x)` for `x >= 0`. It stops falling at about 1e-304.
#[inline(always)]
pub fn exp_negative(x: f64) -> f64 {
    // Adding this rounds to an integer and leaves it in the low bits.
    const ROUND: f64 = 1.5 * (1u64 << 52) as f64;
    const LN2_HIGH: f64 = 0.693_147_180_369_123_8;
    const LN2_LOW: f64 = 1.908_214_929_270_587_7e-10;
    let x = if x < 700.0 { -x } else { -700.0 };
    let shifted = x * std::f64::consts::LOG2_E + ROUND;
    let power = shifted - ROUND;
    let r = (x - power * LN2_HIGH) - power * LN2_LOW;
    let series = polynomial::<14>(r, &const { series(true) });
    series * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}

/// `ln(1 + x)` for `0 <= x <= 1`, as twice the inverse hyperbolic tangent of `x / (2 + x)`.
#[inline(always)]
pub fn ln_one_plus(x: f64) -> f64 {
    let s = x / (2.0 + x);
    2.0 * s * polynomial::<16>(s * s, &const { series(false) })
}

/// The coefficients `1 / k!`, or else `1 / (2k + 1)`.
const fn series<const N: usize>(factorial: bool) -> [f64; N] {
    let mut terms = [1.0; N];
    let mut k = 1;
    while k < N {
        terms[k] = if factorial { terms[k - 1] / k as f64 } else { 1.0 / (2 * k + 1) as f64 };
        k += 1;
    }
    terms
}

/// Horner's rule on the even and odd terms side by side, which halves the chain of dependence.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, terms: &[f64; N]) -> f64 {
    let square = x * x;
    let (mut even, mut odd) = (terms[N - 2], terms[N - 1]);
    for k in (0..N / 2 - 1).rev() {
        even = even * square + terms[2 * k];
        odd = odd * square + terms[2 * k + 1];
    }
    even + x * odd
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_match_the_standard_library() {
        for step in 0..=70_000 {
            let x = f64::from(step) / 100.0;
            assert!((exp_negative(x) / (-x).exp() - 1.0).abs() < 1e-15, "exp at {x}");
            let small = (-x).exp();
            assert!((ln_one_plus(small) / small.ln_1p() - 1.0).abs() < 1e-15, "ln at {small}");
        }
    }
}
