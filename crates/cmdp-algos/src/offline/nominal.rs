//! The estimate taken for the truth, and solved by the planner.

use cmdp_core::{ModelBuilder, Policy};
use cmdp_plan::{Solver, Verdict};

use super::{FitError, numerical, question::Question, source::Source};

pub(super) struct Nominal {
    pub(super) policy: Policy,
    /// Each signal's value under the criterion.
    pub(super) values: Vec<f64>,
}

/// By pair, the share of its outcomes that lead to nodes from which the log can go on for ever.
pub(super) fn valued_shares(source: &Source<'_>) -> (Vec<f64>, Vec<bool>) {
    let (data, outcomes) = (&source.data, &source.data.outcomes);
    let mut is_alive = vec![true; data.pairs.state_count()];
    let share = |pair: usize, is_alive: &[bool]| -> f64 {
        let alive = outcomes.of(pair).filter(|&at| is_alive[outcomes.next[at] as usize]);
        alive.map(|outcome| outcomes.shares[outcome]).sum()
    };
    let mut waiting: Vec<usize> = source.nodes().collect();
    while let Some(node) = waiting.pop() {
        let is_own = Some(node) != data.start;
        if is_own && is_alive[node] && data.pairs.of(node).all(|pair| share(pair, &is_alive) == 0.0)
        {
            is_alive[node] = false;
            waiting.extend(data.predecessors.neighbours(node));
        }
    }
    ((0..data.pairs.pair_count()).map(|pair| share(pair, &is_alive)).collect(), is_alive)
}

/// The optimum without the steps that lead out of the data. `None` if there is none, or if it is more
/// than one table.
pub(super) fn solve(source: &Source<'_>, question: &Question) -> Result<Option<Nominal>, FitError> {
    let (data, outcomes) = (&source.data, &source.data.outcomes);
    let (shares, is_alive) = valued_shares(source);
    let nodes: Vec<usize> = source.nodes().filter(|&node| is_alive[node]).collect();
    let Some(goal) = question.goal.as_ref().filter(|_| !nodes.is_empty()) else { return Ok(None) };
    let state = |node: usize| nodes.partition_point(|&other| other < node);
    let valued = |node: usize| data.pairs.of(node).filter(|&pair| shares[pair] > 0.0);
    let mut builder = ModelBuilder::new(question.signals.iter().map(|signal| &signal.name));
    for &node in &nodes {
        builder.state();
        for pair in valued(node) {
            builder.action(source.action_name(pair));
            for outcome in outcomes.of(pair) {
                let (next, share) =
                    (outcomes.next[outcome] as usize, outcomes.shares[outcome] / shares[pair]);
                if Some(next) == data.start {
                    builder.ending(share, outcomes.signals(outcome));
                } else if is_alive[next] {
                    builder.outcome(state(next), share, outcomes.signals(outcome));
                }
            }
        }
    }
    let names = nodes.iter().map(|&node| source.state_name(node)).collect();
    let mut model = builder.finish_named(0, names).map_err(numerical)?;
    let starts = source.starts.iter().filter(|start| is_alive[start.0]);
    let starts: Vec<_> = starts.map(|&(node, weight)| (state(node), weight)).collect();
    if !starts.is_empty() {
        model.set_start_distribution(&starts).map_err(numerical)?;
    }
    let solution = match Solver::new().criterion(question.criterion.clone()).solve(&model, goal)? {
        Verdict::Optimal(solution) if solution.policy.components().len() == 1 => solution,
        _ => return Ok(None),
    };
    let mut table = data.baseline.shares.clone();
    for (state, &node) in nodes.iter().enumerate() {
        table[data.pairs.of(node)].fill(0.0);
        let own = solution.policy.components()[0].in_state(state);
        valued(node).zip(own).for_each(|(pair, &share)| table[pair] = share);
    }
    let policy = Policy::new(&data.pairs, table).map_err(numerical)?;
    Ok(Some(Nominal { policy, values: solution.averages }))
}
