//! Runs bindgen, with settings that make its output the same on every machine.

use std::panic;

use anyhow::{Context, Result, anyhow};
use bindgen::{EnumVariation, Formatter, RustEdition, RustTarget};

use crate::bindings::ANONYMOUS_MEMBER;
use crate::unit::Unit;

pub fn to_rust(unit: &Unit<'_>) -> Result<String> {
    let rust = RustTarget::stable(85, 0).map_err(|error| anyhow!("{error}"))?;
    let bindings = bindgen::builder()
        .header(unit.wrapper().to_string_lossy())
        .clang_args(unit.flags())
        .detect_include_paths(false)
        .blocklist_file(r".*[/\\]system[/\\]\w+\.h")
        .rust_target(rust)
        .rust_edition(RustEdition::Edition2024)
        .use_core()
        .default_enum_style(EnumVariation::NewType {
            is_bitfield: false,
            is_global: false,
        })
        // An anonymous enum has no name to give its newtype.
        .constified_enum("_bindgen_ty_[0-9]+")
        .prepend_enum_name(false)
        // As in C, a struct that is defined inside another has a global name.
        .disable_nested_struct_naming()
        .anon_fields_prefix(ANONYMOUS_MEMBER)
        .must_use_type(unit.library.status)
        .derive_default(true)
        .impl_debug(true)
        .generate_cstr(true)
        .generate_comments(false)
        .layout_tests(false)
        .disable_header_comment()
        .formatter(Formatter::None)
        .generate()
        .context("bindgen failed")?;
    Ok(bindings.to_string())
}

/// Fails with advice if libclang cannot be loaded. bindgen itself would panic.
pub fn require_libclang() -> Result<()> {
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let version = panic::catch_unwind(bindgen::clang_version);
    panic::set_hook(hook);
    let version = version.map_err(|_| {
        anyhow!("cannot load libclang: install it (Debian: clang) or set LIBCLANG_PATH")
    })?;
    eprintln!("reading the headers with {}", version.full);
    Ok(())
}
