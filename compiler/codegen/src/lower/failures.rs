//! What code records before it fails. Unless it is traced, it records only replays.

use crystal_core::{Cause, Place};
use crystal_loops::{Block, External, Value};
use crystal_machine::{Failure, Interval, Replay, Shown, SystemKey};
use crystal_value::Type;

use super::Lowerer;
use crate::shorten;
use crate::sites::Site;
use crate::words::Row;

impl Lowerer<'_> {
    pub(super) fn record(&mut self, failure: &Failure) {
        match failure {
            Failure::Undefined(cause, values) if self.options.traced => {
                let (types, words) = self.shown(values);
                self.record_undefined(cause.clone(), types, &words);
            }
            Failure::Undefined(..) => {}
            Failure::Replay(replay) => self.record_replay(replay),
        }
    }

    /// The handler of an operation that is undefined for these values.
    pub(super) fn undefined(&mut self, cause: Cause, types: Vec<Type>, words: &[Value]) -> Block {
        self.code.effects(|| {
            if self.options.traced {
                self.record_undefined(cause, types, words);
            }
        })
    }

    fn record_undefined(&mut self, cause: Cause, types: Vec<Type>, words: &[Value]) {
        let site = Site::Undefined { cause, span: self.scope.span, types: types.clone() };
        self.report(runtime!(fail_undefined), site, types, words);
    }

    pub(super) fn note(&mut self, place: &Place, values: &[Shown]) {
        let (types, words) = self.shown(values);
        self.report(runtime!(note), Site::Note { place: place.clone(), types: types.clone() }, types, &words);
    }

    fn shown(&mut self, values: &[Shown]) -> (Vec<Type>, Vec<Value>) {
        let words = values.iter().flat_map(|value| self.all_words(&value.leaves)).collect();
        (values.iter().map(|value| value.ty.clone()).collect(), words)
    }

    fn report(&mut self, function: External, site: Site, types: Vec<Type>, words: &[Value]) {
        let row = Row::of(types);
        let args = [self.code.value(self.sites.add(site)), self.spill(&row, words), self.shape(&row)];
        self.tell(function, &args);
    }

    pub(super) fn record_replay(&mut self, replay: &Replay) {
        let (site, number) = match *replay {
            Replay::Demand(key) => (Site::Demand(key), 0.into()),
            Replay::TooLarge(key) => (Site::TooLarge(key), 0.into()),
            Replay::Probe(key) => (Site::Probe(key), 0.into()),
            Replay::Widen(key) => (Site::Widen(key), 0.into()),
            Replay::Keep(key, steps) => (Site::Keep(key), steps),
        };
        let args = [self.code.value(self.sites.add(site)), self.word(number)];
        self.tell(runtime!(fail_replay), &args);
    }

    /// Requires an int of this range to fit a short cell.
    pub(super) fn require_short(&mut self, word: Value, range: Interval) {
        self.require_within(word, range, shorten::LIMIT, || Site::Lengthen);
    }

    /// Has the run replayed unless `-limit <= word < limit`.
    pub(super) fn require_within(&mut self, word: Value, range: Interval, limit: i64, site: impl Fn() -> Site) {
        let code = self.code;
        let conditions =
            [(range.low < -limit).then(|| code.le(-limit, word)), (range.high >= limit).then(|| code.lt(word, limit))];
        for fits in conditions.into_iter().flatten() {
            let site = self.sites.add(site());
            code.check(fits, code.effects(|| self.tell(runtime!(fail_replay), &[code.value(site), code.value(0)])));
        }
    }

    /// A failure in a sweep may be that of a cell which nothing needs.
    pub(super) fn demand_instead(&mut self, key: SystemKey) {
        let site = self.sites.add(Site::Demand(key));
        self.tell(runtime!(replay_instead), &[self.code.value(site)]);
    }
}
