//! Seeded traces of allocations, to see how much more the allocator reserves than is in use.

use std::collections::BTreeMap;
use std::ops::Range;

use gpu_rt::{Buffer, ErrorKind, Result, Stream};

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

/// The allocations of an inference server, in units of 1/81,920 of the device's free memory.
///
/// Weights stay throughout. Each request has from 256 to 32,768 tokens, and first drops random
/// earlier requests until it fits under the cap. It keeps a cache for each layer, and drops its
/// hidden states, temporaries and logits.
pub struct Server {
    /// The number of requests.
    pub requests: usize,
    /// The number of layers. A request's caches have the same total size, however many there are.
    pub layers: usize,
    /// The most that may be in use, as a fraction of the free memory.
    pub cap: f64,
}

/// A server that nearly fills its device.
pub const SERVER: Server = Server {
    requests: 600,
    layers: 32,
    cap: 0.97,
};

impl Server {
    /// Runs the trace, and returns how many requests ran out of memory.
    pub fn failures(&self, stream: &Stream, seed: u64) -> Result<usize> {
        stream.device().trim()?;
        let free = stream.device().available_memory()? as f64;
        let bytes = |units: f64| (units * free / 81_920.0) as usize;
        let allocate = |units: f64| -> Result<Buffer<u8>> {
            // SAFETY: the buffer is never read.
            let mut buffer = unsafe { stream.uninit(bytes(units))? };
            // This gives each buffer pending work, and faults if its end has no memory.
            stream.fill(buffer.slice_mut(bytes(units) - 1..)?, 1)?;
            Ok(buffer)
        };
        let serve = |tokens: f64| -> Result<Vec<Buffer<u8>>> {
            let (mut _hidden, mut caches) = (allocate(tokens / 128.0)?, Vec::new());
            for _ in 0..self.layers {
                caches.push(allocate(tokens / 8.0 / self.layers as f64)?);
                let _temporary = allocate(7.0 * tokens / 128.0)?;
                _hidden = allocate(tokens / 128.0)?;
            }
            allocate(tokens / 2.0).map(|_logits| caches)
        };
        let _weights = (0..128)
            .map(|_| allocate(125.0))
            .collect::<Result<Vec<_>>>()?;
        let (mut random, mut failures) = (fastrand::Rng::with_seed(seed), 0);
        let mut live: Vec<Vec<Buffer<u8>>> = Vec::new();
        for _ in 0..self.requests {
            let tokens = (8.0 + 7.0 * random.f64()).exp2().floor();
            let needed = bytes(128.0 * 125.0 + tokens * (1.0 / 8.0 + 1.0 / 128.0 + 1.0 / 2.0));
            let cached = |caches: &Vec<Buffer<u8>>| caches[0].len() * caches.len();
            while needed + live.iter().map(cached).sum::<usize>() > (self.cap * free) as usize {
                live.swap_remove(random.usize(..live.len()));
            }
            match serve(tokens) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => failures += 1,
                caches => live.push(caches?),
            }
        }
        Ok(failures)
    }
}
