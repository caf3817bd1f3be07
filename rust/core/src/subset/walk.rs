//! The inner loop of the search, over the single columns of a frame.
//!
//! A node puts its free columns in order of importance. Its child number i fixes the first i of
//! them and drops the next, so the children with the most freedom have the worst bounds. A model
//! that picks r of the free columns drops all the others, which costs at least the (r + 1)-th
//! largest single loss, and at least the sum of all but the r largest additive losses (see
//! [`Frame::additive_weights`]). The last pick is never branched on: one pass tries them all.

use std::ops::Range;

use super::frame::Frame;
use super::goal::Addition;
use super::keys::{self, Cursor, key};
use super::search::Worker;
use crate::linalg::simd;

/// The clock and the shared limits are read once in this many nodes.
const CLOCK_INTERVAL: u32 = 64;
/// A frame serves for at least this many steps.
const FRAME_STEPS: usize = 4;
/// Picks times room past which a subtree has the hundreds of nodes that repay a new frame.
const FRAME_ROOM: f64 = 8.0;

/// `STRIDE` is the frame's padded length, or 0 if that is known only at run time.
struct Walk<'w, 's, const STRIDE: usize> {
    worker: Worker<'w, 's>,
    frame: Frame,
    weights: Vec<f64>,
    /// The limit on the RSS by size, which here counts only this frame's columns.
    limits: Vec<f64>,
    version: u64,
    /// The columns fixed on the way to the current node, and then those that it has ordered.
    fixed: Vec<usize>,
    /// By the number of drops on the way to a node, and then by size.
    bounds: Vec<Bound>,
    keys: Vec<u32>,
    nodes: u32,
    out_of_time: bool,
    done: f64,
}

/// Lower bounds on the RSS of a node's models of one size.
#[derive(Clone, Copy, Default)]
struct Bound {
    rss: f64,
    /// The additive bound without the largest loss that it counts, for which a child puts its own.
    others: f64,
}

#[derive(Clone, Copy)]
struct Node {
    fixed: usize,
    drops: usize,
    share: f64,
}

/// Searches the models that add a number in `sizes`, which is at least 1, of the frame's columns.
pub fn search(worker: Worker, frame: Frame, sizes: Range<usize>, share: f64) {
    match frame.dropping.stride {
        16 => Walk::<16>::run(worker, frame, sizes, share),
        24 => Walk::<24>::run(worker, frame, sizes, share),
        32 => Walk::<32>::run(worker, frame, sizes, share),
        40 => Walk::<40>::run(worker, frame, sizes, share),
        48 => Walk::<48>::run(worker, frame, sizes, share),
        56 => Walk::<56>::run(worker, frame, sizes, share),
        64 => Walk::<64>::run(worker, frame, sizes, share),
        _ => Walk::<0>::run(worker, frame, sizes, share),
    }
}

impl<'w, 's, const STRIDE: usize> Walk<'w, 's, STRIDE> {
    fn run(worker: Worker<'w, 's>, frame: Frame, sizes: Range<usize>, share: f64) {
        let mut walk = Self {
            worker,
            weights: frame.additive_weights(),
            limits: vec![0.0; sizes.end],
            version: 0,
            fixed: vec![0; sizes.end],
            bounds: vec![Bound::default(); sizes.end * (frame.groups.len() + 1)],
            keys: vec![0; 2 * frame.dropping.stride],
            frame,
            nodes: 0,
            out_of_time: false,
            done: 0.0,
        };
        walk.read_limits();
        if sizes.start == 1 {
            walk.offer_last(0, 0);
        }
        walk.visit(Node { fixed: 0, drops: 0, share }, sizes.start.max(2)..sizes.end);
        worker.finish(walk.done);
    }

    #[inline(always)]
    fn stride(&self) -> usize {
        if STRIDE == 0 { self.frame.dropping.stride } else { STRIDE }
    }

    fn read_limits(&mut self) {
        let goal = self.worker.goal;
        self.version = goal.version();
        for (size, limit) in self.limits.iter_mut().enumerate() {
            *limit = goal.limit(&self.frame.stem, Addition { size, rank: size, cost: 0.0 });
        }
    }

    #[inline(always)]
    fn bounds(&self, node: Node) -> &[Bound] {
        &self.bounds[node.drops * self.limits.len()..][..self.limits.len()]
    }

    /// Every size is at least two more than the node has fixed.
    fn visit(&mut self, node: Node, sizes: Range<usize>) {
        if self.nodes.is_multiple_of(CLOCK_INTERVAL) {
            self.out_of_time = self.worker.out_of_time();
            if self.version != self.worker.goal.version() {
                self.read_limits();
            }
        }
        self.nodes = self.nodes.wrapping_add(1);
        simd!({
            let sizes = self.open_sizes(node, sizes);
            if sizes.is_empty() {
                self.done += node.share;
            } else if self.out_of_time {
                self.skip(node, sizes);
            } else if self.deserves_frame(node, &sizes) {
                self.descend(node, sizes);
            } else {
                self.branch(node, sizes);
            }
        });
    }

    /// Works out the node's bounds, and returns the sizes that they leave open.
    #[inline(always)]
    fn open_sizes(&mut self, node: Node, sizes: Range<usize>) -> Range<usize> {
        let (stride, largest) = (self.stride(), self.frame.groups.len() - node.drops);
        let sizes = sizes.start..sizes.end.min(largest + 1);
        let rss = self.frame.floor + self.frame.dropping.explained(node.drops);
        let (slopes, diagonal) = self.frame.dropping.vectors(stride, node.drops);
        let (singles, additives) = self.keys[..2 * stride].split_at_mut(stride);
        loss_keys(slopes, diagonal, &self.weights[..stride], singles, additives);
        let mut total = rss + keys::total(additives);
        let (mut single, mut additive) = (Cursor::START, Cursor::START);
        let bounds = &mut self.bounds[node.drops * self.limits.len()..][..self.limits.len()];
        for bound in &mut bounds[node.fixed..sizes.end.min(largest)] {
            single.advance(singles);
            additive.advance(additives);
            let alone = rss + single.loss();
            bound.rss = if alone > total { alone } else { total };
            total -= additive.loss();
            bound.others = total;
        }
        if sizes.end > largest {
            bounds[largest] = Bound { rss, others: f64::INFINITY };
        }
        let sizes = narrow(sizes, |size| bounds[size].rss <= self.limits[size]);
        if self.worker.goal.costs().is_some() { self.affordable(node, sizes) } else { sizes }
    }

    /// Narrows `sizes` by what the fixed columns and the cheapest free ones cost.
    #[inline(never)]
    fn affordable(&self, node: Node, sizes: Range<usize>) -> Range<usize> {
        let (goal, frame) = (self.worker.goal, &self.frame);
        let cost = |j: usize| goal.cost(frame.groups[j]);
        let mut costs: Vec<f64> = frame.dropping.remaining(node.drops).map(cost).collect();
        costs.sort_unstable_by(f64::total_cmp);
        let spent: f64 = self.fixed[..node.fixed].iter().map(|&j| cost(j)).sum();
        narrow(sizes, |size| {
            let cost = spent + costs[..size - node.fixed].iter().sum::<f64>();
            goal.affords(
                &frame.stem,
                Addition { size, rank: size, cost },
                self.bounds(node)[size].rss,
            )
        })
    }

    #[cold]
    fn skip(&self, node: Node, sizes: Range<usize>) {
        for size in sizes {
            let added = Addition { size, rank: size, cost: 0.0 };
            self.worker.goal.skip(&self.frame.stem, added, self.bounds(node)[size].rss);
        }
    }

    /// Whether enough steps have piled up, above a large enough subtree, to pay for a new frame.
    #[inline(always)]
    fn deserves_frame(&self, node: Node, sizes: &Range<usize>) -> bool {
        let (steps, picks) = (node.fixed + node.drops, sizes.end - 1 - node.fixed);
        let bounds = self.bounds(node);
        let rss = self.frame.floor + self.frame.dropping.explained(node.drops);
        // The more room under the limit, against what drops lose, the more of them can follow.
        let room = self.limits[sizes.start] - bounds[sizes.start].rss;
        (steps >= FRAME_STEPS.max(self.frame.groups.len() / 12))
            & (picks > 2)
            & (room * (picks - 1) as f64 > FRAME_ROOM * (bounds[node.fixed].rss - rss))
    }

    #[inline(never)]
    fn descend(&self, node: Node, sizes: Range<usize>) {
        let fixed = &self.fixed[..node.fixed];
        let frame = simd!(self.frame.descend(self.stride(), self.worker.goal, fixed, node.drops));
        let sizes = sizes.start - node.fixed..sizes.end - node.fixed;
        self.worker.share(move |worker| search(worker, frame, sizes, node.share));
    }

    #[inline(always)]
    fn branch(&mut self, node: Node, sizes: Range<usize>) {
        let (stride, Node { fixed: first, drops, mut share }) = (self.stride(), node);
        let (slopes, diagonal) = self.frame.dropping.vectors(stride, drops);
        let (products, squares) = self.frame.fixing.vectors(stride, first);
        let keys = &mut self.keys[..stride];
        importance_keys(slopes, diagonal, products, squares, keys);
        let mut cursor = Cursor::START;
        for column in &mut self.fixed[first..sizes.end - 2] {
            cursor.advance(keys);
            *column = cursor.column();
        }
        for fixed in first..sizes.end - 2 {
            self.frame.fixing.eliminate(stride, fixed, self.fixed[fixed]);
            if fixed + 2 >= sizes.start {
                self.pick_last(fixed + 1, drops);
            }
        }
        // A child overwrites only what lies past its own fixed columns, so the last goes first.
        let rss = self.frame.floor + self.frame.dropping.explained(drops);
        for fixed in (first..sizes.end - 2).rev() {
            let column = self.fixed[fixed];
            let (slopes, diagonal) = self.frame.dropping.vectors(stride, drops);
            let square = slopes[column] * slopes[column];
            let (single, additive) =
                (rss + square / diagonal[column], square * self.weights[column]);
            let bounds = self.bounds(node);
            let sizes = narrow(sizes.start.max(fixed + 2)..sizes.end, |size| {
                let (bound, limit) = (bounds[size], self.limits[size]);
                (single <= limit) & (bound.rss <= limit) & (bound.others + additive <= limit)
            });
            if sizes.is_empty() {
                continue;
            }
            self.frame.dropping.eliminate(stride, drops, column);
            for &j in &self.fixed[first..fixed] {
                self.frame.dropping.retire(drops + 1, j);
            }
            let part = share / (fixed - first + 2) as f64;
            share -= part;
            self.visit(Node { fixed, drops: drops + 1, share: part }, sizes);
        }
        self.done += share;
    }

    /// Tries each free column as the only addition to the first `fixed`.
    #[inline(always)]
    fn pick_last(&mut self, fixed: usize, drops: usize) {
        let gap = self.frame.ceiling - self.frame.fixing.explained(fixed) - self.limits[fixed + 1];
        let (products, squares) = self.frame.fixing.vectors(self.stride(), fixed);
        let closes = |(product, square): (&f64, &f64)| product * product >= gap * square;
        if products.iter().zip(squares).fold(false, |any, column| any | closes(column)) {
            self.offer_last(fixed, drops);
        }
    }

    #[cold]
    fn offer_last(&mut self, fixed: usize, drops: usize) {
        let frame = &self.frame;
        let rss = |j| frame.ceiling - frame.fixing.explained(fixed) - frame.fixing.gain(fixed, j);
        let free = frame.dropping.remaining(drops);
        let mut hits: Vec<usize> = free.filter(|&j| rss(j) <= self.limits[fixed + 1]).collect();
        hits.sort_by(|&a, &b| rss(a).total_cmp(&rss(b)));
        for j in hits {
            let columns = self.fixed[..fixed].iter().chain([&j]);
            let groups: Vec<usize> = columns.map(|&j| frame.groups[j]).collect();
            self.worker.goal.consider(&frame.stem, &groups, rss(j));
        }
        // Refits are slow, so the next node reads the clock.
        self.nodes = 0;
        self.read_limits();
    }
}

#[inline(always)]
fn loss_keys(
    slopes: &[f64],
    diagonal: &[f64],
    weights: &[f64],
    singles: &mut [u32],
    additives: &mut [u32],
) {
    for j in 0..singles.len() {
        let square = slopes[j] * slopes[j];
        singles[j] = key(square as f32 / diagonal[j] as f32, j);
        additives[j] = key((square * weights[j]) as f32, j);
    }
}

/// Columns that stand in for one another each lose little when dropped alone. So importance adds to
/// that loss a part of the column's share in the explained sum of squares, and of its term's size.
/// Any order is correct; these parts gave the smallest trees on collinear designs.
#[inline(always)]
fn importance_keys(
    slopes: &[f64],
    diagonal: &[f64],
    products: &[f64],
    squares: &[f64],
    keys: &mut [u32],
) {
    for j in 0..keys.len() {
        let loss = (slopes[j] * slopes[j]) as f32 / diagonal[j] as f32;
        let importance =
            loss + (slopes[j] * (0.3 * products[j] + 0.05 * slopes[j] * squares[j])) as f32;
        keys[j] = key(if importance < 0.0 { 0.0 } else { importance }, j);
    }
}

/// The shortest range that holds all the `sizes` that are `open`.
#[inline(always)]
fn narrow(mut sizes: Range<usize>, open: impl Fn(usize) -> bool) -> Range<usize> {
    while !sizes.is_empty() && !open(sizes.end - 1) {
        sizes.end -= 1;
    }
    while sizes.len() > 1 && !open(sizes.start) {
        sizes.start += 1;
    }
    sizes
}
