//! Target names such as `sm_90` and `gfx90a`, and which devices can run each target's code.

use gpu_rt_hal::{BackendKind, Error, Result};

/// How well a target suits a device that can run its code. Greater is better. The fields are
/// compared in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fit {
    is_machine_code: bool,
    /// The target's compute capability, or 0 for AMD.
    capability: u16,
    /// How specific the code is to the device. For NVIDIA it is 0 with no suffix, 1 for `f` and 2
    /// for `a`. For AMD it is the number of features that the target names.
    specificity: usize,
}

/// Returns the backend that a target belongs to, or an error if the name is not a target.
pub(crate) fn backend_of(target: &str) -> Result<BackendKind> {
    match target {
        "cpu" => Ok(BackendKind::Cpu),
        _ if NvidiaTarget::parse(target).is_some() => Ok(BackendKind::Cuda),
        _ if AmdTarget::parse(target).is_some() => Ok(BackendKind::Hip),
        // The hipRTC of ROCm 6.3 and 7.2 finds no device library for a generic target, even with
        // code object version 6.
        _ if target.starts_with("gfx") && target.contains("-generic") => {
            Err(Error::invalid(format!(
                "{target:?} is a generic target, which is not supported; name each GPU, such as gfx1100"
            )))
        }
        _ => Err(Error::invalid(format!(
            "{target:?} is not a target; write it like sm_90, compute_80, gfx90a, gfx942:xnack- or cpu"
        ))),
    }
}

/// Returns how well the target suits a GPU of this architecture, or `None` if the GPU cannot run
/// its code.
pub(crate) fn fit(target: &str, architecture: &str) -> Option<Fit> {
    match NvidiaTarget::parse(architecture) {
        Some(device) => NvidiaTarget::parse(target)?.fit(device.capability),
        None => AmdTarget::parse(target)?.fit(&AmdTarget::split(architecture)?),
    }
}

pub(super) struct NvidiaTarget {
    is_ptx: bool,
    /// The compute capability: ten times the major version, plus the minor.
    pub(super) capability: u16,
    scope: Scope,
}

/// Which GPUs can run an NVIDIA target's code, as its suffix says.
#[derive(Clone, Copy)]
enum Scope {
    /// No suffix: machine code also runs on later minor versions, and PTX on any later GPU.
    Portable,
    /// The suffix `f`: the code runs on one family of GPUs.
    Family,
    /// The suffix `a`: the code runs on exactly one architecture.
    Architecture,
}

impl NvidiaTarget {
    pub(super) fn parse(name: &str) -> Option<Self> {
        let (kind, version) = name.split_once('_')?;
        let (digits, scope) = match (version.strip_suffix('a'), version.strip_suffix('f')) {
            (Some(digits), _) => (digits, Scope::Architecture),
            (_, Some(digits)) => (digits, Scope::Family),
            _ => (version, Scope::Portable),
        };
        // `parse` alone would accept a leading zero or a plus sign.
        let is_canonical = digits.starts_with(|first| matches!(first, '1'..='9'));
        (is_canonical && matches!(kind, "sm" | "compute")).then_some(Self {
            is_ptx: kind == "compute",
            capability: digits.parse().ok()?,
            scope,
        })
    }

    fn fit(&self, device: u16) -> Option<Fit> {
        let runs = match self.scope {
            Scope::Architecture => self.capability == device,
            Scope::Portable if self.is_ptx => self.capability <= device,
            _ => self.capability <= device && self.capability / 10 == device / 10,
        };
        runs.then_some(Fit {
            is_machine_code: !self.is_ptx,
            capability: self.capability,
            specificity: self.scope as usize,
        })
    }
}

struct AmdTarget<'a> {
    /// The processor's name without `gfx`, such as `90a`.
    processor: &'a str,
    /// Settings such as `xnack-`. If the target omits a feature, its code runs with that feature on
    /// or off.
    features: Vec<&'a str>,
}

impl<'a> AmdTarget<'a> {
    /// Splits a name without validating it, as suits a name that a device reported.
    fn split(name: &'a str) -> Option<Self> {
        let mut parts = name.strip_prefix("gfx")?.split(':');
        Some(Self {
            processor: parts.next()?,
            features: parts.collect(),
        })
    }

    /// Splits and validates a name that came from a user or a file.
    fn parse(name: &'a str) -> Option<Self> {
        let is_word = |word: &str| {
            let is_valid = |byte: u8| byte.is_ascii_digit() || byte.is_ascii_lowercase();
            !word.is_empty() && word.bytes().all(is_valid)
        };
        let is_feature = |feature: &&str| feature.strip_suffix(['+', '-']).is_some_and(is_word);
        Self::split(name)
            .filter(|target| is_word(target.processor) && target.features.iter().all(is_feature))
    }

    fn fit(&self, device: &AmdTarget<'_>) -> Option<Fit> {
        let has_features = (self.features.iter()).all(|feature| device.features.contains(feature));
        (self.processor == device.processor && has_features).then_some(Fit {
            is_machine_code: true,
            capability: 0,
            specificity: self.features.len(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the targets that the device can run, best first.
    fn ranked(targets: &str, device: &str) -> String {
        let mut targets: Vec<&str> = targets.split(' ').collect();
        targets.retain(|target| fit(target, device).is_some());
        targets.sort_by_key(|target| std::cmp::Reverse(fit(target, device)));
        targets.join(" ")
    }

    #[test]
    fn nvidia_gpus_prefer_exact_code_then_the_same_major_version_then_ptx() {
        let targets = "cpu gfx90a compute_75 compute_90 compute_90a compute_100f sm_80 sm_86 sm_90 sm_90a sm_100a sm_100f";
        for (device, expected) in [
            ("sm_70", ""),
            ("sm_80", "sm_80 compute_75"),
            ("sm_89", "sm_86 sm_80 compute_75"),
            ("sm_90", "sm_90a sm_90 compute_90a compute_90 compute_75"),
            (
                "sm_100",
                "sm_100a sm_100f compute_100f compute_90 compute_75",
            ),
            ("sm_103", "sm_100f compute_100f compute_90 compute_75"),
            ("sm_120", "compute_90 compute_75"),
        ] {
            assert_eq!(ranked(targets, device), expected, "{device}");
        }
    }

    #[test]
    fn amd_gpus_take_their_processor_with_the_most_of_their_features() {
        let targets = "cpu sm_90 gfx1100 gfx90a gfx90a:xnack+ gfx90a:xnack- gfx90a:xnack-:sramecc+";
        for (device, expected) in [
            (
                "gfx90a:sramecc+:xnack-",
                "gfx90a:xnack-:sramecc+ gfx90a:xnack- gfx90a",
            ),
            ("gfx90a:sramecc-:xnack+", "gfx90a:xnack+ gfx90a"),
            ("gfx90a", "gfx90a"),
            ("gfx908:sramecc+:xnack-", ""),
            ("gfx1100", "gfx1100"),
            ("gfx1101", ""),
        ] {
            assert_eq!(ranked(targets, device), expected, "{device}");
        }
    }

    #[test]
    fn a_name_that_no_device_could_match_is_refused() {
        let names = "|sm_|sm90|sm_090|sm_+90|sm_90x|sm_90af|sm_99999|lto_90|SM_90|gfx|gfx90a:|gfx90a:xnack|gfx90A|gfx90a,gfx942|native|cpu:0|cuda";
        for name in names.split('|') {
            let message = backend_of(name).unwrap_err().to_string();
            assert!(message.starts_with(&format!("{name:?} is not a target")));
        }
    }
}
