//! Tests how far `Device::outside_captures` reaches.

use std::sync::mpsc;
use std::time::Duration;

use gpu_rt::BackendKind;
use libtest_mimic::{Completion, Failed};

use super::verdict::open;

/// One GPU's blocking call may be waiting for a collective that the other GPU's thread will queue
/// after its capture.
pub fn leave_other_devices_alone(backend: BackendKind) -> Result<Completion, Failed> {
    if backend != BackendKind::Cuda {
        return Ok(Completion::ignored_with("HIP must pause every device"));
    }
    let (device, Ok(peer)) = (open(backend, 0)?, open(backend, 1)) else {
        return Ok(Completion::ignored_with("there is no second device"));
    };
    let stream = peer.stream()?;
    let (report, reports) = mpsc::channel();
    let capture = move || {
        // The result does not matter: the lazy CUDA can begin a capture, but makes no graph.
        let _ = stream.capture(|_| Ok(_ = report.send(())));
    };
    let (thread, began) = device.outside_captures(|| {
        let thread = std::thread::spawn(capture);
        (thread, reports.recv_timeout(Duration::from_secs(20)))
    })?;
    thread.join().unwrap();
    began.map_err(|_| "the capture did not begin during the pause")?;
    Ok(Completion::Completed)
}
