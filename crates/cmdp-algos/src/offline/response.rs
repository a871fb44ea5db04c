//! The best response to prices, as a column whose averages are confidence limits.

use cmdp_core::{LearnError, Policy};
use cmdp_linalg::dot;
use cmdp_plan::{BestResponse, Column};

use super::{
    chain::Chain,
    checks::variance_of_sum,
    completed::Completed,
    confidence::{Correction, Reading},
    empirical::Estimator,
    improvement::improve,
    numerical,
    recovery::Recovery,
    residuals::weighted_errors,
    terms::{Ratio, Term},
    validation::{Folds, Optimism, curvature},
};

/// The most steps of policy iteration in a response.
const MOST_STEPS: usize = 6;
/// Policy iteration stops once the probabilities of a step change by this much on average.
const SETTLED: f64 = 0.05;
/// Prices that differ by less than the first share have one response, and past the second are far apart.
const NEAR: f64 = 0.02;
const FAR: f64 = 0.3;
/// A response must gain this share of the margins to be worth another.
const WORTHWHILE: f64 = 0.02;

/// The share of the quantile at which the objective is judged. Only the bounds must be sure.
const OBJECTIVE_CAUTION: f64 = 0.05;
/// Cross-validation is right on average, and too low on the logs whose luck is greatest. So the
/// bias grows by this share for each unit of the quantile past 1.
const BIAS_GROWTH: f64 = 0.5;
/// The search chases luck hardest in the objective, so the bias of what is not bounded varies more.
const OTHER_ERROR: f64 = 2.0;
/// In standard errors.
const MOST_GUESSED_BIAS: f64 = 4.0;

/// A stationary policy with what the data say of it.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub(super) policy: Policy,
    /// The stationary distribution, by node.
    pub(super) masses: Vec<f64>,
    /// By term.
    pub(super) readings: Vec<Reading>,
    /// The weights that it is a response to, if any.
    pub(super) weights: Vec<f64>,
    /// The candidate that the response began from.
    origin: usize,
    /// The level of the objective at the time.
    level: f64,
    /// These are measured once the candidate is part of a mix. The corrections are by term.
    optimism: Option<Optimism>,
    corrections: Option<Vec<Correction>>,
}

pub(super) struct Oracle<'a> {
    pub(super) model: &'a Completed<'a>,
    pub(super) chain: Chain,
    pub(super) terms: Vec<Term>,
    /// The normal quantile of the limits. At 0, the search is for the estimate's own optimum.
    pub(super) quantile: f64,
    /// The factor on every margin, for correlation between steps.
    pub(super) inflation: f64,
    /// The logged policy and then every response. A column's payload is a position in it.
    pub(super) candidates: Vec<Candidate>,
    folds: Option<Folds<'a>>,
}

impl<'a> Oracle<'a> {
    pub(super) fn new(model: &'a Completed<'a>, terms: Vec<Term>, quantile: f64) -> Self {
        let (chain, candidates, folds) = Default::default();
        Self { model, chain, terms, quantile, inflation: 1.0, candidates, folds }
    }

    pub(super) fn logged_policy(&self) -> Result<Policy, LearnError> {
        Policy::new(self.model.pairs(), self.model.data.baseline.shares.clone()).map_err(numerical)
    }

    /// Gives a policy a way back from where it rarely is, and reads each term. The chain follows it.
    pub(super) fn assess(
        &mut self,
        policy: Policy,
        weights: &[f64],
    ) -> Result<Candidate, LearnError> {
        let (model, chain) = (self.model, &mut self.chain);
        chain.follow(model, &policy)?;
        let policy = Recovery::added_to(model, &chain.masses, policy)?;
        chain.follow(model, &policy)?;
        let read = |term: &Term| Ok(Reading::new(model, (chain, &policy), term.ratio)?.0);
        let readings = self.terms.iter().map(read).collect::<Result<_, LearnError>>()?;
        let (masses, weights) = (chain.masses.clone(), weights.to_vec());
        Ok(Candidate {
            policy,
            masses,
            readings,
            weights,
            origin: 0,
            level: self.level(),
            optimism: None,
            corrections: None,
        })
    }

    /// By term, how far the limit lies on the good side of the level, in a form that mixes linearly.
    pub(super) fn slacks(
        &self,
        readings: &[Reading],
        corrections: &[Correction],
        z: f64,
    ) -> Vec<f64> {
        let slack = |(position, (term, reading)): (usize, (&Term, &Reading))| {
            let z = if position == 0 { OBJECTIVE_CAUTION * z } else { z };
            let excess = reading.limit(term.side(), z, corrections[position]) - term.level;
            (term.sign * excess * reading.denominator / term.width).clamp(-1e6, 1e6)
        };
        self.terms.iter().zip(readings).enumerate().map(slack).collect()
    }

    /// A candidate's own corrections. Until they are measured it has the bias of the response nearest
    /// to it, but no more than would keep it from being tried.
    pub(super) fn corrections(&self, position: usize) -> Vec<Correction> {
        let own = &self.candidates[position];
        let distance = |other: &&Candidate| -> f64 {
            other
                .weights
                .iter()
                .zip(&own.weights)
                .map(|(a, b)| (a - b).abs() / (a + b + 1e-9))
                .sum()
        };
        let measured = self.candidates[1..].iter().filter(|other| other.corrections.is_some());
        let nearest = measured.min_by(|a, b| distance(a).total_cmp(&distance(b)));
        let guess = |(term, reading): (usize, &Reading)| {
            let bias =
                nearest.and_then(|it| it.corrections.as_ref()).map_or(0.0, |it| it[term].bias);
            let most = MOST_GUESSED_BIAS * reading.standard_errors[self.terms[term].side()];
            Correction {
                bias: bias.max(-most).min(most),
                inflation: self.inflation,
                ..Correction::NONE
            }
        };
        own.corrections
            .clone()
            .unwrap_or_else(|| own.readings.iter().enumerate().map(guess).collect())
    }

    pub(super) fn column(&self, position: usize) -> Column<usize> {
        let readings = &self.candidates[position].readings;
        Column {
            averages: self.slacks(readings, &self.corrections(position), self.quantile),
            payload: position,
        }
    }

    pub(super) fn columns(&self) -> Vec<Column<usize>> {
        (0..self.candidates.len()).map(|position| self.column(position)).collect()
    }

    fn worth(&self, position: usize, weights: &[f64]) -> f64 {
        dot(&self.column(position).averages, weights)
    }

    /// The candidate whose limits have the greatest weighted sum.
    fn best_at(&self, weights: &[f64]) -> usize {
        let worths =
            (0..self.candidates.len()).map(|position| (self.worth(position, weights), position));
        worths.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |best| best.1)
    }

    /// Goes on at another quantile, on which the corrections depend.
    pub(super) fn set_quantile(&mut self, quantile: f64) {
        self.quantile = quantile;
        self.candidates.iter_mut().for_each(|candidate| candidate.corrections = None);
    }

    fn level(&self) -> f64 {
        self.terms[0].level
    }

    fn caution(&self) -> f64 {
        f64::from(self.quantile > 0.0)
    }

    /// Soft policy iteration, from the candidate at `origin`.
    fn iterate(&mut self, origin: usize, weights: &[f64]) -> Result<Candidate, LearnError> {
        let mut policy = self.candidates[origin].policy.clone();
        let (model, reward) = (self.model, Term::priced(&self.terms, weights));
        for _ in 0..MOST_STEPS {
            self.chain.follow(model, &policy)?;
            let improved = improve(model, (&self.chain, &policy), &reward, self.caution())?;
            let change = |(node, mass): (usize, &f64)| -> f64 {
                let shares = improved.in_state(node).iter().zip(policy.in_state(node));
                mass * shares.map(|(new, old)| (new - old).abs()).sum::<f64>()
            };
            let change: f64 = self.chain.masses.iter().enumerate().map(change).sum();
            policy = improved;
            if change <= SETTLED {
                break;
            }
        }
        Ok(Candidate { origin, ..self.assess(policy, weights)? })
    }

    /// Measures the corrections of those among `parts` that have none. Returns whether any had none.
    pub(super) fn measure(&mut self, parts: &[(usize, f64)]) -> Result<bool, LearnError> {
        let is_fitted = matches!(self.model.data.outcomes.estimator, Estimator::Dynamics);
        let mut was_needed = false;
        for &(position, _) in parts {
            let Candidate { policy, weights, corrections: None, .. } = &self.candidates[position]
            else {
                continue;
            };
            let policy = policy.clone();
            let is_known = position == 0 || self.candidates[position].optimism.is_some();
            if self.quantile > 0.0 && !is_fitted && !is_known {
                let folds = self.folds.get_or_insert_with(|| Folds::new(self.model));
                let reward = Term::priced(&self.terms, weights);
                let optimism = folds.optimism((self.model, &mut self.chain), &policy, &reward)?;
                self.candidates[position].optimism = Some(optimism);
            }
            let corrections = self.validate_terms(&policy, &[(position, 1.0)])?;
            (self.candidates[position].corrections, was_needed) = (Some(corrections), true);
        }
        Ok(was_needed)
    }

    /// Each term's correction under a policy that blends these candidates.
    pub(super) fn validate_terms(
        &mut self,
        policy: &Policy,
        parts: &[(usize, f64)],
    ) -> Result<Vec<Correction>, LearnError> {
        let terms = self.terms.clone();
        let correct = |(position, term): (usize, Term)| {
            // The objective is judged too near its estimate for its curvature to matter.
            let sides = &[term.side()][..position.min(1)];
            Ok(self.validate((policy, parts), term.ratio, sides)?.1)
        };
        terms.into_iter().enumerate().map(correct).collect()
    }

    /// Reads a ratio under a policy that blends these candidates, and measures its correction. The
    /// curvature is measured on each of `sides`.
    pub(super) fn validate(
        &mut self,
        (policy, parts): (&Policy, &[(usize, f64)]),
        ratio: Ratio,
        sides: &[usize],
    ) -> Result<(Reading, Correction), LearnError> {
        let (model, chain) = (self.model, &mut self.chain);
        chain.follow(model, policy)?;
        let (reading, values) = Reading::new(model, (chain, policy), ratio)?;
        if self.quantile == 0.0 {
            return Ok((reading, Correction::NONE));
        }
        let (bias, error) = match model.data.outcomes.estimator {
            Estimator::Dynamics => {
                let errors = weighted_errors(model, (chain, policy), &values);
                let allowed = reading.standard_errors[0].min(reading.standard_errors[1])
                    * reading.denominator;
                let excess = variance_of_sum(&errors) - allowed * allowed;
                (-errors.iter().sum::<f64>(), excess.max(0.0).sqrt())
            }
            _ => {
                let mut biases = vec![0.0; chain.masses.len()];
                for &(position, share) in parts {
                    let own = self.candidates[position]
                        .optimism
                        .iter()
                        .flat_map(|it| it.by_node(model, &values));
                    biases.iter_mut().zip(own).for_each(|(sum, own)| *sum += share * own);
                }
                // A bias that few nodes make up is itself uncertain (Bellec and Zhang, 2021).
                let is_bounded = self.terms[1..].iter().any(|term| term.ratio == ratio);
                let factor = if is_bounded { 1.0 } else { OTHER_ERROR };
                (
                    self.quantile.min(1.0 + BIAS_GROWTH * (self.quantile - 1.0))
                        * biases.iter().sum::<f64>(),
                    factor * dot(&biases, &biases).sqrt(),
                )
            }
        };
        let [bias, error] = [bias, error].map(|part| part / reading.denominator);
        let mut correction =
            Correction { bias, error, inflation: self.inflation, ..Correction::NONE };
        let influence = chain.influence.clone();
        for &side in sides {
            let shift = [-1.0, 1.0][side] * self.quantile * self.inflation;
            let measured = (ratio, &reading, &values);
            correction.stretch[side] *=
                curvature((model, chain), (policy, &influence), measured, shift)?;
        }
        Ok((reading, correction))
    }
}

/// Whether two lists of weights differ by at most this share of their size.
fn are_alike(one: &[f64], other: &[f64], share: f64) -> bool {
    let is_near = |(a, b): (&f64, &f64)| (a - b).abs() <= share * a.max(*b);
    one.len() == other.len() && one.iter().zip(other).all(is_near)
}

impl BestResponse for Oracle<'_> {
    type Payload = usize;
    type Error = std::convert::Infallible;

    fn respond(&mut self, weights: &[f64]) -> Result<Column<usize>, Self::Error> {
        let incumbent = self.best_at(weights);
        let Candidate { weights: earlier, readings, .. } = &self.candidates[incumbent];
        let hoped = dot(&self.slacks(readings, &self.corrections(incumbent), 0.0), weights);
        let worth = self.worth(incumbent, weights);
        // Far from the incumbent's prices a response may leave the data, so halfway comes first.
        let is_far = earlier.first() == weights.first() && !are_alike(earlier, weights, FAR);
        let halfway: Vec<f64> =
            earlier.iter().zip(weights).map(|(old, new)| 0.5 * (old + new)).collect();
        // A soft iteration can stay where it began, so the logged policy is a second beginning.
        let attempts = [(incumbent, &halfway[..]), (incumbent, weights), (0, weights)];
        for (origin, asked) in attempts.into_iter().skip(usize::from(!is_far)) {
            let repeats = |it: &Candidate| {
                (it.origin == 0) == (origin == 0)
                    && it.level == self.level()
                    && are_alike(&it.weights, asked, NEAR)
            };
            if self.candidates.iter().any(repeats) {
                continue;
            }
            match self.iterate(origin, asked) {
                Ok(found) => {
                    let estimates = || Vec::from_iter(found.readings.iter().map(|it| it.estimate));
                    tracing::trace!(origin, ?asked, estimates = ?estimates(), "offline response");
                    self.candidates.push(found);
                }
                // The search goes on with the columns that it has.
                Err(fault) => tracing::debug!(%fault, "a response could not be evaluated"),
            }
            let best = self.best_at(weights);
            if self.worth(best, weights) > worth + WORTHWHILE * (hoped - worth) {
                return Ok(self.column(best));
            }
        }
        // No gain, as the mixer sees it.
        Ok(Column { averages: vec![-1e6; weights.len()], payload: incumbent })
    }
}
