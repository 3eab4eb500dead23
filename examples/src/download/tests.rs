//! Downloads from a server on the loopback address, which answers as each test tells it to.

use super::{Settings, cached};
use anyhow::Result;
use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};
use tempfile::TempDir;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const CONTENTS: &str = "the real contents";

#[derive(Clone)]
enum Answer {
    Close(String),
    /// The connection stays open after these bytes.
    Stall(String),
}

fn answer(status: &str, headers: &str, body: &str) -> Answer {
    Answer::Close(format!("HTTP/1.1 {status}\r\nconnection: close\r\n{headers}\r\n{body}"))
}

fn page(status: &str, body: &str) -> Answer {
    answer(status, &format!("content-length: {}\r\n", body.len()), body)
}

fn described(etag: &str) -> Answer {
    let size = CONTENTS.len();
    let headers = format!("x-repo-commit: {COMMIT}\r\netag: {etag}\r\ncontent-length: {size}\r\n");
    answer("200 OK", &headers, "")
}

fn head() -> Answer {
    described("W/\"abc\"")
}

fn file() -> Answer {
    page("200 OK", CONTENTS)
}

struct Server {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
    home: TempDir,
}

impl Server {
    /// Gives these answers in order, and then repeats the last.
    fn new(answers: &[Answer]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (requests, answers) = (Arc::new(Mutex::new(Vec::new())), answers.to_vec());
        let log = requests.clone();
        thread::spawn(move || {
            let mut stalled = Vec::new();
            for (number, stream) in listener.incoming().enumerate() {
                let mut stream = stream.unwrap();
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                log.lock().unwrap().push(request.join("\n"));
                let answer = &answers[number.min(answers.len() - 1)];
                let (Answer::Close(text) | Answer::Stall(text)) = answer;
                stream.write_all(text.as_bytes()).unwrap();
                if matches!(answer, Answer::Stall(_)) {
                    stalled.push(stream);
                }
            }
        });
        Self { url, requests, home: TempDir::new().unwrap() }
    }

    fn get(&self, variables: &[(&str, &str)]) -> Result<PathBuf> {
        let own = [("HF_ENDPOINT", &*self.url), ("HF_HOME", self.home.path().to_str().unwrap())];
        cached(&settings(&[&own, variables].concat())?, "owner/model", "weights.bin")
    }

    fn folder(&self) -> PathBuf {
        self.home.path().join("hub/models--owner--model")
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    #[track_caller]
    fn assert_fails(&self, variables: &[(&str, &str)], cause: &str) {
        let message = format!("{:#}", self.get(variables).unwrap_err());
        assert!(message.contains(cause), "{message}");
        assert_eq!(files_in(&self.folder()), Vec::<PathBuf>::new(), "{message}");
    }
}

fn settings(variables: &[(&str, &str)]) -> Result<Settings> {
    Settings::read(|name| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned()))
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

#[test]
fn a_file_is_downloaded_once_to_where_python_looks() {
    let server = Server::new(&[head(), file()]);
    let (path, folder) = (server.get(&[]).unwrap(), server.folder());
    assert_eq!(path, folder.join("snapshots").join(COMMIT).join("weights.bin"));
    assert_eq!(fs::read_to_string(&path).unwrap(), CONTENTS);
    assert_eq!(fs::read_to_string(folder.join("blobs/abc")).unwrap(), CONTENTS);
    assert_eq!(fs::read_to_string(folder.join("refs/main")).unwrap(), COMMIT);
    assert_eq!(files_in(&folder).len(), 3);

    assert_eq!(server.get(&[]).unwrap(), path);
    let [first, second] = server.requests().try_into().unwrap();
    assert!(first.starts_with("HEAD /owner/model/resolve/main/weights.bin "), "{first}");
    assert!(second.starts_with("GET /owner/model/resolve/main/weights.bin "), "{second}");
}

#[test]
fn a_failed_download_leaves_nothing() {
    let as_long = "x".repeat(CONTENTS.len());
    for (contents, cause) in [
        (page("403 Forbidden", &as_long), "answers 403 Forbidden"),
        (page("503 Service Unavailable", &as_long), "answers 503"),
        (page("302 Found", &as_long), "answers 302"),
        (page("200 OK", "<html>Sign in to this network</html>"), "more than the file's 17 bytes"),
        (answer("200 OK", "content-length: 17\r\n", "the r"), "stopped after 5 of 17 bytes"),
        (answer("200 OK", "", "the r"), "sent 5 bytes for a file of 17"),
    ] {
        Server::new(&[head(), contents]).assert_fails(&[], cause);
    }
}

#[test]
fn a_bad_description_leaves_nothing() {
    for (description, cause) in [
        (page("404 Not Found", ""), "answers 404 Not Found"),
        (page("200 OK", ""), "no valid commit"),
        (described("\"../../elsewhere\""), "no valid ETag"),
    ] {
        Server::new(&[description, file()]).assert_fails(&[], cause);
    }
}

#[test]
fn a_busy_server_is_asked_again() {
    let server = Server::new(&[head(), page("429 Too Many Requests", "later"), file()]);
    assert_eq!(fs::read_to_string(server.get(&[]).unwrap()).unwrap(), CONTENTS);
}

#[test]
fn a_blob_of_the_wrong_size_is_replaced() {
    let server = Server::new(&[head(), file()]);
    fs::create_dir_all(server.folder().join("blobs")).unwrap();
    fs::write(server.folder().join("blobs/abc"), "Bad Gateway").unwrap();
    assert_eq!(fs::read_to_string(server.get(&[]).unwrap()).unwrap(), CONTENTS);
}

#[test]
fn a_large_file_comes_from_another_server_which_gets_no_token() {
    let storage = Server::new(&[file()]);
    let linked = format!(
        "location: {}/file\r\nx-repo-commit: {COMMIT}\r\nx-linked-etag: \"def\"\r\n\
         x-linked-size: 17\r\netag: \"abc\"\r\ncontent-length: 0\r\n",
        storage.url
    );
    let renamed = answer("307 Temporary Redirect", "location: /renamed\r\n", "");
    let hub = Server::new(&[renamed, answer("302 Found", &linked, "")]);
    hub.get(&[("HF_TOKEN", "sesame")]).unwrap();
    assert_eq!(fs::read_to_string(hub.folder().join("blobs/def")).unwrap(), CONTENTS);
    assert!(hub.requests().iter().all(|request| request.contains("Bearer sesame")));
    let [request] = storage.requests().try_into().unwrap();
    assert!(!request.contains("sesame"), "{request}");
}

#[test]
fn offline_only_the_cache_is_used() {
    let server = Server::new(&[head(), file()]);
    for on in ["1", "true", "YES", "On"] {
        server.assert_fails(&[("HF_HUB_OFFLINE", on)], "HF_HUB_OFFLINE forbids a download");
    }
    assert_eq!(server.requests().len(), 0);
    let path = server.get(&[("HF_HUB_OFFLINE", "0")]).unwrap();
    assert_eq!(server.get(&[("HF_HUB_OFFLINE", "1")]).unwrap(), path);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_stalled_server_ends_in_an_error_that_names_the_timeout() {
    let (etag, download) = ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT");
    let silence = Answer::Stall(String::new());
    let half = Answer::Stall("HTTP/1.1 200 OK\r\ncontent-length: 17\r\n\r\nthe r".into());
    for (answers, short, long) in [
        (vec![silence.clone()], etag, download),
        (vec![head(), silence], download, etag),
        (vec![head(), half], download, etag),
    ] {
        let variables = [(short, "1"), (long, "18446744073709551615")];
        Server::new(&answers).assert_fails(&variables, &format!("sent nothing for 1s ({short}"));
    }
}

#[test]
fn timeouts_are_whole_seconds_and_ten_by_default() {
    let home = TempDir::new().unwrap();
    let home = ("HF_HOME", home.path().to_str().unwrap());
    let read = settings(&[home, ("HF_HUB_ETAG_TIMEOUT", "0")]).unwrap();
    for timeout in [read.etag_timeout, read.download_timeout] {
        assert_eq!(timeout.duration, Duration::from_secs(10));
    }
    let error = settings(&[home, ("HF_HUB_DOWNLOAD_TIMEOUT", "soon")]).err().unwrap();
    assert!(error.to_string().starts_with("HF_HUB_DOWNLOAD_TIMEOUT is \"soon\""), "{error}");
}
