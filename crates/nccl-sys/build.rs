//! With the feature `link`, finds NCCL and links it. Otherwise no SDK is needed.

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!(r#"cargo::rustc-check-cfg=cfg(linked_major, values("2"))"#);
    println!("cargo::rustc-check-cfg=cfg(no_sdk)");
    #[cfg(feature = "link")]
    gpu_rt_loader::link::Sdk {
        title: "NCCL",
        vendor: &gpu_rt_loader::Vendor {
            // Leave out CUDA's variables: if any of these variables is set, no other place is
            // searched, and most CUDA toolkits have no NCCL.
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
