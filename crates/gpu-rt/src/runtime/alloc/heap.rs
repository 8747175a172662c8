//! Cutting segments into spans and joining free neighbours again, usually in constant time.
//!
//! Free spans are kept in linked lists by size, with a two-level bitmap of the lists that are not
//! empty, as in a TLSF allocator. All of the bookkeeping is on the host, which may be unable to
//! touch the memory itself.
//!
//! A *segment* is a range of memory from the vendor, and a *span* is a range of one.

use std::ops::Range;

/// The smallest mapping on NVIDIA's GPUs. New segments are normally multiples of this size.
pub(super) const PAGE: usize = 2 << 20;
/// Cached blocks are multiples of this size, so each is aligned for a texture, as its segment is.
pub(crate) const ALIGNMENT: usize = 512;
/// The index that means "no node". Node 0 is a dummy that always counts as taken, so links can be
/// written to it without a check.
const NONE: u32 = 0;
/// Each doubling of size is split into `1 << STEP_BITS` lists.
const STEP_BITS: u32 = 3;
const LISTS: usize = 64 << STEP_BITS;
/// Values of `Node::list` for a span in no free list: one that is in use, and `Heap::latest`.
const TAKEN: u32 = u32::MAX;
const LATEST: u32 = TAKEN - 1;

/// A range of a segment. For a free span, `seq` is the sequence number of its last use on the
/// arena's timeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Span {
    pub(super) address: usize,
    pub(super) bytes: usize,
    pub(super) seq: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct SpanId(u32);

/// The conditions that a free span must meet to serve a request.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub(super) bytes: usize,
    pub(super) largest_span: usize,
    /// The span's last use must be no later than this sequence number.
    pub(super) latest_seq: u64,
}

impl Request {
    pub(super) fn any(bytes: usize) -> Self {
        Self {
            bytes,
            largest_span: usize::MAX,
            latest_seq: u64::MAX,
        }
    }

    #[inline]
    fn is_met_by(&self, span: Span) -> bool {
        self.bytes <= span.bytes && span.bytes <= self.largest_span && span.seq <= self.latest_seq
    }
}

#[derive(Clone, Copy)]
struct Node {
    span: Span,
    /// The index of the span's free list, or `LATEST`, or `TAKEN`.
    list: u32,
    /// The neighbours in memory, within the segment.
    before: u32,
    after: u32,
    /// The neighbours in the free list.
    previous: u32,
    next: u32,
}

pub(super) struct Heap {
    nodes: Vec<Node>,
    spare_nodes: Vec<u32>,
    heads: [u32; LISTS],
    /// One bit for each list that is not empty.
    occupied: [u64; LISTS / 64],
    /// One bit for each word of `occupied` that is not zero.
    occupied_words: u32,
    /// The free span that was made most recently. It is put in a list only when necessary, since
    /// the next request or drop is likely to change it again.
    latest: u32,
}

impl Default for Heap {
    fn default() -> Self {
        Self {
            nodes: vec![Node::taken(Span::default(), NONE, NONE)],
            spare_nodes: Vec::new(),
            heads: [NONE; LISTS],
            occupied: [0; LISTS / 64],
            occupied_words: 0,
            latest: NONE,
        }
    }
}

/// Returns the index of the free list for spans of this size.
#[inline]
fn list_of(bytes: usize) -> usize {
    let units = bytes / ALIGNMENT;
    let shift = (units | 1).ilog2().saturating_sub(STEP_BITS);
    ((shift as usize) << STEP_BITS) + (units >> shift)
}

impl Heap {
    /// Adds a segment and takes its first `bytes`.
    pub(super) fn add_segment(&mut self, segment: Span, bytes: usize) -> (SpanId, Span) {
        let index = self.new_node(segment, NONE, NONE);
        self.cut(index, bytes)
    }

    /// Adds pages and takes the requested bytes. Pages that follow a segment extend it, and the
    /// block then starts in any free span at its end that the request accepts.
    pub(super) fn add_pages(&mut self, pages: Span, request: Request) -> (SpanId, Span) {
        let precedes = |&index: &u32| {
            let Node { span, after, .. } = *self.node(index);
            after == NONE
                && span.address + span.bytes == pages.address
                && !self.spare_nodes.contains(&index)
        };
        let before = (1..self.nodes.len() as u32).find(precedes).unwrap_or(NONE);
        let mut index = self.new_node(pages, before, NONE);
        self.node_mut(before).after = index;
        if self.node(before).list != TAKEN && self.node(before).span.seq <= request.latest_seq {
            self.claim(before);
            self.join(before, index);
            index = before;
        }
        self.cut(index, request.bytes)
    }

    /// Takes the requested bytes from a close-fitting free span.
    #[inline(always)]
    pub(super) fn take(&mut self, request: Request) -> Option<(SpanId, Span)> {
        let index = match self.is_latest_best(request) {
            true => self.latest,
            false => self.find(request, |_| true)?,
        };
        self.claim(index);
        Some(self.cut(index, request.bytes))
    }

    pub(super) fn can_serve(&mut self, request: Request) -> bool {
        self.find(request, |_| true).is_some()
    }

    /// Removes a wholly free segment.
    pub(super) fn take_segment(&mut self, request: Request) -> Option<Span> {
        let index = self.find(request, Node::is_segment)?;
        self.claim(index);
        self.spare_nodes.push(index);
        Some(self.node(index).span)
    }

    /// Removes whole pages from the smallest free span whose pages meet the request: enough to hold
    /// `bytes`, or all that it has. What lies on each side of them becomes a segment of its own.
    pub(super) fn take_pages(&mut self, request: Request, bytes: usize) -> Option<Span> {
        let least = request.bytes.max(PAGE);
        let request = Request {
            bytes: least,
            ..request
        };
        let index = self.find(request, |node| node.pages().len() >= least)?;
        let node = *self.node(index);
        let (span, pages) = (node.span, node.pages());
        let bytes = bytes.clamp(1, pages.len()).next_multiple_of(PAGE);
        let address = pages.end - bytes;
        self.claim(index);
        self.spare_nodes.push(index);
        let mut keep = |addresses: Range<usize>, before, after| {
            if addresses.is_empty() {
                return NONE;
            }
            let (address, bytes) = (addresses.start, addresses.len());
            let kept = self.new_node(
                Span {
                    address,
                    bytes,
                    ..span
                },
                before,
                after,
            );
            self.release(kept);
            kept
        };
        let head = keep(span.address..address, node.before, NONE);
        let tail = keep(pages.end..span.address + span.bytes, NONE, node.after);
        self.node_mut(node.before).after = head;
        self.node_mut(node.after).before = tail;
        Some(Span {
            address,
            bytes,
            ..span
        })
    }

    /// Removes a taken span, if it is a whole segment.
    pub(super) fn remove_if_segment(&mut self, id: SpanId) -> bool {
        let is_segment = self.node(id.0).is_segment();
        if is_segment {
            self.spare_nodes.push(id.0);
        }
        is_segment
    }

    /// Frees a taken span whose last use is at `seq`, and joins it with its free neighbours.
    #[inline(always)]
    pub(super) fn give_back(&mut self, id: SpanId, seq: u64) {
        let mut index = id.0;
        let node = self.node_mut(index);
        node.span.seq = seq;
        let (before, after) = (node.before, node.after);
        if self.node(after).list != TAKEN {
            self.claim(after);
            self.join(index, after);
        }
        if self.node(before).list != TAKEN {
            self.claim(before);
            self.join(before, index);
            index = before;
        }
        self.release(index);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.nodes.len() == 1 + self.spare_nodes.len()
    }

    /// Returns whether the `latest` span suits the request, and no listed span could fit more
    /// closely.
    #[inline(always)]
    fn is_latest_best(&self, request: Request) -> bool {
        let Node { span, .. } = *self.node(self.latest);
        let is_closest = || {
            self.list_from(list_of(request.bytes))
                .is_none_or(|list| list > list_of(span.bytes))
        };
        self.latest != NONE && request.is_met_by(span) && (self.occupied_words == 0 || is_closest())
    }

    /// Returns a free span that meets the request and that `suits` accepts, searching from the list
    /// of the closest size upwards.
    #[inline]
    fn find(&mut self, request: Request, suits: impl Fn(&Node) -> bool) -> Option<u32> {
        self.list_latest();
        let first_fit = |list: usize, tries: usize| {
            let mut index = self.heads[list];
            for _ in 0..tries {
                let node = (index != NONE).then(|| self.node(index))?;
                if request.is_met_by(node.span) && suits(node) {
                    return Some(index);
                }
                index = node.next;
            }
            None
        };
        // The request's own list also holds spans that are too small, so it is walked in full only
        // when nothing else is left.
        let closest = list_of(request.bytes);
        let (mut found, mut list) = (first_fit(closest, 2), closest);
        while found.is_none() {
            let Some(above) = self.list_from(list + 1) else {
                return first_fit(closest, usize::MAX);
            };
            (found, list) = (first_fit(above, usize::MAX), above);
            if found.is_none() && list >= list_of(request.largest_span) {
                return first_fit(closest, usize::MAX);
            }
        }
        found
    }

    /// Returns the first list from `list` on that is not empty.
    #[inline]
    fn list_from(&self, list: usize) -> Option<usize> {
        // No span is large enough for the last list, so the list after a span's is always in range.
        let (word, bit) = (list / 64, list % 64);
        let here = self.occupied[word] & (u64::MAX << bit);
        let words =
            (self.occupied_words & (u32::MAX << word << 1)) | (u32::from(here != 0) << word);
        let first = words.trailing_zeros() as usize;
        let bits = self.occupied.get(first)?;
        let bits = if first == word { here } else { *bits };
        Some(first * 64 + bits.trailing_zeros() as usize)
    }

    /// Shortens a taken span to `bytes`, and frees the rest.
    #[inline(always)]
    fn cut(&mut self, index: u32, bytes: usize) -> (SpanId, Span) {
        let Node { span, after, .. } = *self.node(index);
        if span.bytes > bytes {
            let rest = Span {
                address: span.address + bytes,
                bytes: span.bytes - bytes,
                seq: span.seq,
            };
            let rest = self.new_node(rest, index, after);
            self.node_mut(after).before = rest;
            let node = self.node_mut(index);
            (node.after, node.span.bytes) = (rest, bytes);
            self.release(rest);
        }
        (SpanId(index), Span { bytes, ..span })
    }

    /// Merges the span `second` into `first`, which lies just before it. Neither may be in a list.
    #[inline(always)]
    fn join(&mut self, first: u32, second: u32) {
        let Node { span, after, .. } = *self.node(second);
        let node = self.node_mut(first);
        node.span.bytes += span.bytes;
        node.span.seq = node.span.seq.max(span.seq);
        node.after = after;
        self.node_mut(after).before = first;
        self.spare_nodes.push(second);
    }

    /// Marks a span as free, and makes it the `latest`.
    #[inline(always)]
    fn release(&mut self, index: u32) {
        self.list_latest();
        (self.latest, self.node_mut(index).list) = (index, LATEST);
    }

    /// Marks a free span as taken, and removes it from its list.
    #[inline(always)]
    fn claim(&mut self, index: u32) {
        match std::mem::replace(&mut self.node_mut(index).list, TAKEN) {
            LATEST => self.latest = NONE,
            list => self.unlist(index, list as usize),
        }
    }

    /// Moves the `latest` span, if there is one, into its free list.
    #[inline(always)]
    fn list_latest(&mut self) {
        if self.latest != NONE {
            let latest = std::mem::replace(&mut self.latest, NONE);
            self.enlist(latest);
        }
    }

    #[inline]
    fn enlist(&mut self, index: u32) {
        let node = &mut self.nodes[index as usize];
        let list = list_of(node.span.bytes);
        let next = std::mem::replace(&mut self.heads[list], index);
        (node.list, node.previous, node.next) = (list as u32, NONE, next);
        self.node_mut(next).previous = index;
        self.occupied[list / 64] |= 1 << (list % 64);
        self.occupied_words |= 1 << (list / 64);
    }

    #[inline]
    fn unlist(&mut self, index: u32, list: usize) {
        let Node { previous, next, .. } = *self.node(index);
        self.node_mut(next).previous = previous;
        if previous != NONE {
            self.node_mut(previous).next = next;
            return;
        }
        self.heads[list] = next;
        self.occupied[list / 64] &= !(u64::from(next == NONE) << (list % 64));
        self.occupied_words &= !(u32::from(self.occupied[list / 64] == 0) << (list / 64));
    }

    #[inline(always)]
    fn new_node(&mut self, span: Span, before: u32, after: u32) -> u32 {
        let node = Node::taken(span, before, after);
        if let Some(index) = self.spare_nodes.pop() {
            *self.node_mut(index) = node;
            return index;
        }
        self.nodes.push(node);
        // A span is at least 512 bytes, so the index fits until an arena holds 2 TiB.
        (self.nodes.len() - 1) as u32
    }

    #[inline]
    fn node(&self, index: u32) -> &Node {
        &self.nodes[index as usize]
    }

    #[inline]
    fn node_mut(&mut self, index: u32) -> &mut Node {
        &mut self.nodes[index as usize]
    }
}

impl Node {
    #[inline]
    fn taken(span: Span, before: u32, after: u32) -> Self {
        Self {
            span,
            list: TAKEN,
            before,
            after,
            previous: NONE,
            next: NONE,
        }
    }

    /// Returns the addresses of the pages that lie wholly within the span.
    fn pages(&self) -> Range<usize> {
        let Span { address, bytes, .. } = self.span;
        address.next_multiple_of(PAGE)..(address + bytes) / PAGE * PAGE
    }

    fn is_segment(&self) -> bool {
        self.before == NONE && self.after == NONE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNITS: usize = 4096;

    fn segment(index: usize) -> Span {
        let bytes = UNITS * ALIGNMENT;
        Span {
            address: index * bytes,
            bytes,
            seq: 0,
        }
    }

    #[test]
    fn larger_sizes_never_go_in_earlier_lists() {
        let sizes = (0..5000)
            .map(|units| units * ALIGNMENT)
            .chain([1 << 40, usize::MAX]);
        let lists: Vec<usize> = sizes.map(list_of).collect();
        assert!(lists.is_sorted());
        assert!(lists.iter().all(|&list| list < LISTS));
    }

    #[test]
    fn blocks_never_overlap_keep_their_seqs_and_join_again() {
        let mut heap = Heap::default();
        let mut live = Vec::new();
        // For each unit of memory: whether it is taken, and when it was last given back.
        let mut units: Vec<(bool, u64)> = Vec::new();
        let mut random = fastrand::Rng::with_seed(1);
        let units_of = |s: Span| s.address / ALIGNMENT..(s.address + s.bytes) / ALIGNMENT;
        for seq in 1..20_000 {
            if live.len() < random.usize(..200) {
                let bytes = random.usize(1..300) * ALIGNMENT;
                let (id, span) = heap.take(Request::any(bytes)).unwrap_or_else(|| {
                    units.resize(units.len() + UNITS, (false, 0));
                    heap.add_segment(segment(units.len() / UNITS - 1), bytes)
                });
                assert_eq!(span.bytes, bytes);
                for (is_taken, freed_at) in &mut units[units_of(span)] {
                    assert!(!*is_taken && *freed_at <= span.seq);
                    *is_taken = true;
                }
                live.push((id, span));
            } else if !live.is_empty() {
                let (id, span) = live.swap_remove(random.usize(..live.len()));
                units[units_of(span)].fill((false, seq));
                heap.give_back(id, seq);
            }
        }
        for (id, _) in live {
            heap.give_back(id, 0);
        }
        let whole = std::iter::from_fn(|| heap.take_segment(Request::any(UNITS * ALIGNMENT)));
        assert_eq!(whole.count(), units.len() / UNITS);
        assert!(heap.is_empty());
    }

    #[test]
    fn only_free_pages_are_removed_and_none_is_lost() {
        const PAGES: usize = 512;
        let mut random = fastrand::Rng::with_seed(1);
        let pages_of = |s: Span| s.address / PAGE..(s.address + s.bytes).div_ceil(PAGE);
        let (mut heap, mut is_removed) = (Heap::default(), [false; PAGES]);
        let whole = Span {
            address: 0,
            bytes: PAGES * PAGE,
            seq: 0,
        };
        let mut live = vec![heap.add_segment(whole, ALIGNMENT)];
        while !heap.is_empty() {
            for _ in 0..random.usize(..40) {
                live.extend(heap.take(Request::any(random.usize(1..3 * UNITS) * ALIGNMENT)));
            }
            while !live.is_empty() && random.usize(..20) > 0 {
                heap.give_back(live.swap_remove(random.usize(..live.len())).0, 7);
            }
            if let Some(span) = heap.take_pages(Request::any(0), random.usize(..3 * PAGE)) {
                assert!(
                    span.address % PAGE == 0 && span.bytes % PAGE == 0 && span.bytes <= 3 * PAGE
                );
                assert!(!is_removed[pages_of(span)].contains(&true));
                is_removed[pages_of(span)].fill(true);
            }
            assert!((live.iter()).all(|&(_, span)| !is_removed[pages_of(span)].contains(&true)));
        }
        assert!(!is_removed.contains(&false));
    }

    #[test]
    fn a_block_starts_in_the_previous_pages_unless_they_are_too_busy() {
        for (latest_seq, expected) in [(7, ALIGNMENT), (6, PAGE)] {
            let mut heap = Heap::default();
            heap.add_segment(segment(0), ALIGNMENT);
            let (busy, _) = heap.take(Request::any(ALIGNMENT)).unwrap();
            heap.give_back(busy, 7);
            let request = Request {
                latest_seq,
                ..Request::any(PAGE)
            };
            assert_eq!(heap.add_pages(segment(1), request).1.address, expected);
        }
    }

    #[test]
    fn a_span_in_use_after_the_given_seq_is_passed_over() {
        let mut heap = Heap::default();
        let (id, _) = heap.add_segment(segment(0), ALIGNMENT);
        heap.give_back(id, 7);
        let by = |latest_seq| Request {
            latest_seq,
            ..Request::any(ALIGNMENT)
        };
        assert!(heap.take(by(6)).is_none());
        assert!(heap.take(by(7)).is_some());
    }
}
