//! Policy iteration on a finite optimistic model.

use std::rc::Rc;

use cmdp_core::LearnError;
use cmdp_linalg::{
    dot,
    sparse::{Precision, Resolvent, SolveError},
};
use cmdp_plan::{BestResponse, Column};

use super::plan::{Request, Solver, normalised};
use crate::estimate::Model;

/// A plan looks ahead as many steps as the run has taken, to this power. At 1 it would wait for
/// crossings too rare to be known, and at a half it would not cross a long river.
const HORIZON_EXPONENT: f64 = 0.85;
/// A brief plan looks ahead only so many steps for each try of a pair, which lets sweeps converge.
const BRIEF_HORIZON: f64 = 100.0;
/// See [`tolerance`].
const TOLERANCE: f64 = 0.004;
/// The share of that tolerance to which a policy's values are found.
const EVALUATION: f64 = 1.0 / 30.0;
/// A factorisation costs about as much as this many sweeps for each root of the nodes.
const SWEEPS_PER_ROOT: usize = 15;
/// The most improvements that go into one best response.
const MOST_IMPROVEMENTS: usize = 50;

/// Takes the pairs of an optimistic model: each one's successors, and then its terms.
pub(super) trait Pairs {
    fn successor(&mut self, next: usize, probability: f64);

    fn end_pair(&mut self, terms: &[f64], bonus: f64);
}

/// The steps over which a plan made after `steps` steps discounts the future.
pub(super) fn horizon(steps: f64) -> f64 {
    10.0 + steps.powf(HORIZON_EXPONENT)
}

/// By how much a plan may miss the model's optimum. It is far below the model's own error, which
/// falls with the steps for each node.
pub(super) fn tolerance(model: &Model, steps: f64) -> f64 {
    (100.0 + model.node_count() as f64) * TOLERANCE / (1000.0 + steps)
}

/// A policy with what evaluating it has shown.
#[derive(Debug)]
pub(super) struct Evaluated {
    pub(super) actions: Vec<u32>,
    /// Where it spends its time, starting from where the run has.
    pub(super) occupancy: Vec<f64>,
    /// The weights, summing to 1, of the terms in `gain` and `values`.
    pub(super) weights: Vec<f64>,
    pub(super) gain: f64,
    /// Each node's discounted total of the weighted terms less the gain.
    pub(super) values: Vec<f64>,
    bonus: f64,
}

pub(super) type Candidate = Column<Rc<Evaluated>>;

pub(super) struct Mdp {
    discount: f64,
    /// By how much an action must be better to replace another.
    tolerance: f64,
    most_improvements: usize,
    bonus_shares: Vec<f64>,
    first_pair: Vec<usize>,
    first_edge: Vec<usize>,
    /// Each edge's node and discounted probability. A pair's edges to its own node are left out.
    edges: Vec<(u32, f64)>,
    /// For each pair, 1 less its discounted probability of staying.
    leaving: Vec<f64>,
    /// By pair: each term with its share of the bonus, and then the bonus.
    rewards: Vec<f64>,
    start: Vec<f64>,
    /// The policy that `system` stands for, and its column if that has been worked out.
    policy: Vec<u32>,
    latest: Option<Candidate>,
    system: Resolvent,
    /// The last solutions, from which iteration starts.
    visits: Vec<f64>,
    values: Vec<f64>,
    /// Operations so far outside `system`, each weighted by about its nanoseconds.
    work: f64,
}

impl Pairs for Mdp {
    #[inline]
    fn successor(&mut self, next: usize, probability: f64) {
        let node = self.first_pair.len() - 1;
        if next == node {
            let pair = self.first_edge.len() - 1;
            self.leaving[pair] -= self.discount * probability;
        } else if probability > 0.0 {
            self.edges.push((next as u32, self.discount * probability));
        }
    }

    #[inline]
    fn end_pair(&mut self, terms: &[f64], bonus: f64) {
        self.first_edge.push(self.edges.len());
        self.rewards
            .extend(terms.iter().zip(&self.bonus_shares).map(|(term, share)| term + share * bonus));
        self.rewards.push(bonus);
    }
}

fn failed(fault: SolveError) -> LearnError {
    LearnError::Numerical(fault.to_string())
}

impl Mdp {
    /// `optimism` lists the pairs of each node of `model` in turn.
    pub(super) fn new(
        model: &Model,
        request: &Request<'_>,
        tolerance: f64,
        mut optimism: impl FnMut(usize, &mut Self),
    ) -> Self {
        let mut horizon = horizon(request.steps);
        if request.is_brief {
            horizon = horizon.min(10.0 + BRIEF_HORIZON * request.steps / model.pair_count() as f64);
        }
        let mut mdp = Self {
            discount: 1.0 - 1.0 / horizon,
            tolerance,
            most_improvements: if request.is_brief { 1 } else { MOST_IMPROVEMENTS },
            bonus_shares: request.bonus_shares.clone(),
            first_pair: vec![0],
            first_edge: vec![0],
            edges: Vec::with_capacity(model.edge_count() + model.pair_count()),
            leaving: vec![1.0; model.pair_count()],
            rewards: Vec::with_capacity(model.pair_count() * (model.terms + 1)),
            start: normalised(
                (0..model.node_count()).map(|node| model.visits(node) + 1e-3).collect(),
            ),
            policy: Vec::new(),
            latest: None,
            system: Resolvent::with_most_sweeps(SWEEPS_PER_ROOT * model.node_count().isqrt()),
            visits: Vec::new(),
            values: vec![0.0; model.node_count()],
            work: (20 * (model.edge_count() + model.terms * model.pair_count())) as f64,
        };
        mdp.visits.clone_from(&mdp.start);
        for node in 0..model.node_count() {
            optimism(node, &mut mdp);
            mdp.first_pair.push(mdp.first_edge.len() - 1);
        }
        mdp
    }

    /// About the nanoseconds that it has taken.
    pub(super) fn work(&self) -> f64 {
        self.work + 2.0 * self.system.cost()
    }

    #[inline]
    fn edges(&self, pair: usize) -> &[(u32, f64)] {
        &self.edges[self.first_edge[pair]..self.first_edge[pair + 1]]
    }

    fn pair(&self, node: usize) -> usize {
        self.first_pair[node] + self.policy[node] as usize
    }

    fn factor(&mut self, policy: &[u32]) -> Result<(), LearnError> {
        if self.policy == policy {
            return Ok(());
        }
        (self.policy, self.latest) = (policy.to_vec(), None);
        let mut system = std::mem::take(&mut self.system);
        let rebuilt = system.rebuild(|flows| {
            for node in 0..policy.len() {
                let edges = self.edges(self.pair(node)).iter();
                edges.for_each(|&(to, chance)| flows.push(to as usize, chance));
                flows.end_node(1.0 - self.discount);
            }
        });
        self.system = system;
        self.work += 1000.0 + 150.0 * policy.len() as f64;
        rebuilt.map_err(failed)
    }

    /// Each pair's weighted terms, less `gain`.
    fn weighted(&self, weights: &[f64], gain: f64) -> Vec<f64> {
        let weigh =
            |terms: &[f64]| terms.iter().zip(weights).fold(-gain, |sum, (term, w)| sum + term * w);
        self.rewards.chunks_exact(weights.len() + 1).map(weigh).collect()
    }

    /// The present policy's occupancy, and its average of each term and of the bonus.
    fn averages(&mut self) -> Result<(Vec<f64>, Vec<f64>), LearnError> {
        if let Some(Column { averages, payload }) = &self.latest {
            return Ok((
                payload.occupancy.clone(),
                averages.iter().copied().chain([payload.bonus]).collect(),
            ));
        }
        // The sweeps measure a change against the horizon, so the error is far below this.
        let precision = Precision { error: 0.1, rare: (self.start.len() as f64).recip() };
        self.system.visits(&self.start, &mut self.visits, precision).map_err(failed)?;
        let width = self.bonus_shares.len() + 1;
        self.work += (50 + 2 * width) as f64 * self.visits.len() as f64;
        let (occupancy, mut averages) = (normalised(self.visits.clone()), vec![0.0; width]);
        for (node, share) in occupancy.iter().enumerate() {
            let rewards = &self.rewards[self.pair(node) * width..];
            averages.iter_mut().zip(rewards).for_each(|(sum, reward)| *sum += share * reward);
        }
        Ok((occupancy, averages))
    }

    /// The column of `policy`, with its values for `weights`, which sum to 1.
    pub(super) fn evaluate(
        &mut self,
        policy: &[u32],
        weights: &[f64],
    ) -> Result<Candidate, LearnError> {
        self.factor(policy)?;
        if let Some(column) =
            self.latest.as_ref().filter(|column| column.payload.weights == weights)
        {
            return Ok(column.clone());
        }
        let (occupancy, mut averages) = self.averages()?;
        let bonus = averages.pop().unwrap_or(0.0);
        let (gain, width) = (dot(&averages, weights), weights.len() + 1);
        let reward =
            |node| dot(&self.rewards[self.pair(node) * width..][..width - 1], weights) - gain;
        let rewards: Vec<_> = (0..policy.len()).map(reward).collect();
        let system = (&rewards[..], &mut self.values[..]);
        self.system.improve(system, EVALUATION * self.tolerance).map_err(failed)?;
        self.work += 50.0 * policy.len() as f64;
        let evaluated = Evaluated {
            actions: policy.to_vec(),
            occupancy,
            weights: weights.to_vec(),
            gain,
            values: self.values.clone(),
            bonus,
        };
        Ok(self.latest.insert(Column { averages, payload: Rc::new(evaluated) }).clone())
    }

    #[inline]
    fn advantage(&self, pair: usize, reward: f64, node: usize, values: &[f64]) -> f64 {
        let future: f64 = self.edges(pair).iter().map(|&(to, p)| p * values[to as usize]).sum();
        reward + future - values[node] * self.leaving[pair]
    }

    /// What each pair gains over the action of `policy`, for its own weights. Every other action
    /// loses, so that a policy that is greedy for them has the averages of this one.
    pub(super) fn advantages(&self, policy: &Evaluated) -> Vec<f64> {
        let mut advantages = self.weighted(&policy.weights, policy.gain);
        for (node, ends) in self.first_pair.windows(2).enumerate() {
            for (pair, own) in (ends[0]..).zip(&mut advantages[ends[0]..ends[1]]) {
                *own = self.advantage(pair, *own, node, &policy.values).min(-1e-12);
            }
            advantages[ends[0] + policy.actions[node] as usize] = 0.0;
        }
        advantages
    }

    /// Makes one node greedy for `values`, and raises its value to match. Returns whether its action changed.
    #[inline]
    fn back_up(
        &self,
        node: usize,
        rewards: &[f64],
        values: &mut [f64],
        policy: &mut [u32],
    ) -> bool {
        let mut changed = false;
        for (action, pair) in (0..).zip(self.first_pair[node]..self.first_pair[node + 1]) {
            let advantage = self.advantage(pair, rewards[pair], node, values);
            if advantage > self.tolerance {
                values[node] += advantage / self.leaving[pair];
                changed |= std::mem::replace(&mut policy[node], action) != action;
            }
        }
        changed
    }
}

impl BestResponse for Mdp {
    type Payload = Rc<Evaluated>;
    type Error = LearnError;

    /// Starts from the policy last evaluated.
    fn respond(&mut self, weights: &[f64]) -> Result<Candidate, LearnError> {
        let (weights, mut policy) = (normalised(weights.to_vec()), self.policy.clone());
        let mut column = self.evaluate(&policy, &weights)?;
        let (mut rewards, mut gain) = (self.weighted(&weights, 0.0), 0.0);
        for _ in 0..self.most_improvements {
            rewards.iter_mut().for_each(|reward| *reward -= column.payload.gain - gain);
            gain = column.payload.gain;
            let mut values = column.payload.values.clone();
            // Sweeping in place, both ways, carries an improvement along a whole corridor at once.
            let mut sweep = |node| self.back_up(node, &rewards, &mut values, &mut policy);
            let nodes = 0..self.start.len();
            if !nodes.clone().rev().fold(false, |changed, node| sweep(node) | changed) {
                break;
            }
            nodes.for_each(|node| _ = sweep(node));
            self.work += (3 * (self.edges.len() + 3 * rewards.len())) as f64;
            column = self.evaluate(&policy, &weights)?;
        }
        Ok(column)
    }
}

impl Solver for Mdp {
    fn expected(&self, Column { averages, payload }: &Candidate) -> Vec<f64> {
        averages
            .iter()
            .zip(&self.bonus_shares)
            .map(|(average, share)| average - share * payload.bonus)
            .collect()
    }

    fn improve(
        &mut self,
        column: Candidate,
        weights: &[f64],
        margin: f64,
    ) -> Result<Candidate, LearnError> {
        self.factor(&column.payload.actions)?;
        let usual = self.tolerance;
        self.tolerance = usual.max(margin / weights.iter().sum::<f64>());
        let improved = self.respond(weights);
        self.tolerance = usual;
        improved
    }

    /// Half of what a round trip between two policies' states loses. Policies that share most of
    /// their states need no trip.
    fn switching_costs(
        &mut self,
        columns: &[Candidate],
        weights: &[f64],
    ) -> Result<Vec<f64>, LearnError> {
        let (count, total, unit) =
            (columns.len(), weights.iter().sum::<f64>(), normalised(weights.to_vec()));
        let mut apart = Vec::new();
        let (mut costs, mut priced) = (vec![0.0; count * count], vec![None; count]);
        for (from, to) in (0..count).flat_map(|from| (0..from).map(move |to| (from, to))) {
            let [a, b] = [from, to].map(|column| &columns[column].payload);
            let shifts = || a.occupancy.iter().zip(&b.occupancy).map(|(a, b)| a - b);
            if shifts().map(f64::abs).sum::<f64>() < 1.0 {
                continue;
            }
            apart.push((from, to));
            let mut trip = 0.0;
            for (column, sign) in [(from, 1.0), (to, -1.0)] {
                let priced: &Candidate = match &mut priced[column] {
                    Some(known) => known,
                    unknown => {
                        unknown.insert(self.evaluate(&columns[column].payload.actions, &unit)?)
                    }
                };
                trip += sign
                    * shifts()
                        .zip(&priced.payload.values)
                        .map(|(shift, value)| shift * value)
                        .sum::<f64>();
            }
            costs[from * count + to] = total * trip.max(0.0) / 2.0;
        }
        // A policy that crosses slowly makes a trip look free, by a small error in the prices.
        let least = 0.5 * costs.iter().copied().fold(0.0, f64::max);
        for (from, to) in apart {
            let cost = costs[from * count + to].max(least);
            (costs[from * count + to], costs[to * count + from]) = (cost, cost);
        }
        Ok(costs)
    }
}
