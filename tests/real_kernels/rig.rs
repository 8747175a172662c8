//! Compiles a crate's file, makes seeded tensors, and compares results.

use std::cell::RefCell;
use std::ops::{Deref, Range};
use std::path::PathBuf;

use bytemuck::Pod;
use gpu_rt::{Buffer, CompileOptions, Device, Launch, Module, Stream, UntypedArgument};
use half::{bf16, f16};

/// Where a crate's CUDA files are, and the options that its build script gives them.
pub struct Crate {
    folder: &'static str,
    includes: &'static [&'static str],
    defines: &'static [&'static str],
}

pub const LLAMA: Crate = Crate {
    folder: "llama-cpp-sys-2-0.1.161/llama.cpp/ggml/src/ggml-cuda",
    includes: &["..", "../../include"],
    defines: &[],
};
pub const PAGED: Crate = Crate {
    folder: "mistralrs-paged-attn-0.8.1/src/cuda",
    includes: &[],
    defines: &["ENABLE_FP8"],
};
pub const QUANT: Crate = Crate {
    folder: "mistralrs-quant-0.8.1/kernels",
    includes: &[],
    defines: &[],
};

/// A tensor's element.
pub trait Number: Pod + Send + Sync {
    /// The largest relative error of rounding to this type.
    const ROUNDING: f64;
    fn nearest(value: f64) -> Self;
    fn widen(self) -> f64;
}

macro_rules! numbers {
    ($($type:ty: $rounding:expr, $nearest:expr;)*) => {$(
        impl Number for $type {
            const ROUNDING: f64 = $rounding;
            fn nearest(value: f64) -> Self {
                $nearest(value)
            }
            fn widen(self) -> f64 {
                self.into()
            }
        }
    )*};
}

numbers! {
    f32: f32::EPSILON as f64 / 2.0, |x| x as f32;
    f16: 1.0 / 2048.0, f16::from_f64;
    bf16: 1.0 / 256.0, bf16::from_f64;
    u8: 0.0, |x| x as u8;
    i32: 0.0, |x| x as i32;
    u32: 0.0, |x| x as u32;
}

/// Device memory, which dereferences to the values that it started with.
pub struct Tensor<T: Number> {
    values: Vec<f64>,
    buffer: Buffer<T>,
    writable: bool,
}

impl<T: Number> Tensor<T> {
    pub fn writable(self) -> Self {
        Self {
            writable: true,
            ..self
        }
    }
}

impl<T: Number> Deref for Tensor<T> {
    type Target = [f64];
    fn deref(&self) -> &[f64] {
        &self.values
    }
}

pub trait Argument {
    fn untyped(&self) -> UntypedArgument<'_>;
}

/// A null pointer.
pub struct Null;

macro_rules! arguments {
    ($($($type:ty),*: |$this:ident| $argument:expr;)*) => {$($(
        impl Argument for $type {
            fn untyped(&self) -> UntypedArgument<'_> {
                let $this = self;
                $argument
            }
        }
    )*)*};
}

arguments! {
    bool, i32, u32, i64, usize, f32: |number| (*number).into();
    [u32; 3]: |vector| UntypedArgument::by_value(vector);
    Vec<u8>: |structure| UntypedArgument::bytes(structure);
    Buffer<i64>: |buffer| UntypedArgument::read_only(buffer);
    Null: |_null| UntypedArgument::null();
}

impl<T: Number> Argument for Tensor<T> {
    fn untyped(&self) -> UntypedArgument<'_> {
        match self.writable {
            true => UntypedArgument::buffer(&self.buffer),
            false => UntypedArgument::read_only(&self.buffer),
        }
    }
}

/// One compiled file, a stream, and a seeded source of inputs.
pub struct Rig {
    module: Module,
    pub stream: Stream,
    random: RefCell<fastrand::Rng>,
    last_kernel: RefCell<String>,
}

/// Unlike `unwrap`, this keeps the lines of a compiler's log.
#[track_caller]
fn ok<T>(result: gpu_rt::Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

impl Crate {
    /// A template instance that is not in `instances` is compiled when it is looked up.
    pub fn compile(&self, file: &str, instances: &[&str]) -> Rig {
        let crates = std::env::var_os("GPU_RT_TEST_CRATES")
            .expect("GPU_RT_TEST_CRATES must name the folder of the unpacked crates");
        let folder = PathBuf::from(crates).join(self.folder);
        let mut options = CompileOptions::new();
        for include in self.includes {
            options = options.include_dir(folder.join(include));
        }
        for name in self.defines {
            options = options.define(*name, 1);
        }
        for instance in instances {
            options = options.instantiate(*instance);
        }
        let device = ok(Device::any());
        Rig {
            module: ok(device.compile_file_with(folder.join(file), &options)),
            stream: ok(device.stream()),
            random: RefCell::new(fastrand::Rng::with_seed(1)),
            last_kernel: RefCell::default(),
        }
    }
}

impl Rig {
    /// # Safety
    ///
    /// The launch must meet the conditions of [`Stream::launch`].
    #[track_caller]
    pub unsafe fn launch(&self, name: &str, shape: Launch, arguments: &[&dyn Argument]) {
        let kernel = ok(self.module.untyped_kernel(name));
        let arguments: Vec<_> = arguments.iter().map(|a| a.untyped()).collect();
        // SAFETY: the caller guarantees it.
        ok(unsafe { self.stream.launch_untyped(&kernel, shape, &arguments, &[]) });
        ok(self.stream.synchronize());
        println!("ran {name} on {}", self.module.device());
        self.last_kernel.replace(name.into());
    }

    pub fn tensor<T: Number>(&self, elements: &[T]) -> Tensor<T> {
        Tensor {
            values: elements.iter().map(|x| x.widen()).collect(),
            buffer: ok(self.stream.upload(elements)),
            writable: false,
        }
    }

    pub fn rounded<T: Number>(&self, values: impl IntoIterator<Item = f64>) -> Tensor<T> {
        self.tensor(&values.into_iter().map(T::nearest).collect::<Vec<_>>())
    }

    pub fn real(&self, range: Range<f64>) -> f64 {
        range.start + (range.end - range.start) * self.random.borrow_mut().f64()
    }

    pub fn random<T: Number>(&self, len: usize, range: Range<f64>) -> Tensor<T> {
        self.rounded((0..len).map(|_| self.real(range.clone())))
    }

    pub fn bytes(&self, len: usize) -> Vec<u8> {
        (0..len).map(|_| self.random.borrow_mut().u8(..)).collect()
    }

    pub fn permutation(&self, len: usize) -> Vec<usize> {
        let mut order: Vec<_> = (0..len).collect();
        self.random.borrow_mut().shuffle(&mut order);
        order
    }

    /// Every bit is set, so that a float which the kernel leaves out is a NaN.
    pub fn output<T: Number>(&self, len: usize) -> Tensor<T> {
        let ones = bytemuck::pod_read_unaligned(&vec![0xff; size_of::<T>()]);
        self.tensor(&vec![ones; len]).writable()
    }

    pub fn download<T: Number>(&self, tensor: &Tensor<T>) -> Vec<T> {
        ok(self.stream.download(&tensor.buffer))
    }

    /// Allows each element one rounding to `T`, and `error` for the arithmetic before it.
    #[track_caller]
    pub fn check<T: Number>(
        &self,
        out: &Tensor<T>,
        expected: impl IntoIterator<Item = f64>,
        error: f64,
    ) {
        let (kernel, actual) = (self.last_kernel.borrow(), self.download(out));
        let expected: Vec<f64> = expected.into_iter().collect();
        assert_eq!(actual.len(), expected.len(), "{kernel}");
        for (i, (actual, expected)) in actual.iter().map(|x| x.widen()).zip(expected).enumerate() {
            let allowed = T::ROUNDING * expected.abs() + error;
            assert!(
                (actual - expected).abs() <= allowed,
                "{kernel}: element {i} is {actual}, not within {allowed:e} of {expected}"
            );
        }
    }
}

/// A divisor as ggml passes it: a multiplier, a shift, and the divisor itself.
pub fn divisor(d: u32) -> [u32; 3] {
    let shift = d.next_power_of_two().ilog2();
    [((1u64 << (32 + shift)) / u64::from(d) + 1) as u32, shift, d]
}
