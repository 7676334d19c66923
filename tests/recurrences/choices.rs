//! The decisions that make a program, recorded so that a failing one can be made smaller.
//!
//! Any tape of numbers is a valid program, and 0 is always the simplest choice. So reducing a program is editing its
//! tape, as in MacIver and Donaldson's "Test-Case Reduction via Test-Case Generation".

use std::ops::Range;

pub struct Choices {
    tape: Vec<u64>,
    used: usize,
    /// Extends the tape. Without it, the tape goes on with zeros.
    source: Option<SplitMix>,
    /// The part of the tape that made each expression.
    parts: Vec<Range<usize>>,
}

pub struct SplitMix(pub u64);

impl SplitMix {
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9E3779B97F4A7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58476D1CE4E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D049BB133111EB);
        (mixed ^ mixed >> 31) % bound
    }
}

impl Choices {
    pub fn seeded(seed: u64) -> Choices {
        Choices { source: Some(SplitMix(seed)), ..Choices::replaying(Vec::new()) }
    }

    fn replaying(tape: Vec<u64>) -> Choices {
        Choices { tape, used: 0, source: None, parts: Vec::new() }
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.choose(bound, |source| source.below(bound as u64))
    }

    /// The position of one of the weights. One of weight 0 is never chosen.
    pub fn weighted(&mut self, weights: &[u64]) -> usize {
        let chosen = self.choose(weights.len(), |source| {
            let point = source.below(weights.iter().sum());
            (1..weights.len()).take_while(|&end| weights[..end].iter().sum::<u64>() <= point).count() as u64
        });
        (chosen..weights.len()).chain(0..chosen).find(|&place| weights[place] > 0).expect("some weight is positive")
    }

    pub fn one_in(&mut self, odds: u64) -> bool {
        self.weighted(&[odds - 1, 1]) == 1
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    pub fn position(&self) -> usize {
        self.used
    }

    pub fn end_part(&mut self, start: usize) {
        self.parts.push(start..self.used);
    }

    fn choose(&mut self, bound: usize, draw: impl FnOnce(&mut SplitMix) -> u64) -> usize {
        if self.used == self.tape.len() {
            self.tape.push(self.source.as_mut().map_or(0, draw));
        }
        let choice = &mut self.tape[self.used];
        *choice = (*choice).min(bound as u64 - 1);
        self.used += 1;
        *choice as usize
    }

    /// Edits the tape for as long as that makes it simpler and `fails` still holds of it.
    pub fn reduce(mut self, attempts: usize, mut fails: impl FnMut(&mut Choices) -> bool) -> Choices {
        let (mut next, mut fruitless) = (0, 0);
        for _ in 0..attempts {
            let edits = self.edits();
            if fruitless >= edits.len() {
                break;
            }
            next %= edits.len();
            let mut tape = self.tape.clone();
            tape.splice(edits[next].0.clone(), edits[next].1.iter().copied());
            let mut trial = Choices::replaying(tape);
            if fails(&mut trial) && trial.complexity() < self.complexity() {
                trial.tape.truncate(trial.used);
                (self, fruitless) = (trial, 0);
            } else {
                (next, fruitless) = (next + 1, fruitless + 1);
            }
        }
        Choices::replaying(self.tape)
    }

    fn complexity(&self) -> (usize, &[u64]) {
        (self.used, &self.tape[..self.used])
    }

    /// Parts of the tape, each with something simpler to put there: the largest expressions first, then each choice.
    fn edits(&self) -> Vec<(Range<usize>, Vec<u64>)> {
        let mut parts = self.parts.clone();
        parts.sort_by_key(|part| std::cmp::Reverse(part.len()));
        let mut edits = Vec::new();
        for (place, part) in parts.iter().enumerate().filter(|(_, part)| part.len() > 2) {
            let inside = parts[place + 1..].iter().filter(|inner| part.start <= inner.start && inner.end <= part.end);
            edits.push((part.clone(), vec![0; 2]));
            edits.extend(inside.take(3).map(|inner| (part.clone(), self.tape[inner.clone()].to_vec())));
        }
        for (place, &choice) in self.tape.iter().enumerate() {
            let mut lower = vec![0, choice / 2, choice.saturating_sub(1)];
            lower.dedup();
            edits
                .extend(lower.into_iter().filter(|&lower| lower < choice).map(|lower| (place..place + 1, vec![lower])));
        }
        edits
    }
}
