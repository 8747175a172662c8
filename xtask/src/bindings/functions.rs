//! Parses the generated functions: a table's methods, its lists of symbols, and the `extern`
//! declarations. A *table* is the Rust type that has one method for each function of a library
//! loaded at run time.

use anyhow::{Result, bail};
use syn::visit::{self, Visit};
use syn::{
    Abi, ExprCall, ExprMethodCall, FnArg, ForeignItem, ImplItemFn, Item, LitStr, PatType,
    ReturnType, Signature, Type, TypeFnPtr,
};

use super::text_of;

pub struct Function {
    pub name: String,
    /// The C symbol that the function calls.
    pub symbol: String,
    pub is_extern: bool,
    /// The calling convention, as Rust writes it.
    pub abi: String,
    pub parameters: Vec<Type>,
    pub output: ReturnType,
    /// For a method, the arguments that it passes to C, and the names of its own parameters.
    pub forwarding: Option<(String, String)>,
}

impl Function {
    pub fn signature(&self) -> String {
        let (parameters, output) = (&self.parameters, &self.output);
        text_of(&quote::quote!(fn(#(#parameters),*) #output))
    }
}

/// Returns the string literals in the static called `name`.
pub fn strings_in(items: &[Item], name: &str) -> Vec<String> {
    struct Strings(Vec<String>);
    impl Visit<'_> for Strings {
        fn visit_lit_str(&mut self, text: &LitStr) {
            self.0.push(text.value());
        }
    }
    let mut strings = Strings(Vec::new());
    for item in items {
        if matches!(item, Item::Static(list) if list.ident == name) {
            strings.visit_item(item);
        }
    }
    strings.0
}

/// What a method's body does: which entry of the table it takes, which function pointer type it
/// gives that entry, and which arguments it passes.
#[derive(Default)]
struct Call<'a> {
    index: Option<usize>,
    pointer: Option<&'a TypeFnPtr>,
    arguments: Option<String>,
}

impl<'a> Visit<'a> for Call<'a> {
    fn visit_type_fn_ptr(&mut self, pointer: &'a TypeFnPtr) {
        self.pointer = Some(pointer);
    }

    fn visit_expr_method_call(&mut self, call: &'a ExprMethodCall) {
        if call.method == "function" {
            self.index = text_of(&call.args).parse().ok();
        }
        visit::visit_expr_method_call(self, call);
    }

    fn visit_expr_call(&mut self, call: &'a ExprCall) {
        if text_of(&call.func) == "c_function" {
            self.arguments = Some(Vec::from_iter(call.args.iter().map(text_of)).join(", "));
        }
        visit::visit_expr_call(self, call);
    }
}

/// Returns the C function that a table's method calls, or `None` if the body has no such call.
pub fn called_by(method: &ImplItemFn, symbols: &[String]) -> Option<Function> {
    let mut call = Call::default();
    call.visit_block(&method.block);
    let pointer = call.pointer?;
    let names: Vec<_> = inputs(&method.sig)
        .map(|input| text_of(&input.pat))
        .collect();
    Some(Function {
        name: method.sig.ident.to_string(),
        symbol: symbols.get(call.index?)?.clone(),
        is_extern: false,
        abi: text_of(&pointer.abi),
        parameters: Vec::from_iter(pointer.inputs.iter().map(|input| input.ty.clone())),
        output: pointer.output.clone(),
        forwarding: Some((call.arguments?, names.join(", "))),
    })
}

/// Returns the C function that an item of an `extern` block declares.
pub fn declared_by(item: &ForeignItem, abi: &Abi) -> Result<Function> {
    let ForeignItem::Fn(function) = item else {
        bail!("`{}` is no function", text_of(item));
    };
    let name = function.sig.ident.to_string();
    let mut attributes = function.attrs.iter();
    let symbol = match attributes.find(|attribute| attribute.path().is_ident("link_name")) {
        Some(link_name) => text_of(&link_name.meta.require_name_value()?.value).replace('"', ""),
        None => name.clone(),
    };
    Ok(Function {
        name,
        symbol,
        is_extern: true,
        abi: text_of(abi),
        parameters: Vec::from_iter(inputs(&function.sig).map(|input| (*input.ty).clone())),
        output: function.sig.output.clone(),
        forwarding: None,
    })
}

fn inputs(signature: &Signature) -> impl Iterator<Item = &PatType> {
    signature.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(input) => Some(input),
        FnArg::Receiver(_) => None,
    })
}
