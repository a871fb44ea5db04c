//! Corrections to the delta method, which are measured on the data.

use std::borrow::Cow;

use cmdp_core::{LearnError, Policy, Stream, rand::SeedableRng};
use cmdp_linalg::dot;
use rand_distr::{Binomial, Distribution, StandardNormal};

use super::{
    chain::Chain,
    completed::Completed,
    confidence::Reading,
    improvement::improve,
    recovery::Recovery,
    terms::Ratio,
    values::{Values, of_signals},
};

const FOLDS: usize = 5;
/// The folds are drawn again, up to this often, while all of them together have few outcomes.
const MOST_REPEATS: usize = 8;
const FEW_OUTCOMES: usize = 5000;
/// A fold's policy may settle where this one never goes, which says nothing of this one's bias. So a
/// pair's weight grows by at most this multiple of its node's mass.
const MOST_GROWTH: f64 = 3.0;
/// It limits the factor by which one outcome's probability is tilted, as its logarithm.
const MOST_TILT: f64 = 3.0;

/// The log without one fold.
struct Training<'a> {
    model: Completed<'a>,
    errors: Vec<f64>,
}

/// For cross-validation. Given its pair, each step is independent of the others, so the counts are
/// dealt out at random, and the noise within an outcome is split as if it were normal.
pub(super) struct Folds<'a>(Vec<Training<'a>>);

/// A policy's selection bias in any reward, as weights on that reward's residuals.
#[derive(Clone, Debug)]
pub(super) struct Optimism {
    by_outcome: Vec<f64>,
    by_noise: Vec<f64>,
}

impl<'a> Folds<'a> {
    pub(super) fn new(model: &Completed<'a>) -> Self {
        let repeats = (FEW_OUTCOMES / model.shares.len().max(1)).clamp(1, MOST_REPEATS);
        let mut stream = Stream::seed_from_u64(0);
        Self((0..repeats).flat_map(|_| deal(model, &mut stream)).collect())
    }

    /// Improves `policy` on each training set, and compares what that expects with the fold left out.
    pub(super) fn optimism(
        &self,
        (model, chain): (&Completed<'_>, &mut Chain),
        policy: &Policy,
        reward: &[(usize, f64)],
    ) -> Result<Optimism, LearnError> {
        let outcomes = &model.data.outcomes;
        let mut by_outcome = vec![0.0; model.shares.len()];
        let mut by_noise = vec![0.0; outcomes.noise_count()];
        chain.follow(model, policy)?;
        let (usual, mut most) = (chain.influence.clone(), vec![f64::INFINITY; model.tries.len()]);
        for (pairs, mass) in
            model.pairs().iter().zip(&chain.masses).filter(|_| model.data.is_counted())
        {
            most[pairs].fill(MOST_GROWTH * mass);
        }
        for Training { model: training, errors } in &self.0 {
            chain.follow(training, policy)?;
            let improved = improve(training, (chain, policy), reward, 1.0)?;
            chain.follow(training, &improved)?;
            let improved = Recovery::added_to(training, &chain.masses, improved)?;
            chain.follow(training, &improved)?;
            for (pair, &kept) in training.tries.iter().enumerate().filter(|it| *it.1 > 0.0) {
                // At the usual weights the differences have a mean of 0, and only add noise.
                let weight = (chain.influence[pair] - usual[pair]).min(most[pair])
                    * model.tries[pair]
                    / kept
                    * (FOLDS - 1) as f64
                    / self.0.len() as f64;
                for outcome in outcomes.of(pair) {
                    by_outcome[outcome] +=
                        weight * (training.shares[outcome] - model.shares[outcome]);
                }
                outcomes
                    .noise_of(pair)
                    .for_each(|vector| by_noise[vector] += weight * errors[vector]);
            }
        }
        Ok(Optimism { by_outcome, by_noise })
    }
}

fn deal<'a>(model: &Completed<'a>, stream: &mut Stream) -> Vec<Training<'a>> {
    let (data, outcomes) = (model.data, &model.data.outcomes);
    let mut parts =
        vec![
            (model.shares.to_vec(), model.tries.clone(), vec![0.0; outcomes.noise_count()]);
            FOLDS
        ];
    let own_pairs = model.tries.len() - usize::from(data.start.is_some());
    for pair in (0..own_pairs).filter(|&pair| model.tries[pair] > 0.0) {
        let (tries, mut held) = (model.tries[pair], [0.0; FOLDS]);
        for outcome in outcomes.of(pair) {
            // A learner's counts need not be whole.
            let count = model.shares[outcome] * tries;
            let whole = count.round().max(1.0);
            let mut left = whole as u64;
            for (fold, (shares, ..)) in parts.iter_mut().enumerate() {
                let drawn = Binomial::new(left, ((FOLDS - fold) as f64).recip())
                    .map_or(0, |it| it.sample(stream));
                left -= drawn;
                shares[outcome] = count * (1.0 - drawn as f64 / whole);
                held[fold] += count - shares[outcome];
            }
        }
        for (shares, kept, _) in &mut parts {
            kept[pair] = shares[outcomes.of(pair)].iter().sum();
            shares[outcomes.of(pair)].iter_mut().for_each(|share| *share /= kept[pair].max(1e-300));
        }
        for vector in outcomes.noise_of(pair) {
            let sums = held
                .map(|count| count.sqrt() * Distribution::<f64>::sample(&StandardNormal, stream));
            let mean = sums.iter().sum::<f64>() / tries;
            for ((_, kept, errors), (sum, count)) in parts.iter_mut().zip(sums.iter().zip(held)) {
                errors[vector] =
                    if kept[pair] > 0.0 { (count * mean - sum) / kept[pair] } else { 0.0 };
            }
        }
    }
    let train = |(shares, tries, errors): (_, _, Vec<f64>)| Training {
        model: Completed::reweighted(data, Cow::Owned(shares), tries, &errors),
        errors,
    };
    parts.into_iter().map(train).collect()
}

impl Optimism {
    /// By node, its part of the bias in the average of the reward that `values` are for.
    pub(super) fn by_node(
        &self,
        model: &Completed<'_>,
        values: &Values,
    ) -> impl Iterator<Item = f64> {
        let outcomes = &model.data.outcomes;
        let of_pair = move |pair: usize| {
            let noise =
                |vector| self.by_noise[vector] * of_signals(&values.reward, outcomes.noise(vector));
            dot(&self.by_outcome[outcomes.of(pair)], &values.residuals[outcomes.of(pair)])
                + outcomes.noise_of(pair).map(noise).sum::<f64>()
        };
        model.pairs().iter().map(move |pairs| pairs.map(of_pair).sum())
    }
}

/// The factor by which the model that is least favourable within `shift` standard errors moves a
/// ratio further than the delta method expects. A queue near its capacity is such a case.
pub(super) fn curvature(
    (model, chain): (&Completed<'_>, &mut Chain),
    (policy, influence): (&Policy, &[f64]),
    (ratio, reading, values): (Ratio, &Reading, &Values),
    shift: f64,
) -> Result<f64, LearnError> {
    let (outcomes, standard_error) =
        (&model.data.outcomes, reading.standard_errors[usize::from(shift > 0.0)]);
    let error = standard_error * reading.denominator;
    if error == 0.0 {
        return Ok(1.0);
    }
    let (mut shares, mut expected) = (model.shares.to_vec(), 0.0);
    for (pair, influence) in influence.iter().enumerate().filter(|it| *it.1 != 0.0) {
        let (span, rate) =
            (outcomes.of(pair), shift * influence / model.tries[pair].max(1.0) / error);
        let (shares, residuals) = (&mut shares[span.clone()], &values.residuals[span]);
        let before = dot(shares, residuals);
        for (share, residual) in shares.iter_mut().zip(residuals) {
            *share *= (rate * residual).clamp(-MOST_TILT, MOST_TILT).exp();
        }
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
        expected += influence * (dot(shares, residuals) - before) / reading.denominator;
    }
    // Where nearly all of the error is in the signals, the ratio's own rounding would decide.
    if expected.abs() < 0.1 * standard_error + 1e-6 * reading.estimate.abs() {
        return Ok(1.0);
    }
    let tilted = Completed::reweighted(model.data, Cow::Owned(shares), model.tries.clone(), &[]);
    chain.follow(&tilted, policy)?;
    let moved = chain.average(&tilted, ratio.signal) / chain.average(&tilted, ratio.per).max(1e-30);
    Ok(((moved - reading.estimate) / expected).max(1.0))
}
