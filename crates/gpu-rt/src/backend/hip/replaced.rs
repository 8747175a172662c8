//! The names in hipRTC's built-in header that the dialect defines afresh.
//!
//! That header cannot be left out, so it is read with a macro that renames each of these. They differ
//! from CUDA's, or collide with what CUDA files declare for themselves.

/// Their operators are ambiguous beside a file's own, and they are not aggregates.
const VECTORS: &str = "char uchar short ushort int uint long ulong longlong ulonglong float double";

/// Each has four rounding modes. They do not saturate.
const CONVERSIONS: &str = "__float2int __float2uint __float2ll __float2ull __double2int __double2uint __double2ll __double2ull";

const OTHERS: [&str; 6] = [
    // Namespaces with only some of the usual members.
    "std cooperative_groups",
    // Not the types that Linux has, or not CUDA's to declare.
    "int64_t uint64_t ulong",
    // They have overloads that CUDA files bring along, such as `atomicMax` of floats.
    "min max atomicAdd atomicSub atomicExch atomicMin atomicMax atomicInc atomicDec atomicCAS atomicAnd atomicOr atomicXor",
    // Of another sign, or with other results.
    "__popc __popcll __ffs __ffsll __hadd __rhadd __uhadd __urhadd __sad __umul24 __byte_perm __fns __saturatef",
    // They may be fused, or are not rounded correctly.
    "__fadd_rn __fsub_rn __fmul_rn __dadd_rn __dsub_rn __dmul_rn __fsqrt_rn __frsqrt_rn",
    // They do not take our types, or convert to them.
    "__ldg dim3 threadIdx blockIdx blockDim gridDim",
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
    let conversions = CONVERSIONS
        .split(' ')
        .flat_map(|name| ["rn", "rz", "ru", "rd"].map(|mode| format!("{name}_{mode}")));
    vectors.chain(conversions).chain(others.map(String::from))
}
