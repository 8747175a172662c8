//! Sets of a warp's lanes, a bit for each.

/// From the lowest up.
#[inline]
pub(super) fn each_lane(mut lanes: u64) -> impl Iterator<Item = u32> + Clone {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| lanes.trailing_zeros());
        lanes &= lanes.wrapping_sub(1);
        lane
    })
}
