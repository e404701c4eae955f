//! Prometheus metrics for requests, the cache, stores and memory.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeLabelSet, EncodeMetric};
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::read::Engine;
use crate::service::Service;
use crate::store::Traffic;

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct OutcomeLabels {
    route: &'static str,
    status: u16,
}

pub struct Metrics {
    registry: Registry,
    requests: Family<OutcomeLabels, Counter>,
    seconds: Histogram,
    pub connections: Gauge,
    pub refused_connections: Counter,
}

impl Metrics {
    pub fn new(service: &Service) -> Self {
        let mut registry = Registry::with_prefix("hyperslab");
        let (requests, connections) = (Family::default(), Gauge::default());
        let seconds = Histogram::new(exponential_buckets(0.000_25, 4.0, 10));
        registry.register("requests", "Requests answered", Family::clone(&requests));
        registry.register("request_seconds", "Time until the headers were ready", seconds.clone());
        registry.register("connections", "Open connections", Gauge::clone(&connections));
        let refused_connections = Counter::default();
        let help = "Connections past max_connections";
        registry.register("refused_connections", help, Counter::clone(&refused_connections));
        registry.register_collector(Box::new(Readings(
            service.engine.clone(),
            service.traffic.clone(),
        )));
        Self { registry, requests, seconds, connections, refused_connections }
    }

    pub fn record(&self, route: &'static str, status: u16, took: Duration) {
        self.requests.get_or_create(&OutcomeLabels { route, status }).inc();
        self.seconds.observe(took.as_secs_f64());
    }

    pub fn render(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("writing to memory cannot fail");
        text
    }
}

/// What the engine and the stores count for themselves, read at each scrape.
struct Readings(Engine, Arc<Traffic>);

impl fmt::Debug for Readings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Readings")
    }
}

impl Collector for Readings {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let Self(engine, traffic) = self;
        let mut put = |name: &str, help: &str, metric: &dyn EncodeMetric| {
            metric.encode(encoder.encode_descriptor(name, help, None, metric.metric_type())?)
        };
        for (name, help, counter) in [
            ("cache_hits", "Chunks taken from the cache.", &engine.counters.cache_hits),
            ("disk_hits", "Chunks taken from the cache on disk.", &engine.counters.disk_hits),
            (
                "chunks_decoded",
                "Chunks decoded, in whole or in part.",
                &engine.counters.chunks_decoded,
            ),
            ("decoded_bytes", "The whole size of those chunks.", &engine.counters.bytes_decoded),
            ("store_requests", "Requests to remote stores, retries aside.", &traffic.requests),
            ("store_failures", "Those that failed after their retries.", &traffic.failures),
            ("store_bytes", "Bytes fetched from remote stores.", &traffic.bytes),
        ] {
            put(name, help, &ConstCounter::new(counter.load(Relaxed)))?;
        }
        for (name, help, bytes) in [
            ("cache_bytes", "Memory in the chunk cache.", engine.cached_bytes()),
            ("cache_limit_bytes", "The setting cache_size.", engine.options.cache_size),
            ("working_memory_bytes", "Memory reserved by reads under way.", engine.budget.used()),
            (
                "working_memory_limit_bytes",
                "The setting working_memory.",
                engine.options.working_memory,
            ),
        ] {
            put(name, help, &ConstGauge::new(bytes as f64))?;
        }
        Ok(())
    }
}
