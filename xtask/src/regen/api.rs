//! Sorts bindgen's output into the parts that are emitted separately.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use quote::ToTokens;
use syn::{ForeignItem, Item, ItemStruct, Signature, Type};

use crate::bindings::{text_of, typedef};

#[derive(Default)]
pub struct Api {
    /// The handle types. A struct that the headers declare and never define has `None`. An untyped
    /// handle has the type that it wraps.
    pub handles: BTreeMap<String, Option<String>>,
    /// Every other type and constant, in header order.
    pub items: Vec<Item>,
    /// The functions, by symbol.
    pub functions: BTreeMap<String, Signature>,
    /// The symbol behind each macro that renames a function.
    pub aliases: BTreeMap<String, String>,
}

impl Api {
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

    /// Returns a type with its typedefs resolved, since the crate's shared `handles` module cannot
    /// name them.
    fn underlying(&self, of: &Type) -> String {
        let name = text_of(of);
        let mut typedefs = self.items.iter().filter_map(typedef);
        match typedefs.find(|(alias, _)| *alias == name) {
            Some((_, target)) => self.underlying(&target),
            None => of.to_token_stream().to_string(),
        }
    }
}

fn is_opaque(item: &ItemStruct) -> bool {
    let mut names = item.fields.iter().filter_map(|field| field.ident.as_ref());
    item.fields.len() == 1 && names.any(|name| name == "_unused")
}

fn signature(item: ForeignItem) -> Result<Signature> {
    let ForeignItem::Fn(function) = item else {
        bail!("a table holds only functions, not `{}`", text_of(&item));
    };
    let name = &function.sig.ident;
    ensure!(
        function.sig.variadic.is_none(),
        "a method cannot forward the variadic `{name}`"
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
