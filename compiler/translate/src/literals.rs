//! Written-out data, which is distributed as constants rather than built each time.

use std::collections::BTreeMap;

use crystal_core::{self as core, Builtin, Comparison, DefId, DefKind, Expr, ExprKind, Scalar, Var};
use crystal_machine::{Atom, Collective, Literal, LiteralId, LiteralLeaf, Op, Program, Reg, fold};
use crystal_value::Type;
use rustc_hash::FxHashMap;

use crate::expressions::field_leaves;
use crate::{Leaves, Translator};

/// A computed index picks among this many elements that are still in registers, rather than from their tuple.
const SELECTED: usize = 4;

type Data = Vec<LiteralLeaf>;

#[derive(Default)]
pub struct Literals {
    constants: FxHashMap<DefId, Option<Data>>,
    /// The variables that the expression being read has bound.
    variables: FxHashMap<Var, Data>,
    /// What is known of the tuples and sets in some registers.
    written: FxHashMap<Reg, Written>,
}

enum Written {
    Literal(LiteralId),
    Made { length: usize, leaves: Leaves },
    Sized(Atom),
}

impl Literals {
    /// Appends the leaves of an expression that is made of literals alone.
    fn read(&mut self, core: &core::Program, program: &mut Program, expr: &Expr, data: &mut Data) -> Option<()> {
        let mut read = |this: &mut Self, parts: &[Expr]| {
            let mut data = Vec::new();
            parts.iter().try_for_each(|part| this.read(core, program, part, &mut data)).map(|()| data)
        };
        match &expr.kind {
            ExprKind::Scalar(scalar) => data.push(LiteralLeaf::Scalar(*scalar)),
            ExprKind::Var(var) => data.extend(self.variables.get(var)?),
            ExprKind::Prim(prim, args) => {
                let scalar = |leaf| if let LiteralLeaf::Scalar(scalar) = leaf { Some(scalar) } else { None };
                let operands: Option<Vec<Scalar>> = read(self, args)?.into_iter().map(scalar).collect();
                data.push(LiteralLeaf::Scalar(fold(*prim, &operands?)?));
            }
            ExprKind::Record(fields) => data.extend(read(self, fields)?),
            ExprKind::Field(record, position) => {
                data.extend(&read(self, std::slice::from_ref(record))?[field_leaves(&record.ty, *position)]);
            }
            ExprKind::Tuple(elements) => {
                let leaves = read(self, elements)?;
                let literal = Literal { element: expr.ty.element()?.clone(), length: elements.len(), leaves };
                data.push(LiteralLeaf::Tuple(add(program, literal)));
            }
            ExprKind::Builtin(Builtin::ToSet, tuple) => {
                let [LiteralLeaf::Tuple(tuple)] = read(self, tuple)?[..] else { return None };
                let set = to_set(&program[tuple])?;
                data.push(LiteralLeaf::Tuple(add(program, set)));
            }
            ExprKind::Let(var, value, body) => {
                let value = read(self, std::slice::from_ref(value))?;
                self.variables.insert(*var, value);
                let found = self.read(core, program, body, data);
                self.variables.remove(var);
                found?;
            }
            ExprKind::Call(def, _) => data.extend(self.constant(core, program, *def)?),
            _ => return None,
        }
        Some(())
    }

    fn constant(&mut self, core: &core::Program, program: &mut Program, def: DefId) -> Option<&Data> {
        if !matches!(core[def].kind, DefKind::Constant) || core[def].anchor.is_some() {
            return None;
        }
        if !self.constants.contains_key(&def) {
            let mut data = Vec::new();
            let found = self.read(core, program, &core[def].body, &mut data);
            self.constants.insert(def, found.map(|()| data));
        }
        self.constants[&def].as_ref()
    }
}

/// The distinct elements in ascending order, if they are made of ints, bools and chars.
fn to_set(tuple: &Literal) -> Option<Literal> {
    let rank = |leaf: &LiteralLeaf| match *leaf {
        LiteralLeaf::Scalar(Scalar::Int(value)) => Some(value),
        LiteralLeaf::Scalar(Scalar::Bool(value)) => Some(value.into()),
        LiteralLeaf::Scalar(Scalar::Char(value)) => Some(u32::from(value).into()),
        _ => None,
    };
    let width = Some(tuple.element.leaves().len()).filter(|&width| width > 0)?;
    let keyed =
        tuple.leaves.chunks(width).map(|element| Some((element.iter().map(rank).collect::<Option<_>>()?, element)));
    let distinct: BTreeMap<Vec<_>, _> = keyed.collect::<Option<_>>()?;
    let (length, leaves) = (distinct.len(), distinct.into_values().flatten().copied().collect());
    Some(Literal { element: tuple.element.clone(), length, leaves })
}

fn add(program: &mut Program, literal: Literal) -> LiteralId {
    program.literals.push(literal);
    LiteralId(program.literals.len() as u32 - 1)
}

impl Translator<'_> {
    pub(crate) fn literal_constant(&mut self, def: DefId) -> Option<Leaves> {
        let data = self.literals.constant(self.core, &mut self.builder.program, def)?.clone();
        Some(self.distribute(data, &self.core[def].body.ty))
    }

    pub(crate) fn literal(&mut self, expr: &Expr) -> Option<Leaves> {
        let mut data = Vec::new();
        self.literals.read(self.core, &mut self.builder.program, expr, &mut data)?;
        Some(self.distribute(data, &expr.ty))
    }

    /// An empty tuple or set.
    pub(crate) fn empty(&mut self, ty: &Type) -> Atom {
        let element = ty.element().cloned().unwrap_or(Type::Never);
        let literal = add(&mut self.builder.program, Literal { element, length: 0, leaves: Vec::new() });
        self.builder.leaf(Op::Literal(literal), ty.clone()).into()
    }

    fn distribute(&mut self, data: Data, ty: &Type) -> Leaves {
        let leaf = |(leaf, ty)| match leaf {
            LiteralLeaf::Scalar(scalar) => Atom::Scalar(scalar),
            LiteralLeaf::Tuple(literal) => {
                let tuple = self.builder.leaf(Op::Literal(literal), ty);
                self.literals.written.insert(tuple, Written::Literal(literal));
                tuple.into()
            }
        };
        data.into_iter().zip(ty.leaves()).map(leaf).collect()
    }

    /// The tuple of `length` elements with these leaves.
    pub(crate) fn make(&mut self, length: usize, leaves: Leaves, ty: &Type) -> Atom {
        let tuple = self.builder.leaf(Op::Collective(Collective::Make(length), leaves.clone()), ty.clone());
        self.literals.written.insert(tuple, Written::Made { length, leaves });
        tuple.into()
    }

    pub(crate) fn know_size(&mut self, tuple: Reg, size: Atom) {
        self.literals.written.insert(tuple, Written::Sized(size));
    }

    pub(crate) fn size(&mut self, tuple: Reg) -> Atom {
        match self.literals.written.get(&tuple) {
            Some(&Written::Literal(literal)) => (self.builder.program[literal].length as i64).into(),
            Some(&Written::Made { length, .. }) => (length as i64).into(),
            Some(&Written::Sized(size)) => size,
            None => self.builder.size(tuple),
        }
    }

    /// An element whose index has been checked. One that was written out is not read back from memory.
    pub(crate) fn fetch(&mut self, tuple: Reg, index: Atom) -> Leaves {
        let element = self.builder.program.ty(tuple.into()).element().cloned().unwrap_or(Type::Never);
        let width = element.leaves().len();
        let position = index.int().and_then(|position| usize::try_from(position).ok());
        match (self.literals.written.get(&tuple), position) {
            (Some(&Written::Literal(literal)), Some(position)) if position < self.builder.program[literal].length => {
                self.distribute(self.builder.program[literal].leaves[position * width..][..width].to_vec(), &element)
            }
            (Some(Written::Made { length, leaves }), Some(position)) if position < *length => {
                leaves[position * width..][..width].to_vec()
            }
            (Some(Written::Made { length: 1..=SELECTED, leaves }), None)
                if width > 0 && element.leaves().iter().all(|leaf| leaf.element().is_none()) =>
            {
                let builder = &mut self.builder;
                (1..).zip(leaves.chunks(width).skip(1)).fold(leaves[..width].to_vec(), |chosen, (position, next)| {
                    let here = builder.compare(index, Comparison::Equal, position.into());
                    next.iter().zip(chosen).map(|(&next, chosen)| builder.select(here, next, chosen)).collect()
                })
            }
            _ => self.builder.fetch(tuple, index),
        }
    }
}
