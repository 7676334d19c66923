//! Closes a frame whose results hold tuples, by sliding what they reach down over the garbage.
//!
//! Nothing below a mark points above it, since tuples never change, so the results are the only roots. One flat tuple
//! is simply moved. Anything else is marked in a bitmap of the frame's words, whose running count gives each word's new
//! address. That keeps all sharing, overlapping slices included.

use std::ops::Range;

use super::{Arena, CACHE_LINE, Exhausted, Grow, List};
use crate::shape::Kind;
use crate::{Shape, Slice};

const WORD: usize = 8;
/// A frame no larger than this is not worth a survey.
const TRIFLING: usize = 128;

/// Moving costs far less than making the garbage did, so it pays well before the garbage is the larger part.
fn worth_moving(garbage: usize, live: usize) -> bool {
    2 * garbage >= live
}

/// # Safety
/// `mark` is a mark of the arena, and there is a row of this shape at `results` that no other worker can see.
#[inline]
pub(crate) unsafe fn close(arena: &mut Arena, mark: usize, results: *mut u8, shape: &Shape) {
    // SAFETY: the caller's promise; a row of one tuple is a `Slice`.
    unsafe {
        match shape.only_leaf() {
            _ if shape.flat => arena.top = mark,
            Some(Kind::Tuple { element, .. }) if element.flat => close_flat(arena, mark, &mut *results.cast(), element),
            _ if arena.top - mark <= TRIFLING => {}
            _ => close_nested(arena, mark, Slice { start: results, length: 1 }, shape),
        }
    }
}

#[inline]
unsafe fn close_flat(arena: &mut Arena, mark: usize, tuple: &mut Slice, element: &Shape) {
    let (start, bytes) = (tuple.start as usize, tuple.bytes(element));
    if bytes == 0 || !(mark..arena.top).contains(&start) {
        arena.top = mark;
        return;
    }
    let place = Arena::place(mark, bytes);
    if place < start && worth_moving(start - place, bytes) {
        // SAFETY: the tuple moves down within its frame, over garbage.
        unsafe { (place as *mut u8).copy_from(tuple.start, bytes) };
        tuple.start = place as *mut u8;
    }
    arena.top = (tuple.start as usize + bytes).next_multiple_of(WORD);
}

#[inline(never)]
unsafe fn close_nested(arena: &mut Arena, mark: usize, rows: Slice, shape: &Shape) {
    let frame = mark..arena.top;
    let known = arena.surveys.remove_within(&frame);
    if !worth_moving(frame.len().saturating_sub(known), known) {
        return arena.surveys.add(frame, known);
    }
    // SAFETY: the caller vouches for the rows. Without memory for a survey, the garbage just stays.
    let Ok(survey) = (unsafe { Survey::new(frame, rows, shape) }) else { return };
    let live = survey.live_bytes();
    arena.top = survey.live_end();
    if worth_moving(arena.top - mark - live, live) {
        // SAFETY: live words only move down within their frame, in ascending order.
        unsafe { survey.move_to(mark, rows, shape) };
        arena.top = mark + live;
    }
    arena.surveys.add(mark..arena.top, live);
}

/// Moves what the rows reach in `frame` to another arena. The frame is left unfit for use.
///
/// # Safety
/// The rows have this shape, and lie outside the frame. No other worker can see them or it. `room` gives that many
/// bytes, as [`Arena::allocate`] does.
pub(crate) unsafe fn transfer(
    frame: Range<usize>,
    rows: Slice,
    shape: &Shape,
    room: impl FnOnce(usize) -> Result<*mut u8, Exhausted>,
) -> Result<(), Exhausted> {
    if !shape.flat && !frame.is_empty() {
        // SAFETY: the caller's promise.
        unsafe {
            let survey = Survey::new(frame.clone(), rows, shape)?;
            // Starting at the same place in a cache line keeps large tuples aligned.
            let skew = if survey.live_bytes() < Arena::LARGE { 0 } else { frame.start % CACHE_LINE };
            let start = room(skew + survey.live_bytes())?;
            survey.move_to(start as usize + skew, rows, shape);
        }
    }
    Ok(())
}

/// How much was live in the frames that were surveyed last, lowest first. A frame is not surveyed again until it has
/// grown by a fraction of that, which amortises loops and long chains of returns. The figures may be stale.
#[derive(Default)]
pub(super) struct Surveys {
    frames: [(Range<usize>, usize); 8],
    count: usize,
}

impl Surveys {
    /// Forgets those that are not below the frame, and gives the live bytes of those that are inside it.
    fn remove_within(&mut self, frame: &Range<usize>) -> usize {
        let mut total = 0;
        while let Some((last, live)) = self.frames[..self.count].last()
            && last.end > frame.start
        {
            total += if frame.start <= last.start && last.end <= frame.end { *live } else { 0 };
            self.count -= 1;
        }
        total
    }

    fn add(&mut self, frame: Range<usize>, live: usize) {
        if live < 8 * TRIFLING {
            return;
        }
        if self.count == self.frames.len() {
            // The lowest two become one, which only a frame around both can use.
            self.frames[1] = (self.frames[0].0.start..self.frames[1].0.end, self.frames[0].1 + self.frames[1].1);
            self.frames.rotate_left(1);
            self.count -= 1;
        }
        self.frames[self.count] = (frame, live);
        self.count += 1;
    }
}

/// Which words of a frame are live.
struct Survey {
    frame: Range<usize>,
    groups: List<Group>,
}

/// Of 64 words, with a bit for each.
#[derive(Clone, Copy, Default)]
struct Group {
    live: u64,
    /// The live words that start a [`Slice`].
    pointers: u64,
    /// The number of live words in the earlier groups.
    before: usize,
}

impl Survey {
    unsafe fn new(frame: Range<usize>, rows: Slice, shape: &Shape) -> Result<Survey, Exhausted> {
        // The last group is past the end, so it is never live and has the total.
        let groups = List::gather(std::iter::repeat_n(Group::default(), frame.len().div_ceil(64 * WORD) + 1))?;
        let mut survey = Survey { frame, groups };
        for (tuple, element) in rows.rows(shape).flat_map(|row| shape.tuples(row)) {
            // SAFETY: the caller vouches for the rows.
            unsafe { survey.mark(*tuple, element) };
        }
        survey.keep_alignment();
        survey.groups.iter_mut().fold(0, |before, group| {
            group.before = before;
            before + group.live.count_ones() as usize
        });
        Ok(survey)
    }

    unsafe fn mark(&mut self, tuple: Slice, element: &Shape) {
        let (start, bytes) = (tuple.start as usize, tuple.bytes(element));
        if bytes == 0 || !self.frame.contains(&start) {
            return;
        }
        let offset = start - self.frame.start;
        if !self.set_live(offset / WORD..(offset + bytes).div_ceil(WORD)) || element.flat {
            return;
        }
        for (inner, shape) in tuple.rows(element).flat_map(|row| element.tuples(row)) {
            let word = (inner as usize - self.frame.start) / WORD;
            // SAFETY: the tuple is live, so its rows are.
            let inner = unsafe { *inner };
            // An empty tuple may point anywhere, and so stays as it is.
            if inner.bytes(shape) > 0 && self.frame.contains(&(inner.start as usize)) {
                self.groups[word / 64].pointers |= 1 << (word % 64);
                // SAFETY: as above.
                unsafe { self.mark(inner, shape) };
            }
        }
    }

    /// Tells whether any of the words is newly live.
    fn set_live(&mut self, words: Range<usize>) -> bool {
        let (mut word, mut new) = (words.start, 0);
        while word < words.end {
            let count = (64 - word % 64).min(words.end - word);
            let bits = u64::MAX >> (64 - count) << (word % 64);
            let group = &mut self.groups[word / 64];
            new |= bits & !group.live;
            group.live |= bits;
            word += count;
        }
        new != 0
    }

    /// The first word from this one that is live, or that is not.
    fn find(&self, word: usize, live: bool) -> Option<usize> {
        let mut considered = u64::MAX << (word % 64);
        self.groups[word / 64..].iter().zip(word / 64..).find_map(|(group, index)| {
            let bits = if live { group.live } else { !group.live } & std::mem::replace(&mut considered, u64::MAX);
            (bits != 0).then(|| 64 * index + bits.trailing_zeros() as usize)
        })
    }

    /// The first run of live words from this one.
    fn run_from(&self, word: usize) -> Option<Range<usize>> {
        let start = self.find(word, true)?;
        Some(start..self.find(start, false)?)
    }

    /// Spares a few words of garbage before each long run, so that it moves by whole cache lines.
    fn keep_alignment(&mut self) {
        let (mut end, mut dropped) = (0, 0);
        while let Some(run) = self.run_from(end) {
            dropped += run.start - end;
            let spared = dropped % (CACHE_LINE / WORD);
            if run.len() * WORD >= 2 * Arena::LARGE && spared <= run.start - end {
                self.set_live(run.start - spared..run.start);
                dropped -= spared;
            }
            end = run.end;
        }
    }

    fn live_bytes(&self) -> usize {
        self.groups.last().map_or(0, |group| group.before * WORD)
    }

    fn live_end(&self) -> usize {
        let last = self.groups.iter().rposition(|group| group.live != 0);
        self.frame.start
            + last.map_or(0, |index| 64 * (index + 1) - self.groups[index].live.leading_zeros() as usize) * WORD
    }

    /// Where a live byte goes, if the first goes to `destination`.
    fn forward(&self, address: usize, destination: usize) -> *mut u8 {
        let word = (address - self.frame.start) / WORD;
        let group = self.groups[word / 64];
        let before = group.before + (group.live & !(u64::MAX << (word % 64))).count_ones() as usize;
        (destination + before * WORD + address % WORD) as *mut u8
    }

    /// # Safety
    /// The rows are those that were surveyed, and `destination` is the frame's start or has room for what is live.
    unsafe fn move_to(&self, destination: usize, rows: Slice, shape: &Shape) {
        let address = |word: usize| self.frame.start + word * WORD;
        // SAFETY: each pointer is updated once, in place, and then the runs move in ascending order.
        unsafe {
            for (tuple, element) in rows.rows(shape).flat_map(|row| shape.tuples(row)) {
                if (*tuple).bytes(element) > 0 && self.frame.contains(&((*tuple).start as usize)) {
                    (*tuple).start = self.forward((*tuple).start as usize, destination);
                }
            }
            for (index, group) in self.groups.iter().enumerate() {
                let mut pointers = group.pointers;
                while pointers != 0 {
                    let tuple = address(64 * index + pointers.trailing_zeros() as usize) as *mut Slice;
                    (*tuple).start = self.forward((*tuple).start as usize, destination);
                    pointers &= pointers - 1;
                }
            }
            for run in std::iter::successors(self.run_from(0), |run| self.run_from(run.end)) {
                self.forward(address(run.start), destination).copy_from(address(run.start) as _, run.len() * WORD);
            }
        }
    }
}
