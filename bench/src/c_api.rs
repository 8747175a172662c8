//! The plain CUDA calls, from the same runtime library that gpu-rt is using.

use std::ffi::c_void;
use std::ptr::null_mut;

use cuda_runtime_sys::{AnyRuntime, v12, v13};
use gpu_rt::{BackendKind, backend};

use crate::Result;

/// Makes the same call through whichever table is loaded, with `$sys` as its module.
macro_rules! call {
    ($runtime:expr, |$table:ident, $sys:ident| $call:expr) => {
        match $runtime {
            AnyRuntime::V12($table) => {
                #[allow(unused_imports)]
                use v12 as $sys;
                $call?
            }
            AnyRuntime::V13($table) => {
                #[allow(unused_imports)]
                use v13 as $sys;
                $call?
            }
            _ => return Err("the benchmark does not know this major of CUDA".into()),
        }
    };
}

/// Its stream and device memory last until the process ends.
pub struct CApi {
    runtime: AnyRuntime,
    stream: v13::cudaStream_t,
    memory: *mut c_void,
    bytes: usize,
}

impl CApi {
    pub fn new(ordinal: usize, bytes: usize) -> Result<Self> {
        let cuda = backend::get(BackendKind::Cuda)?;
        cuda.set_device(ordinal)?;
        let runtime = AnyRuntime::load()?;
        let (mut stream, mut memory) = (null_mut(), null_mut());
        // SAFETY: both pointers are to live handles.
        unsafe {
            call!(&runtime, |c, sys| c.cudaStreamCreateWithFlags(
                &mut stream,
                sys::cudaStreamNonBlocking
            ));
            call!(&runtime, |c, sys| c.cudaMalloc(&mut memory, bytes));
        }
        Ok(Self {
            runtime,
            stream,
            memory,
            bytes,
        })
    }

    pub fn upload(&self, from: &[u8]) -> Result<()> {
        assert!(from.len() <= self.bytes);
        // SAFETY: both sides have room for the slice. The wait ends the copy's last chunk.
        unsafe {
            call!(&self.runtime, |c, sys| c.cudaMemcpy(
                self.memory,
                from.as_ptr().cast(),
                from.len(),
                sys::cudaMemcpyKind::cudaMemcpyHostToDevice
            ));
            call!(&self.runtime, |c, sys| c.cudaStreamSynchronize(null_mut()));
        }
        Ok(())
    }

    pub fn download(&self, to: &mut [u8]) -> Result<()> {
        assert!(to.len() <= self.bytes);
        // SAFETY: both sides have room for the slice, and the copy is over when the call returns.
        unsafe {
            call!(&self.runtime, |c, sys| c.cudaMemcpy(
                to.as_mut_ptr().cast(),
                self.memory,
                to.len(),
                sys::cudaMemcpyKind::cudaMemcpyDeviceToHost
            ));
        }
        Ok(())
    }

    pub fn allocate_and_free(&self, bytes: usize) -> Result<()> {
        let mut pointer = null_mut();
        // SAFETY: the stream is live, and what is freed was just allocated.
        unsafe {
            call!(&self.runtime, |c, sys| c.cudaMallocAsync(
                &mut pointer,
                bytes,
                self.stream
            ));
            call!(&self.runtime, |c, sys| c
                .cudaFreeAsync(pointer, self.stream));
        }
        Ok(())
    }
}
