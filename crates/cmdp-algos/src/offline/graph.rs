//! Breadth-first search over an estimate's nodes.

/// Each node's neighbours.
pub(super) struct Graph(Vec<Vec<u32>>);

/// How a search reached a node.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub(super) distance: u32,
    pub(super) parent: usize,
}

impl Graph {
    pub(super) fn new(nodes: usize, edges: impl Iterator<Item = (usize, usize)>) -> Self {
        let mut neighbours = vec![Vec::new(); nodes];
        for (from, to) in edges {
            if neighbours[from].last() != Some(&(to as u32)) {
                neighbours[from].push(to as u32);
            }
        }
        Self(neighbours)
    }

    pub(super) fn neighbours(&self, node: usize) -> impl Iterator<Item = usize> {
        self.0[node].iter().map(|&node| node as usize)
    }

    /// A source is its own parent. A node that is out of reach is a child of the first source.
    pub(super) fn search(&self, sources: impl IntoIterator<Item = usize>) -> Vec<Found> {
        let mut queue: Vec<usize> = sources.into_iter().collect();
        let mut found = vec![None; self.0.len()];
        queue.iter().for_each(|&parent| found[parent] = Some(Found { distance: 0, parent }));
        let mut done = 0;
        while let Some(&parent) = queue.get(done) {
            let distance = found[parent].map_or(0, |found| found.distance) + 1;
            for node in self.neighbours(parent) {
                if found[node].is_none() {
                    found[node] = Some(Found { distance, parent });
                    queue.push(node);
                }
            }
            done += 1;
        }
        let apart = Found { distance: 1, parent: queue.first().copied().unwrap_or(0) };
        found.into_iter().map(|found| found.unwrap_or(apart)).collect()
    }
}
