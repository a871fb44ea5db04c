//! A change of the model or of a bound, as a user writes it.

use std::{
    fmt,
    path::{Path, PathBuf},
    str::FromStr,
};

use cmdp_core::{Constraint, Goal, Problem, parse_count};

use crate::{error::LabError, model::Model};

/// Something that changes after a number of steps, for [`Task::changing`](crate::Task::changing).
///
/// Parses from `1e5:arrival=0.56`, `2e5:length<=2.5` or `3e5:winter.csv`.
#[derive(Clone, Debug)]
pub struct Change {
    step: u64,
    kind: Kind,
}

#[derive(Clone, Debug)]
enum Kind {
    Parameter(String, String),
    Bound(Constraint),
    File(PathBuf),
    Model(Box<Model>),
}

impl Change {
    /// Sets a parameter of a built-in. The others keep their values.
    pub fn parameter(step: u64, key: &str, value: impl ToString) -> Self {
        Self { step, kind: Kind::Parameter(key.to_owned(), value.to_string()) }
    }

    /// Moves the goal's bound on the same side of the same signal.
    pub fn bound(step: u64, constraint: Constraint) -> Self {
        Self { step, kind: Kind::Bound(constraint) }
    }

    /// Switches to a model with the same states, actions and signals, in any order.
    pub fn model(step: u64, model: Model) -> Self {
        Self { step, kind: Kind::Model(Box::new(model)) }
    }

    /// The steps that are taken before it.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// Changes the model or the goal. A file is found from `folder`.
    pub(super) fn apply(
        &self,
        model: &mut Model,
        goal: &mut Goal,
        folder: &Path,
    ) -> Result<(), LabError> {
        match &self.kind {
            Kind::Parameter(key, _) if !model.has_default_goal() => {
                return Err(LabError::invalid(format!(
                    "`{}` is not a built-in, so it has no parameter `{key}`",
                    model.name
                )));
            }
            Kind::Parameter(key, value) => {
                *model = Model::built_in(&model.name, &model.parameters.clone().with(key, value))?;
            }
            Kind::Bound(constraint) => {
                let problem = Problem::new(&model.quantities(), goal)?;
                goal.clone_from(problem.with_bound(constraint)?.goal());
            }
            Kind::File(path) => *model = Model::file(&folder.join(path))?,
            Kind::Model(other) => model.clone_from(other),
        }
        Ok(())
    }

    /// What changes, without the step.
    pub(super) fn what(&self) -> String {
        match &self.kind {
            Kind::Parameter(key, value) => format!("{key}={value}"),
            Kind::Bound(constraint) => constraint.to_string(),
            Kind::File(path) => path.display().to_string(),
            Kind::Model(model) => model.name.clone(),
        }
    }
}

impl FromStr for Change {
    type Err = LabError;

    fn from_str(text: &str) -> Result<Self, LabError> {
        let unreadable = || {
            LabError::invalid(format!(
                "cannot read the change `{text}`; write STEP:KEY=VALUE, 'STEP:SIGNAL<=X' or \
                 'STEP:SIGNAL>=X' in quotes, or STEP:FILE, where STEP is a whole number"
            ))
        };
        let (step, what) = text.split_once(':').ok_or_else(unreadable)?;
        let (step, what) = (parse_count(step.trim()).ok_or_else(unreadable)?, what.trim());
        // A file's name may hold an equals sign, as in `load=0.5.csv`.
        let is_model_file = [".csv", ".drn"].iter().any(|end| what.to_lowercase().ends_with(end));
        let kind = match what.split_once('=') {
            _ if is_model_file => Kind::File(what.into()),
            _ if what.contains(['<', '>']) => Kind::Bound(what.parse()?),
            Some((key, value)) => Kind::Parameter(key.trim().to_owned(), value.trim().to_owned()),
            None if what.contains(|c| c == '.' || std::path::is_separator(c)) => {
                Kind::File(what.into())
            }
            None => return Err(unreadable()),
        };
        Ok(Self { step, kind })
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.step, self.what())
    }
}
