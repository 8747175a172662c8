//! The names in hipRTC's built-in header that the dialect defines afresh.
//!
//! That header cannot be left out, so it is read with a macro that renames each of these. They differ
//! from CUDA's, or collide with what CUDA files declare for themselves.

/// Their operators are ambiguous beside a file's own, and they are not aggregates.
const VECTORS: &str = "char uchar short ushort int uint long ulong longlong ulonglong float double";

const OTHERS: [&str; 5] = [
    // Namespaces with only some of the usual members.
    "std cooperative_groups",
    // Not the types that Linux has, or not CUDA's to declare.
    "int64_t uint64_t ulong",
    // They have overloads that CUDA files bring along, such as `atomicMax` of floats.
    "min max atomicAdd atomicSub atomicExch atomicMin atomicMax atomicInc atomicDec atomicCAS atomicAnd atomicOr atomicXor",
    // Of another sign, or with other results.
    "__popc __popcll __ffs __ffsll __hadd __rhadd __uhadd __urhadd __sad __umul24 __byte_perm __fns __saturatef __fsqrt_rn",
    // It does not take our types.
    "__ldg",
];

pub(super) fn names() -> impl Iterator<Item = String> {
    let vectors = VECTORS.split(' ').flat_map(|element| {
        (1..=4).flat_map(move |count| {
            [
                format!("{element}{count}"),
                format!("make_{element}{count}"),
            ]
        })
    });
    let others = OTHERS.iter().flat_map(|names| names.split(' '));
    vectors.chain(others.map(String::from))
}
