//! Lane masks, which have one bit for each lane of a warp.

/// Returns the lanes in a mask, lowest first.
#[inline]
pub(crate) fn each_lane(mut lanes: u64) -> impl Iterator<Item = u32> + Clone {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| lanes.trailing_zeros());
        lanes &= lanes.wrapping_sub(1);
        lane
    })
}
