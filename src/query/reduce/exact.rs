//! Sums of floats that lose no digit, and so do not depend on the order of their terms.
//!
//! Two floats hold nearly every sum of real data. A term that does not fit in them goes to a
//! fixed-point number as wide as all floats, which is allocated only then.

/// The rounded sum, and exactly what the rounding lost.
#[inline(always)]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// The rounded product, and exactly what the rounding lost.
#[inline(always)]
pub fn two_product(a: f64, b: f64) -> (f64, f64) {
    let product = a * b;
    (product, a.mul_add(b, -product))
}

/// Adds `term` to `high + low`. Returns the new pair, and what it lost: zero if it is exact.
#[inline(always)]
pub fn pair_sum(high: f64, low: f64, term: f64) -> (f64, f64, f64) {
    let (high, error) = two_sum(high, term);
    let (low, lost) = two_sum(low, error);
    (high, low, lost)
}

#[derive(Clone, Default)]
pub struct Exact {
    high: f64,
    low: f64,
    rest: Option<Box<Wide>>,
}

impl Exact {
    /// Both are finite.
    #[inline]
    pub fn pair(high: f64, low: f64) -> Self {
        Self { high, low, rest: None }
    }

    #[inline(always)]
    pub fn add(&mut self, term: f64) {
        if let (high, 0.0) = two_sum(self.high, term) {
            self.high = high;
        } else if let (high, low, 0.0) = pair_sum(self.high, self.low, term) {
            (self.high, self.low) = (high, low);
        } else {
            self.spill(term);
        }
    }

    #[cold]
    fn spill(&mut self, term: f64) {
        self.rest.get_or_insert_default().add(term);
    }

    #[inline]
    pub fn add_product(&mut self, a: f64, b: f64) {
        let (product, error) = two_product(a, b);
        self.add(product);
        if error != 0.0 && product.is_finite() {
            self.add(error);
        }
    }

    /// Adds `integer * scale`, where `scale` is a power of two.
    pub fn add_integer(&mut self, integer: u128, scale: f64) {
        for shift in (0..128).step_by(32) {
            self.add(f64::from((integer >> shift) as u32) * power_of_two(shift) * scale);
        }
    }

    /// Adds `term` this many times.
    pub fn add_times(&mut self, term: f64, times: u64) {
        let halves = [times >> 32 << 32, times & u64::from(u32::MAX)];
        for half in halves.into_iter().filter(|&half| half > 0 && term != 0.0) {
            self.add_product(term, half as f64);
        }
    }

    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.add(other.high);
        if other.low != 0.0 {
            self.add(other.low);
        }
        if let Some(rest) = &other.rest {
            self.rest.get_or_insert_default().merge(rest);
        }
    }

    /// The nearest float.
    #[inline]
    pub fn value(&self) -> f64 {
        match &self.rest {
            None => self.high + self.low,
            Some(rest) => rest.rounded_with([self.high, self.low]),
        }
    }

    /// Floats that add up to the sum, the largest first. Equal sums give the same ones.
    pub fn parts(&self) -> impl Iterator<Item = f64> + use<> {
        let mut left = Some(self.clone());
        std::iter::from_fn(move || {
            let part = Some(left.as_ref()?.value()).filter(|&part| part != 0.0)?;
            left.take_if(|_| !part.is_finite());
            left.iter_mut().for_each(|left| left.add(-part));
            Some(part)
        })
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// Room for the 2,098 bits that floats span, for 2^63 terms, and for a sign.
const LIMBS: usize = 34;

/// A count of the least float, 2^-1074, in two's complement with the least limb first.
#[derive(Clone)]
struct Wide {
    limbs: [u64; LIMBS],
    /// The sum of the terms that are not finite.
    unbounded: f64,
}

impl Default for Wide {
    fn default() -> Self {
        Self { limbs: [0; LIMBS], unbounded: 0.0 }
    }
}

impl Wide {
    fn add(&mut self, term: f64) {
        if !term.is_finite() {
            self.unbounded += term;
            return;
        }
        let (exponent, fraction) = (term.to_bits() >> 52 & 0x7ff, term.to_bits() & ((1 << 52) - 1));
        let (digits, shift) = (fraction | u64::from(exponent > 0) << 52, exponent.max(1) - 1);
        let size = i128::from(digits) << (shift % 64);
        let mut carry = if term < 0.0 { -size } else { size };
        for limb in &mut self.limbs[(shift / 64) as usize..] {
            carry += i128::from(*limb);
            (*limb, carry) = (carry as u64, carry >> 64);
            if carry == 0 {
                break;
            }
        }
    }

    fn merge(&mut self, other: &Self) {
        let mut carry = false;
        for (limb, &added) in self.limbs.iter_mut().zip(&other.limbs) {
            (*limb, carry) = limb.carrying_add(added, carry);
        }
        self.unbounded += other.unbounded;
    }

    /// The float nearest to this number and two more terms.
    fn rounded_with(&self, terms: [f64; 2]) -> f64 {
        let mut sum = self.clone();
        terms.into_iter().for_each(|term| sum.add(term));
        let Self { mut limbs, unbounded } = sum;
        if unbounded != 0.0 {
            return if unbounded.is_nan() { f64::NAN } else { unbounded };
        }
        let is_negative = limbs[LIMBS - 1] >> 63 == 1;
        if is_negative {
            let mut borrow = false;
            for limb in &mut limbs {
                (*limb, borrow) = 0_u64.borrowing_sub(*limb, borrow);
            }
        }
        let low = limbs.iter().rposition(|&limb| limb != 0).unwrap_or(0).saturating_sub(1);
        // Two limbs have more digits than a float, so the rest can only break a tie.
        let has_more = limbs[..low].iter().any(|&limb| limb != 0);
        let digits =
            u128::from(limbs[low + 1]) << 64 | u128::from(limbs[low] | u64::from(has_more));
        let half = power_of_two(32 * low as i32 - 537);
        let size = digits as f64 * half * half;
        if is_negative { -size } else { size }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(terms: &[f64]) -> Exact {
        let mut sum = Exact::default();
        terms.iter().for_each(|&term| sum.add(term));
        sum
    }

    #[test]
    fn terms_of_any_size_cancel_in_any_order() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut float = || Some(f64::from_bits(rng.u64(..))).filter(|float| float.is_finite());
        for round in 0..200 {
            let mut terms: Vec<_> = (0..40).filter_map(|_| float()).collect();
            let kept = terms.pop().unwrap();
            terms = terms.iter().flat_map(|&term| [term, -term]).chain([kept]).collect();
            fastrand::Rng::with_seed(round).shuffle(&mut terms);
            let mut total = sum(&terms[..30]);
            total.merge(&sum(&terms[30..]));
            assert_eq!(total.parts().collect::<Vec<_>>(), [kept]);
        }
    }

    #[test]
    fn the_sum_is_rounded_once() {
        let tie = f64::EPSILON / 2.0;
        assert_eq!(sum(&[1.0, tie]).value(), 1.0);
        assert_eq!(sum(&[1.0, tie, 1e-300]).value(), 1.0 + f64::EPSILON);
        assert_eq!(sum(&[-1.0, -tie, 1e-300]).value(), -1.0);
        assert_eq!(sum(&[1e300, 1.0, 5e-324, -1.0, -1e300]).value(), 5e-324);
        assert_eq!(sum(&[f64::MAX, f64::MAX, -f64::MAX]).value(), f64::MAX);
        assert_eq!(sum(&[f64::MAX, f64::MAX]).value(), f64::INFINITY);
        assert!(sum(&[f64::INFINITY, 1.0, f64::NEG_INFINITY]).value().is_nan());
    }
}
