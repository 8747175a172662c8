//! Modules, their kernels, and what a launch takes.

mod arguments;
mod compile;
mod handle;
mod loaded;
mod lookup;
mod module;
mod parameters;
mod prebuilt;
mod prepare;
mod resources;
mod shape;
mod tensor_map;
pub(super) mod type_lists;
mod untyped;
mod variables;

pub(crate) use arguments::Bound;
pub use arguments::{ArgumentFor, Arguments};
pub use handle::{Kernel, UntypedKernel};
pub use module::Module;
pub use parameters::{ByValue, Parameter, Parameters};
pub(crate) use prepare::{Call, Passed};
pub use resources::KernelAttributes;
pub use shape::{Dim, Launch};
pub use tensor_map::{TensorLayout, TensorMap};
pub use untyped::UntypedArgument;
