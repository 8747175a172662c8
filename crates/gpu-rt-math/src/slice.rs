//! Device memory whose element type is a value, so that most of this crate is compiled only once.

use std::ops::Range;

use gpu_rt::{Access, Buffer, Error, Memory, Result, Stream, View};

use crate::element::{Element, Type};

/// A view of device memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slice<'a> {
    pub(crate) bytes: View<'a, u8>,
    pub(crate) element: Type,
    pub(crate) len: usize,
}

impl<'a> Slice<'a> {
    #[inline]
    pub(crate) fn new<M: Memory<Element: Element>>(memory: &'a M) -> Result<Self> {
        Self::of_view(memory.as_view())
    }

    #[inline]
    pub(crate) fn of_view<T: Element>(view: View<'a, T>) -> Result<Self> {
        let (bytes, element, len) = (view.cast()?, T::TYPE, view.len());
        Ok(Self {
            bytes,
            element,
            len,
        })
    }

    /// Views elements of any type as the widest unsigned integers that their size and address allow.
    pub(crate) fn of_words<M: Memory>(memory: &'a M) -> Result<Self> {
        let bytes = memory.as_view().cast::<u8>()?;
        let size = 1 << (size_of::<M::Element>() | bytes.address() as usize | 8).trailing_zeros();
        Ok(Self {
            bytes,
            element: Type::Unsigned(size),
            len: bytes.len() / usize::from(size),
        })
    }

    /// Returns the first `len` elements, of which there must be that many.
    #[inline]
    pub(crate) fn first(self, len: usize) -> Result<Self> {
        if len == self.len {
            return Ok(self);
        }
        let bytes = self.bytes.slice(..len * self.element.size())?;
        Ok(Self { bytes, len, ..self })
    }

    /// Returns whether the address is a multiple of `bytes`, a power of two.
    #[inline]
    pub(crate) fn is_aligned_to(&self, bytes: usize) -> bool {
        self.bytes.address() as usize & (bytes - 1) == 0
    }

    /// Fails unless the elements are aligned to their size. Rust aligns a complex number only as it
    /// does its parts, so a cast can give a view that is not.
    #[inline]
    pub(crate) fn check_aligned(self, name: &str) -> Result<Self> {
        let (address, size) = (self.bytes.address(), self.element.size());
        match self.is_aligned_to(size) || self.len == 0 {
            true => Ok(self),
            false => Err(Error::invalid(format!(
                "{name} is at {address:#x}, and a device needs its elements aligned to {size} bytes"
            ))),
        }
    }

    /// Fails if this slice, which is to be written, overlaps `other`. Borrowing rules that out, except
    /// for two lookups of one module's variable.
    #[inline]
    pub(crate) fn check_apart(&self, other: &Slice<'_>) -> Result<()> {
        let [own, other] = [self.bytes, other.bytes].map(|view| {
            let start = view.address();
            start..start + view.len() as u64
        });
        match own.start.max(other.start) < own.end.min(other.end) {
            true => Err(overlap(own, other)),
            false => Ok(()),
        }
    }

    pub(crate) fn read(&self) -> Access<'_> {
        Access::read(&self.bytes)
    }

    pub(crate) fn written(&self) -> Access<'_> {
        Access::write(&self.bytes)
    }

    pub(crate) fn overwritten(&self) -> Access<'_> {
        Access::overwrite(&self.bytes)
    }
}

#[cold]
fn overlap(written: Range<u64>, other: Range<u64>) -> Error {
    Error::invalid(format!(
        "an output at {written:#x?} overlaps another operand at {other:#x?}"
    ))
}

/// Fails unless `found` is `len`. `reason` says where that number comes from.
#[inline]
pub(crate) fn check_len(name: &str, found: usize, len: usize, reason: &str) -> Result<()> {
    match found == len {
        true => Ok(()),
        false => Err(Error::invalid(format!(
            "{name} has {found} elements, and needs {len}: {reason}"
        ))),
    }
}

/// Temporary memory for one call.
///
/// It comes from the stream's cache, which is quick and orders its reuse. A graph owns the scratch
/// of the calls that it records.
pub(crate) struct Scratch {
    pub(crate) bytes: Buffer<u8>,
    element: Type,
}

impl Scratch {
    /// Allocates memory that the caller's work must write before it reads.
    pub(crate) fn new(stream: &Stream, element: Type, len: usize) -> Result<Self> {
        // SAFETY: only this crate's unsafe launches and calls can reach the memory.
        let bytes = unsafe { stream.uninit(len.saturating_mul(element.size()))? };
        Ok(Self { bytes, element })
    }

    pub(crate) fn copy_of(stream: &Stream, source: Slice<'_>) -> Result<Self> {
        let mut scratch = Self::new(stream, source.element, source.len)?;
        stream.copy(source.bytes, &mut scratch.bytes)?;
        Ok(scratch)
    }

    /// Allocates memory that is set to zero, in a graph at each replay.
    pub(crate) fn zeroed(stream: &Stream, element: Type, len: usize) -> Result<Self> {
        let mut scratch = Self::new(stream, element, len)?;
        stream.fill(&mut scratch.bytes, 0)?;
        Ok(scratch)
    }

    pub(crate) fn slice(&self) -> Slice<'_> {
        Slice {
            bytes: self.bytes.view(),
            element: self.element,
            len: self.bytes.len() / self.element.size(),
        }
    }
}
