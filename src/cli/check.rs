//! `hyperslab check`.

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressStyle};

use super::{Subject, collection, printable};
use crate::check::{CheckSummary, Observer, check};
use crate::error::{Error, Kind};

struct Terminal(ProgressBar);

impl Observer for Terminal {
    fn begin(&self, path: &str, steps: u64) {
        self.0.set_message(printable(path));
        self.0.set_length(steps);
        self.0.reset();
    }

    fn step(&self) {
        self.0.inc(1);
    }

    fn found(&self, problem: &Error) {
        // With nobody left to read the list, the exit code still tells.
        _ = self.0.suspend(|| writeln!(std::io::stdout(), "{}", printable(&problem.to_string())));
    }
}

pub async fn run(subject: Subject) -> anyhow::Result<ExitCode> {
    let (service, root) = subject.open(false).await?;
    if let Err(error) = service.catalog.glance(&root).await
        && error.kind() == Kind::NotFound
    {
        return Err(error.into());
    }
    let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len} {eta}")?;
    let progress = ProgressBar::new(0).with_style(style);
    let terminal = Arc::new(Terminal(progress.clone()));
    let summary = check(&service.engine, &service.catalog, &root, terminal).await;
    progress.finish_and_clear();
    let CheckSummary { arrays, problems } = summary?;
    anyhow::ensure!(arrays > 0 || problems > 0, "there is no array at or below '{root}'");
    for note in collection::notes(&service, &root).await {
        _ = writeln!(std::io::stdout(), "{note}");
    }
    eprintln!("arrays checked: {arrays}; problems: {problems}");
    Ok(if problems == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
