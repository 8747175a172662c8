//! Printing that never panics, and the command's error type.

use std::io::{self, Write};
use std::process::ExitCode;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    WrongArguments(String),
    #[error("{}", message_of(.0))]
    Gpu(#[from] gpu_rt::Error),
    #[error("cannot write JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("cannot write to standard output: {0}")]
    Output(#[source] io::Error),
}

pub type Outcome = Result<(), Failure>;

impl Failure {
    /// Prints the failure, and returns the exit status for it.
    pub fn report(self) -> ExitCode {
        print_error(&format!("error: {self}"));
        ExitCode::from(match self {
            Self::WrongArguments(_) => 2,
            _ => 1,
        })
    }
}

/// Returns an error's message without the name of the Rust function, which the command's user did
/// not call.
pub fn message_of(error: &gpu_rt::Error) -> String {
    let (message, call) = (error.to_string(), format!("{}: ", error.operation()));
    message.strip_prefix(&call).unwrap_or(&message).to_owned()
}

pub fn print(text: &str) -> Outcome {
    let mut out = io::stdout().lock();
    (writeln!(out, "{}", text.trim_end()).and_then(|()| out.flush())).map_err(Failure::Output)
}

pub fn print_error(text: &str) {
    // A failure to write to standard error cannot be reported.
    let _ = writeln!(io::stderr(), "{}", text.trim_end());
}

/// Formats a number of bytes, such as "1.5 MiB".
pub fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / f64::from(1 << shift)),
        None => count(bytes as usize, "byte", "bytes"),
    }
}

/// Formats a number with its singular or plural noun.
pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}
