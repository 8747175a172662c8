//! Spreading a launch's blocks over the cores.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex};

use super::block::{Runner, Task};
use super::check::Checker;
use super::device::CpuDevice;
use super::module::Started;
use crate::backend::driver::{Geometry, Reach};
use crate::crew::{self, Crew, Waking};
use crate::sync::{lock, wait};

const SHARES_PER_CORE: u64 = 16;

static CREW: Crew = Crew::new("gpu-rt-cpu", Waking::InTurn);

thread_local! {
    static RUNNER: RefCell<Runner> = RefCell::default();
}

/// A launch, apart from its arguments.
#[derive(Clone)]
pub(super) struct Grid {
    pub(super) kernel: Arc<Started>,
    pub(super) geometry: Geometry,
    pub(super) reach: Box<[Reach]>,
}

impl Grid {
    /// # Safety
    ///
    /// The kernel is still loaded, is this device's, and may run with these arguments.
    pub(super) unsafe fn run(&self, device: &CpuDevice, arguments: &[u8]) {
        let blocks: u64 = self.geometry.grid.map(u64::from).iter().product();
        let meeting = Meeting::new(blocks);
        let task = Task {
            entry: self.kernel.entry,
            geometry: &self.geometry,
            arguments,
            wavefront_size: device.settings.wavefront_size,
            meet_grid: &|| {
                if !self.geometry.mode.is_cooperative {
                    return Err("synchronised its grid, which needs Launch::cooperative");
                }
                meeting.attend();
                (!device.is_lost()).then_some(()).ok_or("was stopped")
            },
        };
        // SAFETY: the caller vouches for the kernel.
        let run = |claims: &mut dyn Iterator<Item = Range<u64>>| unsafe {
            self.run_blocks(device, &task, claims)
        };
        if self.geometry.mode.is_cooperative {
            return run_together(device, blocks, &|block| {
                run(&mut std::iter::once(block..block + 1));
                meeting.leave();
            });
        }
        let cores = crew::cores() as u64;
        let share = blocks.div_ceil(cores * SHARES_PER_CORE);
        let next = AtomicU64::new(0);
        CREW.run((blocks - 1).min(cores) as usize, &|| {
            let firsts = std::iter::repeat_with(|| next.fetch_add(share, Ordering::Relaxed));
            let firsts = firsts.take_while(|&first| first < blocks);
            run(&mut firsts.map(|first| first..blocks.min(first + share)));
        });
    }

    /// # Safety
    ///
    /// As for `run`.
    unsafe fn run_blocks(
        &self,
        device: &CpuDevice,
        task: &Task<'_>,
        claims: &mut dyn Iterator<Item = Range<u64>>,
    ) {
        let [width, height, _] = self.geometry.grid.map(u64::from);
        let layout = self.kernel.layout.as_deref();
        let mut checker =
            layout.map(|layout| Checker::new(layout, &self.reach, &self.geometry, device));
        RUNNER.with_borrow_mut(|runner| {
            for Range { mut start, end } in claims {
                while start < end && !device.is_lost() {
                    let index = [
                        start % width,
                        start / width % height,
                        start / width / height,
                    ];
                    let offered = (end - start).min(width - index[0]) as u32;
                    // SAFETY: the caller vouches for the kernel, which has a layout only if it is checked.
                    match unsafe {
                        runner.run(task, index.map(|i| i as u32), offered, checker.as_mut())
                    } {
                        Ok(taken) => start += u64::from(taken),
                        Err(fault) => {
                            device.fail_with(|| fault.describe(&self.kernel, &self.geometry))
                        }
                    }
                }
            }
        });
    }
}

/// The blocks may wait for each other, so each needs a thread, however busy the crew is.
fn run_together(device: &CpuDevice, blocks: u64, run: &(dyn Fn(u64) + Sync)) {
    // Held until every block has its thread, so that all run or none does.
    let start_line = Mutex::new(());
    std::thread::scope(|scope| {
        let _held = lock(&start_line);
        for block in 0..blocks {
            let start_line = &start_line;
            let started = std::thread::Builder::new().spawn_scoped(scope, move || {
                drop(lock(start_line));
                run(block);
            });
            if let Err(cause) = started {
                device.fail(format!("cannot start a thread for a block: {cause}"));
            }
        }
    });
}

/// A barrier for blocks. One that has ended, or has faulted, is not waited for.
struct Meeting {
    state: Mutex<Attendance>,
    adjourned: Condvar,
}

struct Attendance {
    members: u64,
    present: u64,
    round: u64,
}

impl Meeting {
    fn new(members: u64) -> Self {
        Self {
            state: Mutex::new(Attendance {
                members,
                present: 0,
                round: 0,
            }),
            adjourned: Condvar::new(),
        }
    }

    fn attend(&self) {
        let mut state = lock(&self.state);
        let round = state.round;
        state.present += 1;
        self.adjourn_if_whole(&mut state);
        while state.round == round {
            state = wait(&self.adjourned, state);
        }
    }

    fn leave(&self) {
        let mut state = lock(&self.state);
        state.members -= 1;
        self.adjourn_if_whole(&mut state);
    }

    fn adjourn_if_whole(&self, state: &mut Attendance) {
        if state.present == state.members {
            (state.present, state.round) = (0, state.round + 1);
            self.adjourned.notify_all();
        }
    }
}
