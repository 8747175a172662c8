//! Finding the types of kernels' parameters and of variables, by asking the C++ compiler.
//!
//! A *probe* is C++ code that instantiates a template of `probe.h` with a kernel's type. The mangled
//! name of that instance encodes the parameter types.
//!
//! On a GPU, most kernels are probed in the compile that makes their code, since the front end
//! foresees them. The others, such as overloads, are known only once the compiler has listed them,
//! and take a second pass. The CPU always has two passes.
//!
//! A variable is probed as a function whose one parameter points to the variable, or to an element
//! if it is an array.

use gpu_rt_hal::{ErrorKind, Result};

use crate::signature::Signature;
use crate::symbol::address_of;
pub use crate::symbol::{source_name, variable_symbol};
use crate::{KernelInfo, Unit, VariableTypes, text};

/// The header that goes before the source, if there are probes.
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
    pub(crate) fn new(index: usize, address: String) -> Self {
        Self {
            index,
            address,
            using: String::new(),
        }
    }

    /// Returns the address of this kernel's instance of `gpu_rt_signature`. It is valid after the
    /// text of [`scope`](Self::scope).
    pub(crate) fn signature(&self) -> String {
        let kernel = format!("gpu_rt_probe_{}::gpu_rt_this", self.index);
        format!(
            "&gpu_rt_signature<{}, {kernel}::codes, {kernel}::pointer>",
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
/// `lowered` has the symbol of each of the unit's instantiations.
pub(crate) fn list(
    unit: &Unit,
    symbols: Vec<String>,
    lowered: &[String],
    variables: &[String],
) -> (Vec<KernelInfo>, Vec<Probe>) {
    let mut kernels: Vec<KernelInfo> = symbols.into_iter().map(KernelInfo::from_symbol).collect();
    let mut probes = Vec::new();
    for (index, kernel) in kernels.iter_mut().enumerate() {
        let requests = unit.instantiations.iter().zip(lowered);
        let requests = requests.filter(|(_, symbol)| **symbol == kernel.symbol);
        let requests = Vec::from_iter(requests.map(|(request, _)| request));
        let address = match requests.first() {
            Some((_, expression)) => format!("&{expression}"),
            None => address_of(&kernel.symbol),
        };
        kernel
            .names
            .splice(..0, requests.iter().map(|(name, _)| name.clone()));
        probes.push(Probe::new(index, address));
    }
    probes.extend(probes_of_variables(unit, variables, kernels.len()));
    (kernels, probes)
}

/// Makes probes for the variables that the source can name.
///
/// A probe that fails to compile costs several more passes. So this skips a function's static
/// variables, and those in a vendor's namespaces and classes, which are often private.
fn probes_of_variables(unit: &Unit, variables: &[String], first_index: usize) -> Vec<Probe> {
    let probe = |(index, symbol): (usize, &String)| {
        let name = source_name(symbol);
        let (scope, _) = name.rsplit_once("::").unwrap_or_default();
        let is_simple =
            !name.starts_with("_Z") && name.chars().all(|c| c == ':' || text::is_word(c));
        let address =
            format!("static_cast<void (*)(gpu_rt_innermost<decltype(&{name})>::type)>(nullptr)");
        let is_users = scope
            .split("::")
            .all(|scope| scope.is_empty() || text::has_word(&unit.code, scope));
        (is_simple && is_users).then(|| Probe::new(index, address))
    };
    (first_index..).zip(variables).filter_map(probe).collect()
}

/// Runs the second pass with as many of the probes as compile, which is nearly always all of them.
pub(crate) fn run<T>(
    unit: &Unit,
    probes: &[Probe],
    pass: impl Fn(&[Probe]) -> Result<T>,
) -> Result<T> {
    match pass(probes) {
        Err(error) if error.kind() == ErrorKind::Compile && !probes.is_empty() => {}
        result => return result,
    }
    // If the pass also fails with no probes, no probe is to blame.
    pass(&[])?;
    // The symbol of an `extern "C"` kernel does not say which namespace holds it.
    let using = String::from_iter(
        unit.namespaces
            .iter()
            .map(|name| format!("using namespace ::{name}; ")),
    );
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

/// Returns the probes that go in the same compile as the code: one for each instantiation, and then
/// one for each foreseen kernel and variable.
pub(crate) fn foreseen(unit: &Unit) -> Vec<Probe> {
    let instances = unit.instantiations.iter().map(|(_, expression)| expression);
    let functions = instances.chain(unit.foreseen.iter().map(|foreseen| &foreseen.stand_in));
    (functions.enumerate())
        .map(|(index, function)| Probe::new(index, format!("&{function}")))
        .collect()
}

/// Returns a test for whether a qualified name may be that of a symbol.
pub(crate) fn is_name_of(symbol: &str) -> impl Fn(&String) -> bool {
    let name = source_name(symbol);
    // The symbol of what is `extern "C"` lacks its namespace.
    move |other| *other == name || other.rsplit("::").next() == Some(symbol)
}

/// Returns the index of the [`foreseen`] probe that describes a symbol, if just one does. `lowered`
/// has the symbol of each of the unit's instantiations.
pub(crate) fn foreseen_for(
    unit: &Unit,
    lowered: &[String],
    symbol: &str,
    is_kernel: bool,
) -> Option<usize> {
    if let Some(index) = lowered.iter().position(|instance| instance == symbol) {
        return Some(index);
    }
    let is_same = is_name_of(symbol);
    let all = (lowered.len()..).zip(&unit.foreseen);
    let mut matches =
        all.filter(|(_, foreseen)| foreseen.is_kernel == is_kernel && is_same(&foreseen.name));
    let (index, _) = matches.next()?;
    matches.next().is_none().then_some(index)
}

/// Stores each kernel's signature, and returns the variables' types. Each signature comes with the
/// index of its probe.
pub(crate) fn attach(
    kernels: &mut [KernelInfo],
    variables: &[String],
    signatures: impl IntoIterator<Item = (usize, Signature)>,
) -> VariableTypes {
    let mut types = VariableTypes::new();
    for (index, signature) in signatures {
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
        let unit = Unit {
            code: "namespace own { __device__ int x; } __global__ void k() { static int y; }"
                .into(),
            ..Unit::default()
        };
        let symbols = ["_ZN6vendor1xE", "_ZN3own1xE", "_ZZ1kvE1y", "x.1", "pasted"];
        let probes = probes_of_variables(&unit, &symbols.map(String::from), 10);
        assert!(probes.iter().map(|probe| probe.index).eq([11, 14]));
    }
}
