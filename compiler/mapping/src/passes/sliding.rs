//! A pack that is only counted, and merged through a sliding window, is never built whole.
//!
//! ```text
//! T = pack { forall i { … } }                   S = pack { forall block { B = pack { forall i in block { … } }
//! merge { forall 0 <= k < ||T|| - w {     ->                              the first and last w of B } }
//!           f(T[k], …, T[k + w]) } }            merge { the gaps of S, and its windows that cross none }
//! ```
//!
//! The element of `S` after a *gap* also holds how many were left out, and the merge of its block's windows. Those are
//! merged even where a guard would have skipped them. If one then fails, the traced run puts that right.

use crystal_core::{Comparison, Prim};
use crystal_machine::{Atom, Axis, Block, Builder, Collector, Grouping, Merge, Op, Port, Program, Reg, Step};
use crystal_value::Type;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::rewrite::arithmetic::{Arithmetic, at_once, between};
use crate::rewrite::copy::{Copier, Rewrite};
use crate::target::Target;

/// A block's pack stays in the second-level cache.
const BLOCK: i64 = 1 << 15;
const WIDEST: i64 = 16;

/// A merge over all the windows of a tuple.
struct Sliding {
    tuple: Reg,
    results: Vec<Reg>,
    port: Port,
    collector: Collector,
    /// It reads nothing that is defined after the pack, but for the window.
    body: Block,
    /// The offset in the window of each index that the body reads, and the greatest that there may be.
    offsets: FxHashMap<Reg, i64>,
    width: i64,
}

/// Not for a program that is traced.
pub fn fuse_packs(program: Program, target: Target) -> Program {
    let (procs, mut builder) = (program.reachable(), Builder::new(program));
    let captured: Vec<_> =
        procs[1..].iter().flat_map(|&proc| builder.program.free_regs(&builder.program[proc].body)).collect();
    for proc in procs {
        let mut body = std::mem::take(&mut builder.program[proc].body);
        fuse(&mut builder, &mut body, &captured, if target.is_fine() { 7 } else { BLOCK });
        builder.program[proc].body = body;
    }
    builder.program.prune();
    builder.program
}

fn fuse(builder: &mut Builder, block: &mut Block, captured: &[Reg], block_size: i64) {
    for at in (0..block.steps.len()).rev() {
        block.steps[at].op.blocks_mut().into_iter().for_each(|inner| fuse(builder, inner, captured, block_size));
        let found = find(&builder.program, block, at).filter(|sliding| !captured.contains(&sliding.tuple));
        let Some(sliding) = found else { continue };
        let mut later = Block { steps: block.steps.split_off(at + 1), results: Vec::new() };
        let Some(Step { op: Op::Collect { port, body, .. }, span, .. }) = block.steps.pop() else {
            unreachable!("it is a pack")
        };
        builder.span = span;
        builder.begin();
        let seams = sliding.seams(builder, port, body, block_size);
        let size = sliding.size(builder, seams);
        block.steps.extend(builder.end(Vec::new()).steps);
        later.walk_mut(&mut |step| match &mut step.op {
            Op::Size(tuple) if *tuple == sliding.tuple => step.op = Op::Select(true.into(), size, size),
            Op::Collect { port, body, .. } if *port == sliding.port => *body = sliding.merge_of_seams(builder, seams),
            _ => {}
        });
        block.steps.extend(later.steps);
    }
}

/// The one merge that reads the step at `at`, if that is a pack of scalars with one loop.
fn find(program: &Program, block: &Block, at: usize) -> Option<Sliding> {
    let Op::Collect { collector: Collector::Pack, body: packing, .. } = &block.steps[at].op else { return None };
    let tuple = block.steps[at].results[0];
    let mut nested = packing.steps.iter().filter(|step| !step.op.blocks().is_empty());
    let (Some(Step { op: Op::Forall { axis, .. }, .. }), None) = (nested.next(), nested.next()) else { return None };
    if axis.down || !program.ty(tuple.into()).element()?.leaves().iter().all(Type::is_scalar) {
        return None;
    }

    let is_read = |step: &Step| matches!(step.op, Op::Fetch { source, .. } if source == tuple);
    let (mut later, mut merge, mut uses) =
        (FxHashMap::default(), None, usize::from(block.results.contains(&tuple.into())));
    for step in &block.steps[at + 1..] {
        step.walk(&mut |step| {
            later.extend(step.results.iter().chain(step.op.bound()).map(|&reg| (reg, &step.op)));
            uses += step.op.blocks().iter().filter(|inner| inner.results.contains(&tuple.into())).count();
            match &step.op {
                Op::Size(_) => {}
                Op::Collect { body, .. } if body.any(is_read) => merge = Some(step),
                op => uses += op.uses().filter(|&reg| reg == tuple).count(),
            }
        });
    }
    let Step { op: Op::Collect { port, collector, body: merging }, results, .. } = merge? else { return None };
    let Collector::Merge { merge: Merge::Leafwise(_), grouping: Grouping::Free } = collector else { return None };
    let (Step { op: Op::Forall { axis, body }, .. }, leading) = merging.steps.split_last()? else { return None };

    // An int as a register and a small constant.
    let sum = |atom: Atom| match later.get(&atom.reg()?) {
        Some(Op::Compute { prim: prim @ (Prim::Add | Prim::Subtract), args, .. }) => {
            let constant = i64::from(i32::try_from(args[1].int()?).ok()?);
            Some((args[0].reg()?, if *prim == Prim::Add { constant } else { -constant }))
        }
        _ => Some((atom.reg()?, 0)),
    };
    let first = i64::from(i32::try_from(axis.low.value.int()?).ok()?) + i64::from(axis.low.strict);
    let (size, beyond) = sum(axis.high.value)?;
    let width = first - beyond + i64::from(axis.high.strict) - 1;
    let mut offsets = FxHashMap::default();
    body.walk(&mut |step| {
        if let Op::Fetch { index: Atom::Reg(index), .. } = step.op
            && let Some((base, offset)) = sum(index.into()).filter(|_| is_read(step))
            && base == axis.index
            && (0..=width).contains(&(first + offset))
        {
            offsets.insert(index, first + offset);
            uses -= 1;
        }
    });
    let is_whole = matches!(later.get(&size), Some(Op::Size(of)) if *of == tuple);
    let leads_simply = leading.iter().all(|step| matches!(step.op, Op::Compute { checked: false, .. } | Op::Size(_)));
    let (results, port, collector, body) = (results.clone(), *port, collector.clone(), body.clone());
    let sliding = Sliding { tuple, results, port, collector, body, offsets, width };
    let fits = uses == 0 && is_whole && leads_simply && (1..=WIDEST).contains(&width);
    (fits && sliding.is_closed(|reg| !later.contains_key(&reg))).then_some(sliding)
}

impl Sliding {
    /// Whether it reads an element of the window, or computes where one lies.
    fn is_access(&self, step: &Step) -> bool {
        matches!(step.op, Op::Fetch { source, .. } if source == self.tuple)
            || step.results.iter().any(|reg| self.offsets.contains_key(reg))
    }

    /// Whether the body is local code that could run where the pack does.
    fn is_closed(&self, is_earlier: impl Fn(Reg) -> bool) -> bool {
        let (mut own, mut read, mut is_local) = (FxHashSet::<Reg>::default(), Vec::new(), true);
        self.body.walk(&mut |step| {
            own.extend(step.results.iter().filter(|reg| !self.offsets.contains_key(reg)));
            read.extend(step.op.blocks().iter().flat_map(|inner| &inner.results).filter_map(|atom| atom.reg()));
            if !self.is_access(step) {
                read.extend(step.op.uses());
                is_local &= match step.op {
                    Op::Send { port, .. } => port == self.port,
                    _ => matches!(
                        step.op,
                        Op::Compute { .. }
                            | Op::Select(..)
                            | Op::Check { .. }
                            | Op::If { .. }
                            | Op::Size(_)
                            | Op::Fetch { .. }
                    ),
                };
            }
        });
        is_local && read.into_iter().all(|reg| own.contains(&reg) || is_earlier(reg) && reg != self.tuple)
    }

    /// The leaves of an element of the pack, and of a merged value.
    fn types(&self, program: &Program) -> (Vec<Type>, Vec<Type>) {
        let element = program.ty(self.tuple.into()).element().map_or(Vec::new(), Type::leaves);
        (element, self.results.iter().map(|&reg| program.ty(reg.into())).collect())
    }

    /// Adds the pack of what each block keeps. Each element has the size of the gap before it, and then its merge.
    fn seams(&self, builder: &mut Builder, port: Port, packing: Block, block_size: i64) -> Reg {
        let (element, merged) = self.types(&builder.program);
        let no_gap: Vec<_> = [Type::Int].iter().chain(&merged).map(|leaf| builder.blank(leaf)).collect();
        let seams = builder.port();
        let body = builder.block(|builder| {
            for step in packing.steps {
                match step.op {
                    Op::Send { port: to, values } if to == port => {
                        builder.push(Vec::new(), Op::Send { port: seams, values: [&values[..], &no_gap].concat() });
                    }
                    Op::Forall { axis, body } => in_blocks(builder, axis, block_size, |builder, axis| {
                        let body = Block {
                            steps: vec![Step { op: Op::Forall { axis, body }, results: Vec::new(), span: step.span }],
                            results: Vec::new(),
                        };
                        let ty = builder.program.ty(self.tuple.into());
                        let part = builder.leaf(Op::Collect { port, collector: Collector::Pack, body }, ty);
                        self.keep_ends(builder, part, seams);
                    }),
                    op => builder.push(step.results, op),
                }
            }
            Vec::new()
        });
        let ty = Type::tuple(Type::record([element, vec![Type::Int], merged].concat()));
        builder.leaf(Op::Collect { port: seams, collector: Collector::Pack, body }, ty)
    }

    fn keep_ends(&self, builder: &mut Builder, part: Reg, seams: Port) {
        let size = builder.size(part);
        let gap = builder.sub(size, 2 * self.width);
        let gap = builder.greatest(gap, 0);
        let port = builder.port();
        let body = builder.block(|builder| {
            let (has_gap, all) = (builder.less(0, gap), builder.sub(size, self.width));
            let count = builder.select(has_gap, all, 0.into());
            at_once(builder, "window", count, |builder, start| self.window(builder, part, start, port));
            Vec::new()
        });
        let ty = Type::record(self.types(&builder.program).1);
        let merged = builder.value(Op::Collect { port, collector: self.collector.clone(), body }, &ty);
        let kept = builder.sub(size, gap);
        at_once(builder, "kept", kept, |builder, number| {
            let (is_head, follows) =
                (builder.less(number, self.width), builder.compare(number, Comparison::Equal, self.width.into()));
            let skipped = builder.select(is_head, 0.into(), gap);
            let index = builder.add(number, skipped);
            let values =
                [builder.fetch(part, index), vec![builder.select(follows, gap, 0.into())], merged.clone()].concat();
            builder.push(Vec::new(), Op::Send { port: seams, values });
        });
    }

    /// The size of the gap before an element of the seams, whether its block sent anything, and their merge.
    fn gap(&self, builder: &mut Builder, seams: Reg, index: Atom) -> Vec<Atom> {
        builder.fetch(seams, index).split_off(self.types(&builder.program).0.len())
    }

    fn size(&self, builder: &mut Builder, seams: Reg) -> Atom {
        let (port, kept) = (builder.port(), builder.size(seams));
        let body = builder.block(|builder| {
            at_once(builder, "kept", kept, |builder, index| {
                let gap = self.gap(builder, seams, index)[0];
                builder.push(Vec::new(), Op::Send { port, values: vec![gap] });
            });
            Vec::new()
        });
        let collector = Collector::Merge { merge: Merge::Leafwise(vec![Prim::Add]), grouping: Grouping::Free };
        let left_out = builder.value(Op::Collect { port, collector, body }, &Type::record([Type::Bool, Type::Int]))[1];
        builder.add(kept, left_out)
    }

    fn merge_of_seams(&self, builder: &mut Builder, seams: Reg) -> Block {
        builder.block(|builder| {
            let kept = builder.size(seams);
            let windows = builder.sub(kept, self.width);
            // A window starts at the element before each gap.
            at_once(builder, "window", windows, |builder, start| {
                let mut is_unbroken = true.into();
                for offset in 1..=self.width {
                    let index = builder.add(start, offset);
                    let gap = self.gap(builder, seams, index);
                    let has_gap = builder.less(0, gap[0]);
                    if offset == 1 {
                        let sends = builder.both(has_gap, gap[1]);
                        when(builder, sends, |builder| {
                            builder.push(Vec::new(), Op::Send { port: self.port, values: gap[2..].to_vec() })
                        });
                    }
                    is_unbroken = builder.select(has_gap, false.into(), is_unbroken);
                }
                when(builder, is_unbroken, |builder| self.window(builder, seams, start, self.port));
            });
            Vec::new()
        })
    }

    /// Adds a copy of the body for the window at `start` of a tuple whose elements begin like the pack's.
    fn window(&self, builder: &mut Builder, source: Reg, start: Atom, port: Port) {
        Copier::default().steps(builder, &self.body, &mut Window { sliding: self, source, start, port });
    }
}

struct Window<'s> {
    sliding: &'s Sliding,
    source: Reg,
    start: Atom,
    port: Port,
}

impl Rewrite for Window<'_> {
    fn rewrite(&mut self, copier: &mut Copier, builder: &mut Builder, step: &Step) -> Option<Vec<Atom>> {
        match &step.op {
            Op::Send { values, .. } => {
                builder.push(Vec::new(), Op::Send { port: self.port, values: copier.atoms(values) })
            }
            Op::Fetch { source, index: Atom::Reg(index), .. } if *source == self.sliding.tuple => {
                let index = builder.add(self.start, self.sliding.offsets[index]);
                return Some(builder.fetch(self.source, index));
            }
            _ if self.sliding.is_access(step) => {}
            _ => return None,
        }
        Some(Vec::new())
    }
}

/// Runs what `build` adds for each block of an ascending axis, whose index it keeps.
fn in_blocks(builder: &mut Builder, axis: Axis, size: i64, build: impl FnOnce(&mut Builder, Axis)) {
    let first = builder.add(axis.low.value, i64::from(axis.low.strict));
    let last = builder.sub(axis.high.value, i64::from(axis.high.strict));
    let gap = builder.sub(last, first);
    let whole = builder.div(gap, size);
    let count = builder.add(whole, 1);
    at_once(builder, "block", count, |builder, block| {
        let before = builder.mul(block, size);
        let low = builder.add(first, before);
        let high = builder.add(low, size - 1);
        let high = builder.least(high, last);
        let ends = between(builder, None, low, high, false);
        build(builder, Axis { index: axis.index, ..ends });
    });
}

fn when(builder: &mut Builder, condition: Atom, build: impl FnOnce(&mut Builder)) {
    builder.begin();
    build(builder);
    let then = builder.end(Vec::new());
    builder.branch(condition, then, Block::default());
}
