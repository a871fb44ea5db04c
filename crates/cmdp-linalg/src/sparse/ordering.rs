//! The symbolic part of multifrontal elimination: which nodes go together, and in what order.

use std::ops::Range;

use faer::sparse::{
    SymbolicSparseColMatRef,
    linalg::{
        SupernodalThreshold,
        amd::Control,
        cholesky::{
            CholeskySymbolicParams, SymbolicCholeskyRaw, SymmetricOrdering,
            factorize_symbolic_cholesky,
        },
    },
};

use super::Flows;

/// The most numbers that a factor may hold: 4 GB.
const MOST_VALUES: usize = 500_000_000;

/// Nodes that are eliminated together, and the later nodes that they touch.
#[derive(Clone, Debug)]
pub(super) struct Front {
    /// The positions of its pivots in the order of elimination.
    pub(super) pivots: Range<usize>,
    /// Its entries in [`Ordering::borders`] and [`Ordering::in_parent`].
    pub(super) border: Range<usize>,
    /// The front that eliminates the first node of its border.
    pub(super) parent: usize,
    /// Where its pivots' rows begin in the factor. Their columns follow.
    pub(super) offset: usize,
}

impl Front {
    /// The length of a stored row or column: the pivots, the border and the leak.
    pub(super) fn stride(&self) -> usize {
        self.pivots.len() + self.border.len() + 1
    }

    /// The number of values in its pivots' rows, and likewise in their columns.
    pub(super) fn panel(&self) -> usize {
        self.pivots.len() * self.stride()
    }

    /// Where the node at `position` stands in its rows, if it does.
    fn place(&self, borders: &[u32], position: usize) -> Option<usize> {
        if self.pivots.contains(&position) {
            return Some(position - self.pivots.start);
        }
        let in_border = borders[self.border.clone()].binary_search(&(position as u32)).ok()?;
        Some(self.pivots.len() + in_border)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Ordering {
    /// The node at each position.
    pub(super) nodes: Vec<u32>,
    pub(super) fronts: Vec<Front>,
    /// Positions, rising within each front.
    pub(super) borders: Vec<u32>,
    /// Where each border node stands in the parent front.
    pub(super) in_parent: Vec<u32>,
    /// Each edge's place in the factor, and the edge, in the order of the fronts.
    pub(super) slots: Vec<(u32, u32)>,
    pub(super) value_count: usize,
    /// The number of edges that it was made for.
    first_edge_count: usize,
}

impl Ordering {
    /// Orders by approximate minimum degree, unless elimination would then take more than
    /// `most_work` multiplications or too much memory.
    pub(super) fn new(flows: &Flows, most_work: f64) -> Option<Self> {
        let count = flows.node_count();
        let (starts, earlier) = upper_triangle(flows);
        let pattern = SymbolicSparseColMatRef::new_checked(count, count, &starts, None, &earlier);
        let parameters = CholeskySymbolicParams {
            supernodal_flop_ratio_threshold: SupernodalThreshold::FORCE_SUPERNODAL,
            amd_params: Control {
                dense: hub_degree(flows) / (count as f64).sqrt(),
                ..Default::default()
            },
            ..Default::default()
        };
        let symbolic = factorize_symbolic_cholesky(
            pattern,
            faer::Side::Upper,
            SymmetricOrdering::Amd,
            parameters,
        )
        .ok()?;
        let SymbolicCholeskyRaw::Supernodal(supernodes) = symbolic.raw() else { return None };
        let nodes = symbolic.perm()?.arrays().0.to_vec();

        let (mut fronts, mut borders) = (Vec::new(), Vec::new());
        let (mut front_at, mut value_count, mut work) = (vec![0; count], 0, 0.0);
        for index in 0..supernodes.n_supernodes() {
            let (supernode, first) = (supernodes.supernode(index), borders.len());
            let pivots = supernode.start()..supernodes.supernode_end()[index] as usize;
            borders.extend_from_slice(supernode.pattern());
            borders[first..].sort_unstable();
            front_at[pivots.clone()].fill(index as u32);
            let front =
                Front { pivots, border: first..borders.len(), parent: 0, offset: value_count };
            value_count += 2 * front.panel();
            work += ((front.stride() as f64).powi(3) - (front.border.len() as f64).powi(3)) / 3.0;
            fronts.push(front);
        }
        if work > most_work || value_count > MOST_VALUES {
            return None;
        }

        let mut in_parent = Vec::with_capacity(borders.len());
        for index in 0..fronts.len() {
            let border = &borders[fronts[index].border.clone()];
            let parent = border.first().map_or(index, |&first| front_at[first as usize] as usize);
            fronts[index].parent = parent;
            for &position in border {
                in_parent.push(fronts[parent].place(&borders, position as usize)? as u32);
            }
        }
        let (slots, first_edge_count) = (Vec::new(), flows.targets.len());
        let mut ordering =
            Self { nodes, fronts, borders, in_parent, slots, value_count, first_edge_count };
        ordering.adapt(flows).then_some(ordering)
    }

    /// Makes it serve other flows, and says whether it can: the factor must have a place for each
    /// of their edges, and they must not be so few that another order would be much cheaper.
    pub(super) fn adapt(&mut self, flows: &Flows) -> bool {
        let is_alike = flows.node_count() == self.nodes.len()
            && 2 * flows.targets.len() >= self.first_edge_count;
        is_alike.then(|| self.slots_of(flows)).flatten().map(|slots| self.slots = slots).is_some()
    }

    fn slots_of(&self, flows: &Flows) -> Option<Vec<(u32, u32)>> {
        // Each node's position, and its front.
        let mut located = vec![(0, 0); self.nodes.len()];
        for (index, front) in (0_u32..).zip(&self.fronts) {
            front
                .pivots
                .clone()
                .for_each(|at| located[self.nodes[at] as usize] = (at as u32, index));
        }
        let (mut placed, mut ends) =
            (Vec::with_capacity(flows.targets.len()), vec![0; self.fronts.len() + 1]);
        for (node, &from) in located.iter().enumerate() {
            for to in flows.edges(node).map(|(target, _)| located[target]) {
                let ((pivot, index), (other, _)) = (from.min(to), from.max(to));
                let front = &self.fronts[index as usize];
                let panel = front.offset + if from < to { 0 } else { front.panel() };
                let line = panel + (pivot as usize - front.pivots.start) * front.stride();
                placed.push((index, (line + front.place(&self.borders, other as usize)?) as u32));
                ends[index as usize + 1] += 1;
            }
        }
        // A counting sort by front.
        (0..self.fronts.len()).for_each(|index| ends[index + 1] += ends[index]);
        let mut slots = vec![(0, 0); placed.len()];
        for (edge, (index, slot)) in (0..).zip(placed) {
            slots[ends[index as usize]] = (slot, edge);
            ends[index as usize] += 1;
        }
        Some(slots)
    }
}

/// Nodes with more edges than this go last unexamined, because ordering them takes quadratic time.
/// They are few enough to make a cheap dense block.
fn hub_degree(flows: &Flows) -> f64 {
    let count = flows.node_count();
    let mut degrees: Vec<u32> = (0..count).map(|node| flows.edges(node).len() as u32).collect();
    flows.targets.iter().for_each(|&target| degrees[target as usize] += 1);
    let first_hub = count.saturating_sub(3 * count.isqrt());
    let usual = 2.0 * flows.targets.len() as f64 / count as f64;
    f64::from(*degrees.select_nth_unstable(first_hub).1).max(5.0 * usual)
}

/// For each node, the earlier nodes that share an edge with it, each once and in order.
fn upper_triangle(flows: &Flows) -> (Vec<u32>, Vec<u32>) {
    let count = flows.node_count();
    let links = || (0..count).flat_map(|a| flows.edges(a).map(move |(b, _)| (a.min(b), a.max(b))));
    let mut starts = vec![0_u32; count + 1];
    links().for_each(|(_, later)| starts[later] += 1);
    (0..count).for_each(|node| starts[node + 1] += starts[node]);
    let mut repeated = vec![0; flows.targets.len()];
    links().for_each(|(earlier, later)| {
        starts[later] -= 1;
        repeated[starts[later] as usize] = earlier as u32;
    });
    let mut earlier = Vec::with_capacity(repeated.len());
    for node in 0..count {
        let column = &mut repeated[starts[node] as usize..starts[node + 1] as usize];
        column.sort_unstable();
        starts[node] = earlier.len() as u32;
        earlier.extend(column.chunk_by(u32::eq).map(|run| run[0]));
    }
    starts[count] = earlier.len() as u32;
    (starts, earlier)
}
