//! Compile options, and how they and a source become a [`Job`].

use std::borrow::Cow;
use std::path::{Component, Path, PathBuf};

use gpu_rt_hal::{BackendKind, Error, Result, WarpSize};

use crate::{Job, dialect, includes};

/// What the compiler's messages call source that is not a file.
const SOURCE_NAME: &str = "source.cu";

/// Kernel source, from a string or a file.
pub struct Source<'a> {
    name: String,
    text: Cow<'a, str>,
    /// The absolute path, if the source is a file.
    pub(crate) file: Option<PathBuf>,
}

impl<'a> Source<'a> {
    /// Creates a source from text. The compiler's messages call it `source.cu`.
    pub fn of_text(text: &'a str) -> Self {
        Self {
            name: SOURCE_NAME.into(),
            text: text.into(),
            file: None,
        }
    }

    /// Reads a source file. Bytes that are not UTF-8 are replaced.
    pub fn read(path: &Path) -> Result<Self> {
        let unreadable = |cause| Error::io(format!("read {}", path.display()), cause);
        let bytes = includes::read_file(path).map_err(unreadable)?;
        Ok(Self {
            name: path.display().to_string(),
            text: String::from_utf8_lossy(&bytes).into_owned().into(),
            file: Some(std::path::absolute(path).map_err(unreadable)?),
        })
    }
}

/// Options for compiling kernel source, for `Device::compile_with` or
/// [`Precompiled`](crate::precompiled::Precompiled). One value can be used with any number of
/// devices.
///
/// ```
/// # use gpu_rt::{CompileOptions, Device};
/// let source = "template <class T> __global__ void set(T *x) { x[threadIdx.x] = VALUE; }";
/// let options = CompileOptions::new().define("VALUE", 3).instantiate("set<float>");
/// let module = Device::open("cpu")?.compile_with(source, &options)?;
/// let set = module.kernel::<(*mut f32,)>("set<float>")?;
/// # Ok::<(), gpu_rt::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct CompileOptions {
    include_dirs: Vec<PathBuf>,
    headers: Vec<(String, String)>,
    defines: Vec<(String, String)>,
    undefines: Vec<String>,
    options: Vec<(Option<BackendKind>, String)>,
    instantiations: Vec<String>,
    warp_size: Option<WarpSize>,
}

impl Job {
    /// Creates the job that compiles a source with these options on one backend.
    ///
    /// Fails if a macro's or a header's name is malformed, or if any text holds a NUL byte.
    pub fn new(
        source: &Source<'_>,
        options: &CompileOptions,
        backend: BackendKind,
    ) -> Result<Self> {
        options.for_backend(backend).into_job(backend, source)
    }
}

impl CompileOptions {
    /// Creates the default options: C++17, optimised, for the device's own architecture.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a folder in which to look for includes.
    pub fn include_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.include_dirs.push(folder.into());
        self
    }

    /// Adds a header that is not a file, such as one embedded with `include_str!`.
    pub fn header(mut self, name: impl Into<String>, contents: impl Into<String>) -> Self {
        set(&mut self.headers, name.into(), contents.into());
        self
    }

    /// Defines a macro, as `#define name value` would. A later value replaces an earlier one.
    ///
    /// `__CUDA_ARCH__`, `CUDA_VERSION`, `CUDART_VERSION` and the `__CUDACC_VER_*__` macros can be
    /// set only on HIP and the CPU. On CUDA they keep their true values.
    pub fn define(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        let name = name.into();
        self.undefines.retain(|other| *other != name);
        set(&mut self.defines, name, value.to_string());
        self
    }

    /// Removes a macro. For example, removing `__CUDA_ARCH__` selects the portable branch of a file
    /// that has one.
    ///
    /// On CUDA, the version macros that [`define`](Self::define) lists cannot be removed.
    pub fn undefine(mut self, name: impl Into<String>) -> Self {
        self.undefines.push(name.into());
        self
    }

    /// Passes one argument to the compiler, on every backend. No shell is involved.
    ///
    /// `-D` and `-U` act as [`define`](Self::define) and [`undefine`](Self::undefine) do. If
    /// another option includes a header, as `-include` does, they are passed on unchanged so that
    /// the header sees them. They then also apply to gpu-rt's built-in headers.
    pub fn option(mut self, option: impl Into<String>) -> Self {
        self.options.push((None, option.into()));
        self
    }

    /// Passes one argument to one backend's compiler only, such as `--use_fast_math` to CUDA's.
    pub fn option_for(mut self, backend: BackendKind, option: impl Into<String>) -> Self {
        self.options.push((Some(backend), option.into()));
        self
    }

    /// Compiles an instance of a kernel template, such as `scale<float>`. The kernel can then be
    /// looked up by that name.
    ///
    /// Without this, looking up an instance compiles the source again. A module that was loaded
    /// from a precompiled file cannot do that.
    pub fn instantiate(mut self, name: impl Into<String>) -> Self {
        self.instantiations.push(name.into());
        self
    }

    /// Chooses the warp size that kernels see on hardware with wavefronts of 64 threads.
    ///
    /// By default, a source that includes a `hip/` header gets [`WarpSize::Hardware`], and any
    /// other source gets [`WarpSize::Cuda`]. `Module::warp_size` returns the size that was used.
    pub fn warp_size(mut self, size: WarpSize) -> Self {
        self.warp_size = Some(size);
        self
    }

    /// Keeps one backend's options, and turns each `-D` and `-U` among them into a define or an
    /// undefine.
    ///
    /// As command-line options they would also apply to the built-in headers, where `-DT=float`
    /// would break the templates.
    fn for_backend(&self, backend: BackendKind) -> Self {
        let mut new = Self {
            defines: Vec::new(),
            undefines: Vec::new(),
            options: Vec::new(),
            ..self.clone()
        };
        let applies =
            |(only, _): &&(Option<BackendKind>, _)| only.is_none_or(|only| only == backend);
        let options = self.options.iter().filter(applies);
        let mut options = options.map(|(_, option)| option);
        // A header that an option includes comes before the defines in the translation unit. It
        // sees only command-line macros, so `-D` and `-U` must then stay options.
        let keeps_all = options.clone().any(|option| {
            ["-include", "--pre-include", "-imacros"]
                .iter()
                .any(|start| option.starts_with(start))
        });
        while let Some(option) = options.next() {
            let mut operand = |rest: &str| match rest.trim_start() {
                "" => options.next().cloned().unwrap_or_default(),
                rest => rest.to_owned(),
            };
            // On CUDA, `define` ignores the version macros, so they stay options.
            let is_version = backend == BackendKind::Cuda
                && (dialect::VERSION_MACROS.iter()).any(|name| option.contains(name));
            new = match option.split_at_checked(2) {
                _ if keeps_all || is_version => new.option(option),
                Some(("-D", rest)) => {
                    let define = operand(rest);
                    let (name, value) = define.split_once('=').unwrap_or((&define, "1"));
                    new.define(name, value)
                }
                Some(("-U", rest)) => new.undefine(operand(rest)),
                // The next option is meant for one of the compiler's tools.
                Some(("-X", tool)) if !tool.contains('=') => new.option(option).option(operand("")),
                _ => new.option(option),
            };
        }
        new = (self.defines.iter()).fold(new, |new, (name, value)| new.define(name, value));
        self.undefines.iter().fold(new, Self::undefine)
    }

    /// Checks the names of macros and headers, makes the folders absolute, and builds the job.
    fn into_job(self, backend: BackendKind, source: &Source<'_>) -> Result<Job> {
        let no_value = String::new();
        let undefined = self.undefines.iter().map(|name| (name, &no_value));
        for (name, value) in self
            .defines
            .iter()
            .map(|(name, value)| (name, value))
            .chain(undefined)
        {
            let identifier = name.split('(').next().unwrap_or_default();
            let is_word = identifier.chars().all(|c| c == '_' || c.is_alphanumeric());
            if !is_word || !identifier.starts_with(|c: char| !c.is_numeric()) {
                return Err(Error::invalid(format!("{name:?} is not a macro's name")));
            }
            if [name, value]
                .iter()
                .any(|text| text.contains(['\n', '\r']) || text.ends_with('\\'))
            {
                return Err(Error::invalid(format!(
                    "the definition of {identifier} does not fit on one line"
                )));
            }
        }
        for (name, _) in &self.headers {
            if name.is_empty()
                || !Path::new(name)
                    .components()
                    .all(|c| matches!(c, Component::Normal(_)))
            {
                return Err(Error::invalid(format!(
                    "the header name {name:?} must be relative, with no . or .."
                )));
            }
        }
        let folders = (source.file.as_deref().and_then(Path::parent))
            .into_iter()
            .chain(self.include_dirs.iter().map(PathBuf::as_path));
        let absolute = |folder: &Path| {
            std::path::absolute(folder)
                .map_err(|cause| Error::io(format!("find the folder {folder:?}"), cause))
        };
        let without_bom = |text: &str| text.trim_start_matches('\u{feff}').to_owned();
        let is_settable = |name: &String| {
            backend != BackendKind::Cuda || !dialect::VERSION_MACROS.contains(&&name[..])
        };
        let job = Job {
            text: without_bom(&source.text),
            name: source.name.clone(),
            include_dirs: folders.map(absolute).collect::<Result<_>>()?,
            headers: self
                .headers
                .iter()
                .map(|(name, text)| (name.clone(), without_bom(text)))
                .collect(),
            defines: self
                .defines
                .iter()
                .filter(|(name, _)| is_settable(name))
                .cloned()
                .collect(),
            undefines: self
                .undefines
                .iter()
                .filter(|name| is_settable(name))
                .cloned()
                .collect(),
            options: self.options.into_iter().map(|(_, option)| option).collect(),
            instantiations: self.instantiations,
            warp_size: self.warp_size,
            implicit_includes: &[],
        };
        check_no_nul(&job)?;
        Ok(job)
    }
}

fn set(pairs: &mut Vec<(String, String)>, name: String, value: String) {
    pairs.retain(|(other, _)| *other != name);
    pairs.push((name, value));
}

fn check_no_nul(job: &Job) -> Result<()> {
    if job.text.contains('\0') {
        return Err(Error::invalid(format!(
            "{} holds a NUL byte; is it UTF-16, or not text?",
            job.name
        )));
    }
    let pairs = job
        .headers
        .iter()
        .chain(&job.defines)
        .flat_map(|(name, value)| [name, value]);
    let mut texts = pairs
        .chain(&job.undefines)
        .chain(&job.options)
        .chain(&job.instantiations);
    match texts.find(|text| text.contains('\0')) {
        Some(text) => Err(Error::invalid(format!("{text:.80?} holds a NUL byte"))),
        None => Ok(()),
    }
}
