//! Splitting C++ text into preprocessing tokens.

use bumpalo::Bump;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// An identifier or a keyword.
    Word,
    Number,
    /// A string or character literal, with its prefix and suffix.
    Literal,
    /// A punctuator, or anything else, such as a literal that is never closed.
    Punctuation,
    /// A whole directive that the compiler must see, such as `#pragma unroll 4`.
    Directive,
}

/// Where a token is. A token from a macro's body has the place of the macro's use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Place {
    /// An index into the preprocessor's list of file names.
    pub(super) file: u32,
    pub(super) line: u32,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub(super) text: &'a str,
    pub(super) kind: Kind,
    pub(super) place: Place,
    pub(super) column: u8,
    pub(super) follows_space: bool,
    /// Whether the token named a macro inside that macro's own expansion. It then never expands.
    pub(super) is_unexpandable: bool,
}

impl<'a> Token<'a> {
    /// Returns another token in this one's place.
    pub(super) fn replaced(self, kind: Kind, text: &'a str) -> Self {
        Self { text, kind, ..self }
    }
}

/// The punctuators of more than one character, longest first.
#[rustfmt::skip]
const PUNCTUATORS: [&str; 33] = [
    "%:%:", "<<=", ">>=", "...", "->*", "<=>", "::", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=", "-=",
    "*=", "/=", "%=", "&=", "|=", "^=", "##", ".*", "<%", "%>", "<:", ":>", "%:",
];
/// The most characters that may come between the `R"` and the `(` of a raw string.
const MAX_RAW_DELIMITER: usize = 16;

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    /// The text, whose lines end in `\n` alone.
    text: &'a str,
    arena: &'a Bump,
    at: usize,
    line_start: usize,
    /// Whether no token of this line has been read. A continuation starts no new line.
    pub(super) starts_line: bool,
    pub(super) place: Place,
    /// Where a comment or raw string starts that never ends.
    pub(super) unclosed: Option<Place>,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str, arena: &'a Bump, place: Place) -> Self {
        Self {
            text,
            arena,
            at: 0,
            line_start: 0,
            starts_line: true,
            place,
            unclosed: None,
        }
    }

    /// Returns the first offset from `at` on that does not start a line continuation. As in g++,
    /// spaces may follow the backslash.
    fn spliced(&self, mut at: usize) -> usize {
        let bytes = self.text.as_bytes();
        while bytes.get(at) == Some(&b'\\') {
            let mut end = at + 1;
            while matches!(bytes.get(end), Some(b' ' | b'\t')) {
                end += 1;
            }
            if bytes.get(end) != Some(&b'\n') {
                break;
            }
            at = end + 1;
        }
        at
    }

    /// Returns the byte at `at` and the offset after it, skipping continuations. The end of the
    /// text reads as a newline.
    fn byte(&self, at: usize) -> (u8, usize) {
        match self.text.as_bytes().get(at) {
            Some(b'\\') => {
                let at = self.spliced(at);
                (*self.text.as_bytes().get(at).unwrap_or(&b'\n'), at + 1)
            }
            Some(&byte) => (byte, at + 1),
            None => (b'\n', at + 1),
        }
    }

    /// Moves to an offset, counting the lines that it passes.
    fn move_to(&mut self, end: usize) {
        let end = end.min(self.text.len());
        for at in self.at..end {
            if self.text.as_bytes()[at] == b'\n' {
                (self.place.line, self.line_start) = (self.place.line.saturating_add(1), at + 1);
            }
        }
        self.at = end;
    }

    /// Returns the offset after the run of bytes from `at` that pass the test. No run has a newline.
    fn end_of_run(&self, mut at: usize, test: impl Fn(u8) -> bool) -> usize {
        loop {
            match self.byte(at) {
                (byte, next) if byte != b'\n' && test(byte) => at = next,
                _ => return at,
            }
        }
    }

    /// Skips white space and comments, but not the line's end. Returns whether there were any.
    fn skip_space(&mut self) -> bool {
        let start = self.at;
        loop {
            let end = match self.byte(self.at) {
                // DOS editors end a file with the last of these.
                (b' ' | b'\t' | b'\x0b' | b'\x0c' | b'\x1a', next) => next,
                // Joining files leaves a byte-order mark in the middle.
                (0xef, next) if self.text[next - 1..].starts_with('\u{feff}') => next + 2,
                (b'/', next) => match self.byte(next) {
                    (b'/', next) => self.end_of_run(next, |_| true),
                    (b'*', next) => self.end_of_comment(next),
                    _ => break,
                },
                _ => break,
            };
            self.move_to(end);
        }
        let skipped = self.at > start;
        self.move_to(self.spliced(self.at));
        skipped
    }

    fn end_of_comment(&mut self, mut at: usize) -> usize {
        while let Some(star) = self.text[at..].find('*') {
            at += star + 1;
            if let (b'/', end) = self.byte(at) {
                return end;
            }
        }
        self.unclosed = Some(self.place);
        self.text.len()
    }

    /// Reads a literal from after its opening quote. An unclosed one takes the whole line.
    fn rest_of_quoted(&self, mut at: usize, quote: u8) -> (Kind, usize) {
        loop {
            match self.byte(at) {
                (b'\n', _) => return (Kind::Punctuation, at),
                (b'\\', next) if self.byte(next).0 != b'\n' => at = self.byte(next).1,
                (byte, next) if byte == quote => return (Kind::Literal, self.end_of_suffix(next)),
                (_, next) => at = next,
            }
        }
    }

    /// A literal's suffix starts with one `_`. Any other word is a macro, as in `"%"PRIu64`.
    fn end_of_suffix(&self, at: usize) -> usize {
        match self.byte(at) {
            (b'_', next) if self.byte(next).0 != b'_' => self.end_of_run(at, is_word_byte),
            _ => at,
        }
    }

    /// Reads a raw string from the start of its delimiter, if it has one.
    fn rest_of_raw(&mut self, at: usize) -> Option<(Kind, usize)> {
        let rest = &self.text[at..];
        let is_delimiter = |byte: &u8| byte.is_ascii_graphic() && !b"()\\".contains(byte);
        let length = rest
            .bytes()
            .take(MAX_RAW_DELIMITER)
            .take_while(is_delimiter)
            .count();
        let (delimiter, inside) = rest.split_at(length);
        let closer = format!("){delimiter}\"");
        let Some(end) = inside.strip_prefix('(')?.find(&closer) else {
            self.unclosed = Some(self.place);
            return Some((Kind::Punctuation, self.text.len()));
        };
        Some((
            Kind::Literal,
            self.end_of_suffix(at + length + 1 + end + closer.len()),
        ))
    }

    /// A word may have escapes such as `\u00e9`.
    fn end_of_word(&self, mut at: usize) -> usize {
        loop {
            at = self.end_of_run(at, is_word_byte);
            match self.byte(at) {
                (b'\\', next) if matches!(self.byte(next).0, b'u' | b'U') => at = next,
                _ => return at,
            }
        }
    }

    fn end_of_number(&self, mut at: usize) -> usize {
        let mut last = 0;
        loop {
            let (byte, next) = self.byte(at);
            let continues = match byte {
                b'+' | b'-' => matches!(last, b'e' | b'E' | b'p' | b'P'),
                b'\'' => self.byte(next).0.is_ascii_alphanumeric(),
                _ => byte == b'.' || is_word_byte(byte),
            };
            if !continues {
                return at;
            }
            (at, last) = (next, byte);
        }
    }

    /// Returns the longest punctuator here, with a digraph in its usual spelling, and its end.
    fn punctuator(&self) -> (&'a str, usize) {
        let single = (&self.text[self.at..=self.at], self.at + 1);
        if !self.byte(single.1).0.is_ascii_punctuation() || "(){}[],;".contains(single.0) {
            return single;
        }
        let end_of = |text: &str| {
            let step = |at, wanted| Some(self.byte(at)).filter(|read| read.0 == wanted);
            (text.bytes()).try_fold(self.at, |at, wanted| Some(step(at, wanted)?.1))
        };
        // As in `vector<::Name>`.
        let starts_argument =
            |(third, next)| third == b':' && !matches!(self.byte(next).0, b':' | b'>');
        let mut candidates = PUNCTUATORS.iter().filter(|text| text.starts_with(single.0));
        match candidates.find_map(|&text| Some((text, end_of(text)?))) {
            Some(("<:", end)) if starts_argument(self.byte(end)) => single,
            Some(("<:", end)) => ("[", end),
            Some((":>", end)) => ("]", end),
            Some(("<%", end)) => ("{", end),
            Some(("%>", end)) => ("}", end),
            Some(("%:", end)) => ("#", end),
            Some(("%:%:", end)) => ("##", end),
            Some((_, end)) => (self.joined(end), end),
            None => single,
        }
    }

    /// Returns the text up to `end`, with its continued lines joined.
    fn joined(&self, end: usize) -> &'a str {
        let text = &self.text[self.at..end];
        if !text.contains('\n') {
            return text;
        }
        let lines = text
            .split_inclusive('\n')
            .map(|line| match line.ends_with('\n') {
                true => line.rsplit_once('\\').map_or(line, |(start, _)| start),
                false => line,
            });
        stored(self.arena, &String::from_iter(lines))
    }

    /// Returns the next token of the current line.
    pub(super) fn next_in_line(&mut self) -> Option<Token<'a>> {
        let follows_space = self.skip_space() || self.starts_line;
        let (first, next) = self.byte(self.at);
        let joined = |lexer: &Self, (kind, end)| (kind, (lexer.joined(end), end));
        let (kind, (text, end)) = match first {
            b'\n' => return None,
            b'"' | b'\'' => joined(self, self.rest_of_quoted(next, first)),
            _ if first.is_ascii_digit() || first == b'.' && self.byte(next).0.is_ascii_digit() => {
                joined(self, (Kind::Number, self.end_of_number(self.at)))
            }
            _ => match self.end_of_word(self.at) {
                end if end == self.at => (Kind::Punctuation, self.punctuator()),
                end => match (self.joined(end), self.byte(end)) {
                    (word @ ("R" | "LR" | "uR" | "UR" | "u8R"), (b'"', inside)) => {
                        match self.rest_of_raw(inside) {
                            Some((kind, end)) => (kind, (&self.text[self.at..end], end)),
                            None => (Kind::Word, (word, end)),
                        }
                    }
                    ("L" | "u" | "U" | "u8", (quote @ (b'"' | b'\''), inside)) => {
                        joined(self, self.rest_of_quoted(inside, quote))
                    }
                    (word, _) => (Kind::Word, (word, end)),
                },
            },
        };
        self.starts_line = false;
        let token = Token {
            text,
            kind,
            place: self.place,
            column: u8::try_from(self.at - self.line_start).unwrap_or(0),
            follows_space,
            is_unexpandable: false,
        };
        self.move_to(end);
        Some(token)
    }

    pub(super) fn rest_of_line(&mut self) -> Vec<Token<'a>> {
        std::iter::from_fn(|| self.next_in_line()).collect()
    }

    /// Reads the operand of an `#include` if it is `"name"` or `<name>`, in which nothing is a
    /// comment or an escape. Returns the name, and whether it was quoted.
    pub(super) fn header_name(&mut self) -> Option<(&'a str, bool)> {
        self.skip_space();
        let (closer, inside) = match self.byte(self.at) {
            (b'"', inside) => (b'"', inside),
            (b'<', inside) => (b'>', inside),
            _ => return None,
        };
        let end = self.end_of_run(inside, |byte| byte != closer);
        let (last, after) = self.byte(end);
        (last == closer).then(|| {
            let name = &self.joined(end)[1..];
            self.move_to(after);
            (name, closer == b'"')
        })
    }

    /// Skips the rest of the line. Returns false at the end of the text.
    pub(super) fn next_line(&mut self) -> bool {
        while self.next_in_line().is_some() {}
        self.move_to(self.at + 1);
        self.starts_line = true;
        self.at < self.text.len()
    }

    /// Returns the next token, on whichever line it is.
    pub(super) fn next_token(&mut self) -> Option<Token<'a>> {
        loop {
            let token = self.next_in_line();
            if token.is_some() || !self.next_line() {
                return token;
            }
        }
    }
}

/// Keeps the text of a new token. A spare byte follows it, since tokens that touch in memory are
/// printed with no space between them.
pub(super) fn stored<'a>(arena: &'a Bump, text: &str) -> &'a str {
    arena.alloc(0_u8);
    arena.alloc_str(text)
}

/// Returns the tokens of a text that has no directives.
pub(super) fn tokens_of<'a>(text: &'a str, arena: &'a Bump, place: Place) -> Vec<Token<'a>> {
    let mut lexer = Lexer::new(text, arena, place);
    std::iter::from_fn(|| lexer.next_token()).collect()
}

/// Returns the tokens' text on one line, with a space wherever the source had white space.
pub(super) fn spelling(tokens: &[Token<'_>]) -> String {
    let mut text = String::new();
    for token in tokens {
        text.extend((token.follows_space && !text.is_empty()).then_some(' '));
        text += token.text;
    }
    text
}

/// Returns text as a C++ string literal.
pub(crate) fn quoted(text: &str) -> String {
    let text = text.replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{}\"", text.replace('\n', "\\n").replace('\r', "\\r"))
}

/// Returns the value of a string literal. Numeric escapes are left as they are.
pub(super) fn unquoted(literal: &str) -> String {
    let (prefix, rest) = literal.split_once('"').unwrap_or_default();
    let inside = rest.rsplit_once('"').unwrap_or_default().0;
    if prefix.ends_with('R') {
        let inside = inside.split_once('(').unwrap_or_default().1;
        return inside.rsplit_once(')').unwrap_or_default().0.to_owned();
    }
    let (mut characters, mut value) = (inside.chars(), String::new());
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next() {
                Some('n' | 'r') => value.push('\n'),
                Some('t') => value.push('\t'),
                Some(same @ ('\\' | '"' | '\'' | '?')) => value.push(same),
                other => value.extend(['\\'].into_iter().chain(other)),
            },
            _ => value.push(character),
        }
    }
    value
}
