//! The regressions: of the displacements on the state and the action, and of each term on all three.

use super::{
    chain::Fit,
    endings::Marker,
    points::Points,
    tree::{Data, Leaf, MOST_INPUTS, Tree},
};
use crate::estimate::change::Cusum;

/// The support from which a prediction is trusted to show a change.
const TRUSTED_SUPPORT: f64 = 100.0;
/// The share of an output's variance by which a fit may err without a change.
const USUAL_MISFIT: f64 = 0.05;

#[derive(Clone, Debug)]
pub(crate) struct Trees {
    /// One tree for all the variables, so that their noise stays joint.
    pub(crate) displacements: Tree,
    /// A term often follows what an action achieves, as a cost follows the charge drawn. With the
    /// predicted displacements as inputs, the model cannot promise the one without the other.
    pub(crate) terms: Vec<Tree>,
    /// The variance over all steps of each displacement, and then of each term.
    pub(crate) variances: Vec<f64>,
    /// Whether a change was suspected when they were fitted.
    pub(crate) were_suspect: bool,
    /// The steps that they leave out.
    pub(crate) endings: Option<Marker>,
}

/// A state and an action, followed by the displacements that are predicted for them.
pub(super) struct Query {
    inputs: [f64; MOST_INPUTS],
    variables: usize,
    /// The leaf of the displacements' tree.
    pub(super) leaf: usize,
}

impl Query {
    pub(super) fn displacements(&self) -> &[f64] {
        &self.all()[self.variables + 1..]
    }

    fn all(&self) -> &[f64] {
        &self.inputs[..=2 * self.variables]
    }
}

impl Fit {
    pub(super) fn new(points: Points, work: &mut f64) -> Self {
        let Points { variables, terms, ref weights, .. } = points;
        let y = &|point, output| points.moments(point, output);
        let data =
            Data { inputs: variables + 1, outputs: variables, weights, x: &points.inputs, y };
        let (displacements, leaves) = Tree::fit(data, true, work);
        let variances =
            (0..variables + terms).map(|output| points.mean_and_variance(output).1).collect();
        let mut trees = Trees {
            displacements,
            terms: Vec::new(),
            variances,
            were_suspect: false,
            endings: None,
        };

        let (mut x, mut predictions) = (Vec::new(), vec![0.0; points.len() * (variables + terms)]);
        for (point, predicted) in predictions.chunks_exact_mut(variables + terms).enumerate() {
            let query = trees.query(points.input(point));
            x.extend_from_slice(query.all());
            predicted[..variables].copy_from_slice(query.displacements());
        }
        for output in variables..variables + terms {
            let (inputs, y) = (2 * variables + 1, &|point, _| points.moments(point, output));
            let (tree, leaves) =
                Tree::fit(Data { inputs, outputs: 1, weights, x: &x, y }, false, work);
            let rows = predictions.chunks_exact_mut(variables + terms).zip(x.chunks_exact(inputs));
            for ((predicted, x), leaf) in rows.zip(leaves) {
                tree.leaves[leaf as usize].predict(x, &mut predicted[output..=output]);
            }
            trees.terms.push(tree);
        }
        Self { points, trees, leaves, predictions }
    }
}

impl Trees {
    /// Predicts the displacements for a state followed by an action's label.
    #[inline]
    pub(super) fn query(&self, given: &[f64]) -> Query {
        let (mut inputs, leaf) = ([0.0; MOST_INPUTS], self.displacements.locate(given));
        inputs[..given.len()].copy_from_slice(given);
        self.displacements.leaves[leaf].predict(given, &mut inputs[given.len()..]);
        Query { inputs, variables: given.len() - 1, leaf }
    }

    /// A term's predicted mean, and the leaf that it comes from.
    #[inline]
    pub(super) fn term(&self, term: usize, query: &Query) -> (f64, &Leaf) {
        self.terms[term].mean(query.all())
    }

    /// Adds a step's standardised residuals to the test, where the fit is sure of itself.
    pub(super) fn watch(&self, given: &[f64], observed: impl Fn(usize) -> f64, test: &mut Cusum) {
        let is_ending = |Marker { term, threshold }| observed(given.len() - 1 + term) > threshold;
        if self.endings.is_some_and(is_ending) {
            return;
        }
        let query = self.query(given);
        let moves = query.displacements().iter().enumerate();
        let moves =
            moves.map(|(variable, &mean)| (mean, &self.displacements.leaves[query.leaf], variable));
        let terms = (0..self.terms.len()).map(|term| self.term(term, &query));
        for (output, (mean, leaf, position)) in
            moves.chain(terms.map(|(mean, leaf)| (mean, leaf, 0))).enumerate()
        {
            if leaf.support(given, &[1e-100; MOST_INPUTS]) >= TRUSTED_SUPPORT {
                // Without noise, the residual is the fit's own error, which may well keep one sign.
                let variance = leaf.variances[position] + USUAL_MISFIT * self.variances[output];
                let score =
                    (observed(output) - mean) / (variance + 1e-18 * mean * mean + 1e-300).sqrt();
                test.add(output, Cusum::clip(score, 1.0), crate::estimate::change::DRIFT);
            }
        }
    }
}
