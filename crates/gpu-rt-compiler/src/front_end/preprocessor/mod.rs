//! The preprocessor. It reads the user's own files, and gives their tokens with all of the user's
//! macros expanded.

mod condition;
mod expansion;
mod includes;
mod macros;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt::{Display, Write};
use std::mem::take;
use std::path::PathBuf;
use std::rc::Rc;

use bumpalo::Bump;
use gpu_rt_hal::{Error, Result};

use super::files::Snapshot;
use super::lexer::{Kind, Lexer, Place, Token, spelling, tokens_of, unquoted};
use super::predefined::{self, Predefined};
use super::{DEVICE_MARKS, MAX_NESTING, error_at};
use crate::Job;
use crate::dialect::headers::Target;
use expansion::Context;
pub(super) use includes::Noted;
use includes::Origin;
use macros::Macro;

/// A file that is being read.
struct Frame<'a> {
    lexer: Lexer<'a>,
    origin: Origin,
    identity: PathBuf,
    /// Whether it is one of our headers, of which only the directives count.
    is_library: bool,
    conditionals: Vec<Conditional>,
    /// The macro of an `#ifndef` that has enclosed the whole file so far.
    guard: Option<&'a str>,
    is_at_start: bool,
}

impl<'a> Frame<'a> {
    fn new(lexer: Lexer<'a>, origin: Origin) -> Self {
        Self {
            lexer,
            origin,
            identity: PathBuf::new(),
            is_library: false,
            conditionals: Vec::new(),
            guard: None,
            is_at_start: true,
        }
    }

    fn is_skipping(&self) -> bool {
        self.conditionals.last().is_some_and(|last| !last.is_taken)
    }
}

/// An `#if` whose `#endif` has not been reached.
struct Conditional {
    place: Place,
    /// Whether the current branch is the one that counts.
    is_taken: bool,
    /// Whether no later branch can be taken.
    is_decided: bool,
    has_else: bool,
    /// Its index in [`Preprocessed::doubts`], or that of the enclosing conditional.
    doubt: Option<usize>,
}

/// Lines whose meaning depends on a macro that a missing header might have defined.
#[derive(Clone)]
pub(super) struct Doubt {
    /// The macro, which was undefined when a conditional tested it.
    pub(super) name: String,
    pub(super) header: Noted,
    pub(super) place: Place,
    pub(super) last_line: u32,
    /// Whether the lines have device code that was skipped.
    pub(super) skips_device_code: bool,
}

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
    /// The definitions that `#pragma push_macro` saved.
    pushed: HashMap<String, Vec<Option<Rc<Macro<'a>>>>>,
    /// The include guard of each file that has been read, or `None` for `#pragma once`.
    guards: HashMap<PathBuf, Option<&'a str>>,
    /// Code whose macros are not yet expanded, since a macro's arguments may span conditionals.
    unexpanded: Vec<Token<'a>>,
    /// The noted headers whose macros have not been read, since no condition has needed them.
    unread: Vec<String>,
    library_headers: HashSet<String>,
    noted_names: HashSet<String>,
    file_numbers: HashMap<String, u32>,
    /// The macros that were defined since a header was last noted.
    new_macros: Vec<&'a str>,
    /// An undefined macro that the current condition has tested.
    undefined: Option<String>,
    /// The macros that a doubtful conditional changes, each with its index in the doubts.
    doubtful: HashMap<&'a str, usize>,
    counter: usize,
    nesting: usize,
    produced: usize,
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
            guards: HashMap::new(),
            unexpanded: Vec::new(),
            unread: Vec::new(),
            library_headers: HashSet::new(),
            noted_names: HashSet::new(),
            file_numbers: HashMap::new(),
            new_macros: Vec::new(),
            undefined: None,
            doubtful: HashMap::new(),
            counter: 0,
            nesting: 0,
            produced: 0,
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
            self.read_to_depth(0)?;
        }
        self.note_settings();
        // nvcc includes this for every source.
        self.unread.push("limits.h".into());
        for name in &self.job.pre_includes {
            self.include(name, true, false, Place::default())?;
            self.read_to_depth(0)?;
        }
        self.open_source();
        self.read_to_depth(0)?;
        self.flush()?;
        if let Some(name) = self.unexpanded.first() {
            return Err(self.unclosed_call(name));
        }
        for name in &self.job.instantiations {
            let tokens = tokens_of(name, self.arena, Place::default());
            let tokens = self.expanded(tokens, Context::Code)?;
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

    /// Reads lines until only `depth` files are open.
    fn read_to_depth(&mut self, depth: usize) -> Result<()> {
        while self.frames.len() > depth {
            let index = self.frames.len() - 1;
            if !self.frames[index].is_at_start && !self.frames[index].lexer.next_line() {
                self.close()?;
                continue;
            }
            let frame = &mut self.frames[index];
            let mut first = frame.lexer.next_in_line();
            while first.is_none() && frame.lexer.next_line() {
                first = frame.lexer.next_in_line();
            }
            let is_first_line = take(&mut frame.is_at_start);
            let Some(first) = first else { continue };
            frame.guard = frame.guard.filter(|_| !frame.conditionals.is_empty());
            if first.text == "#" {
                self.directive(first, is_first_line)?;
            } else if frame.is_skipping() {
                if let Some(doubt) = frame.conditionals.last().and_then(|last| last.doubt) {
                    let mut line = frame.lexer.rest_of_line().into_iter().chain([first]);
                    self.output.doubts[doubt].skips_device_code |=
                        line.any(|token| DEVICE_MARKS.contains(&token.text));
                }
            } else if !frame.is_library {
                self.unexpanded.push(first);
                self.unexpanded
                    .extend(std::iter::from_fn(|| frame.lexer.next_in_line()));
            }
        }
        Ok(())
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
        if let Some(guard) = frame.guard {
            self.guards.entry(frame.identity).or_insert(Some(guard));
        }
        Ok(())
    }

    /// Expands the code that has been read, before a directive changes the macros.
    fn flush(&mut self) -> Result<()> {
        if !self.is_in_library() {
            let (code, mut tokens) = (take(&mut self.unexpanded), take(&mut self.output.tokens));
            self.unexpanded = self.expand(code, Context::Code, &mut tokens)?;
            self.output.tokens = tokens;
        }
        Ok(())
    }

    fn directive(&mut self, hash: Token<'a>, is_first_line: bool) -> Result<()> {
        let Some(name) = self.frame().lexer.next_in_line() else {
            return Ok(());
        };
        let (place, frame) = (hash.place, self.frame());
        if name.text.starts_with("if") || name.text.starts_with("el") || name.text == "endif" {
            let line = frame.lexer.rest_of_line();
            if let ("ifndef", [guard], true) = (name.text, &line[..], is_first_line) {
                frame.guard = Some(guard.text);
            }
            return self.conditional(name, line, is_first_line);
        }
        let header = name
            .text
            .starts_with('i')
            .then(|| frame.lexer.header_name())
            .flatten();
        let (mut line, is_skipping) = (frame.lexer.rest_of_line(), frame.is_skipping());
        if let Some(doubt) = frame.conditionals.last().and_then(|last| last.doubt)
            && let ("define" | "undef", Some(changed)) = (name.text, line.first())
        {
            self.doubtful.insert(changed.text, doubt);
        }
        if is_skipping
            || self.is_in_library() && !matches!(name.text, "define" | "undef" | "include")
        {
            return Ok(());
        }
        self.flush()?;
        match name.text {
            "define" => {
                let parsed = Macro::parse(&line, self.is_in_library());
                let (name, defined) = parsed.map_err(|message| self.error(place, message))?;
                if !defined.is_from_library {
                    self.new_macros.push(name);
                } else if self
                    .macros
                    .get(name)
                    .is_some_and(|old| !old.is_from_library)
                {
                    return Ok(());
                }
                self.macros.insert(name, Rc::new(defined));
            }
            "undef" => {
                let name = line
                    .first()
                    .ok_or_else(|| self.error(place, "#undef needs a name"))?
                    .text;
                if !self.macros.contains_key(name) {
                    self.read_library_macros()?;
                }
                let is_from_library = self.macros.get(name).map(|old| old.is_from_library);
                match (self.is_in_library(), is_from_library) {
                    (true, Some(false)) => return Ok(()),
                    (false, Some(true)) => {
                        let text = self.arena.alloc_str(&format!("#undef {name}"));
                        self.unexpanded.push(hash.replaced(Kind::Directive, text));
                    }
                    _ => {}
                }
                self.macros.remove(name);
                self.removed.insert(name);
            }
            "include" | "include_next" | "import" => {
                let (header, is_quoted) = match header {
                    Some((header, is_quoted)) => (header.to_owned(), is_quoted),
                    None => self.header_in(line, place)?,
                };
                self.include(&header, is_quoted, name.text == "include_next", place)?;
            }
            "pragma" => {
                let passed = self.pragma(hash, line)?;
                self.unexpanded.extend(passed);
            }
            "error" => return Err(self.error(place, format!("#error {}", spelling(&line)))),
            "warning" => {
                let file = &self.output.file_names[place.file as usize];
                let _ = writeln!(
                    self.output.warnings,
                    "{file}:{}: warning: {}",
                    place.line,
                    spelling(&line)
                );
            }
            "ident" | "sccs" => {}
            "line" => self.renumber(line, place)?,
            _ if name.kind == Kind::Number => {
                line.insert(0, name);
                self.renumber(line, place)?;
            }
            other => return Err(self.error(place, format!("#{other} is not a directive"))),
        }
        Ok(())
    }

    /// Applies `#line`.
    fn renumber(&mut self, line: Vec<Token<'a>>, place: Place) -> Result<()> {
        let line = self.expanded(line, Context::Code)?;
        let number = line
            .first()
            .and_then(|number| number.text.parse::<u32>().ok());
        let number = number.ok_or_else(|| self.error(place, "#line needs a number"))?;
        let file = line
            .get(1)
            .map_or(place.file, |name| self.file_number(&unquoted(name.text)));
        self.frame().lexer.place = Place {
            file,
            line: number.saturating_sub(1),
        };
        Ok(())
    }

    /// Obeys a pragma that is the preprocessor's, or returns it for the compiler.
    fn pragma(&mut self, start: Token<'a>, mut line: Vec<Token<'a>>) -> Result<Option<Token<'a>>> {
        let operand = line
            .get(2)
            .map(|name| unquoted(name.text))
            .unwrap_or_default();
        match line.first().map_or("", |name| name.text) {
            "once" => {
                let identity = self.frames.last().map(|frame| frame.identity.clone());
                self.guards
                    .extend(identity.map(|identity| (identity, None)));
            }
            "push_macro" => {
                let definition = self.macros.get(&operand[..]).cloned();
                self.pushed.entry(operand).or_default().push(definition);
            }
            "pop_macro" => match self.pushed.get_mut(&operand).and_then(Vec::pop) {
                Some(Some(definition)) => drop(
                    self.macros
                        .insert(self.arena.alloc_str(&operand), definition),
                ),
                Some(None) => drop(self.macros.remove(&operand[..])),
                None => {}
            },
            // These would apply to all that follows, since the compiler sees one file.
            "GCC" | "clang"
                if line
                    .get(1)
                    .is_some_and(|word| ["system_header", "poison"].contains(&word.text)) => {}
            _ => {
                let operands = line.split_off(line.len().min(1));
                line.extend(self.expanded(operands, Context::Code)?);
                let words = Vec::from_iter(line.iter().map(|token| token.text));
                let text = format!("#pragma {}", words.join(" ").replace('\n', " "));
                return Ok(Some(
                    start.replaced(Kind::Directive, self.arena.alloc_str(&text)),
                ));
            }
        }
        Ok(None)
    }

    /// Handles `#if` and the directives that go with it.
    fn conditional(
        &mut self,
        name: Token<'a>,
        line: Vec<Token<'a>>,
        is_first_line: bool,
    ) -> Result<()> {
        let place = name.place;
        let frame = self.frame();
        let mut current = if name.text.starts_with("if") {
            let (is_decided, doubt) = (
                frame.is_skipping(),
                frame.conditionals.last().and_then(|outer| outer.doubt),
            );
            Conditional {
                place,
                is_taken: false,
                is_decided,
                has_else: false,
                doubt,
            }
        } else {
            let open = frame
                .conditionals
                .pop()
                .filter(|open| !open.has_else || name.text == "endif");
            frame.guard = frame
                .guard
                .filter(|_| name.text == "endif" || !frame.conditionals.is_empty());
            open.ok_or_else(|| self.error(place, format!("this #{} has no #if", name.text)))?
        };
        if let Some(doubt) = current.doubt {
            self.output.doubts[doubt].last_line = place.line;
        }
        self.undefined = None;
        current.is_taken = match name.text.trim_start_matches("el") {
            "endif" => return Ok(()),
            _ if current.is_decided => false,
            "se" => true,
            test => {
                self.read_library_macros()?;
                self.holds(test, line, place)?
            }
        };
        current.has_else = name.text == "else";
        current.is_decided |= current.is_taken;
        // The first conditional of a file is its include guard.
        if let Some(name) = self.undefined.take().filter(|_| !self.is_in_library())
            && !(is_first_line && self.frame().guard.is_some())
            && let Some(header) = self
                .output
                .noted
                .iter()
                .find(|noted| noted.is_missing)
                .cloned()
        {
            current.doubt.get_or_insert(self.output.doubts.len());
            let last_line = place.line;
            self.output.doubts.push(Doubt {
                name,
                header,
                place,
                last_line,
                skips_device_code: false,
            });
        }
        self.frame().conditionals.push(current);
        Ok(())
    }

    /// Evaluates the operand of an `#if`, `#ifdef` or `#ifndef`.
    fn holds(&mut self, test: &str, line: Vec<Token<'a>>, place: Place) -> Result<bool> {
        match (test, line.first()) {
            ("if", _) => {
                let line = self.expanded(line, Context::Condition)?;
                let wrong =
                    |why| self.error(place, format!("this condition cannot be evaluated: {why}"));
                condition::evaluate(&line).map_err(wrong)
            }
            ("ifdef" | "ifndef", Some(name)) => Ok(self.is_defined(*name) == (test == "ifdef")),
            _ => Err(self.error(place, "this directive is malformed")),
        }
    }

    /// Reads the macros of the headers that have been noted, from our versions of them.
    fn read_library_macros(&mut self) -> Result<()> {
        for name in take(&mut self.unread) {
            let depth = self.frames.len();
            self.open_library_header(&name);
            self.read_to_depth(depth)?;
        }
        Ok(())
    }

    /// Notes a use of a name, if a missing header might have changed what it stands for.
    fn spread_doubt(&mut self, word: Token<'_>, context: Context) {
        let Some(doubt) = self
            .doubtful
            .get(word.text)
            .map(|&index| &self.output.doubts[index])
        else {
            return;
        };
        if context == Context::Condition {
            self.undefined = Some(doubt.name.clone());
        } else if self
            .output
            .doubts
            .last()
            .is_none_or(|last| last.place != word.place)
        {
            let (place, last_line) = (word.place, word.place.line);
            self.output.doubts.push(Doubt {
                place,
                last_line,
                skips_device_code: false,
                ..doubt.clone()
            });
        }
    }

    fn is_defined(&mut self, word: Token<'_>) -> bool {
        self.spread_doubt(word, Context::Condition);
        let name = word.text;
        let built_in = [
            "__has_include",
            "__has_include_next",
            "__FILE__",
            "__LINE__",
            "__COUNTER__",
            "_Pragma",
        ];
        self.macros.contains_key(name)
            || built_in.contains(&name)
            || self.predefined(name).is_some()
    }

    /// Returns the value that the compiler gives a macro which the source has not defined.
    fn predefined(&mut self, name: &str) -> Option<String> {
        if self.removed.contains(name) {
            return None;
        }
        if !predefined::is_askable(name) {
            let is_never_in_header = ["true", "false", "and", "or", "not", "NDEBUG"]
                .contains(&name)
                || name.starts_with("GPU_RT_");
            self.undefined = self
                .undefined
                .take()
                .or((!is_never_in_header).then(|| name.to_owned()));
            return None;
        }
        self.ask(name)
    }

    fn ask(&mut self, question: &str) -> Option<String> {
        let answer = self.predefined.answers().get(question);
        self.output
            .questions
            .extend(answer.is_none().then(|| question.to_owned()));
        answer?.clone()
    }

    /// Records the user's macros that might configure a header, as `NDEBUG` and `_USE_MATH_DEFINES`
    /// do. Such a macro's value is simple, or is another macro whose value is.
    fn note_settings(&mut self) {
        for name in take(&mut self.new_macros) {
            let is_candidate =
                name == "NDEBUG" || name.contains('_') && !name.contains(char::is_lowercase);
            let body_of = |name: &str| {
                let found = self
                    .macros
                    .get(name)
                    .filter(|found| found.parameters.is_none());
                found.map(|found| &found.body[..])
            };
            if let Some(mut body) = body_of(name).filter(|_| is_candidate) {
                for _ in 0..MAX_NESTING {
                    let [only] = body else { break };
                    body = body_of(only.text).unwrap_or(body);
                }
                let value = spelling(body);
                if !value.contains(['\n', '\\']) {
                    self.output.settings.insert(name.to_owned(), value);
                }
            }
        }
    }
}
