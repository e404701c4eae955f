//! The command line. It holds no array logic.

mod check;
mod collection;
mod get;
mod health;
mod info;
mod logging;
mod serve;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use clap::{CommandFactory, Parser, ValueHint};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::catalog::no_node;
use crate::config::{Overrides, Settings};
use crate::error::Kind;
use crate::service::Service;

/// Serves any slice of a chunked array over HTTP.
#[derive(Parser)]
#[command(name = "hyperslab", version)]
enum Command {
    /// Serve arrays, groups, files or folders
    Serve(serve::ServeArguments),
    /// Show the tree, with shapes, types, grids and codecs
    Info(Subject),
    /// Read a slice, without a server
    Get(Box<get::GetArguments>),
    /// Exit with 0 if the server at --listen is alive
    Health(Layers),
    /// Decode everything, list each damaged key, and exit with 1 if there is any
    Check(Subject),
    /// Print the OpenAPI document
    Openapi,
    /// Print a completion script for a shell
    ///
    /// For bash, add `source <(hyperslab completions bash)` to ~/.bashrc; likewise for zsh.
    Completions { shell: clap_complete::Shell },
}

/// The settings, from flags, variables and a file.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
struct Layers {
    /// A TOML file of settings and sources
    #[arg(long, env = "HYPERSLAB_CONFIG", value_name = "FILE", value_hint = ValueHint::FilePath)]
    config: Option<PathBuf>,
    #[command(flatten)]
    flags: Overrides,
}

impl Layers {
    fn settings(self) -> anyhow::Result<Settings> {
        let file = self.config.as_deref().map(Overrides::from_file).transpose()?;
        Ok(Settings::layered(self.flags, file.unwrap_or_default()))
    }
}

/// One thing to read.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
struct Subject {
    /// A path, URL or pattern, which may run through files; or a path in a configured source, or in --demo
    location: String,
    /// The axis along which a collection's members are joined [default: the one whose labels differ]
    #[arg(long, value_name = "AXIS")]
    join: Option<String>,
    #[command(flatten)]
    layers: Layers,
}

impl Subject {
    /// A service, and the subject's path in it.
    async fn open(self, with_labels: bool) -> anyhow::Result<(Service, String)> {
        let typed = &self.location;
        let (service, path) =
            Service::around(self.layers.settings()?, typed, with_labels, self.join)?;
        if let Some(collection) =
            service.collections.get(path.split('/').next().unwrap_or_default())
        {
            collection::open(collection).await?;
        }
        // A missing path is named as it was typed. A URL is not, since it may hold a password.
        if !typed.contains("://")
            && *typed != path
            && service
                .catalog
                .glance(&path)
                .await
                .is_err_and(|error| error.kind() == Kind::NotFound)
        {
            let hint = if typed.starts_with("demo/") { "; the samples need --demo" } else { "" };
            bail!("{}{hint}", no_node(typed));
        }
        Ok((service, path))
    }
}

/// Runs the command that the process's arguments give.
pub fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(code) => code,
        // Whoever reads the output has seen enough.
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {}", printable(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    // The usual soft limit of 1024 is too few for the connections of clients and stores.
    let files = getrlimit(Resource::Nofile).maximum;
    _ = setrlimit(Resource::Nofile, Rlimit { current: files, maximum: files });
    let runtime =
        tokio::runtime::Builder::new_multi_thread().thread_name("http").enable_all().build();
    let runtime = runtime.context("cannot start threads")?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Serve(arguments) => serve::run(arguments).await?,
            Command::Info(subject) => info::run(subject).await?,
            Command::Get(arguments) => get::run(*arguments).await?,
            Command::Health(layers) => health::run(layers).await?,
            Command::Check(subject) => return check::run(subject).await,
            Command::Openapi => std::io::stdout().write_all(crate::http::document().as_bytes())?,
            Command::Completions { shell } => {
                clap_complete::generate(
                    shell,
                    &mut Command::command(),
                    "hyperslab",
                    &mut std::io::stdout(),
                );
            }
        }
        Ok(ExitCode::SUCCESS)
    });
    // A call to a lost file system may never return.
    runtime.shutdown_background();
    outcome
}

/// Text from a file, made unable to steer a terminal.
fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() })
        .collect()
}
