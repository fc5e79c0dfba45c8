//! The heaviest set of mutually independent steps.
//!
//! By Dilworth's theorem it weighs the total, less the most weight that steps can hand on to steps after them. That
//! is a maximum flow. Each step is split in two: its exit starts with the step's weight, and its entry can absorb as
//! much. Unbounded arcs lead from an exit to its successors' entries, and from an entry to its own exit.
//! The flow is found by push-relabel, started from one greedy pass that is already exact on chains and trees.

use std::collections::VecDeque;

use super::{Graph, counting_sort};

const UNREACHED: u32 = u32::MAX;

struct Network {
    /// Node `n`'s arcs, in and out, are `arcs[starts[n]..starts[n + 1]]`: the other end, and a "way".
    /// Way `2 * a` follows arc `a` forwards, and way `2 * a + 1` follows it backwards.
    starts: Vec<u32>,
    arcs: Vec<(u32, u32)>,
    /// The flow along each arc.
    flow: Vec<u64>,
    /// What each node has received and not yet passed on.
    excess: Vec<u64>,
    /// What each node can still absorb.
    room: Vec<u64>,
    height: Vec<u32>,
}

pub(super) fn heaviest(graph: &Graph, weights: &[u64], effort: &mut u64) -> Option<u64> {
    if weights.iter().try_fold(0u64, |sum, &weight| sum.checked_add(weight)).is_none() {
        return Some(u64::MAX);
    }
    let mut network = Network::new(graph, weights);
    network.drain(effort)?;
    Some(network.room.iter().sum())
}

fn entry(step: usize) -> usize {
    2 * step
}

fn exit(step: usize) -> usize {
    2 * step + 1
}

impl Network {
    fn new(graph: &Graph, weights: &[u64]) -> Self {
        let (steps, edges) = (weights.len(), graph.successors.len());
        let mut ends = Vec::with_capacity(edges + steps);
        for step in 0..steps {
            ends.extend(graph.after(step).map(|next| (exit(step) as u32, entry(next) as u32)));
        }
        ends.extend((0..steps).map(|step| (entry(step) as u32, exit(step) as u32)));
        let both_ways =
            (0u32..).zip(&ends).flat_map(|(arc, &(from, to))| [(from, (to, 2 * arc)), (to, (from, 2 * arc + 1))]);
        let (starts, arcs) = counting_sort(2 * steps, both_ways);
        let mut room = vec![0; 2 * steps];
        for step in 0..steps {
            room[entry(step)] = weights[step];
        }
        let mut network = Self {
            starts,
            arcs,
            flow: vec![0; edges + steps],
            excess: vec![0; 2 * steps],
            room,
            height: vec![0; 2 * steps],
        };
        network.push_greedily(graph, weights);
        network
    }

    /// The first pass: each step fills its successors, and sends what is left towards the heaviest path.
    fn push_greedily(&mut self, graph: &Graph, weights: &[u64]) {
        let Self { flow, excess, room, .. } = self;
        let edges = graph.successors.len();
        // The weight of the heaviest path that starts at each step.
        let mut ahead = vec![0u64; weights.len()];
        for step in graph.in_order().rev() {
            ahead[step] = weights[step] + graph.after(step).map(|next| ahead[next]).max().unwrap_or(0);
        }
        for step in graph.in_order() {
            flow[edges + step] = std::mem::take(&mut excess[entry(step)]);
            let mut left = weights[step] + flow[edges + step];
            for (edge, next) in graph.edges(step).zip(graph.after(step)) {
                flow[edge] = left.min(room[entry(next)]);
                room[entry(next)] -= flow[edge];
                left -= flow[edge];
            }
            match graph.edges(step).zip(graph.after(step)).max_by_key(|&(_, next)| ahead[next] - weights[next]) {
                Some((edge, next)) => {
                    flow[edge] += left;
                    excess[entry(next)] += left;
                }
                None => excess[exit(step)] = left,
            }
        }
    }

    fn residual(&self, way: u32) -> u64 {
        if way.is_multiple_of(2) { u64::MAX } else { self.flow[way as usize / 2] }
    }

    fn arcs_of(&self, node: usize) -> std::ops::Range<usize> {
        self.starts[node] as usize..self.starts[node + 1] as usize
    }

    /// Sets each height to the distance to the nearest room, and lists the nodes whose excess can get there.
    fn global_relabel(&mut self) -> VecDeque<u32> {
        self.height.fill(UNREACHED);
        let mut reached: Vec<u32> = (0..self.room.len() as u32).filter(|&node| self.room[node as usize] > 0).collect();
        for &node in &reached {
            self.height[node as usize] = 0;
        }
        let mut done = 0;
        while let Some(&node) = reached.get(done) {
            done += 1;
            for at in self.arcs_of(node as usize) {
                let (other, way) = self.arcs[at];
                if self.height[other as usize] == UNREACHED && self.residual(way ^ 1) > 0 {
                    self.height[other as usize] = self.height[node as usize] + 1;
                    reached.push(other);
                }
            }
        }
        reached.into_iter().rev().filter(|&node| self.excess[node as usize] > 0).collect()
    }

    fn drain(&mut self, effort: &mut u64) -> Option<()> {
        let round = (self.arcs.len() + self.room.len()) as u64;
        loop {
            let mut active = self.global_relabel();
            if active.is_empty() {
                return Some(());
            }
            // Heights go stale as excess moves. Measuring anew costs about as much as this much pushing.
            let mut work = 0;
            while work < round
                && let Some(node) = active.pop_front()
            {
                work += self.discharge(node as usize, &mut active);
            }
            *effort = effort.checked_sub(round + work)?;
        }
    }

    /// Pushes a node's excess downhill, and lifts the node if some is left. Returns the work done.
    fn discharge(&mut self, node: usize, active: &mut VecDeque<u32>) -> u64 {
        let absorbed = self.excess[node].min(self.room[node]);
        self.room[node] -= absorbed;
        self.excess[node] -= absorbed;
        let (mut lowest, mut work) = (UNREACHED, 1);
        for at in self.arcs_of(node) {
            if self.excess[node] == 0 {
                return work;
            }
            work += 1;
            let (other, way) = self.arcs[at];
            let (other, open) = (other as usize, self.residual(way));
            if open > 0 && self.height[other] < self.height[node] {
                let moved = open.min(self.excess[node]);
                let flow = &mut self.flow[way as usize / 2];
                *flow = if way.is_multiple_of(2) { *flow + moved } else { *flow - moved };
                if self.excess[other] == 0 {
                    active.push_back(other as u32);
                }
                self.excess[node] -= moved;
                self.excess[other] += moved;
            } else if open > 0 {
                lowest = lowest.min(self.height[other]);
            }
        }
        if self.excess[node] > 0 {
            self.height[node] = lowest.saturating_add(1);
            if (self.height[node] as usize) < self.height.len() {
                active.push_back(node as u32);
            }
        }
        work
    }
}
