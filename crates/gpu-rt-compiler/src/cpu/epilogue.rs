//! What follows the source in the second pass: entry points, and other names for its variables.

use std::fmt::Write;

use gpu_rt_hal::CpuTarget;

use super::second_pass::Part;
use super::survey::{Kernel, Survey, Variable};
use crate::probe::{self, Probe};

pub const ENTRY_PREFIX: &str = "gpu_rt_entry_";
pub const VARIABLE_PREFIX: &str = "gpu_rt_variable_";
/// In its place, for a variable that has its value only once the module's initialisers have run.
pub const COMPUTED_PREFIX: &str = "gpu_rt_computed_";
/// Modules export it from ABI 2 on.
pub const TAKES_TURNS: &str = "gpu_rt_takes_turns";
pub const DYNAMIC_SHARED: &str = "gpu_rt_shared";
/// A symbol whose value is the module's warp size.
pub const WARP_SIZE: &str = "gpu_rt_warp_size";

/// The symbols of `threadIdx` and the like.
const INDICES: [&str; 4] = [
    "gpu_rt_thread_index",
    "gpu_rt_block_index",
    "gpu_rt_block_size",
    "gpu_rt_grid_size",
];

pub(super) fn write(
    probes: &[Probe],
    survey: &Survey,
    target: &CpuTarget,
    warp_size: u32,
    part: Part,
) -> String {
    let mut text = String::new();
    let mut exported = Vec::from_iter(survey.variables.iter().filter(|own| own.is_external));
    for probe in probes {
        let signature = probe.signature();
        let keep = format!("__attribute__((used)) void (*gpu_rt_keep)() = &{signature};");
        let Some(kernel) = survey.kernels.get(probe.index) else {
            let variable = &survey.variables[probe.index - survey.kernels.len()];
            exported.extend((!variable.is_external).then_some(variable));
            // With its address known outside, it is kept, and the compiler must expect the host to change it.
            let name = probe::source_name(&variable.symbol);
            let escape = format!(
                "__attribute__((used)) auto *gpu_rt_address = __builtin_addressof({name});"
            );
            text += &probe.scope(&(keep + &escape));
            continue;
        };
        if part.is_one_of_two && kernel.is_lockstep != part.has_lockstep_kernels {
            text += &probe.scope(&keep);
            continue;
        }
        text += &probe.scope(&(entry(kernel, &probe.address, part) + &keep));
    }
    if !survey.dynamic_shared.is_empty() {
        let (_, bytes) = target.shared_limits();
        let _ = writeln!(
            text,
            "__attribute__((used, aligned(1024))) __thread char {DYNAMIC_SHARED}[{bytes}];"
        );
    }
    // Every `extern __shared__` array is another name for the same memory, whatever its type.
    for name in &survey.dynamic_shared {
        let _ = writeln!(
            text,
            r#"asm(".globl {name}\n.hidden {name}\n.set {name}, {DYNAMIC_SHARED}");"#
        );
    }
    if part.is_one_of_two {
        // The linker then makes one of the two, even of those that are `static`.
        let mut statics = survey.shared_by_parts();
        statics.retain(|&symbol| survey.locals.contains(symbol));
        statics.extend(INDICES.iter().filter(|_| part.is_main()));
        for symbol in statics {
            let _ = writeln!(text, r#"asm(".weak {symbol}\n.hidden {symbol}");"#);
        }
    }
    if part.is_main() {
        for Variable {
            symbol,
            export,
            is_computed,
            ..
        } in exported
        {
            let prefix = if *is_computed {
                COMPUTED_PREFIX
            } else {
                VARIABLE_PREFIX
            };
            let _ = writeln!(
                text,
                r#"asm(".globl {prefix}{export}\n.set {prefix}{export}, {symbol}");"#
            );
        }
        let _ = writeln!(
            text,
            r#"asm(".globl {WARP_SIZE}\n.set {WARP_SIZE}, {warp_size}");"#
        );
        let _ = writeln!(
            text,
            r#"__attribute__((visibility("default"))) char {TAKES_TURNS};"#
        );
    }
    text
}

/// `address` is an expression with the kernel's name.
fn entry(kernel: &Kernel, address: &str, part: Part) -> String {
    let Kernel {
        symbol,
        is_lockstep,
        ..
    } = kernel;
    // The rows of a plain kernel can then be vectorised. Any other saves a return, which is mispredicted after a wait.
    let is_inlined = kernel.is_short && !part.is_instrumented();
    let is_plain = kernel.is_plain && is_inlined;
    let enter = |address: &str, number: u32, is_plain: bool| {
        format!(
            "gpu_rt_enter<{is_plain}, {is_lockstep}>({address}, gpu_rt_call<{address}, {number}>(), gpu_rt_b, gpu_rt_a);"
        )
    };
    // A C name may also be that of another function. Declared anew it means the kernel alone, but GCC cannot inline that.
    let own = format!("&gpu_rt_c::{symbol}");
    let (named, anew) = (enter(address, 0, is_plain), enter(&own, 1, false));
    let declaration =
        format!("namespace gpu_rt_c {{ extern \"C\" gpu_rt_this::function {symbol}; }}");
    let (declaration, body) = match (symbol.starts_with("_Z"), is_inlined) {
        (true, _) => ("", named),
        (false, false) => (&*declaration, anew),
        (false, true) => (
            &*declaration,
            format!("if (gpu_rt_is_same({address}, {own})) {named} else {anew}"),
        ),
    };
    let inlines = if is_inlined && !is_plain {
        ", flatten"
    } else {
        ""
    };
    // The C library would hold the text back, where Rust's own output does not pass through it.
    let flush = if kernel.prints {
        "gpu_rt_flush(nullptr);"
    } else {
        ""
    };
    format!(
        "{declaration}\nextern \"C\" __attribute__((visibility(\"default\"){inlines}))\n\
         void {ENTRY_PREFIX}{symbol}(gpu_rt_block *gpu_rt_b, const char *gpu_rt_a) {{ {body} {flush} gpu_rt_leave(gpu_rt_b); }}\n"
    )
}
