//! A heavy set of independent steps, found in linear time. It need not be the heaviest.

use super::{Graph, Load, counting_sort, heaviest};

impl Graph {
    /// A weight that the steps can reach at one time.
    pub fn overlap(&self, loads: &[Load], at_once: Option<u32>) -> u64 {
        if self.successors.is_empty() {
            return heaviest(&mut loads.to_vec(), at_once);
        }
        let by_level = self.heaviest_level(loads, at_once);
        let top = (0..loads.len()).max_by_key(|&node| loads[node].each);
        let Some(top) = top else { return by_level };

        // The container is sized for the heaviest step, so any step that can run beside it exceeds that size.
        // Such a step may be on another level, so look for those separately.
        let (mut later, mut earlier) = (vec![false; loads.len()], vec![false; loads.len()]);
        (later[top], earlier[top]) = (true, true);
        for node in self.in_order() {
            if later[node] {
                for next in self.after(node) {
                    later[next] = true;
                }
            }
        }
        for node in self.in_order().rev() {
            earlier[node] |= self.after(node).any(|next| earlier[next]);
        }
        let parallel = |node: usize| if later[node] || earlier[node] { Load::default() } else { loads[node] };
        let parallel: Vec<Load> = (0..loads.len()).map(parallel).collect();
        let room = at_once.map(|at_once| at_once.saturating_sub(loads[top].copies));
        by_level.max(loads[top].total().saturating_add(self.heaviest_level(&parallel, room)))
    }

    /// Steps with equally many weighted steps on the longest path before them cannot depend on each other.
    fn heaviest_level(&self, loads: &[Load], at_once: Option<u32>) -> u64 {
        let mut levels = vec![0u32; loads.len()];
        for node in self.in_order() {
            let below = levels[node] + u32::from(loads[node].each > 0);
            for next in self.after(node) {
                levels[next] = levels[next].max(below);
            }
        }
        let weighted = levels.iter().copied().zip(loads.iter().copied()).filter(|(_, load)| load.each > 0);
        let (starts, mut sorted) = counting_sort(levels.iter().max().map_or(0, |&last| last as usize + 1), weighted);
        let level = |&[start, end]: &[u32; 2]| heaviest(&mut sorted[start as usize..end as usize], at_once);
        starts.array_windows().map(level).max().unwrap_or(0)
    }
}
