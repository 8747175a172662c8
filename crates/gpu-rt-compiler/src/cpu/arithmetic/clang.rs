//! Giving clang's code a GPU's arithmetic. Before the LLVM IR is optimised, shifts, divisions and
//! casts in its text are replaced by calls.
//!
//! The functions for shifts are written here, and the rest are in arithmetic_clang.h.

use std::ops::Range;

const PREFIX: &str = "gpu_rt_exact_";

/// Returns the LLVM IR with each instruction that could differ from a GPU's replaced by a call.
pub(in crate::cpu) fn make_exact(code: &str) -> String {
    let (mut edited, mut is_helper) = (String::with_capacity(code.len()), false);
    for line in code.lines() {
        if line.starts_with("define ") {
            // The replacement functions themselves must keep their instructions.
            is_helper = line.contains(PREFIX) || line.contains("gpu_rt_to_integer");
        }
        let instruction = line
            .split_once(" = ")
            .filter(|_| !is_helper && line.starts_with("  %"));
        let call = instruction.and_then(|(result, rest)| {
            // Metadata, such as the source's line, stays with the call.
            let (operation, metadata) = rest.split_at(rest.find(", !").unwrap_or(rest.len()));
            Some(format!("{result} = {}{metadata}", call_for(operation)?))
        });
        edited.extend([call.as_deref().unwrap_or(line), "\n"]);
    }
    edited
}

/// Returns the LLVM IR of the shift functions. They are not written in C++, because clang may pass
/// an `__int128` as two halves.
pub(in crate::cpu) fn shift_functions() -> String {
    let mut functions = String::new();
    for bits in [32, 64, 128] {
        for (name, too_far) in [("shl", "0"), ("lshr", "0"), ("ashr", "%shifted")] {
            let (integer, max) = (format!("i{bits}"), bits - 1);
            // A GPU reads only the low 32 bits of a count.
            functions += &format!(
                "define internal {integer} @{PREFIX}{name}_{integer}({integer} %value, {integer} %count) alwaysinline {{
  %low = and {integer} %count, 4294967295
  %fits = icmp ule {integer} %low, {max}
  %clamped = select i1 %fits, {integer} %low, {integer} {max}
  %shifted = {name} {integer} %value, %clamped
  %result = select i1 %fits, {integer} %shifted, {integer} {too_far}
  ret {integer} %result
}}
"
            );
        }
    }
    functions
}

/// Returns the call that replaces an instruction, or `None` if the instruction can stay.
fn call_for(operation: &str) -> Option<String> {
    let words = operation.split([' ', ',', '(', ')']);
    let is_flag = |word: &&str| ["", "nuw", "nsw", "exact", "noundef"].contains(word);
    let words: Vec<&str> = words.filter(|word| !is_flag(word)).take(6).collect();
    let cast = |name: &str, real: &str, value: &str, integer: &str| {
        (matches!(real, "float" | "double") && matches!(integer, "i8" | "i16" | "i32" | "i64"))
            .then(|| format!("call {integer} @{PREFIX}{name}_{real}_{integer}({real} {value})"))
    };
    let binary = |name: &str, integer: &str, [a, b]: [&str; 2], safe: Range<u64>| {
        (!b.parse().is_ok_and(|constant| safe.contains(&constant))).then(|| {
            format!("call {integer} @{PREFIX}{name}_{integer}({integer} {a}, {integer} {b})")
        })
    };
    match words[..] {
        [
            name @ ("shl" | "lshr" | "ashr"),
            integer @ ("i32" | "i64" | "i128"),
            a,
            b,
        ] => binary(name, integer, [a, b], 0..32),
        [
            name @ ("udiv" | "urem" | "sdiv" | "srem"),
            integer @ ("i32" | "i64"),
            a,
            b,
        ] => binary(name, integer, [a, b], 1..u64::MAX),
        [name @ ("fptosi" | "fptoui"), real, value, "to", integer] => {
            cast(name, real, value, integer)
        }
        // From version 14, clang can emit saturating casts, which it does not fold away when they
        // are constant.
        ["call", integer, callee, real, value] => {
            let (name, _) = callee.strip_prefix("@llvm.")?.split_once(".sat.")?;
            cast(name, real, value, integer)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_instructions_that_could_differ_become_calls() {
        let code = "define void @k() {
  %a = shl nuw i32 1, %n, !dbg !7
  %b = sdiv exact i64 %p, 4
  %c = call i8 @llvm.fptoui.sat.i8.f32(float 3.000000e+02)
  %d = srem i32 %a, -1
  %e = shl <4 x i32> %v, %w
}
define i32 @gpu_rt_exact_shl_i32() {
  %a = shl i32 1, %n
}
";
        let expected = (code.replacen(
            "shl nuw i32 1, %n",
            "call i32 @gpu_rt_exact_shl_i32(i32 1, i32 %n)",
            1,
        ))
        .replace("llvm.fptoui.sat.i8.f32", "gpu_rt_exact_fptoui_float_i8")
        .replace(
            "srem i32 %a, -1",
            "call i32 @gpu_rt_exact_srem_i32(i32 %a, i32 -1)",
        );
        assert_eq!(super::make_exact(code), expected);
    }
}
