//! Finding the types of kernels' parameters and of variables, by asking the C++ compiler.
//!
//! The source is compiled twice. The first pass lists its kernels, which cannot be read from the
//! text because macros can define them. The second pass appends a *probe* for each kernel: C++ code
//! that instantiates a template of `probe.h` with the kernel's address. The mangled name of that
//! instance encodes the parameter types.
//!
//! A variable is probed as a function whose one parameter points to the variable, or to an element
//! if it is an array.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fmt::Write;

use gpu_rt_hal::{ErrorKind, Result};

use crate::includes::find_in_all_text;
use crate::signature::Signature;
use crate::symbol::address_of;
pub use crate::symbol::{source_name, variable_symbol};
use crate::{Job, KernelInfo, VariableTypes, text};

/// The header that goes before the source in the second pass.
pub(crate) const PRELUDE: &str = include_str!("probe.h");

#[derive(Clone)]
pub(crate) struct Probe {
    /// The index of the kernel. Variables are numbered after the kernels.
    pub(crate) index: usize,
    /// A C++ expression for the kernel's address.
    pub(crate) address: String,
    /// The `using` directives that `address` needs.
    using: String,
}

impl Probe {
    /// Returns the C++ name of this kernel's instance of `gpu_rt_signature`. It is valid after the
    /// text of [`scope`](Self::scope).
    pub(crate) fn signature(&self) -> String {
        let kernel = format!("gpu_rt_probe_{}::gpu_rt_this", self.index);
        format!(
            "gpu_rt_signature<{}, {kernel}::codes, {kernel}::pointer>",
            self.index
        )
    }

    /// Returns a C++ namespace that describes the kernel. The namespace also holds the code `more`,
    /// which may use the kernel's address.
    pub(crate) fn scope(&self, more: &str) -> String {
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

/// Lists the kernels that the first pass found, and makes probes for them and for the variables.
/// `lowered` has the symbol of each of the job's instantiations.
pub(crate) fn list(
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

/// Makes probes for the variables that the source can name.
///
/// A probe that fails to compile costs several more passes. So this skips a function's static
/// variables, and those in a vendor's namespaces and classes, which are often private.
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
        let is_simple = !name.starts_with("_Z") && parts.next()?.chars().all(text::is_word);
        (is_simple && parts.all(|scope| words.contains(scope))).then(|| Probe {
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
pub(crate) fn run<T>(
    job: &Job,
    probes: &[Probe],
    pass: impl Fn(&[Probe]) -> Result<T>,
) -> Result<T> {
    match pass(probes) {
        Err(error) if error.kind() == ErrorKind::Compile && !probes.is_empty() => {}
        result => return result,
    }
    // If the pass also fails with no probes, as for a missing function, no probe is to blame.
    pass(&[])?;
    // The symbol of an `extern "C"` kernel does not say which namespace holds it.
    let using = using_every_namespace(job);
    pass(&compilable(probes, &using, &|probes| pass(probes).is_ok()))
}

/// Returns the probes that compile, out of a set that fails as a whole. It tries adding the `using`
/// directives, and then bisects the set.
fn compilable(failing: &[Probe], using: &str, compiles: &dyn Fn(&[Probe]) -> bool) -> Vec<Probe> {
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
            compilable(half, using, compiles)
        }
    };
    halves.flat_map(settle).collect()
}

/// Removes the symbols of plain constants, which NVRTC emits along with the device variables.
pub(crate) fn without_constants(job: &Job, mut symbols: Vec<String>) -> Vec<String> {
    let constants = find_in_all_text(job, text::constants);
    let is_constant = |symbol: &String| {
        let name = source_name(symbol);
        // Every variable of CCCL (the CUDA C++ core libraries) is a constant.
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

/// Reads the second pass's symbols: stores each kernel's signature, and returns the variables'
/// types.
pub(crate) fn attach<'a>(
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
            let element = element.and_then(|ty| Some((ty.number?, ty.size)));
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
}
