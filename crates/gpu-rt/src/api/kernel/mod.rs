//! Modules, their kernels, and what a launch takes.

mod arguments;
mod compile;
mod handle;
mod instances;
mod module;
mod parameters;
mod precompiled;
mod prepare;
mod resources;
mod shape;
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
pub use untyped::UntypedArgument;

/// Calls `$implement!` for each size of tuple, with a type, a second type and an index per element.
macro_rules! for_each_tuple {
    ($implement:ident) => {
        $crate::api::kernel::for_each_tuple!($implement []
            (P0 A0 0) (P1 A1 1) (P2 A2 2) (P3 A3 3) (P4 A4 4) (P5 A5 5) (P6 A6 6) (P7 A7 7)
            (P8 A8 8) (P9 A9 9) (P10 A10 10) (P11 A11 11) (P12 A12 12) (P13 A13 13) (P14 A14 14)
            (P15 A15 15) (P16 A16 16) (P17 A17 17) (P18 A18 18) (P19 A19 19) (P20 A20 20)
            (P21 A21 21) (P22 A22 22) (P23 A23 23));
    };
    ($implement:ident [$($done:tt)*]) => {
        $implement!($($done)*);
    };
    ($implement:ident [$($done:tt)*] $next:tt $($rest:tt)*) => {
        $implement!($($done)*);
        $crate::api::kernel::for_each_tuple!($implement [$($done)* $next] $($rest)*);
    };
}
use for_each_tuple;

/// Calls `$implement!` with each type that is passed as itself.
macro_rules! for_each_number {
    ($implement:ident) => {
        $implement!(
            bool, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64
        );
        #[cfg(feature = "half")]
        $implement!(half::f16, half::bf16);
    };
}
use for_each_number;
