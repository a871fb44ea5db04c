//! Which simulations the figures need, and their results.

use anyhow::Result;
use cmdp_core::Settings;
use cmdp_lab::{
    Metric, Registry, Runs, Task, Trial,
    statistics::{Estimate, growth_exponent},
};
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

pub(super) const SEEDS: u64 = 10;
pub(super) const MODELS: [&str; 2] = ["queue", "linear"];
pub(super) const EPSILONS: [f64; 2] = [0.02, 0.04];
/// The run over which the block length is varied.
pub(super) const TRADE_OFF_STEPS: u64 = 200_000;
const BLOCK_LENGTHS: [u64; 10] = [2, 5, 15, 50, 150, 500, 1500, 5000, 15_000, 50_000];

/// The task with a continuous state, and its runs, which are fewer because a step costs far more.
pub(super) const CONTROL_TASK: &str = "thermostat";
pub(super) const CONTROL_SEEDS: u64 = 3;
const CONTROL_STEPS: u64 = 30_000;

pub(super) struct Learner {
    /// Its label in the figures and the claims.
    pub(super) name: &'static str,
    algorithm: &'static str,
    /// The kind of `lsvi`'s plan.
    plan: Option<&'static str>,
    /// The power of T in its bound. Ours have no theorem.
    pub(super) theory: Option<f64>,
    horizons: &'static [u64],
    /// Its rough cost for a step, so that the progress bar moves evenly.
    cost: u64,
}

const UP_TO_1E6: &[u64] = &[10_000, 30_000, 100_000, 300_000, 1_000_000];

/// The talk's three, and then our two.
pub(super) const LEARNERS: [Learner; 5] = [
    Learner {
        name: "lsvi, block plan",
        plan: Some("block"),
        ..Learner::new("lsvi", Some(0.75), 6)
    },
    Learner::new("fixed-point", Some(0.5), 4),
    Learner {
        horizons: &[100_000, 300_000, 1_000_000, 3_000_000, 10_000_000, 100_000_000],
        ..Learner::new("exp2", Some(0.5), 1)
    },
    Learner {
        name: "lsvi, our receding plan",
        plan: Some("receding"),
        ..Learner::new("lsvi", None, 6)
    },
    Learner { name: "our pacer", ..Learner::new("pacer", None, 2) },
];

/// The learners of the talk.
pub(super) fn talk() -> impl Iterator<Item = &'static Learner> {
    LEARNERS.iter().filter(|learner| learner.theory.is_some())
}

impl Learner {
    const fn new(algorithm: &'static str, theory: Option<f64>, cost: u64) -> Self {
        Self { name: algorithm, algorithm, plan: None, theory, horizons: UP_TO_1E6, cost }
    }

    fn settings(&self) -> Settings {
        self.plan.into_iter().fold(Settings::new(), |settings, plan| settings.with("plan", plan))
    }

    pub(super) fn longest(&self) -> u64 {
        self.horizons[self.horizons.len() - 1]
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Variant {
    Defaults,
    Epsilon(f64),
    BlockLength(u64),
}

#[derive(Clone, Copy)]
struct Job {
    model: &'static str,
    learner: &'static Learner,
    steps: u64,
    variant: Variant,
}

fn jobs() -> Vec<Job> {
    let mut jobs = Vec::new();
    for (model, learner) in
        MODELS.into_iter().flat_map(|model| LEARNERS.iter().map(move |learner| (model, learner)))
    {
        jobs.extend(learner.horizons.iter().map(|&steps| Job {
            model,
            learner,
            steps,
            variant: Variant::Defaults,
        }));
    }
    let on_queue = |learner, steps, variant| Job { model: "queue", learner, steps, variant };
    for learner in talk() {
        jobs.extend(
            EPSILONS.map(|epsilon| on_queue(learner, learner.longest(), Variant::Epsilon(epsilon))),
        );
    }
    jobs.extend(
        BLOCK_LENGTHS
            .map(|length| on_queue(&LEARNERS[0], TRADE_OFF_STEPS, Variant::BlockLength(length))),
    );
    jobs
}

fn control(registry: &Registry) -> Result<Vec<(&'static str, Runs)>> {
    let task = Task::built_in(CONTROL_TASK, &Settings::new())?;
    let run = |learner: &Learner| {
        let algorithm = registry.algorithm(learner.algorithm)?;
        let trial = Trial::new(&task, algorithm, &learner.settings(), CONTROL_STEPS)?;
        Ok((learner.name, trial.run_with_progress(0..CONTROL_SEEDS, &|_| ())?))
    };
    LEARNERS.iter().chain([&Learner::new("uniform", None, 1)]).map(run).collect()
}

pub(super) struct Study {
    results: Vec<(Job, Runs)>,
    /// Each learner, and then the uniform policy, on the control task.
    pub(super) control: Vec<(&'static str, Runs)>,
}

impl Study {
    pub(super) fn run() -> Result<Self> {
        let tasks = MODELS
            .iter()
            .map(|model| Task::built_in(model, &Settings::new()))
            .collect::<Result<Vec<_>, _>>()?;
        let (registry, jobs) = (Registry::default(), jobs());
        let bar =
            ProgressBar::new(jobs.iter().map(|job| SEEDS * job.steps * job.learner.cost).sum())
                .with_style(ProgressStyle::with_template(
                    "simulating {wide_bar} {percent}%, {eta} left",
                )?);
        let run = |job: Job| -> Result<(Job, Runs)> {
            let settings = job.learner.settings();
            let settings = match job.variant {
                Variant::Defaults => settings,
                Variant::Epsilon(epsilon) => settings.with("epsilon", epsilon),
                Variant::BlockLength(length) => settings.with("horizon", length),
            };
            let task = &tasks[usize::from(job.model != MODELS[0])];
            let trial =
                Trial::new(task, registry.algorithm(job.learner.algorithm)?, &settings, job.steps)?;
            Ok((
                job,
                trial.run_with_progress(0..SEEDS, &|steps| bar.inc(steps * job.learner.cost))?,
            ))
        };
        let results = jobs.into_par_iter().with_max_len(1).map(run).collect::<Result<_>>();
        bar.finish_and_clear();
        Ok(Self { results: results?, control: control(&registry)? })
    }

    /// The runs with default parameters, by rising horizon.
    pub(super) fn by_horizon(&self, model: &str, learner: &Learner) -> Vec<&Runs> {
        let matches = |job: &Job| {
            job.model == model
                && job.learner.name == learner.name
                && job.variant == Variant::Defaults
        };
        self.results.iter().filter(|(job, _)| matches(job)).map(|(_, runs)| runs).collect()
    }

    /// The longest runs on `queue` by rising epsilon, from 0.
    pub(super) fn by_epsilon(&self, learner: &Learner) -> Vec<(f64, &Runs)> {
        let is_longest = |job: &Job| {
            job.model == "queue"
                && job.learner.name == learner.name
                && job.steps == learner.longest()
        };
        (self.results.iter().filter(|(job, _)| is_longest(job)))
            .filter_map(|(job, runs)| match job.variant {
                Variant::Defaults => Some((0.0, runs)),
                Variant::Epsilon(epsilon) => Some((epsilon, runs)),
                Variant::BlockLength(_) => None,
            })
            .collect()
    }

    /// The loss of the block plan on `queue`, by rising H.
    pub(super) fn loss_by_block_length(&self) -> Vec<(f64, Estimate)> {
        (self.results.iter())
            .filter_map(|(job, runs)| match job.variant {
                Variant::BlockLength(length) => Some((length as f64, loss(runs))),
                _ => None,
            })
            .collect()
    }

    /// The power of T that fits the final losses.
    pub(super) fn exponent(&self, model: &str, learner: &Learner) -> Option<Estimate> {
        let finals = |runs: &Runs| Some((runs.steps as f64, runs.finals(Metric::LowNoiseLoss)?));
        growth_exponent(
            &self.by_horizon(model, learner).into_iter().map(finals).collect::<Option<Vec<_>>>()?,
        )
    }
}

pub(super) fn loss(runs: &Runs) -> Estimate {
    runs.mean(Metric::LowNoiseLoss).expect("both models are finite")
}
