//! Reading a job from the environment variables that its launcher sets.

use std::iter;
use std::num::NonZeroU16;
use std::str::FromStr;

use super::rendezvous::{PORT, Rendezvous};
use super::token::{TOKEN, Token};
use super::{Job, handshake, proxy};
use crate::error::{Result, invalid};

type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The names of one launcher's environment variables.
struct Launcher {
    rank: &'static str,
    size: &'static str,
    local_rank: &'static [&'static str],
    local_size: &'static str,
    /// Variables that identify the job, and are the same for all its ranks.
    name: &'static [&'static str],
    /// A variable with a random secret for each job. Only some versions and plugins set it.
    token: Option<&'static str>,
}

/// The launchers, in order of precedence. An earlier one is often started by a later one, and
/// passes that launcher's variables on.
const LAUNCHERS: [Launcher; 4] = [
    Launcher {
        rank: "RANK",
        size: "WORLD_SIZE",
        local_rank: &["LOCAL_RANK"],
        local_size: "LOCAL_WORLD_SIZE",
        name: &["TORCHELASTIC_RUN_ID"],
        // The run id is no secret: across machines it is `none`, or a name that the user chose.
        token: None,
    },
    Launcher {
        rank: "OMPI_COMM_WORLD_RANK",
        size: "OMPI_COMM_WORLD_SIZE",
        local_rank: &["OMPI_COMM_WORLD_LOCAL_RANK"],
        local_size: "OMPI_COMM_WORLD_LOCAL_SIZE",
        name: &["PMIX_NAMESPACE"],
        token: Some("OMPI_MCA_orte_precondition_transports"),
    },
    Launcher {
        rank: "PMI_RANK",
        size: "PMI_SIZE",
        local_rank: &["MPI_LOCALRANKID", "SLURM_LOCALID"],
        local_size: "MPI_LOCALNRANKS",
        name: &["SLURM_JOB_ID"],
        token: Some("PMI_SHARED_SECRET"),
    },
    Launcher {
        rank: "SLURM_PROCID",
        // A batch script has `SLURM_PROCID` and `SLURM_NTASKS` too, though it is one process.
        size: "SLURM_STEP_NUM_TASKS",
        local_rank: &["SLURM_LOCALID"],
        local_size: "SLURM_STEP_TASKS_PER_NODE",
        name: &["SLURM_JOB_ID", "SLURM_STEP_ID"],
        token: Some("PMI_SHARED_SECRET"),
    },
];

/// Reads the job from the first launcher whose rank and size are both set. With no launcher, the
/// job is this process alone.
pub(super) fn read(environment: Environment<'_>) -> Result<Job> {
    let variable = &|name: &str| environment(name).filter(|value| !value.is_empty());
    for launcher in &LAUNCHERS {
        let Some(size) = number::<usize>(variable, launcher.size)? else {
            continue;
        };
        let (rank_name, size_name) = (launcher.rank, launcher.size);
        let Some(rank) = number::<usize>(variable, rank_name)? else {
            // A script may set the size alone, and leave the ranks to another launcher.
            continue;
        };
        if rank >= size {
            return Err(invalid(format!(
                "{rank_name} is {rank}, which is not below the {size} of {size_name}"
            )));
        }
        let mut local_ranks = launcher.local_rank.iter();
        let local_rank = local_ranks.find_map(|name| number(variable, name).transpose());
        return Ok(Job {
            rank,
            size,
            local_rank: local_rank.transpose()?.unwrap_or(rank),
            rendezvous: rendezvous(variable, launcher, size),
        });
    }
    for launcher in &LAUNCHERS {
        let (set, missing) = match (variable(launcher.size), variable(launcher.rank)) {
            (Some(_), _) => (launcher.size, launcher.rank),
            // A Slurm batch script has rank 0 and no size, and is a single process.
            (None, Some(rank)) if rank.trim() != "0" => (launcher.rank, launcher.size),
            _ => continue,
        };
        return Err(invalid(format!("{set} is set, but not {missing}")));
    }
    Ok(Job {
        rank: 0,
        size: 1,
        local_rank: 0,
        rendezvous: Err(invalid("no launcher started this process")),
    })
}

fn number<T: FromStr>(variable: Environment<'_>, name: &str) -> Result<Option<T>> {
    let parse = |text: String| {
        let wrong = |_| {
            invalid(format!(
                "{name} is {text:?}, which is not a number in range"
            ))
        };
        text.trim().parse().map_err(wrong)
    };
    variable(name).map(parse).transpose()
}

/// Works out rank 0's host and port, the job's tag, and where the token comes from.
fn rendezvous(variable: Environment<'_>, launcher: &Launcher, size: usize) -> Result<Rendezvous> {
    // Consider every launcher of the same size, since a script may copy one launcher's variables to
    // another's names. A launcher of another size only started this job's launchers, and says
    // nothing about this job's ranks.
    let is_size = |value: String| value.trim().parse() == Ok(size);
    let launchers = || {
        LAUNCHERS
            .iter()
            .filter(|each| variable(each.size).is_some_and(is_size))
    };
    let is_one_machine = launchers()
        .find_map(|each| variable(each.local_size))
        .is_some_and(is_size);
    let host = match variable("MASTER_ADDR") {
        host if is_one_machine || host.as_deref() == Some("localhost") => Some("127.0.0.1".into()),
        host => host.or_else(|| variable("SLURM_STEP_NODELIST").map(|nodes| first_node(&nodes))),
    };
    let host = host.ok_or_else(|| {
        invalid("set MASTER_ADDR, for every rank, to the name or address of rank 0's machine")
    })?;
    let port = number::<NonZeroU16>(variable, PORT)?.map(NonZeroU16::get);
    // `MASTER_PORT` is all that tells `torchrun`'s jobs apart, unless the user names them.
    let name = launcher.name.iter().chain(&["MASTER_PORT"]);
    let mut name: Vec<_> = name.filter_map(|name| variable(name)).collect();
    if variable("MPI_LOCALNRANKS").is_some_and(is_size) {
        let socket = variable("PMI_FD").and_then(|socket| socket.parse().ok());
        name.extend(socket.and_then(proxy::process_id).map(|id| id.to_string()));
    }
    let token = iter::once(TOKEN)
        .chain(launchers().filter_map(|each| each.token))
        .find_map(|name| variable(name).map(|value| Token::Variable { name, value }));
    Ok(Rendezvous {
        host,
        port,
        size,
        tag: handshake::tag(&name.join("."), size),
        token: token.unwrap_or_else(|| Token::File {
            home: variable("HOME"),
        }),
    })
}

/// Returns the first node of a Slurm node list: `rack2-gpu07` for `rack[2-3]-gpu[07,09],login`.
fn first_node(nodes: &str) -> String {
    let (mut name, mut rest) = (String::new(), nodes);
    loop {
        let (plain, after) = rest.split_at(rest.find(['[', ',']).unwrap_or(rest.len()));
        name += plain;
        let ranges = after
            .strip_prefix('[')
            .and_then(|after| after.split_once(']'));
        let Some((ranges, after)) = ranges else {
            return name;
        };
        name.extend(ranges.split([',', '-']).next());
        rest = after;
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub(in crate::job) fn job(variables: &str) -> Result<Job> {
        read(&|name| {
            let mut pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
            pairs.find(|pair| pair.0 == name).map(|pair| pair.1.into())
        })
    }

    fn summary(variables: &str) -> Result<String> {
        let job = job(variables)?;
        let (rank, size, local) = (job.rank, job.size, job.local_rank);
        let Rendezvous { host, port, .. } = job.rendezvous?;
        Ok(format!("{rank}/{size} {local} {host} {port:?}"))
    }

    const SRUN: &str = "SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8 SLURM_LOCALID=1 SLURM_JOB_ID=77 \
        SLURM_STEP_ID=0 SLURM_STEP_TASKS_PER_NODE=4(x2) SLURM_STEP_NODELIST=gpu[07-08]";

    #[test]
    fn each_launcher_is_read_and_the_innermost_wins() {
        let torchrun = "RANK=3 WORLD_SIZE=4 LOCAL_RANK=1 MASTER_ADDR=head MASTER_PORT=400";
        let open_mpi = "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_RANK=1 \
            OMPI_COMM_WORLD_LOCAL_SIZE=2 PMIX_NAMESPACE=n";
        let mpich = "PMI_RANK=2 PMI_SIZE=4 MPI_LOCALRANKID=0 MASTER_ADDR=a GPU_RT_NCCL_PORT=9";
        for (variables, expected, name) in [
            (SRUN.into(), "5/8 1 gpu07 None", "77.0"),
            (format!("{SRUN} WORLD_SIZE=8"), "5/8 1 gpu07 None", "77.0"),
            (format!("{SRUN} {torchrun}"), "3/4 1 head None", "400"),
            (format!("{SRUN} {open_mpi}"), "1/2 1 127.0.0.1 None", "n"),
            (mpich.into(), "2/4 0 a Some(9)", ""),
        ] {
            assert_eq!(summary(&variables).unwrap(), expected);
            let Rendezvous { tag, size, .. } = job(&variables).unwrap().rendezvous.unwrap();
            assert_eq!(tag, handshake::tag(name, size), "{variables}");
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_local_mpich_job_is_named_after_its_proxy() {
        use std::os::fd::{AsRawFd, OwnedFd};
        use std::os::unix::net::UnixStream;
        use std::os::unix::process::parent_id;

        let is_named = |socket: i32, local_ranks: usize, name: &str| {
            let mpich = "PMI_RANK=0 PMI_SIZE=2 MASTER_ADDR=a";
            let job = job(&format!(
                "{mpich} PMI_FD={socket} MPI_LOCALNRANKS={local_ranks}"
            ));
            job.unwrap().rendezvous.unwrap().tag == handshake::tag(name, 2)
        };
        if std::env::var_os("IS_RANK").is_some() {
            assert!(is_named(0, 2, &parent_id().to_string()));
            assert!(is_named(0, 1, ""), "each machine has its own proxy");
            return;
        }
        let (own, ranks) = UnixStream::pair().unwrap();
        assert!(is_named(own.as_raw_fd(), 2, "") && is_named(-1, 2, ""));
        let rank = std::process::Command::new(std::env::current_exe().unwrap())
            .arg("a_local_mpich_job_is_named_after_its_proxy")
            .env("IS_RANK", "1")
            .stdin(OwnedFd::from(ranks))
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&rank.stdout);
        assert!(report.contains("ok. 1 passed"), "{report}");
    }

    #[test]
    fn an_outer_launcher_does_not_speak_for_another_job() {
        let outer = "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_TASKS_PER_NODE=2 \
            PMI_SHARED_SECRET=1 MASTER_ADDR=a RANK=0";
        for (inner, expected) in [
            ("WORLD_SIZE=2", "127.0.0.1, the token in PMI_SHARED_SECRET"),
            ("WORLD_SIZE=2 LOCAL_WORLD_SIZE=1", "a, the token in PMI"),
            ("WORLD_SIZE=4 HOME=/h", "a, the token in /h/"),
            ("WORLD_SIZE=2 GPU_RT_NCCL_TOKEN=t", TOKEN),
        ] {
            let job = job(&format!("{outer} {inner}")).unwrap();
            let Rendezvous { host, token, .. } = job.rendezvous.unwrap();
            assert!(
                format!("{host}, {token}").contains(expected),
                "{inner}: {host}, {token}"
            );
        }
    }

    #[test]
    fn a_plain_start_or_a_batch_script_is_one_rank() {
        for variables in ["", "SLURM_PROCID=0 SLURM_NTASKS=8", "RANK= WORLD_SIZE="] {
            let job = job(variables).unwrap();
            assert_eq!((job.rank, job.size, job.local_rank), (0, 1, 0));
        }
    }

    #[test]
    fn a_wrong_variable_is_named() {
        for (variables, expected) in [
            ("RANK=x WORLD_SIZE=2", "RANK is \"x\""),
            ("RANK=2 WORLD_SIZE=2", "RANK is 2"),
            ("WORLD_SIZE=2", "but not RANK"),
            ("RANK=1", "but not WORLD_SIZE"),
            ("RANK=0 WORLD_SIZE=2", "set MASTER_ADDR"),
            ("RANK=0 WORLD_SIZE=2 MASTER_ADDR=a GPU_RT_NCCL_PORT=0", PORT),
            (
                "RANK=0 WORLD_SIZE=2 MASTER_ADDR=a GPU_RT_NCCL_PORT=65536",
                PORT,
            ),
        ] {
            let message = summary(variables).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn slurms_first_node_is_spelled_out() {
        for (nodes, first) in [
            ("a", "a"),
            ("a,b[1-2]", "a"),
            ("rack[2-3]-gpu[07,09],login", "rack2-gpu07"),
            ("n[1", "n"),
        ] {
            assert_eq!(first_node(nodes), first);
        }
    }
}
