use std::collections::{BTreeMap, BTreeSet};

use crystal_value::Type;

use super::*;
use crate::Shape;
use crate::testing::*;
use crate::worker::Failed;

/// Serially and in parallel, on ints that are few and many, and close together and far apart.
fn on_samples(test: impl Fn(&mut Worker, Vec<i64>) -> Result<(), Failed>) {
    for options in [SERIAL, EAGER] {
        for (length, bound) in [(0, 1), (1, 1), (7, 3), (1000, 50), (1001, 1 << 39)] {
            succeed(options, |worker| test(worker, scattered(bound, bound).take(length).map(|x| x - 20).collect()));
        }
    }
}

#[test]
fn ints_and_ragged_tuples_sort() {
    on_samples(|worker, mut ints| {
        let mut ragged: Vec<_> = ints.iter().map(|&x| vec![x / 7; x.rem_euclid(3) as usize]).collect();
        let rows = ragged.iter().map(|row| tuple(worker, row)).collect::<Result<Vec<_>, _>>()?;
        let (flat, rows) = (tuple(worker, &ints)?, tuple(worker, &rows)?);
        ints.sort();
        ragged.sort();
        // SAFETY: the tuples have these shapes.
        unsafe {
            assert_eq!(elements::<i64>(sort::sorted(worker, flat, &int()).unwrap()), ints);
            assert_eq!(rows_of_ints(sort::sorted(worker, rows, &nested(1)).unwrap()), ragged);
        }
        Ok(())
    });
}

#[test]
fn nan_sorts_last_and_the_zeros_keep_their_order() {
    let bits = |floats: &[f64]| Vec::from_iter(floats.iter().map(|float| float.to_bits()));
    let sorted = succeed(EAGER, |worker| {
        let floats = tuple(worker, &[f64::NAN, 0.0, f64::INFINITY, -0.0, -1.5])?;
        // SAFETY: the tuple has this shape.
        Ok(elements(unsafe { sort::sorted(worker, floats, &Shape::new(&Type::Float)) }.unwrap()))
    });
    assert_eq!(bits(&sorted), bits(&[-1.5, 0.0, -0.0, f64::INFINITY, f64::NAN]));
}

#[test]
fn sets_agree_with_ordered_trees() {
    on_samples(|worker, ints| {
        let (left, right) = (&ints[..ints.len() / 20], &ints[ints.len() / 40..]);
        let [a, b] = [left, right].map(|ints| BTreeSet::from_iter(ints.iter().copied()));
        let (left, right) = (tuple(worker, left)?, tuple(worker, right)?);
        // SAFETY: all are tuples or sets of ints.
        unsafe {
            let [left, right] = [left, right].map(|tuple| sets::from_tuple(worker, tuple, &int()).unwrap());
            for (keep, expected) in [(sets::UNION, &a | &b), (sets::INTERSECT, &a & &b), (sets::MINUS, &a - &b)] {
                let merged = sets::merge(worker, left, right, &int(), keep).unwrap();
                assert_eq!(elements::<i64>(merged), Vec::from_iter(expected));
            }
            assert!((-25..40).all(|mut x| sets::contains(left, row(&mut x), &int()) == a.contains(&x)));
        }
        Ok(())
    });
}

#[test]
fn groups_ascend_and_keep_their_positions_in_order() {
    on_samples(|worker, keys| {
        let mut expected = BTreeMap::<i64, Vec<i64>>::new();
        keys.iter().zip(0..).for_each(|(&key, position)| expected.entry(key).or_default().push(position));
        let split = |groups: [Slice; 2]| {
            let [order, starts] = groups.map(elements::<i64>);
            Vec::from_iter(starts.windows(2).map(|ends| order[ends[0] as usize..ends[1] as usize].to_vec()))
        };
        let buckets = group::buckets(worker, &keys, -5, 10).unwrap();
        assert_eq!(split(buckets), Vec::from_iter((-5..5).map(|key| expected.get(&key).cloned().unwrap_or_default())));
        let tuple = tuple(worker, &keys)?;
        // SAFETY: the keys are ints, and the groups are theirs.
        unsafe {
            let groups = group::group(worker, tuple, &int()).unwrap();
            assert_eq!(split(groups), Vec::from_iter(expected.values().cloned()));
            let numbers = group::numbers(worker, groups[0].elements(), groups[1].elements()).unwrap();
            let ranks = keys.iter().map(|key| expected.range(..key).count() as i64);
            assert_eq!(elements::<i64>(numbers), Vec::from_iter(ranks));
        }
        Ok(())
    });
}

#[test]
fn parts_join_in_order() {
    on_samples(|worker, ints| {
        let parts = [tuple(worker, &ints)?, Slice::EMPTY, tuple(worker, &[5i64])?, tuple(worker, &ints)?];
        // SAFETY: the parts are tuples of ints.
        let joined = unsafe { tuples::concat(worker, &parts, &int()) }.unwrap();
        assert_eq!(elements::<i64>(joined), [&ints[..], &[5], &ints].concat());
        Ok(())
    });
}

#[test]
fn closures_agree_with_plain_rounds() {
    type Matrix = Vec<Vec<bool>>;
    for seed in 0..48u64 {
        let (rows, transitive) = ([0, 1, 9, 64, 70, 30][seed as usize / 8], seed & 1 == 1);
        let columns = if transitive { rows } else { 67 };
        let mut draws = scattered(seed, 1 + rows as u64);
        let mut matrix = |rows, columns| -> Matrix {
            (0..rows).map(|_| draws.by_ref().take(columns).map(|draw| draw == 0).collect()).collect()
        };
        let (left, right) = (rows * (seed as usize >> 1 & 1), columns * (seed as usize >> 2 & 1));
        let [base, left, right] = [matrix(rows, columns), matrix(left, left), matrix(right, right)];
        let joins =
            |a: &Matrix, b: &Matrix, x: usize, y: usize| x < a.len() && (0..b.len()).any(|z| a[x][z] && b[z][y]);
        let round = |r: &Matrix| {
            let holds = |x: usize, y: usize| {
                r[x][y] || joins(&left, r, x, y) || joins(r, &right, x, y) || transitive && joins(r, r, x, y)
            };
            Some((0..rows).map(|x| (0..columns).map(|y| holds(x, y)).collect()).collect()).filter(|new| new != r)
        };
        let found: Matrix = succeed(EAGER, |worker| {
            let mut pack =
                |row: &Vec<bool>| relations::bits(worker, &Vec::from_iter(row.iter().map(|&bit| bit.into())));
            let [base, left, right] =
                [&base, &left, &right].map(|rows| Vec::from_iter(rows.iter().flat_map(&mut pack)));
            // SAFETY: the operands fit each other.
            let rows = unsafe { relations::closure(worker, [&base, &left, &right], columns, transitive) }.unwrap();
            Ok(elements(rows).into_iter().map(elements).collect())
        });
        assert_eq!(Some(found), std::iter::successors(Some(base.clone()), round).last(), "seed {seed}");
    }
}
