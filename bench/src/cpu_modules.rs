//! Measures whether loading a module on the CPU backend gets slower when thousands are live.

use gpu_rt::{CompileOptions, Device, Launch, Precompiled};

use crate::Result;
use crate::measure::{Target, quantile, report, seconds, verify};

const SOURCE: &str = "__device__ unsigned launches;
    __global__ void count(unsigned *first_launches) { *first_launches += ++launches == 1; }";
const FEW: usize = 100;
const MANY: usize = 9000;
/// Each figure is the median of this many loads on either side of `FEW` or `MANY`.
const NEAR: usize = 50;
/// The target: a load with `MANY` modules live may take at most this many times as long as with
/// `FEW`.
const MOST_SLOWDOWN: f64 = 2.0;

pub fn run(device: &Device) -> Result<()> {
    let file = Precompiled::compile(SOURCE, ["cpu"], &CompileOptions::new())?;
    let stream = device.stream()?;
    let mut first_launches = stream.zeroed::<u32>(1)?;
    let mut load_and_launch = || {
        // SAFETY: the bytes are the unchanged output of `Precompiled::compile`.
        let module = unsafe { device.load_module(file.as_bytes())? };
        let count = module.kernel::<(*mut u32,)>("count")?;
        // SAFETY: the kernel touches one element, and the buffer has one.
        unsafe { stream.launch(&count, Launch::new(1, 1), (&mut first_launches,))? };
        stream.synchronize()?;
        Ok(module)
    };
    let loads = (0..MANY + NEAR).map(|_| seconds(&mut load_and_launch));
    let (times, modules): (Vec<f64>, Vec<_>) = loads.collect::<Result<_>>()?;

    println!("Loading a module and launching its kernel");
    let [few, many] = [FEW, MANY].map(|live| {
        let median = quantile(times[live - NEAR..live + NEAR].to_vec(), 0.5);
        report(&format!("us with {live} live"), median * 1e6, None);
        median
    });
    let what = format!("time with {MANY} over time with {FEW}");
    report(&what, many / few, Target::AtMost(MOST_SLOWDOWN));
    let has_own_variables = stream.download(&first_launches)? == [modules.len() as u32];
    verify(has_own_variables, "the count of separate modules")
}
