//! [`Driver`] for one major version of the HIP runtime.

// Each unsafe method is one C call whose requirements are those of the trait's contract.
#![expect(unsafe_op_in_unsafe_fn)]

use std::ffi::c_int;
use std::path::PathBuf;
use std::ptr::null_mut;

use hip_runtime_sys::CallError;

use super::module;
use super::sys::{self, hipDeviceAttribute_t, hipError_t, hipMemcpyKind, hipStreamCaptureMode};
use crate::backend::driver::{
    Binding, Driver, EventHandle, FunctionHandle, Geometry, GraphHandle, Identity, LoadedModule,
    MemoryKind, Pattern, RawArguments, StreamHandle,
};
use crate::backend::hip::compiler;
use crate::backend::status::{Outcome, Status, check, output, text_in};
use crate::backend::{Attribute, BackendKind, CopyDirection};
use crate::error::{Error, ErrorKind, Result};
use crate::source::Compiler;

#[derive(Clone, Copy)]
pub(super) struct Hip {
    pub(super) runtime: &'static sys::Runtime,
}

pub(in crate::backend::hip) fn over(runtime: Box<sys::Runtime>) -> &'static dyn Driver {
    let runtime = Box::leak(runtime);
    Box::leak(Box::new(Hip { runtime }))
}

impl Status for hipError_t {
    fn code(self) -> i64 {
        self.0.into()
    }

    fn kind(self) -> ErrorKind {
        match self {
            Self::hipErrorOutOfMemory => ErrorKind::OutOfMemory,
            Self::hipErrorNoDevice => ErrorKind::NoDevice,
            Self::hipErrorInsufficientDriver => ErrorKind::Unavailable,
            Self::hipErrorNotSupported => ErrorKind::Unsupported,
            Self::hipErrorNotFound => ErrorKind::KernelNotFound,
            Self::hipErrorInvalidImage
            | Self::hipErrorInvalidKernelFile
            | Self::hipErrorNoBinaryForGpu => ErrorKind::InvalidImage,
            Self::hipErrorStreamCaptureUnsupported
            | Self::hipErrorStreamCaptureInvalidated
            | Self::hipErrorStreamCaptureUnjoined => ErrorKind::Capture,
            Self::hipErrorAssert
            | Self::hipErrorECCNotCorrectable
            | Self::hipErrorIllegalAddress
            | Self::hipErrorLaunchFailure
            | Self::hipErrorLaunchTimeOut => ErrorKind::DeviceLost,
            _ => ErrorKind::Vendor,
        }
    }
}

impl Hip {
    /// Also takes our failure, and nobody else's, out of the thread's last-error slot.
    #[inline]
    pub(super) fn check(&self, outcome: Outcome<hipError_t>) -> Result<()> {
        self.forget(outcome);
        check(outcome)
    }

    #[inline]
    fn forget(&self, outcome: Outcome<hipError_t>) {
        let Err(CallError::Failed { status, .. }) = outcome else {
            return;
        };
        // SAFETY: neither call has preconditions.
        unsafe {
            if matches!(self.runtime.hipPeekAtLastError(), Err(CallError::Failed { status: last, .. }) if last == status)
            {
                let _ = self.runtime.hipGetLastError();
            }
        }
    }

    fn is_ready(&self, outcome: Outcome<hipError_t>) -> Result<bool> {
        self.forget(outcome);
        match outcome {
            Err(CallError::Failed {
                status: hipError_t::hipErrorNotReady,
                ..
            }) => Ok(false),
            _ => check(outcome).map(|()| true),
        }
    }
}

impl Driver for Hip {
    fn backend_kind(&self) -> BackendKind {
        BackendKind::Hip
    }

    fn library(&self) -> Option<(PathBuf, (u32, u32))> {
        let version = self.runtime.version();
        Some((self.runtime.path().into(), (version.major, version.minor)))
    }

    fn count_devices(&self) -> Result<usize> {
        // SAFETY: the pointer is to a live `int`.
        match output(|count| self.check(unsafe { self.runtime.hipGetDeviceCount(count) })) {
            Err(error) if error.kind() == ErrorKind::NoDevice => Ok(0),
            count => Ok(count? as usize),
        }
    }

    // The symbol without a suffix fills ROCm 5's struct.
    fn identify(&self, ordinal: usize) -> Result<Identity> {
        let mut properties = sys::hipDeviceProp_tR0600::default();
        // SAFETY: the pointer is to a live struct of the layout that this symbol fills.
        self.check(unsafe {
            self.runtime
                .hipGetDevicePropertiesR0600(&mut properties, ordinal as c_int)
        })?;
        Ok(Identity {
            name: text_in(&properties.name),
            architecture: text_in(&properties.gcnArchName),
            total_memory: properties.totalGlobalMem,
        })
    }

    fn query(&self, ordinal: usize, attribute: Attribute) -> Result<u32> {
        use hipDeviceAttribute_t as H;
        let attribute = match attribute {
            Attribute::MaxGridX => H::hipDeviceAttributeMaxGridDimX,
            Attribute::MaxGridY => H::hipDeviceAttributeMaxGridDimY,
            Attribute::MaxGridZ => H::hipDeviceAttributeMaxGridDimZ,
            Attribute::MaxBlockX => H::hipDeviceAttributeMaxBlockDimX,
            Attribute::MaxBlockY => H::hipDeviceAttributeMaxBlockDimY,
            Attribute::MaxBlockZ => H::hipDeviceAttributeMaxBlockDimZ,
            Attribute::MultiprocessorCount => H::hipDeviceAttributeMultiprocessorCount,
            Attribute::MaxThreadsPerMultiprocessor => {
                H::hipDeviceAttributeMaxThreadsPerMultiProcessor
            }
            Attribute::MaxThreadsPerBlock => H::hipDeviceAttributeMaxThreadsPerBlock,
            Attribute::MaxBlocksPerMultiprocessor => {
                H::hipDeviceAttributeMaxBlocksPerMultiProcessor
            }
            Attribute::WarpSize => H::hipDeviceAttributeWarpSize,
            Attribute::SharedMemoryPerBlock => H::hipDeviceAttributeMaxSharedMemoryPerBlock,
        };
        let mut value = 0;
        // SAFETY: the pointer is to a live `int`.
        self.check(unsafe {
            self.runtime
                .hipDeviceGetAttribute(&mut value, attribute, ordinal as c_int)
        })?;
        Ok(value as u32)
    }

    fn compiler(&self, architecture: &str) -> Result<Box<dyn Compiler>> {
        compiler::open(
            self.runtime.version().major,
            self.runtime.path().parent(),
            architecture,
        )
    }

    fn select_device(&self, ordinal: usize) -> Result<()> {
        // SAFETY: the runtime checks the ordinal.
        self.check(unsafe { self.runtime.hipSetDevice(ordinal as c_int) })
    }

    fn selected_device(&self) -> Result<usize> {
        // SAFETY: the pointer is to a live `int`.
        Ok(output(|ordinal| self.check(unsafe { self.runtime.hipGetDevice(ordinal) }))? as usize)
    }

    fn binding_of(&self, ordinal: usize) -> Result<Binding> {
        Ok(Binding(ordinal))
    }

    fn current_binding(&self) -> Result<Binding> {
        self.selected_device().map(Binding)
    }

    unsafe fn bind(&self, binding: Binding) -> Result<()> {
        self.select_device(binding.0)
    }

    fn wait_for_device(&self) -> Result<()> {
        // SAFETY: the call has no preconditions.
        self.check(unsafe { self.runtime.hipDeviceSynchronize() })
    }

    fn allocate_memory(&self, kind: MemoryKind, bytes: usize) -> Result<usize> {
        let flags =
            sys::hipHostMallocPortable | sys::hipHostMallocMapped | sys::hipHostMallocCoherent;
        let mut pointer = null_mut();
        // SAFETY: the pointer is to a live pointer.
        self.check(unsafe {
            match kind {
                MemoryKind::Device => self.runtime.hipMalloc(&mut pointer, bytes),
                MemoryKind::Pinned => self.runtime.hipHostMalloc(&mut pointer, bytes, flags),
            }
        })?;
        Ok(pointer as usize)
    }

    unsafe fn free_memory(&self, kind: MemoryKind, address: usize) -> Result<()> {
        self.check(match kind {
            MemoryKind::Device => self.runtime.hipFree(address as _),
            MemoryKind::Pinned => self.runtime.hipHostFree(address as _),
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
            CopyDirection::HostToHost => hipMemcpyKind::hipMemcpyHostToHost,
            CopyDirection::HostToDevice => hipMemcpyKind::hipMemcpyHostToDevice,
            CopyDirection::DeviceToHost => hipMemcpyKind::hipMemcpyDeviceToHost,
            CopyDirection::DeviceToDevice => hipMemcpyKind::hipMemcpyDeviceToDevice,
        };
        self.check(
            self.runtime
                .hipMemcpyAsync(to as _, from as _, bytes, kind, stream.as_ptr()),
        )
    }

    unsafe fn enqueue_fill(
        &self,
        stream: StreamHandle,
        address: usize,
        bytes: usize,
        pattern: Pattern,
    ) -> Result<()> {
        let (runtime, to, stream) = (self.runtime, address as _, stream.as_ptr());
        self.check(match pattern {
            Pattern::Byte(value) => runtime.hipMemsetAsync(to, value.into(), bytes, stream),
            Pattern::Half(value) => runtime.hipMemsetD16Async(to, value, bytes / 2, stream),
            Pattern::Word(value) => {
                runtime.hipMemsetD32Async(to, value as c_int, bytes / 4, stream)
            }
        })
    }

    fn create_stream(&self) -> Result<StreamHandle> {
        let mut stream = null_mut();
        // SAFETY: the pointer is to a live handle.
        self.check(unsafe {
            self.runtime
                .hipStreamCreateWithFlags(&mut stream, sys::hipStreamNonBlocking)
        })?;
        Ok(StreamHandle::from_ptr(stream))
    }

    unsafe fn destroy_stream(&self, stream: StreamHandle) -> Result<()> {
        self.check(self.runtime.hipStreamDestroy(stream.as_ptr()))
    }

    unsafe fn wait_for_stream(&self, stream: StreamHandle) -> Result<()> {
        self.check(self.runtime.hipStreamSynchronize(stream.as_ptr()))
    }

    unsafe fn is_stream_idle(&self, stream: StreamHandle) -> Result<bool> {
        self.is_ready(self.runtime.hipStreamQuery(stream.as_ptr()))
    }

    unsafe fn enqueue_wait(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        self.check(
            self.runtime
                .hipStreamWaitEvent(stream.as_ptr(), event.as_ptr(), 0),
        )
    }

    fn create_event(&self, timing: bool) -> Result<EventHandle> {
        let flags = if timing {
            sys::hipEventDefault
        } else {
            sys::hipEventDisableTiming
        };
        let mut event = null_mut();
        // SAFETY: the pointer is to a live handle.
        self.check(unsafe { self.runtime.hipEventCreateWithFlags(&mut event, flags) })?;
        Ok(EventHandle::from_ptr(event))
    }

    unsafe fn destroy_event(&self, event: EventHandle) -> Result<()> {
        self.check(self.runtime.hipEventDestroy(event.as_ptr()))
    }

    unsafe fn record_event(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        self.check(self.runtime.hipEventRecord(event.as_ptr(), stream.as_ptr()))
    }

    unsafe fn wait_for_event(&self, event: EventHandle) -> Result<()> {
        self.check(self.runtime.hipEventSynchronize(event.as_ptr()))
    }

    unsafe fn is_event_complete(&self, event: EventHandle) -> Result<bool> {
        self.is_ready(self.runtime.hipEventQuery(event.as_ptr()))
    }

    unsafe fn seconds_between(&self, start: EventHandle, end: EventHandle) -> Result<f64> {
        let mut milliseconds = 0.0;
        self.check(self.runtime.hipEventElapsedTime(
            &mut milliseconds,
            start.as_ptr(),
            end.as_ptr(),
        ))?;
        Ok(f64::from(milliseconds) / 1e3)
    }

    unsafe fn load_module(&self, image: &[u8]) -> Result<Box<dyn LoadedModule>> {
        module::load(*self, image)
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
        // AMD's hardware counts a grid in threads, in 32 bits, and older runtimes let that wrap.
        if grid
            .iter()
            .zip(block)
            .any(|(blocks, threads)| blocks.checked_mul(threads).is_none())
        {
            return Err(Error::invalid(format!(
                "a grid of {grid:?} blocks of {block:?} threads has 2^32 or more threads along one axis, which HIP cannot launch"
            )));
        }
        self.check(self.runtime.hipModuleLaunchKernel(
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
        let mut mode = hipStreamCaptureMode::hipStreamCaptureModeRelaxed;
        // SAFETY: the pointer is to a live value.
        self.check(unsafe { self.runtime.hipThreadExchangeStreamCaptureMode(&mut mode) })
    }

    // In the stricter modes, allocating would end the capture.
    unsafe fn begin_capture(&self, stream: StreamHandle) -> Result<()> {
        let mode = hipStreamCaptureMode::hipStreamCaptureModeRelaxed;
        self.check(self.runtime.hipStreamBeginCapture(stream.as_ptr(), mode))
    }

    unsafe fn end_capture(&self, stream: StreamHandle) -> Result<GraphHandle> {
        let (mut graph, mut runnable) = (null_mut(), null_mut());
        self.check(
            self.runtime
                .hipStreamEndCapture(stream.as_ptr(), &mut graph),
        )?;
        let instantiated = self.check(self.runtime.hipGraphInstantiateWithFlags(
            &mut runnable,
            graph,
            0,
        ));
        self.forget(self.runtime.hipGraphDestroy(graph));
        instantiated.map(|()| GraphHandle::from_ptr(runnable))
    }

    unsafe fn enqueue_graph(&self, stream: StreamHandle, graph: GraphHandle) -> Result<()> {
        self.check(self.runtime.hipGraphLaunch(graph.as_ptr(), stream.as_ptr()))
    }

    unsafe fn destroy_graph(&self, graph: GraphHandle) -> Result<()> {
        self.check(self.runtime.hipGraphExecDestroy(graph.as_ptr()))
    }
}
