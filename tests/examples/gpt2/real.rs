//! Compares the real GPT-2 with what `record.py` recorded. These tests download 550 MB.

use std::fs;

use serde_json::Value;

use crate::{gpt2, text_of};

/// Returns each case's prompt, its continuation, and that continuation's tokens.
fn cases() -> Vec<[String; 3]> {
    let reference: Value = serde_json::from_str(include_str!("reference.json")).unwrap();
    let fields =
        |case: &Value| ["prompt", "text", "tokens"].map(|key| case[key].as_str().unwrap().into());
    reference["cases"]
        .as_array()
        .unwrap()
        .iter()
        .map(fields)
        .collect()
}

#[test]
#[ignore = "downloads GPT-2"]
fn a_short_text_is_the_references() {
    let [prompt, _, tokens] = &cases()[0];
    // This continuation is plain words, in whose tokens `Ġ` stands for a space.
    let expected = tokens
        .split(' ')
        .take(6)
        .collect::<String>()
        .replace('Ġ', " ");
    assert_eq!(
        text_of(gpt2().args(["--precision", "f32", "--tokens", "6", prompt])),
        expected
    );
}

#[test]
#[ignore = "downloads GPT-2, and is slow without --release"]
fn every_text_and_token_is_the_references() {
    let options = ["--precision", "f32", "--tokens", "32"];
    for [prompt, text, _] in cases() {
        assert_eq!(text_of(gpt2().args(options).arg(prompt)), text);
    }

    // A tokenizer with no decoder shows the tokens themselves.
    let cache = hf_hub::Cache::from_env().model("openai-community/gpt2".into());
    let folder = tempfile::tempdir().unwrap();
    for file in ["config.json", "model.safetensors"] {
        fs::copy(cache.get(file).unwrap(), folder.path().join(file)).unwrap();
    }
    let tokenizer = fs::read(cache.get("tokenizer.json").unwrap()).unwrap();
    let mut tokenizer: Value = serde_json::from_slice(&tokenizer).unwrap();
    tokenizer["decoder"] = Value::Null;
    fs::write(folder.path().join("tokenizer.json"), tokenizer.to_string()).unwrap();
    for [prompt, _, tokens] in cases() {
        let found = text_of(
            gpt2()
                .arg("--model")
                .arg(folder.path())
                .args(options)
                .arg(prompt),
        );
        assert_eq!(found.trim_start(), tokens);
    }
}
