//! Querying a device, and setting its limits.

use gpu_rt_hal::backend::Backend;
use gpu_rt_hal::{Attribute, Feature, Limit, MemoryKind, Result, Uuid, during, process};

use super::{Device, select};
use crate::runtime::graph;

/// What a backend knows of an address, from [`Device::pointer_attributes`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PointerAttributes {
    /// The kind of memory at the address.
    pub kind: MemoryKind,
    /// The device on which the memory was allocated or registered.
    pub device: Option<Device>,
    /// The address at which the queried device's kernels see the memory, if they can.
    pub device_address: Option<u64>,
    /// The address at which the host sees the memory, if it is known to.
    pub host_address: Option<u64>,
}

impl Device {
    /// Makes a query that needs no vendor context, and so takes none of the device's memory.
    pub(super) fn ask<R>(
        &self,
        operation: &'static str,
        question: impl FnOnce(&dyn Backend) -> Result<R>,
    ) -> Result<R> {
        during(operation, || {
            process::check_vendor_allowed()?;
            self.context().call_as_is(question)?
        })
    }

    /// Returns whether the device has a feature. If not, a call that needs the feature fails with
    /// an [`Unsupported`](crate::ErrorKind::Unsupported) error that names it.
    pub fn supports(&self, feature: Feature) -> bool {
        self.context().supports(feature)
    }

    /// Returns whether this is a CPU device in checked mode, which reports its kernels' mistakes.
    pub fn is_checked(&self) -> bool {
        self.context().is_checked
    }

    /// Returns one attribute of the device. The most common are in
    /// [`properties`](Self::properties).
    pub fn attribute(&self, attribute: Attribute) -> Result<u32> {
        self.ask("Device::attribute", |driver| {
            driver.query(self.ordinal(), attribute)
        })
    }

    /// Returns the major and minor version of the vendor's runtime, or `None` for the CPU.
    #[inline]
    pub fn runtime_version(&self) -> Option<(u32, u32)> {
        self.context().runtime_version
    }

    /// Returns the newest runtime version that the vendor's driver supports, or `None` for the CPU.
    pub fn driver_version(&self) -> Result<Option<(u32, u32)>> {
        self.ask("Device::driver_version", |driver| driver.driver_version())
    }

    /// Returns the device's UUID, which is the same in every process, whatever the device's
    /// ordinal.
    pub fn uuid(&self) -> Result<Uuid> {
        self.ask("Device::uuid", |driver| {
            driver.uuid(self.ordinal()).map(Uuid)
        })
    }

    /// Returns the device's PCI bus id, such as `0000:3B:00.0`. Needs [`Feature::PciBusId`].
    pub fn pci_bus_id(&self) -> Result<String> {
        self.ask("Device::pci_bus_id", |driver| {
            self.context().require(Feature::PciBusId)?;
            driver.pci_bus_id(self.ordinal())
        })
    }

    /// Returns the bytes of device memory that are free. Memory in [this crate's
    /// cache](Self::memory_stats) does not count as free.
    pub fn available_memory(&self) -> Result<usize> {
        during("Device::available_memory", || {
            self.context().call(|driver| driver.available_memory())
        })
    }

    /// Returns the value of a limit. Needs [`Feature::Limit`].
    pub fn limit(&self, limit: Limit) -> Result<usize> {
        during("Device::limit", || {
            self.context().require(Feature::Limit(limit))?;
            self.context().call(|driver| driver.limit(limit))
        })
    }

    /// Sets a limit, which the vendor may round. Needs [`Feature::Limit`], and may wait for the
    /// device.
    ///
    /// The sizes of the heap and of `printf`'s buffer are fixed once a kernel has used them.
    pub fn set_limit(&self, limit: Limit, bytes: usize) -> Result<()> {
        during("Device::set_limit", || {
            self.context().require(Feature::Limit(limit))?;
            graph::refuse_in_any_capture(self.context(), "setting a limit")?;
            let set = self.context().call(|driver| driver.set_limit(limit, bytes));
            set.map_err(|error| error.prefixed(format_args!("{limit:?} cannot be {bytes}")))
        })
    }

    /// Returns what this device's backend knows of any address, such as one from another library.
    pub fn pointer_attributes(&self, address: u64) -> Result<PointerAttributes> {
        during("Device::pointer_attributes", || {
            let found = self
                .context()
                .call(|driver| driver.describe_pointer(address as usize))?;
            let is_known = found.kind != MemoryKind::Unknown;
            let reached_at = |address| (is_known && address != 0).then_some(address as u64);
            Ok(PointerAttributes {
                kind: found.kind,
                device: is_known
                    .then(|| select::get(self.backend(), found.ordinal))
                    .transpose()?,
                device_address: reached_at(found.device_address),
                host_address: reached_at(found.host_address),
            })
        })
    }
}
