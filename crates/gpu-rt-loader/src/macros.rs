//! The boilerplate that every sys crate shares.

/// Declares a library's public table type, around a [`Table`](crate::Table) in field `0`.
///
/// Includes the types, symbols and methods in `src/generated/<folder>/`. By writing `unsafe`, the
/// caller guarantees that files with the [`Spec`](crate::Spec)'s names are sound to load, and that
/// their version function has the signature that the spec describes.
#[doc(hidden)]
#[macro_export]
macro_rules! table {
    ($(#[$attribute:meta])* pub struct $name:ident in $folder:literal = unsafe $spec:expr;) => {
        $crate::generated! { mod types = $folder, "/types.rs"; }
        $crate::generated! { mod symbols = $folder, "/symbols.rs"; }
        $crate::generated! { mod methods = $folder, "/methods.rs"; }
        pub use types::*;

        $(#[$attribute])*
        ///
        /// Each C function is an `unsafe` method of the same name and parameters, whose caller
        /// must follow the vendor's rules for that function. The library is never unloaded.
        #[derive(Debug)]
        pub struct $name($crate::Table<{ symbols::COUNT }>);

        impl $name {
            /// The symbols that the methods call, sorted.
            pub const SYMBOLS: &'static [&'static str] = &symbols::SYMBOLS;

            /// Finds the library, starting with `GPU_RT_LIBRARY_PATH`, and confirms its version.
            pub fn load() -> Result<Self, $crate::LoadError> {
                let spec = $spec;
                // SAFETY: the macro's caller guarantees that files with the spec's names are sound
                // to load, and have the version function that the spec describes.
                unsafe { $crate::Table::search(&spec, &symbols::SYMBOLS, None, None) }.map(Self)
            }

            /// Loads this file, or the library in this folder, and confirms its version.
            ///
            /// # Safety
            ///
            /// Loading runs the file's code. The file must be the vendor's library, or as sound to
            /// load, and any version function in it must have the vendor's signature.
            pub unsafe fn load_from(
                path: impl AsRef<::std::path::Path>,
            ) -> Result<Self, $crate::LoadError> {
                let spec = $spec;
                // SAFETY: this function's caller guarantees that the file is sound to load and has
                // the vendor's version function, which the spec describes.
                unsafe { $crate::Table::open(&spec, &symbols::SYMBOLS, path.as_ref()) }.map(Self)
            }

            /// Looks up the functions in a loaded library, whose major must suit these bindings.
            #[allow(dead_code)]
            pub(crate) fn from_table(table: $crate::Table<0>) -> Self {
                Self(table.with_symbols(&symbols::SYMBOLS))
            }

            /// Returns whether the library is statically linked. `path` is then the program's file.
            pub fn is_static(&self) -> bool {
                self.0.is_static()
            }

            /// Returns the library's file, with links resolved.
            pub fn path(&self) -> &::std::path::Path {
                self.0.path()
            }

            /// Returns the library's version.
            pub fn version(&self) -> $crate::Version {
                self.0.version()
            }

            /// Returns whether the library has the function that C calls `name`.
            ///
            /// Where the headers define `name` as a macro, the answer is for the symbol behind it.
            pub fn has(&self, name: &str) -> bool {
                let alias = symbols::ALIASES.iter().find(|(alias, _)| *alias == name);
                self.0.has(alias.map_or(name, |(_, symbol)| symbol))
            }
        }
    };
}

/// Adds `load_near` to a type that [`table!`] declared. `unsafe` makes the same guarantee as there.
#[doc(hidden)]
#[macro_export]
macro_rules! load_near {
    ($name:ident = unsafe $spec:expr) => {
        impl $name {
            /// Like [`load`](Self::load), but tries the folder `near`, an absolute path, before the
            /// vendor's usual places. Pass the runtime's folder, to get the library that was
            /// installed with that runtime.
            pub fn load_near(near: &::std::path::Path) -> Result<Self, $crate::LoadError> {
                let (spec, near) = ($spec, Some(near));
                // SAFETY: the macro's caller guarantees that files with the spec's names are sound
                // to load, and have the version function that the spec describes.
                unsafe { $crate::Table::search(&spec, &symbols::SYMBOLS, None, near) }.map(Self)
            }
        }
    };
}

/// Includes one file of a sys crate's `src/generated/` as a module.
///
/// Generated code keeps C's names and has no comments, so it is exempt from those lints.
/// Going through `include!` also keeps rustfmt off it.
#[doc(hidden)]
#[macro_export]
macro_rules! generated {
    ($(#[$attribute:meta])* $visibility:vis mod $name:ident = $($file:literal),+;) => {
        $(#[$attribute])*
        #[allow(missing_docs, nonstandard_style, unused_imports)]
        #[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
        $visibility mod $name {
            include!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/generated/", $($file),+));
        }
    };
}

/// Fails the build if the build script found no SDK, and shows what was tried.
///
/// The assembler raises the error, so `cargo doc` and `cargo check`, which run none, need no SDK.
/// With `compile_error!` they would fail, for dependent crates too.
#[doc(hidden)]
#[macro_export]
macro_rules! require_sdk {
    () => {
        #[cfg(no_sdk)]
        ::core::arch::global_asm!(
            include_str!(concat!(env!("OUT_DIR"), "/no_sdk.s")),
            options(raw)
        );
    };
}

/// Includes a module's `extern "C"` declarations, if the build script linked this major.
#[doc(hidden)]
#[macro_export]
macro_rules! externs {
    ($folder:literal, $major:literal) => {
        #[cfg(linked_major = $major)]
        $crate::generated! { mod externs = $folder, "/externs.rs"; }
        #[cfg(linked_major = $major)]
        pub use externs::*;
    };
}
