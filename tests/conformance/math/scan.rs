//! Tests scans, and selecting by flags, which is built on one.

use std::fmt::Debug;

use bytemuck::Pod;
use gpu_rt_math::{Operation, exclusive_scan, inclusive_scan, select};

use super::{assert_same, lengths, outcome_at, output, output_at, small_numbers};
use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_invalid, random};

cases! {
    sums_of_any_length_are_scanned,
    float_scans_are_as_accurate_as_pairwise_sums,
    running_extremes_keep_a_nan,
    flags_select_items_of_any_size,
    scans_refuse_what_does_not_fit,
}

fn running<T: Copy>(items: impl Iterator<Item = T>, first: T, add: fn(T, T) -> T) -> Vec<T> {
    let mut totals = vec![first];
    items.for_each(|item| totals.push(add(totals[totals.len() - 1], item)));
    totals
}

pub(super) fn sums_of_any_length_are_scanned(f: &Fixture) -> Outcome {
    // The last two have tiles enough for two and three levels of the tree.
    let mut lengths = lengths(f, 8_500_001);
    lengths.insert(0, 140_001);
    for (index, len) in lengths.into_iter().enumerate() {
        let (host, offset) = (small_numbers(len + 1, len as u64), index % 2);
        let items = || host[offset..][..len].iter().copied();
        let x = f.stream.upload(&host)?;
        let x = x.slice(offset..offset + len)?;
        let found = output_at(f, offset, len, |s, y| {
            exclusive_scan(s, Operation::Sum, x, y)
        })?;
        let totals = running(items().map(i64::from), 0, |a, b| a + b);
        assert_same(&found, &totals[..len], len);

        let x = (f.stream).upload(&items().map(f32::from).collect::<Vec<_>>())?;
        let found = output(f, len, |s, y| inclusive_scan(s, Operation::Sum, &x, y))?;
        let totals = running(items().map(f32::from), 0.0, |a, b| a + b);
        assert_same(&found, &totals[1..], len);
    }
    Ok(())
}

fn float_scans_are_as_accurate_as_pairwise_sums(f: &Fixture) -> Outcome {
    let len = 3_000_001;
    let x = f.stream.upload(&vec![0.1_f32; len])?;
    let totals = output::<f32>(f, len, |s, y| inclusive_scan(s, Operation::Sum, &x, y))?;
    let y = f.stream.upload(&vec![0.1_f64; len])?;
    let wide = output::<f64>(f, len, |s, z| inclusive_scan(s, Operation::Sum, &y, z))?;
    // The bound of pairwise summation is half an epsilon for each of its 22 levels.
    for (count, (total, wide)) in (1..).map(f64::from).zip(totals.into_iter().zip(wide)) {
        let error = f64::from(total) / (f64::from(0.1_f32) * count) - 1.0;
        assert!(
            error.abs() < 11.0 * f64::from(f32::EPSILON),
            "{count}: {error}"
        );
        let error = wide / (0.1 * count) - 1.0;
        assert!(error.abs() < 11.0 * f64::EPSILON, "{count}: {error}");
    }
    Ok(())
}

fn running_extremes_keep_a_nan(f: &Fixture) -> Outcome {
    let host = random::<i16>(30_000, 5);
    let x = f.stream.upload(&host)?;
    let found = output(f, host.len(), |s, y| {
        exclusive_scan(s, Operation::Min, &x, y)
    })?;
    let least = running(host.iter().copied(), i16::MAX, i16::min);
    assert_same(&found, &least[..host.len()], "the minima");

    let mut host: Vec<f64> = host.into_iter().map(f64::from).collect();
    host[20_000] = f64::NAN;
    let x = f.stream.upload(&host)?;
    let found = output::<f64>(f, host.len(), |s, y| {
        inclusive_scan(s, Operation::Max, &x, y)
    })?;
    let greatest = running(host.iter().copied(), f64::MIN, f64::max);
    assert_same(&found[..20_000], &greatest[1..=20_000], "the maxima");
    assert!(found[20_000..].iter().all(|x| x.is_nan()));
    Ok(())
}

pub(super) fn flags_select_items_of_any_size(f: &Fixture) -> Outcome {
    fn check<T: Pod + Debug>(f: &Fixture, len: usize, one_in: u8) -> Outcome {
        let (host, before) = (random::<T>(len, 1), random::<T>(len + 2, 2));
        let flag = |byte: u8| {
            if byte.is_multiple_of(one_in) {
                byte | 2
            } else {
                0
            }
        };
        let flags: Vec<u8> = random(len, 3).into_iter().map(flag).collect();
        let kept = host.iter().zip(&flags).filter(|(_, flag)| **flag != 0);
        let mut expected: Vec<T> = kept.map(|(item, _)| *item).collect();
        let (x, flags) = (f.stream.upload(&host)?, f.stream.upload(&flags)?);
        let count = std::cell::RefCell::new(f.stream.upload(&[usize::MAX])?);
        let found = outcome_at(f, len % 2, &before, |s, y| {
            select(s, &x, &flags, y, &mut *count.borrow_mut())
        })?;
        assert_eq!(f.stream.download(&*count.borrow())?, [expected.len()]);
        expected.extend(&before[expected.len()..]);
        assert_same(&found, &expected, len);
        Ok(())
    }
    for len in lengths(f, 1_000_003) {
        check::<f32>(f, len, 3)?;
    }
    check::<f32>(f, 20_000, 1)?;
    check::<[u16; 3]>(f, 20_001, 200)
}

fn scans_refuse_what_does_not_fit(f: &Fixture) -> Outcome {
    let s = &f.stream;
    let (x, mut y) = (s.zeroed::<u8>(300)?, s.zeroed::<u8>(299)?);
    let (mut count, mut narrow) = (s.zeroed::<u32>(1)?, s.zeroed::<i8>(1)?);
    let short = inclusive_scan(s, Operation::Sum, &x, &mut y);
    assert_invalid(short, &["inclusive_scan", "299", "300"]);
    assert_invalid(
        select(s, &x, &x, &mut y, &mut count),
        &["output has 299", "300"],
    );
    let fewer = x.slice(1..)?;
    assert_invalid(
        select(s, fewer, &x, &mut y, &mut count),
        &["flags has 300", "299"],
    );
    assert_invalid(
        select(s, fewer, fewer, &mut y, &mut narrow),
        &["299", "127"],
    );
    Ok(())
}
