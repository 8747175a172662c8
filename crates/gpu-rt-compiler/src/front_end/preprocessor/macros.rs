//! A macro's definition.

use std::cell::Cell;
use std::collections::BTreeMap;

use crate::front_end::lexer::{Kind, Token};

pub(super) struct Macro<'a> {
    /// The index of each parameter, or `None` for an object-like macro.
    pub(super) parameters: Option<BTreeMap<&'a str, usize>>,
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
    /// Parses what follows the name in a `#define`. The error says what is wrong.
    pub(super) fn parse(
        mut line: &[Token<'a>],
        is_from_library: bool,
    ) -> Result<Self, &'static str> {
        let (mut parameters, mut is_variadic) = (None, false);
        if line
            .first()
            .is_some_and(|open| open.text == "(" && !open.follows_space)
        {
            let list = split_off_group(&mut line).ok_or("has no `)` after its parameters")?;
            let names = parameters.insert(BTreeMap::new());
            for parameter in list
                .split(|token| token.text == ",")
                .filter(|_| !list.is_empty())
            {
                let follows_dots = is_variadic;
                is_variadic = parameter.last().is_some_and(|last| last.text == "...");
                let name = match &parameter[..parameter.len() - usize::from(is_variadic)] {
                    [] if is_variadic && !follows_dots => "__VA_ARGS__",
                    [name] if name.kind == Kind::Word && !follows_dots => name.text,
                    _ => return Err("has malformed parameters"),
                };
                if names.insert(name, names.len()).is_some() {
                    return Err("has two parameters of one name");
                }
            }
        }
        let (body, is_active) = (line.to_vec(), Cell::new(false));
        let parsed = Self {
            parameters,
            is_variadic,
            body,
            is_from_library,
            is_active,
        };
        parsed.check(line, false).map(|()| parsed)
    }

    /// Checks the operators in the body, or in the operand of a `__VA_OPT__`.
    fn check(&self, mut body: &[Token<'_>], is_optional: bool) -> Result<(), &'static str> {
        if [body.first(), body.last()]
            .iter()
            .flatten()
            .any(|end| end.text == "##")
        {
            return Err("has a `##` that lacks an operand");
        }
        let can_be_quoted = |next| self.parameter(next).is_some() || self.is_option(next);
        while let Some(token) = body.split_off_first() {
            if self.is_option(token) {
                let inside = split_off_group(&mut body).filter(|_| !is_optional);
                self.check(inside.ok_or("has a malformed `__VA_OPT__`")?, true)?;
            } else if self.is_quoting(token) && !body.first().is_some_and(can_be_quoted) {
                return Err("has a `#` that no parameter follows");
            }
        }
        Ok(())
    }

    /// Returns the index of the parameter that a token of the body names.
    pub(super) fn parameter(&self, token: &Token<'_>) -> Option<usize> {
        let parameters = self
            .parameters
            .as_ref()
            .filter(|_| token.kind == Kind::Word)?;
        parameters.get(token.text).copied()
    }

    pub(super) fn is_quoting(&self, token: &Token<'_>) -> bool {
        token.text == "#" && self.parameters.is_some()
    }

    pub(super) fn is_option(&self, token: &Token<'_>) -> bool {
        token.text == "__VA_OPT__" && self.is_variadic
    }
}

/// Returns how a token changes the depth of parentheses.
pub(super) fn depth_change(token: &Token<'_>) -> i64 {
    i64::from(token.text == "(") - i64::from(token.text == ")")
}

/// Takes a `(` and its `)` from the front of the tokens, and returns what is between.
pub(super) fn split_off_group<'t, 'a>(tokens: &mut &'t [Token<'a>]) -> Option<&'t [Token<'a>]> {
    let mut depth = 0;
    let close = tokens.iter().position(|token| {
        depth += depth_change(token);
        depth <= 0
    })?;
    tokens.split_off(..=close)?.get(1..close)
}
