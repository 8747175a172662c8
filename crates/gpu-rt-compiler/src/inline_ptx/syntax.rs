//! Parsing the text of PTX.

/// A register, special register or number, such as `%0`, `!p`, `%tid.x` or `-1`.
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    /// `-`, `!` or nothing.
    pub(super) sign: &'a str,
    pub(super) word: &'a str,
}

/// An operand of an instruction.
pub(super) enum Argument<'a> {
    Single(Value<'a>),
    /// `a|b`.
    Pair([Value<'a>; 2]),
    /// `{a, b}`.
    List(Vec<Value<'a>>),
    /// `[base + offset]`.
    Address(Value<'a>, Option<Value<'a>>),
    /// `name<count>`, which declares several registers.
    Range(&'a str, &'a str),
}

/// An instruction, or a directive such as `.reg`.
pub(super) struct Instruction<'a> {
    pub(super) guard: Option<Value<'a>>,
    /// The opcode and its modifiers, as in `add.cc.u32`.
    pub(super) name: String,
    pub(super) arguments: Vec<Argument<'a>>,
}

pub(super) enum Item<'a> {
    OpenScope,
    CloseScope,
    Instruction(Instruction<'a>),
}

/// Replaces each comment by a space.
pub(super) fn without_comments(mut text: &str) -> String {
    let mut code = String::new();
    while let Some((before, after)) = text.split_once('/') {
        code += before;
        let (replacement, rest) = match after.as_bytes().first() {
            Some(b'/') => (' ', after.find('\n').map_or("", |end| &after[end..])),
            Some(b'*') => (' ', after[1..].split_once("*/").unwrap_or_default().1),
            _ => ('/', after),
        };
        code.push(replacement);
        text = rest;
    }
    code + text
}

/// Reads items from text that has no comments.
pub(super) struct Parser<'a> {
    pub(super) rest: &'a str,
}

impl<'a> Parser<'a> {
    /// Returns the next item, or `None` at the end. An error names what could not be parsed.
    pub(super) fn item(&mut self) -> Result<Option<Item<'a>>, String> {
        while self.take(";") {}
        Ok(Some(if self.take("{") {
            Item::OpenScope
        } else if self.take("}") {
            Item::CloseScope
        } else if self.rest.is_empty() {
            return Ok(None);
        } else {
            Item::Instruction(self.instruction()?)
        }))
    }

    fn instruction(&mut self) -> Result<Instruction<'a>, String> {
        let guard = match self.take("@") {
            true => Some(self.value().ok_or("@ without a predicate")?),
            false => None,
        };
        let mut name = self.word().ok_or("text that is no instruction")?.to_owned();
        if self.take(":") {
            return Err(format!("the label {name}"));
        }
        while self.rest.starts_with('.') {
            name += self.word().unwrap_or_default();
            self.rest = self.rest.trim_start();
        }
        match self.arguments() {
            Some(arguments) => Ok(Instruction {
                guard,
                name,
                arguments,
            }),
            None => Err(format!("{name} with these operands")),
        }
    }

    fn arguments(&mut self) -> Option<Vec<Argument<'a>>> {
        let mut arguments = Vec::new();
        while !self.take(";") && !self.rest.is_empty() {
            if !arguments.is_empty() {
                self.expect(",")?;
            }
            arguments.push(self.argument()?);
        }
        Some(arguments)
    }

    fn argument(&mut self) -> Option<Argument<'a>> {
        if self.take("{") {
            let mut values = vec![self.value()?];
            while self.take(",") {
                values.push(self.value()?);
            }
            return self.expect("}").and(Some(Argument::List(values)));
        }
        if self.take("[") {
            let base = self.value()?;
            let offset = match self.take("+") || self.rest.starts_with('-') {
                true => Some(self.value()?),
                false => None,
            };
            return self.expect("]").and(Some(Argument::Address(base, offset)));
        }
        let first = self.value()?;
        if self.take("<") {
            let count = self.word()?;
            return self
                .expect(">")
                .and(Some(Argument::Range(first.word, count)));
        }
        Some(match self.take("|") {
            true => Argument::Pair([first, self.value()?]),
            false => Argument::Single(first),
        })
    }

    fn value(&mut self) -> Option<Value<'a>> {
        let sign = ["-", "!"].into_iter().find(|sign| self.take(sign));
        Some(Value {
            sign: sign.unwrap_or_default(),
            word: self.word()?,
        })
    }

    /// Takes a name or number, with any modifiers that are attached to it.
    fn word(&mut self) -> Option<&'a str> {
        self.rest = self.rest.trim_start();
        let bytes = self.rest.as_bytes();
        let mut end = bytes.iter().take_while(|&&c| c == b'%').count();
        let mut is_decimal = end == 0;
        loop {
            end += match bytes[end..] {
                [b':', b':', ..] => 2,
                [b'e' | b'E', b'+' | b'-', ..] if is_decimal && end > 0 => 2,
                [b'0'..=b'9' | b'.', ..] => {
                    end += 1;
                    continue;
                }
                [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$', ..] => 1,
                _ => break,
            };
            is_decimal = false;
        }
        let word;
        (word, self.rest) = self.rest.split_at(end);
        (end > 0).then_some(word)
    }

    /// Skips spaces, then takes `token` if it comes next.
    fn take(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        let rest = self.rest.strip_prefix(token);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.take(token).then_some(())
    }
}
