//! Orders the elements of a system so that each comes after all that it reads.
//!
//! This is Allen and Kennedy's recursive decomposition. Choose an index, and a direction, along which no dependence
//! runs backwards; it satisfies those that run strictly forwards; split what remains into strongly connected parts, and
//! go on with the other indices. An index that satisfies them all is the report's loop index (Definition 4.1). Two that
//! each run nothing backwards have a space-time mapping, their sum, and form a wavefront that can be tiled.

use crystal_machine::Reg;
use indexmap::IndexMap;
use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;

use crate::analysis::affine::Affine;
use crate::analysis::facts::Facts;
use crate::analysis::reads::Position;
use crate::analysis::terms::Terms;

/// A read of one equation by another, or itself.
#[derive(Clone)]
pub struct Dependence {
    pub reader: usize,
    pub own: Vec<Affine>,
    pub source: usize,
    pub index: Vec<Affine>,
    pub facts: Facts,
    /// Whether it stands in a loop of the element, such as a reduction.
    pub repeated: bool,
    pub position: Position,
    pub result: Option<Reg>,
    /// A direction along which it is hoped, and then checked, to run strictly forwards.
    pub hoped: Option<Direction>,
}

/// One index of each of some equations, taken as the same direction in space or time.
#[derive(Clone, Debug, PartialEq)]
pub struct Direction {
    /// From equation to the position of its index.
    pub indices: IndexMap<usize, usize>,
    pub down: bool,
}

#[derive(Clone, Debug)]
pub enum Nest {
    Cell(usize),
    Parallel(Direction, Vec<Nest>),
    Sequential(Direction, Vec<Nest>),
    /// Rows, columns, and the order of the equations within a cell.
    Wavefront(Direction, Direction, Vec<usize>),
}

impl Direction {
    /// 1 upwards, -1 downwards.
    pub fn sign(&self) -> i128 {
        if self.down { -1 } else { 1 }
    }

    /// How far ahead of its source the reader is.
    pub fn distance(&self, dependence: &Dependence) -> Affine {
        let (own, source) = (self.indices[&dependence.reader], self.indices[&dependence.source]);
        (&dependence.own[own] - &dependence.index[source]).times(self.sign())
    }

    pub fn reversed(&self) -> Direction {
        Direction { indices: self.indices.clone(), down: !self.down }
    }

    /// Whether every dependence has at least this distance.
    pub fn advances(&self, terms: &Terms, dependences: &[Dependence], least: i128) -> bool {
        dependences.iter().all(|dependence| dependence.facts.proves(terms, &(self.distance(dependence) + -least)))
    }

    /// A constant that no distance exceeds: the `c` of Definition 4.1.
    pub fn reach(&self, terms: &Terms, dependences: &[Dependence]) -> Option<i128> {
        dependences.iter().try_fold(0, |reach, dependence| {
            let distance = self.distance(dependence);
            let within = |&limit: &i128| dependence.facts.proves(terms, &(-&distance + limit));
            Some(reach.max(distance.as_constant().or_else(|| [1, 2, 4, 16, 64].into_iter().find(within))?))
        })
    }

    /// The dependences that it does not satisfy, each now known to stay within one of its steps.
    fn remaining(&self, terms: &Terms, dependences: &[Dependence]) -> Vec<Dependence> {
        let open = dependences.iter().filter(|dependence| !self.advances(terms, std::slice::from_ref(dependence), 1));
        let within = |dependence: &Dependence| {
            let mut dependence = dependence.clone();
            dependence.facts.assume_zero(self.distance(&dependence));
            dependence
        };
        open.map(within).collect()
    }
}

/// For each equation, the positions of its indices that have no loop yet, with their names.
pub type Free = Vec<Vec<(usize, Option<String>)>>;

/// The upward directions through some equations. Indices match by name, or else by their order.
pub fn directions(equations: &[usize], free: &Free) -> Vec<Direction> {
    let lead = equations.iter().copied().min_by_key(|&equation| free[equation].len()).unwrap_or(0);
    let names = |equation: usize| free[equation].iter().map(|index| &index.1);
    let by_name = |equation: usize| {
        names(lead).all(|name| name.is_some() && names(equation).filter(|&other| other == name).count() == 1)
    };
    let direction = |(nth, (_, name)): (usize, &(usize, Option<String>))| {
        let matching = |&equation: &usize| {
            let named = names(equation).position(|other| other == name).filter(|_| by_name(equation));
            (equation, free[equation][named.unwrap_or(nth)].0)
        };
        Direction { indices: equations.iter().map(matching).collect(), down: false }
    };
    free[lead].iter().enumerate().map(direction).collect()
}

pub struct Scheduler<'a> {
    pub terms: &'a Terms,
    /// Whether the consumers read only a few steps along a direction, so that it pays to have it outermost.
    pub folds: &'a dyn Fn(&Direction) -> bool,
    /// Whether an outermost wavefront could pass values from diagonal to diagonal, and so drop its rows.
    pub systolic: &'a dyn Fn(&Direction, &Direction) -> bool,
}

impl Scheduler<'_> {
    /// `None` if no order of nested loops respects the dependences.
    pub fn schedule(&self, dependences: &[Dependence], free: &Free) -> Option<Vec<Nest>> {
        self.sequence(&(0..free.len()).collect::<Vec<_>>(), dependences, free, true)
    }

    fn sequence(&self, equations: &[usize], dependences: &[Dependence], free: &Free, top: bool) -> Option<Vec<Nest>> {
        let parts = components(equations, dependences);
        let top = top && parts.len() == 1;
        let nest = |part: Vec<usize>| {
            let inside =
                |dependence: &&Dependence| part.contains(&dependence.reader) && part.contains(&dependence.source);
            self.nest(&part, &dependences.iter().filter(inside).cloned().collect::<Vec<_>>(), free, top)
        };
        parts.into_iter().map(nest).collect()
    }

    fn nest(&self, equations: &[usize], dependences: &[Dependence], free: &Free, top: bool) -> Option<Nest> {
        let (terms, all) = (self.terms, directions(equations, free));
        if dependences.is_empty() {
            let inward = |inner, direction| Nest::Parallel(direction, vec![inner]);
            return Some(all.into_iter().rev().fold(Nest::Cell(equations[0]), inward));
        }
        let inside = |direction: &Direction, dependences: &[Dependence]| {
            let mut free = free.clone();
            direction.indices.iter().for_each(|(&equation, &taken)| free[equation].retain(|index| index.0 != taken));
            self.sequence(equations, dependences, &free, false)
        };
        let forward = |direction: &Direction| direction.advances(terms, dependences, 0);
        let valid: Vec<_> = all.iter().filter_map(|up| [up.clone(), up.reversed()].into_iter().find(forward)).collect();
        let level = |direction: &&Direction| forward(&direction.reversed());
        let loop_index = valid.iter().position(|direction| direction.advances(terms, dependences, 1));
        let independent = valid[..loop_index.unwrap_or(valid.len().min(1))].iter().find(level);
        let time = loop_index.map(|at| &valid[at]).filter(|time| independent.is_none() || top && (self.folds)(time));
        if let Some(time) = time {
            return Some(Nest::Sequential(time.clone(), inside(time, &[])?));
        }
        if let Some(space) = independent {
            return Some(Nest::Parallel(space.clone(), inside(space, dependences)?));
        }
        let first = valid.iter().find(|direction| !level(direction)).or(valid.first())?;
        if let [rows, columns] = &valid[..]
            && equations.iter().all(|&equation| free[equation].len() == 2)
            && !level(&columns)
            && let turned = (top && !(self.folds)(rows) && (self.folds)(columns))
            && let (rows, columns) = if turned { (columns, rows) } else { (rows, columns) }
            // Tiles that are not systolic need the whole table, where plain loops may need only a few rows.
            && (!top || (self.systolic)(rows, columns) || !(self.folds)(rows) || rows.reach(terms, dependences).is_none())
        {
            let within_cell = columns.remaining(terms, &rows.remaining(terms, dependences));
            let order = components(equations, &within_cell);
            let acyclic = order.len() == equations.len() && within_cell.iter().all(|read| read.reader != read.source);
            return acyclic.then(|| Nest::Wavefront(rows.clone(), columns.clone(), order.concat()));
        }
        Some(Nest::Sequential(first.clone(), inside(first, &first.remaining(terms, dependences))?))
    }
}

/// The strongly connected parts, each after those that it reads.
fn components(equations: &[usize], dependences: &[Dependence]) -> Vec<Vec<usize>> {
    let mut graph = DiGraph::new();
    let nodes: IndexMap<_, _> = equations.iter().map(|&equation| (equation, graph.add_node(equation))).collect();
    for dependence in dependences {
        graph.add_edge(nodes[&dependence.reader], nodes[&dependence.source], ());
    }
    let members = |nodes: Vec<_>| {
        let mut members: Vec<usize> = nodes.into_iter().map(|node| graph[node]).collect();
        members.sort_unstable();
        members
    };
    tarjan_scc(&graph).into_iter().map(members).collect()
}

impl Nest {
    /// Appends the positions of each equation's indices, from its outermost loop inwards.
    pub fn index_orders(&self, orders: &mut [Vec<usize>]) {
        let mut take =
            |direction: &Direction| direction.indices.iter().for_each(|(&equation, &at)| orders[equation].push(at));
        match self {
            Nest::Cell(_) => {}
            Nest::Parallel(direction, inner) | Nest::Sequential(direction, inner) => {
                take(direction);
                inner.iter().for_each(|nest| nest.index_orders(orders));
            }
            Nest::Wavefront(rows, columns, _) => [rows, columns].into_iter().for_each(take),
        }
    }

    /// Whether it is one cell, in parallel loops alone.
    pub fn is_parallel(&self) -> bool {
        match self {
            Nest::Cell(_) => true,
            Nest::Parallel(_, inner) => matches!(&inner[..], [only] if only.is_parallel()),
            Nest::Sequential(..) | Nest::Wavefront(..) => false,
        }
    }

    pub fn is_parallel_somewhere(&self) -> bool {
        match self {
            Nest::Cell(_) => false,
            Nest::Sequential(_, inner) => inner.iter().any(Nest::is_parallel_somewhere),
            Nest::Parallel(..) | Nest::Wavefront(..) => true,
        }
    }
}
