//! Linear-scan register allocation (Poletto and Sarkar, 1999).
//!
//! A virtual register has one place for its whole life. When too many are live, the one that is used least for its
//! length goes to the frame, each use of it gets a register of its own, and the scan starts again.

use rustc_hash::FxHashMap;

use super::code::*;

/// The numbers of the general registers, with those that a callee must save last. The stack and frame pointers are out.
const GENERAL: [u8; 14] = [0, 1, 2, 6, 7, 8, 9, 10, 11, 3, 12, 13, 14, 15];

/// A guess at the trips of a loop.
const LOOP_WEIGHT: f32 = 10.0;

/// Line `n` reads at `2n` and writes at `2n + 1`.
#[derive(Clone, Copy, Default)]
struct Interval {
    first: usize,
    last: usize,
    /// Zero if it is never used.
    uses: f32,
    /// A register that it is copied from.
    hint: Option<Virtual>,
}

/// Gives the number of each virtual register's place in its class.
pub fn allocate(program: &mut Program) -> Vec<u8> {
    coalesce(program);
    let spillable = program.classes.len();
    loop {
        let (numbers, spilled) = scan(program, &intervals(program), spillable);
        if spilled.is_empty() {
            let idle =
                |line: &Line| line.as_move().is_some_and(|(to, from)| numbers[to.index()] == numbers[from.index()]);
            program.lines.retain(|line| !idle(line));
            return numbers;
        }
        spill(program, &spilled);
    }
}

/// The first and last lines of each loop, inner loops first.
fn loops(program: &Program) -> Vec<(usize, usize)> {
    let (mut labels, mut loops) = (FxHashMap::default(), Vec::new());
    for (number, line) in program.lines.iter().enumerate() {
        match (line, line.operands()) {
            (Line::Label(label), _) => _ = labels.insert(*label, number),
            (_, [Operand::Label(label)]) => loops.extend(labels.get(label).map(|&head| (head, number))),
            _ => {}
        }
    }
    loops
}

fn intervals(program: &Program) -> Vec<Interval> {
    let (loops, mut weights) = (loops(program), vec![1.0_f32; program.lines.len()]);
    for &(head, end) in &loops {
        weights[head..=end].iter_mut().for_each(|weight| *weight = (*weight * LOOP_WEIGHT).min(1e9));
    }
    let mut intervals = vec![Interval { first: usize::MAX, ..Interval::default() }; program.classes.len()];
    for (number, line) in program.lines.iter().enumerate() {
        line.registers(|register, role| {
            let interval = &mut intervals[register.index()];
            let at = 2 * number + usize::from(role.writes());
            (interval.first, interval.last) = (interval.first.min(at), interval.last.max(at));
            // An operand in memory costs less than a load of its own.
            interval.uses += if role == Role::Source { weights[number] / 2.0 } else { weights[number] };
        });
        if let Some((to, from)) = line.as_move() {
            intervals[to.index()].hint.get_or_insert(from);
        }
    }
    for (head, end) in loops {
        for interval in intervals.iter_mut().filter(|interval| interval.first < 2 * head && interval.last >= 2 * head) {
            interval.last = interval.last.max(2 * end + 1);
        }
    }
    intervals
}

/// Computes the next state of a loop in the state's own register, where the old value is dead by then.
fn coalesce(program: &mut Program) {
    let intervals = intervals(program);
    let mut last_seen = vec![None; program.classes.len()];
    for number in 0..program.lines.len() {
        if let Some((to, from)) = program.lines[number].as_move() {
            let Interval { first, last, .. } = intervals[from.index()];
            if last == 2 * number && last_seen[to.index()].is_some_and(|seen| seen < first) {
                for operand in program.lines[first / 2..=number].iter_mut().flat_map(Line::operands_mut) {
                    operand.registers_mut(|register, _| *register = if *register == from { to } else { *register });
                }
            }
        }
        program.lines[number].registers(|register, role| {
            let at = 2 * number + usize::from(role.writes());
            last_seen[register.index()] = last_seen[register.index()].max(Some(at));
        });
    }
}

/// Only the first `spillable` virtual registers may be spilled.
fn scan(program: &Program, intervals: &[Interval], spillable: usize) -> (Vec<u8>, Vec<Virtual>) {
    let mut order: Vec<_> = (0..intervals.len()).filter(|&index| intervals[index].uses > 0.0).collect();
    order.sort_unstable_by_key(|&index| intervals[index].first);
    let vectors: Vec<u8> = (0..if program.is_wide() { 32 } else { 16 }).collect();
    let choices: [&[u8]; 3] = [&GENERAL, &vectors, &[1, 2, 3, 4, 5, 6, 7]];
    let worth = |index: usize| {
        let Interval { first, last, uses, .. } = intervals[index];
        if index < spillable { uses / (last - first + 1) as f32 } else { f32::INFINITY }
    };

    let (mut numbers, mut spilled) = (vec![0; intervals.len()], Vec::new());
    let mut holders = [[None::<usize>; 32]; 3];
    for index in order {
        let class = program.classes[index] as usize;
        let (holders, interval) = (&mut holders[class], intervals[index]);
        let holder = |number: u8| holders[usize::from(number)].filter(|&other| intervals[other].last >= interval.first);
        let hint = interval.hint.map(|hint| numbers[hint.index()]).filter(|number| choices[class].contains(number));
        let free = hint.iter().chain(choices[class]).copied().find(|&number| holder(number).is_none());
        let number = free.unwrap_or_else(|| {
            let live = choices[class].iter().filter_map(|&number| holder(number)).chain([index]);
            let victim = live.min_by(|&a, &b| worth(a).total_cmp(&worth(b))).unwrap_or(index);
            spilled.push(Virtual(victim as u32));
            numbers[victim]
        });
        if spilled.last().is_none_or(|victim| victim.index() != index) {
            (numbers[index], holders[usize::from(number)]) = (number, Some(index));
        }
    }
    (numbers, spilled)
}

fn spill(program: &mut Program, spilled: &[Virtual]) {
    let mut homes = vec![None; program.classes.len()];
    spilled
        .iter()
        .for_each(|&register| homes[register.index()] = Some(program.reserve(program.size(program.class(register)))));
    let mut writes = vec![0; program.classes.len()];
    for line in &program.lines {
        line.registers(|register, role| writes[register.index()] += u32::from(role.writes()));
    }
    for mut line in std::mem::take(&mut program.lines) {
        // A vector that is loaded from the constants, and never changed, can stay there.
        if let [Operand::Register(to, Role::Write, None), constant @ Operand::Constant(_)] = *line.operands()
            && writes[to.index()] == 1
            && homes[to.index()].is_some()
        {
            homes[to.index()] = Some(constant);
            continue;
        }
        let mut stores = Vec::new();
        for operand in line.operands_mut() {
            if let Operand::Register(register, Role::Source, _) = *operand {
                *operand = homes[register.index()].unwrap_or(*operand);
            }
            operand.registers_mut(|register, role| {
                let Some(home) = homes[register.index()] else { return };
                *register = program.fresh(program.class(*register));
                if role != Role::Write {
                    program.lines.push(program.load(*register, home));
                }
                if role.writes() {
                    stores.push(program.store(home, *register));
                }
            });
        }
        program.lines.push(line);
        program.lines.extend(stores);
    }
}
