//! Splitting functions into statements, and telling which of those do work.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use super::MAX_NESTING;
use super::code::{Code, Keyword, keyword};
use super::declarations::Kind;
use super::lexer::Kind as TokenKind;
use super::preprocessor::condition;
use super::program::Program;
use super::reach::Kept;
use crate::text::starts_with_any;

/// The starts of the libraries' functions and of the instructions that change no result: they only
/// order other work, hasten it or report on it.
const IDLE_CALLS: &str = "__builtin_assume __builtin_prefetch __nanosleep __pipeline_commit \
    __pipeline_wait __sync __threadfence cudaGridDependency cudaTrigger printf";
const IDLE_INSTRUCTIONS: &str = "bar cp.async.bulk.commit cp.async.bulk.prefetch cp.async.bulk.wait \
    cp.async.commit cp.async.wait fence griddepcontrol mbarrier membar nanosleep prefetch setmaxnreg";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// What controls the next statement, such as `if (...)`, `else` or `case 1:`.
    Head,
    /// A declaration whose value comes from other names.
    Declaration,
    /// It may change a kernel's results.
    Work,
    Idle,
}

/// A simple statement, a head or a brace.
pub(super) struct Piece {
    pub(super) range: Range<usize>,
    /// A hash of its line and text, which is the same for every architecture.
    pub(super) identity: u64,
    pub(super) role: Role,
    /// Whether it is a `return`, a `break`, a `continue` or a `goto`.
    pub(super) is_jump: bool,
    /// Whether all that it does is to assign or return zeros.
    pub(super) is_stub: bool,
    /// Whether it has PTX, or names a function that does.
    pub(super) has_ptx: bool,
    /// The text of a head, and otherwise nothing.
    pub(super) head: String,
}

pub(super) struct Function {
    pub(super) name: String,
    /// A hash of the line and text of its signature.
    pub(super) identity: u64,
    /// The last is the closing brace.
    pub(super) pieces: Vec<Piece>,
}

/// Returns the kept functions, other than the `constexpr` ones.
pub(super) fn functions(program: &Program<'_>, kept: &[Kept]) -> Vec<Function> {
    let code = &program.code;
    let mut splitter = Splitter {
        code,
        has_work: HashMap::new(),
        ptx_words: HashSet::from(["asm", "__asm", "__asm__"]),
    };
    let mut functions = Vec::new();
    for (index, declaration) in program.declarations.iter().enumerate() {
        let Range { start, end } = declaration.range;
        let is_wanted = kept[index] == Kept::Whole && declaration.kind == Kind::Function;
        let body = declaration.body.filter(|_| is_wanted).unwrap_or(end)..end;
        let is_last_brace = |&at: &usize| code.text(at) == "{" && code.after(at) == end;
        let Some(open) = code.outermost(body).find(is_last_brace) else {
            continue;
        };
        let (name, pieces) = (program.name(index), splitter.split(open + 1..end));
        *splitter.has_work.entry(name).or_default() |= pieces.iter().any(|p| p.role == Role::Work);
        if pieces.iter().any(|piece| piece.has_ptx) {
            splitter.ptx_words.insert(name);
        }
        if !program.has_word(index, "constexpr") {
            functions.push(Function {
                name: program.qualified(index, name),
                identity: identity(code, start..open),
                pieces,
            });
        }
    }
    functions
}

fn identity(code: &Code<'_>, range: Range<usize>) -> u64 {
    let mut hasher = DefaultHasher::new();
    code.tokens[range.start].place.line.hash(&mut hasher);
    range.for_each(|at| code.text(at).hash(&mut hasher));
    hasher.finish()
}

struct Splitter<'c, 'a> {
    code: &'c Code<'a>,
    /// Whether any function of each name so far does work.
    has_work: HashMap<&'a str, bool>,
    /// The words that start PTX, and the names of the functions so far that have some.
    ptx_words: HashSet<&'a str>,
}

impl Splitter<'_, '_> {
    fn split(&self, body: Range<usize>) -> Vec<Piece> {
        let (code, mut pieces, mut start) = (self.code, Vec::new(), body.start);
        // A macro may put equal pieces on one line.
        let mut repeats = HashMap::<u64, u64>::new();
        // The start and end of each branch that a constant condition rules out.
        let mut dead = HashMap::new();
        while start < body.end {
            if let Some(end) = dead.remove(&start) {
                start = end;
                continue;
            }
            let head_end = self.end_of_head(start, body.end);
            let range = start..head_end.unwrap_or_else(|| self.end_of_statement(start, body.end));
            dead.extend(self.dead_branch(range.clone(), body.end));
            let identity = identity(code, range.clone());
            let repeat = repeats.entry(identity).or_default();
            *repeat += 1;
            let head = range.clone().filter(|_| head_end.is_some());
            pieces.push(Piece {
                identity: identity.wrapping_add(*repeat),
                role: head_end.map_or_else(|| self.role(range.clone()), |_| Role::Head),
                is_jump: matches!(code.text(start), "return" | "break" | "continue" | "goto"),
                is_stub: self.is_stub(range.clone()),
                has_ptx: range
                    .clone()
                    .any(|at| self.ptx_words.contains(code.text(at))),
                head: head.flat_map(|at| [code.text(at), " "]).collect(),
                range: range.clone(),
            });
            start = range.end;
        }
        pieces
    }

    /// For a head such as `if (__CUDA_ARCH__ < 800)`, returns the branch that is never taken.
    fn dead_branch(&self, head: Range<usize>, end: usize) -> Option<(usize, usize)> {
        let code = self.code;
        let open = (head.clone().take(3)).find(|&at| code.text(at) == "(");
        let tokens = &code.tokens[code.inside(open.filter(|_| code.text(head.start) == "if")?)];
        if tokens.iter().any(|token| token.kind == TokenKind::Word) {
            return None;
        }
        // This leaves the body's closing brace alone, even if the source lacks a statement.
        let end_of_branch = |start| {
            let heads = std::iter::successors(Some(start), |&at| self.end_of_head(at, end));
            let first = heads.take(MAX_NESTING).last()?;
            let after = match code.text(first) {
                "{" => code.after(first),
                _ => self.end_of_statement(first, end),
            };
            (after < end && matches!(code.previous(after), ";" | "}")).then_some(after)
        };
        let after_first = end_of_branch(head.end)?;
        match condition::evaluate(tokens).ok()? {
            false => Some((head.end, after_first)),
            true if code.text(after_first) == "else" => {
                Some((after_first, end_of_branch(after_first)?))
            }
            true => None,
        }
    }

    fn is_stub(&self, range: Range<usize>) -> bool {
        let code = self.code;
        let is_start = |&at: &usize| matches!(code.text(at), "=" | "return");
        let Some(start) = code.outermost(range.clone()).find(is_start) else {
            return false;
        };
        // A name must be a type or a maker, as in `T(0)` and `make_float2(0, 0)`.
        (start + 1..range.end).all(|at| match code.tokens[at].kind {
            TokenKind::Number => code.text(at).chars().all(|c| "0.fFuUlL".contains(c)),
            _ if code.is_name(at) => match code.text(at + 1) {
                "(" => code.text(at + 2) != ")",
                next => next == "{",
            },
            _ => !matches!(code.text(at), "true" | "~" | "!"),
        })
    }

    fn end_of_head(&self, start: usize, end: usize) -> Option<usize> {
        let code = self.code;
        match code.text(start) {
            "else" | "do" => Some(start + 1),
            "if" | "for" | "while" | "switch" => {
                let open = start + 1 + usize::from(code.text(start + 1) == "constexpr");
                (code.text(open) == "(").then(|| code.after(open))
            }
            "case" | "default" => {
                let is_end = |&at: &usize| matches!(code.text(at), ":" | ";" | "{" | "}");
                let last = (start..end).find(is_end)?;
                (code.text(last) == ":").then_some(last + 1)
            }
            _ => None,
        }
    }

    /// Returns the end of a statement, or where the body of a lambda in it starts.
    fn end_of_statement(&self, start: usize, end: usize) -> usize {
        let (code, mut at, mut is_lambda) = (self.code, start, false);
        while at < end {
            match code.text(at) {
                "{" if at > start && !is_lambda => at = code.after(at),
                ";" | "{" | "}" => return at + 1,
                text => {
                    is_lambda |= text == "]" && matches!(code.text(at + 1), "(" | "{" | "<");
                    at += 1;
                }
            }
        }
        end
    }

    fn role(&self, range: Range<usize>) -> Role {
        let (code, start) = (self.code, range.start);
        let words = Vec::from_iter(range.clone().map(|at| code.text(at)));
        let has_name = |range: Range<usize>| range.into_iter().any(|at| code.is_name(at));
        let is_idle = match words[..] {
            [.., "{" | "}"] | ["(", "void", ")", ..] | ["static_cast", "<", "void", ">", ..] => {
                true
            }
            ["using" | "static_assert" | "goto", ..] => true,
            ["asm" | "__asm" | "__asm__", ..] => {
                let text = words.iter().find_map(|word| word.strip_prefix('"'));
                text.is_some_and(|text| starts_with_any(text.trim_start(), IDLE_INSTRUCTIONS))
            }
            _ if self.is_declaration(start) => {
                let value = range
                    .clone()
                    .find(|&at| matches!(code.text(at), "=" | "(" | "{"));
                if value.is_some_and(|value| has_name(value..range.end)) {
                    return Role::Declaration;
                }
                true
            }
            _ => !has_name(range.clone()) || self.is_idle_call(range),
        };
        if is_idle { Role::Idle } else { Role::Work }
    }

    fn is_declaration(&self, start: usize) -> bool {
        let code = self.code;
        if !code.is_name(start) {
            return keyword(code.text(start)).is_some_and(|kind| kind != Keyword::Other);
        }
        let next = code.after_qualified_name(start);
        code.is_name(next) || matches!(code.text(next), "*" | "&" | "const")
    }

    fn is_idle_call(&self, range: Range<usize>) -> bool {
        let code = self.code;
        let open = code.after_qualified_name(range.start);
        let names = code.outermost(range.start..open.min(range.end));
        let callee = names.filter(|&at| code.is_name(at)).last();
        let is_idle = |name| match self.has_work.get(name) {
            Some(has_work) => !has_work,
            None => starts_with_any(name, IDLE_CALLS),
        };
        code.text(open) == "("
            && code.after(open) + 1 == range.end
            && callee.is_some_and(|at| is_idle(code.text(at)))
    }
}
