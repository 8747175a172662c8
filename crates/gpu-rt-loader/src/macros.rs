//! The boilerplate that every sys crate shares.

/// Declares a library's public table type, around a [`Table`](crate::Table) in field `0`.
///
/// The calling module has a `functions` module with `COUNT` and `SYMBOLS`. The word `unsafe`
/// is the caller's promise that the [`Spec`](crate::Spec) is true of the vendor's library.
#[macro_export]
macro_rules! table {
    ($(#[$attribute:meta])* pub struct $name:ident = unsafe $spec:path;) => {
        $(#[$attribute])*
        ///
        /// Each C function is an `unsafe` method of the same name and parameters, whose caller
        /// keeps the vendor's rules for that function. The library stays loaded for good.
        #[derive(Debug)]
        pub struct $name($crate::Table<{ functions::COUNT }>);

        impl $name {
            /// Finds the library, starting with `GPU_RT_LIBRARY_PATH`, and confirms its version.
            pub fn load() -> Result<Self, $crate::LoadError> {
                // SAFETY: the macro's caller vouches for the spec.
                unsafe { $crate::Table::search(&$spec, &functions::SYMBOLS, None, None) }.map(Self)
            }

            /// Loads this file, or the library in this folder, and confirms its version.
            ///
            /// Loading runs the file's code, so it is trusted like the program itself.
            pub fn load_from(path: impl AsRef<::std::path::Path>) -> Result<Self, $crate::LoadError> {
                // SAFETY: the macro's caller vouches for the spec.
                unsafe { $crate::Table::open(&$spec, &functions::SYMBOLS, path.as_ref()) }.map(Self)
            }

            /// The library's file, with links resolved.
            pub fn path(&self) -> &::std::path::Path {
                self.0.path()
            }

            /// The library's version.
            pub fn version(&self) -> $crate::Version {
                self.0.version()
            }

            /// Whether the library exports `symbol`.
            pub fn has(&self, symbol: &str) -> bool {
                self.0.has(symbol)
            }
        }
    };
}

/// Includes one file of a sys crate's `src/generated/` as a module.
///
/// Generated code keeps C's names and has no comments, so it is exempt from those lints.
/// Going through `include!` also keeps rustfmt off it.
#[macro_export]
macro_rules! generated {
    ($(#[$attribute:meta])* $visibility:vis mod $name:ident = $file:literal;) => {
        $(#[$attribute])*
        #[allow(missing_docs, nonstandard_style, unused_imports)]
        #[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
        $visibility mod $name {
            include!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/generated/", $file));
        }
    };
}
