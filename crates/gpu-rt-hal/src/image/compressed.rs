//! Compressed offload bundles, as `hipcc --offload-compress` writes them.
//!
//! We unpack a bundle to list its kernels, and give the runtime those same unpacked bytes.

use std::io::Read;

use super::{amd, invalid, number};
use crate::error::Result;

const ZLIB: usize = 0;
const ZSTD: usize = 1;
/// The largest bundle that is unpacked, since a few kilobytes can expand to any size. Below this,
/// memory is allocated only as bytes are produced.
const MAX_UNPACKED_BYTES: usize = 2 << 30;

/// Returns the bundle inside a compressed one.
pub(super) fn unpack(image: &[u8]) -> Result<Vec<u8>> {
    let damaged = || invalid("the compressed bundle is truncated or damaged");
    let unknown = |what: &str, value: usize| {
        invalid(format!(
            "the bundle's {what} is {value}, which is unknown; build it with --no-offload-compress"
        ))
    };
    let field = |offset, width| number(image, offset, width).ok_or_else(damaged);
    // After the version and the method come the file's size, the bundle's size and an 8-byte hash.
    let (file_bytes, bytes, start) = match field(4, 2)? {
        1 => (image.len(), field(8, 4)?, 20),
        2 => (field(8, 4)?, field(12, 4)?, 24),
        3 => (field(8, 8)?, field(16, 8)?, 32),
        version => return Err(unknown("version", version)),
    };
    if bytes > MAX_UNPACKED_BYTES {
        return Err(invalid(format!(
            "the bundle unpacks to {bytes} bytes, and the limit is {MAX_UNPACKED_BYTES}"
        )));
    }
    let packed = image.get(start..file_bytes).ok_or_else(damaged)?;
    let bundle = match field(6, 2)? {
        ZLIB => miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(packed, bytes).ok(),
        ZSTD => unpack_zstd(packed, bytes),
        method => return Err(unknown("method of compression", method)),
    };
    let bundle = bundle.filter(|bundle| bundle.len() == bytes && amd::is_bundle(bundle));
    bundle.ok_or_else(damaged)
}

/// Decompresses at most one byte more than `bytes`, which is enough to tell that the stated size
/// was wrong.
fn unpack_zstd(packed: &[u8], bytes: usize) -> Option<Vec<u8>> {
    let decoder = ruzstd::decoding::StreamingDecoder::new(packed).ok()?;
    let mut bundle = Vec::new();
    (decoder.take(bytes as u64 + 1).read_to_end(&mut bundle)).ok()?;
    Some(bundle)
}
