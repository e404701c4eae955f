//! The least time that the races' whole-chunk rows can take: `floor DATA`.
//!
//! That is the CPU time of bare decompression, from memory into one reused buffer, plus that of
//! the loopback transfer, spread evenly over the cores. Every core decompresses at once, since cores
//! slow one another.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::time::Instant;

/// The median of a few runs, in milliseconds.
fn median(mut run: impl FnMut() -> io::Result<f64>) -> io::Result<f64> {
    let mut times = (0..15).map(|_| run()).collect::<io::Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

fn decompression(chunks: &[Vec<u8>], gzip: bool) -> io::Result<f64> {
    let (mut zstd, mut inflater) =
        (zstd::bulk::Decompressor::new()?, libdeflater::Decompressor::new());
    let mut out = vec![1; 2 << 20];
    median(|| {
        let began = Instant::now();
        for chunk in chunks {
            if gzip {
                inflater.gzip_decompress(chunk, &mut out).map_err(io::Error::other)?;
            } else {
                zstd.decompress_to_buffer(chunk, &mut out[..])?;
            }
        }
        Ok(began.elapsed().as_secs_f64() * 1e3)
    })
}

/// One thread takes turns at both ends, so that the time passed is the CPU time of both.
fn transfer(len: usize) -> io::Result<f64> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let (mut sender, mut receiver) =
        (TcpStream::connect(listener.local_addr()?)?, listener.accept()?.0);
    sender.set_nodelay(true)?;
    sender.set_nonblocking(true)?;
    let (from, mut to) = (vec![1; len], vec![2; len]);
    median(|| {
        let (began, mut sent, mut received) = (Instant::now(), 0, 0);
        while received < len {
            sent += sender.write(&from[sent..len.min(sent + (1 << 20))]).unwrap_or(0);
            received += receiver.read(&mut to[received..])?;
        }
        Ok(began.elapsed().as_secs_f64() * 1e3)
    })
}

fn main() -> io::Result<()> {
    let data = PathBuf::from(
        std::env::args().nth(1).ok_or_else(|| io::Error::other("usage: floor DATA"))?,
    );
    let cores = std::thread::available_parallelism()?.get() as f64;
    let everything = (0..13 * 16).map(|n| format!("regular/c/{}/{}/{}", n / 16, n / 4 % 4, n % 4));
    let rows: [(&str, Vec<String>, usize); 3] = [
        ("series", (0..13).map(|n| format!("regular/c/{n}/1/2")).collect(), 365 * 4),
        ("week, gzip", (100..107).map(|n| format!("gzip/c/{n}/0/0")).collect(), 7 * 360 * 720 * 4),
        ("everything", everything.collect(), 365 * 360 * 720 * 4),
    ];
    println!("{:14}{:>12}{:>12}{:>12}", "ms", "decompress", "transfer", "floor");
    for (name, keys, answer) in rows {
        let chunks =
            keys.iter().map(|key| std::fs::read(data.join(key))).collect::<io::Result<Vec<_>>>()?;
        let times: io::Result<f64> = std::thread::scope(|scope| {
            let start = |_| scope.spawn(|| decompression(&chunks, name.ends_with("gzip")));
            let threads: Vec<_> = (0..cores as usize).map(start).collect();
            threads.into_iter().map(|thread| thread.join().expect("it does not panic")).sum()
        });
        let (decode, send) = (times? / cores, transfer(answer)?);
        println!("{name:14}{decode:12.2}{send:12.2}{:12.2}", (decode + send) / cores);
    }
    Ok(())
}
