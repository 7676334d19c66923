//! Decides where each named constant is evaluated.
//!
//! A constant is evaluated only if something needs it, and a costly one at most once. So it goes in the outermost
//! block that is sure to need it, or else where it is used. If that block may run many times for one binding of the
//! constant's anchor, or a second block may run as well, it gets a lazy slot in its anchor's frame instead.

use crystal_core::{DefId, Expr, ExprKind, Place};
use crystal_machine::{Op, Reg};
use rustc_hash::FxHashSet;

use crate::scope::{Entry, Home, Instance};
use crate::{Leaves, Translator};

/// A costly constant's code appears in at most this many arms of conditionals.
const COPIES: usize = 3;

/// What earlier attempts at the translation have learnt.
#[derive(Default)]
pub struct Placement {
    pub lazy: FxHashSet<DefId>,
    pub all_lazy: bool,
}

impl<'a> Translator<'a> {
    pub(crate) fn home_of(&self, def: DefId) -> Home {
        self.scopes.home(self.core[def].anchor).expect("core uses a definition within its anchor's scope")
    }

    pub(crate) fn constant(&mut self, def: DefId) -> Leaves {
        let home = self.home_of(def);
        if let Some(value) = self.scopes.constant(home, def) {
            return value.clone();
        }
        if let Some(value) = self.literal_constant(def) {
            return value;
        }
        let (here, light) = (self.scopes.depth(), self.summary.is_light(def));
        let deepest = if light { here } else { self.scopes.last_unrepeated(home.depth) };
        let needs = |&depth: &usize| {
            depth == here || self.scopes.expected(depth, home).any(|expr| self.summary.needs(expr, def))
        };
        let lazy = self.placement.all_lazy || self.placement.lazy.contains(&def);
        match (home.depth..=deepest).find(needs) {
            Some(depth) if light || !lazy => {
                if !light {
                    self.note_evaluation(home, def, depth);
                }
                self.at_depth(depth, |this| {
                    let value = this.evaluate(def);
                    this.scopes.remember(home, def, value.clone());
                    value
                })
            }
            _ => {
                let slot = self.lazy_constant(home, def);
                self.builder.value(Op::Force(slot), &self.core[def].body.ty)
            }
        }
    }

    /// Looks through constants that are used only here, so that their consumer can be fused with them.
    pub(crate) fn producer(&self, mut expr: &'a Expr) -> &'a Expr {
        while let ExprKind::Call(def, _) = expr.kind
            && matches!(self.core[def].kind, crystal_core::DefKind::Constant)
            && matches!(self.core[def].body.kind, ExprKind::Comprehension(..) | ExprKind::Call(..))
            && self.summary.uses(def) == 1
            && self.scopes.last_unrepeated(self.home_of(def).depth) == self.scopes.depth()
        {
            expr = &self.core[def].body;
        }
        expr
    }

    fn evaluate(&mut self, def: DefId) -> Leaves {
        let (def, span) = (&self.core[def], self.builder.span);
        let place = || Some((Place::Call { name: def.name.clone(), span }, Vec::new()));
        self.traced(|_| place(), |this| this.certain(&def.body))
    }

    fn note_evaluation(&mut self, home: Home, def: DefId, depth: usize) {
        let path: Vec<_> = self.scopes.path(home.depth, depth).collect();
        let others = self.scopes.evaluations.entry((home, def)).or_default();
        let excludes = |other: &Vec<Entry>| {
            path.iter().zip(other).any(|pair| matches!(pair, (Entry::Arm(a, x), Entry::Arm(b, y)) if a == b && x != y))
        };
        if others.len() >= COPIES || !others.iter().all(excludes) {
            self.repeated.insert(def);
        }
        others.push(path);
    }

    fn lazy_constant(&mut self, home: Home, def: DefId) -> Reg {
        if let Some(&Instance::Slot(slot)) = self.scopes.instances.get(&(home, def)) {
            return slot;
        }
        self.note_evaluation(home, def, home.depth);
        let name = self.core[def].name.clone();
        let slot = self.open_lazy(name, home.depth, |this| this.evaluate(def));
        self.scopes.instances.insert((home, def), Instance::Slot(slot));
        slot
    }

    /// Opens, in the block at this depth, a slot for the values that `build` computes.
    pub(crate) fn open_lazy(&mut self, name: String, depth: usize, build: impl FnOnce(&mut Self) -> Leaves) -> Reg {
        self.at_depth(depth, |this| {
            let body = this.block(Entry::Lazy, build);
            this.builder.open_lazy(name, body)
        })
    }
}
