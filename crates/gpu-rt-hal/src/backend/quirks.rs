//! Bugs in a vendor's runtime that a backend cannot hide, and that the layers above work around.

/// The bugs that a backend's runtime has. The default is none.
#[derive(Clone, Copy, Default)]
pub struct Quirks {
    /// A fill of host memory blocks the caller. In a graph it may run once, at instantiation, and
    /// not at each replay.
    pub blocks_on_host_fills: bool,
    /// A fill of whole rows may ignore the gaps between slices.
    pub misplaces_fills_with_gaps: bool,
    /// A graph stores a fill's value in memory that later work can overwrite.
    pub forgets_captured_fills: bool,
    /// Some copies between devices, and some copies of arrays, are refused or go to the wrong
    /// place. They must pass through a temporary buffer.
    pub needs_relayed_copies: bool,
    /// In a graph that branches, a node may run before a node that it depends on.
    pub loses_graph_edges: bool,
    /// Some blocking calls, such as a wait for the whole device, fail on any thread while a capture
    /// of that device is open, and invalidate it.
    pub blocking_calls_invalidate_captures: bool,
    /// Those calls do the same to the captures of every other device.
    pub invalidates_other_devices_captures: bool,
    /// Once a stream has waited for any event of another stream, a pool may give it memory that the
    /// other stream has freed but is still using.
    pub reuses_pool_memory_early: bool,
    /// A wait for an event polls it. If the event is recorded again meanwhile, the wait can miss
    /// the completion that it was waiting for.
    pub polls_events: bool,
}

impl Quirks {
    /// Every quirk. Tests give these to a CPU device, so that each workaround runs with no GPU.
    pub const ALL: Self = Self {
        blocks_on_host_fills: true,
        misplaces_fills_with_gaps: true,
        forgets_captured_fills: true,
        needs_relayed_copies: true,
        loses_graph_edges: true,
        blocking_calls_invalidate_captures: true,
        invalidates_other_devices_captures: true,
        reuses_pool_memory_early: true,
        polls_events: true,
    };
}
