//! Tests the HIP backend against mocks of ROCm releases and failures that no other test can reach.

use std::ffi::c_int;
use std::time::Duration;

use gpu_rt::{BackendKind, Device, ErrorKind, backend};

use crate::fakes::{cases, hip};
use crate::machine::Machine;

cases! {
    a_lasting_lack_of_resources_loses_the_device: Nothing,
    a_growable_buffer_is_unmapped_step_by_step_on_6_4: Nothing,
    a_growable_buffer_is_unmapped_piece_by_piece_on_7_13: Nothing,
    a_growable_buffer_is_unmapped_in_one_call_on_7_14: Nothing,
    exit_does_not_tear_the_runtime_down_under_a_long_wait: Nothing,
    exit_waits_for_the_device_on_6: Nothing,
    exit_skips_the_teardown_under_endless_work_on_6: Nothing,
    the_default_stream_is_made_before_a_pool_on_7: Nothing,
}

/// The source of a mock that can open a device. After a fault, every call returns `fault`.
const DEVICE: &str = "
    int fault;
    int hipGetDevicePropertiesR0600(char *name, int device) { return 0; }
    int hipGetDevice(int *device) { *device = 0; return fault; }
    int hipSetDevice(int device) { return fault; }
    int hipDeviceGetAttribute(int *value, int attribute, int device) { *value = 64; return 0; }
";

/// Calls `check` with a device of a mock HIP of this release. `more` is extra C source for the
/// mock.
fn on_rocm((major, minor): (u32, u32), more: &str, check: impl FnOnce(Device)) {
    let source = hip(major, minor) + DEVICE + more;
    Machine::new()
        .env("GPU_RT_LIBRARY_PATH", "@/lib")
        .library(&format!("lib/libamdhip64.so.{major}"), &source)
        .check(|_| check(Device::open("hip:0").unwrap()));
}

/// Reads one of the mock's variables.
fn variable(name: &str) -> c_int {
    let path = backend::get(BackendKind::Hip).unwrap().library_path();
    // SAFETY: the library is loaded already, and the cases name only an `int` of its own.
    unsafe {
        let library = libloading::Library::new(path.unwrap()).unwrap();
        let address = library.get::<*const c_int>(name.as_bytes()).unwrap();
        address.read_volatile()
    }
}

fn a_lasting_lack_of_resources_loses_the_device() {
    // 701 is `hipErrorLaunchOutOfResources`. The first time it fails one call, and the second time
    // it persists.
    let failing = "int hipStreamCreateWithPriority() {
        static int calls;
        if (++calls == 2) fault = 701;
        return 701;
    }";
    on_rocm((7, 13), failing, |device| {
        let kinds = [(); 2].map(|()| device.stream().unwrap_err().kind());
        assert_eq!(kinds, [ErrorKind::Vendor, ErrorKind::DeviceLost]);
    });
}

/// Grows a buffer twice, to 10 MiB in all, and drops it. Checks that `expected` calls of
/// `hipMemUnmap` unmap it all.
fn count_unmaps(release: (u32, u32), expected: c_int) {
    let mut mapping = "
        int unmaps, unmapped_bytes;
        int hipMemUnmap(void *start, long bytes) { unmaps++; unmapped_bytes += bytes; return 0; }
        int hipMemAddressReserve(long *start) { *start = 1L << 40; return 0; }
        int hipMemGetAllocationGranularity(long *bytes) { *bytes = 4096; return 0; }
        int hipMemGetInfo(long *free) { *free = 1L << 30; return 0; }
        int hipStreamCreateWithPriority(long *stream) { *stream = 8; return 0; }
    "
    .to_owned();
    let idle = "MemCreate MemMap MemRelease MemSetAccess MemAddressFree MemsetAsync DeviceSynchronize \
        StreamSynchronize StreamQuery EventCreateWithFlags EventRecord EventQuery";
    for name in idle.split(' ') {
        mapping += &format!("int hip{name}() {{ return 0; }}");
    }
    on_rocm(release, &mapping, |device| {
        let stream = device.stream().unwrap();
        let mut buffer = device.growable::<u8>(1 << 30).unwrap();
        for len in [4 << 20, 10 << 20] {
            stream.resize(&mut buffer, len).unwrap();
        }
        drop(buffer);
        device.trim().unwrap();
        assert_eq!(
            ["unmaps", "unmapped_bytes"].map(variable),
            [expected, 10 << 20]
        );
    });
}

fn a_growable_buffer_is_unmapped_step_by_step_on_6_4() {
    count_unmaps((6, 4), 2);
}

fn a_growable_buffer_is_unmapped_piece_by_piece_on_7_13() {
    count_unmaps((7, 13), 5);
}

fn a_growable_buffer_is_unmapped_in_one_call_on_7_14() {
    count_unmaps((7, 14), 1);
}

fn exit_does_not_tear_the_runtime_down_under_a_long_wait() {
    let endless = "
        #include <stdlib.h>
        #include <unistd.h>
        volatile int is_waiting;
        int hipDeviceSynchronize(void) { for (is_waiting = 1;;) pause(); }
        __attribute__((destructor)) static void tear_down(void) { if (is_waiting) abort(); }
    ";
    on_rocm((7, 2), endless, |_| {
        let waiter = std::thread::spawn(|| backend::get(BackendKind::Hip)?.synchronize_device());
        while variable("is_waiting") == 0 {
            assert!(!waiter.is_finished());
            std::thread::sleep(Duration::from_millis(1));
        }
    });
}

/// Exits on a runtime whose teardown aborts unless a wait for the device has ended.
fn exit_with_work_of(microseconds: u32) {
    let busy = format!(
        "#include <stdlib.h>
        #include <unistd.h>
        static volatile int is_idle;
        int hipDeviceSynchronize(void) {{ usleep({microseconds}); is_idle = 1; return 0; }}
        __attribute__((destructor)) static void tear_down(void) {{ if (!is_idle) abort(); }}"
    );
    on_rocm((6, 3), &busy, drop);
}

fn exit_waits_for_the_device_on_6() {
    exit_with_work_of(100_000);
}

fn exit_skips_the_teardown_under_endless_work_on_6() {
    exit_with_work_of(u32::MAX);
}

fn the_default_stream_is_made_before_a_pool_on_7() {
    let pools = "int has_default_stream;
        int hipStreamQuery(void *stream) { has_default_stream |= stream == (void *)1; return 0; }
        int hipDeviceGetDefaultMemPool() { return 0; }";
    on_rocm((7, 2), pools, |device| {
        assert_eq!(variable("has_default_stream"), 0);
        device.default_memory_pool().unwrap();
        assert_eq!(variable("has_default_stream"), 1);
    });
}
