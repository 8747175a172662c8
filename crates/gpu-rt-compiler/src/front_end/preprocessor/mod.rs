//! The preprocessor. It reads the user's own files, and gives their tokens with all of the user's
//! macros expanded.

mod built_in;
pub(super) mod condition;
mod directives;
mod doubts;
mod expansion;
mod includes;
mod macros;
mod reading;
mod substitution;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt::Display;
use std::mem::take;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use bumpalo::Bump;
use gpu_rt_hal::{Error, Result};

use super::error_at;
use super::files::Snapshot;
use super::lexer::{Kind, Place, Token, spelling, tokens_of};
use super::predefined::Predefined;
use crate::Job;
use crate::dialect::headers::Target;
use directives::Saved;
use doubts::{Doubt, Doubting};
use expansion::Context;
pub(super) use includes::Noted;
use includes::Origin;
use macros::Macro;
use reading::{Frame, Guard};

/// A macro whose value has more bytes than this, or is more aliases away, configures no header.
const MAX_SETTING: usize = 256;
const MAX_ALIASES: usize = 16;

pub(super) struct Preprocessor<'a, 'j> {
    job: &'a Job,
    target: Target<'a>,
    arena: &'a Bump,
    snapshot: &'j mut Snapshot,
    predefined: &'j Predefined<'j>,
    frames: Vec<Frame<'a>>,
    macros: HashMap<&'a str, Rc<Macro<'a>>>,
    /// The names of `#undef`, which hides the compiler's own macros too.
    removed: HashSet<&'a str>,
    pushed: HashMap<&'a str, Vec<Saved<'a>>>,
    /// The job's in-memory headers.
    headers: HashMap<PathBuf, &'a Arc<str>>,
    /// The guard of each of the user's files that has been opened.
    guards: HashMap<PathBuf, Guard<'a>>,
    /// The noted headers whose macros have not been read, since no condition has needed them.
    unread: Vec<Noted>,
    library_headers: HashSet<String>,
    noted_names: HashSet<String>,
    file_numbers: HashMap<String, u32>,
    /// The macros that were defined since a header was last noted.
    new_macros: Vec<&'a str>,
    doubting: Doubting<'a>,
    counter: usize,
    nesting: usize,
    /// What has been counted against [`expansion::MAX_WORK`].
    work: usize,
    /// The size of the user's files, each counted once.
    bytes_read: usize,
    output: Preprocessed<'a>,
}

/// The result of preprocessing.
#[derive(Default)]
pub(super) struct Preprocessed<'a> {
    pub(super) tokens: Vec<Token<'a>>,
    pub(super) file_names: Vec<String>,
    pub(super) noted: Vec<Noted>,
    /// The user's macros that may configure a noted header, with their values.
    pub(super) settings: BTreeMap<String, String>,
    /// The job's instantiations, with their macros expanded.
    pub(super) instantiations: Vec<Vec<Token<'a>>>,
    /// How many of the noted headers came before the last test of an undefined macro.
    pub(super) tested_headers: usize,
    pub(super) doubts: Vec<Doubt>,
    pub(super) warnings: String,
    pub(super) is_written_for_hip: bool,
    /// What the compiler must be asked. Until then, the result is only a guess.
    pub(super) questions: BTreeSet<String>,
}

impl<'a, 'j> Preprocessor<'a, 'j> {
    pub(super) fn new(
        job: &'a Job,
        target: Target<'a>,
        arena: &'a Bump,
        snapshot: &'j mut Snapshot,
        predefined: &'j Predefined<'j>,
    ) -> Self {
        Self {
            job,
            target,
            arena,
            snapshot,
            predefined,
            frames: Vec::new(),
            macros: HashMap::new(),
            removed: HashSet::new(),
            pushed: HashMap::new(),
            headers: includes::in_memory(job),
            guards: HashMap::new(),
            unread: Vec::new(),
            library_headers: HashSet::new(),
            noted_names: HashSet::new(),
            file_numbers: HashMap::new(),
            new_macros: Vec::new(),
            doubting: Doubting::default(),
            counter: 0,
            nesting: 0,
            work: 0,
            bytes_read: 0,
            output: Preprocessed::default(),
        }
    }

    /// Preprocesses the job's source. `built_in` and `defines` are directives that come before it.
    pub(super) fn run(&mut self, built_in: &str, defines: &str) -> Result<()> {
        for text in [built_in, defines] {
            // The prelude already has the built-in macros, so they are no settings.
            self.new_macros.clear();
            self.open("<defines>", self.arena.alloc_str(text), Origin::default());
            self.expand_files()?;
        }
        self.note_settings();
        // nvcc includes this for every source.
        self.unread.push(Noted {
            name: "limits.h".into(),
            ..Noted::default()
        });
        for name in &self.job.pre_includes {
            self.include(name, true, false, Place::default())?;
            self.expand_files()?;
        }
        self.open_source();
        self.expand_files()?;
        // The compiler would take these for a directive, a continuation or the start of a literal.
        let is_stray = |token: &&Token<'_>| {
            token.kind == Kind::Punctuation && token.text.contains(['#', '\\', '"', '\''])
        };
        if let Some(stray) = self.output.tokens.iter().find(is_stray) {
            return Err(match stray.text.contains(['"', '\'']) {
                true => self.error(stray.place, "this literal has no closing quote"),
                false => self.error(
                    stray.place,
                    format!("this `{}` is out of place", stray.text),
                ),
            });
        }
        for name in &self.job.instantiations {
            let tokens = tokens_of(name, self.arena, Place::default());
            let tokens = self.expanded(&tokens, Context::Code)?;
            self.output.instantiations.push(tokens);
        }
        Ok(())
    }

    #[cfg(test)]
    pub(super) fn macro_names(&self) -> impl Iterator<Item = &'a str> {
        self.macros
            .iter()
            .filter(|(_, defined)| !defined.is_from_library)
            .map(|(name, _)| *name)
    }

    pub(super) fn into_output(self) -> Preprocessed<'a> {
        self.output
    }

    fn error(&self, place: Place, message: impl Display) -> Error {
        error_at(self.job, &self.output, place, message)
    }

    fn file_number(&mut self, name: &str) -> u32 {
        *self.file_numbers.entry(name.to_owned()).or_insert_with(|| {
            self.output.file_names.push(name.to_owned());
            self.output.file_names.len() as u32 - 1
        })
    }

    fn frame(&mut self) -> &mut Frame<'a> {
        self.frames
            .last_mut()
            .expect("lines are read only while a file is open")
    }

    fn is_in_library(&self) -> bool {
        self.frames.last().is_some_and(|frame| frame.is_library)
    }

    /// Records the user's macros that might configure a header, as `NDEBUG` and `_USE_MATH_DEFINES`
    /// do. Such a macro's value is simple, or is another macro whose value is.
    fn note_settings(&mut self) {
        for name in take(&mut self.new_macros) {
            let is_candidate =
                name == "NDEBUG" || name.contains('_') && !name.contains(char::is_lowercase);
            if let Some(value) = is_candidate.then(|| self.simple_value(name)).flatten() {
                self.output.settings.insert(name.to_owned(), value);
            }
        }
    }

    fn simple_value(&self, name: &str) -> Option<String> {
        let body_of = |name: &str| {
            let found = self.macros.get(name)?;
            found.parameters.is_none().then_some(&found.body[..])
        };
        let aliased = |body: &&[Token<'_>]| match body {
            [only] if only.text.len() <= MAX_SETTING => body_of(only.text),
            _ => None,
        };
        let body = std::iter::successors(body_of(name), aliased)
            .take(MAX_ALIASES)
            .last()?;
        let is_short = body.len() <= MAX_SETTING
            && body.iter().map(|token| token.text.len()).sum::<usize>() <= MAX_SETTING;
        is_short
            .then(|| spelling(body))
            .filter(|value| !value.contains(['\n', '\\']))
    }
}
