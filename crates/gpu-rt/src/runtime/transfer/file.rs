//! A range of a file as the source of a transfer.
//!
//! The file is read and never mapped, so a file that shrinks gives an error and not a signal.

use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use gpu_rt_hal::backend::Cuboid;
use gpu_rt_hal::{Error, Result};

use super::host_copy::{self, Stores};
use super::staging::{THREAD_POOL, threads_for};
use super::staging_ring::Progress;

/// How much a thread reads at a time, when the target is host memory.
const CHUNK_BYTES: usize = 2 << 20;

/// Bytes of a regular file, which were within it when they were checked.
#[derive(Clone, Copy)]
pub(crate) struct FileRange<'a> {
    file: &'a File,
    offset: u64,
}

impl<'a> FileRange<'a> {
    /// Fails unless `file` is a regular file that has `bytes` bytes at `offset`.
    pub(crate) fn new(file: &'a File, offset: u64, bytes: usize) -> Result<Self> {
        let len = Self::len_of(file.metadata())?;
        if (offset.checked_add(bytes as u64)).is_none_or(|end| end > len) {
            return Err(Error::invalid(format!(
                "{bytes} bytes at offset {offset} are not within the file, which has {len}"
            )));
        }
        Ok(Self { file, offset })
    }

    /// Returns a file's size in bytes. Fails unless it is a regular file.
    pub(crate) fn len_of(metadata: io::Result<Metadata>) -> Result<u64> {
        let metadata = metadata.map_err(|cause| Error::io("find the file's size", cause))?;
        let found = match metadata.file_type() {
            kind if kind.is_file() => return Ok(metadata.len()),
            kind if kind.is_dir() => "a directory",
            _ => "a pipe, a socket or a device",
        };
        Err(Error::invalid(format!(
            "this is {found}, not a regular file"
        )))
    }

    /// Asks the system to read further ahead in this file. Without that, a load reaches only about
    /// three quarters of a disk's rate.
    pub(crate) fn expect_long_read(self) {
        #[cfg(target_os = "linux")]
        // SAFETY: the descriptor is open, and the call is only a hint.
        unsafe {
            let descriptor = std::os::fd::AsRawFd::as_raw_fd(self.file);
            libc::posix_fadvise(descriptor, 0, 0, libc::POSIX_FADV_SEQUENTIAL);
        }
    }

    pub(super) fn offset(self) -> u64 {
        self.offset
    }

    /// Returns whether the file has a byte at `start` in the range.
    pub(crate) fn has_byte_at(self, start: usize) -> bool {
        self.read(start, &mut [0]).is_ok()
    }

    /// Fills `room` with the bytes from `start` in the range.
    fn read(self, start: usize, mut room: &mut [u8]) -> Result<()> {
        let mut position = self.offset + start as u64;
        while !room.is_empty() {
            #[cfg(unix)]
            let read = std::os::unix::fs::FileExt::read_at(self.file, room, position);
            #[cfg(windows)]
            let read = std::os::windows::fs::FileExt::seek_read(self.file, room, position);
            let cause = match read {
                Ok(0) => io::Error::new(io::ErrorKind::UnexpectedEof, "it has been truncated"),
                Ok(bytes) => {
                    (room, position) = (&mut room[bytes..], position + bytes as u64);
                    continue;
                }
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
                Err(cause) => cause,
            };
            let what = format!("read the file at offset {position}");
            return Err(Error::io(what, cause));
        }
        Ok(())
    }

    /// Reads a part of the range to host memory at `address`.
    ///
    /// # Safety
    ///
    /// `address` must have room for the part, and nothing else may use that room.
    pub(super) unsafe fn read_to_address(self, part: Range<usize>, address: usize) -> Result<()> {
        // SAFETY: the caller reserves the room, which is only written.
        let room = unsafe { std::slice::from_raw_parts_mut(address as *mut u8, part.len()) };
        self.read(part.start, room)
    }

    /// Reads the range straight into host memory, on several threads. `progress` is called on this
    /// thread, after each chunk that it reads.
    ///
    /// # Safety
    ///
    /// `to` must be writable host memory, and nothing else may use it during the call.
    pub(crate) unsafe fn read_to_host(self, to: Cuboid, progress: Progress<'_>) -> Result<()> {
        let (bytes, failure) = (to.bytes(), OnceLock::new());
        let (claimed, done) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let take_part = |progress: Progress<'_>| {
            let mut packed = Vec::new();
            let mut read_chunk = |chunk: Range<usize>| {
                if let Some(address) = to.contiguous() {
                    // SAFETY: the chunk lies in `to`, and only this thread claimed it.
                    return unsafe { self.read_to_address(chunk.clone(), address + chunk.start) };
                }
                // One read and a copy are faster than a read for each row.
                packed.resize(chunk.len(), 0);
                self.read(chunk.start, &mut packed)?;
                // SAFETY: `packed` holds the chunk, which is in `to`. Only this thread claimed it.
                unsafe { host_copy::unpack(packed.as_ptr() as usize, to, chunk, Stores::Cached) };
                Ok(())
            };
            while failure.get().is_none()
                && let start = claimed.fetch_add(CHUNK_BYTES, Ordering::Relaxed)
                && start < bytes
            {
                let len = CHUNK_BYTES.min(bytes - start);
                let result = read_chunk(start..start + len)
                    .and_then(|()| progress(done.fetch_add(len, Ordering::Relaxed) + len));
                if let Err(error) = result {
                    failure.get_or_init(|| error);
                }
            }
        };
        let threads = threads_for(bytes).min(bytes.div_ceil(CHUNK_BYTES).max(1));
        let help = || take_part(&mut |_| Ok(()));
        THREAD_POOL.run_beside(threads - 1, &help, || take_part(progress));
        failure.into_inner().map_or(Ok(()), Err)
    }
}
