//! Seeded traces of allocations, to see how much more the allocator reserves than is in use.

use std::collections::BTreeMap;
use std::ops::Range;

use gpu_rt::{Result, Stream};

const STEPS: usize = 20_000;

/// The ranges from which a trace draws sizes and lifetimes, uniformly on a logarithmic scale.
pub struct Trace {
    /// The trace's name in reports.
    pub name: &'static str,
    /// The base-2 logarithm of an allocation's bytes.
    pub sizes: Range<f64>,
    /// The base-2 logarithm of an allocation's lifetime, counted in later allocations.
    pub lifetimes: Range<f64>,
}

/// The standard traces, ordered from many small buffers to a few large ones.
pub const TRACES: [Trace; 4] = [
    Trace {
        name: "256 B to 4 MiB",
        sizes: 8.0..22.0,
        lifetimes: 0.0..13.0,
    },
    Trace {
        name: "256 B to 64 MiB",
        sizes: 8.0..26.0,
        lifetimes: 0.0..10.0,
    },
    Trace {
        name: "4 KiB to 256 MiB",
        sizes: 12.0..28.0,
        lifetimes: 0.0..12.0,
    },
    Trace {
        name: "1 MiB to 512 MiB",
        sizes: 20.0..29.0,
        lifetimes: 0.0..7.0,
    },
];

/// The allocator's overhead on a trace. Lower is better for both fields.
#[derive(Debug)]
pub struct Outcome {
    /// The peak of reserved bytes, divided by the peak of bytes in use.
    pub reserved_per_used: f64,
    /// The fraction of the allocations that called the vendor.
    pub vendor_share: f64,
}

impl Trace {
    /// Runs the trace. The stream's device must have no other allocations, since they would count
    /// as reserved bytes.
    pub fn run(&self, stream: &Stream, seed: u64) -> Result<Outcome> {
        let device = stream.device();
        device.trim()?;
        let earlier = device.memory_stats()?.vendor_allocations;
        let mut random = fastrand::Rng::with_seed(seed);
        let mut draw = |powers: &Range<f64>| {
            (powers.start + random.f64() * (powers.end - powers.start)).exp2() as usize
        };
        // The live buffers, by the step at which each is dropped.
        let mut live = BTreeMap::new();
        let (mut used, mut peak_used, mut peak_reserved) = (0, 0, 0);
        for step in 0..STEPS {
            let bytes = draw(&self.sizes);
            // SAFETY: the buffer is never read.
            let buffer = unsafe { stream.uninit::<u8>(bytes)? };
            live.insert((step + draw(&self.lifetimes), step), buffer);
            used += bytes;
            peak_used = peak_used.max(used);
            peak_reserved = peak_reserved.max(device.memory_stats()?.reserved_bytes);
            while let Some(due) = live.first_entry().filter(|entry| entry.key().0 <= step) {
                used -= due.remove().len();
            }
        }
        let vendor_allocations = device.memory_stats()?.vendor_allocations - earlier;
        Ok(Outcome {
            reserved_per_used: peak_reserved as f64 / peak_used as f64,
            vendor_share: vendor_allocations as f64 / STEPS as f64,
        })
    }
}
