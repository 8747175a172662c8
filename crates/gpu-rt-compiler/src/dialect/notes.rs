//! Compile errors, with notes that explain what was left out or is not portable.

use gpu_rt_hal::{Error, ErrorKind};

use super::headers::Headers;
use crate::unit::Unsupported;
use crate::{Unit, symbol, text};

const AMD_BUILT_INS: [&str; 3] = ["__builtin_amdgcn", "__ockl_", "__ocml_"];

/// Returns the error for a unit that a compiler refused: the compiler's log, and any notes.
pub(crate) fn compile_error(unit: &Unit, headers: &Headers, compiler: &str, log: &str) -> Error {
    let reached = unit
        .unsupported
        .iter()
        .filter(|ptx| log.contains(&ptx.stand_in));
    let errors = reached.map(|Unsupported { place, instruction, .. }| {
        format!(
            "{place}: error: the inline PTX `{instruction}` runs only on CUDA. Give it a portable branch, under `#ifndef GPU_RT_CUDA`"
        )
    });
    let mut log = match Vec::from_iter(errors).join("\n") {
        errors if errors.is_empty() => symbol::demangled_in(log.trim_end()),
        errors => errors,
    };
    let applies = |trigger: &str| trigger.is_empty() || text::has_word(&log, trigger);
    let mut notes = Vec::from_iter(
        unit.notes
            .iter()
            .filter(|note| applies(&note.trigger))
            .map(|note| note.text.clone()),
    );
    if !headers.unavailable.is_empty() {
        let names = headers.unavailable.join(", ");
        notes.push(format!(
            "these included headers were not found, or are only for host code: {names}"
        ));
    }
    if AMD_BUILT_INS.iter().any(|start| log.contains(start)) {
        notes
            .push("AMD's built-in functions exist only on HIP, where GPU_RT_HIP is defined".into());
    }
    log.extend(notes.iter().flat_map(|note| ["\nnote: ", note]));
    Error::new(
        ErrorKind::Compile,
        format!("{compiler} cannot compile {}:\n{log}", unit.name),
    )
}
