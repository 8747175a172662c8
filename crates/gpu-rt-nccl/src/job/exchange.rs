//! Getting the id from rank 0 to the others, over TCP.
//!
//! A rank sends one line, which names its job, the job's size and itself. Rank 0 answers with that
//! line and the id, or hangs up on a line that is not of its job.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{Error, ErrorKind, Result};
use crate::id::{ID_BYTES, UniqueId};
use crate::sync::poll;

const LONGEST_LINE: usize = 1024;
/// For one try, so that an address that drops packets does not use up the whole timeout.
const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Debug)]
pub(super) struct Meeting {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) job: String,
}

/// A connection whose line may not be whole yet.
struct Caller {
    socket: TcpStream,
    line: Vec<u8>,
}

impl Caller {
    /// Whether the line is whole. It does not block, so a silent caller holds nobody up.
    fn hear(&mut self) -> io::Result<bool> {
        let mut more = [0; LONGEST_LINE];
        match self.socket.read(&mut more[self.line.len()..]) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(count) => self.line.extend(&more[self.line.len()..][..count]),
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {}
            Err(cause) => return Err(cause),
        }
        Ok(self.line.ends_with(b"\n"))
    }
}

impl Meeting {
    fn greeting(&self, size: usize) -> String {
        format!("gpu-rt-nccl 1 {:?} {size} ", self.job)
    }

    /// A machine's own name often leads to loopback on that machine alone, so unless loopback was asked
    /// for, this listens on every interface.
    fn listen(&self) -> io::Result<TcpListener> {
        let address = match self.host.parse::<IpAddr>() {
            Ok(address) if address.is_loopback() => address,
            _ if self.host == "localhost" => Ipv4Addr::LOCALHOST.into(),
            _ if self.addresses()?.iter().any(SocketAddr::is_ipv4) => Ipv4Addr::UNSPECIFIED.into(),
            _ => Ipv6Addr::UNSPECIFIED.into(),
        };
        let listener = TcpListener::bind((address, self.port))?;
        listener.set_nonblocking(true).map(|()| listener)
    }

    fn addresses(&self) -> io::Result<Vec<SocketAddr>> {
        Ok((&*self.host, self.port).to_socket_addrs()?.collect())
    }

    pub(super) fn hand_out(&self, id: &UniqueId, size: usize, timeout: Duration) -> Result<()> {
        let Self { host, port, .. } = self;
        let listener = self.listen().map_err(|cause| {
            let what = format!("listen at {host}, port {port} (GPU_RT_NCCL_PORT picks another)");
            Error::io(what, cause)
        })?;
        let greeting = self.greeting(size);
        let rank_in = |line: &[u8]| {
            let rank = str::from_utf8(line).ok()?.strip_prefix(&greeting)?;
            rank.trim_end()
                .parse()
                .ok()
                .filter(|rank| (1..size).contains(rank))
        };
        let (mut callers, mut served) = (Vec::new(), BTreeSet::from([0]));
        poll(|waited| {
            for socket in listener.incoming().map_while(io::Result::ok) {
                if socket.set_nonblocking(true).is_ok() {
                    let line = Vec::new();
                    callers.push(Caller { socket, line });
                }
            }
            callers.retain_mut(|caller| match caller.hear() {
                Ok(true) => {
                    let rank = rank_in(&caller.line);
                    let answer = [&caller.line[..], &id.0].concat();
                    served.extend(rank.filter(|_| caller.socket.write_all(&answer).is_ok()));
                    false
                }
                heard => heard.is_ok(),
            });
            let Some(missing) = (0..size).find(|rank| !served.contains(rank)) else {
                return Some(Ok(()));
            };
            (waited > timeout).then(|| {
                let message = format!(
                    "only {} of {size} ranks came to {host}, port {port}, within {timeout:?}; \
                     the first that is missing is rank {missing}",
                    served.len()
                );
                Err(Error::new(ErrorKind::Timeout, message))
            })
        })
    }

    /// Rank 0 may start later, and in a cluster even its name may appear later.
    pub(super) fn fetch(&self, rank: usize, size: usize, timeout: Duration) -> Result<UniqueId> {
        let (line, start) = (format!("{}{rank}\n", self.greeting(size)), Instant::now());
        loop {
            let cause = match self.ask(&line, PATIENCE.min(timeout)) {
                Ok(id) => return Ok(id),
                Err(cause) => cause,
            };
            if start.elapsed() > timeout {
                let Self { host, port, .. } = self;
                let message = format!(
                    "rank 0 gave no id at {host}, port {port}, within {timeout:?}: {cause}"
                );
                return Err(Error::new(ErrorKind::Timeout, message));
            }
            thread::sleep(PAUSE);
        }
    }

    fn ask(&self, line: &str, patience: Duration) -> io::Result<UniqueId> {
        let mut connected = Err(io::Error::other("the name has no address"));
        for address in self.addresses()? {
            connected = connected.or_else(|_| TcpStream::connect_timeout(&address, patience));
        }
        let (mut socket, mut answer) = (connected?, Vec::new());
        socket.set_read_timeout(Some(patience))?;
        socket.write_all(line.as_bytes())?;
        let expected = line.len() + ID_BYTES;
        socket.take(expected as u64).read_to_end(&mut answer)?;
        let id = answer
            .strip_prefix(line.as_bytes())
            .and_then(|id| id.try_into().ok());
        let stranger = || io::Error::other("what listens there is of another job");
        id.map(UniqueId).ok_or_else(stranger)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(20);
    const SHORT: Duration = Duration::from_millis(300);

    fn meeting() -> Meeting {
        let free = TcpListener::bind("127.0.0.1:0").unwrap();
        Meeting {
            host: "127.0.0.1".into(),
            port: free.local_addr().unwrap().port(),
            job: "ours".into(),
        }
    }

    #[test]
    fn ranks_get_the_id_in_any_order_and_strangers_do_not() {
        let (ours, id) = (meeting(), UniqueId([7; ID_BYTES]));
        let theirs = Meeting {
            job: "theirs".into(),
            ..ours.clone()
        };
        thread::scope(|scope| {
            let early = scope.spawn(|| ours.fetch(1, 3, LONG));
            thread::sleep(2 * PAUSE);
            let first = scope.spawn(|| ours.hand_out(&id, 3, LONG));
            assert_eq!(early.join().unwrap().unwrap(), id);

            let _silent = TcpStream::connect(("127.0.0.1", ours.port)).unwrap();
            assert!(ours.ask(&"x".repeat(2 * LONGEST_LINE), SHORT).is_err());
            for refused in [theirs.fetch(2, 3, SHORT), ours.fetch(2, 4, SHORT)] {
                assert!(refused.unwrap_err().to_string().contains("another job"));
            }
            assert_eq!(ours.fetch(2, 3, LONG).unwrap(), id);
            first.join().unwrap().unwrap();
        });
    }

    #[test]
    fn another_servers_answer_is_no_id() {
        let meeting = meeting();
        let server = TcpListener::bind(("127.0.0.1", meeting.port)).unwrap();
        thread::scope(|scope| {
            let asking = scope.spawn(|| meeting.ask("hello\n", LONG));
            let mut socket = server.accept().unwrap().0;
            socket.write_all(&[b'x'; 2 * ID_BYTES]).unwrap();
            let error = asking.join().unwrap().unwrap_err();
            assert!(error.to_string().contains("another job"), "{error}");
        });
    }

    #[test]
    fn an_absent_rank_or_a_taken_port_is_named() {
        let (meeting, id) = (meeting(), UniqueId([7; ID_BYTES]));
        let error = meeting.hand_out(&id, 2, SHORT).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Timeout);
        assert!(error.to_string().contains("missing is rank 1"), "{error}");

        let _taken = meeting.listen().unwrap();
        let error = meeting.hand_out(&id, 2, SHORT).unwrap_err();
        assert!(error.to_string().contains("GPU_RT_NCCL_PORT"), "{error}");
        let error = meeting.fetch(1, 2, SHORT).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Timeout);
    }
}
