//! Newton's method for an objective that is a ratio, such as a total for each episode.
//!
//! For each unit of the denominator `b`, the problem is linear (Charnes and Cooper). A term `f` whose
//! ratio is `R` under the present policy then has the advantages of `f - R b`. So one iteration finds
//! the level, the prices and the policy together.

use cmdp_core::chain::RelativeValues;

use super::{
    FAR, NEAR, SEVERAL_BOUNDS, WarmStart, from_guess,
    linearised::{Linearised, ahead_in},
    newton::Newton,
};
use crate::{
    error::PlanError,
    pricing::{Mdp, Pricing},
    programme::{Bound, Programme, origin},
    progress::Phase,
    vector::{combined, dot},
};

/// A denominator below this share of its greatest value gives no ratio to go by.
pub(crate) const CLEAR: f64 = 1e-8;

/// For an objective that is divided by the signal `per`: a guess at the best ratio, and a start for
/// the programme [at that level](Programme::at_level).
pub(crate) fn for_ratio(
    pricing: &mut Pricing<'_>,
    programme: &Programme,
    per: usize,
) -> Result<Option<(f64, WarmStart)>, PlanError> {
    pricing.monitor.enter(Phase::Newton)?;
    let (model, monitor) = (pricing.model, pricing.monitor);
    let (units, origins) = (model.means(per), Vec::from_iter(model.signals().iter().map(origin)));
    // The objective is measured from 0, and each bounded term from its bound.
    let zeros = programme.bounds.iter().map(|bound| bound.least);
    let zeros = std::iter::once(-dot(&programme.terms[0], &origins)).chain(zeros);
    let measured = |(term, zero): (&Vec<f64>, f64)| {
        Vec::from_iter(pricing.rewards(term).into_iter().map(|reward| reward - zero))
    };
    let terms = Vec::from_iter(programme.terms.iter().zip(zeros).map(measured));
    let bounds = Vec::from_iter(programme.bounds.iter().map(|it| Bound { least: 0.0, ..*it }));
    let Some(iteration) = pricing.only_component() else { return Ok(None) };

    // It starts with a short way to the pairs that add to the denominator.
    let best_ratio = |(state, pairs): (u32, std::ops::Range<usize>)| {
        let ratio = |pair: usize| terms[0][pair] / units[pair];
        let counted = pairs.clone().filter(|&pair| units[pair] > 0.0);
        let best = counted.max_by(|&a, &b| ratio(a).total_cmp(&ratio(b)))?;
        Some((state, (best - pairs.start) as u32))
    };
    let known = Vec::from_iter((0..).zip(model.pairs().iter()).filter_map(best_ratio));
    iteration.current.start_from(model, &known);

    let mut values = vec![RelativeValues::default(); terms.len()];
    let (mut newton, mut level) = (Newton::new(vec![0.0; bounds.len()], model.state_count()), 0.0);
    while !newton.is_done() {
        iteration.current.tolerance = newton.tolerance();
        iteration.current.follow(Mdp { model, rewards: units, monitor }, &[])?;
        let (chain, choices) = (&iteration.current.chain, &iteration.current.choices);
        let average = |term: &[f64]| chain.class_mean(0, |state| term[choices[state] as usize]);
        let denominator = average(units);
        if denominator <= CLEAR * model.signals()[per].high {
            return Ok(None);
        }
        let ratios = Vec::from_iter(terms.iter().map(|term| average(term) / denominator));
        let centred = |(term, ratio): (&Vec<f64>, &f64)| combined(&[1.0, -ratio], &[term, units]);
        let centred = Vec::from_iter(terms.iter().zip(&ratios).map(centred));
        for (term, found) in centred.iter().zip(&mut values) {
            chain.relative_values(|state| term[choices[state] as usize], found)?;
        }
        let linearised = Linearised {
            pairs: model.pairs(),
            terms: &centred,
            totals: ratios.clone(),
            values: values.iter().map(|found| &found.values[..]).collect(),
            masses: &Vec::from_iter(chain.stationary().iter().map(|mass| mass / denominator)),
            choices,
            ahead: ahead_in(model),
        };
        let next = newton.step(&linearised, &bounds);
        // The Lagrangian of any policy in the optimal mix is the optimum.
        level = ratios[0] + newton.guess.as_ref().map_or(0.0, |it| dot(&it.prices, &ratios[1..]));
        let Some(next) = next else { break };
        iteration.current.choices = next;
    }
    if newton.is_settled {
        iteration.expect_few_changes();
    }
    let radius = match (newton.is_settled, newton.is_done()) {
        (true, _) => NEAR,
        // These are better left to an interior point.
        _ if programme.bounded_signals() >= SEVERAL_BOUNDS => return Ok(None),
        (false, true) => FAR,
        // The bounds seem out of reach, so the prices may be anything.
        (false, false) => f64::INFINITY,
    };
    let start = match newton.guess {
        Some(guess) => from_guess(pricing, &programme.at_level(per, level), guess, radius)?,
        None => WarmStart::default(),
    };
    Ok(Some((level, start)))
}
