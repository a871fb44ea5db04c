//! Steps that end an episode. Their next state is a new start, which says nothing of the dynamics.

use super::{
    MOST_VARIABLES, Nodes, Trees,
    points::Points,
    tree::{Data, MOST_INPUTS, Tree},
};
use crate::estimate::{Evidence, Model, Scale};

/// A step is a restart if this term, which counts the episodes, exceeds the threshold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Marker {
    pub(crate) term: usize,
    pub(crate) threshold: f64,
}

pub(super) struct Restarts {
    pub(super) marker: Marker,
    points: Points,
}

impl Restarts {
    /// Parts the steps at which a ratio's denominator is above its mean from the rest, if their next
    /// states are nearer to one another than to where they came from.
    pub(super) fn split(all: &Points, term: usize) -> Option<(Points, Self)> {
        let output = all.variables + term;
        let mean = all.mean_and_variance(output).0;
        let marker = Marker { term, threshold: mean + 1e-9 * mean.abs() };
        let is_restart = |point: usize| all.moments(point, output).0 > marker.threshold;
        let points = all.subset(is_restart);
        let forgets = |variable: usize| {
            let (moved, spread) = points.mean_and_variance(variable);
            let next = (0..points.len()).flat_map(|point| points.outcomes(point));
            let next = next.map(|(weight, next)| (weight, (next[variable], 0.0)));
            super::points::pooled(next).1 <= moved * moved + spread
        };
        let are_restarts =
            (1..all.len()).contains(&points.len()) && (0..all.variables).all(forgets);
        are_restarts.then(|| (all.subset(|point| !is_restart(point)), Self { marker, points }))
    }

    /// Adds them to `model`, which `trees` gave for the `others`.
    pub(super) fn add_to(
        &self,
        (model, nodes): (&Model, &Nodes),
        (others, trees): (&Points, &Trees),
        scale: &Scale,
        work: &mut f64,
    ) -> Model {
        let Points { variables, terms, .. } = self.points;
        // An episode usually ends because of where a step leads.
        let describe = |given: &[f64]| {
            let (mut inputs, query) = ([0.0; MOST_INPUTS], trees.query(given));
            inputs[..=variables].copy_from_slice(given);
            for (variable, moved) in query.displacements().iter().enumerate() {
                inputs[variables + 1 + variable] = given[variable] + moved;
            }
            inputs
        };
        let (inputs, count) = (2 * variables + 1, self.points.len());
        let (mut x, mut weights) = (Vec::new(), Vec::new());
        for points in [&self.points, others] {
            weights.extend(&points.weights);
            (0..points.len()).for_each(|point| x.extend(&describe(points.input(point))[..inputs]));
        }
        let mut fit = |points: usize, y: &dyn Fn(usize, usize) -> (f64, f64)| {
            let (weights, x) = (&weights[..points], &x[..points * inputs]);
            Tree::fit(Data { inputs, outputs: 1, weights, x, y }, false, work).0
        };
        let chances = fit(weights.len(), &|point, _| (f64::from(point < count), 0.0));
        let term = |term| fit(count, &|point, _| self.points.moments(point, variables + term));
        let last_terms: Vec<_> = (0..terms).map(term).collect();
        let predict = |tree: &Tree, x: &[f64]| {
            let mut mean = [0.0];
            tree.leaves[tree.locate(x)].predict(x, &mut mean);
            mean[0]
        };

        let (starts, tries) = (self.starts(nodes), self.tries(model, nodes));
        let (mut whole, mut means, mut unused) =
            (Model::new(terms), vec![0.0; terms], vec![0.0; terms]);
        for node in 0..nodes.len() {
            let mut given: [f64; MOST_VARIABLES + 1] = nodes.values(node);
            for pair in model.pairs(node) {
                let evidence = model.evidence[pair];
                given[variables] = evidence.label.into();
                let x = &describe(&given[..=variables])[..inputs];
                let chance = predict(&chances, x).clamp(0.0, 1.0);
                means.iter_mut().zip(&last_terms).for_each(|(mean, tree)| *mean = predict(tree, x));
                scale.apply(&mut means, &mut unused);
                for (mean, other) in means.iter_mut().zip(model.means(pair)) {
                    *mean = other + chance * (*mean - other);
                }
                let onwards =
                    model.successors(pair).iter().map(|&(to, p)| (to, (1.0 - chance) * p));
                let anew = starts.iter().map(|&(to, p)| (to, chance * p));
                whole.push_pair(
                    Evidence { tries: evidence.tries + tries[pair], ..evidence },
                    onwards.chain(anew).filter(|&(_, p)| p > 0.0),
                    &means,
                    model.variances(pair),
                );
            }
            whole.end_node();
        }
        whole
    }

    /// The distribution of an episode's first node.
    fn starts(&self, nodes: &Nodes) -> Vec<(u32, f64)> {
        let (mut masses, total) = (vec![0.0; nodes.len()], self.points.weights.iter().sum::<f64>());
        for (weight, next) in (0..self.points.len()).flat_map(|point| self.points.outcomes(point)) {
            nodes.around(next).for_each(|(node, share)| masses[node] += share * weight / total);
        }
        (0..).zip(masses).filter(|&(_, mass)| mass > 0.0).collect()
    }

    /// How many of them were taken at each pair.
    fn tries(&self, model: &Model, nodes: &Nodes) -> Vec<f64> {
        let mut tries = vec![0.0; model.pair_count()];
        for (point, weight) in self.points.weights.iter().enumerate() {
            let input = self.points.input(point);
            let pair = model.pairs(nodes.nearest(input)).nth(input[self.points.variables] as usize);
            pair.inspect(|&pair| tries[pair] += weight);
        }
        tries
    }
}
