//! Finds a model's files in a folder, or gets them through the Hugging Face hub's client and cache.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::time::Duration;

use hf_hub::api::sync::{ApiBuilder, ApiError};
use hf_hub::{Cache, Repo};
use indicatif::{ProgressBar, ProgressStyle};

use crate::Result;

/// Returns the path of one of a model's files, and downloads it first if need be.
pub fn find(model: &Path, file: &str) -> Result<PathBuf> {
    let path = match model.to_str().filter(|name| is_hub_name(name)) {
        _ if model.is_dir() => model.join(file),
        Some(name) => fetch(name, file).map_err(|error| {
            format!("{name} is not a folder, and its {file} cannot be had from the hub: {error}")
        })?,
        None => return Err(format!("{model:?} is neither a folder nor a name on the hub").into()),
    };
    let mut start = String::new();
    let needs = "a model needs config.json, tokenizer.json and one unsharded model.safetensors";
    let opened =
        File::open(&path).map_err(|error| format!("{}: {error}; {needs}", path.display()))?;
    if opened.take(16).read_to_string(&mut start).is_ok() && start == "version https://" {
        return Err(format!(
            "{} is a Git LFS pointer: run `git lfs pull`",
            path.display()
        )
        .into());
    }
    Ok(path)
}

/// Returns whether `name` is like `gpt2` or `openai-community/gpt2`.
fn is_hub_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let is_part = |part: &str| part.starts_with(|c| c != '.') && part.chars().all(is_allowed);
    name.splitn(2, '/').all(is_part) && !Path::new(name).is_file()
}

fn fetch(name: &str, file: &str) -> Result<PathBuf> {
    // The Rust client reads fewer of the hub's variables than the Python one, whose cache it
    // shares.
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let under = |name, rest| {
        let folder = PathBuf::from(variable(name)?).join(rest);
        match folder.strip_prefix("~") {
            Ok(in_home) => Some(std::env::home_dir()?.join(in_home)),
            Err(_) => Some(folder),
        }
    };
    let in_home = under("HF_HOME", "hub")
        .or_else(|| under("XDG_CACHE_HOME", "huggingface/hub"))
        .or_else(|| Some(std::env::home_dir()?.join(".cache/huggingface/hub")))
        .ok_or("there is no home folder for the hub's cache: set HF_HOME")?;
    let token = variable("HF_TOKEN").or_else(|| Cache::new(in_home.clone()).token());
    let cache = Cache::new(under("HF_HUB_CACHE", "").unwrap_or(in_home));
    if let Some(path) = cache.model(name.into()).get(file) {
        return Ok(path);
    }
    let is_on = |value: String| ["1", "on", "true", "yes"].contains(&&*value.to_lowercase());
    if variable("HF_HUB_OFFLINE").is_some_and(is_on) {
        return Err("it is not in the cache, and HF_HUB_OFFLINE is set".into());
    }
    let mut client = ApiBuilder::from_cache(cache.clone())
        .with_token(token.clone())
        .with_retries(3);
    if let Some(endpoint) = variable("HF_ENDPOINT") {
        client = client.with_endpoint(endpoint.trim_end_matches('/').into());
    }
    let model = client.build()?.model(name.into());
    match model.download(file) {
        Err(ApiError::MissingHeader(_)) => from_mirror(&model.url(file), token, &cache, name, file),
        result => Ok(result?),
    }
}

/// Downloads from a mirror that gives a file's commit only for `HEAD`, which the client never asks.
fn from_mirror(
    url: &str,
    token: Option<String>,
    cache: &Cache,
    name: &str,
    file: &str,
) -> Result<PathBuf> {
    let agent = ureq::builder()
        .try_proxy_from_env(true)
        .timeout_read(Duration::from_secs(300))
        .build();
    let request = |method| match &token {
        Some(token) => agent
            .request(method, url)
            .set("Authorization", &format!("Bearer {token}")),
        None => agent.request(method, url),
    };
    let head = request("HEAD").call()?;
    let commit = (head.header("X-Repo-Commit"))
        .filter(|commit| commit.chars().all(|c| c.is_ascii_hexdigit()))
        .ok_or(format!("{url} does not answer as a hub does"))?;
    let of_model = cache.path().join(Repo::model(name.into()).folder_name());
    let folder = of_model.join("snapshots").join(commit);
    std::fs::create_dir_all(&folder)?;

    let len = head
        .header("Content-Length")
        .and_then(|len| len.parse().ok());
    let progress = ProgressBar::new(len.unwrap_or(0))
        .with_style(ProgressStyle::with_template(
            "{msg} {wide_bar} {bytes}/{total_bytes} ({eta})",
        )?)
        .with_message(file.to_owned());
    // The file enters the cache only once it is whole. Until then it has no name, so that an
    // interrupted download leaves nothing behind.
    let (body, mut unnamed) = (
        request("GET").call()?.into_reader(),
        tempfile::tempfile_in(&folder)?,
    );
    std::io::copy(&mut progress.wrap_read(body), &mut unnamed)?;
    unnamed.rewind()?;
    let part = tempfile::tempdir_in(&of_model)?;
    std::io::copy(&mut unnamed, &mut File::create(part.path().join(file))?)?;
    std::fs::rename(part.path().join(file), folder.join(file))?;
    cache.model(name.into()).create_ref(commit)?;
    Ok(folder.join(file))
}
