//! Threads, cancellation, progress and random streams.
//!
//! Each calling thread owns a private pool. Rayon's global pool hangs after `fork`, and a shared
//! pool would let one call's Ctrl-C wait behind another call's work. Because a pool serves one job
//! at a time, its workers find that job's cancel flag in a thread-local, and a cancelled job
//! unwinds: no loop has to pass a flag down or an error up.
//!
//! Results never depend on the number of threads. Work is cut by its size alone ([`split`]), and
//! partial results are combined in order ([`map`]).

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rayon::prelude::*;

/// Jobs of fewer operations end before a pool would wake, so they run on the calling thread.
const INLINE_WORK: f64 = 4e6;
/// A task of fewer operations costs more to hand over than to do.
const MIN_TASK_WORK: f64 = 1e5;
/// No task is longer, so that cancellation is noticed in time.
const MAX_TASK_WORK: f64 = 4e8;
/// How long an idle worker stays awake during a job.
const LINGER: Duration = Duration::from_micros(500);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

thread_local! {
    static POOL: Cell<Option<Pool>> = const { Cell::new(None) };
    static SHARED: OnceCell<Arc<Shared>> = const { OnceCell::new() };
    static BUSY: Cell<bool> = const { Cell::new(false) };
}

/// What the workers of a pool know about its job.
#[derive(Default)]
struct Shared {
    cancel: AtomicBool,
    running: AtomicBool,
    /// Whether the idle ones have been told to linger.
    awake: AtomicBool,
}

/// The estimated share of a job that is done, for another thread to read.
#[derive(Debug, Default)]
pub struct Progress(AtomicU64);

impl Progress {
    const WHOLE: f64 = (1u64 << 60) as f64;

    pub fn share(&self) -> f64 {
        (self.0.load(Ordering::Relaxed) as f64 / Self::WHOLE).min(1.0)
    }

    pub fn advance(&self, share: f64) {
        self.0.fetch_add((share * Self::WHOLE) as u64, Ordering::Relaxed);
    }
}

/// The payload with which a cancelled job unwinds.
struct Cancelled;

struct Pool {
    process: u32,
    threads: usize,
    shared: Arc<Shared>,
    workers: Option<rayon::ThreadPool>,
}

impl Pool {
    fn new(threads: usize) -> Self {
        let shared = Arc::<Shared>::default();
        let copy = Arc::clone(&shared);
        let workers = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .start_handler(move |_| SHARED.with(|cell| _ = cell.set(Arc::clone(&copy))))
            .build()
            .expect("the operating system starts threads");
        Self { process: std::process::id(), threads, shared, workers: Some(workers) }
    }

    fn inherited(&self) -> bool {
        self.process != std::process::id()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // After `fork` the workers are gone but may still hold their locks.
        if self.inherited() {
            std::mem::forget(self.workers.take());
        }
    }
}

/// Runs `job`, of about `work` operations, on `threads` threads (0 for every core).
///
/// The calling thread only waits and calls `poll`. An error from `poll` cancels the job.
pub fn run<T: Send, E>(
    threads: usize,
    work: f64,
    mut poll: impl FnMut() -> Result<(), E>,
    job: impl FnOnce() -> T + Send,
) -> Result<T, E> {
    if work < INLINE_WORK {
        return Ok(job());
    }
    let pool = POOL
        .take()
        .filter(|pool| pool.threads == threads && !pool.inherited())
        .unwrap_or_else(|| Pool::new(threads));
    let shared = &*pool.shared;
    shared.cancel.store(false, Ordering::Relaxed);
    shared.awake.store(false, Ordering::Relaxed);
    let job = || {
        let _busy = Busy::new();
        shared.running.store(true, Ordering::Relaxed);
        let outcome = panic::catch_unwind(AssertUnwindSafe(job));
        shared.running.store(false, Ordering::Relaxed);
        outcome
    };
    let (sender, receiver) = mpsc::channel();
    let workers = pool.workers.as_ref().expect("set until the pool is dropped");
    let outcome = workers.in_place_scope(|scope| {
        scope.spawn(move |_| _ = sender.send(job()));
        loop {
            if let Ok(outcome) = receiver.recv_timeout(POLL_INTERVAL) {
                return Ok(outcome);
            }
            poll().inspect_err(|_| shared.cancel.store(true, Ordering::Relaxed))?;
        }
    });
    POOL.set(Some(pool));
    Ok(outcome?.unwrap_or_else(|payload| panic::resume_unwind(payload)))
}

/// Leaves the job if it has been cancelled. Every long loop calls this.
#[inline]
pub fn checkpoint() {
    if SHARED.with(|cell| cell.get().is_some_and(|job| job.cancel.load(Ordering::Relaxed))) {
        panic::resume_unwind(Box::new(Cancelled));
    }
}

/// Applies `task` to every item, in parallel inside a pool, and keeps their order.
pub fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    task: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let checked = |item| {
        checkpoint();
        task(item)
    };
    let items = items.into_iter();
    if items.size_hint().1 == Some(1) || rayon::current_thread_index().is_none() {
        return items.map(checked).collect();
    }
    let _busy = Busy::new();
    let task = |item| {
        let _busy = Busy::new();
        checked(item)
    };
    keep_awake();
    items.collect::<Vec<T>>().into_par_iter().with_max_len(1).map(task).collect()
}

/// Marks its thread as one whose work others wait for.
struct Busy(bool);

impl Busy {
    fn new() -> Self {
        Self(BUSY.replace(true))
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        BUSY.set(self.0);
    }
}

/// Has idle workers look for tasks a little longer before they sleep. A solver hands out thousands
/// of short tasks, and waking a worker for each would take as long as the task.
fn keep_awake() {
    let Some(shared) = SHARED.with(|cell| cell.get().cloned()) else { return };
    if shared.awake.load(Ordering::Relaxed) || shared.awake.swap(true, Ordering::Relaxed) {
        return;
    }
    rayon::spawn_broadcast(move |_| {
        if BUSY.get() {
            return;
        }
        let mut since = Instant::now();
        while since.elapsed() < LINGER && shared.running.load(Ordering::Relaxed) {
            match rayon::yield_now() {
                Some(rayon::Yield::Executed) => since = Instant::now(),
                _ => std::thread::yield_now(),
            }
        }
        shared.awake.store(false, Ordering::Relaxed);
    });
}

/// Runs two tasks, side by side inside a pool.
pub fn join<A: Send, B: Send>(
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if rayon::current_thread_index().is_none() {
        return (a(), b());
    }
    rayon::join(a, || {
        let _busy = Busy::new();
        b()
    })
}

/// Runs a long task that has no checkpoints on a thread of its own, which a cancelled job leaves
/// to finish alone.
pub fn abandonable<T: Send + 'static>(task: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || _ = sender.send(panic::catch_unwind(AssertUnwindSafe(task))));
    loop {
        if let Ok(outcome) = receiver.recv_timeout(POLL_INTERVAL) {
            return outcome.unwrap_or_else(|payload| panic::resume_unwind(payload));
        }
        checkpoint();
    }
}

/// How many of `len` items, which together take `work` operations, make one task.
pub fn task_len(len: usize, work: f64) -> usize {
    if work < 4.0 * MIN_TASK_WORK {
        return len.max(1);
    }
    // The count grows as the root of the work, which keeps the cost of handing tasks over small.
    let tasks = (work / MIN_TASK_WORK).sqrt().min(16.0) as usize;
    let tasks = tasks.next_power_of_two().max((work / MAX_TASK_WORK) as usize);
    len.div_ceil(tasks).max(1)
}

/// Cuts `0..len`, which takes `work` operations, into tasks.
pub fn split(len: usize, work: f64) -> impl Iterator<Item = Range<usize>> {
    blocks(0..len, task_len(len, work))
}

/// Cuts a range into consecutive pieces of at most `size`.
pub fn blocks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(size).map(move |start| start..end.min(start + size))
}

/// Computes `item(i)` for all `i` below `len`, which takes `work` operations. Each task first
/// makes its own `scratch`.
pub fn tabulate<S, R: Send>(
    len: usize,
    work: f64,
    scratch: impl Fn() -> S + Sync,
    item: impl Fn(&mut S, usize) -> R + Sync,
) -> Vec<R> {
    let parts = map(split(len, work), |range| {
        let mut scratch = scratch();
        let checked = |i| {
            checkpoint();
            item(&mut scratch, i)
        };
        range.map(checked).collect::<Vec<R>>()
    });
    let mut items = Vec::with_capacity(len);
    parts.into_iter().for_each(|part| items.extend(part));
    items
}

/// The random stream of one replicate, independent of every other and of who runs it.
pub fn stream(seed: u64, replicate: u64) -> ChaCha8Rng {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    rng.set_stream(replicate);
    rng
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cancelled_job_stops_and_the_next_one_runs() {
        let endless = || {
            map(0..4, |_| {
                loop {
                    checkpoint();
                }
            })
        };
        assert_eq!(run(2, 1e9, || Err("stop"), endless), Err::<Vec<()>, _>("stop"));
        let squares = run(2, 1e9, || Ok::<_, ()>(()), || map(0..4, |i| i * i));
        assert_eq!(squares, Ok(vec![0, 1, 4, 9]));
    }

    #[test]
    fn split_covers_the_range_once() {
        for (len, work) in [(0, 0.0), (1, 1e12), (7, 1e7), (1000, 1e5), (1000, 1e11)] {
            assert!(split(len, work).flatten().eq(0..len));
        }
    }
}
