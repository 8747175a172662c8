//! Tests histograms.

use gpu_rt_math::histogram;

use super::{assert_same, fractions, output};
use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_invalid, random};

cases! {
    bins_have_numpys_edges,
    each_byte_value_can_have_a_bin,
    a_histogram_refuses_a_range_with_no_bins,
}

pub(super) fn bins_have_numpys_edges(f: &Fixture) -> Outcome {
    let (low, high) = (-0.3, 0.8);
    // The last has too many bins for shared memory.
    for bins in [1, 10, 1000, 5003] {
        let width = (high - low) / bins as f64;
        let edges: Vec<f64> = (0..bins).map(|bin| bin as f64 * width + low).collect();
        let mut host = vec![f64::NAN, f64::INFINITY, high, high.next_up(), -1e300];
        host.extend(
            edges
                .iter()
                .flat_map(|&edge| [edge.next_down(), edge, edge.next_up()]),
        );
        host.extend(
            fractions(20_001, 1)
                .iter()
                .map(|&x| f64::from(x) * 2.0 - 1.0),
        );
        let mut expected = vec![0_u64; bins];
        for x in host.iter().filter(|x| (low..=high).contains(x)) {
            expected[edges.partition_point(|edge| edge <= x) - 1] += 1;
        }
        let x = f.stream.upload(&host)?;
        let found = output(f, bins, |s, counts| histogram(s, &x, low..=high, counts))?;
        assert_same(&found, &expected, bins);
    }
    Ok(())
}

fn each_byte_value_can_have_a_bin(f: &Fixture) -> Outcome {
    for len in [0, 1_000_003] {
        let (host, mut expected) = (random::<u8>(len, 1), [0_u64; 256]);
        host.iter()
            .for_each(|&byte| expected[usize::from(byte)] += 1);
        let x = f.stream.upload(&host)?;
        let found = output(f, 256, |s, counts| histogram(s, &x, 0.0..=256.0, counts))?;
        assert_same(&found, &expected, len);
    }
    let x = f.stream.upload(&[0.5_f32, 1.0, 2.0, 2.5])?;
    assert_eq!(
        output(f, 2, |s, counts| histogram(s, &x, 0.0..=2.0, counts))?,
        [1, 2]
    );
    Ok(())
}

fn a_histogram_refuses_a_range_with_no_bins(f: &Fixture) -> Outcome {
    let (x, mut counts) = (f.stream.zeroed::<f32>(5)?, f.stream.upload(&[7; 4])?);
    let next = 1.0_f64.next_up();
    for (low, high) in [
        (1.0, 1.0),
        (2.0, 1.0),
        (0.0, f64::NAN),
        (f64::MIN, f64::MAX),
        (1.0, next),
    ] {
        let result = histogram(&f.stream, &x, low..=high, &mut counts);
        assert_invalid(result, &["histogram", "4 bins"]);
    }
    assert_eq!(f.stream.download(&counts)?, [7; 4]);
    Ok(())
}
