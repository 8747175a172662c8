//! Where a checked module's variables are, from its symbols.

use std::ops::Range;

use gpu_rt_compiler::cpu::{DYNAMIC_SHARED, WARP_SIZE, is_shared_variable};
use gpu_rt_compiler::probe;
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};

const ANCHOR: &str = "gpu_rt_this_block";

pub(super) struct Named {
    pub(super) name: String,
    pub(super) range: Range<usize>,
}

/// Each list is in order of address.
#[derive(Default)]
pub(crate) struct Layout {
    /// These are offsets in a system thread's storage, in which `Block::storage` points at `anchor`.
    pub(super) anchor: usize,
    pub(super) runtime: Vec<Range<usize>>,
    pub(super) shared: Vec<Named>,
    pub(super) dynamic_shared: Option<usize>,
    /// These are addresses.
    pub(super) image: Range<usize>,
    pub(super) writable: Vec<Range<usize>>,
    pub(super) variables: Vec<Named>,
    /// As the module's kernels see it.
    pub(super) warp_size: u32,
}

impl Layout {
    /// Of an image that is loaded at `base`. None if it has no symbols.
    pub(crate) fn read(image: &[u8], base: usize) -> Option<Self> {
        let file = object::File::parse(image).ok()?;
        let offset_of = |name| Some(file.symbol_by_name(name)?.address() as usize);
        let span = |start: u64, bytes: u64| start as usize..(start + bytes) as usize;
        let loaded = |range: Range<usize>| base + range.start..base + range.end;
        let ends = file
            .segments()
            .map(|segment| segment.address() + segment.size());
        let writable = [".data", ".bss"]
            .iter()
            .filter_map(|name| file.section_by_name(name));
        let mut layout = Self {
            anchor: offset_of(ANCHOR)?,
            dynamic_shared: offset_of(DYNAMIC_SHARED),
            image: loaded(span(0, ends.max()?)),
            writable: writable
                .map(|section| loaded(span(section.address(), section.size())))
                .collect(),
            warp_size: offset_of(WARP_SIZE)? as u32,
            ..Self::default()
        };
        for symbol in file.symbols().filter(|symbol| symbol.size() > 0) {
            let (name, range) = (symbol.name().ok()?, span(symbol.address(), symbol.size()));
            match symbol.kind() {
                SymbolKind::Tls if Some(range.start) == layout.dynamic_shared => {}
                SymbolKind::Tls if is_shared_variable(name) => {
                    layout.shared.push(Named::new(name, range))
                }
                SymbolKind::Tls => layout.runtime.push(range),
                SymbolKind::Data if !name.starts_with("gpu_rt_") => {
                    layout.variables.push(Named::new(name, loaded(range)))
                }
                _ => {}
            }
        }
        layout.runtime.sort_by_key(|range| range.start);
        for list in [&mut layout.shared, &mut layout.variables] {
            list.sort_by_key(|named| named.range.start);
        }
        Some(layout)
    }
}

impl Named {
    fn new(symbol: &str, range: Range<usize>) -> Self {
        let name = probe::source_name(symbol);
        let name = name.rsplit("::").next().unwrap_or_default().to_owned();
        Self { name, range }
    }
}
