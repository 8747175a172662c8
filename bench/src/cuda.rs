//! Transfers and allocation, beside the plain CUDA calls.

use std::hint::black_box;

use gpu_rt::{BackendKind, Device, Stream};

use crate::Result;
use crate::c_api::CApi;
use crate::measure::{compare, seconds};

const MIB: usize = 1 << 20;
const TRANSFER_BYTES: usize = 512 * MIB;
const ALLOCATIONS: usize = 20_000;

/// Whether every target was met.
pub fn run() -> Result<bool> {
    let device = Device::any()?;
    if device.backend() != BackendKind::Cuda {
        println!("skipped: the comparison with CUDA's own calls, since the device is {device}");
        return Ok(true);
    }
    println!("{}", device.name());
    let (stream, c) = (
        device.stream()?,
        CApi::new(device.ordinal(), TRANSFER_BYTES)?,
    );
    let mut met = transfers(&stream, &c, TRANSFER_BYTES, Some(3.0))?;
    met &= transfers(&stream, &c, 16 * MIB, None)?;
    met &= allocations(&stream, &c)?;
    Ok(met)
}

fn transfers(stream: &Stream, c: &CApi, bytes: usize, target: Option<f64>) -> Result<bool> {
    let mut data = vec![0; bytes];
    fastrand::fill(&mut data);
    let verify = |copy: &[u8]| -> Result<()> {
        if copy == data {
            Ok(())
        } else {
            Err("a transfer changed the data".into())
        }
    };
    let rate: (&str, &dyn Fn(f64) -> f64) = ("GB/s", &|seconds| bytes as f64 / seconds / 1e9);
    let name = |what: &str| format!("{} MiB {what}", bytes / MIB);

    let mut buffer = stream.zeroed(bytes)?;
    let mut met = compare(&name("up"), "C", target, rate, || {
        let ours;
        (ours, buffer) = seconds(|| {
            let buffer = stream.upload(&data)?;
            stream.synchronize()?;
            Ok(buffer)
        })?;
        Ok([ours, seconds(|| c.upload(&data))?.0])
    })?;

    let mut existing = vec![0; bytes];
    met &= compare(&name("down"), "C", target, rate, || {
        existing.fill(0);
        let (ours, ()) = seconds(|| Ok(stream.copy(&buffer, &mut existing)?))?;
        verify(&existing)?;
        existing.fill(0);
        let (theirs, ()) = seconds(|| c.download(&mut existing))?;
        verify(&existing)?;
        Ok([ours, theirs])
    })?;

    met &= compare(&name("down into a new Vec"), "C", target, rate, || {
        let (ours, new) = seconds(|| Ok(stream.download(&buffer)?))?;
        verify(&new)?;
        drop(new);
        let (theirs, new) = seconds(|| {
            let mut new = vec![0; bytes];
            c.download(&mut new)?;
            Ok(new)
        })?;
        verify(&new)?;
        Ok([ours, theirs])
    })?;
    Ok(met)
}

fn allocations(stream: &Stream, c: &CApi) -> Result<bool> {
    let mixed = (0..ALLOCATIONS).map(|_| {
        let most = 512 << fastrand::usize(..16);
        fastrand::usize(most / 2..most)
    });
    let mut met = true;
    for (name, sizes) in [
        ("4 MiB", vec![4 * MIB; ALLOCATIONS]),
        ("mixed sizes", mixed.collect()),
    ] {
        let each: (&str, &dyn Fn(f64) -> f64) =
            ("ns", &|seconds| seconds * 1e9 / ALLOCATIONS as f64);
        met &= compare(
            &format!("allocate and drop {name}"),
            "C",
            Some(5.0),
            each,
            || {
                let (ours, ()) = seconds(|| {
                    for &bytes in &sizes {
                        // SAFETY: the buffer is never read.
                        drop(black_box(unsafe { stream.uninit::<u8>(bytes)? }));
                    }
                    Ok(())
                })?;
                let (theirs, ()) = seconds(|| {
                    sizes
                        .iter()
                        .try_for_each(|&bytes| c.allocate_and_free(bytes))
                })?;
                Ok([ours, theirs])
            },
        )?;
    }
    Ok(met)
}
