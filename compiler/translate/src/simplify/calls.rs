//! Replaces a call of a small function by its body, so that no pattern is hidden behind a helper.

use crystal_core::{DefKind, Expr, ExprKind, build};

use super::Simplifier;

impl Simplifier<'_> {
    pub(super) fn expand(&mut self, call: &Expr) -> Option<Expr> {
        let ExprKind::Call(id, args) = &call.kind else { return None };
        let def = &self.source[*id];
        let fits = def.body.ty == call.ty && def.params.iter().zip(args).all(|(&p, arg)| self.source[p].ty == arg.ty);
        if !matches!(def.kind, DefKind::Function { recursive: false }) || !self.summary.is_small(*id) || !fits {
            return None;
        }
        let (mut lets, mut replaced) = (build::Lets::new(), Vec::new());
        for (&param, arg) in def.params.iter().zip(args) {
            let place = self.share(arg.clone(), &mut lets);
            // A constant keeps its name, which tells that it is the same at every call.
            replaced.push((param, if self.is_constant(arg) { arg.clone() } else { place }));
        }
        let body = self.renamed(&def.body, &replaced)?;
        lets.retain(|(_, arg)| match arg.kind {
            ExprKind::Call(constant, _) if self.is_constant(arg) => !self.summary.needs(&body, constant),
            _ => true,
        });
        Some(build::within(lets, self.simplified(body)))
    }
}
