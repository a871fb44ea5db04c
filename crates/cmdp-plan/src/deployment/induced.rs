//! The Markov chain that one table induces, and its Poisson equation.

use cmdp_core::{
    FiniteModel, Policy,
    chain::{Chain, ChainError, RelativeValues, per_state, span},
};

use crate::solution::Solution;

/// The series is given up unless its terms halve in this many steps.
const HALVING_STEPS: usize = 4;

/// A solution of `bias = reward - gain + P bias`, by state. The bias is known up to a constant.
#[derive(Clone)]
pub(super) struct Values {
    pub(super) gains: Vec<f64>,
    pub(super) bias: Vec<f64>,
    /// The error in a difference of biases, beyond rounding.
    pub(super) error: f64,
}

/// A table on its model. It is factored only when a question needs that.
#[derive(Clone)]
pub(super) struct Induced<'m> {
    pub(super) model: &'m FiniteModel,
    pub(super) table: Policy,
    /// Where each state's transitions end.
    ends: Vec<usize>,
    transitions: Vec<(u32, f64)>,
    /// Until `is_factored`, that of an earlier table or an empty one.
    chain: Chain,
    is_factored: bool,
}

impl<'m> Induced<'m> {
    pub(super) fn new(model: &'m FiniteModel, table: Policy) -> Self {
        Self::after(Chain::default(), model, table)
    }

    /// With the chain of a similar table, whose order of elimination may serve again.
    pub(super) fn after(chain: Chain, model: &'m FiniteModel, table: Policy) -> Self {
        let (mut ends, mut transitions) = (Vec::with_capacity(model.state_count()), Vec::new());
        for state in 0..model.state_count() {
            for (pair, share) in taken(&table, state) {
                let (next_states, probabilities) = model.successors(pair);
                let shares = probabilities.iter().map(|probability| share * probability);
                transitions.extend(next_states.iter().copied().zip(shares));
            }
            ends.push(transitions.len());
        }
        Self { model, table, ends, transitions, chain, is_factored: false }
    }

    /// The table, and the chain for the next one to come [`after`](Self::after).
    pub(super) fn into_parts(self) -> (Policy, Chain) {
        (self.table, self.chain)
    }

    pub(super) fn chain(&mut self) -> Result<&Chain, ChainError> {
        if !self.is_factored {
            self.chain.follow(self.model, &self.table)?;
            self.is_factored = true;
        }
        Ok(&self.chain)
    }

    /// Roughly what the last values cost, in visits to a transition, if they took a factor.
    pub(super) fn cost(&self) -> f64 {
        if self.is_factored { self.chain.cost() } else { 0.0 }
    }

    /// The long-run distribution while this table acts as a component of a solution's policy.
    pub(super) fn masses(
        &mut self,
        solution: &Solution,
        component: usize,
    ) -> Result<Vec<f64>, ChainError> {
        let (weight, stationary) =
            (solution.policy.weights()[component], self.chain()?.stationary());
        let mut masses = vec![0.0; stationary.len()];
        for class in solution.classes.iter().filter(|class| class.component == component) {
            for state in class.states.iter().map(|&state| state as usize) {
                masses[state] = stationary[state] * class.share / weight;
            }
        }
        Ok(masses)
    }

    /// Whether the last values came from a chain with several recurrent classes.
    pub(super) fn is_multichain(&self) -> bool {
        self.is_factored && self.chain.class_count() > 1
    }

    /// The gain and bias of a reward that is given by pair. The gain may be out by `precision`.
    pub(super) fn values(&mut self, rewards: &[f64], precision: f64) -> Result<Values, ChainError> {
        let rewards = per_state(&self.table, rewards);
        if !self.is_factored
            && let Some(values) = self.sum(&rewards, precision)
        {
            return Ok(values);
        }
        let chain = self.chain()?;
        if chain.class_count() > 1 {
            let bias = chain.bias(&rewards)?;
            return Ok(Values { gains: chain.gain(&rewards)?, error: 1e-13 * span(&bias), bias });
        }
        let mut found = RelativeValues::default();
        chain.relative_values(|state| rewards[state], &mut found)?;
        Ok(Values {
            gains: vec![found.gain; rewards.len()],
            bias: found.values,
            error: found.error,
        })
    }

    /// Sums `P^t reward` until it is the same from every state. On a chain that mixes in a few
    /// steps, that costs far less than its stationary distribution.
    fn sum(&self, rewards: &[f64], precision: f64) -> Option<Values> {
        let (mut term, mut bias) = (rewards.to_vec(), vec![0.0; rewards.len()]);
        let (mut next, mut spans) = (Vec::with_capacity(term.len()), Vec::new());
        loop {
            let (level, spread) = (term[0], span(&term));
            if spread <= precision {
                let error = 2.0 * HALVING_STEPS as f64 * spread;
                return Some(Values { gains: vec![level; term.len()], bias, error });
            }
            let earlier = spans.len().checked_sub(HALVING_STEPS).map(|at| spans[at]);
            if !spread.is_finite() || earlier.is_some_and(|earlier: f64| spread > 0.5 * earlier) {
                return None;
            }
            spans.push(spread);
            bias.iter_mut().zip(&term).for_each(|(sum, term)| *sum += term - level);
            next.clear();
            let mut start = 0;
            next.extend(self.ends.iter().map(|&end| {
                let row = &self.transitions[std::mem::replace(&mut start, end)..end];
                row.iter().map(|&(to, p)| p * term[to as usize]).sum::<f64>()
            }));
            std::mem::swap(&mut term, &mut next);
        }
    }
}

/// The long-run distribution while one component acts. That of an only table costs no solve.
pub(super) fn masses(
    model: &FiniteModel,
    solution: &Solution,
    component: usize,
) -> Result<Vec<f64>, ChainError> {
    if solution.policy.weights()[component] == 1.0 {
        return Ok(model.pairs().iter().map(|it| solution.occupancy[it].iter().sum()).collect());
    }
    Induced::new(model, solution.policy.components()[component].clone()).masses(solution, component)
}

/// The pairs that a table can take in a state, with their probabilities.
pub(super) fn taken(table: &Policy, state: usize) -> impl Iterator<Item = (usize, f64)> {
    let shares = table.pairs().of(state).zip(table.in_state(state).iter().copied());
    shares.filter(|&(_, share)| share > 0.0)
}

/// The mean of `values` under the distribution `masses`. Where there is no mass, they may be anything.
pub(super) fn mean(masses: &[f64], values: &[f64]) -> f64 {
    masses.iter().zip(values).filter(|(mass, _)| **mass > 0.0).map(|(mass, x)| mass * x).sum()
}
