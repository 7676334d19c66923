//! Generators with a few turns, known beforehand, are unrolled, so that a reduction or search over them is plain
//! arithmetic and the mapping sees each neighbour as a shift.
//!
//! ```text
//! \+ [u(i + d) | -1 <= d <= 1 : d != 0]     ->     u(i - 1) + u(i + 1)
//! ```
//!
//! The fold is from the left. A partial int sum may overflow where the total fits, so a traced program keeps its loops.

use crystal_core::{self as core, Builtin, Comparison, DefKind, Expr, ExprKind, Fold, Generator, Prim, Scalar, Var};
use crystal_machine::{Atom, Merge, fold};
use crystal_value::Type;

use crate::expressions::sequence;
use crate::{Leaves, Translator};

/// Enough for the neighbourhood of a cell in three dimensions.
const FEW: usize = 27;

/// Takes the state before one binding of the generators to the state after it.
type Turn<'t, 'a> = &'t mut dyn FnMut(&mut Translator<'a>, Leaves) -> Leaves;

/// An int as a variable, or nothing, plus a constant.
pub fn offset(program: &core::Program, expr: &Expr) -> Option<(Option<Var>, i64)> {
    match &expr.kind {
        ExprKind::Scalar(Scalar::Int(value)) => Some((None, *value)),
        ExprKind::Var(var) => Some((Some(*var), 0)),
        ExprKind::Call(def, _) if matches!(program[*def].kind, DefKind::Constant) => match program[*def].body.kind {
            ExprKind::Scalar(_) => offset(program, &program[*def].body),
            _ => None,
        },
        ExprKind::Prim(prim, args) => {
            let parts: Vec<_> = args.iter().map(|arg| offset(program, arg)).collect::<Option<_>>()?;
            let base = match (prim, &parts[..]) {
                (Prim::Add | Prim::Subtract, &[(base, _), (None, _)]) | (Prim::Add, &[(None, _), (base, _)]) => base,
                _ if parts.iter().all(|(base, _)| base.is_none()) => None,
                _ => return None,
            };
            let constants: Vec<_> = parts.iter().map(|&(_, constant)| Scalar::Int(constant)).collect();
            Some((base, Atom::Scalar(fold(*prim, &constants)?).int()?))
        }
        _ => None,
    }
}

/// The ints of a short range, as a variable or nothing plus each of these offsets.
fn short_range(program: &core::Program, low: &core::End, high: &core::End) -> Option<(Option<Var>, Vec<i64>)> {
    let ((base, first), (other, last)) = (offset(program, &low.value)?, offset(program, &high.value)?);
    let offsets = first.checked_add(low.strict.into())?..=last.checked_sub(high.strict.into())?;
    let offsets: Vec<_> = offsets.take(FEW + 1).collect();
    (base == other && offsets.len() <= FEW).then_some((base, offsets))
}

/// The greatest size of a tuple or set that is written out.
pub fn written_size<'e>(program: &'e core::Program, mut expr: &'e Expr) -> Option<usize> {
    let mut looked_up = false;
    loop {
        expr = match &expr.kind {
            ExprKind::Tuple(elements) => return Some(elements.len()).filter(|size| (1..=FEW).contains(size)),
            ExprKind::Builtin(Builtin::ToSet, operands) => &operands[0],
            ExprKind::Let(_, _, body) => body,
            ExprKind::Call(def, _) if matches!(program[*def].kind, DefKind::Constant) && !looked_up => {
                looked_up = true;
                &program[*def].body
            }
            _ => return None,
        };
    }
}

/// The greatest number of bindings that some generators make, if it is known and small.
pub fn turns(program: &core::Program, generators: &[Generator]) -> Option<usize> {
    generators.iter().try_fold(1, |turns, generator| {
        let own = match generator {
            Generator::Range { low, high, .. } => short_range(program, low, high.as_ref()?)?.1.len(),
            Generator::Each(_, source) => written_size(program, source)?,
            Generator::Let(..) | Generator::Filter(_) => 1,
        };
        Some(turns * own).filter(|turns| (1..=FEW).contains(turns))
    })
}

impl<'a> Translator<'a> {
    /// Whether to unroll a reduction or search. One that runs only once is not worth the code.
    pub(crate) fn unrolls(&self, expr: &Expr) -> bool {
        !self.options.traced && self.scopes.is_repeated() && self.summary.is_unrolled(expr)
    }

    /// Whether there are any elements, and then their fold.
    pub(crate) fn unrolled_fold(&mut self, fold: &'a Fold, merge: &Merge, operand: &'a Expr) -> (Atom, Leaves) {
        let ty = &self.core[fold.left].ty;
        let leaves = ty.leaves();
        let start: Leaves = match merge {
            Merge::Leafwise(prims) => {
                prims.iter().zip(&leaves).map(|(prim, leaf)| Atom::Scalar(prim.identity(leaf))).collect()
            }
            Merge::Function { .. } => self.blanks(ty),
        };
        let take = |this: &mut Self, state: Leaves, value: Leaves| {
            let has_identity = matches!(merge, Merge::Leafwise(_)) && state[0].bool().is_none();
            let merged = this.branch(if has_identity { true.into() } else { state[0] }, |this, any| {
                if !any {
                    return value.clone();
                }
                this.scopes.bind(fold.left, state[1..].to_vec());
                this.scopes.bind(fold.right, value.clone());
                this.certain_as(&fold.body, ty)
            });
            [vec![true.into()], merged].concat()
        };
        let start = [vec![false.into()], start].concat();
        let mut state = match &operand.kind {
            ExprKind::Comprehension(generators, element) => {
                self.unroll(generators, start, false, &mut |this, state| {
                    let value = this.certain_as(element, ty);
                    take(this, state, value)
                })
            }
            _ => self.each_written(operand, start, &mut |this, state, value| take(this, state, value)),
        };
        (state.remove(0), state)
    }

    /// Runs `turn` for each binding. If it `stops`, it does so only while the first leaf of the state is true.
    pub(crate) fn unroll(
        &mut self,
        generators: &'a [Generator],
        state: Leaves,
        stops: bool,
        turn: Turn<'_, 'a>,
    ) -> Leaves {
        self.naming(generators, |this, generators| {
            let Some((first, rest)) = generators.split_first() else { return turn(this, state) };
            let mut go_on = |this: &mut Self, holds: Atom, state: Leaves, binding: Option<(Var, Leaves)>| {
                this.branch(holds, |this, holds| {
                    if !holds {
                        return state.clone();
                    }
                    binding.iter().for_each(|(var, value)| this.scopes.bind(*var, value.clone()));
                    let mut state = state.clone();
                    if stops {
                        state[0] = true.into();
                    }
                    this.unroll(rest, state, stops, turn)
                })
            };
            let running = |state: &Leaves| if stops { state[0] } else { true.into() };
            match first {
                Generator::Filter(condition) => {
                    let holds = this.certain_as(condition, &Type::Bool)[0];
                    go_on(this, holds, state, None)
                }
                Generator::Each(var, source) => this.each_written(source, state, &mut |this, state, value| {
                    go_on(this, running(&state), state, Some((*var, value)))
                }),
                Generator::Range { index, low, high: Some(high), down } => {
                    // The ends may overflow.
                    this.walk(first);
                    let (base, mut offsets) = short_range(this.core, low, high).expect("the range is short");
                    let base = base.map_or(0.into(), |base| this.scopes.value(base)[0]);
                    if *down {
                        offsets.reverse();
                    }
                    offsets.into_iter().fold(state, |state, offset| {
                        let value = this.builder.compute(Prim::Add, &[base, offset.into()]);
                        go_on(this, running(&state), state, Some((*index, vec![value])))
                    })
                }
                _ => unreachable!("the generators have few turns, and their names are bound"),
            }
        })
    }

    fn each_written(
        &mut self,
        source: &'a Expr,
        state: Leaves,
        take: &mut dyn FnMut(&mut Self, Leaves, Leaves) -> Leaves,
    ) -> Leaves {
        let most = written_size(self.core, source).expect("the source is written out") as i64;
        let tuple = sequence(&self.certain(source));
        // A set may have lost repeats.
        let size = if matches!(source.ty, Type::Set(_)) { self.size(tuple) } else { most.into() };
        (0..most).fold(state, |state, position| {
            let present = self.builder.compare(position.into(), Comparison::Less, size);
            self.branch(present, |this, present| {
                let value = present.then(|| this.fetch(tuple, position.into()));
                value.map_or_else(|| state.clone(), |value| take(this, state.clone(), value))
            })
        })
    }

    /// Membership of a small tuple or set that is written out, as comparisons with each element.
    pub(crate) fn written_member(&mut self, element: &'a Expr, source: &'a Expr) -> Option<Leaves> {
        let value = self.operand(element)?;
        let source = match &source.kind {
            ExprKind::Builtin(Builtin::ToSet, operands) => &operands[0],
            _ => source,
        };
        Some(self.each_written(source, vec![false.into()], &mut |this, found, other| {
            let equal = this.compare(Comparison::Equal, &value, &other);
            vec![this.builder.compute(Prim::Or, &[found[0], equal])]
        }))
    }
}

/// Whether [`Translator::written_member`] applies. Floats are left out, as a NaN is a member of a set that holds one.
pub fn is_written_member(program: &core::Program, operands: &[Expr]) -> bool {
    let is_plain = |leaf: &Type| matches!(leaf, Type::Int | Type::Char | Type::Bool);
    operands[1].ty.element() == Some(&operands[0].ty)
        && operands[0].ty.leaves().iter().all(is_plain)
        && written_size(program, &operands[1]).is_some()
}
