//! `Collect` and `Send`. What a port has gathered so far is a few words, which loops and branches carry along.

use crystal_core::{Cause, Prim};
use crystal_loops::{Cell, Unary, Value};
use crystal_machine::{Atom, Block, Collector, Grouping, Merge, Op, Port, Reg};
use crystal_runtime::abi::pack_layout;
use crystal_value::Type;

use super::Lowerer;
use crate::builder::{Builder, at, field};
use crate::words::Row;

/// No run lasts long enough for a sum of terms this small to overflow.
const SMALL_TERM: i64 = 256;

/// The receiving end of a port.
#[derive(Clone)]
pub struct Sink<'a> {
    pub collector: &'a Collector,
    /// Of one value.
    pub row: Row,
    /// For a pack, its address; for a beta operation, that of its results and their number.
    pub place: Vec<Value>,
    /// For a merge, whether anything has been sent, if that matters.
    pub sent: Option<Value>,
    /// For a merge, the value so far; for a pack, its cursor and end.
    pub state: Vec<Value>,
    /// For each leaf of a traced leafwise merge, how far an int sum has wrapped.
    pub carries: Vec<Value>,
    /// The length of the runs that the next `Forall` is to be cut into.
    pub run: Option<u32>,
}

impl Sink<'_> {
    pub fn is_reduction(&self) -> bool {
        matches!(self.collector, Collector::Merge { merge: Merge::Leafwise(_), .. })
    }

    /// Whether a value can be sent or not without a branch.
    pub fn takes_guard(&self) -> bool {
        self.is_reduction() || matches!(self.collector, Collector::Pack) && self.row.is_flat()
    }

    /// Stops tracking whether anything has been sent, if the merge does not depend on it.
    pub fn take_flag(&mut self) -> Option<Value> {
        if self.is_reduction() { self.sent.take() } else { None }
    }

    fn words(&mut self) -> impl DoubleEndedIterator<Item = &mut Value> {
        self.sent.iter_mut().chain(&mut self.state).chain(&mut self.carries)
    }

    fn leaves(&self) -> Vec<Type> {
        let state = match self.collector {
            Collector::Merge { .. } => self.row.ty.leaves(),
            _ => vec![Type::Int; self.state.len()],
        };
        self.sent.iter().map(|_| Type::Bool).chain(state).chain(vec![Type::Int; self.carries.len()]).collect()
    }
}

/// The state of ports.
impl<'a> Lowerer<'a> {
    pub(super) fn sink(&mut self, port: Port) -> &mut Sink<'a> {
        self.scope.sinks.get_mut(&port).expect("a port is open inside its `Collect`")
    }

    /// The open ports that some blocks send to.
    pub(super) fn ports_of<const N: usize>(&self, blocks: [&Block; N]) -> Vec<Port> {
        let mut ports = Vec::new();
        for block in blocks.iter().filter(|_| !self.scope.sinks.is_empty()) {
            block.walk(&mut |step| match step.op {
                Op::Send { port, .. } if self.scope.sinks.contains_key(&port) && !ports.contains(&port) => {
                    ports.push(port)
                }
                _ => {}
            });
        }
        ports
    }

    pub(super) fn port_state(&self, ports: &[Port]) -> Vec<Value> {
        let sinks = ports.iter().map(|port| &self.scope.sinks[port]);
        sinks.flat_map(|sink| sink.sent.iter().chain(&sink.state).chain(&sink.carries)).copied().collect()
    }

    pub(super) fn port_row(&self, ports: &[Port]) -> Row {
        Row::of(ports.iter().flat_map(|port| self.scope.sinks[port].leaves()))
    }

    /// Takes the state of the ports from the end of the words, and gives the rest.
    pub(super) fn resume_ports(&mut self, ports: &[Port], mut words: Vec<Value>) -> Vec<Value> {
        for &port in ports.iter().rev() {
            self.sink(port).words().rev().for_each(|word| *word = words.pop().expect("there are words for each port"));
        }
        words
    }

    /// A sink at `place` that has received nothing. It tracks whether that is still so if `flagged`.
    pub(super) fn empty_sink(
        &mut self,
        collector: &'a Collector,
        row: Row,
        place: Vec<Value>,
        flagged: bool,
    ) -> Sink<'a> {
        let code = self.code;
        let (mut sent, mut carries) = (flagged.then(|| code.value(false)), Vec::new());
        let state = match collector {
            Collector::Merge { merge: Merge::Leafwise(prims), .. } => {
                carries.extend(prims.iter().filter(|_| self.options.traced).map(|_| code.value(0)));
                self.identities(prims, &row.ty)
            }
            Collector::Merge { .. } => {
                sent = Some(code.value(false));
                row.word_types().into_iter().map(|ty| code.constant(ty, 0)).collect()
            }
            Collector::Pack => pack_room(code, place[0]),
            Collector::Beta { .. } | Collector::Sweep(_) => Vec::new(),
        };
        Sink { collector, row, place, sent, state, carries, run: None }
    }

    /// Runs code that merges on its own, from nothing, and gives the state that it leaves in these ports.
    pub(super) fn apart(&mut self, ports: &[Port], part: impl FnOnce(&mut Self)) -> Vec<Value> {
        let outer: Vec<_> = ports.iter().map(|port| self.scope.sinks[port].clone()).collect();
        for (&port, sink) in ports.iter().zip(&outer) {
            *self.sink(port) = self.empty_sink(sink.collector, sink.row.clone(), Vec::new(), sink.sent.is_some());
        }
        part(self);
        let state = self.port_state(ports);
        self.scope.sinks.extend(ports.iter().copied().zip(outer));
        state
    }

    /// Merges in what [`Lowerer::apart`] gave.
    pub(super) fn absorb(&mut self, ports: &[Port], state: Vec<Value>) {
        let mut words = state.into_iter();
        for &port in ports {
            let mut part = self.sink(port).clone();
            part.words().zip(&mut words).for_each(|(word, value)| *word = value);
            let (code, sent) = (self.code, part.sent.unwrap_or_else(|| self.code.value(true)));
            if part.is_reduction() {
                self.reduce(port, &part.state, sent, &[]);
                self.sink(port)
                    .carries
                    .iter_mut()
                    .zip(part.carries)
                    .for_each(|(all, more)| *all = code.add(*all, more));
            } else {
                let merged = self.arm(&[port], |this| {
                    this.fold(port, &part.state);
                    Vec::new()
                });
                self.resume_ports(&[port], code.branch(sent, merged, Builder::giving(&self.port_state(&[port]))));
            }
        }
    }
}

/// The cursor and end of a pack.
pub fn pack_room(code: &Builder, pack: Value) -> Vec<Value> {
    [pack_layout::CURSOR, pack_layout::END].map(|word| code.load_int(field(pack, word))).to_vec()
}

impl<'a> Lowerer<'a> {
    pub(super) fn collect(
        &mut self,
        port: Port,
        collector: &'a Collector,
        body: &'a Block,
        results: &[Reg],
    ) -> Vec<Value> {
        let element = |this: &Self| Row::element(&this.program.ty(results[0].into()));
        let sink = match collector {
            Collector::Sweep(key) => return self.attempt(body, |this| this.demand_instead(*key)),
            Collector::Merge { grouping, .. } => {
                let flagged = self.facts.used.contains(&results[0]);
                let run = if let Grouping::Runs(length) = *grouping { Some(length) } else { None };
                Sink { run, ..self.empty_sink(collector, self.row(&results[1..]), Vec::new(), flagged) }
            }
            Collector::Pack => {
                let (row, pack) = (element(self), self.scratch(pack_layout::SIZE as usize));
                let shape = self.shape(&row);
                self.tell(runtime!(pack_open), &[pack, shape]);
                self.empty_sink(collector, row, vec![pack], false)
            }
            Collector::Beta { count, prims } => {
                let (row, count) = (element(self), self.word(*count));
                let merged = self.allocate(count, row.size);
                row.fill(self.code, merged, count, |_| self.identities(prims, &row.ty));
                self.empty_sink(collector, row, vec![merged, count], false)
            }
        };
        self.scope.sinks.insert(port, sink);
        self.block(body);
        let (code, sink) = (self.code, self.scope.sinks.remove(&port).expect("the port was opened above"));
        match collector {
            Collector::Pack => {
                code.store(field(sink.place[0], pack_layout::CURSOR), Cell::Int, sink.state[0]);
                self.ask_for_tuples(runtime!(pack_finish), &sink.place, 1)
            }
            Collector::Merge { .. } => {
                for carry in sink.carries {
                    code.check(code.eq(carry, 0), self.undefined(Cause::SumOverflow, Vec::new(), &[]));
                }
                [vec![sink.sent.unwrap_or_else(|| code.value(true))], sink.state].concat()
            }
            _ => sink.place,
        }
    }

    /// Sends the values if the guard holds. It must be true unless the sink [`Sink::takes_guard`].
    pub(super) fn send(&mut self, port: Port, values: &[Atom], guard: Value) {
        let (code, words, sink) = (self.code, self.all_words(values), self.sink(port).clone());
        match sink.collector {
            Collector::Merge { merge: Merge::Leafwise(prims), .. } => {
                let words = code.select_all(guard, &words, &self.identities(prims, &sink.row.ty));
                let ranges = values.iter().map(|&value| self.range(value));
                let small: Vec<_> = ranges.map(|range| -SMALL_TERM <= range.low && range.high <= SMALL_TERM).collect();
                self.reduce(port, &words, guard, &small);
            }
            Collector::Merge { .. } => self.fold(port, &words),
            Collector::Pack => self.push(port, &words, guard),
            Collector::Beta { prims, .. } => self.scatter(prims, &sink.row, sink.place[0], words[0], &words[1..]),
            Collector::Sweep(_) => unreachable!("nothing is sent to a sweep"),
        }
    }

    /// Untraced, a sum fails as soon as it overflows, and the traced run then finds out whether its total fits.
    pub(super) fn reduce(&mut self, port: Port, words: &[Value], sent: Value, small: &[bool]) {
        let (code, mut sink) = (self.code, self.sink(port).clone());
        let Collector::Merge { merge: Merge::Leafwise(prims), .. } = sink.collector else { return };
        for (number, (&prim, leaf)) in prims.iter().zip(sink.row.ty.leaves()).enumerate() {
            let (pair, is_sum) = ([sink.state[number], words[number]], prim == Prim::Add && leaf == Type::Int);
            sink.state[number] = match sink.carries.get_mut(number) {
                Some(carries) if is_sum => {
                    let (sum, carry) = self.add_with_carry(pair[0], pair[1]);
                    *carries = code.add(*carries, carry);
                    sum
                }
                _ => self.compute(prim, &leaf, &pair, !(is_sum && small.get(number) == Some(&true))),
            };
        }
        sink.sent = sink.sent.map(|before| code.or(before, sent));
        *self.sink(port) = sink;
    }

    /// A function has no identity, so the first value is taken as it is.
    fn fold(&mut self, port: Port, words: &[Value]) {
        let (code, sink) = (self.code, self.sink(port).clone());
        let (Collector::Merge { merge, .. }, Some(sent)) = (sink.collector, sink.sent) else { return };
        let merged = code.block(|| self.merge(merge, &sink.row.ty, &sink.state, words));
        let state = code.branch(sent, merged, Builder::giving(words));
        *self.sink(port) = Sink { state, sent: Some(code.value(true)), ..sink };
    }

    /// The row is stored in any case, and the cursor moves past it if the guard holds.
    pub(super) fn push(&mut self, port: Port, words: &[Value], guard: Value) {
        let (code, Sink { row, place, state, .. }) = (self.code, self.sink(port).clone());
        let cursor = field(place[0], pack_layout::CURSOR);
        let grown = code.block(|| {
            code.store(cursor, Cell::Int, state[0]);
            self.ask(runtime!(pack_grow), &place);
            pack_room(code, place[0])
        });
        let room = code.branch(code.ne(state[0], state[1]), Builder::giving(&state), grown);
        row.store(code, at(room[0], 0), words);
        if !row.is_flat() {
            code.store(cursor, Cell::Int, room[0]);
            self.ask(runtime!(pack_keep), &place);
        }
        let advance = code.mul(code.unary(Unary::BoolToInt, guard), row.size.max(1));
        self.sink(port).state = vec![code.add(room[0], advance), room[1]];
    }

    /// Merges a value into the row of its key.
    pub(super) fn scatter(&mut self, prims: &[Prim], row: &Row, rows: Value, key: Value, words: &[Value]) {
        let (code, place) = (self.code, row.item(rows, key));
        row.store(code, place, &self.merge_leaves(prims, &row.ty, &row.load(code, place), words));
    }
}
