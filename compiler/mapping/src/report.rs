//! Says in words how each system is mapped.

use std::fmt::{self, Display, Write};

use crystal_core::{Prim, Scalar};
use crystal_machine::{Program, SystemId, SystemKey};

use crate::analysis::affine::Affine;
use crate::analysis::terms::{Node, Term, Terms};
use crate::plan::schedule::{Direction, Nest};
use crate::plan::{Plan, Refusal, Storage};
use crate::sweep::blocks::Tiling;

pub struct Mapping {
    pub key: SystemKey,
    pub equations: Vec<String>,
    pub rung: Rung,
    /// Lines of a heading and what follows it.
    pub details: Vec<(&'static str, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rung {
    /// Each element is computed where it is read.
    Fused,
    /// A recursion with one self-call on each path, whose calls a loop follows.
    Iteration,
    /// No element reads another.
    Parallel,
    LoopIndex,
    Wavefront,
    /// Nested loops, of which no single one orders all the elements.
    SpaceTime,
    /// A monotone equation of bools, solved whole on rows of bits.
    Relation,
    /// A monotone equation over a graph, solved by rounds of its whole domain.
    Relaxation,
    /// Element by element, with rounds for the cycles that turn up.
    Demand,
}

impl Rung {
    pub fn is_sweep(self) -> bool {
        matches!(self, Rung::Parallel | Rung::LoopIndex | Rung::Wavefront | Rung::SpaceTime)
    }
}

impl Display for Rung {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Rung::Fused => "fused",
            Rung::Iteration => "iteration",
            Rung::Parallel => "parallel",
            Rung::LoopIndex => "loop index",
            Rung::Wavefront => "wavefront",
            Rung::SpaceTime => "space-time",
            Rung::Relation => "relation",
            Rung::Relaxation => "relaxation",
            Rung::Demand => "demand",
        })
    }
}

impl Display for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}: {}", self.equations.join(", "), self.rung)?;
        self.details.iter().try_for_each(|(heading, text)| writeln!(f, "  {heading:9} {text}"))
    }
}

fn reason(refusal: Refusal) -> &'static str {
    match refusal {
        Refusal::Asked => "the demand schedule was asked for",
        Refusal::Replayed => "an element that is needed is undefined, or a guess about it proved wrong",
        Refusal::TooLarge => "it has too many equations",
        Refusal::IndexTypes => "its indices are not ints",
        Refusal::CellTypes => "its elements are tuples or sets of no fixed size",
        Refusal::HiddenRead => "it reads itself through a function that is not expanded",
        Refusal::IrregularDomain => "its domain is not given by arithmetic on the indices",
        Refusal::MayRecurse => "its elements call a recursion, which might not end for one that is not needed",
        Refusal::Sparse => "few of its elements seem to be needed",
        Refusal::NoOrder => "no order of nested loops puts each element after those that it reads",
        Refusal::Unbounded => "no bound is known for an index",
    }
}

pub fn describe(program: &Program, terms: &Terms, system: SystemId, plan: &Result<Plan, Refusal>) -> Mapping {
    let (key, equations) = (program[system].key, program[system].equations.iter().map(|e| e.name.clone()).collect());
    let (rung, details) = match plan {
        Err(refusal) => (Rung::Demand, vec![("because", reason(*refusal).into())]),
        Ok(plan) => (rung(terms, plan), Words { program, terms, plan }.details()),
    };
    Mapping { key, equations, rung, details }
}

fn rung(terms: &Terms, plan: &Plan) -> Rung {
    match (&plan.nests[..], plan.time()) {
        _ if plan.dependences.is_empty() => Rung::Parallel,
        ([Nest::Wavefront(..)], _) => Rung::Wavefront,
        (_, Some(time)) if time.advances(terms, &plan.dependences, 1) => Rung::LoopIndex,
        _ => Rung::SpaceTime,
    }
}

struct Words<'a> {
    program: &'a Program,
    terms: &'a Terms,
    plan: &'a Plan,
}

impl Words<'_> {
    fn details(&self) -> Vec<(&'static str, String)> {
        let (plan, mut lines) = (self.plan, Vec::new());
        for (equation, (domain, axes)) in plan.domains.iter().zip(&plan.axes).enumerate() {
            let own: Vec<_> = domain.indices.iter().map(|&index| index.into()).collect();
            let ranges = axes
                .iter()
                .map(|axis| [&axis.low, &own[axis.index], &axis.high].map(|form| self.form(form)).join(" <= "));
            lines.push(("box", format!("{} over {}", self.element(equation, &own), list(ranges))));
            let reads = plan.dependences.iter().filter(|read| read.reader == equation);
            let reads = list(reads.map(|read| self.element(read.source, &read.index)));
            lines.extend((!reads.is_empty()).then_some(("reads", reads)));
        }
        lines.push(("schedule", self.nests(&plan.nests)));
        lines.extend(plan.tiling.as_ref().map(|tiling| match tiling {
            Tiling::Time(_) => ("tiles", "several steps at a time".into()),
            Tiling::Pivots(_) => ("tiles", "blocks of pivot rows".into()),
        }));
        let steps = match plan.storage {
            Storage::Whole => "the whole table".into(),
            Storage::Window { steps, .. } => format!("a window of {steps} steps"),
            Storage::Carried { steps, .. } => format!("no table: the loop carries {steps} of its steps"),
            Storage::Resumable { .. } => "a window that advances as it is read".into(),
        };
        lines.push(("storage", steps + if plan.narrow.is_some() { ", in 32-bit cells" } else { "" }));
        let fused = plan.fused.iter().map(|merge| &plan.system.equations[merge.equation].name);
        lines.extend(fused.map(|name| ("fused", format!("a merge over {name}"))));
        lines
    }

    fn nests(&self, nests: &[Nest]) -> String {
        let name = |direction: &Direction| {
            let name = self.plan.name_of(self.program, direction).unwrap_or_else(|| "_".into());
            if direction.down { name + " downwards" } else { name }
        };
        let equation = |&equation: &usize| self.plan.system.equations[equation].name.clone();
        list(nests.iter().map(|nest| match nest {
            Nest::Cell(cell) => equation(cell),
            Nest::Parallel(space, inner) => format!("parallel {} ({})", name(space), self.nests(inner)),
            Nest::Sequential(time, inner) => format!("loop {} ({})", name(time), self.nests(inner)),
            Nest::Wavefront(rows, columns, cells) => {
                let kind = if self.plan.systolic.is_some() { "systolic" } else { "tiled" };
                format!("{kind} wavefront {}, {} ({})", name(rows), name(columns), list(cells.iter().map(equation)))
            }
        }))
    }

    fn element(&self, equation: usize, index: &[Affine]) -> String {
        format!("{}({})", self.plan.system.equations[equation].name, list(index.iter().map(|form| self.form(form))))
    }

    fn form(&self, form: &Affine) -> String {
        let mut parts: Vec<_> = form.parts.iter().map(|&(term, factor)| (factor, Some(self.term(term)))).collect();
        parts.extend((form.constant != 0 || parts.is_empty()).then_some((form.constant, None)));
        parts.sort_by_key(|part| part.0 < 0);
        let mut text = String::new();
        for (factor, term) in parts {
            text += [["", "-"], [" + ", " - "]][usize::from(!text.is_empty())][usize::from(factor < 0)];
            _ = match (factor.abs(), term) {
                (1, Some(term)) => write!(text, "{term}"),
                (factor, Some(term)) => write!(text, "{factor} * {term}"),
                (constant, None) => write!(text, "{constant}"),
            };
        }
        text
    }

    fn term(&self, term: Term) -> String {
        let form = |term: Term| self.form(self.terms.affine(term));
        let operand =
            |term: Term| Some(form(term)).map(|text| if text.contains(' ') { format!("({text})") } else { text });
        match self.terms.node(term) {
            Node::Opaque(reg) | Node::Force(reg, _) => self.program[*reg].name.clone().unwrap_or_else(|| "…".into()),
            Node::Scalar(Scalar::Int(value)) => value.to_string(),
            Node::Size(tuple) => format!("||{}||", self.term(*tuple)),
            Node::Fetch(tuple, index, _) => format!("{}[{}]", self.term(*tuple), form(*index)),
            Node::Compute(prim, args) => {
                let operator = match prim {
                    Prim::Multiply => " * ",
                    Prim::Div => " div ",
                    Prim::Mod => " mod ",
                    Prim::Power => "^",
                    _ => {
                        return format!(
                            "{}({})",
                            format!("{prim:?}").to_lowercase(),
                            list(args.iter().map(|&arg| form(arg)))
                        );
                    }
                };
                args.iter().filter_map(|&arg| operand(arg)).collect::<Vec<_>>().join(operator)
            }
            Node::Scalar(_) | Node::Literal(_) | Node::Choose(..) => "…".into(),
        }
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
