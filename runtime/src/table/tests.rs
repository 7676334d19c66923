use std::cell::Cell;
use std::mem::MaybeUninit;

use super::*;
use crate::testing::*;
use crate::{CycleError, Failure, Options, Reason, abi, pool};

type Ask<'a> = &'a mut dyn FnMut(i64) -> Result<i64, Failed>;

/// One equation from ints to ints.
struct Model<'a> {
    element: &'a dyn Fn(i64, Ask) -> Result<i64, Failed>,
    start: Option<i64>,
    bounds: Option<[i64; 2]>,
}

struct Environment<'a> {
    model: &'a Model<'a>,
    slot: MaybeUninit<SystemSlot>,
}

impl Environment<'_> {
    fn read(&self, worker: &mut Worker, mut key: i64) -> Result<i64, Failed> {
        let mut value = 0;
        // SAFETY: the slot is open, and both rows are ints.
        unsafe { read(worker, self.slot.assume_init_ref(), 0, row(&mut key), row(&mut value)) }.map(|()| value)
    }
}

unsafe extern "C" fn element(worker: &mut Worker, environment: *mut u8, key: *const u8, value: *mut u8) -> bool {
    // SAFETY: `solve` opened the system with an `Environment`, and both rows are ints.
    unsafe {
        let environment = &*environment.cast::<Environment>();
        let result = (environment.model.element)(*key.cast(), &mut |key| environment.read(worker, key));
        result.map(|result| *value.cast() = result).is_err()
    }
}

unsafe extern "C" fn start(_: &mut Worker, environment: *mut u8, _: *const u8, value: *mut u8) -> bool {
    // SAFETY: as for `element`.
    unsafe { (*environment.cast::<Environment>()).model.start.map(|start| *value.cast() = start).is_none() }
}

unsafe extern "C" fn bounds(_: &mut Worker, environment: *mut u8, _: *const u8, ends: *mut u8) -> bool {
    // SAFETY: as for `element`, with room for two ints.
    unsafe { (*environment.cast::<Environment>()).model.bounds.map(|bounds| *ends.cast() = bounds).is_none() }
}

/// Asks for each key, from all the workers at once.
fn solve(options: Options, model: &Model, keys: &[i64]) -> Result<Vec<i64>, Failure> {
    let start = model.start.map(|_| (StartKind::From, start as Entry));
    let system = System::new(0, vec![Equation { key: int(), value: int(), element, start, bounds: Some(bounds) }]);
    let run = |worker: &mut Worker| {
        let mut environment = Environment { model, slot: MaybeUninit::uninit() };
        let address = row(&mut environment);
        abi::open_system(worker, &mut environment.slot, &system, address);
        let values = Vec::from_iter(keys.iter().map(|_| Cell::new(0)));
        pool::each(worker, keys.len(), &|worker, at| environment.read(worker, keys[at]).map(|it| values[at].set(it)))?;
        Ok(values.iter().map(Cell::get).collect())
    };
    attempt(options, run).0
}

fn cycle_error(result: Result<Vec<i64>, Failure>) -> (CycleError, usize) {
    match result.expect_err("the cycle has no solution").reason {
        Reason::Cycle { error, count, .. } => (error, count),
        other => panic!("{other:?}"),
    }
}

#[test]
fn each_element_is_computed_once_whatever_the_bounds_say() {
    for bounds in [None, Some([0, 90]), Some([40, 50]), Some([5, 0]), Some([i64::MIN, i64::MAX]), Some([0, 1 << 40])] {
        let evaluations = AtomicUsize::new(0);
        let element = |n, ask: Ask| {
            evaluations.fetch_add(1, Relaxed);
            Ok(if n < 2 { n } else { ask(n - 1)? + ask(n - 2)? })
        };
        let values = solve(EAGER, &Model { element: &element, start: None, bounds }, &[90, 10, 50, 89]).unwrap();
        assert_eq!(values, [2880067194370816120, 55, 12586269025, 1779979416004714189]);
        assert_eq!(evaluations.into_inner(), 91);
    }
}

#[test]
fn open_cells_survive_the_move_to_a_dense_table() {
    let element = |n, ask: Ask| Ok(if n == 0 { 0 } else { ask(n - 1)? + n });
    let model = Model { element: &element, start: None, bounds: Some([0, 100_000]) };
    assert_eq!(solve(SERIAL, &model, &[100_000, 99_999]).unwrap(), [5_000_050_000, 4_999_950_000]);
}

#[test]
fn endless_recursion_meets_a_limit() {
    let model = Model { element: &|n, ask| ask(n + 1), start: None, bounds: None };
    let failure = solve(Options { max_memory: Some(16 << 20), ..SERIAL }, &model, &[0]).unwrap_err();
    assert!(matches!(failure.reason, Reason::Stack | Reason::Memory { .. }));
}

#[test]
fn shortest_paths_agree_with_plain_rounds() {
    const FAR: i64 = 1 << 40;
    for seed in 0..200 {
        let size = 1 + seed as usize % 40;
        let numbers: Vec<_> = scattered(seed, size as u64).take(6 * size).collect();
        let edges: Vec<_> = numbers.as_chunks::<3>().0.to_vec();
        let element = |v, ask: Ask| {
            let mut inward = edges.iter().filter(|[_, to, _]| *to == v);
            inward
                .try_fold(if v == 0 { 0 } else { FAR }, |least, &[from, _, length]| Ok(least.min(ask(from)? + length)))
        };
        let keys = Vec::from_iter((0..size as i64).rev());
        let expected = (0..=size).fold(vec![FAR; size], |old, _| {
            (0..size as i64).map(|v| element(v, &mut |u| Ok(old[u as usize])).unwrap()).collect()
        });
        let model = Model { element: &element, start: Some(FAR), bounds: (seed % 2 == 0).then_some([0, size as i64]) };
        let values = solve(if seed % 3 == 0 { EAGER } else { SERIAL }, &model, &keys).unwrap();
        assert!(values.iter().rev().eq(&expected), "seed {seed}");
    }
}

#[test]
fn a_cycle_that_proves_larger_starts_again() {
    // 0 reads 1 only once it has reached 3, and 1 reads 0.
    let element = |v, ask: Ask| match (v, ask(0)?) {
        (0, ..3) => Ok(ask(0)? + 1),
        (0, _) => Ok(ask(1)?.max(3)),
        (_, first) => Ok((first + 1).min(7)),
    };
    assert_eq!(solve(SERIAL, &Model { element: &element, start: Some(0), bounds: None }, &[0, 1]).unwrap(), [7, 7]);
}

#[test]
fn a_cycle_with_no_solution_says_why() {
    let ring = |start, step: fn(i64) -> i64, max_rounds| {
        let model = Model { element: &|v, ask| ask((v + 1) % 3).map(step), start, bounds: None };
        cycle_error(solve(Options { max_rounds, ..SERIAL }, &model, &[0]))
    };
    assert_eq!(ring(None, |x| x, None), (CycleError::NoStart, 3));
    assert_eq!(ring(Some(0), |x| (x + 1) % 11, None), (CycleError::Repeats, 3));
    assert_eq!(ring(Some(0), |x| x + 1, Some(50)), (CycleError::RoundLimit(50), 3));
}
