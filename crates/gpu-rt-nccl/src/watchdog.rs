//! Each communicator's thread. It joins, times the operations, and releases the vendor's handle.
//!
//! One thread cannot serve two communicators: an abort can wait for all of the device's kernels, and
//! another communicator's may be stuck too.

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

/// Between looks while there is work. With none, the thread sleeps until it is woken.
const PAUSE: Duration = Duration::from_millis(10);
/// After this long with no progress, the device may have been lost.
const SUSPICIOUS: Duration = Duration::from_secs(1);

pub(crate) fn start(member: &Arc<Member>, id: &UniqueId) -> Result<()> {
    exit::enrol(member);
    let (own, id) = (Arc::clone(member), id.clone());
    let thread = thread::Builder::new().name("gpu-rt-nccl".into());
    let thread = thread.spawn(move || run(&own, &id));
    let thread = thread.map_err(|cause| io_error("start a thread", cause))?;
    member.watchdog.get_or_init(|| thread.thread().clone());
    Ok(())
}

fn run(member: &Arc<Member>, id: &UniqueId) {
    member.watchdog.get_or_init(thread::current);
    member.agreement.enlist(member);
    let life = join(member, id).and_then(|()| watch(member));
    if let Err(cause) = life.and_then(|()| leave(member)) {
        member.fail(cause);
        // A launch takes an empty place to mean that the abort is over, so the lock is held throughout.
        let mut place = lock(&member.handle);
        if let Some(handle) = place.take() {
            // There is nobody to tell, and nothing else to try.
            let _ = member.library.abort(handle);
        }
    }
    member.has_ended.store(true, SeqCst);
}

fn join(member: &Member, id: &UniqueId) -> Result<()> {
    // It stays current, since `while_current` is refused at exit, when there is still work to do here.
    gpu_rt::backend::get(member.device.backend())?.set_device(member.device.ordinal())?;
    let handle = (member.library).begin_joining(&id.0, member.rank, member.size)?;
    *lock(&member.handle) = Some(handle);
    exit::watch();
    settle(member, "not every rank joined")?;
    exit::watch();
    member.agreement.complete();
    member.has_joined.store(true, SeqCst);
    Ok(())
}

fn settle(member: &Member, what: &str) -> Result<()> {
    poll(|waited| {
        let timed_out = || (waited > member.timeout).then(|| Err(member.timed_out(what)));
        member.settled().or_else(timed_out)
    })
}

/// It returns once the communicator is leaving and idle, or has failed.
fn watch(member: &Member) -> Result<()> {
    let (mut last, mut since) = (Stage::Idle, Instant::now());
    loop {
        // A launch reads this after it has changed the stage, so one of the two sees the other.
        let is_leaving = member.is_leaving.load(SeqCst);
        member.settled().transpose()?;
        let stage = member.progress.stage_at(member.release_ended()?);
        if stage != last {
            (last, since) = (stage, Instant::now());
        }
        match stage {
            Stage::Idle if is_leaving => return Ok(()),
            Stage::Idle => thread::park(),
            Stage::Running(_) if since.elapsed() > member.timeout => {
                return Err(member.timed_out("an operation did not end"));
            }
            _ => {
                if since.elapsed() > SUSPICIOUS {
                    member.device.while_current(|| ())?;
                }
                thread::sleep(PAUSE);
            }
        }
    }
}

/// Lets what is still on its way to other ranks arrive.
fn leave(member: &Member) -> Result<()> {
    let library = member.library;
    member.with_handle(|handle| library.begin_finalizing(handle))?;
    settle(member, "the communicator did not close")?;
    let handle = lock(&member.handle).take();
    handle.map_or(Ok(()), |handle| library.destroy(handle))
}
