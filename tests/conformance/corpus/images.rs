//! Checks the image-processing kernels of `images.cu`.

use gpu_rt::Launch;

use super::Kernels;
use crate::harness::{Outcome, cases};
use crate::support::{Fixture, random};

cases! {
    blocks_merge_their_histograms,
    threads_outside_the_image_leave_before_the_barriers,
    channels_blend_four_to_a_word,
}

const SOURCE: &str = include_str!("images.cu");

fn blocks_merge_their_histograms(f: &Fixture) -> Outcome {
    const N: usize = 131 * 77;
    let (k, s) = (Kernels::compile(f, SOURCE)?, &f.stream);
    let (pixels, mut histogram) = (random::<[u8; 4]>(N, 1), s.zeroed(256)?);
    let (shape, arguments) = (Launch::new(6, 96), (&s.upload(&pixels)?, &mut histogram, N));
    // SAFETY: there are N pixels, and a bin for each byte.
    unsafe { k.run::<(*const [u8; 4], *mut u32, usize)>("luma_histogram", shape, arguments)? };
    let mut expected = [0; 256];
    for pixel in pixels {
        let [red, green, blue, _] = pixel.map(usize::from);
        expected[(54 * red + 183 * green + 19 * blue + 128) / 256] += 1;
    }
    assert_eq!(s.download(&histogram)?, expected);
    Ok(())
}

fn threads_outside_the_image_leave_before_the_barriers(f: &Fixture) -> Outcome {
    const WIDTH: usize = 53;
    const HEIGHT: usize = 29;
    const PITCH: usize = 64;
    let (k, s) = (Kernels::compile(f, SOURCE)?, &f.stream);
    let mut pixels = random::<u8>(PITCH * HEIGHT, 1);
    let (shape, mut image) = (Launch::new((4, 3), (16, 12)), s.upload(&pixels)?);
    let arguments = (&mut image, WIDTH as i32, HEIGHT as i32, PITCH);
    // SAFETY: the image has that shape, and blocks have the shape of the kernel's cell.
    unsafe { k.run::<(*mut u8, i32, i32, usize)>("pixelate", shape, arguments)? };
    for band in pixels.chunks_mut(12 * PITCH) {
        for left in (0..WIDTH).step_by(16) {
            let rows = band.chunks_mut(PITCH);
            let cell: Vec<&mut u8> = rows
                .flat_map(|row| &mut row[left..WIDTH.min(left + 16)])
                .collect();
            let total: usize = cell.iter().map(|pixel| usize::from(**pixel)).sum();
            let mean = (total + cell.len() / 2) / cell.len();
            cell.into_iter().for_each(|pixel| *pixel = mean as u8);
        }
    }
    assert_eq!(s.download(&image)?, pixels);
    Ok(())
}

fn channels_blend_four_to_a_word(f: &Fixture) -> Outcome {
    const N: usize = 1001;
    const GLOW: [u8; 4] = [10, 90, 170, 0];
    type Signature = (*const [u8; 4], *const [u8; 4], u32, *mut [u8; 4], i32);
    let (k, s) = (Kernels::compile(f, SOURCE)?, &f.stream);
    let ([a, b], mut out) = ([1, 2].map(|seed| random::<[u8; 4]>(N, seed)), s.zeroed(N)?);
    let arguments = (
        &s.upload(&a)?,
        &s.upload(&b)?,
        u32::from_le_bytes(GLOW),
        &mut out,
        N as i32,
    );
    // SAFETY: each image has N pixels.
    unsafe { k.run::<Signature>("blend_to_bgra", Launch::over(N), arguments)? };
    let expected = a.iter().zip(&b).map(|(a, b)| {
        [2, 1, 0, 3].map(|channel| {
            let mean = (u16::from(a[channel]) + u16::from(b[channel])).div_ceil(2);
            (mean as u8).saturating_add(GLOW[channel])
        })
    });
    assert_eq!(s.download(&out)?, expected.collect::<Vec<_>>());
    Ok(())
}
