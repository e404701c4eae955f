//! `hyperslab get`.

use std::fs::File;
use std::io::{IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::ValueEnum;
use futures::TryStreamExt;
use indicatif::{ProgressBar, ProgressStyle};

use super::Subject;
use crate::output::Format;
use crate::query::{Answer, Query, Request};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Arguments {
    /// The file to write, whose ending gives the format [default: JSON on standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    request: Request,
    #[command(flatten)]
    subject: Subject,
}

pub async fn run(Arguments { output, request, subject }: Arguments) -> anyhow::Result<()> {
    let output = output.filter(|path| path != Path::new("-"));
    let format = match (request.format, &output) {
        (Some(format), _) => format,
        (None, Some(path)) => format_of(path)?,
        (None, None) => Format::Json,
    };
    let (service, path) = subject.open()?;
    let answer = Query::new(&service.engine, &service.catalog, &path, &request)
        .await?
        .answer(&service.engine, format)?;
    let Some(output) = output else {
        let is_text = format == Format::Json || format.media_type().starts_with("text/");
        ensure!(
            is_text || !std::io::stdout().is_terminal(),
            "this format is binary; give a file with -o"
        );
        write(answer, &mut std::io::stdout()).await?;
        return Ok(if format == Format::Json {
            writeln!(std::io::stdout())?
        });
    };
    let cannot_write = || format!("cannot write {}", output.display());
    if output.exists() && !output.is_file() {
        return write(answer, &mut File::create(&output).with_context(cannot_write)?).await;
    }
    // A read that fails leaves no file that could be taken for complete.
    let folder = std::path::absolute(&output)?.with_file_name("");
    let draft = tempfile::Builder::new()
        .permissions(std::fs::Permissions::from_mode(0o666))
        .tempfile_in(folder);
    let mut draft = draft.with_context(cannot_write)?;
    write(answer, &mut draft).await?;
    draft.persist(&output).with_context(cannot_write)?;
    Ok(())
}

fn format_of(path: &Path) -> anyhow::Result<Format> {
    let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = match ending.as_str() {
        "bin" => "raw",
        "feather" | "arrows" => "arrow",
        other => other,
    };
    Format::from_str(name, true)
        .ok()
        .with_context(|| format!("the name {} tells no format; add --format", path.display()))
}

async fn write(mut answer: Answer, to: &mut impl Write) -> anyhow::Result<()> {
    let progress = match answer.length {
        Some(length) => ProgressBar::new(length)
            .with_style(ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {eta}")?),
        None => ProgressBar::no_length()
            .with_style(ProgressStyle::with_template("{spinner} {bytes} {elapsed}")?),
    };
    while let Some(part) = answer.body.try_next().await? {
        to.write_all(&part)?;
        progress.inc(part.len() as u64);
    }
    progress.finish_and_clear();
    Ok(to.flush()?)
}
