//! Times transfers from 4 bytes to 4 GiB, aligned and unaligned.

use std::path::Path;

use crate::apis::Apis;
use crate::chart::{self, Curve};
use crate::measure::{Target, Times, interleave, report};
use crate::transfers::{CONTESTANTS, Shape, TransferMemory};
use crate::{MIB, Result, machine};

/// The target: at every size, gpu-rt may take at most this many times as long as the C API.
const MOST_TIME_OVER_C: f64 = 1.1;
/// The largest size that is measured with pinned memory. Above it the pinned rate is flat, and each
/// size is four times the last.
const LARGEST_PINNED: usize = 256 * MIB;

pub fn size_name(bytes: usize) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(3) as usize;
    format!(
        "{} {}",
        bytes >> (10 * power),
        ["B", "KiB", "MiB", "GiB"][power]
    )
}

/// Prints the times for sizes up to `wanted` bytes. With a `chart` to draw, also measures cudarc
/// and pinned memory.
pub fn run(apis: &Apis, wanted: usize, chart: Option<&Path>) -> Result<()> {
    let room = (machine::available_bytes()? / 3).min(apis.device.available_memory()? / 4);
    if room < wanted {
        println!(
            "skipped: sizes above {} MiB, for lack of memory",
            room / MIB
        );
    }
    let sizes = (2..=32).filter(|&power| power <= 26 || power % 2 == 0);
    let sizes: Vec<usize> = sizes
        .map(|power| 1 << power)
        .filter(|&bytes| bytes <= wanted.min(room))
        .collect();
    let &largest = sizes.last().ok_or("no size is small enough")?;
    let memory = TransferMemory::new(apis, largest)?;
    let pinned = apis.c.zeroed_pinned(2 * LARGEST_PINNED.min(largest))?;

    println!(
        "Microseconds, and gpu-rt's time over C's. Unaligned, the size is 3 bytes more, and starts 1 byte"
    );
    println!("into the slice and 5 into the buffer.");
    println!(
        "{:>8} {:>28} {:>28} {:>28} {:>28}",
        "", "up", "down", "unaligned up", "unaligned down"
    );
    let (mut worst, mut curves) = ((0.0, 0), [Vec::new(), Vec::new()]);
    for bytes in sizes {
        let rounds = (512 * MIB / bytes).clamp(3, 201);
        let unaligned = Shape {
            bytes: bytes + 3,
            host_skew: 1,
            device_skew: 5,
        };
        print!("{:>8}", size_name(bytes));
        for shape in [Shape::aligned(bytes), unaligned] {
            let is_charted = chart.is_some() && shape.bytes == bytes;
            let count = match is_charted {
                true => 3 + usize::from(bytes <= LARGEST_PINNED),
                false => 2,
            };
            let trip = |index| memory.round_trip_of(index, shape, pinned);
            let ways = interleave(rounds, &CONTESTANTS[..count], trip)?;
            for (times, curves) in ways.iter().zip(&mut curves) {
                let [ours, c] = [0, 1].map(|index| times[index].median() * 1e6);
                let ratio = times[0].over(&times[1]);
                print!(" {ours:>11.1} {c:>10.1} {ratio:>5.2}");
                if ratio > worst.0 {
                    worst = (ratio, shape.bytes);
                }
                if is_charted {
                    extend(curves, times, bytes);
                }
            }
        }
        println!();
    }
    let what = format!("the worst time of gpu-rt over C, at {} bytes", worst.1);
    report(&what, worst.0, Target::AtMost(MOST_TIME_OVER_C));
    chart.map_or(Ok(()), |path| {
        chart::draw(path, &machine::describe()?, &curves)
    })
}

/// Adds each contestant's rate at this size to its curve.
fn extend(curves: &mut Vec<Curve>, times: &[Times], bytes: usize) {
    for (index, times) in times.iter().enumerate() {
        if index == curves.len() {
            curves.push(Curve {
                name: times.name,
                rates: Vec::new(),
            });
        }
        curves[index]
            .rates
            .push((bytes, bytes as f64 / times.median() / 1e9));
    }
}
