//! Translates Rust types to C, so that clang can compare them with the types in the headers.

use syn::{GenericArgument, PathArguments, PointerMutability, ReturnType, Type};

use super::declarations::Declarations;
use crate::bindings::text_of;

pub const C_ABI: &str = r#"extern "C""#;

/// The Rust and C names of each primitive type.
pub const PRIMITIVES: &[(&str, &str)] = &[
    ("bool", "_Bool"),
    ("c_char", "char"),
    ("c_int", "int"),
    ("c_long", "long"),
    ("c_longlong", "long long"),
    ("c_schar", "signed char"),
    ("c_short", "short"),
    ("c_uchar", "unsigned char"),
    ("c_uint", "unsigned"),
    ("c_ulong", "unsigned long"),
    ("c_ulonglong", "unsigned long long"),
    ("c_ushort", "unsigned short"),
    ("c_void", "void"),
    ("f32", "float"),
    ("f64", "double"),
    ("i16", "int16_t"),
    ("i32", "int32_t"),
    ("i64", "int64_t"),
    ("i8", "int8_t"),
    ("isize", "intptr_t"),
    ("isize", "ptrdiff_t"),
    ("u16", "uint16_t"),
    ("u32", "uint32_t"),
    ("u64", "uint64_t"),
    ("u8", "uint8_t"),
    ("usize", "size_t"),
    ("usize", "uintptr_t"),
];

/// Returns a Rust type written in C, or `None` if C has no such type. `__typeof__` lets each part
/// nest without C's declarator syntax.
pub fn in_c(of: &Type, c: &Declarations) -> Option<String> {
    Some(match of {
        Type::Ptr(pointer) => match pointer.mutability {
            PointerMutability::Const(_) => {
                format!("__typeof__({}) const *", in_c(&pointer.elem, c)?)
            }
            PointerMutability::Mut(_) => format!("__typeof__({}) *", in_c(&pointer.elem, c)?),
        },
        Type::Array(array) => {
            let length = text_of(&array.len).replace("usize", "");
            format!("__typeof__({}) [{length}]", in_c(&array.elem, c)?)
        }
        Type::FnPtr(pointer) if text_of(&pointer.abi) == C_ABI => {
            let parameters = pointer.inputs.iter().map(|input| &input.ty);
            let function = function_in_c(parameters, &pointer.output, c)?;
            format!("__typeof__({function}) *")
        }
        Type::Path(path) => {
            let last = path.path.segments.last()?;
            if let PathArguments::AngleBracketed(arguments) = &last.arguments {
                return match arguments.args.first()? {
                    GenericArgument::Type(pointer @ Type::FnPtr(_)) if last.ident == "Option" => {
                        in_c(pointer, c)
                    }
                    _ => None,
                };
            }
            match PRIMITIVES.iter().find(|(rust, _)| last.ident == rust) {
                Some((_, name)) => (*name).to_owned(),
                None => c.spelling(&last.ident.to_string())?,
            }
        }
        _ => return None,
    })
}

pub fn function_in_c<'a>(
    parameters: impl Iterator<Item = &'a Type>,
    output: &ReturnType,
    c: &Declarations,
) -> Option<String> {
    let mut list = Vec::new();
    for parameter in parameters {
        // An array parameter never matches: C passes a pointer, and Rust passes the elements.
        if matches!(parameter, Type::Array(_)) {
            return None;
        }
        list.push(in_c(parameter, c)?);
    }
    if list.is_empty() {
        list.push("void".into());
    }
    let returned = match output {
        ReturnType::Default => "void".into(),
        ReturnType::Type(_, returned) => in_c(returned, c)?,
    };
    Some(format!("__typeof__({returned}) ({})", list.join(", ")))
}
