use std::ops::{Add, Div, Mul, Sub};

/// A float, or floats side by side. A *mask* is one whose bits are all set for true and all clear for false.
pub trait Real: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> {
    /// A constant of the same kind as `self`.
    fn constant(self, value: f64) -> Self;
    fn less(self, other: Self) -> Self;
    /// By a mask.
    fn choose(self, then: Self, otherwise: Self) -> Self;

    // The rest work on the bits.
    fn and(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn add_bits(self, bits: u64) -> Self;
    fn shift_left(self, count: u8) -> Self;
    fn shift_right(self, count: u8) -> Self;
}

impl Real for f64 {
    fn constant(self, value: f64) -> f64 {
        value
    }

    fn less(self, other: f64) -> f64 {
        f64::from_bits(if self < other { u64::MAX } else { 0 })
    }

    fn choose(self, then: f64, otherwise: f64) -> f64 {
        if self.to_bits() != 0 { then } else { otherwise }
    }

    fn and(self, other: f64) -> f64 {
        f64::from_bits(self.to_bits() & other.to_bits())
    }

    fn xor(self, other: f64) -> f64 {
        f64::from_bits(self.to_bits() ^ other.to_bits())
    }

    fn add_bits(self, bits: u64) -> f64 {
        f64::from_bits(self.to_bits().wrapping_add(bits))
    }

    fn shift_left(self, count: u8) -> f64 {
        f64::from_bits(self.to_bits() << count)
    }

    fn shift_right(self, count: u8) -> f64 {
        f64::from_bits(self.to_bits() >> count)
    }
}
