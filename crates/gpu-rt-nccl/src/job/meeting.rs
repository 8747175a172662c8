//! Where a job's ranks meet.

use std::fmt;
use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use super::handshake::{Hello, Tag};
use super::token::Token;
use crate::error::{Result, io_error};

pub(super) const PORT: &str = "GPU_RT_NCCL_PORT";
/// Below the ports that PyTorch's launchers use, and those that Linux gives to outgoing connections.
const DEFAULT_PORTS: Range<u16> = 20_000..29_000;
/// Rank 0 passes over a default port that is taken.
const SPARE_PORTS: u16 = 3;
/// How long rank 0 waits to hear who has a port. Most other servers say nothing.
const PROBE: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub(super) struct Meeting {
    pub(super) host: String,
    /// The one that the user chose.
    pub(super) port: Option<u16>,
    pub(super) size: usize,
    pub(super) tag: Tag,
    pub(super) token: Token,
}

impl Meeting {
    /// By default they follow from the tag, so jobs that share a machine seldom want the same.
    pub(super) fn ports(&self) -> RangeInclusive<u16> {
        let choices = DEFAULT_PORTS.end - DEFAULT_PORTS.start - SPARE_PORTS;
        let first = DEFAULT_PORTS.start + u16::from_le_bytes([self.tag[0], self.tag[1]]) % choices;
        self.port
            .map_or(first..=first + SPARE_PORTS, |port| port..=port)
    }

    /// A job on loopback goes without a token if it has none, as in a container with no home.
    pub(super) fn token(&self) -> Result<Vec<u8>> {
        match self.token.read() {
            Err(_)
                if self
                    .host
                    .parse()
                    .is_ok_and(|host: IpAddr| host.is_loopback()) =>
            {
                Ok(Vec::new())
            }
            token => token,
        }
    }

    pub(super) fn addresses(&self) -> io::Result<Vec<IpAddr>> {
        let found = (&*self.host, 0).to_socket_addrs()?;
        Ok(found.map(|address| address.ip()).collect())
    }

    /// A name can lead to another interface on each machine, and often to loopback on its own. So
    /// only a number narrows where rank 0 listens.
    fn own_address(&self) -> io::Result<IpAddr> {
        Ok(match self.host.parse() {
            Ok(number) => number,
            _ if self.addresses()?.iter().any(IpAddr::is_ipv4) => Ipv4Addr::UNSPECIFIED.into(),
            _ => Ipv6Addr::UNSPECIFIED.into(),
        })
    }

    pub(super) fn listen(&self) -> Result<TcpListener> {
        self.bind().map_err(|cause| {
            let advice = match cause.kind() {
                io::ErrorKind::AddrNotAvailable => {
                    "if that address is forwarded to this machine, set MASTER_ADDR to 0.0.0.0 here"
                        .into()
                }
                _ => format!("{PORT} picks another"),
            };
            io_error(format!("listen at {self} ({advice})"), cause)
        })
    }

    fn bind(&self) -> io::Result<TcpListener> {
        let address = self.own_address()?;
        for port in self.ports() {
            match TcpListener::bind((address, port)) {
                Ok(listener) => return listener.set_nonblocking(true).map(|()| listener),
                Err(cause) if cause.kind() != io::ErrorKind::AddrInUse => return Err(cause),
                // On a later port, this job would lose its ranks to that one.
                Err(_)
                    if self.port.is_none() && self.call((address, port).into(), PROBE).is_ok() =>
                {
                    return Err(io::Error::other(
                        "a job of the same name and size is meeting there",
                    ));
                }
                Err(_) => {}
            }
        }
        Err(io::ErrorKind::AddrInUse.into())
    }

    /// Connects, if what listens there is rank 0 of this job.
    pub(super) fn call(
        &self,
        address: SocketAddr,
        patience: Duration,
    ) -> io::Result<(TcpStream, Hello)> {
        let mut socket = TcpStream::connect_timeout(&address, patience)?;
        socket.set_read_timeout(Some(patience))?;
        let mut hello = [0; size_of::<Hello>()];
        match socket.read_exact(&mut hello) {
            Ok(()) if hello.starts_with(&self.tag) => Ok((socket, hello)),
            _ => Err(io::Error::other(format!(
                "another job or program listens at {address}"
            ))),
        }
    }
}

impl fmt::Display for Meeting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ports().into_inner() {
            (first, last) if first == last => write!(f, "{}, port {first}", self.host),
            (first, last) => write!(f, "{}, ports {first} to {last}", self.host),
        }
    }
}
