//! Preprocessed code, with its brackets paired, and the little C++ grammar that all passes share.

use std::ops::Range;

use super::lexer::{Kind, Token};

/// What a keyword is to a declaration.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keyword {
    /// It names a type, or is a part of such a name.
    Type,
    /// It may come before or after the type.
    Specifier,
    /// It is a specifier, with an operand in parentheses.
    Attribute,
    Other,
}

#[rustfmt::skip]
pub(super) fn keyword(word: &str) -> Option<Keyword> {
    Some(match word {
        "auto" | "bool" | "char" | "char8_t" | "char16_t" | "char32_t" | "double" | "float" | "int" | "long" | "short" | "signed"
        | "unsigned" | "void" | "wchar_t" | "__int128" | "_Float16" | "__bf16" | "decltype" | "typeof" | "__typeof" | "__typeof__" => Keyword::Type,
        "class" | "const" | "consteval" | "constexpr" | "constinit" | "enum" | "explicit" | "extern" | "friend" | "inline" | "mutable"
        | "register" | "static" | "struct" | "thread_local" | "typedef" | "typename" | "union" | "virtual" | "volatile"
        | "__constant__" | "__device__" | "__extension__" | "__forceinline__" | "__global__" | "__grid_constant__" | "__host__"
        | "__inline" | "__inline__" | "__managed__" | "__noinline__" | "__restrict" | "__restrict__" | "__shared__" | "__volatile__"
        | "__device_builtin__" | "__inline_hint__" => Keyword::Specifier,
        "alignas" | "__align__" | "__attribute" | "__attribute__" | "__builtin_align__" | "__cluster_dims__" | "__block_size__" | "__declspec"
        | "__launch_bounds__" | "__maxnreg__" => Keyword::Attribute,
        "alignof" | "and" | "and_eq" | "asm" | "bitand" | "bitor" | "break" | "case" | "catch" | "compl" | "const_cast" | "continue"
        | "default" | "delete" | "do" | "dynamic_cast" | "else" | "false" | "for" | "goto" | "if" | "namespace" | "new" | "noexcept"
        | "not" | "not_eq" | "nullptr" | "operator" | "or" | "or_eq" | "private" | "protected" | "public" | "reinterpret_cast"
        | "requires" | "return" | "sizeof" | "static_assert" | "static_cast" | "switch" | "template" | "this" | "throw" | "true" | "try"
        | "typeid" | "using" | "while" | "xor" | "xor_eq" | "__asm" | "__asm__" => Keyword::Other,
        _ => return None,
    })
}

pub(super) struct Code<'a> {
    pub(super) tokens: Vec<Token<'a>>,
    /// The directives that the compiler must see, each with the index of the token after it.
    pub(super) directives: Vec<(usize, Token<'a>)>,
    /// For an opening bracket, the index of its closing one. For any other token, its own index.
    closers: Vec<u32>,
}

impl<'a> Code<'a> {
    /// Pairs the brackets. The error is a bracket that has no partner.
    pub(super) fn new(mut tokens: Vec<Token<'a>>) -> Result<Self, Token<'a>> {
        let (mut directives, mut count) = (Vec::new(), 0);
        tokens.retain(|token| {
            match token.kind {
                Kind::Directive => directives.push((count, *token)),
                _ => count += 1,
            }
            token.kind != Kind::Directive
        });
        let closers = (0..tokens.len() as u32).collect();
        let mut code = Self {
            tokens,
            directives,
            closers,
        };
        code.pair_brackets()?;
        Ok(code)
    }

    /// Without types, a `<` after a name can only be guessed to open template arguments. It counts
    /// if a `>` follows in the same statement.
    fn pair_brackets(&mut self) -> Result<(), Token<'a>> {
        // Each open bracket, with the last `>` that has closed one directly inside it.
        let mut open: Vec<(usize, Option<u32>)> = Vec::new();
        for at in 0..self.tokens.len() {
            let text = self.tokens[at].text;
            let is_angle = |top: &mut (usize, _)| self.tokens[top.0].text == "<";
            match text {
                "(" | "[" | "{" => open.push((at, None)),
                "<" if self.may_have_arguments(at.wrapping_sub(1)) => open.push((at, None)),
                ">" | ">>" => {
                    for _ in 0..text.len() {
                        if let Some((opener, _)) = open.pop_if(is_angle) {
                            self.closers[opener] = at as u32;
                            open.last_mut()
                                .into_iter()
                                .for_each(|outer| outer.1 = Some(at as u32));
                        }
                    }
                }
                ";" | ")" | "]" | "}" | "=" => {
                    // Only a template's parameters have an `=`.
                    let is_angle = |top: &mut (usize, _)| {
                        is_angle(top) && (text != "=" || self.tokens[top.0 - 1].text != "template")
                    };
                    // In `enable_if_t<N < 4>`, the comparison has taken the outer bracket's `>`.
                    while let Some((opener, inner)) = open.pop_if(is_angle) {
                        let is_comparison = |end: &u32| {
                            self.tokens[opener..*end as usize]
                                .iter()
                                .any(|t| t.text == "{")
                        };
                        self.closers[opener] = inner
                            .filter(|end| *end as usize - opener < 256 && !is_comparison(end))
                            .unwrap_or(opener as u32);
                    }
                    if text != ";" && text != "=" {
                        let (opener, _) = open.pop().ok_or(self.tokens[at])?;
                        if !matches!(
                            (self.tokens[opener].text, text),
                            ("(", ")") | ("[", "]") | ("{", "}")
                        ) {
                            return Err(self.tokens[opener]);
                        }
                        self.closers[opener] = at as u32;
                    }
                }
                _ => {}
            }
        }
        let mut unclosed = open.iter().rev().map(|&(opener, _)| self.tokens[opener]);
        unclosed.find(|token| token.text != "<").map_or(Ok(()), Err)
    }

    fn may_have_arguments(&self, at: usize) -> bool {
        let text = self.text(at);
        self.is_name(at) || text == "template" || text.ends_with("_cast")
    }

    /// Returns a token's text, or nothing past either end.
    pub(super) fn text(&self, at: usize) -> &'a str {
        self.tokens.get(at).map_or("", |token| token.text)
    }

    pub(super) fn previous(&self, at: usize) -> &'a str {
        self.text(at.wrapping_sub(1))
    }

    /// Returns whether a token is an identifier.
    pub(super) fn is_name(&self, at: usize) -> bool {
        (self.tokens.get(at))
            .is_some_and(|token| token.kind == Kind::Word && keyword(token.text).is_none())
    }

    pub(super) fn is_literal(&self, at: usize) -> bool {
        (self.tokens.get(at)).is_some_and(|token| token.kind == Kind::Literal)
    }

    /// Returns the index after a token, or after the whole group if the token opens one.
    pub(super) fn after(&self, at: usize) -> usize {
        self.closers.get(at).map_or(at, |&closer| closer as usize) + 1
    }

    /// Like [`after`](Self::after), for an expression, where `<` is often a comparison.
    pub(super) fn after_in_expression(&self, at: usize) -> usize {
        if self.text(at) == "<" {
            at + 1
        } else {
            self.after(at)
        }
    }

    /// Returns the tokens between a bracket and its partner.
    pub(super) fn inside(&self, open: usize) -> Range<usize> {
        open + 1..(self.after(open) - 1).max(open + 1)
    }

    /// Returns the indices in a range that are not inside brackets.
    pub(super) fn outermost(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let all = std::iter::successors(Some(range.start), |&at| Some(self.after(at)));
        all.take_while(move |&at| at < range.end)
    }

    /// Returns the index after the attribute that starts here, if one does.
    pub(super) fn after_attribute(&self, at: usize) -> Option<usize> {
        match (self.text(at), self.text(at + 1)) {
            ("[", "[") => Some(self.after(at)),
            (word, "(") if keyword(word) == Some(Keyword::Attribute) => Some(self.after(at + 1)),
            _ => None,
        }
    }

    /// Returns the index after a name such as `::a::b<c>::d`.
    pub(super) fn after_qualified_name(&self, mut at: usize) -> usize {
        loop {
            at += usize::from(self.text(at) == "::");
            at += usize::from(self.text(at) == "template");
            if !self.is_name(at) {
                return at;
            }
            at += 1;
            if self.text(at) == "<" && self.after(at) > at + 1 {
                at = self.after(at);
            }
            if self.text(at) != "::" {
                return at;
            }
        }
    }

    /// Returns whether a brace opens statements or members, and not an initialiser. Only those have
    /// a `;` of their own.
    pub(super) fn has_statements(&self, open: usize) -> bool {
        let (mut at, end) = (open + 1, self.after(open));
        while at < end && self.text(at) != ";" {
            at = self.after_in_expression(at);
        }
        at < end
    }

    /// Returns the place of a `<<<`, however it is spaced.
    pub(super) fn find_launch(&self, mut range: Range<usize>) -> Option<usize> {
        range.find(|&at| {
            self.text(at) == "<<" && self.text(at + 1) == "<" && self.previous(at) != "operator"
        })
    }
}
