//! What can be asked about a device.

use std::fmt;

/// A number that describes a device. A CPU device lacks those that describe a GPU's hardware, such
/// as registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Attribute {
    /// The most blocks along a grid's x.
    MaxGridX,
    /// The most blocks along a grid's y.
    MaxGridY,
    /// The most blocks along a grid's z.
    MaxGridZ,
    /// The most threads along a block's x.
    MaxBlockX,
    /// The most threads along a block's y.
    MaxBlockY,
    /// The most threads along a block's z.
    MaxBlockZ,
    /// The number of multiprocessors, compute units or cores.
    MultiprocessorCount,
    /// The most threads that one multiprocessor holds at once.
    MaxThreadsPerMultiprocessor,
    /// The most threads in a block.
    MaxThreadsPerBlock,
    /// The most blocks that one multiprocessor holds at once.
    MaxBlocksPerMultiprocessor,
    /// The threads in a warp as CUDA source sees it, which is 32 on every device.
    WarpSize,
    /// The bytes of shared memory that a block may have by default. Static shared memory must fit
    /// in this.
    SharedMemoryPerBlock,
    /// The most bytes of shared memory, static and dynamic together, in a block.
    MaxSharedMemoryPerBlock,
    /// The bytes of shared memory in a multiprocessor.
    SharedMemoryPerMultiprocessor,
    /// The most 32-bit registers in a block.
    RegistersPerBlock,
    /// The 32-bit registers in a multiprocessor.
    RegistersPerMultiprocessor,
    /// The most bytes of `__constant__` variables.
    ConstantMemory,
    /// The bytes of level 2 cache.
    L2CacheSize,
    /// The peak clock rate, in kHz.
    ClockRate,
    /// The memory's peak clock rate, in kHz.
    MemoryClockRate,
    /// The width of the memory bus, in bits.
    MemoryBusWidth,
    /// The first number of the compute capability.
    ComputeCapabilityMajor,
    /// The second number of the compute capability.
    ComputeCapabilityMinor,
    /// 1 if the device's memory is the host's, and 0 if not.
    Integrated,
    /// 1 if memory errors are corrected, and 0 if not.
    EccEnabled,
    /// What the address of a buffer under a texture must be a multiple of.
    TextureAlignment,
    /// The widest 1D array.
    MaxTexture1DWidth,
    /// The widest 2D array.
    MaxTexture2DWidth,
    /// The highest 2D array.
    MaxTexture2DHeight,
    /// The widest 3D array.
    MaxTexture3DWidth,
    /// The highest 3D array.
    MaxTexture3DHeight,
    /// The deepest 3D array.
    MaxTexture3DDepth,
    /// The threads that the hardware runs in step: 64 on AMD's Instinct GPUs, and otherwise 32.
    HardwareWarpSize,
}

/// A device setting that limits what kernels may use, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limit {
    /// Each thread's stack.
    StackSize,
    /// The buffer behind `printf`.
    PrintfBufferSize,
    /// The heap behind `malloc` in kernels.
    MallocHeapSize,
    /// How much the level 2 cache fetches at once.
    L2FetchGranularity,
    /// The part of the level 2 cache that is set aside for persisting lines.
    PersistingL2CacheSize,
}

/// Something that not every device can do; see `Device::supports`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Feature {
    /// `ManagedBuffer`s, which the host may touch while other kernels run.
    ManagedMemory,
    /// `RegisteredBuffer`s and `MappedBuffer`s.
    RegisteredMemory,
    /// `ReadOnlyBuffer`s, which register memory that the process may not write.
    ReadOnlyRegistration,
    /// `MemoryPool`s.
    MemoryPools,
    /// `GrowableBuffer`s.
    GrowableBuffers,
    /// `Array`s, `Texture`s and `Surface`s.
    Textures,
    /// Arrays with several levels.
    Mipmaps,
    /// A texture's border other than zero.
    BorderColors,
    /// A texture whose axes differ in their [addressing](crate::Sampling#structfield.addressing).
    MixedAddressing,
    /// `Filter::Linear` on an array that is 3D or has layers.
    VolumeFiltering,
    /// Surfaces of arrays with layers.
    LayeredSurfaces,
    /// Buffers that other processes can import.
    ProcessSharing,
    /// Events that other processes can import.
    EventSharing,
    /// Streams of different priorities.
    StreamPriorities,
    /// `Launch::cooperative`.
    CooperativeLaunch,
    /// A cooperative launch in a capture.
    CooperativeCapture,
    /// `Launch::cluster`.
    ClusterLaunch,
    /// `TensorMap`s.
    TensorMaps,
    /// `Device::pci_bus_id`.
    PciBusId,
    /// Reading and setting this limit.
    Limit(Limit),
}

impl Feature {
    /// Every feature.
    pub const ALL: &'static [Self] = &[
        Self::ManagedMemory,
        Self::RegisteredMemory,
        Self::ReadOnlyRegistration,
        Self::MemoryPools,
        Self::GrowableBuffers,
        Self::Textures,
        Self::Mipmaps,
        Self::BorderColors,
        Self::MixedAddressing,
        Self::VolumeFiltering,
        Self::LayeredSurfaces,
        Self::ProcessSharing,
        Self::EventSharing,
        Self::StreamPriorities,
        Self::CooperativeLaunch,
        Self::CooperativeCapture,
        Self::ClusterLaunch,
        Self::TensorMaps,
        Self::PciBusId,
        Self::Limit(Limit::StackSize),
        Self::Limit(Limit::PrintfBufferSize),
        Self::Limit(Limit::MallocHeapSize),
        Self::Limit(Limit::L2FetchGranularity),
        Self::Limit(Limit::PersistingL2CacheSize),
    ];
}

/// A device's unique id, which is the same in every process. It displays as five groups of
/// hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Uuid(#[doc(hidden)] pub [u8; 16]);

impl Uuid {
    /// Returns the id's bytes.
    pub fn to_bytes(self) -> [u8; 16] {
        self.0
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, byte) in self.0.iter().enumerate() {
            let dash = if matches!(index, 4 | 6 | 8 | 10) {
                "-"
            } else {
                ""
            };
            write!(f, "{dash}{byte:02x}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Uuid({self})")
    }
}
