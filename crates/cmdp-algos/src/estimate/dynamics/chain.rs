//! From the fitted trees to a Markov chain on the grid.

use super::{
    Layout, MOST_VARIABLES, Nodes, Trees,
    groups::Groups,
    noise::{Atom, quantise},
    points::Points,
    residuals::Residuals,
};
use crate::estimate::{Evidence, Model, Scale};

/// With this many tries, a pair's own steps give half of the shape of the noise in any case.
const AMPLE_TRIES: f64 = 300.0;

/// The trees, with the points that they were fitted to.
pub(super) struct Fit {
    pub(super) points: Points,
    pub(super) trees: Trees,
    /// Each point's leaf of the displacements' tree.
    pub(super) leaves: Vec<u32>,
    /// By point: each displacement, and then each term.
    pub(super) predictions: Vec<f64>,
}

/// Sums probabilities by node.
pub(super) struct Masses {
    by_node: Vec<f64>,
    touched: Vec<u32>,
    total: f64,
}

impl Masses {
    pub(super) fn new(nodes: usize) -> Self {
        Self { by_node: vec![0.0; nodes], touched: Vec::new(), total: 0.0 }
    }

    #[inline]
    pub(super) fn add(&mut self, node: usize, mass: f64) {
        if self.by_node[node] == 0.0 && mass > 0.0 {
            self.touched.push(node as u32);
        }
        self.by_node[node] += mass;
        self.total += mass;
    }

    fn add_around(&mut self, nodes: &Nodes, state: &[f64], mass: f64) {
        nodes.interpolate(state, |node, weight| {
            // Rounding must not connect what the system does not.
            if weight > 1e-7 {
                self.add(node, mass * weight);
            }
        });
    }

    /// The distribution so far, after which it starts again.
    pub(super) fn drain(&mut self) -> impl Iterator<Item = (u32, f64)> {
        let (total, by_node) = (std::mem::take(&mut self.total), &mut self.by_node);
        self.touched
            .drain(..)
            .map(move |node| (node, std::mem::take(&mut by_node[node as usize]) / total))
    }
}

impl Fit {
    /// The residual displacement of each of a point's outcomes.
    fn residuals(&self, point: usize) -> impl Iterator<Item = Atom> {
        let Points { variables, terms, .. } = self.points;
        let origin = self.points.origin(self.points.input(point));
        let predicted = &self.predictions[point * (variables + terms)..];
        self.points.outcomes(point).map(move |outcome| {
            let mut residual = [0.0; MOST_VARIABLES];
            (0..variables).for_each(|i| residual[i] = outcome.next[i] - origin[i] - predicted[i]);
            (residual, outcome.weight)
        })
    }

    /// The noise in each leaf of the displacements' tree.
    fn noises(&self, nodes: &Nodes) -> Vec<Vec<Atom>> {
        let count = self.trees.displacements.leaves.len();
        let in_leaf = Groups::new(count, self.leaves.iter().map(|&leaf| leaf as usize).enumerate());
        let noise = |leaf: usize| {
            let members = in_leaf.of(leaf);
            let mut all: Vec<_> = members.iter().flat_map(|&point| self.residuals(point)).collect();
            quantise(&mut all, &nodes.spacings(self.points.input(members[members.len() / 2])))
        };
        (0..count).map(noise).collect()
    }

    pub(super) fn model(&self, layout: &Layout, scale: &Scale, work: &mut f64) -> Model {
        let (Self { points, trees, .. }, nodes) = (self, &layout.nodes);
        let Points { variables, terms, .. } = *points;
        let residuals = Residuals::new(points, (0..variables + terms, &self.predictions), layout);
        let noises = self.noises(nodes);

        let (mut model, mut masses) = (Model::new(terms), Masses::new(nodes.len()));
        let (mut means, mut variances, mut spread) = (vec![0.0; terms], vec![0.0; terms], 0);
        for node in 0..nodes.len() {
            let mut resolution = nodes.spacings(&nodes.values(node));
            resolution.push(1.0);
            for (pair, input) in layout.inputs(node) {
                let (input, locals) = (&input[..=variables], residuals.of(pair));
                let tries = locals[0].tries;
                let blend = |weight: f64, support: f64| match tries > 0.0 {
                    true => ((1.0 - weight).powi(2) / support + weight * weight / tries).recip(),
                    false => support,
                };

                let query = trees.query(input);
                let leaf = &trees.displacements.leaves[query.leaf];
                let mut centre = points.origin(input);
                (0..variables)
                    .for_each(|i| centre[i] += query.displacements()[i] + locals[i].shift);
                let misfits = (0..variables).map(|i| residuals.weight(pair, i, leaf.variances[i]));
                let by_misfit = misfits.fold(0.0, f64::max);
                // Many tries show the shape of the noise well before they improve on the fit's mean.
                let own_weight = by_misfit.max(tries / (tries + AMPLE_TRIES));
                // So small a weight is not worth the further successors.
                let own_weight = if own_weight < 0.1 { 0.0 } else { own_weight };
                let mut lead_to = |(residual, mass): Atom, share: f64| {
                    let next: [f64; MOST_VARIABLES] =
                        std::array::from_fn(|i| centre[i] + residual[i]);
                    masses.add_around(nodes, &next, mass * share);
                    spread += 1;
                };
                if own_weight < 1.0 - 1e-9 {
                    noises[query.leaf].iter().for_each(|&atom| lead_to(atom, 1.0 - own_weight));
                }
                if own_weight > 0.0 {
                    let centring = 1.0 - by_misfit / own_weight;
                    let own = residuals.own.of(pair).iter();
                    for (mut residual, mass) in own.flat_map(|&point| self.residuals(point)) {
                        for (x, local) in residual.iter_mut().zip(&locals[..variables]) {
                            *x -= centring * local.mean + local.shift;
                        }
                        lead_to((residual, mass), own_weight / tries);
                    }
                }
                if masses.total == 0.0 {
                    masses.add(node, 1.0);
                }
                let support = blend(by_misfit, leaf.support(input, &resolution));

                for term in 0..terms {
                    let ((mean, leaf), local) =
                        (trees.term(term, &query), locals[variables + term]);
                    let weight = residuals.weight(pair, variables + term, leaf.variances[0]);
                    means[term] = mean + local.shift + weight * local.mean;
                    variances[term] = (1.0 - weight) * leaf.variances[0]
                        + weight * local.squares.max(0.0) / tries.max(1.0);
                }
                scale.apply(&mut means, &mut variances);
                // A leaf pools its variance, but a bounded event that is rare here varies little.
                for (variance, mean) in variances.iter_mut().zip(&means).skip(1) {
                    *variance = variance.min(mean * (1.0 - mean) + support.recip());
                }
                model.push_pair(
                    Evidence { label: layout.labels[pair], tries, support },
                    masses.drain(),
                    &means,
                    &variances,
                );
            }
            model.end_node();
        }
        let visited = layout.labels.len() + points.len();
        *work += (15 * variables * spread + 60 * (variables + terms) * visited) as f64;
        model
    }
}
