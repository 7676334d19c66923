//! The size of a union, intersection or difference follows from a count of the common elements, with no set built.

use crystal_core::{Builtin, Comparison, Expr, ExprKind, Prim};
use crystal_machine::{Atom, Builder, Collective, Op, Proc, ProcId};
use crystal_value::Type;

use crate::Translator;
use crate::expressions::sequence;

/// If one set is this many times as large as the other, the runtime searches it rather than walk along it.
const SKEW: i64 = 16;

/// The operator and operands of an operation on two sets of ints or chars.
pub fn set_operation(expr: &Expr) -> Option<(Builtin, &[Expr])> {
    let ExprKind::Builtin(operator @ (Builtin::Union | Builtin::Intersect | Builtin::Minus), sets) = &expr.kind else {
        return None;
    };
    let is_plain =
        matches!(expr.ty.element(), Some(Type::Int | Type::Char)) && sets.iter().all(|set| set.ty == expr.ty);
    is_plain.then_some((*operator, sets))
}

impl<'a> Translator<'a> {
    pub(crate) fn size_of_sets(&mut self, operator: Builtin, sets: &'a [Expr]) -> Option<Atom> {
        let args = self.operands(sets)?.concat();
        let [a, b] = [0, 1].map(|side| self.size(sequence(&args[side..])));
        // As a call, one count serves both the union and the intersection of two sets.
        let proc = self.counter_of_common(&sets[0].ty);
        let common = self.builder.leaf(Op::Call { proc, args }, Type::Int).into();
        let only_a = self.builder.compute_total(Prim::Subtract, &[a, common]);
        Some(match operator {
            Builtin::Intersect => common,
            Builtin::Minus => only_a,
            _ => self.builder.compute_total(Prim::Add, &[only_a, b]),
        })
    }

    /// A procedure that walks along two sets in step, with no branch but that of its loop.
    fn counter_of_common(&mut self, set: &Type) -> ProcId {
        if let Some(&proc) = self.counters.get(set) {
            return proc;
        }
        let builder = &mut self.builder;
        let params = builder.value_regs([set.clone(), set.clone()]);
        builder.begin_proc();
        let sizes = [0, 1].map(|side| builder.size(params[side]));
        let both_inside = |builder: &mut Builder, at: &[Atom]| {
            let inside = [0, 1].map(|side| builder.compare(at[side], Comparison::Less, sizes[side]));
            builder.compute(Prim::And, &inside)
        };
        let initial = vec![0.into(); 3];
        let alike = [0, 1].map(|side| {
            let limit = builder.compute(Prim::Multiply, &[sizes[side], SKEW.into()]);
            builder.compare(sizes[1 - side], Comparison::Less, limit)
        });
        let alike = builder.compute(Prim::And, &alike);
        let then = builder.block(|builder| {
            let state = builder.value_regs([Type::Int, Type::Int, Type::Int]);
            let body = builder.block(|builder| {
                let [a, b] = [0, 1].map(|side| builder.fetch(params[side], state[side].into())[0]);
                let advances = [Comparison::LessEqual, Comparison::GreaterEqual, Comparison::Equal];
                let advance = |(&count, comparison)| {
                    let holds = builder.compare(a, comparison, b);
                    let step = builder.compute(Prim::ToInt, &[holds]);
                    builder.compute_total(Prim::Add, &[Atom::Reg(count), step])
                };
                let next: Vec<_> = state.iter().zip(advances).map(advance).collect();
                [vec![both_inside(builder, &next)], next].concat()
            });
            let ints = Type::record([Type::Int, Type::Int, Type::Int]);
            builder.value(Op::Iterate { axis: None, state, initial, body }, &ints).split_off(2)
        });
        let otherwise = builder.block(|builder| {
            let sets = params.iter().map(|&set| set.into()).collect();
            let common = builder.leaf(Op::Collective(Collective::Intersect, sets), set.clone());
            vec![builder.size(common)]
        });
        let results = builder.branch(alike, then, otherwise);
        let body = builder.end(results);
        let proc = builder.program.new_proc(Proc { name: "common".into(), params, captures: Vec::new(), body });
        self.counters.insert(set.clone(), proc);
        proc
    }
}
