//! Tests that a rank started by a launcher initialises only its own GPU.

use cuda_runtime_sys::driver::Driver;
use gpu_rt::{BackendKind, Device};

use super::rank::Skip;
use super::{Outcome, Rank, cases};

cases! {
    a_rank_starts_its_own_gpu_and_no_other: 2,
}

fn a_rank_starts_its_own_gpu_and_no_other(rank: &Rank) -> Outcome {
    let mut gpus = Device::all()?;
    gpus.retain(|gpu| gpu.backend() == BackendKind::Cuda);
    if rank.device.backend() != BackendKind::Cuda || gpus.len() < 2 {
        return Err(Skip("it needs two of CUDA's GPUs").into());
    }
    rank.exercise(&rank.join()?)?;

    let (driver, mut started) = (Driver::load()?, Vec::new());
    for gpu in gpus {
        let (mut device, mut flags, mut is_active) = (0, 0, 0);
        // SAFETY: each pointer is to a local of the type that the call writes.
        unsafe {
            driver.cuDeviceGet(&mut device, gpu.ordinal().try_into()?)?;
            driver.cuDevicePrimaryCtxGetState(device, &mut flags, &mut is_active)?;
        }
        started.extend((is_active != 0).then_some(gpu.ordinal()));
    }
    assert_eq!(started, [rank.number]);
    Ok(())
}
