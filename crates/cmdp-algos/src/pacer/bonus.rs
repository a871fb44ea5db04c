//! The exploration bonus on a grid, from how often each action was tried in regions of several sizes.
//!
//! The trees' own standard errors would not do: they are too large in a small leaf, whose error is
//! misfit that more tries cannot cure, and too small for an action that a slope merely passes over.

use crate::estimate::{
    Model,
    dynamics::{Nodes, Partition},
};

/// For each pair, the chance that something unforeseen lies there, if that covers everything, one
/// region or one node, and would show at the first try.
pub(super) fn novelties(model: &Model, nodes: &Nodes) -> Vec<f64> {
    let chance = |cells: usize, tries: f64| (cells as f64 * (1.0 + tries)).recip();
    let mut novelties: Vec<_> =
        model.evidence.iter().map(|own| chance(model.pair_count(), own.tries)).collect();
    let labels: Vec<_> = model.evidence.iter().map(|own| own.label).collect();
    for parts in [1, Partition::PARTS] {
        let Partition { cells, count } = Partition::new(nodes, &model.first_pair, &labels, parts);
        let mut tries = vec![0.0; count];
        model.evidence.iter().zip(&cells).for_each(|(own, &cell)| tries[cell] += own.tries);
        novelties.iter_mut().zip(cells).for_each(|(sum, cell)| *sum += chance(count, tries[cell]));
    }
    novelties
}
