//! Steps that end an episode. Their next state is a new start, which says nothing of the dynamics.
//!
//! So the model is a mixture: of the other steps, and of the endings with a chance of their own.

use super::{
    Layout, Trees,
    chain::{Fit, Masses},
    points::{Origin, Outcome, Points, pooled},
    residuals::Residuals,
    tree::{Data, MOST_INPUTS, Tree},
};
use crate::estimate::{Evidence, Model, Scale};

/// A step is an ending if this term, which counts the episodes, exceeds the threshold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Marker {
    pub(crate) term: usize,
    pub(crate) threshold: f64,
}

impl Marker {
    /// Marks the steps at which a ratio's denominator is above its mean, if their next states are
    /// nearer to one another than to where they came from.
    pub(super) fn find(all: &Points, term: usize) -> Option<Self> {
        let mean = all.mean_and_variance(all.variables + term).0;
        let marker = Self { term, threshold: mean + 1e-9 * mean.abs() };
        let endings = all.subset(|outcome| marker.marks(outcome), Origin::State);
        let forgets = |variable: usize| {
            let (moved, spread) = endings.mean_and_variance(variable);
            let next = endings.all_outcomes().map(|own| (own.weight, (own.next[variable], 0.0)));
            pooled(next).1 <= moved * moved + spread
        };
        let is_part = (1..all.all_outcomes().count()).contains(&endings.all_outcomes().count());
        (is_part && (0..all.variables).all(forgets)).then_some(marker)
    }

    /// The steps that `marker` does not mark.
    pub(super) fn others(marker: Option<Self>, all: &Points) -> Points {
        all.subset(|own| !marker.is_some_and(|marker| marker.marks(own)), Origin::State)
    }

    pub(super) fn marks(self, outcome: &Outcome<'_>) -> bool {
        outcome.term(self.term).0 > self.threshold
    }
}

pub(super) struct Endings {
    fit: Fit,
    /// Every point, with the share of its steps that were endings as its one term.
    shares: Points,
}

impl Endings {
    /// Returns the fit of the other steps too.
    pub(super) fn fit(all: &Points, marker: Marker, work: &mut f64) -> (Fit, Self) {
        let mut others = Fit::new(Marker::others(Some(marker), all), work);
        others.trees.endings = Some(marker);
        let fit = Fit::new(all.subset(|own| marker.marks(own), Origin::Zero), work);
        (others, Self { fit, shares: all.indicator(|own| marker.marks(own)) })
    }

    /// Each pair's chance of an ending. `trees` are those of the other steps.
    fn chances(&self, layout: &Layout, trees: &Trees, work: &mut f64) -> Vec<f64> {
        let (points, variables) = (&self.shares, self.shares.variables);
        let inputs = 2 * variables + 1;
        // An episode often ends because of where a step would lead.
        let describe = |given: &[f64]| {
            let (mut inputs, query) = ([0.0; MOST_INPUTS], trees.query(given));
            inputs[..=variables].copy_from_slice(given);
            for (variable, moved) in query.displacements().iter().enumerate() {
                inputs[variables + 1 + variable] = given[variable] + moved;
            }
            inputs
        };
        let mut x = Vec::with_capacity(points.len() * inputs);
        (0..points.len()).for_each(|point| x.extend(&describe(points.input(point))[..inputs]));
        let y = &|point, _| points.moments(point, variables);
        let data = Data { inputs, outputs: 1, weights: &points.weights, x: &x, y };
        let tree = Tree::fit(data, false, work).0;
        let predict = |x: &[f64]| {
            let (mean, leaf) = tree.mean(x);
            (mean.clamp(0.0, 1.0), leaf.variances[0])
        };
        let predictions: Vec<_> = x.chunks_exact(inputs).map(|x| predict(x).0).collect();
        let residuals = Residuals::new(points, (variables..variables + 1, &predictions), layout);
        let chance = |(pair, input): (usize, [f64; _])| {
            let (mean, variance) = predict(&describe(&input[..=variables])[..inputs]);
            let (local, weight) = (residuals.of(pair)[0], residuals.weight(pair, 0, variance));
            (mean + local.shift + weight * local.mean).clamp(0.0, 1.0)
        };
        let pairs = (0..layout.nodes.len()).flat_map(|node| layout.inputs(node));
        pairs.map(chance).collect()
    }

    /// Mixes them into the model that `trees` gave for the `others`.
    pub(super) fn add_to(
        &self,
        (others, trees): (&Model, &Trees),
        layout: &Layout,
        scale: &Scale,
        work: &mut f64,
    ) -> Model {
        let (endings, chances) =
            (self.fit.model(layout, scale, work), self.chances(layout, trees, work));
        let (mut whole, mut masses) = (Model::new(others.terms), Masses::new(layout.nodes.len()));
        let (mut means, mut variances) = (vec![0.0; others.terms], vec![0.0; others.terms]);
        for node in 0..layout.nodes.len() {
            for pair in layout.pairs(node) {
                let parts = [(others, 1.0 - chances[pair]), (&endings, chances[pair])];
                let parts = || parts.into_iter().filter(|part| part.1 > 1e-9);
                for (model, share) in parts() {
                    let successors = model.successors(pair).iter();
                    successors.for_each(|&(next, p)| masses.add(next as usize, share * p));
                }
                for term in 0..others.terms {
                    (means[term], variances[term]) = pooled(parts().map(|(model, share)| {
                        (share, (model.means(pair)[term], model.variances(pair)[term]))
                    }));
                }
                let evidence = Evidence {
                    label: layout.labels[pair],
                    tries: others.evidence[pair].tries + endings.evidence[pair].tries,
                    support: parts()
                        .map(|(model, share)| share * model.evidence[pair].support)
                        .sum(),
                };
                whole.push_pair(evidence, masses.drain(), &means, &variances);
            }
            whole.end_node();
        }
        whole
    }
}
