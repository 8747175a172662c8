//! Launching kernels.

use std::ffi::c_void;

use smallvec::SmallVec;

use super::Stream;
use crate::access::{Access, INLINE_ACCESSES};
use crate::backend::driver::RawArguments;
use crate::error::{Result, during};
use crate::kernel::{Arguments, Bound, Kernel, Launch, Parameters, UntypedArgument, UntypedKernel};
use crate::recording;

impl Stream {
    /// Queues a kernel. The arguments are a tuple; [`Parameter`](crate::Parameter) lists what each
    /// kind of parameter takes. A launch of no blocks does nothing.
    ///
    /// # Safety
    ///
    /// With this shape and these arguments, the kernel:
    ///
    /// - touches only its own local and shared memory, its module's variables, and the elements of
    ///   the buffers and views that it is given;
    /// - writes only those that count as written, and reads none that is uninitialised;
    /// - is correct C++, with pointers aligned for their types, and its module's initialisers too.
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
            arguments.bind(|bound| unsafe {
                self.launch_bound(kernel.untyped(), shape, bound, indirect)
            })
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
            let mut bound = SmallVec::<[Bound<'_>; INLINE_ACCESSES]>::new();
            kernel.bind(arguments, |argument| bound.push(argument))?;
            // SAFETY: the arguments were just checked, and the caller vouches for the rest.
            unsafe { self.launch_bound(kernel, shape, &bound, indirect) }
        })
    }

    /// # Safety
    ///
    /// As for `launch_declaring`, and the arguments have the number and sizes of the parameters.
    unsafe fn launch_bound(
        &self,
        kernel: &UntypedKernel,
        shape: Launch,
        arguments: &[Bound<'_>],
        indirect: &[Access<'_>],
    ) -> Result<()> {
        self.context()
            .check_owns("the kernel", kernel.device().context())?;
        let mut accesses = SmallVec::new();
        self.declare(
            arguments
                .iter()
                .filter_map(Bound::access)
                .chain(indirect.iter().copied()),
            &mut accesses,
        )?;
        let loaded = kernel.loaded();
        let Some(geometry) = shape.resolve(self.device.properties(), &loaded.function)? else {
            return self.context().check();
        };
        let mut pointers = SmallVec::<[*const c_void; INLINE_ACCESSES]>::new();
        pointers.extend(arguments.iter().map(Bound::pointer));
        let arguments = RawArguments {
            pointers: &pointers,
            sizes: &loaded.sizes,
        };
        if let Some(recording) = recording::of(self.timeline()) {
            recording.keep_module(kernel.module());
        }
        // SAFETY: the shape is within the limits, a module is released after all pending work, and
        // the caller vouches that the kernel keeps to the declared memory.
        self.submit(&mut accesses, |driver, stream| unsafe {
            driver.enqueue_kernel(stream, loaded.function.handle, geometry, arguments)
        })
    }
}
