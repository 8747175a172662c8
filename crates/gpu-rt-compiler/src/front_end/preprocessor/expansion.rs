//! Expanding macros.

use std::rc::Rc;

use gpu_rt_hal::Result;

use super::Preprocessor;
use super::macros::Macro;
use crate::front_end::lexer::{Kind, Token, quoted, spelling, tokens_of, unquoted};
use crate::front_end::{MAX_NESTING, predefined};

/// The limit on the tokens that all macros may produce. A few lines can ask for billions.
pub(super) const MAX_TOKENS: usize = 1 << 24;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Context {
    Code,
    /// The expression of an `#if`, where `defined` and the `__has_` tests are operators.
    Condition,
}

/// The tokens that remain to be read.
struct Input<'a> {
    /// The next token is last.
    stack: Vec<Token<'a>>,
    /// The macros whose expansions are on the stack, each with the stack's height beneath it.
    active: Vec<(Rc<Macro<'a>>, usize)>,
}

impl<'a> Input<'a> {
    fn next(&mut self) -> Option<Token<'a>> {
        while let Some((ended, _)) = self
            .active
            .pop_if(|(_, height)| self.stack.len() <= *height)
        {
            ended.is_active.set(false);
        }
        self.stack.pop()
    }

    fn is_at(&self, text: &str) -> bool {
        self.stack.last().is_some_and(|next| next.text == text)
    }
}

/// A macro's argument.
#[derive(Default)]
struct Argument<'a> {
    written: Vec<Token<'a>>,
    expanded: Option<Vec<Token<'a>>>,
}

impl<'a> Preprocessor<'a, '_> {
    /// Expands every macro in the tokens.
    pub(super) fn expanded(
        &mut self,
        tokens: Vec<Token<'a>>,
        context: Context,
    ) -> Result<Vec<Token<'a>>> {
        let mut output = Vec::with_capacity(tokens.len());
        match self.expand(tokens, context, &mut output)?.first() {
            Some(name) => Err(self.unclosed_call(name)),
            None => Ok(output),
        }
    }

    pub(super) fn unclosed_call(&self, name: &Token<'_>) -> gpu_rt_hal::Error {
        self.error(
            name.place,
            format!("the arguments of `{}` lack a `)`", name.text),
        )
    }

    /// Expands the tokens into `output`. If they end inside a macro's arguments, returns that call.
    pub(super) fn expand(
        &mut self,
        mut stack: Vec<Token<'a>>,
        context: Context,
        output: &mut Vec<Token<'a>>,
    ) -> Result<Vec<Token<'a>>> {
        stack.reverse();
        let mut input = Input {
            stack,
            active: Vec::new(),
        };
        while let Some(mut token) = input.next() {
            if token.kind != Kind::Word || token.is_unexpandable {
                output.push(token);
                continue;
            }
            self.spread_doubt(token, context);
            let visible =
                |found: &&Rc<Macro<'_>>| !found.is_from_library || context == Context::Condition;
            let Some(called) = self.macros.get(token.text).filter(visible).cloned() else {
                self.expand_built_in(token, &mut input, context, output)?;
                continue;
            };
            token.is_unexpandable = called.is_active.get();
            if token.is_unexpandable || called.parameters.is_some() && !input.is_at("(") {
                output.push(token);
                continue;
            }
            let mut arguments = Vec::new();
            if called.parameters.is_some() {
                match self.parenthesised(token, &mut input)? {
                    Ok(inside) => arguments = self.split_arguments(token, &called, inside)?,
                    Err(unclosed) => return Ok(unclosed),
                }
            }
            let mut body =
                self.substituted(token, &called, &called.body, &mut arguments, context)?;
            if let Some(first) = body.first_mut() {
                (first.follows_space, first.column) = (token.follows_space, token.column);
            }
            called.is_active.set(true);
            input.active.push((called, input.stack.len()));
            input.stack.extend(body.into_iter().rev());
        }
        Ok(Vec::new())
    }

    /// Counts work against [`MAX_TOKENS`].
    fn spend(&mut self, tokens: usize, name: Token<'_>) -> Result<()> {
        self.produced += tokens + 1;
        if self.produced > MAX_TOKENS {
            let message = format!(
                "with `{}`, macros expand to over {MAX_TOKENS} tokens",
                name.text
            );
            return Err(self.error(name.place, message));
        }
        Ok(())
    }

    /// Reads from a `(` to its `)`, and returns what is between. If the input ends first, the inner
    /// error is all that was read, from `name` on.
    fn parenthesised(
        &mut self,
        name: Token<'a>,
        input: &mut Input<'a>,
    ) -> Result<Result<Vec<Token<'a>>, Vec<Token<'a>>>> {
        let (mut read, mut depth) = (vec![name], 0);
        while let Some(mut token) = input.next() {
            depth += i64::from(token.text == "(") - i64::from(token.text == ")");
            if depth <= 0 {
                self.spend(read.len(), name)?;
                return Ok(Ok(read.split_off(read.len().min(2))));
            }
            if token.kind == Kind::Word && (self.nesting > 0 || !input.active.is_empty()) {
                let found = self.macros.get(token.text);
                token.is_unexpandable |= found.is_some_and(|found| found.is_active.get());
            }
            read.push(token);
        }
        self.spend(read.len(), name)?;
        Ok(Err(read))
    }

    fn split_arguments(
        &self,
        name: Token<'a>,
        called: &Macro<'a>,
        inside: Vec<Token<'a>>,
    ) -> Result<Vec<Argument<'a>>> {
        let wanted = called.parameters.as_ref().map_or(0, Vec::len);
        let (mut arguments, mut current, mut depth) = (Vec::new(), Argument::default(), 0);
        for token in inside {
            depth += i64::from(token.text == "(") - i64::from(token.text == ")");
            if token.text == ","
                && depth == 0
                && !(called.is_variadic && arguments.len() + 1 == wanted)
            {
                arguments.push(std::mem::take(&mut current));
            } else {
                current.written.push(token);
            }
        }
        if wanted > 0 || !arguments.is_empty() || !current.written.is_empty() {
            arguments.push(current);
        }
        if called.is_variadic && arguments.len() + 1 == wanted {
            arguments.push(Argument::default());
        }
        let (name_text, given) = (name.text, arguments.len());
        let wrong =
            || format!("the macro `{name_text}` takes {wanted} arguments, and is given {given}");
        (given == wanted)
            .then_some(arguments)
            .ok_or_else(|| self.error(name.place, wrong()))
    }

    /// Runs a step that may call itself, without overflowing the stack.
    fn nested<T>(
        &mut self,
        name: Token<'_>,
        step: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.nesting == MAX_NESTING {
            return Err(self.error(
                name.place,
                format!("macros are nested more than {MAX_NESTING} deep"),
            ));
        }
        self.nesting += 1;
        let result = step(self);
        self.nesting -= 1;
        result
    }

    fn expanded_argument<'t>(
        &mut self,
        name: Token<'a>,
        argument: &'t mut Argument<'a>,
        context: Context,
    ) -> Result<&'t [Token<'a>]> {
        if argument.expanded.is_none() {
            let written = argument.written.clone();
            argument.expanded = Some(self.nested(name, |this| this.expanded(written, context))?);
        }
        Ok(argument.expanded.as_deref().unwrap_or_default())
    }

    /// Returns a macro's body, or a part of it, with its parameters replaced and `#` and `##`
    /// applied. `name` is the token that called the macro.
    fn substituted(
        &mut self,
        name: Token<'a>,
        called: &Macro<'a>,
        mut body: &[Token<'a>],
        arguments: &mut [Argument<'a>],
        context: Context,
    ) -> Result<Vec<Token<'a>>> {
        let mut output: Vec<Token<'a>> = Vec::with_capacity(body.len());
        // Where the left operand of a `##` would start. An empty argument leaves it empty.
        let mut operand_start = 0;
        let mut is_pasted = false;
        while let Some(&written) = body.split_off_first() {
            if written.text == "##" {
                is_pasted = true;
                continue;
            }
            let is_quoted = written.text == "#" && called.parameters.is_some() && !body.is_empty();
            let token = if is_quoted {
                *body.split_off_first().unwrap_or(&written)
            } else {
                written
            };
            let (start, parameter) = (output.len(), called.parameter(&token));
            let here = Token {
                place: name.place,
                column: 0,
                ..written
            };
            if token.text == "__VA_OPT__" && called.is_variadic {
                let inside = split_off_group(&mut body);
                if let Some(rest) = arguments.last_mut()
                    && !self.expanded_argument(name, rest, context)?.is_empty()
                {
                    let step = |this: &mut Self| {
                        this.substituted(name, called, inside, arguments, context)
                    };
                    output.extend(self.nested(name, step)?);
                }
            } else if let Some(index) = parameter {
                let is_operand =
                    is_quoted || is_pasted || body.first().is_some_and(|next| next.text == "##");
                output.extend_from_slice(match is_operand {
                    true => &arguments[index].written,
                    false => self.expanded_argument(name, &mut arguments[index], context)?,
                });
            } else {
                output.push(Token {
                    place: name.place,
                    column: 0,
                    ..token
                });
            }
            self.spend(output.len() - start, name)?;
            if is_quoted {
                let text = quoted(&spelling(&output.split_off(start)));
                self.spend(text.len() / 8, name)?;
                output.push(here.replaced(Kind::Literal, self.arena.alloc_str(&text)));
            }
            if let Some(first) = output.get_mut(start) {
                first.follows_space = written.follows_space;
            }
            let is_rest = called.is_variadic && parameter == Some(arguments.len() - 1);
            if !std::mem::take(&mut is_pasted) || operand_start == start {
                operand_start = start;
            } else if is_rest && output[start - 1].text == "," {
                // In GNU's `, ## __VA_ARGS__`, the comma goes if there are no arguments.
                output.truncate(if output.len() == start {
                    start - 1
                } else {
                    output.len()
                });
                operand_start = operand_start.min(output.len());
            } else if start < output.len() {
                let pasted = self.pasted(output[start - 1], output[start], name)?;
                output.splice(start - 1..=start, pasted);
            }
        }
        Ok(output)
    }

    /// Joins two tokens. If they do not form one, they stay two, as Microsoft's compiler has it.
    fn pasted(
        &mut self,
        left: Token<'a>,
        right: Token<'a>,
        name: Token<'a>,
    ) -> Result<Vec<Token<'a>>> {
        self.spend((left.text.len() + right.text.len()) / 8, name)?;
        let text = self.arena.alloc_str(&[left.text, right.text].concat());
        Ok(match tokens_of(text, self.arena, left.place)[..] {
            [one] => vec![Token {
                is_unexpandable: false,
                ..left.replaced(one.kind, one.text)
            }],
            _ => vec![left, right],
        })
    }

    /// Outputs a word that is not a defined macro, or its value if the preprocessor or the compiler
    /// has it built in.
    fn expand_built_in(
        &mut self,
        word: Token<'a>,
        input: &mut Input<'a>,
        context: Context,
        output: &mut Vec<Token<'a>>,
    ) -> Result<()> {
        let is_condition = context == Context::Condition;
        let is_test = is_condition && (word.text == "defined" || word.text.starts_with("__has_"));
        let mut operand = Vec::new();
        if (is_test || word.text == "_Pragma") && input.is_at("(") {
            operand = self
                .parenthesised(word, input)?
                .map_err(|_| self.unclosed_call(&word))?;
        }
        let number = |value: usize| (Kind::Number, value.to_string());
        let (kind, text) = match word.text {
            "defined" if is_condition => {
                let name = operand
                    .pop()
                    .or_else(|| input.next())
                    .filter(|name| name.kind == Kind::Word);
                let name = name.ok_or_else(|| self.error(word.place, "`defined` needs a name"))?;
                number(self.is_defined(name).into())
            }
            "__has_include" | "__has_include_next" if is_condition => {
                let (name, is_quoted) =
                    self.nested(word, |this| this.header_in(operand, word.place))?;
                number(
                    self.has_header(&name, is_quoted, word.text.ends_with("next"))?
                        .into(),
                )
            }
            test if is_test && !operand.is_empty() => {
                let is_name = operand
                    .iter()
                    .all(|token| token.kind == Kind::Word || token.text == "::");
                number(
                    (is_name
                        && self
                            .ask(&format!("{test}({})", spelling(&operand)))
                            .is_some())
                    .into(),
                )
            }
            "_Pragma" if !operand.is_empty() => {
                let operand = self.nested(word, |this| this.expanded(operand, Context::Code))?;
                let text = unquoted(operand.first().map_or("", |literal| literal.text));
                let line = tokens_of(self.arena.alloc_str(&text), self.arena, word.place);
                output.extend(self.nested(word, |this| this.pragma(word, line))?);
                return Ok(());
            }
            "__LINE__" => number(word.place.line as usize),
            "__FILE__" => {
                let name = quoted(&self.output.file_names[word.place.file as usize]);
                self.spend(name.len() / 8, word)?;
                (Kind::Literal, name)
            }
            "__COUNTER__" => {
                self.counter += 1;
                number(self.counter - 1)
            }
            name => {
                // In code the compiler expands its own macros, but an argument may yet be quoted or
                // pasted.
                let is_argument = self.nesting > 0
                    && !name.contains(char::is_lowercase)
                    && name.starts_with("__");
                let is_needed = is_condition || is_argument && predefined::is_askable(name);
                match is_needed.then(|| self.predefined(name)).flatten() {
                    Some(value) => {
                        let value = tokens_of(self.arena.alloc_str(&value), self.arena, word.place);
                        output.extend(value.iter().map(|part| word.replaced(part.kind, part.text)));
                    }
                    None => output.push(word),
                }
                return Ok(());
            }
        };
        output.push(word.replaced(kind, self.arena.alloc_str(&text)));
        Ok(())
    }
}

/// Takes a `(` and its `)` from the front of the tokens, and returns what is between.
fn split_off_group<'t, 'a>(tokens: &mut &'t [Token<'a>]) -> &'t [Token<'a>] {
    let mut depth = 0;
    let close = tokens.iter().position(|token| {
        depth += i64::from(token.text == "(") - i64::from(token.text == ")");
        depth <= 0
    });
    let group = tokens.split_off(..close.map_or(tokens.len(), |close| close + 1));
    (group.and_then(|group| group.get(1..close?))).unwrap_or_default()
}
