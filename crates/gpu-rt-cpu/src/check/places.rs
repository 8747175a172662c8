//! Which memory an access is in, or else which it has just missed.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use gpu_rt_hal::backend::Reach;
use gpu_rt_hal::sync::lock;

use super::layout::{Layout, Named};
use super::unwritten::{self, Unwritten};

/// An access this near to some memory is taken to have been meant for it.
const NEAR_BYTES: usize = 1 << 20;

/// Each block from a kernel's own `malloc` or `new`, by address. They outlive launches.
static HEAP: Mutex<BTreeMap<usize, Arc<Unwritten>>> = Mutex::new(BTreeMap::new());

pub(super) fn note_allocation(block: Unwritten) {
    lock(&HEAP).insert(block.range.start, Arc::new(block));
}

pub(super) fn note_free(address: usize) -> Result<(), String> {
    let is_known = address == 0 || lock(&HEAP).remove(&address).is_some();
    is_known
        .then_some(())
        .ok_or_else(|| format!("freed {address:#x}, which it had not allocated"))
}

pub(super) enum Memory<'a> {
    Shared(&'a Named),
    Buffer(&'a Reach),
    Variable(&'a Named),
    Heap(Arc<Unwritten>),
}

pub(super) struct Place<'a> {
    pub(super) memory: Memory<'a>,
    offset: usize,
}

impl Place<'_> {
    pub(super) fn is_shared(&self) -> bool {
        matches!(self.memory, Memory::Shared(_))
    }

    pub(super) fn is_writable(&self) -> bool {
        !matches!(self.memory, Memory::Buffer(reach) if !reach.is_written)
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "offset {} of ", self.offset)?;
        match self.memory {
            Memory::Shared(named) | Memory::Variable(named) => write!(f, "`{}`", named.name),
            Memory::Buffer(reach) => f.write_str(&name_of(reach)),
            Memory::Heap(_) => f.write_str("a block of the heap"),
        }
    }
}

pub(super) struct Places<'a> {
    pub(super) layout: &'a Layout,
    reach: &'a [Reach],
    dynamic_shared: Option<Named>,
    /// Those of the buffers that may not all be written, in order of address.
    pub(super) unwritten: Vec<Arc<Unwritten>>,
}

impl<'a> Places<'a> {
    pub(super) fn new(layout: &'a Layout, reach: &'a [Reach], shared_bytes: usize) -> Self {
        let dynamic_shared = layout.dynamic_shared.map(|start| Named {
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
            unwritten,
        }
    }

    /// The addresses of each shared array. `storage` is the block's.
    pub(super) fn shared(&self, storage: usize) -> impl Iterator<Item = Range<usize>> {
        let base = storage - self.layout.anchor;
        let arrays = self.layout.shared.iter().chain(&self.dynamic_shared);
        arrays.map(move |Named { range, .. }| base + range.start..base + range.end)
    }

    /// `storage` is the block's. Constants and the runtime's own variables are no place. The error says
    /// what the kernel did.
    pub(super) fn find(
        &self,
        storage: usize,
        address: usize,
        bytes: usize,
        is_write: bool,
    ) -> Result<Option<Place<'_>>, String> {
        let layout = self.layout;
        let holds = |range: &Range<usize>, start: usize| {
            range.contains(&start) && bytes <= range.end - start
        };
        let find = |list: &'a [Named], start: usize| {
            let before = &list[..list.partition_point(|named| named.range.start <= start)];
            before.last().filter(|named| holds(&named.range, start))
        };
        let storage = storage - layout.anchor;
        let offset = address.wrapping_sub(storage);
        let dynamic = || {
            self.dynamic_shared
                .as_ref()
                .filter(|named| holds(&named.range, offset))
        };
        let place = |memory, offset| Ok(Some(Place { memory, offset }));
        if let Some(array) = find(&layout.shared, offset).or_else(dynamic) {
            return place(Memory::Shared(array), offset - array.range.start);
        }
        let given = || (self.reach.iter()).filter(|reach| holds(&range_of(reach), address));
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
        if let Some((start, block)) = lock(&HEAP).range(..=address).next_back()
            && holds(&block.range, address)
        {
            return place(Memory::Heap(Arc::clone(block)), address - start);
        }
        let deed = format!("{} {bytes} bytes", if is_write { "wrote" } else { "read" });
        Err(match given().next() {
            Some(reach) => format!(
                "{deed} of {}, which it was given only to read",
                name_of(reach)
            ),
            None if is_constant => format!("{deed} of a constant"),
            None => format!("{deed} {}", self.locate(storage, address)),
        })
    }

    #[cold]
    fn locate(&self, storage: usize, address: usize) -> String {
        let buffers = self
            .reach
            .iter()
            .map(|reach| (name_of(reach), range_of(reach)));
        let shared = self.layout.shared.iter().chain(&self.dynamic_shared);
        let shared = shared.map(|Named { name, range }| {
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
            .map(|Named { name, range }| (format!("the variable `{name}`"), range.clone()));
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

fn range_of(reach: &Reach) -> Range<usize> {
    let grown_end = (reach.grown_end.as_ref()).map_or(0, |end| end.load(Ordering::Relaxed));
    reach.address..grown_end.max(reach.address + reach.bytes)
}

fn name_of(reach: &Reach) -> String {
    reach.argument.map_or("a declared buffer".into(), |index| {
        format!("argument {}", index + 1)
    })
}
