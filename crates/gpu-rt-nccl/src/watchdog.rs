//! Each communicator's thread. It joins, times the operations, and releases the vendor's handle.
//!
//! One thread cannot serve two communicators: an abort can wait for all of the device's kernels, and
//! another communicator's may be stuck too.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::id::UniqueId;
use crate::member::Member;
use crate::progress::Stage;
use crate::sync::{lock, poll};

/// Between looks while there is work. With none, the thread sleeps until it is woken.
const PAUSE: Duration = Duration::from_millis(10);

pub(crate) fn start(member: &Arc<Member>, id: &UniqueId) -> Result<()> {
    let (own, id) = (Arc::clone(member), id.clone());
    let thread = thread::Builder::new().name("gpu-rt-nccl".into());
    let thread = thread.spawn(move || run(&own, &id));
    let thread = thread.map_err(|cause| Error::io("start a thread", cause))?;
    member.watchdog.get_or_init(|| thread.thread().clone());
    Ok(())
}

fn run(member: &Member, id: &UniqueId) {
    let life = join(member, id).and_then(|()| watch(member));
    if let Err(cause) = life.and_then(|()| leave(member)) {
        member.fail(cause);
        // A launch takes an empty place to mean that the abort is over, so the lock is held throughout.
        let mut place = lock(&member.handle);
        if let Some(handle) = place.take() {
            // After a fault, or at exit, it leaks.
            let _ = member.device.while_current(|| member.library.abort(handle));
        }
    }
    member.has_ended.store(true, SeqCst);
}

fn join(member: &Member, id: &UniqueId) -> Result<()> {
    let begin = || {
        member
            .library
            .begin_joining(&id.0, member.rank, member.size)
    };
    let handle = member.device.while_current(begin)??;
    *lock(&member.handle) = Some(handle);
    let joined = settle(member, "not every rank joined");
    // This makes gpu-rt stop our calls at exit before the library, now started, is torn down.
    member.device.release_later(|| ());
    joined.map(|()| member.has_joined.store(true, SeqCst))
}

fn settle(member: &Member, what: &str) -> Result<()> {
    poll(
        |waited| match member.device.while_current(|| member.settled()) {
            Ok(None) => (waited > member.timeout).then(|| Err(member.timed_out(what))),
            Ok(outcome) => outcome,
            Err(cause) => Some(Err(cause.into())),
        },
    )
}

/// It returns once the communicator is dropped and idle, or has failed.
fn watch(member: &Member) -> Result<()> {
    let (mut last, mut since) = (Stage::Idle, Instant::now());
    loop {
        // Read first, so that no launch can come between the two.
        let is_dropped = member.is_dropped.load(SeqCst);
        let look = || (member.progress.stage(), member.settled());
        let (stage, settled) = member.device.while_current(look)?;
        settled.transpose()?;
        member.agreement.check_unbroken()?;
        if stage != last {
            (last, since) = (stage, Instant::now());
        }
        match stage {
            Stage::Idle if is_dropped => return Ok(()),
            Stage::Idle => thread::park(),
            Stage::Running(_) if since.elapsed() > member.timeout => {
                return Err(member.timed_out("an operation did not end"));
            }
            _ => thread::sleep(PAUSE),
        }
    }
}

/// Lets what is still on its way to other ranks arrive.
fn leave(member: &Member) -> Result<()> {
    let library = member.library;
    let finalize = || member.with_handle(|handle| library.begin_finalizing(handle));
    member.device.while_current(finalize)??;
    settle(member, "the communicator did not close")?;
    let handle = lock(&member.handle).take();
    let destroy = || handle.map_or(Ok(()), |handle| library.destroy(handle));
    member.device.while_current(destroy)?
}
