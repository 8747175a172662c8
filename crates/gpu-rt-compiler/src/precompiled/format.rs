//! The format of a precompiled file, which `docs/command.md` describes. Every later release must be
//! able to read it.

use gpu_rt_hal::Result;
use gpu_rt_hal::image::invalid;
use rmpv::Value;
use sha2::{Digest, Sha256};

use crate::platform::Platform;
use crate::record::{self, list, map, number, optional, text};
use crate::target::backend_of;
use crate::{KernelInfo, VariableTypes};

/// The first bytes of a file. A tool that treats the file as text will damage the first byte or the
/// line ending, which is then noticed.
pub(crate) const MAGIC: &[u8; 8] = b"\x89GPURT\r\n";
const VERSION: u32 = 1;
const HEADER_BYTES: usize = 20;
const CHECKSUM_BYTES: usize = 32;
/// The deepest nesting that is read, so that a forged body cannot exhaust the stack. Version 1
/// needs less than half of it.
const MAX_DEPTH: usize = 64;

/// The code for one target in a precompiled file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    /// The target's name. It may be one that only a later release knows.
    pub target: String,
    /// The compiler's name and version.
    pub compiler: String,
    pub(crate) platform: Option<Platform>,
    /// The warp size that the kernels see. `None` means the hardware's.
    pub warp_size: Option<u32>,
    /// The kernels in the code.
    pub kernels: Vec<KernelInfo>,
    /// The types of the variables in the code.
    pub variable_types: VariableTypes,
    /// The image to load.
    pub code: Vec<u8>,
}

/// Returns whether the bytes start as a precompiled file does.
pub fn has_magic(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

pub(crate) fn encode(entries: &[Entry]) -> Result<Vec<u8>> {
    if let Some(entry) = entries
        .iter()
        .find(|e| u32::try_from(e.code.len()).is_err())
    {
        return Err(invalid(format!(
            "the code for {} is past 4 GiB",
            entry.target
        )));
    }
    let (contents, mut body) = (
        map([("targets", entries.iter().map(of_entry).collect())]),
        Vec::new(),
    );
    rmpv::encode::write_value(&mut body, &contents).map_err(invalid)?;
    Ok(seal(&body))
}

/// Puts the header before a body, and the checksum after it.
pub(crate) fn seal(body: &[u8]) -> Vec<u8> {
    let length = (body.len() as u64).to_le_bytes();
    let mut file = [MAGIC, &VERSION.to_le_bytes()[..], &length, body].concat();
    file.extend(Sha256::digest(&file));
    file
}

pub(crate) fn decode(file: &[u8]) -> Result<Vec<Entry>> {
    decode_body(unseal(file)?)
}

pub(crate) fn decode_body(mut body: &[u8]) -> Result<Vec<Entry>> {
    let contents = rmpv::decode::read_value_with_max_depth(&mut body, MAX_DEPTH).ok();
    (contents.filter(|_| body.is_empty()))
        .and_then(|contents| list(&contents["targets"], read_entry))
        .ok_or_else(|| invalid("the precompiled file's list of targets is malformed"))
}

/// Checks a file's header and checksum, and returns its body.
fn unseal(file: &[u8]) -> Result<&[u8]> {
    let rest = (file.strip_prefix(MAGIC)).ok_or_else(|| invalid("it is not a precompiled file"))?;
    let truncated = || invalid("the precompiled file is truncated");
    let (version, rest) = rest.split_first_chunk().ok_or_else(truncated)?;
    match u32::from_le_bytes(*version) {
        VERSION => {}
        0 => return Err(invalid("the precompiled file is damaged: its version is 0")),
        newer => {
            return Err(invalid(format!(
                "the precompiled file has format version {newer}, and gpu-rt {} reads up to {VERSION}; \
                 update gpu-rt, or compile the source again",
                env!("CARGO_PKG_VERSION")
            )));
        }
    }
    let (length, _) = rest.split_first_chunk().ok_or_else(truncated)?;
    let expected =
        u128::from(u64::from_le_bytes(*length)) + (HEADER_BYTES + CHECKSUM_BYTES) as u128;
    if expected != file.len() as u128 {
        return Err(invalid(format!(
            "the precompiled file is truncated or damaged: it has {} bytes, and should have {expected}",
            file.len()
        )));
    }
    let (covered, checksum) = file.split_at(file.len() - CHECKSUM_BYTES);
    (Sha256::digest(covered)[..] == *checksum)
        .then(|| &covered[HEADER_BYTES..])
        .ok_or_else(|| invalid("the precompiled file is damaged: its checksum is wrong"))
}

fn of_entry(entry: &Entry) -> Value {
    let of_platform = |platform: &Platform| {
        map([
            ("system", platform.system[..].into()),
            ("instruction_set", platform.instruction_set[..].into()),
            ("abi", platform.abi.into()),
            ("warp_size", platform.warp_size.into()),
        ])
    };
    let platform = entry.platform.as_ref().map_or(Value::Nil, of_platform);
    let kernels = entry.kernels.iter().map(record::of_kernel).collect();
    map([
        ("target", entry.target[..].into()),
        ("compiler", entry.compiler[..].into()),
        ("platform", platform),
        ("warp_size", entry.warp_size.map_or(Value::Nil, Value::from)),
        ("kernels", kernels),
        ("variables", record::of_variables(&entry.variable_types)),
        ("code", entry.code[..].into()),
    ])
}

fn read_entry(entry: &Value) -> Option<Entry> {
    let read_platform = |platform: &Value| {
        Some(Platform {
            system: text(&platform["system"])?,
            instruction_set: text(&platform["instruction_set"])?,
            abi: number(&platform["abi"])?,
            warp_size: number(&platform["warp_size"])?,
        })
    };
    let target = text(&entry["target"])?;
    // A later release's target may have fields of any shape.
    if backend_of(&target).is_err() {
        return Some(Entry {
            target,
            ..Entry::default()
        });
    }
    let platform = optional(&entry["platform"], read_platform)?;
    (target != "cpu" || platform.is_some()).then_some(Entry {
        target,
        compiler: text(&entry["compiler"])?,
        platform,
        warp_size: optional(&entry["warp_size"], number)?,
        kernels: list(&entry["kernels"], record::read_kernel)?,
        variable_types: record::read_variables(&entry["variables"]),
        code: entry["code"].as_slice()?.to_vec(),
    })
}
