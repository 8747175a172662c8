//! A picture of power over time and frequency, whose size is bounded however long the sound is.

use std::path::Path;

use gpu_rt_examples::pictures::{self, Picture};

pub const HEIGHT: usize = 512;
/// The least width. A long sound's picture is up to twice as wide.
const WIDTH: usize = 1024;
/// The colours are spread evenly over this many decibels, up to the strongest pixel.
const RANGE: f32 = 80.0;
const COLOURS: [[f32; 3]; 5] = [
    [0.0, 0.0, 0.0],
    [40.0, 15.0, 100.0],
    [170.0, 45.0, 110.0],
    [250.0, 140.0, 30.0],
    [255.0, 255.0, 210.0],
];

pub struct Spectrogram {
    /// Each column has the greatest power in its frames, from the lowest frequency up.
    columns: Vec<Vec<f32>>,
    frames: usize,
    frames_per_column: usize,
}

impl Spectrogram {
    pub fn new() -> Self {
        Self {
            columns: Vec::new(),
            frames: 0,
            frames_per_column: 1,
        }
    }

    /// Adds a frame at the right.
    pub fn push(&mut self, frame: &[f32]) {
        // The length of a stream is unknown until it ends, so the picture is halved when it is full.
        if self.frames == 2 * WIDTH * self.frames_per_column {
            let pairs = self.columns.chunks(2);
            self.columns = pairs.map(|pair| greater(&pair[0], &pair[1])).collect();
            self.frames_per_column *= 2;
        }
        match self.columns.get_mut(self.frames / self.frames_per_column) {
            Some(column) => *column = greater(column, frame),
            None => self.columns.push(frame.to_vec()),
        }
        self.frames += 1;
    }

    /// Writes a PNG file. There must be at least one frame.
    pub fn write(&self, path: &Path) -> Result<(), String> {
        let powers = self.columns.iter().flatten().copied();
        let strongest = powers.fold(f32::MIN_POSITIVE, f32::max);
        let paint = |column: &Vec<f32>| column.iter().map(|p| colour(p / strongest)).collect();
        let columns: Vec<Vec<_>> = self.columns.iter().map(paint).collect();
        let width = columns.len().max(WIDTH);
        let picture = Picture::from_fn(width as u32, HEIGHT as u32, |x, y| {
            let column = &columns[x as usize * columns.len() / width];
            column[(HEIGHT - 1 - y as usize) * column.len() / HEIGHT]
        });
        let (pixels, colours) = (picture.pixels.as_flattened(), png::ColorType::Rgba);
        pictures::write(path, pixels, picture.width, picture.height, colours)
    }
}

fn greater(a: &[f32], b: &[f32]) -> Vec<f32> {
    a.iter().zip(b).map(|(a, b)| a.max(*b)).collect()
}

/// Returns the colour of a power between 0 and 1.
fn colour(power: f32) -> [u8; 4] {
    let steps = COLOURS.len() - 1;
    let place = (1.0 + 10.0 * power.log10() / RANGE).max(0.0) * steps as f32;
    let step = (place as usize).min(steps - 1);
    let (from, to, share) = (COLOURS[step], COLOURS[step + 1], place - step as f32);
    let mix = |part: usize| (from[part] + (to[part] - from[part]) * share) as u8;
    [mix(0), mix(1), mix(2), 255]
}
