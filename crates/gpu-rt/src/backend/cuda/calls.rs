//! [`Driver`] for one major version of the CUDA runtime.

// Each unsafe method is one C call whose requirements are those of the trait's contract.
#![expect(unsafe_op_in_unsafe_fn)]

use std::ffi::c_int;
use std::path::PathBuf;
use std::ptr::null_mut;

use cuda_runtime_sys::CallError;
use cuda_runtime_sys::driver::Driver as CudaDriver;

use super::sys::{self, cudaDeviceAttr, cudaError, cudaMemcpyKind, cudaStreamCaptureMode};
use crate::backend::cuda::{compiler, module};
use crate::backend::driver::{
    Binding, Driver, EventHandle, FunctionHandle, Geometry, GraphHandle, Identity, LoadedModule,
    MemoryKind, Pattern, RawArguments, StreamHandle,
};
use crate::backend::status::{Outcome, Status, check, output, text_in};
use crate::backend::{Attribute, BackendKind, CopyDirection};
use crate::error::{ErrorKind, Result};
use crate::source::Compiler;

struct Cuda {
    runtime: sys::Runtime,
    driver: &'static CudaDriver,
}

pub(in crate::backend::cuda) fn over(
    driver: &'static CudaDriver,
    runtime: sys::Runtime,
) -> &'static dyn Driver {
    Box::leak(Box::new(Cuda { runtime, driver }))
}

impl Status for cudaError {
    fn code(self) -> i64 {
        self.0.into()
    }

    fn kind(self) -> ErrorKind {
        match self {
            Self::cudaErrorMemoryAllocation => ErrorKind::OutOfMemory,
            Self::cudaErrorNoDevice => ErrorKind::NoDevice,
            Self::cudaErrorInsufficientDriver | Self::cudaErrorDevicesUnavailable => {
                ErrorKind::Unavailable
            }
            Self::cudaErrorNotSupported => ErrorKind::Unsupported,
            Self::cudaErrorStreamCaptureUnsupported
            | Self::cudaErrorStreamCaptureInvalidated
            | Self::cudaErrorStreamCaptureUnjoined => ErrorKind::Capture,
            Self::cudaErrorAssert
            | Self::cudaErrorContained
            | Self::cudaErrorECCUncorrectable
            | Self::cudaErrorHardwareStackError
            | Self::cudaErrorIllegalAddress
            | Self::cudaErrorIllegalInstruction
            | Self::cudaErrorInvalidAddressSpace
            | Self::cudaErrorInvalidPc
            | Self::cudaErrorLaunchFailure
            | Self::cudaErrorLaunchTimeout
            | Self::cudaErrorMisalignedAddress
            | Self::cudaErrorTensorMemoryLeak => ErrorKind::DeviceLost,
            _ => ErrorKind::Vendor,
        }
    }
}

impl Cuda {
    /// Also takes our failure, and nobody else's, out of the thread's last-error slot.
    #[inline]
    fn check(&self, outcome: Outcome<cudaError>) -> Result<()> {
        self.forget(outcome);
        check(outcome)
    }

    #[inline]
    fn forget(&self, outcome: Outcome<cudaError>) {
        let Err(CallError::Failed { status, .. }) = outcome else {
            return;
        };
        // SAFETY: neither call has preconditions.
        unsafe {
            if matches!(self.runtime.cudaPeekAtLastError(), Err(CallError::Failed { status: last, .. }) if last == status)
            {
                let _ = self.runtime.cudaGetLastError();
            }
        }
    }

    fn is_ready(&self, outcome: Outcome<cudaError>) -> Result<bool> {
        self.forget(outcome);
        match outcome {
            Err(CallError::Failed {
                status: cudaError::cudaErrorNotReady,
                ..
            }) => Ok(false),
            _ => check(outcome).map(|()| true),
        }
    }

    fn attribute_value(&self, ordinal: usize, attribute: cudaDeviceAttr) -> Result<u32> {
        // SAFETY: the pointer is to a live `int`.
        let get = |value: &mut c_int| unsafe {
            self.runtime
                .cudaDeviceGetAttribute(value, attribute, ordinal as c_int)
        };
        Ok(output(|value| self.check(get(value)))? as u32)
    }
}

impl Driver for Cuda {
    fn backend_kind(&self) -> BackendKind {
        BackendKind::Cuda
    }

    fn library(&self) -> Option<(PathBuf, (u32, u32))> {
        let version = self.runtime.version();
        Some((self.runtime.path().into(), (version.major, version.minor)))
    }

    fn count_devices(&self) -> Result<usize> {
        // SAFETY: the pointer is to a live `int`.
        Ok(output(|count| self.check(unsafe { self.runtime.cudaGetDeviceCount(count) }))? as usize)
    }

    // `cudaDeviceProp` changes its layout even within a major version, so it is never used.
    fn identify(&self, ordinal: usize) -> Result<Identity> {
        let major =
            self.attribute_value(ordinal, cudaDeviceAttr::cudaDevAttrComputeCapabilityMajor)?;
        let minor =
            self.attribute_value(ordinal, cudaDeviceAttr::cudaDevAttrComputeCapabilityMinor)?;
        let mut name = [0; 256];
        // SAFETY: each pointer is to a live value of the size that the call writes.
        unsafe {
            let device = output(|device| check(self.driver.cuDeviceGet(device, ordinal as c_int)))?;
            check(
                self.driver
                    .cuDeviceGetName(name.as_mut_ptr(), name.len() as c_int, device),
            )?;
            Ok(Identity {
                name: text_in(&name),
                architecture: format!("sm_{major}{minor}"),
                total_memory: output(|bytes| {
                    check(self.driver.cuDeviceTotalMem_v2(bytes, device))
                })?,
            })
        }
    }

    fn query(&self, ordinal: usize, attribute: Attribute) -> Result<u32> {
        use cudaDeviceAttr as C;
        let attribute = match attribute {
            Attribute::MaxGridX => C::cudaDevAttrMaxGridDimX,
            Attribute::MaxGridY => C::cudaDevAttrMaxGridDimY,
            Attribute::MaxGridZ => C::cudaDevAttrMaxGridDimZ,
            Attribute::MaxBlockX => C::cudaDevAttrMaxBlockDimX,
            Attribute::MaxBlockY => C::cudaDevAttrMaxBlockDimY,
            Attribute::MaxBlockZ => C::cudaDevAttrMaxBlockDimZ,
            Attribute::MultiprocessorCount => C::cudaDevAttrMultiProcessorCount,
            Attribute::MaxThreadsPerMultiprocessor => C::cudaDevAttrMaxThreadsPerMultiProcessor,
            Attribute::MaxThreadsPerBlock => C::cudaDevAttrMaxThreadsPerBlock,
            Attribute::MaxBlocksPerMultiprocessor => C::cudaDevAttrMaxBlocksPerMultiprocessor,
            Attribute::WarpSize => C::cudaDevAttrWarpSize,
            Attribute::SharedMemoryPerBlock => C::cudaDevAttrMaxSharedMemoryPerBlock,
        };
        self.attribute_value(ordinal, attribute)
    }

    fn compiler(&self, architecture: &str) -> Result<Box<dyn Compiler>> {
        // The program's own folder is no toolkit, and others may be able to write to it.
        let toolkit = self.runtime.path().parent();
        compiler::open(
            self.runtime.version().major,
            toolkit.filter(|_| !self.runtime.is_static()),
            architecture,
        )
    }

    fn select_device(&self, ordinal: usize) -> Result<()> {
        // SAFETY: the runtime checks the ordinal.
        self.check(unsafe { self.runtime.cudaSetDevice(ordinal as c_int) })
    }

    fn selected_device(&self) -> Result<usize> {
        // SAFETY: the pointer is to a live `int`.
        Ok(output(|ordinal| self.check(unsafe { self.runtime.cudaGetDevice(ordinal) }))? as usize)
    }

    fn binding_of(&self, ordinal: usize) -> Result<Binding> {
        // SAFETY: each pointer is to a live value. The context is retained for good.
        unsafe {
            let device = output(|device| check(self.driver.cuDeviceGet(device, ordinal as c_int)))?;
            let context =
                output(|context| check(self.driver.cuDevicePrimaryCtxRetain(context, device)))?;
            Ok(Binding::from_ptr(context))
        }
    }

    fn current_binding(&self) -> Result<Binding> {
        // SAFETY: the pointer is to a live handle.
        let context = output(|context| check(unsafe { self.driver.cuCtxGetCurrent(context) }))?;
        Ok(Binding::from_ptr(context))
    }

    // Binding null would pop the thread's stack, which is right: null is saved only when it is empty.
    unsafe fn bind(&self, binding: Binding) -> Result<()> {
        check(self.driver.cuCtxSetCurrent(binding.as_ptr()))
    }

    fn wait_for_device(&self) -> Result<()> {
        // SAFETY: the call has no preconditions.
        self.check(unsafe { self.runtime.cudaDeviceSynchronize() })
    }

    fn allocate_memory(&self, kind: MemoryKind, bytes: usize) -> Result<usize> {
        let flags = sys::cudaHostAllocPortable | sys::cudaHostAllocMapped;
        let mut pointer = null_mut();
        // SAFETY: the pointer is to a live pointer.
        self.check(unsafe {
            match kind {
                MemoryKind::Device => self.runtime.cudaMalloc(&mut pointer, bytes),
                MemoryKind::Pinned => self.runtime.cudaHostAlloc(&mut pointer, bytes, flags),
            }
        })?;
        Ok(pointer as usize)
    }

    unsafe fn free_memory(&self, kind: MemoryKind, address: usize) -> Result<()> {
        self.check(match kind {
            MemoryKind::Device => self.runtime.cudaFree(address as _),
            MemoryKind::Pinned => self.runtime.cudaFreeHost(address as _),
        })
    }

    unsafe fn enqueue_copy(
        &self,
        stream: StreamHandle,
        from: usize,
        to: usize,
        bytes: usize,
        direction: CopyDirection,
    ) -> Result<()> {
        let kind = match direction {
            CopyDirection::HostToHost => cudaMemcpyKind::cudaMemcpyHostToHost,
            CopyDirection::HostToDevice => cudaMemcpyKind::cudaMemcpyHostToDevice,
            CopyDirection::DeviceToHost => cudaMemcpyKind::cudaMemcpyDeviceToHost,
            CopyDirection::DeviceToDevice => cudaMemcpyKind::cudaMemcpyDeviceToDevice,
        };
        self.check(
            self.runtime
                .cudaMemcpyAsync(to as _, from as _, bytes, kind, stream.as_ptr()),
        )
    }

    unsafe fn enqueue_fill(
        &self,
        stream: StreamHandle,
        address: usize,
        bytes: usize,
        pattern: Pattern,
    ) -> Result<()> {
        let (driver, stream) = (self.driver, stream.as_ptr());
        match pattern {
            Pattern::Byte(value) => {
                self.check(
                    self.runtime
                        .cudaMemsetAsync(address as _, value.into(), bytes, stream),
                )
            }
            Pattern::Half(value) => {
                check(driver.cuMemsetD16Async(address as _, value, bytes / 2, stream))
            }
            Pattern::Word(value) => {
                check(driver.cuMemsetD32Async(address as _, value, bytes / 4, stream))
            }
        }
    }

    fn create_stream(&self) -> Result<StreamHandle> {
        let mut stream = null_mut();
        // SAFETY: the pointer is to a live handle.
        self.check(unsafe {
            self.runtime
                .cudaStreamCreateWithFlags(&mut stream, sys::cudaStreamNonBlocking)
        })?;
        Ok(StreamHandle::from_ptr(stream))
    }

    unsafe fn destroy_stream(&self, stream: StreamHandle) -> Result<()> {
        self.check(self.runtime.cudaStreamDestroy(stream.as_ptr()))
    }

    unsafe fn wait_for_stream(&self, stream: StreamHandle) -> Result<()> {
        self.check(self.runtime.cudaStreamSynchronize(stream.as_ptr()))
    }

    unsafe fn is_stream_idle(&self, stream: StreamHandle) -> Result<bool> {
        self.is_ready(self.runtime.cudaStreamQuery(stream.as_ptr()))
    }

    unsafe fn enqueue_wait(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        self.check(
            self.runtime
                .cudaStreamWaitEvent(stream.as_ptr(), event.as_ptr(), 0),
        )
    }

    fn create_event(&self, timing: bool) -> Result<EventHandle> {
        let flags = if timing {
            sys::cudaEventDefault
        } else {
            sys::cudaEventDisableTiming
        };
        let mut event = null_mut();
        // SAFETY: the pointer is to a live handle.
        self.check(unsafe { self.runtime.cudaEventCreateWithFlags(&mut event, flags) })?;
        Ok(EventHandle::from_ptr(event))
    }

    unsafe fn destroy_event(&self, event: EventHandle) -> Result<()> {
        self.check(self.runtime.cudaEventDestroy(event.as_ptr()))
    }

    unsafe fn record_event(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        self.check(
            self.runtime
                .cudaEventRecord(event.as_ptr(), stream.as_ptr()),
        )
    }

    unsafe fn wait_for_event(&self, event: EventHandle) -> Result<()> {
        self.check(self.runtime.cudaEventSynchronize(event.as_ptr()))
    }

    unsafe fn is_event_complete(&self, event: EventHandle) -> Result<bool> {
        self.is_ready(self.runtime.cudaEventQuery(event.as_ptr()))
    }

    unsafe fn seconds_between(&self, start: EventHandle, end: EventHandle) -> Result<f64> {
        let mut milliseconds = 0.0;
        self.check(self.runtime.cudaEventElapsedTime(
            &mut milliseconds,
            start.as_ptr(),
            end.as_ptr(),
        ))?;
        Ok(f64::from(milliseconds) / 1e3)
    }

    unsafe fn load_module(&self, image: &[u8]) -> Result<Box<dyn LoadedModule>> {
        module::load(self.driver, image)
    }

    unsafe fn enqueue_kernel(
        &self,
        stream: StreamHandle,
        function: FunctionHandle,
        geometry: Geometry,
        arguments: RawArguments<'_>,
    ) -> Result<()> {
        let Geometry {
            grid,
            block,
            shared_bytes,
        } = geometry;
        check(self.driver.cuLaunchKernel(
            function.as_ptr(),
            grid[0],
            grid[1],
            grid[2],
            block[0],
            block[1],
            block[2],
            shared_bytes,
            stream.as_ptr(),
            arguments.pointers.as_ptr().cast_mut().cast(),
            null_mut(),
        ))
    }

    fn ignore_other_captures(&self) -> Result<()> {
        let mut mode = cudaStreamCaptureMode::cudaStreamCaptureModeRelaxed;
        // SAFETY: the pointer is to a live value.
        self.check(unsafe { self.runtime.cudaThreadExchangeStreamCaptureMode(&mut mode) })
    }

    // In the stricter modes, allocating would end the capture.
    unsafe fn begin_capture(&self, stream: StreamHandle) -> Result<()> {
        let mode = cudaStreamCaptureMode::cudaStreamCaptureModeRelaxed;
        self.check(self.runtime.cudaStreamBeginCapture(stream.as_ptr(), mode))
    }

    unsafe fn end_capture(&self, stream: StreamHandle) -> Result<GraphHandle> {
        let (mut graph, mut runnable) = (null_mut(), null_mut());
        self.check(
            self.runtime
                .cudaStreamEndCapture(stream.as_ptr(), &mut graph),
        )?;
        let instantiated = self.check(self.runtime.cudaGraphInstantiateWithFlags(
            &mut runnable,
            graph,
            0,
        ));
        self.forget(self.runtime.cudaGraphDestroy(graph));
        instantiated.map(|()| GraphHandle::from_ptr(runnable))
    }

    unsafe fn enqueue_graph(&self, stream: StreamHandle, graph: GraphHandle) -> Result<()> {
        self.check(
            self.runtime
                .cudaGraphLaunch(graph.as_ptr(), stream.as_ptr()),
        )
    }

    unsafe fn destroy_graph(&self, graph: GraphHandle) -> Result<()> {
        self.check(self.runtime.cudaGraphExecDestroy(graph.as_ptr()))
    }
}
