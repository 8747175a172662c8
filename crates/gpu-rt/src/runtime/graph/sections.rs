//! A graph as a sequence of *sections*, which is how it has loops, branches and timed events.
//!
//! The vendor captures the work between two of those as a graph of its own. CUDA can join all the
//! sections into one graph. Otherwise the host queues them one by one, and reads each flag itself.

use std::sync::Arc;

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::{Backend, Condition, Cuboid, GraphHandle, RawSection, RunnableHandle};

use crate::runtime::access::Region;
use crate::runtime::alloc::Allocation;
use crate::runtime::device::VendorEvent;
use crate::runtime::order::Timeline;
use crate::runtime::transfer;

/// One piece of a graph. Each starts after the one before it is complete.
#[derive(Clone)]
pub(super) enum Section {
    Graph(GraphHandle),
    Event(Arc<VendorEvent>),
    /// The start of a body, and the `u32` that decides whether it runs.
    Begin {
        condition: Condition,
        /// The flag as a copy's source, and as kernels see it.
        flag: (Cuboid, usize),
    },
    /// The end of the innermost body.
    End,
}

impl Section {
    pub(super) fn graph(&self) -> Option<GraphHandle> {
        match *self {
            Self::Graph(graph) => Some(graph),
            _ => None,
        }
    }

    pub(super) fn raw(&self) -> RawSection {
        match self {
            Self::Graph(graph) => RawSection::Graph(*graph),
            Self::Event(event) => RawSection::Event(event.handle),
            Self::Begin { condition, flag } => RawSection::Begin(*condition, flag.1),
            Self::End => RawSection::End,
        }
    }
}

/// Destroys the sections' graphs, and goes on after a failure.
///
/// # Safety
///
/// The graphs must be live, and must not be used again.
pub(super) unsafe fn destroy(driver: &dyn Backend, sections: &[Section]) -> Result<()> {
    let graphs = sections.iter().filter_map(Section::graph);
    // SAFETY: the caller gives up these live graphs, and each is listed once.
    (graphs.map(|graph| unsafe { driver.destroy_graph(graph) })).fold(Ok(()), Result::and)
}

/// Returns the index after the end of the body that begins at `begin`.
fn after_body(sections: &[Section], begin: usize) -> usize {
    let mut depth = 0;
    let len = sections[begin..].iter().position(|section| {
        match section {
            Section::Begin { .. } => depth += 1,
            Section::End => depth -= 1,
            _ => {}
        }
        depth == 0
    });
    len.map_or(sections.len(), |len| begin + len + 1)
}

/// Queues the sections one by one, and waits for the stream at each test of a flag. `runnables` has
/// each graph's instance at the graph's own index.
///
/// # Safety
///
/// - The caller must hold the timeline's submit lock, with its device current.
/// - Everything that the sections use must outlive their work.
/// - If there is a body, `bounce` must be a pinned `u32` that nothing else is using.
pub(super) unsafe fn run_on_host(
    driver: &dyn Backend,
    timeline: &Arc<Timeline>,
    sections: &[Section],
    runnables: &[Option<RunnableHandle>],
    bounce: Option<&Arc<Allocation>>,
) -> Result<()> {
    let (stream, mut next, mut open) = (timeline.stream, 0, Vec::new());
    while let Some(section) = sections.get(next) {
        let index = next;
        next += 1;
        match (section, runnables[index], bounce) {
            // SAFETY: the stream is live, and the caller keeps all that the graph uses.
            (_, Some(runnable), _) => unsafe { driver.enqueue_graph(stream, runnable)? },
            // SAFETY: the caller holds the submit lock, and a graph has only its own device's
            // events.
            (Section::Event(event), ..) => unsafe { event.record(driver, timeline)? },
            (Section::Begin { condition, flag }, _, Some(bounce)) => {
                let bounce = Region::first(bounce, size_of::<u32>());
                // SAFETY: both sides are one live `u32`. The host reads the pinned one only after
                // the copy is complete, and nothing else uses it.
                let value = unsafe {
                    transfer::enqueue_copy(driver, stream, &flag.0, &bounce.cuboid())?;
                    driver.wait_for_stream(stream)?;
                    (bounce.allocation.place().1 as *const u32).read()
                };
                match condition.holds_for(value) {
                    true => open.push((*condition == Condition::While).then_some(index)),
                    false => next = after_body(sections, index),
                }
            }
            _ => next = open.pop().flatten().unwrap_or(next),
        }
    }
    Ok(())
}
