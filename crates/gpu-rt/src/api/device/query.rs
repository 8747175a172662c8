//! Asking about a device, and setting its limits.

use gpu_rt_hal::backend::Backend;
use gpu_rt_hal::{Attribute, Feature, Limit, MemoryKind, Result, Uuid, during, process};

use super::{Device, select};
use crate::runtime::graph;

/// What a backend knows of an address, from [`Device::pointer_attributes`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PointerAttributes {
    /// What lies there.
    pub kind: MemoryKind,
    /// The device on which it was allocated or registered.
    pub device: Option<Device>,
    /// Where the asking device's kernels see it, if they can.
    pub device_address: Option<u64>,
    /// Where the host sees it, if it is known to.
    pub host_address: Option<u64>,
}

impl Device {
    /// For what needs no context, and so takes none of the device's memory.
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

    /// Whether it has a feature. If not, whatever needs the feature is an
    /// [`Unsupported`](crate::ErrorKind::Unsupported) error that names it.
    pub fn supports(&self, feature: Feature) -> bool {
        self.context().supports(feature)
    }

    /// One number that describes it. The commonest are in [`properties`](Self::properties).
    pub fn attribute(&self, attribute: Attribute) -> Result<u32> {
        self.ask("Device::attribute", |driver| {
            driver.query(self.ordinal(), attribute)
        })
    }

    /// The major and minor version of the vendor's runtime. The CPU has none.
    pub fn runtime_version(&self) -> Option<(u32, u32)> {
        self.context().driver.library_version()
    }

    /// The newest runtime that the vendor's driver supports. The CPU has none.
    pub fn driver_version(&self) -> Result<Option<(u32, u32)>> {
        self.ask("Device::driver_version", |driver| driver.driver_version())
    }

    /// What tells it from all other devices, whatever its ordinal in this process.
    pub fn uuid(&self) -> Result<Uuid> {
        self.ask("Device::uuid", |driver| {
            driver.uuid(self.ordinal()).map(Uuid)
        })
    }

    /// Where it is plugged in, such as `0000:3B:00.0`. It needs [`Feature::PciBusId`].
    pub fn pci_bus_id(&self) -> Result<String> {
        self.ask("Device::pci_bus_id", |driver| {
            self.context().require(Feature::PciBusId)?;
            driver.pci_bus_id(self.ordinal())
        })
    }

    /// The bytes of its memory that nobody holds. Those in [our cache](Self::memory_stats) are held.
    pub fn available_memory(&self) -> Result<usize> {
        during("Device::available_memory", || {
            self.context().call(|driver| driver.available_memory())
        })
    }

    /// A limit's value. It needs [`Feature::Limit`].
    pub fn limit(&self, limit: Limit) -> Result<usize> {
        during("Device::limit", || {
            self.context().require(Feature::Limit(limit))?;
            self.context().call(|driver| driver.limit(limit))
        })
    }

    /// Sets a limit, which the vendor may round. It needs [`Feature::Limit`], and may wait for the device.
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

    /// What this device's backend knows of any address, such as one from another library.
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
