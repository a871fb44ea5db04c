//! Runs an algorithm on a task.

use std::{
    collections::BTreeSet,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
};

use cmdp_core::{LearnError, Mixture, Parameter, Policy, SettingError, Settings, Streams};
use rayon::prelude::*;

use super::runs::{Run, Runs};
use crate::{
    algorithm::{Algorithm, BLOCK, Rollout, Setup},
    error::LabError,
    metrics::Checkpoint,
    task::{LaterPhase, Task},
};

/// The most runs in one experiment, or seeds in one call.
pub const MOST_RUNS: u64 = 200_000;

/// Steps between reports of progress.
const STRETCH: u64 = 4096;

/// Where the model changes, checkpoints also divide each phase into this many equal parts.
pub(crate) const PARTS_OF_A_PHASE: u64 = 20;

/// An algorithm, its settings and a number of steps on one task: all of a run but the seed.
#[derive(Clone)]
pub struct Trial<'a> {
    task: &'a Task,
    algorithm: &'a Algorithm,
    settings: Settings,
    parameters: Settings,
    steps: u64,
    /// How many seeds, from the first, have their last policy evaluated.
    evaluated: u64,
}

/// What a run keeps of its last policy.
#[derive(Clone, Copy)]
pub(crate) struct Keep {
    pub(crate) policy: bool,
    pub(crate) grid_policy: bool,
    pub(crate) averages: bool,
}

impl<'a> Trial<'a> {
    /// Checks that the algorithm applies to the task and accepts the settings.
    ///
    /// With `preset=theory`, the constants that the theory needs come from the task's planner.
    pub fn new(
        task: &'a Task,
        algorithm: &'a Algorithm,
        settings: &Settings,
        steps: u64,
    ) -> Result<Self, LabError> {
        if steps == 0 {
            return Err(LabError::invalid("a run needs at least one step"));
        }
        task.check_length(steps)?;
        settings.check(algorithm.parameters())?;
        let (mut settings, mut lacking) = (settings.clone(), Vec::new());
        let is_theory = settings.get("preset") == Some("theory");
        for &Parameter { name, .. } in algorithm.parameters().iter().filter(|_| is_theory) {
            match settings.get(name).is_none().then(|| task.theory_constant(name)).flatten() {
                Some(Ok(value)) => settings = settings.with(name, value),
                Some(Err(reason)) => lacking.push((name, reason.clone())),
                None => {}
            }
        }
        let mut trial =
            Self { task, algorithm, parameters: Settings::new(), settings, steps, evaluated: 0 };
        // A constant that does not exist matters only if the learner turns out to ask for it.
        let explain = |error: LearnError| {
            let asked =
                |(name, _): &(&'static str, String)| error == SettingError::Missing(name).into();
            let theory = |(name, reason)| LabError::Theory { name, reason };
            lacking.into_iter().find(asked).map_or_else(|| error.into(), theory)
        };
        let resolved = guarded(|| {
            let mut rollout = trial.start(0).map_err(explain)?;
            let parameters = rollout.parameters();
            trial.check_moves(&mut *rollout)?;
            Ok(parameters)
        })?;
        trial.parameters =
            resolved.iter().fold(trial.settings.clone(), |all, (key, value)| all.with(key, value));
        Ok(trial)
    }

    /// Tries every move of a bound on a learner that will not run, so that none is refused midway.
    fn check_moves(&self, rollout: &mut dyn Rollout) -> Result<(), LabError> {
        for LaterPhase { start, moved, .. } in self.task.later_phases() {
            for constraint in moved {
                rollout.set_bound(constraint).map_err(|error| match error {
                    LearnError::FixedBounds => LabError::Learn(LearnError::Unsupported {
                        algorithm: self.algorithm.name(),
                        need: "bounds that stay fixed, as it cannot change one while it runs"
                            .into(),
                    }),
                    LearnError::FixedRatio(_) => LabError::Learn(LearnError::Unsupported {
                        algorithm: self.algorithm.name(),
                        need:
                            "bounds on ratios that stay fixed; `pacer` can change one while it runs"
                                .into(),
                    }),
                    error => LabError::Change { step: *start, cause: Box::new(error.into()) },
                })?;
            }
        }
        Ok(())
    }

    /// Also evaluates exactly the last policy of the first `count` seeds, where the task has a
    /// reference model. The result is each run's [`policy_averages`](Run::policy_averages).
    #[must_use]
    pub fn evaluating(self, count: u64) -> Self {
        Self { evaluated: count, ..self }
    }

    /// Makes again a trial that has been checked, from its [`settings`](Self::settings) and parameters.
    pub(crate) fn checked(
        task: &'a Task,
        algorithm: &'a Algorithm,
        (settings, parameters): (Settings, Settings),
        steps: u64,
    ) -> Self {
        Self { task, algorithm, settings, parameters, steps, evaluated: 0 }
    }

    /// What was set, with the constants that the theory's preset took from the task.
    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Every parameter's value, defaults included.
    pub fn parameters(&self) -> &Settings {
        &self.parameters
    }

    /// Runs these seeds in parallel, on the current rayon pool.
    pub fn run(&self, seeds: Range<u64>) -> Result<Runs, LabError> {
        self.run_with_progress(seeds, &|_| {})
    }

    /// The same, and tells `progress` of each stretch of steps that is done.
    pub fn run_with_progress(
        &self,
        seeds: Range<u64>,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<Runs, LabError> {
        let count = seeds.end.saturating_sub(seeds.start);
        if !(1..=MOST_RUNS).contains(&count) {
            return Err(LabError::invalid(format!("{count} seeds are not from 1 to {MOST_RUNS}")));
        }
        let indices = (0..count as usize).into_par_iter().with_max_len(1);
        let run = |index| {
            let keep = Keep {
                policy: index == 0,
                grid_policy: index == 0,
                averages: (index as u64) < self.evaluated,
            };
            self.run_seed(seeds.start + index as u64, keep, progress)
        };
        let runs = in_order(indices.map(run))?;
        let (algorithm, parameters) = (self.algorithm.name().to_owned(), self.parameters.clone());
        Ok(Runs { label: algorithm.clone(), algorithm, parameters, steps: self.steps, runs })
    }

    pub(crate) fn run_seed(
        &self,
        seed: u64,
        keep: Keep,
        progress: &dyn Fn(u64),
    ) -> Result<Run, LabError> {
        let mut step = 0;
        let run = guarded(|| {
            let mut rollout = self.start(seed)?;
            let checkpoints = self.advance(&mut *rollout, self.steps, &mut step, progress)?;
            let mut notes = rollout.notes();
            let mut noting = |what, error| {
                notes.push(format!("the learned policy could not be {what}: {error}"))
            };
            let policy = (keep.policy || keep.averages).then(|| self.learned_policy(&*rollout));
            let policy =
                policy.flatten().and_then(|read| read.map_err(|why| noting("read", why)).ok());
            let policy_averages = (policy.as_ref().filter(|_| keep.averages)).and_then(|policy| {
                self.task.evaluate(policy).map_err(|why| noting("evaluated", why)).ok()
            });
            let (status, policy) = (rollout.status(), policy.filter(|_| keep.policy));
            let grid_policy = keep.grid_policy.then(|| rollout.grid_policy()).flatten();
            Ok(Run { seed, checkpoints, notes, status, policy, grid_policy, policy_averages })
        });
        run.map_err(|cause| LabError::Run { seed, step, cause: Box::new(cause) })
    }

    /// The checkpoints of a seed's run as far as step `last`.
    pub(crate) fn beginning(&self, seed: u64, last: u64) -> Result<Vec<Checkpoint>, LabError> {
        guarded(|| self.advance(&mut *self.start(seed)?, last, &mut 0, &|_| {}))
    }

    fn start(&self, seed: u64) -> Result<Box<dyn Rollout + 'a>, LearnError> {
        let Streams { environment, learner: stream } = Streams::new(seed);
        let (problem, period) = (self.task.problem(), self.task.period());
        let setup = Setup { problem, steps: self.steps, settings: &self.settings, period, stream };
        self.algorithm.start(self.task, setup, environment)
    }

    fn advance(
        &self,
        rollout: &mut dyn Rollout,
        last: u64,
        step: &mut u64,
        progress: &dyn Fn(u64),
    ) -> Result<Vec<Checkpoint>, LabError> {
        let width = self.task.problem().signals().len();
        let (mut block, mut sums) = (vec![0.0; BLOCK * width], vec![0.0; BLOCK * width]);
        let (mut gaps, mut reported, mut checkpoints) = (0.0, 0, Vec::new());
        let (mut phase, mut later) = (self.task, self.task.later_phases().iter().peekable());
        // The sums and the gaps start afresh in each phase, and this holds those before it.
        let mut earlier: Option<Checkpoint> = None;
        for stop in self.checkpoint_steps().into_iter().take_while(|stop| *stop <= last) {
            while *step < stop {
                let count = (stop - *step).min(BLOCK as u64);
                let signals = &mut block[..count as usize * width];
                gaps += rollout.advance(signals, width)?;
                sums.iter_mut().zip(signals).for_each(|(sum, value)| *sum += *value);
                *step += count;
                if *step - reported >= STRETCH || *step == self.steps {
                    progress(*step - std::mem::replace(&mut reported, *step));
                }
            }
            let totals = (0..width).map(|signal| sums[signal..].iter().step_by(width).sum());
            let start = earlier.as_ref().map_or(0, |earlier| earlier.step);
            let end = later.peek().map_or(self.steps, |next| next.start);
            let low_noise = phase.has_low_noise_regret(end - start).then_some(gaps);
            let own = phase.measure(stop - start, totals.collect(), low_noise, rollout.prices())?;
            checkpoints.push(earlier.iter().fold(own, Checkpoint::after));
            if let Some(LaterPhase { task, moved, .. }) = later.next_if(|next| next.start == stop) {
                rollout.next_phase()?;
                moved.iter().try_for_each(|constraint| rollout.set_bound(constraint))?;
                (phase, earlier, gaps) = (task, checkpoints.last().cloned(), 0.0);
                sums.fill(0.0);
            }
        }
        Ok(checkpoints)
    }

    /// Round numbers that are evenly spaced on a log axis, each change, and the last step.
    fn checkpoint_steps(&self) -> BTreeSet<u64> {
        const DECADE: [u64; 10] = [10, 13, 16, 20, 25, 32, 40, 50, 63, 80];
        let round = (0..18).flat_map(|power| DECADE.map(|step| step * 10_u64.pow(power)));
        let mut stops: BTreeSet<_> = round.take_while(|step| *step < self.steps).collect();
        let changes = self.task.later_phases();
        let parts = if changes.is_empty() { 1 } else { PARTS_OF_A_PHASE.into() };
        let mut start = 0;
        for end in changes.iter().map(|phase| phase.start).chain([self.steps]) {
            let length = u128::from(end - start);
            stops.extend((1..=parts).map(|part| start + (length * part).div_ceil(parts) as u64));
            start = end;
        }
        stops
    }

    fn learned_policy(&self, rollout: &dyn Rollout) -> Option<Result<Mixture, LabError>> {
        let pairs = self.task.reference_model()?.pairs();
        // The reference may end with states of its own, which have one action each.
        let whole = |mut probabilities: Vec<f64>| {
            if probabilities.len() == pairs.offsets()[self.task.shared_states()] {
                probabilities.resize(pairs.pair_count(), 1.0);
            }
            Policy::new(pairs, probabilities)
        };
        let read = || match rollout.mixture() {
            Some(mixture) => Ok(mixture.converted(|table| whole(table.probabilities().to_vec()))?),
            None => {
                let states = (0..).map_while(|state| rollout.action_probabilities(state));
                Ok(whole(states.collect::<Result<Vec<_>, _>>()?.concat())?.into())
            }
        };
        Some(read())
    }
}

/// Somebody's own learner may panic, and that must not take the other runs with it.
fn guarded<T>(work: impl FnOnce() -> Result<T, LabError>) -> Result<T, LabError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str);
        let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(LabError::Panic(message.to_owned()))
    })
}

/// Collects so that the error reported is the first in order, whichever thread met it.
pub(crate) fn in_order<T: Send>(
    results: impl IndexedParallelIterator<Item = Result<T, LabError>>,
) -> Result<Vec<T>, LabError> {
    results.collect::<Vec<_>>().into_iter().collect()
}
