//! The first pass, which compiles the source to an object file that is inspected and never run.

use std::fmt::Write;

use gpu_rt_hal::Result;

use super::arithmetic::shifts;
use super::build::Build;
use super::survey::{self, INSTANCE_PREFIX, KERNEL_ALIGNMENT, Survey};
use crate::text;

/// An option without which GCC computes an initialiser such as `1.0f / 0.0f` at run time. With it,
/// GCC 12 can give -0 for `float(int(x))`, so it is used only for sources that have run-time
/// initialisers.
pub(super) const FOLDS_INFINITIES: &str = "-fno-trapping-math";

/// Runs the first pass. Returns what it found in the source, and the compiler's log.
pub(super) fn run(build: &Build<'_>) -> Result<(Survey, String)> {
    let (unit, toolchain) = (build.unit, build.toolchain);
    // Taking a template instance's address makes the compiler emit the instance.
    let mut instances = String::new();
    for (index, (_, name)) in unit.instantiations.iter().enumerate() {
        let _ = writeln!(instances, "auto {INSTANCE_PREFIX}{index} = &{name};");
    }
    let source = build.write("unit.cpp", build.headers.around(unit, "", &instances))?;
    let marker = format!("-DGPU_RT_FIRST_PASS={KERNEL_ALIGNMENT}");
    let options = ["-c", "-ffunction-sections", "-fdata-sections", &marker];

    // The object is instrumented, so that calls of hooks show which kernels have volatile accesses.
    let volatile = toolchain.volatile_hook_options();
    if volatile.is_empty() && text::has_word(&unit.code, "volatile") {
        let log = "a source with `volatile` needs g++ or clang 11 or later, to keep a warp's lanes in step";
        return Err(build.error("the cpu backend", log));
    }
    let records = (!toolchain.is_clang()).then_some(shifts::RECORDS_SHIFTS);
    let instrumented = |bounds| {
        // Without `-fplt`, a call would look like taking the function's address.
        let extra = ["-O0", "-fplt", "-fsanitize=thread", bounds];
        let keeps = toolchain.keeps_unused_variables();
        build.compile(
            &source,
            &[&options, &extra[..], volatile, keeps, records.as_slice()].concat(),
        )
    };
    let (object, log) = match instrumented("-DGPU_RT_SHOWS_BOUNDS") {
        // Launch bounds are passed through this attribute, where clang refuses a value that depends
        // on a template parameter. The bounds are then left out.
        Err(error) if error.to_string().contains("patchable_function_entry") => {
            instrumented("-UGPU_RT_SHOWS_BOUNDS")
        }
        result => result,
    }?;
    let object = build.parse(&object)?;
    let mut survey =
        survey::read(&object, unit.instantiations.len()).ok_or_else(|| toolchain.unreadable())?;
    survey.has_shifts =
        shifts::has_shifts(&object) || toolchain.is_clang() && log.contains(shifts::WARNING);

    survey.find_computed(&object);
    if survey.variables.iter().any(|variable| variable.is_computed) {
        // Only an optimised object shows that a constructor does nothing.
        let extra = ["-O1", "-w", FOLDS_INFINITIES];
        let (object, _) = build.compile(&source, &[&options[..], &extra].concat())?;
        survey.has_initialisers = true;
        survey.find_computed(&build.parse(&object)?);
    }
    Ok((survey, log))
}
