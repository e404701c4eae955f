//! Accepts HTTP/1.1 connections, and drains them on request.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

use super::metrics::Metrics;
use super::socket::Socket;
use super::{App, Shared};
use crate::error::{Error, Result, error};
use crate::service::Service;

/// Connections past the limit that are told so; any more are just closed.
const REFUSALS: i64 = 256;

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    app: Shared,
    router: Router,
}

impl Server {
    pub async fn bind(service: Service) -> Result<Self> {
        let listen = &service.settings.listen;
        let failed =
            |cause: std::io::Error| error!(BadRequest, "cannot listen on {listen}: {cause}");
        let listener = TcpListener::bind(listen).await.map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        let app = Arc::new(App {
            metrics: Metrics::new(&service),
            turns: Semaphore::new(service.settings.max_requests as usize),
            is_loopback: address.ip().is_loopback(),
            service,
        });
        Ok(Self { router: super::router(&app)?, listener, address, app })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn service(&self) -> &Service {
        &self.app.service
    }

    /// Serves until `stop`, then lets the answers under way finish.
    pub async fn run(&self, stop: impl Future<Output = ()>) {
        let (graceful, mut stop) = (GracefulShutdown::new(), std::pin::pin!(stop));
        loop {
            tokio::select! {
                () = &mut stop => break,
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, _)) => self.connect(stream, &graceful),
                    Err(cause) => {
                        tracing::warn!(%cause, "cannot accept a connection");
                        tokio::time::sleep(Duration::from_millis(50)).await;
                    }
                },
            }
        }
        // Refuses new connections at once, so that a balancer tries another replica.
        _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
        if tokio::time::timeout(self.app.service.settings.shutdown_timeout.0, graceful.shutdown())
            .await
            .is_err()
        {
            tracing::warn!("answers were still under way after shutdown_timeout");
        }
    }

    fn connect(&self, stream: TcpStream, graceful: &GracefulShutdown) {
        let (settings, open) = (&self.app.service.settings, self.app.metrics.connections.clone());
        let room = i64::from(settings.max_connections) - open.get();
        let router = match room {
            1.. => self.router.clone(),
            _ if room > -REFUSALS => Router::new().fallback(async || {
                error!(Overloaded, "the server is at max_connections; try again shortly")
            }),
            _ => return,
        };
        let socket = TokioIo::new(Socket::new(stream, settings.client_timeout.0));
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(settings.client_timeout.0)
            .keep_alive(room > 0)
            .serve_connection(socket, TowerToHyperService::new(router));
        let connection = graceful.watch(connection);
        open.inc();
        tokio::spawn(async move {
            let outcome = connection.await;
            open.dec();
            let mut causes = std::iter::successors(
                outcome.as_ref().err().map(|cause| cause as &dyn std::error::Error),
                |cause| cause.source(),
            );
            if let Some(error) = causes.find_map(|cause| cause.downcast_ref::<Error>()) {
                tracing::warn!(detail = error.to_string(), "an answer was broken off");
            }
        });
    }
}
