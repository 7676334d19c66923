//! Operations on tuples and sets.

use std::cmp::Ordering;

use crystal_core::{Builtin, Cause};
use crystal_source::Span;

use crate::datum::Datum;
use crate::stop::{Outcome, Stop};
use crate::{Interpreter, prim};

impl Interpreter<'_> {
    pub(crate) fn builtin(&self, builtin: Builtin, operands: &[Datum], span: Span) -> Outcome {
        let position = |tuple: &Datum, index: &Datum| {
            let (len, index) = (tuple.items().len(), index.int());
            let inside = usize::try_from(index).ok().filter(|&position| position < len);
            inside.ok_or_else(|| Stop::with_ints(Cause::IndexOutside, span, [index, len as i64]))
        };
        let contains = |set: &Datum, item: &Datum| set.items().binary_search(item).is_ok();
        Ok(match (builtin, operands) {
            (Builtin::Size, [all]) => Datum::count(all.items().len()),
            (Builtin::Index, [tuple, index]) => tuple.items()[position(tuple, index)?].clone(),
            (Builtin::Compare(comparison), [a, b]) => Datum::Bool(prim::holds(comparison, a.compare(b))),
            (Builtin::Order, [a, b]) => Datum::Int(a.cmp(b) as i64),
            (Builtin::Member, [item, set @ Datum::Set(_)]) => Datum::Bool(contains(set, item)),
            (Builtin::Member, [item, tuple]) => {
                Datum::Bool(tuple.items().iter().any(|other| item.compare(other) == Some(Ordering::Equal)))
            }
            (Builtin::Concat, _) => Datum::tuple(self.gather(operands)?),
            (Builtin::Union | Builtin::ToSet, _) => Datum::set(self.gather(operands)?),
            (Builtin::Intersect | Builtin::Minus, [_, other]) => {
                let mut items = self.gather(&operands[..1])?;
                items.retain(|item| contains(other, item) == (builtin == Builtin::Intersect));
                Datum::set(items)
            }
            (Builtin::Sorted, _) => {
                let mut items = self.gather(operands)?;
                items.sort();
                Datum::tuple(items)
            }
            (Builtin::Update, [tuple, index, item]) => {
                let mut items = self.gather(&operands[..1])?;
                items[position(tuple, index)?] = item.clone();
                Datum::tuple(items)
            }
            _ => unreachable!("{builtin:?} does not take {operands:?}"),
        })
    }

    /// The elements of all these tuples or sets, in order.
    pub(crate) fn gather(&self, parts: &[Datum]) -> Outcome<Vec<Datum>> {
        let parts: Vec<&[Datum]> = parts.iter().map(Datum::items).collect();
        // Sorting them takes half as much again.
        self.memory.claim_items(parts.iter().map(|part| part.len()).sum::<usize>() / 2 * 3)?;
        Ok(parts.concat())
    }
}
