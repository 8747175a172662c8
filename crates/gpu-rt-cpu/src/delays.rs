//! The seeded delays that shake streams out of their lucky order.

use std::time::Duration;

use sha2::{Digest, Sha256};

const LONGEST: Duration = Duration::from_millis(4);

/// How long a stream dawdles before a command. Streams are numbered in the order in which they are made.
///
/// Half of all commands are not delayed, so that one stream often overtakes several of another's.
pub(super) fn before(seed: u64, stream: u64, command: u64) -> Duration {
    let hash = Sha256::digest([seed, stream, command].map(u64::to_le_bytes).as_flattened());
    LONGEST * u32::from(hash[0].saturating_sub(127)) / 128
}
