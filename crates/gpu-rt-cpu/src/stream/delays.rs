//! Seeded delays before a stream's commands, which expose programs that rely on streams running in
//! a lucky order.

use std::time::Duration;

use sha2::{Digest, Sha256};

const LONGEST: Duration = Duration::from_millis(4);

/// Returns how long a stream sleeps before a command. Streams are numbered in order of creation.
///
/// Half of all commands are not delayed, so that one stream often overtakes several commands of
/// another.
pub(crate) fn before(seed: u64, stream: u64, command: u64) -> Duration {
    let hash = Sha256::digest([seed, stream, command].map(u64::to_le_bytes).as_flattened());
    LONGEST * u32::from(hash[0].saturating_sub(127)) / 128
}
