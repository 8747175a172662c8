//! Queueing a copy of any shape, by the simplest call that can make it.

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::{Backend, Cuboid, Home, Start, StreamHandle};

/// Whether a vendor's 3D calls take its pitches.
pub(crate) fn suits_vendor(cuboid: &Cuboid) -> bool {
    match cuboid.start {
        Start::Linear { pitch, rows, .. } => pitch.max(rows) < i32::MAX as usize,
        Start::Array { .. } => true,
    }
}

/// # Safety
///
/// The two are of one size, which is not empty, and the [`Backend`]'s contract holds for them.
#[inline]
pub(crate) unsafe fn enqueue_copy(
    driver: &dyn Backend,
    stream: StreamHandle,
    from: &Cuboid,
    to: &Cuboid,
) -> Result<()> {
    // SAFETY: the caller's promise is the one needed.
    unsafe {
        let Some((source, target)) = from.contiguous().zip(to.contiguous()) else {
            return enqueue_with_gaps(driver, stream, from, to);
        };
        match (from.home, to.home) {
            (Home::Device(a), Home::Device(b)) if a != b => {
                driver.enqueue_peer_copy(stream, (source, a), (target, b), from.bytes())
            }
            (Home::Host, Home::Device(_)) => {
                driver.enqueue_upload(stream, source, target, from.bytes())
            }
            _ => driver.enqueue_copy(stream, source, target, from.bytes(), from.direction_to(to)),
        }
    }
}

/// # Safety
///
/// As for [`enqueue_copy`].
unsafe fn enqueue_with_gaps(
    driver: &dyn Backend,
    stream: StreamHandle,
    from: &Cuboid,
    to: &Cuboid,
) -> Result<()> {
    // A single row needs no pitch, however long the rows around it are.
    let [from, to] = [from, to].map(|side| {
        side.contiguous().map_or(*side, |address| {
            Cuboid::packed(side.home, address, side.size)
        })
    });
    // SAFETY: the caller vouches for the memory, of which each row is a part.
    unsafe {
        if suits_vendor(&from) && suits_vendor(&to) {
            return driver.enqueue_cuboid_copy(stream, &from, &to);
        }
        from.rows()
            .zip(to.rows())
            .try_for_each(|(from, to)| enqueue_copy(driver, stream, &from, &to))
    }
}
