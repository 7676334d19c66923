//! Lets closures stand in for generated code.

use crystal_value::Type;

use crate::worker::Failed;
use crate::{Failure, Options, Shape, Slice, Stats, Worker};

/// Sends everything down the parallel paths.
pub const EAGER: Options = Options { threads: Some(4), grain: Some(1), max_rounds: None, max_memory: None };
pub const SERIAL: Options = Options { threads: Some(1), ..EAGER };

pub fn attempt<T, F>(options: Options, body: F) -> (Result<T, Failure>, Stats)
where
    F: FnOnce(&mut Worker) -> Result<T, Failed>,
{
    type Call<F, T> = (Option<F>, Option<T>);
    unsafe extern "C" fn entry<T, F>(worker: &mut Worker, call: *mut u8) -> bool
    where
        F: FnOnce(&mut Worker) -> Result<T, Failed>,
    {
        // SAFETY: `attempt` passes its call.
        let (body, result) = unsafe { &mut *call.cast::<Call<F, T>>() };
        *result = body.take().and_then(|body| body(worker).ok());
        result.is_none()
    }
    let mut call: Call<F, T> = (Some(body), None);
    // SAFETY: the entry is made for this environment.
    let outcome = unsafe { crate::run(&options, entry::<T, F>, std::ptr::from_mut(&mut call).cast()) };
    (outcome.result.map(|_| call.1.expect("the body has given a value")), outcome.stats)
}

pub fn succeed<T>(options: Options, body: impl FnOnce(&mut Worker) -> Result<T, Failed>) -> T {
    attempt(options, body).0.expect("the run succeeds")
}

pub fn int() -> Shape {
    Shape::new(&Type::Int)
}

/// Of ints inside this many levels of tuples.
pub fn nested(levels: usize) -> Shape {
    Shape::new(&(0..levels).fold(Type::Int, |ty, _| Type::tuple(ty)))
}

pub fn row<T>(value: &mut T) -> *mut u8 {
    std::ptr::from_mut(value).cast()
}

/// A copy on the hyper-stack.
pub fn tuple<T: Copy>(worker: &mut Worker, elements: &[T]) -> Result<Slice, Failed> {
    let room = worker.allocate(elements.len(), size_of::<T>());
    let start = worker.recorded(room)?;
    // SAFETY: the room has just been allocated for the elements.
    unsafe { start.cast::<T>().copy_from_nonoverlapping(elements.as_ptr(), elements.len()) };
    Ok(Slice { start, length: elements.len() })
}

/// The elements of a tuple that the test knows to be live and to hold `T`s.
pub fn elements<T: Copy>(tuple: Slice) -> Vec<T> {
    // SAFETY: the test's promise.
    unsafe { tuple.elements().to_vec() }
}

pub fn rows_of_ints(tuple: Slice) -> Vec<Vec<i64>> {
    elements(tuple).into_iter().map(elements).collect()
}

/// The same ints below `bound` for the same seed.
pub fn scattered(seed: u64, bound: u64) -> impl Iterator<Item = i64> {
    let next = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
    std::iter::successors(Some(seed), next).skip(2).map(move |state| ((state >> 24) % bound) as i64)
}
