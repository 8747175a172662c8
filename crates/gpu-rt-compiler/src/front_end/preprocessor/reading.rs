//! Reading the open files, and skipping what their conditionals leave out.

use std::path::PathBuf;

use gpu_rt_hal::Result;

use super::expansion::Context;
use super::includes::Origin;
use super::{Preprocessor, condition};
use crate::front_end::lexer::{Kind, Lexer, Place, Token};

/// A file that is being read.
pub(super) struct Frame<'a> {
    pub(super) lexer: Lexer<'a>,
    pub(super) origin: Origin,
    pub(super) identity: PathBuf,
    /// Whether it is one of our headers, of which only the directives count.
    pub(super) is_library: bool,
    conditionals: Vec<Conditional>,
    guard: Guard<'a>,
}

/// What keeps a file from being read twice.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Guard<'a> {
    /// Too little has been read to tell.
    Unknown,
    /// An `#ifndef` of this macro encloses all that has been read.
    Macro(&'a str),
    Once,
    None,
}

/// An `#if` whose `#endif` has not been reached.
struct Conditional {
    place: Place,
    /// Whether the current branch is the one that counts.
    is_taken: bool,
    /// Whether no later branch can be taken.
    is_decided: bool,
    has_else: bool,
    /// The index of its doubt, or of the enclosing conditional's.
    doubt: Option<usize>,
}

impl Frame<'_> {
    pub(super) fn is_skipping(&self) -> bool {
        self.conditionals.last().is_some_and(|last| !last.is_taken)
    }

    pub(super) fn doubt(&self) -> Option<usize> {
        self.conditionals.last()?.doubt
    }

    /// Notes something that a guard would have to enclose.
    pub(super) fn note_content(&mut self) {
        if self.conditionals.is_empty() {
            self.guard = Guard::None;
        }
    }
}

impl<'a> Preprocessor<'a, '_> {
    pub(super) fn open(&mut self, name: &str, text: &'a str, origin: Origin) -> &mut Frame<'a> {
        let place = Place {
            file: self.file_number(name),
            line: 1,
        };
        self.frames.push(Frame {
            lexer: Lexer::new(text, self.arena, place),
            origin,
            identity: PathBuf::new(),
            is_library: false,
            conditionals: Vec::new(),
            guard: Guard::Unknown,
        });
        self.frame()
    }

    /// Obeys directives up to the next token of code. Returns `None` once only `depth` files are open.
    pub(super) fn next_in_files(&mut self, depth: usize) -> Result<Option<Token<'a>>> {
        while self.frames.len() > depth {
            let frame = self.frame();
            let starts_line = frame.lexer.starts_line;
            match frame.lexer.next_in_line() {
                None if frame.lexer.next_line() => {}
                None => self.close()?,
                Some(hash) if starts_line && hash.text == "#" => {
                    if let Some(passed) = self.directive(hash)? {
                        return Ok(Some(passed));
                    }
                }
                Some(token) if frame.is_skipping() => self.doubt_skipped(token),
                Some(_) if frame.is_library => {}
                Some(token) => {
                    frame.note_content();
                    return Ok(Some(token));
                }
            }
        }
        Ok(None)
    }

    fn close(&mut self) -> Result<()> {
        let Some(frame) = self.frames.pop() else {
            return Ok(());
        };
        if let Some(place) = frame.lexer.unclosed {
            return Err(self.error(place, "this comment or raw string never ends"));
        }
        if let Some(open) = frame.conditionals.last() {
            return Err(self.error(open.place, "this conditional has no #endif"));
        }
        if let Some(guard @ Guard::Unknown) = self.guards.get_mut(&frame.identity) {
            *guard = frame.guard;
        }
        Ok(())
    }

    /// Handles `#if`, `#ifdef` and `#ifndef`.
    pub(super) fn open_conditional(&mut self, name: Token<'a>, line: &[Token<'a>]) -> Result<()> {
        let frame = self.frame();
        let guard = tested_guard(name.text, line).filter(|_| frame.guard == Guard::Unknown);
        frame.note_content();
        frame.guard = guard.map_or(frame.guard, Guard::Macro);
        let opened = Conditional {
            place: name.place,
            is_taken: false,
            is_decided: frame.is_skipping(),
            has_else: false,
            doubt: frame.doubt(),
        };
        // No other header defines a file's guard.
        self.start_branch(opened, name, line, guard.is_none())
    }

    /// Handles `#endif`, `#else`, and `#elif` in its three forms.
    pub(super) fn end_branch(&mut self, name: Token<'a>, line: &[Token<'a>]) -> Result<()> {
        let Some(open) = self.frame().conditionals.pop() else {
            return Err(self.error(name.place, format!("this #{} has no #if", name.text)));
        };
        if let Some(doubt) = open.doubt {
            self.output.doubts[doubt].last_line = name.place.line;
        }
        match name.text {
            "endif" => Ok(()),
            text if open.has_else => {
                Err(self.error(name.place, format!("this #{text} follows an #else")))
            }
            _ => {
                self.frame().note_content();
                self.start_branch(open, name, line, true)
            }
        }
    }

    fn start_branch(
        &mut self,
        mut open: Conditional,
        name: Token<'a>,
        line: &[Token<'a>],
        may_doubt: bool,
    ) -> Result<()> {
        open.has_else = name.text == "else";
        open.is_taken = !open.is_decided && open.has_else;
        if !open.is_decided && !open.has_else {
            self.read_library_macros()?;
            self.doubting.undefined = None;
            open.is_taken = self.holds(name, line)?;
            if may_doubt && !self.is_in_library() {
                open.doubt = open.doubt.or(self.doubt_condition(name.place));
            }
        }
        open.is_decided |= open.is_taken;
        self.frame().conditionals.push(open);
        Ok(())
    }

    /// Evaluates the operand of the directive `name`.
    fn holds(&mut self, name: Token<'a>, line: &[Token<'a>]) -> Result<bool> {
        match (name.text, line.first()) {
            ("if" | "elif", _) => {
                let line = self.expanded(line, Context::Condition)?;
                let wrong = |why| {
                    self.error(
                        name.place,
                        format!("this condition cannot be evaluated: {why}"),
                    )
                };
                condition::evaluate(&line).map_err(wrong)
            }
            (test, Some(&word)) if word.kind == Kind::Word => {
                Ok(self.is_defined(word) == test.ends_with("ifdef"))
            }
            (test, _) => Err(self.error(name.place, format!("#{test} needs a name"))),
        }
    }
}

/// Returns the `X` of `#ifndef X` or `#if !defined(X)`.
fn tested_guard<'a>(directive: &str, line: &[Token<'a>]) -> Option<&'a str> {
    let words = Vec::from_iter(line.iter().take(6).map(|token| token.text));
    match (directive, &words[..]) {
        ("ifndef", &[name])
        | ("if", &["!", "defined", name] | &["!", "defined", "(", name, ")"]) => Some(name),
        _ => None,
    }
}
