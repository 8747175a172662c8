//! Getting the id from rank 0 to the others, over TCP.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use super::handshake::{self, Answer, Hello, REFUSAL, Request, Tag};
use super::meeting::Meeting;
use super::token::TOKEN;
use crate::error::{Error, ErrorKind, Result, invalid};
use crate::id::UniqueId;
use crate::sync::poll;

/// For one try, so that an address that drops packets does not use up the whole timeout.
const PATIENCE: Duration = Duration::from_secs(5);
/// Among several ports the first tries are shorter, so that a silent program on one costs little.
const FIRST_PATIENCE: Duration = Duration::from_millis(200);
const PAUSE: Duration = Duration::from_millis(50);

/// A connection whose request may not be whole yet.
struct Caller {
    socket: TcpStream,
    since: Instant,
    hello: Hello,
    request: Request,
    heard: usize,
}

impl Caller {
    fn greet(mut socket: TcpStream, tag: &Tag) -> io::Result<Self> {
        let hello = handshake::hello(tag)?;
        socket.set_nonblocking(true)?;
        socket.write_all(&hello)?;
        Ok(Self {
            socket,
            since: Instant::now(),
            hello,
            request: [0; size_of::<Request>()],
            heard: 0,
        })
    }

    /// Whether the request is whole. It does not block, so a silent caller holds nobody up.
    fn hear(&mut self) -> io::Result<bool> {
        match self.socket.read(&mut self.request[self.heard..]) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(count) => self.heard += count,
            // Silent callers would otherwise use up the process's files.
            Err(cause)
                if cause.kind() == io::ErrorKind::WouldBlock && self.since.elapsed() < PATIENCE => {
            }
            Err(cause) => return Err(cause),
        }
        Ok(self.heard == self.request.len())
    }
}

impl Meeting {
    pub(super) fn hand_out(&self, id: &UniqueId, timeout: Duration) -> Result<()> {
        let (token, listener, size) = (self.token()?, self.listen()?, self.size);
        let (mut callers, mut served, mut has_refused) = (Vec::new(), BTreeSet::from([0]), false);
        poll(|waited| {
            let sockets = listener.incoming().map_while(io::Result::ok);
            callers.extend(sockets.flat_map(|socket| Caller::greet(socket, &self.tag)));
            callers.retain_mut(|caller| match caller.hear() {
                Ok(true) => {
                    let accepted = handshake::answer(&token, &caller.hello, &caller.request, id);
                    has_refused |= accepted.is_none();
                    let (rank, answer) = accepted.unwrap_or((0, REFUSAL));
                    served.extend(caller.socket.write_all(&answer).map(|()| rank));
                    false
                }
                heard => heard.is_ok(),
            });
            let Some(missing) = (0..size).find(|rank| !served.contains(rank)) else {
                return Some(Ok(()));
            };
            (waited > timeout).then(|| {
                let mut message = format!(
                    "only {} of {size} ranks came to {self}, within {timeout:?}; \
                     the first that is missing is rank {missing}",
                    served.len()
                );
                if has_refused {
                    message += &format!(", and a caller lacked {}", self.token);
                }
                Err(Error::new(ErrorKind::Timeout, message))
            })
        })
    }

    /// Rank 0 may start later, and in a cluster even its name may appear later.
    pub(super) fn fetch(&self, rank: usize, timeout: Duration) -> Result<UniqueId> {
        let (token, start) = (self.token()?, Instant::now());
        loop {
            let patience = match self.port {
                Some(_) => PATIENCE,
                None => start.elapsed().clamp(FIRST_PATIENCE, PATIENCE),
            };
            let cause = match self.ask(&token, rank, patience.min(timeout)) {
                Ok(Some(id)) => return Ok(id),
                Ok(None) => {
                    return Err(invalid(format!(
                        "rank 0, at {self}, does not share {}; set {TOKEN} to one secret for every rank",
                        self.token
                    )));
                }
                Err(cause) => cause,
            };
            if start.elapsed() > timeout {
                let message = format!("rank 0 gave no id at {self}, within {timeout:?}");
                return Err(Error::from_source(ErrorKind::Timeout, cause).prefixed(message));
            }
            thread::sleep(PAUSE);
        }
    }

    /// Nothing if rank 0 has another token.
    fn ask(&self, token: &[u8], rank: usize, patience: Duration) -> io::Result<Option<UniqueId>> {
        let (mut socket, hello) = self.find(patience)?;
        // Rank 0 counts a rank once it has answered, so this wait is not cut short.
        socket.set_read_timeout(Some(PATIENCE))?;
        let request = handshake::request(token, &hello, rank)?;
        socket.write_all(&request)?;
        let mut answer = [0; size_of::<Answer>()];
        socket.read_exact(&mut answer)?;
        Ok(handshake::open(token, &hello, &request, &answer))
    }

    /// The error is that of the first port and address, where rank 0 usually is.
    fn find(&self, patience: Duration) -> io::Result<(TcpStream, Hello)> {
        let (addresses, mut first_cause) = (self.addresses()?, None);
        for port in self.ports() {
            for &address in &addresses {
                match self.call((address, port).into(), patience) {
                    Ok(found) => return Ok(found),
                    Err(cause) => first_cause = first_cause.or(Some(cause)),
                }
            }
        }
        Err(first_cause.unwrap_or_else(|| io::Error::other("the name has no address")))
    }
}
