//! Emits types and constants, the shared handle types, and the methods of a library's status enum.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, ensure};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Attribute, Expr, Fields, Ident, ImplItem, Item, Type, parse_quote};

use super::api::Api;
use crate::bindings::text_of;
use crate::libraries::Library;

/// Returns the code of one library's types and constants.
pub fn module(api: &Api, library: &Library) -> Result<TokenStream> {
    let handles = api.handles.keys().map(|name| format_ident!("{name}"));
    let items = (api.items.iter().cloned()).filter_map(|item| adjusted(item, library));
    let status = status_methods(api, library.status)?;
    Ok(quote! {
        pub use crate::handles::{#(#handles),*};
        #(#items)*
        #status
    })
}

/// Corrects the type, derives, alignment or methods of one of bindgen's items. Returns `None` to
/// leave the item out.
fn adjusted(mut item: Item, library: &Library) -> Option<Item> {
    let is_anonymous_enum = |name: String| name.starts_with("_bindgen_ty_");
    let starts = |attribute: &Attribute, text| text_of(&attribute.meta).starts_with(text);
    match &mut item {
        Item::Type(item) if is_anonymous_enum(item.ident.to_string()) => return None,
        Item::Const(item) if is_anonymous_enum(text_of(&item.ty)) => {
            item.ty = parse_quote!(::core::ffi::c_uint);
        }
        Item::Struct(item) if matches!(item.fields, Fields::Unnamed(_)) => {
            // The status enum gets its `Debug` from `status_methods`.
            let debug = (item.ident != library.status).then(|| quote!(Debug,));
            item.attrs.retain(|attribute| !starts(attribute, "derive"));
            let traits = quote!(#debug Default, Copy, Clone, Hash, PartialEq, Eq);
            item.attrs.push(parse_quote!(#[derive(#traits)]));
        }
        Item::Struct(item) if library.long_pairs.iter().any(|name| item.ident == name) => {
            item.attrs.retain(|repr| !starts(repr, "repr(align"));
            item.attrs.extend::<[Attribute; 2]>([
                parse_quote!(#[cfg_attr(windows, repr(align(8)))]),
                parse_quote!(#[cfg_attr(not(windows), repr(align(16)))]),
            ]);
        }
        Item::Struct(item) if item.ident == "__BindgenBitfieldUnit" => {
            item.attrs.push(parse_quote!(#[doc(hidden)]));
        }
        // A bitfield keeps its getter and setter, which are what check-abi covers.
        Item::Impl(block) if block.generics.params.is_empty() => {
            block.items.retain(|item| {
                let ImplItem::Fn(method) = item else {
                    return true;
                };
                let name = method.sig.ident.to_string();
                !name.ends_with("_raw") && !name.starts_with("new_bitfield_")
            });
        }
        _ => {}
    }
    Some(item)
}

/// Returns the code of a crate's `handles.rs`, which all of its modules share.
pub fn handles(handles: &BTreeMap<String, Option<String>>) -> Result<TokenStream> {
    let mut code = TokenStream::new();
    for (name, inner) in handles {
        let name = format_ident!("{name}");
        code.extend(match inner.as_deref().map(syn::parse_str::<Type>) {
            None => quote! {
                #[repr(C)]
                #[derive(Debug)]
                pub struct #name {
                    _opaque: [u8; 0],
                    _foreign: ::core::marker::PhantomData<(*mut u8, ::core::marker::PhantomPinned)>,
                }
            },
            Some(inner) => {
                let inner = inner?;
                quote! {
                    #[repr(transparent)]
                    #[derive(Debug, Default, Copy, Clone, Hash, PartialEq, Eq)]
                    pub struct #name(pub #inner);
                }
            }
        });
    }
    Ok(code)
}

/// Returns `name`, `result` and the formatting and `Error` impls of the enum `status`.
fn status_methods(api: &Api, status: &str) -> Result<TokenStream> {
    let constants = distinct_constants(api, status);
    ensure!(!constants.is_empty(), "the headers have no enum `{status}`");
    let names = constants.iter().map(|constant| constant.to_string());
    let unknown = format!("{status}({{}})");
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

            /// `Ok` for success, and any other status as the error.
            #[inline]
            pub const fn result(self) -> Result<(), Self> {
                if self.0 == 0 { Ok(()) } else { Err(self) }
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
        impl ::core::fmt::Debug for #status {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                match self.name() {
                    Some(name) => f.pad(name),
                    None => write!(f, #unknown, self.0),
                }
            }
        }
        impl ::core::error::Error for #status {}
    })
}

/// Returns an enum's constants. Of several with one value the first is kept, since later ones are
/// old spellings.
fn distinct_constants<'a>(api: &'a Api, name: &str) -> Vec<&'a Ident> {
    let mut values = HashSet::new();
    let mut constants = Vec::new();
    for item in &api.items {
        let Item::Impl(block) = item else { continue };
        if text_of(&block.self_ty) != name {
            continue;
        }
        for item in &block.items {
            if let ImplItem::Const(constant) = item
                && let Expr::Call(value) = &constant.expr
                && values.insert(text_of(&value.args))
            {
                constants.push(&constant.ident);
            }
        }
    }
    constants
}
