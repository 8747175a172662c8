//! Times loading a file into device memory, from the page cache and from the disk.

use std::cell::RefCell;
use std::fs::File;
use std::io::Write;

use gpu_rt::Buffer;
use memmap2::Mmap;
use rayon::prelude::*;

use crate::apis::{Apis, are_equal};
use crate::measure::{Unit, compare, seconds, verify};
use crate::{MIB, Result};

/// How much each thread of a plain reader reads at a time.
const PIECE: usize = 2 * MIB;

/// A file of `data`, and device memory to load it into.
struct Loads<'a> {
    apis: &'a Apis,
    data: &'a [u8],
    file: tempfile::NamedTempFile,
    ours: RefCell<Buffer<u8>>,
}

impl Loads<'_> {
    /// Times `load`, and the wait for it. The target is cleared first, and checked afterwards.
    fn timed(&self, load: impl FnOnce(&File, &mut Buffer<u8>) -> Result<()>) -> Result<f64> {
        let (stream, ours) = (&self.apis.stream, &mut *self.ours.borrow_mut());
        stream.fill(&mut *ours, 0)?;
        stream.synchronize()?;
        let (time, ()) = seconds(|| {
            load(self.file.as_file(), ours)?;
            Ok(stream.synchronize()?)
        })?;
        verify(stream.download(&*ours)? == self.data, "a loaded file").map(|()| time)
    }

    /// Loads the file in ranges of `bytes`.
    fn by_gpu_rt(&self, bytes: usize) -> Result<f64> {
        self.timed(|file, ours| {
            (0..ours.len()).step_by(bytes).try_for_each(|start| {
                let range = ours.slice_mut(start..start + bytes)?;
                Ok((self.apis.stream).copy_from_file(file, start as u64, range)?)
            })
        })
    }

    /// Maps the file and copies it in ranges of `bytes`, as a C program would.
    fn by_c(&self, bytes: usize) -> Result<f64> {
        let (_, c, c_stream, _) = self.apis.streams();
        self.timed(|file, ours| {
            // SAFETY: nothing changes the file.
            let mapping = unsafe { Mmap::map(file)? };
            for (start, range) in (0..).step_by(bytes).zip(mapping.chunks(bytes)) {
                // SAFETY: the idle buffer is as long as the file, and the copy is waited for.
                unsafe { c.upload(c_stream, range, ours.address() + start)? };
            }
            c.synchronize(c_stream)
        })
    }

    fn by_mapping(&self) -> Result<f64> {
        self.timed(|file, ours| {
            // SAFETY: nothing changes the file.
            let mapping = unsafe { Mmap::map(file)? };
            Ok(self.apis.stream.copy(&mapping[..], ours)?)
        })
    }

    fn upload_pinned(&self, pinned: &[u8]) -> Result<f64> {
        let (_, c, c_stream, _) = self.apis.streams();
        self.timed(|_, ours| {
            // SAFETY: the idle buffer is as long as `pinned`, and the copy is waited for.
            unsafe { c.upload(c_stream, pinned, ours.address())? };
            c.synchronize(c_stream)
        })
    }

    /// Reads `file` into host memory on every core, and uploads nothing.
    fn read_alone(&self, file: &File, to: &mut [u8]) -> Result<f64> {
        to.par_chunks_mut(PIECE).for_each(|piece| piece.fill(0));
        let (time, ()) = seconds(|| {
            let pieces = to.par_chunks_mut(PIECE).enumerate();
            pieces.try_for_each(|(index, piece)| read_at(file, piece, index * PIECE))
        })?;
        verify(are_equal(to, self.data), "a file that was read").map(|()| time)
    }
}

fn read_at(file: &File, to: &mut [u8], offset: usize) -> Result<()> {
    #[cfg(unix)]
    let bytes = std::os::unix::fs::FileExt::read_at(file, to, offset as u64)?;
    #[cfg(windows)]
    let bytes = std::os::windows::fs::FileExt::seek_read(file, to, offset as u64)?;
    verify(bytes == to.len(), "the length of a read")
}

/// `pinned` must be twice as long as `data`, and aligned to a page.
pub fn run(apis: &Apis, data: &[u8], pinned: &mut [u8]) -> Result<()> {
    let (bytes, mut file) = (data.len(), tempfile::NamedTempFile::new()?);
    file.write_all(data)?;
    file.as_file().sync_all()?;
    let ours = RefCell::new(apis.stream.zeroed(bytes)?);
    let loads = Loads {
        apis,
        data,
        file,
        ours,
    };
    let (source, room) = pinned.split_at_mut(bytes);
    source.copy_from_slice(data);

    let [ours, mapped, c, reads, link] = compare(
        &format!("A file of {} MiB, from the page cache", bytes / MIB),
        Unit::Rate(bytes),
        7,
        [
            ("gpu-rt", &mut || loads.by_gpu_rt(bytes)),
            ("gpu-rt, mapped", &mut || loads.by_mapping()),
            ("C, mapped", &mut || loads.by_c(bytes)),
            ("reads alone", &mut || {
                loads.read_alone(loads.file.as_file(), room)
            }),
            ("C, pinned", &mut || loads.upload_pinned(source)),
        ],
    )?;
    ours.speed_over(&link, 0.8);
    for other in [mapped, c, reads] {
        ours.speed_over(&other, None);
    }
    for range in [64 << 10, 16 * MIB] {
        let [ours, c] = compare(
            &format!("The same file, in ranges of {} KiB", range >> 10),
            Unit::Rate(bytes),
            3,
            [
                ("gpu-rt", &mut || loads.by_gpu_rt(range)),
                ("C, mapped", &mut || loads.by_c(range)),
            ],
        )?;
        ours.speed_over(&c, None);
    }
    cold(&loads, room)
}

/// Compares a load with the disk's own rate, which is that of reads that bypass the page cache.
#[cfg(target_os = "linux")]
fn cold(loads: &Loads<'_>, room: &mut [u8]) -> Result<()> {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;

    let (file, bytes) = (loads.file.as_file(), loads.data.len());
    // Drops the file from the page cache, and returns whether all of it has left.
    let evict = || -> Result<bool> {
        // No system has pages smaller than 4 KiB.
        let mut pages = vec![0_u8; bytes.div_ceil(4096)];
        // SAFETY: the file is open and unchanging, and `pages` has a byte for each mapped page.
        let status = unsafe {
            libc::posix_fadvise(file.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED);
            libc::mincore(Mmap::map(file)?.as_ptr() as _, bytes, pages.as_mut_ptr())
        };
        Ok(status == 0 && pages.iter().all(|page| page & 1 == 0))
    };
    let direct = (File::options().read(true).custom_flags(libc::O_DIRECT)).open(loads.file.path());
    let (Ok(direct), true) = (direct, evict()?) else {
        println!("A file from the disk: skipped, since the temporary folder is not on a disk");
        return Ok(());
    };
    let evicted = || verify(evict()?, "the page cache");
    let [ours, c, disk] = compare(
        "The same file, from the disk",
        Unit::Rate(bytes),
        3,
        [
            ("gpu-rt", &mut || {
                evicted().and_then(|()| loads.by_gpu_rt(bytes))
            }),
            ("C, mapped", &mut || {
                evicted().and_then(|()| loads.by_c(bytes))
            }),
            ("direct reads alone", &mut || {
                loads.read_alone(&direct, room)
            }),
        ],
    )?;
    // A disk's rate varies by about a tenth from one round to the next.
    ours.speed_over(&disk, 0.9);
    ours.speed_over(&c, None);
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn cold(_: &Loads<'_>, _: &mut [u8]) -> Result<()> {
    println!("A file from the disk: skipped, since it needs Linux");
    Ok(())
}
