//! Starts one process for each rank of a case, as `torchrun` would.

use std::fs::{self, File};
use std::net::TcpListener;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, thread};

use gpu_rt::{BackendKind, Device};
use libtest_mimic::{Completion, Failed};

use super::Case;

/// Set in a rank's process, to its case's name.
pub const CASE: &str = "GPU_RT_TEST_CASE";
/// What a skipped case prints before its reason.
pub const SKIPPED: &str = "skipped: ";
/// A rank prints this if it is about to be killed on purpose.
pub const DYING: &str = "dying";
const PATIENCE: Duration = Duration::from_secs(40);

enum Machine {
    Gpus(usize),
    Lacks(String),
}

/// Counts the GPUs, or finds what the machine lacks to run the cases. A broken library, or an
/// absent GPU that `GPU_RT_REQUIRE` asks for, is an error.
fn inspect_machine() -> Result<Machine, String> {
    let device = Device::any().map_err(|error| error.to_string())?;
    let absent = match device.backend() {
        BackendKind::Cuda => nccl_sys::v2::Nccl::load().err(),
        BackendKind::Hip => nccl_sys::rccl::Rccl::load().err(),
        _ if env::var("GPU_RT_REQUIRE")
            .is_ok_and(|kinds| kinds.contains("cuda") || kinds.contains("hip")) =>
        {
            return Err("GPU_RT_REQUIRE asks for a GPU, and there is none".into());
        }
        _ => return Ok(Machine::Lacks("no GPU".into())),
    };
    match absent {
        Some(cause) if cause.found_nothing() => Ok(Machine::Lacks("no NCCL or RCCL".into())),
        Some(cause) => Err(cause.to_string()),
        None => Ok(Machine::Gpus(
            super::rank::gpus()
                .map_err(|error| error.to_string())?
                .len(),
        )),
    }
}

/// Runs a case's ranks and waits for them. Fails if a rank hangs, writes to standard error, or
/// fails without first printing [`DYING`].
pub fn run(case: &Case) -> Result<Completion, Failed> {
    static MACHINE: LazyLock<Result<Machine, String>> = LazyLock::new(inspect_machine);
    let gpus = match MACHINE.as_ref()? {
        Machine::Gpus(count) => *count,
        Machine::Lacks(what) => return Ok(Completion::ignored_with(what)),
    };
    let folder = tempfile::tempdir()?;
    let log = |rank, name| folder.path().join(format!("{name}-{rank}"));
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let mut ranks = Vec::new();
    for rank in 0..case.processes {
        let mut command = Command::new(env::current_exe()?);
        command.env(CASE, case.name).env("TMPDIR", folder.path());
        command.envs(
            [
                ("RANK", rank),
                ("LOCAL_RANK", rank),
                ("WORLD_SIZE", case.processes),
            ]
            .map(|(name, number)| (name, number.to_string())),
        );
        command
            .env("MASTER_ADDR", "127.0.0.1")
            .env("GPU_RT_NCCL_TOKEN", folder.path())
            .env("GPU_RT_NCCL_PORT", port.to_string());
        command.envs([("NCCL_SOCKET_IFNAME", "lo"), ("NCCL_IB_DISABLE", "1")]);
        if gpus < case.processes {
            // NCCL lets ranks share a GPU only if it takes them for different machines.
            command.env("NCCL_HOSTID", format!("machine-{rank}"));
        }
        command.stdout(File::create(log(rank, "out"))?);
        ranks.push(command.stderr(File::create(log(rank, "err"))?).spawn()?);
    }

    let (start, mut problems, mut completion) =
        (Instant::now(), String::new(), Completion::Completed);
    for (rank, child) in ranks.iter_mut().enumerate() {
        // The other ranks may be waiting for one that has failed.
        while child.try_wait()?.is_none() && start.elapsed() < PATIENCE && problems.is_empty() {
            thread::sleep(Duration::from_millis(20));
        }
        let has_hung = child.try_wait()?.is_none();
        child.kill()?;
        let status = child.wait()?;
        let printed = fs::read_to_string(log(rank, "out"))?;
        let complaints = fs::read_to_string(log(rank, "err"))?;
        if has_hung || !complaints.is_empty() || !(status.success() || printed.contains(DYING)) {
            let end = if has_hung {
                "it did not end".into()
            } else {
                status.to_string()
            };
            problems += &format!("rank {rank}: {end}\n{printed}{complaints}\n");
        } else if let Some((_, why)) = printed.split_once(SKIPPED) {
            completion = Completion::ignored_with(why.trim());
        }
    }
    match problems.is_empty() {
        true => Ok(completion),
        false => Err(problems.into()),
    }
}
