//! Runs kernels from the unchanged CUDA files of three published crates on `Device::any()`, and
//! compares each with plain Rust.
//!
//! `GPU_RT_TEST_CRATES` names the folder that the crates are unpacked in. `.ci/kernels` fetches them.

/// Launches a kernel by name. Its arguments are checked against its parameters.
macro_rules! run {
    ($k:expr, $name:expr, $shape:expr $(, $argument:expr)* $(,)?) => {{
        let (name, shape) = (&$name, $shape);
        let arguments: &[&dyn crate::rig::Argument] = &[$(&$argument),*];
        // SAFETY: every test gives its kernel tensors of the sizes that the other arguments state.
        unsafe { $k.launch(name, shape, arguments) }
    }};
}

mod attention;
mod formats;
mod maths;
mod products;
mod rig;
mod rows;
mod scans;
mod sequences;
