//! Choosing the entries of a precompiled file that a target can run.

use std::cmp::Reverse;
use std::fmt::Display;

use gpu_rt_hal::{BackendKind, CompileTarget, Error, ErrorKind, Result, image};

use super::format::{self, Entry};
use crate::target::{self, Fit, backend_of};

/// Decodes a precompiled file, and returns the best entry for the target, then the other usable
/// entries from better to worse.
///
/// If no entry is usable, the error says why, and calls the device `device_name`.
pub fn entries_for(
    file: &[u8],
    target: &CompileTarget,
    device_name: impl Display,
) -> Result<(Entry, Vec<Entry>)> {
    let (mut usable, unusable): (Vec<Entry>, Vec<Entry>) =
        (format::decode(file)?.into_iter()).partition(|entry| fit(target, entry).is_some());
    if usable.is_empty() {
        return Err(no_usable_entry(target, &unusable, device_name));
    }
    usable.sort_by_key(|entry| Reverse(fit(target, entry)));
    Ok((usable.remove(0), usable))
}

impl Entry {
    /// Checks that GPU code is not truncated, and is for the vendor that the entry's target names.
    pub fn check_code(&self) -> Result<()> {
        let backend = backend_of(&self.target)?;
        if backend != BackendKind::Cpu && image::identify(&self.code)? != backend {
            return Err(image::invalid(format!("it is not {backend} code")));
        }
        Ok(())
    }
}

fn fit(target: &CompileTarget, entry: &Entry) -> Option<Fit> {
    match target {
        CompileTarget::Cpu(_) => {
            (entry.target == "cpu" && incompatibility(target, entry).is_none()).then(Fit::default)
        }
        _ => target::fit(&entry.target, target.name()),
    }
}

/// Says why a CPU target cannot run the entry's CPU code, if it cannot.
fn incompatibility(target: &CompileTarget, entry: &Entry) -> Option<String> {
    let CompileTarget::Cpu(cpu) = target else {
        return None;
    };
    (entry.platform.as_ref()?).incompatibility(cpu.wavefront_size, cpu.is_checked)
}

fn no_usable_entry(target: &CompileTarget, entries: &[Entry], device: impl Display) -> Error {
    let targets: Vec<&str> = entries.iter().map(|entry| &entry.target[..]).collect();
    let needed = target.name();
    let why = match entries
        .iter()
        .find_map(|entry| incompatibility(target, entry))
    {
        Some(incompatibility) => format!("but its cpu code {incompatibility}"),
        None => format!("and {device} needs {needed}; compile the source for that target too"),
    };
    let message = format!(
        "the precompiled file has code for [{}], {why}",
        targets.join(", ")
    );
    Error::new(ErrorKind::InvalidImage, message)
}
