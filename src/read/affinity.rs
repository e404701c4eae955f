//! Keeps the decoding threads on different cores.
//!
//! The kernel tends to wake a thread on its waker's core, and takes milliseconds to notice that
//! two busy ones share it. That is longer than most reads last.

/// What each new thread runs. Threads are bound only if there is exactly one for every core.
#[cfg(target_os = "linux")]
pub fn one_core_each(threads: usize) -> impl Fn() + Send + Sync {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

    let allowed = sched_getaffinity(None).ok().filter(|cores| cores.count() as usize == threads);
    let started = AtomicUsize::new(0);
    move || {
        let Some(allowed) = allowed else { return };
        let mut cores = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core));
        // Any later thread is for blocking work, and must not inherit its parent's one core.
        let own = cores.nth(started.fetch_add(1, Relaxed)).map_or(allowed, |core| {
            let mut own = CpuSet::new();
            own.set(core);
            own
        });
        // Unbound threads still work, only less evenly.
        _ = sched_setaffinity(None, &own);
    }
}

#[cfg(not(target_os = "linux"))]
pub fn one_core_each(_: usize) -> impl Fn() + Send + Sync {
    || {}
}
