//! Identifying an MPICH job. MPICH gives a job no name, but one proxy process starts all its ranks
//! on each machine.

use std::ffi::c_int;

/// Returns the proxy's process id, from the socket that the proxy leaves open in each rank.
#[cfg(target_os = "linux")]
pub(super) fn process_id(socket: c_int) -> Option<u32> {
    let mut peer = libc::ucred {
        pid: 0,
        uid: 0,
        gid: 0,
    };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    let place = (&raw mut peer).cast();
    // SAFETY: the call writes at most `size` bytes, which is the size of `peer`. It changes no
    // descriptor, and fails if `socket` is not one.
    let status = unsafe {
        libc::getsockopt(
            socket,
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            place,
            &mut size,
        )
    };
    // If a wrapper script has closed the socket, this process may have reused the descriptor for a
    // socket of its own.
    let id = u32::try_from(peer.pid).ok()?;
    (status == 0 && id != 0 && id != std::process::id()).then_some(id)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn process_id(_: c_int) -> Option<u32> {
    None
}
