//! Schedules one core's share of a launch's blocks, as a GPU's multiprocessor does.
//!
//! A core normally runs one block at a time, to its end. But a block that keeps pausing may be
//! waiting for a block that has not started. The core then starts another, and runs its *resident*
//! blocks in rounds, each until it pauses.

use std::ops::Range;
use std::sync::Mutex;

use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, thread_pool};
use smallvec::SmallVec;

use super::block::{BlockRunner, LaunchInfo, Stop, Workspace};
use crate::check::{CheckedLaunch, Checker};
use crate::device::CpuDevice;
use crate::fault::Fault;
use crate::module::library::{Library, Storage};
use crate::stack::Stack;

/// The reported capacity of a multiprocessor. Even a machine with one core holds 64 blocks of 256
/// threads.
pub(crate) const MAX_BLOCKS: u32 = 64;
pub(crate) const MAX_THREADS: u32 = MAX_BLOCKS * 256;
pub(crate) const SHARED_BYTES: u32 = MAX_BLOCKS * (16 << 10);

/// Another block is started after this many rounds in which no block ends, if all resident blocks
/// are *idle*: their threads only poll.
const MAX_IDLE_ROUNDS: u32 = 4;
/// Replaces `MAX_IDLE_ROUNDS` if some resident block is not idle.
const MAX_BUSY_ROUNDS: u32 = 256;
/// Stops kernels that are merely slow from filling memory with blocks. This is twice what an H100
/// holds.
const MAX_RESIDENT_THREADS: usize = 1 << 19;
const MAX_RESIDENT_BLOCKS: usize = 8192;
const MAX_KEPT_WORKSPACE_BYTES: usize = 4 << 20;

/// Stacks and workspaces that are free for reuse, at most one for each core.
static SPARES: Mutex<Vec<(Stack, Option<Workspace>)>> = Mutex::new(Vec::new());

/// Yields ranges of linear block indices for one core to run.
pub(crate) type BlockRanges<'a> = &'a mut dyn Iterator<Item = Range<u64>>;

/// Returns how many blocks of this size a multiprocessor is reported to hold.
pub(crate) fn max_resident_blocks(threads: u32, shared_bytes: usize) -> u32 {
    let by_memory = SHARED_BYTES as usize / shared_bytes.max(1);
    MAX_BLOCKS.min(MAX_THREADS / threads).min(by_memory as u32)
}

/// A block that has started on this core and has not ended.
struct Resident<'a> {
    runner: BlockRunner<'a>,
    storage: Storage<'a>,
}

/// The blocks that this core has claimed and not begun.
struct Backlog<'a> {
    claimed: Range<u64>,
    claims: BlockRanges<'a>,
    grid: [u64; 3],
}

impl Backlog<'_> {
    fn is_empty(&mut self) -> bool {
        if self.claimed.is_empty() {
            self.claimed = self.claims.next().unwrap_or_default();
        }
        self.claimed.is_empty()
    }

    /// Begins the next block. `is_empty` must have just returned false.
    fn begin_next(&mut self, runner: &mut BlockRunner<'_>) {
        let (Range { start, end }, [width, height, _]) = (self.claimed.clone(), self.grid);
        let row = start / width;
        let index = [start % width, row % height, row / height];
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
/// The launch's entry must be in `library`, and sound to run with its geometry and arguments.
/// `checked` may be `Some` only if the module is checked.
pub(crate) unsafe fn run<'a>(
    device: &CpuDevice,
    library: &'a Library,
    launch: &'a LaunchInfo<'a>,
    checked: Option<&'a CheckedLaunch<'a>>,
    claims: BlockRanges<'_>,
) -> Result<(), Fault> {
    let mut backlog = Backlog {
        claimed: 0..0,
        claims,
        grid: launch.geometry.grid.map(u64::from),
    };
    if backlog.is_empty() {
        return Ok(());
    }
    let spare = lock(&SPARES).pop();
    let (mut stack, mut spare) = match spare {
        Some(spare) => spare,
        None => (Stack::new().map_err(out_of_memory)?, None),
    };
    let threads = launch.geometry.block.iter().product();
    // The other cores may be busy with other launches, so this core may have to hold as many blocks
    // as the whole device reports.
    let reported = max_resident_blocks(threads, 0) as usize * thread_pool::cores();
    let cap = (MAX_RESIDENT_THREADS / threads as usize).min(MAX_RESIDENT_BLOCKS);
    let (mut residents, mut rounds, mut are_idle) = (SmallVec::<[_; 1]>::new(), 0, false);
    while !device.is_lost() {
        // Start a block if none is resident, or if the resident ones seem to be waiting for
        // another.
        let wants_block = match residents.len() {
            0 => true,
            count if count < reported && are_idle => rounds >= MAX_IDLE_ROUNDS,
            count => rounds >= MAX_BUSY_ROUNDS && count < cap.max(reported),
        };
        if wants_block && !backlog.is_empty() {
            let workspace = spare.take().unwrap_or_else(Workspace::new);
            let mut runner = BlockRunner::new(launch, &stack, workspace, checked.map(Checker::new));
            let storage = library.storage().map_err(out_of_memory)?;
            backlog.begin_next(&mut runner);
            residents.push(Resident { runner, storage });
            rounds = 0;
        } else if residents.is_empty() {
            break;
        } else if are_idle && rounds >= MAX_IDLE_ROUNDS {
            std::thread::yield_now();
        }

        (rounds, are_idle) = (rounds.saturating_add(1), true);
        // One round: run each resident block until it pauses or ends.
        let mut index = 0;
        while index < residents.len() {
            let is_alone = residents.len() == 1;
            let Resident { runner, storage } = &mut residents[index];
            // SAFETY: the caller guarantees that the entry is sound to run. The runner was created
            // with this stack, and owns this storage until its block ends.
            match unsafe { runner.run(&mut stack, storage.addresses()) }? {
                Stop::Paused { is_idle } => (are_idle, index) = (are_idle && is_idle, index + 1),
                Stop::Ended(taken) => {
                    launch.grid_barrier.inspect(|barrier| barrier.leave());
                    // A kernel that takes several blocks never pauses, so the blocks that it took
                    // are still the next in the backlog.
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
