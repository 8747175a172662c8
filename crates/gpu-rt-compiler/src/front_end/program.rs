//! A whole source as declarations, and what each name in it may refer to.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use super::MAX_NAMESAKES;
use super::code::{Code, Keyword, keyword};
use super::declarations::{Declaration, Declarations, Kind, Space};
use super::references::{self, Reference};

pub(super) struct Program<'a> {
    pub(super) code: Code<'a>,
    pub(super) declarations: Vec<Declaration>,
    pub(super) namespaces: Vec<Vec<&'a str>>,
    /// The declarations of each name at namespace scope, whichever namespace they are in.
    by_name: HashMap<&'a str, Vec<usize>>,
    /// The members of each name, whichever class they are in.
    members_by_name: HashMap<&'a str, Vec<usize>>,
    /// The members that are defined outside their class, by the class's name.
    outside_members: HashMap<&'a str, Vec<usize>>,
    /// Pairs of a class's name and one of its members' names.
    member_names: HashSet<(&'a str, &'a str)>,
    namespace_names: HashSet<&'a str>,
    /// The entries of `by_name`, by the name of any namespace around them and their own name.
    by_namespace: OnceCell<HashMap<[&'a str; 2], Vec<usize>>>,
    references: Vec<OnceCell<Vec<Reference<'a>>>>,
}

impl<'a> Program<'a> {
    pub(super) fn new(code: Code<'a>, Declarations { all, namespaces }: Declarations<'a>) -> Self {
        let mut program = Self {
            references: all.iter().map(|_| OnceCell::new()).collect(),
            namespace_names: namespaces.iter().flatten().copied().collect(),
            code,
            declarations: all,
            namespaces,
            by_name: HashMap::new(),
            by_namespace: OnceCell::new(),
            members_by_name: HashMap::new(),
            outside_members: HashMap::new(),
            member_names: HashSet::new(),
        };
        for index in 0..program.declarations.len() {
            let owner = program.owner(index);
            let is_outside = program.declarations[index].class.is_none();
            if let Some(owner) = owner.filter(|_| is_outside) {
                program
                    .outside_members
                    .entry(owner)
                    .or_default()
                    .push(index);
            }
            let is_friend = program.has_word(index, "friend");
            for name in program.declarations[index]
                .names
                .iter()
                .map(|&at| program.code.text(at))
            {
                let names = if owner.is_some() {
                    &mut program.members_by_name
                } else {
                    &mut program.by_name
                };
                names.entry(name).or_default().push(index);
                program
                    .member_names
                    .extend(owner.filter(|_| !is_friend).map(|owner| (owner, name)));
            }
        }
        // A specialisation or an instantiation of a kernel need not repeat `__global__`.
        for index in 0..program.declarations.len() {
            let is_derived =
                |other: &Declaration| other.is_specialisation || other.kind == Kind::Instantiation;
            if is_derived(&program.declarations[index]) && program.owner(index).is_none() {
                let namesakes = program
                    .named(program.name(index))
                    .iter()
                    .take(MAX_NAMESAKES);
                let mut templates = namesakes
                    .map(|&other| &program.declarations[other])
                    .filter(|other| other.is_template && !is_derived(other))
                    .peekable();
                if templates.peek().is_some() && templates.all(|other| other.space == Space::Kernel)
                {
                    program.declarations[index].space = Space::Kernel;
                }
            }
        }
        program
    }

    /// Returns the first name that a declaration declares.
    pub(super) fn name(&self, index: usize) -> &'a str {
        (self.declarations[index].names.first()).map_or("", |&at| self.code.text(at))
    }

    /// Returns a name that is declared at namespace scope, with its namespaces.
    pub(super) fn qualified(&self, index: usize, name: &str) -> String {
        let path = self.namespaces[self.declarations[index].namespace].iter();
        path.flat_map(|part| [*part, "::"]).chain([name]).collect()
    }

    /// Returns whether a word is among a declaration's specifiers or declarators.
    pub(super) fn has_word(&self, index: usize, word: &str) -> bool {
        let declaration = &self.declarations[index];
        let mut head = self
            .code
            .outermost(declaration.specifiers..declaration.head().end);
        head.any(|at| self.code.text(at) == word)
    }

    /// Returns whether a declaration has this word in an `__attribute__((...))`.
    pub(super) fn has_attribute(&self, index: usize, word: &str) -> bool {
        let code = &self.code;
        let starts = code
            .outermost(self.declarations[index].head())
            .filter(|&at| code.text(at) == "__attribute__");
        starts
            .flat_map(|at| code.inside(at + 2))
            .any(|at| code.text(at) == word)
    }

    /// Returns where a function's or a class's definition would end if it were only a declaration.
    pub(super) fn end_of_signature(&self, index: usize) -> usize {
        let declaration = &self.declarations[index];
        match (declaration.kind, declaration.names.first()) {
            (Kind::Class | Kind::Variable, Some(&name)) => self
                .code
                .after_qualified_name(name)
                .min(declaration.head().end),
            _ => declaration.head().end,
        }
    }

    fn classes_around(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.declarations[index].class, |&class| {
            self.declarations[class].class
        })
    }

    /// Returns the name of the class that a declaration is a member of, inside it or outside.
    pub(super) fn owner(&self, index: usize) -> Option<&'a str> {
        if self.declarations[index].class.is_some() {
            // The members of an anonymous union are those of the class around it.
            let mut names = self.classes_around(index).map(|class| self.name(class));
            return Some(names.find(|name| !name.is_empty()).unwrap_or_default());
        }
        let declaration = &self.declarations[index];
        let qualifier = self.code.text(declaration.qualifier?);
        let is_class = |name| {
            let mut found = self
                .named(name)
                .iter()
                .take(256)
                .chain(self.members_named(name).iter().take(256));
            found.any(|&other| matches!(self.declarations[other].kind, Kind::Class | Kind::Alias))
        };
        (self.code.text(declaration.specifiers) != "using" && is_class(qualifier))
            .then_some(qualifier)
    }

    pub(super) fn named(&self, name: &str) -> &[usize] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    fn named_in(&self, namespace: &'a str, name: &'a str) -> &[usize] {
        let all = self.by_namespace.get_or_init(|| {
            let mut all = HashMap::<_, Vec<_>>::new();
            for (&name, indices) in &self.by_name {
                for &index in indices {
                    for &around in &self.namespaces[self.declarations[index].namespace] {
                        let found = all.entry([around, name]).or_default();
                        found.extend((found.last() != Some(&index)).then_some(index));
                    }
                }
            }
            all
        });
        all.get(&[namespace, name]).map_or(&[], Vec::as_slice)
    }

    pub(super) fn members_named(&self, name: &str) -> &[usize] {
        self.members_by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// Returns the members that a plain name may mean. A constructor's name means its class.
    pub(super) fn members_meant_by(&self, name: &str) -> impl Iterator<Item = usize> {
        let members = self.members_named(name).iter().copied().enumerate();
        members
            .filter(move |&(seen, member)| seen >= 256 || self.owner(member) != Some(name))
            .map(|(_, member)| member)
    }

    /// Returns whether a function is marked `__host__ __device__`.
    pub(super) fn is_for_both_sides(&self, index: usize) -> bool {
        let declaration = &self.declarations[index];
        (declaration.kind, declaration.space) == (Kind::Function, Space::Device)
            && self.has_word(index, "__host__")
    }

    pub(super) fn outside_members_of(&self, class: &str) -> &[usize] {
        self.outside_members.get(class).map_or(&[], Vec::as_slice)
    }

    pub(super) fn is_namespace(&self, name: &str) -> bool {
        self.namespace_names.contains(name)
    }

    pub(super) fn references(&self, index: usize) -> &[Reference<'a>] {
        self.references[index].get_or_init(|| {
            let classes = Vec::from_iter(
                self.classes_around(index)
                    .map(|class| &self.declarations[class]),
            );
            references::of(&self.code, &self.declarations[index], &classes)
        })
    }

    /// Returns whether none of a declaration's variables can change: `const` applies to each, and
    /// not to what it points to.
    pub(super) fn is_constant(&self, index: usize) -> bool {
        let (code, declaration) = (&self.code, &self.declarations[index]);
        let first = declaration
            .names
            .first()
            .map_or(declaration.range.end, |&name| name);
        let specifiers = code
            .outermost(declaration.specifiers..first)
            .map(|at| code.text(at));
        let is_type_constant = specifiers
            .take_while(|&word| word != "*")
            .any(|word| word == "const");
        let is_name_constant = |&name: &usize| {
            let qualifiers = (declaration.specifiers..name).rev().map(|at| code.text(at));
            let mut qualifiers = qualifiers
                .take_while(|&word| word == "*" || keyword(word) == Some(Keyword::Specifier));
            qualifiers
                .find(|&word| word == "*" || word == "const")
                .map_or(is_type_constant, |word| word == "const")
        };
        // In `struct Name { ... } const variable;`, the first names are the class's.
        let start = declaration.body.map_or(0, |open| code.after(open));
        self.has_word(index, "constexpr")
            || declaration
                .names
                .iter()
                .filter(|&&name| name >= start)
                .all(is_name_constant)
    }

    /// Returns a reference's path, with a namespace alias at its start replaced by the namespace.
    pub(super) fn without_alias(&self, reference: &Reference<'a>) -> Vec<&'a str> {
        let mut path = reference.path.clone();
        // An alias may name another, or itself.
        for _ in 0..8 {
            let is_alias = |&&index: &&usize| self.declarations[index].kind == Kind::NamespaceAlias;
            let alias = self.named(path[0]).first().filter(is_alias);
            let Some(target) = alias.and_then(|&alias| self.references(alias).first()) else {
                break;
            };
            // No real path is longer, and each use copies it.
            path.splice(..1, target.path.iter().copied().take(16));
        }
        path
    }

    /// Returns whether a reference names a member of a class that the declaration `from` is in.
    pub(super) fn is_own_member(&self, reference: &Reference<'a>, from: usize) -> bool {
        let mut owners = self
            .classes_around(from)
            .map(|class| self.name(class))
            .chain(self.owner(from));
        self.code.previous(reference.at) != "::"
            && owners.any(|owner| self.member_names.contains(&(owner, reference.path[0])))
    }

    /// Returns the user's declarations at namespace scope that a reference may mean: a list for each
    /// part of its path that has any. `from` is the declaration that has the reference.
    pub(super) fn candidates(
        &self,
        reference: &Reference<'a>,
        from: Option<usize>,
    ) -> Vec<Vec<usize>> {
        if reference.is_member {
            return Vec::new();
        }
        let mut first = self.named(reference.path[0]).to_vec();
        if !first.is_empty() && from.is_some_and(|from| self.is_own_member(reference, from)) {
            // A member hides other names. Classes are only told apart by name, so this is trusted
            // only for what is likely to be host code.
            first.retain(|&other| match self.declarations[other].kind {
                _ if self.declarations[other].space != Space::Unmarked => true,
                Kind::Variable => self.is_constant(other),
                Kind::Function => self.has_word(other, "constexpr"),
                _ => true,
            });
        }
        let mut lists = vec![first];
        if reference.path.len() > 1 {
            // Only a type or a namespace can come before `::`.
            lists[0].retain(|&other| self.declarations[other].may_be_scope());
            let path = self.without_alias(reference);
            for pair in path
                .windows(2)
                .take_while(|pair| self.is_namespace(pair[0]))
            {
                let all = self.named(pair[1]);
                let inside = self.named_in(pair[0], pair[1]).to_vec();
                // The namespace may have the name through a using-directive.
                let is_indirect =
                    inside.is_empty() && path[0] != "std" && !self.is_namespace(pair[1]);
                lists.push(if is_indirect { all.to_vec() } else { inside });
            }
        }
        lists.retain(|list| !list.is_empty());
        lists
    }
}
