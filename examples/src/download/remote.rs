//! The two requests for a file of the hub: its version, and its contents.

use super::settings::{Settings, Timeout};
use anyhow::{Context, Error, Result, anyhow, ensure};
use indicatif::{ProgressBar, ProgressFinish};
use reqwest::{
    Method, StatusCode,
    blocking::{Client, Response},
    header::ACCEPT_ENCODING,
    redirect::Policy,
};
use std::{
    fmt,
    fs::File,
    io::{self, Read},
    thread,
    time::Duration,
};

/// The pauses after which a busy server is asked again.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];

/// The error that there is no such file, with its message.
#[derive(Debug)]
pub struct Absent(pub String);

impl fmt::Display for Absent {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Absent {}

/// What the hub says of a file on the main branch.
pub struct Version {
    pub commit: String,
    pub etag: String,
    pub size: u64,
}

pub struct Remote<'a> {
    settings: &'a Settings,
    url: String,
}

impl<'a> Remote<'a> {
    pub fn new(settings: &'a Settings, repository: &str, name: &str) -> Self {
        let endpoint = settings.endpoint.trim_end_matches('/');
        Self { settings, url: format!("{endpoint}/{repository}/resolve/main/{name}") }
    }

    pub fn version(&self) -> Result<Version> {
        // A large file is on another server, which knows no commit. The redirect describes it.
        let within_hub = Policy::custom(|attempt| {
            let is_within = attempt.url().origin() == attempt.previous()[0].origin();
            if is_within { Policy::default().redirect(attempt) } else { attempt.stop() }
        });
        let response = self.send(Method::HEAD, within_hub, self.settings.etag_timeout)?;
        let header = |name| response.headers().get(name)?.to_str().ok();
        let lacks = |what| format!("{} does not answer as the hub does: no valid {what}", self.url);
        let file_name = |text: &str| {
            let text = text.trim_start_matches("W/").trim_matches('"');
            let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            (is_plain && !text.is_empty()).then(|| text.to_owned())
        };
        let etag = header("x-linked-etag").or(header("etag"));
        let own_size = header("content-length").filter(|_| response.status().is_success());
        let size = header("x-linked-size").or(own_size);
        Ok(Version {
            commit: header("x-repo-commit").and_then(file_name).with_context(|| lacks("commit"))?,
            etag: etag.and_then(file_name).with_context(|| lacks("ETag"))?,
            size: size.and_then(|size| size.parse().ok()).with_context(|| lacks("size"))?,
        })
    }

    /// Writes the contents to `file`. It is an error unless they are `size` bytes.
    pub fn download(&self, size: u64, file: &mut File) -> Result<()> {
        let timeout = self.settings.download_timeout;
        let response = self.send(Method::GET, Policy::default(), timeout)?;
        let status = response.status();
        ensure!(status == StatusCode::OK, "{} answers {status}", self.url);
        let bar = ProgressBar::new(size).with_finish(ProgressFinish::AndClear);
        let mut body = bar.wrap_read(response).take(size.saturating_add(1));
        let received = io::copy(&mut body, file).map_err(|error| match error.downcast() {
            Ok(error) => self.explain(error, timeout),
            Err(error) => Error::new(error),
        });
        let received = received
            .with_context(|| format!("it stopped after {} of {size} bytes", bar.position()))?;
        ensure!(received <= size, "{} sent more than the file's {size} bytes", self.url);
        ensure!(received == size, "{} sent {received} bytes for a file of {size}", self.url);
        Ok(())
    }

    /// The timeout applies to the answer, and then anew to each read of its body.
    fn send(&self, method: Method, redirects: Policy, timeout: Timeout) -> Result<Response> {
        let client = Client::builder().redirect(redirects).timeout(timeout.duration);
        let client = client.user_agent(env!("CARGO_PKG_NAME")).build()?;
        let mut pauses = PAUSES.into_iter();
        loop {
            let mut request = client.request(method.clone(), &self.url);
            if let Some(token) = &self.settings.token {
                request = request.bearer_auth(token);
            }
            let response = request.header(ACCEPT_ENCODING, "identity").send();
            let response = response.map_err(|error| self.explain(error, timeout))?;
            let status = response.status();
            let is_busy = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
            if is_busy && let Some(pause) = pauses.next() {
                thread::sleep(pause);
                continue;
            }
            let refusal = format!("{} answers {status}", self.url);
            ensure!(status != StatusCode::NOT_FOUND, Absent(refusal));
            ensure!(!is_busy && !status.is_client_error(), refusal);
            return Ok(response);
        }
    }

    fn explain(&self, error: reqwest::Error, Timeout { duration, variable }: Timeout) -> Error {
        if !error.is_timeout() {
            return error.into();
        }
        anyhow!("{} sent nothing for {duration:?} ({variable} sets that limit)", self.url)
    }
}
