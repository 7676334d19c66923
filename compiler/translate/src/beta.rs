//! Beta operations: those that the program asks for, and those that its equality filters amount to.
//!
//! `[\+ [v[i] | 0 <= i < n : key[i] = g] | 0 <= g < m]` costs n·m as written. It becomes one beta operation when the
//! order within a group cannot matter. Other such filters are left to `buckets`.

use crystal_core::{Beta, BetaForm, Builtin, Cause, Comparison, Expr, ExprKind, Fold, FoldKind, Generator, Prim, Var};
use crystal_machine::{Atom, Collective, Collector, End, Grouping, Merge, Op, Reg};
use crystal_value::Type;

use crate::expressions::sequence;
use crate::generators::{Consumer, Item, Walk};
use crate::merges::{is_exact, is_identity};
use crate::summary::{bound_by, conjuncts, reads_any};
use crate::{Leaves, Translator};

/// The equality is sought among this many of a filter's conjuncts.
const CONJUNCTS: usize = 8;

/// A generator, the names after it, and a filter `guards and key = wanted and conditions`, in which `key` depends on
/// those and `wanted` does not.
pub struct EqualityFilter<'a> {
    pub walked: &'a Generator,
    pub lets: &'a [Generator],
    pub vars: Vec<Var>,
    pub guards: Vec<&'a Expr>,
    pub key: &'a Expr,
    pub wanted: &'a Expr,
    conditions: Vec<&'a Expr>,
    rest: &'a [Generator],
}

impl<'a> EqualityFilter<'a> {
    /// What must be the same for every `wanted`.
    pub fn inputs(&self) -> Vec<&'a Expr> {
        let mut inputs = [&self.guards[..], &[self.key]].concat();
        std::iter::once(self.walked).chain(self.lets).for_each(|part| part.for_each_expr(|expr| inputs.push(expr)));
        inputs
    }
}

pub fn ints() -> Type {
    Type::tuple(Type::Int)
}

impl<'a> Translator<'a> {
    pub(crate) fn beta(&mut self, beta: &'a Beta, ty: &Type) -> Option<Atom> {
        let (keys, values) = (sequence(&self.operand(&beta.keys)?), sequence(&self.operand(&beta.values)?));
        if let BetaForm::Dense { count, empty } = &beta.form {
            let count = self.operand(count)?[0];
            return Some(self.dense_beta(&beta.fold, keys, values, count, empty, ty));
        }
        let [order, starts] = self.groups(Collective::Group, vec![keys.into()]);
        let fences = self.builder.size(starts);
        let count = self.builder.compute(Prim::Subtract, &[fences, 1.into()]);
        let result = if let BetaForm::Sparse = beta.form {
            self.tabulate(count, ty, |this, group| {
                let start = this.builder.fetch(starts, group)[0];
                let position = this.builder.fetch(order, start)[0];
                let key = this.builder.fetch(keys, position);
                [key, this.fold_group(&beta.fold, values, [order, starts], group).1].concat()
            })
        } else {
            let merged =
                self.tabulate(count, ty, |this, group| this.fold_group(&beta.fold, values, [order, starts], group).1);
            let numbers = Op::Collective(Collective::GroupNumbers, vec![order.into(), starts.into()]);
            let (numbers, size) = (self.builder.leaf(numbers, ints()), self.builder.size(keys));
            self.tabulate(size, ty, |this, position| {
                let group = this.builder.fetch(numbers, position)[0];
                this.builder.fetch(merged, group)
            })
        };
        Some(result.into())
    }

    pub(crate) fn groups(&mut self, collective: Collective, operands: Vec<Atom>) -> [Reg; 2] {
        let groups = self.builder.value(Op::Collective(collective, operands), &Type::record([ints(), ints()]));
        [sequence(&groups), sequence(&groups[1..])]
    }

    /// The ends of a group's part of `order`.
    pub(crate) fn group_ends(&mut self, starts: Reg, group: Atom) -> (End, End) {
        let next = self.builder.compute_total(Prim::Add, &[group, 1.into()]);
        let (low, high) = (self.builder.fetch(starts, group)[0], self.builder.fetch(starts, next)[0]);
        (End { value: low, strict: false }, End { value: high, strict: true })
    }

    /// Whether a group has any values, and their fold.
    fn fold_group(&mut self, fold: &'a Fold, values: Reg, [order, starts]: [Reg; 2], group: Atom) -> (Atom, Leaves) {
        let (low, high) = self.group_ends(starts, group);
        let axis = self.builder.axis(None, low, high, false);
        let produce = |this: &mut Self, consume: Consumer<'_, 'a>| {
            this.spread(axis, |this| {
                let position = this.builder.fetch(order, axis.index.into())[0];
                let value = this.builder.fetch(values, position);
                consume(this, Item::Value(value));
            });
        };
        let ty = &self.core[fold.left].ty;
        if let FoldKind::Concat | FoldKind::Union = fold.kind {
            return (self.is_occupied(axis), vec![self.join(fold.kind, ty, produce)]);
        }
        let merge = self.merge(fold);
        let grouping = if is_exact(&merge, ty) { Grouping::Free } else { Grouping::Left };
        self.collect(merge, grouping, ty, produce)
    }

    fn dense_beta(&mut self, fold: &'a Fold, keys: Reg, values: Reg, count: Atom, empty: &'a Expr, ty: &Type) -> Atom {
        let element = &self.core[fold.left].ty;
        let default = self.certain_as(empty, element);
        let size = self.builder.size(keys);
        let axis = self.builder.axis_below(size);
        let checked_key = |this: &mut Self| {
            let key = this.builder.fetch(keys, axis.index.into())[0];
            this.builder.check_below(key, count, Cause::KeyOutside);
            key
        };
        if let Some(prims) = self.unordered(fold) {
            let total = is_identity(&prims, empty);
            return self.scatter(prims, count, ty, (!total).then_some(&mut |_| default.clone()), |this, send| {
                this.spread(axis, |this| {
                    let key = checked_key(this);
                    let value = this.builder.fetch(values, axis.index.into());
                    send(this, key, value);
                });
            });
        }
        self.spread(axis, |this| _ = checked_key(this));
        let groups = self.groups(Collective::Buckets, vec![keys.into(), 0.into(), count]);
        let result = self.tabulate(count, ty, |this, group| {
            let (any, merged) = this.fold_group(fold, values, groups, group);
            this.branch(any, |_, any| if any { merged.clone() } else { default.clone() })
        });
        result.into()
    }

    /// The operators of a fold whose values may arrive in any order.
    fn unordered(&mut self, fold: &'a Fold) -> Option<Vec<Prim>> {
        let merge = self.merge(fold);
        let exact = is_exact(&merge, &self.core[fold.left].ty);
        if let Merge::Leafwise(prims) = merge { Some(prims).filter(|prims| exact && !prims.is_empty()) } else { None }
    }

    /// Merges the values that `produce` sends to each key. A key with none has `empty`, or else the identity.
    fn scatter(
        &mut self,
        mut prims: Vec<Prim>,
        count: Atom,
        ty: &Type,
        empty: Option<&mut dyn FnMut(&mut Self) -> Leaves>,
        produce: impl FnOnce(&mut Self, &mut dyn FnMut(&mut Self, Atom, Leaves)),
    ) -> Atom {
        let element = ty.element().unwrap_or(&Type::Never);
        let present: Leaves = empty.iter().map(|_| true.into()).collect();
        let (port, body) = self.sending(element, |this, send| {
            produce(this, &mut |this, key, value| send(this, Item::Value([&[key], &value[..], &present].concat())));
        });
        let Some(empty) = empty else {
            let op = Op::Collect { port, collector: Collector::Beta { count, prims }, body };
            return self.builder.leaf(op, ty.clone()).into();
        };
        prims.push(Prim::Or);
        let op = Op::Collect { port, collector: Collector::Beta { count, prims }, body };
        let flagged = self.builder.leaf(op, Type::tuple(Type::record([element.clone(), Type::Bool])));
        let result = self.tabulate(count, ty, |this, key| {
            let mut merged = this.builder.fetch(flagged, key);
            let any = merged.pop().expect("the flag is the last leaf");
            this.branch(any, |this, any| if any { merged.clone() } else { empty(this) })
        });
        result.into()
    }

    /// Each way in which the first generator's filter is an equality filter.
    pub(crate) fn equality_filters(&self, generators: &'a [Generator]) -> Vec<EqualityFilter<'a>> {
        let [walked @ (Generator::Range { high: Some(_), .. } | Generator::Each(..)), later @ ..] = generators else {
            return Vec::new();
        };
        let (lets, later) = later.split_at(later.iter().take_while(|part| matches!(part, Generator::Let(..))).count());
        let [Generator::Filter(filter), rest @ ..] = later else { return Vec::new() };
        let all = conjuncts(filter);
        let vars: Vec<_> = std::iter::once(walked).chain(lets).filter_map(bound_by).collect();
        let at = |position: usize| {
            let ExprKind::Prim(Prim::Compare(Comparison::Equal), sides) = &all[position].kind else { return None };
            let (key, wanted) = match [0, 1].map(|side| reads_any(self.core, &sides[side], &vars)) {
                [true, false] => (&sides[0], &sides[1]),
                [false, true] => (&sides[1], &sides[0]),
                _ => return None,
            };
            let (guards, conditions) = (all[..position].to_vec(), all[position + 1..].to_vec());
            let filter = EqualityFilter { walked, lets, vars: vars.clone(), guards, key, wanted, conditions, rest };
            sides.iter().all(|side| matches!(side.ty, Type::Int | Type::Char)).then_some(filter)
        };
        (0..all.len().min(CONJUNCTS)).filter_map(at).collect()
    }

    /// A comprehension over `g` of reductions or counts over `key = g`, as one beta operation.
    pub(crate) fn grouped_reduction(&mut self, outer: &Walk, element: &'a Expr, ty: &Type) -> Option<Atom> {
        let (operand, fold) = match &element.kind {
            ExprKind::Reduce(fold, operand, empty) => (&**operand, Some((&**fold, &**empty))),
            ExprKind::Builtin(Builtin::Size, operands) => (&operands[0], None),
            _ => return None,
        };
        let ExprKind::Comprehension(generators, value) = &operand.kind else { return None };
        let by_index = |filter: &EqualityFilter| matches!(filter.wanted.kind, ExprKind::Var(var) if var == outer.var);
        let filter = self.equality_filters(generators).into_iter().find(by_index).filter(|it| it.rest.is_empty())?;
        let group = [&[outer.var], &filter.vars[..]].concat();
        // A definition anchored on the inner indices could hide a read of `g`.
        let reads_group = |expr: &Expr| reads_any(self.core, expr, &[outer.var]) || self.calls_within(expr, &group);
        let fixed = !filter
            .inputs()
            .into_iter()
            .chain(fold.into_iter().flat_map(|(fold, empty)| [&fold.body, empty]))
            .any(reads_group)
            && !filter.conditions.iter().chain([&&**value]).any(|expr| self.calls_within(expr, &group));
        // A traced run must name the group in which a failure arises.
        if !fixed || outer.source.is_some() || outer.axis.down || self.options.traced {
            return None;
        }
        let prims = fold.map_or(Some(vec![Prim::Add]), |(fold, _)| self.unordered(fold))?;
        let empty = fold.map(|(_, empty)| empty).filter(|empty| !is_identity(&prims, empty));
        let occupied = self.is_occupied(outer.axis);
        let cell = fold.map_or(&value.ty, |(fold, _)| &self.core[fold.left].ty);
        let result = self.branch(occupied, |this, occupied| {
            if !occupied {
                return vec![this.empty(ty)];
            }
            let (first, last) = this.extremes(outer.axis);
            let count = this.extent(first, last);
            let mut default = empty.map(|empty| move |this: &mut Self| this.certain_as(empty, cell));
            let default = default.as_mut().map(|default| default as _);
            vec![this.scatter(prims.clone(), count, ty, default, |this, send| {
                this.for_all(&generators[..=filter.lets.len()], &mut |this| {
                    let guarded = this.all_hold(&filter.guards);
                    let found = this.branch(guarded, |this, guarded| {
                        if !guarded {
                            return vec![false.into(), 0.into()];
                        }
                        let key = this.scalar(filter.key, Type::Int);
                        vec![this.is_between(first, key, Comparison::LessEqual, last), key]
                    });
                    let (asked, key) = (found[0], found[1]);
                    this.guarded(asked, &mut |this| {
                        this.scopes.bind(outer.var, vec![key]);
                        this.guarded_by(&filter.conditions, &mut |this| {
                            let value = this.certain_as(value, cell);
                            let slot = this.builder.compute(Prim::Subtract, &[key, first]);
                            send(this, slot, if fold.is_some() { value } else { vec![1.into()] });
                        });
                    });
                });
            })]
        });
        Some(result[0])
    }

    /// Whether an expression calls a definition that is anchored on one of these variables.
    pub(crate) fn calls_within(&self, expr: &Expr, vars: &[Var]) -> bool {
        let mut found = false;
        crate::summary::for_each_call(expr, &mut |def| {
            found |= self.core[def].anchor.is_some_and(|anchor| vars.contains(&anchor));
        });
        found
    }

    fn guarded_by(&mut self, conditions: &[&'a Expr], build: &mut dyn FnMut(&mut Self)) {
        let [condition, rest @ ..] = conditions else { return build(self) };
        let holds = self.scalar(condition, Type::Bool);
        self.guarded(holds, &mut |this| this.guarded_by(rest, build));
    }
}
