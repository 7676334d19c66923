//! The places at which generated code can fail. The runtime knows each by a number, which this turns back into words.

use std::sync::Arc;

use crystal_core::{Cause, CycleProblem, Fault, Limit, Member, Place, Trace};
use crystal_machine::{Equation, SystemKey};
use crystal_runtime::{CycleError, Element, Failure, Reason, Row};
use crystal_source::Span;
use crystal_value::{Type, Value};

use crate::Stop;
use crate::rows::read_values;

pub enum Site {
    Undefined { cause: Cause, span: Span, types: Vec<Type> },
    Note { place: Place, types: Vec<Type> },
    System(Vec<Equation>),
    Demand(SystemKey),
    TooLarge(SystemKey),
    Probe(SystemKey),
    Widen(SystemKey),
    Keep(SystemKey),
    Lengthen,
}

/// Numbers start at 1, as 0 stands for a failure that recorded no reason.
#[derive(Default)]
pub struct Sites(Vec<Site>);

impl Sites {
    pub fn add(&mut self, site: Site) -> usize {
        self.0.push(site);
        self.0.len()
    }

    fn get(&self, number: usize) -> Option<&Site> {
        self.0.get(number.checked_sub(1)?)
    }

    pub fn explain(&self, failure: &Failure, traced: bool) -> Stop {
        self.recognise(failure, traced).unwrap_or_else(|| match traced {
            true => Stop::Fault(Fault::Internal(format!("no site explains {:?}", failure.reason))),
            false => Stop::Undefined,
        })
    }

    /// A limit is reported as it is, since a traced run would take long to reach it again.
    fn recognise(&self, failure: &Failure, traced: bool) -> Option<Stop> {
        let trace = self.trace(failure);
        let fault = match failure.reason {
            Reason::Replay { site, number } => {
                return match *self.get(site)? {
                    Site::Demand(key) => Some(Stop::Demand(key)),
                    Site::TooLarge(key) => Some(Stop::TooLarge(key)),
                    Site::Probe(key) => Some(Stop::Probe(key)),
                    Site::Widen(key) => Some(Stop::Widen(key)),
                    Site::Lengthen => Some(Stop::Lengthen),
                    Site::Keep(key) => Some(Stop::Keep(key, number.max(0) as u64)),
                    _ => None,
                };
            }
            Reason::Undefined { site, ref values } => {
                let Site::Undefined { cause, span, types } = self.get(site)? else { return None };
                Fault::Undefined { cause: cause.clone(), span: *span, values: values_of(values, types), trace }
            }
            Reason::Cycle { system, error, ref members, count } => {
                let Site::System(equations) = self.get(system)? else { return None };
                let problem = match error {
                    CycleError::NoStart => traced.then_some(CycleProblem::NoStart)?,
                    CycleError::Repeats => traced.then_some(CycleProblem::Repeats)?,
                    CycleError::RoundLimit(limit) => CycleProblem::TooManyRounds(limit),
                };
                let member = |Element { equation, key }: &Element| {
                    let Equation { name, span, params, .. } = &equations[*equation];
                    Member { equation: name.clone(), span: *span, arguments: values_of(key, params) }
                };
                Fault::Cycle { problem, members: members.iter().map(member).collect(), size: count, trace }
            }
            Reason::Memory { .. } => Fault::Limit { limit: Limit::Memory, trace },
            Reason::Stack => Fault::Limit { limit: Limit::Stack, trace },
        };
        Some(Stop::Fault(fault))
    }

    /// The runtime keeps more of each end of a chain than a trace does.
    fn trace(&self, Failure { notes, omitted, .. }: &Failure) -> Trace {
        (0..notes.len() + omitted).collect::<Trace<usize>>().map(|depth| {
            let note = &notes[if depth < Failure::MOST_NOTES / 2 { depth } else { depth - omitted }];
            let Some(Site::Note { place, types }) = self.get(note.site) else { unreachable!("a note has its site") };
            (place.clone(), values_of(&note.values, types))
        })
    }
}

fn values_of(row: &Row, types: &[Type]) -> Vec<Value> {
    // SAFETY: the row was copied with the shape of these types, and owns all that it reaches.
    unsafe { read_values(types, row.address(), Arc::new(row.clone())) }
}
