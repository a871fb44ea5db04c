//! `pacer` on dynamics fitted over state variables.

mod handout;
mod optimism;

use cmdp_core::{Features, LearnError};
use optimism::Optimism;

use super::{
    mdp::{Mdp, tolerance},
    plan::{self, Plan, Request, normalised},
};
use crate::estimate::{
    Dynamics, Estimator,
    dynamics::{GridModel, Layout},
};

/// Added to each axis's share of the greatest roughness, since a coarse axis hides its own.
const LEAST_ROUGHNESS: f64 = 0.3;

#[derive(Clone, Debug)]
pub(super) struct Fitted {
    pub(super) dynamics: Dynamics,
    /// `None` until there are steps enough to fit.
    pub(super) policies: Option<Policies>,
}

/// The plan's policies, each of which is greedy for advantages that are interpolated on a grid.
#[derive(Clone, Debug)]
pub(super) struct Policies {
    pub(super) layout: Layout,
    /// By policy and then by pair.
    pub(super) advantages: Vec<Vec<f64>>,
}

impl Policies {
    /// The position among `labels` of the action that a policy takes in `state`.
    pub(super) fn action(
        &self,
        policy: usize,
        state: &[f64],
        labels: impl Iterator<Item = usize>,
    ) -> usize {
        let (corners, mut best) = (self.layout.nodes.around(state), (0, f64::MIN));
        for (action, label) in labels.enumerate() {
            let advantage = |(node, weight): (usize, f64)| {
                let advantages = &self.advantages[policy][self.layout.pairs(node)];
                // An action that a node lacks counts as its worst.
                weight
                    * match self.layout.position(node, label, action) {
                        Some(position) => advantages[position],
                        None => advantages.iter().copied().fold(0.0, f64::min) - f64::EPSILON,
                    }
            };
            let advantage: f64 = corners.clone().map(advantage).sum();
            if advantage > best.1 {
                best = (action, advantage);
            }
        }
        best.0
    }

    /// Each policy's actions at the nodes of another grid.
    fn carry(&self, other: &Layout) -> Vec<Vec<u32>> {
        let nodes = &other.nodes;
        let action = |policy, node| {
            let labels = other.labels[other.pairs(node)].iter().map(|&label| label as usize);
            self.action(policy, &nodes.values(node), labels) as u32
        };
        let actions = |policy| (0..nodes.len()).map(|node| action(policy, node)).collect();
        (0..self.advantages.len()).map(actions).collect()
    }
}

impl Fitted {
    /// The policies from which a plan on `layout` starts.
    fn carried(&self, layout: &Layout) -> Vec<Vec<u32>> {
        match &self.policies {
            Some(policies) => policies.carry(layout),
            None => vec![vec![0; layout.nodes.len()]],
        }
    }

    /// Makes the next plan, and adds what it took to `work`.
    pub(super) fn plan(
        &mut self,
        features: &impl Features,
        request: &Request<'_>,
        work: &mut f64,
    ) -> Result<Plan, LearnError> {
        let GridModel { model, layout, trees, coverage, work: fitting } =
            self.dynamics.estimate(features, request.scale)?;
        self.dynamics.mark(features, trees);
        let nodes = &layout.nodes;
        let mut carried = self.carried(&layout);
        let mut optimism = Optimism::new(&model, &layout, coverage);
        let tolerance = tolerance(&model, request.steps);
        // Between continuous states, most of the next value's variance would be the interpolation's.
        if features.table().is_some() {
            let mut last = optimism.mdp(request, tolerance);
            optimism
                .values
                .clone_from(&last.evaluate(&carried[0], &request.weights)?.payload.values);
            *work += last.work();
        }
        let (mut advantages, mut values, mut occupancy) = (Vec::new(), Vec::new(), Vec::new());
        // Where plans are dear, the grid shrinks instead.
        let plan = plan::explore(&Request { is_brief: false, ..request.clone() }, |request| {
            let mut mdp = optimism.mdp(request, tolerance);
            let evaluate =
                |mdp: &mut Mdp, policy: &Vec<u32>| mdp.evaluate(policy, &request.weights);
            let solved = plan::solve(&mut mdp, (&carried, evaluate), request, tolerance);
            *work += mdp.work();
            let solved = solved?;
            advantages = solved.policies.iter().map(|policy| mdp.advantages(policy)).collect();
            carried = solved.policies.iter().map(|policy| policy.actions.clone()).collect();
            values.clone_from(&solved.central.values);
            occupancy.clone_from(&solved.central.occupancy);
            Ok(solved.plan)
        })?;
        // A plan's work grows up to as fast as the square of its nodes.
        self.dynamics.most_nodes = nodes.len() as f64 * (request.work / *work).sqrt().min(2.0);
        *work += fitting;
        let visits = normalised((0..nodes.len()).map(|node| model.visits(node)).collect());
        occupancy.iter_mut().zip(visits).for_each(|(share, visits)| *share += visits);
        let roughness = nodes.roughness(&values, &occupancy);
        let most = roughness.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        self.dynamics.roughness =
            roughness.iter().map(|own| own / most + LEAST_ROUGHNESS).collect();
        tracing::trace!(sizes = ?nodes.grid.axes().iter().map(Vec::len).collect::<Vec<_>>(), edges = model.edge_count(), fitting, "grid");
        self.policies = Some(Policies { layout, advantages });
        Ok(plan)
    }
}
