//! Saving and restoring `pacer`.
//!
//! Snapshots take each struct apart by name, so a new field does not compile until it is stored
//! or passed over.

mod method;
mod migrated;
mod running;

use std::sync::OnceLock;

use cmdp_core::{Features, Finding, Problem, Settings, Stream};

use super::{
    Memory, NAME, PARAMETERS, Pacer, actions::ActionCache, control::Control, key, method::Method,
    plan::Plan, progress::Progress, queues::VirtualQueues, schedule::Schedule, steering::Steering,
};
use crate::{
    RestoreError, Saved,
    intercept::Intercept,
    keys::Reader,
    observer::Observer,
    saved::{
        check::{self, Checked, STEPS, Within},
        format_2::{
            self,
            pacer::{SetAside, State},
        },
        restorable,
    },
};

restorable!(Pacer<F>, Memory);

/// What is restored alike whether or not a snapshot was migrated.
struct Common {
    settings: Settings,
    exploration: f64,
    successors: usize,
    stream: Stream,
    schedule: Schedule,
    queues: VirtualQueues,
    progress: Progress,
}

impl Common {
    fn restore(saved: &Memory, problem: &Problem) -> Checked<Self> {
        // The defaults are never used: every setting must have been stored.
        let mut reader = Reader::new(&saved.settings, PARAMETERS).blame("settings")?;
        let mut queues = VirtualQueues::new(problem, reader.get(key::margin));
        let exploration = reader.get(key::exploration);
        let mut schedule = Schedule::new(reader.get(key::effort));
        let successors = reader.get(key::successors);
        reader.get(key::estimate);
        let settings = reader.resolved();
        check::settings(&saved.settings, &settings)?;

        schedule.steps = check::value("steps", saved.steps, STEPS)?;
        schedule.plans = check::value("plans", saved.plans, STEPS)?;
        queues.steps = check::value("charged", saved.charged, 0..=saved.steps)?;
        let totals = check::finite("totals", saved.totals.clone(), queues.accounts.len())?;
        queues.accounts.iter_mut().zip(totals).for_each(|(account, total)| account.total = total);
        let mut progress = Progress::new(problem.terms().len());
        progress.set_aside = saved.set_aside.map(|what| match what {
            SetAside::Features => Finding::FeaturesSetAside,
            SetAside::Variables => Finding::VariablesSetAside,
        });
        let stream = saved.stream.restore();
        Ok(Self { settings, exploration, successors, stream, schedule, queues, progress })
    }

    fn complete(
        self,
        features: &impl Features,
        method: Method,
        plan: Plan,
        steering: Steering,
    ) -> Control {
        let Self { settings, exploration, stream, schedule, queues, progress, .. } = self;
        let states = features.table().map_or(0, |table| table.pairs().state_count());
        let cache = ActionCache::new(states, plan.averages.len());
        Control {
            settings,
            exploration,
            stream,
            schedule,
            queues,
            plan,
            steering,
            progress,
            method,
            cache,
        }
    }
}

impl<F: Features> Pacer<F> {
    /// Everything needed to [`restore`](Self::restore) this learner.
    pub fn save(&self) -> Saved<Memory> {
        let (control, features) = (&self.control, &self.observer.features);
        let snapshot = Memory {
            settings: control.settings.clone(),
            intercept: features.dimension() > features.inner().dimension(),
            stream: format_2::Stream::of(&control.stream),
            steps: control.schedule.steps,
            charged: control.queues.steps,
            plans: control.schedule.plans,
            totals: control.queues.accounts.iter().map(|account| account.total).collect(),
            set_aside: control.progress.set_aside.as_ref().map(|finding| match finding {
                Finding::VariablesSetAside => SetAside::Variables,
                _ => SetAside::Features,
            }),
            state: State::Running(running::snapshot(control, features).into()),
        };
        Saved::new(NAME, features.inner(), &self.given, snapshot)
    }

    /// Continues a saved learner, given the same features and problem.
    ///
    /// It goes on with counts, variables or features, whichever it was using. One that release
    /// 0.1.0 saved keeps what it has seen and spent, and plans afresh at its first `act`.
    pub fn restore(
        features: F,
        problem: &Problem,
        saved: Saved<Memory>,
    ) -> Result<Self, RestoreError> {
        let (given, saved) = saved.open(NAME, &features, problem)?;
        let problem = given.with_original_terms().blame("goal")?;
        let features = Intercept::new(features, saved.intercept)?;
        let common = Common::restore(&saved, &problem)?;
        let control = match saved.state {
            State::Running(state) => {
                running::restore(common, *state, &features, &problem).within("state.running")?
            }
            State::Migrated(state) => {
                migrated::restore(common, *state, &features, &problem).within("state.migrated")?
            }
        };
        Ok(Self {
            observer: Observer::new(features),
            given,
            problem,
            control,
            deployed: OnceLock::new(),
        })
    }
}
