//! The options that the second pass adds for a *checked* device: one that looks for errors such as
//! races and out-of-bounds accesses while kernels run.
//!
//! Checked code is compiled with the sanitizers' instrumentation, but linked to our hooks
//! (`hooks.cpp`) and not to the sanitizers' libraries.

pub(super) mod llvm;

/// The functions whose calls the linker redirects to a `__wrap_` function in `hooks.cpp`.
pub(super) const WRAPPED: &str =
    "memcpy memmove memset malloc free _Znwm _Znam _ZdlPv _ZdaPv _ZdlPvm _ZdaPvm";

pub(super) fn options(is_clang: bool) -> [&'static str; 4] {
    [
        "-g1",
        "-gdwarf-4",
        // Only the check of signed overflow sees `INT_MIN / -1`.
        "-fsanitize=alignment,integer-divide-by-zero,signed-integer-overflow",
        match is_clang {
            true => "-fno-discard-value-names",
            // Unlike `-fsanitize=bounds`, this checks against the whole object, so `tile[0][n]` may
            // run on into the next row.
            false => "-fsanitize=object-size",
        },
    ]
}
