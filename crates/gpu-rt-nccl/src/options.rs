//! A communicator's settings.

use std::time::Duration;

use crate::error::{Result, invalid};

/// The settings for creating a [`Communicator`](crate::Communicator).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct CommunicatorOptions {
    timeout: Duration,
}

impl Default for CommunicatorOptions {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(600),
        }
    }
}

impl CommunicatorOptions {
    /// Returns the default settings, with a timeout of ten minutes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how long joining, closing, and each operation or group may take. `Duration::MAX` means
    /// no limit.
    ///
    /// An operation's time starts when this rank's device reaches it, so this rank's earlier work
    /// does not count. Waiting for other ranks' earlier work does count.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    pub(crate) fn checked_timeout(self) -> Result<Duration> {
        if self.timeout.is_zero() {
            return Err(invalid(
                "the timeout is zero; for no limit, use Duration::MAX",
            ));
        }
        Ok(self.timeout)
    }
}
