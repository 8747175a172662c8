//! Tests of the rendezvous on loopback addresses, starting from each job's environment variables.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use super::rendezvous::Rendezvous;
use super::variables::tests::job;
use crate::error::{ErrorKind, Result};
use crate::id::{ID_BYTES, UniqueId};

const LONG: Duration = Duration::from_secs(20);
const SHORT: Duration = Duration::from_millis(300);
const ID: UniqueId = UniqueId([7; ID_BYTES]);
/// A host that is not an IP address to Rust, but resolves to 127.0.1.1. It stands for a machine's
/// own name on Debian.
const OWN_NAME: &str = "127.0.257";
const PAIR: &str = "RANK=0 WORLD_SIZE=2";

fn rendezvous(variables: &str) -> Rendezvous {
    job(variables).unwrap().rendezvous.unwrap()
}

fn occupy(port: u16) -> Option<TcpListener> {
    TcpListener::bind(("127.0.0.1", port)).ok()
}

fn free_port() -> u16 {
    occupy(0).unwrap().local_addr().unwrap().port()
}

fn has_free_ports(rendezvous: &Rendezvous) -> bool {
    rendezvous.ports().all(|port| occupy(port).is_some())
}

/// Returns a local job of two ranks whose default ports are free.
fn local_job() -> Rendezvous {
    let named = |_| {
        rendezvous(&format!(
            "{PAIR} MASTER_ADDR=localhost MASTER_PORT={}",
            free_port()
        ))
    };
    (0..100).map(named).find(has_free_ports).unwrap()
}

/// Runs `others` while `first`, as rank 0 of two, serves the id.
fn while_serving(first: &Rendezvous, id: &UniqueId, others: impl FnOnce()) {
    thread::scope(|scope| {
        let first = scope.spawn(|| first.serve_id(id, LONG));
        others();
        first.join().unwrap().unwrap();
    });
}

fn connect(port: u16) -> TcpStream {
    crate::sync::poll(|waited| {
        assert!(waited < LONG, "nothing listens");
        TcpStream::connect(("127.0.0.1", port)).ok()
    })
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, part: &str) {
    let message = result.map(drop).unwrap_err().to_string();
    assert!(message.contains(part), "{part:?} is not in: {message}");
}

#[test]
fn ranks_of_one_machine_meet_on_loopback_alone() {
    let slurm = "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_TASKS_PER_NODE=2";
    for launcher in [
        &format!("{PAIR} LOCAL_WORLD_SIZE=2"),
        "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_SIZE=2",
        "PMI_RANK=0 PMI_SIZE=2 MPI_LOCALNRANKS=2",
        slurm,
        &format!("{slurm} PMI_RANK=0 PMI_SIZE=2"),
        &format!("{slurm} {PAIR}"),
    ] {
        for host in [OWN_NAME, "192.0.2.1"] {
            let port = free_port();
            let ours = rendezvous(&format!(
                "{launcher} MASTER_ADDR={host} GPU_RT_NCCL_PORT={port}"
            ));
            let address = ours.listen().unwrap().local_addr().unwrap();
            assert!(address.ip().is_loopback(), "{launcher}: {address}");
        }
    }
}

#[test]
fn a_number_is_the_only_address_that_is_listened_on() {
    let common = format!(
        "{PAIR} GPU_RT_NCCL_TOKEN=t GPU_RT_NCCL_PORT={}",
        free_port()
    );
    let listen = |host| rendezvous(&format!("{common} MASTER_ADDR={host}")).listen();
    let address = |host| listen(host).unwrap().local_addr().unwrap().ip();
    assert_eq!(address("127.0.0.2").to_string(), "127.0.0.2");
    // No machine has this address, which is reserved for documentation.
    assert_fails(listen("192.0.2.1"), "set MASTER_ADDR to 0.0.0.0");
    assert!(address("0.0.0.0").is_unspecified());
}

#[test]
fn only_a_holder_of_the_token_gets_the_id_on_any_interface() {
    let homes = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [our_home, their_home] = homes.each_ref().map(|home| home.path().to_str().unwrap());
    let open_mpi = "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2";
    for (launcher, variable) in [
        (PAIR, "GPU_RT_NCCL_TOKEN"),
        (open_mpi, "OMPI_MCA_orte_precondition_transports"),
        ("PMI_RANK=0 PMI_SIZE=2", "PMI_SHARED_SECRET"),
        ("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2", "HOME"),
    ] {
        let common = format!("{launcher} GPU_RT_NCCL_PORT={}", free_port());
        let rank =
            |host, value| rendezvous(&format!("{common} MASTER_ADDR={host} {variable}={value}"));
        while_serving(&rank(OWN_NAME, our_home), &ID, || {
            assert_fails(
                rank("127.0.0.2", their_home).fetch_id(1, LONG),
                "GPU_RT_NCCL_TOKEN",
            );
            assert_eq!(rank("127.0.0.2", our_home).fetch_id(1, LONG).unwrap(), ID);
        });
    }
}

#[test]
fn the_wire_shows_no_secret_and_what_was_overheard_is_useless() {
    const TOKEN: &str = "open-sesame";
    let at = |port| {
        rendezvous(&format!(
            "{PAIR} MASTER_ADDR=localhost GPU_RT_NCCL_TOKEN={TOKEN} GPU_RT_NCCL_PORT={port}"
        ))
    };
    let (relay, port) = (occupy(0).unwrap(), free_port());
    let relayed = at(relay.local_addr().unwrap().port());
    let pass_on = |mut from: &TcpStream, mut to: &TcpStream| {
        let (mut heard, mut byte) = (Vec::new(), [0]);
        while from
            .read_exact(&mut byte)
            .and_then(|()| to.write_all(&byte))
            .is_ok()
        {
            heard.extend(byte);
        }
        to.shutdown(Shutdown::Write).ok();
        heard
    };
    let (mut asked, mut answered) = (Vec::new(), Vec::new());
    while_serving(&at(port), &ID, || {
        let first = connect(port);
        thread::scope(|scope| {
            scope.spawn(|| assert_eq!(relayed.fetch_id(1, LONG).unwrap(), ID));
            let second = relay.accept().unwrap().0;
            thread::scope(|scope| {
                scope.spawn(|| asked = pass_on(&second, &first));
                answered = pass_on(&first, &second);
            });
        });
    });
    let wire = [&asked[..], &answered].concat();
    for secret in [TOKEN.as_bytes(), &ID.0[..8]] {
        assert!(!wire.windows(secret.len()).any(|part| part == secret));
    }
    assert!(!format!("{relayed:?}").contains(TOKEN));

    // Replay the recorded request. If rank 0 accepted it as rank 1's, it would stop listening.
    while_serving(&at(port), &ID, || {
        let mut socket = connect(port);
        socket.write_all(&asked).unwrap();
        socket.read_to_end(&mut Vec::new()).unwrap();
        assert_eq!(at(port).fetch_id(1, LONG).unwrap(), ID);
    });
    thread::scope(|scope| {
        scope.spawn(|| assert_fails(relayed.fetch_id(1, LONG), "token"));
        let mut socket = relay.accept().unwrap().0;
        socket.write_all(&answered).unwrap();
        socket.read_to_end(&mut Vec::new()).unwrap();
    });
}

#[test]
fn torchruns_on_neighbouring_ports_keep_apart_in_either_order() {
    let torchrun = |port| {
        rendezvous(&format!(
            "{PAIR} LOCAL_WORLD_SIZE=2 TORCHELASTIC_RUN_ID=none MASTER_ADDR=127.0.0.1 MASTER_PORT={port}"
        ))
    };
    for order in [[0, 1], [1, 0]] {
        let is_free = |&port: &u16| occupy(port).is_some() && has_free_ports(&torchrun(port));
        let mut choices = (0..100)
            .map(|_| free_port())
            .map(|port| order.map(|step| port - step));
        let [early, late] = choices.find(|ports| ports.iter().all(is_free)).unwrap();
        let other_id = UniqueId([8; ID_BYTES]);
        let _early_store = occupy(early).unwrap();
        let listening = torchrun(early).listen().unwrap();
        let _late_store = occupy(late).expect("the first job has the second torchrun's port");
        drop(listening);
        while_serving(&torchrun(early), &ID, || {
            while_serving(&torchrun(late), &other_id, || {
                assert_eq!(torchrun(late).fetch_id(1, LONG).unwrap(), other_id);
            });
            assert_eq!(torchrun(early).fetch_id(1, LONG).unwrap(), ID);
        });
    }
}

#[test]
fn jobs_that_differ_in_port_name_or_size_never_mix() {
    let common = format!(
        "RANK=0 MASTER_ADDR=localhost GPU_RT_NCCL_PORT={}",
        free_port()
    );
    let ours = rendezvous(&format!("{common} WORLD_SIZE=2 MASTER_PORT=1"));
    while_serving(&ours, &ID, || {
        let _silent = connect(*ours.ports().start());
        connect(*ours.ports().start()).write_all(&[b'x'; 4096]).ok();
        for (theirs, size) in [
            ("MASTER_PORT=2", 2),
            ("MASTER_PORT=1 TORCHELASTIC_RUN_ID=x", 2),
            ("MASTER_PORT=1", 3),
        ] {
            let theirs = rendezvous(&format!("{common} {theirs} WORLD_SIZE={size}"));
            assert_eq!(
                theirs.fetch_id(1, SHORT).unwrap_err().kind(),
                ErrorKind::Timeout
            );
        }
        assert_eq!(ours.fetch_id(1, LONG).unwrap(), ID);
    });
}

#[test]
fn a_silent_caller_is_hung_up_on() {
    let ours = local_job();
    while_serving(&ours, &ID, || {
        let mut silent = connect(*ours.ports().start());
        silent.read_to_end(&mut Vec::new()).unwrap();
        assert_eq!(ours.fetch_id(1, LONG).unwrap(), ID);
    });
}

#[test]
fn a_port_that_another_program_has_is_passed_over() {
    let ours = local_job();
    let _silent = occupy(*ours.ports().start()).unwrap();
    while_serving(&ours, &ID, || {
        assert_eq!(ours.fetch_id(1, LONG).unwrap(), ID)
    });
}

#[test]
fn a_second_job_that_cannot_be_told_apart_is_refused() {
    let ours = local_job();
    while_serving(&ours, &ID, || {
        connect(*ours.ports().start());
        assert_fails(ours.serve_id(&ID, LONG), "GPU_RT_NCCL_PORT");
        assert_eq!(ours.fetch_id(1, LONG).unwrap(), ID);
    });
}

#[test]
fn an_absent_rank_or_a_taken_port_is_named() {
    let port = free_port();
    let ours = rendezvous(&format!(
        "{PAIR} MASTER_ADDR=localhost GPU_RT_NCCL_PORT={port}"
    ));
    assert_fails(ours.serve_id(&ID, SHORT), "missing is rank 1");
    let _taken = occupy(port).unwrap();
    assert_fails(ours.serve_id(&ID, SHORT), "GPU_RT_NCCL_PORT");
    assert_fails(
        ours.fetch_id(1, SHORT),
        &format!("another job or program listens at 127.0.0.1:{port}"),
    );
}

#[test]
fn only_loopback_goes_without_a_token() {
    let common = format!("{PAIR} GPU_RT_NCCL_PORT={}", free_port());
    let homeless = |host| rendezvous(&format!("{common} MASTER_ADDR={host}"));
    assert_fails(homeless(OWN_NAME).serve_id(&ID, SHORT), "GPU_RT_NCCL_TOKEN");
    assert_fails(homeless(OWN_NAME).fetch_id(1, SHORT), "HOME is not set");

    let home = tempfile::tempdir().unwrap();
    let ours = rendezvous(&format!(
        "{common} MASTER_ADDR=localhost HOME={}",
        home.path().display()
    ));
    while_serving(&ours, &ID, || {
        assert_fails(homeless("localhost").fetch_id(1, LONG), "does not share");
        assert_eq!(ours.fetch_id(1, LONG).unwrap(), ID);
    });
}
