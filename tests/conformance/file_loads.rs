//! Tests loading files, and ranges of them, into memory.

use std::error::Error as _;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use gpu_rt::{ErrorKind, Feature};
use tempfile::NamedTempFile;

use crate::harness::{Outcome, cases};
use crate::support::{
    Fixture, MIB, assert_capture_error, assert_fails, assert_invalid, comes_true, random, stepped,
};

cases! {
    a_whole_file_of_any_size_arrives,
    a_range_fills_any_kind_of_memory,
    hundreds_of_small_ranges_arrive_from_several_threads,
    an_offset_may_be_past_4_gib,
    a_range_outside_the_file_writes_nothing,
    what_is_not_a_file_of_whole_elements_is_refused,
    a_failed_read_has_its_cause,
    progress_rises_to_the_total_on_the_calling_thread,
    progress_cannot_call_the_device,
    a_truncated_load_is_no_result,
    a_panic_in_progress_leaves_no_result,
    a_guard_or_a_capture_refuses_a_load,
    ; alone:
    a_load_keeps_its_place_on_a_busy_stream,
}

/// A load this long normally reports progress before its threads have read everything. On a busy
/// machine it may not, so the cases that depend on that try again.
const LONG: usize = 128 * MIB;

fn file_of(bytes: &[u8]) -> std::io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new()?;
    file.write_all(bytes).map(|()| file)
}

fn file_of_zeros(len: usize) -> std::io::Result<NamedTempFile> {
    let file = NamedTempFile::new()?;
    file.as_file().set_len(len as u64).map(|()| file)
}

fn a_whole_file_of_any_size_arrives(f: &Fixture) -> Outcome {
    for len in [0, 1, 100_001, MIB / 4, MIB / 4 + 1, 3 * MIB + 5] {
        let values = random::<u32>(len, 1);
        let file = file_of(bytemuck::cast_slice(&values))?;
        let buffer = f.stream.upload_file::<u32>(file.path())?;
        assert!(f.stream.download(&buffer)? == values, "{len}");
    }
    Ok(())
}

fn a_range_fills_any_kind_of_memory(f: &Fixture) -> Outcome {
    let (s, bytes) = (&f.stream, random::<u8>(6 * MIB, 2));
    let file = file_of(&bytes)?.into_file();
    for (offset, width, height) in [(0, 0, 1), (3, 5, 7), (70_001, 2051, 2049)] {
        let (len, at) = (width * height, offset as u64);
        let expected = &bytes[offset..][..len];

        let mut buffer = s.zeroed::<u8>(len + 2)?;
        s.copy_from_file(&file, at, buffer.slice_mut(1..=len)?)?;
        assert!(s.download(&buffer)? == [&[0], expected, &[0]].concat());

        let mut pinned = f.device.zeroed_pinned::<u8>((width + 1) * height)?;
        s.copy_from_file(&file, at, pinned.slice_mut(..len)?)?;
        assert!(pinned.read()?[..len] == *expected);
        let rows = pinned.shaped_mut((width + 1, height))?;
        let mut rows = rows.window_mut((1, 0), (width, height))?;
        s.copy_from_file(&file, at, &mut rows)?;
        assert!(s.download(&rows)? == expected);

        let mut pitched = s.zeroed_pitched::<u8>((width, height))?;
        s.copy_from_file(&file, at, &mut pitched)?;
        assert!(s.download(&pitched)? == expected);

        let mut plain = vec![0_u8; len];
        s.copy_from_file(&file, at, &mut plain)?;
        assert!(plain == expected);

        if f.device.supports(Feature::ManagedMemory) {
            let mut managed = f.device.zeroed_managed::<u8>(len)?;
            s.copy_from_file(&file, at, &mut managed)?;
            assert!(*managed.read()? == *expected);
        }
        if f.device.supports(Feature::Textures) && len > 0 {
            let mut array = s.zeroed_array::<u8>((width, height))?;
            s.copy_from_file(&file, at, &mut array)?;
            assert!(s.download(&array)? == expected);
        }
    }
    Ok(())
}

fn hundreds_of_small_ranges_arrive_from_several_threads(f: &Fixture) -> Outcome {
    const RANGE: usize = 1001;
    let bytes = random::<u8>(300 * RANGE, 3);
    let file = file_of(&bytes)?.into_file();
    let load_all = || {
        let stream = f.device.stream()?;
        let mut buffer = stream.zeroed::<u8>(bytes.len())?;
        for start in (0..bytes.len()).step_by(RANGE).rev() {
            stream.copy_from_file(&file, start as u64, buffer.slice_mut(start..start + RANGE)?)?;
        }
        stream.download(&buffer)
    };
    for loaded in std::thread::scope(|t| [(); 3].map(|()| t.spawn(load_all)).map(|t| t.join())) {
        assert!(loaded.unwrap()? == bytes);
    }
    Ok(())
}

fn an_offset_may_be_past_4_gib(f: &Fixture) -> Outcome {
    // The bytes straddle 4 GiB, and the hole before them takes no room on the disk.
    let (mut file, bytes) = (tempfile::tempfile()?, random::<u8>(3 * MIB, 4));
    let start = file.seek(SeekFrom::Start((4 << 30) - 12_345))?;
    file.write_all(&bytes)?;
    for skipped in [0, bytes.len() - 10] {
        let mut buffer = f.stream.zeroed::<u8>(bytes.len() - skipped)?;
        (f.stream).copy_from_file(&file, start + skipped as u64, &mut buffer)?;
        assert!(f.stream.download(&buffer)? == bytes[skipped..]);
    }
    Ok(())
}

fn a_range_outside_the_file_writes_nothing(f: &Fixture) -> Outcome {
    let (file, mut buffer) = (
        file_of(&[1; 10])?.into_file(),
        f.stream.upload(&[7_u32; 2])?,
    );
    for offset in [3, 11, 1 << 32, u64::MAX - 3, u64::MAX] {
        let parts = [
            "copy_from_file",
            &format!("8 bytes at offset {offset}"),
            "has 10",
        ];
        assert_invalid(f.stream.copy_from_file(&file, offset, &mut buffer), &parts);
    }
    f.stream.copy_from_file(&file, 10, buffer.slice_mut(..0)?)?;
    assert_invalid(
        f.stream.copy_from_file(&file, 11, buffer.slice_mut(..0)?),
        &["0 bytes"],
    );
    assert_eq!(f.stream.download(&buffer)?, [7, 7]);
    Ok(())
}

fn what_is_not_a_file_of_whole_elements_is_refused(f: &Fixture) -> Outcome {
    let (s, file, folder) = (&f.stream, file_of(&[1; 10])?, tempfile::tempdir()?);
    let name = file.path().display().to_string();
    assert_invalid(
        s.upload_file::<u32>(file.path()),
        &[&name, "10 bytes", "4-byte"],
    );
    assert_invalid(s.upload_file::<()>(file.path()), &["0-byte"]);
    assert_invalid(s.upload_file::<u8>(folder.path()), &["directory"]);
    #[cfg(target_os = "linux")]
    {
        let pipe = folder.path().join("pipe");
        assert!(
            std::process::Command::new("mkfifo")
                .arg(&pipe)
                .status()?
                .success()
        );
        assert_invalid(s.upload_file::<u8>(pipe), &["pipe"]);
        let opened = File::open(folder.path())?;
        assert_invalid(
            s.copy_from_file(&opened, 0, &mut s.zeroed::<u8>(1)?),
            &["directory"],
        );
        assert_fails(
            s.upload_file::<u8>("/proc/self/status"),
            ErrorKind::Io,
            &["longer"],
        );
    }
    Ok(())
}

fn io_cause(error: &gpu_rt::Error) -> Option<&std::io::Error> {
    error
        .source()
        .filter(|_| error.kind() == ErrorKind::Io)?
        .downcast_ref()
}

fn a_failed_read_has_its_cause(f: &Fixture) -> Outcome {
    let missing = tempfile::tempdir()?.path().join("missing.bin");
    let error = f.stream.upload_file::<u8>(missing).unwrap_err();
    assert!(error.to_string().contains("missing.bin"), "{error}");
    assert_eq!(
        io_cause(&error).unwrap().kind(),
        std::io::ErrorKind::NotFound
    );

    let file = file_of_zeros(2 * MIB)?;
    let write_only = File::options().write(true).open(file.path())?;
    for len in [1, 2 * MIB] {
        let mut buffer = f.stream.zeroed::<u8>(len)?;
        let error = f
            .stream
            .copy_from_file(&write_only, 0, &mut buffer)
            .unwrap_err();
        assert!(
            io_cause(&error).unwrap().raw_os_error().is_some(),
            "{error}"
        );
    }
    Ok(())
}

fn progress_rises_to_the_total_on_the_calling_thread(f: &Fixture) -> Outcome {
    let caller = std::thread::current().id();
    let count_reports = |len: usize| {
        let (file, total, mut seen) = (file_of_zeros(len).unwrap(), len as u64, Vec::new());
        let note = |done, of| {
            assert_eq!((of, std::thread::current().id()), (total, caller));
            seen.push(done);
        };
        (f.stream.upload_file_with_progress::<u8>(file.path(), note)).unwrap();
        assert!(seen.is_sorted_by(|a, b| a < b), "{seen:?}");
        assert!(seen.last() == Some(&total) && seen.len() <= len / (4 * MIB) + 1);
        seen.len()
    };
    assert_eq!([0, 10].map(count_reports), [1, 1]);
    assert!(comes_true(|| count_reports(LONG) > 2));
    Ok(())
}

fn progress_cannot_call_the_device(f: &Fixture) -> Outcome {
    let (file, mut buffer) = (file_of_zeros(LONG)?, f.stream.zeroed::<u8>(LONG)?);
    // This replay would wait for the load, which waits for the closure.
    let graph = f.stream.capture(|s| s.fill(&mut buffer, 1))?;
    let replay = |_, _| assert_fails(f.stream.replay(&graph), ErrorKind::NotAllowed, &[]);
    (f.stream).copy_from_file_with_progress(file.as_file(), 0, &mut buffer, replay)?;
    assert_eq!(f.stream.download(buffer.slice(LONG - 1..)?)?, [0]);
    Ok(())
}

fn a_truncated_load_is_no_result(f: &Fixture) -> Outcome {
    let (s, file) = (&f.stream, file_of_zeros(LONG)?.into_file());
    let mut buffer = s.zeroed::<u8>(LONG + 1)?;
    let truncate = |_, _| file.set_len(100).unwrap();
    let (mut target, mut result) = (buffer.slice_mut(1..)?, Ok(()));
    comes_true(|| {
        file.set_len(LONG as u64).unwrap();
        result = s.copy_from_file_with_progress(&file, 0, &mut target, truncate);
        result.is_err()
    });
    let cause = result
        .as_ref()
        .err()
        .and_then(io_cause)
        .map(std::io::Error::kind);
    assert_eq!(cause, Some(std::io::ErrorKind::UnexpectedEof), "{result:?}");

    let computed = s.clone_buffer(buffer.slice(..2)?)?;
    for failed in [buffer.view(), buffer.slice(LONG..)?, computed.view()] {
        assert_fails(s.download(failed), ErrorKind::FailedWork, &["truncated"]);
    }
    assert_eq!(s.download(buffer.slice(..1)?)?, [0]);
    file.set_len(LONG as u64)?;
    s.copy_from_file(&file, 0, buffer.slice_mut(1..)?)?;
    assert_eq!(s.download(buffer.slice(LONG..)?)?, [0]);
    Ok(())
}

fn a_panic_in_progress_leaves_no_result(f: &Fixture) -> Outcome {
    let (s, file) = (&f.stream, file_of_zeros(LONG)?.into_file());
    let (mut buffer, mut pinned) = (s.zeroed::<u8>(LONG)?, f.device.zeroed_pinned::<u8>(LONG)?);
    for mut target in [buffer.view_mut(), pinned.view_mut()] {
        assert!(comes_true(|| {
            let stop = |done, total| std::panic::resume_unwind(Box::new(done < total));
            let load = || s.copy_from_file_with_progress(&file, 0, &mut target, stop);
            let panic = catch_unwind(AssertUnwindSafe(load)).unwrap_err();
            *panic.downcast::<bool>().unwrap()
        }));
        assert_fails(s.download(&target), ErrorKind::FailedWork, &["panicked"]);
        s.copy_from_file(&file, 0, &mut target)?;
        assert_eq!(s.download(target.view().slice(..1)?)?, [0]);
    }
    Ok(())
}

fn a_guard_or_a_capture_refuses_a_load(f: &Fixture) -> Outcome {
    let file = file_of_zeros(2 * MIB)?;
    let mut pinned = f.device.zeroed_pinned::<u8>(2 * MIB)?;
    let whole = f
        .stream
        .capture(|s| s.upload_file::<u8>(file.path()).map(drop));
    assert_capture_error(whole, &["loading a file"]);
    let range = f
        .stream
        .capture(|s| s.copy_from_file(file.as_file(), 0, &mut pinned));
    assert_capture_error(range, &["loading a file"]);
    std::mem::forget(pinned.read()?);
    let guarded = f.stream.copy_from_file(file.as_file(), 0, &mut pinned);
    assert_fails(guarded, ErrorKind::HostAccess, &["guard"]);
    Ok(())
}

fn a_load_keeps_its_place_on_a_busy_stream(f: &Fixture) -> Outcome {
    let (step, other) = (f.step()?, f.device.stream()?);
    for len in [100, MIB] {
        let (old, new) = (random::<u32>(len, 5), random::<u32>(len, 6));
        let file = file_of(bytemuck::cast_slice(&new))?.into_file();
        let (mut target, mut before) = (f.stream.upload(&old)?, f.stream.zeroed(len)?);

        // The call does not wait for its stream, even if it reuses memory with work pending.
        f.stream.synchronize()?;
        let mut pinned = f.device.zeroed_pinned::<u32>(len)?;
        let gate = f.gate(&f.stream)?;
        f.stream.copy_from_file(&file, 0, &mut before)?;
        drop(f.stream.zeroed::<u32>(len)?);
        f.stream.copy_from_file(&file, 0, &mut pinned)?;
        gate.open();
        assert!(other.download(&before)? == new && *pinned.read()? == new);

        // It follows another stream's earlier read of its target.
        let gate = f.gate(&other)?;
        step.run(&other, &target, &mut before, 1, len)?;
        gate.open_during(|| f.stream.copy_from_file(&file, 0, &mut target))?;
        file.set_len(0)?;
        assert!(other.download(&target)? == new);
        assert!(other.download(&before)? == stepped(&old, 1));
    }
    Ok(())
}
