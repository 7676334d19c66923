//! The operands and results that each step must have.

use crystal_core::{Elementary, Prim};
use crystal_value::Type;

use super::{Checked, Verifier};
use crate::text::list;
use crate::*;

const INT: Kind = Kind::Value(Type::Int);
const BOOL: Kind = Kind::Value(Type::Bool);

fn leaves<'a>(types: impl IntoIterator<Item = &'a Type>) -> Vec<Kind> {
    types.into_iter().flat_map(Type::leaves).map(Kind::Value).collect()
}

fn ints(count: usize) -> Vec<Kind> {
    vec![INT; count]
}

fn int_tuples(count: usize) -> Vec<Kind> {
    vec![Kind::Value(Type::tuple(Type::Int)); count]
}

fn require(holds: bool, fault: &str) -> Checked {
    if holds { Ok(()) } else { Err(fault.into()) }
}

/// Whether a leaf lies in memory as the wanted one does. A set is also a tuple, and a tuple of elements that cannot
/// exist is empty, so it is a tuple of any.
fn fits(given: &Type, wanted: &Type) -> bool {
    match (given, wanted) {
        (Type::Tuple(given) | Type::Set(given), Type::Tuple(wanted)) | (Type::Set(given), Type::Set(wanted)) => {
            let (given_leaves, wanted_leaves) = (given.leaves(), wanted.leaves());
            is_void(given)
                || given_leaves.len() == wanted_leaves.len()
                    && given_leaves.iter().zip(&wanted_leaves).all(|(given, wanted)| fits(given, wanted))
        }
        _ => given == wanted,
    }
}

fn is_void(ty: &Type) -> bool {
    match ty {
        Type::Record(fields) => fields.iter().any(is_void),
        ty => *ty == Type::Never,
    }
}

/// Whether an operation takes this many operands of this type.
fn applies(prim: Prim, count: usize, ty: &Type) -> bool {
    use Prim::*;
    use Type::{Bool, Char, Float, Int};
    match (prim, count, ty) {
        (Elementary(function), _, Float) => count == 1 + usize::from(function == self::Elementary::Atan2),
        (Add | Subtract | Multiply | Mod | Power, 2, Int | Float)
        | (Negate | Abs, 1, Int | Float)
        | (Divide, 2, Float)
        | (Div, 2, Int)
        | (MultiplyMod | PowerMod, 3, Int)
        | (Min | Max | Compare(_), 2, Bool | Int | Float | Char)
        | (Not, 1, Bool)
        | (And | Or | Xor, 2, Bool | Int)
        | (Popcount | Log | ToFloat | Chr, 1, Int)
        | (Floor | Ceil | Round, 1, Float)
        | (ToInt, 1, Bool | Char)
        | (Random, _, Int) => true,
        _ => false,
    }
}

impl Verifier<'_> {
    /// Checks all but the steps inside its blocks.
    pub(super) fn kinds(&self, step: &Step) -> Checked {
        for axis in step.op.axes() {
            self.expect("an axis", &[axis.index.into(), axis.low.value, axis.high.value], &ints(3))?;
        }
        let results = self.of(&step.results);
        let given = match &step.op {
            Op::Compute { prim, args, .. } => vec![self.compute(*prim, args)?],
            Op::Select(condition, then, otherwise) => {
                let wanted = [&[BOOL], &results[..], &results].concat();
                return self.expect("the operands", &[*condition, *then, *otherwise], &wanted);
            }
            Op::Check { condition, failure } => {
                self.expect("the condition", &[*condition], &[BOOL])?;
                self.failure(failure).map(|()| Vec::new())?
            }
            Op::Fail(failure) => return self.failure(failure),
            Op::If { condition, then, otherwise } => {
                self.expect("the condition", &[*condition], &[BOOL])?;
                self.expect("the second branch", &otherwise.results, &results)?;
                self.of(&then.results)
            }
            Op::Trace { values, body, .. } => self.shown(values).map(|()| self.of(&body.results))?,
            Op::Call { proc, args } => {
                self.expect("the arguments", args, &self.of(&self.program[*proc].params))?;
                self.of(&self.program[*proc].body.results)
            }
            Op::Size(source) => self.element(*source).map(|_| ints(1))?,
            Op::Fetch { source, index, .. } => {
                self.expect("the index", &[*index], &[INT])?;
                self.element(*source)?
            }
            Op::Literal(literal) => return self.literal(&self.program[*literal], &step.results),
            Op::Collective(collective, args) => return self.collective(collective, args, &step.results),
            Op::Map { space, body } => return self.map(space, body, &step.results),
            Op::Forall { body, .. } => self.expect("the body", &body.results, &[]).map(|()| Vec::new())?,
            Op::Collect { collector, body, .. } => return self.collect(collector, body, &step.results),
            Op::Send { port, values } => {
                let (_, wanted) = self.ports.iter().find(|(open, _)| open == port).ok_or("the port is not open")?;
                self.expect("the message", values, wanted).map(|()| Vec::new())?
            }
            Op::Scan { source, merge } => {
                self.merge(merge, &self.element(*source)?)?;
                vec![Kind::Value(Type::tuple(
                    self.program.ty((*source).into()).element().cloned().unwrap_or(Type::Never),
                ))]
            }
            Op::Iterate { state, initial, body, .. } => {
                let state = self.of(state);
                self.expect("the initial state", initial, &state)?;
                self.expect("the body", &body.results, &[&[BOOL], &state[..]].concat())?;
                state
            }
            Op::Open => return self.open(&results),
            Op::Force(slot) => match self.program[*slot].kind {
                Kind::Lazy(proc) => self.of(&self.program[proc].body.results),
                _ => return Err("the operand is not a lazy constant".into()),
            },
            Op::Read { slot, equation, index } => {
                let Kind::System(system) = self.program[*slot].kind else {
                    return Err("the slot is no system's".into());
                };
                let equation = self.program[system].equations.get(*equation).ok_or("there is no such equation")?;
                self.expect("the index", index, &leaves(&equation.params))?;
                leaves([&equation.result])
            }
            Op::Allocate { low, high, window, .. } => {
                let table = self.table(*step.results.first().ok_or("there is no result")?)?;
                require(table.windowed == window.is_some(), "the table and its allocation disagree about a window")?;
                require(table.leaves.iter().all(Type::is_scalar), "a table's cells hold only scalars")?;
                self.expect("the window", window.as_slice(), &ints(window.iter().len()))?;
                [low, high].into_iter().try_for_each(|ends| self.expect("the ends", ends, &ints(table.rank)))?;
                results[..1].to_vec()
            }
            Op::Get { table, index, .. } => self.cell(*table, index)?,
            Op::Row { table, index, length } => {
                self.expect("the length", &[*length], &ints(1))?;
                self.agree("the cells", &self.cell(*table, index)?, &self.only_element(&step.results)?)?;
                results.clone()
            }
            Op::Put { table, index, values } => {
                self.expect("the cell", values, &self.cell(*table, index)?).map(|()| Vec::new())?
            }
            Op::Wavefront(wavefront) => self.wavefront(wavefront).map(|()| Vec::new())?,
        };
        self.agree("the results", &given, &results)
    }

    /// `main` takes the inputs and gives the outputs.
    pub(super) fn interface(&self) -> Checked {
        let main = &self.program[self.program.main];
        self.agree("the inputs", &leaves(&self.program.inputs), &self.of(&main.params))?;
        self.expect("the outputs", &main.body.results, &leaves(&self.program.outputs))
    }

    /// The kinds of a message to a `Collect` that has been checked, if it takes any.
    pub(super) fn sent_to(&self, collector: &Collector, step: &Step) -> Option<Vec<Kind>> {
        match collector {
            Collector::Pack => self.only_element(&step.results).ok(),
            Collector::Merge { .. } => Some(self.of(&step.results[1..])),
            Collector::Beta { .. } => Some([ints(1), self.only_element(&step.results).ok()?].concat()),
            Collector::Sweep(_) => None,
        }
    }

    fn compute(&self, prim: Prim, args: &[Atom]) -> Checked<Kind> {
        if let Some(&remote) = args.iter().find(|&&arg| !self.program.ty(arg).is_scalar()) {
            let name = self.program.name(remote);
            return Err(format!(
                "a local computation reads {name}, which is on other processors, with no communication"
            ));
        }
        let ty = self.program.ty(*args.first().ok_or("there are no operands")?);
        self.expect("the operands", args, &vec![Kind::Value(ty.clone()); args.len()])?;
        require(applies(prim, args.len(), &ty), "the operation does not apply to these operands")?;
        Ok(Kind::Value(prim.result_type(&ty)))
    }

    fn literal(&self, literal: &Literal, results: &[Reg]) -> Checked {
        let row = leaves([&literal.element]);
        require(literal.leaves.len() == literal.length * row.len(), "the literal has the wrong number of leaves")?;
        if literal.length == 0 { self.only_element(results).map(drop) } else { self.gives_tuple_of(&row, results) }
    }

    fn collective(&self, collective: &Collective, args: &[Atom], results: &[Reg]) -> Checked {
        use Collective::*;
        let kinds = self.of(results);
        if let Make(count) = collective {
            return self.expect("the elements", args, &vec![self.only_element(results)?; *count].concat());
        }
        let &first = args.first().ok_or("there are no operands")?;
        let (whole, element) = (self.program.kind(first), self.element(first)?);
        let (operands, given) = match collective {
            Concat => (vec![kinds; args.len().max(2)].concat(), None),
            Union | Intersect | Minus => ([&kinds[..], &kinds].concat(), None),
            Update => ([kinds, ints(1), self.only_element(results)?].concat(), None),
            Slice => ([vec![whole], ints(2)].concat(), self.gives_tuple_of(&element, results).map(|()| None)?),
            Make(_) | ToSet | Sorted => (vec![whole], self.gives_tuple_of(&element, results).map(|()| None)?),
            Compare(_) => (vec![whole; 2], Some(vec![BOOL])),
            Order => (vec![whole; 2], Some(ints(1))),
            Member => ([vec![whole], element].concat(), Some(vec![BOOL])),
            Group => (vec![whole], Some(int_tuples(2))),
            Buckets => ([int_tuples(1), ints(2)].concat(), Some(int_tuples(2))),
            Bits => (leaves([&Type::tuple(Type::Bool)]), Some(int_tuples(1))),
            Closure { .. } => {
                let [words, bools] = [Type::Int, Type::Bool].map(|ty| Kind::Value(Type::tuple(Type::tuple(ty))));
                ([vec![words; 3], ints(1)].concat(), Some(vec![bools]))
            }
            GroupNumbers => (int_tuples(2), Some(int_tuples(1))),
        };
        self.expect("the operands", args, &operands)?;
        given.map_or(Ok(()), |given| self.agree("the results", &given, &self.of(results)))
    }

    fn map(&self, space: &[Axis], body: &Block, results: &[Reg]) -> Checked {
        require(!space.is_empty(), "the space has no axes")?;
        let mut cell = self.of(results);
        for _ in space {
            cell = match &cell[..] {
                [Kind::Value(Type::Tuple(element) | Type::Set(element))] => leaves([&**element]),
                _ => return Err("the result is not nested once for each axis".into()),
            };
        }
        self.expect("the body", &body.results, &cell)
    }

    fn collect(&self, collector: &Collector, body: &Block, results: &[Reg]) -> Checked {
        match collector {
            Collector::Sweep(_) => return self.expect("the body", &body.results, &self.of(results)),
            Collector::Pack => self.only_element(results).map(drop)?,
            Collector::Merge { merge, .. } => {
                let (&any, merged) = results.split_first().ok_or("there is no result")?;
                self.expect("the first result", &[any], &[BOOL])?;
                self.merge(merge, &self.of(merged))?;
            }
            Collector::Beta { count, prims } => {
                self.expect("the number of keys", &[*count], &[INT])?;
                self.leafwise(prims, &self.only_element(results)?)?;
            }
        }
        self.expect("the body", &body.results, &[])
    }

    fn merge(&self, merge: &Merge, value: &[Kind]) -> Checked {
        match merge {
            Merge::Leafwise(prims) => self.leafwise(prims, value),
            Merge::Function { left, right, body, .. } => {
                [left, right].into_iter().try_for_each(|side| self.agree("an operand", value, &self.of(side)))?;
                self.expect("the merge function", &body.results, &self.of(left))
            }
        }
    }

    fn leafwise(&self, prims: &[Prim], value: &[Kind]) -> Checked {
        use Prim::*;
        let merges = |(&prim, kind): (&Prim, &Kind)| matches!((prim, kind), (Add | Multiply | Min | Max | And | Or | Xor, Kind::Value(ty)) if applies(prim, 2, ty));
        require(
            prims.len() == value.len() && prims.iter().zip(value).all(merges),
            "the operators do not fit the leaves",
        )
    }

    fn open(&self, results: &[Kind]) -> Checked {
        match *results {
            [Kind::Lazy(proc)] => self.expect("the parameters", &self.program[proc].params, &[]),
            [Kind::System(system)] => self.program[system].equations.iter().try_for_each(|it| self.equation(it)),
            _ => Err("the result is not one slot".into()),
        }
    }

    fn equation(&self, equation: &Equation) -> Checked {
        let signature = |proc: ProcId, params: &[Kind], results: &[Kind]| {
            let name = self.program.proc_name(proc);
            self.agree(&format!("the parameters of {name}"), params, &self.of(&self.program[proc].params))?;
            self.expect(&format!("the results of {name}"), &self.program[proc].body.results, results)
        };
        let (index, element) = (leaves(&equation.params), leaves([&equation.result]));
        signature(equation.element, &index, &element)?;
        equation.start.map_or(Ok(()), |(_, start)| signature(start, &index, &element))?;
        equation.bounds.map_or(Ok(()), |bounds| signature(bounds, &[], &ints(2 * index.len())))
    }

    fn wavefront(&self, wavefront: &Wavefront) -> Checked {
        if let Some(systolic) = &wavefront.systolic {
            self.expect("the number of kept rows", &[systolic.kept_rows], &[INT])?;
            for &table in &systolic.tables {
                require(self.table(table)?.rank == 2, "a systolic table has just the wavefront's two axes")?;
            }
        }
        self.expect("the body", &wavefront.body.results, &[])
    }

    fn failure(&self, failure: &Failure) -> Checked {
        match failure {
            Failure::Undefined(_, values) => self.shown(values),
            Failure::Replay(Replay::Keep(_, steps)) => self.expect("the number of steps", &[*steps], &[INT]),
            Failure::Replay(_) => Ok(()),
        }
    }

    fn shown(&self, values: &[Shown]) -> Checked {
        values.iter().try_for_each(|value| self.expect("a shown value", &value.leaves, &leaves([&value.ty])))
    }

    fn table(&self, reg: Reg) -> Checked<&Table> {
        let Kind::Table(table) = self.program[reg].kind else {
            return Err(format!("{} is not a table", self.program.name(reg)));
        };
        Ok(&self.program[table])
    }

    fn cell(&self, table: Reg, index: &[Atom]) -> Checked<Vec<Kind>> {
        let table = self.table(table)?;
        self.expect("the index", index, &ints(table.rank)).map(|()| leaves(&table.leaves))
    }

    fn element(&self, source: impl Into<Atom> + Copy) -> Checked<Vec<Kind>> {
        let element = self.program.ty(source.into()).element().map(|element| leaves([element]));
        element.ok_or_else(|| format!("{} is not a tuple or set", self.program.name(source)))
    }

    fn only_element(&self, results: &[Reg]) -> Checked<Vec<Kind>> {
        let &[result] = results else { return Err("the result is not one tuple or set".into()) };
        self.element(result)
    }

    fn gives_tuple_of(&self, element: &[Kind], results: &[Reg]) -> Checked {
        self.agree("the elements", element, &self.only_element(results)?)
    }

    fn of(&self, atoms: &[impl Into<Atom> + Copy]) -> Vec<Kind> {
        atoms.iter().map(|&atom| self.program.kind(atom.into())).collect()
    }

    fn expect(&self, what: &str, atoms: &[impl Into<Atom> + Copy], wanted: &[Kind]) -> Checked {
        self.agree(what, &self.of(atoms), wanted)
    }

    fn agree(&self, what: &str, given: &[Kind], wanted: &[Kind]) -> Checked {
        let agrees = |pair: (&Kind, &Kind)| match pair {
            (Kind::Value(given), Kind::Value(wanted)) => fits(given, wanted),
            (given, wanted) => given == wanted,
        };
        if given.len() == wanted.len() && given.iter().zip(wanted).all(agrees) {
            return Ok(());
        }
        let [given, wanted] = [given, wanted].map(|kinds| list(kinds.iter().map(|kind| self.program.kind_name(kind))));
        Err(format!("{what}: ({given}) where ({wanted}) is wanted"))
    }
}
