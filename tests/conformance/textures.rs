//! Tests creating textures and surfaces, using them in kernels, and their ordering.

use bytemuck::Pod;
use gpu_rt::{
    Access, Addressing, ArrayShape, BackendKind, ChannelKind, Feature, Filter, Launch, Module,
    Resource, Result, Sampling, Surface, Texture, UntypedArgument,
};

use crate::harness::{Outcome, cases, skip};
use crate::support::{Fixture, assert_invalid, assert_lost, assert_mismatch, random};

cases! {
    flat_buffers_are_fetched_by_index,
    integers_are_read_exactly,
    surfaces_read_and_write_every_shape,
    descriptors_read_back,
    what_a_vendor_would_change_or_refuse_is_refused,
    mipmaps_need_normalized_coordinates,
    handles_are_checked_against_the_signature,
    a_graph_keeps_its_textures_and_surfaces,
    ; alone:
    they_keep_their_storage_alive_and_ordered,
    a_surfaces_edge_gives_zero_clamps_or_traps,
}

fn module(f: &Fixture) -> std::result::Result<Module, Box<dyn std::error::Error>> {
    f.need(Feature::Textures)?;
    Ok(f.device.compile(include_str!("textures.cu"))?)
}

/// Runs `len` threads of a kernel that each read one value from `texture`, and returns the values.
fn read<T: Pod>(
    f: &Fixture,
    module: &Module,
    name: &str,
    texture: &Texture,
    len: u32,
) -> Result<Vec<T>> {
    let (shape, mut values) = (Launch::new(1, len), f.stream.zeroed(len as usize)?);
    // SAFETY: the cases pass a kernel that suits the texture and writes one value for each thread.
    unsafe { f.run::<(Texture, *mut T)>(module, name, shape, (texture, &mut values))? };
    f.stream.download(&values)
}

fn flat_buffers_are_fetched_by_index(f: &Fixture) -> Outcome {
    let (module, values) = (module(f)?, random::<[i16; 2]>(128 + 37, 1));
    let (_odd_neighbour, buffer) = (f.stream.zeroed::<u8>(1)?, f.stream.upload(&values)?);
    let texture = buffer.slice(128..)?.texture(Sampling::new())?;
    let fetched = read::<[i16; 2]>(f, &module, "fetch", &texture, 38)?;
    assert_eq!(fetched, [&values[128..], &[[0, 0]]].concat());

    let texture = f
        .stream
        .upload(&[-128_i8, -127, 0, 127])?
        .view()
        .texture(Sampling::new().normalized_reads())?;
    let fetched = read::<f32>(f, &module, "fetch_normalized", &texture, 4)?;
    assert_eq!(fetched, [-1.0, -1.0, 0.0, 1.0]);
    Ok(())
}

fn integers_are_read_exactly(f: &Fixture) -> Outcome {
    let (module, mut array) = (module(f)?, f.stream.zeroed_array((2, 1))?);
    f.stream.copy(&[u32::MAX - 1, 7], &mut array)?;
    for (addressing, expected) in [
        (Addressing::Clamp, [u32::MAX - 1, u32::MAX - 1, 7, 7]),
        (Addressing::Border, [0, u32::MAX - 1, 7, 0]),
    ] {
        let texture = array.texture(Sampling::new().addressing(addressing))?;
        assert_eq!(read::<u32>(f, &module, "look_up", &texture, 4)?, expected);
    }
    Ok(())
}

fn surfaces_read_and_write_every_shape(f: &Fixture) -> Outcome {
    let (module, line, plane) = (module(f)?, ArrayShape::from(37), ArrayShape::from((37, 11)));
    for (shape, name, level) in [
        (line, "step_1", 0),
        (plane, "step_2", 0),
        ((37, 11, 5).into(), "step_3", 0),
        (line.layers(3), "step_1_layered", 0),
        (plane.layers(3), "step_2_layered", 0),
        (plane.levels(3), "step_2", 1),
    ] {
        if shape.layer_count().is_some() && !f.device.supports(Feature::LayeredSurfaces)
            || level > 0 && !f.device.supports(Feature::Mipmaps)
        {
            continue;
        }
        let (mut array, extent) = (f.stream.zeroed_array(shape)?, shape.extent_of_level(level));
        let [width, height, depth] =
            [extent.width(), extent.height(), extent.depth()].map(|side| side as u32);
        let values: Vec<u32> = random((width * height * depth) as usize, 1);
        f.stream.copy(&values, array.level_mut(level)?)?;
        let grid = Launch::new((height, depth), width);
        // SAFETY: the kernel suits the surface, and there is one thread for each element.
        unsafe { f.run::<(Surface,)>(&module, name, grid, (&array.surface(level)?,))? };
        let expected = (0..)
            .zip(values)
            .map(|(index, value)| value.wrapping_mul(3).wrapping_add(index));
        assert!(
            f.stream
                .download(array.level(level)?)?
                .into_iter()
                .eq(expected),
            "{shape:?}"
        );
    }
    Ok(())
}

fn descriptors_read_back(f: &Fixture) -> Outcome {
    f.need(Feature::Textures)?;
    let mut shape = ArrayShape::from((5, 3));
    if f.device.supports(Feature::LayeredSurfaces) {
        shape = shape.layers(2);
    }
    let sampling = Sampling::new()
        .level_bias(0.5)
        .filter(Filter::Linear)
        .addressing(Addressing::Mirror)
        .normalized_coordinates()
        .normalized_reads();
    let array = f.stream.zeroed_array::<[i16; 2]>(shape)?;
    let (texture, surface, format) = (array.texture(sampling)?, array.surface(0)?, array.format());
    assert_eq!(
        (format.kind, format.bits, format.channels),
        (ChannelKind::Signed, 16, 2)
    );
    assert_eq!(
        (texture.resource(), texture.sampling(), texture.format()),
        (Resource::Array(shape), sampling, format)
    );
    assert_eq!(
        (surface.resource(), surface.format()),
        (Resource::Level(shape, 0), format)
    );

    let (pitched, flat) = (
        f.stream.zeroed_pitched::<f32>((5, 3))?,
        f.stream.zeroed::<u8>(9)?,
    );
    let expected = Resource::Pitched {
        address: pitched.view().address(),
        extent: (5, 3).into(),
        pitch: 64,
    };
    assert_eq!(pitched.texture(Sampling::new())?.resource(), expected);
    assert_eq!(
        flat.view().texture(Sampling::new())?.resource(),
        Resource::Linear {
            address: flat.address(),
            len: 9
        }
    );
    Ok(())
}

fn what_a_vendor_would_change_or_refuse_is_refused(f: &Fixture) -> Outcome {
    f.need(Feature::Textures)?;
    let (plain, words, flat) = (
        Sampling::new(),
        f.stream.zeroed_array::<u32>((4, 4))?,
        f.stream.zeroed::<f32>(4)?,
    );
    for (result, part) in [
        (words.texture(plain.normalized_reads()), "8- or 16-bit"),
        (
            words.texture(plain.filter(Filter::Linear)),
            "Filter::Linear",
        ),
        (words.texture(plain.border([1.0; 4])), "border"),
        (
            words.texture(plain.addressing(Addressing::Wrap)),
            "normalized_coordinates",
        ),
        (words.texture(plain.level_bias(f32::NAN)), "finite"),
        (
            flat.view().texture(plain.filter(Filter::Linear)),
            "by index",
        ),
        (flat.slice(1..)?.texture(plain), "multiple of"),
        (flat.slice(..0)?.texture(plain), "no elements"),
        (
            f.stream.zeroed_array::<f32>((4, 0))?.texture(plain),
            "no elements",
        ),
        (
            f.stream.zeroed_pitched::<f32>((4, 0))?.texture(plain),
            "no elements",
        ),
        (
            f.stream.zeroed_pitched::<f32>((4, 4, 2))?.texture(plain),
            "not 2D",
        ),
        (
            f.stream.zeroed_pitched::<u8>((1 << 20, 1))?.texture(plain),
            "MaxTexture2DWidth",
        ),
    ] {
        assert_invalid(result, &[part]);
    }
    assert_invalid(words.surface(1), &["no level 1"]);
    assert_invalid(
        f.stream.zeroed_array::<f32>(0)?.surface(0),
        &["no elements"],
    );
    Ok(())
}

fn mipmaps_need_normalized_coordinates(f: &Fixture) -> Outcome {
    f.need(Feature::Mipmaps)?;
    assert_invalid(
        f.stream
            .zeroed_array::<f32>(ArrayShape::from(4).levels(2))?
            .texture(Sampling::new()),
        &["mipmap"],
    );
    Ok(())
}

fn handles_are_checked_against_the_signature(f: &Fixture) -> Outcome {
    let (module, mut array) = (module(f)?, f.stream.zeroed_array((1, 1))?);
    assert_mismatch(
        module.kernel::<(Texture, Texture)>("look_up"),
        &["parameter 2 cannot be Texture"],
    );
    assert_mismatch(module.kernel::<(*const f32,)>("step_1"), &[]);

    f.stream.fill(&mut array, 2_u32)?;
    let (texture, surface, values) = (
        array.texture(Sampling::new())?,
        array.surface(0)?,
        f.stream.zeroed::<u32>(1)?,
    );
    let (one, step, look_up) = (
        Launch::new(1, 1),
        module.untyped_kernel("step_2")?,
        module.untyped_kernel("look_up")?,
    );
    // SAFETY: the kernels suit the array, and touch one element.
    unsafe {
        assert_mismatch(
            f.stream
                .launch_untyped(&look_up, one, &[(&texture).into(), (&texture).into()], &[]),
            &[],
        );
        f.stream
            .launch_untyped(&step, one, &[(&surface).into()], &[])?;
        f.stream.launch_untyped(
            &look_up,
            one,
            &[(&texture).into(), UntypedArgument::buffer(&values)],
            &[],
        )?;
    }
    assert_eq!(f.stream.download(&values)?, [6]);
    Ok(())
}

fn a_graph_keeps_its_textures_and_surfaces(f: &Fixture) -> Outcome {
    let module = module(f)?;
    let (step, by_table) = (
        module.untyped_kernel("step_2")?,
        module.kernel::<(*const u64, *mut u32)>("look_up_by_table")?,
    );
    let (mut array, mut values) = (f.stream.zeroed_array((1, 1))?, f.stream.zeroed(1)?);
    f.stream.fill(&mut array, 1_u32)?;
    let graph = f.stream.capture(|s| {
        let texture = array.texture(Sampling::new())?;
        let (table, surface) = (s.upload(&[texture.handle()])?, array.surface(0)?);
        // SAFETY: the kernels suit the array and touch one element, and both objects are declared.
        unsafe {
            s.launch_untyped(
                &step,
                Launch::new(1, 1),
                &[UntypedArgument::bytes(&surface.handle().to_ne_bytes())],
                &[Access::surface(&surface)],
            )?;
            s.launch_declaring(
                &by_table,
                Launch::new(1, 1),
                (&table, &mut values),
                &[Access::texture(&texture)],
            )
        }
    })?;
    drop(array);
    for expected in [3, 9] {
        f.device.trim()?;
        let other = f.stream.zeroed_array::<u32>((1, 1))?;
        let _would_take_their_handles = (other.texture(Sampling::new())?, other.surface(0)?);
        f.stream.replay(&graph)?;
        assert_eq!(f.stream.download(&values)?, [expected]);
    }
    Ok(())
}

fn they_keep_their_storage_alive_and_ordered(f: &Fixture) -> Outcome {
    let module = module(f)?;
    let (step, look_up) = (
        module.kernel::<(Surface,)>("step_2")?,
        module.kernel::<(Texture, *mut u32)>("look_up")?,
    );
    let [writer, reader, last] = [(); 3].map(|()| f.device.stream().unwrap());
    let (mut array, mut values) = (f.stream.zeroed_array((2, 1))?, f.stream.zeroed(3)?);
    let (texture, surface, source) = (
        array.texture(Sampling::new())?,
        array.surface(0)?,
        f.stream.upload(&[5_u32, 6])?,
    );

    let before_copy = f.gate(&f.stream)?;
    let before_write = f.gate_behind(&before_copy, &writer)?;
    let before_read = f.gate_behind(&before_copy, &reader)?;
    f.stream.copy(&source, &mut array)?;
    drop(array);
    // SAFETY: the kernels suit the array, and there is a thread for each element.
    unsafe {
        writer.launch(&step, Launch::new(1, 2), (&surface,))?;
        reader.launch(&look_up, Launch::new(1, 3), (&texture, &mut values))?;
        last.launch(&step, Launch::new(1, 2), (&surface,))?;
    }
    drop((texture, surface));
    // Open the last gate first, so that any work that is wrongly unordered overtakes.
    before_read.open();
    before_write.open();
    before_copy.open();
    assert_eq!(last.download(&values)?, [15, 15, 19]);
    Ok(())
}

fn a_surfaces_edge_gives_zero_clamps_or_traps(f: &Fixture) -> Outcome {
    if f.is(BackendKind::Hip) {
        return skip("HIP's surfaces have no boundary modes");
    }
    let source = "__global__ void edges(cudaSurfaceObject_t s, int *out) {
            out[0] = surf2Dread<int>(s, 8, 0, cudaBoundaryModeZero);
            out[1] = surf2Dread<int>(s, 400, 9, cudaBoundaryModeClamp);
            out[2] = surf2Dread<int>(s, -4, 1, cudaBoundaryModeClamp);
            surf2Dwrite(7, s, 0, 2, cudaBoundaryModeZero);
        }
        __global__ void past(cudaSurfaceObject_t s) { surf2Dwrite(7, s, 8, 0); }";
    let (module, mut array, mut out) = (
        f.device.compile(source)?,
        f.stream.zeroed_array((2, 2))?,
        f.stream.zeroed(3)?,
    );
    f.stream.copy(&[1, 2, 3, 4], &mut array)?;
    let (surface, one) = (array.surface(0)?, Launch::new(1, 1));
    // SAFETY: the kernel writes three elements, and a surface checks its bounds.
    unsafe { f.run::<(Surface, *mut i32)>(&module, "edges", one, (&surface, &mut out))? };
    assert_eq!(
        (f.stream.download(&out)?, f.stream.download(&array)?),
        (vec![0, 4, 3], vec![1, 2, 3, 4])
    );
    // SAFETY: a surface checks its bounds.
    unsafe { f.run::<(Surface,)>(&module, "past", one, (&surface,))? };
    assert_lost(f.stream.synchronize(), &[]);
    Ok(())
}
