//! The *epilogue*: generated code that follows the source in the second pass.
//!
//! It defines an entry point for each kernel, and the other symbols that `gpu-rt-cpu` looks up.

use std::fmt::Write;

use gpu_rt_hal::CpuTarget;

use super::part::Part;
use super::survey::{Kernel, Survey, Variable};
use crate::probe::Probe;
use crate::symbol::source_name;

/// The prefix of a kernel's entry point. The kernel's symbol follows it.
pub const ENTRY_PREFIX: &str = "gpu_rt_entry_";
/// The prefix under which a variable is exported.
pub const VARIABLE_PREFIX: &str = "gpu_rt_variable_";
/// Replaces [`VARIABLE_PREFIX`] for a variable that has its value only after the module's
/// initialisers have run.
pub const COMPUTED_PREFIX: &str = "gpu_rt_computed_";
/// A symbol that modules export from ABI 2 on. It shows that a module's threads can pause to let
/// others run. Modules of ABI 1 lack it, and their threads never pause.
pub const TAKES_TURNS: &str = "gpu_rt_takes_turns";
/// The thread-local array that every `extern __shared__` array refers to.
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

/// Returns the epilogue for one object file ([`Part`]) of the module. `survey` is what the first
/// pass found, and each probe names one kernel or variable.
pub(super) fn write(
    probes: &[Probe],
    survey: &Survey,
    target: &CpuTarget,
    warp_size: u32,
    part: Part,
) -> String {
    let mut text = String::new();
    let mut exported = Vec::from_iter(survey.variables.iter().filter(|v| v.is_external));
    // Emit each probe, and an entry point for each kernel that belongs in this object file.
    for probe in probes {
        let signature = probe.signature();
        let keep = format!(
            "__attribute__((used, visibility(\"default\"))) char *gpu_rt_keep = {signature};"
        );
        let Some(kernel) = survey.kernels.get(probe.index) else {
            let variable = &survey.variables[probe.index - survey.kernels.len()];
            exported.extend((!variable.is_external).then_some(variable));
            // Letting the address escape keeps the variable, and makes the compiler assume that the
            // host may change it.
            let name = source_name(&variable.symbol);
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
        // Weak symbols make the linker merge the two parts' copies, even of `static` variables.
        let mut statics = survey.shared_by_parts();
        statics.retain(|&symbol| survey.locals.contains(symbol));
        statics.extend(INDICES.iter().filter(|_| part.is_main()));
        for symbol in statics {
            let _ = writeln!(text, r#"asm(".weak {symbol}\n.hidden {symbol}");"#);
        }
    }
    // Export the variables, and the symbols that describe the module.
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

/// Returns the C++ code of a kernel's entry point. `address` is an expression that names the
/// kernel.
fn entry(kernel: &Kernel, address: &str, part: Part) -> String {
    let Kernel {
        symbol,
        is_lockstep,
        ..
    } = kernel;
    // Inlining lets the loop over a vectorisable kernel's threads be vectorised. For other kernels
    // it saves a return, which the processor mispredicts after a wait.
    let is_inlined = kernel.is_short && !part.is_instrumented();
    let vectorise = kernel.is_vectorisable && is_inlined;
    let enter = |address: &str, number: u32, vectorise: bool| {
        format!(
            "gpu_rt_enter<{vectorise}, {is_lockstep}>({address}, gpu_rt_call<{address}, {number}>(), gpu_rt_b, gpu_rt_a);"
        )
    };
    // An `extern "C"` kernel may share its name with another function. A new declaration always
    // means the kernel, but GCC cannot inline through it. So the original name is used if both have
    // the same address.
    let c_name = format!("&gpu_rt_c::{symbol}");
    let (named, redeclared) = (enter(address, 0, vectorise), enter(&c_name, 1, false));
    let declaration =
        format!("namespace gpu_rt_c {{ extern \"C\" gpu_rt_this::function {symbol}; }}");
    let (declaration, body) = match (symbol.starts_with("_Z"), is_inlined) {
        (true, _) => ("", named),
        (false, false) => (&*declaration, redeclared),
        (false, true) => (
            &*declaration,
            format!("if (gpu_rt_is_same({address}, {c_name})) {named} else {redeclared}"),
        ),
    };
    let inlines = if is_inlined && !vectorise {
        ", flatten"
    } else {
        ""
    };
    // Flush the C library's buffer, or the text would appear after later output from Rust.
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
