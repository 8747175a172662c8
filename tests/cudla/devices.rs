//! Tests what is the same in hybrid and standalone mode. These cases do not need CUDA.

use std::time::Duration;

use cudla::standalone::Device;
use cudla::{Category, DataFormat, DataType, ErrorKind, PixelFormat, PixelMapping};
use cudla_sys::v1::cudlaStatus;

use crate::{Outcome, assert_fails, cases, double, network, sci};

cases! {
    the_library_and_its_devices_describe_themselves,
    a_module_describes_its_tensors,
    a_timeout_must_be_in_range,
    a_bad_loadable_is_an_error_and_its_device_is_released,
    handles_run_out_only_while_they_are_held,
    hybrid_mode_refuses_other_backends_by_name,
    calls_fail_inside_a_callback_and_drops_work_there,
    a_forked_child_gets_errors_and_its_drops_leak,
}

const _: () = {
    const fn is_shareable<T: Send + Sync + 'static>() {}
    is_shareable::<(cudla::Device, cudla::Module, cudla::Tensor, cudla::Task)>();
    is_shareable::<(Device, cudla::standalone::Module, cudla::standalone::Tensor)>();
    is_shareable::<(cudla::Engine, cudla::Error)>();
};

fn the_library_and_its_devices_describe_themselves() -> Outcome {
    assert_eq!(cudla::version()?, (1, 23, 456));
    assert_eq!(cudla::device_count()?, 2);
    for (ordinal, version, is_unified) in [(0, 2, true), (1, 1, false)] {
        let device = Device::new(ordinal)?;
        assert_eq!(device.engine().ordinal(), ordinal);
        assert_eq!(device.engine().hardware_version()?, version);
        assert_eq!(device.engine().has_unified_addressing()?, is_unified);
    }
    assert_fails(Device::new(2), ErrorKind::NoDevice, &["DLA 2", "has 2"]);
    double::assert_settles_at(0);
    Ok(())
}

fn a_module_describes_its_tensors() -> Outcome {
    let module = sci::load(network::loadable())?;
    let all = [module.inputs(), module.outputs()].concat();
    let names: Vec<_> = all.iter().map(|tensor| tensor.name()).collect();
    assert_eq!(names, ["image", "bias", "scores", "best"]);
    assert!(all.iter().map(|tensor| tensor.bytes()).eq(network::BYTES));

    let image = &module.inputs()[0];
    assert_eq!(image.shape(), [1, 4, 2, 8]);
    assert_eq!(image.strides(), [1, 32, 64, 0, 0, 0, 0, 0]);
    assert_eq!(image.data_format(), DataFormat::Nhwc);
    assert_eq!(image.data_type(), DataType::I8);
    assert_eq!(image.category(), Category::Image);
    assert_eq!(image.pixel_format(), PixelFormat::R8G8B8A8);
    assert_eq!(image.pixel_mapping(), PixelMapping::BlockLinear);
    assert_eq!(module.outputs()[0].data_format(), DataFormat::NcxHwx);
    Ok(())
}

fn a_timeout_must_be_in_range() -> Outcome {
    let (device, longest) = (Device::new(0)?, Duration::from_secs(1000));
    let set = |timeout| device.engine().set_task_timeout(timeout);
    set(Duration::from_nanos(1))?;
    set(longest)?;
    let just_over = longest + Duration::from_nanos(1);
    for timeout in [Duration::ZERO, just_over, Duration::MAX] {
        let parts = ["Engine::set_task_timeout", &format!("{timeout:?}"), "1000s"];
        assert_fails(set(timeout), ErrorKind::InvalidArgument, &parts);
    }
    Ok(())
}

fn a_bad_loadable_is_an_error_and_its_device_is_released() -> Outcome {
    let kind = ErrorKind::InvalidLoadable;
    assert_fails(sci::load(Vec::new()), kind, &["empty"]);
    let refused = sci::load(network::loadable()[..100].to_vec());
    let code = refused.as_ref().unwrap_err().vendor_code();
    assert_eq!(code, Some(cudlaStatus::cudlaErrorUmd.0.into()));
    assert_fails(refused, kind, &["100 bytes", "cudlaErrorUmd"]);
    double::assert_settles_at(0);
    Ok(())
}

fn handles_run_out_only_while_they_are_held() -> Outcome {
    let _held = (0..15)
        .map(|_| Device::new(0))
        .collect::<Result<Vec<_>, _>>()?;
    let mut last = sci::Rig::with(network::loadable_taking(200))?;
    assert_fails(Device::new(0), ErrorKind::OutOfResources, &["DLA 0"]);
    Device::new(1)?;
    // The queued task keeps the device's last handle alive for a while after this drop.
    last.submit()?;
    drop(last);
    Device::new(0)?;
    Ok(())
}

fn hybrid_mode_refuses_other_backends_by_name() -> Outcome {
    let mut others = vec![gpu_rt::Device::open("cpu")?];
    others.extend(gpu_rt::Device::open("hip"));
    for other in others {
        let parts = ["needs a CUDA device", &other.to_string()];
        assert_fails(
            cudla::Device::new(0, &other),
            ErrorKind::WrongDevice,
            &parts,
        );
    }
    Ok(())
}

fn calls_fail_inside_a_callback_and_drops_work_there() -> Outcome {
    let (mut rig, (report, reports)) = (sci::Rig::new()?, std::sync::mpsc::channel());
    rig.submit()?;
    gpu_rt::Device::open("cpu")?
        .stream()?
        .callback_once(move || {
            let outcomes = [
                rig.scores.read().map(drop),
                rig.submit(),
                cudla::version().map(drop),
                cudla::device_count().map(drop),
            ];
            report.send(outcomes).unwrap();
        })?;
    for outcome in reports.recv()? {
        let cause = outcome.unwrap_err().gpu_error().map(gpu_rt::Error::kind);
        assert_eq!(cause, Some(gpu_rt::ErrorKind::NotAllowed));
    }
    double::assert_settles_at(0);
    Ok(())
}

#[cfg(not(unix))]
fn a_forked_child_gets_errors_and_its_drops_leak() -> Outcome {
    Err("this system has no fork".into())
}

#[cfg(unix)]
fn a_forked_child_gets_errors_and_its_drops_leak() -> Outcome {
    let mut rig = sci::Rig::new()?;
    double::hold(true);
    rig.submit()?;
    // SAFETY: no other thread holds a lock that the child takes, and the child ends in `_exit`.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: the call has no preconditions. It ends a child that wrongly waits for the task.
        unsafe { libc::alarm(10) };
        let outcomes = [rig.scores.read().map(drop), Device::new(0).map(drop)];
        let is_refused =
            |outcome: cudla::Result<()>| outcome.is_err_and(|e| e.to_string().contains("forked"));
        drop(rig);
        let is_right =
            outcomes.into_iter().all(is_refused) && double::live_objects() == sci::Rig::OBJECTS;
        // SAFETY: the call has no preconditions.
        unsafe { libc::_exit((!is_right).into()) };
    }
    let mut status = -1;
    // SAFETY: the pointer is to a live `int`.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert_eq!(status, 0);
    double::hold(false);
    drop(rig);
    double::assert_settles_at(0);
    Ok(())
}
