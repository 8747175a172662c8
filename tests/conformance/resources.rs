//! Tests kernel attributes, occupancy, large shared memory, cooperative launches and clusters.

use gpu_rt::{Attribute, BackendKind, Feature, Launch, Module, Result};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_invalid, random};

cases! {
    attributes_show_what_a_kernel_uses,
    occupancy_falls_as_blocks_grow,
    all_shared_memory_can_be_used_without_asking,
    cooperative_blocks_wait_for_each_other,
    blocks_know_their_cluster,
    a_plain_kernel_with_an_odd_bound_is_described_rightly,
}

fn module(f: &Fixture) -> Result<Module> {
    f.device.compile(include_str!("resources.cu"))
}

fn attributes_show_what_a_kernel_uses(f: &Fixture) -> Outcome {
    let found = module(f)?.kernel::<(*mut u32,)>("hungry")?.attributes();
    assert_eq!(found.max_threads_per_block, 128);
    assert_eq!(
        found.static_shared_bytes + found.max_dynamic_shared_bytes,
        f.device.properties().max_shared_memory_per_block
    );
    if !f.is(BackendKind::Cpu) {
        // AMD counts only vector registers.
        let least = if f.is(BackendKind::Hip) { 4 } else { 8 };
        assert!(
            found.static_shared_bytes == 4000 && (least..=512).contains(&found.registers),
            "{found:?}"
        );
    }
    if f.is(BackendKind::Cuda) {
        assert_eq!((found.constant_bytes, found.local_bytes), (400, 256));
    }
    Ok(())
}

fn occupancy_falls_as_blocks_grow(f: &Fixture) -> Outcome {
    let (module, p) = (module(f)?, f.device.properties());
    let (reverse, hungry) = (
        module.untyped_kernel("reverse")?,
        module.untyped_kernel("hungry")?,
    );
    let most_shared = reverse.attributes().max_dynamic_shared_bytes;
    let light = reverse.blocks_per_multiprocessor(256, 0)?;
    assert_eq!(
        light,
        (p.max_threads_per_multiprocessor / 256).min(p.max_blocks_per_multiprocessor)
    );
    assert_eq!(
        reverse.blocks_per_multiprocessor(1024, 0)?,
        p.max_threads_per_multiprocessor / 1024
    );
    let all_shared = f
        .device
        .attribute(Attribute::SharedMemoryPerMultiprocessor)?;
    assert_eq!(
        reverse.blocks_per_multiprocessor(256, most_shared)?,
        all_shared / most_shared as u32
    );

    for (kernel, shared_bytes) in [(&reverse, 0), (&reverse, most_shared), (&hungry, 0)] {
        let resident = |threads| {
            threads
                * kernel
                    .blocks_per_multiprocessor(threads, shared_bytes)
                    .unwrap()
        };
        let step = p.hardware_warp_size;
        let sizes = (step..=kernel.max_threads_per_block()).step_by(step as usize);
        assert_eq!(
            Some(resident(kernel.suggested_block_size(shared_bytes)?)),
            sizes.map(resident).max()
        );
    }
    if f.is(BackendKind::Cuda) {
        let with = |percent| {
            reverse
                .prefer_shared_memory(percent)
                .and_then(|()| reverse.blocks_per_multiprocessor(32, 8192))
        };
        assert!(with(0)? < with(100)?);
    }
    for threads in [0, 129] {
        assert_invalid(hungry.blocks_per_multiprocessor(threads, 0), &["128"]);
    }
    assert_invalid(
        reverse.suggested_block_size(most_shared + 1),
        &["shared memory"],
    );
    assert_invalid(reverse.prefer_shared_memory(101), &["101"]);
    Ok(())
}

fn all_shared_memory_can_be_used_without_asking(f: &Fixture) -> Outcome {
    let reverse = module(f)?.kernel::<(*mut u32, u32)>("reverse")?;
    let bytes = reverse.attributes().max_dynamic_shared_bytes;
    assert!(bytes > 48 << 10);
    let mut values: Vec<u32> = random(bytes / 4, 1);
    let (mut x, len) = (f.stream.upload(&values)?, values.len() as u32);
    // SAFETY: the kernel touches `len` elements of the buffer, and of shared memory.
    let mut launch = |bytes| unsafe {
        f.stream.launch(
            &reverse,
            Launch::new(1, 96).shared_bytes(bytes),
            (&mut x, len),
        )
    };
    launch(bytes)?;
    for percent in [0, 100] {
        reverse.prefer_shared_memory(percent)?;
        launch(bytes)?;
    }
    assert_invalid(launch(bytes + 1), &[&bytes.to_string()]);
    values.reverse();
    assert!(f.stream.download(&x)? == values);
    Ok(())
}

fn cooperative_blocks_wait_for_each_other(f: &Fixture) -> Outcome {
    f.need(Feature::CooperativeLaunch)?;
    let pass_on = module(f)?.kernel::<(*mut u32, *mut u32, *mut u32)>("pass_on")?;
    let most =
        pass_on.blocks_per_multiprocessor(256, 0)? * f.device.properties().multiprocessor_count;
    let run = |s: &gpu_rt::Stream, blocks: u32| {
        let [mut arrived, mut posted, mut taken] =
            [1, blocks, blocks].map(|len| s.zeroed(len as usize).unwrap());
        // SAFETY: the buffers have an element for each block, and all blocks are resident.
        unsafe {
            s.launch(
                &pass_on,
                Launch::new(blocks, 256).cooperative(),
                (&mut arrived, &mut posted, &mut taken),
            )
        }
        .map(|()| taken)
    };
    let expected = |blocks| {
        (0..blocks)
            .map(|block| (block + 1) % blocks + 100)
            .collect::<Vec<u32>>()
    };
    for blocks in [0, 1, most] {
        assert_eq!(
            f.stream.download(run(&f.stream, blocks)?)?,
            expected(blocks)
        );
    }
    assert_invalid(
        run(&f.stream, most + 1),
        &["cooperative", &most.to_string()],
    );
    f.need(Feature::CooperativeCapture)?;
    let (graph, taken) = f.stream.capture_returning(|s| run(s, most))?;
    f.stream.replay(&graph)?;
    assert_eq!(f.stream.download(taken)?, expected(most));
    Ok(())
}

fn blocks_know_their_cluster(f: &Fixture) -> Outcome {
    f.need(Feature::ClusterLaunch)?;
    let source = r#"__global__ void rank(unsigned *ranks, unsigned add) {
        unsigned rank;
        asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
        ranks[blockIdx.y * gridDim.x + blockIdx.x] = rank + add;
    }"#;
    let (rank, mut ranks) = (
        f.kernel::<(*mut u32, u32)>(source, "rank")?,
        f.stream.zeroed(32)?,
    );
    let grid = Launch::new((16, 2), 1);
    // SAFETY: the buffer has an element for each block.
    unsafe {
        for (width, height) in [(2, 2), (4, 1), (16, 1)] {
            let (shape, ranked) = (grid.cluster((width, height)), |add| {
                (0..32).map(move |i| i / 16 % height * width + i % width + add)
            });
            f.stream.launch(&rank, shape, (&mut ranks, 0))?;
            assert!(f.stream.download(&ranks)?.into_iter().eq(ranked(0)));

            let (mut graph, node) = f
                .stream
                .capture_returning(|s| s.node(&[], |s| s.launch(&rank, shape, (&mut ranks, 1))))?;
            graph.set_launch(node, &rank, shape, (&mut ranks, 2), &[])?;
            f.stream.replay(&graph)?;
            assert!(f.stream.download(&ranks)?.into_iter().eq(ranked(2)));
        }
        for cluster in [(3, 1), (0, 1), (1, 4)] {
            assert_invalid(
                f.stream
                    .launch(&rank, grid.cluster(cluster), (&mut ranks, 0)),
                &["clusters"],
            );
        }
    }
    Ok(())
}

fn a_plain_kernel_with_an_odd_bound_is_described_rightly(f: &Fixture) -> Outcome {
    let module = f
        .device
        .compile("__global__ void __launch_bounds__(100) k(int *x) { *x = 1; }")?;
    let kernel = module.untyped_kernel("k")?;
    assert_eq!(kernel.attributes().constant_bytes, 0);
    assert!((1..=100).contains(&kernel.suggested_block_size(0)?));
    Ok(())
}
