//! The captures that this thread has open, and what each has touched so far.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use crate::access::{Access, Region};
use crate::alloc::{ALIGNMENT, Allocation};
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::order::Timeline;

thread_local! {
    /// The length of `OPEN`, which can be read cheaply, and while the thread is ending.
    static OPEN_COUNT: Cell<usize> = const { Cell::new(0) };
    static OPEN: RefCell<Vec<Rc<Recording>>> = const { RefCell::new(Vec::new()) };
}

/// What a graph owns.
#[derive(Default)]
pub(crate) struct Contents {
    /// By the allocation's own address.
    memory: BTreeMap<usize, Touched>,
    modules: BTreeMap<usize, Arc<dyn Any + Send + Sync>>,
}

struct Touched {
    allocation: Arc<Allocation>,
    /// From the first byte that is read to the last, and the same for writes.
    ranges: [Option<Range<usize>>; 2],
}

impl Contents {
    pub(crate) fn accesses(&self) -> impl Iterator<Item = Access<'_>> {
        self.memory
            .values()
            .flat_map(|Touched { allocation, ranges }| {
                ranges
                    .iter()
                    .zip([false, true])
                    .filter_map(move |(range, write)| {
                        let (offset, bytes) =
                            range.as_ref().map(|range| (range.start, range.len()))?;
                        Some(Access {
                            region: Region {
                                allocation,
                                offset,
                                bytes,
                            },
                            write,
                        })
                    })
            })
    }

    fn hold(&mut self, allocation: &Arc<Allocation>) -> &mut Touched {
        self.memory
            .entry(Arc::as_ptr(allocation) as usize)
            .or_insert_with(|| Touched {
                allocation: Arc::clone(allocation),
                ranges: [None, None],
            })
    }
}

pub(crate) struct Recording {
    /// The stream whose work is recorded.
    captured: Arc<Timeline>,
    /// The vendor's stream that records it, which no other thread knows.
    pub(crate) private: Arc<Timeline>,
    contents: RefCell<Contents>,
    /// Buffers made in the capture. One that only `contents` holds has been dropped.
    made: RefCell<Vec<Weak<Allocation>>>,
}

impl Recording {
    pub(crate) fn touch(&self, accesses: &[Access<'_>]) {
        let mut contents = self.contents.borrow_mut();
        for Access { region, write } in accesses {
            let new = region.range();
            let range = &mut contents.hold(region.allocation).ranges[usize::from(*write)];
            let old = range.take().unwrap_or(new.clone());
            *range = Some(old.start.min(new.start)..old.end.max(new.end));
        }
    }

    pub(crate) fn keep_module(&self, module: Arc<dyn Any + Send + Sync>) {
        let address = Arc::as_ptr(&module).cast::<()>() as usize;
        self.contents.borrow_mut().modules.insert(address, module);
    }

    /// Reuses a buffer that was made and dropped in this capture, or else makes one.
    ///
    /// Recorded work runs in order, so the old owner's is over when the new owner's begins.
    pub(crate) fn allocate(
        &self,
        bytes: usize,
        make: impl FnOnce() -> Result<Arc<Allocation>>,
    ) -> Result<Arc<Allocation>> {
        // A small buffer that outlives the capture must not take a large one out of circulation.
        let fitting = bytes..=bytes.saturating_mul(2).max(ALIGNMENT);
        let mut made = self.made.borrow_mut();
        let dropped = made
            .iter()
            .filter(|weak| weak.strong_count() == 1)
            .filter_map(Weak::upgrade);
        let dropped = dropped.filter(|allocation| fitting.contains(&allocation.capacity()));
        if let Some(allocation) = dropped.min_by_key(|allocation| allocation.capacity()) {
            return Ok(allocation);
        }
        let allocation = make()?;
        self.contents.borrow_mut().hold(&allocation);
        made.push(Arc::downgrade(&allocation));
        Ok(allocation)
    }
}

/// While it lives, this thread's work on a stream goes to a recording.
pub(crate) struct Open(pub(crate) Rc<Recording>);

impl Open {
    pub(crate) fn new(captured: &Arc<Timeline>) -> Result<Self> {
        refuse_in_capture(captured, "another capture of the same stream")?;
        let recording = Rc::new(Recording {
            captured: Arc::clone(captured),
            private: Timeline::new(captured.context)?,
            contents: RefCell::default(),
            made: RefCell::default(),
        });
        let opened = OPEN.try_with(|open| open.borrow_mut().push(Rc::clone(&recording)));
        opened.map_err(|_| {
            Error::new(
                ErrorKind::NotAllowed,
                "a thread that is ending cannot capture",
            )
        })?;
        OPEN_COUNT.set(OPEN_COUNT.get() + 1);
        Ok(Self(recording))
    }

    pub(crate) fn take_contents(&self) -> Contents {
        let mut contents = self.0.contents.take();
        contents
            .memory
            .retain(|_, touched| touched.ranges != [None, None]);
        contents
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        OPEN_COUNT.set(OPEN_COUNT.get() - 1);
        OPEN.with_borrow_mut(|open| open.retain(|recording| !Rc::ptr_eq(recording, &self.0)));
    }
}

#[inline]
fn find(matches: impl Fn(&Recording) -> bool) -> Option<Rc<Recording>> {
    if OPEN_COUNT.get() == 0 {
        return None;
    }
    // Exiting from inside a capture destroys the list without closing it.
    let found = OPEN.try_with(|open| open.borrow().iter().find(|r| matches(r)).cloned());
    found.ok().flatten()
}

/// The recording that this thread's work on `timeline` goes to.
#[inline]
pub(crate) fn of(timeline: &Arc<Timeline>) -> Option<Rc<Recording>> {
    find(|recording| Arc::ptr_eq(&recording.captured, timeline))
}

fn refuse(recording: Option<Rc<Recording>>, what: &str) -> Result<()> {
    let message =
        || format!("{what} cannot be captured in a graph; do it before or after the capture");
    recording.map_or(Ok(()), |_| Err(Error::new(ErrorKind::Capture, message())))
}

pub(crate) fn refuse_in_capture(timeline: &Arc<Timeline>, what: &str) -> Result<()> {
    refuse(of(timeline), what)
}

pub(crate) fn refuse_in_any_capture(device: &Context, what: &str) -> Result<()> {
    refuse(
        find(|recording| std::ptr::eq(recording.captured.context, device)),
        what,
    )
}

/// Recorded work has not run, so the host cannot wait for it as the program's order would need.
pub(crate) fn check_host_access(access: &Access<'_>) -> Result<()> {
    let conflicts = |recording: &Recording| {
        let contents = recording.contents.borrow();
        let touched = contents
            .memory
            .get(&(Arc::as_ptr(access.region.allocation) as usize));
        touched.is_some_and(|touched| access.write || touched.ranges[1].is_some())
    };
    refuse(
        find(conflicts),
        "waiting for pinned memory that recorded work uses",
    )
}
