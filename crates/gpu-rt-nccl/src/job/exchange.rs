//! Sending the id from rank 0 to the other ranks, over TCP.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use super::handshake::{self, Answer, Hello, REFUSAL, Request, Tag};
use super::rendezvous::Rendezvous;
use super::token::TOKEN;
use crate::error::{Error, ErrorKind, Result, invalid};
use crate::id::UniqueId;
use crate::sync::poll;

/// The timeout of one attempt, so that an address that drops packets does not use up the job's
/// timeout.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(5);
/// The timeout of the first attempts when there are several ports to try. It is short, so that a
/// silent program on one port costs little.
const FIRST_ATTEMPT_TIMEOUT: Duration = Duration::from_millis(200);
const RETRY_DELAY: Duration = Duration::from_millis(50);

/// Rank 0's end of a connection whose request may still be incomplete.
struct Client {
    socket: TcpStream,
    since: Instant,
    hello: Hello,
    request: Request,
    received: usize,
}

impl Client {
    /// Sends rank 0's hello on a new connection, and makes the connection non-blocking.
    fn greet(mut socket: TcpStream, tag: &Tag) -> io::Result<Self> {
        let hello = handshake::hello(tag)?;
        socket.set_nonblocking(true)?;
        socket.write_all(&hello)?;
        Ok(Self {
            socket,
            since: Instant::now(),
            hello,
            request: [0; size_of::<Request>()],
            received: 0,
        })
    }

    /// Reads what has arrived, and returns whether the request is complete. This does not block, so
    /// a silent client delays no other.
    fn read_request(&mut self) -> io::Result<bool> {
        match self.socket.read(&mut self.request[self.received..]) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(count) => self.received += count,
            // Silent clients time out, or they would use up the process's file descriptors.
            Err(cause)
                if cause.kind() == io::ErrorKind::WouldBlock
                    && self.since.elapsed() < ATTEMPT_TIMEOUT => {}
            Err(cause) => return Err(cause),
        }
        Ok(self.received == self.request.len())
    }
}

impl Rendezvous {
    /// Runs on rank 0, and sends `id` to each rank that asks, until all ranks have it.
    pub(super) fn serve_id(&self, id: &UniqueId, timeout: Duration) -> Result<()> {
        let (token, listener, size) = (self.token()?, self.listen()?, self.size);
        let (mut clients, mut served, mut has_refused) = (Vec::new(), BTreeSet::from([0]), false);
        poll(|waited| {
            let sockets = listener.incoming().map_while(io::Result::ok);
            clients.extend(sockets.flat_map(|socket| Client::greet(socket, &self.tag)));
            clients.retain_mut(|client| match client.read_request() {
                Ok(true) => {
                    let accepted = handshake::answer(&token, &client.hello, &client.request, id);
                    has_refused |= accepted.is_none();
                    let (rank, answer) = accepted.unwrap_or((0, REFUSAL));
                    served.extend(client.socket.write_all(&answer).map(|()| rank));
                    false
                }
                received => received.is_ok(),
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

    /// Gets the id from rank 0. This retries until the timeout, since rank 0 may start later, and
    /// in a cluster its host name may not resolve at first.
    pub(super) fn fetch_id(&self, rank: usize, timeout: Duration) -> Result<UniqueId> {
        let (token, start) = (self.token()?, Instant::now());
        loop {
            let limit = match self.port {
                Some(_) => ATTEMPT_TIMEOUT,
                None => start
                    .elapsed()
                    .clamp(FIRST_ATTEMPT_TIMEOUT, ATTEMPT_TIMEOUT),
            };
            let cause = match self.try_fetch_id(&token, rank, limit.min(timeout)) {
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
            thread::sleep(RETRY_DELAY);
        }
    }

    /// Makes one attempt to get the id. Returns `None` if rank 0 has a different token.
    fn try_fetch_id(
        &self,
        token: &[u8],
        rank: usize,
        limit: Duration,
    ) -> io::Result<Option<UniqueId>> {
        let (mut socket, hello) = self.connect_to_rank_0(limit)?;
        // Wait for the full `ATTEMPT_TIMEOUT`, even if `limit` is shorter. Rank 0 counts this rank
        // as served once it has sent the answer, and may not be listening for a retry.
        socket.set_read_timeout(Some(ATTEMPT_TIMEOUT))?;
        let request = handshake::request(token, &hello, rank)?;
        socket.write_all(&request)?;
        let mut answer = [0; size_of::<Answer>()];
        socket.read_exact(&mut answer)?;
        Ok(handshake::read_answer(token, &hello, &request, &answer))
    }

    /// Connects to rank 0, trying each port and address. On failure, returns the error of the first
    /// attempt, since rank 0 usually has the first port.
    fn connect_to_rank_0(&self, limit: Duration) -> io::Result<(TcpStream, Hello)> {
        let (addresses, mut first_cause) = (self.addresses()?, None);
        for port in self.ports() {
            for &address in &addresses {
                match self.connect((address, port).into(), limit) {
                    Ok(found) => return Ok(found),
                    Err(cause) => first_cause = first_cause.or(Some(cause)),
                }
            }
        }
        Err(first_cause.unwrap_or_else(|| io::Error::other("the name has no address")))
    }
}
