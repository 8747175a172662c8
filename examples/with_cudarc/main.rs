//! Uses cudarc and gpu-rt in one program, as during a gradual move from one to the other.
//!
//! Shows how to wrap a cudarc stream (`stream_from_raw`), take over a cudarc allocation
//! (`buffer_from_raw`), and lend gpu-rt buffers to cudarc code (`foreign`).

use std::error::Error;
use std::mem::ManuallyDrop;
use std::process::ExitCode;

use cudarc::driver::{CudaContext, DevicePtr, LaunchConfig, PushKernelArg};
use gpu_rt::{Access, BackendKind, Device, Launch, Ownership};

const LEN: u32 = 1 << 22;
/// The exit status that test runners take to mean "skipped".
const SKIPPED: u8 = 77;

/// A slow kernel whose result depends on the order of its launches, so that an ordering mistake
/// shows.
const SOURCE: &str = r#"
extern "C" __global__ void mix(const unsigned *from, unsigned *to, unsigned salt, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned x = from[i];
    for (int round = 0; round < 200; round++) x = (x ^ x >> 13) * 1664525 + salt;
    to[i] = x;
}"#;

/// Returns what the kernel `mix` computes for one element.
fn mixed(x: u32, salt: u32) -> u32 {
    (0..200).fold(x, |x, _| {
        (x ^ x >> 13).wrapping_mul(1_664_525).wrapping_add(salt)
    })
}

pub(crate) fn main() -> ExitCode {
    let outcome = match Device::any() {
        Ok(device) if device.backend() == BackendKind::Cuda => run(&device),
        Ok(device) => {
            println!("skipped: cudarc needs an NVIDIA GPU, and the device is {device}");
            return ExitCode::from(SKIPPED);
        }
        Err(error) => Err(error.into()),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(device: &Device) -> Result<(), Box<dyn Error>> {
    let (len, start) = (LEN as usize, Vec::from_iter(0..LEN));

    // The part that is still on cudarc. Both libraries use the device's primary context.
    let context = CudaContext::new(device.ordinal())?;
    let old_stream = context.new_stream()?;
    let old_mix = context
        .load_module(cudarc::nvrtc::compile_ptx(SOURCE)?)?
        .load_function("mix")?;
    let old_shape = LaunchConfig::for_num_elems(LEN);
    let (input, mut theirs) = (
        old_stream.clone_htod(&start)?,
        old_stream.alloc_zeros::<u32>(len)?,
    );

    let mix = device
        .compile(SOURCE)?
        .kernel::<(*const u32, *mut u32, u32, u32)>("mix")?;
    let ownership = Ownership::KeptBy(Box::new(old_stream.clone()));
    // SAFETY: `ownership` holds a reference to cudarc's stream, which keeps the handle valid.
    // cudarc does not capture the stream.
    let shared = unsafe { device.stream_from_raw(old_stream.cu_stream().cast(), ownership)? };
    let (new_stream, mut ours) = (device.stream()?, shared.zeroed::<u32>(len)?);

    // 1. Launch a kernel with cudarc alone.
    let mut launch = old_stream.launch_builder(&old_mix);
    // SAFETY: the kernel touches only the first `LEN` elements of each buffer, and both have `LEN`.
    unsafe {
        launch
            .arg(&input)
            .arg(&mut theirs)
            .arg(&1_u32)
            .arg(&LEN)
            .launch(old_shape)?
    };

    // 2. Turn cudarc's slice into a gpu-rt buffer. Any gpu-rt stream can then use it with no event.
    let pointer = theirs.device_ptr(&old_stream).0 as *mut u32;
    // SAFETY: the pointer is to `len` elements, and all earlier work on them is on this stream. The
    // slice moves into the buffer, so it stays allocated and cudarc cannot use it again.
    let mut theirs =
        unsafe { shared.buffer_from_raw(pointer, len, Ownership::KeptBy(Box::new(theirs)))? };
    // SAFETY: the kernel touches only the first `LEN` elements of each buffer, and both have `LEN`.
    unsafe { new_stream.launch(&mix, Launch::over(len), (&theirs, &mut ours, 2, LEN))? };

    // 3. Lend gpu-rt buffers to code that takes cudarc's slices.
    let accesses = [Access::read(&ours), Access::write(&theirs)];
    // SAFETY: the kernel is queued on this stream. It reads `ours` and writes `theirs`, as
    // `accesses` declares. The temporary slices are never dropped, so they free nothing.
    unsafe {
        shared.foreign(&accesses, |_, pointers| {
            let slice = |index: usize| {
                ManuallyDrop::new(old_stream.upgrade_device_ptr::<u32>(pointers[index] as _, len))
            };
            let (from, mut to) = (slice(0), slice(1));
            let mut launch = old_stream.launch_builder(&old_mix);
            let launched = launch
                .arg(&*from)
                .arg(&mut *to)
                .arg(&3_u32)
                .arg(&LEN)
                .launch(old_shape);
            // `leak` releases everything that a slice holds except its device memory.
            for slice in [from, to] {
                ManuallyDrop::into_inner(slice).leak();
            }
            launched
        })??;
    }

    // 4. Launch with gpu-rt again, on another stream. gpu-rt orders this after step 3. `alias` lets
    // one buffer be both the input and the output.
    let in_place = theirs.alias();
    // SAFETY: each thread touches only its own element.
    unsafe { new_stream.launch(&mix, Launch::over(len), (in_place, in_place, 4, LEN))? };
    let found = new_stream.download(&theirs)?;
    let is_right = |&index: &usize| found[index] == (1..=4).fold(start[index], mixed);
    let checked = (0..len).step_by(61);
    if let Some(index) = checked.clone().find(|index| !is_right(index)) {
        return Err(format!("element {index} differs from plain Rust").into());
    }
    println!(
        "{} on {device}: {} elements match plain Rust",
        device.name(),
        checked.len()
    );
    Ok(())
}
