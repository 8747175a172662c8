//! Running bindgen, with settings that leave nothing to the host.

use std::panic;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use bindgen::{EnumVariation, Formatter, RustEdition, RustTarget};

use super::libraries::Library;
use crate::pins;

/// Types keep their C names (`c_long`, `usize`), so the output also suits other 64-bit targets.
const TARGET: &str = "--target=x86_64-unknown-linux-gnu";

pub fn to_rust(root: &Path, library: &Library) -> Result<String> {
    require_libclang()?;
    let headers = root.join("headers");
    let include = |folder: &Path| format!("-I{}", folder.display());
    let rust = RustTarget::stable(85, 0).map_err(|error| anyhow!("{error}"))?;
    let bindings = bindgen::builder()
        .header(
            headers
                .join("wrappers")
                .join(library.wrapper)
                .to_string_lossy(),
        )
        .clang_args([TARGET, "-xc", "-std=gnu11", "-nostdinc"])
        .clang_arg(include(&pins::vendored_folder(root, library.release)))
        .clang_arg(include(&headers.join("libc")))
        .detect_include_paths(false)
        .blocklist_file(r".*[/\\]libc[/\\]\w+\.h")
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
        .must_use_type(library.status)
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

/// bindgen reports a missing libclang by panicking.
fn require_libclang() -> Result<()> {
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let version = panic::catch_unwind(bindgen::clang_version);
    panic::set_hook(hook);
    version.map(drop).map_err(|_| {
        anyhow!("cannot load libclang: install it (Debian: libclang1-14) or set LIBCLANG_PATH")
    })
}
