//! Loads a module's shared library without the system's loader.
//!
//! `dlopen` would run the library's initialisers, which safe code must not cause. It also needs an
//! executable file, slows down with each library that it holds, and keeps thread-local variables
//! for each system thread. Here thread-local variables are `__shared__` memory, so each running
//! block has its own copy: its [`Storage`].

use std::ops::Range;
use std::sync::Mutex;

use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, Result, thread_pool};
use object::NativeEndian;
use object::elf::{DT_INIT, DT_INIT_ARRAY, DT_INIT_ARRAYSZ, PT_TLS};
use object::read::elf::ProgramHeader;

use super::image::{self, Image, invalid_image};
use super::link;
use crate::abi::Request;
use crate::stack::{Scheduler, Stack, StackPointer, StackTop};

pub(crate) struct Library {
    linked: link::Linked,
    /// The addresses of the initialisers that have not run yet.
    initialisers: Mutex<Vec<usize>>,
    storage: StorageLayout,
    spare_storage: Mutex<Vec<Vec<u8>>>,
}

#[derive(Default)]
struct StorageLayout {
    bytes: usize,
    alignment: usize,
    /// The initial value of the first bytes. The rest are zeros.
    first_bytes: Vec<u8>,
}

/// One block's copy of the module's thread-local variables.
pub(crate) struct Storage<'a> {
    library: &'a Library,
    memory: Vec<u8>,
    offset: usize,
}

impl Library {
    /// Loads an image, without running its initialisers.
    ///
    /// # Safety
    ///
    /// Any [code that loading runs](Image::code_run_by_loading) must be sound to run.
    pub(crate) unsafe fn load(image: &Image<'_>) -> Result<Self> {
        // SAFETY: `link` runs only the code that `code_run_by_loading` describes, which the caller
        // guarantees is sound.
        let linked = unsafe { link::link(image)? };
        // SAFETY: all of the module's memory can be read, and nothing writes to it yet.
        let memory = unsafe { std::slice::from_raw_parts(linked.base as *const u8, linked.bytes) };
        let part = |start: usize, bytes: usize| {
            let part = memory.get(start..).and_then(|rest| rest.get(..bytes));
            part.ok_or_else(|| invalid_image("it refers to memory outside it"))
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

    pub(crate) fn base(&self) -> usize {
        self.linked.base
    }

    /// Returns storage for one block. Reused storage still holds what the earlier block left in it.
    pub(crate) fn storage(&self) -> Result<Storage<'_>> {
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

    /// Runs the library's initialisers, unless they have already run.
    ///
    /// # Safety
    ///
    /// The initialisers must be sound to run.
    pub(crate) unsafe fn initialise(&self) -> Result<()> {
        let mut initialisers = lock(&self.initialisers);
        if initialisers.is_empty() {
            return Ok(());
        }
        let (mut stack, mut storage) = (Stack::new()?, self.storage()?);
        let mut scheduler = Initialisers(initialisers.iter(), stack.top());
        // They run on a new thread, since an initialiser may change its thread's floating-point
        // mode, as the one from `-ffast-math` does.
        std::thread::scope(|scope| {
            // SAFETY: the scheduler makes its pointers from this stack's top. They lead only to the
            // initialisers, which the caller guarantees are sound to run.
            let run = || unsafe { stack.run(&mut scheduler, storage.addresses().start) };
            std::thread::Builder::new()
                .spawn_scoped(scope, run)
                .map(drop)
        })
        .map_err(|cause| Error::io("start a thread", cause))?;
        initialisers.clear();
        Ok(())
    }
}

/// A scheduler that calls initialisers one after another. An initialiser cannot wait, since it has
/// no block.
struct Initialisers<'a>(std::slice::Iter<'a, usize>, StackTop);

impl Scheduler for Initialisers<'_> {
    unsafe extern "C" fn switch(&mut self, _: *const Request, _: StackPointer) -> StackPointer {
        // An initialiser may take `argc`, `argv` and `envp`, so pass it empty lists.
        static EMPTY_LIST: usize = 0;
        let arguments = [0, &raw const EMPTY_LIST as usize];
        // SAFETY: `switch` is called only on the running scheduler, while no thread is using the
        // stack.
        unsafe {
            match self.0.next() {
                Some(&function) => self.1.start::<Self>(function, arguments),
                None => self.1.leave(),
            }
        }
    }
}

impl Storage<'_> {
    pub(crate) fn addresses(&mut self) -> Range<usize> {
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
