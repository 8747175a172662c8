//! Peer access: letting one device use another's memory.

use gpu_rt_hal::{Error, ErrorKind, Result, during};

use super::Device;

impl Device {
    /// Returns whether [`enable_peer_access`](Self::enable_peer_access) is possible for `peer`.
    pub fn can_access_peer(&self, peer: &Self) -> Result<bool> {
        self.ask("Device::can_access_peer", |driver| {
            let is_sibling = peer != self && peer.backend() == self.backend();
            Ok(is_sibling && driver.can_access_peer(self.ordinal(), peer.ordinal())?)
        })
    }

    /// Lets work on this device's streams use the buffers of `peer` from now on. Copies between
    /// devices work without this, though perhaps more slowly.
    ///
    /// Peer access does not cover arrays, variables, or buffers that are growable, imported or from
    /// a [`MemoryPool`](crate::MemoryPool).
    pub fn enable_peer_access(&self, peer: &Self) -> Result<()> {
        during("Device::enable_peer_access", || {
            if !self.can_access_peer(peer)? {
                let message = format!("{self} cannot have peer access to {peer}");
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            // The vendor needs the peer's context to exist.
            peer.context().call(|_| Ok(()))?;
            self.context().enable_peer(peer.context())
        })
    }
}
