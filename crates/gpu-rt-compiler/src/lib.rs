//! What goes into a backend's compiler and what comes out, with the steps that all of them share.

pub mod cache;
#[cfg(feature = "cpu")]
pub mod cpu;
pub mod dialect;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod includes;
pub mod mirror;
pub mod number;
mod open;
mod options;
mod platform;
pub mod precompiled;
pub mod probe;
pub mod record;
#[cfg(any(feature = "cuda", feature = "hip"))]
mod rtc;
pub mod signature;
mod target;
pub mod text;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use gpu_rt_hal::{Error, ErrorKind, Result, WarpSize};

pub use includes::{inputs_of, read_file};
use number::Number;
pub use open::{open, open_any};
pub use options::{CompileOptions, Source};
pub use platform::Platform;
use signature::Signature;

/// What messages call the code that follows the source.
pub const GENERATED: &str = "<generated>";

/// One source file, and everything that shapes how it compiles. No field holds a NUL.
#[derive(Clone, Debug, Default)]
pub struct Job {
    pub text: String,
    /// What the compiler's messages call the source.
    pub name: String,
    /// Absolute, in the order in which they are searched.
    pub include_dirs: Vec<PathBuf>,
    /// Names and contents of headers that are not files.
    pub headers: Vec<(String, String)>,
    pub defines: Vec<(String, String)>,
    /// Macros to remove, after the defaults have been set.
    pub undefines: Vec<String>,
    pub options: Vec<String>,
    pub instantiations: Vec<String>,
    /// None leaves it to the source.
    pub warp_size: Option<WarpSize>,
    /// What to include before the source.
    pub implicit_includes: &'static [&'static str],
}

impl Job {
    /// The whole translation unit. Defines follow the prelude, so that they cannot disturb it.
    pub fn unit(&self, prelude: &str, epilogue: &str) -> String {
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

    /// Makes messages call what follows by this name, and not by a temporary file's.
    fn first_line_of(name: &str) -> String {
        let name = name.replace('\\', "\\\\").replace('"', "\\\"");
        format!("#line 1 \"{}\"\n", name.replace(['\n', '\r'], " "))
    }

    pub fn failed(&self, compiler: &str, log: &str) -> Error {
        let message = format!(
            "{compiler} cannot compile {}:\n{}{}",
            self.name,
            log.trim_end(),
            dialect::notes_on(self, log)
        );
        Error::new(ErrorKind::Compile, message)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Compiled {
    pub image: Vec<u8>,
    pub log: String,
    pub kernels: Vec<KernelInfo>,
    /// Whether it has variables on the device, which a second module would not share.
    pub has_variables: bool,
    pub variable_types: VariableTypes,
    pub warp_size: u32,
}

/// By symbol, for each variable that is made of known numbers: those, and the bytes of an element if
/// it is a C array, or else its own.
pub type VariableTypes = BTreeMap<String, (Number, usize)>;

#[derive(Clone, Debug, PartialEq)]
pub struct KernelInfo {
    pub symbol: String,
    /// How it may be asked for, besides by symbol. The first is the one to show.
    pub names: Vec<String>,
    /// None where only the image can tell, and then only sizes.
    pub signature: Option<Signature>,
    /// A `__launch_bounds__` that the image does not carry.
    pub max_threads: Option<u32>,
    /// The same of its `__shared__` variables' bytes.
    pub shared_bytes: Option<u32>,
}

impl KernelInfo {
    pub fn from_symbol(symbol: String) -> Self {
        Self {
            names: vec![probe::source_name(&symbol)],
            symbol,
            signature: None,
            max_threads: None,
            shared_bytes: None,
        }
    }

    /// A line for the log, if its signature is unknown.
    pub fn warning(&self) -> Option<String> {
        let name = &self.names[0];
        self.signature.is_none().then(|| {
            format!(
                "warning: the types of {name} are not checked, since C++ cannot name it uniquely\n"
            )
        })
    }
}

/// The compiler that a backend found. See `backend::compiler`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CompilerInfo {
    /// Such as `NVRTC`, `hipRTC`, `GCC` or `Clang`.
    pub name: String,
    /// Such as `13.0` or `12.2.0`.
    pub version: String,
    /// Its library, or the C++ compiler's program as that is run, which may be a name on the `PATH`.
    pub path: PathBuf,
}

/// Turns source into native code for one architecture.
pub trait Compiler: Send + Sync {
    /// Differs whenever the same job could give different code, with this crate's source unchanged.
    fn identity(&self) -> String;
    /// Its name and version, for messages.
    fn title(&self) -> String;
    fn info(&self) -> Result<CompilerInfo>;
    /// Does what was put off until a job had to be compiled. That may change the identity, once.
    fn load(&self) -> Result<()> {
        Ok(())
    }
    fn compile(&self, job: &Job) -> Result<Compiled>;
}

/// Tells a file from another that is later installed in its place.
pub fn file_identity(path: &Path) -> String {
    let stamp = path
        .metadata()
        .map(|file| (file.len(), file.modified().ok()));
    format!("{} {:?}", path.display(), stamp.ok())
}

/// A temporary folder for a compiler's files, which no other user can change, whatever the umask.
pub fn private_folder() -> std::io::Result<tempfile::TempDir> {
    let builder = &mut tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.tempdir()
}
