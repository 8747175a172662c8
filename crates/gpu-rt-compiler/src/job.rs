//! The input of a compiler.

use std::fmt::Write;
use std::path::PathBuf;

use gpu_rt_hal::WarpSize;

/// The file name that messages and debug information give to the code we add after the source.
pub const GENERATED: &str = "<generated>";

/// One source file, and everything that shapes how it compiles. No field holds a NUL.
#[derive(Clone, Debug, Default)]
pub struct Job {
    pub(crate) text: String,
    /// What the compiler's messages call the source.
    pub(crate) name: String,
    /// Absolute paths, in the order in which they are searched.
    pub(crate) include_dirs: Vec<PathBuf>,
    /// Names and contents of headers that are not files.
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) defines: Vec<(String, String)>,
    /// Macros to remove, after the defaults have been set.
    pub(crate) undefines: Vec<String>,
    pub(crate) options: Vec<String>,
    pub(crate) instantiations: Vec<String>,
    /// `None` lets the source decide, by whether it includes a `hip/` header.
    pub(crate) warp_size: Option<WarpSize>,
    /// The headers to include before the source.
    pub(crate) implicit_includes: &'static [&'static str],
}

impl Job {
    /// Returns the name that messages give to the source.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns a job that compiles one template instance, in place of those that this job names.
    pub fn for_instance(&self, name: &str) -> Self {
        Self {
            instantiations: vec![name.to_owned()],
            ..self.clone()
        }
    }

    /// Returns the whole translation unit. Defines follow the prelude, so they cannot disturb it.
    pub(crate) fn unit(&self, prelude: &str, epilogue: &str) -> String {
        let mut unit = format!("{prelude}\n#line 1 \"<defines>\"\n");
        for (name, value) in &self.defines {
            let _ = writeln!(unit, "#define {name} {value}");
        }
        unit += "#ifndef GPU_RT_CUDA\n#include <gpu_rt/core/versions.h>\n#endif\n";
        // The prelude's `assert` did not see the defines.
        unit += "#ifdef NDEBUG\n#include <gpu_rt/std/assert.h>\n#endif\n";
        for name in &self.undefines {
            let _ = writeln!(unit, "#undef {name}");
        }
        for name in self.implicit_includes {
            let _ = writeln!(unit, "#include <{name}>");
        }
        let _ = write!(unit, "{}{}\n\n", Self::first_line_of(&self.name), self.text);
        let _ = writeln!(unit, "{}{epilogue}", Self::first_line_of(GENERATED));
        unit
    }

    /// Returns a `#line` directive, so that messages show this name and not a temporary file's.
    pub(crate) fn first_line_of(name: &str) -> String {
        let name = name.replace('\\', "\\\\").replace('"', "\\\"");
        format!("#line 1 \"{}\"\n", name.replace(['\n', '\r'], " "))
    }
}
