//! Keeping what kernels and device variables can reach by name.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::MAX_NAMESAKES;
use super::code::{Keyword, keyword};
use super::declarations::{Kind, Space};
use super::host_code::{HostCode, HostPart};
use super::program::Program;
use super::references::Reference;
use crate::unit::Need;

/// Functions that the language or a library calls without the user's code naming them.
const CALLED_IMPLICITLY: [&str; 4] = ["begin", "end", "get", "swap"];

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Kept {
    No,
    /// It is only declared, so that a use cannot quietly go to another overload or specialisation.
    WithoutBody,
    Whole,
}

pub(super) struct Reach<'p, 'a> {
    program: &'p Program<'a>,
    host_code: HostCode<'p, 'a>,
    pub(super) kept: Vec<Kept>,
    /// The names that kept code may take from a library, such as `std::min`.
    pub(super) library_names: BTreeMap<String, Need>,
    unvisited: Vec<usize>,
    /// Every name that kept code has, which any class's member of that name may answer to.
    mentioned: HashSet<&'a str>,
    resolved: HashSet<(Vec<&'a str>, bool, bool)>,
    /// The classes and names of the member functions that are kept even if nothing mentions them.
    needed_members: HashSet<(&'a str, &'a str)>,
    kept_classes: HashSet<&'a str>,
    /// The declarations that were reached, and taken for host code.
    rejected: Vec<usize>,
    /// For a class's name, the operators and the like that are kept if the class is.
    waiting: HashMap<&'a str, Vec<usize>>,
}

impl<'p, 'a> Reach<'p, 'a> {
    /// Starts with what is always kept. Kernels and variables are not among that.
    pub(super) fn new(program: &'p Program<'a>, host_code: HostCode<'p, 'a>) -> Self {
        let (library_names, unvisited, mentioned, resolved, kept_classes, rejected, waiting) =
            Default::default();
        let kept = vec![Kept::No; program.declarations.len()];
        let mut reach = Self {
            program,
            host_code,
            kept,
            library_names,
            unvisited,
            mentioned,
            resolved,
            needed_members: needed_members(program),
            kept_classes,
            rejected,
            waiting,
        };
        reach.mentioned.extend(CALLED_IMPLICITLY);
        for (index, declaration) in program.declarations.iter().enumerate() {
            let name = program.name(index);
            // Library code uses these, as it does `std::tuple_size<Own>`.
            let extends_library = declaration.is_specialisation
                && program
                    .named(name)
                    .iter()
                    .take(1)
                    .all(|&first| program.declarations[first].is_specialisation);
            match declaration.kind {
                _ if program.owner(index).is_some() => reach.consider_member(index),
                Kind::UsingDirective => reach.kept[index] = Kept::Whole,
                Kind::StaticAssert => reach.keep_device_part(index),
                Kind::Instantiation => {}
                Kind::Function if name == "operator" || CALLED_IMPLICITLY.contains(&name) => {
                    reach.attach(index)
                }
                _ if extends_library => reach.attach(index),
                _ => {}
            }
        }
        reach
    }

    /// Keeps every kernel and device variable.
    pub(super) fn keep_roots(&mut self) {
        let program = self.program;
        for (index, declaration) in program.declarations.iter().enumerate() {
            let is_root = match (declaration.kind, declaration.space) {
                _ if declaration.class.is_some() => false,
                (Kind::Instantiation, _)
                    if program.code.text(declaration.range.start) == "extern" =>
                {
                    false
                }
                (_, Space::Kernel) | (Kind::Variable, Space::Device) => true,
                (Kind::Function, Space::Device) => program.has_attribute(index, "used"),
                _ => false,
            };
            if is_root {
                self.keep(index, Kept::Whole);
            }
        }
        self.finish();
    }

    /// Keeps a kernel template and its arguments, from the references in an instance's name.
    pub(super) fn keep_instance(&mut self, references: &[Reference<'a>]) {
        let program = self.program;
        let Some((template, arguments)) = references.split_first() else {
            return;
        };
        // A launcher may have the same name, and would make the instance ambiguous.
        let mut kernels = program.candidates(template, None).pop().unwrap_or_default();
        kernels.retain(|&index| {
            program.declarations[index].space == Space::Kernel
                && program.declarations[index].kind == Kind::Function
        });
        kernels
            .iter()
            .for_each(|&index| self.keep(index, Kept::Whole));
        let is_enough = !kernels.is_empty() && program.candidates(template, None).len() == 1;
        for reference in arguments.iter().chain((!is_enough).then_some(template)) {
            self.follow(reference, None);
        }
        self.finish();
    }

    fn keep(&mut self, index: usize, kept: Kept) {
        if kept > self.kept[index] {
            self.kept[index] = kept;
            self.unvisited.push(index);
        }
    }

    /// Keeps as much of a declaration as a kernel could use.
    fn keep_device_part(&mut self, index: usize) {
        let kept = match self.host_code.part_of(index) {
            _ if self.has_device_twin(index) => Kept::No,
            HostPart::Nothing => Kept::Whole,
            HostPart::Body => Kept::WithoutBody,
            HostPart::All => {
                self.rejected.push(index);
                Kept::No
            }
        };
        self.keep(index, kept);
    }

    /// Returns whether this is the host's half of a function that HIP source defines for each side.
    fn has_device_twin(&self, index: usize) -> bool {
        let (program, code) = (self.program, &self.program.code);
        let own = &program.declarations[index];
        let Some(open) = own.parameters.filter(|_| own.space == Space::Unmarked) else {
            return false;
        };
        let signature = |name: usize, open: usize| {
            let is_parameter_name = move |at: usize| {
                let before = code.previous(at);
                code.is_name(at)
                    && matches!(code.text(at + 1), "," | ")")
                    && (matches!(before, "*" | "&" | ">")
                        || code.is_name(at - 1)
                        || keyword(before) == Some(Keyword::Type))
            };
            let end = code.after(open) + usize::from(code.text(code.after(open)) == "const");
            (name..end)
                .filter(move |&at| !is_parameter_name(at))
                .map(|at| code.text(at))
        };
        let name = program.name(index);
        let others = if program.owner(index).is_some() {
            program.members_named(name)
        } else {
            program.named(name)
        };
        others
            .iter()
            .take(MAX_NAMESAKES)
            .map(|&other| &program.declarations[other])
            .any(|other| {
                let place = |of: &super::declarations::Declaration| {
                    (
                        of.class,
                        &program.namespaces[of.namespace],
                        of.qualifier.map(|at| code.text(at)),
                        of.body.is_some() || of.class.is_some(),
                    )
                };
                other.space == Space::Device
                    && !other.is_template
                    && !own.is_template
                    && place(other) == place(own)
                    && (own.body.is_some() || own.class.is_some())
                    && (other
                        .parameters
                        .zip(other.names.first().zip(own.names.first())))
                    .is_some_and(|(other_open, (&a, &b))| {
                        signature(a, other_open).eq(signature(b, open))
                    })
            })
    }

    /// Keeps a declaration that no name reaches, such as an operator. If it is for some of the user's
    /// classes, that waits until one of them is kept.
    fn attach(&mut self, index: usize) {
        let (program, code) = (self.program, &self.program.code);
        let declaration = &program.declarations[index];
        let is_class = |&other: &usize| {
            program.declarations[other].kind == Kind::Class
                && other != index
                && !program.declarations[other].is_specialisation
        };
        // A trait or a return type may be named nowhere else, and so does not count.
        let types = match declaration.parameters {
            Some(open) => Vec::from_iter(code.outermost(code.inside(open))),
            None => Vec::from_iter(declaration.specifiers..declaration.head().end),
        };
        let types = types.into_iter().filter(|&at| {
            code.text(if code.text(at + 1) == "<" {
                code.after(at + 1)
            } else {
                at + 1
            }) != "::"
        });
        let names = types.map(|at| code.text(at));
        let classes = Vec::from_iter(
            names.filter(|name| program.named(name).iter().take(MAX_NAMESAKES).any(is_class)),
        );
        // A literal's suffix is not seen as a name.
        let is_suffix = declaration
            .names
            .first()
            .is_some_and(|&name| program.code.is_literal(name + 1));
        if is_suffix
            || classes.is_empty()
            || classes
                .iter()
                .any(|class| self.kept_classes.contains(class))
        {
            return self.keep_device_part(index);
        }
        for class in classes {
            self.waiting.entry(class).or_default().push(index);
        }
    }

    fn finish(&mut self) {
        while !self.unvisited.is_empty() {
            self.visit_all();
            // If kept code has all that an overload or a specialisation names, it might pick that
            // one. Declaring it makes that an error, where leaving it out would pick another.
            for index in BTreeSet::from_iter(std::mem::take(&mut self.rejected)) {
                let declaration = &self.program.declarations[index];
                let is_declarable =
                    declaration.kind == Kind::Function || declaration.is_specialisation;
                match is_declarable && self.has_kept_head(index) {
                    true => self.keep(
                        index,
                        if declaration.body.is_some() && declaration.kind != Kind::Variable {
                            Kept::WithoutBody
                        } else {
                            Kept::Whole
                        },
                    ),
                    false => self.rejected.extend(is_declarable.then_some(index)),
                }
            }
        }
    }

    fn has_kept_head(&self, index: usize) -> bool {
        let (program, end) = (self.program, self.program.end_of_signature(index));
        // A specialisation under a condition may apply to any type.
        let is_condition = |at: usize| {
            ["enable_if", "enable_if_t", "void_t", "decltype"].contains(&program.code.text(at))
        };
        let declaration = &program.declarations[index];
        if declaration.kind != Kind::Function && (declaration.range.start..end).any(is_condition) {
            return true;
        }
        let is_kept = |list: &Vec<usize>| list.iter().any(|&other| self.kept[other] != Kept::No);
        (program
            .references(index)
            .iter()
            .filter(|reference| reference.at < end))
        .all(|reference| {
            let lists = program.candidates(reference, Some(index));
            !lists.is_empty() && lists.iter().all(is_kept)
                || self.host_code.is_on_device(reference, index)
        })
    }

    fn visit_all(&mut self) {
        let program = self.program;
        while let Some(index) = self.unvisited.pop() {
            let declaration = &program.declarations[index];
            let end = if self.kept[index] == Kept::Whole {
                declaration.range.end
            } else {
                program.end_of_signature(index)
            };
            for reference in program
                .references(index)
                .iter()
                .filter(|reference| reference.at < end)
            {
                self.follow(reference, Some(index));
            }
            if declaration.kind != Kind::Function && self.kept[index] == Kept::Whole {
                for name in declaration.names.iter().map(|&at| program.code.text(at)) {
                    self.keep_class(name, index);
                }
                declaration
                    .members
                    .iter()
                    .for_each(|&member| self.consider_member(member));
            }
        }
    }

    /// Keeps what goes with a class of this name.
    fn keep_class(&mut self, name: &'a str, index: usize) {
        if self.program.declarations[index].may_be_scope() && self.kept_classes.insert(name) {
            for attached in self.waiting.remove(name).unwrap_or_default() {
                self.keep_device_part(attached);
            }
            for &member in self.program.outside_members_of(name) {
                self.consider_member(member);
            }
        }
    }

    /// Decides how much to keep of a member, if its class is kept.
    fn consider_member(&mut self, index: usize) {
        let program = self.program;
        let (declaration, name) = (&program.declarations[index], program.name(index));
        let owner = program.owner(index).unwrap_or_default();
        // As in `template <> int Alias::get()`, where nothing else need name the alias.
        let is_through_alias = declaration.is_specialisation
            && program
                .named(owner)
                .first()
                .is_some_and(|&first| program.declarations[first].kind == Kind::Alias);
        if !declaration.class.map_or(
            self.kept_classes.contains(owner) || is_through_alias,
            |class| self.kept[class] == Kept::Whole,
        ) {
            return;
        }
        let is_mentioned = declaration
            .names
            .iter()
            .any(|&at| self.mentioned.contains(program.code.text(at)));
        match declaration.kind {
            Kind::Instantiation => {}
            Kind::Function => {
                if is_mentioned
                    || name == "operator"
                    || name == owner
                    || self.needed_members.contains(&(owner, name))
                {
                    self.keep_device_part(index);
                }
            }
            _ if program.has_word(index, "friend") => self.attach(index),
            Kind::Variable if declaration.class.is_some() && !program.has_word(index, "static") => {
                self.keep(index, Kept::Whole)
            }
            // An anonymous union has no name to mention.
            Kind::Class if declaration.names.is_empty() => self.keep(index, Kept::Whole),
            Kind::MacroCall => self.keep(index, Kept::Whole),
            _ if is_mentioned => self.keep(index, Kept::Whole),
            // Library templates use members such as `value_type`, but no variable that can change.
            Kind::Variable if !program.is_constant(index) => {}
            _ => self.keep_device_part(index),
        }
    }

    /// Keeps what a reference may mean. `from` is the declaration that has it.
    fn follow(&mut self, reference: &Reference<'a>, from: Option<usize>) {
        let program = self.program;
        for &name in &reference.path {
            if self.mentioned.insert(name) {
                program
                    .members_named(name)
                    .iter()
                    .for_each(|&member| self.consider_member(member));
            }
        }
        // What a name means depends only on whether a class is around it, and has it, unless it follows `::`.
        let is_global = from.is_some() && program.code.previous(reference.at) == "::";
        let class = from
            .filter(|_| !is_global)
            .and_then(|from| program.owner(from));
        let is_own = from.is_some_and(|from| program.is_own_member(reference, from));
        if reference.is_member
            || !self
                .resolved
                .insert((reference.path.clone(), class.is_some(), is_own))
        {
            return;
        }
        let (lists, path) = (
            program.candidates(reference, from),
            program.without_alias(reference),
        );
        // `using std::min;` declares a name that is still the library's.
        let is_alias = |&other: &usize| {
            program.declarations[other].kind == Kind::NamespaceAlias || Some(other) == from
        };
        let is_member = class.is_some() && program.members_meant_by(path[0]).next().is_some();
        let is_function = |&other: &usize| program.declarations[other].kind == Kind::Function;
        let need = match lists.iter().flatten().all(is_alias) {
            true if is_member => Some(Need::Possible),
            true => Some(Need::Certain),
            false => lists
                .iter()
                .flatten()
                .all(is_function)
                .then_some(Need::Overloads),
        };
        if let Some(need) = need {
            let known = self.library_names.entry(path.join("::")).or_insert(need);
            *known = need.max(*known);
        }
        for mut list in lists {
            list.retain(|&other| program.declarations[other].kind != Kind::Instantiation);
            self.keep_candidates(&list, reference, from, is_member);
        }
    }

    /// Keeps those declarations of one name that a kernel could use. If there are none, keeps them
    /// all, so that the compiler's error shows what is wrong with them.
    fn keep_candidates(
        &mut self,
        candidates: &[usize],
        reference: &Reference<'a>,
        from: Option<usize>,
        may_be_member: bool,
    ) {
        let program = self.program;
        let is_function = |&index: &usize| program.declarations[index].kind == Kind::Function;
        if let [only] = candidates
            && !is_function(only)
            && !may_be_member
        {
            return self.keep(*only, Kept::Whole);
        }
        candidates
            .iter()
            .for_each(|&index| self.keep_device_part(index));
        let is_defined = |&index: &usize| {
            let declaration = &program.declarations[index];
            let is_forward = matches!(declaration.kind, Kind::Function | Kind::Class)
                && declaration.body.is_none();
            self.kept[index] == Kept::Whole && !is_forward && !declaration.is_specialisation
        };
        if !may_be_member
            && !candidates.iter().any(is_defined)
            && !self.host_code.is_in_library(reference)
        {
            // Code that the host may run can call host functions. Those stay declared.
            let may_be_for_host = from.is_some_and(|from| {
                program.declarations[from].space == Space::Unmarked
                    || program.is_for_both_sides(from)
            });
            let is_wanted = |&&index: &&usize| {
                let stays_declared = may_be_for_host
                    && self.kept[index] == Kept::WithoutBody
                    && self.host_code.certain_part_of(index) == HostPart::Body;
                !(stays_declared
                    || program.declarations[index].is_specialisation
                    || self.has_device_twin(index))
            };
            for index in Vec::from_iter(candidates.iter().filter(is_wanted)) {
                self.keep(*index, Kept::Whole);
            }
        }
    }
}

/// The mark or keyword may be on the declaration alone, or on the definition alone.
fn needed_members<'a>(program: &Program<'a>) -> HashSet<(&'a str, &'a str)> {
    let needed = |index: usize| {
        let (owner, words) = (
            program.owner(index)?,
            ["constexpr", "virtual", "override", "final"],
        );
        let is_needed = program.declarations[index].space != Space::Unmarked
            || words.iter().any(|word| program.has_word(index, word));
        is_needed.then(|| (owner, program.name(index)))
    };
    (0..program.declarations.len()).filter_map(needed).collect()
}
