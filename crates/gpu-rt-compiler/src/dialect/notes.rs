//! Compile errors, with notes that explain which construct is not portable.

use gpu_rt_hal::{Error, ErrorKind};

use crate::Job;

/// Pairs of trigger phrases and a note. The note is added if the compiler's log has any of the
/// phrases.
const NOTES: [(&[&str], &str); 5] = [
    (
        &[
            "Assembler messages",
            "<inline asm>",
            "inline assembly",
            "in 'asm'",
            "in ‘asm’",
            "invalid 'asm'",
            "invalid ‘asm’",
            "input constraint",
            "output constraint",
            "output operand",
            "for constraint",
        ],
        "inline PTX (`asm`) runs only on CUDA. Give it a portable branch, under `#ifndef GPU_RT_CUDA`",
    ),
    (
        &["wmma"],
        "tensor-core intrinsics (nvcuda::wmma) run only on CUDA, with the toolkit's headers",
    ),
    (
        &["__builtin_amdgcn", "__ockl_", "__ocml_"],
        "AMD's built-in functions exist only on HIP, where GPU_RT_HIP is defined",
    ),
    (
        &[
            "<cub/",
            "\"cub/",
            "<thrust/",
            "\"thrust/",
            " cub/",
            " thrust/",
        ],
        "CUB and Thrust exist only on CUDA, with the toolkit's headers",
    ),
    (
        &["<<<"],
        "a `<<<...>>>` launch is host code, which could not be left out here. Keep it under `#ifndef __CUDACC_RTC__`, and launch from Rust",
    ),
];

/// Returns the error for a job that a compiler refused: the compiler's log, and any notes.
pub(crate) fn compile_error(job: &Job, compiler: &str, log: &str) -> Error {
    let (name, notes) = (&job.name, notes_on(job, log));
    let message = format!(
        "{compiler} cannot compile {name}:\n{}{notes}",
        log.trim_end()
    );
    Error::new(ErrorKind::Compile, message)
}

fn notes_on(job: &Job, log: &str) -> String {
    // g++ does not quote source that is not a file, so the lines that it cites are searched too.
    let cited = log.lines().filter_map(|line| {
        let number = line
            .strip_prefix(&job.name)?
            .split(':')
            .nth(1)?
            .parse::<usize>()
            .ok()?;
        job.text.lines().nth(number.checked_sub(1)?)
    });
    let log = cited.fold(log.to_owned(), |log, line| log + line);
    let applicable = NOTES
        .iter()
        .filter(|(phrases, _)| phrases.iter().any(|phrase| log.contains(phrase)));
    applicable
        .flat_map(|(_, note)| ["\nnote: ", note])
        .collect()
}
