//! The few largest of many losses, found without a branch.
//!
//! A key packs a loss, rounded to single precision, above its column in one integer, so that one
//! vector maximum finds both.

use super::elimination::LANES;

/// The low bits of a key hold its column.
pub const MAX_KEYS: usize = 1024;
const COLUMN: u32 = MAX_KEYS as u32 - 1;
const SIGN: u32 = 1 << 31;
/// Added to the exponent, it carries into the sign for NaN only, which then comes out last.
const CARRY: u32 = 1 << 23;

/// `loss` is NaN for a column that is out of play, and otherwise not negative.
#[inline(always)]
pub fn key(loss: f32, column: usize) -> u32 {
    ((loss.to_bits() & !SIGN & !COLUMN) + CARRY) | column as u32
}

#[inline(always)]
fn loss(key: u32) -> f32 {
    f32::from_bits(((key & !COLUMN) as i32).max(CARRY as i32) as u32 - CARRY)
}

/// The sum of the losses, rounded down by more than any that are taken from it were rounded.
#[inline(always)]
pub fn total(keys: &[u32]) -> f64 {
    let mut sums = [0.0; LANES];
    for keys in keys.as_chunks::<LANES>().0 {
        for l in 0..LANES {
            sums[l] += loss(keys[l]);
        }
    }
    // Without this barrier the optimiser shapes the loop above after the sum below.
    let [a, b, c, d, e, f, g, h] = std::hint::black_box(sums);
    let sum = ((a + e) + (c + g)) + ((b + f) + (d + h));
    f64::from(sum) * (1.0 - (keys.len() / LANES + 16) as f64 * f64::from(f32::EPSILON))
}

/// A position in the decreasing order of some keys.
#[derive(Clone, Copy)]
pub struct Cursor(u32);

impl Cursor {
    pub const START: Self = Self(SIGN);

    /// Moves to the next key. There must be one in play.
    #[inline(always)]
    pub fn advance(&mut self, keys: &[u32]) {
        // Smaller keys wrap round to the top, in order.
        let step = keys.iter().fold(0, |best, key| key.wrapping_sub(self.0).max(best));
        self.0 = self.0.wrapping_add(step);
    }

    #[inline(always)]
    pub fn column(self) -> usize {
        (self.0 & COLUMN) as usize
    }

    /// The loss, rounded down by more than single precision has rounded it up.
    #[inline(always)]
    pub fn loss(self) -> f64 {
        f64::from(loss(self.0)) * (1.0 - 4.0 * f64::from(f32::EPSILON))
    }
}
