//! Generates and compiles the libraries that gpu-rt loads in place of the vendor's. Each function
//! in them is a thunk that passes its name and arguments to the spy (`lib.rs`).

use std::collections::HashMap;
use std::error::Error;
use std::ffi::{CStr, c_char};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

use libloading::Library;
use object::{Object, ObjectSymbol, SymbolKind};

const PATH_VARIABLE: &str = "GPU_RT_LIBRARY_PATH";
/// The number of machine words that every thunk takes and forwards. No function that gpu-rt calls
/// takes a float or more words than this, in registers and on the stack, so one signature fits them
/// all. A function with fewer parameters ignores the extra words.
const WORDS: usize = 20;

#[rustfmt::skip]
pub(crate) type Function = unsafe extern "C" fn(
    usize, usize, usize, usize, usize, usize, usize, usize, usize, usize,
    usize, usize, usize, usize, usize, usize, usize, usize, usize, usize,
) -> usize;

/// A call's arguments as machine words. Words past the function's last parameter hold garbage.
#[repr(transparent)]
pub(crate) struct Arguments(pub(crate) [usize; WORDS]);

impl Arguments {
    /// Returns the argument at `index` as a pointer.
    pub(crate) fn output<T>(&self, index: usize) -> *mut T {
        self.0[index] as *mut T
    }
}

/// Calls a function of the real library.
///
/// # Safety
///
/// The leading words must be valid arguments for `function`.
#[rustfmt::skip]
pub(crate) unsafe fn call(function: Function, Arguments(words): &Arguments) -> usize {
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t] = *words;
    // SAFETY: the caller guarantees valid arguments, and the C calling convention lets the function
    // ignore the extra words.
    unsafe { function(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t) }
}

/// Returns every function that these libraries export with the prefix `cu` or `hip`.
pub(crate) fn functions_of(paths: &[PathBuf]) -> Result<HashMap<String, Function>, Box<dyn Error>> {
    let mut functions = HashMap::new();
    for path in paths {
        // SAFETY: the caller has already loaded the library, so no initialiser runs.
        let (library, image) = (unsafe { Library::new(path)? }, fs::read(path)?);
        for symbol in object::File::parse(&image[..])?.dynamic_symbols() {
            let name = symbol.name()?;
            if symbol.kind() == SymbolKind::Text
                && symbol.is_definition()
                && (name.starts_with("cu") || name.starts_with("hip"))
                // SAFETY: `Function` can call every function that gpu-rt uses, as `WORDS` explains.
                && let Ok(function) = unsafe { library.get::<Function>(name.as_bytes()) }
            {
                functions.insert(name.to_owned(), *function);
            }
        }
    }
    Ok(functions)
}

/// The function that every thunk calls.
///
/// # Safety
///
/// `name` must be a static C string, and `arguments` must be valid for the function of that name.
unsafe extern "C" fn hook(name: *const c_char, arguments: &Arguments) -> usize {
    // SAFETY: each thunk passes its own name as a string literal, and the arguments with which it
    // was called.
    unsafe {
        let name = CStr::from_ptr(name).to_str().unwrap();
        crate::SPY.wait().intercept(name, arguments)
    }
}

/// Builds a library with a thunk for each of `names`, and copies it to each name in `files`. Puts
/// the copies, and then `extra_folder`, at the front of gpu-rt's library search path.
///
/// # Safety
///
/// No other thread may be reading the environment, since this sets `GPU_RT_LIBRARY_PATH`.
pub(crate) unsafe fn install(
    names: &[String],
    files: &[String],
    extra_folder: Option<&Path>,
) -> Result<(), Box<dyn Error>> {
    let list = |prefix| {
        let words: Vec<_> = (0..WORDS).map(|index| format!("{prefix}{index}")).collect();
        words.join(", ")
    };
    // The C++ source has `hook`'s address as a literal, so the library works only in this process.
    let mut source = format!(
        "using W = unsigned long;\n\
         #define THUNK(name) extern \"C\" W name({}) {{ W words[] = {{{}}}; \\\n\
         return ((W (*)(const char *, W *)){}ul)(#name, words); }}\n",
        list("W w"),
        list("w"),
        hook as *const () as usize
    );
    source.extend(names.iter().map(|name| format!("THUNK({name})\n")));

    let folder = tempfile::tempdir()?.keep();
    remove_at_exit(&folder);
    let [text, library] = ["spy.cpp", "spy.so"].map(|name| folder.join(name));
    fs::write(&text, source)?;
    let mut compiler = Command::new("c++");
    let built = (compiler
        .args(["-shared", "-fPIC", "-o"])
        .args([&library, &text]))
    .status();
    if !built.map_err(|cause| format!("c++: {cause}"))?.success() {
        return Err("c++ cannot build the spy".into());
    }
    let mut places: Vec<PathBuf> = files.iter().map(|name| folder.join(name)).collect();
    for file in &places {
        fs::copy(&library, file)?;
    }
    places.extend(extra_folder.map(Path::to_owned));
    places.extend(env::var_os(PATH_VARIABLE).iter().flat_map(env::split_paths));
    // SAFETY: the caller guarantees that no other thread reads the environment.
    unsafe { env::set_var(PATH_VARIABLE, env::join_paths(places)?) };
    Ok(())
}

fn remove_at_exit(folder: &Path) {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    extern "C" fn remove() {
        let _ = fs::remove_dir_all(FOLDER.wait());
    }
    FOLDER.get_or_init(|| folder.to_owned());
    // SAFETY: the handler touches only a static that is never destroyed.
    unsafe { libc::atexit(remove) };
}
