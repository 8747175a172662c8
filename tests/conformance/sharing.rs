//! Tests sharing buffers and events between processes.

use std::path::{Path, PathBuf};
use std::time::Duration;

use gpu_rt::{BackendKind, EventOptions, Feature, ShareHandle};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_fails, assert_invalid, holds_within, pause, random, stepped};

cases! {
    another_process_reads_and_writes_a_buffer,
    wrong_handles_are_refused,
    wrong_handles_of_events_are_refused,
    a_dropped_buffer_cannot_be_imported,
    ; alone:
    events_order_two_processes_both_ways,
    an_exportable_buffer_is_never_a_cached_block,
}

/// A folder through which two processes talk.
struct Mailbox(PathBuf);

impl Mailbox {
    fn of(path: impl AsRef<Path>) -> Self {
        Self(path.as_ref().into())
    }

    fn post(&self, name: &str, bytes: &[u8]) {
        let draft = self.0.join(format!("{name}.draft"));
        std::fs::write(&draft, bytes)
            .and_then(|()| std::fs::rename(draft, self.0.join(name)))
            .unwrap();
    }

    fn receive(&self, name: &str) -> Vec<u8> {
        let has_come = holds_within(Duration::from_secs(30), || self.0.join(name).exists());
        assert!(has_come, "{name} never came");
        std::fs::read(self.0.join(name)).unwrap()
    }

    fn handle(&self, name: &str) -> ShareHandle {
        ShareHandle::from_bytes(&self.receive(name)).unwrap()
    }

    fn start_other_process(&self, f: &Fixture) {
        f.rerun(self.0.to_str().unwrap(), &[]);
    }
}

fn another_process_reads_and_writes_a_buffer(f: &Fixture) -> Outcome {
    const LENGTHS: [usize; 3] = [0, 3, 600_001];
    f.need(Feature::ProcessSharing)?;
    if let Some(mailbox) = f.role().map(Mailbox::of) {
        for len in LENGTHS {
            let handle = mailbox.handle(&len.to_string());
            // SAFETY: the parent keeps the buffer, and leaves it alone until this process ends.
            let mut buffer = unsafe {
                if len > 0 {
                    assert_invalid(f.device.import_buffer::<u64>(&handle), &["whole number"]);
                }
                f.device.import_buffer::<u32>(&handle)?
            };
            assert!(f.stream.download(&buffer)? == random::<u32>(len, 1));
            f.step()?.in_place(&f.stream, buffer.view_mut(), 1)?;
        }
        // `trim` waits for the work, and closes the imported buffers.
        return Ok(f.device.trim()?);
    }
    let (folder, mut buffers) = (tempfile::tempdir()?, Vec::new());
    let mailbox = Mailbox::of(&folder);
    for len in LENGTHS {
        let mut buffer = f.stream.zeroed_exportable::<u32>(len)?;
        assert!(f.stream.download(&buffer)? == vec![0; len]);
        f.stream.copy(&random(len, 1), &mut buffer)?;
        mailbox.post(&len.to_string(), &buffer.export()?.to_bytes());
        buffers.push(buffer);
    }
    mailbox.start_other_process(f);
    for buffer in buffers {
        assert!(f.stream.download(&buffer)? == stepped(&random(buffer.len(), 1), 1));
    }
    Ok(())
}

fn wrong_handles_are_refused(f: &Fixture) -> Outcome {
    f.need(Feature::ProcessSharing)?;
    let buffer = f.stream.zeroed_exportable::<u8>(1)?;
    let of_buffer = buffer.export()?;
    let bytes = of_buffer.to_bytes();
    assert_eq!(ShareHandle::from_bytes(&bytes)?, of_buffer);
    for wrong in (0..bytes.len())
        .map(|len| bytes[..len].to_vec())
        .chain([vec![0; 96], [&bytes[..], &[0]].concat()])
    {
        assert_invalid(ShareHandle::from_bytes(&wrong), &["handle"]);
    }
    assert_invalid(f.stream.record_event()?.export(), &["exportable"]);
    assert_invalid(
        // SAFETY: the handle is refused.
        unsafe { f.device.import_buffer::<u8>(&of_buffer) },
        &["this process"],
    );
    Ok(())
}

fn wrong_handles_of_events_are_refused(f: &Fixture) -> Outcome {
    f.need(Feature::EventSharing)?;
    let buffer = f.stream.zeroed_exportable::<u8>(1)?;
    let event = f.device.event_with(EventOptions::new().exportable())?;
    let (of_buffer, of_event) = (buffer.export()?, event.export()?);
    // SAFETY: each handle is refused.
    unsafe {
        assert_invalid(f.device.import_buffer::<u8>(&of_event), &["an event's"]);
        assert_invalid(f.device.import_event(&of_buffer), &["a buffer's"]);
        assert_invalid(f.device.import_event(&of_event), &["this process"]);
        if !f.is(BackendKind::Cpu) {
            assert_fails(
                gpu_rt::Device::open("cpu")?.import_event(&of_event),
                gpu_rt::ErrorKind::WrongDevice,
                &["cpu"],
            );
        }
    }
    Ok(())
}

fn a_dropped_buffer_cannot_be_imported(f: &Fixture) -> Outcome {
    f.need(Feature::ProcessSharing)?;
    f.need_backend(BackendKind::Cpu, "vendors leave it undefined")?;
    if let Some(mailbox) = f.role().map(Mailbox::of) {
        // SAFETY: the CPU backend checks that the exported buffer is still live.
        assert_invalid(
            unsafe { f.device.import_buffer::<u8>(&mailbox.handle("gone")) },
            &["dropped"],
        );
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let (mailbox, handle) = (
        Mailbox::of(&folder),
        f.stream.zeroed_exportable::<u8>(1)?.export()?,
    );
    mailbox.post("gone", &handle.to_bytes());
    f.device.trim()?;
    let _takes_its_place = f.stream.zeroed_exportable::<u8>(1)?;
    mailbox.start_other_process(f);
    Ok(())
}

fn events_order_two_processes_both_ways(f: &Fixture) -> Outcome {
    f.need(Feature::EventSharing)?;
    let step = f.step()?;
    if let Some(mailbox) = f.role().map(Mailbox::of) {
        // SAFETY: the parent keeps all three until this process ends, and the events order the
        // work.
        let (mut buffer, filled, done) = unsafe {
            let import = |name| f.device.import_event(&mailbox.handle(name));
            (
                f.device.import_buffer(&mailbox.handle("buffer"))?,
                import("filled")?,
                import("done")?,
            )
        };
        let mut first = f.stream.zeroed(3)?;
        f.stream.wait_event(&filled)?;
        step.run(&f.stream, &buffer, &mut first, 0, 3)?;
        pause();
        assert!(!filled.is_complete()? && !f.stream.is_idle()?);
        mailbox.post("waiting", &[]);
        assert_eq!(f.stream.download(&first)?, [15; 3]);

        let gate = f.gate(&f.stream)?;
        step.in_place(&f.stream, buffer.view_mut(), 2)?;
        f.stream.record(&done)?;
        mailbox.post("recorded", &[]);
        mailbox.receive("waiting too");
        gate.open();
        return Ok(pollster::block_on(done.completion())?);
    }
    let (folder, mut buffer, mut last) = (
        tempfile::tempdir()?,
        f.stream.zeroed_exportable(3)?,
        f.stream.zeroed(3)?,
    );
    let (mailbox, exportable) = (Mailbox::of(&folder), EventOptions::new().exportable());
    let (filled, done) = (
        f.device.event_with(exportable)?,
        f.device.event_with(exportable)?,
    );
    for (name, handle) in [
        ("buffer", buffer.export()?),
        ("filled", filled.export()?),
        ("done", done.export()?),
    ] {
        mailbox.post(name, &handle.to_bytes());
    }
    let gate = f.gate(&f.stream)?;
    step.in_place(&f.stream, buffer.view_mut(), 5)?;
    f.stream.record(&filled)?;
    std::thread::scope(|scope| {
        scope.spawn(|| mailbox.start_other_process(f));
        mailbox.receive("waiting");
        gate.open();

        mailbox.receive("recorded");
        f.stream.wait_event(&done)?;
        step.run(&f.stream, &buffer, &mut last, 0, 3)?;
        assert!(!done.is_complete()?);
        mailbox.post("waiting too", &[]);
        assert_eq!(f.stream.download(&last)?, [51; 3]);
        Ok(())
    })
}

fn an_exportable_buffer_is_never_a_cached_block(f: &Fixture) -> Outcome {
    f.need(Feature::ProcessSharing)?;
    drop(f.stream.zeroed::<u8>(1000)?);
    let before = f.device.memory_stats()?;
    let [first, second] = [(); 2].map(|()| f.stream.zeroed_exportable::<u8>(1000).unwrap());
    assert_eq!(f.device.memory_stats()?, before);
    assert!(first.address().abs_diff(second.address()) >= 2 << 20);
    drop((first, second));
    assert_eq!(f.device.memory_stats()?, before);
    Ok(())
}
