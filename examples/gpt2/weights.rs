//! GPT-2's weights, and their names and shapes in a checkpoint.

use std::ops::Range;

use gpu_rt::{Buffer, Stream};

use crate::Result;
use crate::checkpoint::Checkpoint;
use crate::config::Config;
use crate::kernels::{Kernels, Real};

/// A layer norm's gains, or a linear layer's matrix, and its bias.
pub struct Affine {
    pub weight: Range<usize>,
    pub bias: Range<usize>,
}

pub struct Layer {
    pub attention_norm: Affine,
    pub qkv: Affine,
    pub attention_out: Affine,
    pub mlp_norm: Affine,
    pub mlp_in: Affine,
    pub mlp_out: Affine,
}

pub struct Weights<T> {
    /// Each range here is of this buffer.
    pub all: Buffer<T>,
    pub of_token: Range<usize>,
    pub of_position: Range<usize>,
    pub layers: Vec<Layer>,
    pub last_norm: Affine,
    /// The output layer, which in most models is the same as `of_token`.
    pub head: Range<usize>,
}

impl<T: Real> Weights<T> {
    pub fn load(
        stream: &Stream,
        kernels: &Kernels<T>,
        config: &Config,
        mut checkpoint: Checkpoint,
    ) -> Result<Self> {
        let (width, inner, layers) = (config.n_embd, config.inner(), config.n_layer);
        if checkpoint
            .find(&format!("h.{layers}.ln_1.weight"))
            .is_some()
        {
            return Err(format!("it has more layers than the {layers} of config.json").into());
        }
        if ["score", "classifier", "qa_outputs"]
            .iter()
            .any(|head| checkpoint.find(&format!("{head}.weight")).is_some())
        {
            return Err("the model classifies text, and does not continue it".into());
        }
        // A file may hold a shared table under either of its names. If it has both, they may
        // differ.
        let has = |name| checkpoint.find(name).is_some();
        let (has_input, has_head) = (has("wte.weight"), has("lm_head.weight"));
        let is_tied = config.tie_word_embeddings && !(has_input && has_head);
        let mut table = |name| checkpoint.want(name, &[config.vocab_size, width], 1);
        let of_token = table(if is_tied && has_head {
            "lm_head.weight"
        } else {
            "wte.weight"
        })?;
        let head = match is_tied {
            true => of_token.clone(),
            false => table("lm_head.weight")?,
        };
        let of_position = checkpoint.want("wpe.weight", &[config.n_positions, width], 1)?;

        let mut affine = |name: String, shape: &[usize]| -> Result<_> {
            // The file has a row for each input. A product with one token is faster with a row for
            // each output, so matrices are transposed.
            let outputs = shape[shape.len() - 1];
            Ok(Affine {
                weight: checkpoint.want(&format!("{name}.weight"), shape, outputs)?,
                bias: checkpoint.want(&format!("{name}.bias"), &[outputs], 1)?,
            })
        };
        let layer = |n| -> Result<_> {
            Ok(Layer {
                attention_norm: affine(format!("h.{n}.ln_1"), &[width])?,
                qkv: affine(format!("h.{n}.attn.c_attn"), &[width, 3 * width])?,
                attention_out: affine(format!("h.{n}.attn.c_proj"), &[width, width])?,
                mlp_norm: affine(format!("h.{n}.ln_2"), &[width])?,
                mlp_in: affine(format!("h.{n}.mlp.c_fc"), &[width, inner])?,
                mlp_out: affine(format!("h.{n}.mlp.c_proj"), &[inner, width])?,
            })
        };
        Ok(Self {
            of_token,
            of_position,
            head,
            layers: (0..layers).map(layer).collect::<Result<_, _>>()?,
            last_norm: affine("ln_f".into(), &[width])?,
            all: checkpoint.load(stream, kernels)?,
        })
    }
}
