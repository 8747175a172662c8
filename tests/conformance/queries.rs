//! Tests queries about devices and addresses: versions, attributes, identifiers and features.

use gpu_rt::{
    Addressing, ArrayShape, Attribute, BackendKind, Device, ErrorKind, EventOptions, Feature,
    Filter, Launch, Limit, MemoryKind, Result, Sampling, StreamOptions, backend,
};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, MIB, assert_fails, assert_invalid};

cases! {
    versions_are_those_of_the_libraries_in_use,
    attributes_agree_with_properties,
    uuids_differ_between_devices_and_not_between_processes,
    a_gpu_is_found_by_its_bus_id,
    a_bad_bus_id_is_explained,
    addresses_are_described,
    a_feature_works_exactly_if_it_is_supported,
    ; alone:
    available_memory_follows_allocations,
    limits_read_back,
    a_larger_heap_serves_a_larger_malloc,
}

fn versions_are_those_of_the_libraries_in_use(f: &Fixture) -> Outcome {
    let (runtime, driver) = (f.device.runtime_version(), f.device.driver_version()?);
    assert_eq!(runtime, backend::get(f.device.backend())?.library_version());
    match f.device.backend() {
        BackendKind::Cuda => assert!(
            matches!(runtime, Some((12 | 13, _))) && driver.unwrap().0 >= runtime.unwrap().0
        ),
        BackendKind::Hip => assert!(matches!(
            (runtime, driver),
            (Some((6 | 7, _)), Some((6.., _)))
        )),
        _ => assert_eq!((runtime, driver), (None, None)),
    }
    Ok(())
}

fn attributes_agree_with_properties(f: &Fixture) -> Outcome {
    use Attribute::*;
    let (p, get) = (f.device.properties(), |attribute| {
        f.device.attribute(attribute)
    });
    assert_eq!(
        (get(WarpSize)?, get(MaxGridY)?),
        (p.warp_size, p.max_grid[1])
    );
    assert_eq!(
        get(MaxSharedMemoryPerBlock)? as usize,
        p.max_shared_memory_per_block
    );
    assert!(get(SharedMemoryPerBlock)? <= get(MaxSharedMemoryPerBlock)?);
    assert!(get(MaxSharedMemoryPerBlock)? <= get(SharedMemoryPerMultiprocessor)?);
    assert!(get(ConstantMemory)? >= 64 << 10 && get(Integrated)? <= 1);
    if f.is(BackendKind::Cpu) {
        assert_fails(
            get(ClockRate),
            ErrorKind::Unsupported,
            &["cpu", "ClockRate"],
        );
        return Ok(());
    }
    assert!(
        (100_000..10_000_000).contains(&get(ClockRate)?)
            && (100_000..50_000_000).contains(&get(MemoryClockRate)?)
    );
    assert!(
        get(MemoryBusWidth)? % 32 == 0 && get(L2CacheSize)? >= 256 << 10 && get(EccEnabled)? <= 1
    );
    assert!((32 << 10..=get(RegistersPerMultiprocessor)?).contains(&get(RegistersPerBlock)?));
    if f.is(BackendKind::Cuda) {
        assert_eq!(
            p.architecture,
            format!(
                "sm_{}{}",
                get(ComputeCapabilityMajor)?,
                get(ComputeCapabilityMinor)?
            )
        );
    }
    Ok(())
}

fn uuids_differ_between_devices_and_not_between_processes(f: &Fixture) -> Outcome {
    let uuid = f.device.uuid()?;
    if let Some(parents) = f.role() {
        assert_eq!(uuid.to_string(), parents);
        return Ok(());
    }
    assert_eq!(
        uuid.to_string().replace('-', ""),
        format!("{:032x}", u128::from_be_bytes(uuid.to_bytes()))
    );
    assert!(
        uuid.to_string()
            .split('-')
            .map(str::len)
            .eq([8, 4, 4, 4, 12])
    );
    for other in Device::all()? {
        assert_eq!(other.uuid()? == uuid, other == f.device);
    }
    f.rerun(&uuid.to_string(), &[]);
    Ok(())
}

fn a_gpu_is_found_by_its_bus_id(f: &Fixture) -> Outcome {
    f.need(Feature::PciBusId)?;
    let id = f.device.pci_bus_id()?;
    for form in [
        id.clone(),
        id.to_lowercase(),
        format!("0000{id}"),
        id.trim_start_matches("0000:").trim_end_matches(".0").into(),
    ] {
        assert_eq!(Device::from_pci_bus_id(&form)?, f.device, "{form}");
    }
    assert_fails(
        Device::from_pci_bus_id("ffff:ff:1f.7"),
        ErrorKind::NoDevice,
        &[&id],
    );
    Ok(())
}

fn a_bad_bus_id_is_explained(_: &Fixture) -> Outcome {
    for id in ["", "3b", "0:0:0:0", "zz:00.0"] {
        assert_invalid(Device::from_pci_bus_id(id), &["0000:3b:00.0"]);
    }
    assert_fails(
        Device::from_pci_bus_id("ffff:ff:1f.7"),
        ErrorKind::NoDevice,
        &["ffff:ff:1f.7"],
    );
    Ok(())
}

fn addresses_are_described(f: &Fixture) -> Outcome {
    let describe = |address| -> Result<_> {
        let found = f.device.pointer_attributes(address)?;
        Ok((
            found.kind,
            found.device,
            found.device_address,
            found.host_address,
        ))
    };
    let ours = || Some(f.device.clone());
    let (buffer, pinned) = (
        f.stream.zeroed::<u8>(1001)?,
        f.device.zeroed_pinned::<u8>(1001)?,
    );
    let at = buffer.address() + 1000;
    assert_eq!(describe(at)?, (MemoryKind::Device, ours(), Some(at), None));
    let at = pinned.address() + 7;
    assert_eq!(
        describe(at)?,
        (MemoryKind::Pinned, ours(), Some(at), Some(at))
    );
    for unknown in [0, &raw const buffer as u64] {
        assert_eq!(describe(unknown)?, (MemoryKind::Unknown, None, None, None));
    }
    f.need(Feature::ManagedMemory)?;
    let managed = f.device.zeroed_managed::<u8>(10)?;
    let at = managed.address() + 9;
    assert_eq!(
        describe(at)?,
        (MemoryKind::Managed, ours(), Some(at), Some(at))
    );
    Ok(())
}

fn a_feature_works_exactly_if_it_is_supported(f: &Fixture) -> Outcome {
    let (device, stream, step) = (&f.device, &f.stream, f.step()?);
    let null = std::ptr::null_mut();
    // SAFETY: there are no elements to touch.
    let launch = |shape| unsafe { stream.launch(&step.0, shape, (null as *const u32, null, 0, 0)) };
    for &feature in Feature::ALL {
        let result = match feature {
            Feature::ManagedMemory => device.zeroed_managed::<u8>(1).map(drop),
            Feature::RegisteredMemory => device.register(vec![1_u8]).map(drop).map_err(Into::into),
            // SAFETY: nothing else can reach the `Vec`'s elements.
            Feature::ReadOnlyRegistration => unsafe { device.register_read_only(vec![1_u8]) }
                .map(drop)
                .map_err(Into::into),
            Feature::MemoryPools => device.memory_pool().map(drop),
            Feature::GrowableBuffers => device.growable::<u8>(1).map(drop),
            Feature::Textures => stream.zeroed_array::<u8>(1).map(drop),
            Feature::Mipmaps
            | Feature::BorderColors
            | Feature::MixedAddressing
            | Feature::VolumeFiltering
            | Feature::LayeredSurfaces
                if !device.supports(Feature::Textures) =>
            {
                continue;
            }
            Feature::BorderColors => stream
                .zeroed_array::<f32>(1)?
                .texture(Sampling::new().border([1.0; 4]))
                .map(drop),
            Feature::MixedAddressing => {
                let mut mixed = Sampling::new();
                mixed.addressing[1] = Addressing::Border;
                stream.zeroed_array::<f32>((2, 2))?.texture(mixed).map(drop)
            }
            Feature::VolumeFiltering => stream
                .zeroed_array::<f32>((2, 2, 2))?
                .texture(Sampling::new().filter(Filter::Linear))
                .map(drop),
            Feature::LayeredSurfaces => stream
                .zeroed_array::<f32>(ArrayShape::from(1).layers(2))?
                .surface(0)
                .map(drop),
            Feature::CooperativeCapture if !device.supports(Feature::CooperativeLaunch) => continue,
            Feature::CooperativeCapture => stream
                .capture(|_| launch(Launch::new(1, 1).cooperative()))
                .map(drop),
            Feature::Mipmaps => stream
                .zeroed_array::<u8>(ArrayShape::from(2).levels(2))
                .map(drop),
            Feature::ProcessSharing => stream.zeroed_exportable::<u8>(1).map(drop),
            Feature::EventSharing => device
                .event_with(EventOptions::new().exportable())
                .map(drop),
            Feature::StreamPriorities => device
                .stream_with(StreamOptions::new().priority(-1))
                .map(drop),
            Feature::CooperativeLaunch => launch(Launch::new(1, 1).cooperative()),
            Feature::ClusterLaunch => launch(Launch::new(2, 1).cluster(2)),
            Feature::TensorMaps => {
                let layout = gpu_rt::TensorLayout::new(&[16], &[16]);
                gpu_rt::TensorMap::reading(&stream.zeroed::<u8>(16)?, &layout).map(drop)
            }
            Feature::PciBusId => device.pci_bus_id().map(drop),
            Feature::Limit(limit) => device.limit(limit).map(drop),
            _ => panic!("{feature:?} has no case"),
        };
        match device.supports(feature) {
            true => result?,
            false => assert_fails(
                result,
                ErrorKind::Unsupported,
                &[&device.to_string(), &format!("{feature:?}")],
            ),
        }
    }
    Ok(stream.synchronize()?)
}

fn available_memory_follows_allocations(f: &Fixture) -> Outcome {
    let before = f.device.available_memory()?;
    assert!(before <= f.device.properties().total_memory);
    // SAFETY: the buffer is never read.
    let buffer = unsafe { f.stream.uninit::<u8>(256 * MIB)? };
    let during = f.device.available_memory()?;
    drop(buffer);
    f.device.trim()?;
    assert!((256 * MIB..320 * MIB).contains(&(before - during)));
    assert!(f.device.available_memory()? >= during + 256 * MIB);
    Ok(())
}

fn limits_read_back(f: &Fixture) -> Outcome {
    f.need(Feature::Limit(Limit::StackSize))?;
    let values = [
        (Limit::StackSize, 4096),
        (Limit::PrintfBufferSize, 32 * MIB),
        (Limit::MallocHeapSize, 32 * MIB),
        (Limit::L2FetchGranularity, 128),
        (Limit::PersistingL2CacheSize, 0),
    ];
    let values = values
        .into_iter()
        .filter(|&(limit, _)| f.device.supports(Feature::Limit(limit)));
    values
        .clone()
        .try_for_each(|(limit, bytes)| f.device.set_limit(limit, bytes))?;
    for (limit, bytes) in values {
        assert_eq!(f.device.limit(limit)?, bytes, "{limit:?}");
    }
    let error = f.device.set_limit(Limit::StackSize, 1 << 40).unwrap_err();
    assert!(error.to_string().contains("StackSize"), "{error}");
    Ok(())
}

fn a_larger_heap_serves_a_larger_malloc(f: &Fixture) -> Outcome {
    f.need_backend(BackendKind::Cuda, "only CUDA's heap has a known default")?;
    if f.role().is_none() {
        f.rerun("default", &[]);
        f.device.set_limit(Limit::MallocHeapSize, 128 * MIB)?;
    }
    let module = f.device.compile(
        "__global__ void ask(size_t *got) { free((void *)(*got = (size_t)malloc(64 << 20))); }",
    )?;
    let got = f.output::<usize>(&module, "ask", Launch::new(1, 1), 1)?;
    assert_eq!(got != [0], f.role().is_none());
    Ok(())
}
