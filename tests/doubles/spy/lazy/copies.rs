//! Copies and fills in the mock CUDA. See `mod.rs`.

use cuda_runtime_sys::v13::{cudaArray_t, cudaMemcpy3DParms, cudaPitchedPtr, cudaPos};

use super::{Functions, Given, Machine, Status};

impl Machine {
    fn copy(&mut self, from: usize, to: usize, bytes: usize) {
        if self.may_touch(from, bytes) && self.may_touch(to, bytes) {
            // SAFETY: `may_touch` has checked that both ranges are in live allocations.
            unsafe { std::ptr::copy(from as *const u8, to as *mut u8, bytes) };
        }
    }

    fn write(&mut self, to: usize, bytes: &[u8]) {
        if self.may_touch(to, bytes.len()) {
            // SAFETY: `may_touch` has checked that the target is in a live allocation.
            unsafe { std::ptr::copy(bytes.as_ptr(), to as *mut u8, bytes.len()) };
        }
    }

    /// Returns the first address, row pitch and slice pitch of one side of a 3D copy.
    fn side(&self, array: cudaArray_t, at: cudaPos, linear: cudaPitchedPtr) -> [usize; 3] {
        let (start, texel, pitch, rows) = match self.arrays.get(&(array as usize)) {
            Some(&[texel, width, height]) => (array as usize, texel, texel * width, height),
            None => (linear.ptr as usize, 1, linear.pitch, linear.ysize),
        };
        let first = start + (at.z * rows + at.y) * pitch + at.x * texel;
        [first, pitch, pitch * rows]
    }
}

/// Queues a fill whose elements have `width` bytes.
fn fill(machine: &mut Machine, given: Given<'_>, width: usize) -> Status {
    let (to, value, count) = (given.word(0), given.int(1).to_le_bytes(), given.word(2));
    machine.enqueue(given.word(3), move |machine| {
        machine.write(to, &value[..width].repeat(count))
    })
}

fn copy(machine: &mut Machine, [to, from, bytes, stream]: [usize; 4]) -> Status {
    machine.enqueue(stream, move |machine| machine.copy(from, to, bytes))
}

pub(super) const FUNCTIONS: Functions = &[
    ("cudaMemsetAsync", |machine, given| fill(machine, given, 1)),
    ("cuMemsetD16Async", |machine, given| fill(machine, given, 2)),
    ("cuMemsetD32Async", |machine, given| fill(machine, given, 4)),
    ("cudaMemcpyAsync", |machine, given| {
        copy(machine, [0, 1, 2, 4].map(|index| given.word(index)))
    }),
    ("cudaMemcpyPeerAsync", |machine, given| {
        copy(machine, [0, 2, 4, 5].map(|index| given.word(index)))
    }),
    ("cuMemcpyHtoDAsync_v2", |machine, given| {
        let words @ [to, from, bytes, stream] = [0, 1, 2, 3].map(|index| given.word(index));
        if machine.is_live(from, bytes) {
            return copy(machine, words);
        }
        // Pageable memory is read before the call returns.
        // SAFETY: the CUDA call requires `from` to be readable for `bytes` bytes.
        let staged = unsafe { std::slice::from_raw_parts(from as *const u8, bytes) }.to_vec();
        machine.enqueue(stream, move |machine| machine.write(to, &staged))
    }),
    ("cudaMemcpy3DAsync", |machine, given| {
        let asked: cudaMemcpy3DParms = given.read(0);
        let from = machine.side(asked.srcArray, asked.srcPos, asked.srcPtr);
        let to = machine.side(asked.dstArray, asked.dstPos, asked.dstPtr);
        let mut arrays = [asked.srcArray, asked.dstArray].into_iter();
        let array = arrays.find_map(|array| machine.arrays.get(&(array as usize)));
        let (extent, texel) = (asked.extent, array.map_or(1, |array| array[0]));
        machine.enqueue(given.word(1), move |machine| {
            for row in 0..extent.height * extent.depth {
                let (y, z) = (row % extent.height, row / extent.height);
                let [from, to] = [from, to].map(|[first, row, slice]| first + y * row + z * slice);
                machine.copy(from, to, extent.width * texel);
            }
        })
    }),
];
