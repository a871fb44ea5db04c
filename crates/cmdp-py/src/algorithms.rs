//! Every learner by name, on one type of state, so that each is compiled once.

use cmdp_algos::{
    Restorable, Saved,
    episodic_lsvi::{self, EpisodicLsvi},
    exp2::{self, Exp2},
    finite_horizon::{self, FiniteHorizon},
    fixed_point::{self, FixedPoint},
    lsvi::{self, Lsvi},
    pacer::{self, Pacer},
    psconrl::{self, Psconrl},
    triple_qa::{self, TripleQa},
};
use cmdp_core::{
    FeatureError, FeatureTable, Features, Fingerprint, Layout, LearnError, Learner, Parameter,
    Problem, Row, Rows, Settings, StateSpace, Stream, UnknownName, Variable,
};
use pyo3::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::error::{Error, Result};

const NAMES: [&str; 8] = [
    pacer::NAME,
    lsvi::NAME,
    fixed_point::NAME,
    exp2::NAME,
    episodic_lsvi::NAME,
    psconrl::NAME,
    triple_qa::NAME,
    finite_horizon::NAME,
];

/// An observation, in whichever forms its feature map reads.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct State {
    /// Its number in a table.
    pub(crate) index: usize,
    pub(crate) values: Vec<f64>,
    /// What a feature function gave for it, by action.
    pub(crate) rows: Vec<f64>,
}

#[derive(Clone)]
pub(crate) enum FeatureMap {
    Table(FeatureTable),
    Variables(StateSpace<Vec<f64>>),
    Function { dimension: usize },
}

impl Features for FeatureMap {
    type State = State;

    fn dimension(&self) -> usize {
        match self {
            Self::Table(table) => table.dimension(),
            Self::Variables(space) => space.dimension(),
            Self::Function { dimension } => *dimension,
        }
    }

    fn layout(&self) -> Layout {
        match self {
            Self::Table(table) => table.layout(),
            Self::Variables(space) => space.layout(),
            Self::Function { .. } => Layout::Dense,
        }
    }

    fn write(&self, state: &State, rows: &mut Rows) -> std::result::Result<(), FeatureError> {
        match self {
            Self::Table(table) => table.write(&state.index, rows),
            Self::Variables(space) => space.write(&state.values, rows),
            Self::Function { dimension } => {
                state.rows.chunks(*dimension).try_for_each(|row| Ok(rows.push(Row::Dense(row))?))
            }
        }
    }

    #[inline]
    fn table(&self) -> Option<&FeatureTable> {
        match self {
            Self::Table(table) => Some(table),
            _ => None,
        }
    }

    #[inline]
    fn index(&self, state: &State) -> Option<usize> {
        self.table().map(|_| state.index)
    }

    fn spans_constants(&self) -> bool {
        match self {
            Self::Table(table) => table.spans_constants(),
            Self::Variables(space) => space.spans_constants(),
            Self::Function { .. } => false,
        }
    }

    fn fingerprint(&self, fingerprint: &mut Fingerprint) {
        match self {
            Self::Table(table) => table.fingerprint(fingerprint),
            Self::Variables(space) => space.fingerprint(fingerprint),
            Self::Function { .. } => {}
        }
    }

    fn variables(&self) -> &[Variable] {
        match self {
            Self::Table(table) => table.variables(),
            Self::Variables(space) => space.variables(),
            Self::Function { .. } => &[],
        }
    }

    fn write_variables(
        &self,
        state: &State,
        values: &mut [f64],
    ) -> std::result::Result<usize, FeatureError> {
        match self {
            Self::Table(table) => table.write_variables(&state.index, values),
            Self::Variables(space) => space.write_variables(&state.values, values),
            Self::Function { .. } => Err(FeatureError::NoVariables),
        }
    }
}

/// A learner that can be saved.
pub(crate) trait Stored<S>: Learner<State = S> + Send {
    fn to_bytes(&self) -> Result<Vec<u8>>;
}

impl<L: Restorable + Send> Stored<L::State> for L
where
    Saved<L::Memory>: Serialize,
{
    fn to_bytes(&self) -> Result<Vec<u8>> {
        postcard::to_extend(&self.save(), Vec::new()).map_err(Error::value)
    }
}

fn restore<L: Restorable>(features: L::Features, problem: &Problem, bytes: &[u8]) -> Result<L> {
    let damaged = |cause| Error::value(format!("the saved learner is damaged: {cause}"));
    Ok(L::restore(features, problem, postcard::from_bytes(bytes).map_err(damaged)?)?)
}

pub(crate) enum AnyLearner {
    Pacer(Box<Pacer<FeatureMap>>),
    Linear(Box<dyn Stored<State>>),
    Tabular(Box<dyn Stored<usize>>),
}

/// Evaluates `$result` on whichever learner it is, with `$view` to give it a [`State`].
macro_rules! on_any {
    ($any:expr, |$learner:ident $(, $view:ident)?| $result:expr) => {
        match $any {
            AnyLearner::Pacer($learner) => {
                $(let $view: fn(&State) -> &State = |state| state;)?
                $result
            }
            AnyLearner::Linear($learner) => {
                $(let $view: fn(&State) -> &State = |state| state;)?
                $result
            }
            AnyLearner::Tabular($learner) => {
                $(let $view: fn(&State) -> &usize = |state| &state.index;)?
                $result
            }
        }
    };
}
pub(crate) use on_any;

/// All that a learner is built from, apart from its problem.
pub(crate) struct Recipe {
    pub(crate) algorithm: String,
    pub(crate) features: FeatureMap,
    pub(crate) steps: u64,
    pub(crate) settings: Settings,
    pub(crate) stream: Stream,
}

impl Recipe {
    /// A new learner, or the `saved` one.
    pub(crate) fn build(&self, problem: &Problem, saved: Option<&[u8]>) -> Result<AnyLearner> {
        let (features, stream) = (self.features.clone(), self.stream.clone());
        let (steps, settings) = (self.steps, &self.settings);
        macro_rules! linear {
            ($learner:ident) => {
                AnyLearner::Linear(Box::new(match saved {
                    Some(bytes) => restore(features, problem, bytes)?,
                    None => $learner::new(features, problem, steps, settings, stream)?,
                }))
            };
        }
        macro_rules! tabular {
            ($module:ident, $learner:ident) => {{
                let need = "a discrete observation space".to_owned();
                let refusal = LearnError::Unsupported { algorithm: $module::NAME, need };
                let pairs = features.table().ok_or(refusal)?.pairs();
                AnyLearner::Tabular(Box::new(match saved {
                    Some(bytes) => restore(pairs.clone(), problem, bytes)?,
                    None => $learner::new(pairs, problem, steps, settings, stream)?,
                }))
            }};
        }
        Ok(match self.algorithm.as_str() {
            pacer::NAME => AnyLearner::Pacer(Box::new(match saved {
                Some(bytes) => restore(features, problem, bytes)?,
                None => Pacer::with_settings(features, problem, settings, stream)?,
            })),
            lsvi::NAME => linear!(Lsvi),
            fixed_point::NAME => linear!(FixedPoint),
            exp2::NAME => linear!(Exp2),
            episodic_lsvi::NAME => linear!(EpisodicLsvi),
            psconrl::NAME => tabular!(psconrl, Psconrl),
            triple_qa::NAME => tabular!(triple_qa, TripleQa),
            finite_horizon::NAME => tabular!(finite_horizon, FiniteHorizon),
            other => return Err(UnknownName::new("algorithm", other, NAMES).into()),
        })
    }
}

/// The built-in models and the algorithms, each with its summary and parameters, as JSON.
#[pyfunction]
pub(crate) fn catalogue() -> String {
    let entry = |name: &str, summary: &str, parameters: &[Parameter]| {
        let row = |it: &Parameter| {
            let (values, Parameter { name, default, purpose, .. }) = (it.domain.to_string(), *it);
            (name.to_owned(), json!({ "default": default, "values": values, "purpose": purpose }))
        };
        let parameters = Map::from_iter(parameters.iter().map(row));
        (name.to_owned(), json!({ "summary": summary, "parameters": parameters }))
    };
    let registry = cmdp_lab::Registry::default();
    let models = cmdp_envs::CATALOGUE.iter().map(|it| entry(it.name, it.summary, it.parameters));
    let algorithms =
        registry.algorithms().iter().map(|it| entry(it.name(), it.summary(), it.parameters()));
    json!({ "models": Value::from_iter(models), "algorithms": Value::from_iter(algorithms) })
        .to_string()
}
