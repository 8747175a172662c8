//! Encodes a file of any size as Base64, in chunks, through two small sets of buffers.
//!
//! Shows pinned memory and overlapping work on three streams: one uploads, one encodes and one
//! downloads. While the device works on one chunk, the host writes out the previous chunk and reads
//! the next.
//!
//! The program records no events. gpu-rt orders work across streams by the buffers that each call
//! reads and writes.

use std::error::Error;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use gpu_rt::{Buffer, Device, Launch, PinnedBuffer};
use gpu_rt_examples::command_line;
use lexopt::prelude::*;
use tempfile::NamedTempFile;

const GENERATED_BYTES: usize = 50_000_000;

const HELP: &str = "\
Encodes a file as Base64. Set GPU_RT_DEVICE to choose the device, such as cuda:1 or cpu.

Usage: pipeline [FILE] [--out FILE] [--chunk KIB] [--check]

  FILE         Any file. Without one, 50 MB of noise is encoded and the result is checked
  --out FILE   A new file for the result. Without one, the result is dropped
  --chunk KIB  How much of the input each of the two sets of buffers holds [default: 3072]
  --check      Compare the result with the host's own encoder, which takes most of the time";

struct Arguments {
    input: Option<PathBuf>,
    out: Option<PathBuf>,
    chunk: u32,
    check: bool,
}

fn parse(parser: &mut lexopt::Parser) -> Result<Arguments, lexopt::Error> {
    let mut arguments = Arguments {
        input: None,
        out: None,
        chunk: 3072,
        check: false,
    };
    while let Some(argument) = parser.next()? {
        match argument {
            Value(path) if arguments.input.is_none() => arguments.input = Some(path.into()),
            Long("out") => arguments.out = Some(parser.value()?.into()),
            Long("chunk") => arguments.chunk = parser.value()?.parse::<NonZeroU32>()?.get(),
            Long("check") => arguments.check = true,
            _ => return Err(argument.unexpected()),
        }
    }
    Ok(arguments)
}

/// The buffers that one chunk passes through, in order: pinned input, device input, device output
/// and pinned output.
struct Slot {
    read: PinnedBuffer<u8>,
    bytes: Buffer<u8>,
    letters: Buffer<[u8; 4]>,
    to_write: PinnedBuffer<[u8; 4]>,
    /// The number of input bytes in the chunk, or 0 if the slot is empty.
    len: usize,
}

pub(crate) fn main() -> ExitCode {
    command_line::run(HELP, parse, run)
}

/// Returns a temporary file of random bytes.
fn noise() -> io::Result<File> {
    let (mut file, mut bytes) = (tempfile::tempfile()?, vec![0; GENERATED_BYTES]);
    fastrand::fill(&mut bytes);
    file.write_all(&bytes)?;
    file.rewind().map(|()| file)
}

/// Creates a temporary file beside `out`, or fails if `out` exists. The file is renamed to `out`
/// once it is complete, so a failed run leaves no partial result.
fn draft_for(out: &Path) -> io::Result<NamedTempFile> {
    if out.exists() {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    tempfile::Builder::new().make_in(out.parent().unwrap_or(out), |path| File::create_new(path))
}

/// Reads until `buffer` is full or the input ends, and returns the number of bytes read.
fn read_chunk(input: &mut File, buffer: &mut [u8]) -> io::Result<usize> {
    let mut len = 0;
    while len < buffer.len() {
        match input.read(&mut buffer[len..]) {
            Ok(0) => break,
            Ok(more) => len += more,
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok(len)
}

fn run(arguments: &Arguments) -> Result<(), Box<dyn Error>> {
    let name = |path: &Option<PathBuf>| {
        path.as_ref()
            .map_or("a temporary file".into(), |path| path.display().to_string())
    };
    let unreadable = |cause| format!("cannot read {}: {cause}", name(&arguments.input));
    let unwritable = |cause| format!("cannot write {}: {cause}", name(&arguments.out));
    let mut input = arguments
        .input
        .as_ref()
        .map_or_else(noise, File::open)
        .map_err(unreadable)?;
    let should_check = arguments.check || arguments.input.is_none();

    let device = Device::any()?;
    let (up, compute, down) = (device.stream()?, device.stream()?, device.stream()?);
    let encode = device
        .compile(include_str!("kernels.cu"))?
        .kernel::<(*const u8, usize, *mut [u8; 4])>("encode")?;
    println!("device: {device} ({})", device.name());

    let groups = arguments.chunk as usize * 1024 / 3;
    let slot = || -> gpu_rt::Result<Slot> {
        Ok(Slot {
            read: device.zeroed_pinned(3 * groups)?,
            bytes: up.zeroed(3 * groups)?,
            letters: compute.zeroed(groups)?,
            to_write: device.zeroed_pinned(groups)?,
            len: 0,
        })
    };
    let mut slots = [slot()?, slot()?];
    let mut out = arguments
        .out
        .as_deref()
        .map(draft_for)
        .transpose()
        .map_err(unwritable)?;

    let (began, mut total, mut chunks, mut has_ended) = (Instant::now(), 0, 0, false);
    for turn in [0, 1].into_iter().cycle() {
        // Write out the chunk that this slot holds. `read` waits for that chunk's download, while
        // the other slot's chunk keeps running.
        let slot = &mut slots[turn];
        let done = slot.to_write.read()?;
        let text = done[..slot.len.div_ceil(3)].as_flattened();
        if should_check
            && text
                != BASE64_STANDARD
                    .encode(&slot.read.read()?[..slot.len])
                    .as_bytes()
        {
            return Err("the result differs from the host's encoder".into());
        }
        out.as_mut()
            .map_or(Ok(()), |out| out.write_all(text))
            .map_err(unwritable)?;
        drop(done);

        // Refill the slot, and queue its upload, kernel and download.
        slot.len = if has_ended {
            0
        } else {
            read_chunk(&mut input, &mut slot.read.write()?).map_err(unreadable)?
        };
        let (len, used) = (slot.len, slot.len.div_ceil(3));
        up.copy(slot.read.slice(..len)?, slot.bytes.slice_mut(..len)?)?;
        // SAFETY: the kernel reads `len` bytes and writes `used` elements. The buffers have room
        // for a whole chunk, and `len` is at most that.
        unsafe {
            compute.launch(
                &encode,
                Launch::over(used),
                (&slot.bytes, len, &mut slot.letters),
            )?
        };
        down.copy(
            slot.letters.slice(..used)?,
            slot.to_write.slice_mut(..used)?,
        )?;

        (total, chunks, has_ended) = (
            total + len as u64,
            chunks + u64::from(len > 0),
            len < 3 * groups,
        );
        if slots.iter().all(|slot| slot.len == 0) {
            break;
        }
    }
    if let Some((draft, path)) = out.zip(arguments.out.as_ref()) {
        draft
            .persist_noclobber(path)
            .map_err(|failure| unwritable(failure.error))?;
    }
    let (time, size) = (began.elapsed(), 3 * groups);
    let rate = total as f64 / time.as_secs_f64() / 1e6;
    println!("{total} bytes in {chunks} chunks of up to {size}: {time:.1?}, {rate:.0} MB/s");
    if should_check {
        println!("the result matches the host's encoder");
    }
    Ok(())
}
