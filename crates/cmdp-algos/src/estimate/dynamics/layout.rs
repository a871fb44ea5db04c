//! The pairs of a grid: which actions each node offers.

use std::ops::Range;

use cmdp_core::FeatureTable;

use super::{MOST_VARIABLES, Nodes, points::Points};
use crate::estimate::position_of;

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub(crate) nodes: Nodes,
    /// Each node's first pair, and then the number of pairs.
    pub(crate) first_pair: Vec<usize>,
    /// Each pair's action.
    pub(crate) labels: Vec<u32>,
}

impl Layout {
    /// A table comes with the state that each node stands for.
    pub(super) fn new(
        nodes: Nodes,
        points: &Points,
        table: Option<(&FeatureTable, &[usize])>,
    ) -> Self {
        let (mut first_pair, mut labels) = (vec![0], Vec::new());
        if let Some((table, states)) = table {
            for &state in states {
                let actions = 0..table.pairs().of(state).len();
                labels.extend(actions.map(|action| table.action_label(state, action) as u32));
                first_pair.push(labels.len());
            }
            return Self { nodes, first_pair, labels };
        }
        let (mut offered, most) = (vec![0; nodes.len()], points.most_actions());
        if points.offered.iter().any(|&count| count < most) {
            for (point, &count) in points.offered.iter().enumerate() {
                let known = &mut offered[nodes.nearest(points.input(point))];
                *known = count.max(*known);
            }
        }
        for offered in offered {
            labels.extend(0..if offered == 0 { most } else { offered });
            first_pair.push(labels.len());
        }
        Self { nodes, first_pair, labels }
    }

    pub(crate) fn pairs(&self, node: usize) -> Range<usize> {
        self.first_pair[node]..self.first_pair[node + 1]
    }

    /// The pair of a node with the action `label`, if it offers that.
    #[inline]
    pub(super) fn pair(&self, node: usize, label: usize) -> Option<usize> {
        Some(self.first_pair[node] + self.position(node, label, label)?)
    }

    /// The same pair's position among its node's. It looks at `guess` first.
    #[inline]
    pub(crate) fn position(&self, node: usize, label: usize, guess: usize) -> Option<usize> {
        position_of(self.labels[self.pairs(node)].iter().copied(), label as u32, guess)
    }

    /// Each pair of a node, with the node's variables followed by the pair's label.
    pub(super) fn inputs(
        &self,
        node: usize,
    ) -> impl Iterator<Item = (usize, [f64; MOST_VARIABLES + 1])> {
        let mut input = self.nodes.values(node);
        self.pairs(node).map(move |pair| {
            input[self.nodes.grid.axes().len()] = self.labels[pair].into();
            (pair, input)
        })
    }

    /// By pair, the steps taken near it, each shared out by its interpolation weights.
    pub(super) fn coverage(&self, points: &Points) -> Vec<f64> {
        let mut coverage = vec![0.0; self.labels.len()];
        for (point, weight) in points.weights.iter().enumerate() {
            for (node, share) in self.nodes.around(points.input(point)) {
                let pair = self.pair(node, points.label(point));
                pair.inspect(|&pair| coverage[pair] += weight * share);
            }
        }
        coverage
    }
}
