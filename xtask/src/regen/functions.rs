//! Emits a library's list of symbols, a method of its function table for each symbol, and their
//! `extern` declarations.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{FnArg, ReturnType, Signature};

use super::api::Api;
use crate::libraries::Library;

pub fn symbols(api: &Api) -> TokenStream {
    let count = Literal::usize_unsuffixed(api.functions.len());
    let symbols = api.functions.keys();
    let (aliases, targets) = (api.aliases.keys(), api.aliases.values());
    quote! {
        pub const COUNT: usize = #count;
        pub static SYMBOLS: [&str; COUNT] = [#(#symbols),*];
        pub static ALIASES: &[(&str, &str)] = &[#((#aliases, #targets)),*];
    }
}

pub fn methods(api: &Api, library: &Library) -> Result<TokenStream> {
    let table = format_ident!("{}", library.table);
    let statuses = api.names_of(library.status);
    let methods = (by_name(api).into_iter())
        .map(|(name, (index, function))| method(name, index, function, &statuses))
        .collect::<Result<Vec<_>>>()?;
    Ok(quote! {
        use super::*;
        use gpu_rt_loader::{CallError, MissingSymbol};
        impl #table {
            #(#methods)*
        }
    })
}

pub fn externs(api: &Api) -> TokenStream {
    let declarations = by_name(api).into_iter().map(|(name, (_, function))| {
        let symbol = function.ident.to_string();
        let link_name = (name != symbol).then(|| quote!(#[link_name = #symbol]));
        let (name, inputs, output) = (format_ident!("{name}"), &function.inputs, &function.output);
        quote!(#link_name pub fn #name(#inputs) #output;)
    });
    quote! {
        use super::*;
        unsafe extern "C" {
            #(#declarations)*
        }
    }
}

/// Returns each function and its index in the list of symbols, keyed by its symbol and by each
/// alias.
fn by_name(api: &Api) -> BTreeMap<&str, (usize, &Signature)> {
    let mut functions: BTreeMap<_, _> = (api.functions.iter().enumerate())
        .map(|(index, (symbol, function))| (symbol.as_str(), (index, function)))
        .collect();
    for (alias, symbol) in &api.aliases {
        functions.insert(alias, functions[symbol.as_str()]);
    }
    functions
}

/// Returns a method that looks up the symbol at `index` and calls it. If the function returns one
/// of the types in `statuses`, a status other than zero becomes an error.
fn method(
    name: &str,
    index: usize,
    function: &Signature,
    statuses: &BTreeSet<String>,
) -> Result<TokenStream> {
    let (mut names, mut types) = (Vec::new(), Vec::new());
    for input in &function.inputs {
        let FnArg::Typed(input) = input else {
            bail!("`{name}` takes `self`")
        };
        names.push(&input.pat);
        types.push(&input.ty);
    }
    let output = &function.output;
    let returned = match output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, returned) => returned.to_token_stream(),
    };
    let call = quote!(unsafe { c_function(#(#names),*) });
    let (result, body) = if statuses.contains(&returned.to_string()) {
        let body = quote! {
            match #call {
                status if status.0 == 0 => Ok(()),
                status => Err(CallError::Failed { function: #name, status }),
            }
        };
        (quote!(Result<(), CallError<#returned>>), body)
    } else {
        (quote!(Result<#returned, MissingSymbol>), quote!(Ok(#call)))
    };
    let (ident, index) = (format_ident!("{name}"), Literal::usize_unsuffixed(index));
    Ok(quote! {
        #[inline]
        pub unsafe fn #ident(&self, #(#names: #types),*) -> #result {
            let c_function: unsafe extern "C" fn(#(#types),*) #output =
                unsafe { self.0.function(#index)? };
            #body
        }
    })
}
