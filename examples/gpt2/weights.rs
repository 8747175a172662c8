//! GPT-2's weights, and their names and shapes in a checkpoint.

use gpu_rt::{Buffer, Stream};

use crate::Result;
use crate::checkpoint::Checkpoint;
use crate::config::Config;
use crate::kernels::{Kernels, Real};

/// A layer norm's gains, or a linear layer's matrix, and its bias.
pub struct Affine<T> {
    pub weight: Buffer<T>,
    pub bias: Buffer<T>,
}

pub struct Layer<T> {
    pub attention_norm: Affine<T>,
    pub qkv: Affine<T>,
    pub attention_out: Affine<T>,
    pub mlp_norm: Affine<T>,
    pub mlp_in: Affine<T>,
    pub mlp_out: Affine<T>,
}

pub struct Weights<T> {
    pub of_token: Buffer<T>,
    pub of_position: Buffer<T>,
    pub layers: Vec<Layer<T>>,
    pub last_norm: Affine<T>,
    /// The output layer. Most models use `of_token` instead.
    pub head: Option<Buffer<T>>,
}

impl<T: Real> Weights<T> {
    pub fn load(
        stream: &Stream,
        kernels: &Kernels<T>,
        config: &Config,
        checkpoint: Checkpoint,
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
        let load = |name: &str, shape: &[usize], rows| {
            checkpoint.load(stream, &kernels.transposes, name, shape, rows)
        };
        let affine = |name: String, shape: &[usize], rows| -> Result<_> {
            Ok(Affine {
                weight: load(&format!("{name}.weight"), shape, rows)?,
                bias: load(&format!("{name}.bias"), &shape[shape.len() - 1..], 1)?,
            })
        };
        let norm = |name| affine(name, &[width], 1);
        // The file has a row for each input. A product with one token is faster with a row for each
        // output, so these are transposed.
        let linear = |name, inputs, outputs| affine(name, &[inputs, outputs], inputs);
        let layer = |n| -> Result<_> {
            Ok(Layer {
                attention_norm: norm(format!("h.{n}.ln_1"))?,
                qkv: linear(format!("h.{n}.attn.c_attn"), width, 3 * width)?,
                attention_out: linear(format!("h.{n}.attn.c_proj"), width, width)?,
                mlp_norm: norm(format!("h.{n}.ln_2"))?,
                mlp_in: linear(format!("h.{n}.mlp.c_fc"), width, inner)?,
                mlp_out: linear(format!("h.{n}.mlp.c_proj"), inner, width)?,
            })
        };
        let table = |name| load(name, &[config.vocab_size, width], 1);
        // A file may hold a shared table under either of its names. If it has both, they may
        // differ.
        let has = |name| checkpoint.find(name).is_some();
        let (has_input, has_head) = (has("wte.weight"), has("lm_head.weight"));
        let is_tied = config.tie_word_embeddings && !(has_input && has_head);
        let weights = Self {
            of_token: table(if is_tied && has_head {
                "lm_head.weight"
            } else {
                "wte.weight"
            })?,
            of_position: load("wpe.weight", &[config.n_positions, width], 1)?,
            layers: (0..layers).map(layer).collect::<Result<_, _>>()?,
            last_norm: norm("ln_f".into())?,
            head: (!is_tied).then(|| table("lm_head.weight")).transpose()?,
        };
        // The kernel `normalise` counts on the weights being complete.
        stream.synchronize()?;
        Ok(weights)
    }
}
