//! What checked mode adds to the second pass. It takes the sanitizers' instrumentation, and links it to our hooks.

pub(super) mod llvm;

/// hooks.cpp has a `__wrap_` function for each.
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
            // Unlike the check of bounds, it goes by the whole object, so `tile[0][n]` may run on into the next row.
            false => "-fsanitize=object-size",
        },
    ]
}
