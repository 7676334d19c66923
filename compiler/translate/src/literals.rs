//! Written-out data, which is distributed as constants rather than built each time.

use crystal_core::{self as core, DefId, DefKind, Expr, ExprKind, Scalar, Var};
use crystal_machine::{Atom, Literal, LiteralId, LiteralLeaf, Op, Program, fold};
use crystal_value::Type;
use rustc_hash::FxHashMap;

use crate::expressions::field_leaves;
use crate::{Leaves, Translator};

type Data = Vec<LiteralLeaf>;

#[derive(Default)]
pub struct Literals {
    constants: FxHashMap<DefId, Option<Data>>,
    /// The variables that the expression being read has bound.
    variables: FxHashMap<Var, Data>,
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

fn add(program: &mut Program, literal: Literal) -> LiteralId {
    program.literals.push(literal);
    LiteralId(program.literals.len() as u32 - 1)
}

impl Translator<'_> {
    pub(crate) fn literal_constant(&mut self, def: DefId) -> Option<Leaves> {
        let data = self.literals.constant(self.core, &mut self.builder.program, def)?.clone();
        Some(self.distribute(data))
    }

    pub(crate) fn literal(&mut self, expr: &Expr) -> Option<Leaves> {
        let mut data = Vec::new();
        self.literals.read(self.core, &mut self.builder.program, expr, &mut data)?;
        Some(self.distribute(data))
    }

    /// An empty tuple or set.
    pub(crate) fn empty(&mut self, ty: &Type) -> Atom {
        let element = ty.element().cloned().unwrap_or(Type::Never);
        let literal = add(&mut self.builder.program, Literal { element, length: 0, leaves: Vec::new() });
        self.builder.leaf(Op::Literal(literal), ty.clone()).into()
    }

    fn distribute(&mut self, data: Data) -> Leaves {
        let leaf = |leaf| match leaf {
            LiteralLeaf::Scalar(scalar) => Atom::Scalar(scalar),
            LiteralLeaf::Tuple(literal) => {
                let ty = Type::tuple(self.builder.program[literal].element.clone());
                self.builder.leaf(Op::Literal(literal), ty).into()
            }
        };
        data.into_iter().map(leaf).collect()
    }
}
