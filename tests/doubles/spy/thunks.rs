//! Libraries, built on the spot, in which every function hands its name and arguments to the spy.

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
/// No function that gpu-rt calls takes a float or more than this many words, in registers and on the
/// stack. So one signature forwards them all, and the words that a function lacks are never used.
const WORDS: usize = 20;

#[rustfmt::skip]
pub(crate) type Function = unsafe extern "C" fn(
    usize, usize, usize, usize, usize, usize, usize, usize, usize, usize,
    usize, usize, usize, usize, usize, usize, usize, usize, usize, usize,
) -> usize;

#[repr(transparent)]
pub(crate) struct Arguments(pub(crate) [usize; WORDS]);

impl Arguments {
    pub(crate) fn output<T>(&self, index: usize) -> *mut T {
        self.0[index] as *mut T
    }
}

/// # Safety
///
/// The arguments are right for the function.
#[rustfmt::skip]
pub(crate) unsafe fn call(function: Function, Arguments(words): &Arguments) -> usize {
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t] = *words;
    // SAFETY: the caller's promise is the one needed.
    unsafe { function(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t) }
}

/// All that these vendors' libraries export under their usual prefixes.
pub(crate) fn functions_of(paths: &[PathBuf]) -> Result<HashMap<String, Function>, Box<dyn Error>> {
    let mut functions = HashMap::new();
    for path in paths {
        // SAFETY: it is loaded already.
        let (library, image) = (unsafe { Library::new(path)? }, fs::read(path)?);
        for symbol in object::File::parse(&image[..])?.dynamic_symbols() {
            let name = symbol.name()?;
            if symbol.kind() == SymbolKind::Text
                && symbol.is_definition()
                && (name.starts_with("cu") || name.starts_with("hip"))
                // SAFETY: see `WORDS`.
                && let Ok(function) = unsafe { library.get::<Function>(name.as_bytes()) }
            {
                functions.insert(name.to_owned(), *function);
            }
        }
    }
    Ok(functions)
}

/// # Safety
///
/// The name lives for good, and the arguments are right for that function.
unsafe extern "C" fn hook(name: *const c_char, arguments: &Arguments) -> usize {
    // SAFETY: the caller's promise is the one needed.
    unsafe {
        let name = CStr::from_ptr(name).to_str().unwrap();
        crate::SPY.wait().intercept(name, arguments)
    }
}

/// Puts files of these names, and then the folder `also`, first where gpu-rt looks.
///
/// # Safety
///
/// No other thread reads the environment.
pub(crate) unsafe fn install(
    names: &[String],
    files: &[String],
    also: Option<&Path>,
) -> Result<(), Box<dyn Error>> {
    let list = |prefix| {
        let words: Vec<_> = (0..WORDS).map(|index| format!("{prefix}{index}")).collect();
        words.join(", ")
    };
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
    places.extend(also.map(Path::to_owned));
    places.extend(env::var_os(PATH_VARIABLE).iter().flat_map(env::split_paths));
    // SAFETY: the caller's promise is the one needed.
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
