//! The policy that is handed out: without exploration or debt, and defined in every state.

use cmdp_core::{
    FeatureTable, Features, LearnError, Mixing, Mixture, Policy, Problem, Row,
    continuous::GridPolicy,
};

use super::{
    control::Control, linear::Greedy, method::Method, plan::Request, queues::VirtualQueues,
};
use crate::{
    estimate::{
        Counts, Dynamics, Estimator, Scale,
        dynamics::{GridModel, MOST_VARIABLES, Steps, read_state},
        unindexed,
    },
    observer::{Seen, scratch_for},
    offline::{SafePolicy, THIN_SUPPORT, numerical, safe_policy},
};

/// The mean tries of a pair from which counts are tried beside fitted dynamics, and from which they
/// replace them. A fit is off at a table's edges, which ample counts are not.
const SOME_TRIES: f64 = 100.0;
const AMPLE_TRIES: f64 = 2000.0;
/// In between, the fit's policy is the safer, so that of the counts must promise this much more.
const CLEAR_GAIN: f64 = 0.05;

#[derive(Clone, Debug)]
pub(super) enum Deployed {
    /// Nothing is known yet.
    Uniform,
    /// A mixture, and one table that keeps the bounds by itself.
    Table(Mixture, Policy),
    Grid(GridPolicy),
    /// Policies that are greedy for features, each with its share.
    Greedy(Vec<(f64, Greedy)>),
}

/// Extends policies over a model's nodes to a whole table. `write` gives a state's probabilities.
fn over_table(
    table: &FeatureTable,
    safe: &SafePolicy,
    write: impl Fn(&Policy, usize) -> Vec<f64>,
) -> Result<Deployed, LearnError> {
    let extend = |policy: &Policy| {
        let states = 0..table.pairs().state_count();
        Policy::new(table.pairs(), states.flat_map(|state| write(policy, state)).collect())
            .map_err(numerical)
    };
    let parts = safe.mixture.weights().iter().zip(safe.mixture.components());
    let parts = parts.map(|(&weight, policy)| Ok((weight, extend(policy)?)));
    let mixture = Mixture::new(safe.mixture.mixing(), parts.collect::<Result<_, LearnError>>()?);
    Ok(Deployed::Table(mixture.map_err(numerical)?, extend(&safe.stationary)?))
}

fn labels(table: &FeatureTable, state: usize) -> impl Iterator<Item = u32> + Clone {
    (0..table.pairs().of(state).len()).map(move |action| table.action_label(state, action) as u32)
}

/// Scales to a sum of 1. Where there is nothing to go by, every action is as good.
fn normalise(probabilities: &mut [f64]) {
    let (total, count) = (probabilities.iter().sum::<f64>(), probabilities.len() as f64);
    probabilities
        .iter_mut()
        .for_each(|p| *p = if total > 0.0 { *p / total } else { count.recip() });
}

impl Deployed {
    pub(super) fn new(
        control: &Control,
        features: &impl Features,
        problem: &Problem,
    ) -> Result<Self, LearnError> {
        let Control { method, plan, queues, schedule, progress, .. } = control;
        let shift = progress.shift(problem, queues, schedule.steps as f64);
        let queues = &VirtualQueues { shift, ..queues.clone() };
        let scale = &queues.scale(problem);
        let bounds = scale.bounds(problem);
        let request = Control::request((plan, queues, schedule), 0.0, problem, scale);
        match method {
            Method::Tabular(tabular) => {
                Self::from_counts(&tabular.counts, features, scale, &bounds)
            }
            Method::Fitted(fitted) => match &fitted.dynamics.steps {
                Steps::Table(counts) => {
                    Self::from_fit((&fitted.dynamics, counts), features, &request)
                }
                Steps::Sample(..) => {
                    Ok(fitted.hand_out(features, &request)?.map_or(Self::Uniform, Self::Grid))
                }
            },
            Method::Linear(linear) => {
                let is_dense = |counts: &&Counts| {
                    linear.regression.steps >= THIN_SUPPORT * counts.tries_left.len() as f64
                };
                if let Some(counts) =
                    linear.regression.audit.as_ref().map(|audit| &audit.counts).filter(is_dense)
                {
                    return Self::from_counts(counts, features, scale, &bounds);
                }
                // Without counts to go by, a model's averages are off by about as much as they have been lately.
                let correct = |(constraint, bound): (usize, &f64)| {
                    if constraint >= queues.priced {
                        return *bound;
                    }
                    let (term, steps) = (1 + constraint, request.steps);
                    let margin = queues.noticeable(constraint, scale, steps) / steps;
                    bound + (progress.bias(term).max(0.0) + margin) / scale.width(term)
                };
                let bounds = bounds.iter().enumerate().map(correct).collect();
                let request = Request { bounds, is_brief: false, ..request };
                Self::from_greedy(linear.exploit(features, &request)?, features)
            }
        }
    }

    fn from_counts(
        counts: &Counts,
        features: &impl Features,
        scale: &Scale,
        bounds: &[f64],
    ) -> Result<Self, LearnError> {
        let safe = safe_policy(&counts.estimate(features, scale)?, bounds)?;
        Self::over_counts(counts, features.table().ok_or_else(unindexed)?, &safe)
    }

    fn over_counts(
        counts: &Counts,
        table: &FeatureTable,
        safe: &SafePolicy,
    ) -> Result<Self, LearnError> {
        over_table(table, safe, |policy, state| match counts.node(state) {
            Some(node) => policy.in_state(node).to_vec(),
            None => safe.unseen.probabilities(labels(table, state)),
        })
    }

    /// On a table with state variables.
    fn from_fit(
        (dynamics, counts): (&Dynamics, &Counts),
        features: &impl Features,
        Request { scale, bounds, steps, .. }: &Request<'_>,
    ) -> Result<Self, LearnError> {
        let table = features.table().ok_or_else(unindexed)?;
        let variables = table.variable_table().ok_or_else(unindexed)?;
        let pairs: usize = counts.states().map(|state| table.pairs().of(state).len()).sum();
        if *steps >= AMPLE_TRIES * pairs as f64 {
            return Self::from_counts(counts, features, scale, bounds);
        }
        // The limits know nothing of a coarse grid's errors, so there is room for every state near those seen.
        let nodes = 2.0 * counts.seen.len() as f64;
        let GridModel { mut model, layout, .. } = dynamics.estimate_on(nodes, features, scale)?;
        // Only a pair's own steps vouch for it. The fit's errors are shared between pairs, and the
        // grid's edge looks like a wall that the system does not have.
        model.evidence.iter_mut().for_each(|own| own.support = own.support.min(own.tries));
        let safe = safe_policy(&model, bounds)?;
        if *steps >= SOME_TRIES * pairs as f64 {
            let counted = safe_policy(&counts.estimate(features, scale)?, bounds)?;
            if counted.objective > safe.objective.map(|own| own + CLEAR_GAIN * own.min(1.0 - own)) {
                return Self::over_counts(counts, table, &counted);
            }
        }
        over_table(table, &safe, |policy, state| {
            let mut sums = vec![0.0; table.pairs().of(state).len()];
            for (node, weight) in layout.nodes.around(variables.values(state)) {
                for (action, sum) in sums.iter_mut().enumerate() {
                    let position = layout.position(node, table.action_label(state, action), action);
                    *sum +=
                        position.map_or(0.0, |position| weight * policy.in_state(node)[position]);
                }
            }
            normalise(&mut sums);
            sums
        })
    }

    fn from_greedy(
        policies: Vec<(f64, Greedy)>,
        features: &impl Features,
    ) -> Result<Self, LearnError> {
        let Some(table) = features.table() else { return Ok(Self::Greedy(policies)) };
        let (pairs, mut scratch) = (table.pairs(), scratch_for(table));
        let (mut parts, mut blend) = (Vec::new(), vec![0.0; pairs.pair_count()]);
        for (share, greedy) in &policies {
            let action = |state| {
                Seen::new(table, &state, &mut scratch).map_or(0, |seen| greedy.action(&seen))
            };
            let policy = Policy::deterministic(pairs, action).map_err(numerical)?;
            Row::Dense(policy.probabilities()).add_to(*share, &mut blend);
            parts.push((*share, policy));
        }
        let mixture = Mixture::new(Mixing::Turns, parts).map_err(numerical)?;
        Ok(Self::Table(mixture, Policy::new(pairs, blend).map_err(numerical)?))
    }

    pub(super) fn action_probabilities<F: Features>(
        &self,
        features: &F,
        state: &F::State,
    ) -> Result<Vec<f64>, LearnError> {
        let mut probabilities = match self {
            Self::Table(_, policy) => {
                let (table, index) =
                    features.table().zip(features.index(state)).ok_or_else(unindexed)?;
                table.span(index)?;
                return Ok(policy.in_state(index).to_vec());
            }
            Self::Grid(policy) => {
                let values = &mut [0.0; MOST_VARIABLES][..features.variables().len()];
                let actions = read_state(features, state, values)?;
                let mut probabilities = policy.action_probabilities(values)?;
                probabilities.resize(actions, 0.0);
                probabilities
            }
            Self::Uniform | Self::Greedy(_) => {
                let mut scratch = scratch_for(features);
                let seen = Seen::new(features, state, &mut scratch)?;
                let mut probabilities = vec![0.0; seen.action_count()];
                if let Self::Greedy(policies) = self {
                    policies
                        .iter()
                        .for_each(|(share, policy)| probabilities[policy.action(&seen)] += share);
                }
                probabilities
            }
        };
        normalise(&mut probabilities);
        Ok(probabilities)
    }
}
