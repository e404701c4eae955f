use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::HeaderMap;
use serde_json::Value;
use tempfile::NamedTempFile;

/// The binary, with no variables: nothing can give it credentials or a proxy.
pub fn hyperslab() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hyperslab"));
    command.env_clear();
    command
}

/// A running `hyperslab serve`, ended when dropped.
pub struct Server {
    pub url: String,
    /// The line that suggests a request.
    pub example: String,
    pub process: Child,
    pub stdout: BufReader<ChildStdout>,
    log: NamedTempFile,
    client: Client,
}

impl Server {
    pub fn start(arguments: &[&str]) -> Self {
        Self::from(hyperslab().arg("serve").args(arguments))
    }

    /// Serves a folder or file as the source `data`.
    pub fn on(location: impl AsRef<Path>, arguments: &[&str]) -> Self {
        Self::start(
            &[&[format!("data={}", location.as_ref().display()).as_str()], arguments].concat(),
        )
    }

    pub fn from(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        command
            .args(["--listen", "127.0.0.1:0"])
            .stdout(Stdio::piped())
            .stderr(log.reopen().unwrap());
        let mut process = command.spawn().unwrap();
        let (mut stdout, mut line) =
            (BufReader::new(process.stdout.take().unwrap()), String::new());
        stdout.read_line(&mut line).unwrap();
        let url = line.trim().trim_start_matches("Serving on ").to_owned();
        // The search for an example reads the sources, and would meet a test's writes half done.
        let mut example = String::new();
        stdout.read_line(&mut example).unwrap();
        let client = Client::builder()
            .no_proxy()
            .timeout(std::time::Duration::from_secs(120))
            .build()
            .unwrap();
        let server = Self { url, example, process, stdout, log, client };
        assert!(server.url.starts_with("http://"), "it did not start: {}", server.log());
        server
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn request(&self, method: Method, target: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{target}", self.url))
    }

    pub fn get(&self, target: &str) -> Reply {
        self.get_with(target, &[])
    }

    pub fn get_with(&self, target: &str, headers: &[(&str, &str)]) -> Reply {
        let request = self.request(Method::GET, target);
        Reply::of(
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)),
        )
    }

    pub fn post(&self, target: &str, body: &Value) -> Reply {
        Reply::of(self.request(Method::POST, target).json(body))
    }

    /// The `data` of a JSON slice of the source `data`, such as `a?sel=0`.
    #[track_caller]
    pub fn values(&self, path_and_query: &str) -> Value {
        self.get(&format!("/v1/slice/data/{path_and_query}")).ok().json()["data"].take()
    }

    pub fn metric(&self, name: &str) -> f64 {
        let text = self.get("/metrics").ok().text();
        let value = text.lines().find_map(|line| line.strip_prefix(&format!("hyperslab_{name} ")));
        value.unwrap_or_else(|| panic!("no {name} in {text}")).parse().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

pub struct Reply {
    pub url: String,
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn of(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        let (url, status, headers) =
            (response.url().to_string(), response.status().as_u16(), response.headers().clone());
        Self { url, status, headers, body: response.bytes().unwrap().into() }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, 200, "{}: {}", self.url, self.text());
        self
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body)
            .unwrap_or_else(|cause| panic!("{cause}: {}", self.text()))
    }

    pub fn numbers<T: bytemuck::Pod>(&self) -> Vec<T> {
        self.body.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .unwrap_or_else(|| panic!("no {name} in {:?}", self.headers))
            .to_str()
            .unwrap()
    }

    /// Asserts a problem document with this status, whose detail has these words and no host path.
    #[track_caller]
    pub fn refused(&self, status: u16, words: &str) {
        let shown: String = self.text().chars().take(400).collect();
        assert_eq!(self.status, status, "{}: {shown}", self.url);
        assert_eq!(self.header("content-type"), "application/problem+json");
        let problem = self.json();
        let detail = problem["detail"].as_str().unwrap();
        assert!(problem["status"] == status && problem["code"].is_string(), "{problem}");
        assert!(detail.contains(words), "{}: {words:?} is not in {detail:?}", self.url);
        for folder in [std::env::temp_dir().to_str().unwrap(), env!("CARGO_TARGET_TMPDIR")] {
            assert!(!detail.contains(folder), "a host path is in {detail:?}");
        }
    }
}
