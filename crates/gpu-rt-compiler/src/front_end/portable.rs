//! Removing what was not kept, and rewriting what nvcc accepts but the target's compiler does not.

use std::collections::HashSet;
use std::ops::Range;

use super::MAX_NAMESAKES;
use super::code::{Code, Keyword, keyword};
use super::declarations::{Kind, Space};
use super::edits::Edits;
use super::lexer::Kind as TokenKind;
use super::program::Program;
use super::reach::Kept;

/// Removes the declarations and function bodies that were not kept.
pub(super) fn remove_host_code(program: &Program<'_>, kept: &[Kept], edits: &mut Edits<'_, '_>) {
    for (index, declaration) in program.declarations.iter().enumerate() {
        let body = program.end_of_signature(index)..declaration.range.end;
        let is_destructor = declaration
            .names
            .first()
            .is_some_and(|&name| program.code.previous(name) == "~");
        let is_virtual = || {
            ["virtual", "override", "final"]
                .iter()
                .any(|word| program.has_word(index, word))
        };
        match kept[index] {
            _ if declaration
                .class
                .is_some_and(|class| kept[class] != Kept::Whole) => {}
            Kept::Whole
                if declaration.space == Space::Kernel
                    && declaration.is_specialisation
                    && declaration.kind == Kind::Function
                    && !program.has_word(index, "__global__") =>
            {
                edits.insert_before(declaration.specifiers, "__global__");
            }
            Kept::Whole => {}
            // The class must keep its pointer to a table of virtual functions, or its size changes.
            Kept::No if declaration.class.is_some() && program.has_word(index, "virtual") => {
                let stand_in = format!("virtual __device__ void gpu_rt_virtual_{index}() {{}}");
                edits.replace(declaration.range.clone(), stand_in);
            }
            Kept::No => edits.remove(declaration.range.clone()),
            // A kernel's parameter may have a destructor for the host, which a GPU never runs.
            Kept::WithoutBody if is_destructor => edits.replace(body, "{}".into()),
            // The class's table of virtual functions needs a definition.
            Kept::WithoutBody if declaration.class.is_some() && is_virtual() => {
                edits.replace(body, "{ for (;;) __trap(); }".into());
            }
            // A member cannot be declared again outside its class.
            Kept::WithoutBody
                if declaration.kind == Kind::Function && declaration.qualifier.is_some() =>
            {
                edits.remove(declaration.range.clone())
            }
            Kept::WithoutBody => {
                // With these, even a call that no kernel makes would need the definition.
                let head = program.code.outermost(declaration.specifiers..body.start);
                for at in head.filter(|&at| {
                    matches!(program.code.text(at), "inline" | "__forceinline__")
                        || program.code.text(at) == "static" && declaration.class.is_none()
                }) {
                    edits.replace(at..at + 1, String::new());
                }
                edits.replace(body, ";".into());
            }
        }
    }
}

/// Gives `__device__` to the unmarked functions and variables that kernels use, for hipRTC. NVRTC
/// has an option for that.
pub(super) fn mark_for_device(program: &Program<'_>, kept: &[Kept], edits: &mut Edits<'_, '_>) {
    for (index, declaration) in program.declarations.iter().enumerate() {
        let has = |word| program.has_word(index, word);
        let needs_mark = || match declaration.kind {
            // Clang infers where these run.
            Kind::Function => {
                !["constexpr", "consteval", "default", "delete"]
                    .into_iter()
                    .any(has)
                    || has("__host__")
            }
            Kind::Variable => {
                declaration.class.is_none()
                    && declaration.body.is_none()
                    && !program.is_constant(index)
            }
            _ => false,
        };
        if kept[index] == Kept::No || declaration.space != Space::Unmarked || !needs_mark() {
            continue;
        }
        // All declarations of a function must agree.
        let name = program.name(index);
        let same = if program.owner(index).is_some() {
            program.members_named(name)
        } else {
            program.named(name)
        };
        let mut marked = same
            .iter()
            .take(MAX_NAMESAKES)
            .filter(|&&other| program.declarations[other].space != Space::Unmarked);
        let mark = match marked
            .find(|&&other| kept[other] != Kept::No && program.owner(other) == program.owner(index))
        {
            Some(&other)
                if program.declarations[other].space == Space::Kernel
                    && declaration.is_specialisation =>
            {
                continue;
            }
            Some(&other) if program.has_word(other, "__host__") => "__host__ __device__",
            // A constant is constructed on the host's side.
            None if program.owner(index) == Some(name) => "__host__ __device__",
            _ => "__device__",
        };
        edits.insert_before(declaration.specifiers, mark);
    }
}

/// Makes `constexpr` of a `const float` that is plain arithmetic. nvcc folds `const float b = 1 / a`,
/// but C++ initialises it at run time, which a GPU cannot.
pub(super) fn fold_constants(program: &Program<'_>, kept: &[Kept], edits: &mut Edits<'_, '_>) {
    let (code, mut folded) = (&program.code, HashSet::new());
    for (index, declaration) in program.declarations.iter().enumerate() {
        if kept[index] != Kept::Whole
            || (declaration.kind, declaration.space) != (Kind::Variable, Space::Unmarked)
            || declaration.class.is_some()
            || !program.is_constant(index)
        {
            continue;
        }
        let is_plain = |at: usize| match code.text(at) {
            _ if declaration.names.contains(&at) => code.text(at + 1) == "=",
            "const" | "static" | "static_cast" => true,
            "*" => at > declaration.names[0],
            "[" | "&" => false,
            word if code.is_name(at) => folded.contains(word) && program.named(word).len() == 1,
            word => code.tokens[at].kind != TokenKind::Word || keyword(word) == Some(Keyword::Type),
        };
        let has = |word| program.has_word(index, word);
        if !has("constexpr") {
            if declaration.names.is_empty() || !declaration.range.clone().all(is_plain) {
                continue;
            }
            if has("float") || has("double") {
                edits.insert_before(declaration.specifiers, "constexpr");
            }
        }
        folded.extend(declaration.names.iter().map(|&at| code.text(at)));
    }
}

/// Lets `constexpr` functions call functions such as `fabsf`, as they may under nvcc if they are only
/// used at run time. g++ before 13 has no option for that, but it does not look inside a `switch`.
pub(super) fn relax_constexpr(program: &Program<'_>, kept: &[Kept], edits: &mut Edits<'_, '_>) {
    for (index, declaration) in program.declarations.iter().enumerate() {
        let is_checked = declaration.kind == Kind::Function
            && kept[index] == Kept::Whole
            && !declaration.is_template;
        let mut rest = program
            .code
            .outermost(declaration.head().end..declaration.range.end);
        let last = declaration.range.end
            - 1
            - usize::from(program.code.previous(declaration.range.end) == ";");
        if is_checked
            && program.has_word(index, "constexpr")
            && let Some(open) = rest.find(|&at| program.code.after(at) == last + 1)
        {
            edits.insert_after(open, "switch (0) default: {");
            edits.insert_before(last, "}");
        }
    }
}

/// Rewrites the extensions of nvcc in a kept declaration.
pub(super) fn rewrite_extensions(code: &Code<'_>, range: Range<usize>, edits: &mut Edits<'_, '_>) {
    let is_specifier = |at: &usize| keyword(code.text(*at)) == Some(Keyword::Specifier);
    for at in range.clone() {
        match code.text(at) {
            _ if edits.is_removed(at) => {}
            // NVRTC refuses a mark on a lambda, and no compiler needs one.
            "]" if matches!(code.text(at + 1), "__device__" | "__host__")
                && code.previous(at) != "]" =>
            {
                let marks = (at + 1..range.end)
                    .take_while(|&at| matches!(code.text(at), "__device__" | "__host__"));
                edits.remove(at + 1..at + 1 + marks.count());
            }
            // This is what the keywords stand for under nvcc and hipcc.
            "__attribute__"
                if code.after(at + 1) == at + 6
                    && ["shared", "device", "global", "constant", "host"]
                        .contains(&code.text(at + 3)) =>
            {
                edits.replace(at..at + 6, format!("__{}__", code.text(at + 3)));
            }
            // In `__shared__ alignas(16) float x[4]`, C++ wants `alignas` to come first.
            "alignas"
                if code.text(at + 1) == "("
                    && !matches!(code.previous(at), "struct" | "class" | "union" | "enum") =>
            {
                if let Some(first) = (range.start..at).rev().take_while(is_specifier).last() {
                    let attribute = at..code.after(at + 1);
                    edits.insert_before(first, &edits.text_of(attribute.clone()));
                    edits.remove(attribute);
                }
            }
            _ => {}
        }
    }
}

/// Adds the `template` that nvcc does without, in a call such as `Traits<T>::cast<4>(x)`.
pub(super) fn add_template_keywords(
    program: &Program<'_>,
    index: usize,
    edits: &mut Edits<'_, '_>,
) {
    let code = &program.code;
    for at in program
        .references(index)
        .iter()
        .map(|reference| reference.at)
    {
        let is_call = code.text(at + 1) == "<"
            && code.after(at + 1) > at + 2
            && code.text(code.after(at + 1)) == "(";
        if is_call && matches!(code.previous(at), "." | "->" | "::") {
            let members = program.members_named(code.text(at));
            let is_template = |&member: &usize| {
                program.declarations[member].is_template
                    && program.declarations[member].kind == Kind::Function
            };
            // `::name` is not a member.
            let has_object = code.is_name(at.wrapping_sub(2))
                || matches!(code.previous(at - 1), ">" | ">>" | ")" | "]" | "this");
            if has_object
                && !members.is_empty()
                && members.iter().take(MAX_NAMESAKES).all(is_template)
            {
                edits.insert_before(at, "template");
            }
        }
    }
}

/// Returns whether the tokens have an initialiser such as `{.x = 1}`.
pub(super) fn has_designators(code: &Code<'_>, mut range: Range<usize>) -> bool {
    range.any(|at| {
        code.text(at) == "." && matches!(code.previous(at), "{" | ",") && code.is_name(at + 1)
    })
}
