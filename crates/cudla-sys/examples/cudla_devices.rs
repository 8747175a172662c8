//! Lists a Jetson's deep learning accelerators.
//!
//! ```sh
//! cargo run -p cudla-sys --example cudla_devices
//! ```

use std::error::Error;
use std::process::ExitCode;
use std::ptr::null_mut;

use cudla_sys::v1::{Cudla, cudlaDevAttribute, cudlaDevAttributeType, cudlaMode};

fn run() -> Result<(), Box<dyn Error>> {
    let cudla = Cudla::load()?;
    println!("loaded {}", cudla.path().display());
    let mut count = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { cudla.cudlaDeviceGetCount(&mut count)? };
    for index in 0..count {
        let (mut device, mut answer) = (null_mut(), cudlaDevAttribute::default());
        let question = cudlaDevAttributeType::CUDLA_DEVICE_VERSION;
        // SAFETY: the outputs are live locals, and the query fills the member that is read.
        let version = unsafe {
            cudla.cudlaCreateDevice(index, &mut device, cudlaMode::CUDLA_STANDALONE.0)?;
            let queried = cudla.cudlaDeviceGetAttribute(device, question, &mut answer);
            cudla.cudlaDestroyDevice(device)?;
            queried?;
            answer.deviceVersion
        };
        println!("accelerator {index} is of version {version}");
    }
    Ok(())
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
