//! Replacing inline PTX by C++, for HIP and the CPU.

use std::ops::Range;

use super::code::Code;
use super::edits::Edits;
use super::lexer::{Kind, unquoted};
use crate::inline_ptx::{self, Operand, Statement};

/// An `asm` statement that was replaced.
pub(super) struct Replaced {
    /// Its first token.
    pub(super) at: usize,
    /// The instruction that has no translation, if it has one.
    pub(super) unsupported: Option<String>,
}

/// Returns the function that is called in place of an unsupported statement. It is never defined.
/// So the statement is an error, from the linker, only if a kernel really has it: not if it is in
/// an unused overload or template.
pub(super) fn stand_in(at: usize) -> String {
    format!("gpu_rt_unsupported_ptx_{at}_")
}

/// Replaces the PTX in a declaration.
pub(super) fn replace_in(
    code: &Code<'_>,
    edits: &mut Edits<'_, '_>,
    range: Range<usize>,
    is_amd: bool,
) -> Vec<Replaced> {
    let mut replaced = Vec::new();
    for at in range.clone() {
        // After a name, `asm` gives a variable its symbol.
        if !matches!(code.text(at), "asm" | "__asm" | "__asm__")
            || code.is_name(at.wrapping_sub(1))
            || edits.is_removed(at)
        {
            continue;
        }
        let mut next = (at + 1..range.end).take(4);
        let first_other = next.find(|&at| code.tokens[at].kind != Kind::Word);
        let Some(open) = first_other.filter(|&open| code.text(open) == "(") else {
            continue;
        };
        let translation = match parse(code, edits, open) {
            // So it does after a function's parameters.
            Some(statement)
                if code.previous(at) == ")"
                    && open == at + 1
                    && statement.is_basic
                    && !statement.template.is_empty()
                    && statement.template.chars().all(crate::text::is_word) =>
            {
                continue;
            }
            Some(statement) if !inline_ptx::is_ptx(&statement, is_amd) => continue,
            Some(statement) => inline_ptx::translate(&statement),
            None if is_amd => Err("of this form".into()),
            None => continue,
        };
        let end = code.after(open) + usize::from(code.text(code.after(open)) == ";");
        edits.replace(
            at..end,
            translation
                .clone()
                .unwrap_or_else(|_| format!("{}();", stand_in(at))),
        );
        replaced.push(Replaced {
            at,
            unsupported: translation.err(),
        });
    }
    replaced
}

/// Parses `("template" : outputs : inputs : clobbers)`.
fn parse(code: &Code<'_>, edits: &Edits<'_, '_>, open: usize) -> Option<Statement> {
    let (mut at, end) = (open + 1, code.inside(open).end);
    let strings = |at: &mut usize| {
        let start = *at;
        *at = (start..end).find(|&at| !code.is_literal(at)).unwrap_or(end);
        (*at > start).then(|| String::from_iter((start..*at).map(|at| unquoted(code.text(at)))))
    };
    let template = strings(&mut at)?;
    let mut statement = Statement {
        template,
        operands: Vec::new(),
        is_basic: at == end,
    };
    let (mut colons, mut names) = (0, Vec::new());
    while at < end && colons < 3 {
        match code.text(at) {
            ":" | "::" => (colons, at) = (colons + code.text(at).len(), at + 1),
            "," => at += 1,
            "[" => {
                names.push((code.text(at + 1), statement.operands.len()));
                at = code.after(at);
            }
            _ => {
                let constraint = strings(&mut at).filter(|_| code.text(at) == "(")?;
                statement.operands.push(Operand {
                    constraint,
                    expression: edits.text_of(code.inside(at)),
                });
                at = code.after(at);
            }
        }
    }
    // No compiler takes more operands than this.
    for (name, number) in names.into_iter().take(256) {
        statement.template = statement
            .template
            .replace(&format!("%[{name}]"), &format!("%{number}"));
    }
    Some(statement)
}
