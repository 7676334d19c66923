//! Reads of elements and of data. They stay inside their domains, unless a hole is wanted.

use crate::axis::plus;
use crate::generator::{Generator, Place, Style, Type};

/// The conditions under which a read is inside its domain.
type Guards = Vec<String>;

impl Generator<'_> {
    /// An element that may be read here, or some other value if there is none of this type.
    pub fn read(&mut self, ty: Type) -> String {
        let fields = self.equations.iter().enumerate().flat_map(|(number, equation)| {
            equation.fields.iter().enumerate().map(move |(field, &ty)| (number, field, ty))
        });
        let (matching, others): (Vec<_>, Vec<_>) = fields.partition(|field| field.2 == ty);
        let (number, field, found) = self.choices.pick(if matching.is_empty() { &others } else { &matching });
        let mut guards = Guards::new();
        let subscripts = match self.place {
            Place::Output => self.indices(),
            Place::Base(reader) | Place::Interior(reader) if number < reader && self.choices.one_in(2) => {
                self.indices()
            }
            _ if self.style == Style::Intervals => self.subinterval(&mut guards),
            _ => self.earlier(&mut guards),
        };
        let element = self.call(number, field, &subscripts);
        let value = self.guarded(guards, element, found);
        self.converted(value, found, ty)
    }

    pub fn call(&self, equation: usize, field: usize, subscripts: &[String]) -> String {
        let equation = &self.equations[equation];
        let field = if equation.fields.len() > 1 { format!("[{field}]") } else { String::new() };
        format!("{}({}){field}", equation.name, subscripts.join(", "))
    }

    pub fn datum(&mut self, ty: Type) -> String {
        let (low, span) = match self.choices.weighted(&[4, 2, 1]) {
            0 => (0, 4),
            1 => (-50, 100),
            _ => (self.near_limit().min(i64::MAX - 4), 4),
        };
        self.datum_within(ty, low, span)
    }

    fn datum_within(&mut self, ty: Type, low: i64, span: u64) -> String {
        let mut axes = vec![self.choices.below(self.axes.len())];
        if axes[0] > 0 && self.choices.one_in(2) {
            axes.insert(0, axes[0] - 1);
        }
        let mut guards = Guards::new();
        let mut subscripts = Vec::new();
        for &number in &axes {
            let subscript = match self.choices.weighted(&[5, 2, if self.reduces_along(number) { 9 } else { 0 }]) {
                0 => self.axes[number].index.into(),
                1 => self.shifted(number, self.axes[number].back(1), &mut guards),
                _ => "p".into(),
            };
            subscripts.push(plus(&subscript, -self.axes[number].low));
        }
        let mut extents: Vec<_> = axes.iter().map(|&number| self.axes[number].extent).collect();
        if self.holes && extents[0] > 1 && self.choices.one_in(6) {
            extents[0] -= 1;
        }
        let datum = format!("{}[{}]", self.data(ty, &extents, low, span), subscripts.join(", "));
        self.guarded(guards, datum, ty)
    }

    fn reduces_along(&self, axis: usize) -> bool {
        self.reduced.is_some_and(|(along, _)| along == axis || self.square)
    }

    fn guarded(&mut self, guards: Guards, value: String, ty: Type) -> String {
        // Without a declared domain, an unguarded read could recurse for ever.
        if guards.is_empty() || self.holes && self.declared && self.choices.one_in(8) {
            return value;
        }
        match ty {
            Type::Bool => format!("({} and {value})", guards.join(" and ")),
            _ => format!("<< {} -> {value}, else -> {} >>", guards.join(" and "), self.constant(ty)),
        }
    }

    /// The element's own indices, up to a leading axis on which it steps back.
    fn earlier(&mut self, guards: &mut Guards) -> Vec<String> {
        let rank = self.axes.len();
        let lead = match (self.style, self.reduced) {
            (Style::Cyclic, _) => return (0..rank).map(|number| self.free(number, guards)).collect(),
            (Style::Stencil, _) => 0,
            (_, Some((along, true))) => along,
            (_, Some((along, false))) => self.choices.below(along.max(1)),
            _ => self.choices.below(rank),
        };
        let mut subscripts = self.indices();
        subscripts[lead] = self.step_back(lead, guards);
        for (number, subscript) in subscripts.iter_mut().enumerate().skip(lead + 1) {
            *subscript = match self.style {
                Style::Wavefront if self.reduced.is_none() => {
                    let steps = self.choices.weighted(&[6, 6, 1]) as i64;
                    self.shifted(number, self.axes[number].back(steps), guards)
                }
                _ => self.free(number, guards),
            };
        }
        subscripts
    }

    fn step_back(&mut self, number: usize, guards: &mut Guards) -> String {
        let axis = self.axes[number].clone();
        match self.choices.weighted(&[30, 6, 1, 1, if self.reduced == Some((number, true)) { 150 } else { 0 }]) {
            3 if !axis.down && axis.low >= 0 => {
                guards.push(format!("{} >= 2", axis.index));
                format!("{} div 2", axis.index)
            }
            4 => "p".into(),
            steps => self.shifted(number, axis.back(steps.min(2) as i64 + 1), guards),
        }
    }

    fn shifted(&mut self, number: usize, offset: i64, guards: &mut Guards) -> String {
        let axis = &self.axes[number];
        let margin = if let Place::Interior(_) = self.place { axis.margins[usize::from(offset > 0)] } else { 0 };
        if offset.abs() > margin {
            guards.push(axis.admits(offset));
        }
        plus(axis.index, offset)
    }

    /// Any index of the axis.
    fn free(&mut self, number: usize, guards: &mut Guards) -> String {
        let (axis, first) = (self.axes[number].clone(), self.axes[0].clone());
        let offset = [-1, 1, -2, 2, 9][self.choices.weighted(&[8, 8, 2, 2, 1])];
        let pivot = if self.square { 12 } else { 0 };
        let reduced = if self.reduces_along(number) { 80 } else { 0 };
        match self.choices.weighted(&[24, 24, 10, 3, 1, 1, 3, 2, pivot, reduced]) {
            0 => axis.index.into(),
            1 => self.shifted(number, offset, guards),
            2 => axis.wrapped(&plus(axis.index, offset)),
            3 if offset < 0 => format!("max({}, {})", plus(axis.index, offset), axis.low),
            3 => format!("min({}, {})", plus(axis.index, offset), axis.high(0)),
            4 => self.choices.pick(&[axis.low.to_string(), axis.high(0)]),
            5 => format!("{} - {}", axis.high(axis.low), axis.index),
            6 => {
                let subscript = format!("{} - {}", axis.index, self.datum_within(Type::Int, 0, 6));
                guards.push(format!("{subscript} >= {}", axis.low));
                subscript
            }
            7 => {
                let forms = ["bitxor(#, 1)", "2 * #", "# div 2", "# + i", "# * #"];
                axis.wrapped(&self.choices.pick(&forms).replace('#', axis.index))
            }
            8 if offset < 0 => self.shifted(0, first.back(1), guards),
            8 => self.choices.pick(&self.indices()),
            _ => "p".into(),
        }
    }

    /// For `i <= j`. A reduction binds `i <= p < j`.
    fn subinterval(&mut self, guards: &mut Guards) -> Vec<String> {
        let splits = if self.reduced.is_some() { 6 } else { 0 };
        let (ends, least) =
            [(["i + 1", "j"], 1), (["i", "j - 1"], 1), (["i + 1", "j - 1"], 2), (["i", "p"], 0), (["p + 1", "j"], 0)]
                [self.choices.weighted(&[1, 1, 1, splits, splits])];
        if least > i32::from(matches!(self.place, Place::Interior(_))) {
            guards.push(format!("j - i >= {least}"));
        }
        ends.map(String::from).to_vec()
    }
}
