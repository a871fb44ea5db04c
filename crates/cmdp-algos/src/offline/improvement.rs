//! Policy improvement that leaves the logged policy only as far as the evidence warrants.

use cmdp_core::{LearnError, Policy};

use super::{chain::Chain, completed::Completed, numerical, values::Values};

/// Probabilities below this are dropped, which keeps the chain and the written table sparse.
const NEGLIGIBLE: f64 = 1e-7;
/// The share of its standard error that a pair is charged.
const CHARGE: f64 = 0.5;
/// With this support, a pair's temperature is twice its standard error.
const FEW_STEPS: f64 = 5.0;

/// One step of policy iteration from `policy`, which `chain` follows.
///
/// Each pair is charged a part of its standard error, which steers the search towards well-known pairs. The
/// new policy is `logged * exp((action value - level) / temperature)`, where each node's level makes
/// its probabilities sum to 1. A pair outside the data keeps its logged probability, as in SPIBB
/// (Laroche, Trichelair and Tachet des Combes, 2019). `caution` scales the charges and temperatures.
pub(super) fn improve(
    model: &Completed<'_>,
    (chain, policy): (&Chain, &Policy),
    reward: &[(usize, f64)],
    caution: f64,
) -> Result<Policy, LearnError> {
    let values = Values::new(model, chain, policy, reward.to_vec())?;
    let mut temperatures = values.standard_errors(model);
    let mut charges: Vec<f64> = temperatures
        .iter()
        .zip(&values.beyond)
        .map(|(error, beyond)| caution * (CHARGE * error + beyond[0]))
        .collect();
    if !model.data.is_counted() {
        for pairs in
            model.pairs().iter().filter(|pairs| !pairs.clone().any(|at| model.is_covered(at)))
        {
            charges[pairs].fill(caution * values.reach());
        }
    }
    let mut actions = values.actions;
    if model.projection.is_none() {
        charges = chain.solve(model, policy, &charges)?.2;
    }
    actions.iter_mut().zip(charges).for_each(|(value, charge)| *value -= charge);
    let least = 1e-12 * values.reward_span.max(f64::MIN_POSITIVE.sqrt());
    for (temperature, support) in temperatures.iter_mut().zip(&model.support) {
        // The spread of a few steps says little of their error.
        *temperature *= caution * (1.0 + FEW_STEPS / support.max(1.0));
        *temperature = temperature.max(least);
    }
    let mut shares = model.data.baseline.shares.clone();
    let mut choices = Vec::new();
    for pairs in model.pairs().iter() {
        choices.clear();
        let free = pairs.filter(|&pair| model.is_covered(pair));
        let total: f64 = free.clone().map(|pair| shares[pair]).sum();
        choices.extend(free.clone().map(|pair| Choice {
            // An action has probability 1 when the level is at its threshold.
            threshold: actions[pair] + temperatures[pair] * (shares[pair] / total).ln(),
            temperature: temperatures[pair],
            share: 0.0,
        }));
        tilt(&mut choices);
        free.zip(&choices).for_each(|(pair, choice)| shares[pair] = total * choice.share);
    }
    Policy::new(model.pairs(), shares).map_err(numerical)
}

struct Choice {
    threshold: f64,
    temperature: f64,
    share: f64,
}

fn tilt(choices: &mut [Choice]) {
    let highest = choices.iter().map(|choice| choice.threshold).fold(f64::NEG_INFINITY, f64::max);
    // The logarithm of the total is convex in the level, so Newton's method rises to its root.
    let (mut level, mut total) = (0.0, 1.0);
    for _ in 0..50 {
        let mut slope = 0.0;
        total = 0.0;
        for Choice { threshold, temperature, share } in choices.iter_mut() {
            let exponent = (*threshold - highest - level) / *temperature;
            *share = if exponent > NEGLIGIBLE.ln() { exponent.exp() } else { 0.0 };
            total += *share;
            slope += *share / *temperature;
        }
        if total < 1.001 {
            break;
        }
        level += total.ln() * total / slope;
    }
    choices.iter_mut().for_each(|choice| choice.share /= total);
}
