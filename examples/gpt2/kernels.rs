//! Compiles `kernels.cu` for a model's sizes.

use gpu_rt::half::f16;
use gpu_rt::{BackendKind, CompileOptions, Device, Dim, Kernel, Launch, Result};
use gpu_rt_math::Factor;

use crate::config::Config;

/// What `choose` gives if the logits are not finite, or are all zero.
pub const NO_TOKEN: u32 = u32::MAX;

/// The type of the weights, the activations and the cache. Sums are always in `f32`.
pub trait Real: Factor<Scale = f32> {
    const IN_CPP: &str;
}

impl Real for f32 {
    const IN_CPP: &str = "float";
}

impl Real for f16 {
    const IN_CPP: &str = "__half";
}

pub struct Kernels<T> {
    /// For tensors that are stored as `f32`, `f16` and `bf16`.
    pub transposes: [Kernel<(*const u8, *mut T, usize, usize)>; 3],
    pub embed: Kernel<(*const u32, *const u32, *const T, *const T, *mut T)>,
    pub normalise: Kernel<(*const T, *const T, *const T, *mut T)>,
    pub attend: Kernel<(*const u32, u32, *const T, *mut T, *mut T)>,
    pub choose: Kernel<(*const f32, *const f32, f32, u32, u32, *mut u32, *mut u32)>,
    threads: u32,
}

impl<T: Real> Kernels<T> {
    pub fn compile(device: &Device, config: &Config) -> Result<Self> {
        // A checked CPU runs a GPU's blocks, to find their races.
        let is_serial = device.backend() == BackendKind::Cpu && !device.is_checked();
        let threads = if is_serial { 1 } else { 256 };
        let names = ["float", "__half", "__nv_bfloat16"].map(|name| format!("transpose<{name}>"));
        let options = (names.iter())
            .fold(CompileOptions::new(), CompileOptions::instantiate)
            .define("Real", T::IN_CPP)
            .define("THREADS", threads)
            .define("WIDTH", config.n_embd)
            .define("HEADS", config.n_head)
            .define("LAYERS", config.n_layer)
            .define("VOCABULARY", config.vocab_size)
            .define("EPSILON", format!("{:e}", config.layer_norm_epsilon));
        let module = device.compile_with(include_str!("kernels.cu"), &options)?;
        let [f32, f16, bf16] = names.map(|name| module.kernel(&name));
        Ok(Self {
            transposes: [f32?, f16?, bf16?],
            embed: module.kernel("embed")?,
            normalise: module.kernel("normalise")?,
            attend: module.kernel("attend")?,
            choose: module.kernel("choose")?,
            threads,
        })
    }

    /// Returns the launch of a kernel that calls `await_inputs`.
    pub fn blocks(&self, blocks: impl Into<Dim>) -> Launch {
        Launch::new(blocks, self.threads).programmatic()
    }
}
