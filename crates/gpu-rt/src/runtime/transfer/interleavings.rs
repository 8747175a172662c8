//! Interleaving tests of staged transfers through a small ring. The device copies as late as it
//! may.

use gpu_rt_hal::backend::{Cuboid, Home};

use super::staging_ring::{HostSide, RingTransfer};
use crate::runtime::interleavings::{Simulator, explore, thread_pool};
use crate::runtime::order::Timeline;

const BYTES: usize = 600_000;
const RING_BYTES: usize = 256 << 10;

fn transfer(is_upload: bool) {
    let timeline = Timeline::new(Simulator::open().0, Default::default()).unwrap();
    let mut from = (1..=251).collect::<Vec<u8>>().repeat(BYTES / 251);
    let (mut to, mut ring) = (vec![0; from.len()], vec![0_u8; RING_BYTES]);
    let side = |bytes: &mut [u8]| {
        Cuboid::packed(Home::Host, bytes.as_mut_ptr() as usize, [bytes.len(), 1, 1])
    };
    let (host, device) = match is_upload {
        true => (HostSide::Source(side(&mut from)), side(&mut to)),
        false => (HostSide::Target(side(&mut to)), side(&mut from)),
    };
    let ring = (ring.as_mut_ptr() as usize, RING_BYTES);
    // SAFETY: the sides are of one size, the ring is large enough, and none of the three vectors is
    // used again until the transfer has run.
    let transfer = unsafe { RingTransfer::new(host, device, &timeline, ring, 3) };
    transfer.run(thread_pool(), &mut |_| Ok(())).unwrap();
    assert!(to == from && timeline.latest().is_complete());
}

#[test]
fn a_staged_upload_is_whole() {
    explore(|| transfer(true));
}

#[test]
fn a_staged_download_is_whole() {
    explore(|| transfer(false));
}
