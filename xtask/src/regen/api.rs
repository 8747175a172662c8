//! bindgen's output, sorted into the parts that are emitted separately.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use quote::ToTokens;
use syn::{ForeignItem, Item, ItemStruct, Signature, UseTree};

pub struct Api {
    /// Structs that the headers declare and never define.
    pub handles: BTreeSet<String>,
    /// Every other type and constant, in header order.
    pub items: Vec<Item>,
    /// Sorted by name.
    pub functions: Vec<Signature>,
}

impl Api {
    pub fn parse(bindings: &str) -> Result<Self> {
        let file = syn::parse_file(bindings).context("bindgen's output is not Rust")?;
        let mut api = Self {
            handles: BTreeSet::new(),
            items: Vec::new(),
            functions: Vec::new(),
        };
        for item in file.items {
            match item {
                Item::Struct(item) if is_opaque(&item) => {
                    api.handles.insert(item.ident.to_string());
                }
                Item::ForeignMod(block) => {
                    for item in block.items {
                        api.functions.push(signature(item)?);
                    }
                }
                item => api.items.push(item),
            }
        }
        api.functions
            .sort_by_key(|function| function.ident.to_string());
        Ok(api)
    }

    /// `name` and its typedefs. C declares a type before its aliases, so one pass finds them all.
    pub fn names_of(&self, name: &str) -> BTreeSet<String> {
        let mut names = BTreeSet::from([name.to_owned()]);
        for (alias, target) in self.items.iter().filter_map(typedef) {
            if names.contains(&target) {
                names.insert(alias);
            }
        }
        names
    }
}

fn is_opaque(item: &ItemStruct) -> bool {
    let mut names = item.fields.iter().filter_map(|field| field.ident.as_ref());
    item.fields.len() == 1 && names.any(|name| name == "_unused")
}

fn signature(item: ForeignItem) -> Result<Signature> {
    let ForeignItem::Fn(function) = item else {
        bail!(
            "a table holds only functions, not `{}`",
            item.to_token_stream()
        );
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

/// bindgen writes `type alias = target`, or `use self::target as alias` for an enum.
fn typedef(item: &Item) -> Option<(String, String)> {
    match item {
        Item::Type(item) => Some((
            item.ident.to_string(),
            item.ty.to_token_stream().to_string(),
        )),
        Item::Use(item) => {
            let UseTree::Path(path) = &item.tree else {
                return None;
            };
            let UseTree::Rename(names) = &*path.tree else {
                return None;
            };
            Some((names.rename.to_string(), names.ident.to_string()))
        }
        _ => None,
    }
}
