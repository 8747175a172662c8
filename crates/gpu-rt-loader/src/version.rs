//! Library versions, and how to ask a library for its own.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;
use std::{fmt, mem};

use crate::{library, os};

/// A library's version. It orders by major, then minor, and displays as `12.9`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// Releases with different majors have different ABIs.
    pub major: u32,
    /// Later minors add functions.
    pub minor: u32,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// How to get a library's version. A function that is called must need no driver and no device.
#[derive(Clone, Copy, Debug)]
pub enum VersionQuery {
    /// `int f(int *version)`, where `version = major * per_major + minor * per_minor + patch`.
    Packed {
        /// The weight of the major.
        per_major: u32,
        /// The weight of the minor.
        per_minor: u32,
    },
    /// `int f(int *major, int *minor)`.
    Pair,
    /// `int f(int property, int *value)`, where property 0 is the major and 1 is the minor.
    Property,
    /// Read the file's name, because the function needs a driver or does not give the release.
    FileName,
    /// Read the file's name. If it has no version, take the first of these majors whose symbol the
    /// library exports.
    FileNameOrExport(&'static [(u32, &'static str)]),
    /// Take the version of the runtime that the library was linked to.
    Runtime {
        /// The runtime's version function.
        symbol: &'static str,
        /// How to call that function.
        query: &'static Self,
        /// The runtime's file on Windows, where a library's handle does not lead to the symbols of
        /// its dependencies.
        dll: &'static str,
    },
}

impl VersionQuery {
    /// Returns the version, or what is wrong with the function's answer.
    ///
    /// # Safety
    ///
    /// `function` must have the signature that this variant describes. So must the runtime's
    /// function, if the variant names one. `lookup` finds a symbol of the library.
    pub(crate) unsafe fn ask(
        self,
        function: NonNull<c_void>,
        named: Option<Version>,
        lookup: &dyn Fn(&str) -> Option<NonNull<c_void>>,
    ) -> Result<Version, String> {
        type One = unsafe extern "C" fn(*mut c_int) -> c_int;
        type Two = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
        type Property = unsafe extern "C" fn(c_int, *mut c_int) -> c_int;
        let unnamed = || "does not tell the release, and nor does the file name".to_owned();
        let (mut first, mut second) = (0, 0);
        let status = match self {
            // SAFETY: for `Packed` the caller guarantees the signature `One`, and `first` is live.
            Self::Packed { .. } => unsafe {
                mem::transmute::<NonNull<c_void>, One>(function)(&mut first)
            },
            // SAFETY: for `Pair` the caller guarantees the signature `Two`, and both locals are live.
            Self::Pair => unsafe {
                mem::transmute::<NonNull<c_void>, Two>(function)(&mut first, &mut second)
            },
            // SAFETY: for `Property` the caller guarantees that signature, and both locals are live.
            Self::Property => unsafe {
                let property = mem::transmute::<NonNull<c_void>, Property>(function);
                match property(0, &mut first) {
                    0 => property(1, &mut second),
                    status => status,
                }
            },
            Self::FileName => return named.ok_or_else(unnamed),
            Self::FileNameOrExport(marks) => {
                let mark = marks.iter().find(|(_, symbol)| lookup(symbol).is_some());
                let marked = mark.map(|&(major, _)| Version { major, minor: 0 });
                return named.or(marked).ok_or_else(unnamed);
            }
            Self::Runtime { symbol, query, dll } => {
                let runtime = cfg!(windows).then(|| os::already_loaded(dll)).flatten();
                let function =
                    lookup(symbol).or_else(|| library::address(runtime.as_ref()?, symbol));
                let function =
                    function.ok_or(format!("is in a library that leads to no {symbol}"))?;
                // SAFETY: the caller guarantees that the runtime's function suits `query`.
                return unsafe { query.ask(function, None, lookup) };
            }
        };
        if status != 0 {
            return Err(format!("returned {status}, so this may be a stub"));
        }
        let (Ok(first @ 1..), Ok(second)) = (u32::try_from(first), u32::try_from(second)) else {
            return Err("gave no version, so this may be a stub".into());
        };
        Ok(match self {
            Self::Packed {
                per_major,
                per_minor,
            } => Version {
                major: first / per_major,
                minor: first % per_major / per_minor,
            },
            _ => Version {
                major: first,
                minor: second,
            },
        })
    }
}
