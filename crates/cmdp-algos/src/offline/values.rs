//! A policy's values for one reward, and how much one step's sample of them varies.

use cmdp_core::{LearnError, Policy, Row, chain::span};

use super::{THIN_SUPPORT, chain::Chain, completed::Completed};

/// How long a run is taken to stay among states that were never seen.
const EXCURSION_STEPS: f64 = 12.0;

/// A weighted sum of the model's columns.
pub(super) type Reward = Vec<(usize, f64)>;

/// The part of a reward that a step's signals give.
#[inline]
pub(super) fn of_signals(reward: &[(usize, f64)], signals: &[f64]) -> f64 {
    reward.iter().map(|&(column, weight)| signals.get(column).map_or(0.0, |x| weight * x)).sum()
}

pub(super) struct Values {
    pub(super) reward: Reward,
    pub(super) gain: f64,
    /// By node.
    pub(super) bias: Vec<f64>,
    /// By pair, above the bias of the pair's node.
    pub(super) actions: Vec<f64>,
    /// By outcome, how far its reward plus the next node's bias is from its pair's value.
    pub(super) residuals: Vec<f64>,
    /// By pair and then by side, the variance of one step's sample of its value. The lower side is
    /// for a value that may be overrated, and the upper for one that may be underrated.
    pub(super) variances: Vec<[f64; 2]>,
    /// In the same order, the size of an event that the pair's steps may have missed.
    pub(super) jumps: Vec<[f64; 2]>,
    /// In the same order, what a step is expected to lose or gain by leading to a state never seen.
    pub(super) beyond: Vec<[f64; 2]>,
    /// The range of the pairs' mean rewards.
    pub(super) reward_span: f64,
}

/// What the residuals show by themselves.
struct Spread {
    /// By pair, their variance.
    own: Vec<f64>,
    /// Its mean over the steps.
    usual: f64,
    /// The usual size of a residual, below and above 0, where each counts by its square.
    jumps: [f64; 2],
    /// The least and the greatest sample of any pair's value.
    extremes: [f64; 2],
}

impl Values {
    /// `chain` follows `policy`.
    pub(super) fn new(
        model: &Completed<'_>,
        chain: &Chain,
        policy: &Policy,
        reward: Reward,
    ) -> Result<Self, LearnError> {
        let mut means = vec![0.0; model.support.len()];
        for &(column, weight) in &reward {
            Row::Dense(&model.means[column]).add_to(weight, &mut means);
        }
        let (gain, bias, actions) = chain.solve(model, policy, &means)?;
        let own_pairs = means.len() - usize::from(model.data.start.is_some());
        let reward_span = span(&means[..own_pairs]);
        let (residuals, variances, jumps, beyond) = Default::default();
        let mut values =
            Self { reward, gain, bias, actions, residuals, variances, jumps, beyond, reward_span };
        let spread = values.measure_residuals(model);
        values.smooth_variances(model, &spread);
        values.allow_for_unseen_states(model, &means[..own_pairs]);
        Ok(values)
    }

    fn measure_residuals(&mut self, model: &Completed<'_>) -> Spread {
        let (data, outcomes) = (model.data, &model.data.outcomes);
        let restart = data.start.map_or(0.0, |start| self.bias[start]);
        let (mut squares, mut cubes, mut steps) = (0.0, [0.0; 2], 0.0);
        let (mut own, mut extremes) = (vec![0.0; self.actions.len()], [f64::MAX, f64::MIN]);
        self.residuals = vec![0.0; outcomes.next.len()];
        for (node, pairs) in data.pairs.iter().enumerate() {
            let (going_on, is_own) = (data.continuation(node), Some(node) != data.start);
            let column = if is_own { data.step_column() } else { data.start_column() };
            let constant: f64 = self.reward.iter().filter(|it| it.0 == column).map(|it| it.1).sum();
            let shared = constant + (1.0 - going_on) * restart;
            for pair in pairs.filter(|&pair| model.support[pair] > 0.0) {
                let noise = |vector| of_signals(&self.reward, outcomes.noise(vector)).powi(2);
                let mut variance: f64 = outcomes.noise_of(pair).map(noise).sum();
                let (reach, tries) =
                    (3.0 * variance.sqrt(), if is_own { model.tries[pair] } else { 0.0 });
                for outcome in outcomes.of(pair) {
                    let now = of_signals(&self.reward, outcomes.signals(outcome));
                    let sample =
                        now + shared + going_on * self.bias[outcomes.next[outcome] as usize];
                    let residual = sample - self.bias[node] - self.actions[pair];
                    let square = model.shares[outcome] * residual * residual;
                    (self.residuals[outcome], variance) = (residual, variance + square);
                    cubes[usize::from(residual > 0.0)] += tries * square * residual.abs();
                    extremes = [extremes[0].min(sample - reach), extremes[1].max(sample + reach)];
                }
                own[pair] = variance;
                (squares, steps) = (squares + tries * variance, steps + tries);
            }
        }
        let jumps = cubes.map(|cubes| if squares > 0.0 { cubes / squares } else { 0.0 });
        Spread { own, usual: squares / f64::max(steps, 1.0), jumps, extremes }
    }

    /// A few steps often show no spread at all. So each pair gets `THIN_SUPPORT` more, with its node's
    /// variance, and one at its node's mean. Each node gets one along its leak, and a usual one. But
    /// a step that was not seen goes hardly further than the most extreme that was, anywhere.
    fn smooth_variances(&mut self, model: &Completed<'_>, spread: &Spread) {
        let Completed { data, tries, support, node_support, .. } = model;
        // A fitted value leaves each step its residual, and a pair's own mean takes one away.
        let spent = f64::from(data.is_counted());
        let weight =
            |pair: usize| if model.projection.is_some() { tries[pair] } else { support[pair] };
        self.variances = spread.own.iter().map(|&own| [own; 2]).collect();
        self.jumps = vec![[0.0; 2]; spread.own.len()];
        for (node, pairs) in data.pairs.iter().enumerate().take(data.start.unwrap_or(usize::MAX)) {
            let weighted = |pair: usize| support[pair] * self.actions[pair];
            let centre = pairs.clone().map(weighted).sum::<f64>() / node_support[node].max(1e-300);
            let to_parent = spent * (self.bias[data.parents[node]] - self.bias[node]).abs();
            let (mut within, mut freedom) = (spread.usual + to_parent * to_parent, 1.0);
            for pair in pairs.clone() {
                within += weight(pair) * spread.own[pair];
                freedom += (weight(pair) - spent).max(0.0);
            }
            for pair in pairs {
                let (value, own) = (self.bias[node] + self.actions[pair], spread.own[pair]);
                for (side, direction) in [-1.0, 1.0].into_iter().enumerate() {
                    let room = (direction * (spread.extremes[side] - value)).max(0.0)
                        + to_parent / (node_support[node] + 1.0);
                    let borrowed = (within / freedom).min(own.max(room * room));
                    let to_centre = (direction * (centre - self.actions[pair])).max(0.0);
                    self.variances[pair][side] = (weight(pair) * own + THIN_SUPPORT * borrowed)
                        / (weight(pair) + THIN_SUPPORT)
                        + to_centre * to_centre / (support[pair] + 1.0);
                    self.jumps[pair][side] = spread.jumps[side].min(room);
                }
            }
        }
    }

    /// The edge of the data looks like a wall, at which a policy could rest for free. So one more
    /// step, shared among the least visited nodes, leaves the data for a spell of extreme rewards.
    fn allow_for_unseen_states(&mut self, model: &Completed<'_>, means: &[f64]) {
        self.beyond = vec![[0.0; 2]; self.actions.len()];
        let nodes = 0..model.data.start.unwrap_or(model.node_support.len());
        let rarity =
            |node: usize| (THIN_SUPPORT / (model.node_support[node] + THIN_SUPPORT)).powi(2);
        let total: f64 = nodes.clone().map(rarity).sum::<f64>().max(1.0);
        let rewards = [
            means.iter().copied().fold(f64::MAX, f64::min),
            means.iter().copied().fold(f64::MIN, f64::max),
        ];
        for node in nodes.filter(|_| model.data.is_counted()) {
            let share = rarity(node) / total;
            for pair in model.pairs().of(node) {
                let cost = |reward: f64| EXCURSION_STEPS * (reward - self.gain).abs();
                self.beyond[pair] =
                    rewards.map(|reward| share * cost(reward) / (model.tries[pair] + 1.0));
            }
        }
    }

    /// By pair, the standard error by which its value may be overrated.
    pub(super) fn standard_errors(&self, model: &Completed<'_>) -> Vec<f64> {
        let variances = self.variances.iter().zip(&model.support);
        variances.map(|(variance, support)| (variance[0] / (support + 1.0)).sqrt()).collect()
    }

    /// The most by which one step can differ from another, in its reward and in where it leads.
    pub(super) fn reach(&self) -> f64 {
        self.reward_span + span(&self.bias)
    }
}
