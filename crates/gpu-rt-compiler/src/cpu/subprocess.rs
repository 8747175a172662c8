//! Running a child process to completion, even if this process ignores SIGCHLD.

use std::io;
use std::process::{Command, Output, Stdio};

/// Runs a command like [`Command::output`], with no standard input.
///
/// Set only the command's program, arguments and environment variables. Other settings, such as its
/// working directory, are lost if it has to run through a shell.
pub fn output(command: &mut Command) -> io::Result<Output> {
    #[cfg(unix)]
    if statuses_are_lost() {
        return output_through_shell(command);
    }
    command.stdin(Stdio::null()).output()
}

/// Returns whether this process ignores SIGCHLD, in which case the system discards its children's
/// exit statuses.
#[cfg(unix)]
fn statuses_are_lost() -> bool {
    // SAFETY: all zeros is a valid `sigaction`. With a null new action, the call only writes the
    // current one to `action`.
    let action = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGCHLD, std::ptr::null(), &mut action);
        action
    };
    action.sa_sigaction == libc::SIG_IGN || action.sa_flags & libc::SA_NOCLDWAIT != 0
}

/// Runs the tool under a shell, which waits for it and prints its status as the last three
/// characters of the output.
#[cfg(unix)]
fn output_through_shell(tool: &Command) -> io::Result<Output> {
    use std::io::{Read, Seek};
    use std::os::unix::process::{CommandExt, ExitStatusExt};

    let mut shell = Command::new("/bin/sh");
    // The tool and its arguments are the script's own arguments, so the shell does not read them as
    // code.
    shell.args(["-c", r#""$0" "$@"; printf %03d $?"#]);
    shell.arg(tool.get_program()).args(tool.get_args());
    for (name, value) in tool.get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    // The tool would inherit the ignored SIGCHLD, and could not wait for its own children.
    //
    // SAFETY: the closure calls only `signal`, which is async-signal-safe and so may run in a
    // forked child.
    unsafe {
        shell.pre_exec(|| {
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            Ok(())
        })
    };
    let (mut errors, mut stdout, mut stderr) = (tempfile::tempfile()?, Vec::new(), Vec::new());
    shell
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(errors.try_clone()?);
    let mut child = shell.spawn()?;
    let printed = child
        .stdout
        .take()
        .map(|mut pipe| pipe.read_to_end(&mut stdout));
    // This fails while SIGCHLD is ignored. If that has changed meanwhile, it reaps the zombie.
    let _ = child.wait();
    printed.transpose()?;
    errors.rewind()?;
    errors.read_to_end(&mut stderr)?;
    let status = stdout.split_off(stdout.len().saturating_sub(3));
    match String::from_utf8_lossy(&status).parse::<i32>() {
        Ok(127) => Err(io::Error::from_raw_os_error(libc::ENOENT)),
        Ok(code) => Ok(Output {
            status: std::process::ExitStatus::from_raw(code << 8),
            stdout,
            stderr,
        }),
        Err(_) => Err(io::Error::other("the shell that ran it was killed")),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_tool_gives_the_same_through_a_shell() {
        let script = r#"printf '%s|' "$0" "$ADDED" "$HOME"; seq 100000 >&2; seq 100000; exit 3"#;
        let mut tool = Command::new("sh");
        tool.args(["-c", script, "a $(b) 'c"])
            .env("ADDED", "d=e")
            .env_remove("HOME");
        assert!(output_through_shell(&tool).unwrap() == tool.output().unwrap());
        let missing = output_through_shell(&Command::new("gpu-rt-no-such-tool"));
        assert_eq!(missing.unwrap_err().kind(), io::ErrorKind::NotFound);
    }
}
