//! `pacer` on plain counts, where each pair has a feature of its own.

pub(super) mod optimism;
mod snapshot;

use cmdp_core::{FeatureTable, Features, LearnError, Problem};
use cmdp_linalg::dot;
use optimism::{Optimism, Site};

use super::{
    mdp::{Evaluated, Mdp, Pairs, horizon, tolerance},
    plan::{self, Plan, Request},
};
use crate::{
    estimate::{Counts, Estimator, Model, RatioMove, Scale, unindexed},
    experience::split_mix,
};

#[derive(Clone, Debug)]
pub(super) struct Tabular {
    pub(super) counts: Counts,
    pub(super) optimism: Optimism,
    pub(super) policies: Vec<Greedy>,
    /// Decides which action is tried first in each state.
    pub(super) salt: u64,
    /// The last plan's scale and horizon.
    pub(super) scale: Scale,
    pub(super) horizon: f64,
    /// Room for one state's pairs.
    node: Model,
    scratch: Vec<f64>,
}

/// One of the plan's policies.
#[derive(Clone, Debug)]
pub(super) struct Greedy {
    /// By node.
    pub(super) actions: Vec<u32>,
    /// The terms' weights that it is greedy for, and the average and each node's value of their sum.
    pub(super) weights: Vec<f64>,
    pub(super) gain: f64,
    pub(super) values: Vec<f64>,
}

/// A Bellman backup of one node.
struct Backup<'a> {
    policy: &'a Greedy,
    node: usize,
    discount: f64,
    /// The action that wins a tie, and the one being listed.
    incumbent: usize,
    action: usize,
    future: f64,
    leaving: f64,
    /// The best action so far, and its value.
    best: (usize, f64),
}

impl Pairs for Backup<'_> {
    fn successor(&mut self, next: usize, probability: f64) {
        match next == self.node {
            true => self.leaving -= self.discount * probability,
            false => self.future += self.discount * probability * self.policy.values[next],
        }
    }

    fn end_pair(&mut self, terms: &[f64], bonus: f64) {
        let reward = dot(terms, &self.policy.weights) + bonus - self.policy.gain;
        let value = (reward + self.future) / self.leaving;
        let tie = 1e-11 / (1.0 - self.discount);
        // Among equals the first from the incumbent on wins, so untried actions take turns.
        let margin =
            if self.best.0 < self.incumbent && self.action >= self.incumbent { -tie } else { tie };
        if value > self.best.1 + margin {
            self.best = (self.action, value);
        }
        (self.action, self.future, self.leaving) = (self.action + 1, 0.0, 1.0);
    }
}

/// The action that is tried first in a state, among those that promise the same.
fn first_action(salt: u64, table: &FeatureTable, state: usize) -> usize {
    (split_mix(salt.wrapping_add(state as u64)) >> 32) as usize % table.pairs().of(state).len()
}

fn site(counts: &Counts, salt: u64, table: &FeatureTable, node: usize) -> Site {
    let first_action = first_action(salt, table, counts.seen[node] as usize);
    Site { position: node, node, origin: counts.origins[node] as usize, first_action }
}

impl Tabular {
    pub(super) fn new(counts: Counts, table: &FeatureTable, problem: &Problem, salt: u64) -> Self {
        let terms = problem.terms().len();
        let mut tabular = Self {
            counts,
            optimism: Optimism::new(terms),
            policies: vec![Greedy {
                actions: Vec::new(),
                weights: Optimism::new(terms).weights,
                gain: 0.0,
                values: Vec::new(),
            }],
            salt,
            scale: Scale {
                moves: RatioMove::all(problem),
                ..Scale::plain(vec![(0.0, 1.0); terms])
            },
            horizon: horizon(0.0),
            node: Model::new(terms),
            scratch: vec![0.0; 2 * terms],
        };
        tabular.reserve(table);
        tabular
    }

    /// Makes sure that no step until the next plan allocates.
    pub(super) fn reserve(&mut self, table: &FeatureTable) {
        let nodes = self.counts.room.saturating_mul(2).min(table.pairs().state_count());
        for Greedy { actions, values, .. } in &mut self.policies {
            actions.reserve(nodes.saturating_sub(actions.len()));
            values.reserve(nodes.saturating_sub(values.len()));
        }
        self.optimism.values.reserve(nodes.saturating_sub(self.optimism.values.len()));
        self.node.reserve(table.pairs().most_actions(), self.counts.room);
    }

    pub(super) fn action(&self, table: &FeatureTable, policy: usize, state: usize) -> usize {
        let planned =
            self.counts.node(state).and_then(|node| self.policies[policy].actions.get(node));
        let unplanned = || {
            let (first, count) =
                (first_action(self.salt, table, state), table.pairs().of(state).len());
            self.optimism
                .most_promising(first, count, |action| Some(table.action_label(state, action)))
                .unwrap_or(first)
        };
        planned.map_or_else(unplanned, |&action| action as usize)
    }

    /// Covers the states found since the last call.
    fn extend(&mut self, table: &FeatureTable) {
        for node in self.optimism.values.len()..self.counts.seen.len() {
            let action = self.action(table, 0, self.counts.seen[node] as usize) as u32;
            self.policies.iter_mut().for_each(|policy| policy.actions.push(action));
            // A new state is worth what the last one was, or each would lure the learner to the next.
            let all = self
                .policies
                .iter_mut()
                .map(|policy| &mut policy.values)
                .chain([&mut self.optimism.values]);
            all.for_each(|values| {
                values.push(values.get(self.counts.origins[node] as usize).copied().unwrap_or(0.0))
            });
        }
    }

    /// Chooses afresh in the state of a pair whose tries have grown, against the last plan's values.
    ///
    /// This keeps exploration moving between plans. Returns that state, and whether a plan is wanted.
    pub(super) fn back_up(&mut self, table: &FeatureTable, policy: usize) -> Option<(usize, bool)> {
        let (state, incumbent) = self.counts.outdated.take()?;
        self.extend(table);
        let node = self.counts.node(state)?;
        self.node.clear();
        self.counts.push_node(table, state, &self.scale, (&mut self.node, &mut self.scratch));
        let mut backup = Backup {
            policy: &self.policies[policy],
            node,
            discount: 1.0 - 1.0 / self.horizon,
            incumbent,
            action: 0,
            future: 0.0,
            leaving: 1.0,
            best: (incumbent, f64::MIN),
        };
        self.optimism.list(
            &self.node,
            &Site { position: 0, ..site(&self.counts, self.salt, table, node) },
            &mut self.scratch,
            &mut backup,
        );
        let (choice, value) = backup.best;
        (self.policies[policy].actions[node], self.policies[policy].values[node]) =
            (choice as u32, value);
        Some((state, self.node.evidence[choice].tries > 0.0))
    }

    /// Makes the next plan, and adds what it took to `work`.
    pub(super) fn plan(
        &mut self,
        features: &impl Features,
        request: &Request<'_>,
        work: &mut f64,
    ) -> Result<Plan, LearnError> {
        let table = features.table().ok_or_else(unindexed)?;
        self.extend(table);
        self.counts.mark(table.pairs());
        let model = self.counts.estimate(features, request.scale)?;
        let tolerance = tolerance(&model, request.steps);
        let plan = plan::explore(request, |request| {
            let mut optimism = self.optimism.clone();
            optimism.pool(&model, request);
            let list = |node, mdp: &mut Mdp| {
                optimism.list(
                    &model,
                    &site(&self.counts, self.salt, table, node),
                    &mut self.scratch,
                    mdp,
                )
            };
            let mut mdp = Mdp::new(&model, request, tolerance, list);
            let evaluate =
                |mdp: &mut Mdp, policy: &Greedy| mdp.evaluate(&policy.actions, &request.weights);
            let solved = plan::solve(&mut mdp, (&self.policies, evaluate), request, tolerance);
            *work += mdp.work();
            let solved = solved?;
            optimism.adopt(&solved.central);
            self.optimism = optimism;
            let greedy = |Evaluated { actions, weights, gain, values, .. }: &Evaluated| Greedy {
                actions: actions.clone(),
                weights: weights.clone(),
                gain: *gain,
                values: values.clone(),
            };
            self.policies = solved.policies.iter().map(|policy| greedy(policy)).collect();
            Ok(solved.plan)
        });
        self.counts.monitor.values.clone_from(&self.optimism.values);
        (self.scale, self.horizon) = (request.scale.clone(), horizon(request.steps));
        self.reserve(table);
        plan
    }
}
