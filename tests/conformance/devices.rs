//! Tests listing, opening and choosing devices, and their properties and contexts.

use gpu_rt::{BackendKind, Device, ErrorKind, Launch};

use crate::harness::{Outcome, Skip, cases, skip};
use crate::support::{Fixture, assert_fails, assert_invalid, build_library, random, stepped};

cases! {
    properties_are_plausible,
    a_device_is_listed_and_opens_by_its_address,
    a_bad_address_is_explained,
    any_honours_the_variable,
    any_prefers_a_gpu,
    workers_take_one_backends_devices_in_turn,
    any_does_not_hide_an_unusable_gpu_behind_the_cpu,
    public_types_are_send_and_sync,
    two_devices_interleave_on_one_thread,
    another_devices_things_are_refused,
    a_call_leaves_the_threads_context_as_it_was,
}

fn properties_are_plausible(f: &Fixture) -> Outcome {
    let p = f.device.properties();
    assert!(!f.device.name().is_empty() && !p.architecture.is_empty());
    assert!(p.total_memory > 256 << 20 && p.multiprocessor_count > 0);
    assert!(matches!((p.warp_size, p.hardware_warp_size), (32, 32 | 64)));
    assert_eq!((p.max_threads_per_block, p.max_block[0]), (1024, 1024));
    assert!(p.max_grid.iter().all(|&blocks| blocks >= 65535));
    assert!(p.shared_memory_per_block >= 48 << 10);
    Ok(())
}

fn a_device_is_listed_and_opens_by_its_address(f: &Fixture) -> Outcome {
    let all = Device::all()?;
    assert_eq!(all.iter().filter(|&device| *device == f.device).count(), 1);
    assert_eq!(all.last().unwrap().backend(), BackendKind::Cpu);
    assert_eq!(
        Device::open(&format!(" {} ", f.device).to_uppercase())?,
        f.device
    );
    assert_eq!(f.stream.device(), &f.device);
    Ok(())
}

fn a_bad_address_is_explained(f: &Fixture) -> Outcome {
    let kind = f.device.backend();
    assert_fails(
        Device::open(&format!("{kind}:99")),
        ErrorKind::NoDevice,
        &[":99", "only"],
    );
    assert_invalid(Device::open(&format!("{kind}:-1")), &["cuda:0"]);
    assert_invalid(Device::open("metal"), &["metal", "hip"]);
    assert_eq!(Device::open("").unwrap_err().operation(), "Device::open");
    Ok(())
}

fn any_honours_the_variable(f: &Fixture) -> Outcome {
    match f.role().as_deref() {
        Some("good") => assert_eq!(Device::any()?, f.device),
        Some(_) => assert_fails(
            Device::any(),
            ErrorKind::NoDevice,
            &["GPU_RT_DEVICE", "cpu:7"],
        ),
        None => {
            f.rerun("good", &[("GPU_RT_DEVICE", f.device.to_string().as_ref())]);
            f.rerun("bad", &[("GPU_RT_DEVICE", "cpu:7".as_ref())]);
        }
    }
    Ok(())
}

fn any_prefers_a_gpu(f: &Fixture) -> Outcome {
    match f.role() {
        Some(_) => assert_eq!(Device::any()?, Device::all()?[0]),
        None => f.rerun("unset", &[("GPU_RT_DEVICE", "".as_ref())]),
    }
    Ok(())
}

fn workers_take_one_backends_devices_in_turn(f: &Fixture) -> Outcome {
    let mut devices = Device::all()?;
    let backend = match f.role().as_deref() {
        Some("named") => f.device.backend(),
        Some("unset") => devices[0].backend(),
        Some(_) => {
            let parts = ["GPU_RT_DEVICE", "cpu:7"];
            assert_fails(Device::for_worker(0), ErrorKind::NoDevice, &parts);
            return Ok(());
        }
        None => {
            for (role, address) in [
                ("named", &*f.device.to_string()),
                ("unset", ""),
                ("bad", "cpu:7"),
            ] {
                f.rerun(role, &[("GPU_RT_DEVICE", address.as_ref())]);
            }
            return Ok(());
        }
    };
    devices.retain(|device| device.backend() == backend);
    for (worker, device) in devices.iter().chain(&devices).enumerate() {
        assert_eq!(Device::for_worker(worker)?, *device);
    }
    Ok(())
}

fn any_does_not_hide_an_unusable_gpu_behind_the_cpu(f: &Fixture) -> Outcome {
    const OLD_DRIVER: &str = r#"extern "C" {
        int cuDriverGetVersion(int *version) { *version = 11080; return 0; }
        int cuInit(unsigned) { return 0; }
        int cuDeviceGetCount(int *count) { *count = 1; return 0; }
    }"#;
    if f.role().is_some() {
        assert_fails(
            Device::any(),
            ErrorKind::Unavailable,
            &["NVIDIA GPU", "11.8", "update"],
        );
        assert_fails(Device::all(), ErrorKind::Unavailable, &["11.8"]);
        assert_fails(Device::for_worker(0), ErrorKind::Unavailable, &["11.8"]);
        return Ok(());
    }
    if !f.is(BackendKind::Cpu) || Device::open("hip").is_ok() {
        return skip("it runs once, where there is no AMD GPU to take instead");
    }
    let folder = tempfile::tempdir()?;
    build_library(OLD_DRIVER, &folder.path().join("libcuda.so.1"))?;
    f.rerun(
        "old driver",
        &[
            ("GPU_RT_LIBRARY_PATH", folder.path().as_ref()),
            ("GPU_RT_DEVICE", "".as_ref()),
        ],
    );
    Ok(())
}

fn public_types_are_send_and_sync(f: &Fixture) -> Outcome {
    use gpu_rt::*;
    fn shareable<T: Send + Sync>() {}
    shareable::<(
        Device,
        Stream,
        Event,
        Graph,
        Module,
        Error,
        CompileOptions,
        Launch,
    )>();
    shareable::<(
        Kernel<(*const u8, *mut u8)>,
        UntypedKernel,
        UntypedArgument<'_>,
        Access<'_>,
    )>();
    shareable::<(
        Buffer<u8>,
        PinnedBuffer<u8>,
        View<'_, u8>,
        ViewMut<'_, u8>,
        Alias<'_, u8>,
    )>();
    shareable::<(ReadGuard<'_, u8>, WriteGuard<'_, u8>)>();
    shareable::<(
        ManagedBuffer<u8>,
        RegisteredBuffer<u8>,
        GrowableBuffer<u8>,
        ExportableBuffer<u8>,
        Variable<u8>,
        MemoryPool,
    )>();
    shareable::<(
        PitchedBuffer<u8>,
        Window<'_, u8>,
        WindowMut<'_, u8>,
        Array<u8>,
        Texture,
        Surface,
    )>();
    shareable::<(
        Completion,
        Download<u8>,
        GraphNode,
        ShareHandle,
        Rejected<Vec<u8>>,
    )>();

    let (stream, buffer) = (f.stream.clone(), f.stream.upload(&[7_u8])?);
    assert_eq!(
        std::thread::spawn(move || stream.download(&buffer))
            .join()
            .unwrap()?,
        [7]
    );
    Ok(())
}

fn other_device(f: &Fixture) -> Result<Fixture, Box<dyn std::error::Error>> {
    let other = Device::all()?
        .into_iter()
        .find(|other| !f.is(other.backend()));
    let other = other.ok_or(Skip("there is one backend".into()))?;
    Ok(Fixture::new(other, "")?)
}

fn two_devices_interleave_on_one_thread(f: &Fixture) -> Outcome {
    let other = other_device(f)?;
    let mut expected = random(1000, 1);
    let mut sides = Vec::new();
    for side in [f, &other] {
        sides.push((&side.stream, side.step()?, side.stream.upload(&expected)?));
    }
    for add in 0..10 {
        for (stream, step, buffer) in &mut sides {
            step.in_place(stream, buffer.view_mut(), add)?;
        }
        expected = stepped(&expected, add);
    }
    for (stream, _, buffer) in &sides {
        assert_eq!(stream.download(buffer)?, expected);
    }
    Ok(())
}

fn another_devices_things_are_refused(f: &Fixture) -> Outcome {
    let other = other_device(f)?;
    let names = [f.device.to_string(), other.device.to_string()];
    let refused =
        |result| assert_fails::<()>(result, ErrorKind::WrongDevice, &[&names[0], &names[1]]);
    let (mut ours, mut theirs) = (f.stream.zeroed::<u32>(4)?, other.stream.zeroed::<u32>(4)?);
    refused(f.stream.download(&theirs).map(drop));
    refused(f.stream.copy(&theirs, &mut ours));
    refused(f.stream.copy(&ours, &mut theirs));
    refused(f.stream.copy(&other.device.zeroed_pinned(4)?, &mut ours));
    refused(f.stream.fill(&mut theirs, 1));
    refused(f.step()?.run(&f.stream, &theirs, &mut ours, 0, 4));
    // SAFETY: there are no elements to touch.
    refused(unsafe {
        f.stream.launch(
            &other.step()?.0,
            Launch::over(1),
            (&ours, std::ptr::null_mut(), 0, 0),
        )
    });
    refused(f.stream.wait_event(&other.stream.record_event()?));
    refused(f.stream.replay(&other.stream.capture(|_| Ok(()))?));
    Ok(())
}

fn a_call_leaves_the_threads_context_as_it_was(f: &Fixture) -> Outcome {
    f.need_backend(BackendKind::Cuda, "only CUDA has contexts")?;
    let driver = cuda_runtime_sys::driver::Driver::load()?;
    let work_in = |expected| {
        let mut buffer = f.stream.upload(&[1_u32; 4]).unwrap();
        let step = f.step().unwrap();
        step.in_place(&f.stream, buffer.view_mut(), 1).unwrap();
        assert_eq!(f.stream.download(&buffer).unwrap(), [4; 4]);
        // A launch that repeats the last is made without changing the context.
        let mut output = f.stream.zeroed(4).unwrap();
        for _ in 0..3 {
            step.run(&f.stream, &buffer, output.view_mut(), 1, 4)
                .unwrap();
        }
        step.in_place(&f.stream, buffer.view_mut(), 1).unwrap();
        let [repeated, once] = [&output, &buffer].map(|result| f.stream.download(result).unwrap());
        assert_eq!(repeated, once);
        let mut current = std::ptr::null_mut();
        // SAFETY: the pointer is to a live handle.
        unsafe { driver.cuCtxGetCurrent(&mut current).unwrap() };
        assert_eq!(current, expected);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut own = std::ptr::null_mut();
            work_in(own);
            // SAFETY: the context is this thread's, from its creation to its destruction.
            unsafe {
                let mut parameters = Default::default();
                driver
                    .cuCtxCreate_v4(&mut own, &mut parameters, 0, f.device.ordinal() as i32)
                    .unwrap();
                work_in(own);
                driver.cuCtxDestroy_v2(own).unwrap();
            }
        });
    });
    Ok(())
}
