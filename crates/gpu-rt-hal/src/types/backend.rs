//! The names of the backends.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};

/// One of the backends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BackendKind {
    /// NVIDIA GPUs, through CUDA 12 or 13.
    Cuda,
    /// AMD GPUs, through ROCm 6 or 7.
    Hip,
    /// The host's processor.
    Cpu,
}

impl BackendKind {
    /// Every backend, in the order in which `Device::any` tries them.
    pub const ALL: &'static [Self] = &[Self::Cuda, Self::Hip, Self::Cpu];

    /// Returns the backend's name in a device's address: `cuda`, `hip` or `cpu`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Hip => "hip",
            Self::Cpu => "cpu",
        }
    }
}

impl fmt::Display for BackendKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for BackendKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = Self::ALL.iter().copied();
        let mut matching = known.filter(|kind| kind.name().eq_ignore_ascii_case(name));
        matching.next().ok_or_else(|| {
            Error::invalid(format!(
                "there is no backend called {name:?}; use cuda, hip or cpu"
            ))
        })
    }
}
