//! Bounded and unbounded iteration. The whole loop is one frame, which after each trip keeps only the state.

use crystal_loops::{Order, Value};
use crystal_machine::{Atom, Axis, Block, Reg};

use super::Lowerer;
use crate::builder::Builder;
use crate::words::Row;

impl<'a> Lowerer<'a> {
    pub(super) fn iterate(
        &mut self,
        axis: Option<&Axis>,
        state: &[Reg],
        initial: &[Atom],
        body: &'a Block,
    ) -> Vec<Value> {
        let (code, ports) = (self.code, self.ports_of([body]));
        let initial: Vec<_> = state.iter().zip(initial).flat_map(|(&reg, &value)| self.initial(reg, value)).collect();
        let mark = self.top();
        let trip = |this: &mut Self, words: &[Value]| {
            this.count_step();
            this.bind(state, words);
            let mut next = this.frame(body, mark);
            (next.remove(0), next)
        };
        let Some(axis) = axis else { return self.repeating(&initial, body, trip) };

        let (zero, extent) = (code.value(0), self.extent(axis));
        if body.results[0].bool() == Some(true) {
            return self.carrying(
                (zero, extent.count),
                &initial,
                &ports,
                Order::Sequential,
                |this, position, words| {
                    this.arrive(axis, &extent, position);
                    trip(this, &words).1
                },
            );
        }
        let occupied = self.arm(&ports, |this| {
            let last = this.repeating(&[&[zero], &initial[..]].concat(), body, |this, words| {
                this.arrive(axis, &extent, words[0]);
                let (position, (go_on, next)) = (code.add(words[0], 1), trip(this, &words[1..]));
                (code.and(go_on, code.lt(position, extent.count)), [vec![position], next].concat())
            });
            last[1..].to_vec()
        });
        let empty = Builder::giving(&[initial, self.port_state(&ports)].concat());
        self.resume_ports(&ports, code.branch(code.lt(0, extent.count), occupied, empty))
    }

    /// A loop that runs until a trip says to stop, and carries the ports of `body` beside its own state.
    fn repeating(
        &mut self,
        initial: &[Value],
        body: &Block,
        trip: impl FnOnce(&mut Self, &[Value]) -> (Value, Vec<Value>),
    ) -> Vec<Value> {
        let ports = self.ports_of([body]);
        let last = self.code.repeat(&[initial, &self.port_state(&ports)].concat(), |state| {
            let state = self.resume_ports(&ports, state.to_vec());
            let (go_on, next) = trip(self, &state);
            (go_on, [next, self.port_state(&ports)].concat())
        });
        self.resume_ports(&ports, last)
    }

    /// A tuple that the trips update in place starts as a copy.
    fn initial(&mut self, state: Reg, value: Atom) -> Vec<Value> {
        let (code, words) = (self.code, self.words(value));
        if !self.facts.ownership.copied.contains(&state) {
            return words;
        }
        let element = Row::element(&self.program.ty(value));
        let copy = self.allocate(words[1], element.size);
        element.fill(code, copy, words[1], |position| element.load(code, element.item(words[0], position)));
        vec![copy, words[1]]
    }
}
