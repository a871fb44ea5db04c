//! Newton's method under a discount: policy iteration that finds new prices at every step.

use std::rc::Rc;

use cmdp_linalg::sparse::Precision;

use crate::{
    criteria::sums::oracle::SumOracle,
    error::PlanError,
    planner::Oracle,
    programme::Programme,
    stabilisation::TrustRegion,
    vector::{combined, largest_magnitude},
    warm_start::{Linearised, Newton, WarmStart},
};

/// With prices that are `near` the optimal ones, it starts from the best policy for them.
pub(super) fn newton(
    oracle: &mut SumOracle<'_>,
    programme: &Programme,
    near: Option<Vec<f64>>,
) -> Result<WarmStart, PlanError> {
    let SumOracle { kernel, iteration, monitor, .. } = oracle;
    let (pairs, bounds) = (kernel.model.pairs(), &programme.bounds);
    let terms = Vec::from_iter(programme.terms.iter().map(|term| kernel.rewards(term)));
    let mut newton =
        Newton::new(near.clone().unwrap_or(vec![0.0; bounds.len()]), pairs.state_count());
    let mut choices = kernel.myopic_choices(&terms[0]);
    if let Some(prices) = near {
        iteration.maximise(kernel, &kernel.rewards(&programme.priced(&prices)), 1e-8, *monitor)?;
        choices.clone_from(&iteration.choices);
        newton.expect_few_changes();
    }
    let mut values = vec![vec![0.0; pairs.state_count()]; terms.len()];
    while !newton.is_done() {
        monitor.tick()?;
        let (chain, tolerance) = (&mut iteration.chain, newton.tolerance());
        chain.follow_choices(kernel, &choices)?;
        for (term, values) in terms.iter().zip(&mut values) {
            chain.improve_values(term, values, tolerance * largest_magnitude(term), None)?;
        }
        let precision = Precision { error: tolerance / kernel.least_leak, rare: 1e-6 };
        let masses = chain.visits(kernel, precision)?;
        let total = |term: &Vec<f64>| -> f64 {
            choices.iter().zip(masses).map(|(&pair, mass)| mass * term[pair as usize]).sum()
        };
        let linearised = Linearised {
            pairs,
            terms: &terms,
            totals: terms.iter().map(total).collect(),
            values: values.iter().map(Vec::as_slice).collect(),
            masses,
            choices: &choices,
            ahead: |pair, values: &[f64]| kernel.ahead(pair, values),
        };
        let Some(next) = newton.step(&linearised, bounds) else { break };
        choices = next;
    }
    let Some(guess) = newton.guess else { return Ok(WarmStart::default()) };

    let weights = [&[1.0], &guess.prices[..]].concat();
    iteration.start_from(choices, combined(&weights, &values));
    let response = oracle.respond(&programme.combine(&weights))?;
    let mut columns = vec![Rc::clone(&response.column)];
    for choices in guess.others(&response.column.choices) {
        columns.push(oracle.stationary(choices)?);
    }
    let region = Some(TrustRegion { prices: guess.prices, radius: 1e-4 });
    Ok(WarmStart { columns, region, response: Some((weights, response)) })
}
