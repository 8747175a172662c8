//! Putting a call's arguments into a macro's body, and applying `#`, `##` and `__VA_OPT__`.
//!
//! What has no tokens is stood for by a placemarker: a token with no text.

use gpu_rt_hal::Result;

use super::Preprocessor;
use super::expansion::Context;
use super::macros::{Macro, depth_change, split_off_group};
use crate::front_end::lexer::{Kind, Lexer, Token, quoted, stored};

struct Call<'c, 'a> {
    name: Token<'a>,
    called: &'c Macro<'a>,
    context: Context,
    /// The arguments as they are written. A variadic macro's last one may be left out.
    written: Vec<&'c [Token<'a>]>,
    /// An argument is expanded only once, and only if that is needed.
    expanded: Vec<Option<Vec<Token<'a>>>>,
}

impl<'a> Preprocessor<'a, '_> {
    /// Returns what the call of a macro stands for. `inside` is all between its parentheses.
    pub(super) fn substituted(
        &mut self,
        name: Token<'a>,
        called: &Macro<'a>,
        inside: &[Token<'a>],
        context: Context,
    ) -> Result<Vec<Token<'a>>> {
        let wanted = called.parameters.as_ref().map_or(0, |all| all.len());
        let (limit, mut depth) = (
            if called.is_variadic {
                wanted
            } else {
                usize::MAX
            },
            0,
        );
        let is_separator = |token: &Token<'_>| {
            depth += depth_change(token);
            token.text == "," && depth == 0
        };
        let required = wanted - usize::from(called.is_variadic);
        let has_any = required > 0 || !inside.is_empty();
        let written = Vec::from_iter(inside.splitn(limit, is_separator).filter(|_| has_any));
        if !(required..=wanted).contains(&written.len()) {
            let (text, given) = (name.text, written.len());
            let message =
                format!("the macro `{text}` takes {required} arguments, and is given {given}");
            return Err(self.error(name.place, message));
        }
        let mut call = Call {
            name,
            called,
            context,
            written,
            expanded: vec![None; wanted],
        };
        let mut output = Vec::with_capacity(called.body.len());
        self.substitute(&mut call, &called.body, &mut output)?;
        if output.is_empty() {
            output.push(name.replaced(Kind::Punctuation, ""));
        }
        (output[0].follows_space, output[0].column) = (name.follows_space, name.column);
        Ok(output)
    }

    /// Appends a macro's body, or the operand of a `__VA_OPT__`.
    fn substitute(
        &mut self,
        call: &mut Call<'_, 'a>,
        mut body: &[Token<'a>],
        output: &mut Vec<Token<'a>>,
    ) -> Result<()> {
        let (name, called, mut is_pasted) = (call.name, call.called, false);
        while let Some(&first) = body.split_off_first() {
            if first.text == "##" {
                is_pasted = true;
                continue;
            }
            let here = Token {
                place: name.place,
                column: 0,
                ..first
            };
            let quoted_token = called
                .is_quoting(&first)
                .then(|| body.split_off_first())
                .flatten();
            let (token, start) = (quoted_token.unwrap_or(&first), output.len());
            if called.is_option(token) {
                let inside = split_off_group(&mut body).unwrap_or_default();
                self.spend_on(inside, name)?;
                if !self
                    .expanded_argument(call, call.expanded.len() - 1)?
                    .is_empty()
                {
                    self.substitute(call, inside, output)?;
                }
            } else if let Some(index) = called.parameter(token) {
                let is_last = called.is_variadic && index + 1 == call.expanded.len();
                // In GNU's `, ## __VA_ARGS__`, the comma goes if those arguments are left out.
                if is_pasted && is_last && quoted_token.is_none() && output[start - 1].text == "," {
                    is_pasted = false;
                    let written = call.written.get(index).copied();
                    output[start - 1].text = written.map_or("", |_| output[start - 1].text);
                    output.extend(written.unwrap_or_default());
                } else if is_pasted
                    || quoted_token.is_some()
                    || body.first().is_some_and(|next| next.text == "##")
                {
                    output.extend(call.written.get(index).copied().unwrap_or_default());
                } else {
                    output.extend(self.expanded_argument(call, index)?);
                }
                self.spend_on(&output[start..], name)?;
            } else {
                output.push(here);
            }
            self.spend_on(&[*token], name)?;
            if quoted_token.is_some() {
                let text = stringised(&output.split_off(start));
                output.push(here.replaced(Kind::Literal, stored(self.arena, &text)));
            } else if output.len() == start {
                output.push(here.replaced(Kind::Punctuation, ""));
            }
            output[start].follows_space = first.follows_space;
            if std::mem::take(&mut is_pasted) {
                self.spend_on(&output[start - 1..=start], name)?;
                if let Some(pasted) = self.pasted(output[start - 1], output[start]) {
                    output[start - 1] = pasted;
                    output.remove(start);
                }
            }
        }
        Ok(())
    }

    fn expanded_argument<'t>(
        &mut self,
        call: &'t mut Call<'_, 'a>,
        index: usize,
    ) -> Result<&'t [Token<'a>]> {
        if call.expanded[index].is_none() {
            let written = call.written.get(index).copied().unwrap_or_default();
            call.expanded[index] = Some(self.expanded_operand(call.name, written, call.context)?);
        }
        Ok(call.expanded[index].as_deref().unwrap_or_default())
    }

    /// Joins two tokens. If they do not form one, they stay two, as Microsoft's compiler has it.
    fn pasted(&self, left: Token<'a>, right: Token<'a>) -> Option<Token<'a>> {
        match (left.text, right.text) {
            (_, "") => Some(left),
            ("", _) => Some(Token {
                follows_space: left.follows_space,
                ..right
            }),
            (start, end) => {
                let text = stored(self.arena, &[start, end].concat());
                let mut lexer = Lexer::new(text, self.arena, left.place);
                let one = lexer
                    .next_token()
                    .filter(|_| lexer.next_token().is_none())?;
                Some(Token {
                    is_unexpandable: false,
                    ..left.replaced(one.kind, one.text)
                })
            }
        }
    }
}

/// Applies `#`.
fn stringised(tokens: &[Token<'_>]) -> String {
    let (mut text, mut follows_space) = (String::from('"'), false);
    for token in tokens {
        follows_space |= token.follows_space;
        if !token.text.is_empty() {
            text.extend((std::mem::take(&mut follows_space) && text.len() > 1).then_some(' '));
            // Outside a literal a backslash stays single, so that `\n` becomes an escape.
            match token.kind == Kind::Word || token.text == "\\" {
                true => text += token.text,
                false => {
                    text += quoted(token.text)[1..]
                        .strip_suffix('"')
                        .unwrap_or_default()
                }
            }
        }
    }
    // One left over must not escape the closing quote.
    let backslashes = text.len() - text.trim_end_matches('\\').len();
    text.truncate(text.len() - backslashes % 2);
    text + "\""
}
