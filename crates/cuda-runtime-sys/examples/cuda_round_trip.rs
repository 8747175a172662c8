//! Sends numbers to a GPU and back through the raw CUDA runtime.
//!
//! ```sh
//! cargo run -p cuda-runtime-sys --example cuda_round_trip                    # loaded at run time
//! cargo run -p cuda-runtime-sys --example cuda_round_trip --features link    # or link-static
//! ```

use std::error::Error;
use std::ffi::CStr;
use std::process::ExitCode;
use std::ptr::null_mut;

/// Makes a runtime call: directly with the feature `link`, and through the loaded table otherwise.
#[cfg(feature = "link")]
macro_rules! call {
    ($sys:ident, $table:expr, $($call:tt)+) => { cuda_runtime_sys::$sys::$($call)+.result()? };
}
#[cfg(not(feature = "link"))]
macro_rules! call {
    ($sys:ident, $table:expr, $($call:tt)+) => { $table.$($call)+? };
}

/// Uploads numbers, downloads them and compares. This is a macro because each major version has its
/// own types.
macro_rules! round_trip {
    ($sys:ident, $table:expr) => {{
        use cuda_runtime_sys::$sys::{cudaDeviceProp, cudaMemcpyKind, cudaStreamPerThread};

        let sent: Vec<u32> = (0..1_000_000).collect();
        let mut received = vec![0_u32; sent.len()];
        let bytes = size_of_val(&sent[..]);
        let (mut version, mut properties, mut memory) = (0, cudaDeviceProp::default(), null_mut());
        let (up, down) = (
            cudaMemcpyKind::cudaMemcpyHostToDevice,
            cudaMemcpyKind::cudaMemcpyDeviceToHost,
        );
        // SAFETY: the outputs are live locals, and all three buffers hold `bytes`. The download
        // blocks, so no copy outlives its host memory. The name ends in a NUL.
        let name = unsafe {
            call!($sys, $table, cudaRuntimeGetVersion(&mut version));
            println!("runtime {version}");
            call!($sys, $table, cudaGetDeviceProperties(&mut properties, 0));
            call!($sys, $table, cudaMalloc(&mut memory, bytes));
            call!(
                $sys,
                $table,
                cudaMemcpyAsync(memory, sent.as_ptr().cast(), bytes, up, cudaStreamPerThread)
            );
            call!(
                $sys,
                $table,
                cudaMemcpy_ptds(received.as_mut_ptr().cast(), memory, bytes, down)
            );
            call!($sys, $table, cudaFree(memory));
            CStr::from_ptr(properties.name.as_ptr()).to_string_lossy()
        };
        if received != sent {
            return Err("the numbers came back changed".into());
        }
        println!("{} numbers went to the {name} and back", sent.len());
        Ok(())
    }};
}

#[cfg(feature = "link")]
fn run() -> Result<(), Box<dyn Error>> {
    round_trip!(linked, ())
}

#[cfg(not(feature = "link"))]
fn run() -> Result<(), Box<dyn Error>> {
    use cuda_runtime_sys::AnyRuntime;

    let runtime = AnyRuntime::load()?;
    println!("loaded {}", runtime.path().display());
    match runtime {
        AnyRuntime::V12(table) => round_trip!(v12, table),
        AnyRuntime::V13(table) => round_trip!(v13, table),
        _ => Err("this example does not know that major".into()),
    }
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
