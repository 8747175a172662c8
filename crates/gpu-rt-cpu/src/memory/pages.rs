//! Memory from `mmap`: reserved address ranges, and pages that other processes can map.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;

use gpu_rt_hal::backend::Ticket;
use gpu_rt_hal::{Error, ErrorKind, Result};

/// Returns the error for the system call that has just failed, from `errno`.
fn refused(what: &str, bytes: usize) -> Error {
    let cause = io::Error::last_os_error();
    Error::new(
        ErrorKind::OutOfMemory,
        format!("cannot {what} {bytes} bytes: {cause}"),
    )
}

fn map(
    bytes: usize,
    protection: libc::c_int,
    flags: libc::c_int,
    file: libc::c_int,
) -> Result<usize> {
    // SAFETY: a new mapping, at an address of the system's choosing, affects no other memory.
    match unsafe { libc::mmap(std::ptr::null_mut(), bytes, protection, flags, file, 0) } {
        libc::MAP_FAILED => Err(refused("map", bytes)),
        address => Ok(address as usize),
    }
}

/// Reserves addresses that cannot be accessed until they are committed.
pub(crate) fn reserve(bytes: usize) -> Result<usize> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    map(bytes, libc::PROT_NONE, flags, -1)
}

/// Makes reserved pages readable and writable.
///
/// # Safety
///
/// The range must be whole pages from [`reserve`] that are still reserved.
pub(crate) unsafe fn commit(address: usize, bytes: usize) -> Result<()> {
    // SAFETY: the pages are part of a live reservation, so no other mapping changes.
    match unsafe { libc::mprotect(address as _, bytes, libc::PROT_READ | libc::PROT_WRITE) } {
        0 => Ok(()),
        _ => Err(refused("commit", bytes)),
    }
}

/// Returns committed pages to the system, and keeps their addresses reserved.
///
/// # Safety
///
/// The range must be whole pages from [`reserve`] that nothing uses.
pub(crate) unsafe fn decommit(address: usize, bytes: usize) {
    // SAFETY: the pages are part of a live reservation, and nothing needs their contents.
    unsafe {
        libc::madvise(address as _, bytes, libc::MADV_DONTNEED);
        libc::mprotect(address as _, bytes, libc::PROT_NONE);
    }
}

/// Unmaps a range.
///
/// # Safety
///
/// The range must be a mapping made by this file, and nothing may use it afterwards.
pub(crate) unsafe fn unmap(address: usize, bytes: usize) {
    // SAFETY: the range is one of this file's mappings and has no more users, so no reference is
    // left dangling.
    unsafe { libc::munmap(address as _, bytes) };
}

/// A range of addresses that is unmapped on drop. Its pages read as zeros once `protect` makes them
/// accessible.
pub(crate) struct Mapping {
    address: usize,
    bytes: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum Protection {
    Data,
    Code,
}

impl Mapping {
    pub(crate) fn reserve(bytes: usize) -> Result<Self> {
        reserve(bytes).map(|address| Self { address, bytes })
    }

    pub(crate) fn address(&self) -> usize {
        self.address
    }

    /// Sets the protection of every page that overlaps these offsets.
    pub(crate) fn protect(&mut self, offsets: Range<usize>, protection: Protection) -> Result<()> {
        assert!(offsets.start <= offsets.end && offsets.end <= self.bytes);
        let (flags, what) = match protection {
            Protection::Data => (libc::PROT_READ | libc::PROT_WRITE, "commit"),
            Protection::Code => (libc::PROT_READ | libc::PROT_EXEC, "allow execution of"),
        };
        let start = offsets.start - offsets.start % page_bytes();
        // SAFETY: the pages are this mapping's, and both protections allow reading.
        match unsafe { libc::mprotect((self.address + start) as _, offsets.end - start, flags) } {
            0 => Ok(()),
            _ => Err(refused(what, offsets.len())),
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `self` made this mapping, and its users must not outlive `self`.
        unsafe { unmap(self.address, self.bytes) };
    }
}

pub(crate) fn page_bytes() -> usize {
    // SAFETY: `sysconf` takes no pointers, and accepts any name.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// A mapped anonymous file, which another process of the same user can open through `/proc`. It
/// starts as zeros, and leaves nothing behind however its processes end.
pub(crate) struct SharedPages {
    file: File,
    inode: u64,
    address: usize,
    bytes: usize,
}

impl SharedPages {
    pub(crate) fn create(bytes: usize) -> Result<Self> {
        let failed = |cause| Error::io("make shared memory", cause);
        // SAFETY: the name is a C string, and the descriptor is new.
        let file = unsafe {
            match libc::memfd_create(c"gpu-rt".as_ptr(), libc::MFD_CLOEXEC) {
                -1 => return Err(failed(io::Error::last_os_error())),
                descriptor => File::from_raw_fd(descriptor),
            }
        };
        file.set_len(bytes as u64).map_err(failed)?;
        let inode = file.metadata().map_err(failed)?.ino();
        Self::map_file(file, inode, bytes)
    }

    /// Maps the pages that another process exported.
    pub(crate) fn open(ticket: &Ticket) -> Result<Self> {
        let [process, descriptor, inode, bytes, ..]: [u64; 8] = bytemuck::cast(*ticket);
        let path = format!("/proc/{process}/fd/{descriptor}");
        // The descriptor's number may have been given to another file since the export.
        let is_same = |found: std::fs::Metadata| (found.ino(), found.len()) == (inode, bytes);
        let gone = |cause: &dyn std::fmt::Display| {
            Error::invalid(format!(
                "process {process} has dropped it, has ended, or is out of reach ({cause})"
            ))
        };
        let options = File::options().read(true).write(true).clone();
        let file = match std::fs::metadata(&path).map(is_same) {
            Ok(true) => Some(options.open(&path).map_err(|cause| gone(&cause))?),
            Ok(false) => None,
            Err(cause) => return Err(gone(&cause)),
        };
        let file = file.filter(|file| file.metadata().is_ok_and(is_same));
        let file = file.ok_or_else(|| gone(&"another file has its place"))?;
        Self::map_file(file, inode, bytes as usize)
    }

    fn map_file(file: File, inode: u64, bytes: usize) -> Result<Self> {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let address = map(bytes, protection, libc::MAP_SHARED, file.as_raw_fd())?;
        Ok(Self {
            file,
            inode,
            address,
            bytes,
        })
    }

    pub(crate) fn address(&self) -> usize {
        self.address
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Returns what another process needs to open the pages: the process id, descriptor, inode and
    /// size.
    pub(crate) fn ticket(&self) -> Ticket {
        let (process, descriptor) = (std::process::id().into(), self.file.as_raw_fd() as u64);
        let (inode, bytes) = (self.inode, self.bytes as u64);
        bytemuck::cast([process, descriptor, inode, bytes, 0, 0, 0, 0])
    }
}

impl Drop for SharedPages {
    fn drop(&mut self) {
        // SAFETY: `self` made this mapping, and its users must not outlive `self`.
        unsafe { unmap(self.address, self.bytes) };
    }
}
