//! Translating inline PTX to C++, for HIP and the CPU.
//!
//! `syntax` parses a statement's template, `table` finds each instruction in `instructions.txt`,
//! and `writer` fills in that row's C++. The C++ calls the functions of [`HEADER`].

#[cfg(any(test, fuzzing))]
mod fuzz;
mod literal;
mod recognition;
mod registers;
mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod writer;

#[cfg(any(test, fuzzing))]
pub(crate) use fuzz::check;
pub(crate) use recognition::is_ptx;

/// The header that a translated statement needs.
pub(crate) const HEADER: &str = "gpu_rt/ptx/ptx.h";

/// An operand of an `asm` statement.
pub(crate) struct Operand {
    /// Such as `=r`, `+f`, `l` or `n`.
    pub(crate) constraint: String,
    /// C++ text, on one line.
    pub(crate) expression: String,
}

/// An `asm` statement.
pub(crate) struct Statement {
    /// The string literals, joined and unescaped. It still has `%0` and `%%`.
    pub(crate) template: String,
    /// The outputs, then the inputs.
    pub(crate) operands: Vec<Operand>,
    /// Whether the statement has no colon, so that `%` is not an escape.
    pub(crate) is_basic: bool,
}

/// Returns a C++ compound statement, on one line, that does what the PTX does.
///
/// An error names the instruction or construct that is not supported. It is short, and can go in a
/// string literal without escapes.
pub(crate) fn translate(statement: &Statement) -> Result<String, String> {
    writer::write(statement).map_err(|construct| {
        let is_plain = |c: &char| matches!(c, ' '..='~') && !matches!(c, '"' | '\\' | '?');
        construct.chars().filter(is_plain).take(200).collect()
    })
}
