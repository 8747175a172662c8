//! Thin wrappers of the plain CUDA calls, which are the benchmark's "C" baseline. They use the same
//! libraries that gpu-rt has loaded.
//!
//! Streams, events, modules and graphs made here are never destroyed, so their handles are always
//! live.

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;

use cuda_runtime_sys::driver::{CUevent, CUfunction, CUgraphExec, CUmodule, CUstream};
use cuda_runtime_sys::driver::{CUlaunchAttribute, CUlaunchAttributeID, CUlaunchConfig};
use cuda_runtime_sys::driver::{CUstreamCaptureMode, Driver};
use cuda_runtime_sys::nvrtc::Nvrtc;
use cuda_runtime_sys::{AnyRuntime, v12, v13};
use gpu_rt::{BackendKind, Device, backend};

use crate::Result;

pub const BLOCK: u32 = 256;

/// Makes the same call through whichever runtime is loaded, with `$sys` as its module.
macro_rules! call {
    ($api:expr, |$table:ident, $sys:ident| $call:expr) => {
        match &$api.runtime {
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

pub struct CApi {
    runtime: AnyRuntime,
    driver: Driver,
}

/// Returns a pointer to `value`, as an entry of the argument array of `cuLaunchKernel`.
pub fn argument<T>(value: &T) -> *mut c_void {
    std::ptr::from_ref(value).cast_mut().cast()
}

/// Compiles `source` to a cubin with NVRTC, as a C program would. This function caches nothing.
pub fn compile(source: &str, architecture: &str) -> Result<Vec<u8>> {
    let (nvrtc, source) = (Nvrtc::load()?, CString::new(source)?);
    let option = CString::new(format!("--gpu-architecture={architecture}"))?;
    let (mut program, mut bytes, none) = (null_mut(), 0, std::ptr::null());
    // SAFETY: each pointer is to a live value or a C string, and `image` has the size that
    // `nvrtcGetCUBINSize` gave.
    unsafe {
        nvrtc.nvrtcCreateProgram(
            &mut program,
            source.as_ptr(),
            c"gpu.cu".as_ptr(),
            0,
            none,
            none,
        )?;
        nvrtc.nvrtcCompileProgram(program, 1, &option.as_ptr())?;
        nvrtc.nvrtcGetCUBINSize(program, &mut bytes)?;
        let mut image = vec![0_u8; bytes];
        nvrtc.nvrtcGetCUBIN(program, image.as_mut_ptr().cast())?;
        nvrtc.nvrtcDestroyProgram(&mut program)?;
        Ok(image)
    }
}

impl CApi {
    /// Loads the libraries, and leaves `device` current on this thread, as any CUDA program does.
    pub fn on(device: &Device) -> Result<Self> {
        backend::get(BackendKind::Cuda)?.set_device(device.ordinal())?;
        Self::load()
    }

    pub fn load() -> Result<Self> {
        Ok(Self {
            runtime: AnyRuntime::load()?,
            driver: Driver::load()?,
        })
    }

    pub fn stream(&self) -> Result<CUstream> {
        let mut stream = null_mut();
        // SAFETY: the call writes only its output, which is a live local.
        unsafe {
            call!(self, |c, sys| c.cudaStreamCreateWithFlags(
                &mut stream,
                sys::cudaStreamNonBlocking
            ))
        };
        Ok(stream)
    }

    pub fn synchronize(&self, stream: CUstream) -> Result<()> {
        // SAFETY: the stream is live.
        unsafe { call!(self, |c, sys| c.cudaStreamSynchronize(stream)) };
        Ok(())
    }

    pub fn event(&self) -> Result<CUevent> {
        let mut event = null_mut();
        // SAFETY: the call writes only its output, which is a live local.
        unsafe {
            call!(self, |c, sys| c.cudaEventCreateWithFlags(
                &mut event,
                sys::cudaEventDisableTiming
            ))
        };
        Ok(event)
    }

    pub fn record(&self, stream: CUstream, event: CUevent) -> Result<()> {
        // SAFETY: both handles are live.
        unsafe { call!(self, |c, sys| c.cudaEventRecord(event, stream)) };
        Ok(())
    }

    pub fn wait(&self, stream: CUstream, event: CUevent) -> Result<()> {
        // SAFETY: both handles are live.
        unsafe { call!(self, |c, sys| c.cudaStreamWaitEvent(stream, event, 0)) };
        Ok(())
    }

    pub fn allocate(&self, bytes: usize) -> Result<u64> {
        let mut memory = null_mut();
        // SAFETY: the call writes only its output, which is a live local.
        unsafe { call!(self, |c, sys| c.cudaMalloc(&mut memory, bytes)) };
        Ok(memory as u64)
    }

    pub fn allocate_on(&self, stream: CUstream, bytes: usize) -> Result<u64> {
        let mut memory = null_mut();
        // SAFETY: the stream is live, and the pointer is to a live pointer.
        unsafe { call!(self, |c, sys| c.cudaMallocAsync(&mut memory, bytes, stream)) };
        Ok(memory as u64)
    }

    /// Frees memory in stream order, with `cudaFreeAsync`.
    ///
    /// # Safety
    ///
    /// `memory` must come from [`allocate_on`](Self::allocate_on), and must not be used or freed
    /// again by later work.
    pub unsafe fn free_on(&self, stream: CUstream, memory: u64) -> Result<()> {
        // SAFETY: the caller guarantees that `allocate_on` made the memory, and nothing uses it.
        unsafe { call!(self, |c, sys| c.cudaFreeAsync(memory as _, stream)) };
        Ok(())
    }

    pub fn pinned<T>(&self, len: usize) -> Result<*mut T> {
        let mut memory = null_mut();
        // SAFETY: the call writes only its output, which is a live local.
        unsafe {
            call!(self, |c, sys| c
                .cudaMallocHost(&mut memory, len * size_of::<T>()))
        };
        Ok(memory.cast())
    }

    pub fn zeroed_pinned<T: gpu_rt::bytemuck::Pod>(&self, len: usize) -> Result<&'static mut [T]> {
        let memory = self.pinned::<T>(len)?;
        // SAFETY: the allocation holds `len` elements, zeros are a valid `Pod`, and it is never
        // freed.
        unsafe {
            memory.write_bytes(0, len);
            Ok(std::slice::from_raw_parts_mut(memory, len))
        }
    }

    pub fn pin_and_free(&self, bytes: usize) -> Result<()> {
        let memory = self.pinned::<u8>(bytes)?;
        // SAFETY: the memory was just allocated by `cudaMallocHost`, and nothing uses it.
        unsafe { call!(self, |c, sys| c.cudaFreeHost(memory.cast())) };
        Ok(())
    }

    /// Queues a copy from host memory to the device address `to`.
    ///
    /// # Safety
    ///
    /// `to` must have room for `from`. If `from` is pinned, the caller must keep it unchanged until
    /// the copy is complete.
    pub unsafe fn upload<T>(&self, stream: CUstream, from: &[T], to: u64) -> Result<()> {
        let (source, bytes) = (from.as_ptr().cast(), size_of_val(from));
        // SAFETY: `source` holds `bytes` bytes. The caller guarantees room at `to`, and leaves
        // pinned memory unchanged until the copy is complete.
        unsafe {
            call!(self, |c, sys| c.cudaMemcpyAsync(
                to as _,
                source,
                bytes,
                sys::cudaMemcpyKind::cudaMemcpyHostToDevice,
                stream
            ));
        }
        Ok(())
    }

    /// Copies from the device address `from` to host memory. If `to` is pageable, the copy is
    /// complete when this returns.
    ///
    /// # Safety
    ///
    /// `from` must hold at least as many bytes as `to`. If `to` is pinned, the caller must not use
    /// it until the copy is complete.
    pub unsafe fn download<T>(&self, stream: CUstream, from: u64, to: &mut [T]) -> Result<()> {
        let (target, bytes) = (to.as_mut_ptr().cast(), size_of_val(to));
        // SAFETY: `target` has room for `bytes` bytes. The caller guarantees that many at `from`,
        // and leaves pinned memory alone until the copy is complete.
        unsafe {
            call!(self, |c, sys| c.cudaMemcpyAsync(
                target,
                from as _,
                bytes,
                sys::cudaMemcpyKind::cudaMemcpyDeviceToHost,
                stream
            ));
        }
        Ok(())
    }

    /// Allocates device memory, copies `values` to it, and returns its address.
    pub fn buffer<T>(&self, stream: CUstream, values: &[T]) -> Result<u64> {
        let memory = self.allocate(size_of_val(values))?;
        // SAFETY: the allocation has the size of `values`, and the next line waits for the copy.
        unsafe { self.upload(stream, values, memory)? };
        self.synchronize(stream).map(|()| memory)
    }

    /// Downloads `len` elements into a new vector.
    ///
    /// # Safety
    ///
    /// `from` must be the device address of at least `len` elements.
    pub unsafe fn to_vec<T: Clone + Default>(
        &self,
        stream: CUstream,
        from: u64,
        len: usize,
    ) -> Result<Vec<T>> {
        let mut values = vec![T::default(); len];
        // SAFETY: the caller guarantees `len` elements at `from`. A `Vec` is pageable, so the copy
        // is complete on return.
        unsafe { self.download(stream, from, &mut values)? };
        Ok(values)
    }

    pub fn module(&self, source: &str, device: &Device) -> Result<CUmodule> {
        let image = compile(source, &device.properties().architecture)?;
        let mut module = null_mut();
        // SAFETY: the image is a whole cubin that NVRTC has just produced.
        unsafe {
            self.driver
                .cuModuleLoadData(&mut module, image.as_ptr().cast())?
        };
        Ok(module)
    }

    pub fn function(&self, module: CUmodule, name: &CStr) -> Result<CUfunction> {
        let mut function = null_mut();
        // SAFETY: the module is live, and the name is a C string.
        unsafe {
            self.driver
                .cuModuleGetFunction(&mut function, module, name.as_ptr())?
        };
        Ok(function)
    }

    /// Launches `threads` threads, rounded up to whole blocks of [`BLOCK`].
    ///
    /// # Safety
    ///
    /// `arguments` must match the kernel's parameters, and all memory that the threads access must
    /// stay allocated until the kernel ends.
    #[inline]
    pub unsafe fn launch(
        &self,
        stream: CUstream,
        function: CUfunction,
        threads: u32,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let (blocks, table) = (threads.div_ceil(BLOCK), arguments.as_mut_ptr());
        // SAFETY: the handles are live. The caller guarantees that the arguments match the kernel
        // and that its memory is allocated.
        Ok(unsafe {
            self.driver.cuLaunchKernel(
                function,
                blocks,
                1,
                1,
                BLOCK,
                1,
                1,
                0,
                stream,
                table,
                null_mut(),
            )
        }?)
    }

    /// Makes a programmatic dependent launch of one block.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch). The kernel must also wait for earlier kernels itself.
    pub unsafe fn launch_early(
        &self,
        stream: CUstream,
        function: CUfunction,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let mut early = CUlaunchAttribute {
            id: CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            ..Default::default()
        };
        early.value.programmaticStreamSerializationAllowed = 1;
        let config = CUlaunchConfig {
            gridDimX: 1,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: BLOCK,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: 0,
            hStream: stream,
            attrs: &mut early,
            numAttrs: 1,
        };
        let table = arguments.as_mut_ptr();
        // SAFETY: the handles are live, and the caller guarantees that the kernel may run.
        Ok(unsafe { (self.driver).cuLaunchKernelEx(&config, function, table, null_mut()) }?)
    }

    /// Captures what `work` queues on `stream`, and instantiates the graph.
    pub fn capture(
        &self,
        stream: CUstream,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<CUgraphExec> {
        let (mut graph, mut runnable) = (null_mut(), null_mut());
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is live, and each pointer is to a live handle.
        unsafe {
            self.driver.cuStreamBeginCapture_v2(stream, mode)?;
            // The capture ends even after a failure, so that the stream stays usable.
            let queued = work();
            let ended = self.driver.cuStreamEndCapture(stream, &mut graph);
            queued?;
            ended?;
            self.driver
                .cuGraphInstantiateWithFlags(&mut runnable, graph, 0)?;
        }
        Ok(runnable)
    }

    /// Launches a captured graph.
    ///
    /// # Safety
    ///
    /// The memory that the graph accesses must stay allocated until the replay ends.
    pub unsafe fn replay(&self, stream: CUstream, graph: CUgraphExec) -> Result<()> {
        // SAFETY: the handles are live, and the caller keeps the graph's memory allocated.
        Ok(unsafe { self.driver.cuGraphLaunch(graph, stream) }?)
    }
}
