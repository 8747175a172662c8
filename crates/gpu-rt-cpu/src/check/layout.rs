//! Finds a checked module's variables from its symbol table.
//!
//! A block's *storage* is its copy of the module's thread-local variables, which include the
//! `__shared__` ones.

use std::ops::Range;

use gpu_rt_compiler::cpu::{DYNAMIC_SHARED, WARP_SIZE, is_shared_variable};
use gpu_rt_compiler::{VARIABLE_TABLE, probe};
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};

/// The thread-local variable that `Block::storage` points to.
const ANCHOR: &str = "gpu_rt_this_block";

/// A variable, with its name in the source.
pub(super) struct Variable {
    pub(super) name: String,
    pub(super) range: Range<usize>,
}

/// Where a module's variables are. `runtime`, `shared` and `variables` are in address order.
#[derive(Default)]
pub(crate) struct Layout {
    /// The offset of [`ANCHOR`] in a block's storage.
    pub(super) anchor: usize,
    /// The offsets in a block's storage of the runtime's own variables.
    pub(super) runtime: Vec<Range<usize>>,
    /// The `__shared__` variables, by their offsets in a block's storage.
    pub(super) shared: Vec<Variable>,
    /// The offset of `extern __shared__` memory in a block's storage.
    pub(super) dynamic_shared: Option<usize>,
    /// The addresses of the loaded module. `writable` and `variables` hold addresses too.
    pub(super) image: Range<usize>,
    pub(super) writable: Vec<Range<usize>>,
    pub(super) variables: Vec<Variable>,
    /// The table through which a template instance reaches its module's variables.
    table: Range<usize>,
    /// The `warpSize` that the module's kernels see.
    pub(super) warp_size: u32,
}

impl Layout {
    /// Reads the layout of an image that is loaded at `base`. Returns `None` if it has no symbols.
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
                    layout.shared.push(Variable::new(name, range))
                }
                SymbolKind::Tls => layout.runtime.push(range),
                SymbolKind::Data if name == VARIABLE_TABLE => {
                    layout.table = loaded(range);
                    layout
                        .variables
                        .push(Variable::new(name, layout.table.clone()));
                }
                SymbolKind::Data if !name.starts_with("gpu_rt_") => {
                    layout.variables.push(Variable::new(name, loaded(range)))
                }
                _ => {}
            }
        }
        layout.runtime.sort_by_key(|range| range.start);
        for list in [&mut layout.shared, &mut layout.variables] {
            list.sort_by_key(|variable| variable.range.start);
        }
        Some(layout)
    }

    /// Returns the variables that the table lists.
    ///
    /// # Safety
    ///
    /// The image must still be loaded.
    pub(super) unsafe fn variables_in_table(&self) -> Vec<Variable> {
        let entries = self.table.clone().step_by(size_of::<[usize; 2]>());
        let variable = |entry: usize| {
            // SAFETY: the table is an array of such pairs in the image, which the caller keeps
            // loaded. It is filled before the module's first launch.
            let [address, bytes] = unsafe { (entry as *const [usize; 2]).read() };
            Variable::new(
                "a variable of the module",
                address..address.saturating_add(bytes),
            )
        };
        entries.map(variable).collect()
    }
}

impl Variable {
    fn new(symbol: &str, range: Range<usize>) -> Self {
        let name = probe::source_name(symbol);
        let name = name.rsplit("::").next().unwrap_or_default().to_owned();
        Self { name, range }
    }
}
