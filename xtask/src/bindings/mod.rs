//! Parses one module of generated bindings, for `check-abi` to verify and for `regen` to report
//! changes.

mod functions;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use quote::ToTokens;
use regex::Regex;
use syn::{
    Attribute, Expr, Field, Fields, ImplItem, ImplItemFn, Item, ItemImpl, Type, UseTree,
    parse_quote,
};

use crate::libraries::Library;
pub use functions::Function;
use functions::{called_by, declared_by, strings_in};

/// The prefix of a field that stands for an anonymous C member. bindgen appends a number.
pub const ANONYMOUS_MEMBER: &str = "anonymous";

#[derive(Default)]
pub struct Bindings {
    /// Structs that the headers declare and never define.
    pub opaque: BTreeSet<String>,
    pub records: BTreeMap<String, Record>,
    /// Enums, and handles that wrap a plain value.
    pub newtypes: BTreeMap<String, Newtype>,
    pub typedefs: BTreeMap<String, Type>,
    pub constants: BTreeMap<String, (Type, Expr)>,
    /// The methods of the library's function table, then the `extern` declarations.
    pub functions: Vec<Function>,
    /// The exported symbol for each macro that renames a function. Given the macro's name, the
    /// function table's `has` looks up this symbol.
    pub aliases: BTreeMap<String, String>,
}

/// A struct or a union.
pub struct Record {
    pub is_union: bool,
    pub repr: String,
    /// The fields, except those that only pad, align or store bitfields.
    pub fields: Vec<(String, Type)>,
    pub bitfields: Vec<BitfieldAccessor>,
}

pub struct BitfieldAccessor {
    pub name: String,
    pub is_setter: bool,
    /// The field that stores the bits.
    pub storage: String,
    pub start: u64,
    pub width: u64,
}

pub struct Newtype {
    pub is_transparent: bool,
    pub inner: Type,
    pub values: Vec<(String, Expr)>,
}

impl Bindings {
    /// Parses the library's generated files. Of the crate's shared handle types, keeps those that
    /// this module imports.
    pub fn read(root: &Path, library: &Library) -> Result<Self> {
        let parse = |file: &str| -> Result<Vec<Item>> {
            let path = library.generated_folder().join(file);
            let text = fs::read_to_string(root.join(&path))
                .with_context(|| format!("cannot read {}", path.display()))?;
            let file = syn::parse_file(&text);
            Ok(file
                .with_context(|| format!("{} is not Rust", path.display()))?
                .items)
        };
        let own = |file| parse(&format!("{}/{file}", library.module));

        let mut bindings = Self::default();
        let types = own("types.rs")?;
        let imports = types.iter().filter(|item| matches!(item, Item::Use(_)));
        let imports: String = imports.map(text_of).collect();
        let imports: BTreeSet<_> = imports.split([' ', ',', '{', '}', ':', ';']).collect();
        for item in parse("handles.rs")? {
            if matches!(&item, Item::Struct(handle) if imports.contains(&*handle.ident.to_string()))
            {
                bindings.add_type(item);
            }
        }
        // bindgen puts an enum's values before the enum.
        let (impls, types): (Vec<_>, _) =
            (types.into_iter()).partition(|item| matches!(item, Item::Impl(_)));
        for item in types.into_iter().chain(impls) {
            bindings.add_type(item);
        }

        let lists = own("symbols.rs")?;
        let symbols = strings_in(&lists, "SYMBOLS");
        for [name, symbol] in strings_in(&lists, "ALIASES").as_chunks().0 {
            bindings.aliases.insert(name.clone(), symbol.clone());
        }
        for item in own("methods.rs")? {
            let Item::Impl(block) = item else { continue };
            for item in &block.items {
                if let ImplItem::Fn(method) = item {
                    let function = called_by(method, &symbols);
                    let name = &method.sig.ident;
                    let function = function.with_context(|| format!("{name} calls no symbol"))?;
                    bindings.functions.push(function);
                }
            }
        }
        if library.is_linkable {
            for item in own("externs.rs")? {
                let Item::ForeignMod(block) = item else {
                    continue;
                };
                for item in &block.items {
                    bindings.functions.push(declared_by(item, &block.abi)?);
                }
            }
        }
        Ok(bindings)
    }

    fn add_type(&mut self, item: Item) {
        match item {
            // Skip bindgen's generic helper type for bitfields.
            Item::Struct(item) if !item.generics.params.is_empty() => {}
            Item::Struct(item) => {
                let name = item.ident.to_string();
                match (&item.fields, item.fields.iter().next()) {
                    (Fields::Unnamed(_), Some(field)) => {
                        let newtype = Newtype {
                            is_transparent: repr(&item.attrs) == "repr(transparent)",
                            inner: field.ty.clone(),
                            values: Vec::new(),
                        };
                        self.newtypes.insert(name, newtype);
                    }
                    (_, Some(field)) if text_of(&field.ident) == "_opaque" => {
                        self.opaque.insert(name);
                    }
                    _ => _ = (self.records).insert(name, record(false, &item.attrs, &item.fields)),
                }
            }
            Item::Union(item) => {
                let union = record(true, &item.attrs, &item.fields.named);
                self.records.insert(item.ident.to_string(), union);
            }
            Item::Const(item) => {
                let constant = (*item.ty, *item.expr);
                self.constants.insert(item.ident.to_string(), constant);
            }
            Item::Impl(block) => self.add_members(&block),
            item => self.typedefs.extend(typedef(&item)),
        }
    }

    /// Adds an `impl` block's constants to its enum, or its bitfield accessors to its record.
    fn add_members(&mut self, block: &ItemImpl) {
        let owner = text_of(&block.self_ty);
        for item in &block.items {
            if let (ImplItem::Const(value), Some(newtype)) = (item, self.newtypes.get_mut(&owner)) {
                let name = value.ident.to_string();
                newtype.values.push((name, value.expr.clone()));
            }
            if let (ImplItem::Fn(method), Some(record)) = (item, self.records.get_mut(&owner)) {
                record.bitfields.extend(bitfield_accessor(method));
            }
        }
    }
}

fn record<'a>(
    is_union: bool,
    attributes: &[Attribute],
    fields: impl IntoIterator<Item = &'a Field>,
) -> Record {
    let is_filler = |name: &str| name.starts_with("_bitfield_") || name.contains("_bindgen_");
    let fields = (fields.into_iter()).map(|field| (text_of(&field.ident), field.ty.clone()));
    Record {
        is_union,
        repr: repr(attributes),
        fields: fields.filter(|(name, _)| !is_filler(name)).collect(),
        bitfields: Vec::new(),
    }
}

fn repr(attributes: &[Attribute]) -> String {
    let attributes = attributes.iter().map(|attribute| text_of(&attribute.meta));
    let repr: Vec<_> = attributes.filter(|text| text.contains("repr(")).collect();
    repr.join(" ")
}

/// Reads a bitfield's position from bindgen's getter or setter. Returns `None` for any other
/// method.
fn bitfield_accessor(method: &ImplItemFn) -> Option<BitfieldAccessor> {
    static ACCESS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"self\.(_bitfield_\d+)\.([gs])et_const::<(\d+)usize, (\d+)u8").unwrap()
    });
    let body = text_of(&method.block);
    let (_, [storage, verb, start, width]) = ACCESS.captures(&body)?.extract();
    let (name, is_setter) = (method.sig.ident.to_string(), verb == "s");
    Some(BitfieldAccessor {
        name: name
            .strip_prefix(if is_setter { "set_" } else { "" })?
            .into(),
        is_setter,
        storage: storage.into(),
        start: start.parse().ok()?,
        width: width.parse().ok()?,
    })
}

/// Returns the name and target of a typedef, or `None` for any other item. bindgen writes `type
/// alias = target`, or `use self::target as alias` for an enum.
pub fn typedef(item: &Item) -> Option<(String, Type)> {
    match item {
        Item::Type(item) => Some((item.ident.to_string(), (*item.ty).clone())),
        Item::Use(item) => {
            let UseTree::Path(path) = &item.tree else {
                return None;
            };
            let UseTree::Rename(names) = &*path.tree else {
                return None;
            };
            let target = &names.ident;
            Some((names.rename.to_string(), parse_quote!(#target)))
        }
        _ => None,
    }
}

/// Formats code with normal spacing, and without the paths of `core::ffi` and `core::option`.
pub fn text_of(code: &impl ToTokens) -> String {
    let tokens = code.to_token_stream().to_string();
    let tokens = (tokens.replace(":: core :: ffi ::", "")).replace(":: core :: option ::", "");
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '"';
    let mut text = String::new();
    for word in tokens.split_whitespace() {
        if text.ends_with(is_word) && word.starts_with(|c| is_word(c) || c == '*')
            || text.ends_with([',', ';'])
            || text.ends_with("->")
            || word == "->"
        {
            text.push(' ');
        }
        text += word;
    }
    // Remove the trailing commas that the formatter adds where it breaks a line.
    text.replace(", )", ")")
        .replace(",)", ")")
        .replace(", >", ">")
}
