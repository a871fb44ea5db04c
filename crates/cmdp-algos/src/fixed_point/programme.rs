//! The inner problem: for one policy, the largest gain of each term that the data allow.

use cmdp_linalg::dot;

use super::{Parameters, anchored::Anchored, bounded::Bounded};
use crate::{
    experience::{Experience, States},
    softmax::{mean_by_state, softmax_by_state},
};

/// The variance that is added to the residuals', over the square root of the steps. Without it a
/// policy that has earned nothing yet would have no reason to try another.
const PRIOR_VARIANCE: f64 = 1.0;

/// The inner problem's solution for one term.
#[derive(Clone, Debug)]
pub(super) struct OptimisticGain {
    /// `J_j`
    pub(super) gain: f64,
    /// The natural gradient of `J_j` in theta. Where all terms share one occupancy, it is `w_j`.
    pub(super) weights: Vec<f64>,
}

/// A policy, with the inner problem solved for each term.
#[derive(Clone, Debug)]
pub(super) struct Point {
    pub(super) theta: Vec<f64>,
    pub(super) policy: Vec<f64>,
    pub(super) terms: Vec<OptimisticGain>,
    /// The derivative of `J_r` in each successor's value: the plausible share of time there.
    pub(super) occupancy: Vec<f64>,
}

enum Form {
    Anchored(Anchored),
    Bounded(Bounded),
}

/// The programme on the data so far.
pub(super) struct Programme<'a> {
    pub(super) states: States<'a>,
    pub(super) parameters: &'a Parameters,
    experience: &'a Experience,
    form: Form,
    /// The radius of each term's confidence set, in the anchored form.
    pub(super) radii: Vec<f64>,
}

impl<'a> Programme<'a> {
    pub(super) fn new(
        experience: &'a Experience,
        states: States<'a>,
        parameters: &'a Parameters,
    ) -> Option<Self> {
        let form = match parameters.weight_bound > 0.0 {
            true => Form::Bounded(Bounded::new(experience, states)?),
            false => Form::Anchored(Anchored::new(experience, states, parameters)),
        };
        let radii = vec![parameters.beta; 1 + parameters.bounds.len()];
        Some(Self { states, parameters, experience, form, radii })
    }

    /// Scales each term's radius by the residual deviation of its next values under a policy.
    pub(super) fn normalize(&mut self, theta: &[f64]) {
        let Some(Point { policy, terms, .. }) = self.evaluate(theta.to_vec()) else { return };
        let Self { experience, states, .. } = *self;
        let (frequencies, steps) =
            (experience.frequencies(states.len()), experience.steps() as f64);
        let (mut by_pair, mut values) = (vec![0.0; policy.len()], Vec::new());
        for (radius, term) in self.radii.iter_mut().zip(terms) {
            states.rows.multiply(&term.weights, &mut by_pair);
            mean_by_state(&policy, &by_pair, states.offsets, &mut values);
            let mean = dot(&frequencies, &values);
            values.iter_mut().for_each(|value| *value -= mean);
            let mut moment = vec![0.0; theta.len()];
            experience.flow().add_weighted(&values, &mut moment);
            let variance: f64 = frequencies.iter().zip(&values).map(|(p, v)| p * v * v).sum();
            let explained = dot(&moment, &experience.solved(&moment)) / steps;
            *radius *= ((variance - explained).max(0.0) + PRIOR_VARIANCE / steps.sqrt()).sqrt();
        }
    }

    /// Writes the probability of every successor's every action.
    pub(super) fn write_policy(&self, theta: &[f64], policy: &mut Vec<f64>) {
        policy.resize(self.states.rows.len(), 0.0);
        self.states.rows.multiply(theta, policy);
        softmax_by_state(policy, self.states.offsets);
    }

    /// Solves the inner problem, unless no gain fits the data under this policy.
    pub(super) fn evaluate(&self, theta: Vec<f64>) -> Option<Point> {
        let mut policy = Vec::new();
        self.write_policy(&theta, &mut policy);
        let (terms, occupancy) = match &self.form {
            Form::Anchored(form) => {
                form.solve(self.experience, self.states, &self.radii, &policy)?
            }
            Form::Bounded(form) => {
                form.solve(self.experience, self.states, self.parameters, &policy)?
            }
        };
        terms.iter().all(|term| term.gain.is_finite()).then_some(Point {
            theta,
            policy,
            terms,
            occupancy,
        })
    }

    /// Each pair's value under `weights`, less its state's mean under `policy`.
    pub(super) fn advantages(&self, policy: &[f64], weights: &[f64]) -> Vec<f64> {
        let (mut values, mut means) = (vec![0.0; policy.len()], Vec::new());
        self.states.rows.multiply(weights, &mut values);
        mean_by_state(policy, &values, self.states.offsets, &mut means);
        for (span, mean) in self.states.spans().zip(means) {
            values[span].iter_mut().for_each(|value| *value -= mean);
        }
        values
    }

    /// Brings each state's logits within the bound of each other, and writes the resulting policy.
    ///
    /// Unless theta holds the logits, `policy` comes with them, give or take a constant in each state.
    pub(super) fn bound_logits(&self, theta: &mut [f64], policy: &mut Vec<f64>) {
        let bound = self.parameters.logit_bound;
        let top = |logits: &[f64]| {
            logits.iter().fold(f64::MIN, |top, &logit| if logit > top { logit } else { top })
        };
        if self.parameters.tabular {
            for span in self.states.spans() {
                let top = top(&theta[span.clone()]);
                theta[span].iter_mut().for_each(|logit| *logit = (*logit - top).max(-bound));
            }
            return self.write_policy(theta, policy);
        }
        // Shared features cannot be clipped state by state, and shrinking keeps the actions' order.
        for span in self.states.spans() {
            let top = top(&policy[span.clone()]);
            policy[span].iter_mut().for_each(|logit| *logit = top - *logit);
        }
        let shrink = (bound / top(policy)).min(1.0);
        theta.iter_mut().for_each(|entry| *entry *= shrink);
        policy.iter_mut().for_each(|lag| *lag *= -shrink);
        softmax_by_state(policy, self.states.offsets);
    }
}
