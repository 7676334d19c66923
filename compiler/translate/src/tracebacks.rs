//! Recursion that builds a tuple around one self-call, as a traceback does, takes linear time and keeps no table.
//!
//! ```text
//! path(v) = << v = 0 -> [0], else -> path(parent[v]) :: [v] >>
//! ```
//!
//! One loop follows the calls and packs what each puts in front, and in reverse what each puts behind.

use crystal_core::{DefId, Expr, Prim};
use crystal_machine::{Atom, Collective, Op};
use crystal_value::Type;

use crate::builtins::concatenated;
use crate::expressions::sequence;
use crate::generators::{Consumer, Item};
use crate::tail_calls::{Carrier, arguments, outcomes};
use crate::{Leaves, Translator};

/// The parts in front of an outcome's self-call, its arguments, and the parts behind it.
fn split(outcome: &Expr, id: DefId) -> (Vec<&Expr>, Option<&[Expr]>, Vec<&Expr>) {
    let mut front = concatenated(outcome);
    let Some(at) = front.iter().position(|part| arguments(part, id).is_some()) else {
        return (front, None, Vec::new());
    };
    let back = front.split_off(at + 1);
    let args = front.pop().and_then(|call| arguments(call, id));
    (front, args, back)
}

struct Pieces<'c, 'a> {
    id: DefId,
    /// Whether each element is sent with a bool that tells if it goes behind.
    marked: bool,
    send: Consumer<'c, 'a>,
}

impl<'a> Carrier<'a> for Pieces<'_, 'a> {
    fn outcome(&mut self, this: &mut Translator<'a>, expr: &'a Expr, _: &[Atom]) -> (Option<&'a [Expr]>, Leaves) {
        let (front, args, back) = split(expr, self.id);
        let parts = front.into_iter().map(|part| (part, false)).chain(back.into_iter().rev().map(|part| (part, true)));
        for (part, behind) in parts {
            let part = sequence(&this.certain_as(part, &this.core[self.id].body.ty));
            let size = this.size(part);
            let mut send = |this: &mut Translator<'a>, position| {
                let mut element = this.fetch(part, position);
                element.extend(self.marked.then_some(Atom::from(behind)));
                (self.send)(this, Item::Value(element));
            };
            if size.int() == Some(1) {
                send(this, 0.into());
            } else {
                let mut axis = this.builder.axis_below(size);
                axis.down = behind;
                this.spread(axis, |this| send(this, axis.index.into()));
            }
        }
        (args, Vec::new())
    }
}

impl<'a> Translator<'a> {
    pub(crate) fn is_traceback(&self, id: DefId) -> bool {
        let body = &self.core[id].body;
        if !self.summary.is_recursive(id) || !matches!(&body.ty, Type::Tuple(element) if **element != Type::Never) {
            return false;
        }
        let calls: Vec<_> = outcomes(body).into_iter().filter(|outcome| split(outcome, id).1.is_some()).collect();
        calls.iter().any(|call| arguments(call, id).is_none()) && self.is_linear(id, calls.len())
    }

    pub(crate) fn traceback(&mut self, id: DefId, arguments: &[Atom]) -> Leaves {
        let body = &self.core[id].body;
        let ty = &body.ty;
        let marked = outcomes(body).into_iter().any(|outcome| !split(outcome, id).2.is_empty());
        let element = ty.element().expect("a traceback gives a tuple").clone();
        let packed = if marked { Type::tuple(Type::record([element, Type::Bool])) } else { ty.clone() };
        let pieces =
            self.pack(&packed, |this, send| _ = this.follow(id, arguments, &[], &mut Pieces { id, marked, send }));
        if !marked {
            return vec![pieces];
        }
        let pieces = sequence(&[pieces]);
        let count = self.builder.size(pieces);
        let halves = [false, true].map(|behind| {
            self.pack(ty, |this, send| {
                let mut axis = this.builder.axis_below(count);
                axis.down = behind;
                this.spread(axis, |this| {
                    let mut element = this.builder.fetch(pieces, axis.index.into());
                    let mark = element.pop().expect("the mark is the last leaf");
                    let belongs = if behind { mark } else { this.builder.compute(Prim::Not, &[mark]) };
                    this.guarded(belongs, &mut |this| send(this, Item::Value(element.clone())));
                });
            })
        });
        self.builder.value(Op::Collective(Collective::Concat, halves.to_vec()), ty)
    }
}
