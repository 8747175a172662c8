//! Finding the calls of macros, and reading their results again.

use std::mem::take;
use std::rc::Rc;

use gpu_rt_hal::Result;

use super::Preprocessor;
use super::macros::{Macro, depth_change};
use crate::front_end::MAX_NESTING;
use crate::front_end::lexer::{Kind, Token};

/// The limit on the tokens that macros and repeated includes may handle, besides one for each byte
/// of the source. A few lines can ask for billions.
pub(super) const MAX_WORK: usize = if cfg!(fuzzing) { 1 << 15 } else { 1 << 24 };
/// A long token counts once more for each so many of its bytes.
const BYTES_PER_TOKEN: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Context {
    Code,
    /// The expression of an `#if`, where `defined` and the `__has_` tests are operators.
    Condition,
}

/// The tokens that remain to be read.
#[derive(Default)]
pub(super) struct Input<'a> {
    /// The next token is last. An empty one is a placemarker, which only passes on its space.
    stack: Vec<Token<'a>>,
    /// The macros whose expansions are on the stack, each with the stack's height beneath it.
    active: Vec<(Rc<Macro<'a>>, usize)>,
    /// Whether the open files follow the stack.
    pub(super) reads_files: bool,
}

impl<'a> Preprocessor<'a, '_> {
    /// Expands the open files into the output.
    pub(super) fn expand_files(&mut self) -> Result<()> {
        let input = Input {
            reads_files: true,
            ..Input::default()
        };
        let mut tokens = take(&mut self.output.tokens);
        self.expand(input, Context::Code, &mut tokens)?;
        self.output.tokens = tokens;
        Ok(())
    }

    /// Expands every macro in the tokens.
    pub(super) fn expanded(
        &mut self,
        tokens: &[Token<'a>],
        context: Context,
    ) -> Result<Vec<Token<'a>>> {
        let stack = tokens.iter().rev().copied().collect();
        let mut output = Vec::with_capacity(tokens.len());
        self.expand(
            Input {
                stack,
                ..Input::default()
            },
            context,
            &mut output,
        )?;
        Ok(output)
    }

    /// Like [`expanded`](Self::expanded), for an operand of `name`. Only this recurses.
    pub(super) fn expanded_operand(
        &mut self,
        name: Token<'_>,
        tokens: &[Token<'a>],
        context: Context,
    ) -> Result<Vec<Token<'a>>> {
        if self.nesting == MAX_NESTING {
            return Err(self.error(
                name.place,
                format!("macros are nested more than {MAX_NESTING} deep"),
            ));
        }
        self.nesting += 1;
        let result = self.expanded(tokens, context);
        self.nesting -= 1;
        result
    }

    fn expand(
        &mut self,
        mut input: Input<'a>,
        context: Context,
        output: &mut Vec<Token<'a>>,
    ) -> Result<()> {
        while let Some(mut token) = self.next(&mut input)? {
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
            if token.is_unexpandable || called.parameters.is_some() && !self.is_at_call(&input) {
                output.push(token);
                continue;
            }
            let inside = match called.parameters {
                Some(_) => self.parenthesised(token, &mut input)?,
                None => Vec::new(),
            };
            let body = self.substituted(token, &called, &inside, context)?;
            called.is_active.set(true);
            input.active.push((called, input.stack.len()));
            input.stack.extend(body.into_iter().rev());
        }
        Ok(())
    }

    /// Returns the next token, as it is written.
    pub(super) fn next(&mut self, input: &mut Input<'a>) -> Result<Option<Token<'a>>> {
        let mut follows_space = false;
        loop {
            let has_ended = |(_, height): &mut (_, usize)| input.stack.len() <= *height;
            while let Some((ended, _)) = input.active.pop_if(has_ended) {
                ended.is_active.set(false);
            }
            let token = match input.stack.pop() {
                None if input.reads_files => self.next_in_files(0)?,
                token => token,
            };
            follows_space |= token.is_some_and(|token| token.follows_space);
            if token.is_none_or(|token| !token.text.is_empty()) {
                return Ok(token.map(|token| Token {
                    follows_space,
                    ..token
                }));
            }
        }
    }

    /// Returns whether a `(` is next. As in g++, it cannot be past a directive or a file's end.
    pub(super) fn is_at_call(&self, input: &Input<'a>) -> bool {
        let in_file = || {
            self.frames
                .last()
                .filter(|_| input.reads_files)?
                .lexer
                .clone()
                .next_token()
        };
        let on_stack = input.stack.iter().rfind(|token| !token.text.is_empty());
        on_stack
            .copied()
            .or_else(in_file)
            .is_some_and(|next| next.text == "(")
    }

    /// Reads from the `(` after `name` to its `)`, and returns what is between.
    pub(super) fn parenthesised(
        &mut self,
        name: Token<'a>,
        input: &mut Input<'a>,
    ) -> Result<Vec<Token<'a>>> {
        self.next(input)?;
        let (mut inside, mut depth) = (Vec::new(), 1);
        while let Some(mut token) = self.next(input)? {
            depth += depth_change(&token);
            if depth == 0 {
                self.spend_on(&inside, name)?;
                return Ok(inside);
            }
            // The macro may have ended by the time that the argument is expanded.
            if token.kind == Kind::Word && !input.active.is_empty() {
                let found = self.macros.get(token.text);
                token.is_unexpandable |= found.is_some_and(|found| found.is_active.get());
            }
            inside.push(token);
        }
        Err(self.error(
            name.place,
            format!("the arguments of `{}` lack a `)`", name.text),
        ))
    }

    /// Counts the tokens that the macro `name` handles against [`MAX_WORK`].
    pub(super) fn spend_on(&mut self, tokens: &[Token<'_>], name: Token<'_>) -> Result<()> {
        let work = tokens
            .iter()
            .map(|token| 1 + token.text.len() / BYTES_PER_TOKEN);
        if self.can_afford(work.sum()) {
            return Ok(());
        }
        let message = format!(
            "with `{}`, macros expand to over {MAX_WORK} tokens",
            name.text
        );
        Err(self.error(name.place, message))
    }

    pub(super) fn can_afford(&mut self, work: usize) -> bool {
        self.work += work;
        self.work <= MAX_WORK + self.bytes_read
    }
}
