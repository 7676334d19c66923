//! Expressions of each type. Each is a primary, so it may stand anywhere.

use crate::generator::Type::{Bool, Float, Int};
use crate::generator::{Generator, Place, Style, Type};

/// Bounds the interpreter's work on a reduction inside an equation.
const MOST_TERMS: usize = 30_000;

/// A weight, and a text in which `I`, `F` and `B` stand for operands of those types and `C` for a small int.
type Form = (u64, &'static str);

const INT_FORMS: &[Form] = &[
    (8, "(I + C)"),
    (8, "(I + I)"),
    (4, "(I - I)"),
    (8, "min(I, I)"),
    (8, "max(I, I)"),
    (4, "<< B -> I, else -> I >>"),
    (3, "(I + B)"),
    (2, "(I * C)"),
    (1, "(I * I)"),
    (1, "(-I)"),
    (1, "abs(I)"),
    (2, "(I div C)"),
    (2, "(I mod C)"),
    (1, "(I mod (abs(I) + 1))"),
    (1, "(I * I mod 1000003)"),
    (1, "bitxor(I, I)"),
    (1, "bitand(I, I)"),
    (1, "bitor(I, I)"),
    (1, "popcount(I)"),
];
const SMOOTH_FLOAT_FORMS: &[Form] = &[
    (8, "(F + F)"),
    (6, "(0.3 * F)"),
    (3, "(F * F)"),
    (3, "(F / C)"),
    (3, "min(F, F)"),
    (3, "max(F, F)"),
    (3, "<< B -> F, else -> F >>"),
    (1, "sqrt(F)"),
    (1, "(F + abs(I))"),
];
const ROUGH_FLOAT_FORMS: &[Form] =
    &[(6, "(F - F)"), (2, "(F / F)"), (1, "(-F)"), (1, "abs(F)"), (1, "exp(-F)"), (1, "sin(F)"), (1, "(F mod 0.75)")];
const BOOL_FORMS: &[Form] = &[
    (4, "(I < I)"),
    (2, "(I >= I)"),
    (3, "(I = I)"),
    (3, "(I != I)"),
    (2, "(I mod 2 = 0)"),
    (4, "(B and B)"),
    (4, "(B or B)"),
    (1, "(not B)"),
    (1, "xor(B, B)"),
];
const ROUGH_BOOL_FORMS: &[Form] = &[(3, "(F < F)"), (1, "(F >= F)"), (1, "(F != F)")];
const INT_HOLES: &[Form] = &[(3, "(I div I)"), (3, "<< B -> I >>"), (3, "<< B and B -> fail(\"hole\"), else -> I >>")];
const FLOAT_HOLES: &[Form] = &[(3, "<< B or B -> F >>")];

impl Generator<'_> {
    /// The right side of an equation, which reads the system at least once.
    pub fn recurrence(&mut self, ty: Type) -> String {
        let mut terms = vec![self.read(ty)];
        terms.extend((0..1 + self.choices.weighted(&[5, 3, 1])).map(|_| self.expression(ty, 2)));
        let settles = if self.style == Style::Cyclic { 30 } else { 0 };
        match (ty, self.choices.weighted(&[3 + settles, 3, 2, 2, 1])) {
            (Bool, 0 | 1) => format!("({})", terms.join(" or ")),
            (Bool, 2) => format!("({})", terms.join(" and ")),
            (Bool, _) => format!("({} != {})", terms[0], terms[1]),
            (_, 0) => format!("min({})", terms.join(" + 1, ")),
            (_, 1) => format!("max({})", terms.join(", ")),
            (Float, _) => format!("(0.3 * ({}))", terms.join(" + ")),
            (_, 2) => format!("({} + {} mod 7)", terms[0], terms[1]),
            (_, 3) => format!("(({}) mod {})", terms.join(" + "), self.near_limit().abs().clamp(2, 1 << 60)),
            _ => format!("({})", terms.join(" + ")),
        }
    }

    pub fn expression(&mut self, ty: Type, depth: u32) -> String {
        let start = self.choices.position();
        let reads = if let Place::Base(_) = self.place { 1 } else { 8 };
        let deeper = u64::from(depth > 0);
        let reduces = u64::from(self.may_reduce()) * if self.style == Style::Intervals { 4 } else { 1 };
        let text = match self.choices.weighted(&[2, reads, 2, 3, 14 * deeper, reduces * deeper]) {
            0 => self.constant(ty),
            1 => self.read(ty),
            2 => self.of_indices(ty),
            3 => self.datum(ty),
            4 => self.operation(ty, depth - 1),
            _ => self.reduction(ty),
        };
        self.choices.end_part(start);
        text
    }

    pub fn constant(&mut self, ty: Type) -> String {
        match ty {
            Int if self.choices.one_in(3) => format!("({})", self.near_limit()),
            Int => self.choices.pick(&["0", "1", "2", "(-1)", "5", "100"]).into(),
            Float if !self.regroups && self.choices.one_in(8) => self.choices.pick(&["(-2.5)", "inf", "(-0.0)"]).into(),
            Float => self.choices.pick(&["0.0", "1.0", "0.1", "37.5"]).into(),
            Bool => self.choices.pick(&["false", "true"]).into(),
        }
    }

    pub fn near_limit(&mut self) -> i64 {
        let distance = self.choices.pick(&[1, 0, 2, 5, 40, 300, -1]);
        let magnitude = ((1i128 << self.limit) - distance).min(i64::MAX.into()) as i64;
        if self.choices.one_in(3) { -magnitude } else { magnitude }
    }

    pub fn converted(&mut self, value: String, from: Type, to: Type) -> String {
        match (from, to) {
            _ if from == to => value,
            (Float, _) if self.regroups => self.constant(to),
            (Float, Int) => format!("int({value} < 0.5)"),
            (Float, _) => format!("({value} < 0.5)"),
            (Int, Bool) => format!("({value} mod 3 = 0)"),
            (Int, _) => format!("float({value} mod 1000)"),
            (Bool, Int) => format!("int({value})"),
            (Bool, _) => format!("float(int({value}))"),
        }
    }

    fn of_indices(&mut self, ty: Type) -> String {
        let mut indices = self.indices();
        indices.extend(self.reduced.map(|_| "p".into()));
        let (index, other) = (self.choices.pick(&indices), self.choices.pick(&indices));
        let form = match ty {
            Int => self.choices.pick(&["#", "(# + $)", "(# * $)", "(3 * # - $)", "floor(9 * random(#, $))"]),
            Float => self.choices.pick(&["random(#, $)", "float(# + 2)"]),
            Bool => {
                self.choices.pick(&["(# < 3)", "(# = $)", "(# <= $)", "((# + $) mod 2 = 0)", "(# + $ < n)", "(# = 5)"])
            }
        };
        form.replace('#', &index).replace('$', &other)
    }

    fn operation(&mut self, ty: Type, depth: u32) -> String {
        let (plain, rough, holes): (_, &[Form], &[Form]) = match ty {
            Int => (INT_FORMS, &[(1, "floor(min(F, 99.0))")], INT_HOLES),
            Float => (SMOOTH_FLOAT_FORMS, ROUGH_FLOAT_FORMS, FLOAT_HOLES),
            Bool => (BOOL_FORMS, ROUGH_BOOL_FORMS, &[]),
        };
        let forms = [plain, if self.regroups { &[] } else { rough }, if self.holes { holes } else { &[] }].concat();
        let (_, form) = forms[self.choices.weighted(&Vec::from_iter(forms.iter().map(|form| form.0)))];
        let operand = |letter| match letter {
            'I' => self.expression(Int, depth),
            'F' => self.expression(Float, depth),
            'B' => self.expression(Bool, depth),
            'C' => self.choices.pick(&["1", "2", "3", "4", "7", "256"]).into(),
            other => other.into(),
        };
        form.chars().map(operand).collect()
    }

    fn may_reduce(&self) -> bool {
        self.reduced.is_none() && self.axes.iter().all(|axis| self.cells() * axis.extent <= MOST_TERMS)
    }

    fn reduction(&mut self, ty: Type) -> String {
        let number = self.choices.below(self.axes.len());
        let (axis, before) = (self.axes[number].clone(), self.choices.one_in(2));
        let range = match self.style {
            Style::Intervals => "i <= p < j".into(),
            _ if !before => axis.generator("p"),
            _ if axis.down => format!("{} < p <= {}", axis.index, axis.high(0)),
            _ => format!("{} <= p < {}", axis.low, axis.index),
        };
        self.reduced = Some((number, before));
        let term = match (self.read(ty), self.expression(ty, 0), ty) {
            (left, right, Bool) => format!("{left} and {right}"),
            (left, right, _) => format!("{left} {} {right}", self.choices.pick(&["+", "+", "+", "*"])),
        };
        let filter = if self.choices.one_in(5) { format!(" : {}", self.expression(Bool, 1)) } else { String::new() };
        self.reduced = None;
        let never_empty = !before && filter.is_empty() && self.style != Style::Intervals;
        match (ty, self.operator(ty)) {
            (Bool, "or") if filter.is_empty() => format!("(exists {range} : {term})"),
            (Int | Float, operator @ ("min" | "max")) if !never_empty => {
                format!("(\\{operator} ([{term} | {range}{filter}] :: [{}]))", self.constant(ty))
            }
            (_, operator) => format!("(\\{operator} [{term} | {range}{filter}])"),
        }
    }

    /// One that reduces values of this type.
    pub fn operator(&mut self, ty: Type) -> &'static str {
        self.choices.pick(match ty {
            Int => &["+", "max", "min"],
            Float if self.regroups => &["+", "+", "max"],
            Float => &["max", "min"],
            Bool => &["or", "and"],
        })
    }
}
