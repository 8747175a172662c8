//! Tests sums, minima, maxima and their positions.

use gpu_rt_math::{Matrix, Number, argmax, argmin, max, min, sum};
use half::{bf16, f16};

use super::{assert_same, fractions, lengths, output, small_numbers};
use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_invalid, random};

cases! {
    rows_of_any_length_and_stride_are_reduced,
    float_sums_are_as_accurate_as_pairwise_sums,
    sums_widen_and_wrap,
    extremes_are_the_first_of_their_kind_and_nan_wins,
    extremes_reach_the_ends_of_their_types,
    a_reduction_refuses_what_does_not_fit,
}

pub(super) fn rows_of_any_length_and_stride_are_reduced(f: &Fixture) -> Outcome {
    // The batch, the rows, the columns, the padding after each line, and whether it is transposed.
    let mut shapes = vec![
        (1, 0, 5, 0, false),
        (1, 700, 3, 0, false),
        (1, 37, 100, 1, false),
        (3, 5, 771, 5, false),
        (1, 9, 2048, 0, false),
        (2, 2, 17_001, 3, false),
        (1, 300, 7, 2, true),
        (2, 3, 5000, 1, true),
    ];
    shapes.extend(
        lengths(f, 2_000_003)
            .iter()
            .map(|&len| (1, 1, len, 0, false)),
    );
    for (seed, shape @ (batch, rows, columns, padding, is_transposed)) in (0..).zip(shapes) {
        let (lines, line_len) = if is_transposed {
            (columns, rows)
        } else {
            (rows, columns)
        };
        let (leading, offset) = (line_len + padding, seed as usize % 2);
        let stride = lines * leading + 7;
        let mut host = small_numbers(offset + batch * stride, seed);
        // A few elements stand out, so that a position is seldom the first of many.
        for (index, word) in random::<u32>(host.len() / 500, seed)
            .into_iter()
            .enumerate()
        {
            let len = host.len();
            host[word as usize % len] = [100, -100][index % 2] + (word >> 28) as i8;
        }
        let row_at = |row: usize| -> Vec<f32> {
            let start = offset + row / rows * stride;
            let at = |column| match is_transposed {
                true => start + column * leading + row % rows,
                false => start + row % rows * leading + column,
            };
            (0..columns).map(|column| host[at(column)].into()).collect()
        };
        let all: Vec<_> = (0..batch * rows).map(row_at).collect();
        let x = (f.stream).upload(&host.iter().map(|&x| f32::from(x)).collect::<Vec<_>>())?;
        let x = Matrix::new(x.slice(offset..)?, lines, line_len)
            .leading_dimension(leading)
            .batched(batch, stride);
        let x = if is_transposed { x.transposed() } else { x };

        let sums: Vec<f32> = (all.iter().map(|row| row.iter().fold(0.0, |a, b| a + b))).collect();
        assert_same(
            &output(f, all.len(), |s, out| sum(s, x, out))?,
            &sums,
            shape,
        );
        if columns == 0 {
            continue;
        }
        let extremes = |pick: fn(f32, f32) -> f32| {
            all.iter()
                .map(move |row| row.iter().copied().reduce(pick).unwrap())
        };
        let least: Vec<_> = extremes(f32::min).collect();
        assert_same(
            &output(f, all.len(), |s, out| min(s, x, out))?,
            &least,
            shape,
        );
        let position = |(row, best): (&Vec<f32>, f32)| row.iter().position(|&x| x == best);
        let positions: Option<Vec<_>> = all.iter().zip(extremes(f32::max)).map(position).collect();
        let found = output(f, all.len(), |s, out| argmax(s, x, out))?;
        assert_same(&found, &positions.unwrap(), shape);
    }
    Ok(())
}

fn float_sums_are_as_accurate_as_pairwise_sums(f: &Fixture) -> Outcome {
    // A running sum of the first is 0.4% off or worse. Equal terms make errors add up.
    let len = 1 << 24;
    let mut x = f.stream.zeroed::<f32>(len)?;
    f.stream.fill(&mut x, 0.1)?;
    let total = output::<f32>(f, 1, |s, out| sum(s, &x, out))?[0];
    let error = f64::from(total) / (f64::from(0.1_f32) * len as f64) - 1.0;
    assert!(error.abs() < 4.0 * f64::from(f32::EPSILON), "{error}");

    let mut y = f.stream.zeroed::<f64>(len - 1)?;
    f.stream.fill(&mut y, 0.1)?;
    let error = output::<f64>(f, 1, |s, out| sum(s, &y, out))?[0] / (0.1 * (len - 1) as f64) - 1.0;
    assert!(error.abs() < 4.0 * f64::EPSILON, "{error}");

    // The result does not depend on where the data lies.
    let host = fractions(300_001, 1);
    let exact: f64 = host.iter().map(|&x| f64::from(x)).sum();
    let totals = [0, 1].map(|offset| {
        let x = f
            .stream
            .upload(&[&[0.0][..offset], &host].concat())
            .unwrap();
        output::<f32>(f, 1, |s, out| sum(s, x.slice(offset..)?, out)).unwrap()[0]
    });
    assert_eq!(totals[0], totals[1]);
    assert!((f64::from(totals[0]) / exact - 1.0).abs() < 2.0 * f64::from(f32::EPSILON));
    Ok(())
}

fn sums_widen_and_wrap(f: &Fixture) -> Outcome {
    fn check<T: Number, U: Number + From<T>>(f: &Fixture, host: &[T], expected: U) -> Outcome {
        let x = f.stream.upload(host)?;
        let found = output(f, 1, |s, out| sum(s, &x, out))?;
        assert_same(&found, &[expected], std::any::type_name::<(T, U)>());
        Ok(())
    }
    check(f, &[-100_i8; 50_001], -5_000_100_i64)?;
    check(f, &[i32::MAX, 2], i32::MIN + 1)?;
    // A sum in `f16` would stop at 2,048.
    check(f, &[f16::ONE; 50_016], f16::from_f32(50_016.0))?;
    check(f, &[bf16::ONE; 50_001], 50_001.0_f32)
}

fn extremes_are_the_first_of_their_kind_and_nan_wins(f: &Fixture) -> Outcome {
    let mut host = vec![1.0_f64; 100_000];
    (host[77], host[90_000], host[20_001], host[20_002]) = (-5.0, -5.0, 9.0, 9.0);
    for (least, greatest) in [(77, 20_001), (30_003, 30_003)] {
        let x = f.stream.upload(&host)?;
        assert_eq!(output::<u32>(f, 1, |s, out| argmin(s, &x, out))?, [least]);
        assert_eq!(
            output::<u32>(f, 1, |s, out| argmax(s, &x, out))?,
            [greatest]
        );
        let found = output(f, 1, |s, out| max(s, &x, out))?[0];
        assert_eq!(found.to_string(), host[greatest as usize].to_string());
        (host[30_003], host[30_004], host[99_999]) = (f64::NAN, f64::INFINITY, -f64::NAN);
    }
    Ok(())
}

fn extremes_reach_the_ends_of_their_types(f: &Fixture) -> Outcome {
    // Each is the value that the reduction starts from.
    let x = f.stream.upload(&[f16::NEG_INFINITY; 20_000])?;
    assert_eq!(output::<u16>(f, 1, |s, out| argmax(s, &x, out))?, [0]);
    let x = f.stream.upload(&[i64::MIN; 5])?;
    assert_eq!(output(f, 1, |s, out| max(s, &x, out))?, [i64::MIN]);
    let x = f.stream.upload(&[255_u8, 255, 255, 200, 128, 129])?;
    let rows = Matrix::new(&x, 2, 3);
    assert_eq!(output(f, 2, |s, out| min(s, rows, out))?, [255, 128]);
    Ok(())
}

fn a_reduction_refuses_what_does_not_fit(f: &Fixture) -> Outcome {
    let s = &f.stream;
    let (x, mut out) = (s.zeroed::<u8>(300)?, s.zeroed::<u8>(2)?);
    assert_invalid(
        sum(s, &x, &mut out),
        &["sum", "has 2 elements, and needs 1"],
    );
    let too_wide = Matrix::new(&x, 2, 151);
    assert_invalid(sum(s, too_wide, &mut out), &["2 x 151", "302", "300"]);
    let overlapping = Matrix::new(&x, 2, 10).leading_dimension(9);
    assert_invalid(max(s, overlapping, &mut out), &["of 9", "at least 10"]);
    let huge = Matrix::new(&x, 2, 1).leading_dimension(usize::MAX);
    assert_invalid(max(s, huge, &mut out), &["overflows"]);
    let empty = Matrix::new(&x, 2, 0);
    assert_invalid(argmin(s, empty, &mut out), &["argmin", "0 elements"]);
    assert_invalid(argmax(s, &x, out.slice_mut(..1)?), &["299", "255"]);
    Ok(())
}
