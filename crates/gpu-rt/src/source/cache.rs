//! Compiled code on disk. The cache is disposable: whatever goes wrong with it is a miss.
//!
//! An entry is a SHA-256 of its key and body, then the body in MessagePack. Its file is named for
//! the key, and appears by renaming, so readers never see half of one.

use std::io::Write;
use std::path::{Path, PathBuf};

use rmpv::Value;
use sha2::{Digest, Sha256};

use super::signature::Signature;
use super::{Compiled, Compiler, Job, KernelInfo, dialect, includes, probe};
use crate::error::Result;

/// Part of every key. Raise it when an entry's meaning changes without the crate's version.
const FORMAT: u32 = 3;

type Hash = [u8; 32];

/// Compiles, or reads an earlier result. The flag tells whether it was read.
pub(crate) fn compile(compiler: &dyn Compiler, job: &Job) -> Result<(Compiled, bool)> {
    let Some((folder, key)) = folder().zip(key_of(compiler, job)) else {
        return Ok((dialect::compile(compiler, job)?, false));
    };
    let name: String = key.iter().map(|byte| format!("{byte:02x}")).collect();
    let path = folder.join(name);
    if let Some(compiled) = read(&path, &key) {
        return Ok((compiled, true));
    }
    let expected = compiler.identity();
    compiler.load()?;
    if compiler.identity() != expected {
        return compile(compiler, job);
    }
    let compiled = dialect::compile(compiler, job)?;
    // A signature may have been lost to a passing failure, and a header that was edited meanwhile
    // would be stored under its old contents.
    let is_whole = compiled
        .kernels
        .iter()
        .all(|kernel| kernel.signature.is_some());
    if is_whole && key_of(compiler, job) == Some(key) {
        let _ = write(&folder, &path, &key, &compiled);
    }
    Ok((compiled, false))
}

fn folder() -> Option<PathBuf> {
    let variable = |name| {
        std::env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let folder = variable("GPU_RT_CACHE_DIR").or_else(|| {
        let base = variable("XDG_CACHE_HOME").or_else(|| variable("LOCALAPPDATA"));
        Some(
            base.or_else(|| Some(variable("HOME")?.join(".cache")))?
                .join("gpu-rt"),
        )
    })?;
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder).ok()?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        // Entries are code that will run, so nobody else may be able to plant one.
        let metadata = folder.metadata().ok()?;
        // SAFETY: `geteuid` has no preconditions.
        if metadata.uid() != unsafe { libc::geteuid() } || metadata.mode() & 0o022 != 0 {
            return None;
        }
    }
    Some(folder)
}

/// None if the job's inputs cannot all be known.
fn key_of(compiler: &dyn Compiler, job: &Job) -> Option<Hash> {
    let includes = includes::find(job);
    // `Debug` quotes and escapes every string, so different inputs never read alike.
    let version = (
        FORMAT,
        env!("CARGO_PKG_VERSION"),
        probe::PRELUDE,
        dialect::digest(),
    );
    let inputs = (
        version,
        compiler.identity(),
        job,
        &includes.files,
        dialect::shadowing_files(job),
    );
    includes
        .is_complete
        .then(|| Sha256::digest(format!("{inputs:?}")).into())
}

fn checksum(key: &Hash, body: &[u8]) -> Hash {
    Sha256::new()
        .chain_update(key)
        .chain_update(body)
        .finalize()
        .into()
}

fn read(path: &Path, key: &Hash) -> Option<Compiled> {
    let entry = std::fs::read(path).ok()?;
    let (stored, mut body) = entry.split_first_chunk::<32>()?;
    if *stored != checksum(key, body) {
        return None;
    }
    let body = rmpv::decode::read_value(&mut body).ok()?;
    Some(Compiled {
        image: body[0].as_slice()?.to_vec(),
        log: body[1].as_str()?.to_owned(),
        kernels: body[2]
            .as_array()?
            .iter()
            .map(decode_kernel)
            .collect::<Option<_>>()?,
        has_variables: body[3].as_bool()?,
    })
}

fn write(folder: &Path, path: &Path, key: &Hash, compiled: &Compiled) -> std::io::Result<()> {
    let fields = vec![
        Value::from(&compiled.image[..]),
        Value::from(&compiled.log[..]),
        compiled.kernels.iter().map(encode_kernel).collect(),
        Value::from(compiled.has_variables),
    ];
    let mut body = Vec::new();
    rmpv::encode::write_value(&mut body, &Value::Array(fields))?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&checksum(key, &body))?;
    file.write_all(&body)?;
    file.persist(path)?;
    Ok(())
}

fn encode_kernel(kernel: &KernelInfo) -> Value {
    Value::Array(vec![
        Value::from(&kernel.symbol[..]),
        kernel.names.iter().map(String::as_str).collect(),
        kernel
            .signature
            .as_ref()
            .map_or(Value::Nil, |s| Value::from(&s.mangled[..])),
        kernel.max_threads.map_or(Value::Nil, Value::from),
        kernel.shared_bytes.map_or(Value::Nil, Value::from),
    ])
}

fn decode_kernel(fields: &Value) -> Option<KernelInfo> {
    let names = fields[1]
        .as_array()?
        .iter()
        .map(|name| Some(name.as_str()?.to_owned()));
    let number = |index: usize| fields[index].as_u64()?.try_into().ok();
    Some(KernelInfo {
        symbol: fields[0].as_str()?.to_owned(),
        names: names.collect::<Option<_>>()?,
        signature: fields[2]
            .as_str()
            .and_then(Signature::from_mangled)
            .map(|(_, s)| s),
        max_threads: number(3),
        shared_bytes: number(4),
    })
}
