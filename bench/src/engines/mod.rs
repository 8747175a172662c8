//! Measures what inference engines need of graphs and launches.

mod graphs;
mod launches;

use gpu_rt::{Graph, Stream};

use crate::Result;
use crate::apis::Apis;
use crate::measure::repeat;

/// The small kernels in one round.
const KERNELS: usize = 100;
const ROUNDS: usize = 501;

pub fn run(apis: &Apis) -> Result<()> {
    let (module, c_module, _) = apis.modules()?;
    graphs::size_buckets(apis, &module)?;
    graphs::constants(apis, &module)?;
    graphs::decode_loop(apis, &module)?;
    launches::programmatic(apis, &module, c_module)?;
    launches::in_pieces(apis, &module)?;
    launches::tensor_map(apis)
}

/// Returns the seconds that one replay takes to complete.
fn time_replay(stream: &Stream, graph: &Graph) -> Result<f64> {
    repeat(1, || {
        Ok(stream.replay(graph).and_then(|()| stream.synchronize())?)
    })
}
