//! The step graph, and how much its steps can weigh at one time.
#![expect(clippy::indexing_slicing, reason = "every index is a node or an edge of the graph that sized the list")]

mod antichain;
mod overlap;

use foldhash::{HashMap, HashMapExt};

use crate::input::request::Step;

/// A directed acyclic graph whose nodes are positions in the request's steps.
#[derive(Debug)]
pub(crate) struct Graph {
    /// Node `n`'s successors are `successors[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    successors: Vec<u32>,
    /// Every node, after all that it depends on.
    order: Vec<u32>,
}

/// What one step weighs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Load {
    pub each: u64,
    /// How many copies of it can run at once.
    pub copies: u32,
}

impl Load {
    fn total(self) -> u64 {
        self.each.saturating_mul(self.copies.into())
    }
}

impl Graph {
    pub fn new(steps: &[Step]) -> Result<Self, String> {
        let mut positions = HashMap::with_capacity(steps.len());
        for (position, step) in (0u32..).zip(steps) {
            if let Some(first) = positions.insert(step.name.as_str(), position) {
                return Err(format!("steps {} and {} are both named `{}`", first + 1, position + 1, step.name));
            }
        }
        let mut edges = Vec::new();
        for (position, step) in (0u32..).zip(steps) {
            // A step outside the run has already finished.
            edges.extend(step.after.iter().filter_map(|name| Some((*positions.get(name.0.as_str())?, position))));
        }
        let (starts, successors) = counting_sort(steps.len(), edges.iter().copied());
        let mut graph = Self { starts, successors, order: Vec::new() };

        // Kahn's topological sort. `waiting` counts each step's unsorted dependencies.
        let mut waiting = vec![0u32; steps.len()];
        for &(_, to) in &edges {
            waiting[to as usize] += 1;
        }
        let mut order: Vec<u32> =
            (0u32..).zip(&waiting).filter(|(_, waits)| **waits == 0).map(|(node, _)| node).collect();
        let mut done = 0;
        while let Some(&node) = order.get(done) {
            done += 1;
            for next in graph.after(node as usize) {
                waiting[next] -= 1;
                if waiting[next] == 0 {
                    order.push(next as u32);
                }
            }
        }
        if order.len() < steps.len() {
            return Err(format!("the steps wait for each other: {}", cycle(steps, &edges, &waiting)));
        }
        graph.order = order;
        Ok(graph)
    }

    /// Nodes and edges together.
    pub fn size(&self) -> u64 {
        (self.order.len() + self.successors.len()) as u64
    }

    /// The lesser of the heaviest set of independent steps and the `at_once` heaviest.
    ///
    /// Takes the work done from `effort`, and gives up if that runs out.
    pub fn peak(&self, loads: &[Load], at_once: Option<u32>, effort: &mut u64) -> Option<u64> {
        let heaviest = heaviest(&mut loads.to_vec(), at_once);
        // `overlap` is a cheap lower bound. If it equals this upper bound, the costly exact search is not needed.
        if self.successors.is_empty() || self.overlap(loads, at_once) == heaviest {
            return Some(heaviest);
        }
        let weights: Vec<u64> = loads.iter().map(|load| load.total()).collect();
        Some(antichain::heaviest(self, &weights, effort)?.min(heaviest))
    }

    fn after(&self, node: usize) -> impl Iterator<Item = usize> {
        self.edges(node).map(|edge| self.successors[edge] as usize)
    }

    fn edges(&self, node: usize) -> std::ops::Range<usize> {
        self.starts[node] as usize..self.starts[node + 1] as usize
    }

    fn in_order(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.order.iter().map(|&node| node as usize)
    }
}

/// The sum of the `at_once` heaviest copies.
fn heaviest(loads: &mut [Load], at_once: Option<u32>) -> u64 {
    let Some(mut free) = at_once else { return loads.iter().fold(0, |sum, load| sum.saturating_add(load.total())) };
    let heaviest_first = |load: &Load| std::cmp::Reverse(load.each);
    let kept = loads.len().min(free as usize);
    if kept < loads.len() {
        loads.select_nth_unstable_by_key(kept, heaviest_first);
    }
    loads[..kept].sort_unstable_by_key(heaviest_first);
    loads[..kept].iter().fold(0, |sum, load| {
        let copies = load.copies.min(free);
        free -= copies;
        sum.saturating_add(Load { copies, ..*load }.total())
    })
}

/// Counting sort: the items of key `k` are `items[starts[k]..starts[k + 1]]`.
fn counting_sort<T: Copy + Default>(keys: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> (Vec<u32>, Vec<T>) {
    let mut starts = vec![0u32; keys + 1];
    for (key, _) in pairs.clone() {
        starts[key as usize + 1] += 1;
    }
    for key in 0..keys {
        starts[key + 1] += starts[key];
    }
    let (mut next, mut items) = (starts.clone(), vec![T::default(); starts[keys] as usize]);
    for (key, item) in pairs {
        items[next[key as usize] as usize] = item;
        next[key as usize] += 1;
    }
    (starts, items)
}

/// Names one cycle among the steps that are still waiting.
fn cycle(steps: &[Step], edges: &[(u32, u32)], waiting: &[u32]) -> String {
    let mut waits_for = vec![0; steps.len()];
    for &(from, to) in edges.iter().filter(|(from, _)| waiting[*from as usize] > 0) {
        waits_for[to as usize] = from as usize;
    }
    // Following the dependencies of any stuck step for long enough ends inside a cycle.
    let mut start = waiting.iter().position(|&waits| waits > 0).unwrap_or(0);
    for _ in 0..steps.len() {
        start = waits_for[start];
    }
    let mut names = vec![format!("`{}`", steps[start].name)];
    let mut node = start;
    while names.len() < 10 {
        node = waits_for[node];
        names.push(format!("`{}`", steps[node].name));
        if node == start {
            break;
        }
    }
    names.join(" after ")
}
