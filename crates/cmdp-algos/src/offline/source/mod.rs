//! From a log to an estimate, by each of the estimators, and from its nodes back to the log's names.

mod census;
mod counted;
mod gridded;

use cmdp_core::{
    Policy, UnknownName,
    log::{Cell, Label, Log, PolicyTable, STATE},
};

use super::{
    FitError, Method,
    empirical::{Empirical, Estimator},
    numerical,
    question::Question,
    recovery::LabelVotes,
};
use crate::estimate::dynamics::Nodes;
pub(super) use census::Census;
pub(super) use counted::count;
pub(super) use gridded::Gridded;

/// A probability below this is not worth a row of a file.
const LEAST_WRITTEN: f64 = 1e-9;

/// What every estimator is given.
#[derive(Clone, Copy)]
pub(super) struct Input<'a> {
    pub(super) log: &'a Log,
    pub(super) question: &'a Question,
    /// The states to start in, by their names, in place of the log's own.
    pub(super) starts: &'a [String],
    /// A policy that is to be evaluated, whose actions need pairs.
    pub(super) policy: Option<&'a PolicyTable>,
}

impl Input<'_> {
    /// The number of episodes behind the start distribution.
    fn episodes(&self) -> Result<f64, FitError> {
        match (self.starts.is_empty(), self.log.starts().map(|start| start.1).sum()) {
            (false, _) => Ok(1e15),
            (true, 0.0) => Err(FitError::Unsuitable(
                "the log does not show where episodes begin, as its rows are not in order; name the start state"
                    .to_owned(),
            )),
            (true, episodes) => Ok(episodes),
        }
    }

    /// The log's actions and then any more of the policy's, by name.
    fn actions(&self) -> Vec<String> {
        let mut names: Vec<String> = self.log.actions().map(|action| action.to_string()).collect();
        for name in self.policy.into_iter().flat_map(PolicyTable::actions) {
            names.extend((!names.contains(name)).then(|| name.clone()));
        }
        names
    }

    fn cells(&self, state: &[Label]) -> Vec<Cell<'_>> {
        state.iter().map(|&label| self.log.cell(label)).collect()
    }
}

fn joined(state: &[Cell<'_>]) -> String {
    Vec::from_iter(state.iter().map(Cell::to_string)).join("_")
}

/// The position among `states` of the one with this name.
fn find_state<'a>(
    name: &str,
    states: impl Iterator<Item = Vec<Cell<'a>>> + Clone,
) -> Result<usize, UnknownName> {
    let (names, wanted) =
        (states.map(|it| joined(&it)), joined(&Vec::from_iter(name.split('_').map(Cell::Text))));
    let position = names.clone().position(|known| known == wanted || known == name);
    position.ok_or_else(|| UnknownName::new("state", name, names))
}

enum Places {
    /// Each node's state, and the labels that every state seems to offer.
    States(Vec<Vec<Label>>, Vec<u32>),
    Grid(Nodes),
}

/// An estimate, with the names of its nodes and labels.
pub(super) struct Source<'a> {
    pub(super) data: Empirical,
    log: &'a Log,
    places: Places,
    /// By label.
    pub(super) actions: Vec<String>,
    /// Where runs begin, even if the model needs no start node.
    pub(super) starts: Vec<(usize, f64)>,
}

impl Source<'_> {
    pub(super) fn method(&self) -> Method {
        match self.data.outcomes.estimator {
            Estimator::Counts => Method::Counts,
            Estimator::Dynamics => Method::Variables,
            Estimator::Features(_) => Method::Features,
        }
    }

    /// The nodes that are states, which the start node is not.
    pub(super) fn nodes(&self) -> std::ops::Range<usize> {
        0..self.data.start.unwrap_or(self.data.pairs.state_count())
    }

    fn cells(&self, node: usize) -> Vec<Cell<'_>> {
        match &self.places {
            Places::States(states, _) => {
                states[node].iter().map(|&label| self.log.cell(label)).collect()
            }
            Places::Grid(nodes) => {
                nodes.grid.values(nodes.points[node]).map(Cell::Number).collect()
            }
        }
    }

    /// A node as people read it.
    pub(super) fn state_name(&self, node: usize) -> String {
        let (cells, is_grid) = (self.cells(node), matches!(self.places, Places::Grid(_)));
        if self.log.columns() == [STATE] && !is_grid {
            return joined(&cells);
        }
        let show = |(name, cell): (&String, &Cell<'_>)| match cell.number().filter(|_| is_grid) {
            Some(value) => format!("{name}={}", format!("{value:.2e}").parse().unwrap_or(value)),
            None => format!("{name}={cell}"),
        };
        Vec::from_iter(self.log.columns().iter().zip(&cells).map(show)).join(", ")
    }

    pub(super) fn action_name(&self, pair: usize) -> &str {
        &self.actions[self.data.outcomes.evidence[pair].label as usize]
    }

    /// A policy over the nodes by its names. `votes` decide in the states that are not nodes.
    pub(super) fn name(
        &self,
        policy: &Policy,
        votes: &LabelVotes,
    ) -> Result<PolicyTable, FitError> {
        let table = self.name_nodes(policy, votes)?;
        // Where the log has seen nearly all of a system's states, they are listed in place of a grid.
        let tally = self.log.tally().filter(|tally| !tally.has_fractions());
        let Some(tally) =
            tally.filter(|tally| table.grid().is_some() && Census::new(tally).is_complete())
        else {
            return Ok(table);
        };
        let mut rows = Vec::new();
        for state in (0..tally.state_count()).map(|position| tally.state(position)) {
            let cells: Vec<Cell<'_>> = state.iter().map(|&label| self.log.cell(label)).collect();
            let shares = table.probabilities(&cells)?.into_iter().enumerate();
            rows.extend(
                shares
                    .filter(|it| it.1 >= LEAST_WRITTEN)
                    .map(|(label, share)| (cells.clone(), label, share)),
            );
        }
        rows.extend(self.elsewhere(&Vec::from_iter(0..self.actions.len() as u32), votes));
        Ok(PolicyTable::new(self.log.columns().to_vec(), self.actions.clone(), rows)?)
    }

    /// The rows of the state `*`.
    fn elsewhere(
        &self,
        labels: &[u32],
        votes: &LabelVotes,
    ) -> Vec<(Vec<Cell<'static>>, usize, f64)> {
        let any = vec![Cell::Text(PolicyTable::ANY); self.log.columns().len()];
        let shares = labels.iter().zip(votes.probabilities(labels.iter().copied()));
        shares.map(|(&label, share)| (any.clone(), label as usize, share)).collect()
    }

    fn name_nodes(&self, policy: &Policy, votes: &LabelVotes) -> Result<PolicyTable, FitError> {
        let mut rows = Vec::new();
        for node in self.nodes() {
            let pairs = self.data.pairs.of(node);
            // A state without steps may not offer the actions of the others, which `*` allows for.
            let is_unknown =
                self.data.outcomes.evidence[pairs.clone()].iter().all(|it| it.tries == 0.0);
            if !(is_unknown && self.data.is_counted()) {
                let labels = self.data.outcomes.evidence[pairs].iter().map(|it| it.label as usize);
                let taken = labels.zip(policy.in_state(node)).filter(|it| *it.1 >= LEAST_WRITTEN);
                rows.extend(taken.map(|(label, &share)| (self.cells(node), label, share)));
            }
        }
        if let Places::States(_, common) = &self.places {
            rows.extend(self.elsewhere(common, votes));
        }
        Ok(PolicyTable::new(self.log.columns().to_vec(), self.actions.clone(), rows)?)
    }

    /// The same the other way round. Also returns the nodes of which `table` says nothing.
    pub(super) fn locate(&self, table: &PolicyTable) -> Result<(Policy, Vec<usize>), FitError> {
        let (probabilities, data) = (table.over(self.log.columns())?, &self.data);
        let own: Vec<_> = self
            .actions
            .iter()
            .map(|name| table.actions().iter().position(|it| it == name))
            .collect();
        let (mut shares, mut uncovered) = (data.baseline.shares.clone(), Vec::new());
        for node in self.nodes() {
            let found = probabilities(&self.cells(node)).unwrap_or_default();
            let share = |pair: usize| {
                let action = own[data.outcomes.evidence[pair].label as usize];
                action.and_then(|action| found.get(action).copied()).unwrap_or(0.0)
            };
            match data.pairs.of(node).map(share).sum::<f64>() {
                0.0 => uncovered.push(node),
                total => data.pairs.of(node).for_each(|pair| shares[pair] = share(pair) / total),
            }
        }
        Ok((Policy::new(&data.pairs, shares).map_err(numerical)?, uncovered))
    }
}
