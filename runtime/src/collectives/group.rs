//! Brings equal keys together, for the beta operation and the census.

use super::{Array, free_above, in_parts, sort};
use crate::memory::Exhausted;
use crate::shape::Kind;
use crate::{Shape, Slice, Worker, pool};

/// The positions in the order of their keys, and where each group starts, followed by where the last one ends.
type Groups = [Slice; 2];

pub(crate) unsafe fn group(worker: &mut Worker, keys: Slice, shape: &Shape) -> Result<Groups, Exhausted> {
    // SAFETY: the caller's promise; a row of one scalar is that scalar.
    unsafe {
        let counted = match shape.only_leaf() {
            Some(Kind::Int) => by_counting::<i64>(worker, keys.elements()),
            Some(Kind::Char) => by_counting::<u32>(worker, keys.elements()),
            Some(Kind::Bool) => by_counting::<u8>(worker, keys.elements()),
            _ => None,
        };
        counted.unwrap_or_else(|| by_sorting(worker, keys, shape))
    }
}

/// Unless the keys are too far apart.
fn by_counting<K: Copy + Into<i64>>(worker: &mut Worker, keys: &[K]) -> Option<Result<Groups, Exhausted>> {
    let extend = |(low, high): (i64, i64), &key: &K| (low.min(key.into()), high.max(key.into()));
    let (low, high) = keys.iter().fold((i64::MAX, i64::MIN), extend);
    let spread = usize::try_from(high.abs_diff(low)).ok().filter(|&spread| spread < 2 * keys.len())?;
    Some(buckets(worker, keys, low, spread + 1).map(|[order, mut starts]| {
        // SAFETY: the starts are new ints.
        let all = unsafe { Array::<i64> { start: starts.start.cast(), length: starts.length }.part(0..starts.length) };
        starts.length = 1;
        for index in 1..all.len() {
            if all[index] != all[starts.length - 1] {
                all[starts.length] = all[index];
                starts.length += 1;
            }
        }
        free_above(worker, starts, size_of::<i64>());
        [order, starts]
    }))
}

unsafe fn by_sorting(worker: &mut Worker, keys: Slice, shape: &Shape) -> Result<Groups, Exhausted> {
    let (order, mut starts) = (Array::new(worker, keys.length)?, Array::new(worker, keys.length + 1)?);
    // SAFETY: the caller's promise; the parts are disjoint, and there are no more groups than keys.
    unsafe {
        let ranking = sort::ranking(worker, keys, shape)?;
        in_parts(worker, keys.length, |part| part.for_each(|index| order.set(index, ranking[index].position as i64)));
        let ranks_decide = shape.flat && shape.leaves.len() <= 1;
        let same = |left: &sort::Ranked, right: &sort::Ranked| {
            left.rank == right.rank
                && (ranks_decide
                    || shape.order(keys.row(left.position, shape), keys.row(right.position, shape)).is_eq())
        };
        let (mut count, mut start) = (0, 0);
        for group in ranking.chunk_by(same).chain([&[][..]]) {
            starts.set(count, start as i64);
            (count, start) = (count + 1, start + group.len());
        }
        starts.length = count;
    }
    free_above(worker, starts.tuple(), size_of::<i64>());
    Ok([order.tuple(), starts.tuple()])
}

/// A counting sort. Each part of the keys counts its own, and a scan of the counts tells it where to send them.
pub(crate) fn buckets<K: Copy + Into<i64>>(
    worker: &mut Worker,
    keys: &[K],
    low: i64,
    count: usize,
) -> Result<Groups, Exhausted> {
    let (mut order, starts) = (Array::new(worker, keys.len())?, Array::new(worker, count + 1)?);
    // The counts never outweigh the keys, and those of two parts share no cache line.
    let parts = pool::parts_for(worker, keys.len()).min(worker.threads).min(keys.len() / count.max(1)).max(1);
    let stride = count.next_multiple_of(8) + 8;
    let counts = Array::from_fn(worker, parts * stride, |_| 0usize)?;
    let bucket =
        |key: K| (key.into() >= low).then(|| key.into().abs_diff(low) as usize).filter(|&bucket| bucket < count);
    // SAFETY: each part has its own counts, and the scan gives it its own places in the order.
    unsafe {
        let own = |part: usize| counts.part(part * stride..part * stride + count);
        pool::each_part(worker, keys.len(), parts, |part, positions| {
            let counts = own(part);
            keys[positions].iter().filter_map(|&key| bucket(key)).for_each(|bucket| counts[bucket] += 1);
        });
        let (all, mut total) = (counts.part(0..counts.length), 0);
        for bucket in 0..count {
            starts.set(bucket, total as i64);
            (0..parts).for_each(|part| total += std::mem::replace(&mut all[part * stride + bucket], total));
        }
        starts.set(count, total as i64);
        order.length = total;
        pool::each_part(worker, keys.len(), parts, |part, positions| {
            let next = own(part);
            for (position, bucket) in positions.filter_map(|position| Some((position, bucket(keys[position])?))) {
                order.set(next[bucket], position as i64);
                next[bucket] += 1;
            }
        });
    }
    free_above(worker, starts.tuple(), size_of::<i64>());
    Ok([order.tuple(), starts.tuple()])
}

/// # Safety
/// `order` and `starts` came from [`group`], so each position is in the order once.
pub(crate) unsafe fn numbers(worker: &mut Worker, order: &[i64], starts: &[i64]) -> Result<Slice, Exhausted> {
    let numbers = Array::new(worker, order.len())?;
    in_parts(worker, order.len(), |part| {
        let mut next = starts.partition_point(|&start| start <= part.start as i64);
        for index in part {
            while starts[next] <= index as i64 {
                next += 1;
            }
            // SAFETY: no other part has this position.
            unsafe { numbers.set(order[index] as usize, next as i64 - 1) };
        }
    });
    Ok(numbers.tuple())
}
