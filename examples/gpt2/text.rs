//! Turns the prompt into tokens, and tokens into text as they come.

use std::io::{self, Write};
use std::path::Path;

use tokenizers::Tokenizer;

use crate::Result;
use crate::config::Config;

const DEFAULT_COUNT: usize = 64;

/// Reads a tokenizer, and returns it with the prompt's tokens.
pub fn tokenize(path: &Path, config: &Config, prompt: &str) -> Result<(Tokenizer, Vec<u32>)> {
    let mut tokenizer = Tokenizer::from_file(path)?;
    // A file may still have the settings that cut and padded its training data.
    tokenizer.with_padding(None).with_truncation(None)?;
    let tokens = tokenizer.encode(prompt, true)?.get_ids().to_vec();
    let known = tokenizer.get_vocab(true).into_values();
    let (last, size) = (known.chain(tokens.clone()).max(), config.vocab_size);
    match last {
        Some(last) if last as usize >= size => {
            Err(format!("it has a token {last}, and the model's vocab_size is only {size}").into())
        }
        _ => Ok((tokenizer, tokens)),
    }
}

/// Returns at least one token. An empty prompt stands for the start of a new text.
pub fn or_start(tokens: Vec<u32>, config: &Config) -> Result<Vec<u32>> {
    match config.bos_token_id.as_u64() {
        _ if !tokens.is_empty() => Ok(tokens),
        Some(start) if start < config.vocab_size as u64 => Ok(vec![start as u32]),
        _ => Err("the prompt is empty, and the model has no token that starts a text".into()),
    }
}

/// Returns how many tokens to add to a prompt of `len`, and fails if they do not fit.
pub fn count_to_add(config: &Config, len: usize, asked: Option<usize>) -> Result<usize> {
    let positions = config.n_positions;
    let problem = match (positions.saturating_sub(len), asked) {
        (0, _) => "the prompt is too long to continue".into(),
        (room, Some(count)) if count > room => format!("--tokens can be at most {room}"),
        (room, _) => return Ok(asked.unwrap_or(DEFAULT_COUNT.min(room))),
    };
    Err(format!("{problem}: the prompt has {len} tokens, and the model takes {positions}").into())
}

/// Writes text to standard output. A character may span several tokens, and waits for its last one.
pub struct Printer<'a> {
    tokenizer: &'a Tokenizer,
    /// The last token that was written, on which the next one's spacing may depend, and those that
    /// wait.
    tokens: Vec<u32>,
}

impl<'a> Printer<'a> {
    pub fn new(tokenizer: &'a Tokenizer, prompt: &[u32]) -> Self {
        let tokens = prompt.last().into_iter().copied().collect();
        Self { tokenizer, tokens }
    }

    pub fn push(&mut self, token: u32) -> Result<()> {
        if self.tokenizer.id_to_token(token).is_none() {
            return Err(format!("the model made token {token}, which tokenizer.json lacks").into());
        }
        self.tokens.push(token);
        let text = self.waiting()?;
        if !text.ends_with(char::REPLACEMENT_CHARACTER) {
            self.tokens = vec![token];
            write(&text)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        Ok(write(&(self.waiting()? + "\n"))?)
    }

    fn waiting(&self) -> Result<String> {
        let written = self.tokenizer.decode(&self.tokens[..1], false)?;
        let all = self.tokenizer.decode(&self.tokens, false)?;
        Ok(all.chars().skip(written.chars().count()).collect())
    }
}

fn write(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes())?;
    out.flush()
}
