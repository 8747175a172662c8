//! The output of a compiler.

use std::collections::BTreeMap;

use crate::files::Stamps;
use crate::signature::{Number, Signature};
use crate::symbol::source_name;

/// Code for one target, with a description of its kernels and variables.
#[derive(Clone, Debug, PartialEq)]
pub struct Compiled {
    /// The code to load: a cubin, PTX, an AMD code object, or a shared library for the CPU.
    pub image: Vec<u8>,
    /// The compiler's warnings.
    pub log: String,
    /// The kernels in the image.
    pub kernels: Vec<KernelInfo>,
    /// Whether this is a template instance whose [`VARIABLE_TABLE`](crate::VARIABLE_TABLE) must be
    /// filled from its module's before any launch.
    pub uses_table: bool,
    /// The types of the variables, where they are known.
    pub variable_types: VariableTypes,
    /// The warp size that the kernels see.
    pub warp_size: u32,
    pub(crate) library_files: Stamps,
}

/// Maps a variable's symbol to the number type that it is made of, and a size in bytes.
///
/// The size is that of one element for a C array, and of the whole variable otherwise. Variables
/// that are not made of known numbers are left out.
pub type VariableTypes = BTreeMap<String, (Number, usize)>;

/// A description of one kernel.
#[derive(Clone, Debug, PartialEq)]
pub struct KernelInfo {
    /// The kernel's symbol in the image.
    pub symbol: String,
    /// The other names that it can be looked up by. There is at least one, and messages show the
    /// first.
    pub names: Vec<String>,
    /// The parameter types. Without them, only the sizes that the image records can be checked.
    pub signature: Option<Signature>,
    /// The limit from `__launch_bounds__`, if the image does not record it.
    pub max_threads: Option<u32>,
    /// The bytes of its `__shared__` variables, if the image does not record them.
    pub shared_bytes: Option<u32>,
}

impl KernelInfo {
    /// Describes a kernel of which only the symbol is known.
    pub fn from_symbol(symbol: String) -> Self {
        Self {
            names: vec![source_name(&symbol)],
            symbol,
            signature: None,
            max_threads: None,
            shared_bytes: None,
        }
    }

    /// Returns a line for the log if the kernel's signature is unknown.
    pub fn warning(&self) -> Option<String> {
        let name = &self.names[0];
        self.signature.is_none().then(|| {
            format!(
                "warning: the types of {name} are not checked, since C++ cannot name it uniquely\n"
            )
        })
    }
}
