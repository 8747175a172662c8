//! Reads PNG and JPEG files, and writes PNG files.
//!
//! The codecs are called directly, because the `image` crate takes long to build.

use std::error::Error;
use std::fs::File;
use std::io::Cursor;
use std::path::Path;

use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

/// The most pixels that a picture may have, so that a damaged header cannot exhaust memory.
const MAX_PIXELS: u64 = 1 << 29;

/// A picture with 8 bits each of red, green, blue and alpha.
#[derive(Debug)]
pub struct Picture {
    /// The number of columns.
    pub width: u32,
    /// The number of rows.
    pub height: u32,
    /// The pixels, row by row from the top.
    pub pixels: Vec<[u8; 4]>,
}

impl Picture {
    /// Creates a picture by calling `pixel` with each column and row.
    pub fn from_fn(width: u32, height: u32, pixel: impl Fn(u32, u32) -> [u8; 4]) -> Self {
        let places = (0..height).flat_map(|y| (0..width).map(move |x| (x, y)));
        let pixels = places.map(|(x, y)| pixel(x, y)).collect();
        Self {
            width,
            height,
            pixels,
        }
    }

    /// Returns the pixel in column `x` of row `y`, or `None` if that is outside the picture.
    pub fn get(&self, x: u32, y: u32) -> Option<[u8; 4]> {
        (x < self.width && y < self.height).then(|| self.pixels[(y * self.width + x) as usize])
    }
}

/// Reads the input, if there is one, and makes sure that `out` would not replace it.
pub fn read_input(input: Option<&Path>, out: &Path) -> Result<Option<Picture>, String> {
    check_out(input, out)?;
    input.map(read).transpose()
}

/// Fails if writing to `out` would replace the input.
pub fn check_out(input: Option<&Path>, out: &Path) -> Result<(), String> {
    if let (Some(input), Ok(out)) = (input, out.canonicalize())
        && input.canonicalize().is_ok_and(|input| input == out)
    {
        return Err(format!(
            "{} is the input; name another file with --out",
            out.display()
        ));
    }
    Ok(())
}

/// Reads a picture and turns it upright. The file's contents decide its format, not its name.
pub fn read(path: &Path) -> Result<Picture, String> {
    let decode = || match std::fs::read(path)? {
        bytes if bytes.starts_with(b"\x89PNG\r\n\x1a\n") => decode_png(&bytes),
        bytes if bytes.starts_with(b"\xff\xd8\xff") => decode_jpeg(&bytes),
        _ => Err("it is not a PNG or JPEG image".into()),
    };
    decode().map_err(|cause| format!("cannot read {}: {cause}", path.display()))
}

fn decode_png(bytes: &[u8]) -> Result<Picture, Box<dyn Error>> {
    let limits = png::Limits { bytes: usize::MAX };
    let mut decoder = png::Decoder::new_with_limits(Cursor::new(bytes), limits);
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let size = check_size(decoder.read_header_info()?.size())?;
    let mut reader = decoder.read_info()?;
    let mut samples = vec![0; reader.output_buffer_size().ok_or("it is too large")?];
    let channels = reader.next_frame(&mut samples)?.color_type.samples();
    Ok(upright(
        &samples,
        channels,
        size,
        reader.info().exif_metadata.as_deref(),
    ))
}

fn decode_jpeg(bytes: &[u8]) -> Result<Picture, Box<dyn Error>> {
    if !is_whole_jpeg(bytes) {
        return Err("the JPEG image is cut short".into());
    }
    let options = DecoderOptions::default()
        .set_strict_mode(false)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX)
        .jpeg_set_out_colorspace(ColorSpace::RGB);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers()?;
    let header = decoder.info().ok_or("it has no header")?;
    let size = check_size((header.width.into(), header.height.into()))?;
    Ok(upright(
        &decoder.decode()?,
        3,
        size,
        decoder.exif().map(Vec::as_slice),
    ))
}

fn check_size((width, height): (u32, u32)) -> Result<(u32, u32), String> {
    if !(1..=MAX_PIXELS).contains(&(u64::from(width) * u64::from(height))) {
        return Err(format!(
            "it is {width} x {height}, and must have 1 to {MAX_PIXELS} pixels"
        ));
    }
    Ok((width, height))
}

/// Converts decoded samples to a picture, mirrored and turned as the Exif data says.
fn upright(samples: &[u8], channels: usize, (w, h): (u32, u32), exif: Option<&[u8]>) -> Picture {
    let orientation = exif.and_then(orientation).unwrap_or(1);
    let is_transposed = matches!(orientation, 5..=8);
    let (width, height) = if is_transposed { (h, w) } else { (w, h) };
    Picture::from_fn(width, height, |x, y| {
        let (x, y) = if is_transposed { (y, x) } else { (x, y) };
        let x = if matches!(orientation, 2 | 3 | 7 | 8) {
            w - 1 - x
        } else {
            x
        };
        let y = if matches!(orientation, 3 | 4 | 6 | 7) {
            h - 1 - y
        } else {
            y
        };
        match samples[(y * w + x) as usize * channels..][..channels] {
            [grey] => [grey, grey, grey, 255],
            [grey, alpha] => [grey, grey, grey, alpha],
            [red, green, blue] => [red, green, blue, 255],
            [red, green, blue, alpha] => [red, green, blue, alpha],
            _ => unreachable!("a pixel has 1 to 4 channels"),
        }
    })
}

/// Returns the orientation tag of Exif data, which is laid out as a TIFF file.
fn orientation(exif: &[u8]) -> Option<usize> {
    const ORIENTATION_TAG: usize = 0x112;
    let number = |at: usize, len: usize| {
        let bytes = exif.get(at..)?.get(..len)?.iter();
        let append = |number, &byte| number << 8 | usize::from(byte);
        Some(match exif.starts_with(b"MM") {
            true => bytes.fold(0, append),
            false => bytes.rfold(0, append),
        })
    };
    // The directory is a count, then entries of 12 bytes: a tag, a type, a length and a value.
    let directory = number(4, 4)?;
    let mut entries = (0..number(directory, 2)?).map(|index| directory + 2 + 12 * index);
    number(
        entries.find(|&entry| number(entry, 2) == Some(ORIENTATION_TAG))? + 8,
        2,
    )
}

/// Returns whether a JPEG file has its end marker. The decoder would fill what is missing with
/// grey. Segments before the picture are skipped, since a thumbnail there has its own marker.
fn is_whole_jpeg(bytes: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    let mut rest = &bytes[2..];
    while let [0xff, marker, high, low, ..] = *rest
        && marker != START_OF_SCAN
    {
        let length = if marker == 0xff {
            1
        } else {
            2 + usize::from(u16::from_be_bytes([high, low]))
        };
        rest = rest.get(length..).unwrap_or_default();
    }
    rest.windows(2).any(|pair| pair == [0xff, 0xd9])
}

/// Writes a PNG file with 8 bits to a channel.
pub fn write(
    path: &Path,
    pixels: &[u8],
    width: u32,
    height: u32,
    colours: png::ColorType,
) -> Result<(), String> {
    let encode = || {
        let mut encoder = png::Encoder::new(File::create(path)?, width, height);
        encoder.set_color(colours);
        encoder.set_compression(png::Compression::Fast);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(pixels)?;
        // Dropping the writer would hide a failure of the last write.
        writer.finish()
    };
    encode().map_err(|cause| format!("cannot write {}: {cause}", path.display()))
}
