//! The macros and operators that no `#define` gives: the preprocessor's own, and the compiler's.

use gpu_rt_hal::Result;

use super::Preprocessor;
use super::expansion::{Context, Input};
use crate::front_end::lexer::{Kind, Token, quoted, spelling, stored, tokens_of, unquoted};
use crate::front_end::predefined::is_askable;

const OWN_MACROS: [&str; 6] = [
    "__has_include",
    "__has_include_next",
    "__FILE__",
    "__LINE__",
    "__COUNTER__",
    "_Pragma",
];

impl<'a> Preprocessor<'a, '_> {
    /// Outputs a word that is not a defined macro, or its value if it is built in.
    pub(super) fn expand_built_in(
        &mut self,
        word: Token<'a>,
        input: &mut Input<'a>,
        context: Context,
        output: &mut Vec<Token<'a>>,
    ) -> Result<()> {
        let is_condition = context == Context::Condition;
        let text = match word.text {
            "__LINE__" => word.place.line.to_string(),
            "__FILE__" => quoted(&self.output.file_names[word.place.file as usize]),
            "__COUNTER__" => {
                self.counter += 1;
                (self.counter - 1).to_string()
            }
            // In an argument it waits, since it may yet be quoted, repeated or dropped.
            "_Pragma" if input.reads_files && self.is_at_call(input) => {
                output.extend(self.pragma_operator(word, input)?);
                return Ok(());
            }
            name if is_condition
                && (name == "defined" || name.starts_with("__has_") && self.is_at_call(input)) =>
            {
                u8::from(self.test(word, input)?).to_string()
            }
            name => {
                // In code the compiler expands its own macros, but an argument may yet be quoted or
                // pasted.
                let is_argument = self.nesting > 0
                    && name.starts_with("__")
                    && !name.contains(char::is_lowercase);
                let is_needed = is_condition || is_argument && is_askable(name);
                let Some(value) = is_needed.then(|| self.predefined(name)).flatten() else {
                    output.push(word);
                    return Ok(());
                };
                value
            }
        };
        let value = tokens_of(stored(self.arena, &text), self.arena, word.place);
        output.extend(value.iter().map(|part| word.replaced(part.kind, part.text)));
        self.spend_on(&value, word)
    }

    fn pragma_operator(
        &mut self,
        word: Token<'a>,
        input: &mut Input<'a>,
    ) -> Result<Option<Token<'a>>> {
        let operand = self.parenthesised(word, input)?;
        match self.expanded_operand(word, &operand, Context::Code)?[..] {
            [literal] if literal.kind == Kind::Literal => {
                let text = stored(self.arena, &unquoted(literal.text));
                let mut line = tokens_of(text, self.arena, word.place);
                line.iter_mut().for_each(|token| token.place = word.place);
                self.pragma(word, &line)
            }
            _ => Err(self.error(word.place, "`_Pragma` needs one string")),
        }
    }

    /// Evaluates `defined`, or a test such as `__has_include`.
    fn test(&mut self, word: Token<'a>, input: &mut Input<'a>) -> Result<bool> {
        let operand = match self.is_at_call(input) {
            true => self.parenthesised(word, input)?,
            false => Vec::from_iter(self.next(input)?),
        };
        match (word.text, &operand[..]) {
            ("defined", [name]) if name.kind == Kind::Word => Ok(self.is_defined(*name)),
            ("defined", _) | (_, []) => {
                Err(self.error(word.place, format!("`{}` needs a name", word.text)))
            }
            ("__has_include" | "__has_include_next", _) => {
                let (name, is_quoted) = self.header_in(word, operand)?;
                self.has_header(&name, is_quoted, word.text.ends_with("next"))
            }
            (test, _) => {
                let is_name = operand
                    .iter()
                    .all(|token| token.kind == Kind::Word || token.text == "::");
                Ok(is_name
                    && self
                        .ask(&format!("{test}({})", spelling(&operand)))
                        .is_some())
            }
        }
    }

    pub(super) fn is_defined(&mut self, word: Token<'a>) -> bool {
        self.spread_doubt(word, Context::Condition);
        self.macros.contains_key(word.text)
            || OWN_MACROS.contains(&word.text)
            || self.predefined(word.text).is_some()
    }

    /// Returns the value that the compiler gives a macro which the source has not defined.
    fn predefined(&mut self, name: &'a str) -> Option<String> {
        if self.removed.contains(name) {
            return None;
        }
        let value = is_askable(name).then(|| self.ask(name)).flatten();
        if value.is_none() {
            self.note_undefined(name);
        }
        value
    }

    pub(super) fn ask(&mut self, question: &str) -> Option<String> {
        let answer = self.predefined.answers().get(question);
        self.output
            .questions
            .extend(answer.is_none().then(|| question.to_owned()));
        answer?.clone()
    }
}
