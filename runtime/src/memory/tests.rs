use crate::abi::close;
use crate::testing::*;
use crate::worker::Failed;
use crate::{Options, Reason, Slice, Worker};

const SMALL: Options = Options { max_memory: Some(16 << 20), ..SERIAL };

#[test]
fn closing_a_frame_keeps_what_its_results_reach_and_share() {
    succeed(SERIAL, |worker| {
        let (older, mark) = (tuple(worker, &[-1i64])?, worker.arena.top);
        tuple(worker, &[0i64; 5000])?;
        let whole = tuple(worker, &Vec::from_iter(0..100i64))?;
        let view = Slice { start: whole.row(97, &int()), length: 2 };
        tuple(worker, &[0i64; 5000])?;
        let mut result = tuple(worker, &[view, older, Slice::EMPTY, whole])?;
        // SAFETY: the result is a row of this shape.
        unsafe { close(worker, mark, row(&mut result), &nested(2)) };
        tuple(worker, &[7i64; 20_000])?;
        assert_eq!(rows_of_ints(result), [vec![97, 98], vec![-1], vec![], Vec::from_iter(0..100)]);
        let rows = elements::<Slice>(result);
        assert_eq!((rows[0].start, rows[1].start), (rows[3].row(97, &int()), older.start));
        assert!(result.start as usize - mark < 1024);
        Ok(())
    });
}

#[test]
fn a_loop_that_closes_its_frame_runs_in_constant_space() {
    let (rows, stats) = attempt(SERIAL, |worker| {
        let (mark, shape) = (worker.arena.top, nested(2));
        let mut state = tuple(worker, &[Slice::EMPTY; 10])?;
        for step in 0..10_000 {
            let mut rows = elements::<Slice>(state);
            rows[step % 10] = tuple(worker, &[step as i64; 50])?;
            state = tuple(worker, &rows)?;
            // SAFETY: the state is a row of this shape.
            unsafe { close(worker, mark, row(&mut state), &shape) };
        }
        Ok(rows_of_ints(state))
    });
    assert_eq!(rows.unwrap(), Vec::from_iter((9990..10_000).map(|step| vec![step; 50])));
    assert!(stats.hyper_stack_peak < 16 << 10 && stats.heap_allocations < 8, "{stats:?}");
}

#[test]
fn a_request_beyond_the_budget_fails_cleanly() {
    for count in [32 << 20, usize::MAX] {
        let (result, _) = attempt(SMALL, |worker| {
            let room = worker.allocate(count, 8);
            worker.recorded(room).map(drop)
        });
        assert!(matches!(result.unwrap_err().reason, Reason::Memory { .. }));
    }
}

fn descend(worker: &mut Worker, depth: usize) -> Result<usize, Failed> {
    worker.check_stack()?;
    if depth == 0 { Ok(0) } else { descend(worker, depth - 1).map(|below| std::hint::black_box(below) + 1) }
}

#[test]
fn the_native_stack_grows_until_the_budget_ends_it() {
    assert_eq!(succeed(SERIAL, |worker| descend(worker, 500_000)), 500_000);
    let (result, _) = attempt(SMALL, |worker| descend(worker, usize::MAX));
    assert!(matches!(result.unwrap_err().reason, Reason::Stack));
}
