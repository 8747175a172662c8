//! Helpers for standalone cases: the NvSci objects of the "double" (the mock cuDLA), and a module
//! with its tensors.

use std::ffi::c_void;
use std::io;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use bytemuck::cast_slice;
use cudla::Result;
use cudla::standalone::{self, Device, Module, SciBuffer, SciFence, SciSync, Tensor};

use crate::double::function;
use crate::network;

pub static WAITS_FAIL: AtomicBool = AtomicBool::new(false);
pub static NEXT_FENCE_DROP_PANICS: AtomicBool = AtomicBool::new(false);
pub static FLUSHES: AtomicUsize = AtomicUsize::new(0);

/// An owned handle to one of the double's NvSci buffers or sync objects.
pub struct Object(pub usize);

impl Object {
    pub fn sync() -> Self {
        let mut list = 0_u64;
        // SAFETY: the double's attribute list is one word, and the signature matches the double's
        // definition.
        unsafe {
            standalone::fill_signal_attributes((&raw mut list).cast()).unwrap();
            Self(function::<extern "C" fn(u64) -> usize>("sciDoubleNewSync")(
                list,
            ))
        }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: the signature matches the double's definition. The double records a failure as a
        // complaint, so the status is not needed.
        unsafe { function::<extern "C" fn(usize) -> u32>("sciDoubleFree")(self.0) };
    }
}

impl SciSync for Object {
    fn object(&self) -> *const c_void {
        self.0 as _
    }

    fn new_fence(&self) -> Box<dyn SciFence> {
        Box::new(Fence(0))
    }
}

pub struct Fence(pub u64);

impl Drop for Fence {
    fn drop(&mut self) {
        if NEXT_FENCE_DROP_PANICS.swap(false, SeqCst) {
            // Unlike `panic!`, this prints nothing.
            std::panic::resume_unwind(Box::new(()));
        }
    }
}

impl SciFence for Fence {
    fn as_mut_ptr(&mut self) -> *mut c_void {
        (&raw mut self.0).cast()
    }

    fn wait(&mut self) -> io::Result<()> {
        // SAFETY: the signature matches the double's definition.
        let wait = unsafe { function::<extern "C" fn(u64) -> bool>("sciDoubleWait") };
        let is_reached = !WAITS_FAIL.load(SeqCst) && wait(self.0);
        is_reached
            .then_some(())
            .ok_or(io::ErrorKind::TimedOut.into())
    }
}

/// A buffer whose memory is never freed, so that a task that is wrongly still running makes the
/// double record a misuse, and does not crash.
pub struct HostBuffer {
    pub object: Object,
    address: usize,
    bytes: usize,
}

impl HostBuffer {
    pub fn new(bytes: usize, misalignment: usize) -> Self {
        let room = vec![0_u8; bytes + 64].leak().as_mut_ptr() as usize;
        let address = room.next_multiple_of(32) + misalignment;
        // SAFETY: the signature matches the double's definition.
        let new = unsafe { function::<extern "C" fn(usize, usize) -> usize>("sciDoubleNewBuffer") };
        Self {
            object: Object(new(address, bytes)),
            address,
            bytes,
        }
    }
}

impl SciBuffer for HostBuffer {
    fn object(&self) -> *const c_void {
        self.object.0 as _
    }

    fn host_memory(&self) -> NonNull<[u8]> {
        NonNull::slice_from_raw_parts(NonNull::new(self.address as _).unwrap(), self.bytes)
    }

    fn flush(&self) -> io::Result<()> {
        FLUSHES.fetch_add(1, SeqCst);
        Ok(())
    }
}

pub fn load(loadable: Vec<u8>) -> Result<Module> {
    // SAFETY: the double checks its loadables, and the object is new.
    unsafe { Device::new(0)?.load(loadable, Object::sync()) }
}

pub fn import(module: &Module, bytes: usize, misalignment: usize) -> Result<Tensor> {
    // SAFETY: the memory is new, zeroed, and never freed.
    unsafe { module.import(HostBuffer::new(bytes, misalignment)) }
}

pub struct Rig {
    pub module: Module,
    pub image: Tensor,
    pub bias: Tensor,
    pub scores: Tensor,
    pub best: Tensor,
}

impl Rig {
    /// The number of live objects in the double for one rig: a device, a module, and five NvSci
    /// objects with their mappings.
    pub const OBJECTS: usize = 12;

    pub fn new() -> Result<Self> {
        Self::with(network::loadable())
    }

    pub fn with(loadable: Vec<u8>) -> Result<Self> {
        let module = load(loadable)?;
        let [image, bias, scores, best] = network::BYTES.map(|bytes| import(&module, bytes, 0));
        let mut rig = Self {
            module,
            image: image?,
            bias: bias?,
            scores: scores?,
            best: best?,
        };
        rig.set_image(0)?;
        (rig.bias.write()?).copy_from_slice(cast_slice(&network::bias()));
        Ok(rig)
    }

    pub fn set_image(&mut self, seed: u64) -> Result<()> {
        (self.image.write()?).copy_from_slice(cast_slice(&network::image(seed)));
        Ok(())
    }

    pub fn submit(&mut self) -> Result<()> {
        let outputs = &mut [&mut self.scores, &mut self.best];
        self.module.submit(&[&self.image, &self.bias], outputs)
    }
}
