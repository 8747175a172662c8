//! Telling PTX from the target's own assembly.

use super::{Statement, syntax};

const AMD_PREFIXES: [&str; 9] = [
    "v_", "s_", "ds_", "buffer_", "tbuffer_", "global_", "flat_", "scratch_", "image_",
];

/// Returns whether the statement is PTX, and not assembly for the CPU or, if `is_amd`, for an AMD
/// GPU. hipRTC aborts the process on PTX, so there anything that is not plainly AMD's counts.
pub(crate) fn is_ptx(statement: &Statement, is_amd: bool) -> bool {
    let template = &statement.template;
    let code = syntax::without_comments(template);
    if code.trim().is_empty() {
        let letters: &[char] = match is_amd {
            true => &['f', 'd', 'l', 'h', 'r'],
            false => &['f', 'd', 'l', 'h'],
        };
        let mut constraints = statement.operands.iter().map(|o| &o.constraint);
        return constraints.any(|constraint| constraint.ends_with(letters))
            // Not every assembler knows PTX's comments.
            || (statement.operands.is_empty() && code != *template);
    }
    // A block of PTX may open in one statement and close in another.
    if matches!(code.trim(), "{" | "}") {
        return true;
    }
    if is_amd {
        // A semicolon starts a comment in AMD's assembly, and ends an instruction in PTX.
        let lines = code.lines().filter_map(|line| line.split(';').next());
        let mut words = lines.filter_map(first_word);
        let is_amds = |word: &str| AMD_PREFIXES.iter().any(|start| word.starts_with(start));
        return match words.find(|word| !word.starts_with('.') || is_ptx_word(word)) {
            Some(word) => !is_amds(word),
            None => (code.split([';', '\n']).filter_map(first_word)).any(is_ptx_word),
        };
    }
    (code.split([';', '\n']).filter_map(first_word)).any(is_ptx_word)
}

/// Returns an instruction's opcode, guard or directive, after any braces and labels.
fn first_word(instruction: &str) -> Option<&str> {
    let mut words = instruction.split([' ', '\t', '\r', '{', '}']);
    words.find(|word| !word.is_empty() && !word.ends_with(':'))
}

/// Returns whether no instruction of x86 or Arm starts with the word.
fn is_ptx_word(word: &str) -> bool {
    match word.split_once('.') {
        _ if word.starts_with('@') => true,
        Some(("", rest)) => matches!(
            rest.split('.').next(),
            Some("reg" | "shared" | "param" | "pragma")
        ),
        Some(("b" | "bc" | "rex", _)) => false,
        Some((opcode, _)) => opcode.bytes().all(|c| c.is_ascii_alphanumeric()),
        None => matches!(word, "trap" | "brkpt" | "exit" | "bra" | "pmevent"),
    }
}
