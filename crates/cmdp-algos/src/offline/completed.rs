//! An estimate completed to a model on which every policy has one recurrent class.

use std::borrow::Cow;

use cmdp_core::Pairs;

use super::{
    empirical::{Empirical, Estimator},
    projection::Projection,
};

/// A pair of which nothing is known moves as its node did on average. A node with support `n` leaks
/// `1 / (n + 1)^2` to its parent, so that the last few steps of a log are no trap.
#[derive(Clone)]
pub(super) struct Completed<'a> {
    pub(super) data: &'a Empirical,
    /// By outcome. They are the data's own, or those of a part or a perturbation of the data.
    pub(super) shares: Cow<'a, [f64]>,
    /// By pair.
    pub(super) tries: Vec<f64>,
    pub(super) support: Vec<f64>,
    /// By node.
    pub(super) node_support: Vec<f64>,
    /// By signal, then the step and start columns; and then by pair.
    pub(super) means: Vec<Vec<f64>>,
    pub(super) projection: Option<Projection<'a>>,
}

impl<'a> Completed<'a> {
    pub(super) fn new(data: &'a Empirical) -> Self {
        let tries = data.outcomes.evidence.iter().map(|evidence| evidence.tries).collect();
        Self::reweighted(data, Cow::Borrowed(&data.outcomes.shares), tries, &[])
    }

    /// `errors`, unless empty, has the multiple of each noise vector that is added to its pair's means.
    pub(super) fn reweighted(
        data: &'a Empirical,
        shares: Cow<'a, [f64]>,
        tries: Vec<f64>,
        errors: &[f64],
    ) -> Self {
        let outcomes = &data.outcomes;
        let (support, projection) = match &outcomes.estimator {
            Estimator::Counts => (tries.clone(), None),
            Estimator::Dynamics => {
                (outcomes.evidence.iter().map(|own| own.support).collect(), None)
            }
            Estimator::Features(rows) => {
                let projection = Projection::new(rows, &tries);
                (projection.supports(), Some(projection))
            }
        };
        let node_support = data.pairs.iter().map(|pairs| support[pairs].iter().sum()).collect();
        let mut means = vec![vec![0.0; support.len()]; outcomes.width() + 2];
        for pair in 0..support.len() {
            for (signal, means) in means[..outcomes.width()].iter_mut().enumerate() {
                let part = |outcome: usize| shares[outcome] * outcomes.signals(outcome)[signal];
                let vectors = outcomes.noise_of(pair).filter(|_| !errors.is_empty());
                let error = |vector: usize| errors[vector] * outcomes.noise(vector)[signal];
                means[pair] = outcomes.of(pair).map(part).chain(vectors.map(error)).sum();
            }
        }
        means[data.step_column()].fill(1.0);
        for pair in data.start.into_iter().flat_map(|start| data.pairs.of(start)) {
            (means[data.step_column()][pair], means[data.start_column()][pair]) = (0.0, 1.0);
        }
        let mut model = Self { data, shares, tries, support, node_support, means, projection };
        if model.support.contains(&0.0) {
            (0..outcomes.width()).for_each(|signal| model.impute(signal));
        }
        model
    }

    /// An unknown pair gets its label's mean, plus what its node's known pairs have above theirs.
    fn impute(&mut self, signal: usize) {
        let Self { data, support, node_support, means, .. } = self;
        let (means, (low, high)) = (&mut means[signal], data.outcomes.ranges[signal]);
        let label = |pair: usize| data.outcomes.evidence[pair].label as usize;
        let known = (0..support.len()).filter(|&pair| support[pair] > 0.0);
        let own =
            known.filter(|&pair| data.start.is_none_or(|start| pair < data.pairs.of(start).start));
        let mut sums = vec![(0.0, 0.0_f64); data.baseline.pooled.len()];
        for pair in own {
            sums[label(pair)] = (sums[label(pair)].0 + means[pair], sums[label(pair)].1 + 1.0);
        }
        let (total, count) =
            sums.iter().fold((0.0, 0.0), |all, own| (all.0 + own.0, all.1 + own.1));
        let of_label = |pair: usize| match sums[label(pair)] {
            (_, 0.0) => total / f64::max(count, 1.0),
            (sum, count) => sum / count,
        };
        for (pairs, &visits) in data.pairs.iter().zip(&*node_support) {
            let excess = |pair: usize| support[pair] * (means[pair] - of_label(pair));
            let offset = pairs.clone().map(excess).sum::<f64>() / visits.max(f64::MIN_POSITIVE);
            for pair in pairs.filter(|&pair| support[pair] == 0.0) {
                means[pair] = (of_label(pair) + offset).clamp(low, high);
            }
        }
    }

    pub(super) fn pairs(&self) -> &'a Pairs {
        &self.data.pairs
    }

    pub(super) fn leak(&self, node: usize) -> f64 {
        match self.node_support[node] {
            0.0 => 1.0,
            support => self.data.leakage / (support + 1.0).powi(2),
        }
    }

    /// Whether the log has anything to say of a pair.
    #[inline]
    pub(super) fn is_covered(&self, pair: usize) -> bool {
        match self.data.outcomes.estimator {
            Estimator::Counts => self.tries[pair] > 0.0,
            Estimator::Dynamics => self.data.outcomes.evidence[pair].nearby >= 0.5,
            Estimator::Features(_) => self.support[pair] >= 0.5,
        }
    }

    /// `weights` by pair, with those of the unknown pairs passed on to the pairs that they move as.
    pub(super) fn on_known_pairs(&self, mut weights: Vec<f64>) -> Vec<f64> {
        for (pairs, &visits) in self.pairs().iter().zip(&self.node_support) {
            let unknown = pairs.clone().filter(|&pair| self.support[pair] == 0.0);
            let passed: f64 = unknown.map(|pair| std::mem::take(&mut weights[pair])).sum();
            if passed > 0.0 && visits > 0.0 {
                pairs.for_each(|pair| weights[pair] += passed * self.support[pair] / visits);
            }
        }
        weights
    }

    /// The mean over a known pair's outcomes of a value by node.
    #[inline]
    pub(super) fn expected(&self, pair: usize, values: &[f64]) -> f64 {
        let span = self.data.outcomes.of(pair);
        let outcomes = self.data.outcomes.next[span.clone()].iter().zip(&self.shares[span]);
        outcomes.map(|(&next, share)| share * values[next as usize]).sum()
    }

    /// By pair, the expected rise of `values` over one step, without the leak.
    pub(super) fn rises(&self, values: &[f64]) -> Vec<f64> {
        let mut rises = vec![0.0; self.support.len()];
        let restart = self.data.start.map_or(0.0, |start| values[start]);
        for (node, pairs) in self.pairs().iter().enumerate() {
            let (going_on, mut pooled) = (self.data.continuation(node), 0.0);
            for pair in pairs.clone().filter(|&pair| self.support[pair] > 0.0) {
                let after = going_on * self.expected(pair, values) + (1.0 - going_on) * restart;
                rises[pair] = after - values[node];
                pooled += self.support[pair] / self.node_support[node] * rises[pair];
            }
            pairs.filter(|&pair| self.support[pair] == 0.0).for_each(|pair| rises[pair] = pooled);
        }
        rises
    }
}
