//! Finds the variable or buffer that an access falls in, or else describes the invalid access.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use gpu_rt_hal::backend::Reach;
use gpu_rt_hal::sync::lock;

use super::layout::{Layout, Variable};
use crate::memory::unwritten::{self, Unwritten};

/// An access this near to some memory is taken to have been meant for it.
const NEAR_BYTES: usize = 1 << 20;

/// The blocks that kernels have allocated with `malloc` or `new`, by address. They outlive
/// launches.
static HEAP: Mutex<BTreeMap<usize, Arc<Unwritten>>> = Mutex::new(BTreeMap::new());

/// Records a kernel's `malloc` or `new`.
pub(super) fn note_allocation(block: Unwritten) {
    lock(&HEAP).insert(block.range.start, Arc::new(block));
}

/// Records a kernel's `free` or `delete`. The error describes a free of an unknown address.
pub(super) fn note_free(address: usize) -> Result<(), String> {
    let is_known = address == 0 || lock(&HEAP).remove(&address).is_some();
    is_known
        .then_some(())
        .ok_or_else(|| format!("freed {address:#x}, which it had not allocated"))
}

pub(super) enum Memory<'a> {
    Shared(&'a Variable),
    Buffer(&'a Reach),
    Variable(&'a Variable),
    Heap(Arc<Unwritten>),
}

/// Where an access is: a variable, buffer or heap block, and an offset in it.
pub(super) struct Location<'a> {
    pub(super) memory: Memory<'a>,
    offset: usize,
}

impl Location<'_> {
    pub(super) fn is_shared(&self) -> bool {
        matches!(self.memory, Memory::Shared(_))
    }

    pub(super) fn is_writable(&self) -> bool {
        !matches!(self.memory, Memory::Buffer(reach) if !reach.is_written)
    }
}

impl fmt::Display for Location<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "offset {} of ", self.offset)?;
        match self.memory {
            Memory::Shared(variable) | Memory::Variable(variable) => {
                write!(f, "`{}`", variable.name)
            }
            Memory::Buffer(reach) => f.write_str(&name_of(reach)),
            Memory::Heap(_) => f.write_str("a block of the heap"),
        }
    }
}

/// All the memory that one launch may access.
pub(super) struct MemoryMap<'a> {
    pub(super) layout: &'a Layout,
    /// The buffers that the launch was given, as arguments or by declaration.
    reach: &'a [Reach],
    dynamic_shared: Option<Variable>,
    /// The variables that a template instance borrows from its module.
    borrowed: Vec<Variable>,
    /// The parts of the launch's buffers that may have unwritten bytes, in address order.
    pub(super) unwritten: Vec<Arc<Unwritten>>,
}

impl<'a> MemoryMap<'a> {
    pub(super) fn new(layout: &'a Layout, reach: &'a [Reach], shared_bytes: usize) -> Self {
        let dynamic_shared = layout.dynamic_shared.map(|start| Variable {
            name: "extern __shared__".into(),
            range: start..start + shared_bytes,
        });
        let mut unwritten: Vec<_> = (reach.iter())
            .flat_map(|reach| unwritten::overlapping(&range_of(reach)))
            .collect();
        unwritten.sort_by_key(|memory| memory.range.start);
        Self {
            layout,
            reach,
            dynamic_shared,
            // SAFETY: a module stays loaded while one of its kernels runs.
            borrowed: unsafe { layout.variables_in_table() },
            unwritten,
        }
    }

    /// Returns the addresses of each shared array of the block whose `Block::storage` is `storage`.
    pub(super) fn shared(&self, storage: usize) -> impl Iterator<Item = Range<usize>> {
        let base = storage - self.layout.anchor;
        let arrays = self.layout.shared.iter().chain(&self.dynamic_shared);
        arrays.map(move |Variable { range, .. }| base + range.start..base + range.end)
    }

    /// Finds where an access is, for the block whose `Block::storage` is `storage`.
    ///
    /// Returns `None` for constants and the runtime's own variables, which need no more checks. An
    /// error describes the invalid access.
    pub(super) fn find(
        &self,
        storage: usize,
        address: usize,
        bytes: usize,
        is_write: bool,
    ) -> Result<Option<Location<'_>>, String> {
        let layout = self.layout;
        let holds = |range: &Range<usize>, start: usize| {
            range.contains(&start) && bytes <= range.end - start
        };
        let find = |list: &'a [Variable], start: usize| {
            let before = &list[..list.partition_point(|variable| variable.range.start <= start)];
            before
                .last()
                .filter(|variable| holds(&variable.range, start))
        };
        let storage = storage - layout.anchor;
        let offset = address.wrapping_sub(storage);
        let dynamic = || {
            self.dynamic_shared
                .as_ref()
                .filter(|variable| holds(&variable.range, offset))
        };
        let place = |memory, offset| Ok(Some(Location { memory, offset }));
        if let Some(array) = find(&layout.shared, offset).or_else(dynamic) {
            return place(Memory::Shared(array), offset - array.range.start);
        }
        let given = || (self.reach.iter()).filter(|reach| holds(&range_of(reach), address));
        // Ranges may overlap. A writable one allows any access, and a read-only one allows only
        // reads.
        let written = given().find(|reach| reach.is_written);
        if let Some(reach) = written.or_else(|| given().find(|_| !is_write)) {
            return place(Memory::Buffer(reach), address - reach.address);
        }
        let is_constant = holds(&layout.image, address)
            && !layout.writable.iter().any(|range| range.contains(&address));
        if is_constant && !is_write || layout.runtime.iter().any(|range| holds(range, offset)) {
            return Ok(None);
        }
        if let Some(variable) = find(&layout.variables, address).filter(|_| !is_constant) {
            return place(Memory::Variable(variable), address - variable.range.start);
        }
        if let Some(variable) = self
            .borrowed
            .iter()
            .find(|variable| holds(&variable.range, address) && !is_constant)
        {
            return place(Memory::Variable(variable), address - variable.range.start);
        }
        if let Some((start, block)) = lock(&HEAP).range(..=address).next_back()
            && holds(&block.range, address)
        {
            return place(Memory::Heap(Arc::clone(block)), address - start);
        }
        let action = format!("{} {bytes} bytes", if is_write { "wrote" } else { "read" });
        Err(match given().next() {
            Some(reach) => format!(
                "{action} of {}, which it was given only to read",
                name_of(reach)
            ),
            None if is_constant => format!("{action} of a constant"),
            None => format!("{action} {}", self.locate(storage, address)),
        })
    }

    /// Describes an out-of-bounds address by the nearest valid memory.
    #[cold]
    fn locate(&self, storage: usize, address: usize) -> String {
        let buffers = self
            .reach
            .iter()
            .map(|reach| (name_of(reach), range_of(reach)));
        let shared = self.layout.shared.iter().chain(&self.dynamic_shared);
        let shared = shared.map(|Variable { name, range }| {
            (
                format!("the shared array `{name}`"),
                storage + range.start..storage + range.end,
            )
        });
        let variables = self
            .layout
            .variables
            .iter()
            .filter(|_| self.layout.image.contains(&address));
        let variables = variables
            .map(|Variable { name, range }| (format!("the variable `{name}`"), range.clone()));
        let heap = lock(&HEAP)
            .clone()
            .into_values()
            .map(|block| ("a block of the heap".into(), block.range.clone()));
        let distance = |range: &Range<usize>| {
            range
                .start
                .saturating_sub(address)
                .max(address.saturating_sub(range.end))
        };
        let all = buffers.chain(shared).chain(variables).chain(heap);
        match all.min_by_key(|(_, range)| distance(range)) {
            Some((name, range)) if distance(&range) <= NEAR_BYTES => {
                let (offset, bytes) = (address.wrapping_sub(range.start) as isize, range.len());
                format!("out of bounds, at offset {offset} of {name}, which has {bytes} bytes")
            }
            _ if address < NEAR_BYTES => {
                format!("out of bounds, at offset {address} of a null pointer")
            }
            _ => format!(
                "out of bounds, at {address:#x}, which is in no memory that it was given; \
                 what a kernel reaches by address needs Stream::launch_declaring"
            ),
        }
    }
}

/// Returns a buffer's addresses, including any that a growable buffer has gained since the launch
/// was queued.
fn range_of(reach: &Reach) -> Range<usize> {
    let grown_end = (reach.grown_end.as_ref()).map_or(0, |end| end.load(Ordering::Relaxed));
    reach.address..grown_end.max(reach.address + reach.bytes)
}

fn name_of(reach: &Reach) -> String {
    reach.argument.map_or("a declared buffer".into(), |index| {
        format!("argument {}", index + 1)
    })
}
