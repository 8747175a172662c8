//! One core's part in a launch: which blocks it holds, and whose turn it is.
//!
//! It runs one block at a time, to its end. But a block that keeps pausing may be waiting for one that has
//! not started, so the core then takes on another, and they take turns.

use std::ops::Range;
use std::sync::Mutex;

use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, thread_pool};
use smallvec::SmallVec;

use super::block::{BlockRunner, Stop, Task, Workspace};
use super::check::{CheckedLaunch, Checker};
use super::device::CpuDevice;
use super::fault::Fault;
use super::library::{Library, Storage};
use super::stack::Stack;

/// What a multiprocessor says that it holds: at least 64 blocks of 256 threads, even on a machine with one core.
pub(super) const MAX_BLOCKS: u32 = 64;
pub(super) const MAX_THREADS: u32 = MAX_BLOCKS * 256;
pub(super) const SHARED_BYTES: u32 = MAX_BLOCKS * (16 << 10);

/// The rounds without a block ending after which another is taken on: if all are idle, and otherwise.
const IDLE_PATIENCE: u32 = 4;
const PATIENCE: u32 = 256;
/// Kernels that only take long must not fill memory with blocks. This is twice what an H100 holds.
const MAX_RESIDENT_THREADS: usize = 1 << 19;
const MAX_RESIDENT_BLOCKS: usize = 8192;
const MAX_KEPT_WORKSPACE_BYTES: usize = 4 << 20;

/// What no running block is using, for each core at most.
static SPARES: Mutex<Vec<(Stack, Option<Workspace>)>> = Mutex::new(Vec::new());

/// The numbers of the blocks that a core may run, a range at a time.
pub(super) type Claims<'a> = &'a mut dyn Iterator<Item = Range<u64>>;

pub(super) fn blocks_held(threads: u32, shared_bytes: usize) -> u32 {
    let by_memory = SHARED_BYTES as usize / shared_bytes.max(1);
    MAX_BLOCKS.min(MAX_THREADS / threads).min(by_memory as u32)
}

struct Resident<'a> {
    runner: BlockRunner<'a>,
    storage: Storage<'a>,
}

/// The blocks that this core has claimed and not begun.
struct Backlog<'a> {
    claimed: Range<u64>,
    claims: Claims<'a>,
    grid: [u64; 3],
}

impl Backlog<'_> {
    fn is_empty(&mut self) -> bool {
        if self.claimed.is_empty() {
            self.claimed = self.claims.next().unwrap_or_default();
        }
        self.claimed.is_empty()
    }

    /// It is not empty.
    fn begin_next(&mut self, runner: &mut BlockRunner<'_>) {
        let (Range { start, end }, [width, height, _]) = (self.claimed.clone(), self.grid);
        let index = [
            start % width,
            start / width % height,
            start / width / height,
        ];
        let offered = (end - start).min(width - index[0]);
        runner.begin(index.map(|index| index as u32), offered as u32);
        self.claimed.start += 1;
    }
}

fn out_of_memory(cause: Error) -> Fault {
    Fault::of_launch(format!("found no memory to run a block in ({cause})"))
}

/// Runs blocks until none is left to claim, or the device is lost.
///
/// # Safety
///
/// The task's entry is the library's, and its kernel may run with that geometry and those arguments.
/// The launch is checked only if it was compiled for that.
pub(super) unsafe fn run<'a>(
    device: &CpuDevice,
    library: &'a Library,
    task: &'a Task<'a>,
    checked: Option<&'a CheckedLaunch<'a>>,
    claims: Claims<'_>,
) -> Result<(), Fault> {
    let mut backlog = Backlog {
        claimed: 0..0,
        claims,
        grid: task.geometry.grid.map(u64::from),
    };
    if backlog.is_empty() {
        return Ok(());
    }
    let spare = lock(&SPARES).pop();
    let (mut stack, mut spare) = match spare {
        Some(spare) => spare,
        None => (Stack::new().map_err(out_of_memory)?, None),
    };
    let threads = task.geometry.block.iter().product();
    // The other cores may be busy with other launches, so this one may have to hold all that the device does.
    let promised = blocks_held(threads, 0) as usize * thread_pool::cores();
    let most = (MAX_RESIDENT_THREADS / threads as usize).min(MAX_RESIDENT_BLOCKS);
    let (mut residents, mut rounds, mut are_idle) = (SmallVec::<[_; 1]>::new(), 0, false);
    while !device.is_lost() {
        let is_due = match residents.len() {
            0 => true,
            count if count < promised && are_idle => rounds >= IDLE_PATIENCE,
            count => rounds >= PATIENCE && count < most.max(promised),
        };
        if is_due && !backlog.is_empty() {
            let workspace = spare.take().unwrap_or_else(Workspace::new);
            let mut runner = BlockRunner::new(task, &stack, workspace, checked.map(Checker::new));
            let storage = library.storage().map_err(out_of_memory)?;
            backlog.begin_next(&mut runner);
            residents.push(Resident { runner, storage });
            rounds = 0;
        } else if residents.is_empty() {
            break;
        } else if are_idle && rounds >= IDLE_PATIENCE {
            std::thread::yield_now();
        }

        (rounds, are_idle) = (rounds.saturating_add(1), true);
        let mut index = 0;
        while index < residents.len() {
            let is_alone = residents.len() == 1;
            let Resident { runner, storage } = &mut residents[index];
            // SAFETY: the caller vouches for the kernel, and the runner has had this stack and storage from the start.
            match unsafe { runner.run(&mut stack, storage.addresses()) }? {
                Stop::Paused { is_idle } => (are_idle, index) = (are_idle && is_idle, index + 1),
                Stop::Ended(taken) => {
                    task.grid_barrier.inspect(|barrier| barrier.leave());
                    // A kernel that takes several blocks never pauses, so they are the next in the backlog.
                    backlog.claimed.start += u64::from(taken - 1);
                    rounds = 0;
                    if is_alone && !device.is_lost() && !backlog.is_empty() {
                        backlog.begin_next(runner);
                    } else {
                        spare = Some(residents.remove(index).runner.into_workspace());
                    }
                }
            }
        }
    }
    let mut spares = lock(&SPARES);
    if spares.len() < thread_pool::cores() {
        let workspace = spare.filter(|space| space.bytes() <= MAX_KEPT_WORKSPACE_BYTES);
        spares.push((stack, workspace));
    }
    Ok(())
}
