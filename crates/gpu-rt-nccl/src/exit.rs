//! Ending every communicator before exit tears the vendor's library down.
//!
//! The teardown would wait for ever for a kernel that is stuck, and crash a thread that is closing.

use std::process;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crate::error::{Error, ErrorKind};
use crate::member::{Member, wait_until_ended};
use crate::sync::lock;

/// How long operations and closing may go on before they are aborted.
const PATIENCE: Duration = Duration::from_secs(2);

static MEMBERS: Mutex<Vec<Weak<Member>>> = Mutex::new(Vec::new());
/// A forked child has the handler, but none of the threads.
static OWNER: AtomicU32 = AtomicU32::new(0);

pub(crate) fn enrol(member: &Arc<Member>) {
    OWNER.store(process::id(), SeqCst);
    let mut members = lock(&MEMBERS);
    members.retain(|member| member.strong_count() > 0);
    members.push(Arc::downgrade(member));
}

/// Handlers run newest first, so this puts ours ahead of all that the library has set so far.
pub(crate) fn watch() {
    // SAFETY: the handler touches only statics that are never destroyed.
    unsafe { libc::atexit(at_exit) };
}

pub(crate) fn refusal() -> Error {
    Error::new(ErrorKind::Aborted, "the process is exiting")
}

extern "C" fn at_exit() {
    if OWNER.load(SeqCst) != process::id() {
        return;
    }
    let members = std::mem::take(&mut *lock(&MEMBERS));
    let members: Vec<_> = members.iter().filter_map(Weak::upgrade).collect();
    members.iter().for_each(|member| member.leave());
    if !wait_until_ended(&members, PATIENCE) {
        Member::abort_all(&members, &refusal());
    }
}
