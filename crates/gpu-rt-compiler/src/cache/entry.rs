//! The format of a cache entry: a SHA-256 of its key and body, then the body in MessagePack.

use rmpv::Value;
use sha2::{Digest, Sha256};

use super::folder::Hash;
use crate::{Compiled, record};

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
            .map(record::read_kernel)
            .collect::<Option<_>>()?,
        has_variables: body[3].as_bool()?,
        variable_types: record::read_variables(&body[5]),
        warp_size: record::number(&body[4])?,
    })
}

pub(super) fn encode(key: &Hash, compiled: &Compiled) -> Option<Vec<u8>> {
    let fields = vec![
        Value::from(&compiled.image[..]),
        Value::from(&compiled.log[..]),
        compiled.kernels.iter().map(record::of_kernel).collect(),
        Value::from(compiled.has_variables),
        Value::from(compiled.warp_size),
        record::of_variables(&compiled.variable_types),
    ];
    let mut body = Vec::new();
    rmpv::encode::write_value(&mut body, &Value::Array(fields)).ok()?;
    Some([&checksum(key, &body)[..], &body].concat())
}
