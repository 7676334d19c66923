//! Generators become processor spaces, and a search an iteration that stops once it knows.

use crystal_core::{self as core, Builtin, Cause, Comparison, Expr, ExprKind, Generator, Place, Prim, Var};
use crystal_machine::{Atom, Axis, Block, Collective, Collector, End, Failure, Op, Port, Reg};
use crystal_value::Type;

use crate::builtins::concatenated;
use crate::expressions::sequence;
use crate::scope::{Entry, Home};
use crate::summary::reads_any;
use crate::{Leaves, Translator};

/// One element of a stream, evaluated or not.
pub enum Item<'a> {
    Expr(&'a Expr),
    Value(Leaves),
}

/// Adds the steps that consume an element.
pub type Consumer<'c, 'a> = &'c mut dyn FnMut(&mut Translator<'a>, Item<'a>);

/// An axis, and how each of its processors finds the value of a generator's variable.
pub struct Walk {
    pub axis: Axis,
    pub var: Var,
    /// The positions are those of this tuple or set, rather than the values themselves.
    pub source: Option<Reg>,
    /// If the source holds the indices of a range in buckets, their slot and its home.
    pub buckets: Option<(Reg, Home)>,
}

/// The tuple `T` of a comprehension `[T[i] | a <= i < b]`.
pub fn as_slice<'e>(program: &core::Program, generators: &[Generator], element: &'e Expr) -> Option<&'e Expr> {
    let [Generator::Range { index, down: false, low, high: Some(high) }] = generators else { return None };
    let ExprKind::Builtin(Builtin::Index, operands) = &element.kind else { return None };
    let own = matches!(operands[1].kind, ExprKind::Var(var) if var == *index);
    (own && !(low.strict && high.strict) && !reads_any(program, &operands[0], &[*index])).then(|| &operands[0])
}

impl<'a> Translator<'a> {
    pub(crate) fn item(&mut self, item: Item<'a>, ty: &Type) -> Leaves {
        match item {
            Item::Expr(expr) => self.certain_as(expr, ty),
            Item::Value(leaves) => leaves,
        }
    }

    /// Evaluates the ends or the source of a `Range` or `Each`.
    pub(crate) fn walk(&mut self, generator: &'a Generator) -> Walk {
        let (axis, var, source) = match generator {
            Generator::Range { index, low, high, down } => {
                let mut end =
                    |end: &'a core::End| End { value: self.scalar(&end.value, Type::Int), strict: end.strict };
                let (low, high) = (end(low), high.as_ref().map_or(End { value: i64::MAX.into(), strict: false }, end));
                (self.builder.axis(self.core[*index].name.clone(), low, high, *down), index, None)
            }
            Generator::Each(var, source) => {
                let ty =
                    if source.ty == Type::Never { Type::tuple(self.core[*var].ty.clone()) } else { source.ty.clone() };
                let source = sequence(&[self.scalar(source, ty)]);
                let size = self.builder.size(source);
                (self.builder.axis_below(size), var, Some(source))
            }
            Generator::Let(..) | Generator::Filter(_) => unreachable!("only a range or a source is walked"),
        };
        Walk { axis, var: *var, source, buckets: None }
    }

    /// Binds the variable of a walk on one processor.
    pub(crate) fn arrive(&mut self, walk: &Walk) {
        let position = walk.axis.index.into();
        let value = walk.source.map_or(vec![position], |source| self.builder.fetch(source, position));
        self.columns.indices.extend(walk.buckets.map(|buckets| (value[0], (buckets, walk.axis.index))));
        self.scopes.bind(walk.var, value);
    }

    /// Reports a failure in what `build` adds with the values of these variables.
    fn with_indices(&mut self, vars: &[Var], build: impl FnOnce(&mut Self) -> Leaves) -> Leaves {
        let describe = |this: &Self| {
            let named = vars.iter().filter_map(|&var| Some((this.core[var].name.clone()?, this.shown(var))));
            let (names, values): (Vec<_>, _) = named.unzip();
            (!names.is_empty()).then_some((Place::Indices { names, span: this.builder.span }, values))
        };
        self.traced(describe, build)
    }

    /// The block that each processor of these walks runs.
    pub(crate) fn walking(&mut self, entry: Entry, walks: &[Walk], build: impl FnOnce(&mut Self) -> Leaves) -> Block {
        self.block(entry, |this| {
            if let (Entry::Processor, [walk]) = (entry, walks) {
                this.scopes.cover(walk.axis);
            }
            this.arriving(walks, build)
        })
    }

    fn arriving(&mut self, walks: &[Walk], build: impl FnOnce(&mut Self) -> Leaves) -> Leaves {
        let Some((walk, inner)) = walks.split_first() else { return build(self) };
        self.arrive(walk);
        self.with_indices(&[walk.var], |this| this.arriving(inner, build))
    }

    /// Binds the leading `Let`s, and runs `build` with the generators after them.
    pub(crate) fn naming(
        &mut self,
        generators: &'a [Generator],
        build: impl FnOnce(&mut Self, &'a [Generator]) -> Leaves,
    ) -> Leaves {
        self.scoped(|this| {
            let (mut vars, mut rest) = (Vec::new(), generators);
            while let [Generator::Let(var, value), later @ ..] = rest {
                let value = this.certain_as(value, &this.core[*var].ty);
                this.scopes.bind(*var, value);
                vars.push(*var);
                rest = later;
            }
            this.with_indices(&vars, |this| build(this, rest))
        })
    }

    pub(crate) fn guarded(&mut self, condition: Atom, build: &mut dyn FnMut(&mut Self)) {
        self.branch(condition, |this, holds| {
            if holds {
                build(this);
            }
            Vec::new()
        });
    }

    /// Runs `consume` on a processor for each binding that the generators make.
    pub(crate) fn for_all(&mut self, generators: &'a [Generator], consume: &mut dyn FnMut(&mut Self)) {
        self.naming(generators, |this, generators| {
            match generators {
                [] => consume(this),
                [Generator::Filter(condition), rest @ ..] => {
                    let holds = this.certain_as(condition, &Type::Bool)[0];
                    this.guarded(holds, &mut |this| this.for_all(rest, consume));
                }
                [first, rest @ ..] => {
                    let walk = this.grouped_walk(generators, false).unwrap_or_else(|| this.walk(first));
                    let axis = walk.axis;
                    let body = this.walking(Entry::Processor, &[walk], |this| {
                        this.for_all(rest, consume);
                        Vec::new()
                    });
                    this.builder.push(Vec::new(), Op::Forall { axis, body });
                }
            }
            Vec::new()
        });
    }

    /// Hands each element of a tuple or set to `consume`, without building the tuple if it is generated here.
    pub(crate) fn stream(&mut self, source: &'a Expr, consume: Consumer<'_, 'a>) {
        for part in concatenated(self.producer(source)) {
            match &part.kind {
                ExprKind::Comprehension(generators, element) if as_slice(self.core, generators, element).is_none() => {
                    let outer = std::mem::replace(&mut self.builder.span, part.span);
                    self.for_all(generators, &mut |this| consume(this, Item::Expr(element)));
                    self.builder.span = outer;
                }
                ExprKind::Tuple(elements) if elements.len() <= 4 => {
                    elements.iter().for_each(|element| consume(self, Item::Expr(element)));
                }
                _ => {
                    if let Some(value) = self.operand(part) {
                        self.stream_value(sequence(&value), consume);
                    }
                }
            }
        }
    }

    pub(crate) fn stream_value(&mut self, source: Reg, consume: Consumer<'_, 'a>) {
        let size = self.builder.size(source);
        let axis = self.builder.axis_below(size);
        self.spread(axis, |this| {
            let element = this.builder.fetch(source, axis.index.into());
            consume(this, Item::Value(element));
        });
    }

    /// Runs what `build` adds on each processor of an axis.
    pub(crate) fn spread(&mut self, axis: Axis, build: impl FnOnce(&mut Self)) {
        let body = self.block(Entry::Processor, |this| {
            build(this);
            Vec::new()
        });
        self.builder.push(Vec::new(), Op::Forall { axis, body });
    }

    /// The tuple of what `build` gives for each index below `count`.
    pub(crate) fn tabulate(&mut self, count: Atom, ty: &Type, build: impl FnOnce(&mut Self, Atom) -> Leaves) -> Reg {
        let axis = self.builder.axis_below(count);
        let body = self.block(Entry::Processor, |this| build(this, axis.index.into()));
        self.builder.leaf(Op::Map { space: vec![axis], body }, ty.clone())
    }

    /// The body of a `Collect`, which sends each item that `produce` hands to its consumer.
    pub(crate) fn sending(&mut self, ty: &Type, produce: impl FnOnce(&mut Self, Consumer<'_, 'a>)) -> (Port, Block) {
        let port = self.builder.port();
        let body = self.block(Entry::Once, |this| {
            produce(this, &mut |this, item| {
                let values = this.item(item, ty);
                this.builder.push(Vec::new(), Op::Send { port, values });
            });
            Vec::new()
        });
        (port, body)
    }

    pub(crate) fn pack(&mut self, ty: &Type, produce: impl FnOnce(&mut Self, Consumer<'_, 'a>)) -> Atom {
        let (port, body) = self.sending(ty.element().unwrap_or(&Type::Never), produce);
        self.builder.leaf(Op::Collect { port, collector: Collector::Pack, body }, ty.clone()).into()
    }

    pub(crate) fn comprehension(&mut self, generators: &'a [Generator], element: &'a Expr, ty: &Type) -> Atom {
        let named = |generator: &Generator| matches!(generator, Generator::Let(..));
        match generators {
            [first @ (Generator::Range { .. } | Generator::Each(..)), lets @ ..] if lets.iter().all(named) => {
                let walk = self.walk(first);
                if let Some(tuple) = as_slice(self.core, generators, element) {
                    return self.slice(walk.axis, tuple, element, ty);
                }
                let grouped = lets.is_empty().then(|| self.grouped_reduction(&walk, element, ty)).flatten();
                grouped.unwrap_or_else(|| self.map(vec![walk], lets, element, ty))
            }
            _ => self.pack(ty, |this, send| this.for_all(generators, &mut |this| send(this, Item::Expr(element)))),
        }
    }

    /// Whether an expression plainly has a value, and is quick.
    pub(crate) fn is_total(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Scalar(_) | ExprKind::Var(_) => true,
            ExprKind::Field(record, _) => self.is_total(record),
            ExprKind::Builtin(Builtin::Size, operands) => self.is_total(&operands[0]),
            ExprKind::Call(def, _) if matches!(self.core[*def].kind, core::DefKind::Constant) => {
                self.is_total(&self.core[*def].body)
            }
            _ => false,
        }
    }

    pub(crate) fn is_occupied(&mut self, axis: Axis) -> Atom {
        let (low, high) = (axis.low.value, axis.high.value);
        match (axis.low.strict, axis.high.strict) {
            (false, false) => self.builder.compare(low, Comparison::LessEqual, high),
            (true, true) => {
                let capped = self.builder.compute(Prim::Min, &[low, (i64::MAX - 1).into()]);
                let first = self.builder.compute(Prim::Add, &[capped, 1.into()]);
                self.builder.compare(first, Comparison::Less, high)
            }
            _ => self.builder.compare(low, Comparison::Less, high),
        }
    }

    /// The least and greatest index of an axis that is occupied.
    pub(crate) fn extremes(&mut self, axis: Axis) -> (Atom, Atom) {
        let first = self.builder.compute(Prim::Add, &[axis.low.value, i64::from(axis.low.strict).into()]);
        (first, self.builder.compute(Prim::Subtract, &[axis.high.value, i64::from(axis.high.strict).into()]))
    }

    /// How many ints there are from `first` to `last`.
    pub(crate) fn extent(&mut self, first: Atom, last: Atom) -> Atom {
        let gap = self.builder.compute(Prim::Subtract, &[last, first]);
        self.builder.compute(Prim::Add, &[gap, 1.into()])
    }

    /// A slice is a view of its tuple.
    fn slice(&mut self, axis: Axis, tuple: &'a Expr, element: &Expr, ty: &Type) -> Atom {
        let occupied = self.is_occupied(axis);
        self.branch(occupied, |this, occupied| {
            let Some(tuple) = occupied.then(|| this.operand(tuple)).flatten() else { return vec![this.empty(ty)] };
            let (first, last) = this.extremes(axis);
            this.builder.span = element.span;
            this.check_index(sequence(&tuple), first);
            let size = this.builder.size(sequence(&tuple));
            let inside = this.builder.compare(last, Comparison::Less, size);
            this.builder.check(inside, Failure::showing_ints(Cause::IndexOutside, &[size, size]));
            let operands = vec![tuple[0], first, this.extent(first, last)];
            this.builder.value(Op::Collective(Collective::Slice, operands), ty)
        })[0]
    }

    pub(crate) fn search(
        &mut self,
        generators: &'a [Generator],
        found: &'a Expr,
        otherwise: &'a Expr,
        whole: &Expr,
    ) -> Leaves {
        let ty = &whole.ty;
        // `exists` and `forall` carry nothing but whether they are still looking.
        let constant = matches!(found.kind, ExprKind::Scalar(_));
        let carried = if constant { &Type::record([]) } else { ty };
        let blank = self.blanks(carried);
        let nothing = [&[true.into()], &blank[..]].concat();
        let mut stop = |this: &mut Self| {
            let value = if constant { Vec::new() } else { this.certain_as(found, ty) };
            [&[false.into()], &value[..]].concat()
        };
        let outcome = match self.unrolls(whole) {
            true => self.unroll(generators, nothing, true, &mut |this, _| stop(this)),
            false => self.seek(generators, &nothing, &mut stop),
        };
        let succeeded = self.builder.compute(Prim::Not, &outcome[..1]);
        self.branch(succeeded, |this, succeeded| match succeeded {
            true if constant => this.expr(found),
            true => outcome[1..].to_vec(),
            false => this.certain_as(otherwise, ty),
        })
    }

    /// Whether the search has to go on after these generators, and then what it found.
    fn seek(
        &mut self,
        generators: &'a [Generator],
        nothing: &[Atom],
        found: &mut dyn FnMut(&mut Self) -> Leaves,
    ) -> Leaves {
        self.naming(generators, |this, generators| match generators {
            [] => found(this),
            [Generator::Filter(condition), rest @ ..] => {
                let holds = this.certain_as(condition, &Type::Bool)[0];
                this.branch(holds, |this, holds| if holds { this.seek(rest, nothing, found) } else { nothing.to_vec() })
            }
            [first, rest @ ..] => {
                let walk = this.grouped_walk(generators, true).unwrap_or_else(|| this.walk(first));
                let axis = Some(walk.axis);
                let mut body = this.walking(Entry::Loop, &[walk], |this| this.seek(rest, nothing, found));
                body.results.insert(0, body.results[0]);
                let types: Vec<_> = nothing.iter().map(|&atom| this.builder.program.ty(atom)).collect();
                let state = this.builder.value_regs(types.iter().cloned());
                this.builder.value(Op::Iterate { axis, state, initial: nothing.to_vec(), body }, &Type::record(types))
            }
        })
    }
}
