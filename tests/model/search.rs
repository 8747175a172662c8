//! Runs random programs until enough operations have matched the model, or one program fails.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use gpu_rt::Device;

use super::player::{Count, Verdict, play};
use super::program::Program;
use super::{Length, generate, shrink};

/// How many programs run in parallel. Each spends most of its time waiting.
pub const WORKERS: usize = 8;
/// How often a program is tried, since a race may not show every time.
const TRIES: usize = 3;
const SHRINKING_TIME: Duration = Duration::from_secs(20);

/// Runs the search, with one worker thread for each pair of devices.
pub fn search(pairs: &[[Device; 2]], length: Length) -> Verdict {
    let (next_seed, start) = (AtomicU64::new(length.first_seed), Instant::now());
    let (count, failure) = (Mutex::new(Count::default()), Mutex::new(None));
    let work = |devices| {
        while count.lock().unwrap().done < length.operations && failure.lock().unwrap().is_none() {
            let seed = next_seed.fetch_add(1, Relaxed);
            match play(&generate::program(seed, None, false), devices) {
                Ok(more) => *count.lock().unwrap() += more,
                Err(error) => drop(
                    failure
                        .lock()
                        .unwrap()
                        .get_or_insert((seed, error, devices)),
                ),
            }
        }
    };
    std::thread::scope(|scope| {
        pairs
            .iter()
            .for_each(|pair| drop(scope.spawn(|| work(pair))))
    });
    let (Count { done, refused }, seeds) = (
        *count.lock().unwrap(),
        length.first_seed..next_seed.into_inner(),
    );
    let Some((seed, error, devices)) = failure.into_inner().unwrap() else {
        let (name, seconds) = (pairs[0][0].name(), start.elapsed().as_secs());
        println!(
            "{done} operations matched on {name}, and {refused} more were rightly refused: seeds {seeds:?}, {seconds} s"
        );
        return Ok(());
    };
    println!("seed {seed} differs from the model, after {done} operations: {error}");
    Err(explain(
        generate::program(seed, None, false),
        devices,
        error.to_string(),
    )
    .into())
}

/// Shrinks a failing program for up to `SHRINKING_TIME`, and returns its listing and its error.
fn explain(program: Program, devices: &[Device; 2], mut error: String) -> String {
    let (size, start) = (program.size(), Instant::now());
    let small = shrink::shrink(program, |program| {
        // Once the time is up, every candidate counts as passing, which ends the shrinking.
        let tries = if start.elapsed() < SHRINKING_TIME {
            TRIES
        } else {
            0
        };
        let failure = (0..tries).find_map(|_| play(program, devices).err());
        failure.map(|failure| error = failure.to_string()).is_some()
    });
    format!(
        "shrunk from {size} operations to {}:\n{small}{error}",
        small.size()
    )
}
