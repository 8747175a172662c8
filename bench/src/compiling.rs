//! Times compiling source and loading a kernel from it. Each round is a new process, and finds the
//! disk caches that the first round filled.

use std::env;
use std::process::{Command, Stdio};

use cuda_runtime_sys::nvrtc::Nvrtc;
use cudarc::driver::PushKernelArg;
use gpu_rt::{Device, Launch};

use crate::Result;
use crate::apis::{Apis, SOURCE, cudarc_shape, random};
use crate::c_api::argument;
use crate::launches::{LEN, N, advanced};
use crate::measure::{Unit, compare, seconds, verify};

pub fn run() -> Result<()> {
    let cache = tempfile::tempdir()?;
    // cudarc finds NVRTC only on the system's search path.
    let (nvrtc, system) = (Nvrtc::load()?, env::var_os("LD_LIBRARY_PATH"));
    let folders = system.iter().flat_map(env::split_paths);
    let folders = env::join_paths(folders.chain(nvrtc.path().parent().map(Into::into)))?;
    let in_new_process = |contestant: &str| -> Result<f64> {
        let output = Command::new(env::current_exe()?)
            .args(["--compile-as", contestant])
            .env("GPU_RT_CACHE_DIR", cache.path().join("gpu-rt"))
            .env("CUDA_CACHE_PATH", cache.path().join(contestant))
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
            ("gpu-rt", &mut || in_new_process("gpu-rt")),
            ("C", &mut || in_new_process("C")),
            ("cudarc", &mut || in_new_process("cudarc")),
        ],
    )?;
    ours.speed_over(&cudarc, 20.0);
    ours.speed_over(&c, None);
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
            "gpu-rt" => {
                let (time, kernel) = seconds(|| {
                    Ok(device
                        .compile(SOURCE)?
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
