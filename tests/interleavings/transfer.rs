//! Staged transfers, round a ring of a few chunks. The device copies as late as it may.

#[path = "../../crates/gpu-rt/src/runtime/transfer/host_copy.rs"]
mod host_copy;
#[path = "../../crates/gpu-rt/src/runtime/transfer/staging_ring.rs"]
mod staging_ring;
#[cfg(target_arch = "x86_64")]
#[path = "../../crates/gpu-rt/src/runtime/transfer/x86.rs"]
mod x86;

use crate::backend::driver::{Cuboid, Driver, Home, StreamHandle};
use crate::context::Context;
use crate::error::Result;
use crate::order::Timeline;

const BYTES: usize = 600_000;
const RING_BYTES: usize = 256 << 10;

/// # Safety
///
/// Both stay valid until the copy is complete.
unsafe fn enqueue_copy(
    driver: &dyn Driver,
    stream: StreamHandle,
    &from: &Cuboid,
    &to: &Cuboid,
) -> Result<()> {
    // SAFETY: the caller's promise is the one needed.
    let copy = move || unsafe { from.copy_on_host(to) };
    driver.enqueue(stream, Vec::new(), Some(Box::new(copy)));
    Ok(())
}

fn transfer(is_upload: bool) {
    let timeline = Timeline::new(Context::new(), Default::default()).unwrap();
    let mut from = (1..=251).collect::<Vec<u8>>().repeat(BYTES / 251);
    let (mut to, mut ring) = (vec![0; from.len()], vec![0_u8; RING_BYTES]);
    let side = |bytes: &mut [u8]| {
        Cuboid::packed(Home::Host, bytes.as_mut_ptr() as usize, [bytes.len(), 1, 1])
    };
    let (host, device) = match is_upload {
        true => (side(&mut from), side(&mut to)),
        false => (side(&mut to), side(&mut from)),
    };
    let ring = (ring.as_mut_ptr() as usize, RING_BYTES);
    // SAFETY: the three are not used again until it has run.
    let staging_ring =
        unsafe { staging_ring::RingTransfer::new(host, device, is_upload, &timeline, ring, 3) };
    staging_ring.run(crate::cases::thread_pool()).unwrap();
    assert!(to == from && timeline.latest().is_complete());
}

pub fn a_staged_upload_is_whole() {
    transfer(true);
}

pub fn a_staged_download_is_whole() {
    transfer(false);
}
