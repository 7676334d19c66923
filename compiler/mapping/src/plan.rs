//! Decides how one system is swept, or why it is not.

use crystal_machine::{Narrow, Op, Program, Reg, System, SystemId, SystemKey};
use crystal_value::Type;

use crate::affine::Affine;
use crate::blocks::{self, Tiling};
use crate::density::{self, Density};
use crate::domain::{Demand, Domain, end_of};
use crate::fusion::{self, Fused};
use crate::hull::Hull;
use crate::reads::{Position, Read, Uses, Visible};
use crate::schedule::{Dependence, Direction, Free, Nest, Scheduler, directions};
use crate::storage::{self, Pace};
use crate::terms::Terms;
use crate::{Lessons, Target, calls, dependences, narrow, placement, resume};

/// A systolic array keeps a diagonal for each step of its longest shift.
const LONGEST_SHIFT: i128 = 4;

/// A sweep is one function, and the time to compile one grows faster than its size.
const MOST_EQUATIONS: usize = 100;

/// A window may have this many steps more than the dependences need, before consumers take steps as they come.
const SPARE_STEPS: i64 = 4;

pub struct Plan {
    pub system: System,
    pub slot: Reg,
    pub open: Position,
    /// The systems that must be swept too, or else a cell that nothing needs could recurse without end.
    pub sources: Vec<SystemKey>,
    /// The slots of the lazy constants that are forced before the sweep.
    pub constants: Vec<Reg>,
    pub domains: Vec<Domain>,
    pub dependences: Vec<Dependence>,
    /// The reads from outside, but for those of `fused`.
    pub reads: Vec<Read>,
    pub fused: Option<Fused>,
    /// The step before which it runs; `None` for a lazy slot.
    pub place: Option<Position>,
    pub nests: Vec<Nest>,
    /// For each equation, the axes of its table.
    pub axes: Vec<Vec<TableAxis>>,
    pub storage: Storage,
    /// The longest shifts of an outermost wavefront whose values flow from diagonal to diagonal.
    pub systolic: Option<[u32; 2]>,
    pub narrow: Option<Narrow>,
    /// Whether each cell says if it is defined.
    pub has_holes: bool,
    pub density: Density,
    pub tiling: Option<Tiling>,
    pub target: Target,
}

pub struct TableAxis {
    /// Which of the equation's indices it is.
    pub index: usize,
    pub low: Affine,
    pub high: Affine,
}

pub enum Storage {
    Whole,
    /// The table has so many `steps`, of which consumers read the last `kept`.
    Window {
        steps: i64,
        kept: i64,
    },
    /// There is no table: the loop carries the last `steps` in its state, of which consumers read `kept`.
    Carried {
        steps: usize,
        kept: usize,
    },
    /// The sweep goes on as consumers ask for later steps. A cell reads at most `reach` steps back.
    Resumable {
        reach: Option<i64>,
        at_least: i64,
    },
}

/// Why a system stays on demand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Asked,
    Replayed,
    TooLarge,
    IndexTypes,
    /// It has a schedule, but a table cannot hold its cells.
    CellTypes,
    HiddenRead,
    IrregularDomain,
    MayRecurse,
    Sparse,
    NoOrder,
    Unbounded,
}

/// Stands for the end of a domain that has none. No run lasts for so many steps.
const NEVER: i128 = 1 << 62;

pub fn plan(
    program: &Program,
    terms: &mut Terms,
    id: SystemId,
    uses: &Uses,
    lessons: &Lessons,
    target: Target,
) -> Result<Plan, Refusal> {
    let system = &program[id];
    let mut domains = admissible(program, terms, system, uses, lessons)?;
    let sources = calls::inferred_sources(program, uses.slot, uses.open.proc);
    let sources =
        sources.filter(|keys| !keys.iter().any(|key| lessons.unswept.contains(key))).ok_or(Refusal::MayRecurse)?;
    let inferred = system.equations.iter().all(|equation| !equation.declared);
    let (mut dependences, mut reads) = dependences::separate(program, terms, system, &domains, uses)?;
    let names = |domain: &Domain| domain.params.iter().map(|&param| program[param].name.clone()).enumerate().collect();
    let free: Free = domains.iter().map(names).collect();
    let ups = directions(&Vec::from_iter(0..domains.len()), &free);
    let sides: Vec<_> = ups.iter().flat_map(|up| [up.clone(), up.reversed()]).collect();
    dependences::hope(terms, &mut dependences, &domains, &sides);

    let mut place = placement::inline(program, terms, &uses.open, &reads);
    let visible = Visible::at(program, terms, place.as_ref().unwrap_or(&uses.open));
    let demand = Demand { reads: &reads, visible: &visible };
    let density = density::estimate(terms, &dependences, &demand, &sides);
    if density == Density::Sparse || reads.is_empty() {
        return Err(Refusal::Sparse);
    }
    let loop_index = sides.iter().find(|side| !dependences.is_empty() && side.advances(terms, &dependences, 1));
    let declared = domains.clone();
    Hull { terms, domains: &mut domains, dependences: &dependences, demand: &demand, inferred }.find(&ups, loop_index);

    // With a loop index and space to spare, a consumer takes whole steps as they come, which is simpler still.
    let is_flat = system.equations.iter().all(|equation| equation.result.leaves().iter().all(Type::is_scalar));
    let has_holes = lessons.with_holes.contains(&system.key);
    let mut fused = None;
    if let Some(place) =
        place.as_ref().filter(|_| is_flat && !has_holes && !inferred && (loop_index.is_none() || ups.len() == 1))
    {
        fused = fusion::find(program, terms, (uses.slot, place), &domains, &reads);
    }
    let all_reads = reads.clone();
    reads.retain(|read| !fused.iter().any(|merge| read.position.is_within(&merge.position)));
    let demand = Demand { reads: &reads, visible: &visible };
    let last_steps: Vec<_> =
        sides.iter().map(|side| storage::last_steps(terms, &domains, &demand, side, fused.is_some())).collect();
    let last_steps = |time: &Direction| last_steps[sides.iter().position(|side| side == time)?];

    let shifts =
        |rows: &Direction, columns: &Direction| systolic(terms, system, &domains, &dependences, [rows, columns]);
    let scheduler = Scheduler {
        terms,
        folds: &|time| last_steps(time).is_some(),
        systolic: &|rows, columns| shifts(rows, columns).is_some(),
    };
    let nests = scheduler.schedule(&dependences, &free).ok_or(Refusal::NoOrder)?;
    let (time, systolic) = match &nests[..] {
        [Nest::Sequential(time, _)] => (Some(time), None),
        [Nest::Wavefront(rows, columns, _)] => shifts(rows, columns).map(|reach| (rows, reach)).unzip(),
        _ => (None, None),
    };

    let mut storage = Storage::Whole;
    if let Some(time) = time {
        let reach = time.reach(terms, &dependences).filter(|reach| *reach < NEVER).map(|reach| reach as i64);
        let bounded = end_of(terms, &domains, time).is_some();
        let paces: Vec<_> = reads.iter().map(|read| storage::pace(program, terms, &uses.open, read, time)).collect();
        let orderly = !paces.contains(&Pace::Erratic);
        let pays = paces.contains(&Pace::Searching) || reach.is_some() && !paces.contains(&Pace::Copying);
        let window = reach.zip(last_steps(time)).filter(|_| bounded).map(|(reach, kept)| (reach, kept as i64));
        if let Some((reach, kept)) = window {
            storage = Storage::Window { steps: (reach + 1).max(kept), kept };
        }
        let is_short =
            |read: &Dependence| time.distance(read).as_constant().is_some_and(|steps| steps <= LONGEST_SHIFT);
        if let Some((reach, kept @ ..=SPARE_STEPS)) = window
            && free.iter().all(|indices| indices.len() == 1)
            && dependences.iter().all(is_short)
            && fused.is_none()
            && !has_holes
        {
            storage = Storage::Carried { steps: reach.max(kept) as usize, kept: kept as usize };
        } else if window.is_none_or(|(reach, kept)| ups.len() > 1 && kept > reach + SPARE_STEPS)
            && systolic.is_none()
            && !time.down
            && (orderly && pays || !bounded && (orderly || !inferred))
            && resume::is_possible(program, &all_reads)
        {
            let at_least = lessons.kept.get(&system.key).map_or(0, |&kept| kept.min(NEVER as u64) as i64);
            storage = Storage::Resumable { reach, at_least };
            // Its slot is opened with the system's, where less may be known of the demand.
            (place, reads, domains) = (None, all_reads, declared);
            fused = None;
            let demand = Demand { reads: &reads, visible: &Visible::at(program, terms, &uses.open) };
            Hull { terms, domains: &mut domains, dependences: &dependences, demand: &demand, inferred }
                .find(&ups, loop_index);
        }
    }

    if !is_flat && !matches!(storage, Storage::Carried { .. }) {
        return Err(Refusal::CellTypes);
    }
    let axes = table_axes(terms, &domains, &nests, matches!(storage, Storage::Resumable { .. }))?;
    for dependence in &mut dependences {
        let hull = domains[dependence.reader].hull.iter().filter(|_| !system.equations[dependence.reader].declared);
        dependence.facts = dependence.facts.with(terms, hull.map(|constraint| constraint.0.clone()));
    }
    let has_ints = system.equations.iter().any(|equation| equation.result.leaves().contains(&Type::Int));
    let in_lanes = !dependences.is_empty() && nests.iter().any(Nest::is_parallel_somewhere);
    let narrow = (has_ints && in_lanes && !lessons.wide.contains(&system.key))
        .then(|| Narrow { bits: narrow::bits(program, system), system: system.key });
    let (system, slot, open) = (system.clone(), uses.slot, uses.open.clone());
    let plan = Plan {
        system,
        slot,
        open,
        sources,
        constants: calls::safe_constants(program, terms, uses),
        domains,
        dependences,
        reads,
        fused,
        place,
        nests,
        axes,
        storage,
        systolic,
        narrow,
        has_holes,
        density,
        tiling: None,
        target,
    };
    Ok(Plan { tiling: blocks::tiling(program, terms, &plan, &visible), ..plan })
}

/// The declared domains, unless something about the equations themselves rules a sweep out.
fn admissible(
    program: &Program,
    terms: &mut Terms,
    system: &System,
    uses: &Uses,
    lessons: &Lessons,
) -> Result<Vec<Domain>, Refusal> {
    let require = |holds: bool, refusal| if holds { Ok(()) } else { Err(refusal) };
    require(!lessons.all_on_demand, Refusal::Asked)?;
    require(!lessons.on_demand.contains(&system.key), Refusal::Replayed)?;
    require(system.equations.len() <= MOST_EQUATIONS, Refusal::TooLarge)?;
    for equation in &system.equations {
        let (indices, leaves) = (&program[equation.element].params, equation.result.leaves());
        let is_int = |&index: &Reg| program.ty(index.into()) == Type::Int;
        require(!indices.is_empty() && indices.iter().all(is_int), Refusal::IndexTypes)?;
        require(!leaves.is_empty(), Refusal::Sparse)?;
    }
    let domains: Vec<_> = system.equations.iter().map(|equation| Domain::declared(program, terms, equation)).collect();
    let visible = Visible::at(program, terms, &uses.open);
    require(domains.iter().all(|domain| domain.is_portable(terms, &visible)), Refusal::IrregularDomain)?;
    Ok(domains)
}

/// The longest shifts along the rows and the columns, if the equations fill one box and read it only by short shifts.
fn systolic(
    terms: &Terms,
    system: &System,
    domains: &[Domain],
    dependences: &[Dependence],
    sides: [&Direction; 2],
) -> Option<[u32; 2]> {
    let order = |equation: usize| sides.map(|side| side.indices[&equation]);
    let names = order(0).map(|index| domains[0].indices[index]);
    let boxes: Option<Vec<_>> = (0..domains.len()).map(|at| domains[at].as_box(terms, &order(at), &names)).collect();
    let in_element = |read: &Dependence| read.position.proc == system.equations[read.reader].element;
    let longest = |side: &Direction| {
        let mut shifts =
            dependences.iter().map(|read| side.distance(read).as_constant().filter(|&n| n <= LONGEST_SHIFT));
        shifts.try_fold(0, |longest, shift| Some(longest.max(shift? as u32)))
    };
    let uniform = boxes?.windows(2).all(|pair| pair[0] == pair[1]) && dependences.iter().all(in_element);
    uniform.then(|| Some([longest(sides[0])?, longest(sides[1])?]))?
}

fn table_axes(
    terms: &mut Terms,
    domains: &[Domain],
    nests: &[Nest],
    open_ended: bool,
) -> Result<Vec<Vec<TableAxis>>, Refusal> {
    let mut orders = vec![Vec::new(); domains.len()];
    nests.iter().for_each(|nest| nest.index_orders(&mut orders));
    let mut axes = |(domain, order): (&Domain, Vec<usize>)| {
        let axis = |(position, index)| {
            let far = (open_ended && position == 0).then(|| Affine::constant(NEVER));
            let (low, high) = (domain.bound(terms, index, -1, &[])?, domain.bound(terms, index, 1, &[]).or(far)?);
            Some(TableAxis { index, low, high })
        };
        order.into_iter().enumerate().map(axis).collect::<Option<_>>()
    };
    domains.iter().zip(orders).map(&mut axes).collect::<Option<_>>().ok_or(Refusal::Unbounded)
}

impl Plan {
    /// The direction of the outermost loop, if there is just one.
    pub fn time(&self) -> Option<&Direction> {
        match &self.nests[..] {
            [Nest::Sequential(time, _) | Nest::Wavefront(time, ..)] => Some(time),
            _ => None,
        }
    }

    pub fn name_of(&self, program: &Program, direction: &Direction) -> Option<String> {
        let (&equation, &index) = direction.indices.first()?;
        program[self.domains[equation].params[index]].name.clone()
    }

    /// What the tables take for one point of space, over all the steps that they keep.
    pub fn bytes_per_cell(&self) -> i64 {
        let bytes = |leaf: Type| match leaf {
            Type::Bool => 1,
            Type::Char => 4,
            Type::Int if self.narrow.is_some() => 4,
            _ => 8,
        };
        let one_step: i64 = self.system.equations.iter().flat_map(|equation| equation.result.leaves()).map(bytes).sum();
        one_step.saturating_mul(if let Storage::Window { steps, .. } = self.storage { steps } else { 1 })
    }

    pub fn is_own_read(&self, op: &Op) -> bool {
        matches!(op, Op::Read { slot, .. } if *slot == self.slot)
    }
}
