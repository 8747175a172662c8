//! Telling whether an unmarked declaration could be device code.
//!
//! Reaching declarations by name also reaches their namesakes, such as a launcher with the name of
//! a device function, or a struct's method that calls `cudaMalloc`. This finds those that no kernel
//! could use: they launch, throw, or need a name that only the host has.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{HashMap, HashSet};

use super::MAX_NESTING;
use super::declarations::{Kind, Space};
use super::program::Program;
use super::references::Reference;
use crate::dialect::{catalog, declared};

/// How much of a declaration is host code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum HostPart {
    Nothing,
    /// A function's body. The function can still be declared.
    Body,
    All,
}

pub(super) struct HostCode<'p, 'a> {
    program: &'p Program<'a>,
    /// Whether the target has the system's libraries, as the CPU does.
    has_system_libraries: bool,
    /// The namespaces of the source's using-directives that our headers have.
    used_namespaces: Vec<String>,
    parts: Vec<Cell<Option<HostPart>>>,
    depth: Cell<usize>,
    /// The answers for names with so many declarations that each use cannot look at them all.
    common_names: RefCell<HashMap<Vec<&'a str>, bool>>,
    /// The names that marked code uses. They must exist on a device, even if we do not know them.
    device_names: OnceCell<HashSet<&'p [&'a str]>>,
}

impl<'p, 'a> HostCode<'p, 'a> {
    pub(super) fn new(
        program: &'p Program<'a>,
        used_namespaces: &'p [String],
        has_system_libraries: bool,
    ) -> Self {
        let parts = vec![Cell::new(None); program.declarations.len()];
        let (depth, common_names, device_names) = Default::default();
        let known = used_namespaces
            .iter()
            .filter(|path| declared::is_namespace(path));
        Self {
            program,
            has_system_libraries,
            used_namespaces: known.cloned().collect(),
            parts,
            depth,
            common_names,
            device_names,
        }
    }

    pub(super) fn part_of(&self, index: usize) -> HostPart {
        let is_marked = self.program.declarations[index].space != Space::Unmarked;
        if is_marked && !self.program.is_for_both_sides(index)
            || self.depth.get() == MAX_NESTING / 4
        {
            return HostPart::Nothing;
        }
        if let Some(known) = self.parts[index].get() {
            return known;
        }
        // This is the answer for a declaration that refers to itself.
        self.parts[index].set(Some(HostPart::Nothing));
        self.depth.update(|depth| depth + 1);
        let part = match is_marked {
            true => self.certain_part_of(index),
            false => self.find_part(index),
        };
        self.depth.update(|depth| depth - 1);
        self.parts[index].set(Some(part));
        part
    }

    /// Returns the part of a function that no device can have, whatever headers are included. nvcc
    /// allows such a part in a `__host__ __device__` function that only the host calls.
    pub(super) fn certain_part_of(&self, index: usize) -> HostPart {
        let mut references = self.program.references(index).iter();
        match references.find(|reference| self.is_only_on_host(reference, index)) {
            None if self.constructs_static(index) => HostPart::Body,
            None => HostPart::Nothing,
            Some(first) if first.at < self.program.end_of_signature(index) => HostPart::All,
            Some(_) => HostPart::Body,
        }
    }

    /// Returns whether an unmarked function has a singleton, whose constructor a GPU cannot run.
    fn constructs_static(&self, index: usize) -> bool {
        let (program, code) = (self.program, &self.program.code);
        let declaration = &program.declarations[index];
        let is_singleton = |at: usize| {
            let name = code.after_qualified_name(at + 1);
            let class = code.previous(name);
            let is_for_host = |&member: &usize| {
                program.owner(member) == Some(class)
                    && program.declarations[member].space == Space::Unmarked
                    && !["constexpr", "default", "delete"]
                        .iter()
                        .any(|word| program.has_word(member, word))
            };
            code.is_name(name)
                && program
                    .members_named(class)
                    .iter()
                    .take(256)
                    .any(is_for_host)
        };
        (declaration.kind, declaration.space) == (Kind::Function, Space::Unmarked)
            && !self.has_system_libraries
            && (declaration.head().end..declaration.range.end).any(|at| {
                code.text(at) == "static" && code.previous(at) != "__shared__" && is_singleton(at)
            })
    }

    /// Returns whether a name is in a part of the standard library that our headers lack.
    fn is_only_on_host(&self, reference: &Reference<'a>, from: usize) -> bool {
        let is_standard = match reference.path[..] {
            ["std", _, ..] => true,
            // A function of `long double`, such as `fminl`.
            [name] => {
                (name.strip_suffix('l'))
                    .is_some_and(|stem| declared::find(&[&format!("{stem}f")], &[]).is_some())
                    && self.program.members_named(name).is_empty()
            }
            _ => false,
        };
        is_standard
            && !self.has_system_libraries
            && !reference.is_member
            && !self.is_in_library(reference)
            && self.program.candidates(reference, Some(from)).is_empty()
    }

    fn find_part(&self, index: usize) -> HostPart {
        let (program, code) = (self.program, &self.program.code);
        let declaration = &program.declarations[index];
        let body = declaration.head().end..declaration.range.end;
        let is_for_host = |&member: &usize| {
            program.declarations[member].kind == Kind::Variable
                && !program.has_word(member, "static")
                && self.part_of(member) == HostPart::All
        };
        let mut references = program.references(index).iter();
        match references.find(|reference| !self.is_on_device(reference, index)) {
            Some(first) if declaration.kind == Kind::Function && body.contains(&first.at) => {
                HostPart::Body
            }
            Some(_) => HostPart::All,
            None if declaration.kind != Kind::Function => {
                match declaration.members.iter().any(is_for_host) {
                    true => HostPart::All,
                    false => HostPart::Nothing,
                }
            }
            None => {
                let throws = body
                    .clone()
                    .any(|at| matches!(code.text(at), "throw" | "try"));
                match throws || self.constructs_static(index) || code.find_launch(body).is_some() {
                    true => HostPart::Body,
                    false => HostPart::Nothing,
                }
            }
        }
    }

    /// Returns whether a library has a name for device code.
    pub(super) fn is_in_library(&self, reference: &Reference<'a>) -> bool {
        let path = self.program.without_alias(reference);
        path[0].starts_with("__") || declared::find(&path, &self.used_namespaces).is_some()
    }

    /// Returns whether device code can have a name. `from` is the declaration that uses it.
    pub(super) fn is_on_device(&self, reference: &Reference<'a>, from: usize) -> bool {
        let program = self.program;
        let path = &reference.path;
        let mut members = program.members_meant_by(path[0]).enumerate();
        // Of so many members, one is sure to do.
        if reference.is_member
            || members.any(|(seen, member)| seen == 256 || self.part_of(member) != HostPart::All)
        {
            return true;
        }
        if let Some(&known) = self.common_names.borrow().get(path) {
            return known;
        }
        let answer = self.is_non_member_on_device(reference, from);
        if path.iter().any(|name| program.named(name).len() > 256) {
            self.common_names.borrow_mut().insert(path.clone(), answer);
        }
        answer
    }

    fn is_non_member_on_device(&self, reference: &Reference<'a>, from: usize) -> bool {
        let program = self.program;
        // A signature or a type calls nothing, so functions such as `declval` need no body there.
        let is_evaluated = program.declarations[from].kind == Kind::Variable
            || reference.at >= program.declarations[from].head().end;
        let is_usable = |list: &Vec<usize>| {
            // A function that is only declared is defined in another file, for the host.
            let is_defined = |&&other: &&usize| {
                let other = &program.declarations[other];
                other.kind != Kind::Instantiation
                    && (other.kind != Kind::Function || other.body.is_some() || !is_evaluated)
            };
            (list.iter().filter(is_defined)).any(|&other| self.part_of(other) == HostPart::Nothing)
        };
        let lists = program.candidates(reference, Some(from));
        let path = program.without_alias(reference);
        let is_users =
            !lists.is_empty() && (path == reference.path || program.is_namespace(path[0]));
        is_users && lists.iter().all(is_usable)
            || self.is_in_library(reference)
            || !is_users && self.has_system_libraries && !catalog::is_vendors_name(path[0])
            || !is_users
                && self.device_names().contains(&reference.path[..])
                && !self.is_only_on_host(reference, from)
    }

    fn device_names(&self) -> &HashSet<&'p [&'a str]> {
        self.device_names.get_or_init(|| {
            let program = self.program;
            let all = 0..program.declarations.len();
            let marked = all.filter(|&index| program.declarations[index].space != Space::Unmarked);
            let references = marked.flat_map(|index| program.references(index));
            references
                .filter(|used| !used.is_member)
                .map(|used| &used.path[..])
                .collect()
        })
    }
}
