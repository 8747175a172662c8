//! What can be asked about memory.

/// The kind of memory at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// Memory that the backend does not know: ordinary host memory, or an address with nothing at
    /// it.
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
    /// The number of bytes that the pool may keep. Above it, unused memory goes back to the system.
    /// The default is 0.
    ReleaseThreshold,
    /// The bytes that the pool holds, used or not. Read-only.
    ReservedBytes,
    /// The highest value of `ReservedBytes`. Set it to 0 to reset it.
    PeakReservedBytes,
    /// The bytes in live buffers. Read-only.
    UsedBytes,
    /// The highest value of `UsedBytes`. Set it to 0 to reset it.
    PeakUsedBytes,
    /// 1 if a stream may reuse memory that another stream freed, after waiting for an event that
    /// follows the free.
    ReuseFollowsEvents,
    /// 1 if a stream may reuse memory that another stream freed, once that free has run.
    ReuseOpportunistically,
    /// 1 if the pool may make one stream wait for another, to reuse its memory.
    ReuseAddsWaits,
}

impl PoolAttribute {
    /// Returns whether the attribute's only values are 0 and 1.
    #[doc(hidden)]
    pub fn is_flag(self) -> bool {
        matches!(
            self,
            Self::ReuseFollowsEvents | Self::ReuseOpportunistically | Self::ReuseAddsWaits
        )
    }
}
