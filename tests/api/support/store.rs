//! A folder served on loopback like an object store, which counts requests and can misbehave.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// A request, as the store saw it.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub method: String,
    pub key: String,
    pub query: String,
    pub range: Option<String>,
    pub if_match: Option<String>,
    pub authorization: Option<String>,
    /// The request's line and all its headers.
    pub head: String,
    /// The length of the body that was sent.
    pub bytes: u64,
    /// How many earlier requests had been answered when it arrived. One round shares a number.
    pub round: usize,
}

#[derive(Clone, Debug)]
pub enum Fault {
    None,
    Delay(Duration),
    Status(u16),
    Redirect(String),
    /// A status with this body.
    Message(u16, &'static str),
    /// A status with these header lines and this body.
    Answer(u16, String, String),
    /// The usual answer, with these header lines as well.
    Headers(&'static str),
    /// The whole object in chunks, with no length.
    Chunked,
    Reset,
    /// Closes the connection in order, without an answer.
    Close,
    /// Announces the whole body, and sends half.
    ShortBody,
    IgnoreRange,
    /// Sends no ETag, and so ignores preconditions.
    NoEtag,
    /// Sends the time of each file's last change, and not one old date for all.
    TrueDates,
}

type Policy = Arc<dyn Fn(&Seen) -> Fault + Send + Sync>;

struct State {
    root: PathBuf,
    answered: Mutex<Vec<Seen>>,
    policy: Mutex<Policy>,
}

pub struct MockStore {
    pub url: String,
    state: Arc<State>,
}

impl MockStore {
    pub fn start(root: impl AsRef<Path>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let policy: Policy = Arc::new(|_| Fault::None);
        let state = Arc::new(State {
            root: root.as_ref().into(),
            answered: Mutex::default(),
            policy: policy.into(),
        });
        let shared = state.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let state = shared.clone();
                std::thread::spawn(move || state.converse(socket));
            }
        });
        Self { url, state }
    }

    /// Decides, for each request from now on, how to misbehave.
    pub fn set(&self, policy: impl Fn(&Seen) -> Fault + Send + Sync + 'static) {
        *self.state.policy.lock().unwrap() = Arc::new(policy);
    }

    /// The requests answered since the last call.
    pub fn take(&self) -> Vec<Seen> {
        std::mem::take(&mut self.state.answered.lock().unwrap())
    }
}

impl State {
    fn converse(&self, mut socket: TcpStream) -> Option<()> {
        socket.set_nodelay(true).ok()?;
        let mut lines = BufReader::new(socket.try_clone().ok()?).lines().map_while(Result::ok);
        loop {
            let head: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
            let mut words = head.first()?.split(' ');
            let header = |name: &str| {
                let mut fields = head.iter().filter_map(|line| line.split_once(": "));
                fields
                    .find(|field| field.0.eq_ignore_ascii_case(name))
                    .map(|field| field.1.to_owned())
            };
            let (method, target) = (words.next()?, &words.next()?[1..]);
            let (path, query) = target.split_once('?').unwrap_or((target, ""));
            let mut seen = Seen {
                method: method.into(),
                key: percent_encoding::percent_decode_str(path).decode_utf8_lossy().into(),
                query: query.into(),
                range: header("range"),
                if_match: header("if-match"),
                authorization: header("authorization"),
                head: head.join("\n"),
                bytes: 0,
                round: self.answered.lock().unwrap().len(),
            };
            let policy = self.policy.lock().unwrap().clone();
            let fault = policy(&seen);
            let (status, headers, mut body) = self.answer(&seen, &fault);
            let mut framing = format!("Content-Length: {}", body.len());
            if matches!(fault, Fault::Chunked) && !body.is_empty() {
                framing = "Transfer-Encoding: chunked".into();
                let size = format!("{:x}\r\n", body.len());
                body = [size.as_bytes(), &body, b"\r\n0\r\n\r\n"].concat();
            }
            let head = format!("HTTP/1.1 {status} -\r\n{framing}\r\n{headers}\r\n");
            body.truncate(if seen.method == "HEAD" {
                0
            } else {
                body.len() >> u8::from(matches!(fault, Fault::ShortBody))
            });
            seen.bytes = body.len() as u64;
            self.answered.lock().unwrap().push(seen);
            if matches!(fault, Fault::Reset) {
                rustix::net::sockopt::set_socket_linger(&socket, Some(Duration::ZERO)).ok()?;
            }
            if matches!(fault, Fault::Reset | Fault::Close) {
                return None;
            }
            socket.write_all(&[head.as_bytes(), &body].concat()).ok()?;
            if matches!(fault, Fault::ShortBody) {
                return None;
            }
        }
    }

    fn answer(&self, seen: &Seen, fault: &Fault) -> (u16, String, Vec<u8>) {
        let bare = |status| (status, String::new(), Vec::new());
        match fault {
            Fault::Status(status) => return bare(*status),
            Fault::Message(status, body) => return (*status, String::new(), (*body).into()),
            Fault::Answer(status, lines, body) => {
                return (*status, lines.clone(), body.clone().into());
            }
            Fault::Redirect(to) => return (302, format!("Location: {to}\r\n"), Vec::new()),
            Fault::Delay(delay) => std::thread::sleep(*delay),
            _ => {}
        }
        let opened = std::fs::File::open(self.root.join(&seen.key))
            .and_then(|file| Ok((file.metadata()?, file)));
        let Some((metadata, file)) = opened.ok().filter(|opened| opened.0.is_file()) else {
            return bare(404);
        };
        let (size, mut hasher) = (metadata.len(), DefaultHasher::new());
        (size, metadata.ino(), metadata.modified().unwrap()).hash(&mut hasher);
        let etag = format!("\"{:x}\"", hasher.finish());
        let mut headers = "Last-Modified: Tue, 14 Nov 2023 22:13:20 GMT\r\n".to_owned();
        if matches!(fault, Fault::TrueDates) {
            let mut dates = Vec::new();
            headers::Header::encode(
                &headers::LastModified::from(metadata.modified().unwrap()),
                &mut dates,
            );
            headers = format!("Last-Modified: {}\r\n", dates[0].to_str().unwrap());
        }
        if matches!(fault, Fault::NoEtag) {
            headers.clear();
        } else if seen.if_match.as_ref().is_some_and(|wanted| *wanted != etag) {
            return bare(412);
        } else {
            headers += &format!("ETag: {etag}\r\n");
        }
        if let Fault::Headers(lines) = fault {
            headers += lines;
        }
        let ignores_range = matches!(fault, Fault::IgnoreRange | Fault::Chunked);
        let asked = seen.range.as_ref().filter(|_| !ignores_range);
        let (status, range) = match asked
            .and_then(|range| range.strip_prefix("bytes=")?.split_once('-'))
        {
            None => (200, 0..size),
            Some(("", tail)) => (206, size.saturating_sub(tail.parse().unwrap())..size),
            Some((first, last)) => (
                206,
                first.parse().unwrap()..last.parse().map_or(size, |last: u64| size.min(last + 1)),
            ),
        };
        if status == 206 {
            if range.is_empty() {
                return bare(416);
            }
            headers +=
                &format!("Content-Range: bytes {}-{}/{size}\r\n", range.start, range.end - 1);
        }
        let mut body = vec![0; (range.end - range.start) as usize];
        if seen.method != "HEAD" {
            file.read_exact_at(&mut body, range.start).unwrap();
        }
        (status, headers, body)
    }
}
