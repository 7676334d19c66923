//! Affine forms: a constant plus multiples of terms that are not themselves sums.

use std::ops::{Add, Neg, Sub};

use crate::analysis::terms::Term;

/// Coefficients are built from 64-bit ints by a few steps that [`Affine::is_modest`] guards, so they cannot overflow.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Affine {
    /// Ascending by term, with no zero coefficient.
    pub parts: Vec<(Term, i128)>,
    pub constant: i128,
}

impl Affine {
    pub fn constant(constant: i128) -> Affine {
        Affine { parts: Vec::new(), constant }
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.parts.is_empty().then_some(self.constant)
    }

    pub fn coefficient(&self, term: Term) -> i128 {
        self.parts.iter().find(|part| part.0 == term).map_or(0, |part| part.1)
    }

    pub fn terms(&self) -> impl Iterator<Item = Term> + '_ {
        self.parts.iter().map(|part| part.0)
    }

    /// Whether the product of any two of its numbers, or of one and another modest form's, has room to spare.
    pub fn is_modest(&self) -> bool {
        self.constant.abs() < 1 << 80 && self.parts.iter().all(|part| part.1.abs() < 1 << 40)
    }

    pub fn times(&self, factor: i128) -> Affine {
        Affine::default().plus_times(self, factor)
    }

    pub fn plus_times(&self, other: &Affine, factor: i128) -> Affine {
        let mut parts = self.parts.clone();
        for &(term, coefficient) in &other.parts {
            match parts.binary_search_by_key(&term, |part| part.0) {
                Ok(at) => parts[at].1 += coefficient * factor,
                Err(at) => parts.insert(at, (term, coefficient * factor)),
            }
        }
        parts.retain(|part| part.1 != 0);
        Affine { parts, constant: self.constant + other.constant * factor }
    }

    /// The strongest form of `self >= 0` over the ints.
    pub fn tightened(mut self) -> Affine {
        let divisor = self.parts.iter().fold(0, |divisor, part| gcd(divisor, part.1.abs()));
        if divisor > 1 {
            self.parts.iter_mut().for_each(|part| part.1 /= divisor);
            self.constant = self.constant.div_euclid(divisor);
        }
        self
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    if a == 1 || b == 0 { a } else { gcd(b, a % b) }
}

impl From<Term> for Affine {
    fn from(term: Term) -> Affine {
        Affine { parts: vec![(term, 1)], constant: 0 }
    }
}

impl Sub for &Affine {
    type Output = Affine;

    fn sub(self, other: &Affine) -> Affine {
        self.plus_times(other, -1)
    }
}

impl Neg for &Affine {
    type Output = Affine;

    fn neg(self) -> Affine {
        self.times(-1)
    }
}

impl Add<i128> for Affine {
    type Output = Affine;

    fn add(mut self, constant: i128) -> Affine {
        self.constant += constant;
        self
    }
}
