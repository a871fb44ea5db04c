//! An estimate in the one form that the rest of this module reads, whichever estimator made it.
//!
//! Every criterion is a ratio of long-run averages on a chain that never stops. An ending, or the
//! chance `1 - discount`, leads to a start node, whose one step emits nothing and draws a start.

use std::ops::Range;

use cmdp_core::{Pairs, Rows};

use super::{baseline::Baseline, graph::Graph, residuals::Located};
use crate::estimate::Model;

/// How well a pair is known.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Evidence {
    /// A number that the same action has at every node.
    pub(super) label: u32,
    /// The steps that took this action at this node.
    pub(super) tries: f64,
    /// The sample size whose mean would be as exact as the estimate. For counts it is `tries`.
    pub(super) support: f64,
    /// The tries that speak for it: its own, and on a grid those of its neighbours too.
    pub(super) nearby: f64,
}

#[derive(Clone, Debug, Default)]
pub(super) enum Estimator {
    #[default]
    Counts,
    /// The nodes are the points of a grid, and a pair's outcomes are predictions.
    Dynamics,
    /// Counts, projected onto these vectors of the pairs.
    Features(Rows),
}

/// Nodes, their pairs, and each pair's outcomes. The start node, if there is one, is the last.
#[derive(Clone, Debug, Default)]
pub(super) struct Outcomes {
    pub(super) estimator: Estimator,
    /// Each signal's least and greatest value.
    pub(super) ranges: Vec<(f64, f64)>,
    pub(super) evidence: Vec<Evidence>,
    action_counts: Vec<usize>,
    /// Where each pair's outcomes end, and where its noise vectors do.
    ends: Vec<(usize, usize)>,
    pub(super) next: Vec<u32>,
    /// By outcome, its probability.
    pub(super) shares: Vec<f64>,
    /// By outcome, then by signal.
    signals: Vec<f64>,
    /// Vectors whose outer products sum to the covariance of a pair's signals within its outcomes.
    noise: Vec<f64>,
}

impl Outcomes {
    pub(super) fn new(estimator: Estimator, ranges: Vec<(f64, f64)>) -> Self {
        Self { estimator, ranges, ..Self::default() }
    }

    /// The number of signals.
    #[inline]
    pub(super) fn width(&self) -> usize {
        self.ranges.len()
    }

    pub(super) fn begin_node(&mut self) {
        self.action_counts.push(0);
    }

    pub(super) fn push_outcome(&mut self, next: usize, share: f64, signals: &[f64]) {
        self.next.push(next as u32);
        self.shares.push(share);
        self.signals.extend_from_slice(signals);
    }

    /// Adds noise to the pair being built, from the covariances of its signals, by Cholesky's method.
    pub(super) fn push_covariances(&mut self, matrix: &mut [f64]) {
        let width = self.width();
        for pivot in 0..width {
            let (variance, (low, high)) = (matrix[pivot * (width + 1)], self.ranges[pivot]);
            if variance > 1e-14 * (high - low).powi(2) && variance > 0.0 {
                let first = self.noise.len();
                self.noise
                    .extend(matrix[pivot * width..][..width].iter().map(|x| x / variance.sqrt()));
                let vector = &self.noise[first..];
                for (row, one) in matrix.chunks_exact_mut(width).zip(vector) {
                    row.iter_mut().zip(vector).for_each(|(entry, other)| *entry -= one * other);
                }
            }
        }
    }

    /// The same for signals that vary independently.
    pub(super) fn push_variances(&mut self, variances: &[f64]) {
        for (signal, variance) in variances.iter().enumerate().filter(|it| *it.1 > 0.0) {
            let entry = |other: usize| if other == signal { variance.sqrt() } else { 0.0 };
            self.noise.extend((0..variances.len()).map(entry));
        }
    }

    /// Ends a pair. One of which nothing is known has no outcomes, and no support.
    pub(super) fn end_pair(&mut self, evidence: Evidence) {
        *self.action_counts.last_mut().expect("a node has been begun") += 1;
        self.ends.push((self.next.len(), self.noise.len() / self.width()));
        self.evidence.push(evidence);
    }

    /// Adds the start node, whose outcomes are these nodes with these weights.
    pub(super) fn push_start(&mut self, starts: &[(usize, f64)], episodes: f64) {
        self.begin_node();
        let (total, nothing) =
            (starts.iter().map(|start| start.1).sum::<f64>(), vec![0.0; self.width()]);
        starts.iter().for_each(|&(node, weight)| self.push_outcome(node, weight / total, &nothing));
        self.end_pair(Evidence { label: 0, tries: episodes, support: episodes, nearby: episodes });
    }

    #[inline]
    pub(super) fn of(&self, pair: usize) -> Range<usize> {
        pair.checked_sub(1).map_or(0, |before| self.ends[before].0)..self.ends[pair].0
    }

    #[inline]
    pub(super) fn noise_of(&self, pair: usize) -> Range<usize> {
        pair.checked_sub(1).map_or(0, |before| self.ends[before].1)..self.ends[pair].1
    }

    pub(super) fn noise_count(&self) -> usize {
        self.noise.len() / self.width()
    }

    #[inline]
    pub(super) fn signals(&self, outcome: usize) -> &[f64] {
        &self.signals[outcome * self.width()..][..self.width()]
    }

    #[inline]
    pub(super) fn noise(&self, vector: usize) -> &[f64] {
        &self.noise[vector * self.width()..][..self.width()]
    }

    pub(super) fn pairs(&self) -> Pairs {
        Pairs::new(self.action_counts.iter().copied())
    }

    /// A learner's model, whose terms are the signals.
    pub(super) fn of_model(model: &Model) -> Self {
        let mut outcomes = Self::new(Estimator::Counts, vec![(0.0, 1.0); model.terms]);
        for node in 0..model.node_count() {
            outcomes.begin_node();
            for pair in model.pairs(node) {
                let (own, successors) = (model.evidence[pair], model.successors(pair));
                let support = if successors.is_empty() { 0.0 } else { own.support.min(1e15) };
                if support > 0.0 {
                    let total: f64 = successors.iter().map(|successor| successor.1).sum();
                    for &(next, share) in successors {
                        outcomes.push_outcome(next as usize, share / total, model.means(pair));
                    }
                    outcomes.push_variances(model.variances(pair));
                }
                outcomes.end_pair(Evidence {
                    label: own.label,
                    tries: support,
                    support,
                    nearby: support,
                });
            }
        }
        outcomes
    }
}

/// The outcomes, with all that follows from them and does not depend on their shares.
pub(super) struct Empirical {
    pub(super) outcomes: Outcomes,
    pub(super) pairs: Pairs,
    pub(super) start: Option<usize>,
    pub(super) discount: f64,
    /// The number of steps behind the estimate.
    pub(super) steps: f64,
    pub(super) baseline: Baseline,
    pub(super) predecessors: Graph,
    /// By node, a neighbour that is nearer the start node, or else the most visited one.
    pub(super) parents: Vec<usize>,
    /// Scales the leak towards the parents.
    pub(super) leakage: f64,
    /// Whether a policy is given, and not searched for.
    pub(super) is_for_given_policy: bool,
    /// A sample of the steps themselves, which is empty for a learner's model.
    pub(super) located: Located,
}

impl Empirical {
    /// `discount` is `None` without a start node.
    pub(super) fn new(outcomes: Outcomes, discount: Option<f64>, located: Located) -> Self {
        let pairs = outcomes.pairs();
        let nodes = 0..pairs.state_count();
        let start = discount.map(|_| nodes.len() - 1);
        let visits = |node: usize| -> f64 {
            outcomes.evidence[pairs.of(node)].iter().map(|evidence| evidence.tries).sum()
        };
        let root = start.or_else(|| nodes.clone().max_by(|&a, &b| visits(a).total_cmp(&visits(b))));
        let moves = nodes.clone().flat_map(|node| {
            let next = pairs.of(node).flat_map(|pair| &outcomes.next[outcomes.of(pair)]);
            next.map(move |&next| (node, next as usize))
        });
        let either_way = moves.clone().flat_map(|(node, next)| [(node, next), (next, node)]);
        let tree = Graph::new(nodes.len(), either_way).search(root);
        let parents: Vec<usize> = tree.iter().map(|found| found.parent).collect();
        let leaks = parents.iter().copied().enumerate();
        let predecessors = Graph::new(nodes.len(), moves.chain(leaks).map(|(from, to)| (to, from)));
        let steps = nodes.filter(|&node| Some(node) != start).map(visits).sum();
        let baseline = Baseline::new(&outcomes, &pairs, start);
        let discount = discount.unwrap_or(1.0);
        Self {
            outcomes,
            pairs,
            start,
            discount,
            steps,
            baseline,
            predecessors,
            parents,
            leakage: 1.0,
            is_for_given_policy: false,
            located,
        }
    }

    /// The column of the means that is 1 at every step of the system itself.
    #[inline]
    pub(super) fn step_column(&self) -> usize {
        self.outcomes.width()
    }

    /// The column that is 1 at the start node.
    pub(super) fn start_column(&self) -> usize {
        self.outcomes.width() + 1
    }

    /// The chance that a step from `node` goes where its outcome says, and not to the start node.
    #[inline]
    pub(super) fn continuation(&self, node: usize) -> f64 {
        if Some(node) == self.start { 1.0 } else { self.discount }
    }

    pub(super) fn is_counted(&self) -> bool {
        matches!(self.outcomes.estimator, Estimator::Counts)
    }
}
