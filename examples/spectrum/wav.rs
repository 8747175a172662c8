//! Reads WAV files with `symphonia`.

use std::error::Error;
use std::fs::File;
use std::io::ErrorKind::UnexpectedEof;
use std::path::Path;
use std::{iter, panic};

use symphonia::core::codecs::audio::AudioDecoder;
use symphonia::core::errors::Error::{DecodeError, IoError, Unsupported};
use symphonia::core::formats::FormatReader;
use symphonia::core::io::MediaSourceStream;
use symphonia::default::{codecs::PcmDecoder, formats::WavReader};

use super::Sound;

const SUPPORTED: &str = "it is not a plain WAV file of PCM or float samples in 1 to 26 channels";

/// Reads a file's header. The samples are read as the sound's pieces are taken.
pub fn open(path: &Path) -> Result<Sound, String> {
    let name = path.display().to_string();
    let explain = move |cause: Box<dyn Error>| {
        let cause = match cause.downcast_ref() {
            Some(IoError(cause)) if cause.kind() == UnexpectedEof => {
                "it is empty, or ends within its header".into()
            }
            Some(DecodeError(detail) | Unsupported(detail)) => format!("{SUPPORTED} ({detail})"),
            _ => cause.to_string(),
        };
        format!("cannot read {name}: {cause}")
    };
    let mut wav = Wav::open(path).map_err(&explain)?;
    Ok(Sound {
        rate: wav.rate,
        channels: wav.channels,
        pieces: Box::new(iter::from_fn(move || {
            wav.next_piece().map_err(&explain).transpose()
        })),
    })
}

struct Wav {
    reader: WavReader<'static>,
    decoder: PcmDecoder,
    rate: u32,
    channels: usize,
    /// How many samples of each channel have been read.
    position: u64,
}

impl Wav {
    fn open(path: &Path) -> Result<Self, Box<dyn Error>> {
        let source = MediaSourceStream::new(Box::new(File::open(path)?), Default::default());
        // The reader panics at some headers, such as one with 32 channels. Make that a plain error.
        let hook = panic::take_hook();
        panic::set_hook(Box::new(|_| ()));
        let read_header = || WavReader::try_new(source, Default::default());
        let reader = panic::catch_unwind(panic::AssertUnwindSafe(read_header));
        panic::set_hook(hook);
        let reader = reader.map_err(|_| SUPPORTED)??;

        let track = reader.tracks().first();
        let format = track.and_then(|track| track.codec_params.as_ref()?.audio());
        let format = format.ok_or(SUPPORTED)?;
        let rate = format.sample_rate.filter(|&rate| rate > 0);
        Ok(Self {
            decoder: PcmDecoder::try_new(format, &Default::default())?,
            rate: rate.ok_or("its sample rate is 0")?,
            channels: format.channels.as_ref().ok_or(SUPPORTED)?.count(),
            position: 0,
            reader,
        })
    }

    fn next_piece(&mut self) -> Result<Option<Vec<f32>>, Box<dyn Error>> {
        let packet = match self.reader.next_packet() {
            // A program that writes to a pipe cannot put the true length in the header.
            Err(IoError(cause)) if cause.kind() == UnexpectedEof => None,
            packet => packet?,
        };
        if let Some(packet) = packet {
            let (decoded, mut samples) = (self.decoder.decode(&packet)?, Vec::new());
            decoded.copy_to_vec_interleaved(&mut samples);
            self.position += decoded.frames() as u64;
            return Ok(Some(samples));
        }
        if self.position == 0 {
            return Err("it has no samples".into());
        }
        if self.reader.tracks()[0].num_frames > Some(self.position) {
            eprintln!("warning: the file is shorter than its header says: it was cut, or piped");
        }
        Ok(None)
    }
}
