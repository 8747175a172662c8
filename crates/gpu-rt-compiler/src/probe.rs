//! Asking the compiler for the types of kernels' parameters and of variables.
//!
//! A first pass tells which kernels the source has. A second names each of them in C++, after the
//! source, so that `probe.h` can spell its types. The first is needed because macros make kernels.
//! A variable is described as a function whose one parameter points to it, or to an array's element.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fmt::Write;

use cpp_demangle::{DemangleOptions, Symbol};
use gpu_rt_hal::{ErrorKind, Result};

use super::signature::Signature;
use super::{Job, KernelInfo, VariableTypes, includes, text};

/// Goes before the source in the second pass.
pub const PRELUDE: &str = include_str!("probe.h");

#[derive(Clone)]
pub struct Probe {
    /// Its place among the kernels, which the variables follow.
    pub index: usize,
    /// A C++ expression for the kernel's address.
    pub address: String,
    /// What must be in force for the expression to mean the kernel.
    using: String,
}

impl Probe {
    /// Names `gpu_rt_signature` for this kernel, anywhere after its [`scope`](Self::scope).
    pub fn signature(&self) -> String {
        let kernel = format!("gpu_rt_probe_{}::gpu_rt_this", self.index);
        format!(
            "gpu_rt_signature<{}, {kernel}::codes, {kernel}::pointer>",
            self.index
        )
    }

    /// A namespace that describes the kernel, and in which `more` may use its address.
    pub fn scope(&self, more: &str) -> String {
        let Self {
            index,
            address,
            using,
        } = self;
        format!(
            "namespace gpu_rt_probe_{index} {{ {using}\n\
             typedef decltype(gpu_rt_describe({address})) gpu_rt_this;\n{more} }}\n"
        )
    }
}

/// A symbol may repeat its own parts, and so stand for a name of any length.
struct ShortName(String);

impl Write for ShortName {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        const MAX_BYTES: usize = 64 << 10;
        self.0 += text;
        (self.0.len() <= MAX_BYTES)
            .then_some(())
            .ok_or(std::fmt::Error)
    }
}

fn demangle(symbol: &str, options: DemangleOptions) -> Option<String> {
    // A C name such as `f` would otherwise be read as a type.
    let symbol = symbol
        .starts_with("_Z")
        .then(|| Symbol::new(symbol))?
        .ok()?;
    let mut name = ShortName(String::new());
    (symbol.structured_demangle(&mut name, &options.no_return_type())).ok()?;
    let ShortName(name) = name;
    Some(name.replace("(anonymous namespace)::", ""))
}

/// A function's name as the source would write it, such as `blur::rows<float>`.
pub fn source_name(symbol: &str) -> String {
    let Some(name) = demangle(symbol, DemangleOptions::new()) else {
        return symbol.to_owned();
    };
    let mut depth = 0;
    let parameters = name.rfind(|character| {
        depth += i32::from(character == ')') - i32::from(character == '(');
        depth == 0
    });
    name[..parameters
        .filter(|_| name.ends_with(')'))
        .unwrap_or(name.len())]
        .to_owned()
}

/// C++ mangles a variable's name only if it is in a namespace.
pub fn variable_symbol(name: &str) -> String {
    let name = name.trim_start_matches("::");
    if !name.contains("::") {
        return name.to_owned();
    }
    let parts: Vec<String> = name
        .split("::")
        .map(|part| format!("{}{part}", part.len()))
        .collect();
    format!("_ZN{}E", parts.concat())
}

fn address_of(symbol: &str) -> String {
    let name = source_name(symbol);
    let whole = demangle(symbol, DemangleOptions::new());
    match whole.as_ref().and_then(|whole| whole.strip_prefix(&name)) {
        // The cast picks one of several overloads.
        Some(parameters) => format!("static_cast<void (*){parameters}>(&{name})"),
        None => format!("&{name}"),
    }
}

/// Lists the kernels of a first pass, with a probe for each and for the variables.
/// `lowered` has the symbol of each of the job's instantiations.
pub fn list(
    job: &Job,
    symbols: Vec<String>,
    lowered: &[String],
    variables: &[String],
) -> (Vec<KernelInfo>, Vec<Probe>) {
    let mut kernels: Vec<KernelInfo> = symbols.into_iter().map(KernelInfo::from_symbol).collect();
    let mut probes = Vec::new();
    for (index, kernel) in kernels.iter_mut().enumerate() {
        let requests = job.instantiations.iter().zip(lowered);
        let requests = requests.filter(|(_, symbol)| **symbol == kernel.symbol);
        let requests: Vec<String> = requests.map(|(name, _)| name.clone()).collect();
        let address = match requests.first() {
            Some(name) => format!("&{name}"),
            None => address_of(&kernel.symbol),
        };
        kernel.names.splice(..0, requests);
        probes.push(Probe {
            index,
            address,
            using: String::new(),
        });
    }
    probes.extend(probes_of_variables(job, variables, kernels.len()));
    (kernels, probes)
}

/// A probe that fails costs several more passes, so this leaves out those that are likely to: a
/// function's own variables, and those in a vendor's namespaces and classes, which are often private.
fn probes_of_variables(job: &Job, variables: &[String], first_index: usize) -> Vec<Probe> {
    let words = LazyCell::new(|| {
        let distinct = |text: &str| {
            let words = BTreeSet::from_iter(text::words(text));
            Vec::from_iter(words.into_iter().map(String::from))
        };
        let defined = job.defines.iter().flat_map(|(_, value)| distinct(value));
        BTreeSet::from_iter(defined.chain(find_in_all_text(job, distinct)))
    });
    let probe = |(index, symbol): (usize, &String)| {
        let name = source_name(symbol);
        let mut parts = name.rsplit("::");
        let is_plain = !name.starts_with("_Z") && parts.next()?.chars().all(text::is_word);
        (is_plain && parts.all(|scope| words.contains(scope))).then(|| Probe {
            index,
            address: format!(
                "static_cast<void (*)(gpu_rt_innermost<decltype(&{name})>::type)>(nullptr)"
            ),
            using: String::new(),
        })
    };
    (first_index..).zip(variables).filter_map(probe).collect()
}

/// Runs the second pass with as many of the probes as compile, which is nearly always all of them.
pub fn run<T>(job: &Job, probes: &[Probe], pass: impl Fn(&[Probe]) -> Result<T>) -> Result<T> {
    match pass(probes) {
        Err(error) if error.kind() == ErrorKind::Compile && !probes.is_empty() => {}
        result => return result,
    }
    // A failure that no probe causes, such as a missing function, is not worth searching for.
    pass(&[])?;
    // The symbol of an `extern "C"` kernel does not say which namespace holds it.
    let using = using_every_namespace(job);
    pass(&working(probes, &using, &|probes| pass(probes).is_ok()))
}

/// Those of `failing`, which do not compile together as they are, that can be made to.
fn working(failing: &[Probe], using: &str, compiles: &dyn Fn(&[Probe]) -> bool) -> Vec<Probe> {
    let widen = |probe: &Probe| Probe {
        using: using.to_owned(),
        ..probe.clone()
    };
    let widened: Vec<Probe> = failing.iter().map(widen).collect();
    if !using.is_empty() && compiles(&widened) {
        return widened;
    }
    if failing.len() < 2 {
        return Vec::new();
    }
    let halves = failing.chunks(failing.len().div_ceil(2));
    let settle = |half: &[Probe]| {
        if compiles(half) {
            half.to_vec()
        } else {
            working(half, using, compiles)
        }
    };
    halves.flat_map(settle).collect()
}

/// What `read` finds in the source and in all that it may include.
pub(super) fn find_in_all_text(job: &Job, read: fn(&str) -> Vec<String>) -> Vec<String> {
    let files = includes::find(job).files;
    let in_memory = job.headers.iter().map(|(_, text)| text).chain([&job.text]);
    let texts = files.values().map(|bytes| String::from_utf8_lossy(bytes));
    let texts = texts.chain(in_memory.map(Into::into));
    texts.flat_map(|text| read(&text)).collect()
}

/// Whether the source or anything that it may include has the word, perhaps only in a comment.
pub fn has_word(job: &Job, word: &str) -> bool {
    let all = find_in_all_text(job, |text| text::words(text).map(String::from).collect());
    all.iter().any(|own| own == word)
}

/// Those of the symbols that are true variables. NVRTC gives plain constants symbols too.
pub fn without_constants(job: &Job, mut symbols: Vec<String>) -> Vec<String> {
    let constants = find_in_all_text(job, text::constants);
    let is_constant = |symbol: &String| {
        let name = source_name(symbol);
        // CCCL's are all constant.
        name.starts_with("cuda::")
            || constants
                .iter()
                .any(|constant| name.rsplit("::").next() == Some(constant))
    };
    symbols.retain(|symbol| !is_constant(symbol));
    symbols
}

fn using_every_namespace(job: &Job) -> String {
    let mut namespaces = find_in_all_text(job, text::namespaces);
    namespaces.sort();
    namespaces.dedup();
    namespaces.iter().fold(String::new(), |mut using, name| {
        let _ = write!(using, "using namespace ::{name}; ");
        using
    })
}

/// Gives each kernel the signature that is among `symbols`, and returns what they say of the variables.
pub fn attach<'a>(
    kernels: &mut [KernelInfo],
    variables: &[String],
    symbols: impl IntoIterator<Item = &'a str>,
) -> VariableTypes {
    let mut types = VariableTypes::new();
    for (index, signature) in symbols.into_iter().filter_map(Signature::from_mangled) {
        if let Some(kernel) = kernels.get_mut(index) {
            kernel.signature = Some(signature);
        } else {
            let element = signature.parameters.first();
            let element = element.and_then(|own| Some((own.number?, own.size)));
            types.extend(variables.get(index - kernels.len()).cloned().zip(element));
        }
    }
    types
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_variables_that_the_source_could_name_are_probed() {
        let job = Job {
            text: "namespace own { __device__ int x; } __global__ void k() { static int y; }"
                .into(),
            ..Job::default()
        };
        let symbols = ["_ZN6vendor1xE", "_ZN3own1xE", "_ZZ1kvE1y", "x.1", "pasted"];
        let probes = probes_of_variables(&job, &symbols.map(String::from), 10);
        assert!(probes.iter().map(|probe| probe.index).eq([11, 14]));
    }

    #[test]
    fn symbols_become_source_names_and_addresses() {
        assert_eq!(source_name("f"), "f");
        assert_eq!(address_of("saxpy"), "&saxpy");
        assert_eq!(
            source_name("_ZN4blur4rowsIfLi3EEEvPT_"),
            "blur::rows<float, 3>"
        );
        assert_eq!(
            address_of("_Z4copyPKfPf"),
            "static_cast<void (*)(float const*, float*)>(&copy)"
        );
    }
}
