//! What the threads of one search share besides its goal: the clock, progress and spare work.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use super::goal::{Goal, Stem};
use super::node::Node;
use super::stepwise::Forward;
use super::{Control, Progress, tree};
use crate::runtime;

/// This many subtrees wait for each thread, so that none runs dry.
const QUEUED_PER_THREAD: usize = 4;

pub struct Search<'a> {
    deadline: Option<Instant>,
    progress: Option<&'a Progress>,
    queued: AtomicUsize,
}

/// One thread's handle on a search.
#[derive(Clone, Copy)]
pub struct Worker<'w, 's> {
    pub goal: &'s Goal<'s>,
    search: &'s Search<'s>,
    scope: Option<&'w rayon::Scope<'s>>,
}

impl<'a> Search<'a> {
    /// Starts the clock.
    pub fn new(control: Control<'a>) -> Self {
        let deadline = control.time_limit.and_then(|limit| Instant::now().checked_add(limit));
        Self { deadline, progress: control.progress, queued: AtomicUsize::new(0) }
    }

    pub fn run(&self, goal: &Goal) {
        // Every size gets a model before the clock is first read.
        let mut forward = Forward::new(goal.data);
        (0..goal.max_size).for_each(|_| _ = forward.step());
        let path = forward.into_order();
        runtime::map(0..=goal.max_size, |size| goal.offer(&Stem::default(), &path[..size], 0.0));
        let root = Node::root(goal);
        if rayon::current_thread_index().is_some() && rayon::current_num_threads() > 1 {
            rayon::scope(|scope| {
                tree::search(Worker { goal, search: self, scope: Some(scope) }, root)
            });
        } else {
            tree::search(Worker { goal, search: self, scope: None }, root);
        }
    }
}

impl<'s> Worker<'_, 's> {
    /// Also leaves the job if it has been cancelled.
    pub fn out_of_time(&self) -> bool {
        runtime::checkpoint();
        self.search.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    pub fn finish(&self, share: f64) {
        if let Some(progress) = self.search.progress.filter(|_| share > 0.0) {
            progress.advance(share);
        }
    }

    /// Whether other threads are short of work.
    pub fn is_hungry(&self) -> bool {
        self.scope.is_some()
            && self.search.queued.load(Relaxed) < QUEUED_PER_THREAD * rayon::current_num_threads()
    }

    /// Runs `task` now, or queues it if other threads are short of work.
    pub fn share(self, task: impl FnOnce(Worker<'_, 's>) + Send + 's) {
        let Some(scope) = self.scope.filter(|_| self.is_hungry()) else { return task(self) };
        let Self { goal, search, .. } = self;
        search.queued.fetch_add(1, Relaxed);
        scope.spawn(move |scope| {
            search.queued.fetch_sub(1, Relaxed);
            task(Worker { goal, search, scope: Some(scope) });
        });
    }
}
