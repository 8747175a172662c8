//! Names the structs and unions that C leaves nameless.
//!
//! bindgen numbers them, so a member added in a later release would rename the ones after it. Here
//! each takes the name of its parent and its field: `cudaResourceDesc_res_linear`.

use std::collections::HashMap;

use anyhow::{Context, Result};
use regex::{Captures, Regex};
use syn::Item;

use crate::bindings::text_of;

/// Returns bindgen's output with each numbered type renamed.
pub fn name_nested_types(bindings: &str) -> Result<String> {
    let numbered = Regex::new(r"\b\w+__bindgen_ty_\d+\b")?;
    let file = syn::parse_file(bindings).context("bindgen's output is not Rust")?;
    let mut owners = HashMap::new();
    for item in &file.items {
        let (parent, fields): (_, Vec<_>) = match item {
            Item::Struct(item) => (&item.ident, item.fields.iter().collect()),
            Item::Union(item) => (&item.ident, item.fields.named.iter().collect()),
            _ => continue,
        };
        for field in fields {
            if let (Some(name), Some(nested)) = (&field.ident, numbered.find(&text_of(&field.ty))) {
                let owner = (parent.to_string(), name.to_string());
                owners.entry(nested.as_str().to_owned()).or_insert(owner);
            }
        }
    }
    let renamed = numbered.replace_all(bindings, |found: &Captures<'_>| {
        let (mut outer, mut suffix) = (&found[0], String::new());
        while let Some((parent, field)) = owners.get(outer) {
            (outer, suffix) = (parent, format!("_{field}{suffix}"));
        }
        format!("{outer}{suffix}")
    });
    Ok(renamed.into_owned())
}
