//! Obeying directives and pragmas.

use std::fmt::Write;
use std::rc::Rc;

use gpu_rt_hal::Result;

use super::Preprocessor;
use super::expansion::Context;
use super::macros::Macro;
use super::reading::Guard;
use crate::front_end::lexer::{Kind, Place, Token, spelling, stored, unquoted};

/// The limit on the name in a `#line`, which messages and the output repeat.
const MAX_FILE_NAME: usize = 4096;
/// Once the warnings have this many bytes, further ones are dropped.
const MAX_WARNINGS: usize = 1 << 20;

/// What `#pragma push_macro` saves: the definition, and whether the name was hidden by `#undef`.
pub(super) type Saved<'a> = (Option<Rc<Macro<'a>>>, bool);

impl<'a> Preprocessor<'a, '_> {
    /// Reads and obeys the directive after a `#`. Returns it if the compiler must see it.
    pub(super) fn directive(&mut self, hash: Token<'a>) -> Result<Option<Token<'a>>> {
        let frame = self.frame();
        let Some(name) = frame.lexer.next_in_line() else {
            return Ok(None);
        };
        let is_include = matches!(name.text, "include" | "include_next" | "import");
        let header = is_include.then(|| frame.lexer.header_name()).flatten();
        let (line, place) = (frame.lexer.rest_of_line(), hash.place);
        let is_ignored = frame.is_skipping()
            || frame.is_library && !matches!(name.text, "define" | "undef" | "include");
        match (name.text, line.first().map(|first| first.text)) {
            ("if" | "ifdef" | "ifndef", _) => {
                return self.open_conditional(name, &line).map(|()| None);
            }
            ("elif" | "elifdef" | "elifndef" | "else" | "endif", _) => {
                return self.end_branch(name, &line).map(|()| None);
            }
            ("pragma", Some("once")) => {}
            ("define" | "undef", Some(changed)) => {
                frame.note_content();
                self.doubt_change(changed);
            }
            _ => frame.note_content(),
        }
        match (
            name.text,
            line.first().filter(|first| first.kind == Kind::Word),
        ) {
            _ if is_ignored => {}
            ("define", Some(&defined)) => self.define(defined, &line[1..])?,
            ("undef", Some(removed)) => return self.undefine(hash, removed.text),
            ("define" | "undef", None) => {
                return Err(self.error(place, format!("#{} needs a name", name.text)));
            }
            _ if is_include => {
                let (header, is_quoted) = match header {
                    Some((header, is_quoted)) => (header.to_owned(), is_quoted),
                    None => self.header_in(name, line)?,
                };
                self.include(&header, is_quoted, name.text == "include_next", place)?;
            }
            ("pragma", _) => return self.pragma(hash, &line),
            ("error", _) => return Err(self.error(place, format!("#error {}", spelling(&line)))),
            ("warning", _) if self.output.warnings.len() < MAX_WARNINGS => {
                let (file, text) = (
                    &self.output.file_names[place.file as usize],
                    spelling(&line),
                );
                let _ = writeln!(
                    self.output.warnings,
                    "{file}:{}: warning: {text}",
                    place.line
                );
            }
            ("warning" | "ident" | "sccs", _) => {}
            ("line", _) => self.renumber(&line, place)?,
            _ if name.kind == Kind::Number => {
                self.renumber(&[&[name], &line[..]].concat(), place)?
            }
            (other, _) => return Err(self.error(place, format!("#{other} is not a directive"))),
        }
        Ok(None)
    }

    /// Returns whether one of our headers is about to change a macro of the user's, which it may not.
    fn is_protected(&self, name: &str) -> bool {
        self.is_in_library()
            && self
                .macros
                .get(name)
                .is_some_and(|old| !old.is_from_library)
    }

    fn define(&mut self, name: Token<'a>, rest: &[Token<'a>]) -> Result<()> {
        let wrong = |why| self.error(name.place, format!("the macro `{}` {why}", name.text));
        let defined = Macro::parse(rest, self.is_in_library()).map_err(wrong)?;
        self.new_macros
            .extend((!defined.is_from_library).then_some(name.text));
        if !self.is_protected(name.text) {
            self.macros.insert(name.text, Rc::new(defined));
        }
        Ok(())
    }

    /// Returns whether a macro is a library's, so that the compiler has a definition of its own.
    fn is_library_macro(&mut self, name: &str) -> Result<bool> {
        if !self.macros.contains_key(name) {
            self.read_library_macros()?;
        }
        Ok(self.macros.get(name).is_some_and(|old| old.is_from_library))
    }

    fn undefine(&mut self, hash: Token<'a>, name: &'a str) -> Result<Option<Token<'a>>> {
        let is_passed = self.is_library_macro(name)? && !self.is_in_library();
        if !self.is_protected(name) {
            self.macros.remove(name);
            self.removed.insert(name);
        }
        Ok(is_passed.then(|| {
            hash.replaced(
                Kind::Directive,
                stored(self.arena, &format!("#undef {name}")),
            )
        }))
    }

    /// Applies `#line`.
    fn renumber(&mut self, line: &[Token<'a>], place: Place) -> Result<()> {
        let line = self.expanded(line, Context::Code)?;
        let number = line
            .first()
            .and_then(|number| number.text.parse::<u32>().ok());
        let number = number.ok_or_else(|| self.error(place, "#line needs a number"))?;
        let file = match line.get(1).map(|name| name.text) {
            None => place.file,
            Some(name) if name.starts_with('"') && name.len() <= MAX_FILE_NAME => {
                self.file_number(&unquoted(name))
            }
            Some(_) => return Err(self.error(place, "#line has a malformed file name")),
        };
        self.frame().lexer.place = Place {
            file,
            line: number.saturating_sub(1),
        };
        Ok(())
    }

    /// Obeys a pragma that is the preprocessor's. Returns it if the compiler must see it.
    pub(super) fn pragma(
        &mut self,
        start: Token<'a>,
        line: &[Token<'a>],
    ) -> Result<Option<Token<'a>>> {
        let word = |at: usize| line.get(at).map_or("", |token| token.text);
        let is_passed = match (word(0), word(1)) {
            ("once", _) => {
                let identity = self.frames.last().map(|frame| frame.identity.clone());
                self.guards
                    .extend(identity.map(|identity| (identity, Guard::Once)));
                false
            }
            ("push_macro", _) => self.push_macro(stored(self.arena, &unquoted(word(2))))?,
            ("pop_macro", _) => self.pop_macro(stored(self.arena, &unquoted(word(2)))),
            // These would apply to all that follows, since the compiler sees one file.
            ("GCC" | "clang", "system_header" | "poison") | ("", _) => false,
            _ => true,
        };
        if !is_passed {
            return Ok(None);
        }
        let mut text = format!("#pragma {}", word(0));
        for operand in self.expanded(&line[1..], Context::Code)? {
            text.extend([" ", operand.text]);
        }
        // It must be one line, which does not continue.
        let text = text.replace('\n', " ");
        let text = stored(self.arena, text.trim_end_matches(['\\', ' ', '\t']));
        Ok(Some(start.replaced(Kind::Directive, text)))
    }

    /// Saves a macro. Returns whether the compiler must do so too.
    fn push_macro(&mut self, name: &'a str) -> Result<bool> {
        let is_passed = self.is_library_macro(name)?;
        let saved = (self.macros.get(name).cloned(), self.removed.contains(name));
        self.pushed.entry(name).or_default().push(saved);
        Ok(is_passed)
    }

    /// Restores a macro. Returns whether the compiler must do so too.
    fn pop_macro(&mut self, name: &'a str) -> bool {
        let Some((definition, was_removed)) = self.pushed.get_mut(name).and_then(Vec::pop) else {
            return false;
        };
        if !was_removed {
            self.removed.remove(name);
        }
        self.macros.remove(name);
        self.macros
            .extend(definition.clone().map(|definition| (name, definition)));
        definition.is_some_and(|definition| definition.is_from_library)
    }
}
