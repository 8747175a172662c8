//! Stack traces of a module's threads, and the source lines that they point to.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use gpu_rt_compiler::GENERATED;

use crate::abi::Frames;

const DEPTH: usize = 12;

/// A thread's return addresses, innermost first, padded with zeros.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Trace([usize; DEPTH]);

/// Returns a thread's return addresses, innermost first.
///
/// # Safety
///
/// Both ends of `frames` must be zero, or lie on one stack that does not change while the iterator
/// is used.
pub(crate) unsafe fn return_addresses(frames: Frames) -> impl Iterator<Item = usize> {
    let (mut frame, mut least) = (frames.innermost, frames.innermost);
    std::iter::from_fn(move || {
        // The kernel may have overwritten the chain, so no link of it is trusted.
        if !(least..frames.outermost).contains(&frame) || frame % align_of::<usize>() != 0 {
            return None;
        }
        // SAFETY: `frame` is aligned and lies between the two ends, so both words are on that
        // stack. They are the caller's frame pointer and the return address.
        let [outer, address] = unsafe { *(frame as *const [usize; 2]) };
        (least, frame) = (frame + 1, outer);
        Some(address)
    })
}

impl Trace {
    /// Records a thread's trace.
    ///
    /// # Safety
    ///
    /// Both ends of `frames` must be zero, or lie on one live stack.
    pub(crate) unsafe fn of(frames: Frames) -> Self {
        let mut trace = Self::default();
        // SAFETY: the frames are on a live stack, and the iterator is used up before their thread
        // runs again.
        for (slot, address) in trace.0.iter_mut().zip(unsafe { return_addresses(frames) }) {
            *slot = address;
        }
        trace
    }

    /// Formats the trace as lines of the user's source, given the module's image and load address.
    pub(crate) fn describe(&self, image: &[u8], base: usize) -> String {
        // A return address follows its call, so one byte back is within the call.
        let offsets: Vec<usize> = self
            .0
            .iter()
            .filter_map(|address| address.checked_sub(base + 1))
            .collect();
        if offsets.is_empty() {
            return String::new();
        }
        match look_up(image, &offsets) {
            Ok(found) => {
                let mut lines: Vec<&str> = found.lines().filter_map(users_line).collect();
                lines.dedup();
                match &lines[..] {
                    [] => String::new(),
                    lines => format!(", at {}", lines.join(", called from ")),
                }
            }
            Err(cause) => {
                format!(" (the line is unknown, since binutils' addr2line did not run: {cause})")
            }
        }
    }
}

/// Runs `addr2line` on offsets in an image, and returns its output.
fn look_up(image: &[u8], offsets: &[usize]) -> std::io::Result<String> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(image)?;
    let output = gpu_rt_compiler::cpu::subprocess::output(
        Command::new("addr2line")
            .args(["-i", "-e"])
            .arg(file.path())
            .args(offsets.iter().map(|offset| format!("{offset:#x}"))),
    )?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Returns `file:line` from a line of `addr2line`'s output, unless it is in our headers or the
/// system's.
///
/// The folder is left out, since for source given as a string it is wherever the compiler happened
/// to run.
fn users_line(found: &str) -> Option<&str> {
    let place = found.split(" (discriminator").next()?;
    let is_users = !["gpu_rt/", "include/c++/", GENERATED, "??"]
        .iter()
        .any(|mark| place.contains(mark));
    let has_line = place.ends_with(|last: char| last.is_ascii_digit());
    Path::new(place)
        .file_name()?
        .to_str()
        .filter(|_| is_users && has_line)
}
