//! MessagePack records that describe kernels and variables.
//!
//! Cache entries and precompiled files both use them. Every later release must read precompiled
//! files, so no key or string here may change.

use rmpv::Value;

use super::signature::{Class, Number, Passing, Signature, Type};
use super::{KernelInfo, VariableTypes};

const PASSINGS: [(Passing, &str); 3] = [
    (Passing::Value, "value"),
    (Passing::ConstPointer, "const"),
    (Passing::MutPointer, "mut"),
];
const CLASSES: [(Class, &str); 7] = [
    (Class::Unknown, "unknown"),
    (Class::Bool, "bool"),
    (Class::Signed, "signed"),
    (Class::Unsigned, "unsigned"),
    (Class::Float, "float"),
    (Class::Char, "char"),
    (Class::Opaque, "opaque"),
];

/// Builds a map, without the keys whose value is nil.
pub(crate) fn map<const N: usize>(pairs: [(&str, Value); N]) -> Value {
    let present = pairs.into_iter().filter(|(_, value)| !value.is_nil());
    Value::Map(present.map(|(key, value)| (key.into(), value)).collect())
}

pub(crate) fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

pub(crate) fn number<T: TryFrom<u64>>(value: &Value) -> Option<T> {
    value.as_u64()?.try_into().ok()
}

pub(crate) fn list<T>(value: &Value, read: impl Fn(&Value) -> Option<T>) -> Option<Vec<T>> {
    value.as_array()?.iter().map(read).collect()
}

/// Reads a value that may be absent. Returns `Some(None)` if it is absent, and `None` if it is
/// malformed.
pub(crate) fn optional<T>(value: &Value, read: impl Fn(&Value) -> Option<T>) -> Option<Option<T>> {
    match value {
        Value::Nil => Some(None),
        _ => read(value).map(Some),
    }
}

fn word_for<T: PartialEq>(words: &[(T, &str)], meaning: T) -> Value {
    let found = words.iter().find(|(known, _)| *known == meaning);
    found.map_or(Value::Nil, |&(_, word)| word.into())
}

fn meaning_of<T: Copy>(words: &[(T, &str)], word: &Value) -> Option<T> {
    let found = words.iter().find(|(_, known)| word.as_str() == Some(known));
    found.map(|&(meaning, _)| meaning)
}

pub(crate) fn of_kernel(kernel: &KernelInfo) -> Value {
    let of_type = |parameter: &Type| {
        Value::Array(vec![
            word_for(&PASSINGS, parameter.passing),
            word_for(&CLASSES, parameter.class),
            parameter.size.into(),
        ])
    };
    let of_signature = |signature: &Signature| {
        let types = || signature.parameters.iter();
        let of_number = |ty: &Type| ty.number.map_or(Value::Nil, |n| n.to_string().into());
        map([
            ("spelling", signature.spelling[..].into()),
            ("types", types().map(of_type).collect()),
            ("numbers", types().map(of_number).collect()),
            ("alignments", types().map(|ty| ty.alignment).collect()),
        ])
    };
    let signature = kernel.signature.as_ref().map_or(Value::Nil, of_signature);
    let of_number = |number: Option<u32>| number.map_or(Value::Nil, Value::from);
    map([
        ("symbol", kernel.symbol[..].into()),
        ("names", kernel.names.iter().map(String::as_str).collect()),
        ("signature", signature),
        ("max_threads", of_number(kernel.max_threads)),
        ("shared_bytes", of_number(kernel.shared_bytes)),
    ])
}

pub(crate) fn read_kernel(record: &Value) -> Option<KernelInfo> {
    let read_type = |fields: &Value| {
        Some(Type::new(
            meaning_of(&PASSINGS, &fields[0])?,
            meaning_of(&CLASSES, &fields[1])?,
            number(&fields[2])?,
        ))
    };
    let read_signature = |signature: &Value| {
        let mut parameters = list(&signature["types"], read_type)?;
        for (index, ty) in parameters.iter_mut().enumerate() {
            ty.number = signature["numbers"][index].as_str().and_then(Number::named);
            ty.alignment = optional(&signature["alignments"][index], number)?.unwrap_or(1);
            ty.alignment.is_power_of_two().then_some(())?;
        }
        Some(Signature {
            spelling: text(&signature["spelling"])?,
            parameters,
        })
    };
    Some(KernelInfo {
        symbol: text(&record["symbol"])?,
        names: list(&record["names"], text).filter(|names| !names.is_empty())?,
        signature: optional(&record["signature"], read_signature)?,
        max_threads: optional(&record["max_threads"], number)?,
        shared_bytes: optional(&record["shared_bytes"], number)?,
    })
}

pub(crate) fn of_variables(types: &VariableTypes) -> Value {
    let pair = |(symbol, &(number, size)): (&String, &(Number, usize))| {
        let element = vec![number.to_string().into(), size.into()];
        (symbol[..].into(), Value::Array(element))
    };
    Value::Map(types.iter().map(pair).collect())
}

/// Reads the variables' types. A variable whose number type only a later release knows is left out.
pub(crate) fn read_variables(record: &Value) -> VariableTypes {
    let read = |(symbol, element): &(Value, Value)| {
        let made_of = Number::named(element[0].as_str()?)?;
        Some((text(symbol)?, (made_of, number(&element[1])?)))
    };
    (record.as_map().into_iter().flatten().filter_map(read)).collect()
}
