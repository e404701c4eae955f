//! Every setting, declared once as a flag, a variable, a key of the file and a default.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use clap::builder::BoolishValueParser as Boolish;
use serde::Deserialize;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::units::{Timeout, Token, one_or_many};
use super::{Size, SourceSettings, TimeSpan};
use crate::memory::MIB;

#[derive(Clone, Copy, Debug, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Off,
    Error,
    Warn,
    Info,
    Debug,
}

fn variable(name: &str) -> String {
    format!("HYPERSLAB_{}", name.to_uppercase())
}

/// The machine's memory, or the least limit of this process's control group and those above it.
fn memory() -> Option<u64> {
    let (mut system, pid) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let (this, nothing) = (ProcessesToUpdate::Some(&[pid]), ProcessRefreshKind::nothing());
    system.refresh_processes_specifics(this, false, nothing);
    let own = system.process(pid).and_then(|process| process.cgroup_limits());
    let limit = own.or_else(|| system.cgroup_limits());
    Some(limit.map_or(system.total_memory(), |limit| limit.total_memory)).filter(|&bytes| bytes > 0)
}

fn quarter_of_memory<const LEAST: u64>() -> Size<LEAST> {
    Size(memory().unwrap_or(1024 * MIB) / 4)
}

const fn seconds(count: u64) -> TimeSpan {
    TimeSpan(Duration::from_secs(count))
}

macro_rules! settings {
    (
        values { $(#[doc = $doc:literal] $(#[$arg:meta])* $name:ident: $type:ty = $default:expr,)+ }
        optional {
            $(#[doc = $optional_doc:literal] #[$optional_arg:meta]
            $optional:ident: $optional_type:ty,)+
        }
        lists { $(#[doc = $list_doc:literal] #[$list_arg:meta] $list:ident,)+ }
    ) => {
        /// The settings that one layer gives.
        #[derive(Clone, Default, Deserialize, clap::Args)]
        #[serde(deny_unknown_fields)]
        #[command(about = None, long_about = None, next_help_heading = "Settings")]
        pub struct Overrides {
            $(
                #[doc = $doc]
                #[arg(long, env = variable(stringify!($name)))]
                $(#[$arg])*
                pub $name: Option<$type>,
            )+
            $(
                #[doc = $optional_doc]
                #[arg(long, env = variable(stringify!($optional)))]
                #[$optional_arg]
                pub $optional: Option<$optional_type>,
            )+
            $(
                #[doc = $list_doc]
                #[arg(long, env = variable(stringify!($list)), value_delimiter = ',')]
                #[$list_arg]
                #[serde(default, deserialize_with = "one_or_many::<_, _, String>")]
                pub $list: Option<Vec<String>>,
            )+
            #[arg(skip)]
            #[serde(default)]
            pub sources: BTreeMap<String, SourceSettings>,
        }

        #[derive(Clone)]
        pub struct Settings {
            $(#[doc = $doc] pub $name: $type,)+
            $(#[doc = $optional_doc] pub $optional: Option<$optional_type>,)+
            $(#[doc = $list_doc] pub $list: Vec<String>,)+
            pub sources: BTreeMap<String, SourceSettings>,
        }

        impl Settings {
            pub fn layered(flags: Overrides, file: Overrides) -> Self {
                Self {
                    $($name: flags.$name.or(file.$name).unwrap_or_else(|| $default),)+
                    $($optional: flags.$optional.or(file.$optional),)+
                    $($list: flags.$list.or(file.$list).unwrap_or_default(),)+
                    sources: file.sources,
                }
            }
        }
    };
}

settings! {
    values {
        /// The address to serve on [default: 127.0.0.1:8080]
        #[arg(value_name = "HOST:PORT")]
        listen: String = "127.0.0.1:8080".into(),
        /// Serve the embedded samples as the source "demo"
        #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        #[arg(value_name = "BOOL", hide_possible_values = true, value_parser = Boolish::new())]
        demo: bool = false,
        /// Read cloud stores without credentials
        #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        #[arg(value_name = "BOOL", hide_possible_values = true, value_parser = Boolish::new())]
        anonymous: bool = false,
        /// Memory for decoded chunks; 0 keeps none [default: a quarter of memory]
        #[arg(value_name = "SIZE")]
        cache_size: Size = quarter_of_memory(),
        /// The most that is kept in cache-dir [default: 10GiB]
        #[arg(value_name = "SIZE")]
        cache_dir_size: Size = Size(10 << 30),
        /// Memory for all reads under way [default: a quarter of memory]
        #[arg(value_name = "SIZE")]
        working_memory: Size<MIB> = quarter_of_memory(),
        /// Threads that decode [default: one per core]
        #[arg(value_name = "N")]
        threads: NonZeroUsize = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
        /// How long a store may stay silent [default: 15s]
        #[arg(value_name = "TIME")]
        store_timeout: Timeout = Timeout(Duration::from_secs(15)),
        /// How often a failed request to a store is repeated [default: 3]
        #[arg(value_name = "N")]
        store_retries: usize = 3,
        /// How long a client may stay silent, or not read [default: 30s]
        #[arg(value_name = "TIME")]
        client_timeout: Timeout = Timeout(Duration::from_secs(30)),
        /// How long a request waits for its turn before a 503 [default: 2s]
        #[arg(value_name = "TIME")]
        queue_timeout: TimeSpan = seconds(2),
        /// How long answers under way may take after SIGTERM [default: 25s]
        #[arg(value_name = "TIME")]
        shutdown_timeout: TimeSpan = seconds(25),
        /// The largest result, as packed values [default: 64GiB]
        #[arg(value_name = "SIZE")]
        max_response: Size = Size(64 << 30),
        /// The most chunks that one request may touch [default: 20000000]
        #[arg(value_name = "N")]
        max_chunks: u64 = 20_000_000,
        /// The most that one request may decode [default: 2TiB]
        #[arg(value_name = "SIZE")]
        max_decoded: Size = Size(2 << 40),
        /// The largest metadata document [default: 256MiB]
        #[arg(value_name = "SIZE")]
        max_metadata: Size = Size(256 * MIB),
        /// The largest POST body [default: 32MiB]
        #[arg(value_name = "SIZE")]
        max_body: Size = Size(32 * MIB),
        /// The most pixels in an image [default: 67108864]
        #[arg(value_name = "N")]
        max_pixels: u64 = 1 << 26,
        /// The most requests being worked on [default: 1024]
        #[arg(value_name = "N")]
        max_requests: NonZeroU32 = const { NonZeroU32::new(1024).unwrap() },
        /// The most open connections [default: 4096]
        #[arg(value_name = "N")]
        max_connections: NonZeroU32 = const { NonZeroU32::new(4096).unwrap() },
        /// What is logged [default: info]
        #[arg(value_name = "LEVEL", ignore_case = true)]
        log: LogLevel = LogLevel::Info,
        /// How it is logged [default: text]
        #[arg(value_name = "FORMAT")]
        log_format: LogFormat = LogFormat::Text,
    }
    optional {
        /// How long cached data is used unchecked [default: 1s local, 10s remote]
        #[arg(value_name = "TIME")]
        max_age: TimeSpan,
        /// A folder in which decoded chunks are kept. Without it, nothing is written
        #[arg(value_name = "FOLDER")]
        cache_dir: String,
        /// A bearer token that every /v1 route then needs
        #[arg(hide_env_values = true)]
        token: Token,
    }
    lists {
        /// An origin whose pages may call the API, or *
        #[arg(value_name = "ORIGIN")]
        cors,
        /// A path or URL under which links, references and redirects may lead
        #[arg(value_name = "PREFIX")]
        allow,
        /// A Host name to accept besides loopback names
        #[arg(value_name = "NAME")]
        hosts,
    }
}
