//! Tests arrays, the opaque memory behind textures and surfaces: their shapes, levels and copies.

use gpu_rt::{ArrayShape, Feature};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_invalid, random};

cases! {
    every_shape_starts_as_zeros_and_holds_its_levels,
    bad_shapes_are_refused,
    texels_copy_to_and_from_any_address,
    layers_of_lines_copy_to_and_from_a_volume,
    a_copy_between_arrays_of_two_shapes_is_captured,
}

fn every_shape_starts_as_zeros_and_holds_its_levels(f: &Fixture) -> Outcome {
    f.need(Feature::Textures)?;
    let (line, plane, volume) = (
        ArrayShape::from(37),
        ArrayShape::from((37, 11)),
        ArrayShape::from((37, 11, 5)),
    );
    for (shape, levels) in [1, 6].into_iter().flat_map(|levels| {
        [line, plane, volume, line.layers(3), plane.layers(3)].map(|shape| (shape, levels))
    }) {
        if levels > 1 {
            f.need(Feature::Mipmaps)?;
        }
        let mut array = f.stream.zeroed_array::<[u8; 4]>(shape.levels(levels))?;
        assert_eq!(
            (array.shape(), array.extent()),
            (shape.levels(levels), shape.extent())
        );
        let values = |level| {
            let extent = shape.extent_of_level(level);
            random(
                extent.width() * extent.height() * extent.depth(),
                level as u64,
            )
        };
        for level in 0..levels {
            assert_eq!(
                f.stream.download(array.level(level)?)?,
                vec![[0; 4]; values(level).len()]
            );
            f.stream.copy(&values(level), array.level_mut(level)?)?;
        }
        for level in 0..levels {
            assert!(
                f.stream.download(array.level(level)?)? == values(level),
                "level {level} of {shape:?}"
            );
        }
        f.stream.copy(&[[1; 4], [2; 4]], array.window_mut(35, 2)?)?;
        assert_eq!(
            f.stream.download(array.window(34, 3)?)?,
            [values(0)[34], [1; 4], [2; 4]]
        );
        assert_invalid(array.level(levels), &["no level"]);
    }
    assert_eq!(
        [volume, plane.layers(5)].map(|shape| shape.extent_of_level(2)),
        [(9, 2, 1).into(), (9, 2, 5).into()]
    );
    Ok(())
}

fn bad_shapes_are_refused(f: &Fixture) -> Outcome {
    f.need(Feature::Textures)?;
    for (shape, part) in [
        (ArrayShape::from(1 << 30), "MaxTexture1DWidth"),
        (ArrayShape::from((1, usize::MAX)), "MaxTexture2DHeight"),
        (ArrayShape::from((1, 1, 1 << 20)), "MaxTexture3DDepth"),
        (ArrayShape::from((2, 2, 2)).layers(2), "layers"),
        (ArrayShape::from((7, 3)).levels(4), "1 to 3 levels"),
        (ArrayShape::from(4).levels(0), "not 0"),
        (ArrayShape::from(4).layers(usize::MAX), "overflows"),
    ] {
        assert_invalid(f.stream.zeroed_array::<f32>(shape), &[part]);
    }
    assert!(
        f.stream
            .zeroed_array::<u8>(ArrayShape::from(4).layers(100_000))
            .is_err()
    );
    // On NVIDIA's GPUs this is too wide for a surface.
    assert_eq!(
        f.stream.download(
            f.stream
                .zeroed_array::<u8>(
                    f.device.attribute(gpu_rt::Attribute::MaxTexture1DWidth)? as usize
                )?
                .window(7, 2)?
        )?,
        [0, 0]
    );
    Ok(())
}

fn texels_copy_to_and_from_any_address(f: &Fixture) -> Outcome {
    f.need(Feature::Textures)?;
    let (values, mut array) = (
        random::<u8>(25, 1),
        f.stream.zeroed_array::<[u8; 4]>((3, 2))?,
    );
    let (from, mut to) = (f.stream.upload(&values)?, f.stream.zeroed::<u8>(27)?);
    f.stream
        .copy(from.slice(1..)?.cast::<[u8; 4]>()?, &mut array)?;
    f.stream
        .copy(&array, to.slice_mut(3..)?.cast_mut::<[u8; 4]>()?)?;
    assert_eq!(f.stream.download(&to)?, [&[0; 3], &values[1..]].concat());
    Ok(())
}

fn layers_of_lines_copy_to_and_from_a_volume(f: &Fixture) -> Outcome {
    f.need(Feature::Textures)?;
    let (values, lines) = (random::<u32>(15, 1), ArrayShape::from(3).layers(5));
    let (mut first, mut last) = (f.stream.zeroed_array(lines)?, f.stream.zeroed_array(lines)?);
    let mut volume = f.stream.zeroed_array::<u32>((3, 7, 5))?;
    f.stream.copy(&values, &mut first)?;
    f.stream
        .copy(&first, volume.window_mut((0, 2, 0), (3, 1, 5))?)?;
    let row = volume.window((0, 2, 0), (3, 1, 5))?;
    f.stream.copy(row, &mut last)?;
    assert_eq!(
        [&f.stream.download(row)?, &f.stream.download(&last)?],
        [&values; 2]
    );
    Ok(())
}

fn a_copy_between_arrays_of_two_shapes_is_captured(f: &Fixture) -> Outcome {
    f.need(Feature::Textures)?;
    let mut small = f.stream.zeroed_array::<u32>((2, 2))?;
    let mut large = f.stream.zeroed_array::<u32>((3, 2))?;
    let graph = (f.stream).capture(|s| s.copy(&small, large.window_mut((1, 0), (2, 2))?))?;
    for [a, b, c, d] in [[1, 2, 3, 4], [5, 6, 7, 8]] {
        f.stream.copy(&[a, b, c, d], &mut small)?;
        f.device.trim()?;
        f.stream.replay(&graph)?;
        assert_eq!(f.stream.download(&large)?, [0, a, b, 0, c, d]);
    }
    Ok(())
}
