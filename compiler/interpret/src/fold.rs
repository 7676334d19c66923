//! Reduce, scan and beta. Each folds from the left.

use std::collections::BTreeMap;

use crystal_core::{Beta, BetaForm, Cause, Fold, FoldKind};
use crystal_source::Span;

use crate::Interpreter;
use crate::datum::Datum;
use crate::environment::Environment;
use crate::stop::{Outcome, Stop};

impl Interpreter<'_> {
    /// There is at least one item.
    pub(crate) fn reduce(&self, fold: &Fold, items: &[Datum], span: Span, env: &Environment) -> Outcome {
        match fold.kind {
            FoldKind::Sum => sum(items, span),
            FoldKind::Concat => self.gather(items).map(Datum::tuple),
            FoldKind::Union => self.gather(items).map(Datum::set),
            FoldKind::Associative | FoldKind::Ordered => {
                items[1..].iter().try_fold(items[0].clone(), |left, right| self.combine(fold, &left, right, env))
            }
        }
    }

    pub(crate) fn scan(&self, fold: &Fold, items: &[Datum], env: &Environment) -> Outcome {
        let mut prefixes = Vec::new();
        for item in items {
            let prefix = match prefixes.last() {
                Some(left) => self.combine(fold, left, item, env)?,
                None => item.clone(),
            };
            self.memory.push(&mut prefixes, prefix)?;
        }
        Ok(Datum::tuple(prefixes))
    }

    pub(crate) fn beta(&self, beta: &Beta, span: Span, env: &Environment) -> Outcome {
        let (keys, values) = (self.eval(&beta.keys, env)?, self.eval(&beta.values, env)?);
        let results = || {
            let mut groups: BTreeMap<&Datum, Vec<Datum>> = BTreeMap::new();
            for (key, value) in keys.items().iter().zip(values.items()) {
                self.memory.step(|| self.memory.push(groups.entry(key).or_default(), value.clone()))?;
            }
            let reduce = |(key, group): (_, Vec<Datum>)| Ok((key, self.reduce(&beta.fold, &group, span, env)?));
            groups.into_iter().map(reduce).collect::<Outcome<BTreeMap<&Datum, Datum>>>()
        };
        Ok(Datum::tuple(match &beta.form {
            BetaForm::Sparse => {
                results()?.into_iter().map(|(key, result)| Datum::tuple(vec![key.clone(), result])).collect()
            }
            BetaForm::Dense { count, empty } => {
                let (count, empty) = (self.eval(count, env)?.int(), self.eval(empty, env)?);
                if let Some(key) = keys.items().iter().map(Datum::int).find(|key| !(0..count).contains(key)) {
                    return Err(Stop::with_ints(Cause::KeyOutside, span, [key, count]));
                }
                let results = results()?;
                self.memory.claim_items(count as usize)?;
                (0..count).map(|key| results.get(&Datum::Int(key)).unwrap_or(&empty).clone()).collect()
            }
            BetaForm::Census => {
                let results = results()?;
                keys.items().iter().map(|key| results[key].clone()).collect()
            }
        }))
    }

    fn combine(&self, fold: &Fold, left: &Datum, right: &Datum, env: &Environment) -> Outcome {
        self.eval(&fold.body, &env.bind(fold.left, left.clone()).bind(fold.right, right.clone()))
    }
}

/// Adds numbers, or tuples element by element. Of ints, only the totals have to fit.
fn sum(items: &[Datum], span: Span) -> Outcome {
    match &items[0] {
        Datum::Int(_) => {
            let total: i128 = items.iter().map(|item| i128::from(item.int())).sum();
            total.try_into().map(Datum::Int).map_err(|_| Stop::with_ints(Cause::SumOverflow, span, []))
        }
        Datum::Float(_) => Ok(Datum::Float(items.iter().map(Datum::float).sum())),
        first => {
            let len = first.items().len();
            if let Some(other) = items.iter().map(|item| item.items().len()).find(|&other| other != len) {
                return Err(Stop::with_ints(Cause::LengthsDiffer, span, [len as i64, other as i64]));
            }
            let column = |i| items.iter().map(|item| Datum::clone(&item.items()[i])).collect::<Vec<_>>();
            (0..len).map(|i| sum(&column(i), span)).collect::<Outcome<_>>().map(Datum::tuple)
        }
    }
}
