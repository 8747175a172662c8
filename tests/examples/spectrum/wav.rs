//! Writes WAV files byte by byte, so that a test can give them any header.

#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub is_float: bool,
    pub bits: u16,
    pub channels: u16,
    pub rate: u32,
    /// The channel mask, which only `WAVE_FORMAT_EXTENSIBLE` has.
    pub mask: Option<u32>,
}

pub const MONO: Format = Format {
    is_float: false,
    bits: 16,
    channels: 1,
    rate: 8000,
    mask: None,
};

pub const FLOAT: Format = Format {
    is_float: true,
    bits: 32,
    ..MONO
};

impl Format {
    /// Returns the `fmt ` chunk.
    pub fn chunk(&self) -> Vec<u8> {
        const GUID_END: &[u8] = b"\0\0\0\0\x10\0\x80\0\0\xaa\0\x38\x9b\x71";
        let tag: u16 = if self.is_float { 3 } else { 1 };
        let block = self.channels * self.bits / 8;
        let mut body = self.mask.map_or(tag, |_| 0xfffe).to_le_bytes().to_vec();
        body.extend(self.channels.to_le_bytes());
        body.extend(self.rate.to_le_bytes());
        body.extend(self.rate.wrapping_mul(block.into()).to_le_bytes());
        body.extend([block, self.bits].map(u16::to_le_bytes).as_flattened());
        if let Some(mask) = self.mask {
            body.extend([22, self.bits].map(u16::to_le_bytes).as_flattened());
            body.extend([&mask.to_le_bytes()[..], &tag.to_le_bytes(), GUID_END].concat());
        }
        chunk(b"fmt ", &body)
    }

    /// Encodes `len` samples of each channel. `signal` gets the time in seconds and the channel.
    pub fn samples(&self, len: usize, mut signal: impl FnMut(f64, u16) -> f64) -> Vec<u8> {
        let (mut bytes, mut random) = (Vec::new(), fastrand::Rng::with_seed(1));
        let full_scale = 2_f64.powi(i32::from(self.bits) - 1);
        for time in (0..len).map(|index| index as f64 / f64::from(self.rate)) {
            for value in (0..self.channels).map(|channel| signal(time, channel)) {
                // Without dither, rounding would add tones of its own.
                let whole = (value * full_scale + random.f64() - random.f64()).round() as i32;
                match (self.is_float, self.bits) {
                    (true, 32) => bytes.extend((value as f32).to_le_bytes()),
                    (true, _) => bytes.extend(value.to_le_bytes()),
                    (_, 8) => bytes.push((whole + 128) as u8),
                    (_, bits) => bytes.extend(&whole.to_le_bytes()[..usize::from(bits / 8)]),
                }
            }
        }
        bytes
    }

    /// Returns a whole file of [`samples`](Self::samples).
    pub fn file(&self, len: usize, signal: impl FnMut(f64, u16) -> f64) -> Vec<u8> {
        riff(&[self.chunk(), chunk(b"data", &self.samples(len, signal))])
    }

    /// Returns a header that guesses at its lengths, as one that is written to a pipe must.
    pub fn streamed_header(&self, data_len: u32) -> Vec<u8> {
        let riff_len = data_len.saturating_add(self.chunk().len() as u32 + 12);
        let [riff_len, data_len] = [riff_len, data_len].map(u32::to_le_bytes);
        [
            &b"RIFF"[..],
            &riff_len,
            b"WAVE",
            &self.chunk(),
            b"data",
            &data_len,
        ]
        .concat()
    }
}

pub fn chunk(name: &[u8; 4], body: &[u8]) -> Vec<u8> {
    let padding = &[0][..body.len() % 2];
    [name, &(body.len() as u32).to_le_bytes(), body, padding].concat()
}

pub fn riff(chunks: &[Vec<u8>]) -> Vec<u8> {
    chunk(b"RIFF", &[b"WAVE", &chunks.concat()[..]].concat())
}
