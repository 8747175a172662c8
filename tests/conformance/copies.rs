//! Tests uploads, downloads and copies of every size, between every kind of flat memory.

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, MIB, assert_invalid, random};

cases! {
    every_size_goes_up_and_comes_down,
    unaligned_transfers_touch_only_their_range,
    every_pair_of_memories_can_be_copied,
    threads_can_stage_at_once,
    empty_is_valid_and_does_nothing,
    lengths_must_match,
    sizes_that_overflow_are_errors,
    zeroed_memory_is_zero_though_reused,
    a_fill_repeats_any_element,
    ; alone:
    a_small_upload_is_snapshotted_and_never_waits,
}

fn every_size_goes_up_and_comes_down(f: &Fixture) -> Outcome {
    for len in [1, 255, 8192, 8193, MIB, MIB + 1, 3 * MIB - 5, 70 * MIB + 3] {
        let values: Vec<u8> = random(len, len as u64);
        assert!(
            f.stream.download(&f.stream.upload(&values)?)? == values,
            "{len} bytes"
        );
    }
    Ok(())
}

fn unaligned_transfers_touch_only_their_range(f: &Fixture) -> Outcome {
    for len in [100, 5 * MIB + 1] {
        let (mut expected, values): (Vec<u8>, Vec<u8>) = (random(len + 10, 1), random(len + 1, 2));
        let mut buffer = f.stream.upload(&expected)?;
        f.stream.copy(&values[1..], buffer.slice_mut(3..3 + len)?)?;
        expected[3..3 + len].copy_from_slice(&values[1..]);
        assert!(f.stream.download(&buffer)? == expected);

        let mut host = vec![7; len + 2];
        f.stream
            .copy(buffer.slice(5..5 + len)?, &mut host[1..=len])?;
        assert!(host == [&[7], &expected[5..5 + len], &[7]].concat());
    }
    Ok(())
}

fn every_pair_of_memories_can_be_copied(f: &Fixture) -> Outcome {
    for len in [33, MIB] {
        let (s, values) = (&f.stream, random::<u32>(len, 3));
        let (mut a, mut b) = (s.zeroed(len)?, s.zeroed(len)?);
        let (mut p, mut q) = (f.device.zeroed_pinned(len)?, f.device.zeroed_pinned(len)?);
        let [mut first, mut second, mut third] = [(); 3].map(|()| vec![0; len]);
        s.copy(&values, &mut first)?;
        s.copy(&first[..], &mut p)?;
        s.copy(&p, &mut q)?;
        s.copy(&q, &mut a)?;
        s.copy(&a, &mut b)?;
        s.copy(&b, &mut second[..])?;
        s.fill(&mut a, 0)?;
        s.fill(&mut p, 0)?;
        s.copy(&second, &mut a)?;
        s.copy(&a, &mut p)?;
        s.copy(&p, &mut third)?;
        assert!(third == values);
    }
    Ok(())
}

fn threads_can_stage_at_once(f: &Fixture) -> Outcome {
    std::thread::scope(|scope| {
        for seed in 0..20 {
            scope.spawn(move || {
                let (stream, values) = (f.device.stream().unwrap(), random::<u8>(3 * MIB, seed));
                assert!(stream.download(stream.upload(&values).unwrap()).unwrap() == values);
            });
        }
    });
    Ok(())
}

fn empty_is_valid_and_does_nothing(f: &Fixture) -> Outcome {
    let (mut empty, mut pinned) = (
        f.stream.upload::<f32>(&[])?,
        f.device.zeroed_pinned::<f32>(0)?,
    );
    f.stream.fill(&mut empty, 1.0)?;
    f.stream.copy(&empty, &mut pinned)?;
    f.stream.copy(&[], &mut empty)?;
    assert!(f.stream.download(&empty)?.is_empty() && pinned.write()?.is_empty());

    let mut units = f.stream.upload(&[(); 5])?;
    f.stream.fill(&mut units, ())?;
    assert_eq!(f.stream.download(&units)?.len(), 5);
    Ok(())
}

fn lengths_must_match(f: &Fixture) -> Outcome {
    let (mut buffer, mut host) = (f.stream.upload(&[1, 2, 3])?, [9; 4]);
    assert_invalid(
        f.stream.copy(&buffer, &mut host),
        &["Stream::copy", "3", "4"],
    );
    assert_invalid(f.stream.copy(&host, &mut buffer), &["3", "4"]);
    assert_invalid(
        f.stream.copy(&f.stream.zeroed(2)?, &mut buffer),
        &["2", "3"],
    );
    assert_eq!((f.stream.download(&buffer)?, host), (vec![1, 2, 3], [9; 4]));
    Ok(())
}

fn sizes_that_overflow_are_errors(f: &Fixture) -> Outcome {
    for len in [usize::MAX, usize::MAX / 8 + 2, usize::MAX / 8] {
        assert_invalid(f.stream.zeroed::<u64>(len), &["overflows", "u64"]);
        assert_invalid(f.device.zeroed_pinned::<u64>(len), &["overflows"]);
    }
    Ok(())
}

fn zeroed_memory_is_zero_though_reused(f: &Fixture) -> Outcome {
    drop(f.stream.upload(&[u32::MAX; 1000])?);
    drop(f.device.pinned_from(&[u32::MAX; 1000])?);
    assert_eq!(
        f.stream.download(&f.stream.zeroed::<u32>(1000)?)?,
        [0; 1000]
    );
    assert_eq!(*f.device.zeroed_pinned::<u32>(1000)?.read()?, [0; 1000]);
    Ok(())
}

fn a_fill_repeats_any_element(f: &Fixture) -> Outcome {
    fn check<T: bytemuck::Pod>(f: &Fixture, value: T, offset: usize) -> Outcome {
        for len in [1, 10_001] {
            let range = offset..offset + len * size_of::<T>();
            let mut expected: Vec<u8> = random(range.end + 8, 1);
            let (mut buffer, mut pinned) = (
                f.stream.upload(&expected)?,
                f.device.pinned_from(&expected)?,
            );
            f.stream
                .fill(buffer.slice_mut(range.clone())?.cast_mut()?, value)?;
            f.stream
                .fill(pinned.slice_mut(range.clone())?.cast_mut()?, value)?;
            expected[range].copy_from_slice(&bytemuck::bytes_of(&value).repeat(len));
            assert!(f.stream.download(&buffer)? == expected && *pinned.read()? == expected);
        }
        Ok(())
    }
    check(f, 0xab_u8, 1)?;
    check(f, 0x1234_u16, 2)?;
    check(f, 1.5_f32, 4)?;
    check(f, std::f64::consts::PI, 8)?;
    check(f, [1_u8, 2, 3], 1)?;
    check(f, [1_u8, 2, 3, 4], 1)?;
    check(f, [7_u32; 4], 4)
}

fn a_small_upload_is_snapshotted_and_never_waits(f: &Fixture) -> Outcome {
    let gate = f.gate(&f.stream)?;
    let mut uploads = Vec::new();
    for (seed, len) in [16, 2000, 20_000, MIB / 4]
        .into_iter()
        .cycle()
        .take(80)
        .enumerate()
    {
        let mut values: Vec<u32> = random(len, seed as u64);
        uploads.push((f.stream.upload(&values)?, values.clone()));
        values.fill(0);
    }
    gate.open();
    for (buffer, values) in uploads {
        assert!(f.stream.download(&buffer)? == values);
    }
    Ok(())
}
