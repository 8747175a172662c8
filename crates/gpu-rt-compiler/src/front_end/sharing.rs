//! Letting a template instance that is compiled later use its module's variables.
//!
//! The module has a table with the address and size of each variable. The instance has an empty
//! table, which the runtime fills from the module's, and its code reaches the variables through it.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use super::code::keyword;
use super::declarations::{Kind, Space};
use super::edits::Edits;
use super::program::Program;
use super::reach::Kept;

/// The symbol of the table, an array of pairs of an address and a size.
pub const VARIABLE_TABLE: &str = "gpu_rt_variables";

const ENTRY: &str = "struct gpu_rt_entry { const volatile void *address; size_t bytes; };\n";

/// A name that a kept declaration gives to a variable in device memory.
pub(super) struct Variable {
    pub(super) declaration: usize,
    /// The name's token.
    pub(super) at: usize,
    pub(super) qualified_name: String,
}

/// Returns the variables at namespace scope that the host can look up, or that kernels can change.
pub(super) fn variables(program: &Program<'_>, kept: &[Kept]) -> Vec<Variable> {
    let mut found = Vec::new();
    for (index, declaration) in program.declarations.iter().enumerate() {
        let is_variable = declaration.kind == Kind::Variable
            && kept[index] == Kept::Whole
            && program.owner(index).is_none();
        if is_variable
            && (declaration.space == Space::Device
                || declaration.space == Space::Unmarked && !program.is_constant(index))
        {
            // In `struct Name { ... } variable;`, the first names are the class's.
            let first = declaration.body.map_or(0, |open| program.code.after(open));
            for &at in declaration.names.iter().filter(|&&at| at >= first) {
                let qualified_name = program.qualified(index, program.code.text(at));
                found.push(Variable {
                    declaration: index,
                    at,
                    qualified_name,
                });
            }
        }
    }
    found
}

/// Returns the names of the variables that go in the module's table.
pub(super) fn shareable(program: &Program<'_>, variables: &[Variable]) -> Vec<String> {
    let code = &program.code;
    // One declaration may have many variables, so it is examined only once.
    let is_mutable = |index: usize| {
        program.declarations[index].class.is_some() && program.has_word(index, "mutable")
    };
    let has_mutable_members = (0..program.declarations.len()).any(is_mutable);
    let with_fixed_address = |together: &[Variable]| {
        let index = together[0].declaration;
        let declaration = &program.declarations[index];
        let has = |word| {
            code.outermost(declaration.range.clone())
                .any(|at| code.text(at) == word)
        };
        let is_fixed = !program.has_word(index, "constexpr")
            && !declaration.is_template
            && declaration.qualifier.is_none()
            && !program.has_word(index, "__managed__")
            && (!has("extern") || has("="));
        // A `const` object may still have a `mutable` member.
        let mut specifiers = code.outermost(declaration.specifiers..together[0].at);
        let is_constant = program.is_constant(index)
            && !(has_mutable_members && specifiers.any(|at| code.is_name(at)));
        let fixed = together.iter().filter(|variable| {
            // Its value is known while compiling, so a copy of it will do.
            let is_folded = is_constant && code.text(variable.at + 1) != "[";
            is_fixed && !is_folded && code.previous(variable.at) != "&"
        });
        Vec::from_iter(fixed.map(|variable| variable.qualified_name.clone()))
    };
    // A pointer to one of the module's functions is of no use to other code.
    let points_to_function = |variable: &Variable| {
        program
            .references(variable.declaration)
            .iter()
            .any(|reference| {
                let candidates = program
                    .candidates(reference, None)
                    .pop()
                    .unwrap_or_default();
                code.text(code.after_qualified_name(reference.at)) != "("
                    && candidates
                        .iter()
                        .any(|&other| program.declarations[other].kind == Kind::Function)
            })
    };
    let mut seen = HashSet::new();
    if variables
        .iter()
        .any(|variable| seen.insert(variable.declaration) && points_to_function(variable))
    {
        return Vec::new();
    }
    variables
        .chunk_by(|a, b| a.declaration == b.declaration)
        .flat_map(with_fixed_address)
        .collect()
}

/// Returns the definition of the module's table.
pub(super) fn table_of(names: &[String]) -> String {
    let mut text =
        format!("{ENTRY}extern \"C\" {{ __device__ gpu_rt_entry {VARIABLE_TABLE}[] = {{\n");
    for name in names {
        let _ = writeln!(text, "{{&::{name}, sizeof ::{name}}},");
    }
    text + "}; }\n"
}

/// Returns what an instance needs before its code.
pub(super) fn empty_table(length: usize) -> String {
    format!(
        "{ENTRY}extern \"C\" {{ __device__ gpu_rt_entry {VARIABLE_TABLE}[{length}]; }}\n\
         template <class _T, int _Index> struct gpu_rt_in_table {{\n\
         static __device__ _T &gpu_rt_get() {{ return *(_T *){VARIABLE_TABLE}[_Index].address; }} }};\n"
    )
}

/// Makes an instance's code use the variables in the table. Returns whether it uses any. The error
/// is the token of a variable that cannot be shared.
///
/// Each variable is renamed, and its name goes to an object with one method. A use that is
/// rewritten by mistake, or missed, is then a compile error, and never reaches the wrong copy.
pub(super) fn redirect(
    program: &Program<'_>,
    kept: &[Kept],
    table: &[String],
    edits: &mut Edits<'_, '_>,
) -> Result<bool, usize> {
    let code = &program.code;
    let (mut redirected, mut declared) = (HashSet::new(), HashSet::new());
    let numbers: HashMap<_, _> = table
        .iter()
        .enumerate()
        .rev()
        .map(|(number, name)| (name, number))
        .collect();
    let (mut names, mut constants) = (HashSet::new(), HashSet::new());
    let own_name = |at| format!("gpu_rt_own_{}", code.text(at));
    for variable in variables(program, kept) {
        let declaration = &program.declarations[variable.declaration];
        match numbers.get(&variable.qualified_name) {
            Some(&number) => {
                redirected.insert(variable.declaration);
                names.insert((variable.declaration, code.text(variable.at)));
                edits.replace(variable.at..variable.at + 1, own_name(variable.at));
                if declared.insert(number) {
                    let (own, name) = (own_name(variable.at), code.text(variable.at));
                    let text =
                        format!("constexpr gpu_rt_in_table<decltype({own}), {number}> {name}{{}};");
                    edits.insert_after(declaration.range.end - 1, &text);
                }
            }
            None if !constants.insert(variable.declaration)
                || program.is_constant(variable.declaration) => {}
            None => return Err(variable.at),
        }
    }
    for (index, declaration) in program
        .declarations
        .iter()
        .enumerate()
        .filter(|(index, _)| kept[*index] == Kept::Whole)
    {
        let is_function = declaration.kind == Kind::Function;
        if let Some(at) = static_variable(program, index) {
            return Err(at);
        }
        for reference in program
            .references(index)
            .iter()
            .filter(|_| !redirected.is_empty())
        {
            let candidates = program
                .candidates(reference, Some(index))
                .pop()
                .unwrap_or_default();
            let is_variable = |&other: &usize| names.contains(&(other, code.text(reference.at)));
            if !candidates.iter().any(is_variable) || program.is_own_member(reference, index) {
                continue;
            }
            let is_unevaluated = || {
                (1..=2).any(|back| {
                    matches!(
                        code.text(reference.at.wrapping_sub(back)),
                        "sizeof" | "decltype"
                    )
                })
            };
            if redirected.contains(&index) || is_unevaluated() {
                edits.replace(reference.at..reference.at + 1, own_name(reference.at));
            } else if is_function {
                edits.insert_after(reference.at, ".gpu_rt_get()");
            } else {
                return Err(reference.at);
            }
        }
    }
    Ok(!redirected.is_empty())
}

/// Returns the name of a writable `static` variable in a device function or a class.
fn static_variable(program: &Program<'_>, index: usize) -> Option<usize> {
    let (code, declaration) = (&program.code, &program.declarations[index]);
    if declaration.kind == Kind::Variable && declaration.class.is_some() {
        let is_writable = program.has_word(index, "static") && !program.is_constant(index);
        return declaration.names.first().copied().filter(|_| is_writable);
    }
    // A kernel's own are not shared with anything.
    let body = declaration
        .body
        .filter(|_| declaration.kind == Kind::Function && declaration.space != Space::Kernel)?;
    let mut statics = (body..declaration.range.end).filter(|&at| code.text(at) == "static");
    statics.find_map(|at| {
        // A specifier may come before `static`.
        let start = at - usize::from(keyword(code.previous(at)).is_some());
        let head = Vec::from_iter(code.outermost(start..declaration.range.end).take(32));
        let end = head
            .iter()
            .position(|&at| matches!(code.text(at), ";" | "=" | "[" | "{" | "("))?;
        let words = || head[..end].iter().map(|&at| code.text(at));
        let is_constant = words().rfind(|word| matches!(*word, "const" | "*")) == Some("const");
        let is_exempt =
            is_constant || words().any(|word| matches!(word, "constexpr" | "__shared__"));
        (!is_exempt).then(|| head[end] - 1)
    })
}
