//! The policy that a learner hands out, from its own model.

use cmdp_core::{LearnError, Mixing, Mixture, Policy};

use super::{
    completed::Completed,
    empirical::{Empirical, Outcomes},
    numerical,
    question::quantile,
    recovery::{LabelVotes, Recovery},
    response::Oracle,
    search::{Found, search},
    terms::{Ratio, Term},
};
use crate::estimate::Model;

/// A learner promises to come within a tenth of each bound, which needs less than a fit's 0.95.
const CONFIDENCE: f64 = 0.9;
/// While no table keeps the bounds, the margins are cut to these shares of themselves.
const CAUTIONS: [f64; 3] = [0.5, 0.25, 0.125];

/// What to deploy. Its states are the model's nodes.
#[derive(Clone, Debug)]
pub(crate) struct SafePolicy {
    /// `stationary`, unless tables that take turns do better.
    pub(crate) mixture: Mixture,
    /// One table that keeps the bounds by itself.
    pub(crate) stationary: Policy,
    /// What to do in a state that is not in the model.
    pub(crate) unseen: LabelVotes,
    /// The estimate of its objective, if its limits keep the bounds.
    pub(crate) objective: Option<f64>,
}

/// The best policy whose term `1 + j` the data show to average at least `bounds[j]`, or else the
/// one that comes closest. It is an error if the model has no nodes, or is no Markov model.
pub(crate) fn safe_policy(model: &Model, bounds: &[f64]) -> Result<SafePolicy, LearnError> {
    if model.node_count() == 0 {
        return Err(LearnError::Numerical("the model has no states".to_owned()));
    }
    let data = Empirical::new(Outcomes::of_model(model), None, Default::default());
    let model = Completed::new(&data);
    let term = |(signal, &level): (usize, &f64)| {
        Term::new(&model, Ratio { signal, per: data.step_column() }, 1.0, level)
    };
    let terms = std::iter::once(&0.0).chain(bounds).enumerate().map(term).collect();
    let z = quantile(CONFIDENCE, bounds.len());
    let mut oracle = Oracle::new(&model, terms, z);
    let mut found = search(&mut oracle)?;
    for caution in CAUTIONS {
        if !found.table.keeps_bounds() {
            oracle.set_quantile(caution * z);
            found = search(&mut oracle)?;
        }
    }
    let Found { table, turns, .. } = found;
    let recovery = Recovery::new(&model, &table.candidate.masses);
    let stationary = recovery.where_unknown(&table.candidate.policy)?;
    let mixture = match turns {
        None => stationary.clone().into(),
        Some(turns) => {
            let part = |(position, share): (usize, f64)| {
                Ok((share, recovery.where_unknown(&oracle.candidates[position].policy)?))
            };
            let parts = turns.into_iter().map(part).collect::<Result<_, LearnError>>()?;
            Mixture::new(Mixing::Turns, parts).map_err(numerical)?
        }
    };
    let objective = table.keeps_bounds().then_some(table.candidate.readings[0].estimate);
    Ok(SafePolicy { mixture, stationary, unseen: recovery.votes, objective })
}
