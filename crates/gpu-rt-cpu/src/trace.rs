//! Where a thread of a checked module is: its return addresses, and their source lines.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use gpu_rt_compiler::GENERATED;

use super::abi::Frames;

const DEPTH: usize = 12;

/// From the innermost call outwards, and then zeros.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Trace([usize; DEPTH]);

/// From the innermost call outwards.
///
/// # Safety
///
/// Both ends are zero, or lie on one stack, which stays as it is while the result is used.
pub(super) unsafe fn return_addresses(frames: Frames) -> impl Iterator<Item = usize> {
    let (mut frame, mut least) = (frames.innermost, frames.innermost);
    std::iter::from_fn(move || {
        // The kernel may have overwritten the chain, so no link of it is trusted.
        if !(least..frames.outermost).contains(&frame) || frame % align_of::<usize>() != 0 {
            return None;
        }
        // SAFETY: the two words are on that stack. They are the caller's frame, and where it goes on.
        let [outer, address] = unsafe { *(frame as *const [usize; 2]) };
        (least, frame) = (frame + 1, outer);
        Some(address)
    })
}

impl Trace {
    /// # Safety
    ///
    /// Both ends are zero, or lie on one live stack.
    pub(super) unsafe fn of(frames: Frames) -> Self {
        let mut trace = Self::default();
        // SAFETY: the caller vouches for the frames.
        for (own, address) in trace.0.iter_mut().zip(unsafe { return_addresses(frames) }) {
            *own = address;
        }
        trace
    }

    /// Says where in the user's own code it is, given its module's image and where that is loaded.
    pub(super) fn describe(&self, image: &[u8], base: usize) -> String {
        // One byte back is within the call.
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

/// The file's name and the line, unless that is in our code or the system's.
///
/// The folder is left out: for source that is no file, it is wherever the compiler happened to run.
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
