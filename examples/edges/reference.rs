//! The stages of `kernels.cu` in plain Rust, to check the device's results against.

struct Picture {
    pixels: Vec<f32>,
    width: usize,
    height: usize,
}

impl Picture {
    /// Returns the pixel nearest to `(x + dx, y + dy)` that is inside the picture.
    fn nearest(&self, (x, y): (usize, usize), dx: isize, dy: isize) -> f32 {
        let x = x.saturating_add_signed(dx).min(self.width - 1);
        let y = y.saturating_add_signed(dy).min(self.height - 1);
        self.pixels[y * self.width + x]
    }

    fn map<T>(&self, value_at: impl Fn((usize, usize)) -> T) -> Vec<T> {
        let places = (0..self.height).flat_map(|y| (0..self.width).map(move |x| (x, y)));
        places.map(value_at).collect()
    }
}

/// Returns each pixel's edge strength, as the kernels `grey`, `blur` and `sobel` compute it.
pub fn edges(colours: &[[u8; 4]], width: usize, height: usize) -> Vec<u8> {
    let brightness = |colour: &[u8; 4]| {
        let [red, green, blue, alpha] = colour.map(f32::from);
        255.0 + (0.299 * red + 0.587 * green + 0.114 * blue - 255.0) * alpha / 255.0
    };
    let grey = Picture {
        pixels: colours.iter().map(brightness).collect(),
        width,
        height,
    };

    let weights = [(-2, 1.0), (-1, 4.0), (0, 6.0), (1, 4.0), (2, 1.0)];
    let pixels = grey.map(|place| {
        let row = |dy| {
            weights
                .iter()
                .map(|&(dx, weight)| weight * grey.nearest(place, dx, dy))
                .sum::<f32>()
        };
        weights
            .iter()
            .map(|&(dy, weight)| weight * row(dy))
            .sum::<f32>()
            / 256.0
    });
    let blurred = Picture {
        pixels,
        width,
        height,
    };

    blurred.map(|place| {
        let (mut across, mut down) = (0.0, 0.0);
        for (i, weight) in [(-1, 1.0), (0, 2.0), (1, 1.0)] {
            across += weight * (blurred.nearest(place, 1, i) - blurred.nearest(place, -1, i));
            down += weight * (blurred.nearest(place, i, 1) - blurred.nearest(place, i, -1));
        }
        (f32::sqrt(across * across + down * down) + 0.5) as u8
    })
}

pub fn histogram(edges: &[u8]) -> [u32; 256] {
    let mut bins = [0; 256];
    for &strength in edges {
        bins[usize::from(strength)] += 1;
    }
    bins
}
