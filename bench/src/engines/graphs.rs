//! Measures shared scratch memory, constants, loops and timed events in graphs.

use gpu_rt::{Buffer, Graph, Launch, Module, Scratch, Stream};

use super::{KERNELS, ROUNDS, time_replay};
use crate::apis::{Apis, random};
use crate::launches::{LEN, N, advanced};
use crate::measure::{Target, Unit, compare, repeat, report, verify};
use crate::{MIB, Result};

/// Captures a graph for each of 32 batch sizes, smallest first, and measures what they hold.
pub fn size_buckets(apis: &Apis, module: &Module) -> Result<()> {
    const BUCKETS: usize = 32;
    const WIDTH: usize = 20_000;
    const LAYERS: usize = 4;
    let (device, stream) = (&apis.device, &apis.stream);
    let offset = module.kernel::<(*const u32, *const u32, *mut u32, u32)>("offset")?;
    let (start, ones) = (random::<u32>(BUCKETS * WIDTH), stream.upload(&[1; 16])?);
    let (input, mut out) = (stream.upload(&start)?, stream.zeroed(start.len())?);
    let mut capture = |batch: usize, scratch: Option<&Scratch>| {
        let len = batch * WIDTH;
        // Returns a temporary of `times` the hidden state's size, which starts with `from + 1`.
        let layer = |s: &Stream, from: &Buffer<u32>, times: usize| -> gpu_rt::Result<_> {
            let mut to = s.zeroed(times * len)?;
            // SAFETY: both buffers have at least `len` elements, and `ones` has 16.
            unsafe {
                s.launch(
                    &offset,
                    Launch::over(len),
                    (from, &ones, &mut to, len as u32),
                )?
            };
            Ok(to)
        };
        stream.capture(|s| {
            scratch.map_or(Ok(()), |scratch| s.use_scratch(scratch))?;
            let mut hidden = s.clone_buffer(input.slice(..len)?)?;
            for _ in 0..LAYERS {
                hidden = layer(s, &layer(s, &hidden, 4)?, 1)?;
            }
            s.copy(&hidden, out.slice_mut(..len)?)
        })
    };
    // Returns the graphs from this batch size up, and the memory that the device loses to them.
    let mut measure = |first: usize, scratch: Option<&Scratch>| -> Result<(Vec<Graph>, f64)> {
        let available = || {
            device
                .synchronize()
                .and(device.trim())
                .and(device.available_memory())
        };
        let before = available()?;
        let graphs = (first..=BUCKETS).map(|batch| capture(batch, scratch));
        let graphs = graphs.collect::<gpu_rt::Result<_>>()?;
        Ok((graphs, (before as f64 - available()? as f64) / MIB as f64))
    };
    // The vendor keeps memory of its own for graphs, which the first round makes it take.
    drop(measure(1, None)?);
    let (largest, separate) = (measure(BUCKETS, None)?.1, measure(1, None)?.1);
    let (graphs, shared) = measure(1, Some(&device.scratch()?))?;
    println!("{BUCKETS} graphs for size buckets, in MiB of the device's memory");
    report("the largest alone", largest, None);
    report("each with its own", separate, None);
    report("sharing scratch", shared, None);
    report(
        "sharing over the largest",
        shared / largest,
        Target::AtMost(1.25),
    );
    graphs.iter().try_for_each(|graph| stream.replay(graph))?;
    let expected = advanced(&start, &[1], 2 * LAYERS);
    verify(stream.download(&out)? == expected, "a bucket's result")
}

/// Times a graph of operations that each take a small shape.
pub fn constants(apis: &Apis, module: &Module) -> Result<()> {
    let (stream, shape) = (&apis.stream, random::<u32>(16));
    let offset = module.kernel::<(*const u32, *const u32, *mut u32, u32)>("offset")?;
    let mut tensor = stream.zeroed::<u32>(LEN)?;
    let earlier = (0..KERNELS).map(|_| stream.upload(&shape));
    let earlier = earlier.collect::<gpu_rt::Result<Vec<_>>>()?;
    type Upload = fn(&Stream, &[u32]) -> gpu_rt::Result<Buffer<u32>>;
    let mut capture = |upload: Option<Upload>, shapes: usize| {
        stream.capture(|s| {
            (0..KERNELS).try_for_each(|index| {
                let earlier = &earlier[index % shapes];
                let own = upload.map(|upload| upload(s, &shape)).transpose()?;
                let (both, shape) = (tensor.alias(), own.as_ref().unwrap_or(earlier));
                // SAFETY: each thread touches its own element of the tensor, and the shape has 16.
                unsafe { s.launch(&offset, Launch::over(LEN), (both, shape, both, N)) }
            })
        })
    };
    let once = capture(Some(Stream::upload_once), 1)?;
    let every_time = capture(Some(Stream::upload), 1)?;
    // Some addresses are quicker to read than others, so one shared shape may be lucky.
    let (none, separate) = (capture(None, 1)?, capture(None, KERNELS)?);
    let [ours, _, bare, separate] = compare(
        "A graph of 100 operations that each take a shape, to completion",
        Unit::Each(1),
        ROUNDS,
        [
            ("upload_once", &mut || time_replay(stream, &once)),
            ("upload", &mut || time_replay(stream, &every_time)),
            ("no uploads", &mut || time_replay(stream, &none)),
            ("none, 100 shapes", &mut || time_replay(stream, &separate)),
        ],
    )?;
    ours.time_over(&bare, 1.05);
    ours.time_over(&separate, 1.05);
    let expected = advanced(&[0; LEN], &shape, 4 * KERNELS * (ROUNDS + 1));
    verify(stream.download(&tensor)? == expected, "a graph's result")
}

/// Times a decode loop of ten kernels a token, and checks events in its graph against the host.
pub fn decode_loop(apis: &Apis, module: &Module) -> Result<()> {
    const TOKENS: u32 = 100;
    const ROUNDS: usize = 51;
    let stream = &apis.stream;
    let increment = module.kernel::<(*mut u32, u32)>("increment")?;
    let count_token = module.kernel::<(*mut u32, *mut u32, u32)>("count_token")?;
    let (mut state, mut count) = (stream.zeroed::<u32>(LEN)?, stream.zeroed::<u32>(1)?);
    let mut flag = stream.zeroed::<u32>(1)?;
    // SAFETY: the state has `N` elements, and the count and the flag have one.
    let mut step = |s: &Stream, flag: gpu_rt::ViewMut<'_, u32>| unsafe {
        (0..9).try_for_each(|_| s.launch(&increment, Launch::over(LEN), (&mut state, N)))?;
        s.launch(&count_token, Launch::new(1, 1), (&mut count, flag, TOKENS))
    };
    let (start, end) = (apis.device.event()?, apis.device.event()?);
    let one_token = stream.capture(|s| step(s, flag.view_mut()))?;
    let looped = stream.capture(|s| {
        s.fill(&mut flag, 1)?;
        s.record(&start)?;
        s.repeat_while(&mut flag, &mut step)?;
        s.record(&end)
    })?;
    let [ours, host] = compare(
        "A decode loop of 10 kernels a token, until its end token",
        Unit::Each(TOKENS as usize),
        ROUNDS,
        [
            ("a loop in the graph", &mut || time_replay(stream, &looped)),
            ("a loop on the host", &mut || {
                repeat(1, || {
                    while stream
                        .replay(&one_token)
                        .and_then(|()| stream.download(&flag))?
                        != [0]
                    {}
                    Ok(())
                })
            }),
        ],
    )?;
    ours.speed_over(&host, 1.0);
    let helps = u8::from(looped.needs_host()?);
    report("needs the host", helps.into(), Target::AtMost(0.0));
    let whole = time_replay(stream, &looped)?;
    let timed = end.elapsed_since(&start)?.as_secs_f64();
    report(
        "time between its events, over the host's",
        timed / whole,
        None,
    );
    let expected = TOKENS * (2 * (ROUNDS as u32 + 1) + 1);
    verify(
        stream.download(&count)? == [expected],
        "the count of tokens",
    )
}
