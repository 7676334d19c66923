//! Operations on whole tuples and sets. Most are calls of the runtime.

use crystal_core::Comparison;
use crystal_loops::{External, Ty, Value};
use crystal_machine::{Atom, Collective, LiteralId, Reg};
use crystal_runtime::abi::UNORDERED;
use crystal_value::Type;

use super::Lowerer;
use super::arithmetic::comparison;
use crate::builder::at;
use crate::statics::Static;
use crate::words::{Row, TUPLE_BYTES};

impl Lowerer<'_> {
    pub(super) fn literal(&mut self, literal: LiteralId) -> Vec<Value> {
        vec![self.referent(Static::Literal(literal)), self.code.value(self.program[literal].length)]
    }

    pub(super) fn collective(&mut self, collective: &Collective, args: &[Atom], results: &[Reg]) -> Vec<Value> {
        let (code, words) = (self.code, self.all_words(args));
        let ty = self.program.ty(if let Collective::Make(_) = collective { results[0].into() } else { args[0] });
        let (element, is_set) = (Row::element(&ty), code.value(matches!(ty, Type::Set(_))));
        let shaped = |this: &mut Self, args: &[Value]| [args, &[this.shape(&element)]].concat();
        let (function, args) = match *collective {
            Collective::Make(count) => {
                let tuple = self.allocate(count, element.size);
                for (position, words) in words.chunks(element.word_types().len().max(1)).enumerate() {
                    element.store(code, at(tuple, position * element.size), words);
                }
                return vec![tuple, code.value(count)];
            }
            Collective::Slice => return vec![element.skip(code, words[0], words[2]), words[3]],
            Collective::Update if self.facts.ownership.in_place.contains(&results[0]) => {
                self.scope.ordered = true;
                element.store(code, element.item(words[0], words[2]), &words[3..]);
                return words[..2].to_vec();
            }
            Collective::Compare(op) => {
                let args = [shaped(self, &words), vec![is_set]].concat();
                let order = self.external(runtime!(compare), &args, Ty::Int);
                let holds = code.compare(comparison(op), order, 0);
                let is_above = matches!(op, Comparison::Greater | Comparison::GreaterEqual);
                return vec![if is_above { code.and(holds, code.ne(order, UNORDERED)) } else { holds }];
            }
            Collective::Order => {
                let args = shaped(self, &words);
                return vec![self.external(runtime!(order), &args, Ty::Int)];
            }
            Collective::Member => {
                let args = [words[0], words[1], self.spill(&element, &words[2..]), self.shape(&element), is_set];
                return vec![self.external(runtime!(member), &args, Ty::Bool)];
            }
            Collective::Concat => {
                let parts = self.spill(&self.row(args), &words);
                (runtime!(concat), shaped(self, &[parts, code.value(args.len())]))
            }
            Collective::Update => {
                let replacement = self.spill(&element, &words[3..]);
                (runtime!(update), shaped(self, &[words[0], words[1], words[2], replacement]))
            }
            Collective::Union => (runtime!(union), shaped(self, &words)),
            Collective::Intersect => (runtime!(intersect), shaped(self, &words)),
            Collective::Minus => (runtime!(minus), shaped(self, &words)),
            Collective::ToSet => (runtime!(to_set), shaped(self, &words)),
            Collective::Sorted => (runtime!(sorted), shaped(self, &words)),
            Collective::Group => (runtime!(group), shaped(self, &words)),
            Collective::Buckets => (runtime!(buckets), words),
            Collective::Bits => (runtime!(bits), words),
            Collective::Closure { transitive } => {
                let operands = self.spill(&self.row(&args[..3]), &words[..6]);
                (runtime!(closure), vec![operands, words[6], code.value(transitive)])
            }
            Collective::GroupNumbers => (runtime!(group_numbers), words),
        };
        self.ask_for_tuples(function, &args, results.len())
    }

    /// Calls a function that stores some tuples at its last argument.
    pub(super) fn ask_for_tuples(&mut self, function: External, args: &[Value], count: usize) -> Vec<Value> {
        let tuples = self.scratch(count * TUPLE_BYTES);
        self.ask(function, &[args, &[tuples]].concat());
        self.note_allocation();
        (0..2 * count).map(|word| self.code.load_int(at(tuples, 8 * word))).collect()
    }
}
