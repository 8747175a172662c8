//! Splits bindgen's output into handle types, functions and other items, which are emitted
//! separately.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use quote::ToTokens;
use syn::{ForeignItem, Item, ItemStruct, Signature, Type};

use crate::bindings::{text_of, typedef};

/// The declarations of one C library.
#[derive(Default)]
pub struct Api {
    /// The handle types, by name. The value is:
    ///
    /// - `None` for an opaque struct, which the headers declare and never define.
    /// - The underlying Rust type for an "untyped handle": a typedef of an integer or `void *`,
    ///   such as `cudaTextureObject_t`, which the bindings turn into a newtype.
    pub handles: BTreeMap<String, Option<String>>,
    /// Every other type and constant, in header order.
    pub items: Vec<Item>,
    /// The functions, by symbol.
    pub functions: BTreeMap<String, Signature>,
    /// The macros that rename a function, as a map from macro to exported symbol, such as
    /// `cuMemAlloc` to `cuMemAlloc_v2`. `parse` leaves this empty, and `macros.rs` fills it.
    pub aliases: BTreeMap<String, String>,
}

impl Api {
    /// Parses bindgen's output. `untyped_handles` names the typedefs to treat as handles.
    pub fn parse(bindings: &str, untyped_handles: &[&str]) -> Result<Self> {
        let file = syn::parse_file(bindings).context("bindgen's output is not Rust")?;
        let mut api = Self::default();
        for item in file.items {
            match item {
                Item::Struct(item) if is_opaque(&item) => {
                    api.handles.insert(item.ident.to_string(), None);
                }
                Item::Type(item) if untyped_handles.iter().any(|name| item.ident == name) => {
                    let inner = api.underlying(&item.ty);
                    api.handles.insert(item.ident.to_string(), Some(inner));
                }
                Item::ForeignMod(block) => {
                    for item in block.items {
                        let signature = signature(item)?;
                        api.functions.insert(signature.ident.to_string(), signature);
                    }
                }
                item => api.items.push(item),
            }
        }
        Ok(api)
    }

    /// Returns `name` and all of its typedefs. C declares a type before its aliases, so one pass
    /// finds them all.
    pub fn names_of(&self, name: &str) -> BTreeSet<String> {
        let mut names = BTreeSet::from([name.to_owned()]);
        for (alias, target) in self.items.iter().filter_map(typedef) {
            if names.contains(&text_of(&target)) {
                names.insert(alias);
            }
        }
        names
    }

    /// Follows typedefs down to the type that `of` stands for. The generated `handles` module is
    /// shared by all versions of a library, so it cannot use typedefs that each version's module
    /// defines.
    fn underlying(&self, of: &Type) -> String {
        let name = text_of(of);
        let mut typedefs = self.items.iter().filter_map(typedef);
        match typedefs.find(|(alias, _)| *alias == name) {
            Some((_, target)) => self.underlying(&target),
            None => of.to_token_stream().to_string(),
        }
    }
}

/// bindgen gives a struct that has no definition a single field, `_unused`.
fn is_opaque(item: &ItemStruct) -> bool {
    let mut names = item.fields.iter().filter_map(|field| field.ident.as_ref());
    item.fields.len() == 1 && names.any(|name| name == "_unused")
}

/// Returns the signature of a function in an `extern` block. The bindings look up each function by
/// name at run time and wrap it in a method, so this rejects any item for which that cannot work.
fn signature(item: ForeignItem) -> Result<Signature> {
    let ForeignItem::Fn(function) = item else {
        bail!("only functions can be loaded, not `{}`", text_of(&item));
    };
    let name = &function.sig.ident;
    ensure!(
        function.sig.variadic.is_none(),
        "`{name}` is variadic, so a Rust method cannot forward its arguments"
    );
    ensure!(
        !function
            .attrs
            .iter()
            .any(|attr| attr.path().is_ident("link_name")),
        "`{name}` is exported under another name"
    );
    Ok(function.sig)
}
