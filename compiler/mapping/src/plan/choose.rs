//! Chooses a system's plan: its hull, then its schedule, then its storage.

use crystal_machine::{Narrow, Program, Reg, System, SystemId};
use crystal_value::Type;

use crate::analysis::affine::Affine;
use crate::analysis::calls;
use crate::analysis::density::{self, Density};
use crate::analysis::dependences;
use crate::analysis::domain::{Demand, Domain, end_of};
use crate::analysis::hull::Hull;
use crate::analysis::reads::{Position, Read, Uses, Visible};
use crate::analysis::terms::Terms;
use crate::plan::fusion::{self, Fused};
use crate::plan::narrow;
use crate::plan::placement;
use crate::plan::schedule::{Dependence, Direction, Free, Nest, Scheduler, directions};
use crate::plan::storage::{self, Pace};
use crate::plan::{NEVER, Plan, Refusal, Storage, TableAxis};
use crate::sweep::blocks;
use crate::sweep::resume;
use crate::{Lessons, Target};

/// A systolic array keeps a diagonal for each step of its longest shift.
const LONGEST_SHIFT: i128 = 4;

/// A sweep is one function, and the time to compile one grows faster than its size.
const MOST_EQUATIONS: usize = 100;

/// A window may have this many steps more than the dependences need, before consumers take steps as they come.
const SPARE_STEPS: i64 = 4;

pub fn plan(
    program: &Program,
    terms: &mut Terms,
    id: SystemId,
    uses: &Uses,
    lessons: &Lessons,
    target: Target,
) -> Result<Plan, Refusal> {
    let system = &program[id];
    let declared = admissible(program, terms, system, uses, lessons)?;
    let sources = calls::inferred_sources(program, uses.slot, uses.open.proc);
    let sources =
        sources.filter(|keys| !keys.iter().any(|key| lessons.unswept.contains(key))).ok_or(Refusal::MayRecurse)?;
    let planner = Planner::new(program, terms, system, uses, lessons, declared)?;

    let place = placement::inline(program, terms, &uses.open, &planner.reads);
    let mut scope = planner.scope(terms, place);
    let density = density::estimate(terms, &planner.dependences, &scope.demand(), &planner.sides);
    if density == Density::Sparse || planner.reads.is_empty() {
        return Err(Refusal::Sparse);
    }
    planner.fuse(terms, &mut scope);
    let schedule = planner.schedule(terms, &scope)?;
    let storage = planner.storage(terms, &scope, &schedule);
    let is_resumable = matches!(storage, Storage::Resumable { .. });
    if is_resumable {
        // Its slot is opened with the system's, where less may be known of the demand.
        scope = planner.scope(terms, None);
    }
    let axes = table_axes(terms, &scope.domains, &schedule.nests, is_resumable || !planner.is_flat())?;
    if !planner.is_flat() && !matches!(storage, Storage::Carried { .. }) {
        return Err(Refusal::CellTypes);
    }

    let Scope { place, visible, domains, reads, fused } = scope;
    let mut plan = Plan {
        system: system.clone(),
        slot: uses.slot,
        open: uses.open.clone(),
        sources,
        narrow: planner.narrow(&schedule.nests),
        is_probed: lessons.probed.contains(&system.key),
        has_holes: planner.has_holes(),
        dependences: planner.dependences,
        domains,
        reads,
        fused,
        place,
        nests: schedule.nests,
        axes,
        storage,
        systolic: schedule.systolic,
        density,
        tiling: None,
        target,
    };
    // An element with no `over` has not yet been told where it lies.
    for read in plan.dependences.iter_mut().filter(|read| !system.equations[read.reader].declared) {
        read.facts = read.facts.with(terms, plan.domains[read.reader].all_constraints().cloned());
    }
    plan.tiling = blocks::tiling(program, terms, &plan, &visible);
    Ok(plan)
}

/// What is known of a system before anything is chosen.
struct Planner<'a> {
    program: &'a Program,
    system: &'a System,
    uses: &'a Uses,
    lessons: &'a Lessons,
    declared: Vec<Domain>,
    dependences: Vec<Dependence>,
    /// Those from outside.
    reads: Vec<Read>,
    free: Free,
    /// Each direction through all the equations, upwards and then downwards.
    sides: Vec<Direction>,
    loop_index: Option<Direction>,
}

/// What a sweep has to cover if it runs at one place.
struct Scope {
    place: Option<Position>,
    visible: Visible,
    domains: Vec<Domain>,
    /// The reads that need the tables, which those of `fused` do not.
    reads: Vec<Read>,
    fused: Option<Fused>,
}

struct Schedule {
    nests: Vec<Nest>,
    /// The outermost direction, if steps along it can be dropped.
    time: Option<Direction>,
    /// How many of its last steps consumers read, if they are few.
    kept: Option<i64>,
    systolic: Option<[u32; 2]>,
}

impl Scope {
    fn demand(&self) -> Demand<'_> {
        Demand { reads: &self.reads, visible: &self.visible }
    }
}

impl<'a> Planner<'a> {
    fn new(
        program: &'a Program,
        terms: &Terms,
        system: &'a System,
        uses: &'a Uses,
        lessons: &'a Lessons,
        declared: Vec<Domain>,
    ) -> Result<Self, Refusal> {
        let (mut dependences, reads) = dependences::separate(program, terms, system, &declared, uses)?;
        let names =
            |domain: &Domain| domain.params.iter().map(|&param| program[param].name.clone()).enumerate().collect();
        let free: Free = declared.iter().map(names).collect();
        let ups = directions(&Vec::from_iter(0..declared.len()), &free);
        let sides: Vec<_> = ups.iter().flat_map(|up| [up.clone(), up.reversed()]).collect();
        dependences::hope(terms, &mut dependences, &declared, &sides);
        let loop_index =
            sides.iter().find(|side| !dependences.is_empty() && side.advances(terms, &dependences, 1)).cloned();
        Ok(Planner { program, system, uses, lessons, declared, dependences, reads, free, sides, loop_index })
    }

    fn is_inferred(&self) -> bool {
        self.system.equations.iter().all(|equation| !equation.declared)
    }

    /// Whether a table can hold its cells.
    fn is_flat(&self) -> bool {
        self.system.equations.iter().all(|equation| equation.result.leaves().iter().all(Type::is_scalar))
    }

    fn has_holes(&self) -> bool {
        self.lessons.with_holes.contains(&self.system.key)
    }

    /// Whether each step is more than a point.
    fn has_space(&self) -> bool {
        self.sides.len() > 2
    }

    fn scope(&self, terms: &mut Terms, place: Option<Position>) -> Scope {
        let visible = Visible::at(self.program, terms, place.as_ref().unwrap_or(&self.uses.open));
        let (mut domains, demand) = (self.declared.clone(), &Demand { reads: &self.reads, visible: &visible });
        let (dependences, inferred) = (&self.dependences, self.is_inferred());
        Hull { terms, domains: &mut domains, dependences, demand, inferred }
            .find(&self.sides, self.loop_index.as_ref());
        Scope { place, visible, domains, reads: self.reads.clone(), fused: None }
    }

    fn fuse(&self, terms: &mut Terms, scope: &mut Scope) {
        // With a loop index and a space, a consumer takes whole steps as they come, which is simpler still.
        let streams = self.loop_index.is_some() && self.has_space();
        let place =
            scope.place.as_ref().filter(|_| self.is_flat() && !self.has_holes() && !self.is_inferred() && !streams);
        scope.fused = place
            .and_then(|place| fusion::find(self.program, terms, (self.uses.slot, place), &scope.domains, &scope.reads));
        if let Some(merge) = &scope.fused {
            scope.reads.retain(|read| !read.position.is_within(&merge.position));
        }
    }

    fn schedule(&self, terms: &mut Terms, scope: &Scope) -> Result<Schedule, Refusal> {
        let last_steps =
            |side| storage::last_steps(terms, &scope.domains, &scope.demand(), side, scope.fused.is_some());
        let kept: Vec<_> = self.sides.iter().map(last_steps).collect();
        let kept = |time: &Direction| Some(kept[self.sides.iter().position(|side| side == time)?]? as i64);
        let shifts = |rows: &Direction, columns: &Direction| {
            systolic(terms, self.system, &scope.domains, &self.dependences, [rows, columns])
        };
        let scheduler = Scheduler {
            terms,
            folds: &|time| kept(time).is_some(),
            systolic: &|rows, columns| shifts(rows, columns).is_some(),
        };
        let nests = scheduler.schedule(&self.dependences, &self.free).ok_or(Refusal::NoOrder)?;
        let (time, systolic) = match &nests[..] {
            [Nest::Sequential(time, _)] => (Some(time.clone()), None),
            [Nest::Wavefront(rows, columns, _)] => shifts(rows, columns).map(|reach| (rows.clone(), reach)).unzip(),
            _ => (None, None),
        };
        Ok(Schedule { kept: time.as_ref().and_then(kept), nests, time, systolic })
    }

    fn storage(&self, terms: &mut Terms, scope: &Scope, schedule: &Schedule) -> Storage {
        let Some(time) = &schedule.time else { return Storage::Whole };
        let reach = time.reach(terms, &self.dependences).filter(|reach| *reach < NEVER).map(|reach| reach as i64);
        let bounded = end_of(terms, &scope.domains, time).is_some();
        let window = reach.zip(schedule.kept).filter(|_| bounded);

        let is_short =
            |read: &Dependence| time.distance(read).as_constant().is_some_and(|steps| steps <= LONGEST_SHIFT);
        if let Some((reach, kept @ ..=SPARE_STEPS)) = window
            && self.free.iter().all(|indices| indices.len() == 1)
            && self.dependences.iter().all(is_short)
            && scope.fused.is_none()
            && !self.has_holes()
        {
            return Storage::Carried { steps: reach.max(kept) as usize, kept: kept as usize };
        }

        let paces: Vec<_> =
            scope.reads.iter().map(|read| storage::pace(self.program, terms, &self.uses.open, read, time)).collect();
        let orderly = !paces.contains(&Pace::Erratic);
        let is_searched = paces.contains(&Pace::Searching);
        let pays = is_searched || reach.is_some() && !paces.contains(&Pace::Copying);
        if window.is_none_or(|(reach, kept)| (self.has_space() || is_searched) && kept > reach + SPARE_STEPS)
            && schedule.systolic.is_none()
            && !time.down
            && (orderly && pays || !bounded && (orderly || !self.is_inferred()))
            && resume::is_possible(self.program, &self.reads)
        {
            let at_least = self.lessons.kept.get(&self.system.key).map_or(0, |&kept| kept.min(NEVER as u64) as i64);
            return Storage::Resumable { reach, at_least };
        }
        window.map_or(Storage::Whole, |(reach, kept)| Storage::Window { steps: (reach + 1).max(kept), kept })
    }

    /// Narrow cells pay only if they will be in lanes.
    fn narrow(&self, nests: &[Nest]) -> Option<Narrow> {
        let has_ints = self.system.equations.iter().any(|equation| equation.result.leaves().contains(&Type::Int));
        let in_lanes = !self.dependences.is_empty() && nests.iter().any(Nest::is_parallel_somewhere);
        (has_ints && in_lanes && !self.lessons.wide.contains(&self.system.key))
            .then(|| Narrow { bits: narrow::bits(self.program, self.system), system: self.system.key })
    }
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
