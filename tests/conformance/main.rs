//! The conformance suite: each case runs on each device of each backend, and must give the results
//! that plain Rust gives. `harness.rs` runs the cases, and `support.rs` has their helpers.
//!
//! A backend with no device shows as skipped, unless `GPU_RT_REQUIRE` lists it (`cuda,hip`).

mod allocator;
mod arguments;
mod arrays;
mod cache;
mod callbacks;
mod checked;
mod compile;
mod copies;
mod corpus;
mod coverage;
mod cpu_devices;
mod devices;
mod dialect;
mod dlpack;
mod events;
mod exits;
mod extending;
mod failed_work;
mod failures;
mod file_loads;
mod files;
mod foreign;
#[cfg(unix)]
mod forks;
mod futures;
mod graph_control;
mod graph_pauses;
mod graph_scratch;
mod graph_shapes;
mod graph_updates;
mod graphs;
mod growable;
mod halves;
mod harness;
mod heap_counter;
mod host_code;
mod instances;
mod intrinsics;
mod kernels;
mod launch;
mod leaks;
mod loans;
mod managed;
mod mapped;
mod math;
mod meaning;
mod ndarrays;
mod ordering;
mod outcomes;
mod panics;
mod parts;
mod peers;
mod pinned;
mod pools;
mod prebuilt;
mod precompiled;
mod queries;
mod quirks;
mod ranges;
mod raw_handles;
mod raw_layer;
mod registered;
mod release_0_1_0;
mod resources;
mod sampling;
mod seeded;
mod sharing;
mod sizes;
mod stalls;
mod stores;
mod stream_order;
mod streams;
mod support;
mod tensor_maps;
mod textures;
mod variables;
mod vendor;
mod views;
mod warps;
mod windows;

const FILES: &[&[harness::Case]] = &[
    allocator::CASES,
    arguments::CASES,
    arrays::CASES,
    cache::CASES,
    callbacks::CASES,
    checked::CASES,
    checked::uninitialised::CASES,
    compile::CASES,
    copies::CASES,
    coverage::CASES,
    cpu_devices::CASES,
    devices::CASES,
    dialect::CASES,
    dlpack::CASES,
    events::CASES,
    exits::CASES,
    extending::CASES,
    failed_work::CASES,
    failures::CASES,
    file_loads::CASES,
    files::CASES,
    foreign::CASES,
    #[cfg(unix)]
    forks::CASES,
    futures::CASES,
    seeded::CASES,
    graph_control::CASES,
    graph_pauses::CASES,
    graph_scratch::CASES,
    graph_shapes::CASES,
    graph_updates::CASES,
    graphs::CASES,
    growable::CASES,
    halves::CASES,
    host_code::CASES,
    instances::CASES,
    intrinsics::CASES,
    kernels::CASES,
    launch::CASES,
    leaks::CASES,
    loans::CASES,
    managed::CASES,
    mapped::CASES,
    meaning::CASES,
    ndarrays::CASES,
    ordering::CASES,
    outcomes::CASES,
    panics::CASES,
    parts::CASES,
    peers::CASES,
    pinned::CASES,
    pools::CASES,
    prebuilt::CASES,
    precompiled::CASES,
    queries::CASES,
    quirks::CASES,
    ranges::CASES,
    raw_handles::CASES,
    raw_layer::CASES,
    registered::CASES,
    release_0_1_0::CASES,
    resources::CASES,
    sampling::CASES,
    sharing::CASES,
    sizes::CASES,
    stalls::CASES,
    stream_order::CASES,
    streams::CASES,
    tensor_maps::CASES,
    textures::CASES,
    variables::CASES,
    views::CASES,
    warps::CASES,
    windows::CASES,
];

fn main() -> std::process::ExitCode {
    harness::run(&[FILES, corpus::FAMILIES, math::FAMILIES].concat())
}
