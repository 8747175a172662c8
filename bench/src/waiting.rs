//! Compares `.await` with a blocking wait, and measures the CPU time of waiting and idling.

use std::cell::RefCell;
use std::time::Duration;

use gpu_rt::Launch;

use crate::apis::{Apis, random};
use crate::c_api::argument;
use crate::launches::{LEN, N, advanced};
use crate::measure::{Target, Unit, compare, repeat, report, seconds, verify};
use crate::{MIB, Result, machine};

const ROUNDS: usize = 2001;
const LONG: Duration = Duration::from_secs(1);

pub fn run(apis: &Apis) -> Result<()> {
    let (stream, c, c_stream, _) = apis.streams();
    let (module, c_module, _) = apis.modules()?;
    let start = random::<u32>(LEN);
    let (increment, values) = (
        module.kernel::<(*mut u32, u32)>("increment")?,
        RefCell::new(stream.upload(&start)?),
    );
    let (c_increment, c_values) = (
        c.function(c_module, c"increment")?,
        c.buffer(c_stream, &start)?,
    );
    // SAFETY: the buffer has `N` elements.
    let launch = || unsafe {
        stream.launch(
            &increment,
            Launch::over(LEN),
            (&mut *values.borrow_mut(), N),
        )
    };

    let [awaited, blocked, bare] = compare(
        "Launch a short kernel, and wait",
        Unit::Each(1),
        ROUNDS,
        [
            ("gpu-rt, .await", &mut || {
                repeat(
                    1,
                    || Ok(launch().and_then(|()| pollster::block_on(stream))?),
                )
            }),
            ("gpu-rt, blocking", &mut || {
                repeat(1, || Ok(launch().and_then(|()| stream.synchronize())?))
            }),
            ("C, blocking", &mut || {
                repeat(1, || {
                    // SAFETY: the buffer has `N` elements.
                    unsafe {
                        c.launch(
                            c_stream,
                            c_increment,
                            N,
                            &mut [argument(&c_values), argument(&N)],
                        )?
                    };
                    c.synchronize(c_stream)
                })
            }),
        ],
    )?;
    awaited.time_over(&blocked, 1.5);
    awaited.time_over(&bare, 1.5);
    let result = stream.download(&*values.borrow())?;
    verify(
        result == advanced(&start, &[1], 2 * (ROUNDS + 1)),
        "an awaited kernel's result",
    )?;

    let spin = module.kernel::<(u64,)>("spin")?;
    // SAFETY: the kernel touches no memory.
    let spin_for = |time: Duration| unsafe {
        stream.launch(&spin, Launch::new(1, 1), (time.as_nanos() as u64,))
    };
    for time in [50, 160, 400].map(Duration::from_micros) {
        let [awaited, blocked] = compare(
            &format!("The same, with a kernel of {time:?}"),
            Unit::Each(1),
            201,
            [
                ("gpu-rt, .await", &mut || {
                    repeat(1, || {
                        Ok(spin_for(time).and_then(|()| pollster::block_on(stream))?)
                    })
                }),
                ("gpu-rt, blocking", &mut || {
                    repeat(
                        1,
                        || Ok(spin_for(time).and_then(|()| stream.synchronize())?),
                    )
                }),
            ],
        )?;
        awaited.time_over(&blocked, 1.5);
    }

    println!("Percent of a core that the process uses, the vendor's threads included");
    let percent = |wait: &dyn Fn() -> Result<()>| -> Result<f64> {
        let before = machine::cpu_time()?;
        let (time, ()) = seconds(wait)?;
        Ok((machine::cpu_time()? - before).as_secs_f64() / time * 100.0)
    };
    spin_for(LONG)?;
    report(
        "awaiting a kernel of 1 s",
        percent(&|| Ok(pollster::block_on(stream)?))?,
        None,
    );

    // After this large upload, every kind of background thread has had work, so the idle figure
    // covers them all.
    drop(stream.upload(&vec![1_u8; 64 * MIB])?);
    apis.device.trim()?;
    let idle = percent(&|| {
        std::thread::sleep(LONG);
        Ok(())
    })?;
    report("idle", idle, Target::AtMost(0.5));
    Ok(())
}
