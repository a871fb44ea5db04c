//! Triple-QA (Wei, Liu and Ying 2022): optimistic Q-learning steered by a virtual queue.

mod parameters;
mod snapshot;

use std::ops::Range;

use cmdp_core::{
    Constraint, FeatureTable, LearnError, Learner, Pairs, Problem, Settings, Stream, Transition,
};
pub use parameters::PARAMETERS;
use parameters::Parameters;
use rand::RngExt;

pub use crate::saved::format_2::TripleQa as Memory;
use crate::{
    Planning,
    adjustable::AdjustableProblem,
    empirical_policy::EmpiricalPolicy,
    keys::Reader,
    observer::{Observer, Seen, one_hot, scratch_for},
};

/// This learner's name on the command line.
pub const NAME: &str = "triple-qa";

/// The learner. See [`PARAMETERS`] for its settings.
#[derive(Clone, Debug)]
pub struct TripleQa {
    observer: Observer<FeatureTable>,
    problem: AdjustableProblem,
    parameters: Parameters,
    /// Q and each C, by pair and then by term.
    running: Vec<f64>,
    /// Their copies on which the learner acts. If `monotone`, they only fall within a frame.
    adopted: Vec<f64>,
    /// Each pair's visits in this frame.
    visits: Vec<u64>,
    /// 1 for the reward, then Z / eta for each constraint.
    weights: Vec<f64>,
    /// Each term's feedback, summed over this frame.
    frame_sums: Vec<f64>,
    steps: u64,
    frame_end: u64,
    empirical: EmpiricalPolicy,
    stream: Stream,
}

impl TripleQa {
    /// A learner whose defaults suit a run of `steps` steps. It may be run for longer.
    pub fn new(
        pairs: &Pairs,
        problem: &Problem,
        steps: u64,
        settings: &Settings,
        stream: Stream,
    ) -> Result<Self, LearnError> {
        problem.require_ranges(NAME)?;
        let features = one_hot(pairs)?;
        let parameters =
            Parameters::new(&features, problem, steps, Reader::new(settings, PARAMETERS)?)?;
        let terms = problem.terms().len();
        let running = vec![parameters.horizon; pairs.pair_count() * terms];
        Ok(Self {
            problem: AdjustableProblem::new(problem),
            adopted: running.clone(),
            running,
            visits: vec![0; pairs.pair_count()],
            weights: (0..terms).map(|term| f64::from(term == 0)).collect(),
            frame_sums: vec![0.0; terms],
            steps: 0,
            frame_end: parameters.frame,
            empirical: EmpiricalPolicy::new(&features),
            observer: Observer::new(features),
            parameters,
            stream,
        })
    }

    #[inline]
    fn row(&self, pair: usize) -> Range<usize> {
        pair * self.weights.len()..(pair + 1) * self.weights.len()
    }

    #[inline]
    fn score(&self, pair: usize) -> f64 {
        self.adopted[self.row(pair)].iter().zip(&self.weights).map(|(value, w)| value * w).sum()
    }

    /// The first pair with the best score, and how many have that score.
    #[inline]
    fn greedy(&self, pairs: Range<usize>) -> (usize, usize) {
        let (mut first, mut best, mut ties) = (pairs.start, f64::NEG_INFINITY, 0);
        for pair in pairs {
            let score = self.score(pair);
            if score > best {
                (first, best, ties) = (pair, score, 0);
            }
            ties += usize::from(score == best);
        }
        (first, ties)
    }

    fn end_frame(&mut self) {
        let Parameters { horizon, eta, frame, lift, utility_lift, ref bounds, .. } =
            self.parameters;
        for ((weight, sum), bound) in
            self.weights[1..].iter_mut().zip(&self.frame_sums[1..]).zip(bounds.iter())
        {
            let average_utility = sum / frame as f64;
            *weight = (*weight + (bound - average_utility) / eta).max(0.0);
        }
        // The running tables need no lift, because a frame's first visit overwrites them.
        for row in self.adopted.chunks_mut(self.weights.len()) {
            for (term, value) in row.iter_mut().enumerate() {
                *value = horizon.min(*value + if term == 0 { lift } else { utility_lift });
            }
        }
        self.frame_sums.fill(0.0);
        self.visits.fill(0);
        self.frame_end += frame;
        self.empirical.age(self.steps);
    }
}

impl Planning for TripleQa {
    fn plan_is_due(&self) -> bool {
        false
    }
}

impl Learner for TripleQa {
    type State = usize;

    fn act(&mut self, state: &usize) -> Result<usize, LearnError> {
        let pairs = self.observer.see(state)?.span;
        let (mut pair, ties) = self.greedy(pairs.clone());
        if ties > 1 {
            let (best, drawn) = (self.score(pair), self.stream.random_range(0..ties));
            pair = (pair..pairs.end)
                .filter(|&pair| self.score(pair) == best)
                .nth(drawn)
                .unwrap_or(pair);
        }
        Ok(pair - pairs.start)
    }

    fn observe(&mut self, transition: Transition<'_, usize>) -> Result<(), LearnError> {
        self.problem.check(transition.signals)?;
        let (here, there) = self.observer.see_both(transition.state, transition.next)?;
        let (pair, next_pairs) = (here.pair(transition.action)?, there.span);
        let (row, next_row) = (self.row(pair), self.row(self.greedy(next_pairs).0));

        let Parameters { horizon, chi, bonus, monotone, estimated_feedback, .. } = self.parameters;
        self.visits[pair] += 1;
        let rate = (chi + 1.0) / (chi + self.visits[pair] as f64);
        let (discount, bonus) = (1.0 - 1.0 / horizon, bonus * rate.sqrt());
        let earnings = self.problem.terms().iter().map(|term| term.of(transition.signals));
        let mut some_rises = false;
        for (earned, (entry, next)) in earnings.clone().zip(row.clone().zip(next_row)) {
            let target = earned + discount * self.adopted[next] + bonus;
            // Above H, one term's bonus would keep every table of its pair from ever falling.
            self.running[entry] = horizon.min((1.0 - rate) * self.running[entry] + rate * target);
            some_rises |= self.running[entry] > self.adopted[entry];
        }
        for (earned, (sum, entry)) in earnings.zip(self.frame_sums.iter_mut().zip(row)) {
            *sum += if estimated_feedback { self.adopted[entry] / horizon } else { earned };
            if !(monotone && some_rises) {
                self.adopted[entry] = self.running[entry];
            }
        }

        self.empirical.count(pair);
        self.steps += 1;
        if self.steps == self.frame_end {
            self.end_frame();
        }
        Ok(())
    }

    fn action_probabilities(&self, state: &usize) -> Result<Vec<f64>, LearnError> {
        let mut scratch = scratch_for(&self.observer.features);
        let seen = Seen::new(&self.observer.features, state, &mut scratch)?;
        let (first, ties) = self.greedy(seen.span.clone());
        let share = |pair| f64::from(self.score(pair) == self.score(first)) / ties as f64;
        Ok(self.empirical.blend(&seen, seen.span.clone().map(share).collect()))
    }

    fn prices(&self) -> Vec<f64> {
        self.problem.prices_from_unit(&self.weights[1..])
    }

    fn set_bound(&mut self, constraint: &Constraint) -> Result<(), LearnError> {
        self.problem.retarget(constraint, &mut self.parameters.bounds, &mut self.empirical)?;
        Ok(())
    }

    fn parameters(&self) -> Settings {
        self.parameters.resolved.clone()
    }
}
