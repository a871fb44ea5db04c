//! A policy by the names of its states and actions, with no model beside it.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::{Cell, STATE};
use crate::{
    FiniteModel, Policy, Stream,
    continuous::{Grid, GridPolicy},
    model::rescale_to_one,
    pick,
};

/// Actions by their positions, each with its probability.
type Choices = Vec<(usize, f64)>;

/// The most points times actions of a grid that listed states are taken for.
const MOST_GRID_PAIRS: usize = 100_000_000;

/// A stationary policy as its file has it: the states that it lists, and a rule for all others.
///
/// That rule is the state `*`. Without it, listed states that fill a grid are interpolated.
#[derive(Clone, Debug, PartialEq)]
pub struct PolicyTable {
    columns: Vec<String>,
    actions: Vec<String>,
    listed: IndexMap<Vec<String>, Choices, FxBuildHasher>,
    elsewhere: Choices,
    grid: Option<GridPolicy>,
}

impl PolicyTable {
    /// In each column of a state, it stands for every state that is not listed.
    pub const ANY: &str = "*";

    /// Takes rows of a state, an action's position and its probability. Each state's must sum to 1.
    pub fn new<'a>(
        columns: Vec<String>,
        actions: Vec<String>,
        rows: impl IntoIterator<Item = (Vec<Cell<'a>>, usize, f64)>,
    ) -> Result<Self, PolicyTableError> {
        let mut listed = IndexMap::<_, Choices, _>::default();
        for (state, action, probability) in rows {
            if state.len() != columns.len() || action >= actions.len() {
                return Err(PolicyTableError::Shape(columns.len()));
            }
            listed.entry(key(&state)).or_default().push((action, probability));
        }
        for (state, choices) in &mut listed {
            let mut shares: Vec<f64> = choices.iter().map(|choice| choice.1).collect();
            rescale_to_one(&mut shares)
                .map_err(|sum| PolicyTableError::Sum { state: state.join("_"), sum })?;
            choices.iter_mut().zip(shares).for_each(|(choice, share)| choice.1 = share);
            choices.retain(|choice| choice.1 > 0.0);
        }
        let any = vec![Self::ANY.to_owned(); columns.len()];
        let elsewhere = listed.shift_remove(&any).unwrap_or_default();
        let actions = actions.iter().map(|name| Cell::Text(name).to_string()).collect();
        let mut table = Self { columns, actions, listed, elsewhere, grid: None };
        table.grid = table.filled_grid();
        Ok(table)
    }

    fn filled_grid(&self) -> Option<GridPolicy> {
        let values = self.listed.keys().flatten().map(|text| Cell::Text(text).number());
        let values: Vec<f64> = values.collect::<Option<_>>()?;
        let are_names = self.columns == [STATE] && values.iter().all(|x| x.fract() == 0.0);
        let (width, actions) = (self.columns.len(), self.actions.len());
        let axis = |column: usize| {
            let mut axis: Vec<f64> = values.iter().skip(column).step_by(width).copied().collect();
            axis.sort_unstable_by(f64::total_cmp);
            axis.dedup();
            axis
        };
        let grid = Grid::new((0..width).map(axis).collect()).ok().filter(|grid| {
            let points = grid.point_count();
            points == self.listed.len() && points * actions <= MOST_GRID_PAIRS
        });
        let grid = grid.filter(|_| !are_names && self.elsewhere.is_empty())?;
        let mut shares = vec![0.0; self.listed.len() * actions];
        for (state, choices) in values.chunks(width).zip(self.listed.values()) {
            let first = grid.nearest(state) * actions;
            choices.iter().for_each(|&(action, share)| shares[first + action] += share);
        }
        GridPolicy::new(self.columns.clone(), grid, actions, shares).ok()
    }

    /// The names of the state's columns.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The actions' names.
    pub fn actions(&self) -> &[String] {
        &self.actions
    }

    /// The same policy by the actions' positions, if its states fill a grid.
    pub fn grid(&self) -> Option<&GridPolicy> {
        self.grid.as_ref()
    }

    /// Each state with its actions' positions and probabilities. The state `*` comes last.
    pub fn rows(&self) -> impl Iterator<Item = (Vec<&str>, &[(usize, f64)])> {
        let listed = (self.listed.iter())
            .map(|(state, choices)| (state.iter().map(String::as_str).collect(), &choices[..]));
        let any = (vec![Self::ANY; self.columns.len()], &self.elsewhere[..]);
        listed.chain((!self.elsewhere.is_empty()).then_some(any))
    }

    /// The probability of each of the [`actions`](Self::actions) in `state`.
    pub fn probabilities(&self, state: &[Cell<'_>]) -> Result<Vec<f64>, PolicyTableError> {
        if state.len() != self.columns.len() {
            return Err(PolicyTableError::Shape(self.columns.len()));
        }
        let uncovered = || PolicyTableError::Uncovered(key(state).join("_"));
        if let Some(grid) = &self.grid {
            let values: Option<Vec<f64>> = state.iter().map(|cell| cell.number()).collect();
            return grid.action_probabilities(&values.ok_or_else(uncovered)?).or(Err(uncovered()));
        }
        let choices = self.listed.get(&key(state)).unwrap_or(&self.elsewhere);
        let mut shares = vec![0.0; self.actions.len()];
        choices.iter().for_each(|&(action, share)| shares[action] += share);
        if choices.is_empty() { Err(uncovered()) } else { Ok(shares) }
    }

    /// Draws an action in `state`.
    pub fn act(&self, state: &[Cell<'_>], stream: &mut Stream) -> Result<&str, PolicyTableError> {
        Ok(&self.actions[pick(&self.probabilities(state)?, stream)])
    }

    /// Its [`probabilities`](Self::probabilities) for states that have these columns, in any order
    /// and letter case. A single column also stands for several, by their joined values.
    pub fn over<S: AsRef<str>>(
        &self,
        columns: &[S],
    ) -> Result<impl Fn(&[Cell<'_>]) -> Result<Vec<f64>, PolicyTableError>, PolicyTableError> {
        let names = || columns.iter().map(AsRef::as_ref);
        let find = |own: &String| {
            let alike = || names().position(|name| name.eq_ignore_ascii_case(own));
            names().position(|name| name == own).or_else(alike)
        };
        let order: Option<Vec<usize>> = self.columns.iter().map(find).collect();
        let is_named = self.columns == [STATE] || names().eq([STATE]);
        if order.is_none() && !is_named {
            let expected = Vec::from_iter(names()).join(", ");
            return Err(PolicyTableError::Columns { found: self.columns.join(", "), expected });
        }
        Ok(move |state: &[Cell<'_>]| match &order {
            Some(order) => self.probabilities(&Vec::from_iter(order.iter().map(|&at| state[at]))),
            None => {
                let joined = key(state).join("_");
                let cells = joined.splitn(self.columns.len(), '_').map(Cell::Text);
                self.probabilities(&Vec::from_iter(cells))
            }
        })
    }

    /// The same policy on a model. Actions go by their names, or else by their numbers from 0. Those
    /// that a state does not offer are left out, and a state that offers none of them draws evenly.
    pub fn on_model(&self, model: &FiniteModel) -> Result<Policy, PolicyTableError> {
        let variables = model.variable_table().filter(|_| self.columns != [STATE]);
        let columns: Vec<&str> = variables.map_or(vec![STATE], |table| {
            table.variables().iter().map(|variable| variable.name.as_str()).collect()
        });
        let (probabilities, pairs) = (self.over(&columns)?, model.pairs());
        let find = |cell: Cell<'_>| self.actions.iter().position(|own| *own == cell.to_string());
        let mut own: Vec<_> =
            (0..pairs.pair_count()).map(|pair| find(model.action_name_at(pair).into())).collect();
        if own.iter().all(Option::is_none) {
            let numbers = pairs.iter().flat_map(|span| 0..span.len());
            own = numbers.map(|action| find((action as f64).into())).collect();
        }
        if let Some(action) = (0..self.actions.len()).find(|&at| !own.contains(&Some(at))) {
            return Err(PolicyTableError::Action(self.actions[action].clone()));
        }
        let mut shares = Vec::with_capacity(own.len());
        for (state, span) in pairs.iter().enumerate() {
            let found = match variables {
                Some(table) => {
                    probabilities(&Vec::from_iter(table.values(state).iter().map(|&x| x.into())))?
                }
                None => probabilities(&[Cell::Text(&model.state_name(state))])?,
            };
            let offered = own[span.clone()].iter().map(|own| own.map_or(0.0, |at| found[at]));
            let (total, even) = (offered.clone().sum::<f64>(), (span.len() as f64).recip());
            shares.extend(offered.map(|share| if total > 0.0 { share / total } else { even }));
        }
        Ok(Policy::new(pairs, shares).expect("each state's shares were scaled to a sum of 1"))
    }
}

fn key(state: &[Cell<'_>]) -> Vec<String> {
    state.iter().map(Cell::to_string).collect()
}

/// Why a [`PolicyTable`] cannot be built or used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum PolicyTableError {
    /// A state has the wrong number of columns, or an action is not in the list.
    #[error("each state of this policy has {0} values, and each action is one of its own")]
    Shape(usize),
    /// A state's probabilities are not a distribution.
    #[error("in state `{state}` the probabilities sum to {sum}, not 1")]
    Sum {
        /// The state.
        state: String,
        /// Their sum.
        sum: f64,
    },
    /// It says nothing of a state.
    #[error(
        "the policy has no row for the state `{0}`; rows for `*` cover all that are not listed"
    )]
    Uncovered(String),
    /// Its states have other columns than the system's.
    #[error("the policy's states have the columns {found}, where the system's have {expected}")]
    Columns {
        /// The policy's.
        found: String,
        /// The system's.
        expected: String,
    },
    /// It takes an action that the system does not have.
    #[error("the policy has the action `{0}`, which no state offers")]
    Action(String),
}
