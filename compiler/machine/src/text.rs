//! The text form, for people and for tests. It shows only the procedures that `main` reaches.
//!
//! ```text
//! proc main.0(A.0: [int]) {
//!   %1: int = size A.0
//!   %4: bool, %5: int = collect port0 merge add, any grouping {
//!     forall 0 <= %2 < %1 {
//!       %3: int = fetch A.0[%2]
//!       send port0 %3
//!     }
//!   }
//!   yield %5
//! }
//! ```
//!
//! A register is its name, if it has one, and its number. A `?` marks a computation that checks its result.

use std::fmt::{self, Display, Formatter};

use crystal_core::{Cause, Place, Prim, in_words};
use crystal_value::Type;

use crate::*;

const SHOWN_LEAVES: usize = 16;

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (place, id) in self.reachable().into_iter().enumerate() {
            let proc = &self[id];
            let gap = if place == 0 { "" } else { "\n" };
            write!(f, "{gap}proc {}({})", self.proc_name(id), self.definitions(&proc.params))?;
            if !proc.captures.is_empty() {
                write!(f, " captures {}", self.names(&proc.captures))?;
            }
            self.write_block(f, &proc.body, 0)?;
            writeln!(f)?;
        }
        Ok(())
    }
}

impl Program {
    pub(crate) fn proc_name(&self, proc: ProcId) -> String {
        format!("{}.{}", self[proc].name, proc.0)
    }

    pub(crate) fn name(&self, atom: impl Into<Atom>) -> String {
        match atom.into() {
            Atom::Reg(reg) => match &self[reg].name {
                Some(name) => format!("{name}.{}", reg.0),
                None => format!("%{}", reg.0),
            },
            Atom::Scalar(value) => value.to_string(),
        }
    }

    pub(crate) fn kind_name(&self, kind: &Kind) -> String {
        match kind {
            Kind::Value(ty) => ty.to_string(),
            Kind::Table(table) => format!("table {}", self[*table].name),
            Kind::Lazy(proc) => format!("lazy {}", self.proc_name(*proc)),
            Kind::System(_) => "system".into(),
        }
    }

    /// The first line of a step, without its blocks.
    pub(crate) fn heading(&self, step: &Step) -> String {
        match &step.results[..] {
            [] => self.operation(step),
            results => format!("{} = {}", self.definitions(results), self.operation(step)),
        }
    }

    fn names(&self, atoms: &[impl Into<Atom> + Copy]) -> String {
        list(atoms.iter().map(|&atom| self.name(atom)))
    }

    fn definitions(&self, regs: &[Reg]) -> String {
        list(regs.iter().map(|&reg| format!("{}: {}", self.name(reg), self.kind_name(&self[reg].kind))))
    }

    fn write_block(&self, f: &mut Formatter<'_>, block: &Block, depth: usize) -> fmt::Result {
        let (outer, inner) = ("  ".repeat(depth), "  ".repeat(depth + 1));
        writeln!(f, " {{")?;
        for step in &block.steps {
            write!(f, "{inner}{}", self.heading(step))?;
            for (place, block) in step.op.blocks().into_iter().enumerate() {
                match (place, &step.op) {
                    (0, _) => {}
                    (_, Op::If { .. }) if block.steps.is_empty() && block.results.is_empty() => continue,
                    (_, Op::If { .. }) => write!(f, " else")?,
                    _ => write!(f, " by")?,
                }
                self.write_block(f, block, depth + 1)?;
            }
            writeln!(f)?;
            if let (Op::Open, &[slot]) = (&step.op, &step.results[..])
                && let Kind::System(system) = self[slot].kind
            {
                self[system].equations.iter().try_for_each(|it| writeln!(f, "{inner}  {}", self.equation(it)))?;
            }
        }
        if !block.results.is_empty() {
            writeln!(f, "{inner}yield {}", self.names(&block.results))?;
        }
        write!(f, "{outer}}}")
    }

    fn operation(&self, step: &Step) -> String {
        match &step.op {
            Op::Compute { prim, args, checked } => {
                format!("{}{} {}", prim_name(*prim), if *checked { "?" } else { "" }, self.names(args))
            }
            Op::Select(condition, then, otherwise) => {
                format!("select {}", self.names(&[*condition, *then, *otherwise]))
            }
            Op::Check { condition, failure } => {
                format!("check {} else {}", self.name(*condition), self.failure(failure))
            }
            Op::Fail(failure) => format!("fail {}", self.failure(failure)),
            Op::If { condition, .. } => format!("if {}", self.name(*condition)),
            Op::Trace { place: Place::Call { name, .. }, values, .. } => {
                format!("trace {name}({})", self.shown(values))
            }
            Op::Trace { place: Place::Indices { names, .. }, values, .. } => {
                format!("trace {} = {}", list(names), self.shown(values))
            }
            Op::Call { proc, args } => format!("call {}({})", self.proc_name(*proc), self.names(args)),
            Op::Size(source) => format!("size {}", self.name(*source)),
            Op::Fetch { source, index, route } => format!("fetch {}{}", self.element(*source, &[*index]), via(route)),
            Op::Literal(literal) => format!("distribute {}", self.literal(*literal)),
            Op::Collective(collective, args) => format!("{} {}", collective_name(collective), self.names(args)),
            Op::Map { space, .. } => format!("map {}", list(space.iter().map(|axis| self.axis(axis)))),
            Op::Forall { axis, .. } => format!("forall {}", self.axis(axis)),
            Op::Collect { port, collector, .. } => format!("collect port{} {}", port.0, self.collector(collector)),
            Op::Send { port, values } => format!("send port{} {}", port.0, self.names(values)),
            Op::Scan { source, merge } => format!("scan {} by {}", self.name(*source), self.merge(merge)),
            Op::Iterate { axis, state, initial, .. } => {
                let over = axis.as_ref().map_or(String::new(), |axis| format!(" {}", self.axis(axis)));
                let start = |(&reg, &atom)| format!("{} = {}", self.definitions(&[reg]), self.name(atom));
                let state = list(state.iter().zip(initial).map(start));
                format!("iterate{over}{}{state}", if state.is_empty() { "" } else { " from " })
            }
            Op::Open => "open".into(),
            Op::Force(slot) => format!("force {}", self.name(*slot)),
            Op::Read { slot, equation, index } => {
                format!("read {} of {}({})", self.name(*slot), self.equation_name(*slot, *equation), self.names(index))
            }
            Op::Allocate { low, high, window, too_large } => {
                let ends = low.iter().zip(high).map(|(&low, &high)| format!("{}..{}", self.name(low), self.name(high)));
                let window = window.map_or(String::new(), |steps| format!(", window {}", self.name(steps)));
                let cells = step.results.first().map_or(String::new(), |&table| self.cells(table));
                format!("allocate [{}]{cells}{window} else {}", list(ends), self.replay(too_large))
            }
            Op::Get { table, index, route } => format!("get {}{}", self.element(*table, index), via(route)),
            Op::Row { table, index, length } => {
                format!("row of {} from {}", self.name(*length), self.element(*table, index))
            }
            Op::Put { table, index, values } => format!("put {} = {}", self.element(*table, index), self.names(values)),
            Op::Wavefront(wavefront) => {
                let systolic = wavefront.systolic.as_ref().map_or(String::new(), |it| {
                    let (tables, kept) = (self.names(&it.tables), self.name(it.kept_rows));
                    format!(", systolic in {tables}, reach {:?}, keeping {kept} rows", it.reach)
                });
                format!("wavefront {}, {}{systolic}", self.axis(&wavefront.rows), self.axis(&wavefront.columns))
            }
        }
    }

    fn element(&self, source: Reg, index: &[Atom]) -> String {
        format!("{}[{}]", self.name(source), self.names(index))
    }

    /// As a generator is written.
    fn axis(&self, axis: &Axis) -> String {
        let (first, sign, last) = if axis.down { (axis.high, '>', axis.low) } else { (axis.low, '<', axis.high) };
        let [before, after] = [first, last].map(|end| format!("{sign}{}", if end.strict { "" } else { "=" }));
        format!("{} {before} {} {after} {}", self.name(first.value), self.name(axis.index), self.name(last.value))
    }

    fn collector(&self, collector: &Collector) -> String {
        match collector {
            Collector::Pack => "pack".into(),
            Collector::Merge { merge, grouping } => match grouping {
                Grouping::Free => format!("merge {}, any grouping", self.merge(merge)),
                Grouping::Left => format!("merge {}, from the left", self.merge(merge)),
                Grouping::Runs(length) => format!("merge {}, in runs of {length}", self.merge(merge)),
            },
            Collector::Beta { count, prims } => {
                format!("beta {}, {} keys", list(prims.iter().copied().map(prim_name)), self.name(*count))
            }
            Collector::Sweep(system) => format!("sweep of system {}", system.0),
        }
    }

    fn merge(&self, merge: &Merge) -> String {
        match merge {
            Merge::Leafwise(prims) => list(prims.iter().copied().map(prim_name)),
            Merge::Function { left, right, associative, .. } => {
                let promise = if *associative { "associative " } else { "" };
                format!("{promise}fn({}; {})", self.definitions(left), self.definitions(right))
            }
        }
    }

    fn failure(&self, failure: &Failure) -> String {
        match failure {
            Failure::Undefined(cause, values) => format!("{}({})", cause_name(cause), self.shown(values)),
            Failure::Replay(replay) => self.replay(replay),
        }
    }

    fn replay(&self, replay: &Replay) -> String {
        match *replay {
            Replay::Demand(system) => format!("replay system {} on demand", system.0),
            Replay::TooLarge(system) => format!("replay system {} with no table", system.0),
            Replay::Probe(system) => format!("probe system {}", system.0),
            Replay::Widen(system) => format!("replay system {} wider", system.0),
            Replay::Keep(system, steps) => format!("replay system {} keeping {}", system.0, self.name(steps)),
        }
    }

    fn shown(&self, values: &[Shown]) -> String {
        list(values.iter().map(|value| match &value.ty {
            Type::Record(_) => format!("[{}]", self.names(&value.leaves)),
            _ => self.names(&value.leaves),
        }))
    }

    fn literal(&self, literal: LiteralId) -> String {
        let leaves = &self[literal].leaves;
        let shown = leaves.iter().take(SHOWN_LEAVES).map(|leaf| match *leaf {
            LiteralLeaf::Scalar(value) => value.to_string(),
            LiteralLeaf::Tuple(inner) => self.literal(inner),
        });
        format!("[{}]", list(shown.chain((leaves.len() > SHOWN_LEAVES).then(|| "…".into()))))
    }

    fn cells(&self, table: Reg) -> String {
        let Kind::Table(table) = self[table].kind else { return String::new() };
        let narrow = self[table].narrow.map_or(String::new(), |narrow| format!(" within 2^{}", narrow.bits));
        format!(" of {}{narrow}", list(&self[table].leaves))
    }

    fn equation(&self, equation: &Equation) -> String {
        let Equation { name, params, result, element, start, bounds, .. } = equation;
        let start = start.map_or(String::new(), |(kind, proc)| {
            format!(", {} {}", if kind == StartKind::From { "from" } else { "by default from" }, self.proc_name(proc))
        });
        let bounds = bounds.map_or(String::new(), |proc| format!(", bounds {}", self.proc_name(proc)));
        format!("{name}({}): {result} = {}{start}{bounds}", list(params), self.proc_name(*element))
    }

    /// The verifier shows steps that are wrong, so this must not assume that the equation exists.
    fn equation_name(&self, slot: Reg, equation: usize) -> &str {
        let Kind::System(system) = self[slot].kind else { return "?" };
        self[system].equations.get(equation).map_or("?", |equation| &equation.name)
    }
}

pub(crate) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn via(route: &Route) -> String {
    match route {
        Route::General => String::new(),
        Route::Shift(offsets) => format!(" by shift {offsets:?}"),
        other => format!(" by {}", in_words(other)),
    }
}

fn prim_name(prim: Prim) -> String {
    match prim {
        Prim::Compare(comparison) => in_words(comparison),
        Prim::Elementary(function) => in_words(function),
        other => in_words(other),
    }
}

fn collective_name(collective: &Collective) -> String {
    match collective {
        Collective::Closure { transitive: true } => "transitive closure".into(),
        Collective::Compare(comparison) => format!("compare {}", in_words(comparison)),
        other => in_words(other),
    }
}

fn cause_name(cause: &Cause) -> String {
    match cause {
        Cause::Prim(prim) => prim_name(*prim),
        other => in_words(other),
    }
}
