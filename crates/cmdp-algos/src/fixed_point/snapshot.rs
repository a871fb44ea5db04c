//! Saving and restoring `fixed-point`.

use cmdp_core::{Features, Problem};

use super::{FixedPoint, Memory, NAME, PARAMETERS, Parameters, WorkingMemory, parameters::key};
use crate::{
    RestoreError, Saved,
    experience::Experience,
    intercept::Intercept,
    keys::Reader,
    observer::Observer,
    saved::{
        check::{self, FINITE, MOST_STEPS, NON_NEGATIVE, Within},
        format_2, restorable,
    },
    softmax_policy::SoftmaxPolicy,
};

restorable!(FixedPoint<F>, Memory);

impl<F: Features> FixedPoint<F> {
    /// Everything needed to [`restore`](Self::restore) this learner.
    pub fn save(&self) -> Saved<Memory> {
        let memory = &self.memory;
        let snapshot = Memory {
            settings: memory.parameters.resolved.clone(),
            experience: memory.experience.snapshot(),
            theta: memory.policy.theta().to_vec(),
            multipliers: memory.multipliers.clone(),
            is_feasible: memory.is_feasible,
            bounds_moved: memory.bounds_moved,
            earliest_solve: memory.earliest_solve,
            squared_bonuses: memory.squared_bonuses.clone(),
            until_doubled: memory.until_doubled,
            explore_at: (memory.explore_at <= MOST_STEPS).then_some(memory.explore_at),
            stream: format_2::Stream::of(&memory.stream),
        };
        Saved::new(NAME, self.observer.features.inner(), &self.problem, snapshot)
    }

    /// Continues a saved learner, given the same features and problem.
    pub fn restore(
        features: F,
        problem: &Problem,
        saved: Saved<Memory>,
    ) -> Result<Self, RestoreError> {
        let (problem, saved) = saved.open(NAME, &features, problem)?;
        // Format 1 had a fixed radius.
        let settings = key::normalize.fill(saved.settings, false);
        let read = Reader::stored(&settings, PARAMETERS, &[key::beta.row, key::weight_bound.row])
            .blame("settings")?;
        let parameters = Parameters::new(&features, &problem, 1, read).blame("settings")?;
        check::settings(&settings, &parameters.resolved)?;
        let features = Intercept::new(features, parameters.constant)?;

        let experience =
            Experience::restore(saved.experience, &features, &problem).within("experience")?;
        let pairs = experience.table(&features).map_or(0, |table| table.rows().len());
        let count = parameters.bounds.len();
        let memory = WorkingMemory {
            experience,
            policy: SoftmaxPolicy::restore(saved.theta, &features)?,
            multipliers: check::finite("multipliers", saved.multipliers, count)?,
            is_feasible: saved.is_feasible,
            bounds_moved: saved.bounds_moved,
            earliest_solve: saved.earliest_solve,
            squared_bonuses: check::values(
                "squared_bonuses",
                saved.squared_bonuses,
                pairs,
                NON_NEGATIVE,
            )?,
            until_doubled: check::value("until_doubled", saved.until_doubled, FINITE)?,
            explore_at: saved.explore_at.unwrap_or(u64::MAX),
            stream: saved.stream.restore(),
            parameters,
        };
        Ok(Self { observer: Observer::new(features), problem, memory })
    }
}
