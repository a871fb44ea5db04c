//! One policy on a completed model: where it spends its time, and what that is worth.

use cmdp_core::{
    LearnError, Policy,
    chain::{per_pair, per_state},
};
use cmdp_linalg::{
    dot,
    sparse::{Flows, Laplacian},
};

use super::{completed::Completed, numerical, projection::Equations};

/// The relative accuracy of an iterative solve, which is far finer than any margin.
const TOLERANCE: f64 = 1e-7;

/// It keeps its factorisation from one policy to the next, and reuses what still applies.
#[derive(Default)]
pub(super) struct Chain {
    laplacian: Laplacian,
    spare: Flows,
    equations: Option<Equations>,
    /// The stationary distribution, by node.
    pub(super) masses: Vec<f64>,
    /// By pair, the long-run share of the steps.
    pub(super) occupancy: Vec<f64>,
    /// By pair, the weight that the mean of its own steps has in the averages.
    pub(super) influence: Vec<f64>,
}

/// Writes a policy's transitions. Each node also leaks `leak` out of the chain.
pub(super) fn write_flows(model: &Completed<'_>, policy: &Policy, leak: f64, flows: &mut Flows) {
    let (data, taken) = (model.data, model.on_known_pairs(policy.probabilities().to_vec()));
    let (mut rates, mut touched) = (vec![0.0; data.pairs.state_count()], Vec::new());
    flows.clear();
    for (node, pairs) in data.pairs.iter().enumerate() {
        let mut add = |next: usize, rate: f64| {
            if rate > 0.0 {
                touched.extend((rates[next] == 0.0).then_some(next));
                rates[next] += rate;
            }
        };
        let (to_parent, going_on) = (model.leak(node), data.continuation(node));
        add(data.parents[node], going_on * to_parent);
        data.start.into_iter().for_each(|start| add(start, 1.0 - going_on));
        for pair in pairs.filter(|&pair| taken[pair] > 0.0) {
            let weight = going_on * (1.0 - to_parent) * taken[pair];
            for outcome in data.outcomes.of(pair) {
                add(data.outcomes.next[outcome] as usize, weight * model.shares[outcome]);
            }
        }
        touched.drain(..).for_each(|next| flows.push(next, std::mem::take(&mut rates[next])));
        flows.end_node(leak);
    }
}

impl Chain {
    pub(super) fn follow(
        &mut self,
        model: &Completed<'_>,
        policy: &Policy,
    ) -> Result<(), LearnError> {
        if let Some(projection) = &model.projection {
            let (equations, influence) = projection.follow(model, policy)?;
            (self.equations, self.masses) = (Some(equations), arrivals(model, &influence));
            (self.occupancy, self.influence) = (per_pair(policy, &self.masses), influence);
            return Ok(());
        }
        let mut flows = std::mem::take(&mut self.spare);
        write_flows(model, policy, 0.0, &mut flows);
        self.laplacian.set_tolerance(TOLERANCE);
        self.spare = self.laplacian.refactor(flows).map_err(numerical)?;
        self.laplacian.stationary().clone_into(&mut self.masses);
        self.occupancy = per_pair(policy, &self.masses);
        self.influence = model.on_known_pairs(self.occupancy.clone());
        Ok(())
    }

    /// The long-run average of one of the model's columns.
    pub(super) fn average(&self, model: &Completed<'_>, column: usize) -> f64 {
        let weights = if model.projection.is_some() { &self.influence } else { &self.occupancy };
        dot(weights, &model.means[column])
    }

    /// The gain of a reward by pair, its bias by node, and each pair's value above its node's bias.
    pub(super) fn solve(
        &self,
        model: &Completed<'_>,
        policy: &Policy,
        reward: &[f64],
    ) -> Result<(f64, Vec<f64>, Vec<f64>), LearnError> {
        if let Some((projection, equations)) =
            model.projection.as_ref().zip(self.equations.as_ref())
        {
            return projection.solve(model, (equations, policy), reward);
        }
        let mut excess = per_state(policy, reward);
        let (gain, mut bias) = (dot(&excess, &self.masses), vec![0.0; excess.len()]);
        excess.iter_mut().for_each(|reward| *reward -= gain);
        self.laplacian.solve(&excess, &mut bias).map_err(numerical)?;
        let mut actions = model.rises(&bias);
        actions.iter_mut().zip(reward).for_each(|(value, reward)| *value += reward);
        match actions.iter().all(|value| value.abs() < 1e100) {
            true => Ok((gain, bias, actions)),
            false => {
                Err(LearnError::Numerical("a policy mixes too slowly to be evaluated".to_owned()))
            }
        }
    }
}

/// The distribution nearest to where steps with these signed weights lead.
fn arrivals(model: &Completed<'_>, influence: &[f64]) -> Vec<f64> {
    let (data, mut masses) = (model.data, vec![0.0; model.node_support.len()]);
    for (node, pairs) in data.pairs.iter().enumerate() {
        let going_on = data.continuation(node);
        for pair in pairs {
            for outcome in data.outcomes.of(pair) {
                let share = going_on * model.shares[outcome];
                masses[data.outcomes.next[outcome] as usize] += influence[pair] * share;
            }
            data.start
                .into_iter()
                .for_each(|start| masses[start] += influence[pair] * (1.0 - going_on));
        }
    }
    let total: f64 = masses.iter().map(|mass| mass.max(0.0)).sum();
    masses.into_iter().map(|mass| mass.max(0.0) / total).collect()
}
