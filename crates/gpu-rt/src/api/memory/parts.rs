//! Dividing a buffer into *parts*, each of which is a buffer too.
//!
//! A part normally gets a record ([`Allocation`]) of its own, with its own lock and history. Work
//! on it then costs what work on any buffer does, however many parts there are. When a part's
//! record is dropped, it passes its pending work to the record of the whole, which frees the memory
//! after the last part.
//!
//! That would hide a part's work from any other holder of the buffer's record, such as a graph or a
//! capture. So if there is one, the parts share that record, and are ordered as views are.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use gpu_rt_hal::sync::is_sole;
use gpu_rt_hal::{Error, Rejected, Result, during, process};

use super::Buffer;
use crate::runtime::access::Region;
use crate::runtime::alloc::Allocation;

impl<T: Pod> Buffer<T> {
    /// Divides the buffer into one buffer for each of `ranges`, with no copy. The ranges count
    /// elements, and may be in any order and have gaps between them.
    ///
    /// Each part has its own owner, and different streams can write parts at the same time. All of
    /// the memory stays allocated until the last part is dropped. A part is aligned only as its
    /// offset is.
    ///
    /// Fails if a range is reversed or out of bounds, or if two overlap. The error then holds the
    /// buffer.
    ///
    /// ```
    /// # let stream = gpu_rt::Device::any()?.stream()?;
    /// let parts = stream.upload(&[1, 2, 3, 4, 5])?.into_parts([3..5, 0..2])?;
    /// assert_eq!(stream.download(&parts[0])?, [4, 5]);
    /// assert_eq!(stream.download(&parts[1])?, [1, 2]);
    /// # Ok::<(), gpu_rt::Error>(())
    /// ```
    pub fn into_parts(
        self,
        ranges: impl IntoIterator<Item = Range<usize>>,
    ) -> Result<Vec<Self>, Rejected<Self>> {
        self.divide("Buffer::into_parts", &Vec::from_iter(ranges))
    }

    /// Divides the buffer into the elements before `middle` and the rest. See
    /// [`into_parts`](Self::into_parts).
    pub fn into_split_at(self, middle: usize) -> Result<(Self, Self), Rejected<Self>> {
        let ranges = [0..middle, middle..self.len()];
        let mut parts = self.divide("Buffer::into_split_at", &ranges)?;
        let rest = parts.remove(1);
        Ok((parts.remove(0), rest))
    }

    fn divide(
        self,
        operation: &'static str,
        ranges: &[Range<usize>],
    ) -> Result<Vec<Self>, Rejected<Self>> {
        during(operation, || self.parts(ranges)).map_err(|error| Rejected::new(error, self))
    }

    /// Creates the parts. The caller must drop this buffer without using it again.
    fn parts(&self, ranges: &[Range<usize>]) -> Result<Vec<Self>> {
        process::check()?;
        let views = ranges.iter().map(|range| self.slice(range.clone()));
        let views = views.collect::<Result<Vec<_>>>()?;
        check_disjoint(ranges)?;
        let extras = self.extras.as_deref().cloned().unwrap_or_default();
        // The marks of failed work stay in this record, so tainted parts must share it.
        let is_shared =
            !is_sole(&self.allocation) || extras.notice.is_some() || self.allocation.is_tainted();
        let whole = extras.whole.as_ref().unwrap_or(&self.allocation);
        let parts = views.into_iter().map(|view| {
            let (region, mut extras) = (view.region(), extras.clone());
            let record = if is_shared {
                extras.offset = region.offset;
                Arc::clone(region.allocation)
            } else {
                (extras.offset, extras.whole) = (0, Some(Arc::clone(whole)));
                record_of_part(region, whole)
            };
            let mut part = Self::new(record, view.len());
            part.extras = Some(Box::new(extras));
            part
        });
        Ok(parts.collect())
    }
}

fn check_disjoint(ranges: &[Range<usize>]) -> Result<()> {
    let mut sorted: Vec<_> = ranges.iter().filter(|range| !range.is_empty()).collect();
    sorted.sort_unstable_by_key(|range| range.start);
    match sorted.windows(2).find(|pair| pair[0].end > pair[1].start) {
        Some([first, second]) => Err(Error::invalid(format!(
            "the parts {first:?} and {second:?} overlap"
        ))),
        _ => Ok(()),
    }
}

/// Creates a record for `region`, which starts with the work that has used the region. Nothing may
/// use the region's old record afterwards.
///
/// The new record keeps `whole` and not the old record, so that dividing again and again builds no
/// chain.
fn record_of_part(region: Region<'_>, whole: &Arc<Allocation>) -> Arc<Allocation> {
    let (old, whole, bytes) = (region.allocation, Arc::clone(whole), region.bytes);
    let mut part = Allocation::new(old.context(), old.kind(), (region.address(), bytes))
        .with_host_address(old.place().1 + region.offset);
    if !old.is_closed_to_peers() {
        part = part.open_to_peers();
    }
    let (mut earlier, mut usage) = (old.usage(), part.usage());
    old.revoke_readers(&mut earlier);
    for (timeline, seq) in earlier.history.conflicts(&region.range(), false) {
        usage.history.inherit(timeline.at(seq), bytes);
    }
    for (timeline, seq) in earlier.history.conflicts(&region.range(), true) {
        usage.history.record_past_reads(0..bytes, timeline.at(seq));
    }
    drop((earlier, usage));
    part.released_by(move |uses| {
        let history = &mut whole.usage().history;
        (uses.into_iter()).for_each(|work| history.inherit(work, whole.capacity()));
    })
}
