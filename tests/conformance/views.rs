//! Tests slicing, splitting and casting views of buffers.

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_invalid};

cases! {
    ranges_select_elements,
    bad_ranges_are_errors,
    split_parts_are_written_apart,
    casts_keep_the_bytes,
    bad_casts_are_errors,
}

fn ranges_select_elements(f: &Fixture) -> Outcome {
    let values: Vec<u16> = (0..10).collect();
    let buffer = f.stream.upload(&values)?;
    assert_eq!(
        f.stream.download(buffer.slice(2..=6)?.slice(1..)?)?,
        values[3..7]
    );
    assert_eq!(f.stream.download(buffer.slice(..4)?)?, values[..4]);
    assert!(buffer.slice(10..)?.is_empty());
    assert_eq!(buffer.slice(3..)?.address(), buffer.address() + 6);
    Ok(())
}

fn bad_ranges_are_errors(f: &Fixture) -> Outcome {
    let (mut buffer, six) = (f.stream.zeroed::<u16>(10)?, 6);
    assert_invalid(buffer.slice(5..11), &["5..11", "10 elements"]);
    assert_invalid(buffer.slice(six..5), &["6..5"]);
    assert_invalid(buffer.slice_mut(..=usize::MAX), &[]);
    assert_invalid(buffer.slice(..5)?.slice(..6), &["5 elements"]);
    assert_invalid(buffer.split_at_mut(11), &["split_at", "11"]);
    Ok(())
}

fn split_parts_are_written_apart(f: &Fixture) -> Outcome {
    let mut buffer = f.stream.upload(&[1, 2, 3, 4, 5, 6])?;
    let (mut front, back) = buffer.split_at_mut(2)?;
    let (middle, end) = back.split_at_mut(2)?;
    f.stream.copy(front.view(), end)?;
    f.stream.fill(&mut front, 8)?;
    f.stream.copy(&front, middle)?;
    assert_eq!(f.stream.download(&buffer)?, [8, 8, 8, 8, 1, 2]);
    Ok(())
}

fn casts_keep_the_bytes(f: &Fixture) -> Outcome {
    let mut buffer = f.stream.upload(&[1.0_f32, 2.0, 3.0, 4.0])?;
    assert_eq!(
        f.stream.download(buffer.cast::<[f32; 2]>()?)?,
        [[1.0, 2.0], [3.0, 4.0]]
    );
    f.stream
        .fill(buffer.slice_mut(1..3)?.cast_mut()?, 9.5_f32.to_bits())?;
    assert_eq!(f.stream.download(&buffer)?, [1.0, 9.5, 9.5, 4.0]);
    Ok(())
}

fn bad_casts_are_errors(f: &Fixture) -> Outcome {
    let buffer = f.stream.zeroed::<u8>(10)?;
    assert_invalid(buffer.cast::<u32>(), &["u32", "10 bytes"]);
    assert_invalid(buffer.slice(2..)?.cast::<u32>(), &["aligned"]);
    assert_invalid(buffer.cast::<()>(), &[]);
    Ok(())
}
