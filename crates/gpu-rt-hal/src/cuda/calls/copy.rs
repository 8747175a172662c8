//! Copies and fills.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::Cuda;
use super::sys::{self, cudaMemcpyKind};
use crate::backend::{CopyCalls, CopyDirection, Cuboid, Home, Pattern, Start, StreamHandle};
use crate::error::Result;
use crate::status::{check, output};

impl Cuda {
    /// Only the peer calls copy any kind of memory without peer access, but a capture may refuse them.
    ///
    /// # Safety
    ///
    /// The stream is live.
    unsafe fn is_capturing(&self, stream: StreamHandle) -> Result<bool> {
        let status = output(|status| {
            self.check(self.runtime.cudaStreamIsCapturing(stream.as_ptr(), status))
        })?;
        Ok(status != sys::cudaStreamCaptureStatus::cudaStreamCaptureStatusNone)
    }
}

impl CopyCalls for Cuda {
    fn stages_uploads(&self) -> bool {
        true
    }

    unsafe fn enqueue_upload(
        &self,
        stream: StreamHandle,
        from: usize,
        to: usize,
        bytes: usize,
    ) -> Result<()> {
        check(
            self.driver
                .cuMemcpyHtoDAsync_v2(to as _, from as _, bytes, stream.as_ptr()),
        )
    }

    unsafe fn enqueue_copy(
        &self,
        stream: StreamHandle,
        from: usize,
        to: usize,
        bytes: usize,
        direction: CopyDirection,
    ) -> Result<()> {
        let kind = kind_of(direction);
        self.check(
            self.runtime
                .cudaMemcpyAsync(to as _, from as _, bytes, kind, stream.as_ptr()),
        )
    }

    unsafe fn enqueue_peer_copy(
        &self,
        stream: StreamHandle,
        from: (usize, usize),
        to: (usize, usize),
        bytes: usize,
    ) -> Result<()> {
        if self.is_capturing(stream)? {
            return self.enqueue_copy(stream, from.0, to.0, bytes, CopyDirection::DeviceToDevice);
        }
        self.check(self.runtime.cudaMemcpyPeerAsync(
            to.0 as _,
            to.1 as c_int,
            from.0 as _,
            from.1 as c_int,
            bytes,
            stream.as_ptr(),
        ))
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

    unsafe fn enqueue_cuboid_copy(
        &self,
        stream: StreamHandle,
        from: &Cuboid,
        to: &Cuboid,
    ) -> Result<()> {
        let (source, target) = (side_of(from), side_of(to));
        let extent = extent_of(from.size, from.texel_bytes().or(to.texel_bytes()));
        // An address tells which device it is on, and an array does not.
        if let (Home::Device(from), Home::Device(to)) = (from.home, to.home)
            && from != to
            && !(source.0.is_null() && target.0.is_null() && self.is_capturing(stream)?)
        {
            let parameters = sys::cudaMemcpy3DPeerParms {
                srcArray: source.0,
                srcPos: source.1,
                srcPtr: source.2,
                srcDevice: from as c_int,
                dstArray: target.0,
                dstPos: target.1,
                dstPtr: target.2,
                dstDevice: to as c_int,
                extent,
            };
            return self.check(
                self.runtime
                    .cudaMemcpy3DPeerAsync(&parameters, stream.as_ptr()),
            );
        }
        let parameters = sys::cudaMemcpy3DParms {
            srcArray: source.0,
            srcPos: source.1,
            srcPtr: source.2,
            dstArray: target.0,
            dstPos: target.1,
            dstPtr: target.2,
            extent,
            kind: kind_of(from.direction_to(to)),
        };
        self.check(self.runtime.cudaMemcpy3DAsync(&parameters, stream.as_ptr()))
    }

    unsafe fn enqueue_cuboid_fill(
        &self,
        stream: StreamHandle,
        to: &Cuboid,
        byte: u8,
    ) -> Result<()> {
        let (pointer, extent) = (side_of(to).2, extent_of(to.size, None));
        self.check(
            self.runtime
                .cudaMemset3DAsync(pointer, byte.into(), extent, stream.as_ptr()),
        )
    }
}

fn kind_of(direction: CopyDirection) -> cudaMemcpyKind {
    match direction {
        CopyDirection::HostToHost => cudaMemcpyKind::cudaMemcpyHostToHost,
        CopyDirection::HostToDevice => cudaMemcpyKind::cudaMemcpyHostToDevice,
        CopyDirection::DeviceToHost => cudaMemcpyKind::cudaMemcpyDeviceToHost,
        CopyDirection::DeviceToDevice => cudaMemcpyKind::cudaMemcpyDeviceToDevice,
    }
}

/// The width is in texels if an array takes part, and else in bytes.
fn extent_of([bytes, height, depth]: [usize; 3], texel_bytes: Option<usize>) -> sys::cudaExtent {
    let width = bytes / texel_bytes.unwrap_or(1);
    sys::cudaExtent {
        width,
        height,
        depth,
    }
}

fn side_of(cuboid: &Cuboid) -> (sys::cudaArray_t, sys::cudaPos, sys::cudaPitchedPtr) {
    match cuboid.start {
        Start::Linear {
            address,
            pitch,
            rows,
        } => {
            let pointer = sys::cudaPitchedPtr {
                ptr: address as _,
                pitch,
                xsize: cuboid.size[0],
                ysize: rows,
            };
            (null_mut(), Default::default(), pointer)
        }
        Start::Array {
            array,
            origin: [x, y, z],
            ..
        } => (array.as_ptr(), sys::cudaPos { x, y, z }, Default::default()),
    }
}
