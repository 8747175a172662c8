//! Reading the first pass's object: its kernels and variables, and what each kernel can reach.

use std::collections::{HashMap, HashSet};

use object::{
    Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex, SymbolIndex, SymbolKind,
};

use crate::source::probe;

/// In the first pass, the alignment that only kernels have.
pub(super) const KERNEL_ALIGNMENT: u64 = 256;
pub(super) const INSTANCE_PREFIX: &str = "gpu_rt_instance_";
const NOP_BYTES: u64 = if cfg!(target_arch = "x86_64") { 1 } else { 4 };
/// The loop of a longer kernel costs little beside its body, and is not worth compiling it twice for.
const MAX_PLAIN_CODE_BYTES: u64 = 2048;

#[derive(Default)]
pub(super) struct Survey {
    pub(super) kernels: Vec<Kernel>,
    /// The symbol of each of the job's instantiations.
    pub(super) lowered: Vec<String>,
    pub(super) dynamic_shared: Vec<String>,
    /// Those that other code could name and write.
    pub(super) variables: Vec<String>,
    /// With those that it could not name.
    pub(super) has_variables: bool,
}

pub(super) struct Kernel {
    pub(super) symbol: String,
    pub(super) max_threads: Option<u32>,
    pub(super) shared_bytes: u64,
    /// It is short, never waits, and has no shared memory.
    pub(super) is_plain: bool,
    pub(super) prints: bool,
}

/// Whether a thread-local symbol is the source's, and not the runtime's or the compiler's.
pub(in crate::backend::cpu) fn is_shared_variable(symbol: &str) -> bool {
    !["gpu_rt_", "_ZGV", "__tls_", "_ZL11__tls_"]
        .iter()
        .any(|start| symbol.starts_with(start))
}

/// The object has a section for each function and variable.
pub(super) fn read(object: &[u8], instantiations: usize) -> Option<Survey> {
    let object = object::File::parse(object).ok()?;
    let references: References = object
        .sections()
        .map(|section| (section.index(), targets_of(&section)))
        .collect();
    let mut survey = Survey::default();
    let mut kernel_sections = Vec::new();
    for symbol in object.symbols() {
        let name = symbol.name().ok()?.to_owned();
        let section = symbol
            .section_index()
            .and_then(|index| object.section_by_index(index).ok());
        match (symbol.kind(), section) {
            (SymbolKind::Tls, None) => survey.dynamic_shared.push(name),
            (SymbolKind::Text, Some(section)) if section.align() == KERNEL_ALIGNMENT => {
                survey.kernels.push(kernel(&object, &references, &symbol)?);
                kernel_sections.push(section.index());
            }
            (SymbolKind::Data, Some(section))
                if is_writable(&section) && !name.starts_with(INSTANCE_PREFIX) =>
            {
                // The standard library's own, such as that of <iostream>, are nothing to a kernel.
                survey.has_variables |= !probe::source_name(&name).starts_with("std::");
                // A weak one may be gone from the second pass.
                survey
                    .variables
                    .extend((symbol.is_global() && !symbol.is_weak()).then_some(name));
            }
            _ => {}
        }
    }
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

type References = HashMap<SectionIndex, Vec<SymbolIndex>>;

fn targets_of(section: &object::Section<'_, '_>) -> Vec<SymbolIndex> {
    let targets = section
        .relocations()
        .filter_map(|(_, relocation)| match relocation.target() {
            RelocationTarget::Symbol(symbol) => Some(symbol),
            _ => None,
        });
    targets.collect()
}

fn is_writable(section: &object::Section<'_, '_>) -> bool {
    let name = section.name().unwrap_or_default();
    (name.starts_with(".data") || name.starts_with(".bss")) && !name.starts_with(".data.rel.ro")
}

fn kernel(
    object: &object::File<'_>,
    references: &References,
    own: &object::Symbol<'_, '_>,
) -> Option<Kernel> {
    let mut kernel = Kernel {
        symbol: own.name().ok()?.to_owned(),
        max_threads: u32::try_from(own.address() / NOP_BYTES)
            .ok()
            .filter(|&threads| threads > 0),
        shared_bytes: 0,
        is_plain: true,
        prints: false,
    };
    let (mut unvisited, mut seen, mut code_bytes) = (vec![own.index()], HashSet::new(), 0);
    while let Some(index) = unvisited.pop() {
        if !seen.insert(index) {
            continue;
        }
        let symbol = object.symbol_by_index(index).ok()?;
        let name = symbol.name().ok()?;
        match symbol.kind() {
            SymbolKind::Tls if is_shared_variable(name) => {
                kernel.shared_bytes += symbol.size();
                kernel.is_plain = false;
            }
            SymbolKind::Text => code_bytes += symbol.size(),
            // That is how a function with internal linkage is referred to.
            SymbolKind::Section => {
                code_bytes += object
                    .section_by_index(symbol.section_index()?)
                    .ok()?
                    .size()
            }
            _ => {}
        }
        kernel.is_plain &= name != "gpu_rt_wait";
        kernel.prints |= matches!(name, "printf" | "puts" | "putchar");
        unvisited.extend(
            symbol
                .section_index()
                .and_then(|section| references.get(&section))
                .into_iter()
                .flatten(),
        );
    }
    kernel.is_plain &= code_bytes <= MAX_PLAIN_CODE_BYTES;
    Some(kernel)
}
