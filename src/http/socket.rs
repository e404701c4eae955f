//! A client's socket, which gives up on a reader that stalls.
//!
//! It ends with a reset unless [`Socket::close`] is called, even if the process is killed: an
//! HTTP/1.0 client, such as a proxy, takes an orderly end for the end of the answer.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::Sleep;

use super::problem::Problem;

/// The limit of the `http` crate.
const LONGEST_URL: usize = 65_534;
/// How long a client may go on sending after its last answer.
const LINGER: Duration = Duration::from_secs(2);
/// The most that is written of a long part before other sockets have a turn.
const TURN: usize = 1 << 20;

pub struct Socket {
    stream: TcpStream,
    timeout: Duration,
    /// Runs while a write is blocked.
    stalled: Option<Pin<Box<Sleep>>>,
    /// Lets the thread's other sockets have a turn, in the middle of a long answer.
    pause: Option<BoxFuture<'static, ()>>,
    /// How many bytes have arrived since anything was written.
    received: usize,
}

impl Socket {
    pub fn new(stream: TcpStream, timeout: Duration) -> Self {
        // Without it the connection still works, only slower.
        _ = stream.set_nodelay(true);
        _ = stream.set_zero_linger();
        // Nothing congests the way to this same machine, and BBR's pacing doubles the time there.
        #[cfg(target_os = "linux")]
        if stream.peer_addr().is_ok_and(|peer| peer.ip().to_canonical().is_loopback()) {
            _ = rustix::net::sockopt::set_tcp_congestion(&stream, "reno");
        }
        Self { stream, timeout, stalled: None, pause: None, received: 0 }
    }

    /// Ends in order, so that all that was written still arrives.
    pub fn close(mut self) -> impl Future<Output = ()> {
        _ = rustix::net::sockopt::set_socket_linger(&self.stream, None);
        async move {
            _ = self.stream.shutdown().await;
            // Unread bytes, such as a refused body, would cause a reset that overtakes the answer.
            let mut nowhere = tokio::io::sink();
            _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut self.stream, &mut nowhere)).await;
        }
    }

    fn with_deadline<T>(
        &mut self,
        context: &mut Context<'_>,
        attempt: Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if attempt.is_ready() {
            self.stalled = None;
            return attempt;
        }
        let deadline =
            self.stalled.get_or_insert_with(|| Box::pin(tokio::time::sleep(self.timeout)));
        ready!(deadline.as_mut().poll(context));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

/// hyper refuses a URL that is too long by itself, with no word of what to do. This gives an answer
/// with those words in place of `parts`, if they are the first bytes after such a request.
fn explained_refusal(received: usize, parts: &[IoSlice]) -> Option<Vec<u8>> {
    let head = parts.first().filter(|_| received > LONGEST_URL)?;
    let status = [414, 431]
        .into_iter()
        .find(|status| head.starts_with(format!("HTTP/1.1 {status} ").as_bytes()))?;
    let detail = format!(
        "the URL or its headers are too long; a URL may have {LONGEST_URL} bytes, so POST the \
         parameters as JSON to the same path"
    );
    let body = serde_json::to_string(&Problem::new(status, "too_large", detail)).ok()?;
    let line = str::from_utf8(head).ok()?.lines().next()?;
    let headers = "content-type: application/problem+json\r\nconnection: close";
    Some(format!("{line}\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).into())
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let outcome = Pin::new(&mut self.stream).poll_read(context, buffer);
        self.received += buffer.filled().len() - before;
        outcome
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if let Some(refusal) = explained_refusal(self.received, parts) {
            // Nothing else is being sent, so the socket has room.
            ready!(Pin::new(&mut self.stream).poll_write(context, &refusal))?;
            return Poll::Ready(Ok(parts.iter().map(|part| part.len()).sum()));
        }
        self.received = 0;
        if let Some(pause) = &mut self.pause {
            ready!(pause.as_mut().poll(context));
            self.pause = None;
        }
        let (stream, offered) =
            (Pin::new(&mut self.stream), parts.iter().map(|part| part.len()).sum());
        let attempt = match parts.iter().position(|part| part.len() > TURN) {
            None => stream.poll_write_vectored(context, parts),
            Some(long) => {
                let shortened = [&parts[..long], &[IoSlice::new(&parts[long][..TURN])]].concat();
                stream.poll_write_vectored(context, &shortened)
            }
        };
        if matches!(attempt, Poll::Ready(Ok(written)) if written < offered) {
            self.pause = Some(Box::pin(tokio::task::yield_now()));
        }
        self.with_deadline(context, attempt)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
