//! Asks Linux about the machine and this process: processor, memory and CPU time.

use std::fs;
use std::time::Duration;

use gpu_rt::Device;

use crate::Result;

pub fn describe() -> Result<String> {
    let processor = field("/proc/cpuinfo", "model name").unwrap_or_default();
    Ok(format!(
        "{}; {} cores of {processor}; huge pages {}",
        Device::any()?.name(),
        std::thread::available_parallelism()?,
        if offers_huge_pages() {
            "offered"
        } else {
            "not offered"
        },
    ))
}

pub fn offers_huge_pages() -> bool {
    fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled")
        .is_ok_and(|choices| !choices.contains("[never]"))
}

fn field(file: &str, name: &str) -> Result<String> {
    let text = fs::read_to_string(file).map_err(|cause| format!("{file}: {cause}"))?;
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    let (_, value) = fields
        .find(|(key, _)| key.trim() == name)
        .ok_or_else(|| format!("{file} has no {name}"))?;
    Ok(value.trim().to_owned())
}

fn bytes_in(file: &str, name: &str) -> Result<usize> {
    Ok(field(file, name)?
        .trim_end_matches(" kB")
        .parse::<usize>()?
        << 10)
}

pub fn available_bytes() -> Result<usize> {
    bytes_in("/proc/meminfo", "MemAvailable")
}

pub fn resident_bytes() -> Result<usize> {
    bytes_in("/proc/self/status", "VmRSS")
}

/// Returns the bytes that this process has allocated from the C library's heap, including those of
/// vendor libraries.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn heap_bytes() -> Result<usize> {
    // SAFETY: `mallinfo2` has no preconditions.
    let heap = unsafe { libc::mallinfo2() };
    Ok(heap.uordblks + heap.hblkhd)
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn heap_bytes() -> Result<usize> {
    Err("measuring the heap needs glibc".into())
}

/// Returns the CPU time that all of this process's threads have used.
#[cfg(target_os = "linux")]
pub fn cpu_time() -> Result<Duration> {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a live value.
    succeeded(unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) })?;
    Ok(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// Confines this thread, and those that it starts, to the first `count` of its allowed cores.
#[cfg(target_os = "linux")]
pub fn keep_cores(count: usize) -> Result<()> {
    // SAFETY: zeros are an empty set, its size is given, and each index is within it.
    unsafe {
        let mut cores: libc::cpu_set_t = std::mem::zeroed();
        succeeded(libc::sched_getaffinity(0, size_of_val(&cores), &mut cores))?;
        let own = cores;
        let allowed = (0..libc::CPU_SETSIZE as usize).filter(|&core| libc::CPU_ISSET(core, &own));
        for core in allowed.skip(count) {
            libc::CPU_CLR(core, &mut cores);
        }
        succeeded(libc::sched_setaffinity(0, size_of_val(&cores), &cores))
    }
}

#[cfg(target_os = "linux")]
fn succeeded(status: libc::c_int) -> Result<()> {
    match status {
        0 => Ok(()),
        _ => Err(std::io::Error::last_os_error().into()),
    }
}

#[cfg(not(target_os = "linux"))]
pub fn cpu_time() -> Result<Duration> {
    Err("measuring CPU time needs Linux".into())
}

#[cfg(not(target_os = "linux"))]
pub fn keep_cores(_count: usize) -> Result<()> {
    Err("choosing cores needs Linux".into())
}
