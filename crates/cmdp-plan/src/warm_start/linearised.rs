//! The constrained problem with the occupancy held fixed, in which each state chooses on its own.

use cmdp_core::{FiniteModel, Pairs};
use cmdp_linalg::sparse_sum;

use super::menu::Menu;
use crate::{programme::Bound, vector::combined};

/// A guess at the optimal mix.
pub(crate) struct Guess {
    pub(crate) prices: Vec<f64>,
    /// For each policy of the mix, the states in which its choice matters, each with its pair.
    pub(crate) parts: Vec<Vec<(u32, u32)>>,
}

impl Guess {
    /// The policies of the mix that differ from `greedy`, which acts where their choice does not matter.
    pub(crate) fn others(&self, greedy: &[u32]) -> impl Iterator<Item = Vec<u32>> {
        self.parts.iter().filter_map(move |part| {
            let mut choices = greedy.to_vec();
            part.iter().for_each(|&(state, pair)| choices[state as usize] = pair);
            (choices != greedy).then_some(choices)
        })
    }
}

/// [`Linearised::ahead`] without a discount.
pub(super) fn ahead_in(model: &FiniteModel) -> impl Fn(usize, &[f64]) -> f64 {
    move |pair, values| {
        let (next_states, probabilities) = model.successors(pair);
        sparse_sum(0.0, next_states, probabilities, |next| values[next])
    }
}

pub(crate) struct Linearised<'a, F> {
    pub(crate) pairs: &'a Pairs,
    /// The objective, then each bounded term, by pair.
    pub(crate) terms: &'a [Vec<f64>],
    /// Each term's value under the present choices: from the start, and by state.
    pub(crate) totals: Vec<f64>,
    pub(crate) values: Vec<&'a [f64]>,
    pub(crate) masses: &'a [f64],
    pub(crate) choices: &'a [u32],
    /// Takes a pair and values, and gives the value of where the pair leads.
    pub(crate) ahead: F,
}

impl<F: Fn(usize, &[f64]) -> f64> Linearised<'_, F> {
    /// The next choices, and the linear problem's own mix. Only the states that are nearest to a
    /// tie at the old `prices` are set free: a few times as many as the last step changed.
    pub(super) fn solve(
        &self,
        bounds: &[Bound],
        prices: &[f64],
        changes: usize,
    ) -> Option<(Vec<u32>, Guess)> {
        let states = self.choices.len();
        let weights = [&[1.0], prices].concat();
        let (greedy, mut margins) = self.greedy(&weights);
        let mut totals = self.totals.clone();
        for (state, (&new, &old)) in
            greedy.iter().zip(self.choices).enumerate().filter(|(_, (a, b))| a != b)
        {
            for (term, total) in totals.iter_mut().enumerate() {
                *total += self.masses[state]
                    * (self.worth(term, new as usize) - self.worth(term, old as usize));
            }
        }
        let fewest = 40 * bounds.len().max(1);
        let mut free = (2 * changes).max(fewest);
        loop {
            free = free.min(states);
            margins.select_nth_unstable_by(free - 1, |a, b| a.0.total_cmp(&b.0));
            // While many states move, a sample of them prices well enough.
            let stride = (free / (50 * fewest)).max(1);
            let sample = margins[..free]
                .iter()
                .map(|&(_, state)| state as usize)
                .filter(|&state| state % stride == 0 && self.masses[state] > 0.0);
            let sample: Vec<usize> = sample.collect();
            let tolerance = if changes <= fewest { 1e-9 } else { 1e-4 };
            match self.menu(&sample, &greedy, stride as f64).solve(bounds, &totals, tolerance) {
                None if free == states => return None,
                None => {}
                Some((prices, parts)) => {
                    let mut next = self.greedy(&[&[1.0], &prices[..]].concat()).0;
                    let strays = margins[free..]
                        .iter()
                        .filter(|&&(_, s)| next[s as usize] != greedy[s as usize]);
                    if 20 * strays.count() <= changes {
                        let pair = |(&state, action): (&usize, u32)| {
                            (state as u32, self.pairs.of(state).start as u32 + action)
                        };
                        let part = |actions| sample.iter().zip(actions).map(pair).collect();
                        let parts: Vec<Vec<_>> = parts.into_iter().map(part).collect();
                        parts[0].iter().for_each(|&(state, pair)| next[state as usize] = pair);
                        return Some((next, Guess { prices, parts }));
                    }
                }
            }
            free *= 4;
        }
    }

    /// A pair's term, plus the value of where it leads.
    fn worth(&self, term: usize, pair: usize) -> f64 {
        (self.ahead)(pair, self.values[term]) + self.terms[term][pair]
    }

    /// The best pair in each state, and each state with its lead over the second best.
    fn greedy(&self, weights: &[f64]) -> (Vec<u32>, Vec<(f64, u32)>) {
        let (rewards, values) = (combined(weights, self.terms), combined(weights, &self.values));
        let choose = |(state, pairs): (usize, std::ops::Range<usize>)| {
            let (mut best, mut first, mut second) =
                (pairs.start, f64::NEG_INFINITY, f64::NEG_INFINITY);
            for pair in pairs {
                let worth = rewards[pair] + (self.ahead)(pair, &values);
                second = second.max(worth.min(first));
                (best, first) = if worth > first { (pair, worth) } else { (best, first) };
            }
            (best as u32, (first - second, state as u32))
        };
        self.pairs.iter().enumerate().map(choose).unzip()
    }

    fn menu(&self, states: &[usize], greedy: &[u32], scale: f64) -> Menu {
        let mut menu = Menu::new(self.terms.len());
        for &state in states {
            for (term, effects) in menu.effects.iter_mut().enumerate() {
                let base = self.worth(term, greedy[state] as usize);
                let effect = |pair| scale * self.masses[state] * (self.worth(term, pair) - base);
                effects.extend(self.pairs.of(state).map(effect));
            }
            menu.ends.push(menu.effects[0].len());
        }
        menu
    }
}
