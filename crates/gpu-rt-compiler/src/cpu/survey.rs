//! Inspecting the first pass's object file: its kernels and variables, and what each kernel uses.

use std::collections::{BTreeSet, HashMap, HashSet};

use object::{
    Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, SectionIndex,
    SectionKind, SymbolIndex, SymbolKind,
};

use crate::probe::Probe;
use crate::symbol;

/// The alignment that marks a function as a kernel. In the first pass, `__global__` sets it.
pub(super) const KERNEL_ALIGNMENT: u64 = 256;
/// The prefix of the first pass's pointers to the requested template instances.
pub(super) const INSTANCE_PREFIX: &str = "gpu_rt_instance_";
const NOP_BYTES: u64 = if cfg!(target_arch = "x86_64") { 1 } else { 4 };
const X86_CALL: u8 = 0xe8;
/// The most code that a vectorisable kernel may have. In a longer kernel the loop over threads
/// costs little, so a second, vectorised copy is not worth compiling.
const MAX_VECTORISED_BYTES: u64 = 4096;

/// What the first pass found in the source.
#[derive(Default)]
pub(super) struct Survey {
    pub(super) kernels: Vec<Kernel>,
    /// The symbol of each of the job's instantiations.
    pub(super) lowered: Vec<String>,
    /// The symbols of the `extern __shared__` arrays.
    pub(super) dynamic_shared: Vec<String>,
    /// The variables that the host might look up.
    pub(super) variables: Vec<Variable>,
    /// The symbols of all variables that kernels can write, including functions' static variables.
    pub(super) writable: Vec<String>,
    /// The symbols of the variables that have internal linkage.
    pub(super) locals: HashSet<String>,
    /// Whether any variable's initialiser runs code in an unoptimised build.
    pub(super) has_initialisers: bool,
    /// Whether the source has a shift that must be rewritten. See `arithmetic/shifts.rs`.
    pub(super) has_shifts: bool,
    /// Whether a kernel that runs in lockstep takes the address of a function.
    has_function_pointers: bool,
}

pub(super) struct Variable {
    pub(super) symbol: String,
    /// The name that the host looks up: the symbol that the variable would have if it were not
    /// `static`.
    pub(super) export: String,
    /// Whether its symbol is global and not weak. Other variables exist in the second pass only if
    /// something refers to them.
    pub(super) is_external: bool,
    /// Whether its initialiser runs code, which happens at the module's first launch.
    pub(super) is_computed: bool,
}

pub(super) struct Kernel {
    pub(super) symbol: String,
    pub(super) max_threads: Option<u32>,
    pub(super) shared_bytes: u64,
    /// Whether the loop over its threads can be vectorised: it is short, never waits, and has no
    /// shared memory.
    pub(super) is_vectorisable: bool,
    /// Whether it is short enough to inline in its entry point, with all that it calls.
    pub(super) is_short: bool,
    /// Whether it has volatile accesses, so that the lanes of each warp must move in step.
    pub(super) is_lockstep: bool,
    pub(super) prints: bool,
}

/// Returns whether a thread-local symbol is a `__shared__` variable of the source. The others
/// belong to the runtime or the compiler.
pub fn is_shared_variable(symbol: &str) -> bool {
    !["gpu_rt_", "_ZGV", "__tls_", "_ZL11__tls_"]
        .iter()
        .any(|start| symbol.starts_with(start))
}

/// Inspects an object file that has a section for each function and variable. Returns `None` if it
/// is malformed.
pub(super) fn read(object: &object::File<'_>, instantiations: usize) -> Option<Survey> {
    let references = references_of(object);
    let mut survey = Survey::default();
    let (mut kernel_sections, mut data) = (Vec::new(), Vec::new());
    // Sort the symbols into kernels, variables and `extern __shared__` arrays.
    for symbol in object.symbols() {
        let name = symbol.name().ok()?.to_owned();
        let section = symbol
            .section_index()
            .and_then(|index| object.section_by_index(index).ok());
        match (symbol.kind(), section) {
            // This symbol is the linker's own.
            (SymbolKind::Tls, None) if name == "_TLS_MODULE_BASE_" => {}
            (SymbolKind::Tls, None) => survey.dynamic_shared.push(name),
            (SymbolKind::Text, Some(section)) if section.align() == KERNEL_ALIGNMENT => {
                survey.kernels.push(kernel(object, &references, &symbol)?);
                kernel_sections.push(section.index());
            }
            (SymbolKind::Data, Some(section)) => {
                let source_name = symbol::source_name(&name);
                // Kernels do not use the standard library's variables, such as that of <iostream>.
                if source_name.starts_with("std::") || name.starts_with(INSTANCE_PREFIX) {
                    continue;
                }
                survey
                    .writable
                    .extend(is_writable(&section).then(|| name.clone()));
                survey
                    .locals
                    .extend(symbol.is_local().then(|| name.clone()));
                data.push(symbol.index());
                let is_external = symbol.is_global() && !symbol.is_weak();
                let export = match is_external {
                    true => name.clone(),
                    false => symbol::variable_symbol(&source_name),
                };
                if is_external || is_users_variable(&name, &source_name) {
                    survey.variables.push(Variable {
                        symbol: name,
                        export,
                        is_external,
                        is_computed: false,
                    });
                }
            }
            _ => {}
        }
    }
    // Any kernel may call a virtual function or one in a table. If such a function needs lockstep,
    // every kernel does.
    let reached = reached_from(object, &references, data);
    if reached
        .iter()
        .any(|symbol| symbol.name().is_ok_and(needs_lockstep))
    {
        for kernel in &mut survey.kernels {
            (kernel.is_lockstep, kernel.is_vectorisable) = (true, false);
        }
    }
    let kernels = survey.kernels.iter().filter(|kernel| kernel.is_lockstep);
    let kernels = kernels.filter_map(|kernel| Some(object.symbol_by_name(&kernel.symbol)?.index()));
    // Function addresses in writable variables do not count: both object files of a split module
    // share those variables, and the compiler cannot assume what they hold.
    let shared: HashSet<&str> = survey.writable.iter().map(String::as_str).collect();
    survey.has_function_pointers = reached_from(object, &references, kernels.collect())
        .iter()
        .filter(|symbol| !symbol.name().is_ok_and(|name| shared.contains(name)))
        .filter_map(|symbol| object.section_by_index(symbol.section_index()?).ok())
        .any(|section| takes_function_address(object, &section));
    let mut exports = HashSet::new();
    (survey.variables).retain(|variable| exports.insert(variable.export.clone()));
    // Find the kernel that each requested instance's pointer refers to.
    for index in 0..instantiations {
        let pointer = object.symbol_by_name(&format!("{INSTANCE_PREFIX}{index}"))?;
        let target = references.get(&pointer.section_index()?)?.first();
        let section =
            target.and_then(|&symbol| object.symbol_by_index(symbol).ok()?.section_index());
        let kernel = kernel_sections
            .iter()
            .position(|&candidate| Some(candidate) == section);
        survey.lowered.push(
            kernel
                .map(|kernel| survey.kernels[kernel].symbol.clone())
                .unwrap_or_default(),
        );
    }
    Some(survey)
}

/// Returns whether a variable is declared outside any function, and not by the compiler or our
/// headers.
fn is_users_variable(symbol: &str, source_name: &str) -> bool {
    !["_ZZ", "_ZG", "_ZT"]
        .iter()
        .any(|start| symbol.starts_with(start))
        && !["gpu_rt_", "__", "warpSize"]
            .iter()
            .any(|start| source_name.starts_with(start))
}

impl Survey {
    /// Sets `is_computed` on the variables that this object's static initialisers refer to.
    pub(super) fn find_computed(&mut self, object: &object::File<'_>) {
        let is_initialiser = |symbol: &object::Symbol<'_, '_>| {
            let name = symbol.name().unwrap_or_default();
            name.starts_with("_GLOBAL__sub_I") || name.starts_with("__cxx_global_var_init")
        };
        let initialisers = object
            .symbols()
            .filter(is_initialiser)
            .map(|symbol| symbol.index());
        let reached = reached_from(object, &references_of(object), initialisers.collect());
        let reached: HashSet<_> = reached
            .iter()
            .filter_map(|symbol| symbol.section_index())
            .collect();
        let is_set = |symbol: &object::Symbol<'_, '_>| {
            let section = symbol
                .section_index()
                .filter(|index| reached.contains(index));
            section.is_some_and(|index| {
                object
                    .section_by_index(index)
                    .is_ok_and(|section| is_writable(&section))
            })
        };
        let set: HashSet<_> = object
            .symbols()
            .filter(is_set)
            .filter_map(|symbol| symbol.name().ok())
            .collect();
        for variable in &mut self.variables {
            variable.is_computed = set.contains(&variable.symbol[..]);
        }
    }

    /// Returns whether the module can be compiled as two object files (see `part.rs`) that share
    /// all of its variables. The compiler assumes that no other object uses a `static` variable,
    /// unless a probe has let its address escape.
    pub(super) fn can_be_split(&self, probes: &[Probe]) -> bool {
        // Each object has its own copy of a function, and pointers to the two would differ.
        if self.has_function_pointers {
            return false;
        }
        let indices = probes
            .iter()
            .filter_map(|probe| probe.index.checked_sub(self.kernels.len()));
        let probed: HashSet<_> = indices.map(|index| &self.variables[index].symbol).collect();
        (self.writable.iter())
            .all(|symbol| !self.locals.contains(symbol) || probed.contains(symbol))
    }

    /// Returns the symbols of the variables that the two parts of a module must share.
    pub(super) fn shared_by_parts(&self) -> BTreeSet<&str> {
        let named = self.variables.iter().map(|variable| &variable.symbol);
        named.chain(&self.writable).map(String::as_str).collect()
    }
}

/// For each section, the symbols that its relocations refer to.
type References = HashMap<SectionIndex, Vec<SymbolIndex>>;

fn references_of(object: &object::File<'_>) -> References {
    (object
        .sections()
        .map(|section| (section.index(), targets_of(&section))))
    .collect()
}

/// Returns the given symbols, and all that they refer to directly or indirectly.
fn reached_from<'a>(
    object: &'a object::File<'a>,
    references: &References,
    mut unvisited: Vec<SymbolIndex>,
) -> Vec<object::Symbol<'a, 'a>> {
    let (mut reached, mut seen) = (Vec::new(), HashSet::new());
    while let Some(index) = unvisited.pop() {
        if seen.insert(index)
            && let Ok(symbol) = object.symbol_by_index(index)
        {
            let targets = symbol
                .section_index()
                .and_then(|section| references.get(&section));
            unvisited.extend(targets.into_iter().flatten());
            reached.push(symbol);
        }
    }
    reached
}

fn targets_of(section: &object::Section<'_, '_>) -> Vec<SymbolIndex> {
    let targets = section
        .relocations()
        .filter_map(|(_, relocation)| match relocation.target() {
            RelocationTarget::Symbol(symbol) => Some(symbol),
            _ => None,
        });
    targets.collect()
}

/// Returns whether the section refers to one of the object's functions other than to call it.
fn takes_function_address(object: &object::File<'_>, section: &object::Section<'_, '_>) -> bool {
    let function_at = |target| {
        let RelocationTarget::Symbol(symbol) = target else {
            return None;
        };
        let index = object.symbol_by_index(symbol).ok()?.section_index()?;
        (object.section_by_index(index).ok()).filter(|s| s.kind() == SectionKind::Text)
    };
    let bytes = section.data().unwrap_or_default();
    section.relocations().any(|(offset, relocation)| {
        let is_address = match (section.kind(), relocation.kind()) {
            (_, RelocationKind::PltRelative) => false,
            // On x86, only the opcode tells that a `static` function is called.
            (SectionKind::Text, _) if cfg!(target_arch = "x86_64") => {
                bytes.get((offset as usize).wrapping_sub(1)) != Some(&X86_CALL)
            }
            (SectionKind::Text, _) => true,
            // A `switch`'s jump table has relative offsets, which are not function pointers.
            (_, kind) => kind == RelocationKind::Absolute,
        };
        is_address && function_at(relocation.target()).is_some()
    })
}

fn is_writable(section: &object::Section<'_, '_>) -> bool {
    let name = section.name().unwrap_or_default();
    (name.starts_with(".data") || name.starts_with(".bss")) && !name.starts_with(".data.rel.ro")
}

/// Returns whether a symbol is the hook for a volatile access or an atomic load. A one-byte atomic
/// load does not count, since the compiler uses it to test whether a function's static variable is
/// initialised.
fn needs_lockstep(symbol: &str) -> bool {
    symbol.starts_with("__tsan_")
        && (symbol.contains("volatile")
            || symbol.ends_with("_load") && symbol != "__tsan_atomic8_load")
}

/// Describes one kernel. The padding before its code encodes its launch bound, at one NOP for each
/// thread.
fn kernel(
    object: &object::File<'_>,
    references: &References,
    entry: &object::Symbol<'_, '_>,
) -> Option<Kernel> {
    let mut kernel = Kernel {
        symbol: entry.name().ok()?.to_owned(),
        max_threads: u32::try_from(entry.address() / NOP_BYTES)
            .ok()
            .filter(|&threads| threads > 0),
        shared_bytes: 0,
        is_vectorisable: true,
        is_short: false,
        is_lockstep: false,
        prints: false,
    };
    let mut code_bytes = 0;
    for symbol in reached_from(object, references, vec![entry.index()]) {
        let name = symbol.name().ok()?;
        match symbol.kind() {
            SymbolKind::Tls if is_shared_variable(name) => {
                kernel.shared_bytes += symbol.size();
                kernel.is_vectorisable = false;
            }
            SymbolKind::Text => code_bytes += symbol.size(),
            // A function with internal linkage is referred to through its section's symbol.
            SymbolKind::Section => {
                code_bytes += object
                    .section_by_index(symbol.section_index()?)
                    .ok()?
                    .size()
            }
            _ => {}
        }
        kernel.is_vectorisable &= name != "gpu_rt_wait";
        kernel.prints |= matches!(name, "printf" | "puts" | "putchar");
        kernel.is_lockstep |= needs_lockstep(name);
    }
    kernel.is_vectorisable &= !kernel.is_lockstep && code_bytes <= MAX_VECTORISED_BYTES;
    kernel.is_short = code_bytes <= 4 * MAX_VECTORISED_BYTES;
    Some(kernel)
}
