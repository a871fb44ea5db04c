//! Where more steps would help most.

use super::{Wanted, chain::Chain, completed::Completed, source::Source, values::Values};

const MOST_LISTED: usize = 5;

/// The pairs that add most to the margin of a priced reward, or whose true values could most raise it.
/// `chain` follows the policy that `values` are of. `may_change` is whether that policy could.
pub(super) fn wanted(
    source: &Source<'_>,
    (model, chain): (&Completed<'_>, &Chain),
    values: &Values,
    may_change: bool,
) -> Vec<Wanted> {
    let part = |pair: usize| {
        chain.influence[pair].powi(2) * values.variances[pair][0] / model.tries[pair].max(1.0)
    };
    let error = (0..model.tries.len()).map(part).sum::<f64>().sqrt().max(f64::MIN_POSITIVE);
    let (errors, reach) = (values.standard_errors(model), values.reach());
    let mut scores = Vec::new();
    for node in source.nodes() {
        for pair in model.pairs().of(node) {
            let untaken = chain.masses[node] - chain.occupancy[pair];
            let hope = (values.actions[pair] - values.gain + errors[pair]).max(0.0);
            let other = match (may_change, model.is_covered(pair)) {
                (true, true) => untaken * hope,
                // The state may not even offer it.
                (true, false) => 0.0,
                (false, true) => 0.0,
                (false, false) => chain.occupancy[pair] * reach,
            };
            scores.push((part(pair) / error + other, node, pair));
        }
    }
    scores.retain(|score| score.0 > 0.0);
    scores.sort_by(|a, b| b.0.total_cmp(&a.0));
    let name = |&(_, node, pair): &(f64, usize, usize)| Wanted {
        state: source.state_name(node),
        action: source.action_name(pair).to_owned(),
        tries: model.tries[pair].round() as u64,
    };
    scores.iter().take(MOST_LISTED).map(name).collect()
}
