//! What can be asked about memory.

/// What lies at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// Nothing that the backend knows: ordinary host memory, or none.
    Unknown,
    /// A device's own memory.
    Device,
    /// Pinned or registered host memory.
    Pinned,
    /// Managed memory.
    Managed,
}

/// A number that describes a `MemoryPool`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PoolAttribute {
    /// The reserved bytes past which unused memory goes back to the system. It starts at 0.
    ReleaseThreshold,
    /// The bytes that the pool holds. It cannot be set.
    ReservedBytes,
    /// The most that it has held. Setting it to 0 starts it afresh.
    PeakReservedBytes,
    /// The bytes in buffers. It cannot be set.
    UsedBytes,
    /// The most that were in buffers. Setting it to 0 starts it afresh.
    PeakUsedBytes,
    /// 1 if a stream may reuse memory that another has freed, once it waits for that one's event.
    ReuseFollowsEvents,
    /// 1 if a stream may reuse memory that another is seen to have finished with.
    ReuseOpportunistically,
    /// 1 if the pool may make one stream wait for another, to reuse its memory.
    ReuseAddsWaits,
}

impl PoolAttribute {
    pub fn is_flag(self) -> bool {
        matches!(
            self,
            Self::ReuseFollowsEvents | Self::ReuseOpportunistically | Self::ReuseAddsWaits
        )
    }
}
