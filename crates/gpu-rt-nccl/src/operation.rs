//! One rank's part in an operation, with its lengths, ranks and memory checked.

use gpu_rt::{Access, KeptMemory, Memory, MemoryMut};

use crate::error::{Result, invalid};
use crate::member::Member;
use crate::reduction::{ElementType, Reducible, Reduction};

/// The kind of an operation. A `usize` is the rank of the root or the peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    AllReduce(Reduction),
    Reduce(Reduction, usize),
    ReduceScatter(Reduction),
    Broadcast(usize),
    AllGather,
    Send(usize),
    Receive(usize),
}

impl Action {
    pub(crate) fn is_message(self) -> bool {
        matches!(self, Self::Send(_) | Self::Receive(_))
    }
}

/// The arguments of one call to the vendor. An operation that only moves data passes it as bytes.
pub(crate) struct Operation {
    pub(crate) action: Action,
    pub(crate) element_type: ElementType,
    /// The number of elements. In a gather or a scatter, this counts one rank's share.
    pub(crate) count: usize,
    pub(crate) input: u64,
    pub(crate) output: u64,
    read: Option<KeptMemory>,
    written: Option<KeptMemory>,
    /// Whether the operation writes all of `written` and reads none of it.
    overwrites: bool,
}

/// Keeps `memory` alive, and returns it with its number of elements.
///
/// The memory must belong to the communicator's device. If two devices used one allocation, their
/// operations would each wait for the other.
fn keep<M: Memory>(member: &Member, what: &str, memory: M) -> Result<(KeptMemory, usize)> {
    let kept = KeptMemory::new(memory)?;
    member.check_device(what, kept.device())?;
    let len = kept.bytes().checked_div(size_of::<M::Element>());
    Ok((kept, len.unwrap_or(0)))
}

fn check_same(input: usize, output: usize) -> Result<()> {
    if input == output {
        return Ok(());
    }
    Err(invalid(format!(
        "the input has {input} elements, and the output {output}"
    )))
}

/// Checks that a buffer of `len` elements holds exactly `share` elements for each rank.
fn check_shares(member: &Member, (what, len): (&str, usize), share: usize) -> Result<()> {
    let size = member.size;
    if share.checked_mul(size) == Some(len) {
        return Ok(());
    }
    Err(invalid(format!(
        "the {what} has {len} elements, not {share} for each of {size} ranks"
    )))
}

/// Returns the length of each rank's share of `whole`, and the address of this rank's share.
fn own_share(member: &Member, whole: &KeptMemory, len: usize) -> Result<(usize, u64)> {
    let size = member.size;
    if !len.is_multiple_of(size) {
        return Err(invalid(format!(
            "{len} elements cannot be shared equally among {size} ranks"
        )));
    }
    let offset = whole.bytes() / size * member.rank;
    Ok((len / size, whole.address() + offset as u64))
}

impl Operation {
    /// Creates an operation. If `read` is `None`, the input address is that of `written`.
    fn new(
        action: Action,
        (element_type, count): (ElementType, usize),
        read: Option<KeptMemory>,
        written: Option<KeptMemory>,
    ) -> Self {
        let output = written.as_ref().map_or(0, KeptMemory::address);
        Self {
            action,
            element_type,
            count,
            input: read.as_ref().map_or(output, KeptMemory::address),
            output,
            overwrites: read.is_some() || matches!(action, Action::Receive(_)),
            read,
            written,
        }
    }

    pub(crate) fn memory(&self) -> impl Iterator<Item = &KeptMemory> {
        self.read.iter().chain(&self.written)
    }

    pub(crate) fn accesses(&self) -> impl Iterator<Item = Access<'_>> {
        let written = self.written.iter().map(match self.overwrites {
            true => KeptMemory::as_overwritten,
            false => KeptMemory::as_written,
        });
        self.read.iter().map(KeptMemory::as_read).chain(written)
    }

    /// Returns the accesses with no overwrite declared. This suits work that may still be refused,
    /// because declaring an overwrite would clear any error that failed work has left on the
    /// output.
    pub(crate) fn tentative_accesses(&self) -> impl Iterator<Item = Access<'_>> {
        let written = self.written.iter().map(KeptMemory::as_written);
        self.read.iter().map(KeptMemory::as_read).chain(written)
    }

    pub(crate) fn all_reduce<T: Reducible>(
        member: &Member,
        input: impl Memory<Element = T>,
        output: impl MemoryMut<Element = T>,
        reduction: Reduction,
    ) -> Result<Self> {
        let (input, len) = keep(member, "input", input)?;
        let (output, output_len) = keep(member, "output", output)?;
        check_same(len, output_len)?;
        let action = Action::AllReduce(reduction);
        Ok(Self::new(action, (T::TYPE, len), Some(input), Some(output)))
    }

    pub(crate) fn all_reduce_in_place<T: Reducible>(
        member: &Member,
        data: impl MemoryMut<Element = T>,
        reduction: Reduction,
    ) -> Result<Self> {
        let (data, len) = keep(member, "buffer", data)?;
        let action = Action::AllReduce(reduction);
        Ok(Self::new(action, (T::TYPE, len), None, Some(data)))
    }

    pub(crate) fn reduce<T: Reducible>(
        member: &Member,
        input: impl Memory<Element = T>,
        output: impl MemoryMut<Element = T>,
        reduction: Reduction,
        root: usize,
    ) -> Result<Self> {
        member.check_rank("root", root)?;
        let (input, len) = keep(member, "input", input)?;
        let (output, output_len) = keep(member, "output", output)?;
        let output = (root == member.rank).then_some(output);
        if output.is_some() {
            check_same(len, output_len)?;
        }
        let action = Action::Reduce(reduction, root);
        Ok(Self::new(action, (T::TYPE, len), Some(input), output))
    }

    pub(crate) fn reduce_in_place<T: Reducible>(
        member: &Member,
        data: impl MemoryMut<Element = T>,
        reduction: Reduction,
        root: usize,
    ) -> Result<Self> {
        member.check_rank("root", root)?;
        let (data, len) = keep(member, "buffer", data)?;
        let action = Action::Reduce(reduction, root);
        Ok(Self::new(action, (T::TYPE, len), None, Some(data)))
    }

    pub(crate) fn reduce_scatter<T: Reducible>(
        member: &Member,
        input: impl Memory<Element = T>,
        output: impl MemoryMut<Element = T>,
        reduction: Reduction,
    ) -> Result<Self> {
        let (input, len) = keep(member, "input", input)?;
        let (output, share) = keep(member, "output", output)?;
        check_shares(member, ("input", len), share)?;
        let action = Action::ReduceScatter(reduction);
        Ok(Self::new(
            action,
            (T::TYPE, share),
            Some(input),
            Some(output),
        ))
    }

    pub(crate) fn reduce_scatter_in_place<T: Reducible>(
        member: &Member,
        data: impl MemoryMut<Element = T>,
        reduction: Reduction,
    ) -> Result<Self> {
        let (data, len) = keep(member, "buffer", data)?;
        let (share, output) = own_share(member, &data, len)?;
        let action = Action::ReduceScatter(reduction);
        let whole = Self::new(action, (T::TYPE, share), None, Some(data));
        Ok(Self { output, ..whole })
    }

    pub(crate) fn broadcast(member: &Member, data: impl MemoryMut, root: usize) -> Result<Self> {
        member.check_rank("root", root)?;
        let (data, _) = keep(member, "buffer", data)?;
        let bytes = (ElementType::U8, data.bytes());
        Ok(Self {
            overwrites: root != member.rank,
            ..Self::new(Action::Broadcast(root), bytes, None, Some(data))
        })
    }

    pub(crate) fn all_gather<T>(
        member: &Member,
        input: impl Memory<Element = T>,
        output: impl MemoryMut<Element = T>,
    ) -> Result<Self> {
        let (input, share) = keep(member, "input", input)?;
        let (output, len) = keep(member, "output", output)?;
        check_shares(member, ("output", len), share)?;
        let bytes = (ElementType::U8, input.bytes());
        Ok(Self::new(
            Action::AllGather,
            bytes,
            Some(input),
            Some(output),
        ))
    }

    pub(crate) fn all_gather_in_place(member: &Member, data: impl MemoryMut) -> Result<Self> {
        let (data, len) = keep(member, "buffer", data)?;
        let (_, input) = own_share(member, &data, len)?;
        let bytes = (ElementType::U8, data.bytes() / member.size);
        let whole = Self::new(Action::AllGather, bytes, None, Some(data));
        Ok(Self { input, ..whole })
    }

    pub(crate) fn send(member: &Member, data: impl Memory, to: usize) -> Result<Self> {
        member.check_rank("receiver", to)?;
        let (data, _) = keep(member, "buffer", data)?;
        let bytes = (ElementType::U8, data.bytes());
        Ok(Self::new(Action::Send(to), bytes, Some(data), None))
    }

    pub(crate) fn receive(member: &Member, data: impl MemoryMut, from: usize) -> Result<Self> {
        member.check_rank("sender", from)?;
        let (data, _) = keep(member, "buffer", data)?;
        let bytes = (ElementType::U8, data.bytes());
        Ok(Self::new(Action::Receive(from), bytes, None, Some(data)))
    }
}
