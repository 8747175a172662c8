//! With the feature `link`, finds NCCL. Otherwise it looks at nothing.

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!(r#"cargo::rustc-check-cfg=cfg(linked_major, values("2"))"#);
    println!("cargo::rustc-check-cfg=cfg(no_sdk)");
    #[cfg(feature = "link")]
    gpu_rt_loader::link::Sdk {
        title: "NCCL",
        vendor: &gpu_rt_loader::Vendor {
            // A variable that is set ends the search, and most CUDA toolkits have no NCCL.
            variables: &["NCCL_HOME", "NCCL_ROOT"],
            ..gpu_rt_loader::Vendor::NCCL
        },
        name: "nccl",
        majors: &[2],
        header: "nccl.h",
        version_macro: ("NCCL_MAJOR", 1),
        // Only the shared library is linked.
        can_be: |_, _| false,
        archive: None,
    }
    .link()?;
    Ok(())
}
