//! From a mix of policies to one stationary policy.

use cmdp_core::{LearnError, Policy};
use cmdp_linalg::sparse::{Flows, Laplacian};

use super::{chain::write_flows, completed::Completed, numerical, response::Candidate};

/// The rounds of turns after which their occupancy is taken to have settled.
const ROUNDS: usize = 4;

/// The stationary policy that has the occupancy of `parts` taking turns of this mean length.
pub(super) fn blend(
    model: &Completed<'_>,
    parts: &[(f64, &Candidate)],
    turn: f64,
) -> Result<Policy, LearnError> {
    let nodes = model.node_support.len();
    let masses = match &model.projection {
        // A projection does not say how often each single state is visited.
        Some(_) => vec![0.0; parts.len() * nodes],
        None if turn.is_finite() && parts.len() > 1 => masses_in_turns(model, parts, turn)?,
        None => (parts.iter())
            .flat_map(|(share, part)| part.masses.iter().map(move |mass| share * mass))
            .collect(),
    };
    let mut flows = vec![0.0; model.support.len()];
    for (node, pairs) in model.pairs().iter().enumerate() {
        // Where no part spends any time, they count by their shares.
        let mass = |part: usize| masses[part * nodes + node].max(1e-200 * parts[part].0);
        let total: f64 = (0..parts.len()).map(mass).sum();
        for (position, (_, part)) in parts.iter().enumerate() {
            for pair in pairs.clone() {
                flows[pair] += mass(position) / total * part.policy.probabilities()[pair];
            }
        }
    }
    Policy::new(model.pairs(), flows).map_err(numerical)
}

/// The long-run share of time, by part and then by node, when each part hands over to the next
/// with probability `1 / (1 + turn * share)` before each step.
fn masses_in_turns(
    model: &Completed<'_>,
    parts: &[(f64, &Candidate)],
    turn: f64,
) -> Result<Vec<f64>, LearnError> {
    let mut systems = Vec::new();
    for (share, part) in parts {
        let mut flows = Flows::default();
        write_flows(model, &part.policy, (turn * share).recip(), &mut flows);
        systems.push(Laplacian::new(flows).map_err(numerical)?);
    }
    // A turn's visits are spread as its end is, and the next turn starts from there.
    let mut start = parts[parts.len() - 1].1.masses.clone();
    let mut masses = vec![0.0; parts.len() * start.len()];
    for _ in 0..ROUNDS {
        for (system, visits) in systems.iter().zip(masses.chunks_mut(start.len())) {
            system.solve_transposed(&start, visits).map_err(numerical)?;
            let total: f64 = visits.iter().sum();
            start.iter_mut().zip(&*visits).for_each(|(mass, visits)| *mass = visits / total);
        }
    }
    Ok(masses)
}
