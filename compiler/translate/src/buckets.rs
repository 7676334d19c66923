//! A generator whose filter has `key = wanted`, and which runs again and again for different values of
//! `wanted`, is sorted into buckets once, and then visits only the bucket of `wanted`.
//!
//! On a list of edges, that makes the compressed rows of a sparse matrix. The tuples that the generator's index
//! subscripts are put in the same order, so a bucket is read from consecutive addresses.

use crystal_core::{Comparison, DefId, DefKind, Expr, ExprKind, Generator, Prim, Var};
use crystal_machine::{Atom, Collective, End, Op, Reg};
use crystal_value::Type;
use rustc_hash::FxHashMap;

use crate::beta::{EqualityFilter, ints};
use crate::expressions::sequence;
use crate::generators::Walk;
use crate::scope::{Entry, Home};
use crate::{Leaves, Translator};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Name {
    Var(Var),
    Constant(DefId),
}

#[derive(Default)]
pub struct Columns {
    /// For the index of a range that is walked by buckets: their slot, its home, and the place in them.
    pub indices: FxHashMap<Atom, ((Reg, Home), Reg)>,
    /// For the slot of some buckets and a tuple, the slot of the tuple in their order.
    slots: FxHashMap<(Reg, Name), Reg>,
}

impl<'a> Translator<'a> {
    /// A walk over just the bucket that an equality filter can accept. The filter is still tested, as a bucket holds
    /// all keys with one remainder. A search that `stops` early may never have evaluated the later keys.
    pub(crate) fn grouped_walk(&mut self, generators: &'a [Generator], stops: bool) -> Option<Walk> {
        let mut filters = self.equality_filters(generators).into_iter();
        let (home, filter) = filters.find_map(|filter| Some((self.home_of_buckets(&filter, stops)?, filter)))?;
        let buckets = self.open_lazy("buckets".into(), home.depth, |this| this.buckets(&filter));
        let whole = self.walk(filter.walked);
        let [members, starts] = self.builder.force(buckets)[..] else { unreachable!("buckets have two parts") };
        let fences = self.builder.size(starts);
        let count = self.builder.compute(Prim::Subtract, &[fences, 1.into()]);
        let occupied = self.is_occupied(whole.axis);
        let ends = self.branch(occupied, |this, occupied| {
            if !occupied {
                return vec![0.into(); 2];
            }
            let wanted = this.key(filter.wanted);
            let bucket = this.builder.compute(Prim::Mod, &[wanted, count]);
            let (low, high) = this.group_ends(starts, bucket);
            vec![low.value, high.value]
        });
        let (low, high) = (End { value: ends[0], strict: false }, End { value: ends[1], strict: true });
        let axis = self.builder.axis(None, low, high, whole.axis.down);
        Some(Walk {
            axis,
            var: whole.var,
            source: Some(members),
            buckets: whole.source.is_none().then_some((buckets, home)),
        })
    }

    /// The binding that buckets would last as long as, if they would serve more than one `wanted`.
    fn home_of_buckets(&self, filter: &EqualityFilter<'a>, stops: bool) -> Option<Home> {
        // `wanted` is evaluated first, so it may fail where the guards would have let nothing reach it.
        if self.options.traced && !filter.guards.is_empty() {
            return None;
        }
        let latest = |home: Home, expr: &Expr| Some(home.max(self.innermost_read(expr, &filter.vars)?));
        let home = filter.inputs().into_iter().try_fold(Home::TOP, latest)?;
        let mut keys_total = filter.guards.is_empty() && self.is_total(filter.key);
        filter.lets.iter().for_each(|part| part.for_each_expr(|value| keys_total &= self.is_total(value)));
        let varies = self.innermost_read(filter.wanted, &[])?.depth > self.scopes.last_unrepeated(home.depth);
        (varies && (keys_total || !stops)).then_some(home)
    }

    /// The element of a tuple at the index of a walk over buckets, which has been checked to be inside it.
    pub(crate) fn element_in_bucket(&mut self, tuple: &'a Expr, index: Atom) -> Option<Leaves> {
        let &((buckets, home), place) = self.columns.indices.get(&index)?;
        let name = match tuple.kind {
            ExprKind::Var(var) => Name::Var(var),
            ExprKind::Call(def, _) if matches!(self.core[def].kind, DefKind::Constant) => Name::Constant(def),
            _ => return None,
        };
        let element = tuple.ty.element().filter(|element| element.leaves().iter().all(Type::is_scalar))?;
        self.innermost_read(tuple, &[]).filter(|own| own.depth <= home.depth)?;
        let slot = self.columns.slots.get(&(buckets, name)).copied().unwrap_or_else(|| {
            self.open_lazy("column".into(), home.depth, |this| {
                let (source, members) = (sequence(&this.certain(tuple)), this.builder.force(buckets)[0]);
                let (size, count) = (this.size(source), this.builder.size(members));
                let column = this.tabulate(count, &tuple.ty, |this, place| {
                    let index = this.builder.fetch(members, place)[0];
                    let inside = this.is_between(0.into(), index, Comparison::Less, size);
                    this.branch(
                        inside,
                        |this, inside| if inside { this.fetch(source, index) } else { this.blanks(element) },
                    )
                });
                vec![column.into()]
            })
        });
        self.columns.slots.insert((buckets, name), slot);
        let column = self.builder.force(slot)[0];
        Some(self.builder.fetch(column, place.into()))
    }

    /// The values of the walked variable, bucket after bucket, and where each bucket starts.
    fn buckets(&mut self, filter: &EqualityFilter<'a>) -> Leaves {
        let mut walk = self.walk(filter.walked);
        walk.axis.down = false;
        let Walk { axis, var, source, .. } = walk;
        let body = self.walking(Entry::Processor, &[walk], |this| {
            this.naming(filter.lets, |this, _| {
                let guarded = this.all_hold(&filter.guards);
                this.branch(guarded, |this, guarded| {
                    // What a guard rejects is spread over all the buckets.
                    vec![if guarded { this.key(filter.key) } else { axis.index.into() }]
                })
            })
        });
        let keys = self.builder.leaf(Op::Map { space: vec![axis], body }, ints());
        let (size, count) = (self.builder.size(keys), self.bucket_count(keys));
        let remainders = self.tabulate(size, &ints(), |this, position| {
            let key = this.builder.fetch(keys, position)[0];
            vec![this.builder.compute(Prim::Mod, &[key, count])]
        });
        let [order, starts] = self.groups(Collective::Buckets, vec![remainders.into(), 0.into(), count]);
        let members = self.tabulate(size, &Type::tuple(self.core[var].ty.clone()), |this, place| {
            let position = this.builder.fetch(order, place)[0];
            source.map(|source| this.builder.fetch(source, position)).unwrap_or_else(|| {
                let beyond = this.builder.compute(Prim::Add, &[position, i64::from(axis.low.strict).into()]);
                vec![this.builder.compute(Prim::Add, &[axis.low.value, beyond])]
            })
        });
        vec![members.into(), starts.into()]
    }

    /// One for each key, but no more than the ints from the least to the greatest, which then share none.
    fn bucket_count(&mut self, keys: Reg) -> Atom {
        let (least, greatest) = self.bounds(keys, |_, key| key[0]);
        let builder = &mut self.builder;
        let size = builder.size(keys);
        // Halves, so that the difference fits.
        let [low, high] = [least, greatest].map(|key| builder.compute(Prim::Div, &[key, 2.into()]));
        let gap = builder.compute(Prim::Subtract, &[high, low]);
        let gap = builder.compute(Prim::Min, &[gap, size]);
        let gap = builder.compute(Prim::Max, &[gap, 0.into()]);
        let span = builder.compute(Prim::Add, &[gap, 1.into()]);
        let span = builder.compute(Prim::Multiply, &[span, 2.into()]);
        builder.compute(Prim::Min, &[span, size])
    }

    fn key(&mut self, key: &'a Expr) -> Atom {
        let value = self.scalar(key, Type::Int);
        if key.ty == Type::Char { self.builder.compute(Prim::ToInt, &[value]) } else { value }
    }
}
