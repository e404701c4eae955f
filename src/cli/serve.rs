//! `hyperslab serve`.

use std::collections::VecDeque;
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::ensure;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::signal::unix::{SignalKind, signal};

use super::{Layers, logging, printable};
use crate::catalog::Catalog;
use crate::http::Server;
use crate::service::Service;
use crate::store::{Location, join};

const PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct ServeArguments {
    /// A path, or an s3://, gs://, az:// or http(s):// URL. NAME defaults to its last component.
    /// With *, ** or {name}, in quotes, all that match are one dataset
    #[arg(value_name = "[NAME=]LOCATION")]
    locations: Vec<String>,
    /// The axis along which the members of each pattern are joined [default: the one whose labels differ]
    #[arg(long, value_name = "AXIS")]
    join: Option<String>,
    #[command(flatten)]
    layers: Layers,
}

pub async fn run(arguments: ServeArguments) -> anyhow::Result<()> {
    let mut settings = arguments.layers.settings()?;
    for argument in &arguments.locations {
        let name = settings.add_source(argument)?;
        if let Some(Location::Path(path)) =
            settings.sources[&name].location.place().map(str::parse).transpose()?
        {
            ensure!(path.exists(), "{} does not exist", path.display());
        }
    }
    if let Some(axis) = &arguments.join {
        let mut collections = settings
            .sources
            .values_mut()
            .filter(|source| source.location.place().is_none())
            .peekable();
        ensure!(
            collections.peek().is_some(),
            "--join needs a pattern; put it in quotes, so that the shell leaves it"
        );
        collections.for_each(|source| source.join = Some(axis.clone()));
    }
    ensure!(
        settings.demo || !settings.sources.is_empty(),
        "there is nothing to serve; give a location, or --demo"
    );
    let log = logging::start(&settings)?;

    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let server = Server::bind(Service::new(settings)?).await?;
    for collection in server.service().collections.values() {
        let collection = collection.clone();
        tokio::spawn(async move { collection.open().await });
    }
    let stop = async {
        terminate.recv().await;
        tracing::info!("draining");
    };
    tokio::select! {
        () = server.run(stop) => Ok(()),
        _ = interrupt.recv() => {
            drop(log);
            std::process::exit(130)
        }
        () = async { greet(&server).await; std::future::pending().await } => Ok(()),
    }
}

/// Where this machine reaches a server that listens on `address`.
pub fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    address
}

/// Prints the URL, and one request that works.
async fn greet(server: &Server) {
    let address = reachable(server.address());
    let say = |line: String| _ = writeln!(std::io::stdout(), "{line}");
    say(format!("Serving on http://{address}"));
    let Service { catalog, settings, .. } = server.service();
    let mut reason = None;
    let found = tokio::time::timeout(Duration::from_secs(3), example(catalog, &mut reason)).await;
    let is_empty = found == Ok(None);
    let (path, route) = found.ok().flatten().unwrap_or((String::new(), "nodes".into()));
    let protected = settings.token.is_some()
        || catalog.source(&path).is_ok_and(|source| !source.tokens.is_empty());
    let header = if protected { " -H \"Authorization: Bearer $HYPERSLAB_TOKEN\"" } else { "" };
    say(format!("Try: curl{header} 'http://{address}/v1/{route}'"));
    if is_empty {
        let why = reason.unwrap_or_else(|| "`hyperslab info LOCATION` shows why.".into());
        say(format!("No array was found near the top; {}", printable(&why)));
    }
}

/// The path of an array near the top, and the route to a few of its values.
/// `reason` is given the first failure on the way.
async fn example(catalog: &Catalog, reason: &mut Option<String>) -> Option<(String, String)> {
    let (mut queue, mut best) = (catalog.sources().keys().cloned().collect::<VecDeque<_>>(), None);
    for _ in 0..24 {
        let Some(path) = queue.pop_front() else { break };
        let node = catalog.glance(&path).await;
        let Ok(node) = node.map_err(|error| reason.get_or_insert(error.to_string())) else {
            continue;
        };
        let Some(array) = &node.array else {
            let children = catalog.children(&path, None, 8).await.map(|children| children.nodes);
            children
                .unwrap_or_default()
                .iter()
                .rev()
                .for_each(|(name, _)| queue.push_front(join(&path, name)));
            continue;
        };
        let shape = &array.values.info().shape;
        if !shape.contains(&0) && best.as_ref().is_none_or(|(rank, _, _)| shape.len() > *rank) {
            let term = |(axis, len): (usize, &u64)| {
                if axis + 2 < shape.len() {
                    (len / 2).to_string()
                } else {
                    format!("{}:{}", len / 2, len / 2 + 3)
                }
            };
            let sel: Vec<_> = shape.iter().enumerate().map(term).collect();
            best = Some((
                shape.len(),
                format!("slice/{}?sel={}", utf8_percent_encode(&path, PATH), sel.join(",")),
                path,
            ));
            if shape.len() > 2 || array.values.is_remote() {
                break;
            }
        }
    }
    best.map(|(_, route, path)| (path, route))
}
