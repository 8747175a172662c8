//! What a subscriber sees with the feature `tracing`.

use std::fmt::{Debug, Write};
use std::sync::{Arc, Mutex};

use gpu_rt::{Device, Launch};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

/// One line for each span or event, indented by the spans that it is in.
#[derive(Default)]
struct Outline {
    lines: Mutex<Vec<String>>,
    depth: Mutex<usize>,
}

impl Outline {
    fn add(&self, name: &str, record: impl FnOnce(&mut dyn tracing::field::Visit)) {
        let mut line = " ".repeat(*self.depth.lock().unwrap()) + name;
        record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() != "stream" {
                write!(line, " {field}={value:?}").unwrap();
            }
        });
        self.lines.lock().unwrap().push(line);
    }
}

impl Subscriber for Outline {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "gpu_rt"
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        self.add(span.metadata().name(), |visit| span.record(visit));
        Id::from_u64(1)
    }

    fn event(&self, event: &Event<'_>) {
        self.add("event", |visit| event.record(visit));
    }

    fn enter(&self, _: &Id) {
        *self.depth.lock().unwrap() += 1;
    }

    fn exit(&self, _: &Id) {
        *self.depth.lock().unwrap() -= 1;
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}
}

#[test]
fn each_kind_of_work_has_a_span() -> gpu_rt::Result<()> {
    let outline = Arc::new(Outline::default());
    tracing::subscriber::with_default(Arc::clone(&outline), || {
        let device = Device::open("cpu")?;
        let (stream, module) = (
            device.stream()?,
            device.compile("__global__ void set(int *x) { *x = 1; }")?,
        );
        let (set, mut x) = (
            module.kernel::<(*mut i32,)>("set")?,
            stream.upload(&[0; 3])?,
        );
        device.named_range("step", || {
            // SAFETY: one thread writes one element.
            let graph =
                stream.capture(|s| unsafe { s.launch(&set, Launch::new(1, 1), (&mut x,)) })?;
            stream.replay(&graph)
        })?;
        stream.synchronize()
    })?;
    let expected = [
        "event message=opened a device device=cpu:0",
        "compile source=\"source.cu\"",
        " event message=compiled was_cached=",
        "allocate bytes=12",
        "copy bytes=12 from=Host to=Device(0)",
        "range name=\"step\"",
        " capture",
        "  launch kernel=\"set\" grid=[1, 1, 1] block=[1, 1, 1]",
        " replay steps=1",
        "synchronize",
    ];
    let lines = outline.lines.lock().unwrap();
    let do_match = lines
        .iter()
        .zip(expected)
        .all(|(line, start)| line.starts_with(start));
    assert!(do_match && lines.len() == expected.len(), "{lines:#?}");
    Ok(())
}
