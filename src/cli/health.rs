//! `hyperslab health`, with which an image needs no other program for its health check.

use std::time::Duration;

use anyhow::{Context, ensure};

use super::Layers;
use super::serve::reachable;

const PATIENCE: Duration = Duration::from_secs(3);

pub async fn run(layers: Layers) -> anyhow::Result<()> {
    let listen = layers.settings()?.listen;
    let address = tokio::net::lookup_host(&listen).await.ok().and_then(|mut found| found.next());
    let address = reachable(address.with_context(|| format!("listen: '{listen}' is no address"))?);
    let client = reqwest::Client::builder().no_proxy().timeout(PATIENCE).build()?;
    let status = client.get(format!("http://{address}/healthz")).send().await?.status();
    // A server that says it is overloaded is alive, and a restart would not help it.
    ensure!(matches!(status.as_u16(), 200 | 503), "{address} answered {status}");
    Ok(())
}
