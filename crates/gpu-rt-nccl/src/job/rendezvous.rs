//! The address at which rank 0 listens, and the other ranks connect.

use std::fmt;
use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use super::handshake::{Hello, Tag};
use super::token::Token;
use crate::error::{Result, io_error};

pub(super) const PORT: &str = "GPU_RT_NCCL_PORT";
/// The range of default ports. It is below the ports of PyTorch's launchers, and below Linux's
/// ephemeral ports.
const DEFAULT_PORTS: Range<u16> = 20_000..29_000;
/// How many further ports rank 0 tries if its default port is taken.
const SPARE_PORTS: u16 = 3;
/// How long rank 0 waits for a hello from whatever holds a taken port. Most other servers send
/// nothing.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

/// What the ranks of a job need in order to find and authenticate each other.
#[derive(Clone, Debug)]
pub(super) struct Rendezvous {
    pub(super) host: String,
    /// The port from `GPU_RT_NCCL_PORT`, if that is set.
    pub(super) port: Option<u16>,
    pub(super) size: usize,
    pub(super) tag: Tag,
    pub(super) token: Token,
}

impl Rendezvous {
    /// Returns the ports to try. The default ones are derived from the tag, so jobs that share a
    /// machine seldom collide.
    pub(super) fn ports(&self) -> RangeInclusive<u16> {
        let choices = DEFAULT_PORTS.end - DEFAULT_PORTS.start - SPARE_PORTS;
        let first = DEFAULT_PORTS.start + u16::from_le_bytes([self.tag[0], self.tag[1]]) % choices;
        self.port
            .map_or(first..=first + SPARE_PORTS, |port| port..=port)
    }

    /// Reads the token. If that fails, a job on loopback uses an empty one, so that it works in a
    /// container with no home folder.
    pub(super) fn token(&self) -> Result<Vec<u8>> {
        let is_loopback = self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        match self.token.read() {
            Err(_) if is_loopback => Ok(Vec::new()),
            token => token,
        }
    }

    pub(super) fn addresses(&self) -> io::Result<Vec<IpAddr>> {
        let found = (&*self.host, 0).to_socket_addrs()?;
        Ok(found.map(|address| address.ip()).collect())
    }

    /// Returns the address on which rank 0 listens: the host if that is an IP address, and
    /// otherwise every interface. A host name can resolve to a different interface on each machine,
    /// and on the machine that it names it often resolves to loopback.
    fn listen_address(&self) -> io::Result<IpAddr> {
        Ok(match self.host.parse() {
            Ok(ip) => ip,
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

    /// Listens on the first free port of [`ports`](Self::ports), without blocking.
    fn bind(&self) -> io::Result<TcpListener> {
        let address = self.listen_address()?;
        for port in self.ports() {
            match TcpListener::bind((address, port)) {
                Ok(listener) => return listener.set_nonblocking(true).map(|()| listener),
                Err(cause) if cause.kind() != io::ErrorKind::AddrInUse => return Err(cause),
                // Do not move to a later port if a job with the same tag has this one. This job's
                // ranks would connect to that job first.
                Err(_)
                    if self.port.is_none()
                        && self.connect((address, port).into(), PROBE_TIMEOUT).is_ok() =>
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

    /// Connects to `address` and reads the hello. Fails unless the hello has this job's tag.
    pub(super) fn connect(
        &self,
        address: SocketAddr,
        timeout: Duration,
    ) -> io::Result<(TcpStream, Hello)> {
        let mut socket = TcpStream::connect_timeout(&address, timeout)?;
        socket.set_read_timeout(Some(timeout))?;
        let mut hello = [0; size_of::<Hello>()];
        match socket.read_exact(&mut hello) {
            Ok(()) if hello.starts_with(&self.tag) => Ok((socket, hello)),
            _ => Err(io::Error::other(format!(
                "another job or program listens at {address}"
            ))),
        }
    }
}

impl fmt::Display for Rendezvous {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ports().into_inner() {
            (first, last) if first == last => write!(f, "{}, port {first}", self.host),
            (first, last) => write!(f, "{}, ports {first} to {last}", self.host),
        }
    }
}
