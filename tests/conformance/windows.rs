//! Tests windows, which are 2D and 3D regions of memory: copies, fills and pitches.

use std::fmt::Debug;

use bytemuck::Pod;
use gpu_rt::{Launch, Result, Texel, Window, WindowMut};

use crate::harness::{Outcome, cases};
use crate::stores::{
    REGIONS, SOURCE, Size, Stores, TARGET, copy_between_all, count, everywhere, except_arrays,
    indices, on_device,
};
use crate::support::{Fixture, MIB, assert_invalid, random};

cases! {
    every_kind_of_memory_copies_to_every_other,
    elements_of_any_size_copy,
    flat_memory_takes_the_other_sides_shape,
    every_kind_of_memory_fills,
    large_windows_are_staged_and_filled_whole,
    what_is_out_of_range_or_of_another_size_is_refused,
    kernels_find_elements_by_the_pitch,
    empty_memory_is_valid,
    windows_are_captured,
    captured_fills_and_copies_happen_at_each_replay_and_not_before,
    ; alone:
    window_copies_are_queued_and_ordered,
    rows_may_be_gigabytes_apart,
}

fn every_kind_of_memory_copies_to_every_other(f: &Fixture) -> Outcome {
    fn with<T: Texel + PartialEq + Debug>(f: &Fixture) -> Outcome {
        copy_between_all::<T>(
            &f.stream,
            (&f.stream, everywhere(f, SOURCE)?),
            (&f.device.stream()?, everywhere(f, TARGET)?),
        )
    }
    with::<u8>(f)?;
    with::<[i16; 2]>(f)?;
    with::<[u32; 4]>(f)
}

fn elements_of_any_size_copy(f: &Fixture) -> Outcome {
    fn with<T: Pod + PartialEq + Debug>(f: &Fixture) -> Outcome {
        copy_between_all::<T>(
            &f.stream,
            (&f.stream, except_arrays(f, SOURCE)?),
            (&f.stream, except_arrays(f, TARGET)?),
        )
    }
    with::<[u8; 3]>(f)?;
    with::<[u64; 5]>(f)?;
    with::<()>(f)
}

fn flat_memory_takes_the_other_sides_shape(f: &Fixture) -> Outcome {
    let (origin, size, values) = ((3, 2, 1), (5, 3, 2), random::<u16>(30, 1));
    for mut store in everywhere(f, SOURCE)? {
        let (mut buffer, mut slice) = (f.stream.upload(&values)?, [0; 30]);
        f.stream
            .copy(&buffer, store.all_mut().window_mut(origin, size)?)?;
        let all = f.stream.download(store.all())?;
        assert!(
            indices(SOURCE, origin, size)
                .map(|index| all[index])
                .eq(values.iter().copied())
        );

        f.stream.fill(&mut buffer, 0)?;
        f.stream
            .copy(store.all().window(origin, size)?, &mut buffer)?;
        f.stream
            .copy(store.all().window(origin, size)?, &mut slice)?;
        assert!(f.stream.download(&buffer)? == values && slice[..] == values);
    }
    Ok(())
}

fn fill_all<T: Pod + PartialEq>(f: &Fixture, stores: Stores<T>, values: &[T]) -> Outcome {
    for (index, mut store) in stores.into_iter().enumerate() {
        for &value in values {
            let mut expected: Vec<T> = random(count(TARGET), 1);
            f.stream.copy(&expected, store.all_mut())?;
            for (_, origin, size) in REGIONS.into_iter().chain(
                [((0, 1, 0), (70, 3, 2)), ((0, 0, 0), TARGET)]
                    .map(|(origin, size)| (origin, origin, size)),
            ) {
                f.stream
                    .fill(store.all_mut().window_mut(origin, size)?, value)?;
                indices(TARGET, origin, size).for_each(|index| expected[index] = value);
                assert!(
                    f.stream.download(store.all())? == expected,
                    "{size:?} of store {index}"
                );
            }
        }
    }
    Ok(())
}

fn every_kind_of_memory_fills(f: &Fixture) -> Outcome {
    fill_all(f, everywhere(f, TARGET)?, &[0_u8, 7])?;
    fill_all(
        f,
        everywhere(f, TARGET)?,
        &[[0_u32; 2], [u32::MAX; 2], [0x0102_0304; 2], [1, 2]],
    )?;
    fill_all(f, except_arrays(f, TARGET)?, &[[9_u8; 3], [1, 2, 3]])?;
    fill_all(f, except_arrays(f, TARGET)?, &[()])
}

fn large_windows_are_staged_and_filled_whole(f: &Fixture) -> Outcome {
    const WHOLE: Size = (403, 301, 13);
    let (origin, size) = ((2, 1, 1), (399, 299, 11));
    assert!(count(size) * 16 > 16 * MIB);
    let values: Vec<[u32; 4]> = random(count(WHOLE), 1);
    let only_region = |value: &dyn Fn(usize) -> [u32; 4]| {
        let mut expected = vec![[0; 4]; count(WHOLE)];
        indices(WHOLE, origin, size).for_each(|index| expected[index] = value(index));
        expected
    };
    let (copied, filled) = (
        only_region(&|index| values[index]),
        only_region(&|_| [1, 2, 3, 4]),
    );
    let is_same = |a: &[[u32; 4]], b: &[[u32; 4]]| a.as_flattened() == b.as_flattened();
    for mut store in on_device(f, WHOLE)? {
        let mut back = vec![[0; 4]; count(WHOLE)];
        f.stream.copy(
            Window::from_slice(&values, WHOLE)?.window(origin, size)?,
            store.all_mut().window_mut(origin, size)?,
        )?;
        f.stream.copy(
            store.all().window(origin, size)?,
            WindowMut::from_slice(&mut back, WHOLE)?.window_mut(origin, size)?,
        )?;
        assert!(is_same(&back, &copied) && is_same(&f.stream.download(store.all())?, &copied));
        f.stream
            .fill(store.all_mut().window_mut(origin, size)?, [1, 2, 3, 4])?;
        assert!(is_same(&f.stream.download(store.all())?, &filled));
    }
    Ok(())
}

fn what_is_out_of_range_or_of_another_size_is_refused(f: &Fixture) -> Outcome {
    const HUGE: usize = usize::MAX;
    for mut store in everywhere::<u16>(f, SOURCE)? {
        for (origin, size) in [
            ((0, 0, 0), (38, 1, 1)),
            ((0, 11, 0), (1, 1, 1)),
            ((0, 0, 1), (1, 1, 5)),
            ((38, 0, 0), (0, 0, 0)),
            ((HUGE, 0, 0), (2, 1, 1)),
            ((0, 2, 0), (0, HUGE, 1)),
        ] {
            assert_invalid(
                store.all().window(origin, size),
                &[&format!("{origin:?}"), "37 x 11 x 5"],
            );
            assert_invalid(store.all_mut().window_mut(origin, size), &[]);
        }
        assert_invalid(store.all().window(1, (3, 2))?.window(1, 3), &["3 x 2 x 1"]);
        let (part, mut other) = (
            store.all().window(0, (3, 2))?,
            f.stream.zeroed_pitched((2, 3))?,
        );
        assert_invalid(f.stream.copy(part, &mut other), &["3 x 2 x 1", "2 x 3 x 1"]);
        assert_invalid(f.stream.copy(part, &mut [0; 7]), &["6", "7"]);
    }
    assert_invalid(Window::from_slice(&[0; 5], (3, 2)), &["6", "5"]);
    assert_invalid(
        Window::from_slice(&[0_u16; 0], (HUGE, HUGE, 0)),
        &["overflows"],
    );
    for size in [(HUGE, 1, 1), (1 << 32, 1 << 32, 1), (1, HUGE, 0)] {
        assert_invalid(f.stream.zeroed_pitched::<u8>(size), &["overflows"]);
    }
    Ok(())
}

fn kernels_find_elements_by_the_pitch(f: &Fixture) -> Outcome {
    let source = "struct Rgb { unsigned char r, g, b; };
        __global__ void mark(const Rgb *from, Rgb *to, size_t pitch) {
            const size_t index = (blockIdx.y * gridDim.x + blockIdx.x) * pitch + threadIdx.x;
            to[index] = Rgb{(unsigned char)(from[index].r + threadIdx.x), (unsigned char)blockIdx.x, (unsigned char)blockIdx.y};
        }";
    let mark = f.kernel::<(*const [u8; 3], *mut [u8; 3], usize)>(source, "mark")?;
    let (mut from, mut to) = (
        f.stream.zeroed_pitched(SOURCE)?,
        f.stream.zeroed_pitched(SOURCE)?,
    );
    let pitch = to.pitch();
    assert_eq!(
        (pitch, to.pitch_bytes(), to.extent(), to.view().len()),
        (256, 768, SOURCE.into(), 256 * 55)
    );
    f.stream.fill(&mut from, [100, 0, 0])?;
    // SAFETY: there is one thread for each element of both buffers.
    unsafe {
        f.stream
            .launch(&mark, Launch::new((11, 5), 37), (&from, &mut to, pitch))?
    };
    let expected =
        (0..count(SOURCE)).map(|i| [100 + i % 37, i / 37 % 11, i / 37 / 11].map(|part| part as u8));
    assert!(f.stream.download(&to)?.into_iter().eq(expected));
    assert_eq!(
        f.stream.download(from.view().slice(36..38)?)?,
        [[100, 0, 0], [0; 3]]
    );
    let mut row = f.stream.zeroed_pitched(2)?;
    f.stream.fill(&mut row, 9_u8)?;
    assert_eq!(f.stream.download(row.view().slice(..3)?)?, [9, 9, 0]);
    assert_eq!(f.stream.zeroed_pitched::<f32>((65, 2))?.pitch(), 128);
    Ok(())
}

fn empty_memory_is_valid(f: &Fixture) -> Outcome {
    for size in [(0, 3, 2), (3, 0, 2), (3, 2, 0)] {
        for mut store in everywhere::<f32>(f, size)? {
            f.stream.fill(store.all_mut(), 1.0)?;
            f.stream.copy(&[], store.all_mut())?;
            assert!(store.all().extent().is_empty() && f.stream.download(store.all())?.is_empty());
        }
    }
    Ok(())
}

fn windows_are_captured(f: &Fixture) -> Outcome {
    for mut store in on_device::<u16>(f, (4, 3, 2))? {
        let (mut values, mut result) = (vec![1, 2, 3, 4], f.device.zeroed_pinned(6)?);
        let graph = f.stream.capture(|s| {
            s.fill(store.all_mut().window_mut((0, 1, 1), (4, 2))?, 0x0102)?;
            s.copy(&values, store.all_mut().window_mut((1, 1, 1), (2, 2))?)?;
            s.fill(store.all_mut().window_mut((1, 0, 0), (1, 2, 2))?, 0)?;
            s.copy(store.all().window((1, 1, 1), (3, 2))?, &mut result)
        })?;
        values.fill(0);
        assert_eq!(f.stream.download(store.all())?, [0; 24]);
        drop(store);
        f.device.trim()?;
        f.stream.replay(&graph)?;
        assert_eq!(*result.read()?, [0, 2, 0x0102, 3, 4, 0x0102]);
    }
    Ok(())
}

fn window_copies_are_queued_and_ordered(f: &Fixture) -> Outcome {
    let (middle, last) = (f.device.stream()?, f.device.stream()?);
    for mut store in on_device::<u16>(f, (4, 3, 2))? {
        let (up, mut down) = (
            f.device.pinned_from(&[1, 2, 3, 4, 5, 6])?,
            f.device.zeroed_pinned(6)?,
        );
        let mut work = |value| -> Result<()> {
            f.stream.fill(store.all_mut(), value)?;
            middle.copy(
                up.shaped((3, 2))?.window(1, (2, 2))?,
                store.all_mut().window_mut((1, 1, 1), (2, 2))?,
            )?;
            last.copy(store.all().window((1, 1, 1), (3, 2))?, &mut down)?;
            middle.fill(store.all_mut().window_mut((2, 2, 1), 1)?, 0)
        };
        // CUDA may wait for the device the first time that it needs one of its own kernels.
        work(8)?;
        f.device.synchronize()?;
        let gate = f.gate(&f.stream)?;
        work(9)?;
        drop(store);
        gate.open();
        assert_eq!(*down.read()?, [2, 3, 9, 5, 6, 9]);
    }
    Ok(())
}

fn rows_may_be_gigabytes_apart(f: &Fixture) -> Outcome {
    const WIDTH: usize = (2 << 30) + 1;
    // SAFETY: only what is written is read.
    let Ok(mut buffer) = (unsafe { f.stream.uninit::<u8>(2 * WIDTH) }) else {
        return crate::harness::skip("it needs 4 GiB");
    };
    let mut window = buffer
        .shaped_mut((WIDTH, 2))?
        .window_mut(WIDTH - 3, (3, 2))?;
    f.stream.copy(&[1, 2, 3, 4, 5, 6], &mut window)?;
    f.stream.fill(window.reborrow().window_mut(1, (1, 2))?, 0)?;
    assert_eq!(f.stream.download(&window)?, [1, 0, 3, 4, 0, 6]);
    assert_eq!(
        f.stream.download(buffer.slice(2 * WIDTH - 3..)?)?,
        [4, 0, 6]
    );
    Ok(())
}

fn captured_fills_and_copies_happen_at_each_replay_and_not_before(f: &Fixture) -> Outcome {
    const SIZE: Size = (4, 3, 1);
    let source = f.stream.upload(&[5_u16; 4])?;
    // A slice cannot be captured.
    let stores = except_arrays::<u16>(f, SIZE)?.into_iter().enumerate();
    for (index, mut store) in stores.filter(|&(index, _)| index != 2) {
        let graph = f.stream.capture(|s| {
            s.fill(store.all_mut(), 0x0101)?;
            s.fill(store.all_mut().window_mut((0, 0), (1, 3))?, 0)?;
            s.copy(&source, store.all_mut().window_mut((2, 1), (2, 2))?)
        })?;
        assert_eq!(f.stream.download(store.all())?, [0; 12], "store {index}");
        for _ in 0..2 {
            f.stream.fill(store.all_mut(), 9)?;
            f.stream.replay(&graph)?;
            let expected = [0, 257, 257, 257, 0, 257, 5, 5, 0, 257, 5, 5];
            assert_eq!(f.stream.download(store.all())?, expected, "store {index}");
        }
    }
    Ok(())
}
