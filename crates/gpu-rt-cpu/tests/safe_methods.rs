//! Any program can call the backend's safe methods, with values that `gpu-rt` would have refused.

use gpu_rt_hal::{ArrayShape, ChannelKind, ErrorKind, Format};

#[test]
fn wrong_ordinals_and_sizes_are_errors() {
    let cpu = gpu_rt_cpu::load().unwrap();
    assert_eq!(
        cpu.select_device(99).unwrap_err().kind(),
        ErrorKind::NoDevice
    );
    assert!(cpu.identify(99).is_err() && cpu.binding_of(99).is_err());
    assert!(cpu.current_pool(99).is_err() && !cpu.is_checked(99));

    let (format, row) = (Format::new(ChannelKind::Float, 32, 1), ArrayShape::from(8));
    let wraps = (usize::MAX / 4 + 2).into();
    for shape in [wraps, 0.into(), row.levels(0), row.levels(usize::MAX)] {
        let error = cpu.create_array(shape, format, false).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{shape:?}");
    }
}
