//! How vendors name their library files.

use crate::Version;

/// The pattern of a library's file names on one operating system.
#[derive(Clone, Copy, Debug)]
pub enum FileName {
    /// One name for every release: `libcuda.so.1`.
    Fixed(&'static str),
    /// Several names, best first, none of which tells the release: `hipblas.dll`.
    AnyOf(&'static [&'static str]),
    /// A base name, then dotted numbers that start with the major: `libcudart.so.12.9.79`.
    Dotted(&'static str),
    /// The major between a prefix and a suffix: `cudart64_12.dll`.
    Around(&'static str, &'static str),
    /// Two digits each of major and minor between a prefix and a suffix: `hiprtc0702.dll`.
    AroundWithMinor(&'static str, &'static str),
}

impl FileName {
    /// Returns the name to give the system's loader, or `None` if the major does not decide it.
    pub(crate) fn for_major(self, major: u32) -> Option<String> {
        match self {
            Self::Fixed(name) => Some(name.to_owned()),
            Self::Dotted(base) => Some(format!("{base}.{major}")),
            Self::Around(prefix, suffix) => Some(format!("{prefix}{major}{suffix}")),
            Self::AnyOf(_) | Self::AroundWithMinor(..) => None,
        }
    }

    /// Returns whether a file of this name is some release of the library.
    pub(crate) fn matches(self, name: &str) -> bool {
        match self {
            // `libcuda.so.1` is a link to a file like `libcuda.so.580.65`.
            // Plain `libcuda.so` is left out: SDKs give that name to a stub for the linker.
            Self::Fixed(fixed) => match fixed.strip_suffix(".1") {
                Some(base) => Self::Dotted(base).version_in(name).is_some(),
                None => name == fixed,
            },
            Self::AnyOf(names) => names.contains(&name),
            Self::Dotted(base) if name == base => true,
            _ => self.version_in(name).is_some(),
        }
    }

    /// Returns the version that a file name states. A missing minor counts as 0.
    pub(crate) fn version_in(self, name: &str) -> Option<Version> {
        let between = |prefix, suffix| name.strip_prefix(prefix)?.strip_suffix(suffix);
        match self {
            Self::Fixed(_) | Self::AnyOf(_) => None,
            Self::Dotted(base) => dotted_version(base, name),
            Self::Around(prefix, suffix) => parse(between(prefix, suffix)?, "0"),
            Self::AroundWithMinor(prefix, suffix) => {
                let (major, minor) = between(prefix, suffix)?.split_at_checked(2)?;
                parse(major, minor)
            }
        }
    }
}

pub(crate) fn dotted_version(base: &str, name: &str) -> Option<Version> {
    let mut numbers = name.strip_prefix(base)?.strip_prefix('.')?.split('.');
    parse(numbers.next()?, numbers.next().unwrap_or("0"))
}

fn parse(major: &str, minor: &str) -> Option<Version> {
    Some(Version {
        major: major.parse().ok()?,
        minor: minor.parse().ok()?,
    })
}

#[cfg(test)]
mod tests {
    use super::FileName::{Around, AroundWithMinor, Dotted, Fixed};

    #[test]
    fn names_state_their_versions() {
        for (pattern, name, version) in [
            (Dotted("libhiprtc.so"), "libhiprtc.so.7", "7.0"),
            (
                Dotted("libhiprtc.so"),
                "libhiprtc.so.6.3.42134-9a63ab0",
                "6.3",
            ),
            (Around("nvrtc64_", "0_0.dll"), "nvrtc64_130_0.dll", "13.0"),
            (AroundWithMinor("hiprtc", ".dll"), "hiprtc0715.dll", "7.15"),
        ] {
            assert_eq!(pattern.version_in(name).unwrap().to_string(), version);
        }
    }

    #[test]
    fn neighbours_with_similar_names_do_not_match() {
        for (pattern, name) in [
            (Dotted("libnvrtc.so"), "libnvrtc.alt.so.12"),
            (Dotted("libnvrtc.so"), "libnvrtc-builtins.so.12.9"),
            (Dotted("libnvrtc.so"), "libnvrtc.so.12.bak"),
            (Fixed("libcuda.so.1"), "libcudart.so.12"),
            (Fixed("libcuda.so.1"), "libcuda.so"),
            (AroundWithMinor("hiprtc", ".dll"), "hiprtc-builtins0715.dll"),
        ] {
            assert!(!pattern.matches(name), "{name}");
        }
    }
}
