//! Finding the names that a declaration uses.
//!
//! Local names are told from others, so that a kernel's parameter `width` does not keep a host
//! variable of that name. A local that is missed only keeps too much, so nothing counts as a
//! declaration unless it could hardly be an expression.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::code::{Code, Keyword, keyword};
use super::declarations::{Declaration, Kind};

/// A use of a name, such as `x`, `a::b::x` or `.x`.
#[derive(Debug)]
pub(super) struct Reference<'a> {
    /// The name's parts. It ends at any template arguments.
    pub(super) path: Vec<&'a str>,
    /// The token of its last part.
    pub(super) at: usize,
    /// Whether it can only be a class's member: it follows `.`, `->` or a local type.
    pub(super) is_member: bool,
}

/// Returns the references of a declaration, without those of its members. `classes` are the
/// classes around it, whose template parameters it can use.
pub(super) fn of<'a>(
    code: &Code<'a>,
    declaration: &Declaration,
    classes: &[&Declaration],
) -> Vec<Reference<'a>> {
    let mut scanner = Scanner::new(code);
    let (range, end) = (declaration.range.clone(), declaration.range.end);
    for template in classes.iter().chain([&declaration]) {
        for at in code.outermost(template.range.start..template.specifiers) {
            if code.text(at) == "<" && code.previous(at) == "template" {
                scanner.template_parameters(at, end);
            }
        }
    }
    // A using-declaration's name is also a use.
    let is_using = code.text(declaration.specifiers) == "using"
        && !range.clone().any(|at| code.text(at) == "=");
    if !is_using {
        scanner.not_references.extend(&declaration.names);
    }
    scanner
        .declared_at
        .extend(declaration.enumerators.iter().map(|&at| (at, end)));
    declaration
        .parameters
        .into_iter()
        .for_each(|open| scanner.parameters(open, end));
    match declaration
        .body
        .filter(|_| declaration.kind != Kind::Function && !declaration.members.is_empty())
    {
        Some(open) => {
            scanner.scan(range.start..open);
            scanner.scan(code.after(open)..end);
        }
        None => scanner.scan(range.clone()),
    }
    // The count of `#pragma unroll` may name constants.
    let first = code
        .directives
        .partition_point(|(at, _)| *at <= range.start);
    for (at, directive) in code.directives[first..]
        .iter()
        .take_while(|(at, _)| *at < end)
    {
        let words = directive
            .text
            .strip_prefix("#pragma unroll")
            .unwrap_or_default()
            .split(' ');
        let names = words.filter(|word| word.starts_with(|c: char| c.is_alphabetic() || c == '_'));
        let names =
            names.filter(|name| !scanner.local_until.contains_key(name) && keyword(name).is_none());
        scanner.found.extend(names.map(|name| Reference {
            path: vec![name],
            at: *at - 1,
            is_member: false,
        }));
    }
    scanner.found
}

/// Returns the references of an expression, such as the name of a template instance.
pub(super) fn of_expression<'a>(code: &Code<'a>) -> Vec<Reference<'a>> {
    let mut scanner = Scanner::new(code);
    scanner.scan(0..code.tokens.len());
    scanner.found
}

struct Scanner<'c, 'a> {
    code: &'c Code<'a>,
    found: Vec<Reference<'a>>,
    /// For each local name, the token at which its scope ends.
    local_until: HashMap<&'a str, usize>,
    /// The tokens ahead that declare a local name, with the ends of their scopes.
    declared_at: HashMap<usize, usize>,
    not_references: HashSet<usize>,
}

impl<'c, 'a> Scanner<'c, 'a> {
    fn new(code: &'c Code<'a>) -> Self {
        let (local_until, declared_at, not_references) = Default::default();
        Self {
            code,
            found: Vec::new(),
            local_until,
            declared_at,
            not_references,
        }
    }

    fn scan(&mut self, range: Range<usize>) {
        let code = self.code;
        // The ends of the open brackets, and whether each holds statements.
        let mut open: Vec<(usize, bool)> = Vec::new();
        let mut at = range.start;
        while at < range.end {
            while open.pop_if(|(end, _)| *end <= at).is_some() {}
            if let Some(&(end, true)) = open.last()
                && matches!(code.previous(at), "{" | "}" | ";" | ":")
                && (code.previous(at) != ":" || self.follows_label(at))
            {
                self.statement(at, end);
            }
            match code.text(at) {
                "{" => open.push((code.after(at), code.has_statements(at))),
                "(" | "[" => {
                    self.bracket(at);
                    open.push((code.after(at), false));
                }
                "goto" => at += 1,
                _ if code.is_name(at) => at = self.name(at),
                _ => {}
            }
            at += 1;
        }
    }

    /// Returns whether the `:` before a token ends a label, and is not part of `? :`.
    fn follows_label(&self, at: usize) -> bool {
        let starts_statement = |at| matches!(self.code.previous(at), "{" | "}" | ";" | "case");
        at.checked_sub(2).is_some_and(starts_statement)
    }

    /// Records the name that starts here, and returns its last token.
    fn name(&mut self, first: usize) -> usize {
        let code = self.code;
        if let Some(end) = self.declared_at.remove(&first) {
            self.declare_now(first, end);
            return first;
        }
        let (mut at, mut path) = (first, Vec::new());
        loop {
            path.extend((!self.not_references.contains(&at)).then(|| code.text(at)));
            let next = at + 2 + usize::from(code.text(at + 2) == "template");
            if code.text(at + 1) != "::" || !code.is_name(next) {
                break;
            }
            at = next;
        }
        let before = first - usize::from(matches!(code.previous(first), "template" | "~"));
        let is_qualified = code.previous(before) == "::";
        let is_member = matches!(code.previous(before), "." | "->") && !self.is_return_type(before)
            || is_qualified
                && matches!(code.previous(before - 1), ">" | ">>")
                && self.is_adjacent(before - 1);
        let is_local = !is_member
            && !is_qualified
            && self
                .local_until
                .get(code.text(first))
                .is_some_and(|&end| first < end);
        if path.len() > usize::from(is_local) {
            // After `Traits<T>::`, or in `x.Base::f()`, a name may also be a class's own.
            let is_member = is_local || is_member && (path.len() == 1 || is_qualified);
            self.found.push(Reference {
                path,
                at,
                is_member,
            });
        }
        at
    }

    /// Returns whether no space comes before a token, which tells `A<T>::b` from `a > ::b`.
    fn is_adjacent(&self, at: usize) -> bool {
        !self.code.tokens[at].follows_space
    }

    /// Returns whether the token follows the `->` of a trailing return type. A call can look the
    /// same, so the name after any `) ->` may be either a member or a type.
    fn is_return_type(&self, at: usize) -> bool {
        let code = self.code;
        code.previous(at) == "->" && {
            let before = code.previous(at - 1);
            keyword(before).is_some() && before != "this"
                || matches!(before, "&" | "&&")
                || before == ")" && !self.is_adjacent(at - 1)
                || matches!(code.text(code.after_qualified_name(at)), "{")
        }
    }

    fn declare_now(&mut self, at: usize, end: usize) {
        let until = self.local_until.entry(self.code.text(at)).or_default();
        *until = end.max(*until);
    }

    /// Notes what the `(` or `[` here declares.
    fn bracket(&mut self, open: usize) {
        let code = self.code;
        let (after, before) = (code.after(open), code.previous(open));
        let next = code.text(after);
        if code.text(open) == "[" {
            if code.text(open + 1) == "[" {
                self.not_references
                    .extend(code.outermost(code.inside(open + 1)));
            } else if !code.is_name(open.wrapping_sub(1))
                && !matches!(before, ")" | "]" | "operator")
            {
                self.lambda(open);
            }
        } else if before.starts_with("__attribute") || before == "__declspec" {
            self.not_references
                .extend(code.outermost(code.inside(open + usize::from(before != "__declspec"))));
        } else if matches!(before, "for" | "catch") {
            let mut body = code.outermost(after..code.tokens.len()).take(1024);
            let end = body.find(|&at| matches!(code.text(at), "{" | ";" | "}" | "for"));
            let end = end.map_or(after, |at| {
                if code.text(at) == "for" {
                    self.end_of_loop(at)
                } else {
                    code.after(at)
                }
            });
            self.declaration(open + 1, end, false);
        } else if matches!(before, "if" | "while" | "switch" | "constexpr") {
            let has_initialiser = code
                .outermost(code.inside(open))
                .any(|at| code.text(at) == "=");
            if has_initialiser && code.is_name(open + 1) == code.is_name(open + 2)
                || keyword(code.text(open + 1)).is_some()
            {
                self.declaration(open + 1, code.after(after), false);
            }
        } else if matches!(next, "{" | "const" | "noexcept")
            && !matches!(code.text(open.wrapping_sub(2)), ":" | ",")
            && before != "new"
        {
            // The parameters of a local class's function.
            self.parameters(open, code.after(after + usize::from(next != "{")));
        } else if matches!(code.text(open + 1), "*" | "&")
            && next == "("
            && (keyword(before) == Some(Keyword::Type)
                || self.declared_at.contains_key(&(open + 2)))
        {
            // The parameters of a function pointer, as in `void (*name)(int x)`.
            self.parameters(after, code.after(after));
        }
    }

    /// Returns the end of the first block or statement after nested loops with no braces.
    fn end_of_loop(&self, start: usize) -> usize {
        let code = self.code;
        // Few loops are nested deeper, and the limit keeps the time linear.
        let mut rest = code.outermost(start..code.tokens.len()).take(256);
        rest.find(|&at| matches!(code.text(at), "{" | ";" | "}"))
            .map_or(start, |at| code.after(at))
    }

    /// Notes the parameters of the lambda whose captures may start here.
    fn lambda(&mut self, captures: usize) {
        let code = self.code;
        let rest = || {
            code.outermost(code.after(captures)..code.tokens.len())
                .take(64)
        };
        let body = rest().find(|&at| matches!(code.text(at), "{" | ";" | "," | ")" | "=" | "}"));
        let Some(body) = body.filter(|&at| code.text(at) == "{") else {
            return;
        };
        let is_capture = |&at: &usize| code.is_name(at) && code.text(at + 1) == "=";
        // A capture's initialiser does not see the capture, as in `[x = x]`.
        for at in Vec::from_iter(code.outermost(code.inside(captures)).filter(is_capture)) {
            let same = code
                .inside(captures)
                .filter(|&other| code.text(other) == code.text(at));
            match code.inside(captures).len() <= 256 && same.count() == 1 {
                true => drop(self.declared_at.insert(at, code.after(body))),
                false => drop(self.not_references.insert(at)),
            }
        }
        if code.text(code.after(captures)) == "<" {
            self.template_parameters(code.after(captures), code.after(body));
        }
        if let Some(open) = rest()
            .take_while(|&at| at < body)
            .find(|&at| code.text(at) == "(")
        {
            self.parameters(open, code.after(body));
        }
    }

    fn starts_of_items(&self, open: usize) -> Vec<usize> {
        let commas = self
            .code
            .outermost(self.code.inside(open))
            .filter(|&at| self.code.text(at) == ",");
        [open].into_iter().chain(commas).map(|at| at + 1).collect()
    }

    fn parameters(&mut self, open: usize, end: usize) {
        for start in self.starts_of_items(open) {
            self.declaration(start, end, true);
        }
    }

    fn template_parameters(&mut self, open: usize, end: usize) {
        let code = self.code;
        for start in self.starts_of_items(open) {
            let parameter = code.outermost(start..code.inside(open).end);
            // In `template <int N> class Vector`, `N` names nothing else.
            if code.text(start) == "template" {
                let inner = code.outermost(code.inside(start + 1));
                self.not_references.extend(inner.filter(|&at| {
                    code.is_name(at)
                        && matches!(code.text(at + 1), "," | ">" | "=")
                        && !matches!(code.previous(at), "<" | "," | "::" | "=")
                }));
            }
            let last = parameter
                .take_while(|&at| !matches!(code.text(at), "," | "="))
                .last();
            if let Some(name) =
                last.filter(|&at| at > start && code.is_name(at) && code.previous(at) != "::")
            {
                self.declare_now(name, end);
            } else {
                // As in `float (*operation)(float)`.
                self.declaration(start, end, true);
            }
        }
    }

    fn statement(&mut self, at: usize, end: usize) {
        let code = self.code;
        match (code.text(at), code.text(at + 1), code.text(at + 2)) {
            (_, ":", _) if code.is_name(at) => drop(self.not_references.insert(at)),
            ("struct" | "class" | "union", "{", _) => {
                self.declarator(code.after(at + 1), end, true);
            }
            ("using" | "namespace", _, "=") | ("struct" | "class" | "union", _, "{" | ":") => {
                self.declared_at.extend([(at + 1, end)])
            }
            ("enum", ..) => {
                let mut head = code
                    .outermost(at..end)
                    .take_while(|&at| code.text(at) != ";");
                if let Some(open) = head.find(|&at| code.text(at) == "{") {
                    let names = self
                        .starts_of_items(open)
                        .into_iter()
                        .chain([at + 1, at + 2]);
                    let names = Vec::from_iter(
                        names.filter(|&name| code.is_name(name) && code.previous(name) != ":"),
                    );
                    self.declared_at
                        .extend(names.into_iter().map(|name| (name, end)));
                }
            }
            _ => self.declaration(at, end, false),
        }
    }

    /// Notes the names that are declared here, if this is a declaration.
    fn declaration(&mut self, mut at: usize, end: usize, is_parameter: bool) {
        let (code, start) = (self.code, at);
        let mut has_type = false;
        loop {
            at = match (code.after_attribute(at), keyword(code.text(at))) {
                (Some(after), _) => after,
                (_, Some(Keyword::Specifier)) => at + 1,
                (_, Some(Keyword::Type)) => {
                    has_type = true;
                    let has_operand =
                        code.text(at) == "decltype" || code.text(at).contains("typeof");
                    if has_operand {
                        code.after(at + 1)
                    } else {
                        at + 1
                    }
                }
                _ if !has_type && (code.is_name(at) || code.text(at) == "::") => {
                    has_type = true;
                    code.after_qualified_name(at)
                }
                _ => break,
            };
        }
        let has = |word| (start..at).any(|at| code.text(at) == word);
        // A block's `extern` declaration names something outside it.
        if !has_type || has("extern") && !has("__shared__") {
            return;
        }
        // `ready && step(x);` and `a * f(x)` are expressions, unless a keyword shows otherwise.
        let is_certain = is_parameter || !code.is_name(start) && code.text(start) != "::";
        while let Some(after) = self.declarator(at, end, is_certain)
            && !is_parameter
        {
            let mut rest = code.outermost(after..end);
            match rest.find(|&at| {
                matches!(code.text(at), "," | ";" | ")" | "}" | "{") && !self.is_initialiser(at)
            }) {
                Some(comma) if code.text(comma) == "," => at = comma + 1,
                _ => break,
            }
        }
    }

    fn is_initialiser(&self, at: usize) -> bool {
        self.code.text(at) == "{" && matches!(self.code.text(self.code.after(at)), "," | ";")
    }

    /// Notes the name of a declarator such as `*const name`. Returns the index after the name.
    fn declarator(&mut self, start: usize, end: usize, is_certain: bool) -> Option<usize> {
        let (code, mut at) = (self.code, start);
        while matches!(code.text(at), "*" | "&" | "&&" | "...")
            || keyword(code.text(at)) == Some(Keyword::Specifier)
        {
            at += 1;
        }
        let is_grouped = code.text(at) == "(" && matches!(code.text(at + 1), "*" | "&");
        if is_grouped && is_certain && matches!(code.text(code.after(at)), "(" | "[") {
            let name = code
                .outermost(code.inside(at))
                .find(|&at| code.is_name(at))?;
            self.declared_at.insert(name, end);
            return Some(code.after(at));
        }
        if code.text(at) == "["
            && is_certain
            && (code.previous(at) == "auto" || code.previous(start) == "auto")
        {
            self.declared_at
                .extend(code.inside(at).map(|name| (name, end)));
            return Some(code.after(at));
        }
        let is_plain = is_certain || at == start;
        let is_declared = match code.text(at + 1) {
            "=" | ";" | "," | ":" => true,
            "[" | "(" | "{" | ")" => {
                is_plain || code.text(at + 1) == "[" && code.previous(at) == "*"
            }
            _ => code.after_attribute(at + 1).is_some(),
        };
        // A function that a block declares is defined outside it.
        let is_prototype = code.text(at + 1) == "("
            && keyword(code.text(at + 2)).is_some_and(|word| word != Keyword::Other);
        (code.is_name(at) && is_declared).then(|| {
            if !is_prototype || code.text(code.after(at + 1)) != ";" {
                self.declared_at.insert(at, end);
            }
            at + 1
        })
    }
}
