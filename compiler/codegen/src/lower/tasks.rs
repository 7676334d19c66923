//! Cuts the work of a step into chunks, which the runtime hands to threads.
//!
//! The code of a chunk is a function of its own, the *task*, which finds what it reads in a row on its caller's
//! stack. There is no second, sequential copy: a small problem is one chunk. Each chunk collects on its own, and the
//! caller then combines what they gathered in their order.

use crystal_loops::{Cell, Order, Ty, Value};
use crystal_machine::{Block, Collector, Grouping, Port, Reg, Step};
use crystal_runtime::abi::pack_layout;

use super::Lowerer;
use super::axes::Positions;
use super::collectors::{Sink, pack_room};
use crate::builder::{Builder, at, field};
use crate::words::{Row, word_leaf};

/// A beta operation gives a chunk its own results only if it sends at least this many values for each key.
const SENDS_PER_KEY: i64 = 4;

/// A division of `count` positions into chunks of `size`, but for the last.
#[derive(Clone, Copy)]
pub struct Division {
    pub count: Value,
    pub size: Value,
}

impl Division {
    pub fn chunks(self, code: &Builder) -> Value {
        code.div_ceil(self.count, self.size)
    }

    pub fn positions(self, code: &Builder, chunk: Value) -> Positions {
        let start = code.mul(chunk, self.size);
        (start, code.min(code.add(start, self.size), self.count))
    }
}

/// How the chunks of a task depend on each other and on their caller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    Independent,
    /// Each has much to prepare, so there is one for each thread.
    Coarse,
    /// They leave tuples for the caller, which each has to [`Lowerer::deliver`].
    Delivering,
    /// They are the strips of a wavefront.
    Pipelined,
}

/// What the code of a task is given.
pub struct Chunk<'w> {
    pub number: Value,
    pub positions: Positions,
    /// Its own copies of the words that the caller passed.
    pub words: &'w [Value],
    pub pipeline: Option<Value>,
}

impl<'a> Lowerer<'a> {
    pub(super) fn visible(&self, step: &Step) -> Vec<Reg> {
        self.program.free_regs_of(std::slice::from_ref(step))
    }

    /// Whether several threads may share the processors of a step, which send to these ports.
    pub(super) fn may_fork(&self, step: &Step, ports: &[Port]) -> bool {
        self.options.workers() > 1 && !self.scope.in_task && self.may_divide(step, ports)
    }

    /// Whether they may be cut into chunks at all.
    pub(super) fn may_divide(&self, step: &Step, ports: &[Port]) -> bool {
        let combines = |port| match self.scope.sinks[port] {
            Sink { collector: Collector::Merge { grouping: Grouping::Free, .. } | Collector::Beta { .. }, .. } => true,
            Sink { collector: Collector::Pack, .. } | Sink { run: Some(_), .. } => ports.len() == 1,
            _ => false,
        };
        !self.options.traced && !self.scope.in_lanes && ports.iter().all(combines) && !self.facts.is_serial(step)
    }

    /// Divides positions that each take this much work, unless they are known to be too few for a second thread.
    pub(super) fn divide(&mut self, count: Value, work: Value, ports: &[Port], manner: Manner) -> Option<Division> {
        let (code, [grains, threads]) = (self.code, self.sharing(self.times(work, count)));
        if code.known_float(grains).is_some_and(|grains| grains < 2.0)
            || code.known(count).is_some_and(|count| count < 2)
        {
            return None;
        }
        let (mut unit, mut most) = (1, if manner == Manner::Coarse { threads } else { count });
        for sink in ports.iter().map(|port| &self.scope.sinks[port]) {
            if let Collector::Beta { .. } = sink.collector {
                let sends = if self.options.grain() == 1 { count } else { code.div(count, SENDS_PER_KEY) };
                most = code.min(threads, code.div_ceil(sends, sink.place[1]));
            }
            unit = sink.run.map_or(unit, i64::from);
        }
        Some(Division {
            count,
            size: code.size(sizing!(chunk_size), &[grains, threads, count, code.value(unit), most]),
        })
    }

    /// Runs `part` on the positions of an axis: on threads if that may pay, and in runs if a port asks for them.
    /// It is given its own copies of the `words`. The `counts` are those of this axis and of any inside it.
    pub(super) fn distribute(
        &mut self,
        (step, body): (&'a Step, &'a Block),
        counts: &[Value],
        words: &[Value],
        manner: Manner,
        part: impl FnOnce(&mut Self, Positions, &[Value]),
    ) {
        let (code, ports) = (self.code, self.ports_of([body]));
        if self.may_fork(step, &ports) {
            let visible = self.visible(step);
            let work = self.work(body, &visible);
            let work = counts[1..].iter().fold(work, |work, &count| self.times(work, count));
            if let Some(division) = self.divide(counts[0], work, &ports, manner) {
                return self.fork(visible, &ports, division, words, manner, |this, chunk| {
                    part(this, chunk.positions, chunk.words);
                });
            }
        }
        let in_runs: Vec<_> = ports.iter().copied().filter(|port| self.scope.sinks[port].run.is_some()).collect();
        let Some(length) = in_runs.first().and_then(|port| self.scope.sinks[port].run) else {
            return part(self, (code.value(0), counts[0]), words);
        };
        let runs = Division { count: counts[0], size: code.value(i64::from(length)) };
        self.around((code.value(0), runs.chunks(code)), body, Order::Sequential, |this, run| {
            let state = this.apart(&in_runs, |this| part(this, runs.positions(code, run), words));
            this.absorb(&in_runs, state);
        });
    }

    /// Runs `part` as a task on each chunk, with the registers and words that it reads.
    pub(super) fn fork(
        &mut self,
        mut regs: Vec<Reg>,
        ports: &[Port],
        division: Division,
        words: &[Value],
        manner: Manner,
        part: impl FnOnce(&mut Self, Chunk),
    ) {
        let (code, chunks) = (self.code, division.chunks(self.code));
        let sinks: Vec<_> = ports.iter().map(|port| (*port, self.scope.sinks[port].clone())).collect();
        let mut merging = Vec::new();
        for (port, sink) in &sinks {
            if let Collector::Merge { merge, .. } = sink.collector {
                merging.push(*port);
                regs.extend(self.merge_captures(merge));
            }
        }
        let pack = sinks.iter().find(|(_, sink)| matches!(sink.collector, Collector::Pack));
        let (partial, run) = (self.port_row(&merging), sinks.iter().find_map(|(_, sink)| sink.run).map(i64::from));
        let delivers = manner == Manner::Delivering || !partial.is_flat();

        let gather = |this: &mut Self| {
            let partial_count = run.map_or(chunks, |length| code.div_ceil(division.count, length));
            let partials = if merging.is_empty() { code.value(0) } else { this.allocate(partial_count, partial.size) };
            let places: Vec<_> = sinks.iter().map(|(_, sink)| this.private_results(sink, chunks)).collect();
            let shared = [&[division.count, division.size, partials], words, &places.concat()].concat();
            let has_extra = pack.is_some() || manner == Manner::Pipelined;
            let task = this.task(&regs, &shared, has_extra, |this, shared, number, extra| {
                let (division, partials) = (Division { count: shared[0], size: shared[1] }, shared[2]);
                let (words, mut places) = shared[3..].split_at(words.len());
                for (port, sink) in &sinks {
                    let own = this.chunk_sink(sink, &mut places, number, extra);
                    this.scope.sinks.insert(*port, own);
                }
                let gathering = |this: &mut Self, positions, slot| {
                    let state =
                        this.apart(&merging, |this| part(this, Chunk { number, positions, words, pipeline: extra }));
                    partial.store(code, partial.item(partials, slot), &state);
                };
                let positions = division.positions(code, number);
                let slots = run.map(|length| (code.div(positions.0, length), code.div_ceil(positions.1, length)));
                match run.zip(slots) {
                    Some((length, slots)) => code.each(slots, Order::Sequential, |slot| {
                        gathering(this, Division { size: code.value(length), ..division }.positions(code, slot), slot);
                    }),
                    None => gathering(this, positions, number),
                }
                if !partial.is_flat() {
                    let (first, end) = slots.unwrap_or_else(|| (number, code.add(number, 1)));
                    this.deliver(&partial, partials, (first, end));
                }
                if let Some((port, _)) = pack {
                    let sink = this.sink(*port);
                    code.store(field(sink.place[0], pack_layout::CURSOR), Cell::Int, sink.state[0]);
                }
            });

            let args = [task[0], task[1], chunks];
            match pack {
                Some((port, _)) => {
                    let sink = this.sink(*port);
                    let pack = sink.place[0];
                    code.store(field(pack, pack_layout::CURSOR), Cell::Int, sink.state[0]);
                    this.ask(runtime!(parallel_extend), &[&args[..], &[pack]].concat());
                    this.sink(*port).state = pack_room(code, pack);
                }
                None if manner == Manner::Pipelined => this.ask(runtime!(pipeline), &args),
                None if delivers => this.ask(runtime!(parallel_delivering), &args),
                None => this.ask(runtime!(parallel), &args),
            }
            if !merging.is_empty() {
                this.carrying((code.value(0), partial_count), &[], &merging, Order::Sequential, |this, slot, none| {
                    this.absorb(&merging, partial.load(code, partial.item(partials, slot)));
                    none
                });
            }
            sinks.iter().zip(places).for_each(|((_, sink), place)| this.merge_private_results(sink, &place, chunks));
        };
        if delivers {
            gather(self);
            self.note_allocation();
        } else {
            self.temporarily(gather);
        }
    }

    /// Hands the caller of a task what some rows of an array reach.
    pub(super) fn deliver(&mut self, row: &Row, rows: Value, (first, end): Positions) {
        let args = [row.skip(self.code, rows, first), self.code.sub(end, first), self.shape(row)];
        self.ask(runtime!(deliver), &args);
    }

    /// For a beta operation: its results, their number, and room for those of each chunk after the first.
    fn private_results(&mut self, sink: &Sink, chunks: Value) -> Vec<Value> {
        let (code, Collector::Beta { .. }) = (self.code, sink.collector) else { return Vec::new() };
        let rows = code.saturating_mul(code.max(code.sub(chunks, 1), 0), sink.place[1]);
        vec![sink.place[0], sink.place[1], self.allocate(rows, sink.row.size)]
    }

    fn merge_private_results(&mut self, Sink { collector, row, .. }: &Sink, place: &[Value], chunks: Value) {
        let (code, Collector::Beta { prims, .. }, &[results, count, private]) = (self.code, collector, place) else {
            return;
        };
        code.each((0, code.sub(chunks, 1)), Order::Sequential, |chunk| {
            let own = row.skip(code, private, code.mul(chunk, count));
            code.each((0, count), Order::Sequential, |key| {
                self.scatter(prims, row, results, key, &row.load(code, row.item(own, key)));
            });
        });
    }

    /// A chunk's own sink, which takes its share of what [`Lowerer::private_results`] gave.
    fn chunk_sink(&mut self, sink: &Sink<'a>, places: &mut &[Value], chunk: Value, pack: Option<Value>) -> Sink<'a> {
        let (code, row) = (self.code, &sink.row);
        let place = match (sink.collector, *places) {
            (Collector::Beta { prims, .. }, &[results, count, private, ref rest @ ..]) => {
                *places = rest;
                let (is_first, own) = (code.eq(chunk, 0), row.skip(code, private, code.mul(code.sub(chunk, 1), count)));
                row.fill(code, own, code.select(is_first, 0, count), |_| self.identities(prims, &row.ty));
                vec![code.select(is_first, results, own), count]
            }
            (Collector::Pack, _) => pack.into_iter().collect(),
            _ => Vec::new(),
        };
        self.empty_sink(sink.collector, row.clone(), place, sink.sent.is_some())
    }

    /// Writes a task, and gives its address and that of its environment. The body takes its copies of the words, the
    /// number of its chunk, and the further argument that some tasks have.
    fn task(
        &mut self,
        regs: &[Reg],
        words: &[Value],
        has_extra: bool,
        body: impl FnOnce(&mut Self, &[Value], Value, Option<Value>),
    ) -> [Value; 2] {
        let (code, span) = (self.code, self.scope.span);
        let all = [words, &self.all_words(regs)].concat();
        // Constants stay so, and words that are one value here are one value there, for the loop passes to see.
        let constants: Vec<_> = all.iter().map(|&word| Some((code.ty(word), code.bits(word)?))).collect();
        let mut passed: Vec<_> = all.iter().copied().filter(|&word| code.bits(word).is_none()).collect();
        passed.sort_unstable();
        passed.dedup();
        let row = Row::of(code.types(&passed).into_iter().map(word_leaf));
        let (environment, task) = (self.spill(&row, &passed), code.declare());

        let params = vec![Ty::Int; 2 + usize::from(has_extra)];
        self.define(task, format!("{}.task", self.scope.name), true, &params, |this, params| {
            let copies = row.load(code, at(params[0], 0));
            let copy = |(word, constant): (&Value, Option<(Ty, i64)>)| match constant {
                Some((ty, bits)) => code.constant(ty, bits),
                None => copies[passed.partition_point(|other| other < word)],
            };
            let all: Vec<_> = all.iter().zip(constants).map(copy).collect();
            this.bind(regs, &all[words.len()..]);
            (this.scope.span, this.scope.in_loop, this.scope.in_task) = (span, true, true);
            this.uncounted(|this| body(this, &all[..words.len()], params[1], params.get(2).copied()));
            Vec::new()
        });
        [code.address_of(task), environment]
    }
}
