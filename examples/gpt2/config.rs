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
    pub bos_token_id: Value,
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
        let text = std::fs::read_to_string(path)?;
        let file: serde_json::Map<_, _> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("this is not a JSON object: {error}"))?;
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

        // transformers takes a second name for most sizes, which wins.
        for (key, alias) in [
            ("n_embd", "hidden_size"),
            ("n_head", "num_attention_heads"),
            ("n_layer", "num_hidden_layers"),
            ("n_positions", "max_position_embeddings"),
            ("vocab_size", "vocab_size"),
            ("n_inner", "n_inner"),
        ] {
            let size = settings.get(alias).unwrap_or(&settings[key]).clone();
            // The kernels count in 32 bits.
            let fits = size.as_u64().is_some_and(|n| (1..=1 << 24).contains(&n));
            if !(fits || key == "n_inner" && size.is_null()) {
                return Err(format!("{key} is {size}, and must be from 1 to 2^24").into());
            }
            settings[key] = size;
        }
        let epsilon = &settings["layer_norm_epsilon"];
        if !epsilon.as_f64().is_some_and(|e| (0.0..=1.0).contains(&e)) {
            return Err(format!("layer_norm_epsilon is {epsilon}, and must be from 0 to 1").into());
        }
        let config = Self::deserialize(settings)?;
        let (width, heads) = (config.n_embd, config.n_head);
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
