//! Times compiling source and loading a kernel from it, with full caches and with empty ones. Each
//! round is a new process.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

use cuda_runtime_sys::nvrtc::Nvrtc;
use cudarc::driver::PushKernelArg;
use gpu_rt::{Device, Launch};

use crate::Result;
use crate::apis::{Apis, SOURCE, cudarc_shape, random};
use crate::c_api::argument;
use crate::launches::{LEN, N, advanced};
use crate::measure::{Unit, compare, seconds, verify};

/// Host code for the benchmark's kernels, as a file for nvcc would have.
const HOST_CODE: &str = r#"
#include <iostream>
#include <vector>
int main() {
    std::vector<unsigned> values(1024);
    unsigned *on_device;
    if (cudaMalloc(&on_device, 4096) != cudaSuccess) throw std::runtime_error("no memory");
    increment<<<4, 256>>>(on_device, 1024);
    std::cout << cudaMemcpy(values.data(), on_device, 4096, cudaMemcpyDeviceToHost) << "\n";
}"#;
const MISTAKE: &str = "__global__ void broken(int *out) { *out = undeclared; }";

pub fn run() -> Result<()> {
    let cache = tempfile::tempdir()?;
    // cudarc finds NVRTC only on the system's search path.
    let (nvrtc, system) = (Nvrtc::load()?, env::var_os("LD_LIBRARY_PATH"));
    let folders = system.iter().flat_map(env::split_paths);
    let folders = env::join_paths(folders.chain(nvrtc.path().parent().map(Into::into)))?;
    let in_new_process = |contestant: &str, cache: &Path| -> Result<f64> {
        let output = Command::new(env::current_exe()?)
            .args(["--compile-as", contestant])
            .env("GPU_RT_CACHE_DIR", cache.join("gpu-rt"))
            .env("CUDA_CACHE_PATH", cache.join(contestant))
            .env("LD_LIBRARY_PATH", &folders)
            .stderr(Stdio::inherit())
            .output()?;
        verify(output.status.success(), "a new process's outcome")?;
        Ok(String::from_utf8(output.stdout)?.trim().parse()?)
    };
    let [ours, c, cudarc] = compare(
        "Source to kernel, where the first round fills each one's caches",
        Unit::Each(1),
        5,
        [
            ("gpu-rt", &mut || in_new_process("gpu-rt", cache.path())),
            ("C", &mut || in_new_process("C", cache.path())),
            ("cudarc", &mut || in_new_process("cudarc", cache.path())),
        ],
    )?;
    ours.speed_over(&cudarc, 20.0);
    ours.speed_over(&c, None);

    let cold = |contestant| in_new_process(contestant, tempfile::tempdir()?.path());
    let [ours, whole, failing, c] = compare(
        "Source to kernel, with empty caches",
        Unit::Each(1),
        7,
        [
            ("gpu-rt", &mut || cold("gpu-rt")),
            ("with host code", &mut || cold("with host code")),
            ("with a mistake", &mut || cold("with a mistake")),
            ("C", &mut || cold("C")),
        ],
    )?;
    for times in [ours, whole, failing] {
        times.time_over(&c, 1.2);
    }
    Ok(())
}

/// Runs one round in a child process, and prints its seconds. Opening the device is not timed.
pub fn run_child(contestant: &str) -> Result<()> {
    let Apis {
        device,
        stream,
        c,
        c_stream,
        cudarc,
    } = Apis::on(Device::any()?)?;
    let start = random::<u32>(LEN);
    // SAFETY: each buffer has `N` elements.
    let (time, result) = unsafe {
        match contestant {
            "with a mistake" => {
                let source = [SOURCE, MISTAKE, HOST_CODE].concat();
                let (time, outcome) = seconds(|| Ok(device.compile(&source)))?;
                println!("{time}");
                let is_named = outcome.is_err_and(|error| error.to_string().contains("undeclared"));
                return verify(is_named, "the compiler's error");
            }
            "gpu-rt" | "with host code" => {
                let source = [
                    SOURCE,
                    if contestant == "gpu-rt" {
                        ""
                    } else {
                        HOST_CODE
                    },
                ]
                .concat();
                let (time, kernel) = seconds(|| {
                    Ok(device
                        .compile(&source)?
                        .kernel::<(*mut u32, u32)>("increment")?)
                })?;
                let mut values = stream.upload(&start)?;
                stream.launch(&kernel, Launch::over(LEN), (&mut values, N))?;
                (time, stream.download(&values)?)
            }
            "C" => {
                let (time, kernel) =
                    seconds(|| c.function(c.module(SOURCE, &device)?, c"increment"))?;
                let values = c.buffer(c_stream, &start)?;
                c.launch(c_stream, kernel, N, &mut [argument(&values), argument(&N)])?;
                (time, c.to_vec(c_stream, values, LEN)?)
            }
            "cudarc" => {
                let (time, kernel) = seconds(|| {
                    let module = cudarc
                        .context()
                        .load_module(cudarc::nvrtc::compile_ptx(SOURCE)?)?;
                    Ok(module.load_function("increment")?)
                })?;
                let mut values = cudarc.clone_htod(&start)?;
                cudarc
                    .launch_builder(&kernel)
                    .arg(&mut values)
                    .arg(&N)
                    .launch(cudarc_shape(N))?;
                (time, cudarc.clone_dtoh(&values)?)
            }
            other => return Err(format!("there is no contestant {other:?}").into()),
        }
    };
    println!("{time}");
    verify(result == advanced(&start, &[1], 1), "a new kernel's result")
}
