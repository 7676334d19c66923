//! Sorts the reads of a system into its own dependences and the demands of its consumers.

use crystal_machine::{Program, System};

use crate::analysis::calls::reached;
use crate::analysis::domain::Domain;
use crate::analysis::hull::looks_forward;
use crate::analysis::reads::{Read, Uses, Visible};
use crate::analysis::terms::Terms;
use crate::plan::Refusal;
use crate::plan::schedule::{Dependence, Direction};

pub fn separate(
    program: &Program,
    terms: &Terms,
    system: &System,
    domains: &[Domain],
    uses: &Uses,
) -> Result<(Vec<Dependence>, Vec<Read>), Refusal> {
    let outside = Visible::at(program, terms, &uses.open);
    let inner = |root| reached(program, [root], |step| program.supplied(step));
    let elements: Vec<_> = system.equations.iter().map(|equation| inner(equation.element)).collect();
    let (mut dependences, mut demands) = (Vec::new(), Vec::new());
    for read in &uses.reads {
        let proc = read.position.proc;
        let mut readers = (0..elements.len()).filter(|&equation| elements[equation].contains(&proc));
        let Some(reader) = readers.next() else {
            // A sweep meets no cycle, so it never asks for a start value.
            let starts = system.equations.iter().filter_map(|equation| equation.start);
            if !starts.into_iter().any(|(_, start)| inner(start).contains(&proc)) {
                demands.push(read.clone());
            }
            continue;
        };
        let (domain, nested) = (&domains[reader], proc != system.equations[reader].element);
        let belongs_to_cell = program[proc].captures.iter().any(|&reg| reg != uses.slot && !outside.has(terms, reg));
        if nested && (!belongs_to_cell || readers.next().is_some()) {
            return Err(Refusal::HiddenRead);
        }
        dependences.push(Dependence {
            reader,
            own: domain.indices.iter().map(|&index| index.into()).collect(),
            source: read.equation,
            index: read.index.clone(),
            facts: if nested { read.facts.with(terms, domain.constraints.clone()) } else { read.facts.clone() },
            repeated: !read.loops.is_empty(),
            position: read.position.clone(),
            result: read.result,
            hoped: None,
        });
    }
    Ok((dependences, demands))
}

/// Where only data tell which way a dependence runs, as in `best(amount - coin)`, goes by the sign that is written.
pub fn hope(terms: &Terms, dependences: &mut [Dependence], domains: &[Domain], sides: &[Direction]) {
    for dependence in dependences {
        let suggested = |side: &&Direction| {
            let distance = side.distance(dependence);
            !distance.parts.is_empty() && looks_forward(&distance, domains)
        };
        if let Some(side) = sides.iter().find(suggested)
            && !sides.iter().any(|side| side.advances(terms, std::slice::from_ref(dependence), 1))
        {
            dependence.facts.holds.push(side.distance(dependence) + -1);
            dependence.hoped = Some(side.clone());
        }
    }
}
