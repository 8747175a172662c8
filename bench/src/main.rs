//! Measures gpu-rt beside the plain CUDA calls, interleaved in one run on random data.

mod c_api;

use std::hint::black_box;
use std::process::ExitCode;
use std::time::Instant;

use c_api::CApi;
use gpu_rt::{BackendKind, Device, Stream};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const MIB: usize = 1 << 20;
const TRANSFER_BYTES: usize = 512 * MIB;
const ALLOCATIONS: usize = 20_000;
/// After one more that warms both sides up.
const ROUNDS: usize = 9;

fn main() -> ExitCode {
    match run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Whether every target was met.
fn run() -> Result<bool> {
    let device = Device::any()?;
    if device.backend() != BackendKind::Cuda {
        println!(
            "skipped: the benchmark compares with CUDA's own calls, and the device is {device}"
        );
        return Ok(true);
    }
    let cores = std::thread::available_parallelism()?;
    println!(
        "{}, {cores} cores; median (least to most) of {ROUNDS} rounds",
        device.name()
    );
    let (stream, c) = (
        device.stream()?,
        CApi::new(device.ordinal(), TRANSFER_BYTES)?,
    );
    let mut met = transfers(&stream, &c, TRANSFER_BYTES, Some(3.0))?;
    met &= transfers(&stream, &c, 16 * MIB, None)?;
    met &= allocations(&stream, &c)?;
    Ok(met)
}

fn seconds<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let start = Instant::now();
    let result = work()?;
    Ok((start.elapsed().as_secs_f64(), result))
}

/// Runs rounds that each give our time and the C API's, and prints their medians in `unit`.
fn compare(
    name: &str,
    target: Option<f64>,
    (unit, convert): (&str, &dyn Fn(f64) -> f64),
    mut round: impl FnMut() -> Result<[f64; 2]>,
) -> Result<bool> {
    round()?;
    let rounds = (0..ROUNDS).map(|_| round()).collect::<Result<Vec<_>>>()?;
    let [ours, theirs] = [0, 1].map(|side| {
        let mut times: Vec<f64> = rounds.iter().map(|round| round[side]).collect();
        times.sort_by(f64::total_cmp);
        let [first, median, last] = [0, ROUNDS / 2, ROUNDS - 1].map(|index| convert(times[index]));
        (
            times[ROUNDS / 2],
            format!(
                "{median:.1} {unit} ({:.1} to {:.1})",
                first.min(last),
                first.max(last)
            ),
        )
    });
    let ratio = theirs.0 / ours.0;
    let is_met = target.is_none_or(|target| ratio >= target);
    let verdict =
        target.map(|target| format!("target {target}x {}", if is_met { "met" } else { "MISSED" }));
    println!(
        "{name:<30} gpu-rt {:<28} C {:<30} {ratio:>5.1}x  {}",
        ours.1,
        theirs.1,
        verdict.unwrap_or_default()
    );
    Ok(is_met)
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
    let mut met = compare(&name("up"), target, rate, || {
        let ours;
        (ours, buffer) = seconds(|| {
            let buffer = stream.upload(&data)?;
            stream.synchronize()?;
            Ok(buffer)
        })?;
        Ok([ours, seconds(|| c.upload(&data))?.0])
    })?;

    let mut existing = vec![0; bytes];
    met &= compare(&name("down"), target, rate, || {
        existing.fill(0);
        let (ours, ()) = seconds(|| Ok(stream.copy(&buffer, &mut existing)?))?;
        verify(&existing)?;
        existing.fill(0);
        let (theirs, ()) = seconds(|| c.download(&mut existing))?;
        verify(&existing)?;
        Ok([ours, theirs])
    })?;

    met &= compare(&name("down into a new Vec"), target, rate, || {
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
