//! Downloads the tiny model from a mock hub on this machine.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::{fs, thread};

use crate::tiny::Tiny;
use crate::{assert_fails, gpt2, on, text_of};

/// Serves the files of `folder` as the model `own/tiny`, and returns the hub's address. A mirror
/// gives a file's version only for `HEAD`.
fn serve(folder: &Path, is_mirror: bool) -> String {
    let (listener, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), folder.to_owned());
    let address = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = request[0].split(' ').nth(1).unwrap();
            let name = path
                .strip_prefix("/own/tiny/resolve/main/")
                .unwrap_or("none");
            let (status, body) =
                fs::read(folder.join(name)).map_or((404, vec![]), |body| (200, body));
            let (len, etag) = (body.len(), name.replace('.', ""));
            let version = match is_mirror && request[0].starts_with("GET") {
                true => String::new(),
                false => format!("X-Repo-Commit: 1\r\nETag: {etag}\r\n"),
            };
            let head = format!(
                "HTTP/1.1 {status} -\r\nConnection: close\r\n{version}\
                 Content-Range: bytes 0-0/{len}\r\nContent-Length: {len}\r\n\r\n"
            );
            // The client leaves early when it wants only the headers.
            let _ = client.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    address
}

fn from_hub(address: &str, home: &Path, name: &str) -> Command {
    let mut command = gpt2();
    let is_inherited =
        |name: &str| name.starts_with("HF_") || name.to_lowercase().ends_with("_proxy");
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_inherited))
    {
        command.env_remove(name);
    }
    command
        .env("HF_ENDPOINT", address)
        .env("HF_HOME", home)
        .args(["--model", name, "1 2"]);
    command
}

#[test]
fn a_model_is_downloaded_once() {
    download_once(false);
    download_once(true);
}

fn download_once(is_mirror: bool) {
    let (model, home) = (Tiny::new().write(), tempfile::tempdir().unwrap());
    let (address, home) = (serve(model.path(), is_mirror), home.path());
    let expected = text_of(on(&model).arg("1 2"));
    let command = || from_hub(&address, home, "own/tiny");
    assert_fails(
        command().env("HF_HUB_OFFLINE", "1"),
        &["config.json", "HF_HUB_OFFLINE"],
    );
    assert_eq!(text_of(&mut command()), expected);
    assert!(
        home.join("hub/models--own--tiny/snapshots/1/model.safetensors")
            .is_file()
    );

    drop(model);
    assert_eq!(text_of(&mut command()), expected);
    let mut moved = from_hub(&address, &home.join("elsewhere"), "own/tiny");
    assert_eq!(
        text_of(moved.env("HF_HUB_CACHE", home.join("hub"))),
        expected
    );
}

#[test]
fn a_model_that_cannot_be_had_is_named() {
    let (model, home) = (Tiny::new().write(), tempfile::tempdir().unwrap());
    let address = serve(model.path(), false);
    let fails = |name, words| assert_fails(&mut from_hub(&address, home.path(), name), words);
    fails("own/other", &["own/other", "config.json", "404"]);
    for name in ["./missing", "/missing", "a/b/c", "", "two words", "own/.."] {
        fails(name, &["neither a folder nor a name"]);
    }
    fs::remove_file(model.path().join("model.safetensors")).unwrap();
    fails("own/tiny", &["own/tiny", "model.safetensors", "404"]);
}
