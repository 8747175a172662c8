//! Tests the "double" (the mock cuDLA) itself. Each misuse, made through the raw bindings, must
//! make it record the right "complaint", a description of the misuse.

use std::ffi::c_void;
use std::ptr::null_mut;

use cudla::standalone::SciFence;
use cudla_sys::CallError;
use cudla_sys::v1::*;

use crate::double::{self, CUDLA};
use crate::rig::Gate;
use crate::sci::{Fence, HostBuffer, Object};
use crate::{Outcome, cases, network};

cases! {
    unknown_values_are_refused,
    standalone_calls_and_releases_must_be_in_order,
    hybrid_calls_and_releases_must_be_in_order,
}

type Call = Result<(), CallError<cudlaStatus>>;

/// Checks that the call failed, and that the double's complaint contains `part`.
#[track_caller]
fn refused(call: Call, part: &str) {
    assert!(call.is_err());
    let complaint = double::take_complaint().expect("the double should complain");
    assert!(complaint.contains(part), "{part:?} is not in: {complaint}");
}

/// A device and a module, managed through the raw bindings.
struct Raw {
    device: cudlaDevHandle,
    module: cudlaModule,
    loadable: Vec<u8>,
}

impl Raw {
    fn new(mode: cudlaMode) -> Result<Self, CallError<cudlaStatus>> {
        let mut raw = Self {
            device: null_mut(),
            module: null_mut(),
            loadable: network::loadable(),
        };
        // SAFETY: the pointer is to a live handle.
        unsafe { CUDLA.cudlaCreateDevice(0, &mut raw.device, mode.0)? };
        raw.load(0).map(|()| raw)
    }

    fn load(&mut self, flags: u32) -> Call {
        let (bytes, len) = (self.loadable.as_ptr(), self.loadable.len());
        // SAFETY: the loadable lives as long as `self`.
        unsafe { CUDLA.cudlaModuleLoadFromMemory(self.device, bytes, len, &mut self.module, flags) }
    }

    /// Submits a task whose first two tensors are its inputs.
    fn submit(
        &self,
        tensors: &[*mut u64],
        stream: *mut c_void,
        signals: *mut cudlaSignalEvents,
    ) -> Call {
        let task = cudlaTask {
            moduleHandle: self.module,
            inputTensor: tensors.as_ptr().cast(),
            numInputTensors: 2,
            outputTensor: tensors[2..].as_ptr(),
            numOutputTensors: tensors.len() as u32 - 2,
            signalEvents: signals,
            ..Default::default()
        };
        // SAFETY: the double looks each handle and tensor up before it uses it.
        unsafe { CUDLA.cudlaSubmitTask(self.device, &task, 1, stream, 0) }
    }

    fn import(&self, buffer: &HostBuffer, size: usize, mapping: &mut *mut u64) -> Call {
        let description = cudlaExternalMemoryHandleDesc {
            extBufObject: buffer.object.0 as _,
            size: size as u64,
        };
        // SAFETY: both pointers are to live values.
        unsafe { CUDLA.cudlaImportExternalMemory(self.device, &description, mapping, 0) }
    }

    fn assert_nothing_can_be_released(&self, tensor: *mut u64) {
        // SAFETY: the double looks each handle up before it uses it.
        unsafe {
            refused(CUDLA.cudlaMemUnregister(self.device, tensor), "pending");
            refused(CUDLA.cudlaModuleUnload(self.module, 0), "pending");
            refused(CUDLA.cudlaDestroyDevice(self.device), "pending");
        }
    }

    fn release_only_in_order(&mut self, mappings: &[*mut u64]) -> Call {
        let Self { device, module, .. } = *self;
        // SAFETY: the double looks each handle up before it uses it.
        unsafe {
            refused(CUDLA.cudlaDestroyDevice(device), "still loaded");
            refused(CUDLA.cudlaModuleUnload(module, 0), "still registered");
            for &mapping in mappings {
                CUDLA.cudlaMemUnregister(device, mapping)?;
                refused(CUDLA.cudlaMemUnregister(device, mapping), "not registered");
            }
            refused(self.load(0), "has had its module");
            CUDLA.cudlaModuleUnload(module, 0)?;
            refused(CUDLA.cudlaModuleUnload(module, 0), "not live");
            refused(self.load(0), "has had its module");
            CUDLA.cudlaDestroyDevice(device)?;
            refused(CUDLA.cudlaGetLastError(device), "not live");
        }
        Ok(())
    }
}

fn unknown_values_are_refused() -> Outcome {
    let mut raw = Raw::new(cudlaMode::CUDLA_STANDALONE)?;
    let Raw { device, module, .. } = raw;
    refused(raw.load(2), "flags are unknown");
    // SAFETY: each pointer is to a live value.
    unsafe {
        refused(CUDLA.cudlaCreateDevice(0, &mut null_mut(), 5), "unknown");
        refused(CUDLA.cudlaCreateDevice(2, &mut null_mut(), 1), "no such");
        refused(CUDLA.cudlaCreateDevice(0, &mut null_mut(), 0), "no GPU");
        let (which, value) = (cudlaDevAttributeType(2), &mut Default::default());
        refused(
            CUDLA.cudlaDeviceGetAttribute(device, which, value),
            "unknown",
        );
        let (which, value) = (cudlaModuleAttributeType(6), &mut Default::default());
        refused(
            CUDLA.cudlaModuleGetAttributes(module, which, value),
            "unknown",
        );
        refused(CUDLA.cudlaSetTaskTimeoutInMs(device, 0), "range");
        refused(CUDLA.cudlaSetTaskTimeoutInMs(device, 1_000_001), "range");
        refused(CUDLA.cudlaGetNvSciSyncAttributes(&mut 0, 4), "unknown");
        let task = &Default::default();
        refused(
            CUDLA.cudlaSubmitTask(device, task, 1, null_mut(), 8),
            "unknown",
        );
        refused(
            CUDLA.cudlaSubmitTask(device, task, 1, null_mut(), 0),
            "module",
        );
        refused(CUDLA.cudlaModuleUnload(module, 1), "unknown");
    }
    Ok(())
}

fn standalone_calls_and_releases_must_be_in_order() -> Outcome {
    let (mut raw, sync) = (Raw::new(cudlaMode::CUDLA_STANDALONE)?, Object::sync());
    let buffers = network::BYTES.map(|bytes| HostBuffer::new(bytes, 0));
    let (mut tensors, mut semaphore, none) = ([null_mut(); 4], null_mut(), null_mut());
    refused(raw.submit(&tensors, none, null_mut()), "not registered");
    for ((buffer, bytes), tensor) in buffers.iter().zip(network::BYTES).zip(&mut tensors) {
        raw.import(buffer, bytes, tensor)?;
    }
    refused(raw.import(&buffers[0], 64, &mut null_mut()), "already");
    let askew = HostBuffer::new(64, 16);
    refused(raw.import(&askew, 64, &mut null_mut()), "aligned");
    refused(raw.submit(&tensors[..3], none, null_mut()), "number");
    refused(raw.submit(&[tensors[1]; 4], none, null_mut()), "too small");
    refused(raw.submit(&tensors, sync.0 as _, null_mut()), "no stream");

    let description = cudlaExternalSemaphoreHandleDesc {
        extSyncObject: sync.0 as _,
    };
    // SAFETY: each pointer is to a live value.
    unsafe {
        let registered = CUDLA.cudlaMemRegister(raw.device, &0, 8, &mut null_mut(), 0);
        refused(registered, "no CUDA memory");
        CUDLA.cudlaImportExternalSemaphore(raw.device, &description, &mut semaphore, 0)?;
    }
    drop(Object(sync.0));
    let complaint = double::take_complaint();
    assert_eq!(complaint, Some("the NvSci object is still imported"));

    let mut fence = Fence(0);
    let mut signals = cudlaSignalEvents {
        devPtrs: &semaphore,
        eofFences: &mut CudlaFence {
            fence: fence.as_mut_ptr(),
            type_: cudlaFenceType::CUDLA_NVSCISYNC_FENCE,
        },
        numEvents: 1,
    };
    double::hold(true);
    raw.submit(&tensors, none, &mut signals)?;
    raw.assert_nothing_can_be_released(semaphore);
    double::hold(false);
    fence.wait()?;
    Ok(raw.release_only_in_order(&[&tensors[..], &[semaphore]].concat())?)
}

fn hybrid_calls_and_releases_must_be_in_order() -> Outcome {
    let gpu = gpu_rt::Device::open("cuda")?;
    let stream = gpu.stream()?;
    let buffer = stream.zeroed::<u8>(256)?;
    let mut raw = gpu.while_current(|| Raw::new(cudlaMode::CUDLA_CUDA_DLA))??;
    let (device, mut tensors) = (raw.device, [null_mut(); 4]);
    // SAFETY: the double only looks the address up.
    let register = |address: u64, mapping: &mut _| unsafe {
        CUDLA.cudlaMemRegister(device, address as _, 64, mapping, 0)
    };
    let start = buffer.address();
    let elsewhere = std::thread::scope(|scope| {
        let device = device as usize;
        // SAFETY: the double only looks the handle up.
        scope
            .spawn(move || unsafe { CUDLA.cudlaDestroyDevice(device as _) })
            .join()
    });
    refused(elsewhere.unwrap(), "not current");
    gpu.while_current(|| -> Call {
        for (index, tensor) in (0..).zip(&mut tensors) {
            register(start + 64 * index, tensor)?;
        }
        refused(register(start + 32, &mut null_mut()), "already");
        refused(register(start + 8, &mut null_mut()), "aligned");
        refused(register(64, &mut null_mut()), "not CUDA's");
        let imported = raw.import(&HostBuffer::new(64, 0), 64, &mut null_mut());
        refused(imported, "no NvSci");
        Ok(())
    })??;

    // SAFETY: the task accesses only the buffer, which outlives it.
    let submit = |stream: &gpu_rt::Stream, signals| unsafe {
        stream.foreign(&[], |on, _| raw.submit(&tensors, on.as_raw(), signals))
    };
    refused(submit(&stream, &mut Default::default())?, "no NvSci");
    let captured = stream.capture_returning(|stream| -> Outcome {
        refused(submit(stream, null_mut())?, "captured");
        Err("abandoned".into())
    });
    assert_eq!(captured.unwrap_err().to_string(), "abandoned");

    submit(&stream, null_mut())??;
    let gate = Gate::new(&stream)?;
    submit(&stream, null_mut())??;
    gpu.while_current(|| raw.assert_nothing_can_be_released(tensors[0]))?;
    gate.open();
    stream.synchronize()?;
    Ok(gpu.while_current(|| raw.release_only_in_order(&tensors))??)
}
