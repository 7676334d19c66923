//! Generates a system of recursion equations with its data. Most of its elements are defined, and all of them end.

use crate::axis::Axis;
use crate::choices::{Choices, SplitMix};

const MOST_CELLS: usize = 4000;
const MOST_CYCLIC_CELLS: usize = 100;
/// Around the edges of vectors and of tiles.
const EXTENTS: [usize; 27] =
    [1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 15, 16, 17, 23, 31, 32, 33, 47, 63, 64, 65, 70, 127, 129, 257, 1025];

pub struct Case {
    pub program: String,
    /// Each with its value as JSON.
    pub inputs: Vec<(String, String)>,
    /// Whether it has float sums, which the engines may group differently.
    pub regroups: bool,
    /// Whether it may be ill-typed, or endless.
    pub is_wild: bool,
    /// Whether it is too large to interpret, so that evaluation on demand has to be the reference.
    pub is_large: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Int,
    Float,
    Bool,
}

/// What an element may read.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Any element of an earlier step on the first axis.
    Stencil,
    /// Elements that are no later on any axis.
    Wavefront,
    /// Any element that is lexicographically earlier.
    Ordered,
    /// The intervals inside its own, whose ends are the last two indices.
    Intervals,
    /// Any element, so that there are fixed points.
    Cyclic,
}

#[derive(Clone)]
pub struct Equation {
    pub name: &'static str,
    /// More than one make a written-out tuple.
    pub fields: Vec<Type>,
}

/// Where an expression stands.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// In this equation, where any index may be at an end of its axis.
    Base(usize),
    /// In this equation, inside the margins.
    Interior(usize),
    Output,
}

pub struct Generator<'a> {
    pub choices: &'a mut Choices,
    pub style: Style,
    pub axes: Vec<Axis>,
    pub equations: Vec<Equation>,
    pub declared: bool,
    /// Whether all the axes have the same indices.
    pub square: bool,
    /// Ints are often near this power of two.
    pub limit: u32,
    /// Floats are then never negative and nothing jumps with them, so a change of grouping stays small.
    pub regroups: bool,
    /// Whether some expressions may be undefined on purpose.
    pub holes: bool,
    pub place: Place,
    /// The axis along which the enclosing reduction runs, and whether it stays before the element's own index.
    pub reduced: Option<(usize, bool)>,
    definitions: Vec<String>,
    inputs: Vec<(String, String)>,
}

pub fn generate(choices: &mut Choices) -> Case {
    use Style::*;
    let style = [Stencil, Wavefront, Ordered, Intervals, Cyclic][choices.weighted(&[7, 7, 3, 1, 2])];
    let mut generator = Generator {
        style,
        axes: Vec::new(),
        equations: Vec::new(),
        declared: !choices.one_in(3),
        square: choices.one_in(5) || style == Intervals,
        limit: choices.pick(&[3, 3, 3, 7, 8, 15, 16, 30, 31, 31, 32, 62, 63]),
        regroups: choices.one_in(6) && style != Cyclic,
        holes: choices.one_in(6),
        place: Place::Output,
        reduced: None,
        definitions: Vec::new(),
        inputs: Vec::new(),
        choices,
    };
    generator.system();
    generator.outputs();
    Case {
        program: generator.definitions.join(",\n") + ".\n",
        inputs: generator.inputs,
        regroups: generator.regroups,
        is_wild: false,
        is_large: false,
    }
}

impl Generator<'_> {
    pub fn cells(&self) -> usize {
        self.axes.iter().map(|axis| axis.extent).product()
    }

    pub fn indices(&self) -> Vec<String> {
        self.axes.iter().map(|axis| axis.index.into()).collect()
    }

    pub fn define(&mut self, definition: String) {
        self.definitions.push(definition);
    }

    /// The generators of the whole domain.
    pub fn domain(&self) -> Vec<String> {
        match (self.style, &self.axes[..]) {
            (Style::Intervals, [first, second]) => {
                vec![first.generator(&format!("{} <= {}", first.index, second.index))]
            }
            _ => self.axes.iter().map(|axis| axis.generator(axis.index)).collect(),
        }
    }

    fn system(&mut self) {
        let rank = if self.style == Style::Intervals { 2 } else { 1 + self.choices.weighted(&[2, 6, 3]) };
        (0..rank).for_each(|number| self.add_axis(number, rank));
        for name in ["F", "G", "H"].into_iter().take(1 + self.choices.weighted(&[6, 3, 1])) {
            let count = 1 + usize::from(self.choices.one_in(12));
            let fields = (0..count).map(|_| self.any_type()).collect();
            self.equations.push(Equation { name, fields });
        }
        let mut domain = self.domain();
        if self.is_endless() {
            domain[0] = format!("{} <= {} < inf", self.axes[0].low, self.axes[0].index);
        }
        let over = if self.declared { format!(" over {}", domain.join(", ")) } else { String::new() };
        (0..self.equations.len()).for_each(|number| self.equation(number, &over));
    }

    /// Whether the first axis is declared to go on for ever.
    pub fn is_endless(&self) -> bool {
        self.style == Style::Stencil && !self.axes[0].down && self.axes[0].extent.is_multiple_of(3)
    }

    pub fn any_type(&mut self) -> Type {
        [Type::Int, Type::Float, Type::Bool][self.choices.weighted(&[6, 3, 1])]
    }

    fn add_axis(&mut self, number: usize, rank: usize) {
        let most = if self.style == Style::Cyclic { MOST_CYCLIC_CELLS } else { MOST_CELLS };
        let mut axis = if self.square && number > 0 {
            self.axes[0].clone()
        } else {
            let later = |extent: usize| (if self.square { extent } else { 3 }).pow((rank - number - 1) as u32);
            let fitting = EXTENTS.iter().filter(|&&extent| self.cells() * extent * later(extent) <= most).count();
            let axis = Axis {
                index: "",
                end: ["n", "m", "l"][number],
                extent: EXTENTS[self.choices.below(fitting.max(1))],
                inclusive: self.choices.one_in(2),
                low: [0, 1, -2][self.choices.weighted(&[8, 2, 1])],
                down: false,
                margins: [0; 2],
            };
            let (name, value) = (axis.end, axis.end_value());
            if self.choices.one_in(3) {
                self.define(format!("{name} = {value}"))
            } else {
                self.input(name, "int", value.to_string())
            }
            axis
        };
        axis.index = ["i", "j", "k"][number];
        axis.down = if self.style == Style::Intervals { number == 0 } else { self.choices.one_in(6) };
        let before = [1, 2, 0, 3][self.choices.weighted(&[12, 3, if number == 0 { 1 } else { 5 }, 1])];
        let after = match self.style {
            Style::Stencil | Style::Ordered if number > 0 => self.choices.pick(&[before, before, 0, 1]),
            _ => 0,
        };
        axis.margins = match self.style {
            Style::Intervals => [0; 2],
            _ if axis.down => [after, before],
            _ => [before, after],
        };
        self.axes.push(axis);
    }

    fn equation(&mut self, number: usize, over: &str) {
        let Equation { name, fields } = self.equations[number].clone();
        let mut branches = Vec::new();
        self.place = Place::Base(number);
        for guard in self.base_guards() {
            branches.push(format!("{guard} -> {}", self.element(&fields, |this, ty| this.expression(ty, 1))));
        }
        self.place = Place::Interior(number);
        if self.choices.one_in(4) {
            let guard = self.expression(Type::Bool, 1);
            branches.push(format!("{guard} -> {}", self.element(&fields, Generator::recurrence)));
        }
        branches.push(format!("else -> {}", self.element(&fields, Generator::recurrence)));
        // Bools start from `false` by themselves, and an equation after the first may do without a start value.
        let needs_start = fields != [Type::Bool] && (number == 0 || !self.choices.one_in(4));
        let from = match self.style {
            Style::Cyclic if needs_start => format!(" from {}", self.element(&fields, Generator::constant)),
            _ => String::new(),
        };
        self.define(format!(
            "{name}({}){over}{from} =\n  << {} >>",
            self.indices().join(", "),
            branches.join(",\n     ")
        ));
    }

    fn element(&mut self, fields: &[Type], mut field: impl FnMut(&mut Self, Type) -> String) -> String {
        match &fields.iter().map(|&ty| field(self, ty)).collect::<Vec<_>>()[..] {
            [only] => only.clone(),
            several => format!("[{}]", several.join(", ")),
        }
    }

    /// Together they hold just in the margins.
    fn base_guards(&mut self) -> Vec<String> {
        let mut guards = Vec::new();
        if self.style == Style::Intervals {
            guards.push(self.choices.pick(&["i = j", "j - i < 2", "j <= i"]).to_owned());
        }
        for axis in &self.axes {
            let (index, [low, high]) = (axis.index, axis.margins);
            guards.extend((low > 0).then(|| match self.choices.below(3) {
                0 if low == 1 => format!("{index} = {}", axis.low),
                1 => format!("{index} <= {}", axis.low + low - 1),
                _ => format!("{index} < {}", axis.low + low),
            }));
            guards.extend((high > 0).then(|| match self.choices.below(3) {
                0 if high == 1 => format!("{index} = {}", axis.high(0)),
                1 => format!("{index} >= {}", axis.high(1 - high)),
                _ => format!("{index} > {}", axis.high(-high)),
            }));
        }
        let apart = self.choices.below(guards.len() + 1);
        let together = guards.split_off(apart);
        guards.extend((!together.is_empty()).then(|| together.join(" or ")));
        guards
    }

    fn input(&mut self, name: &str, ty: &str, json: String) {
        self.define(format!("input {name} : {ty}"));
        self.inputs.push((name.into(), json));
    }

    /// The name of a new tuple with these extents, which is an input or a constant. Ints lie in `low <= v < low + span`.
    pub fn data(&mut self, ty: Type, extents: &[usize], low: i64, span: u64) -> String {
        let (name, seed) = (format!("A{}", self.definitions.len()), self.definitions.len() as u64);
        if self.choices.one_in(3) {
            let indices = &["x", "y"][..extents.len()];
            let random = format!("random({seed}, {})", indices.join(", "));
            let element = match ty {
                Type::Int => format!("{low} + floor({random} * {span})"),
                Type::Float => random,
                Type::Bool => format!("{random} < 0.3"),
            };
            let nest = |inner, (index, extent)| format!("[{inner} | 0 <= {index} < {extent}]");
            self.define(format!("{name} = {}", indices.iter().zip(extents).rev().fold(element, nest)));
        } else {
            let mut source = SplitMix(seed);
            let cells = (0..extents.iter().product()).map(|_| match ty {
                Type::Int => (low + source.below(span) as i64).to_string(),
                Type::Float => format!("{:?}", source.below(1000) as f64 / 999.0),
                Type::Bool => (source.below(10) < 3).to_string(),
            });
            let nest =
                |cells: Vec<String>, &extent| cells.chunks(extent).map(|row| format!("[{}]", row.join(","))).collect();
            let json = extents.iter().rev().fold(cells.collect(), nest).concat();
            let element = ["int", "float", "bool"][ty as usize];
            self.input(&name, &format!("{}{element}{}", "[".repeat(extents.len()), "]".repeat(extents.len())), json);
        }
        name
    }
}
