//! Queueing a copy of any shape, with the simplest call that can make it. Each side is a
//! [`Cuboid`]: rows and slices of bytes, with a *home* on the host or a device.

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::{Backend, Cuboid, Home, Start, StreamHandle};

/// Returns whether the cuboid's pitches are small enough for a vendor's 3D calls.
pub(crate) fn suits_vendor(cuboid: &Cuboid) -> bool {
    match cuboid.start {
        Start::Linear { pitch, rows, .. } => pitch.max(rows) < i32::MAX as usize,
        Start::Array { .. } => true,
    }
}

/// Queues a copy from one cuboid to another.
///
/// # Safety
///
/// - The cuboids must have the same size, and must not be empty.
/// - The stream must be live, and its device current.
/// - Both sides must stay valid, and free of conflicting use, until the copy is complete.
/// - Both sides must meet any further condition of the [`Backend`]'s copy methods.
#[inline]
pub(crate) unsafe fn enqueue_copy(
    driver: &dyn Backend,
    stream: StreamHandle,
    from: &Cuboid,
    to: &Cuboid,
) -> Result<()> {
    // SAFETY: each call copies exactly the bytes of `from` to `to`, which the caller keeps valid
    // until the copy is complete. The homes select the call that suits that memory.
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

/// Queues a copy in which at least one side is not contiguous.
///
/// # Safety
///
/// The caller must meet the conditions of [`enqueue_copy`].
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
    // SAFETY: the caller keeps both sides valid until the copy is complete. Each pair of rows is a
    // part of them, and has one size.
    unsafe {
        if suits_vendor(&from) && suits_vendor(&to) {
            return driver.enqueue_cuboid_copy(stream, &from, &to);
        }
        from.rows()
            .zip(to.rows())
            .try_for_each(|(from, to)| enqueue_copy(driver, stream, &from, &to))
    }
}
