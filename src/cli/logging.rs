//! Logs to standard error in batches, so that a slow reader never delays a request.

use std::io::{self, Write};
use std::time::Duration;

use parking_lot::Mutex;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::config::{LogFormat, LogLevel, Settings};

const INTERVAL: Duration = Duration::from_millis(50);
/// Lines are dropped while this much waits to be written.
const MOST_PENDING: usize = 4 << 20;

static PENDING: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct LogBatch;

impl Write for LogBatch {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut pending = PENDING.lock();
        if pending.len() < MOST_PENDING {
            pending.extend_from_slice(line);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut stderr = io::stderr().lock();
        let lines = std::mem::take(&mut *PENDING.lock());
        stderr.write_all(&lines)
    }
}

/// Writes the last lines when dropped.
pub struct Log;

impl Drop for Log {
    fn drop(&mut self) {
        _ = LogBatch.flush();
    }
}

pub fn start(settings: &Settings) -> anyhow::Result<Log> {
    let level = match settings.log {
        LogLevel::Off => LevelFilter::OFF,
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Debug => LevelFilter::DEBUG,
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(|| LogBatch)
        .with_target(false)
        .with_ansi(false);
    let lines = match settings.log_format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    // Libraries stay silent: their messages hold URLs, which may hold credentials.
    tracing_subscriber::registry()
        .with(Targets::new().with_target("hyperslab", level))
        .with(lines)
        .try_init()?;
    std::thread::spawn(|| {
        loop {
            std::thread::sleep(INTERVAL);
            _ = LogBatch.flush();
        }
    });
    Ok(Log)
}
