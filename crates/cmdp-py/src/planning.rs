//! `solve`, `frontier` and `inspect`. Each answers with the command's JSON, and with arrays.

use std::path::PathBuf;

use cmdp_core::{Criterion, FiniteModel, Goal, Sense};
use cmdp_lab::{
    answer::{Curve, Inspection, default_features, json},
    read_file,
};
use cmdp_plan::{PlanError, Verdict};
use numpy::IntoPyArray;
use pyo3::prelude::*;
use serde_json::Value;

use crate::{
    error::Result,
    model::{Array, Model},
    policy::Policy,
    worker,
};

/// The fields of `cmdp._goal.Criterion`.
#[derive(FromPyObject)]
pub(crate) struct Choice {
    average: bool,
    per: Option<String>,
    total: bool,
    discount: Option<f64>,
    horizon: Option<usize>,
}

impl Choice {
    /// `None` leaves it to the model.
    pub(crate) fn given(&self) -> Option<Criterion> {
        cmdp_lab::chosen_criterion(
            self.average,
            self.per.as_deref(),
            self.total,
            self.discount,
            self.horizon,
        )
    }

    /// The model with every signal that is named, and its criterion.
    fn prepare(&self, model: &Model, named: Vec<&str>) -> Result<(Model, Criterion)> {
        let model = model.emitting(&Vec::from_iter(named.into_iter().chain(self.per.as_deref())));
        let finite = model.finite()?;
        let given = self.given().unwrap_or_else(|| finite.default_criterion());
        let criterion = cmdp_plan::Solver::new().criterion(given).criterion_for(finite)?;
        Ok((model, criterion))
    }
}

/// The optimum, or else the answer that says why there is none.
fn optimum<T>(
    verdict: std::result::Result<Verdict<T>, PlanError>,
) -> Result<std::result::Result<T, Value>> {
    let (mut answer, message) = match verdict {
        Ok(Verdict::Optimal(optimum)) => return Ok(Ok(optimum)),
        Ok(Verdict::Infeasible(why)) => (json::infeasible(&why), why.to_string()),
        Err(PlanError::Unbounded(why)) => (json::unbounded(&why), why.to_string()),
        Err(error) => return Err(error.into()),
    };
    answer["message"] = message.into();
    Ok(Err(answer))
}

fn finish(answer: Value, model: &FiniteModel, criterion: &Criterion, hints: Vec<String>) -> String {
    let mut answer = json::under(criterion, answer);
    answer["signal_names"] = model.signals().iter().map(|it| it.name.as_str()).collect();
    answer["criterion_text"] = criterion.to_string().into();
    answer["hints"] = hints.into();
    answer.to_string()
}

/// The arrays are the averages, the occupancy, and with `values` each pair's value and gap.
#[pyfunction]
pub(crate) fn solve<'py>(
    py: Python<'py>,
    model: Model,
    goal: &str,
    criterion: Choice,
    values: bool,
) -> Result<(String, Option<Policy>, Vec<Array<'py, f64>>)> {
    let goal: Goal = serde_json::from_str(goal)?;
    let (answer, policy, arrays) = worker::run(py, move |cancel| {
        let (emitting, criterion) = criterion.prepare(&model, goal.signals().collect())?;
        let finite = emitting.finite()?;
        let mut solver = cancel.solver().criterion(criterion.clone()).values(values);
        let verdict = solver.solve(finite, &goal);
        let hints = cmdp_plan::hints(finite, &goal, &criterion, verdict.as_ref().ok());
        let (answer, policy, arrays) = match optimum(verdict)? {
            Err(refusal) => (refusal, None, Vec::new()),
            Ok(best) => {
                let answer = json::optimal(finite, &goal, &best, true);
                let mut arrays = vec![best.averages, best.occupancy];
                arrays.extend(best.values.into_iter().flat_map(|it| [it.values, it.gaps]));
                (answer, Some(Policy::of(model, (best.policy, best.by_step))), arrays)
            }
        };
        Ok((finish(answer, finite, &criterion, hints), policy, arrays))
    })?;
    Ok((answer, policy, arrays.into_iter().map(|array| array.into_pyarray(py)).collect()))
}

/// The corners' policies, each of which is built when it is asked for.
#[pyclass(frozen, module = "cmdp._native")]
pub(crate) struct Corners(Model, cmdp_plan::Frontier);

#[pymethods]
impl Corners {
    /// The policies of `count` corners, from `first` on.
    fn policies(&self, py: Python<'_>, first: usize, count: usize) -> Vec<Policy> {
        let Self(model, frontier) = self;
        let policy = |(corner, tables)| {
            let by_step: Option<&_> = frontier.step_policies().get::<usize>(corner);
            Policy::of(model.clone(), (tables, by_step.cloned()))
        };
        py.detach(|| frontier.policies().enumerate().skip(first).take(count).map(policy).collect())
    }
}

#[pyfunction]
pub(crate) fn frontier(
    py: Python<'_>,
    model: Model,
    goal: &str,
    criterion: Choice,
    against: String,
    prefers_higher: Option<bool>,
    between: (f64, f64),
) -> Result<(String, Option<Corners>)> {
    let goal: Goal = serde_json::from_str(goal)?;
    let sense = prefers_higher.map(|higher| if higher { Sense::Maximize } else { Sense::Minimize });
    worker::run(py, move |cancel| {
        let named = goal.signals().chain([against.as_str()]).collect();
        let (emitting, criterion) = &criterion.prepare(&model, named)?;
        let finite = emitting.finite()?;
        let mut solver = cancel.solver().criterion(criterion.clone());
        let verdict = solver.frontier(finite, &goal, &against, sense, between.0..=between.1);
        let (answer, corners) = match optimum(verdict)? {
            Err(refusal) => (refusal, None),
            Ok(frontier) => {
                let curve = Curve { model: finite, goal: &goal, criterion, frontier: &frontier };
                let mut answer = curve.json();
                answer["title"] = curve.title().into();
                answer["names"] = curve.names().to_vec().into();
                answer["svg"] = curve.figure(model.0.name()).svg().into();
                (answer, Some(Corners(model, frontier)))
            }
        };
        let hints = cmdp_plan::hints(finite, &goal, criterion, None);
        Ok((finish(answer, finite, criterion, hints), corners))
    })
}

/// `source` is the model before its transitions were listed, which may have features of its own.
#[pyfunction]
pub(crate) fn inspect(
    py: Python<'_>,
    source: Model,
    model: Model,
    goal: Option<&str>,
    criterion: Choice,
    policy: Option<PyRef<'_, Policy>>,
    features: Option<PathBuf>,
) -> Result<(String, String)> {
    let goal: Option<Goal> = goal.map(serde_json::from_str).transpose()?;
    let mut given = policy.map(|policy| policy.tables_on(&model)).transpose()?;
    worker::run(py, move |cancel| {
        let named = goal.iter().flat_map(Goal::signals).collect();
        let (model, criterion) = criterion.prepare(&model, named)?;
        let model = model.finite()?;
        if let (Some((tables, by_step @ None)), &Criterion::Horizon { steps, .. }) =
            (&mut given, &criterion)
            && let [table] = tables.components()
        {
            *by_step = Some(cmdp_core::StepPolicy::repeating(table, steps)?);
        }
        let features = match features {
            Some(path) => {
                read_file(&path, |file, name| cmdp_formats::read_features(file, name, model))?
            }
            None => default_features(Some(source.0.system()), model)?,
        };
        let solver = cancel.solver().criterion(criterion.clone());
        let found = Inspection::new(model, goal.as_ref(), &features, given.as_ref(), solver)?;
        Ok((finish(found.json, model, &criterion, found.hints), found.text))
    })
}
