//! Models by name, from a mock of the hub on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::lifetime::Program;
use crate::tiny;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// Serves the small model as `owner/tiny`. Returns its address and its count of requests.
fn mock_hub() -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let requests = Arc::new(AtomicUsize::new(0));
    let count = requests.clone();
    let model = tiny::folder();
    std::fs::write(model.path().join("tokenizer_config.json"), "{}").unwrap();
    let files = files_in(model.path());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            count.fetch_add(1, SeqCst);
            answer(stream.unwrap(), &files);
        }
    });
    (address, requests)
}

/// The name and content of each file, in subfolders too.
fn files_in(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let mut files = Vec::new();
    for entry in folder.read_dir().unwrap().flatten() {
        let (name, path) = (entry.file_name().into_string().unwrap(), entry.path());
        if path.is_dir() {
            let inner = files_in(&path).into_iter();
            files.extend(inner.map(|(file, bytes)| (format!("{name}/{file}"), bytes)));
        } else {
            files.push((name, std::fs::read(path).unwrap()));
        }
    }
    files
}

fn answer(mut stream: TcpStream, files: &[(String, Vec<u8>)]) {
    let lines = BufReader::new(&stream).lines().map(Result::unwrap);
    let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let is_wanted = |name| request[0].contains(&format!(" /owner/tiny/resolve/main/{name} "));
    let number = files.iter().position(|(name, _)| is_wanted(name)).unwrap();
    let bytes = &files[number].1;
    let head = format!(
        "HTTP/1.1 200 OK\r\nConnection: close\r\nETag: \"{number}\"\r\n\
         X-Repo-Commit: {COMMIT}\r\nContent-Length: {}\r\n\r\n",
        bytes.len()
    );
    stream.write_all(head.as_bytes()).unwrap();
    if request[0].starts_with("GET") {
        stream.write_all(bytes).unwrap();
    }
}

fn use_hub(command: &mut Command, address: &str, home: &Path) {
    command
        .env_remove("HF_TOKEN")
        .env_remove("HF_TOKEN_PATH")
        .env_remove("HF_HUB_CACHE")
        .env_remove("HF_HUB_OFFLINE")
        .env_remove("HUGGINGFACE_HUB_CACHE")
        .env("HF_HOME", home)
        .env("HF_ENDPOINT", address)
        .env("NO_PROXY", "127.0.0.1");
}

/// The error of a start with an empty cache and this variable.
fn refusal(address: &str, (name, value): (&str, &str)) -> String {
    let home = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_embedding-server"));
    use_hub(&mut command, address, home.path());
    let arguments = ["--port", "0", "--model", "owner/tiny"];
    let output = command.args(arguments).env(name, value).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_hub_that_never_answers_ends_the_start() {
    let silent = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = format!("http://{}", silent.local_addr().unwrap());
    let error = refusal(&address, ("HF_HUB_DOWNLOAD_TIMEOUT", "1"));
    assert!(error.contains("sent nothing for 1s"), "{error}");
}

#[test]
fn offline_the_hub_is_never_asked() {
    let (address, requests) = mock_hub();
    let error = refusal(&address, ("HF_HUB_OFFLINE", "True"));
    assert!(error.contains("HF_HUB_OFFLINE"), "{error}");
    assert_eq!(requests.load(SeqCst), 0);
}

#[test]
fn the_hub_is_asked_only_until_the_whole_model_is_cached() {
    let ((address, requests), home) = (mock_hub(), tempfile::tempdir().unwrap());
    let requests_of_a_start = || {
        let (_program, client) = Program::start_with("owner/tiny".as_ref(), |command| {
            use_hub(command, &address, home.path());
        });
        client.embed(&[vec![3]]).answer().assert_embeds(&[vec![3]]);
        requests.swap(0, SeqCst)
    };
    assert_ne!(requests_of_a_start(), 0);
    assert_eq!(requests_of_a_start(), 0);

    let snapshots = home.path().join("hub/models--owner--tiny/snapshots");
    std::fs::remove_file(snapshots.join(COMMIT).join("tokenizer.json")).unwrap();
    assert_ne!(requests_of_a_start(), 0);
    assert_eq!(requests_of_a_start(), 0);
}
