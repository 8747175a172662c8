//! The boilerplate that every sys crate shares.

/// Declares a library's public table type, around a [`Table`](crate::Table) in field `0`.
///
/// It includes the types, symbols and methods in the folder `src/generated/<folder>/`. The word
/// `unsafe` is the caller's promise that the [`Spec`](crate::Spec) is true of the vendor's library.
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
        /// keeps the vendor's rules for that function. The library stays loaded for good.
        #[derive(Debug)]
        pub struct $name($crate::Table<{ symbols::COUNT }>);

        impl $name {
            /// The symbols that the methods call, sorted.
            pub const SYMBOLS: &'static [&'static str] = &symbols::SYMBOLS;

            /// Finds the library, starting with `GPU_RT_LIBRARY_PATH`, and confirms its version.
            pub fn load() -> Result<Self, $crate::LoadError> {
                let spec = $spec;
                // SAFETY: the macro's caller vouches for the spec.
                unsafe { $crate::Table::search(&spec, &symbols::SYMBOLS, None, None) }.map(Self)
            }

            /// Loads this file, or the library in this folder, and confirms its version.
            ///
            /// # Safety
            ///
            /// Loading runs the file's code. It is the vendor's library, or as sound to load, and
            /// any version function in it has the vendor's signature.
            pub unsafe fn load_from(
                path: impl AsRef<::std::path::Path>,
            ) -> Result<Self, $crate::LoadError> {
                let spec = $spec;
                // SAFETY: the macro's caller vouches for the spec, and ours for the file.
                unsafe { $crate::Table::open(&spec, &symbols::SYMBOLS, path.as_ref()) }.map(Self)
            }

            /// `table` is of a library whose major these bindings suit.
            #[allow(dead_code)]
            pub(crate) fn from_table(table: $crate::Table<0>) -> Self {
                Self(table.with_symbols(&symbols::SYMBOLS))
            }

            /// Whether the library is linked into the program, whose file is then the `path`.
            pub fn is_static(&self) -> bool {
                self.0.is_static()
            }

            /// The library's file, with links resolved.
            pub fn path(&self) -> &::std::path::Path {
                self.0.path()
            }

            /// The library's version.
            pub fn version(&self) -> $crate::Version {
                self.0.version()
            }

            /// Whether the library has the function that C calls `name`.
            ///
            /// Where the headers define `name` as a macro, the answer is for the symbol behind it.
            pub fn has(&self, name: &str) -> bool {
                let alias = symbols::ALIASES.iter().find(|(alias, _)| *alias == name);
                self.0.has(alias.map_or(name, |(_, symbol)| symbol))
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

/// Fails the build with the reason that the build script's search for an SDK left.
///
/// The assembler raises the error, so `cargo doc` and `cargo check`, which run none, need no SDK.
/// That holds for dependent crates too, as it would not with `compile_error!`.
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
