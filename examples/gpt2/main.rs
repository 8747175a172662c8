//! Continues a text with GPT-2.
//!
//! `model.rs` runs the network, with the products of `gpu-rt-math` and the kernels of `kernels.cu`.
//! Start there. The other files find, check and load a model, and turn text into tokens and back.

mod cache;
mod checkpoint;
mod config;
mod hub;
mod kernels;
mod model;
mod text;
mod weights;

use std::error::Error;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use checkpoint::Checkpoint;
use config::Config;
use gpu_rt::half::f16;
use gpu_rt::{BackendKind, Device, Stream};
use gpu_rt_examples::command_line;
use gpu_rt_math::ProductOf;
use kernels::{Kernels, NO_TOKEN, Real};
use lexopt::prelude::*;
use model::{Decoder, Model};
use text::Printer;
use tokenizers::Tokenizer;
use weights::Weights;

type Result<T, E = Box<dyn Error + Send + Sync>> = std::result::Result<T, E>;

const BAD_OUTPUT: &str = "the model's output is not finite, or is all zeros: its weights are damaged, or need --precision f32";

const HELP: &str = "\
Continues a text with GPT-2. Set GPU_RT_DEVICE to choose the device, such as cuda:1 or cpu.

Usage: gpt2 [--model NAME_OR_FOLDER] [--tokens N] [--temperature T] [--precision P] PROMPT

  --model NAME_OR_FOLDER  A model on the Hugging Face hub, or a folder with config.json, tokenizer.json
                          and model.safetensors [default: openai-community/gpt2]
  --tokens N              The most tokens to add [default: 64, or as many as fit]
  --temperature T         0 always takes the likeliest token, and more gives more variety [default: 0]
  --precision P           f16 or f32 [default: f16 on a GPU, and f32 on the CPU]

Put -- before a prompt that starts with a hyphen.
The continuation goes to standard output, and the timings to standard error.";

struct Arguments {
    model: PathBuf,
    tokens: Option<usize>,
    temperature: f32,
    is_half: Option<bool>,
    prompt: String,
}

fn parse(parser: &mut lexopt::Parser) -> Result<Arguments, lexopt::Error> {
    let (mut model, mut tokens, mut temperature) = ("openai-community/gpt2".into(), None, 0.0);
    let (mut is_half, mut prompt) = (None, None);
    while let Some(argument) = parser.next()? {
        match argument {
            Long("model") => model = parser.value()?.into(),
            Long("tokens") => tokens = Some(parser.value()?.parse()?),
            Long("temperature") => temperature = parser.value()?.parse()?,
            Long("precision") => match &*parser.value()?.string()? {
                name @ ("f16" | "f32") => is_half = Some(name == "f16"),
                name => return Err(format!("the precision {name} is not f16 or f32").into()),
            },
            Value(text) if prompt.is_none() => prompt = Some(text.string()?),
            Value(_) => return Err("there are several prompts: put the text in quotes".into()),
            _ => return Err(argument.unexpected()),
        }
    }
    if !(0.0..=1e6).contains(&temperature) {
        return Err(format!("the temperature is {temperature}, not from 0 to 1e6").into());
    }
    Ok(Arguments {
        model,
        tokens,
        temperature,
        is_half,
        prompt: prompt.ok_or("the prompt is missing")?,
    })
}

fn main() -> ExitCode {
    command_line::run(HELP, parse, |arguments| {
        run(arguments).or_else(|error| match error.downcast_ref().map(io::Error::kind) {
            // The reader has had enough, as `head` does.
            Some(io::ErrorKind::BrokenPipe) => Ok(()),
            _ => Err(error as _),
        })
    })
}

/// Returns a function that puts a file's name before an error.
fn in_file<E: Display>(path: &Path) -> impl Fn(E) -> String {
    move |error| format!("{}: {error}", path.display())
}

fn run(arguments: &Arguments) -> Result<()> {
    // The small file comes first, so that an unsuitable model is not downloaded.
    let path = hub::find(&arguments.model, "config.json")?;
    let config = Config::read(&path).map_err(in_file(&path))?;
    let path = hub::find(&arguments.model, "tokenizer.json")?;
    let weights = hub::find(&arguments.model, "model.safetensors")?;

    let start = Instant::now();
    // A GPU takes a while to start, and the tokenizer is read meanwhile.
    let (stream, text) = std::thread::scope(|scope| {
        let reading = scope.spawn(|| text::tokenize(&path, &config, &arguments.prompt));
        let stream = Device::any().and_then(|device| device.stream());
        (
            stream,
            reading.join().unwrap_or(Err("the file is damaged".into())),
        )
    });
    let (stream, text) = (stream?, text.map_err(in_file(&path))?);
    let is_gpu = stream.device().backend() != BackendKind::Cpu;
    match arguments.is_half.unwrap_or(is_gpu) {
        true => generate::<f16>(arguments, &stream, &config, text, &weights, start),
        false => generate::<f32>(arguments, &stream, &config, text, &weights, start),
    }
}

fn generate<T: Real>(
    arguments: &Arguments,
    stream: &Stream,
    config: &Config,
    (tokenizer, prompt): (Tokenizer, Vec<u32>),
    path: &Path,
    start: Instant,
) -> Result<()>
where
    f32: ProductOf<T>,
{
    let prompt = text::or_start(prompt, config)?;
    let count = text::count_to_add(config, prompt.len(), arguments.tokens)?;
    let checkpoint = Checkpoint::open(path).map_err(in_file(path))?;
    let kernels = Kernels::<T>::compile(stream.device(), config)?;
    let longest = kernels.attend.attributes().max_dynamic_shared_bytes / size_of::<f32>();
    if prompt.len() + count > longest {
        return Err(
            format!("the text is too long: this device attends to {longest} tokens").into(),
        );
    }
    let before_weights = Instant::now();
    let weights = Weights::load(stream, &kernels, config, checkpoint).map_err(in_file(path))?;
    let for_weights = before_weights.elapsed().as_secs_f64();
    // The buffers that the file passed through are not needed again.
    stream.device().trim()?;
    let model = Model(config, &kernels, &weights);
    let mut decoder = Decoder::new(model, stream, &prompt, count, arguments.temperature)?;
    let load = start.elapsed().as_secs_f64();

    let (mut printer, mut arrivals) = (Printer::new(&tokenizer, &prompt), Vec::new());
    let mut queued = decoder.queue_token()?;
    while let Some(token) = queued {
        // The device makes the next token while the host prints this one.
        queued = decoder.queue_token()?;
        let token = token.read()?[0];
        arrivals.push(start.elapsed().as_secs_f64() - load);
        match token {
            NO_TOKEN => return Err(BAD_OUTPUT.into()),
            _ if config.is_end(token) => break,
            _ => printer.push(token)?,
        }
    }
    printer.finish()?;

    let (device, bits) = (stream.device(), 8 * size_of::<T>());
    let mut log = format!("device: {device} ({}), in f{bits}\n", device.name());
    log += &format!("load: {load:.3} s, of which {for_weights:.4} s for the weights\n");
    if let [first, rest @ ..] = &arrivals[..] {
        log += &format!("prompt: {} tokens in {first:.3} s\n", prompt.len());
        if let Some(last) = rest.last() {
            let rate = rest.len() as f64 / (last - first);
            log += &format!("decode: {} tokens at {rate:.1} tokens/s\n", rest.len());
        }
    }
    Ok(io::stderr().write_all(log.as_bytes())?)
}
