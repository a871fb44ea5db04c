//! Fits many logs of one system, and judges each policy on the system itself.

use cmdp_algos::offline::{FitError, Fitter};
use cmdp_core::Relation;

use super::systems::Row;

/// Counts over the logs.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Score {
    /// The logs that gave a policy.
    pub(crate) policies: usize,
    /// The policies that kept every bound.
    pub(crate) kept: usize,
    /// The least number of intervals of any one signal that covered the truth.
    pub(crate) covered: usize,
    /// The mean share of the way from the logged policy to the optimum. No policy counts as 0.
    pub(crate) gain: f64,
}

pub(crate) fn score(
    row: &Row,
    steps: usize,
    seeds: std::ops::Range<u64>,
    fitter: &Fitter<'_>,
) -> Result<Score, FitError> {
    let (logged, mut score) = (row.system.values(None), Score::default());
    let mut covered = vec![0; logged.len()];
    for seed in seeds.clone() {
        let report = fitter.fit(&row.system.log(steps, seed), &row.goal)?;
        let Some(policy) = &report.policy else { continue };
        let truth = row.system.values(Some(policy));
        let position = |name: &str| report.averages.get_index_of(name).expect("it is a signal");
        let keeps = |bound: &cmdp_core::Constraint| {
            (truth[position(&bound.signal)] <= bound.bound) == (bound.relation == Relation::AtMost)
        };
        score.policies += 1;
        score.kept += usize::from(row.goal.constraints.iter().all(keeps));
        for ((count, [low, high]), value) in
            covered.iter_mut().zip(report.intervals.values()).zip(&truth)
        {
            *count += usize::from((low..=high).contains(&value));
        }
        let at = position(&row.goal.objective);
        score.gain += (truth[at] - logged[at])
            / (row.optimum - logged[at])
            / (seeds.end - seeds.start) as f64;
    }
    Ok(Score { covered: covered.into_iter().min().unwrap_or(0), ..score })
}
