//! Symbolic values. Two registers that compute the same thing from the same opaque registers have the same term,
//! even in different procedures, and a term can be computed again wherever those registers are visible.

use crystal_core::{Cause, Comparison, Prim, Scalar};
use crystal_machine::{Atom, Block, Builder, Interval, Kind, LiteralId, Op, ProcId, Program, Reg};
use crystal_value::Type;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::analysis::affine::Affine;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(pub u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// A parameter, an index, or the result of a step that is not worth repeating.
    Opaque(Reg),
    Scalar(Scalar),
    Compute(Prim, Vec<Term>),
    /// Evaluates only the operand that it picks.
    Choose(Term, Term, Term),
    Literal(LiteralId),
    Size(Term),
    /// One leaf of an element.
    Fetch(Term, Term, usize),
    /// One result of a lazy constant.
    Force(Reg, usize),
}

/// A larger term is left opaque, which bounds the cost of every question about it.
const LARGEST: u32 = 64;

struct Info {
    affine: Affine,
    range: Interval,
    is_int: bool,
    /// The opaque registers and slots in it.
    regs: Vec<Reg>,
    size: u32,
}

pub struct Terms {
    nodes: IndexSet<Node, FxBuildHasher>,
    infos: Vec<Info>,
    of_reg: Vec<Option<Term>>,
    /// For each register, the position of its procedure among the reachable ones, and its own in the whole walk.
    places: Vec<(usize, u32)>,
    pub procs: Vec<ProcId>,
    defined: u32,
}

/// The atoms that stand for some opaque terms when a term is computed.
pub type Bindings = FxHashMap<Term, Atom>;

impl Terms {
    pub fn new(program: &Program) -> Terms {
        let count = program.regs.len();
        let (nodes, procs) = (IndexSet::default(), program.reachable());
        let mut terms = Terms {
            nodes,
            infos: Vec::new(),
            of_reg: vec![None; count],
            places: vec![(0, 0); count],
            procs,
            defined: 0,
        };
        // A procedure comes after the one that defines what it captures.
        for position in 0..terms.procs.len() {
            let proc = &program[terms.procs[position]];
            proc.params.iter().for_each(|&param| terms.define(program, param, position, None));
            terms.read(program, &proc.body, position);
        }
        terms
    }

    fn read(&mut self, program: &Program, block: &Block, proc: usize) {
        for step in &block.steps {
            let before = self.defined;
            step.op.bound().into_iter().for_each(|&reg| self.define(program, reg, proc, None));
            step.op.blocks().into_iter().for_each(|inner| self.read(program, inner, proc));
            for (leaf, &result) in step.results.iter().enumerate() {
                let node = match &step.op {
                    Op::Compute { prim, args, .. } => {
                        Some(Node::Compute(*prim, args.iter().map(|&arg| self.of(arg)).collect()))
                    }
                    Op::Select(condition, then, otherwise) => Some(self.choice(*condition, *then, *otherwise)),
                    Op::If { condition, then, otherwise } => {
                        Some(self.choice(*condition, then.results[leaf], otherwise.results[leaf]))
                    }
                    Op::Trace { body, .. } => Some(self.choice(true.into(), body.results[leaf], body.results[leaf])),
                    Op::Literal(literal) => {
                        matches!(program.ty(result.into()), Type::Tuple(_)).then_some(Node::Literal(*literal))
                    }
                    Op::Size(tuple) => {
                        let tuple = self.of((*tuple).into());
                        Some(match *self.node(tuple) {
                            Node::Literal(literal) => Node::Scalar(Scalar::Int(program[literal].length as i64)),
                            _ => Node::Size(tuple),
                        })
                    }
                    Op::Fetch { source, index, .. } => {
                        Some(Node::Fetch(self.of((*source).into()), self.of(*index), leaf))
                    }
                    Op::Force(slot) => Some(Node::Force(*slot, leaf)),
                    _ => None,
                };
                let term = node.map(|node| self.intern(node)).filter(|&term| {
                    let info = self.info(term);
                    info.size <= LARGEST && info.regs.iter().all(|reg| self.places[reg.0 as usize].1 <= before)
                });
                self.define(program, result, proc, term);
            }
        }
    }

    fn choice(&mut self, condition: Atom, then: Atom, otherwise: Atom) -> Node {
        let [condition, then, otherwise] = [condition, then, otherwise].map(|atom| self.of(atom));
        if then == otherwise { self.node(then).clone() } else { Node::Choose(condition, then, otherwise) }
    }

    fn define(&mut self, program: &Program, reg: Reg, proc: usize, term: Option<Term>) {
        self.defined += 1;
        self.places[reg.0 as usize] = (proc, self.defined);
        let term = term.unwrap_or_else(|| self.intern(Node::Opaque(reg)));
        let info = &mut self.infos[term.0 as usize];
        info.is_int = program[reg].kind == Kind::Value(Type::Int);
        info.range = program[reg].range;
        self.of_reg[reg.0 as usize] = Some(term);
    }

    /// The position in [`Terms::procs`] of the procedure that defines a register.
    pub fn owner(&self, reg: Reg) -> usize {
        self.places[reg.0 as usize].0
    }

    pub fn of(&mut self, atom: Atom) -> Term {
        match atom {
            Atom::Reg(reg) => self.of_reg[reg.0 as usize].unwrap_or_else(|| self.intern(Node::Opaque(reg))),
            Atom::Scalar(scalar) => self.intern(Node::Scalar(scalar)),
        }
    }

    pub fn affine_of(&mut self, atom: Atom) -> Affine {
        let term = self.of(atom);
        self.affine(term).clone()
    }

    pub fn node(&self, term: Term) -> &Node {
        &self.nodes[term.0 as usize]
    }

    fn info(&self, term: Term) -> &Info {
        &self.infos[term.0 as usize]
    }

    pub fn affine(&self, term: Term) -> &Affine {
        &self.info(term).affine
    }

    pub fn range(&self, term: Term) -> Interval {
        self.info(term).range
    }

    pub fn is_int(&self, term: Term) -> bool {
        self.info(term).is_int
    }

    pub fn regs(&self, term: Term) -> &[Reg] {
        &self.info(term).regs
    }

    /// The `x` and `m` of a form `x mod m`.
    pub fn cyclic(&self, form: &Affine) -> Option<(&Affine, &Affine)> {
        let (&[(term, 1)], 0) = (&form.parts[..], form.constant) else { return None };
        let Node::Compute(Prim::Mod, args) = self.node(term) else { return None };
        Some((self.affine(args[0]), self.affine(args[1])))
    }

    fn intern(&mut self, node: Node) -> Term {
        let (position, new) = self.nodes.insert_full(node);
        let term = Term(position as u32);
        if new {
            let (children, mut regs) = match self.node(term) {
                Node::Opaque(reg) | Node::Force(reg, _) => (Vec::new(), vec![*reg]),
                Node::Scalar(_) | Node::Literal(_) => (Vec::new(), Vec::new()),
                Node::Compute(_, args) => (args.clone(), Vec::new()),
                Node::Choose(condition, then, otherwise) => (vec![*condition, *then, *otherwise], Vec::new()),
                Node::Size(tuple) => (vec![*tuple], Vec::new()),
                Node::Fetch(tuple, index, _) => (vec![*tuple, *index], Vec::new()),
            };
            regs.extend(children.iter().flat_map(|&child| self.regs(child)));
            regs.sort_unstable();
            regs.dedup();
            let size = children.iter().fold(1u32, |size, &child| size.saturating_add(self.info(child).size));
            let is_int = match self.node(term) {
                Node::Scalar(scalar) => matches!(scalar, Scalar::Int(_)),
                Node::Compute(prim, _) => self.is_int(children[0]) && prim.result_type(&Type::Int) == Type::Int,
                _ => false,
            };
            let affine = self.linearise(term).filter(|form| is_int && form.is_modest()).unwrap_or_else(|| term.into());
            self.infos.push(Info { affine, range: Interval::ANY, is_int, regs, size });
        }
        term
    }

    fn linearise(&self, term: Term) -> Option<Affine> {
        match self.node(term) {
            Node::Scalar(Scalar::Int(value)) => Some(Affine::constant((*value).into())),
            Node::Compute(prim, args) => {
                let (a, b) = (self.affine(args[0]), self.affine(*args.last()?));
                let small = |form: &Affine| form.as_constant().filter(|factor| factor.abs() < 1 << 40);
                match prim {
                    Prim::Add => Some(a.plus_times(b, 1)),
                    Prim::Subtract => Some(a - b),
                    Prim::Negate => Some(-a),
                    Prim::Multiply => small(a).map(|a| b.times(a)).or_else(|| Some(a.times(small(b)?))),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// A constant that does not fit becomes a sum that overflows when it is computed.
    fn int(&mut self, value: i128) -> Term {
        let mut scalar = |value| self.intern(Node::Scalar(Scalar::Int(value)));
        let fitting = value.clamp(i64::MIN.into(), i64::MAX.into());
        if fitting == value {
            return scalar(value as i64);
        }
        let args =
            vec![scalar(fitting as i64), scalar((value - fitting).clamp(i64::MIN.into(), i64::MAX.into()) as i64)];
        self.intern(Node::Compute(Prim::Add, args))
    }

    fn sum(&mut self, form: &Affine) -> Term {
        let mut parts = form.parts.clone();
        parts.sort_by_key(|part| part.1 < 0);
        let mut sum = None;
        for (mut term, coefficient) in parts {
            if coefficient.abs() != 1 {
                let factor = self.int(coefficient.abs());
                term = self.intern(Node::Compute(Prim::Multiply, vec![term, factor]));
            }
            sum = Some(match (sum, coefficient > 0) {
                (None, true) => term,
                (None, false) => self.intern(Node::Compute(Prim::Negate, vec![term])),
                (Some(sum), true) => self.intern(Node::Compute(Prim::Add, vec![sum, term])),
                (Some(sum), false) => self.intern(Node::Compute(Prim::Subtract, vec![sum, term])),
            });
        }
        let constant = self.int(form.constant);
        match sum {
            Some(sum) if form.constant != 0 => self.intern(Node::Compute(Prim::Add, vec![sum, constant])),
            _ => sum.unwrap_or(constant),
        }
    }

    /// An operation on two ints that is not affine.
    pub fn apply(&mut self, prim: Prim, a: &Affine, b: &Affine) -> Affine {
        if let (Prim::Min | Prim::Max, Some(gap)) = (prim, (a - b).as_constant()) {
            return if (gap < 0) == (prim == Prim::Min) { a.clone() } else { b.clone() };
        }
        let args = vec![self.sum(a), self.sum(b)];
        let term = self.intern(Node::Compute(prim, args));
        self.affine(term).clone()
    }

    /// The least or greatest of some forms, if there are any.
    pub fn extreme(&mut self, prim: Prim, forms: impl IntoIterator<Item = Affine>) -> Option<Affine> {
        let mut forms: Vec<_> = forms.into_iter().collect();
        // Sorting brings together the forms that differ by a constant.
        forms.sort();
        forms.dedup_by(|later, kept| {
            let alike = later.parts == kept.parts;
            if alike && prim == Prim::Max {
                kept.constant = later.constant;
            }
            alike
        });
        forms.into_iter().reduce(|a, b| self.apply(prim, &a, &b))
    }

    pub fn compute(&mut self, form: &Affine, bindings: &Bindings, builder: &mut Builder) -> Atom {
        let term = self.sum(form);
        self.compute_term(term, bindings, builder)
    }

    /// Whether `form >= 0`, with the negative parts moved across so that neither side is likely to overflow.
    pub fn compute_holds(&mut self, form: &Affine, bindings: &Bindings, builder: &mut Builder) -> Atom {
        let mut greater = Affine { parts: form.parts.iter().copied().filter(|part| part.1 > 0).collect(), constant: 0 };
        if greater.parts.is_empty() {
            greater.constant = form.constant;
        }
        let mut less = &greater - form;
        let strict = less.constant == 1 && !less.parts.is_empty();
        less.constant -= i128::from(strict);
        let [less, greater] = [less, greater].map(|side| self.compute(&side, bindings, builder));
        builder.compare(less, if strict { Comparison::Less } else { Comparison::LessEqual }, greater)
    }

    /// Adds the steps that compute a term, with all their checks.
    pub fn compute_term(&self, term: Term, bindings: &Bindings, builder: &mut Builder) -> Atom {
        let compute = |term, builder: &mut Builder| self.compute_term(term, bindings, builder);
        let tuple = |term, builder: &mut Builder| compute(term, builder).reg().expect("a tuple is in a register");
        match *self.node(term) {
            Node::Opaque(reg) => bindings.get(&term).copied().unwrap_or(reg.into()),
            Node::Scalar(scalar) => Atom::Scalar(scalar),
            Node::Compute(prim, ref args) => {
                let args: Vec<_> = args.iter().map(|&arg| compute(arg, builder)).collect();
                builder.compute(prim, &args)
            }
            Node::Choose(condition, then, otherwise) => {
                let condition = compute(condition, builder);
                let [then, otherwise] =
                    [then, otherwise].map(|arm| builder.block(|builder| vec![compute(arm, builder)]));
                builder.branch(condition, then, otherwise)[0]
            }
            Node::Literal(literal) => {
                let ty = Type::tuple(builder.program[literal].element.clone());
                builder.leaf(Op::Literal(literal), ty).into()
            }
            Node::Size(source) => {
                let source = tuple(source, builder);
                builder.size(source)
            }
            Node::Fetch(source, index, leaf) => {
                let (source, index) = (tuple(source, builder), compute(index, builder));
                let size = builder.size(source);
                builder.check_below(index, size, Cause::IndexOutside);
                builder.fetch(source, index)[leaf]
            }
            Node::Force(slot, leaf) => builder.force(slot)[leaf].into(),
        }
    }
}
