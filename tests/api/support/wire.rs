//! Clients that control each byte, and scenes in which a store or a client misbehaves.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

use super::{Fault, MockStore, Server, eventually, metadata, write_metadata};

/// One connection to a server. A read fails after a minute of silence.
pub struct Wire(pub BufReader<TcpStream>);

impl Wire {
    /// Connects and sends `text`.
    pub fn send(server: &Server, text: &str) -> Self {
        let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn get(server: &Server, target: &str) -> Self {
        Self::send(server, &format!("GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n"))
    }

    /// Reads the head of an answer, and gives its status.
    pub fn status(&mut self) -> u16 {
        let lines = self.0.by_ref().lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        head[0].split(' ').nth(1).unwrap().parse().unwrap()
    }

    /// All that arrives until the connection ends, which is an error if it is reset.
    pub fn rest(mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.0.read_to_end(&mut bytes).map(|_| bytes)
    }
}

impl Server {
    pub fn signal(&self, signal: rustix::process::Signal) {
        let pid = rustix::process::Pid::from_child(&self.process);
        rustix::process::kill_process(pid, signal).unwrap();
    }

    /// Starts a server on a configuration file with this text, written into `folder`.
    pub fn configured(folder: impl AsRef<Path>, text: &str) -> Self {
        let path = folder.as_ref().join("hyperslab.toml");
        super::put(&path, text);
        Self::start(&["--config", path.to_str().unwrap()])
    }
}

/// A folder, served through a [`MockStore`] as the source `data`.
pub struct Remote {
    pub server: Server,
    pub store: MockStore,
    pub folder: TempDir,
}

impl Remote {
    pub fn start(arguments: &[&str], write: impl FnOnce(&Path)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path());
        let store = MockStore::start(&folder);
        let server = Server::on(&store.url, arguments);
        store.take();
        Self { server, store, folder }
    }
}

/// Keeps a store's answers back until it is opened or dropped.
#[derive(Default)]
pub struct Gate {
    is_open: Arc<AtomicBool>,
    arrivals: Arc<AtomicUsize>,
}

impl Gate {
    /// Holds the requests whose key has `part` in it.
    pub fn before(store: &MockStore, part: &'static str) -> Self {
        let gate = Self::default();
        let (is_open, arrivals) = (gate.is_open.clone(), gate.arrivals.clone());
        store.set(move |seen| {
            if seen.key.contains(part) {
                arrivals.fetch_add(1, SeqCst);
                while !is_open.load(SeqCst) {
                    std::thread::sleep(Duration::from_millis(5));
                }
            }
            Fault::None
        });
        gate
    }

    pub fn arrivals(&self) -> usize {
        self.arrivals.load(SeqCst)
    }

    #[track_caller]
    pub fn wait(&self) {
        eventually("a request reached the store", || self.arrivals() > 0);
    }

    pub fn open(self) {}
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.is_open.store(true, SeqCst);
    }
}

/// Writes a `uint8` array of so many mebibytes, one to a chunk, which is absent and so all 7.
pub fn write_sevens(folder: impl AsRef<Path>, mebibytes: u64) {
    let fill = json!({"fill_value": 7});
    write_metadata(folder, &metadata("uint8", &[mebibytes, 1 << 20], &[1, 1 << 20], fill));
}
