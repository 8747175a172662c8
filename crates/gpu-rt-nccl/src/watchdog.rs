//! The watchdog: a thread for each rank. It joins the communicator, enforces the timeout, and
//! releases the vendor's handle.
//!
//! One thread cannot serve two communicators. An abort can wait for all of the device's kernels,
//! and the other communicator's kernel may be stuck too.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{Result, io_error};
use crate::exit;
use crate::id::UniqueId;
use crate::member::Member;
use crate::progress::Stage;
use crate::sync::{lock, poll};

/// The time between checks while there is work. With no work, the thread parks until it is woken.
const CHECK_INTERVAL: Duration = Duration::from_millis(10);
/// After this long with no progress, the watchdog checks whether the device is lost.
const DEVICE_CHECK_DELAY: Duration = Duration::from_secs(1);

pub(crate) fn start(member: &Arc<Member>, id: &UniqueId) -> Result<()> {
    exit::register(member);
    let (shared, id) = (Arc::clone(member), id.clone());
    let thread = thread::Builder::new().name("gpu-rt-nccl".into());
    let thread = thread.spawn(move || run(&shared, &id));
    let thread = thread.map_err(|cause| io_error("start a thread", cause))?;
    member.watchdog.get_or_init(|| thread.thread().clone());
    Ok(())
}

/// The watchdog's body: joins, watches and closes the communicator, and aborts it if any step
/// fails.
fn run(member: &Arc<Member>, id: &UniqueId) {
    member.watchdog.get_or_init(thread::current);
    member.peers.add_member(member);
    let result = join(member, id).and_then(|()| watch(member));
    if let Err(cause) = result.and_then(|()| close(member)) {
        member.fail(cause);
        // Hold the lock during the abort. A launch takes `None` to mean that the abort has
        // finished.
        let mut slot = lock(&member.handle);
        if let Some(handle) = slot.take() {
            // A failed abort cannot be reported or retried.
            let _ = member.library.abort(handle);
        }
    }
    member.has_ended.store(true, SeqCst);
}

/// Creates the vendor's communicator, and waits until every rank has joined.
fn join(member: &Member, id: &UniqueId) -> Result<()> {
    // Make the device current for the life of the thread. `while_current` is refused at exit, when
    // the watchdog still has to close the communicator.
    gpu_rt::backend::get(member.device.backend())?.set_device(member.device.ordinal())?;
    let handle = (member.library).begin_joining(&id.0, member.rank, member.size)?;
    *lock(&member.handle) = Some(handle);
    exit::install_handler();
    wait_for_call(member, "not every rank joined")?;
    exit::install_handler();
    member.peers.mark_joined();
    member.has_joined.store(true, SeqCst);
    Ok(())
}

/// Waits for the vendor's last call to complete. `what` starts the message if that times out.
fn wait_for_call(member: &Member, what: &str) -> Result<()> {
    poll(|waited| {
        let timed_out = || (waited > member.timeout).then(|| Err(member.timed_out(what)));
        member.poll_last_call().or_else(timed_out)
    })
}

/// Enforces the timeout on operations. Returns once the communicator is closing and idle, or has
/// failed.
fn watch(member: &Member) -> Result<()> {
    let (mut last, mut since) = (Stage::Idle, Instant::now());
    loop {
        // Read this flag before the stage. A launch changes the stage before it reads the flag, so
        // at least one of the two threads sees the other's write.
        let is_closing = member.is_closing.load(SeqCst);
        member.poll_last_call().transpose()?;
        let stage = member.progress.stage_at(member.release_ended()?);
        if stage != last {
            (last, since) = (stage, Instant::now());
        }
        match stage {
            Stage::Idle if is_closing => return Ok(()),
            Stage::Idle => thread::park(),
            Stage::Running(_) if since.elapsed() > member.timeout => {
                return Err(member.timed_out("an operation did not end"));
            }
            _ => {
                if since.elapsed() > DEVICE_CHECK_DELAY {
                    member.device.while_current(|| ())?;
                }
                thread::sleep(CHECK_INTERVAL);
            }
        }
    }
}

/// Lets data in flight reach the other ranks, then destroys the vendor's handle.
fn close(member: &Member) -> Result<()> {
    let library = member.library;
    member.with_handle(|handle| library.begin_finalizing(handle))?;
    wait_for_call(member, "the communicator did not close")?;
    let handle = lock(&member.handle).take();
    handle.map_or(Ok(()), |handle| library.destroy(handle))
}
