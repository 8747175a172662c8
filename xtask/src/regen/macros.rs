//! Translates the macros that bindgen drops or gets wrong: aliases, casts, and `~0u`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use regex::Regex;
use syn::{ImplItem, Item};

use super::api::Api;
use crate::bindings::{text_of, typedef};

/// Adds a Rust item for each of `macros`, which maps names to full expansions. Fails if no rule
/// translates one.
pub fn add(api: &mut Api, macros: &BTreeMap<String, String>) -> Result<()> {
    let cast = Regex::new(r"^\(\((\w+) ?(\*?)\) ?(-?(?:0x[0-9a-fA-F]+|\d+))\)$")?;
    let complement = Regex::new(r"^\(~(\d+)[uU]\)$")?;

    // Keep only those of bindgen's constants that are right. Drop complements, which are redone
    // below, and macros that are private or that the headers undefine.
    api.items.retain(|item| match item {
        Item::Const(constant) if text_of(&constant.ty).starts_with("_bindgen_ty_") => true,
        Item::Const(constant) => (macros.get(&constant.ident.to_string()))
            .is_some_and(|expansion| !complement.is_match(expansion)),
        _ => true,
    });
    let names = Names::of(api);

    for (name, expansion) in macros {
        let item = if names.constants.contains(name) {
            continue;
        } else if api.functions.contains_key(expansion) {
            api.aliases.insert(name.clone(), expansion.clone());
            continue;
        } else if names.types.contains(expansion) {
            format!("pub use self::{expansion} as {name};")
        } else if let Some(owner) = names.enum_of.get(expansion) {
            format!("impl {owner} {{ pub const {name}: {owner} = {owner}::{expansion}; }}")
        } else if let Some(found) = complement.captures(expansion) {
            format!("pub const {name}: u32 = !{};", &found[1])
        } else if let Some(found) = cast.captures(expansion) {
            let (_, [target, star, value]) = found.extract();
            let target = match (target, star) {
                ("int", "") => "::core::ffi::c_int",
                ("void", "*") => "*mut ::core::ffi::c_void",
                (_, "") if names.types.contains(target) => target,
                _ => bail!("the macro {name} casts to an unknown type: `{expansion}`"),
            };
            format!("pub const {name}: {target} = {value} as {target};")
        } else {
            bail!("no rule translates the macro {name}, which expands to `{expansion}`");
        };
        let item = syn::parse_str(&item).with_context(|| format!("cannot translate {name}"))?;
        api.items.push(item);
    }
    // C cannot call a function whose name a macro gives to another.
    (api.functions).retain(|name, _| !api.aliases.contains_key(name));
    Ok(())
}

/// The names that the bindings define, which a macro's expansion may refer to.
#[derive(Default)]
struct Names {
    constants: BTreeSet<String>,
    types: BTreeSet<String>,
    /// The enum that each enumerator belongs to.
    enum_of: BTreeMap<String, String>,
}

impl Names {
    fn of(api: &Api) -> Self {
        let mut names = Self::default();
        names.types.extend(api.handles.keys().cloned());
        for item in &api.items {
            match item {
                Item::Const(item) => _ = names.constants.insert(item.ident.to_string()),
                Item::Struct(item) => _ = names.types.insert(item.ident.to_string()),
                Item::Union(item) => _ = names.types.insert(item.ident.to_string()),
                Item::Impl(block) => {
                    for item in &block.items {
                        if let ImplItem::Const(value) = item {
                            let owner = text_of(&block.self_ty);
                            names.enum_of.insert(value.ident.to_string(), owner);
                        }
                    }
                }
                _ => names.types.extend(typedef(item).map(|(name, _)| name)),
            }
        }
        names
    }
}
