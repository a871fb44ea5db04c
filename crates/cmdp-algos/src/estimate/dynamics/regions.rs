//! Partitions of a grid's pairs, by action and by region.

use rustc_hash::FxHashMap;

use super::Nodes;

/// More actions than this are taken in groups of neighbours.
const ACTION_GROUPS: usize = 16;

/// A cell holds the pairs of one action in one region.
pub(crate) struct Partition {
    /// Each pair's cell.
    pub(crate) cells: Vec<usize>,
    pub(crate) count: usize,
}

impl Partition {
    /// The parts of each axis that give regions between the whole grid and one node in size.
    pub(crate) const PARTS: usize = 4;

    /// Divides each axis into `parts`. Takes each node's first pair, and each pair's label.
    pub(crate) fn new(nodes: &Nodes, first_pair: &[usize], labels: &[u32], parts: usize) -> Self {
        let actions = 1 + labels.iter().copied().max().unwrap_or(0) as usize;
        let (mut numbers, mut cells) = (FxHashMap::default(), Vec::with_capacity(labels.len()));
        for (&point, ends) in nodes.points.iter().zip(first_pair.windows(2)) {
            let positions = nodes.grid.positions(point).zip(nodes.grid.axes());
            let region =
                positions.fold(0, |region, (at, axis)| region * parts + at * parts / axis.len());
            for &label in &labels[ends[0]..ends[1]] {
                let (group, count) =
                    (label as usize * actions.min(ACTION_GROUPS) / actions, numbers.len());
                cells.push(*numbers.entry((region, group)).or_insert(count));
            }
        }
        Self { cells, count: numbers.len() }
    }
}
