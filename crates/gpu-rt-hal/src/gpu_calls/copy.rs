//! Copies and fills.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::vendor::copy as vendor;
use super::{GpuBackend, names};
use crate::backend::{CopyCalls, CopyDirection, Cuboid, Pattern, Start, StreamHandle};
use crate::error::Result;

impl CopyCalls for GpuBackend {
    fn stages_uploads(&self) -> bool {
        vendor::STAGES_UPLOADS
    }

    unsafe fn enqueue_upload(
        &self,
        stream: StreamHandle,
        from: usize,
        to: usize,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller passes a live stream, and keeps both ranges until the copy is
        // complete. The one exception is a pageable source, and only where the vendor stages
        // uploads.
        unsafe { vendor::upload(self, stream, from, to, bytes) }
    }

    unsafe fn enqueue_copy(
        &self,
        stream: StreamHandle,
        from: usize,
        to: usize,
        bytes: usize,
        direction: CopyDirection,
    ) -> Result<()> {
        // SAFETY: the caller passes a live stream, and keeps both ranges until the copy is
        // complete.
        unsafe {
            call!(self.(cudaMemcpyAsync | hipMemcpyAsync)(
                to as _, from as _, bytes, names::copy_kind(direction), stream.as_ptr()
            ))
        }
    }

    // Only the peer call copies every kind of memory without peer access, but a capture may refuse
    // that call.
    unsafe fn enqueue_peer_copy(
        &self,
        stream: StreamHandle,
        (from, from_device): (usize, usize),
        (to, to_device): (usize, usize),
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller passes a live stream, and keeps both ranges until the copy is
        // complete.
        unsafe {
            if self.is_capturing(stream)? {
                return self.enqueue_copy(stream, from, to, bytes, CopyDirection::DeviceToDevice);
            }
            call!(self.(cudaMemcpyPeerAsync | hipMemcpyPeerAsync)(
                to as _, to_device as c_int, from as _, from_device as c_int, bytes, stream.as_ptr()
            ))
        }
    }

    unsafe fn enqueue_fill(
        &self,
        stream: StreamHandle,
        address: usize,
        bytes: usize,
        pattern: Pattern,
    ) -> Result<()> {
        // SAFETY: the caller passes a live stream, and keeps the range until the fill is complete.
        unsafe { vendor::fill(self, stream, address, bytes, pattern) }
    }

    unsafe fn enqueue_cuboid_copy(
        &self,
        stream: StreamHandle,
        from: &Cuboid,
        to: &Cuboid,
    ) -> Result<()> {
        let (source, target) = (copy_side(from), copy_side(to));
        let parameters = names::Copy3dParameters {
            srcArray: source.0,
            srcPos: source.1,
            srcPtr: source.2,
            dstArray: target.0,
            dstPos: target.1,
            dstPtr: target.2,
            extent: extent_of(from.size, from.texel_bytes().or(to.texel_bytes())),
            kind: names::copy_kind(from.direction_to(to)),
        };
        // SAFETY: the parameters describe the two cuboids. The caller passes a live stream, and
        // keeps both cuboids until the copy is complete.
        unsafe { vendor::copy_3d(self, stream, from, to, parameters) }
    }

    unsafe fn enqueue_cuboid_fill(
        &self,
        stream: StreamHandle,
        to: &Cuboid,
        byte: u8,
    ) -> Result<()> {
        let (pointer, extent) = (copy_side(to).2, extent_of(to.size, None));
        // SAFETY: the pointer and the extent describe the cuboid. The caller passes a live stream,
        // and keeps the cuboid until the fill is complete.
        cuda_only!("a fill that has gaps", unsafe {
            let (runtime, stream) = (&self.runtime, stream.as_ptr());
            self.check(runtime.cudaMemset3DAsync(pointer, byte.into(), extent, stream))
        })
    }
}

/// Converts a size to an extent, whose width is in texels if an array takes part and else in bytes.
fn extent_of([bytes, height, depth]: [usize; 3], texel_bytes: Option<usize>) -> names::Extent {
    let width = bytes / texel_bytes.unwrap_or(1);
    names::Extent {
        width,
        height,
        depth,
    }
}

/// Describes one side of a 3D copy: either an array and a position in it, or a pitched pointer.
fn copy_side(cuboid: &Cuboid) -> (names::Array, names::Position, names::PitchedPointer) {
    match cuboid.start {
        Start::Linear {
            address,
            pitch,
            rows,
        } => {
            let pointer = names::PitchedPointer {
                ptr: address as _,
                pitch,
                xsize: cuboid.size[0],
                ysize: rows,
            };
            (null_mut(), Default::default(), pointer)
        }
        Start::Array { array, origin, .. } => {
            let [x, y, z] = origin;
            let position = names::Position { x, y, z };
            (array.as_ptr(), position, Default::default())
        }
    }
}
