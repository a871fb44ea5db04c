//! Experiments in which Python's learners and simulators stand beside ours.

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    path::PathBuf,
    sync::Arc,
};

use cmdp_core::{Domain, Features, Goal, Parameter, rand::RngExt};
use cmdp_lab::{Algorithm, Experiment, Registry, Results, Setup, Shard, Standing, Task};
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::{
    episodes::for_each_episode,
    error::{Error, Result},
    guests::{ByNumber, Guard, GuestLearner, GuestSimulator},
    learner::signals,
    model::{Model, goal_json, variables_json},
    planning::Choice,
    space::Space,
    worker,
};

/// The fields of `cmdp._guests.Simulated`.
#[derive(FromPyObject)]
pub(crate) struct Simulated {
    name: String,
    simulator: Py<PyAny>,
    space: Py<Space>,
    action_count: usize,
    signals: Vec<(String, Option<(f64, f64)>)>,
    goal: String,
    is_total: bool,
    optimum: f64,
    prices: Vec<f64>,
}

impl Simulated {
    fn task(self, guard: &Guard) -> Result<Task> {
        let Self { name, simulator: object, space, action_count: actions, optimum, .. } = self;
        let (mut signals, mut goal) = (signals(self.signals), serde_json::from_str(&self.goal)?);
        if self.is_total {
            (signals, goal) = for_each_episode(&signals, &goal)?;
        }
        let (guard, prices) = (guard.clone(), &self.prices);
        if space.get().is_table {
            let table = space.get().table(actions)?;
            let (state, values) = (|index, _| index, (|_| &[]) as fn(&usize) -> &[f64]);
            let guest = GuestSimulator { object, space, signals, actions, guard, state, values };
            return Ok(Task::finite_simulator(name, guest, table, &goal, optimum, prices)?);
        }
        let (state, values) = (|_, values| values, Vec::as_slice);
        let guest = GuestSimulator { object, space, signals, actions, guard, state, values };
        Ok(Task::simulator_with_variables(name, guest, &goal, optimum, prices)?)
    }
}

fn listed_task(name: String, model: &Model, goal: &str, criterion: &Choice) -> Result<Task> {
    let (model, goal): (_, Goal) = ((*model.0).clone(), serde_json::from_str(goal)?);
    let goal = model.goal_to_learn(&goal, criterion.given().as_ref())?;
    Ok(Task::new(model.named(name), &goal)?)
}

/// A name, a summary, each parameter with its default, and what builds the learner.
type GuestAlgorithm = (String, String, Vec<(String, String)>, Py<PyAny>);

fn algorithm((name, summary, parameters, build): GuestAlgorithm, guard: &Guard) -> Algorithm {
    // The registry's texts are static. This leaks a few bytes for each experiment.
    let parameter = |(name, default): (String, String)| {
        Parameter::new(name.leak(), Domain::Text, default.leak(), "")
    };
    let parameters = Vec::from_iter(parameters.into_iter().map(parameter)).leak();
    let describe = |mut setup: Setup, states: Value| {
        let (problem, seed) = (setup.problem, setup.stream.random::<u32>());
        json!({
            "signals": problem.signals(),
            "goal": goal_json(problem.goal()),
            "steps": setup.steps,
            "settings": setup.settings,
            "seed": seed,
            "states": states,
        })
        .to_string()
    };
    let shared = Arc::new((build, guard.clone()));
    let copy = Arc::clone(&shared);
    Algorithm::new(name.leak(), summary.leak(), parameters)
        .on_finite(move |table, setup| {
            let actions = Vec::from_iter(table.pairs().iter().map(|pairs| pairs.len()));
            let setup = describe(setup, json!({ "actions": actions }));
            Ok(GuestLearner::new(&shared.0, setup, ByNumber, &shared.1))
        })
        .on_continuous(move |features, setup| {
            let setup =
                describe(setup, json!({ "variables": variables_json(features.variables()) }));
            Ok(GuestLearner::new(&copy.0, setup, features, &copy.1))
        })
}

/// The fields of `cmdp._experiment.Request`.
#[derive(FromPyObject)]
pub(crate) struct Request {
    file: Option<PathBuf>,
    text: String,
    out: PathBuf,
    shard: String,
    jobs: usize,
    algorithms: Vec<GuestAlgorithm>,
    listed: Vec<(String, Model, String, Choice)>,
    simulated: Vec<Simulated>,
}

impl Request {
    fn run(self, guard: &Guard) -> Result<String> {
        let shard: Shard = self.shard.parse().map_err(Error::value)?;
        let mut registry = Registry::default();
        for guest in self.algorithms {
            registry = registry.with_algorithm(algorithm(guest, guard));
        }
        for (name, model, goal, criterion) in self.listed {
            registry = registry.with_task(listed_task(name, &model, &goal, &criterion)?);
        }
        for simulated in self.simulated {
            registry = registry.with_task(simulated.task(guard)?);
        }
        let experiment = match &self.file {
            Some(file) => Experiment::open(file, &registry),
            None => Experiment::parse(&self.text, &registry),
        }?;
        let results = experiment.run_shard(&self.out, shard, &|_| guard.check())?;
        results.write_report(&self.out)?;
        Ok(summary(&results, experiment.notes()).to_string())
    }
}

fn summary(results: &Results, notes: &[String]) -> Value {
    let mut ranking = Vec::new();
    for comparison in results.comparisons() {
        for (Standing { runs, loss, behind_best }, rank) in
            comparison.ranking().into_iter().zip(1..)
        {
            ranking.push(json!({
                "model": comparison.task.name,
                "steps": runs.steps,
                "rank": rank,
                "algorithm": runs.label,
                "seeds": loss.n,
                "loss": loss.mean,
                "half_width": loss.half_width,
                "behind_best": behind_best.map(|behind| behind.mean),
            }));
        }
    }
    json!({ "ranking": ranking, "notes": notes, "unfinished": results.describe_unfinished() })
}

/// Runs what the folder lacks, writes the report, and returns the ranking as JSON.
#[pyfunction]
pub(crate) fn run_experiment(py: Python<'_>, request: Request) -> Result<String> {
    worker::run(py, move |cancel| {
        let guard = Guard::new(cancel);
        let threads = rayon::ThreadPoolBuilder::new().num_threads(request.jobs);
        let threads = threads.stack_size(worker::STACK).build()?;
        // Attaching once gives the thread a Python state that lasts from one call to the next.
        let work = || Python::attach(|py| py.detach(|| request.run(&guard)));
        let outcome = catch_unwind(AssertUnwindSafe(|| threads.install(work)));
        match guard.take() {
            Some(exception) => Err(exception.into()),
            None => outcome.unwrap_or_else(|panic| resume_unwind(panic)),
        }
    })
}
