//! MPICH names no job, but it starts a job's ranks on each machine from one proxy process.

use std::ffi::c_int;

/// The proxy's process id, from the socket that it leaves open in each rank.
#[cfg(target_os = "linux")]
pub(super) fn process_id(socket: c_int) -> Option<u32> {
    let mut peer = libc::ucred {
        pid: 0,
        uid: 0,
        gid: 0,
    };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    let place = (&raw mut peer).cast();
    // SAFETY: `peer` has `size` bytes. The call changes no descriptor, and fails for a wrong one.
    let status = unsafe {
        libc::getsockopt(
            socket,
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            place,
            &mut size,
        )
    };
    // If a wrapper has closed the socket, its number may now belong to one of this process's own.
    let id = u32::try_from(peer.pid).ok()?;
    (status == 0 && id != 0 && id != std::process::id()).then_some(id)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn process_id(_: c_int) -> Option<u32> {
    None
}
