//! Least fixed points of relations, on rows of bits.
//!
//! The least `R` that contains `B`, `L∘R` and `R∘M` is `L*∘B∘M*`, and if it also contains `R∘R`, it is the transitive
//! closure of that. The vertices of a strong component reach the same ones, so each closure takes one pass over the
//! components (Purdom, "A transitive closure algorithm", 1970), where rounds would take a pass for each step of a path.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use rustc_hash::FxBuildHasher;

use super::Array;
use crate::memory::{Exhausted, Grow, Heap, List};
use crate::{Slice, Worker, pool};

/// A matrix of bits whose rows may be shared.
struct Relation {
    rows: List<Slice>,
    /// What the rows lie in, unless they are an operand's.
    _words: List<u64>,
}

/// The strong components of a graph, each after all that it reaches.
struct Components {
    /// For each vertex.
    numbers: List<usize>,
    /// The vertices, in the order of their components.
    vertices: List<usize>,
    count: usize,
}

/// Packs bools into words, from the least bit up.
pub(crate) fn bits(worker: &mut Worker, bools: &[u8]) -> Result<Slice, Exhausted> {
    // The product gathers the low bit of each byte in its top byte.
    let octet = |bytes: &[u8; 8]| u64::from_le_bytes(*bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    let word = |bytes: &[u8; 64]| bytes.as_chunks().0.iter().rev().fold(0, |word, bytes| word << 8 | octet(bytes));
    let ((whole, rest), mut last) = (bools.as_chunks(), [0; 64]);
    last[..rest.len()].copy_from_slice(rest);
    Array::from_fn(worker, bools.len().div_ceil(64), |index| word(whole.get(index).unwrap_or(&last))).map(Array::tuple)
}

/// The rows of the fixed point as tuples of bools. Equal rows share their memory.
///
/// # Safety
/// The operands are rows of [`bits`]. Those of `base` are `columns` wide. `left` is empty or square with a row for each
/// of those, and `right` is empty or square with a row for each column. If `transitive`, `base` is square.
pub(crate) unsafe fn closure(
    worker: &mut Worker,
    [base, left, right]: [&[Slice]; 3],
    columns: usize,
    transitive: bool,
) -> Result<Slice, Exhausted> {
    let view = |rows: &[Slice]| Ok(Relation { rows: List::gather(rows.iter().copied())?, _words: List::new_in(Heap) });
    let (mut relation, width) = (view(base)?, columns.div_ceil(64));
    if !right.is_empty() {
        relation = relation.followed_by(worker, &view(right)?.paths(None)?, width)?;
    }
    if !left.is_empty() {
        relation = view(left)?.paths(Some((&relation, width)))?;
    }
    if transitive {
        relation = relation.paths(Some((&relation, width)))?;
    }
    relation.unpack(worker, columns)
}

fn filled<T: Clone>(count: usize, value: T) -> Result<List<T>, Exhausted> {
    List::gather(std::iter::repeat_n(value, count))
}

fn has(row: &[u64], column: usize) -> bool {
    row[column / 64] >> (column % 64) & 1 == 1
}

fn include(row: &mut [u64], other: &[u64]) {
    row.iter_mut().zip(other).for_each(|(word, other)| *word |= other);
}

/// The first column from this one that is set.
fn next(row: &[u64], column: usize) -> Option<usize> {
    let first = row.get(column / 64)? >> (column % 64);
    if first != 0 {
        return Some(column + first.trailing_zeros() as usize);
    }
    let index = column / 64 + 1 + row[column / 64 + 1..].iter().position(|&word| word != 0)?;
    Some(64 * index + row[index].trailing_zeros() as usize)
}

fn columns(row: &[u64]) -> impl Iterator<Item = usize> {
    std::iter::successors(next(row, 0), |column| next(row, column + 1))
}

impl Relation {
    /// `start` gives the first word of each row.
    fn new(
        mut words: List<u64>,
        count: usize,
        width: usize,
        start: impl Fn(usize) -> usize,
    ) -> Result<Self, Exhausted> {
        let first = words.as_mut_ptr();
        let row = |row| Slice { start: first.wrapping_add(start(row)).cast(), length: width };
        Ok(Relation { rows: List::gather((0..count).map(row))?, _words: words })
    }

    fn row(&self, row: usize) -> &[u64] {
        // SAFETY: a row lies in the relation's own words, or in an operand that outlives it.
        unsafe { self.rows[row].elements() }
    }

    /// `self*`, or `self*∘then` if that is given with its width in words.
    fn paths(&self, then: Option<(&Relation, usize)>) -> Result<Relation, Exhausted> {
        let Components { numbers, vertices, count } = self.components()?;
        // A component's row holds the vertices that it reaches, and after them what those lead to.
        let reach = self.rows.len().div_ceil(64);
        let stride = reach + then.map_or(0, |(_, width)| width);
        let (mut words, mut edges, mut targets) = (filled(count * stride, 0)?, filled(reach, 0)?, List::new_in(Heap));
        for (number, members) in vertices.chunk_by(|&a, &b| numbers[a] == numbers[b]).enumerate() {
            let (earlier, row) = words[..(number + 1) * stride].split_at_mut(number * stride);
            edges.fill(0);
            for &member in members {
                row[member / 64] |= 1 << (member % 64);
                include(&mut row[reach..], then.map_or(&[], |(then, _)| then.row(member)));
                include(&mut edges, self.row(member));
            }
            columns(&edges).try_for_each(|target| targets.add(target))?;
            // In this order, a target comes after all that reach it, and is then skipped.
            targets.sort_unstable_by_key(|&target| std::cmp::Reverse(numbers[target]));
            for target in targets.drain(..) {
                if !has(row, target) {
                    include(row, &earlier[numbers[target] * stride..]);
                }
            }
        }
        let (offset, width) = then.map_or((0, reach), |(_, width)| (reach, width));
        Relation::new(words, numbers.len(), width, |vertex| numbers[vertex] * stride + offset)
    }

    /// `self∘paths`, where `paths` is reflexive and transitive, so a column that is already reached adds nothing.
    fn followed_by(&self, worker: &mut Worker, paths: &Relation, width: usize) -> Result<Relation, Exhausted> {
        let count = self.rows.len();
        let mut words = filled(count * width, 0)?;
        let shared = Array { start: words.as_mut_ptr(), length: words.len() };
        pool::each_part(worker, count, pool::parts_for(worker, shared.length), |_, part| {
            for number in part {
                // SAFETY: each part has its own rows.
                let row = unsafe { shared.part(number * width..(number + 1) * width) };
                for column in columns(self.row(number)) {
                    if !has(row, column) {
                        include(row, paths.row(column));
                    }
                }
            }
        });
        Relation::new(words, count, width, |row| row * width)
    }

    /// The path-based search, with its recursion in a list.
    fn components(&self) -> Result<Components, Exhausted> {
        const NONE: usize = usize::MAX;
        let size = self.rows.len();
        let mut found = Components { numbers: filled(size, NONE)?, vertices: List::new_in(Heap), count: 0 };
        // The vertices that have no component yet, with the place of each, and the places at which components may start.
        let (mut open, mut places, mut heads) = (List::new_in(Heap), filled(size, NONE)?, List::new_in(Heap));
        let mut path = List::new_in(Heap);
        for root in 0..size {
            let mut arrival = Some(root);
            loop {
                match arrival {
                    Some(vertex) if places[vertex] == NONE => {
                        places[vertex] = open.len();
                        heads.add(open.len())?;
                        open.add(vertex)?;
                        path.add((vertex, 0))?;
                    }
                    Some(vertex) if found.numbers[vertex] == NONE => {
                        while heads.last() > Some(&places[vertex]) {
                            heads.pop();
                        }
                    }
                    Some(_) => {}
                    None => {
                        let (vertex, _) = path.pop().expect("a vertex has run out of edges");
                        if heads.last() == Some(&places[vertex]) {
                            heads.pop();
                            for member in open.drain(places[vertex]..) {
                                found.numbers[member] = found.count;
                                found.vertices.add(member)?;
                            }
                            found.count += 1;
                        }
                    }
                }
                let Some((vertex, column)) = path.last_mut() else { break };
                arrival = next(self.row(*vertex), *column).inspect(|target| *column = target + 1);
            }
        }
        Ok(found)
    }

    fn unpack(&self, worker: &mut Worker, columns: usize) -> Result<Slice, Exhausted> {
        let (rows, mut distinct) = (Array::new(worker, self.rows.len())?, List::new_in(Heap));
        let mut seen = HashMap::<_, _, FxBuildHasher, Heap>::default();
        seen.try_reserve(rows.length).map_err(|_| Exhausted(rows.length * size_of::<[Slice; 2]>()))?;
        for number in 0..rows.length {
            let bools = match seen.entry(self.row(number)) {
                Entry::Occupied(entry) => *entry.get(),
                Entry::Vacant(entry) => {
                    let octets = Array::<[u8; 8]>::new(worker, columns.div_ceil(8))?;
                    distinct.add((self.row(number), octets))?;
                    *entry.insert(Slice { length: columns, ..octets.tuple() })
                }
            };
            // SAFETY: no other worker has the rows yet.
            unsafe { rows.set(number, bools) };
        }
        // Each byte keeps its own bit of the octet, and the sum carries that to the byte's top.
        let spread = |octet: u8| {
            let own = u64::from_le_bytes([octet; 8]) & 0x8040_2010_0804_0201;
            ((own + 0x7F7F_7F7F_7F7F_7F7F) >> 7 & 0x0101_0101_0101_0101).to_le_bytes()
        };
        pool::each_part(worker, distinct.len(), pool::parts_for(worker, distinct.len() * columns / 8), |_, part| {
            for &(words, octets) in &distinct[part] {
                // SAFETY: each part has its own rows.
                (0..octets.length)
                    .for_each(|at| unsafe { octets.set(at, spread(words[at / 8].to_le_bytes()[at % 8])) });
            }
        });
        Ok(rows.tuple())
    }
}
