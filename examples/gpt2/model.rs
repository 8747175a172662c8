//! Runs GPT-2: a long prompt in one pass, and a captured step for each other token.

use std::ops::Range;

use gpu_rt::{Buffer, Graph, PinnedBuffer, Result, Stream, View};
use gpu_rt_math::{Activation, Generator, Matmul, Matrix, ProductOf, matvec};

use crate::cache::Cache;
use crate::config::Config;
use crate::kernels::{Kernels, Real};
use crate::weights::{Affine, Weights};

/// In `f16`, a step needs no vendor's library. Starting one takes longer than this many steps.
const MOST_STEPPED: usize = 256;

pub struct Model<'a, T>(pub &'a Config, pub &'a Kernels<T>, pub &'a Weights<T>);

/// A text on the device. Whatever changes from one token to the next is in these buffers, so the
/// same graph serves for every token.
struct Text<T> {
    tokens: Buffer<u32>,
    prompt_len: usize,
    /// The number of tokens that are in the cache.
    position: Buffer<u32>,
    cache: Cache<T>,
    temperature: f32,
    random: Generator,
}

/// Queues the making of one token after another.
pub struct Decoder<'a, T> {
    model: Model<'a, T>,
    stream: &'a Stream,
    text: Text<T>,
    step: Graph,
    /// The number of tokens, once the queued work is done.
    len: usize,
}

impl<'a, T: Real> Decoder<'a, T>
where
    f32: ProductOf<T>,
{
    /// The prompt must not be empty, its tokens must be in the vocabulary, and the model must have
    /// positions for `count` more.
    pub fn new(
        model: Model<'a, T>,
        stream: &'a Stream,
        prompt: &[u32],
        count: usize,
        temperature: f32,
    ) -> Result<Self> {
        let (config, most) = (model.0, prompt.len() + count);
        assert!(!prompt.is_empty() && most <= config.n_positions);
        let mut text = Text {
            tokens: stream.upload(&[prompt, &vec![0; count]].concat())?,
            prompt_len: prompt.len(),
            position: stream.zeroed(1)?,
            cache: Cache::new(stream, config.n_layer * 2 * config.n_embd, most)?,
            temperature,
            random: Generator::new(stream.device(), fastrand::u64(..))?,
        };
        text.cache.reserve(stream, prompt.len())?;
        // SAFETY: `queue_token` makes sure of the room before each replay.
        let step = stream.capture(|stream| unsafe { model.forward(stream, &mut text, 1) })?;
        Ok(Self {
            model,
            stream,
            text,
            step,
            len: prompt.len(),
        })
    }

    /// Queues the next token, unless the text is full. Reading the result waits for that token
    /// alone.
    pub fn queue_token(&mut self) -> Result<Option<PinnedBuffer<u32>>> {
        let (stream, text) = (self.stream, &mut self.text);
        if self.len == text.tokens.len() {
            return Ok(None);
        }
        text.cache.reserve(stream, self.len)?;
        let is_first = self.len == text.prompt_len;
        let rows = if is_first { self.len } else { 1 };
        if rows == 1 || size_of::<T>() == 2 && rows <= MOST_STEPPED {
            (0..rows).try_for_each(|_| stream.replay(&self.step))?;
        } else {
            // SAFETY: the cache has room for the prompt, and the text for one more token.
            unsafe { self.model.forward(stream, text, rows)? };
        }
        let mut token = stream.device().zeroed_pinned(1)?;
        stream.copy(text.tokens.slice(self.len..=self.len)?, &mut token)?;
        self.len += 1;
        Ok(Some(token))
    }
}

impl<T: Real> Model<'_, T>
where
    f32: ProductOf<T>,
{
    /// Passes the next `rows` tokens through the model, and appends the token that follows them.
    ///
    /// # Safety
    ///
    /// When the work runs, the cache must have room for `rows` more tokens, and the text for one
    /// after those. The text must be no longer than the model's positions.
    unsafe fn forward(&self, stream: &Stream, text: &mut Text<T>, rows: usize) -> Result<()> {
        let Self(config, kernels, weights) = *self;
        let (width, vocabulary) = (config.n_embd, config.vocab_size);
        // SAFETY: each buffer is written before it is read.
        let for_rows = |len| unsafe { stream.uninit::<T>(rows * len) };
        // SAFETY: as above.
        let for_vocabulary = || unsafe { stream.uninit::<f32>(vocabulary) };
        let (mut x, mut y) = (for_rows(width)?, for_rows(width)?);
        let (mut qkv, mut inner) = (for_rows(3 * width)?, for_rows(config.inner())?);
        let (mut logits, mut uniform) = (for_vocabulary()?, for_vocabulary()?);

        let tensor = |range: &Range<usize>| weights.all.slice(range.clone());
        let linear = |how: Matmul<'_, T>, layer: &Affine, x: &Buffer<T>, y: &mut Buffer<T>| {
            let (inputs, outputs) = (x.len() / rows, y.len() / rows);
            let matrix = Matrix::new(tensor(&layer.weight)?, outputs, inputs).transposed();
            let (x, y) = (Matrix::new(x, rows, inputs), Matrix::new(y, rows, outputs));
            how.bias(&tensor(&layer.bias)?).run(stream, x, matrix, y)
        };
        let (plain, adding) = (Matmul::new(), Matmul::new().beta(1.0));
        let gelu = Matmul::new().activation(Activation::Gelu);
        let normalise = |norm: &Affine, x: View<'_, T>, y: &mut Buffer<T>| {
            let blocks = kernels.blocks((x.len() / width) as u32);
            let arguments = (x, tensor(&norm.weight)?, tensor(&norm.bias)?, y);
            // SAFETY: there is a block for each row of `x`, and `y` has at least as many. The
            // kernel reads only the weights before it waits, and those are complete.
            unsafe { stream.launch(&kernels.normalise, blocks, arguments) }
        };
        let heads = kernels.blocks((rows as u32, config.n_head as u32));
        let heads = heads.shared_bytes(text.tokens.len() * size_of::<f32>());

        if text.temperature > 0.0 {
            text.random.uniform(stream, &mut uniform, 0.0..1.0)?;
        }
        let (of_token, of_position) = (tensor(&weights.of_token)?, tensor(&weights.of_position)?);
        let arguments = (&text.position, &text.tokens, of_token, of_position, &mut x);
        // SAFETY: the caller guarantees the positions, and the kernel keeps a token within its
        // table.
        unsafe { stream.launch(&kernels.embed, kernels.blocks(rows as u32), arguments)? };
        for (index, layer) in (0..).zip(&weights.layers) {
            normalise(&layer.attention_norm, x.view(), &mut y)?;
            linear(plain, &layer.qkv, &y, &mut qkv)?;
            let arguments = (&text.position, index, &qkv, text.cache.view_mut(), &mut y);
            // SAFETY: the caller guarantees the room in the cache, and there is a score for each
            // token.
            unsafe { stream.launch(&kernels.attend, heads, arguments)? };
            linear(adding, &layer.attention_out, &y, &mut x)?;

            normalise(&layer.mlp_norm, x.view(), &mut y)?;
            linear(gelu, &layer.mlp_in, &y, &mut inner)?;
            linear(adding, &layer.mlp_out, &inner, &mut x)?;
        }
        normalise(&weights.last_norm, x.slice((rows - 1) * width..)?, &mut y)?;
        let head = Matrix::new(tensor(&weights.head)?, vocabulary, width);
        matvec(stream, head, y.slice(..width)?, &mut logits)?;
        let arguments = (
            &logits,
            &uniform,
            text.temperature,
            rows as u32,
            text.prompt_len as u32,
            &mut text.position,
            &mut text.tokens,
        );
        // SAFETY: the caller guarantees the room for the new token. The kernel reads `uniform` only
        // with a temperature.
        unsafe { stream.launch(&kernels.choose, kernels.blocks(1), arguments) }
    }
}
