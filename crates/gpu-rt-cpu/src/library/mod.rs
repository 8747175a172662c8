//! A module's shared library, which we load ourselves.
//!
//! The system's loader would run its initialisers, which safe code must not set off. It also needs a file
//! that may be executed, slows down with each library that it holds, and keeps thread-local variables for
//! each system thread. Here those are `__shared__` memory, and each running block has its own.

mod image;
mod link;

use std::ops::Range;
use std::sync::Mutex;

use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, Result, thread_pool};
use object::NativeEndian;
use object::elf::{DT_INIT, DT_INIT_ARRAY, DT_INIT_ARRAYSZ, PT_TLS};
use object::read::elf::ProgramHeader;

use super::abi::Request;
use super::stack::{Scheduler, Stack, StackPointer, Top};
pub(super) use image::Image;

pub(super) struct Library {
    linked: link::Linked,
    /// Those that have not been run.
    initialisers: Mutex<Vec<usize>>,
    storage: StorageLayout,
    spare_storage: Mutex<Vec<Vec<u8>>>,
}

#[derive(Default)]
struct StorageLayout {
    bytes: usize,
    alignment: usize,
    /// What it starts with. The rest is zeros.
    first_bytes: Vec<u8>,
}

/// One block's copy of the module's thread-local variables.
pub(super) struct Storage<'a> {
    library: &'a Library,
    memory: Vec<u8>,
    offset: usize,
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::InvalidImage,
        format!("cannot load the module: {cause}"),
    )
}

impl Library {
    /// # Safety
    ///
    /// The image has no [code](Image::code_run_by_loading) that may not run yet.
    pub(super) unsafe fn load(image: &Image<'_>) -> Result<Self> {
        // SAFETY: the caller vouches for what loading runs.
        let linked = unsafe { link::link(image)? };
        // SAFETY: all of the module's memory can be read, and nothing writes to it yet.
        let memory = unsafe { std::slice::from_raw_parts(linked.base as *const u8, linked.bytes) };
        let part = |start: usize, bytes: usize| {
            let part = memory.get(start..).and_then(|rest| rest.get(..bytes));
            part.ok_or_else(|| damaged("it refers to memory outside it"))
        };
        let single = image
            .values(DT_INIT)
            .map(|offset| linked.base.wrapping_add(offset));
        let mut initialisers = Vec::from_iter(single);
        for (start, bytes) in image
            .values(DT_INIT_ARRAY)
            .zip(image.values(DT_INIT_ARRAYSZ))
        {
            let addresses = part(start, bytes)?.as_chunks().0.iter();
            initialisers.extend(addresses.copied().map(usize::from_ne_bytes));
        }
        let storage = image.segments(PT_TLS).next().map(|segment| -> Result<_> {
            let (span, first) = (image::span_of(segment), segment.p_filesz(NativeEndian));
            Ok(StorageLayout {
                bytes: span.len().max(first as usize),
                alignment: segment.p_align(NativeEndian) as usize,
                first_bytes: part(span.start.min(linked.bytes), first as usize)?.to_vec(),
            })
        });
        Ok(Self {
            storage: storage.transpose()?.unwrap_or_default(),
            linked,
            initialisers: Mutex::new(initialisers),
            spare_storage: Mutex::default(),
        })
    }

    pub(super) fn base(&self) -> usize {
        self.linked.base
    }

    /// It may have been an earlier block's, and then holds what that left.
    pub(super) fn storage(&self) -> Result<Storage<'_>> {
        let layout = &self.storage;
        let offset_in =
            |memory: &[u8]| (memory.as_ptr() as usize).wrapping_neg() % layout.alignment.max(1);
        let spare = lock(&self.spare_storage).pop();
        let memory = match spare {
            Some(memory) => memory,
            None => {
                let bytes = layout.bytes.saturating_add(layout.alignment);
                let mut memory = bytemuck::allocation::try_zeroed_vec(bytes).map_err(|()| {
                    Error::new(
                        ErrorKind::OutOfMemory,
                        format!("cannot allocate {bytes} bytes of shared memory"),
                    )
                })?;
                let offset = offset_in(&memory);
                memory[offset..][..layout.first_bytes.len()].copy_from_slice(&layout.first_bytes);
                memory
            }
        };
        Ok(Storage {
            library: self,
            offset: offset_in(&memory),
            memory,
        })
    }

    /// Runs its initialisers, the first time.
    ///
    /// # Safety
    ///
    /// They may run.
    pub(super) unsafe fn start(&self) -> Result<()> {
        let mut initialisers = lock(&self.initialisers);
        if initialisers.is_empty() {
            return Ok(());
        }
        let (mut stack, mut storage) = (Stack::new()?, self.storage()?);
        let mut calls = Calls(initialisers.iter(), stack.top());
        // One may change its thread's floating-point mode, as that of `-ffast-math` does.
        std::thread::scope(|scope| {
            // SAFETY: the caller vouches for them.
            let run = || unsafe { stack.run(&mut calls, storage.addresses().start) };
            std::thread::Builder::new()
                .spawn_scoped(scope, run)
                .map(drop)
        })
        .map_err(|cause| Error::io("start a thread", cause))?;
        initialisers.clear();
        Ok(())
    }
}

/// Calls initialisers one after another. None can wait, since it has no block.
struct Calls<'a>(std::slice::Iter<'a, usize>, Top);

impl Scheduler for Calls<'_> {
    unsafe extern "C" fn switch(&mut self, _: *const Request, _: StackPointer) -> StackPointer {
        // Each takes a program's arguments and environment, or ignores them.
        static EMPTY_LIST: usize = 0;
        let arguments = [0, &raw const EMPTY_LIST as usize];
        // SAFETY: this is the stack's scheduler.
        unsafe {
            match self.0.next() {
                Some(&function) => self.1.start::<Self>(function, arguments),
                None => self.1.leave(),
            }
        }
    }
}

impl Storage<'_> {
    pub(super) fn addresses(&mut self) -> Range<usize> {
        let Range { start, end } = self.memory.as_mut_ptr_range();
        start as usize + self.offset..end as usize
    }
}

impl Drop for Storage<'_> {
    fn drop(&mut self) {
        let mut spares = lock(&self.library.spare_storage);
        if spares.len() < thread_pool::cores() {
            spares.push(std::mem::take(&mut self.memory));
        }
    }
}
