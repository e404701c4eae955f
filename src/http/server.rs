//! Accepts HTTP/1.1 connections, and drains them on request.

use std::error::Error as _;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::access::without_path_token;
use super::metrics::Metrics;
use super::socket::Socket;
use super::upload::Uploads;
use super::{App, SharedApp};
use crate::error::{Error, Result, error};
use crate::service::Service;

/// Connections past the limit that are told so; any more are just closed.
const REFUSALS: i64 = 256;
/// Past this many connections waiting to be accepted, a client loses a second to a retry.
const BACKLOG: i32 = 4096;

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    app: SharedApp,
    router: Router,
    connections: TaskTracker,
    draining: CancellationToken,
}

impl Server {
    pub async fn bind(service: Service) -> Result<Self> {
        let listen = &service.settings.listen;
        let failed = |cause: std::io::Error| {
            error!(BadRequest, "cannot listen on {listen}: {cause}; give --listen a free HOST:PORT")
        };
        let listener = TcpListener::bind(listen).await.map_err(failed)?;
        rustix::net::listen(&listener, BACKLOG).map_err(|cause| failed(cause.into()))?;
        let address = listener.local_addr().map_err(failed)?;
        let app = Arc::new(App {
            metrics: Metrics::new(&service),
            turns: Semaphore::new(service.settings.max_requests.get() as usize),
            uploads: Uploads::new(&service.settings),
            is_loopback: address.ip().is_loopback(),
            service,
        });
        let (connections, draining) = Default::default();
        Ok(Self { router: super::router(&app)?, listener, address, app, connections, draining })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn service(&self) -> &Service {
        &self.app.service
    }

    /// Serves until `stop`, then lets the answers under way finish.
    pub async fn run(&self, stop: impl Future<Output = ()>) {
        let mut stop = pin!(stop);
        loop {
            tokio::select! {
                () = &mut stop => break,
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, _)) => self.connect(stream),
                    Err(cause) => {
                        tracing::warn!(%cause, "cannot accept a connection");
                        tokio::time::sleep(Duration::from_millis(50)).await;
                    }
                },
            }
        }
        // Refuses new connections at once, so that a balancer tries another replica.
        _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
        self.draining.cancel();
        self.connections.close();
        let patience = self.app.service.settings.shutdown_timeout.0;
        if tokio::time::timeout(patience, self.connections.wait()).await.is_err() {
            tracing::warn!("answers were still under way after shutdown_timeout");
        }
    }

    fn connect(&self, stream: TcpStream) {
        let (settings, open) = (&self.app.service.settings, self.app.metrics.connections.clone());
        let room = i64::from(settings.max_connections.get()) - open.get();
        let router = if room > 0 {
            self.router.clone()
        } else {
            self.app.metrics.refused_connections.inc();
            if room <= -REFUSALS {
                return;
            }
            Router::new().fallback(async || {
                error!(Overloaded, "the server is at max_connections; try again shortly")
            })
        };
        let timeout = settings.client_timeout.0;
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(timeout).keep_alive(room > 0);
        // A token of its own, so that connections share no lock.
        let (busy, draining) = (self.connections.token(), self.draining.child_token());
        open.inc();
        tokio::spawn(async move {
            let mut socket = Socket::new(stream, timeout);
            let is_whole = converse(&http, &mut socket, router, draining).await;
            let closing = is_whole.then(|| socket.close());
            drop(busy);
            if let Some(closing) = closing {
                closing.await;
            }
            open.dec();
        });
    }
}

/// Answers requests until the connection ends. Tells whether every answer was written whole.
async fn converse(
    http: &http1::Builder,
    socket: &mut Socket,
    router: Router,
    draining: CancellationToken,
) -> bool {
    let routes = TowerToHyperService::new(router);
    let service = service_fn(|request| routes.call(without_path_token(request)));
    let mut connection = http.serve_connection(TokioIo::new(socket), service);
    let outcome = match draining.run_until_cancelled(&mut connection).await {
        Some(outcome) => outcome,
        None => {
            Pin::new(&mut connection).graceful_shutdown();
            connection.await
        }
    };
    let Err(failure) = outcome else { return true };
    let mut causes = std::iter::successors(failure.source(), |&cause| cause.source());
    if let Some(error) = causes.find_map(|cause| cause.downcast_ref::<Error>()) {
        tracing::warn!(detail = error.to_string(), "an answer was broken off");
    }
    // These arise between answers, while the last one may still be on its way.
    failure.is_timeout() || failure.is_parse()
}
