//! The outputs, which decide how much of a system is computed and how much is kept.

use crate::axis::plus;
use crate::generator::{Generator, Place, Style, Type};

impl Generator<'_> {
    pub fn outputs(&mut self) {
        self.place = Place::Output;
        for name in ["r", "s"].into_iter().take(1 + usize::from(self.choices.one_in(4))) {
            let output = self.consumer();
            self.define(format!("output {name} = {output}"));
        }
    }

    fn consumer(&mut self) -> String {
        let equation = self.equations.len() - 1 - self.choices.below(self.equations.len());
        let field = self.choices.below(self.equations[equation].fields.len());
        let ty = self.equations[equation].fields[field];
        let (first, domain) = (self.axes[0].clone(), self.domain());
        // The last step on the first axis, or the only row.
        let mut row = self.indices();
        let across = if let [_, later @ ..] = &domain[..]
            && !later.is_empty()
        {
            row[0] = first.last();
            later.join(", ")
        } else {
            domain.join(", ")
        };
        let (in_row, anywhere) = (self.call(equation, field, &row), self.call(equation, field, &self.indices()));
        let (domain, exact) = (domain.join(", "), u64::from(ty != Type::Float || !self.regroups));
        let regular = u64::from(self.style != Style::Intervals);
        let tabular = u64::from(self.declared && !self.is_endless());
        let steps = regular * if self.is_endless() { 12 } else { 2 };
        match self.choices.weighted(&[5, 5, 3 * tabular, 3, 3, 4, 2 * regular, exact, 2, 1, steps, 2 * regular, 2]) {
            0 => self.call(equation, field, &Vec::from_iter(self.axes.iter().map(|axis| axis.last()))),
            1 => format!("[{in_row} | {across}]"),
            2 => format!("table({})", self.equations[equation].name),
            3 => format!("[{anywhere} | {domain}]"),
            4 => format!("\\{} [{in_row} | {across}]", self.operator(ty)),
            5 => format!("\\{} [{anywhere} | {domain}]", self.operator(ty)),
            6 => {
                let axes = self.axes.clone();
                let inside = |axis: &crate::axis::Axis| (axis.low + self.choices.below(axis.extent) as i64).to_string();
                let cell = Vec::from_iter(axes.iter().map(inside));
                self.call(equation, field, &cell)
            }
            7 => format!("{} {domain} : {anywhere}", self.choices.pick(&["argmax", "argmin"])),
            8 => format!("[{} | {domain} : {}]", self.expression(ty, 1), self.expression(Type::Bool, 1)),
            9 => format!("\\\\{} [{in_row} | {across}]", self.operator(ty)),
            10 => self.first_step(equation, field, ty),
            11 => {
                // A walk through the table whose next cell depends on this one, as in a traceback.
                let turn = self.converted(anywhere.clone(), ty, Type::Int);
                let next = self.axes.iter().map(|axis| axis.wrapped(&format!("{} - 1 - {turn} mod 2", axis.index)));
                let (next, indices) = (Vec::from_iter(next).join(", "), self.indices().join(", "));
                let walk =
                    format!("walk(t, {indices}) = << t = 0 -> [], else -> [{anywhere}] :: walk(t - 1, {next}) >>");
                let last = Vec::from_iter(self.axes.iter().map(|axis| axis.last()));
                format!("walk(9, {}) where {walk}", last.join(", "))
            }
            _ => format!("\\{} [{} | {domain}]", self.operator(ty), self.expression(ty, 2)),
        }
    }

    /// The first step at which a condition holds, and the row of that step.
    fn first_step(&mut self, equation: usize, field: usize, ty: Type) -> String {
        let (axis, domain, mut indices) = (self.axes[0].clone(), self.domain(), self.indices());
        let across = if domain.len() > 1 { domain[1..].join(", ") } else { "0 <= once < 1".into() };
        let now = self.call(equation, field, &indices);
        indices[0] = plus(axis.index, -1);
        let before = self.call(equation, field, &indices);
        let holds = match self.choices.below(3) {
            1 if ty != Type::Bool && !self.regroups => format!("\\max [abs({now} - {before}) | {across}] < 0.6"),
            2 if !self.regroups => format!("\\or [{now} > {} | {across}]", self.constant(ty)),
            _ => format!("\\and [{} | {across}]", self.converted(now.clone(), ty, Type::Bool)),
        };
        let (low, high) = (axis.low + 1, axis.high(0));
        let stop =
            if self.choices.one_in(2) { format!("i >= {high} or {holds}") } else { format!("{holds} or i >= {high}") };
        indices[0] = "T".into();
        format!("[T, [{} | {across}]] where T = first {low} <= i < inf : {stop}", self.call(equation, field, &indices))
    }
}
