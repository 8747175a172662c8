//! Tests sizes and offsets that are large enough to overflow arithmetic.

use gpu_rt::{ArrayShape, BackendKind, ErrorKind, Launch, Result, Window};

use crate::harness::{Outcome, cases, skip};
use crate::support::{Fixture, MIB};

cases! {
    any_size_origin_or_range_works_or_is_an_error,
    ; alone:
    memory_past_4_gib_is_copied_filled_and_viewed,
    a_gpu_fills_and_launches_over_more_than_4_gib,
}

const WRAP: usize = 1 << 32;

fn any_size_origin_or_range_works_or_is_an_error(f: &Fixture) -> Outcome {
    fn try_all<T: bytemuck::Pod>(f: &Fixture, [a, b, c, x, y, z]: [usize; 6]) -> Vec<Result<()>> {
        let (stream, host) = (&f.stream, [T::zeroed(); 24]);
        let mut flat = stream.zeroed::<T>(24).unwrap();
        let count = |len| move |values: Vec<T>| assert_eq!(values.len(), len);
        let product = a.wrapping_mul(b).wrapping_mul(c);
        let part =
            Window::from_slice(&host, (2, 3, 4)).and_then(|all| all.window((x, y, z), (a, b, c)));
        vec![
            stream.zeroed::<T>(a).map(drop),
            flat.slice(x..=a)
                .and_then(|view| stream.download(view).map(count(view.len()))),
            flat.split_at(a).map(drop),
            flat.shaped((a, b, c))
                .and_then(|all| stream.download(all))
                .map(count(24)),
            part.and_then(|part| stream.download(part))
                .map(count(product)),
            (flat
                .shaped_mut((2, 3, 4))
                .and_then(|all| all.window_mut((x, y, z), (a, b, c))))
            .and_then(|part| stream.fill(part, T::zeroed())),
            (stream.zeroed_pitched::<T>((a, b, c)))
                .and_then(|pitched| stream.download(pitched.window((x, y, z), (0, b, c))?))
                .map(count(0)),
        ]
    }
    // Any product of these is tiny, or more than a machine has.
    let sizes = [
        0,
        0,
        1,
        1,
        2,
        2,
        3,
        4,
        1 << 62,
        (1 << 63) - 1,
        1 << 63,
        usize::MAX / 3 + 1,
        usize::MAX,
    ];
    let (mut random, mut kinds) = (fastrand::Rng::with_seed(1), Vec::new());
    for _ in 0..300 {
        let numbers @ [a, b, c, ..] = [(); 6].map(|()| sizes[random.usize(..sizes.len())]);
        let array = f
            .stream
            .zeroed_array::<u8>(ArrayShape::from((a, b)).layers(c))
            .map(drop);
        let results =
            [try_all::<u8>, try_all::<[u32; 3]>, try_all::<()>].map(|all| all(f, numbers));
        let errors = results
            .into_iter()
            .flatten()
            .chain([array])
            .map(Result::err);
        kinds.extend(errors.map(|error| error.map(|error| error.kind())));
    }
    for kind in [
        None,
        Some(ErrorKind::InvalidArgument),
        Some(ErrorKind::OutOfMemory),
    ] {
        assert!(kinds.contains(&kind), "{kind:?}");
    }
    assert_eq!(f.stream.download(&f.stream.upload(&[1])?)?, [1]);
    Ok(())
}

fn memory_past_4_gib_is_copied_filled_and_viewed(f: &Fixture) -> Outcome {
    if gpu_rt::Device::open("cpu")?
        .available_memory()?
        .min(f.device.available_memory()?)
        < 4 * WRAP
    {
        return skip("it needs 16 GiB");
    }
    let (step, mut host) = (f.step()?, vec![0_u8; WRAP + 8 * MIB]);
    let marks = [0, WRAP / 2, WRAP - 1, WRAP, WRAP + 8 * MIB - 1];
    (marks.iter().zip(1..)).for_each(|(&at, mark)| host[at] = mark);
    let (mut buffer, other) = (f.stream.upload(&host)?, f.device.stream()?);
    assert_eq!(other.download(buffer.slice(WRAP - 1..=WRAP)?)?, [3, 4]);

    // Each write below would land near the start of the buffer if its offset wrapped.
    let (near, far) = buffer.split_at_mut(WRAP)?;
    let mut words = far.cast_mut::<u32>()?;
    other.copy(
        near.view().slice(..4)?.cast()?,
        words.view_mut().slice_mut(1..2)?,
    )?;
    f.stream
        .fill(words.view_mut().slice_mut(2..3)?, 0x0807_0605)?;
    step.in_place(&other, words.slice_mut(..2)?, 0)?;
    f.stream.fill(buffer.slice_mut(1..WRAP + 1)?, 9)?;
    other.copy(&buffer, &mut host)?;
    assert_eq!(marks.map(|at| host[at]), [1, 9, 9, 9, 5]);
    assert_eq!(host[WRAP + 1..][..11], [0, 0, 0, 3, 0, 0, 0, 5, 6, 7, 8]);
    assert!(
        host[MIB..WRAP]
            .chunks(MIB)
            .all(|chunk| chunk == &host[1..=MIB])
    );
    Ok(())
}

fn a_gpu_fills_and_launches_over_more_than_4_gib(f: &Fixture) -> Outcome {
    const LEN: usize = WRAP + 32;
    if !f.is(BackendKind::Cuda) || f.device.available_memory()? < 4 * WRAP {
        return skip("it needs 16 GiB, and a device that takes 2^32 threads in a moment");
    }
    let source = "__global__ void count(unsigned char *x, size_t n) {
        size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
        if (i < n) x[i] += 1;
    }";
    let count = f.kernel::<(*mut u8, usize)>(source, "count")?;
    let (mut x, mut y) = (f.stream.zeroed::<u8>(LEN)?, f.stream.zeroed::<u8>(LEN)?);
    let ends = |buffer: &gpu_rt::Buffer<u8>| -> Result<_> {
        Ok([
            f.stream.download(buffer.slice(..12)?)?,
            f.stream.download(buffer.slice(LEN - 12..)?)?,
        ])
    };
    f.stream.fill(x.cast_mut::<[u8; 2]>()?, [1, 2])?;
    assert_eq!(ends(&x)?, [[1, 2].repeat(6), [1, 2].repeat(6)]);
    f.stream.fill(x.cast_mut::<[u8; 3]>()?, [1, 2, 3])?;
    // SAFETY: the kernel checks its index.
    unsafe { f.stream.launch(&count, Launch::over(LEN), (&mut x, LEN))? };
    f.stream.copy(&x, &mut y)?;
    assert_eq!(ends(&y)?, [[2, 3, 4].repeat(4), [2, 3, 4].repeat(4)]);
    Ok(())
}
