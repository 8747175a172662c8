//! Emitting types and constants, the shared handle types, and the names of statuses.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, ensure};
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Expr, Ident, ImplItem, Item};

use super::api::Api;
use super::libraries::Library;

/// One library's types and constants.
pub fn module(api: &Api, library: &Library) -> Result<TokenStream> {
    let handles = api.handles.iter().map(|name| format_ident!("{name}"));
    let items = &api.items;
    let status = status_names(api, library.status)?;
    Ok(quote! {
        pub use crate::handles::{#(#handles),*};
        #(#items)*
        #status
    })
}

/// The opaque structs of a whole crate.
pub fn handles(names: &BTreeSet<String>) -> TokenStream {
    let names = names.iter().map(|name| format_ident!("{name}"));
    quote! {
        #(
            #[repr(C)]
            #[derive(Debug)]
            pub struct #names {
                _opaque: [u8; 0],
                _foreign: ::core::marker::PhantomData<(*mut u8, ::core::marker::PhantomPinned)>,
            }
        )*
    }
}

fn status_names(api: &Api, status: &str) -> Result<TokenStream> {
    let constants = distinct_constants(api, status);
    ensure!(!constants.is_empty(), "the headers have no enum `{status}`");
    let names = constants.iter().map(|constant| constant.to_string());
    let status = format_ident!("{status}");
    Ok(quote! {
        impl #status {
            /// The C constant's name, or `None` for a number that these headers lack.
            pub const fn name(self) -> Option<&'static str> {
                match self {
                    #(Self::#constants => Some(#names),)*
                    _ => None,
                }
            }
        }
        impl ::core::fmt::Display for #status {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                match self.name() {
                    Some(name) => f.pad(name),
                    None => ::core::fmt::Display::fmt(&self.0, f),
                }
            }
        }
    })
}

/// An enum's constants. Of several with one value the first is kept: later ones are old spellings.
fn distinct_constants<'a>(api: &'a Api, name: &str) -> Vec<&'a Ident> {
    let mut values = HashSet::new();
    let mut constants = Vec::new();
    for item in &api.items {
        let Item::Impl(block) = item else { continue };
        if block.self_ty.to_token_stream().to_string() != name {
            continue;
        }
        for item in &block.items {
            if let ImplItem::Const(constant) = item
                && let Expr::Call(value) = &constant.expr
                && values.insert(value.args.to_token_stream().to_string())
            {
                constants.push(&constant.ident);
            }
        }
    }
    constants
}
