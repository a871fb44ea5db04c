//! Partitions of a grid's pairs, by action and by region.

use rustc_hash::FxHashMap;

use super::Layout;

/// More actions than this are taken in groups of neighbours.
const ACTION_GROUPS: usize = 16;
/// The parts of each axis that give regions between the whole grid and one node in size. A band
/// is half as wide.
const PARTS: usize = 4;

/// The cells of a partition.
#[derive(Clone, Copy)]
pub(crate) enum Cells {
    /// Each holds the pairs of one action.
    Actions,
    /// Each holds all pairs in one band of this variable.
    Bands(usize),
    /// Each holds the pairs of one action in one region.
    Regions,
}

pub(crate) struct Partition {
    /// Each pair's cell.
    pub(crate) cells: Vec<usize>,
    pub(crate) count: usize,
}

impl Partition {
    pub(crate) fn new(Layout { nodes, first_pair, labels }: &Layout, kind: Cells) -> Self {
        let parts = |axis: usize| match kind {
            Cells::Bands(variable) if variable == axis => 2 * PARTS,
            Cells::Regions => PARTS,
            _ => 1,
        };
        let actions = 1 + labels.iter().copied().max().unwrap_or(0) as usize;
        let groups = if matches!(kind, Cells::Bands(_)) { 1 } else { actions.min(ACTION_GROUPS) };
        let (mut numbers, mut cells) = (FxHashMap::default(), Vec::with_capacity(labels.len()));
        for (node, ends) in first_pair.windows(2).enumerate() {
            let region = nodes.region(node, parts);
            for &label in &labels[ends[0]..ends[1]] {
                let (group, count) = (label as usize * groups / actions, numbers.len());
                cells.push(*numbers.entry((region, group)).or_insert(count));
            }
        }
        Self { cells, count: numbers.len() }
    }
}
