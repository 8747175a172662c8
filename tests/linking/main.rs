//! Tests the features `link` and `link-static` by building a user's crate with them.
#![cfg(target_os = "linux")]

mod consumer;

use std::fs;
use std::os::unix::fs::symlink;

use consumer::Consumer;

/// A `main` that prints the linked runtime's version, and the SDK's major version, root and include
/// folder.
const SHOW_SDK: &str = r#"
    let mut version = 0;
    unsafe { cuda_runtime_sys::linked::cudaRuntimeGetVersion(&mut version) }.result()?;
    print!("{version} {} {} {}", env!("SDK_MAJOR"), env!("SDK_ROOT"), env!("SDK_INCLUDE"))"#;

fn cuda_source(major: u32) -> String {
    let suffix = if major == 12 { "_v2" } else { "" };
    format!(
        "int cudaRuntimeGetVersion(int *version) {{ *version = {major}010; return 0; }}
         int cudaGetDeviceCount(int *count) {{ *count = 5; return 0; }}
         int cudaGetDeviceProperties{suffix}(char *name, int device) {{ *name = {major}; return 0; }}"
    )
}

/// Lays out a mock CUDA SDK at `root`. `headers` and `libraries` are the major versions of each.
fn install_cuda(consumer: &Consumer, root: &str, headers: u32, libraries: u32) {
    let header = format!("#define CUDART_VERSION  {headers}010\r\n");
    consumer.write(&format!("{root}/include/cuda_runtime_api.h"), header);
    for name in [&format!("libcudart.so.{libraries}"), "libcudart_static.a"] {
        consumer.library(&format!("{root}/lib64/{name}"), &cuda_source(libraries));
    }
}

#[test]
#[ignore = "slow: runs cargo"]
fn the_installed_major_alone_has_functions_and_dependents_learn_of_it() {
    let mut consumer = Consumer::of("cuda-runtime-sys", "link");
    install_cuda(&consumer, "twelve", 12, 12);
    consumer.library("twelve/lib64/libcudart.so.13", &cuda_source(13));
    consumer.set("CUDA_HOME", "twelve");
    assert_eq!(consumer.run(SHOW_SDK), "12010 12 @/twelve @/twelve/include");
    let properties = r#"
        let mut properties = cuda_runtime_sys::v12::cudaDeviceProp::default();
        unsafe { cuda_runtime_sys::linked::cudaGetDeviceProperties(&mut properties, 0) }.result()?;
        print!("{}", properties.name[0])"#;
    assert_eq!(consumer.run(properties), "12");
    consumer.assert_build_fails(
        "let _ = cuda_runtime_sys::v13::cudaGetDeviceProperties",
        &["cannot find value `cudaGetDeviceProperties`"],
    );

    install_cuda(&consumer, "thirteen", 13, 13);
    consumer.set("CUDA_PATH", "thirteen");
    assert_eq!(
        consumer.run(SHOW_SDK),
        "13010 13 @/thirteen @/thirteen/include"
    );
}

#[test]
#[ignore = "slow: runs cargo, and needs pkg-config"]
fn pkg_config_is_asked_under_nvidias_versioned_name() {
    let mut consumer = Consumer::of("cuda-runtime-sys", "link");
    install_cuda(&consumer, "sdk", 13, 13);
    let root = consumer.path("sdk").display().to_string();
    let description = format!(
        "Name: cudart\nDescription: a stand-in\nVersion: 13.1
Libs: \"-L{root}/lib64\" -lcudart\nCflags: \"-I{root}/include\"\n"
    );
    consumer.write(
        "pc/cudart-13.2.pc",
        description.replace("/sdk/", "/removed/"),
    );
    consumer.write("pc/cudart-13.1.pc", description);
    consumer.set("PKG_CONFIG_LIBDIR", "pc");
    assert_eq!(consumer.run(SHOW_SDK), "13010 13 @/sdk @/sdk/include");
}

#[test]
#[ignore = "slow: runs cargo, and needs a machine with no CUDA"]
fn with_no_usable_sdk_the_build_says_what_was_tried_and_documentation_builds() {
    let mut consumer = Consumer::of("cuda-runtime-sys", "link");
    install_cuda(&consumer, "mixed", 13, 12);
    install_cuda(&consumer, "eleven", 11, 11);
    consumer.set("CONDA_PREFIX", "mixed");
    consumer.set("VIRTUAL_ENV", "eleven");
    let tried = [
        "error: cannot find the CUDA runtime 13 or 12 to link",
        "@/mixed: its headers are of 13, but its library is of 12",
        "CUDA_PATH, CUDA_HOME: not set",
        "pkg-config: ",
        "/usr/local/cuda: no libcudart.so",
        "@/eleven: its major version is 11, not 13 or 12",
    ];
    let main = "let _ = cuda_runtime_sys::linked::cudaFree";
    consumer.assert_build_fails(main, &tried);
    consumer.cargo("doc", main).unwrap();

    // Repairing the SDK must be enough, with no changed variable and no `cargo clean`.
    install_cuda(&consumer, "mixed", 13, 13);
    assert_eq!(consumer.run(SHOW_SDK), "13010 13 @/mixed @/mixed/include");
}

#[test]
#[ignore = "slow: runs cargo"]
fn an_sdk_that_the_user_names_is_never_replaced_by_another() {
    let mut consumer = Consumer::of("cuda-runtime-sys", "link");
    install_cuda(&consumer, "other", 13, 13);
    consumer.set("CONDA_PREFIX", "other");
    consumer.set("CUDA_PATH", "typo");
    consumer.assert_build_fails("", &["@/typo: no libcudart.so"]);
    consumer.set("CUDA_PATH", "");
    consumer.run(SHOW_SDK);
}

#[test]
#[ignore = "slow: runs cargo"]
fn the_static_library_that_was_examined_is_the_one_linked() {
    let mut consumer = Consumer::of("cuda-runtime-sys", "link-static");
    install_cuda(&consumer, "twelve", 12, 12);
    install_cuda(&consumer, "thirteen", 13, 13);
    let current = consumer.path("current");
    symlink("thirteen", &current).unwrap();
    consumer.set("CUDA_PATH", "current");
    // These flags put CUDA 12's folder on the linker's search path, ahead of the chosen SDK's.
    let flags = format!(
        "build.rustflags = ['-L', '{}']",
        consumer.path("twelve/lib64").display()
    );
    consumer.write(".cargo/config.toml", flags);
    consumer.cargo("check", SHOW_SDK).unwrap();

    fs::remove_file(&current).unwrap();
    symlink("twelve", &current).unwrap();
    assert_eq!(
        consumer.run(SHOW_SDK),
        "13010 13 @/thirteen @/thirteen/include"
    );
}

#[test]
#[ignore = "slow: runs cargo, and needs x86-64 with Rust's other targets"]
fn a_cross_build_refuses_a_library_of_the_host_or_of_another_major() {
    let mut consumer = Consumer::of("cuda-runtime-sys", "link");
    install_cuda(&consumer, "sdk", 13, 13);
    consumer.library("import.a", &cuda_source(12));
    consumer.write(
        "sdk/lib/x64/cudart.lib",
        fs::read(consumer.path("import.a")).unwrap(),
    );
    consumer.set("CUDA_PATH", "sdk");
    for (target, expected) in [
        (
            "aarch64-unknown-linux-gnu",
            "libcudart.so.13: it is for x86_64, not aarch64",
        ),
        (
            "x86_64-pc-windows-msvc",
            "its headers are of 13, but its library is not",
        ),
    ] {
        let errors = consumer
            .cargo(&format!("build --target {target}"), "")
            .unwrap_err();
        assert!(errors.contains(expected), "{errors}");
    }
}

#[test]
#[ignore = "slow: runs cargo"]
fn a_static_library_of_another_major_than_its_headers_is_refused() {
    let mut consumer = Consumer::of("cuda-runtime-sys", "link-static");
    install_cuda(&consumer, "sdk", 13, 12);
    consumer.set("CUDA_PATH", "sdk");
    consumer.assert_build_fails(
        "",
        &["@/sdk: its headers are of 13, but its library is not"],
    );
}

#[test]
#[ignore = "slow: runs cargo"]
fn gpu_rt_uses_the_static_runtime_unless_the_driver_is_too_old_for_it() {
    let mut consumer = Consumer::of("gpu-rt", "link-static");
    install_cuda(&consumer, "sdk", 13, 13);
    consumer.library("sdk/lib64/libcudart.so.12", &cuda_source(12));
    consumer.set("CUDA_PATH", "sdk");
    consumer.set("GPU_RT_LIBRARY_PATH", "driver");
    let main = r#"
        let cuda = gpu_rt::backend::get(gpu_rt::BackendKind::Cuda)?;
        let is_own = cuda.library_path() == Some(std::env::current_exe()?);
        let is_shared = std::fs::read_to_string("/proc/self/maps")?.contains("libcudart");
        print!("{:?} {} {is_own} {is_shared}", cuda.library_version(), cuda.device_count()?);
        assert!(cuda.set_device(0).unwrap_err().to_string().contains("no function cudaSetDevice"))"#;
    for (major, expected) in [
        (13, "Some((13, 1)) 5 true false"),
        (12, "Some((12, 1)) 5 false true"),
    ] {
        let driver = format!(
            "int cuDriverGetVersion(int *version) {{ *version = {major}000; return 0; }}
             int cuInit(unsigned flags) {{ return 0; }}
             int cuDeviceGetCount(int *count) {{ *count = 1; return 0; }}"
        );
        consumer.library("driver/libcuda.so.1", &driver);
        assert_eq!(consumer.run(main), expected);
    }
}

#[test]
#[ignore = "slow: runs cargo"]
fn hip_links_with_no_headers_and_calls_the_current_generation() {
    let mut consumer = Consumer::of("hip-runtime-sys", "link");
    let source = "int hipChooseDevice(int *device, void *wanted) { return 1; }
                  int hipChooseDeviceR0600(int *device, void *wanted) { return 100; }";
    consumer.library("rocm/lib/libamdhip64.so.6", source);
    consumer.set("ROCM_PATH", "rocm");
    let main = r#"
        let status = unsafe { hip_runtime_sys::v6::hipChooseDevice(&mut 0, &Default::default()) };
        print!("{status} {} {:?}", env!("SDK_MAJOR"), option_env!("SDK_INCLUDE"))"#;
    assert_eq!(consumer.run(main), "hipErrorNoDevice 6 None");
}

#[test]
#[ignore = "slow: runs cargo"]
fn nccl_links_from_a_wheel_though_cuda_is_elsewhere() {
    let mut consumer = Consumer::of("nccl-sys", "link");
    let wheel = "venv/lib/python3.12/site-packages/nvidia/nccl";
    let source = "int ncclGetVersion(int *version) { *version = 22809; return 0; }";
    consumer.library(&format!("{wheel}/lib/libnccl.so.2"), source);
    consumer.write(&format!("{wheel}/include/nccl.h"), "#define NCCL_MAJOR 2\n");
    consumer.set("VIRTUAL_ENV", "venv");
    consumer.set("CUDA_HOME", "cuda");
    let main = r#"
        let mut version = 0;
        unsafe { nccl_sys::linked::ncclGetVersion(&mut version) }.result()?;
        print!("{version} {} {}", env!("SDK_MAJOR"), env!("SDK_ROOT"))"#;
    assert_eq!(consumer.run(main), format!("22809 2 @/{wheel}"));
}
