//! Elements of equations: evaluated on demand, once each, and in rounds where they need each other.
//!
//! Cycles are found while evaluating, by the path-based method for strongly connected components (Gabow, 2000). An
//! element is *open* from its first read until its value is final, and the open elements form a stack that is cut
//! into components. Reading an open element merges all components from its own upwards into one cycle. When the
//! first element of a cycle has been evaluated, round 1 is over, and further rounds follow until nothing changes.
//!
//! A member with a start value answers reads with its value of the round before. One without is evaluated afresh in
//! each round that reads it, even while an evaluation of it is under way.
//!
//! What an element reads may depend on values, so a later round can find the cycle to be larger than it seemed. The
//! rounds then begin again, for all members must leave their start values together.
//!
//! Each table finds its own cycles. A table anchored inside an element's right side is made anew for each evaluation
//! of that side, and so is solved within the round.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crystal_core::{Cause, CycleProblem, DefId, DefKind, Equation, Expr, Fault, Member, Start, Trace};
use crystal_source::Span;

use crate::Interpreter;
use crate::datum::{Datum, Key};
use crate::environment::Environment;
use crate::stop::{Outcome, Step, Stop, export_arguments};

const DEFAULT_MAX_ROUNDS: u64 = 1_000_000;

/// The elements of one system, or one constant, for one binding of its anchor.
#[derive(Default)]
pub struct Table {
    entries: BTreeMap<Element, Entry>,
    open: Vec<Open>,
    components: Vec<Component>,
    /// The open elements that are being evaluated, outermost first.
    path: Vec<usize>,
}

type Element = (DefId, Key);

enum Entry {
    Open(usize),
    Final(Datum),
}

struct Open {
    element: Element,
    /// Where it was first read.
    span: Span,
    /// Its value of the round before, once one is needed.
    previous: Option<Datum>,
    /// Its value of this round.
    current: Option<Datum>,
    /// Whether its start value is being evaluated.
    starting: bool,
}

/// The open elements from `first` up to the next component.
#[derive(Clone, Copy, Default)]
struct Component {
    first: usize,
    is_cycle: bool,
    has_from: bool,
    /// Whether a member has answered with `false` or `{}`, which was wrong if the cycle turns out to have a `from`.
    used_default: bool,
    /// The rounds finished since the members left their start values.
    rounds: u64,
    must_restart: bool,
}

impl Table {
    fn top(&mut self) -> &mut Component {
        self.components.last_mut().expect("an open element lies in a component")
    }

    /// Notes that the element being evaluated leads back to this open one.
    fn merge_down_to(&mut self, index: usize) {
        while let Some(inner) = self.components.pop_if(|top| top.first > index) {
            let outer = self.top();
            outer.has_from |= inner.has_from;
            outer.used_default |= inner.used_default;
            outer.must_restart |= inner.must_restart || inner.rounds > 0 || outer.rounds > 0;
            outer.must_restart |= outer.has_from && outer.used_default;
        }
        self.top().is_cycle = true;
    }

    /// Makes the values of the top component final. A member that the last round did not need is forgotten.
    fn close(&mut self) {
        let first = self.top().first;
        self.components.pop();
        for Open { element, current, .. } in self.open.drain(first..) {
            match current {
                Some(value) => self.entries.insert(element, Entry::Final(value)),
                None => self.entries.remove(&element),
            };
        }
    }
}

impl Interpreter<'_> {
    /// `scope` ends with the binding of the definition's anchor.
    pub(crate) fn read_element(&self, def: DefId, arguments: Vec<Datum>, span: Span, scope: &Environment) -> Outcome {
        let system = self.equation(def).map_or(def, |equation| self.program[equation.system].equations[0]);
        Solver { interpreter: self, scope, table: &scope.table(system) }.read((def, Key(arguments.into())), span)
    }

    fn equation(&self, def: DefId) -> Option<&Equation> {
        if let DefKind::Equation(equation) = &self.program[def].kind { Some(equation) } else { None }
    }
}

/// Works on one table. No borrow of the table is held across an evaluation, which may come back to it.
struct Solver<'a> {
    interpreter: &'a Interpreter<'a>,
    scope: &'a Environment,
    table: &'a RefCell<Table>,
}

impl Solver<'_> {
    fn read(&self, element: Element, span: Span) -> Outcome {
        let index = match self.table.borrow().entries.get(&element) {
            Some(Entry::Final(value)) => return Ok(value.clone()),
            Some(Entry::Open(index)) => Some(*index),
            None => None,
        };
        if let Some(index) = index {
            self.table.borrow_mut().merge_down_to(index);
            return self.read_member(index, span);
        }

        let index = self.open(element, span)?;
        self.compute(index)?;
        if self.top().first == index && self.top().is_cycle {
            self.run_rounds(index)?;
        }
        if self.top().first < index {
            return self.read_member(index, span);
        }
        let value = self.table.borrow().open[index].current.clone();
        self.table.borrow_mut().close();
        Ok(value.expect("every round computes a cycle's first member"))
    }

    fn open(&self, element: Element, span: Span) -> Outcome<usize> {
        let (table, memory) = (&mut *self.table.borrow_mut(), &self.interpreter.memory);
        let index = table.open.len();
        let has_from = matches!(self.interpreter.equation(element.0), Some(Equation { start: Start::From(_), .. }));
        table.entries.insert(element.clone(), Entry::Open(index));
        memory.push(&mut table.open, Open { element, span, previous: None, current: None, starting: false })?;
        memory.push(&mut table.components, Component { first: index, has_from, ..Component::default() })?;
        Ok(index)
    }

    /// Evaluates the right side of an open element for this round.
    fn compute(&self, index: usize) -> Outcome {
        let (def, arguments) = self.element(index);
        self.interpreter.memory.push(&mut self.table.borrow_mut().path, index)?;
        let domain = self.interpreter.equation(def).and_then(|equation| equation.domain.as_ref());
        if let Some(domain) = domain
            && !self.eval_at(index, domain)?.bool()
        {
            let cause = Cause::OutsideDomain { equation: self.interpreter.program[def].name.clone() };
            let values = export_arguments(self.interpreter.program, def, &arguments);
            return Err(Stop::undefined(cause, domain.span, values).within(self.first_read_of(index)));
        }
        let value = self.eval_at(index, &self.interpreter.program[def].body)?;
        let mut table = self.table.borrow_mut();
        table.path.pop();
        table.open[index].current = Some(value.clone());
        Ok(value)
    }

    fn eval_at(&self, index: usize, expr: &Expr) -> Outcome {
        let (def, arguments) = self.element(index);
        let env = self.scope.bind_all(&self.interpreter.program[def].params, &arguments);
        self.interpreter.eval(expr, &env).map_err(|stop| stop.within(self.first_read_of(index)))
    }

    /// What a member of the top component answers to the others.
    fn read_member(&self, index: usize, span: Span) -> Outcome {
        if let Some(start) = self.start(index) {
            return self.previous(index, start);
        }
        let table = self.table.borrow();
        if let Some(value) = &table.open[index].current {
            return Ok(value.clone());
        }
        let first = self.top().first;
        let mut since_a_start = table.path.iter().rev().take_while(|&&on| on >= first && self.start(on).is_none());
        if let Some(depth) = since_a_start.position(|&on| on == index) {
            let stop = self.cycle(CycleProblem::NoStart, &table.path[table.path.len() - 1 - depth..]);
            return Err(stop.within(self.read_of(index, span)));
        }
        drop(table);
        self.compute(index)
    }

    /// The start value of a member of the top component, if it has one there.
    fn start(&self, index: usize) -> Option<&Expr> {
        match &self.interpreter.equation(self.element(index).0)?.start {
            Start::From(start) => Some(start),
            Start::Default(start) if !self.top().has_from => Some(start),
            Start::Default(_) | Start::None => None,
        }
    }

    fn previous(&self, index: usize, start: &Expr) -> Outcome {
        if let Some(value) = &self.table.borrow().open[index].previous {
            return Ok(value.clone());
        }
        if std::mem::replace(&mut self.table.borrow_mut().open[index].starting, true) {
            return Err(self.cycle(CycleProblem::NoStart, &[index]));
        }
        let value = self.eval_at(index, start)?;
        let mut table = self.table.borrow_mut();
        let top = table.top();
        top.used_default |= !top.has_from;
        table.open[index].starting = false;
        table.open[index].previous = Some(value.clone());
        Ok(value)
    }

    /// Runs rounds of the cycle that begins at `first`, until it settles or proves to be part of an outer one.
    fn run_rounds(&self, first: usize) -> Outcome<()> {
        // Brent's method: a repetition comes back to the values that are saved after each power of two of rounds.
        let mut saved = Vec::new();
        loop {
            let (before, after) = self.finish_round(first)?;
            let component = self.top();
            if component.first < first || !component.must_restart && before == after {
                return Ok(());
            }
            if component.must_restart {
                saved.clear();
                self.restart(first);
                continue;
            }
            let (rounds, size) = (component.rounds + 1, self.table.borrow().open.len() - first);
            let limit = self.interpreter.max_rounds.unwrap_or(DEFAULT_MAX_ROUNDS.max(size as u64));
            if after == saved || rounds >= limit {
                let problem = if after == saved { CycleProblem::Repeats } else { CycleProblem::TooManyRounds(limit) };
                return Err(self
                    .cycle(problem, &Vec::from_iter(first..first + size))
                    .within(self.first_read_of(first)));
            }
            if rounds.is_power_of_two() {
                saved = after;
            }
            let mut table = self.table.borrow_mut();
            table.top().rounds = rounds;
            table.open[first..].iter_mut().for_each(|member| member.previous = member.current.take());
        }
    }

    /// Gives the values of the members that have a start value, before and after this round.
    fn finish_round(&self, first: usize) -> Outcome<(Vec<Datum>, Vec<Datum>)> {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for index in (first..).take_while(|&index| index < self.table.borrow().open.len()) {
            let needed = index == first || self.start(index).is_some();
            if needed && self.table.borrow().open[index].current.is_none() {
                self.compute(index)?;
            }
            if let Some(start) = self.start(index) {
                before.push(self.previous(index, start)?);
                after.extend(self.table.borrow().open[index].current.clone());
            }
        }
        Ok((before, after))
    }

    fn restart(&self, first: usize) {
        let table = &mut *self.table.borrow_mut();
        *table.top() = Component { used_default: false, rounds: 0, must_restart: false, ..*table.top() };
        for member in &mut table.open[first..] {
            (member.previous, member.current) = (None, None);
        }
    }

    fn cycle(&self, problem: CycleProblem, indices: &[usize]) -> Stop {
        let program = self.interpreter.program;
        let describe = |&index| {
            let (def, arguments) = self.element(index);
            let arguments = export_arguments(program, def, &arguments);
            Member { equation: program[def].name.clone(), span: program[def].span, arguments }
        };
        let members = indices.iter().take(Member::SHOWN).map(describe).collect();
        Stop::new(Fault::Cycle { problem, members, size: indices.len(), trace: Trace::default() })
    }

    fn read_of(&self, index: usize, span: Span) -> Step {
        let (def, arguments) = self.element(index);
        Step::Call(def, arguments.to_vec(), span)
    }

    fn first_read_of(&self, index: usize) -> Step {
        self.read_of(index, self.table.borrow().open[index].span)
    }

    fn element(&self, index: usize) -> (DefId, Rc<[Datum]>) {
        let (def, Key(arguments)) = self.table.borrow().open[index].element.clone();
        (def, arguments)
    }

    fn top(&self) -> Component {
        *self.table.borrow().components.last().expect("an open element lies in a component")
    }
}
