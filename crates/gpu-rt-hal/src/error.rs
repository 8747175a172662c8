//! The one error type of the safe API.

use std::fmt;

/// The result of a call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of failure an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// There is no such device on this machine.
    NoDevice,
    /// A device is there, but a library, driver or compiler that it needs is missing or broken.
    Unavailable,
    /// The backend, or the installed version of its library, cannot do this.
    Unsupported,
    /// A length, range, shape, name or setting is wrong.
    InvalidArgument,
    /// Memory, a kernel, a graph or an event belongs to a device that this one cannot reach.
    WrongDevice,
    /// There is not enough memory, even after releasing the caches. The device still works.
    OutOfMemory,
    /// The source did not compile. The message holds the compiler's log.
    Compile,
    /// A prebuilt module is truncated, damaged, or built for another device.
    InvalidImage,
    /// The module has no kernel of that name.
    KernelNotFound,
    /// The module has no variable of that name.
    VariableNotFound,
    /// The Rust signature or the arguments differ from the kernel's parameters.
    SignatureMismatch,
    /// The host holds a guard on memory that the work would touch.
    HostAccess,
    /// The call cannot be part of a graph, or the capture failed.
    Capture,
    /// The call is not allowed here: in a forked child, or inside foreign work or a callback.
    NotAllowed,
    /// A callback panicked. The next wait for its stream says so, as does each read of memory that it
    /// was to write, or that was computed from that. The stream still works.
    Callback,
    /// The memory was to be written by work that failed, such as an aborted
    /// collective, or was computed from such memory. A copy or a fill makes it good again.
    FailedWork,
    /// A kernel faulted. Every later call on the device fails the same way.
    DeviceLost,
    /// A file could not be read or written, or a thread could not be started.
    Io,
    /// Any other failure of the vendor's library; see [`Error::vendor_code`].
    Vendor,
}

/// A failure: its kind, the operation, the values at fault and the vendor's own code.
pub struct Error(Box<Details>);

impl Clone for Error {
    #[cold]
    #[inline(never)]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    operation: &'static str,
    message: String,
    vendor_code: Option<i64>,
}

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            operation: "",
            message: message.into(),
            vendor_code: None,
        }))
    }

    #[cold]
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    #[cold]
    pub fn io(what: impl fmt::Display, cause: std::io::Error) -> Self {
        Self::new(ErrorKind::Io, format!("cannot {what}: {cause}"))
    }

    pub fn with_vendor_code(mut self, code: i64) -> Self {
        self.0.vendor_code = Some(code);
        self
    }

    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Puts what the caller knows in front of the cause.
    pub fn prefixed(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The call that failed, such as `"Stream::launch"`.
    pub fn operation(&self) -> &str {
        self.0.operation
    }

    /// The status that the vendor's library returned, if it was the one to fail.
    ///
    /// The numbers differ between vendors; the message holds the status's name.
    pub fn vendor_code(&self) -> Option<i64> {
        self.0.vendor_code
    }
}

/// Runs the body of a public call, and names that call in its error.
#[inline]
pub fn during<T>(operation: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    body().map_err(|mut error| {
        error.0.operation = operation;
        error
    })
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.operation.is_empty() {
            write!(f, "{}: ", self.0.operation)?;
        }
        f.write_str(&self.0.message)
    }
}

// `unwrap` and `main` print this form, so a compiler's log must keep its line breaks.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} [{:?}]", self.0.kind)
    }
}

impl std::error::Error for Error {}

/// The failure of a call that takes a value, with that value. `?` turns it into its [`Error`].
pub struct Rejected<T> {
    pub error: Error,
    pub value: T,
}

impl<T> Rejected<T> {
    /// What went wrong.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// The value, as it was.
    pub fn into_inner(self) -> T {
        self.value
    }
}

impl<T> From<Rejected<T>> for Error {
    fn from(rejected: Rejected<T>) -> Self {
        rejected.error
    }
}

impl<T> fmt::Display for Rejected<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl<T> fmt::Debug for Rejected<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.error, f)
    }
}

impl<T> std::error::Error for Rejected<T> {}
