//! One dimension of a generated domain, and the ways to spell its parts.

#[derive(Clone)]
pub struct Axis {
    pub index: &'static str,
    /// The name of its upper end.
    pub end: &'static str,
    pub inclusive: bool,
    pub low: i64,
    pub extent: usize,
    /// Whether an element needs those above it.
    pub down: bool,
    /// How many indices at the low end and at the high end have base cases.
    pub margins: [i64; 2],
}

pub fn plus(term: &str, offset: i64) -> String {
    match offset {
        0 => term.into(),
        ..0 => format!("{term} - {}", -offset),
        _ => format!("{term} + {offset}"),
    }
}

impl Axis {
    pub fn end_value(&self) -> i64 {
        self.low + self.extent as i64 - i64::from(self.inclusive)
    }

    /// The index this far from the highest.
    pub fn high(&self, offset: i64) -> String {
        plus(self.end, offset - i64::from(!self.inclusive))
    }

    /// The index that is computed last.
    pub fn last(&self) -> String {
        if self.down { self.low.to_string() } else { self.high(0) }
    }

    /// The offset of this many steps against its direction.
    pub fn back(&self, steps: i64) -> i64 {
        if self.down { steps } else { -steps }
    }

    pub fn generator(&self, name: &str) -> String {
        format!("{} <= {name} {} {}", self.low, if self.inclusive { "<=" } else { "<" }, self.end)
    }

    /// Any int, brought into the axis as on a ring.
    pub fn wrapped(&self, term: &str) -> String {
        let count = plus(self.end, i64::from(self.inclusive) - self.low);
        plus(&format!("({}) mod ({count})", plus(term, -self.low)), self.low)
    }

    /// The condition for an offset from the index to be inside.
    pub fn admits(&self, offset: i64) -> String {
        match offset {
            ..0 => format!("{} >= {}", self.index, self.low - offset),
            _ => format!("{} <= {}", self.index, self.high(-offset)),
        }
    }
}
