//! As much of the library's other modules as the explored files name.

pub mod backend {
    pub use gpu_rt::backend::CopyDirection;

    pub mod driver {
        pub(crate) use super::super::cuboid::{Cuboid, Home, Start};
        pub use crate::device::Driver;

        #[derive(Clone, Copy, Debug)]
        pub struct StreamHandle(pub usize);
        #[derive(Clone, Copy)]
        pub struct EventHandle(pub usize);
        #[derive(Default)]
        pub struct StreamFlags {}
        #[derive(Default)]
        pub struct EventFlags {}

        #[derive(Clone, Copy, PartialEq)]
        pub enum Supply {
            Device,
            Exportable,
            Pinned,
            WriteCombined,
            Managed,
        }
    }
}

type ArrayHandle = ();
#[path = "../../crates/gpu-rt-hal/src/backend/cuboid.rs"]
mod cuboid;

pub mod terms {
    pub use gpu_rt::Feature;
}

pub mod process {
    pub fn is_forked() -> bool {
        false
    }

    pub fn abandon<T>(value: T) {
        std::mem::forget(value);
    }

    pub fn run_callback(code: impl FnOnce()) -> Result<(), String> {
        code();
        Ok(())
    }
}

pub mod reaper {
    use std::collections::VecDeque;
    use std::sync::Arc;

    use crate::error::Result;
    use crate::sync::{Mutex, lock, thread};

    pub trait Clock: Send + Sync {
        fn reached(&self, wanted: u64) -> Result<u64>;
    }

    pub enum Kind {
        Memory,
        Handle,
    }

    #[derive(PartialEq)]
    pub enum WorkStatus {
        Over,
        Unknown,
    }

    pub enum Progress {
        Done,
        NotYet,
    }

    type Waits = Vec<(Arc<dyn Clock>, u64)>;
    type Task = Box<dyn FnMut(WorkStatus) -> Progress + Send>;

    /// Whoever drains it does its chores.
    #[derive(Default)]
    pub struct Reaper {
        tasks: Mutex<VecDeque<(Waits, Task)>>,
        submit_lock: Mutex<()>,
    }

    impl Reaper {
        pub fn defer(
            &self,
            _: Kind,
            waits: Waits,
            task: impl FnMut(WorkStatus) -> Progress + Send + 'static,
        ) {
            lock(&self.tasks).push_back((waits, Box::new(task)));
        }

        pub fn flush(&self) {}

        pub fn flush_briefly(&self) {}

        pub fn drain(&self, _: Kind) {
            let (_submit_lock, next) = (lock(&self.submit_lock), || lock(&self.tasks).pop_front());
            while let Some((waits, mut task)) = next() {
                let is_over =
                    |(clock, seq): &(Arc<dyn Clock>, u64)| clock.reached(*seq).unwrap() >= *seq;
                while !waits.iter().all(is_over)
                    || matches!(task(WorkStatus::Over), Progress::NotYet)
                {
                    thread::yield_now();
                }
            }
        }

        pub fn retry<R>(&self, kind: Kind, mut ask: impl FnMut() -> Option<R>) -> Option<R> {
            self.drain(kind);
            ask()
        }
    }
}

pub mod context {
    use std::fmt;

    use super::reaper::Reaper;
    use crate::device::{Device, Driver};
    use crate::error::Result;
    use crate::sync::atomic::AtomicU64;

    pub struct Quirks {
        pub polls_events: bool,
    }

    pub struct Context {
        pub driver: &'static Device,
        pub kind: u8,
        pub ordinal: usize,
        pub reaper: Reaper,
        pub is_checked: bool,
        pub quirks: Quirks,
        pub reader_bits: AtomicU64,
    }

    impl Context {
        /// It waits for events as CUDA does or as HIP does, by chance.
        pub fn new() -> &'static Self {
            let polls_events = crate::sync::below(2) == 0;
            Box::leak(Box::new(Self {
                driver: Box::leak(Box::default()),
                kind: 0,
                ordinal: 0,
                reaper: Reaper::default(),
                is_checked: false,
                quirks: Quirks { polls_events },
                reader_bits: AtomicU64::new(0),
            }))
        }

        pub fn call<R>(&self, calls: impl FnOnce(&dyn Driver) -> Result<R>) -> Result<R> {
            calls(self.driver)
        }

        pub fn call_as_is<R>(&self, calls: impl FnOnce(&dyn Driver) -> R) -> Result<R> {
            Ok(calls(self.driver))
        }

        pub fn call_to_release(&self, calls: impl FnOnce(&dyn Driver) -> Result<()>) -> Result<()> {
            calls(self.driver)
        }

        pub fn has_stopped(&self) -> Option<bool> {
            None
        }

        pub fn check(&self) -> Result<()> {
            Ok(())
        }

        pub fn check_owns(&self, _: &str, _: &Self) -> Result<()> {
            Ok(())
        }

        pub fn has_peer(&self, _: &Self) -> bool {
            false
        }

        pub fn supports(&self, _: gpu_rt::Feature) -> bool {
            false
        }
    }

    impl fmt::Display for Context {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("the device")
        }
    }
}
