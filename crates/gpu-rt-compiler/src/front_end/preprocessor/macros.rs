//! A macro's definition.

use std::cell::Cell;

use crate::front_end::lexer::{Kind, Token};

pub(super) struct Macro<'a> {
    /// `None` for an object-like macro.
    pub(super) parameters: Option<Vec<&'a str>>,
    /// Whether the last parameter takes all remaining arguments.
    pub(super) is_variadic: bool,
    pub(super) body: Vec<Token<'a>>,
    /// Whether one of our headers defined it. The compiler may be given the toolkit's version of
    /// that header, so such a macro is expanded only in conditions, and is left alone in code.
    pub(super) is_from_library: bool,
    /// Whether its expansion is being read, during which it does not expand again.
    pub(super) is_active: Cell<bool>,
}

impl<'a> Macro<'a> {
    /// Parses what follows `#define`. Returns the macro's name and definition, or what is wrong.
    pub(super) fn parse(
        line: &[Token<'a>],
        is_from_library: bool,
    ) -> Result<(&'a str, Self), String> {
        let Some((name, mut body)) = line
            .split_first()
            .filter(|(name, _)| name.kind == Kind::Word)
        else {
            return Err("#define needs a name".into());
        };
        let (mut parameters, mut is_variadic) = (None, false);
        if body
            .first()
            .is_some_and(|open| open.text == "(" && !open.follows_space)
        {
            let malformed = || format!("the parameters of the macro `{}` are malformed", name.text);
            let close = body
                .iter()
                .position(|token| token.text == ")")
                .ok_or_else(malformed)?;
            let mut names = Vec::new();
            for parameter in body[1..close]
                .split(|token| token.text == ",")
                .filter(|_| close > 1)
            {
                let follows_dots = is_variadic;
                is_variadic = parameter.last().is_some_and(|last| last.text == "...");
                match &parameter[..parameter.len() - usize::from(is_variadic)] {
                    [] if is_variadic && !follows_dots => names.push("__VA_ARGS__"),
                    [name] if name.kind == Kind::Word && !follows_dots => names.push(name.text),
                    _ => return Err(malformed()),
                }
            }
            if names.len() > MAX_PARAMETERS {
                return Err(format!(
                    "the macro `{}` has over {MAX_PARAMETERS} parameters",
                    name.text
                ));
            }
            (parameters, body) = (Some(names), &body[close + 1..]);
        }
        let (body, is_active) = (body.to_vec(), Cell::new(false));
        Ok((
            name.text,
            Self {
                parameters,
                is_variadic,
                body,
                is_from_library,
                is_active,
            },
        ))
    }

    /// Returns the index of the parameter that a token of the body names.
    pub(super) fn parameter(&self, token: &Token<'_>) -> Option<usize> {
        let parameters = self
            .parameters
            .as_ref()
            .filter(|_| token.kind == Kind::Word)?;
        parameters.iter().position(|&name| name == token.text)
    }
}

/// Four times what C++ asks of a compiler. It bounds the search in [`Macro::parameter`].
const MAX_PARAMETERS: usize = 1024;
