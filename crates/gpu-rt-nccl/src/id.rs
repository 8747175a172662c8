//! The id by which ranks find each other.

use std::fmt;

use gpu_rt::Device;

use crate::error::{Result, during, invalid};
use crate::vendor;

pub(crate) const ID_BYTES: usize = 128;

/// The id of a communicator that is about to be created. One rank creates the id, and sends it to
/// the others.
///
/// An id can be used for only one communicator. Its bytes are a plain `ncclUniqueId`. They hold the
/// address of a socket in the process that created the id, so that process must live until all
/// ranks have joined.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct UniqueId(pub(crate) [u8; ID_BYTES]);

impl UniqueId {
    /// Creates an id for devices of the same backend as `device`.
    pub fn new(device: &Device) -> Result<Self> {
        during("UniqueId::new", || {
            device.while_current(|| vendor::load(device)?.unique_id().map(Self))?
        })
    }

    /// Returns the id's 128 bytes, to send to the other ranks by any means.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.to_vec()
    }

    /// Rebuilds an id from the result of [`to_bytes`](Self::to_bytes). Only the length is checked.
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
