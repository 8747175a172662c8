//! Copies and fills.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::sys::{self, hipMemcpyKind};
use super::{Hip, distrusted};
use crate::backend::{CopyCalls, CopyDirection, Cuboid, Home, Pattern, Start, StreamHandle};
use crate::error::Result;
use crate::status::output;

impl Hip {
    /// Only the peer calls copy any kind of memory without peer access, but a capture may refuse them.
    ///
    /// # Safety
    ///
    /// The stream is live.
    unsafe fn is_capturing(&self, stream: StreamHandle) -> Result<bool> {
        let status = output(|status| {
            self.check(self.runtime.hipStreamIsCapturing(stream.as_ptr(), status))
        })?;
        Ok(status != sys::hipStreamCaptureStatus::hipStreamCaptureStatusNone)
    }

    /// The axis along which a copy must be cut for the 3D call to make it, if there is one.
    fn axis_to_cut(&self, from: &Cuboid, to: &Cuboid, unit: usize) -> Result<Option<usize>> {
        let [width, height, depth] = from.size;
        let mut needs_cut = false;
        for side in [from, to]
            .into_iter()
            .filter(|side| side.home != Home::Host)
        {
            if let Some((address, bytes)) = side.span() {
                needs_cut |= self.leaves_its_piece(address, bytes)?;
            }
        }
        let counts = [width / unit, height, depth];
        Ok((0..3).rfind(|&axis| needs_cut && counts[axis] > 1))
    }
}

impl CopyCalls for Hip {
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
                .hipMemcpyAsync(to as _, from as _, bytes, kind, stream.as_ptr()),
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
        self.check(self.runtime.hipMemcpyPeerAsync(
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
        let (runtime, to, stream) = (self.runtime, address as _, stream.as_ptr());
        self.check(match pattern {
            Pattern::Byte(value) => runtime.hipMemsetAsync(to, value.into(), bytes, stream),
            Pattern::Half(value) => runtime.hipMemsetD16Async(to, value, bytes / 2, stream),
            Pattern::Word(value) => {
                runtime.hipMemsetD32Async(to, value as c_int, bytes / 4, stream)
            }
        })
    }

    unsafe fn enqueue_cuboid_copy(
        &self,
        stream: StreamHandle,
        from: &Cuboid,
        to: &Cuboid,
    ) -> Result<()> {
        let texel_bytes = from.texel_bytes().or(to.texel_bytes());
        let unit = texel_bytes.unwrap_or(1);
        if let Some(axis) = self.axis_to_cut(from, to, unit)? {
            let [from, to] = [from, to].map(|side| halves(side, axis, unit));
            return (from.iter().zip(&to))
                .try_for_each(|(from, to)| self.enqueue_cuboid_copy(stream, from, to));
        }
        let (source, target) = (side_of(from), side_of(to));
        let [width, height, depth] = from.size;
        let parameters = sys::hipMemcpy3DParms {
            srcArray: source.0,
            srcPos: source.1,
            srcPtr: source.2,
            dstArray: target.0,
            dstPos: target.1,
            dstPtr: target.2,
            // The width is in texels if an array takes part, and else in bytes.
            extent: sys::hipExtent {
                width: width / unit,
                height,
                depth,
            },
            kind: match from.direction_to(to) {
                // From 6.4 a graph makes a copy of this kind at instantiation, if it has managed memory.
                CopyDirection::DeviceToDevice if texel_bytes.is_none() => {
                    hipMemcpyKind::hipMemcpyDefault
                }
                direction => kind_of(direction),
            },
        };
        self.check(self.runtime.hipMemcpy3DAsync(&parameters, stream.as_ptr()))
    }

    unsafe fn enqueue_cuboid_fill(&self, _: StreamHandle, _: &Cuboid, _: u8) -> Result<()> {
        distrusted("a fill that has gaps")
    }
}

fn kind_of(direction: CopyDirection) -> hipMemcpyKind {
    match direction {
        CopyDirection::HostToHost => hipMemcpyKind::hipMemcpyHostToHost,
        CopyDirection::HostToDevice => hipMemcpyKind::hipMemcpyHostToDevice,
        CopyDirection::DeviceToHost => hipMemcpyKind::hipMemcpyDeviceToHost,
        CopyDirection::DeviceToDevice => hipMemcpyKind::hipMemcpyDeviceToDevice,
    }
}

/// Along x, the cut is at a multiple of `unit` bytes.
fn halves(whole: &Cuboid, axis: usize, unit: usize) -> [Cuboid; 2] {
    let unit = if axis == 0 { unit } else { 1 };
    let (mut first, mut second, mut origin) = (whole.size, whole.size, [0; 3]);
    first[axis] = whole.size[axis] / unit / 2 * unit;
    second[axis] -= first[axis];
    origin[axis] = first[axis];
    [whole.part([0; 3], first), whole.part(origin, second)]
}

fn side_of(cuboid: &Cuboid) -> (sys::hipArray_t, sys::hipPos, sys::hipPitchedPtr) {
    match cuboid.start {
        Start::Linear {
            address,
            pitch,
            rows,
        } => {
            let pointer = sys::hipPitchedPtr {
                ptr: address as _,
                pitch,
                // With any other width, the runtime wants room for a whole slice in one mapping.
                xsize: 0,
                ysize: rows,
            };
            (null_mut(), Default::default(), pointer)
        }
        Start::Array {
            array,
            origin: [x, y, z],
            ..
        } => (array.as_ptr(), sys::hipPos { x, y, z }, Default::default()),
    }
}
