//! Splitting code into declarations, inside namespaces, `extern "C"` blocks and classes too.
//!
//! No type is understood. Host code names types that nobody has declared here.

use std::ops::Range;

use super::MAX_NESTING;
use super::code::{Code, Keyword, keyword};
use super::lexer::Kind as TokenKind;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Kind {
    Function,
    #[default]
    Variable,
    /// A class or an enum.
    Class,
    /// A typedef, an alias, a concept or a using-declaration.
    Alias,
    NamespaceAlias,
    UsingDirective,
    StaticAssert,
    /// An explicit instantiation of a template.
    Instantiation,
    /// The call of a macro from a header that was not read.
    MacroCall,
}

/// Where a declaration says that it runs or lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(super) enum Space {
    /// It has no mark, or only `__host__`.
    #[default]
    Unmarked,
    /// `__device__`, `__constant__` or `__managed__`.
    Device,
    Shared,
    Kernel,
}

/// One declaration. Positions are indices of tokens.
#[derive(Debug, Default)]
pub(super) struct Declaration {
    pub(super) kind: Kind,
    pub(super) space: Space,
    pub(super) range: Range<usize>,
    /// Where its specifiers start, after any `template <...>`.
    pub(super) specifiers: usize,
    /// The names that it declares. An operator's name is the word `operator`.
    pub(super) names: Vec<usize>,
    pub(super) enumerators: Vec<usize>,
    /// The `B` of a name such as `A::B<T>::name`.
    pub(super) qualifier: Option<usize>,
    /// A function's `(`.
    pub(super) parameters: Option<usize>,
    /// Where a function's body or member initialisers start, or a class's `{`.
    pub(super) body: Option<usize>,
    /// An index into [`Declarations::namespaces`].
    pub(super) namespace: usize,
    /// The class that it is written in.
    pub(super) class: Option<usize>,
    pub(super) members: Vec<usize>,
    pub(super) is_template: bool,
    pub(super) is_specialisation: bool,
}

impl Declaration {
    /// Returns whether one of its names may be a type or a namespace.
    pub(super) fn may_be_scope(&self) -> bool {
        self.kind != Kind::Function && (self.kind != Kind::Variable || self.body.is_some())
    }

    /// Returns the tokens before the body.
    pub(super) fn head(&self) -> Range<usize> {
        self.range.start..self.body.unwrap_or(self.range.end)
    }
}

pub(super) struct Declarations<'a> {
    pub(super) all: Vec<Declaration>,
    /// The path of each namespace block. The first is the global namespace.
    pub(super) namespaces: Vec<Vec<&'a str>>,
}

/// Splits the code. The error is the index of a brace that is nested too deeply.
pub(super) fn split<'a>(code: &Code<'a>) -> Result<Declarations<'a>, usize> {
    let found = Declarations {
        all: Vec::new(),
        namespaces: vec![Vec::new()],
    };
    let mut splitter = Splitter { code, found };
    splitter.block(0..code.tokens.len(), 0, None, 0)?;
    Ok(splitter.found)
}

struct Splitter<'c, 'a> {
    code: &'c Code<'a>,
    found: Declarations<'a>,
}

impl Splitter<'_, '_> {
    fn block(
        &mut self,
        range: Range<usize>,
        namespace: usize,
        class: Option<usize>,
        depth: usize,
    ) -> Result<(), usize> {
        let (code, mut at) = (self.code, range.start);
        if depth > MAX_NESTING {
            return Err(at - 1);
        }
        while at < range.end {
            let first = at + usize::from(code.text(at) == "inline");
            let opener = || {
                code.outermost(first..range.end)
                    .find(|&at| matches!(code.text(at), "{" | "=" | ";"))
            };
            at = match (code.text(first), code.text(first + 1)) {
                (";", _) => first + 1,
                ("public" | "protected" | "private", ":") => first + 2,
                ("extern", _) if code.is_literal(first + 1) && code.text(first + 2) == "{" => {
                    self.block(code.inside(first + 2), namespace, class, depth + 1)?;
                    code.after(first + 2)
                }
                ("namespace", _) if opener().is_some_and(|open| code.text(open) == "{") => {
                    let open = opener().unwrap_or(first);
                    let mut path = self.found.namespaces[namespace].clone();
                    let names = code.outermost(first..open).filter(|&at| code.is_name(at));
                    // An inline namespace's members need no qualifier, but may have one.
                    path.extend(
                        names
                            .map(|at| code.text(at))
                            .take(MAX_NESTING.saturating_sub(path.len())),
                    );
                    self.found.namespaces.push(path);
                    self.block(
                        code.inside(open),
                        self.found.namespaces.len() - 1,
                        class,
                        depth + 1,
                    )?;
                    code.after(open)
                }
                _ => {
                    let declaration = Declaration {
                        namespace,
                        class,
                        ..read(code, at..range.end)
                    };
                    let (end, index) = (declaration.range.end, self.found.all.len());
                    let is_enum = || {
                        code.outermost(declaration.head())
                            .any(|at| code.text(at) == "enum")
                    };
                    let body = declaration
                        .body
                        .filter(|_| declaration.kind != Kind::Function && !is_enum());
                    self.found.all.push(declaration);
                    class
                        .into_iter()
                        .for_each(|class| self.found.all[class].members.push(index));
                    if let Some(open) = body {
                        self.block(code.inside(open), namespace, Some(index), depth + 1)?;
                    }
                    end
                }
            };
        }
        Ok(())
    }
}

/// Reads the declaration that starts a range.
fn read(code: &Code<'_>, range: Range<usize>) -> Declaration {
    let mut reader = Reader {
        code,
        at: range.start,
        limit: range.end,
        found: Declaration::default(),
        name: None,
        class_key: None,
    };
    reader.prefix();
    reader.found.specifiers = reader.at;
    reader.rest();
    let Reader { at, mut found, .. } = reader;
    found.range = range.start..at.clamp(range.start + 1, range.end);
    found.specifiers = found.specifiers.min(found.range.end - 1);
    found
}

struct Reader<'c, 'a> {
    code: &'c Code<'a>,
    at: usize,
    limit: usize,
    found: Declaration,
    /// The last name read, which is the declared one if no other follows, and its qualifier.
    name: Option<(usize, Option<usize>)>,
    /// The `struct`, `class`, `union` or `enum` whose body may follow.
    class_key: Option<usize>,
}

impl Reader<'_, '_> {
    /// Skips what must stay before the specifiers: template headers, linkage and attributes.
    fn prefix(&mut self) {
        let code = self.code;
        loop {
            self.at = match (code.text(self.at), code.text(self.at + 1)) {
                ("template", "<") => {
                    self.found.is_template = true;
                    self.found.is_specialisation = code.text(self.at + 2) == ">";
                    code.after(self.at + 1)
                }
                ("template", _) | ("extern", "template") => {
                    self.found.kind = Kind::Instantiation;
                    self.at + 1
                }
                ("extern", _) if code.is_literal(self.at + 1) => self.at + 2,
                ("[", "[") => code.after(self.at),
                ("requires" | "&&" | "||", "(") => code.after(self.at + 1),
                ("requires" | "&&" | "||", _) => code.after_qualified_name(self.at + 1),
                _ => return,
            };
        }
    }

    fn set_kind(&mut self, kind: Kind) {
        if self.found.kind == Kind::Variable {
            self.found.kind = kind;
        }
    }

    fn declare(&mut self) {
        if let Some((name, qualifier)) = self.name.take() {
            self.found.names.push(name);
            self.found.qualifier = self.found.qualifier.or(qualifier);
            self.found.is_specialisation |=
                self.code.text(name) != "operator" && self.code.text(name + 1) == "<";
        }
    }

    /// Moves to the first of these tokens that is outside brackets.
    fn skip_to(&mut self, stops: &[&str]) {
        let mut rest = self.code.outermost(self.at..self.limit);
        self.at = rest
            .find(|&at| stops.contains(&self.code.text(at)))
            .unwrap_or(self.limit);
    }

    fn note_mark(&mut self, word: &str) {
        let space = match word.trim_matches('_') {
            "global" => Space::Kernel,
            "shared" => Space::Shared,
            "device" | "constant" | "managed" => Space::Device,
            _ => return,
        };
        if space > self.found.space {
            self.found.space = space;
        }
    }

    /// Reads the specifiers and the declarators, and moves past the declaration's end.
    fn rest(&mut self) {
        let code = self.code;
        while self.at < self.limit {
            let (at, text) = (self.at, code.text(self.at));
            if let Some(after) = code.after_attribute(at) {
                if text.starts_with("__attribute") {
                    code.outermost(code.inside(at + 2))
                        .for_each(|at| self.note_mark(code.text(at)));
                }
                self.at = after;
                continue;
            }
            self.at = code.after(at);
            match text {
                ";" => {
                    // As in `struct Name;`.
                    if self.class_key.is_some_and(|key| {
                        self.name
                            .is_some_and(|(name, _)| self.is_only_name(key, name))
                    }) {
                        self.set_kind(Kind::Class);
                    }
                    return self.declare();
                }
                "," => self.declare(),
                "using" if code.text(at + 1) == "namespace" => self.whole(Kind::UsingDirective),
                "static_assert" | "asm" | "__asm__" if at == self.found.specifiers => {
                    self.whole(Kind::StaticAssert)
                }
                "namespace" => self.set_kind(Kind::NamespaceAlias),
                "using" | "typedef" => self.set_kind(Kind::Alias),
                "concept" if self.found.is_template => self.set_kind(Kind::Alias),
                "struct" | "class" | "union" | "enum" => {
                    self.class_key = self.class_key.or(Some(at))
                }
                "operator" => {
                    self.name = Some((at, self.qualifier_before(at)));
                    self.at += if code.text(at + 1) == "(" { 2 } else { 0 };
                    self.skip_to(&["(", ";"]);
                }
                ":" if self.class_key.is_some() && self.is_class_head() => {
                    self.skip_to(&["{", ";"])
                }
                "{" if self.class_key.is_some() && self.is_class_head() => self.class_body(at),
                "=" | ":" | "[" | "{" => {
                    self.declare();
                    self.skip_to(&[",", ";"]);
                }
                "(" if matches!(
                    keyword(code.previous(at)),
                    Some(Keyword::Type | Keyword::Other)
                ) && self.is_operand(at) => {}
                "(" if self.parenthesis(at) => return,
                "final" if self.name.is_some() && matches!(code.text(at + 1), ":" | "{") => {}
                _ if code.is_name(at) => self.name = Some((at, self.qualifier_before(at))),
                _ if text.starts_with("__") => self.note_mark(text),
                _ => {}
            }
        }
    }

    /// Returns whether a `(` belongs to the keyword before it, as in `decltype(x)`.
    fn is_operand(&self, open: usize) -> bool {
        let word = self.code.previous(open);
        word == "decltype" || word.contains("typeof") || word.contains("asm")
    }

    /// Reads a declaration that declares no name.
    fn whole(&mut self, kind: Kind) {
        self.set_kind(kind);
        self.skip_to(&[";"]);
    }

    fn qualifier_before(&self, at: usize) -> Option<usize> {
        let at = at - usize::from(self.code.previous(at) == "~");
        let (qualifier, _) = self.name.filter(|_| self.code.previous(at) == "::")?;
        // In `T ::f()`, the name before is the return type. That is rare, and harmless.
        Some(qualifier)
    }

    /// Returns whether nothing but attributes and qualifiers come between a class key and a name.
    fn is_only_name(&self, key: usize, name: usize) -> bool {
        let code = self.code;
        let mut at = key + 1 + usize::from(matches!(code.text(key + 1), "class" | "struct"));
        while let Some(after) = code.after_attribute(at) {
            at = after;
        }
        code.after_qualified_name(at) > name
    }

    /// Returns whether a `{` or `:` here belongs to a class, and not to a variable of its type.
    fn is_class_head(&self) -> bool {
        let is_variable =
            |(key, (name, _))| !self.is_only_name(key, name) && self.code.text(key) == "enum";
        !self.class_key.zip(self.name).is_some_and(is_variable)
    }

    fn class_body(&mut self, open: usize) {
        let code = self.code;
        self.declare();
        self.found.body = Some(open);
        let key = self.class_key.take().unwrap_or(open);
        if code.text(key) == "enum" {
            let inside = code.inside(open);
            let is_enumerator =
                |&at: &usize| code.is_name(at) && matches!(code.previous(at), "{" | ",");
            let all =
                std::iter::successors(Some(inside.start), |&at| Some(code.after_in_expression(at)));
            self.found.enumerators = all
                .take_while(|at| inside.contains(at))
                .filter(is_enumerator)
                .collect();
            if !matches!(code.text(key + 1), "class" | "struct") {
                self.found.names.extend(&self.found.enumerators);
            }
        }
        // A variable may follow, as in `struct { int x; } value;`.
        if code.text(self.at) == ";" || self.found.kind == Kind::Alias {
            self.found.kind = Kind::Class;
        }
    }

    /// Reads what starts with a `(`. Returns whether that ended the declaration.
    fn parenthesis(&mut self, open: usize) -> bool {
        let code = self.code;
        let (inside, first) = (code.inside(open), code.text(open + 1));
        let is_pointer = matches!(first, "*" | "&" | "&&")
            || code.text(code.after_qualified_name(open + 1)) == "*"
                && code.previous(code.after_qualified_name(open + 1)) == "::";
        let is_grouping =
            matches!(code.text(self.at), "(" | "[") && code.after_attribute(self.at).is_none();
        if is_grouping
            && (is_pointer || inside.len() == 1)
            && self
                .name
                .is_none_or(|(name, _)| code.text(name) != "operator")
        {
            // As in `void (*name)(int)`, or `int (max)(int, int)`.
            let name = code
                .outermost(inside.clone())
                .filter(|&at| code.is_name(at))
                .last();
            self.name = name
                .or_else(|| inside.clone().find(|&at| code.is_name(at)))
                .map(|name| (name, None));
            let returns_pointer = name.is_some_and(|name| code.text(name + 1) == "(");
            if returns_pointer {
                return self.function(name.unwrap_or(open) + 1);
            }
            if is_pointer {
                self.declare();
                self.skip_to(&[",", ";"]);
            }
            return false;
        }
        let is_value = |at: usize| {
            matches!(code.tokens[at].kind, TokenKind::Number | TokenKind::Literal)
                || matches!(
                    code.text(at),
                    "-" | "&" | "(" | "{" | "true" | "false" | "nullptr" | "sizeof" | "new"
                )
        };
        let name = self.name.map_or("", |(name, _)| code.text(name));
        if open == self.found.specifiers + 1
            && !name.contains(char::is_lowercase)
            && code.tokens.get(self.at).is_some_and(|next| {
                next.place != code.tokens[self.at - 1].place
                    && next.kind == TokenKind::Word
                    && next.text != "noexcept"
            })
        {
            self.found.kind = Kind::MacroCall;
            return true;
        }
        // As in `dim3 block(16, 16);`.
        if self.found.kind == Kind::Alias
            || is_value(open + 1) && matches!(code.text(self.at), ";" | ",")
        {
            self.declare();
            self.skip_to(&[",", ";"]);
            return false;
        }
        self.function(open)
    }

    /// Reads a function from the end of its parameters. Returns whether that ended the declaration.
    fn function(&mut self, open: usize) -> bool {
        let code = self.code;
        self.set_kind(Kind::Function);
        self.declare();
        self.class_key = None;
        self.found.parameters = self.found.parameters.or(Some(open));
        loop {
            self.skip_to(&["{", ":", "try", ",", ";"]);
            let at = self.at;
            if at == self.limit || matches!(code.text(at), "," | ";") && self.found.body.is_none() {
                return false;
            }
            self.at = code.after(at);
            // In `: member{1}` and `requires { a + b; } {`, the brace is not the body.
            let is_early = match self.found.body.map(|start| code.text(start)) {
                Some(":") => matches!(code.text(self.at), "," | "{" | "..."),
                _ => matches!(code.text(self.at), "{" | "&&" | "||"),
            };
            if !is_early {
                self.found.body.get_or_insert(at);
            }
            if code.text(at) == ";" || code.text(at) == "{" && !is_early {
                while code.text(self.at) == "catch" {
                    self.at = code.after(code.after(self.at + 1));
                }
                self.at += usize::from(code.text(self.at) == ";");
                return true;
            }
        }
    }
}
