//! An entry's bytes: a SHA-256 of its key and body, then the body in MessagePack.

use rmpv::Value;
use sha2::{Digest, Sha256};

use super::Hash;
use crate::source::signature::Signature;
use crate::source::{Compiled, KernelInfo};

fn checksum(key: &Hash, body: &[u8]) -> Hash {
    Sha256::new()
        .chain_update(key)
        .chain_update(body)
        .finalize()
        .into()
}

pub(super) fn decode(key: &Hash, entry: &[u8]) -> Option<Compiled> {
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

pub(super) fn encode(key: &Hash, compiled: &Compiled) -> Option<Vec<u8>> {
    let fields = vec![
        Value::from(&compiled.image[..]),
        Value::from(&compiled.log[..]),
        compiled.kernels.iter().map(encode_kernel).collect(),
        Value::from(compiled.has_variables),
    ];
    let mut body = Vec::new();
    rmpv::encode::write_value(&mut body, &Value::Array(fields)).ok()?;
    Some([&checksum(key, &body)[..], &body].concat())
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
