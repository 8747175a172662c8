//! Emitting a table's list of symbols, and one method for each.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{FnArg, ReturnType, Signature};

use super::api::Api;
use super::libraries::Library;

pub fn module(api: &Api, library: &Library) -> Result<TokenStream> {
    let table = format_ident!("{}", library.table);
    let statuses = api.names_of(library.status);
    let count = Literal::usize_unsuffixed(api.functions.len());
    let symbols = api
        .functions
        .iter()
        .map(|function| function.ident.to_string());
    let methods = (api.functions.iter().enumerate())
        .map(|(index, function)| method(index, function, &statuses))
        .collect::<Result<Vec<_>>>()?;
    Ok(quote! {
        use super::*;
        use gpu_rt_loader::{CallError, MissingSymbol};
        pub(super) const COUNT: usize = #count;
        pub(super) static SYMBOLS: [&str; COUNT] = [#(#symbols),*];
        impl #table {
            #(#methods)*
        }
    })
}

fn method(index: usize, function: &Signature, statuses: &BTreeSet<String>) -> Result<TokenStream> {
    let Signature {
        ident,
        inputs,
        output,
        ..
    } = function;
    let (mut names, mut types) = (Vec::new(), Vec::new());
    for input in inputs {
        let FnArg::Typed(input) = input else {
            bail!("`{ident}` takes `self`")
        };
        names.push(&input.pat);
        types.push(&input.ty);
    }
    let returned = match output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, returned) => returned.to_token_stream(),
    };
    let symbol = ident.to_string();
    let call = quote!(unsafe { c_function(#(#names),*) });
    let (result, body) = if statuses.contains(&returned.to_string()) {
        let body = quote! {
            match #call {
                status if status.0 == 0 => Ok(()),
                status => Err(CallError::Failed { function: #symbol, status }),
            }
        };
        (quote!(Result<(), CallError<#returned>>), body)
    } else {
        (quote!(Result<#returned, MissingSymbol>), quote!(Ok(#call)))
    };
    let index = Literal::usize_unsuffixed(index);
    Ok(quote! {
        #[inline]
        pub unsafe fn #ident(&self, #(#names: #types),*) -> #result {
            let c_function: unsafe extern "C" fn(#(#types),*) #output =
                unsafe { self.0.function(#index)? };
            #body
        }
    })
}
