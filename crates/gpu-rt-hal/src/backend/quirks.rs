//! Faults of a vendor's runtime that no translation can hide, so the layers above steer round them.

/// All false for a runtime that does what its calls say.
#[derive(Clone, Copy, Default)]
pub struct Quirks {
    /// A fill of host memory blocks, and in a graph may run only at instantiation.
    pub blocks_on_host_fills: bool,
    /// A fill of whole rows may ignore the gaps between slices.
    pub misplaces_fills_with_gaps: bool,
    /// A graph keeps a fill's value where later work can overwrite it.
    pub forgets_captured_fills: bool,
    /// Some copies between devices, and of arrays, go to the wrong place or are refused.
    pub needs_relayed_copies: bool,
    /// A graph that is not one chain may run a node before one that it follows.
    pub loses_graph_edges: bool,
    /// A stream that has waited for any event of another may be given memory that the other has
    /// freed and is still using.
    pub reuses_pool_memory_early: bool,
    /// A wait for an event is a loop of queries, which misses its end if it is recorded again.
    pub polls_events: bool,
}

impl Quirks {
    /// For a CPU device that takes every detour, so that they are tested with no GPU.
    pub const ALL: Self = Self {
        blocks_on_host_fills: true,
        misplaces_fills_with_gaps: true,
        forgets_captured_fills: true,
        needs_relayed_copies: true,
        loses_graph_edges: true,
        reuses_pool_memory_early: true,
        polls_events: true,
    };
}
