//! The soak test: runs programs on many threads, and checks that the process's memory, threads and
//! vendor handles return to where they started.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use gpu_rt::{Device, ErrorKind};
use vendor_spy::{Handle, Spy};

use super::player::{Count, Verdict, play};
use super::{Length, generate};

const THREADS: usize = 16;
/// The warm-up runs the requested number of operations divided by this. It creates the helper
/// threads and the vendor's tables, so that they do not count as growth.
const WARMING_SHARE: usize = 4;
/// The allowed growth of the heap. A device keeps a record for each stream, up to the most that it
/// ever had at once.
const HEAP_ALLOWANCE: usize = 1 << 20;
/// The allowed growth of resident memory, for the vendor's and the C library's own caches.
const RESIDENT_ALLOWANCE: usize = 64 << 20;
/// The allowed growth of a real driver's tables, which grow by pages of 2 MiB. Leaked allocations
/// are caught by the count of handles instead.
const DRIVER_ALLOWANCE: usize = 16 << 20;
const DEVICE_PAGE: usize = 2 << 20;
/// How long to wait at the end for threads to exit and memory to be released.
const THREADS_ENDING: Duration = Duration::from_secs(5);

static HEAP_BYTES: AtomicUsize = AtomicUsize::new(0);

/// The system's allocator, with a count of the live bytes in `HEAP_BYTES`.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes unchanged to `System`, which meets `GlobalAlloc`'s contract.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: `GlobalAlloc::alloc` requires of our caller that `layout` has a non-zero size.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: our caller got `pointer` from `alloc` with this layout, so it came from `System`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The resources that the process holds at one moment.
#[derive(Debug)]
struct Holdings {
    device_bytes: usize,
    cached_bytes: usize,
    handles: usize,
    heap_bytes: usize,
    resident_bytes: usize,
    threads: usize,
    /// How many of `threads` are gpu-rt's process-wide helpers, which may start at any time.
    shared_helpers: usize,
    files: usize,
}

/// Runs the device out of memory. Until then, a real driver keeps the memory of destroyed graphs
/// and managed buffers.
fn exhaust(device: &Device) -> Verdict {
    let (stream, mut held) = (device.stream()?, Vec::new());
    let mut bytes = device.available_memory()?.next_power_of_two() / 2;
    while bytes >= DEVICE_PAGE {
        match stream.zeroed::<u8>(bytes) {
            Ok(buffer) => held.push(buffer),
            Err(error) if error.kind() == ErrorKind::OutOfMemory => bytes /= 2,
            Err(error) => return Err(error.into()),
        }
    }
    Ok(stream.synchronize()?)
}

/// Counts gpu-rt's process-wide helper threads among these thread names. Timing decides when they
/// start, so they are not leaks. Any beyond a kind's limit are left uncounted, and so do show as
/// leaks.
fn shared_helpers_among(names: &[String]) -> Verdict<usize> {
    let pool_size = std::thread::available_parallelism()?.get() - 1;
    let kinds = [
        ("gpu-rt-watcher", 1),
        ("gpu-rt-staging", pool_size),
        ("gpu-rt-cpu", pool_size),
    ];
    let count = |kind| names.iter().filter(|name| name.trim_end() == kind).count();
    Ok(kinds.map(|(kind, most)| count(kind).min(most)).iter().sum())
}

impl Holdings {
    /// Releases all cached memory, then measures. `is_real` says that the device is a real GPU.
    fn after_trimming(devices: &[Device; 2], spy: Option<&Spy>, is_real: bool) -> Verdict<Self> {
        if is_real {
            exhaust(&devices[0])?;
        }
        let mut cached_bytes = 0;
        // Trim each device twice, since one device's pending releases may hold the other's memory.
        for device in devices.iter().chain(devices) {
            device.trim()?;
        }
        for device in devices {
            cached_bytes +=
                device.memory_stats()?.reserved_bytes + device.pinned_stats()?.reserved_bytes;
        }
        #[cfg(target_env = "gnu")]
        // SAFETY: `malloc_trim` has no preconditions.
        unsafe {
            libc::malloc_trim(0)
        };
        // A thread may end as it is listed.
        let names: Vec<String> = (fs::read_dir("/proc/self/task")?.flatten())
            .filter_map(|task| fs::read_to_string(task.path().join("comm")).ok())
            .collect();
        let status = fs::read_to_string("/proc/self/status")?;
        let field = |name| {
            let line = status.lines().find_map(|line| line.strip_prefix(name));
            let number =
                line.and_then(|line| line.trim_end_matches("kB").trim().parse::<usize>().ok());
            number.ok_or(format!("the system does not tell {name}"))
        };
        Ok(Self {
            device_bytes: devices[0].properties().total_memory - devices[0].available_memory()?,
            cached_bytes,
            handles: spy.map_or(0, |spy| spy.live_handles().len()),
            heap_bytes: HEAP_BYTES.load(Relaxed),
            resident_bytes: field("VmRSS:")? << 10,
            threads: names.len(),
            shared_helpers: shared_helpers_among(&names)?,
            files: fs::read_dir("/proc/self/fd")?.count(),
        })
    }

    /// Returns whether nothing has grown since `before` by more than its allowance.
    fn is_back_to(&self, before: &Self, is_real: bool) -> bool {
        (self.handles, self.cached_bytes) == (0, 0)
            && self.device_bytes <= before.device_bytes + usize::from(is_real) * DRIVER_ALLOWANCE
            && self.heap_bytes <= before.heap_bytes + HEAP_ALLOWANCE
            && self.resident_bytes <= before.resident_bytes + RESIDENT_ALLOWANCE
            && self.threads - self.shared_helpers <= before.threads - before.shared_helpers
            && self.files <= before.files
    }
}

/// Makes CUDA load the kernel that sets a conditional node's flag. It stays loaded for good, so it
/// is the device's one handle that does not count.
fn load_permanent_kernel(device: &Device, spy: &Spy) -> Verdict {
    {
        let stream = device.stream()?;
        let flag = stream.zeroed::<u32>(1)?;
        stream.capture(|s| s.run_if(&flag, |_| Ok(())))?;
    }
    device.trim()?;
    match &spy.live_handles()[..] {
        [] | [(Handle::Module, _)] => spy.ignore_live_handles(),
        live => return Err(format!("one branch left {live:x?}").into()),
    }
    Ok(())
}

pub fn soak(devices: &[Device; 2], spy: Option<&Spy>, is_real: bool, length: Length) -> Verdict {
    #[cfg(target_env = "gnu")]
    // SAFETY: `mallopt` has no preconditions. By default, glibc keeps up to 64 MiB of freed memory
    // for each thread.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, 128 << 10)
    };
    let mut seeds = length.first_seed..;
    let mut play_for = |operations| -> Verdict<Count> {
        let mut count = Count::default();
        while count.done < operations {
            let seed = seeds.next().unwrap();
            let played = play(&generate::program(seed, Some(THREADS), true), devices);
            count += played.map_err(|error| format!("seed {seed}: {error}"))?;
        }
        Ok(count)
    };
    // The file stays open, and a short warm-up may not use it.
    super::shadow::data_file();
    if let Some(spy) = spy {
        (devices.iter()).try_for_each(|device| load_permanent_kernel(device, spy))?;
    }
    play_for(length.operations / WARMING_SHARE)?;
    let (before, start) = (
        Holdings::after_trimming(devices, spy, is_real)?,
        Instant::now(),
    );
    let Count { done, .. } = play_for(length.operations)?;
    let (seconds, end) = (start.elapsed().as_secs(), Instant::now());
    let mut after = Holdings::after_trimming(devices, spy, is_real)?;
    while !after.is_back_to(&before, is_real) && end.elapsed() < THREADS_ENDING {
        std::thread::sleep(Duration::from_millis(100));
        after = Holdings::after_trimming(devices, spy, is_real)?;
    }
    let name = devices[0].name();
    println!(
        "{done} operations by {THREADS} threads on {name}, in {seconds} s\n  before: {before:?}\n  after:  {after:?}"
    );
    match after.is_back_to(&before, is_real) {
        true => Ok(()),
        false => Err("it holds more than it did".into()),
    }
}
