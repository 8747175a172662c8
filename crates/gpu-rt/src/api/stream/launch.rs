//! Launching kernels.

use gpu_rt_hal::backend::RawLaunch;
use gpu_rt_hal::{Feature, Result, during};

use super::Stream;
use crate::api::kernel::{
    Arguments, Bound, Call, Kernel, Launch, Parameters, Passed, UntypedArgument, UntypedKernel,
};
use crate::runtime::access::Access;
use crate::runtime::graph::{self, Recording};
use crate::runtime::trace;

impl Stream {
    /// Queues a kernel. The arguments are a tuple; [`Parameter`](crate::Parameter) lists what each
    /// kind of parameter takes. A launch of no blocks does nothing.
    ///
    /// # Safety
    ///
    /// With this shape and these arguments, the kernel:
    ///
    /// - touches only its own local and shared memory, those of its module's variables that are not
    ///   in use as a [`Variable`](crate::Variable), and the elements of the buffers and views that
    ///   it is given;
    /// - reads and writes each texture and surface by its own dimensions and element type;
    /// - writes only those that count as written, and reads none that is uninitialised;
    /// - is correct C++, with pointers aligned for their types.
    ///
    /// Only on the CPU can a module have initialisers. They run during its first launch call, so
    /// they must be correct too, and touch no variable that queued work uses.
    ///
    /// Launches that share a module's variables are not ordered by them. For memory that the kernel
    /// reaches by address, use [`launch_declaring`](Self::launch_declaring).
    #[inline]
    pub unsafe fn launch<P: Parameters>(
        &self,
        kernel: &Kernel<P>,
        shape: Launch,
        arguments: impl Arguments<P>,
    ) -> Result<()> {
        // SAFETY: the caller's promise is the one needed.
        unsafe { self.launch_declaring(kernel, shape, arguments, &[]) }
    }

    /// Like [`launch`](Self::launch), for a kernel that also reaches memory by address: through a
    /// pointer table, a struct, a raw pointer or a module's variable.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch), where the kernel may also make the accesses in `indirect`.
    #[inline]
    pub unsafe fn launch_declaring<P: Parameters>(
        &self,
        kernel: &Kernel<P>,
        shape: Launch,
        arguments: impl Arguments<P>,
        indirect: &[Access<'_>],
    ) -> Result<()> {
        during("Stream::launch", || {
            // SAFETY: `P` was checked against the kernel, and the caller vouches for the rest.
            arguments.bind(|bound| unsafe { self.launch_bound(kernel, &shape, bound, indirect) })
        })
    }

    /// Queues a kernel that was chosen at run time. The arguments are checked on each call.
    ///
    /// # Safety
    ///
    /// As for [`launch_declaring`](Self::launch_declaring).
    pub unsafe fn launch_untyped(
        &self,
        kernel: &UntypedKernel,
        shape: Launch,
        arguments: &[UntypedArgument<'_>],
        indirect: &[Access<'_>],
    ) -> Result<()> {
        during("Stream::launch_untyped", || {
            kernel.check_arguments(arguments)?;
            // SAFETY: the arguments were just checked, and the caller vouches for the rest.
            unsafe {
                self.launch_call(
                    Call {
                        kernel,
                        arguments,
                        indirect,
                    },
                    &shape,
                )
            }
        })
    }

    /// Not generic, so that a program has one copy of it.
    ///
    /// # Safety
    ///
    /// As for `launch_call`.
    unsafe fn launch_bound(
        &self,
        kernel: &UntypedKernel,
        shape: &Launch,
        arguments: &[Bound<'_>],
        indirect: &[Access<'_>],
    ) -> Result<()> {
        // SAFETY: the caller's promise is the one needed.
        unsafe {
            self.launch_call(
                Call {
                    kernel,
                    arguments,
                    indirect,
                },
                shape,
            )
        }
    }

    /// # Safety
    ///
    /// As for `launch_declaring`, and the arguments have the number and sizes of the parameters.
    #[inline(always)]
    unsafe fn launch_call(&self, call: Call<'_, impl Passed>, shape: &Launch) -> Result<()> {
        call.prepare(self.context(), shape, |launch| {
            let Some(launch) = launch else {
                return self.context().check();
            };
            let _span = trace::span!(TRACE, "launch", stream = ?self, kernel = call.kernel.name(), grid = ?launch.geometry.grid, block = ?launch.geometry.block);
            // SAFETY: the shape is within the limits, a module is released after all pending work,
            // and the caller vouches that the kernel keeps to the declared memory.
            unsafe {
                match graph::of(self.timeline()) {
                    Some(recording) => self.record_launch(&recording, call, launch),
                    None => self.submit_repeated(
                        call,
                        |driver, stream| driver.enqueue_kernel_by_stream(stream, launch),
                        |driver, stream| driver.enqueue_kernel(stream, launch),
                    ),
                }
            }
        })
    }

    /// # Safety
    ///
    /// The launch is the call's, and keeps to its memory.
    #[cold]
    unsafe fn record_launch(
        &self,
        recording: &Recording,
        call: Call<'_, impl Passed>,
        launch: &RawLaunch<'_>,
    ) -> Result<()> {
        if launch.geometry.mode.is_cooperative {
            self.context().require(Feature::CooperativeCapture)?;
        }
        recording.record(
            self.timeline(),
            call.contents(),
            Some(launch.geometry.mode),
            // SAFETY: the caller vouches for the launch, and the graph keeps its module and memory.
            |driver, stream, _| unsafe { driver.enqueue_kernel(stream, launch) },
        )
    }
}
