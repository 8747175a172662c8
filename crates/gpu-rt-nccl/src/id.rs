//! What ranks share in order to find each other.

use std::fmt;

use gpu_rt::Device;

use crate::error::{Result, during, invalid};
use crate::vendor;

pub(crate) const ID_BYTES: usize = 128;

/// Names one communicator that is about to be made. One rank makes it, and sends it to the others.
///
/// It serves once. Its bytes are a plain `ncclUniqueId`, and hold the address of a socket in the
/// process that made it, which must live until all ranks have joined.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct UniqueId(pub(crate) [u8; ID_BYTES]);

impl UniqueId {
    /// A new id, for devices of the same backend as this one.
    pub fn new(device: &Device) -> Result<Self> {
        during("UniqueId::new", || {
            device.while_current(|| vendor::load(device)?.unique_id().map(Self))?
        })
    }

    /// Its 128 bytes, to send by any means.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.to_vec()
    }

    /// The id whose [`to_bytes`](Self::to_bytes) these are. Only their number can be checked.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        during("UniqueId::from_bytes", || {
            let wrong = |_| invalid(format!("an id has {ID_BYTES} bytes, not {}", bytes.len()));
            bytes.try_into().map(Self).map_err(wrong)
        })
    }
}

// Whoever knows the bytes can join, so they stay out of logs.
impl fmt::Debug for UniqueId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("UniqueId(..)")
    }
}
