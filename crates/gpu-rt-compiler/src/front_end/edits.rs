//! Changes to the tokens, and printing the result with the user's files and lines.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;

use super::code::Code;
use super::files::STRAY_BYTES;
use super::lexer::{Kind, Place, Token, quoted};

/// A gap of more lines than this is crossed with `#line`.
const MAX_BLANK_LINES: u32 = 8;

pub(super) struct Edits<'p, 'a> {
    code: &'p Code<'a>,
    is_removed: Vec<bool>,
    /// What is printed in a token's place. It has no line breaks.
    replaced: HashMap<usize, String>,
}

impl<'p, 'a> Edits<'p, 'a> {
    pub(super) fn new(code: &'p Code<'a>) -> Self {
        Self {
            code,
            is_removed: vec![false; code.tokens.len()],
            replaced: HashMap::new(),
        }
    }

    pub(super) fn is_removed(&self, at: usize) -> bool {
        self.is_removed[at]
    }

    pub(super) fn remove(&mut self, range: Range<usize>) {
        self.is_removed[range].fill(true);
    }

    pub(super) fn replace(&mut self, range: Range<usize>, text: String) {
        self.remove(range.start + 1..range.end);
        self.replaced.insert(range.start, text);
    }

    fn text_mut(&mut self, at: usize) -> &mut String {
        self.replaced
            .entry(at)
            .or_insert_with(|| printable(&self.code.tokens[at]).into_owned())
    }

    pub(super) fn insert_before(&mut self, at: usize, text: &str) {
        self.text_mut(at).insert_str(0, &format!("{text} "));
    }

    pub(super) fn insert_after(&mut self, at: usize, text: &str) {
        let _ = write!(self.text_mut(at), " {text}");
    }

    /// Returns some tokens as they will be printed, on one line.
    pub(super) fn text_of(&self, tokens: impl Iterator<Item = usize>) -> String {
        let text_of = |at| {
            self.replaced
                .get(&at)
                .map_or_else(|| printable(&self.code.tokens[at]), Into::into)
        };
        Vec::from_iter(tokens.filter(|&at| !self.is_removed[at]).map(text_of)).join(" ")
    }

    /// Prints the code. Each token keeps its line, and its column where it can.
    pub(super) fn print(&self, file_names: &[String]) -> String {
        let mut printer = Printer {
            text: String::new(),
            file_names,
            place: None,
            line_start: 0,
            last: "",
        };
        let mut directives = self.code.directives.iter().peekable();
        let mut depth = 0;
        for at in 0..=self.code.tokens.len() {
            let is_removed = self.is_removed.get(at) == Some(&true);
            while let Some((_, directive)) = directives.next_if(|(before, _)| *before == at) {
                // Others, such as `#pragma pack`, also apply to what follows the removed code.
                let is_for_loop = ["unroll", "loop", "omp "]
                    .iter()
                    .any(|word| directive.text.contains(word));
                if !is_removed || !is_for_loop {
                    printer.directive(directive);
                }
            }
            if let Some(token) = self.code.tokens.get(at).filter(|_| !is_removed) {
                printer.move_to(token.place, depth > 0);
                printer.token(token, self.replaced.get(&at));
            }
            depth += i64::from(self.code.text(at) == "(") - i64::from(self.code.text(at) == ")");
        }
        printer.text
    }
}

struct Printer<'n, 'a> {
    text: String,
    file_names: &'n [String],
    /// Where the compiler will take the current line to be.
    place: Option<Place>,
    line_start: usize,
    /// The last token, as it is in the source.
    last: &'a str,
}

impl<'a> Printer<'_, 'a> {
    /// `is_in_call` says that this may be inside the arguments of a library's macro, where a
    /// directive does not belong.
    fn move_to(&mut self, place: Place, is_in_call: bool) {
        match self
            .place
            .filter(|now| now.file == place.file)
            .map(|now| place.line.checked_sub(now.line))
        {
            Some(Some(0)) => return,
            // A macro's body follows arguments that were on later lines.
            Some(None) if is_in_call => return,
            Some(Some(gap)) if gap <= MAX_BLANK_LINES => self.text.extend((0..gap).map(|_| '\n')),
            Some(_) => drop(write!(self.text, "\n#line {}\n", place.line.max(1))),
            None => {
                let name = quoted(&self.file_names[place.file as usize]);
                let _ = write!(self.text, "\n#line {} {name}\n", place.line.max(1));
            }
        }
        (self.place, self.line_start) = (Some(place), self.text.len());
    }

    fn token(&mut self, token: &Token<'a>, replacement: Option<&String>) {
        // Tokens that did not touch in the source might join into another token.
        let touches = std::ptr::eq(self.last.as_bytes().as_ptr_range().end, token.text.as_ptr());
        let column = self.text.len() - self.line_start;
        let padding = usize::from(token.column).saturating_sub(column);
        let spaces = padding.max(usize::from(
            column > 0 && (!touches || replacement.is_some()),
        ));
        self.text.extend((0..spaces).map(|_| ' '));
        self.text += &replacement.map_or_else(|| printable(token), Into::into);
        self.last = if replacement.is_some() {
            ""
        } else {
            token.text
        };
    }

    fn directive(&mut self, directive: &Token<'a>) {
        self.place = self.place.filter(|&now| now != directive.place);
        self.move_to(directive.place, false);
        self.text += directive.text;
        self.text.push('\n');
        self.line_start = self.text.len();
        self.place = Some(Place {
            line: directive.place.line.saturating_add(1),
            ..directive.place
        });
    }
}

/// Returns a token's text as UTF-8 on one line. A raw string becomes a plain one where it must.
fn printable<'a>(token: &Token<'a>) -> std::borrow::Cow<'a, str> {
    let stray_byte = |character: char| u32::from(character).checked_sub(STRAY_BYTES);
    if token.kind != Kind::Literal
        || !token
            .text
            .contains(|c| c == '\n' || stray_byte(c).is_some())
    {
        return token.text.into();
    }
    let mut text = token.text.to_owned();
    if let Some((prefix, _)) = token
        .text
        .split_once("R\"")
        .filter(|(prefix, _)| !prefix.contains(['"', '\'']))
    {
        let suffix = token.text.rsplit('"').next().unwrap_or_default();
        text = [prefix, &quoted(&super::lexer::unquoted(token.text)), suffix].concat();
    }
    let escaped = |character| {
        stray_byte(character).map_or(character.to_string(), |byte| format!("\\{byte:03o}"))
    };
    String::from_iter(text.chars().map(escaped)).into()
}
