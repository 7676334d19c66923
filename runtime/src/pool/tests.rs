use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::slot::{self, Slot};
use crate::testing::*;
use crate::worker::Failed;
use crate::{Reason, Slice, Worker, lazy, pack, pipeline, pool};

fn counters(count: usize) -> Vec<AtomicUsize> {
    (0..count).map(|_| AtomicUsize::new(0)).collect()
}

fn fail(worker: &mut Worker, site: usize) -> Failed {
    worker.fail(Reason::Replay { site, number: 0 })
}

#[test]
fn each_chunk_of_nested_jobs_runs_once() {
    let runs = counters(40 * 40);
    succeed(EAGER, |worker| {
        pool::each(worker, 40, &|worker, outer| {
            pool::each(worker, 40, &|_, inner| {
                runs[40 * outer + inner].fetch_add(1, Relaxed);
                Ok(())
            })
        })
    });
    assert!(runs.iter().all(|count| count.load(Relaxed) == 1));
}

#[test]
fn the_failure_of_a_chunk_is_the_failure_of_its_job() {
    let (result, _) = attempt(EAGER, |worker| {
        pool::each(worker, 100, &|worker, chunk| if chunk == 77 { Err(fail(worker, chunk)) } else { Ok(()) })
    });
    assert!(matches!(result.unwrap_err().reason, Reason::Replay { site: 77, .. }));
}

#[test]
fn delivered_tuples_outlive_their_chunks() {
    let rows = succeed(EAGER, |worker| {
        let rows = tuple(worker, &[Slice::EMPTY; 200])?;
        pool::each_delivering(worker, 200, &|worker, chunk| {
            let (shape, made) = (nested(1), tuple(worker, &vec![chunk as i64; chunk])?);
            // SAFETY: each chunk has its own row.
            let delivered = unsafe {
                *rows.row(chunk, &shape).cast() = made;
                pool::deliver(worker, rows.row(chunk, &shape), 1, &shape)
            };
            worker.recorded(delivered)
        })?;
        pool::each(worker, 200, &|worker, _| tuple(worker, &[-1i64; 1000]).map(drop))?;
        Ok(rows_of_ints(rows))
    });
    assert_eq!(rows, Vec::from_iter((0..200).map(|chunk| vec![chunk as i64; chunk])));
}

#[test]
fn a_pack_keeps_its_rows_in_order_with_their_tuples() {
    let shape = nested(1);
    let fill = |worker: &mut Worker, chunk: usize, pack: &mut pack::Pack| {
        (0..chunk * 5).try_for_each(|count| {
            let mark = worker.arena.top;
            if pack.cursor == pack.end {
                worker.recorded(pack.grow())?;
            }
            // SAFETY: this is how generated code pushes a row.
            let kept = unsafe {
                *pack.cursor.cast() = tuple(worker, &[chunk as i64, count as i64])?;
                pack.keep(worker)
            };
            (pack.cursor, worker.arena.top) = (pack.cursor.wrapping_add(shape.size), mark);
            worker.recorded(kept)
        })
    };
    let rows = succeed(EAGER, |worker| {
        let mut pack = pack::Pack::open(worker, &shape);
        // SAFETY: `fill` pushes rows of the shape.
        unsafe {
            fill(worker, 1, &mut pack)?;
            pack.extend(worker, 27, &|worker, chunk, pack| fill(worker, chunk + 2, pack))?;
            fill(worker, 29, &mut pack)?;
            Ok(rows_of_ints(pack.finish(worker).unwrap()))
        }
    });
    assert_eq!(rows, Vec::from_iter((0..30).flat_map(|chunk| (0..chunk * 5).map(move |count| vec![chunk, count]))));
}

#[test]
fn a_tile_follows_the_one_in_the_strip_before() {
    let paths = counters(12 * 12);
    succeed(EAGER, |worker| {
        pipeline::run(worker, 12, &|_, strip, line| {
            (0..12).try_for_each(|tile| {
                line.wait(strip, tile + 1)?;
                let at = |strip: usize, tile: usize| paths[12 * strip + tile].load(Relaxed);
                let count = if strip == 0 || tile == 0 { 1 } else { at(strip - 1, tile) + at(strip, tile - 1) };
                paths[12 * strip + tile].store(count, Relaxed);
                line.advance(strip, tile + 1);
                Ok(())
            })
        })
    });
    assert_eq!(paths[12 * 12 - 1].load(Relaxed), 705_432);
}

#[test]
fn a_failed_strip_releases_those_that_wait_for_it() {
    let (result, _) = attempt(EAGER, |worker| {
        pipeline::run(worker, 8, &|worker, strip, line| {
            if strip == 2 { Err(fail(worker, 2)) } else { line.wait(strip, 1) }
        })
    });
    assert!(matches!(result.unwrap_err().reason, Reason::Replay { site: 2, .. }));
}

#[test]
fn a_lazy_constant_is_forced_once_and_outlives_the_chunk_that_forced_it() {
    let (forced, shape) = (AtomicUsize::new(0), nested(1));
    let kept = succeed(EAGER, |worker| {
        let (slot, mark, mut value) = (Slot::new(worker.slots), worker.arena.top, Slice::EMPTY);
        let results = row(&mut value);
        worker.slots = &slot;
        // SAFETY: the thunk stores a row of the shape, and the slot closes after all that uses it.
        unsafe {
            pool::each(worker, 64, &|worker, _| {
                lazy::force(worker, &slot, results, Some(&shape), |worker| {
                    forced.fetch_add(1, Relaxed);
                    pool::each(worker, 16, &|worker, _| tuple(worker, &[0i64; 100]).map(drop))?;
                    tuple(worker, &[42i64; 100]).map(|made| *results.cast() = made)
                })?;
                tuple(worker, &[0i64; 1000])?;
                assert_eq!(elements::<i64>(*results.cast()), [42; 100]);
                Ok(())
            })?;
            let closed = slot::close(worker, &slot, mark, results, Some(&shape));
            worker.recorded(closed)?;
        }
        assert!((mark..worker.arena.top).contains(&(value.start as usize)));
        Ok(elements::<i64>(value))
    });
    assert_eq!((forced.into_inner(), kept), (1, vec![42; 100]));
}
