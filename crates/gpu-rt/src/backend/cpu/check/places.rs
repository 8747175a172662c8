//! Which memory an access is in, or else which it has just missed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use super::layout::{Layout, Named};
use crate::backend::driver::Reach;
use crate::sync::lock;

/// An access this near to some memory is taken to have been meant for it.
const NEAR_BYTES: usize = 1 << 20;

/// The size of each block from a kernel's own `malloc` or `new`, by address. They outlive launches.
static HEAP: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

pub(super) fn note_allocation(address: usize, bytes: usize) {
    lock(&HEAP).extend((address != 0).then_some((address, bytes)));
}

pub(super) fn note_free(address: usize) -> Result<(), String> {
    let is_known = address == 0 || lock(&HEAP).remove(&address).is_some();
    is_known
        .then_some(())
        .ok_or_else(|| format!("freed {address:#x}, which it had not allocated"))
}

pub(super) enum Place<'a> {
    Shared { array: &'a Named, offset: usize },
    Other,
}

pub(super) struct Places<'a> {
    layout: &'a Layout,
    reach: &'a [Reach],
    dynamic_shared: Option<Named>,
}

impl<'a> Places<'a> {
    pub(super) fn new(layout: &'a Layout, reach: &'a [Reach], shared_bytes: usize) -> Self {
        let dynamic_shared = layout.dynamic_shared.map(|start| Named {
            name: "extern __shared__".into(),
            range: start..start + shared_bytes,
        });
        Self {
            layout,
            reach,
            dynamic_shared,
        }
    }

    /// `storage` is the block's. The error says what the kernel did.
    pub(super) fn find(
        &self,
        storage: usize,
        address: usize,
        bytes: usize,
        is_write: bool,
    ) -> Result<Place<'_>, String> {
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
        if let Some(array) = find(&layout.shared, offset).or_else(dynamic) {
            return Ok(Place::Shared {
                array,
                offset: offset - array.range.start,
            });
        }
        let mut given = self
            .reach
            .iter()
            .filter(|reach| holds(&range_of(reach), address));
        let is_constant = holds(&layout.image, address)
            && !layout.writable.iter().any(|range| range.contains(&address));
        let is_on_heap = || {
            let block = lock(&HEAP)
                .range(..=address)
                .next_back()
                .map(|(&start, &bytes)| start..start + bytes);
            block.is_some_and(|block| holds(&block, address))
        };
        if given.clone().any(|reach| reach.is_written || !is_write)
            || layout.runtime.iter().any(|range| holds(range, offset))
            || if is_constant {
                !is_write
            } else {
                find(&layout.variables, address).is_some()
            }
            || is_on_heap()
        {
            return Ok(Place::Other);
        }
        let deed = format!("{} {bytes} bytes", if is_write { "wrote" } else { "read" });
        Err(match given.next() {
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
            .into_iter()
            .map(|(start, bytes)| ("a block of the heap".into(), start..start + bytes));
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
