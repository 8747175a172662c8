//! Times cloning, casting and dividing a buffer, and registering a mapped file.

use std::io::Write;

use gpu_rt::{Buffer, Feature, Launch};
use memmap2::{Mmap, MmapOptions};

use crate::apis::{Apis, SOURCE};
use crate::launches::{LEN, N};
use crate::measure::{Unit, compare, interleave, repeat, seconds, show, verify};
use crate::{MIB, Result};

/// About as many tensors as a small model has.
const PARTS: usize = 200;

pub fn run(apis: &Apis, data: &[u8]) -> Result<()> {
    cloning(apis, data)?;
    parts(apis)?;
    registering(apis, data)
}

fn cloning(apis: &Apis, data: &[u8]) -> Result<()> {
    let stream = &apis.stream;
    let (ours, theirs) = (stream.upload(data)?, apis.cudarc.clone_htod(data)?);
    let [ours, cudarc] = compare(
        &format!("A clone of {} MiB", data.len() / MIB),
        Unit::Each(1),
        9,
        [
            ("gpu-rt", &mut || {
                let clone = || stream.clone_buffer(&ours);
                let (time, clone) = seconds(|| Ok((clone()?, stream.synchronize()?).0))?;
                verify(stream.download(&clone)? == data, "a clone").map(|()| time)
            }),
            ("cudarc", &mut || {
                let clone = || theirs.try_clone();
                let (time, clone) = seconds(|| Ok((clone()?, apis.cudarc.synchronize()?).0))?;
                verify(apis.cudarc.clone_dtoh(&clone)? == data, "a clone").map(|()| time)
            }),
        ],
    )?;
    ours.speed_over(&cudarc, None);
    Ok(())
}

fn parts(apis: &Apis) -> Result<()> {
    let stream = &apis.stream;
    let divided = || -> Result<(f64, Vec<Buffer<u32>>)> {
        let whole = stream.zeroed::<u8>(4 * LEN * PARTS)?;
        let ranges = (0..PARTS).map(|index| 4 * LEN * index..4 * LEN * (index + 1));
        seconds(|| {
            let parts = whole.into_parts(ranges)?.into_iter();
            parts.map(|part| Ok(part.into_cast()?)).collect()
        })
    };
    let title = "Making a part and casting it";
    compare(
        title,
        Unit::Each(PARTS),
        101,
        [("gpu-rt", &mut || Ok(divided()?.0))],
    )?;

    let increment = (apis.device.compile(SOURCE)?).kernel::<(*mut u32, u32)>("increment")?;
    let separate = (0..PARTS).map(|_| stream.zeroed(LEN));
    let mut sets = [divided()?.1, separate.collect::<gpu_rt::Result<_>>()?];
    let (rounds, names) = (201, ["parts", "separate buffers"]);
    let [times] = interleave(rounds, &names, |set| {
        let mut buffers = sets[set].iter_mut();
        let time = repeat(PARTS, || {
            let arguments = (buffers.next().ok_or("too few buffers")?, N);
            // SAFETY: the kernel touches `N` elements, which each buffer has.
            unsafe { stream.launch(&increment, Launch::over(LEN), arguments) }.map_err(Into::into)
        })?;
        stream.synchronize()?;
        Ok([time])
    })?;
    for buffer in sets.iter().flatten() {
        verify(
            stream.download(buffer)? == [rounds as u32 + 1; LEN],
            "a count of launches",
        )?;
    }
    let title = format!("A launch on each of {PARTS} buffers");
    let [parts, separate] = show(&title, Unit::Each(PARTS), times);
    parts.time_over(&separate, 1.03);
    Ok(())
}

fn registering(apis: &Apis, data: &[u8]) -> Result<()> {
    let (device, stream, mut file) = (&apis.device, &apis.stream, tempfile::tempfile()?);
    file.write_all(data)?;
    let mut target = stream.zeroed::<u8>(data.len())?;
    let mut upload = |from: gpu_rt::View<'_, u8>| {
        stream.fill(&mut target, 0)?;
        stream.synchronize()?;
        let (time, ()) =
            seconds(|| Ok(stream.copy(from, &mut target).and(stream.synchronize())?))?;
        verify(stream.download(&target)? == data, "a mapped file").map(|()| time)
    };
    let names = ["private", "read-only"];
    let names = &names[..1 + usize::from(device.supports(Feature::ReadOnlyRegistration))];
    let stages = interleave(3, names, |index| {
        device.wait_for_releases()?;
        // SAFETY: the file has no name and does not change, and each mapping is registered once.
        unsafe {
            if index == 0 {
                let mapping = MmapOptions::new().map_copy(&file)?;
                let (time, mapped) = seconds(|| Ok(device.register_mapped(mapping)?))?;
                return Ok([time, upload(mapped.view())?]);
            }
            let mapping = Mmap::map(&file)?;
            let (time, mapped) = seconds(|| Ok(device.register_read_only(mapping)?))?;
            Ok([time, upload(mapped.view())?])
        }
    })?;
    for (times, stage) in stages.iter().zip(["Registering", "Uploading"]) {
        let title = format!("{stage} a mapped file of {} MiB", data.len() / MIB);
        crate::measure::print(&title, Unit::Rate(data.len()), times);
    }
    Ok(())
}
