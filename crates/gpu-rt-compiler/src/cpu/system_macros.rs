//! Asking the C++ compiler for the macros of the system's headers.

use std::fmt::Write;

use gpu_rt_hal::Result;

use super::build::Build;
use crate::dialect::system_macros::SystemMacros;

/// The start of the line that comes before each header that exists. The header's name follows.
const MARK: &str = "#define GPU_RT_HEADER ";

pub(super) fn of(build: &Build<'_>, headers: &[&str]) -> Result<SystemMacros> {
    let mut source = String::new();
    for name in headers {
        let _ = writeln!(
            source,
            "#if __has_include(<{name}>)\n#undef GPU_RT_HEADER\n{MARK}\"{name}\"\n#include <{name}>\n#endif"
        );
    }
    let output = build.definitions(&build.write("unit.cpp", source)?)?;
    let parts = output.split(MARK).skip(1);
    let directives = parts.filter_map(|part| {
        let (name, text) = part.split_once('\n')?;
        let lines = text.split_inclusive('\n');
        let lines = lines.filter(|line| line.starts_with("#define") || line.starts_with("#undef"));
        Some((name.trim_matches('"').to_owned(), lines.collect()))
    });
    Ok(SystemMacros {
        directives: directives.collect(),
        files: build.system_headers(),
        ..SystemMacros::default()
    })
}
