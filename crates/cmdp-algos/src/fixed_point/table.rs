//! The anchored fixed point for one-hot features, as a sparse Markov chain over the successors.

use std::cell::RefCell;

use cmdp_linalg::{
    dot,
    sparse::{Flows, Laplacian},
};

use super::iteration::Iteration;
use crate::{
    experience::{Experience, States},
    softmax::mean_by_state,
};

/// From this many states, a chain that mixes quickly is iterated sooner than it is factored.
const LEAST_ITERATED: usize = 500;
/// A chain that has not converged in this many sweeps mixes slowly, and is factored from then on.
const MOST_SWEEPS: usize = 150;

pub(super) struct TableChain {
    /// For each feature, its successors and their estimated probabilities, which sum to under 1.
    moves: Vec<Vec<(u32, f64)>>,
    /// The transitions of the policy last followed, and its occupancy.
    chain: RefCell<Vec<(u32, u32, f64)>>,
    occupancy: RefCell<Vec<f64>>,
    iteration: Iteration,
    /// Where that fails, its system, which is kept for its ordering.
    system: RefCell<Laplacian>,
}

impl TableChain {
    /// The chain of the data so far, unless the features are not one-hot.
    pub(super) fn new(experience: &Experience, restart: &[f64], carry: f64) -> Option<Self> {
        let counts = experience.inverse().diagonal()?;
        let mut moves = vec![Vec::new(); counts.len()];
        for entry in experience.flow().entries()? {
            let feature = entry.feature as usize;
            moves[feature].push((entry.successor, carry * entry.mass / counts[feature]));
        }
        Some(Self {
            moves,
            chain: RefCell::default(),
            occupancy: RefCell::new(restart.to_vec()),
            iteration: Iteration::new(restart.len() >= LEAST_ITERATED, MOST_SWEEPS),
            system: RefCell::default(),
        })
    }

    /// The policy's occupancy of each state and of each feature, when all that leaks restarts from `restart`.
    pub(super) fn follow(
        &self,
        states: States<'_>,
        policy: &[f64],
        restart: &[f64],
    ) -> Option<(Vec<f64>, Vec<f64>)> {
        let mut chain = self.chain.take();
        chain.clear();
        for (state, span) in (0..).zip(states.spans()) {
            for pair in span {
                states.rows.row(pair).for_each(|feature, _| {
                    let moves = self.moves[feature].iter();
                    chain.extend(moves.map(|&(next, share)| (state, next, policy[pair] * share)));
                });
            }
        }
        self.chain.replace(chain);

        let mut occupancy = self.occupancy.borrow_mut();
        let step = |now: &[f64], next: &mut [f64]| {
            for &(from, to, probability) in self.chain.borrow().iter() {
                next[to as usize] += now[from as usize] * probability;
            }
            let leaked = 1.0 - next.iter().sum::<f64>();
            next.iter_mut().zip(restart).for_each(|(share, own)| *share += leaked * own);
        };
        if !self.iteration.run(&mut occupancy, 1e-7, step) {
            self.factor(states.len())?;
            occupancy.copy_from_slice(restart);
            self.system.borrow().solve_transposed(restart, &mut occupancy).ok()?;
        }
        let visits: f64 = occupancy.iter().sum();
        let mut usage = vec![0.0; self.moves.len()];
        for (span, share) in states.spans().zip(&mut *occupancy) {
            *share /= visits;
            span.for_each(|pair| states.rows.row(pair).add_to(*share * policy[pair], &mut usage));
        }
        Some((occupancy.clone(), usage))
    }

    /// The weights of the policy last followed, given each feature's reward and their gain.
    pub(super) fn weights(
        &self,
        states: States<'_>,
        (policy, restart): (&[f64], &[f64]),
        rewards: &[f64],
        gain: f64,
    ) -> Option<Vec<f64>> {
        let kept =
            |moves: &[(u32, f64)]| moves.iter().map(|(_, probability)| probability).sum::<f64>();
        let mut weights: Vec<f64> = (rewards.iter().zip(&self.moves))
            .map(|(reward, moves)| reward - gain * kept(moves))
            .collect();
        let (mut by_pair, mut by_state) = (vec![0.0; policy.len()], Vec::new());
        states.rows.multiply(&weights, &mut by_pair);
        mean_by_state(policy, &by_pair, states.offsets, &mut by_state);

        // The solution's mean under `restart` is the gain. Holding it there removes the slowest mode.
        let step = |later: &[f64], now: &mut [f64]| {
            now.copy_from_slice(&by_state);
            for &(from, to, probability) in self.chain.borrow().iter() {
                now[from as usize] += probability * later[to as usize];
            }
            let shift = gain - dot(restart, now);
            now.iter_mut().for_each(|value| *value += shift);
        };
        let (mut values, was_iterated) = (vec![gain; states.len()], self.iteration.is_worthwhile());
        if !self.iteration.run(&mut values, 1e-5, step) {
            if was_iterated {
                self.factor(states.len())?;
            }
            values.fill(0.0);
            self.system.borrow().solve(&by_state, &mut values).ok()?;
        }
        for (weight, moves) in weights.iter_mut().zip(&self.moves) {
            *weight += moves
                .iter()
                .map(|&(next, probability)| probability * values[next as usize])
                .sum::<f64>();
        }
        Some(weights)
    }

    fn factor(&self, states: usize) -> Option<()> {
        let (chain, mut flows) = (self.chain.borrow(), Flows::default());
        let mut transitions = chain.iter().peekable();
        for state in 0..states as u32 {
            let mut leak = 1.0;
            while let Some(&(_, next, probability)) = transitions.next_if(|it| it.0 == state) {
                flows.push(next as usize, probability);
                leak -= probability;
            }
            flows.end_node(leak.max(f64::EPSILON));
        }
        let mut system = self.system.borrow_mut();
        system.refactor(flows).ok()?;
        system.set_tolerance(1e-11);
        Some(())
    }
}
