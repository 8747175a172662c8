//! One suite for every backend: each case runs on each device, and expects what plain Rust gives.
//!
//! A backend with no device shows as skipped, unless `GPU_RT_REQUIRE` lists it (`cuda,hip`).

mod allocator;
mod arguments;
mod cache;
mod compile;
mod copies;
mod devices;
mod events;
mod failures;
mod foreign;
mod graphs;
mod harness;
mod heap_counter;
mod kernels;
mod launch;
mod ordering;
mod pinned;
mod prebuilt;
mod raw_layer;
mod support;
mod views;

fn main() -> std::process::ExitCode {
    harness::run(&[
        allocator::CASES,
        arguments::CASES,
        cache::CASES,
        compile::CASES,
        copies::CASES,
        devices::CASES,
        events::CASES,
        failures::CASES,
        foreign::CASES,
        graphs::CASES,
        kernels::CASES,
        launch::CASES,
        ordering::CASES,
        pinned::CASES,
        prebuilt::CASES,
        raw_layer::CASES,
        views::CASES,
    ])
}
