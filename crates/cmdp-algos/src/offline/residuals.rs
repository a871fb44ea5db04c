//! The logged steps themselves, set against a model's values.

use cmdp_core::Policy;
use cmdp_linalg::dot;

use super::{
    chain::Chain,
    completed::Completed,
    values::{Values, of_signals},
};

/// Steps in their order. Each state is a weighted sum of `corners` nodes.
#[derive(Clone, Debug, Default)]
pub(super) struct Located {
    pub(super) corners: usize,
    /// By step, then by corner: the node, the pair and the weight.
    pub(super) from: Vec<(u32, u32, f64)>,
    /// The same for the next state, without a pair.
    pub(super) to: Vec<(u32, f64)>,
    /// By step, then by signal.
    pub(super) signals: Vec<f64>,
}

impl Located {
    pub(super) fn len(&self) -> usize {
        self.from.len() / self.corners.max(1)
    }
}

/// Each step's temporal-difference error, with the weight that the policy's average gives it.
///
/// If the model is right they have a mean of 0 and are uncorrelated. If not, their sum is the error of
/// its average, to first order: the doubly robust estimate (Kallus and Uehara, 2022).
pub(super) fn weighted_errors(
    model: &Completed<'_>,
    (chain, policy): (&Chain, &Policy),
    values: &Values,
) -> Vec<f64> {
    let (data, Located { corners, from, to, signals }) = (model.data, &model.data.located);
    let Values { reward, bias, actions, gain, .. } = values;
    let steps = reward.iter().filter(|part| part.0 == data.step_column());
    let constant = steps.map(|part| part.1).sum::<f64>()
        + (1.0 - data.discount) * data.start.map_or(0.0, |start| bias[start]);
    let weights: Vec<f64> =
        chain.influence.iter().zip(&model.tries).map(|(x, n)| x / n.max(1.0)).collect();
    let densities: Vec<f64> = (data.pairs.iter().zip(&chain.masses))
        .map(|(pairs, mass)| mass / model.tries[pairs].iter().sum::<f64>().max(1.0))
        .collect();
    let width = data.outcomes.width();
    let error = |step: usize| {
        let (from, to) = (&from[step * corners..][..*corners], &to[step * corners..][..*corners]);
        let signals = &signals[step * width..][..width];
        let later: f64 = to.iter().map(|&(node, share)| share * bias[node as usize]).sum();
        let mut error = constant + of_signals(reward, signals) + data.discount * later;
        let (mut weight, mut density, mut regret) = (0.0, 0.0, -gain);
        for &(node, pair, share) in from.iter().filter(|corner| corner.2 > 0.0) {
            let (node, pair) = (node as usize, pair as usize);
            error -= share * (bias[node] + actions[pair]);
            weight += share * weights[pair];
            if *corners > 1 {
                // Between nodes, the policy takes one node's actions where another's values hold.
                density += share * densities[node];
                for &(other, _, part) in from.iter().filter(|corner| corner.2 > 0.0) {
                    let values = &actions[data.pairs.of(other as usize)];
                    regret += share * part * dot(policy.in_state(node), values);
                }
            }
        }
        weight * error + density * regret
    };
    (0..data.located.len()).map(error).collect()
}
