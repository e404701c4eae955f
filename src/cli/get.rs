//! `hyperslab get`.

use std::fs::File;
use std::io::{IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use clap::{ValueEnum, ValueHint};
use futures::TryStreamExt;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use super::{Subject, printable};
use crate::format::json;
use crate::output::Format;
use crate::output::Payload;
use crate::query::{Answer, Request};
use crate::service::Service;

/// A read that ends sooner shows no progress.
const QUIET: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct GetArguments {
    /// The file to write, whose ending gives the format [default: JSON on standard output]
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,
    /// A JSON file of points, such as {"at": {"lat": [51.5, 48.9], "lon": [0, 2.3]}}
    #[arg(long = "points", value_name = "FILE", value_hint = ValueHint::FilePath)]
    points_file: Option<PathBuf>,
    #[command(flatten)]
    request: Request,
    #[command(flatten)]
    subject: Subject,
}

pub async fn run(arguments: GetArguments) -> anyhow::Result<()> {
    let GetArguments { output, points_file, mut request, subject } = arguments;
    if let Some(path) = points_file {
        let cannot_read = || format!("cannot read points from {}", path.display());
        let document = json::parse(&std::fs::read(&path).with_context(cannot_read)?);
        request.points = Some(document.and_then(json::typed).with_context(cannot_read)?);
    }
    let output = output.filter(|path| path != Path::new("-"));
    let format = match (request.format, &output) {
        (Some(format), _) => format,
        (None, Some(path)) => format_of(path)?,
        (None, None) => Format::Json,
    };
    let (service, path) = subject.open(true).await?;
    let Service { catalog, settings, .. } = &service;
    let (path, request, max_pixels) = (&path, &request, settings.max_pixels);
    let attempt = |snapshot| async move {
        let answer = Answer::new(&snapshot, path, request, format, max_pixels).await?;
        let body = Payload::begin(answer.body, answer.length).await?.into_body();
        Ok(Answer { body, ..answer })
    };
    let answer = waiting(catalog.read(attempt)).await?;
    for (axis, label) in &answer.taken {
        eprintln!("{}", printable(&format!("at {axis}={label}")));
    }
    let Some(output) = output else {
        let is_text = format == Format::Json || format.media_type().starts_with("text/");
        ensure!(
            is_text || !std::io::stdout().is_terminal(),
            "this format is binary; give a file with -o"
        );
        write(answer, &mut std::io::stdout(), !std::io::stdout().is_terminal()).await?;
        if format == Format::Json {
            writeln!(std::io::stdout())?;
        }
        return Ok(());
    };
    let cannot_write = || format!("cannot write {}", output.display());
    if output.exists() && !output.is_file() {
        return write(answer, &mut File::create(&output).with_context(cannot_write)?, true).await;
    }
    // A read that fails leaves no file that could be taken for complete.
    let folder = std::path::absolute(&output)?.with_file_name("");
    let draft = tempfile::Builder::new()
        .permissions(std::fs::Permissions::from_mode(0o666))
        .tempfile_in(folder);
    // The whole error would name the draft.
    let mut draft =
        draft.map_err(|cause| std::io::Error::from(cause.kind())).with_context(cannot_write)?;
    // Without this, some file systems write everything out before they replace an older file.
    if let Some(length) = answer.length {
        _ = rustix::fs::fallocate(&draft, rustix::fs::FallocateFlags::empty(), 0, length);
    }
    write(answer, &mut draft, true).await?;
    draft.persist(&output).with_context(cannot_write)?;
    Ok(())
}

/// Shows a spinner while `work` goes on. A reduction or a picture gives nothing until its end.
async fn waiting<T>(work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    if let Ok(done) = tokio::time::timeout(QUIET, &mut work).await {
        return done;
    }
    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(TICK);
    work.await
}

fn format_of(path: &Path) -> anyhow::Result<Format> {
    let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = match ending.as_str() {
        "bin" => "raw",
        "arrows" => "arrow",
        "nc" => "netcdf",
        other => other,
    };
    Format::from_str(name, true).ok().with_context(|| {
        let known = Format::value_variants().iter().filter_map(ValueEnum::to_possible_value);
        let known: Vec<_> = known.map(|format| format.get_name().to_owned()).collect();
        let (path, known) = (path.display(), known.join(", "));
        format!("the name {path} tells no format; add --format, which is one of {known}")
    })
}

async fn write(mut answer: Answer, to: &mut impl Write, with_progress: bool) -> anyhow::Result<()> {
    let template = match answer.length {
        Some(_) => "{wide_bar} {bytes}/{total_bytes} {eta}",
        None => "{spinner} {bytes} {elapsed}",
    };
    let progress = ProgressBar::with_draw_target(answer.length, ProgressDrawTarget::hidden())
        .with_style(ProgressStyle::with_template(template)?)
        .with_finish(ProgressFinish::AndClear);
    let mut shown_from = with_progress.then(|| Instant::now() + QUIET);
    loop {
        match tokio::time::timeout(TICK, answer.body.try_next()).await {
            Err(_) => progress.tick(),
            Ok(part) => {
                let Some(part) = part? else { return Ok(to.flush()?) };
                to.write_all(&part)?;
                progress.inc(part.len() as u64);
            }
        }
        if shown_from.take_if(|from| *from <= Instant::now()).is_some() {
            progress.set_draw_target(ProgressDrawTarget::stderr());
        }
    }
}
