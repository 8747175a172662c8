//! Running a tool to its end, also in a process that ignores SIGCHLD.
//!
//! The system throws away the exit status of such a process's children. They inherit the setting too,
//! so clang could not wait for its linker. There, a child that has put it back runs the tool and reports.

use std::io;
use std::process::{Command, Output, Stdio};

/// As [`Command::output`], with no input. Only the program, its arguments and its variables may be set.
pub(super) fn output(command: &mut Command) -> io::Result<Output> {
    // The others are spared the fork, which is slow in a large process.
    #[cfg(target_os = "linux")]
    if watcher::is_needed() {
        return watcher::output(command);
    }
    command.stdin(Stdio::null()).output()
}

#[cfg(target_os = "linux")]
mod watcher {
    use std::collections::BTreeMap;
    use std::ffi::{CString, OsString, c_char, c_int, c_uint};
    use std::io::{self, Read};
    use std::os::fd::{AsRawFd, RawFd};
    use std::os::unix::ffi::OsStringExt;
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    use std::process::{Command, ExitStatus, Output, Stdio};

    pub(super) fn is_needed() -> bool {
        // SAFETY: zeros are a valid action, and without a new one the call only reads the present one.
        let action = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGCHLD, std::ptr::null(), &mut action);
            action
        };
        action.sa_sigaction == libc::SIG_IGN || action.sa_flags & libc::SA_NOCLDWAIT != 0
    }

    pub(super) fn output(tool: &Command) -> io::Result<Output> {
        let arguments = std::iter::once(tool.get_program()).chain(tool.get_args());
        let arguments = CStrings::new(arguments.map(OsString::from))?;
        let environment = CStrings::new(environment_of(tool))?;
        // A clone is never one of the three standard descriptors, which the child replaces.
        let (mut report, reporter) =
            io::pipe().and_then(|(reader, writer)| Ok((reader, writer.try_clone()?)))?;

        let mut watcher = Command::new(tool.get_program());
        watcher.stdin(Stdio::null());
        watcher.stdout(Stdio::piped()).stderr(Stdio::piped());
        // SAFETY: it runs in a forked child, where it neither allocates nor locks.
        unsafe { watcher.pre_exec(move || watch(&arguments, &environment, reporter.as_raw_fd())) };
        let mut child = watcher.spawn()?;
        // With our end of the pipe closed, a watcher that is killed leaves nothing to wait for.
        drop(watcher);

        let (stdout, stderr) = std::thread::scope(|scope| {
            let pipe = child.stderr.take();
            let stderr = std::thread::Builder::new().spawn_scoped(scope, || read_all(pipe))?;
            let stdout = read_all(child.stdout.take());
            let stderr = stderr.join().map_err(|_| io::ErrorKind::Other)?;
            io::Result::Ok((stdout?, stderr?))
        })?;
        // This fails unless the setting has changed meanwhile, when it keeps a zombie from staying.
        let _ = child.wait();
        let mut outcome = [0; size_of::<c_int>()];
        report.read_exact(&mut outcome)?;
        match c_int::from_ne_bytes(outcome) {
            error @ ..0 => Err(io::Error::from_raw_os_error(-error)),
            status => Ok(Output {
                status: ExitStatus::from_raw(status),
                stdout,
                stderr,
            }),
        }
    }

    /// Starts the tool, and reports its wait status, or the negated number of an error.
    ///
    /// It never returns to the standard library, which after a failed `exec` panics if it cannot wait.
    ///
    /// # Safety
    ///
    /// The process is a forked child.
    unsafe fn watch(arguments: &CStrings, environment: &CStrings, reporter: RawFd) -> ! {
        let error = || -(io::Error::last_os_error().raw_os_error()).unwrap_or(libc::EIO);
        // SAFETY: both lists end with null, the other pointers are to locals, and nothing in this
        // process will use the descriptors that are closed.
        unsafe {
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            let outcome = match libc::fork() {
                -1 => error(),
                0 => {
                    let arguments = arguments.pointers.as_ptr();
                    libc::execvpe(*arguments, arguments, environment.pointers.as_ptr());
                    error()
                }
                tool => {
                    // The application's handlers must not run in this copy of it.
                    let mut signals = std::mem::zeroed();
                    libc::sigfillset(&mut signals);
                    libc::sigprocmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
                    close_all_but(reporter);
                    let mut status = 0;
                    match libc::waitpid(tool, &mut status, 0) {
                        -1 => error(),
                        _ => status,
                    }
                }
            };
            libc::write(reporter, (&raw const outcome).cast(), size_of::<c_int>());
            libc::_exit(0)
        }
    }

    /// With no `exec` to close them, `spawn` would not return, and the application's files would stay open.
    ///
    /// # Safety
    ///
    /// Nothing uses the others again.
    unsafe fn close_all_but(kept: RawFd) {
        // SAFETY: the caller has given them up.
        unsafe {
            let close =
                |range: std::ops::Range<RawFd>| range.for_each(|file| _ = libc::close(file));
            close(0..kept);
            // Linux has this from 5.9 on.
            if libc::syscall(libc::SYS_close_range, kept + 1, c_uint::MAX, 0) != 0 {
                close(kept + 1..libc::sysconf(libc::_SC_OPEN_MAX) as RawFd);
            }
        }
    }

    fn environment_of(tool: &Command) -> impl Iterator<Item = OsString> {
        let inherited = std::env::vars_os().map(|(name, value)| (name, Some(value)));
        let changed =
            (tool.get_envs()).map(|(name, value)| (name.into(), value.map(OsString::from)));
        let variables: BTreeMap<_, _> = inherited.chain(changed).collect();
        (variables.into_iter()).filter_map(|(name, value)| Some([name, value?].join("=".as_ref())))
    }

    fn read_all(pipe: Option<impl Read>) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        pipe.map(|mut pipe| pipe.read_to_end(&mut bytes))
            .transpose()?;
        Ok(bytes)
    }

    /// A list as `exec` takes it, made before the fork.
    struct CStrings {
        pointers: Vec<*const c_char>,
        _owners: Vec<CString>,
    }

    // SAFETY: the pointers are to strings that it owns and never changes.
    unsafe impl Send for CStrings {}
    // SAFETY: as for `Send`.
    unsafe impl Sync for CStrings {}

    impl CStrings {
        fn new(texts: impl Iterator<Item = OsString>) -> io::Result<Self> {
            let owners = texts.map(|text| CString::new(text.into_vec()));
            let owners: Vec<CString> = owners.collect::<Result<_, _>>()?;
            let pointers = owners.iter().map(|text| text.as_ptr());
            Ok(Self {
                pointers: pointers.chain([std::ptr::null()]).collect(),
                _owners: owners,
            })
        }
    }

    #[cfg(test)]
    mod tests {
        use super::*;

        #[test]
        fn a_watched_tool_gives_what_it_gives_unwatched() {
            for script in [
                r#"printf '%s|' "$0" "$ADDED" "$HOME" "$PATH"; echo complaint >&2; exit 127"#,
                "kill -TERM $$",
                // Each is more than a pipe holds.
                "seq 100000 >&2; seq 100000",
            ] {
                let mut tool = Command::new("sh");
                tool.args(["-c", script, "a $(b) 'c"]);
                tool.env("ADDED", "d=e").env_remove("HOME");
                assert_eq!(output(&tool).unwrap(), tool.output().unwrap());
            }
        }

        #[test]
        fn a_tool_that_cannot_start_gives_the_reason() {
            let kind = |program| output(&Command::new(program)).unwrap_err().kind();
            assert_eq!(kind("gpu-rt-no-such-tool"), io::ErrorKind::NotFound);
            assert_eq!(kind("/dev/null"), io::ErrorKind::PermissionDenied);
        }
    }
}
