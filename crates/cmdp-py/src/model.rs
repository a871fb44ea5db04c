//! Models: where they come from, and what Python reads of them.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use cmdp_core::{Constraint, Features, FiniteModel, Goal, Settings, Variable};
use cmdp_envs::{Benchmark, System};
use cmdp_lab::write_atomically;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::{
    arrays::Arrays,
    error::{Error, Result},
    frame, worker,
};

pub(crate) type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// A model, which threads and policies share.
#[pyclass(frozen, from_py_object, module = "cmdp._native")]
#[derive(Clone)]
pub(crate) struct Model(pub(crate) Arc<cmdp_lab::Model>);

/// The objective, with whether to maximise it, and then the bounds.
pub(crate) type GoalText = (Option<(String, bool)>, Vec<String>);

pub(crate) fn parse_goal((objective, bounds): GoalText) -> Result<(Option<Goal>, Vec<Constraint>)> {
    let objective = objective.map(|(term, maximize)| match maximize {
        true => Goal::maximize(term),
        false => Goal::minimize(term),
    });
    Ok((objective, bounds.iter().map(|bound| Ok(bound.parse()?)).collect::<Result<_>>()?))
}

/// A goal as the JSON that `cmdp._goal.Goal` reads, and that comes back from it.
pub(crate) fn goal_json(goal: &Goal) -> Value {
    let mut fields = json!(goal);
    fields["text"] = goal.to_string().into();
    fields["keys"] = goal.constraint_keys().into();
    fields["bounds"] = goal.constraints.iter().map(ToString::to_string).collect();
    fields
}

/// Checks a goal's syntax, where there is no model to check it against.
#[pyfunction]
pub(crate) fn read_goal(goal: GoalText) -> Result<String> {
    let (objective, bounds) = parse_goal(goal)?;
    let objective = objective.ok_or_else(|| Error::value("say what to maximize or minimize"))?;
    Ok(goal_json(&bounds.into_iter().fold(objective, Goal::subject_to)).to_string())
}

pub(crate) fn variables_json(variables: &[Variable]) -> Value {
    variables.iter().map(|it| json!([it.name, it.low, it.high, it.whole])).collect()
}

pub(crate) fn settings(given: Vec<(String, String)>) -> Settings {
    given.into_iter().fold(Settings::new(), |all, (key, value)| all.with(&key, value))
}

impl Model {
    fn new(model: cmdp_lab::Model) -> Self {
        Self(Arc::new(model))
    }

    fn of(name: &str, model: FiniteModel) -> Self {
        Self::new(cmdp_lab::Model::finite(name, model))
    }

    pub(crate) fn finite(&self) -> Result<&FiniteModel> {
        match self.0.system() {
            System::Finite(model) => Ok(model),
            _ => Err(Error::value("the model's transitions have not been listed")),
        }
    }

    /// The same model, in which every name that is a state variable is a signal too.
    pub(crate) fn emitting(&self, names: &[&str]) -> Self {
        let is_signal = |name| cmdp_core::Quantity::find(self.0.system().signals(), name).is_ok();
        match names.iter().copied().all(is_signal) {
            true => self.clone(),
            false => Self::new((*self.0).clone().emitting(names.iter().copied())),
        }
    }
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf, terminal: Vec<String>) -> Result<Self> {
        worker::run(py, move |_| Ok(Self::new(cmdp_lab::Model::read(&path, &terminal)?)))
    }

    #[staticmethod]
    fn builtin(py: Python<'_>, name: String, parameters: Vec<(String, String)>) -> Result<Self> {
        let parameters = settings(parameters);
        worker::run(py, move |_| Ok(Self::new(cmdp_lab::Model::built_in(&name, &parameters)?)))
    }

    #[staticmethod]
    fn from_columns(
        py: Python<'_>,
        columns: Vec<frame::Column<'_>>,
        terminal: Vec<String>,
    ) -> Result<Self> {
        let text = frame::to_csv(py, &columns)?;
        worker::run(py, move |_| {
            let model = cmdp_formats::read_model_with_terminal(&*text, "the frame", &terminal)?;
            Ok(Self::of("model", model))
        })
    }

    #[staticmethod]
    fn from_listing(py: Python<'_>, name: &str, listing: Arrays<'_>) -> Result<Self> {
        Ok(Self::of(name, listing.build(py)?))
    }

    /// The same model with every transition in a list, on a grid where the state is continuous.
    fn listed(&self, py: Python<'_>) -> Result<Self> {
        if self.finite().is_ok() {
            return Ok(self.clone());
        }
        let model = (*self.0).clone();
        model.check_explicit()?;
        let grid = if model.system().is_continuous() { ", on a grid" } else { "" };
        let name = model.name().to_owned() + grid;
        worker::run(py, move |_| Ok(Self::of(&name, model.into_explicit()?)))
    }

    /// A copy with other starts, if any are given, and with more terminal states.
    fn adjusted(
        &self,
        py: Python<'_>,
        starts: Vec<(usize, f64)>,
        terminal: Vec<usize>,
    ) -> Result<Self> {
        let source = self.clone();
        worker::run(py, move |_| {
            let mut model = source.finite()?.clone();
            if !starts.is_empty() {
                model.set_start_distribution(&starts)?;
            }
            model.set_terminal(&terminal)?;
            Ok(Self::of(source.0.name(), model))
        })
    }

    /// Completes a goal with the model's default, and checks it.
    fn goal(&self, py: Python<'_>, goal: GoalText) -> Result<String> {
        let ((objective, bounds), model) = (parse_goal(goal)?, Arc::clone(&self.0));
        let goal = match objective {
            Some(_) => model.goal(objective, &bounds)?,
            // A default bound can take a solve.
            None => worker::run(py, move |_| Ok(model.goal(None, &bounds)?))?,
        };
        Ok(goal_json(&goal).to_string())
    }

    /// What any model can tell at once, as JSON.
    fn describe(&self) -> String {
        let system = self.0.system();
        let mut fields = json!({
            "name": self.0.name(),
            "signals": system.signals(),
            "variables": variables_json(system.variables()),
            "has_default_goal": self.0.has_default_goal(),
            "is_continuous": system.is_continuous(),
        });
        if let System::Linear(linear) = system {
            let table = linear.features();
            fields["states"] = table.table().map(|it| it.pairs().state_count()).into();
        }
        if let System::Finite(model) = system {
            fields["states"] = model.state_count().into();
            fields["pairs"] = model.pairs().pair_count().into();
            fields["transitions"] = model.outcome_count().into();
            fields["ending"] = model.ending_signal().into();
            fields["duration"] = model.duration_signal().into();
            fields["is_listed_by_variables"] = model.is_listed_by_variables().into();
            fields["is_named_by_variables"] = model.is_named_by_variables().into();
        }
        fields.to_string()
    }

    fn starts(&self) -> Result<Vec<(usize, f64)>> {
        Ok(self.finite()?.starts().to_vec())
    }

    fn terminal(&self) -> Result<Vec<usize>> {
        let model = self.finite()?;
        Ok((0..model.state_count()).filter(|&state| model.is_terminal(state)).collect())
    }

    fn state_names(&self) -> Result<Vec<String>> {
        let model = self.finite()?;
        Ok((0..model.state_count()).map(|state| model.state_name(state).into_owned()).collect())
    }

    fn state_index(&self, name: &str) -> Result<usize> {
        Ok(self.finite()?.state_index(name)?)
    }

    /// The variables' values, by state and then by variable.
    fn variables<'py>(&self, py: Python<'py>) -> Result<Array<'py, f64>> {
        let table = self.finite()?.variable_table().into_iter();
        let values = table.flat_map(|it| (0..it.state_count()).flat_map(|state| it.values(state)));
        Ok(PyArray1::from_iter(py, values.copied()))
    }

    /// Each state's first pair, each pair's action, and the actions' names, after the `known` ones.
    fn pairs<'py>(
        &self,
        py: Python<'py>,
        mut known: Vec<String>,
    ) -> Result<(Array<'py, i64>, Array<'py, i64>, Vec<String>)> {
        let model = self.finite()?;
        let mut numbers: HashMap<String, usize> = known.iter().cloned().zip(0..).collect();
        let actions = (0..model.pairs().pair_count()).map(|pair| {
            let name = model.action_name_at(pair);
            numbers.get(name).copied().unwrap_or_else(|| {
                numbers.insert(name.to_owned(), known.len());
                known.push(name.to_owned());
                known.len() - 1
            }) as i64
        });
        let actions = PyArray1::from_iter(py, actions);
        let offsets = model.pairs().offsets().iter().map(|&offset| offset as i64);
        Ok((PyArray1::from_iter(py, offsets), actions, known))
    }

    /// Each pair's first outcome, and each outcome's next state and probability.
    fn transitions<'py>(
        &self,
        py: Python<'py>,
    ) -> Result<(Array<'py, u32>, Array<'py, u32>, Array<'py, f64>)> {
        let (first, next, probabilities) = self.finite()?.transitions();
        let copy = |values| PyArray1::from_slice(py, values);
        Ok((copy(first), copy(next), PyArray1::from_slice(py, probabilities)))
    }

    /// The signals, by outcome and then by signal.
    fn emissions<'py>(&self, py: Python<'py>) -> Result<Array<'py, f64>> {
        let model = self.finite()?;
        let outcomes = (0..model.pairs().pair_count()).flat_map(|pair| model.outcomes(pair));
        Ok(Vec::from_iter(outcomes.flat_map(|it| it.signals).copied()).into_pyarray(py))
    }

    fn write(&self, py: Python<'_>, path: PathBuf, as_drn: bool) -> Result<()> {
        let source = self.clone();
        worker::run(py, move |_| {
            let model = source.finite()?;
            Ok(write_atomically(&path, |out| match as_drn {
                true => cmdp_formats::write_drn(out, model),
                false => cmdp_formats::write_model(out, model),
            })?)
        })
    }
}
