//! Reads a model's `config.json`, and refuses what this program does not implement.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::Result;

#[derive(Deserialize)]
pub struct Config {
    pub n_embd: usize,
    pub n_head: usize,
    pub n_layer: usize,
    pub n_positions: usize,
    pub vocab_size: usize,
    pub layer_norm_epsilon: f32,
    n_inner: Option<usize>,
    pub bos_token_id: Option<u32>,
    /// A token, or a list of them.
    eos_token_id: Value,
    pub tie_word_embeddings: bool,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        // A file may leave out whatever is the same as in the smallest GPT-2.
        let mut settings = json!({
            "n_embd": 768, "n_head": 12, "n_layer": 12, "n_positions": 1024, "vocab_size": 50257,
            "layer_norm_epsilon": 1e-5, "bos_token_id": 50256, "eos_token_id": 50256,
            "tie_word_embeddings": true,
        });
        let file: serde_json::Map<_, _> = serde_json::from_slice(&std::fs::read(path)?)?;
        file.into_iter().for_each(|(key, to)| settings[key] = to);

        let gelus = json!(["gelu_new", "gelu_fast", "gelu_pytorch_tanh"]);
        for (key, implemented) in [
            ("model_type", json!(["gpt2"])),
            ("activation_function", gelus),
            ("scale_attn_weights", json!([true])),
            ("scale_attn_by_inverse_layer_idx", json!([false])),
        ] {
            let is_implemented = |value| implemented.as_array().is_some_and(|a| a.contains(value));
            if let Some(value) = settings.get(key).filter(|&value| !is_implemented(value)) {
                return Err(format!(
                    "{key} is {value}, and this program needs one of {implemented}"
                )
                .into());
            }
        }

        let config = Self::deserialize(settings)?;
        let (width, heads) = (config.n_embd, config.n_head);
        for (key, size) in [
            ("n_embd", width),
            ("n_head", heads),
            ("n_layer", config.n_layer),
            ("n_positions", config.n_positions),
            ("vocab_size", config.vocab_size),
            ("n_inner", config.n_inner.unwrap_or(width)),
        ] {
            // The kernels count in 32 bits.
            if !(1..=1 << 24).contains(&size) {
                return Err(format!("{key} is {size}, and must be from 1 to 2^24").into());
            }
        }
        if width % heads != 0 {
            return Err(format!("n_embd is {width}, which {heads} heads do not divide").into());
        }
        Ok(config)
    }

    /// Returns the width inside a layer's MLP.
    pub fn inner(&self) -> usize {
        self.n_inner.unwrap_or(4 * self.n_embd)
    }

    pub fn is_end(&self, token: u32) -> bool {
        match &self.eos_token_id {
            Value::Array(ends) => ends.contains(&token.into()),
            end => *end == token,
        }
    }
}
