//! Sums a vector over all the processes of a job, and checks every element.
//!
//! ```sh
//! torchrun --nproc-per-node 8 --no-python all_reduce
//! mpirun -n 8 all_reduce
//! srun -N 2 --ntasks-per-node 8 all_reduce
//! ```

use std::error::Error;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use gpu_rt_nccl::{CommunicatorOptions, Job, Reduction};

const LEN: u32 = 1 << 20;
const ROUNDS: u32 = 10;

pub(crate) fn run() -> Result<(), Box<dyn Error>> {
    let job = Job::from_env()?;
    let device = job.device()?;
    let options = CommunicatorOptions::new().timeout(Duration::from_secs(60));
    let world = job.join(&device, options)?;
    let (rank, size) = (world.rank() as u32, world.size() as u32);

    let stream = device.stream()?;
    let values: Vec<u32> = (0..LEN).map(|index| index % 1000 + rank).collect();
    let input = stream.upload(&values)?;
    let mut output = stream.zeroed::<u32>(values.len())?;

    // The first round sets up the connections, so it is not timed.
    world.all_reduce(&stream, &input, &mut output, Reduction::Sum)?;
    world.synchronize()?;
    let start = Instant::now();
    for _ in 0..ROUNDS {
        world.all_reduce(&stream, &input, &mut output, Reduction::Sum)?;
    }
    world.synchronize()?;
    let each = start.elapsed() / ROUNDS;

    let sums = stream.download(&output)?;
    world.close()?;
    let expected = (0..LEN).map(|index| index % 1000 * size + (0..size).sum::<u32>());
    if !expected.eq(sums) {
        return Err(format!("rank {rank} has a wrong sum").into());
    }
    println!("rank {rank} of {size} on {device}: all {LEN} sums are right, in {each:.1?} a round");
    Ok(())
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
