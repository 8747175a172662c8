//! A tiny seeded GPT-2: its files, and its logits by plain loops.

use std::collections::BTreeMap;
use std::fs;

use gpu_rt::half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const VOCABULARY: usize = 67;
pub const POSITIONS: usize = 80;
const WIDTH: usize = 24;
const INNER: usize = 40;
const LAYERS: usize = 2;

pub struct Tiny {
    pub config: Value,
    /// Each of its words is a token's number.
    pub tokenizer: Value,
    /// Each tensor's shape and values.
    pub tensors: BTreeMap<String, (Vec<usize>, Vec<f32>)>,
    pub stored_as: Dtype,
    pub prefix: &'static str,
}

impl Tiny {
    pub fn new() -> Self {
        let words = (0..VOCABULARY).map(|token| (token.to_string(), token));
        let mut tiny = Self {
            config: json!({
                "model_type": "gpt2", "n_embd": WIDTH, "n_head": 3, "n_layer": LAYERS, "n_inner": INNER,
                "n_positions": POSITIONS, "vocab_size": VOCABULARY, "layer_norm_epsilon": 0.01,
                "bos_token_id": 7, "eos_token_id": null,
            }),
            tokenizer: json!({
                "model": { "type": "WordLevel", "unk_token": "0", "vocab": words.collect::<BTreeMap<_, _>>() },
                "pre_tokenizer": { "type": "WhitespaceSplit" },
            }),
            tensors: BTreeMap::new(),
            stored_as: Dtype::F32,
            prefix: "",
        };
        tiny.add("wte.weight", &[VOCABULARY, WIDTH]);
        tiny.add("wpe.weight", &[POSITIONS, WIDTH]);
        let parts: [(_, &[_]); 6] = [
            ("ln_1", &[WIDTH]),
            ("attn.c_attn", &[WIDTH, 3 * WIDTH]),
            ("attn.c_proj", &[WIDTH, WIDTH]),
            ("ln_2", &[WIDTH]),
            ("mlp.c_fc", &[WIDTH, INNER]),
            ("mlp.c_proj", &[INNER, WIDTH]),
        ];
        let in_layers =
            (0..LAYERS).flat_map(|n| parts.map(|(part, shape)| (format!("h.{n}.{part}"), shape)));
        for (name, shape) in in_layers.chain([("ln_f".into(), &[WIDTH][..])]) {
            tiny.add(&format!("{name}.weight"), shape);
            tiny.add(&format!("{name}.bias"), &shape[shape.len() - 1..]);
        }
        tiny
    }

    /// Adds a tensor of multiples of 1/64, which every float type holds exactly.
    pub fn add(&mut self, name: &str, shape: &[usize]) {
        let mut random = fastrand::Rng::with_seed(self.tensors.len() as u64);
        // Large positions, and last gains of either sign, keep a text from repeating one token.
        let mean = f32::from(name.contains(".ln_") && name.ends_with("weight"));
        let scale = if name == "wpe.weight" { 8.0 } else { 1.0 };
        let values = (0..shape.iter().product())
            .map(|_| mean + scale * f32::from(random.i8(-32..=32)) / 64.0);
        self.tensors
            .insert(name.into(), (shape.into(), values.collect()));
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.config[key] = value.into();
        self
    }

    pub fn write(&self) -> TempDir {
        let stored = |&value: &f32| match self.stored_as {
            Dtype::F16 => f16::from_f32(value).to_le_bytes().to_vec(),
            Dtype::BF16 => bf16::from_f32(value).to_le_bytes().to_vec(),
            _ => value.to_le_bytes().to_vec(),
        };
        let bytes: Vec<Vec<u8>> = (self.tensors.values())
            .map(|(_, values)| values.iter().flat_map(stored).collect())
            .collect();
        let views = (self.tensors.iter().zip(&bytes)).map(|((name, (shape, _)), bytes)| {
            let prefix = if name.starts_with("lm_head") {
                ""
            } else {
                self.prefix
            };
            (
                format!("{prefix}{name}"),
                TensorView::new(self.stored_as, shape.clone(), bytes).unwrap(),
            )
        });
        let folder = tempfile::tempdir().unwrap();
        let write = |name, bytes: Vec<u8>| fs::write(folder.path().join(name), bytes).unwrap();
        write("config.json", self.config.to_string().into());
        write("tokenizer.json", self.tokenizer.to_string().into());
        write(
            "model.safetensors",
            safetensors::serialize(views, None).unwrap(),
        );
        folder
    }

    fn tensor(&self, name: &str) -> Vec<f64> {
        self.tensors[name]
            .1
            .iter()
            .map(|&value| value.into())
            .collect()
    }

    fn affine(&self, name: &str) -> [Vec<f64>; 2] {
        ["weight", "bias"].map(|part| self.tensor(&format!("{name}.{part}")))
    }

    fn norm(&self, name: &str, x: &[f64]) -> Vec<f64> {
        let ([gain, bias], mean) = (self.affine(name), x.iter().sum::<f64>() / WIDTH as f64);
        let variance = x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / WIDTH as f64;
        let deviation = (variance + self.config["layer_norm_epsilon"].as_f64().unwrap()).sqrt();
        (0..WIDTH)
            .map(|i| (x[i] - mean) / deviation * gain[i] + bias[i])
            .collect()
    }

    fn linear(&self, name: &str, x: &[f64]) -> Vec<f64> {
        let [matrix, mut y] = self.affine(name);
        for (row, x) in matrix.chunks(y.len()).zip(x) {
            add(&mut y, *x, row);
        }
        y
    }

    /// Returns the logits that follow each token.
    pub fn logits(&self, tokens: &[usize]) -> Vec<Vec<f64>> {
        let head = WIDTH / self.config["n_head"].as_u64().unwrap() as usize;
        let is_untied = self.config["tie_word_embeddings"] == false;
        let output = self.tensor(if is_untied {
            "lm_head.weight"
        } else {
            "wte.weight"
        });
        let mut seen = vec![Vec::new(); LAYERS];
        let step = |(position, token): (usize, &usize)| {
            let mut x = self.tensor("wte.weight")[token * WIDTH..][..WIDTH].to_vec();
            add(&mut x, 1.0, &self.tensor("wpe.weight")[position * WIDTH..]);
            for (n, seen) in seen.iter_mut().enumerate() {
                let name = |part| format!("h.{n}.{part}");
                seen.push(self.linear(&name("attn.c_attn"), &self.norm(&name("ln_1"), &x)));
                let mut mixed = vec![0.0; WIDTH];
                for at in (0..WIDTH).step_by(head) {
                    let query = &seen[position][at..at + head];
                    let scores = seen.iter().map(|qkv| dot(query, &qkv[WIDTH + at..]));
                    for (share, qkv) in softmax(scores, (head as f64).sqrt())
                        .into_iter()
                        .zip(&*seen)
                    {
                        add(&mut mixed[at..at + head], share, &qkv[2 * WIDTH + at..]);
                    }
                }
                add(&mut x, 1.0, &self.linear(&name("attn.c_proj"), &mixed));
                let inner = self.linear(&name("mlp.c_fc"), &self.norm(&name("ln_2"), &x));
                let inner: Vec<_> = inner.into_iter().map(gelu).collect();
                add(&mut x, 1.0, &self.linear(&name("mlp.c_proj"), &inner));
            }
            let x = self.norm("ln_f", &x);
            output.chunks(WIDTH).map(|row| dot(row, &x)).collect()
        };
        tokens.iter().enumerate().map(step).collect()
    }
}

fn add(y: &mut [f64], scale: f64, x: &[f64]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += scale * x);
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn gelu(x: f64) -> f64 {
    x / 2.0 * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
}

pub fn softmax(scores: impl Iterator<Item = f64>, temperature: f64) -> Vec<f64> {
    let weights: Vec<_> = scores.map(|score| (score / temperature).exp()).collect();
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}
