//! A model from compressed sparse rows: states have pairs, and pairs have outcomes.

use std::ops::Range;

use cmdp_core::{FiniteModel, ModelBuilder, VariableTable};
use numpy::{Element, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::error::{Error, Result};

/// The states between two looks for Ctrl-C.
const STRETCH: usize = 1 << 17;

type Column<'py, T> = Option<PyReadonlyArray1<'py, T>>;

/// The fields of `cmdp._listing.Listing`, which describes them.
#[derive(FromPyObject)]
pub(crate) struct Arrays<'py> {
    first_pair: PyReadonlyArray1<'py, u32>,
    actions: PyReadonlyArray1<'py, u32>,
    first_outcome: PyReadonlyArray1<'py, u32>,
    next_states: PyReadonlyArray1<'py, u32>,
    weights: PyReadonlyArray1<'py, f64>,
    signal_names: Vec<String>,
    by_pair: Vec<Column<'py, f64>>,
    by_outcome: Vec<Column<'py, f64>>,
    action_names: Vec<String>,
    state_names: Option<Vec<String>>,
    offered: Column<'py, bool>,
    ends: Column<'py, bool>,
    has_rates: bool,
    instant: Column<'py, bool>,
    starts: Vec<(usize, f64)>,
    terminal: Vec<usize>,
    variable_names: Vec<String>,
    variables: Column<'py, f64>,
    is_listed_by_variables: bool,
    is_named_by_variables: bool,
}

fn sized<'a, T: Element>(array: &'a PyReadonlyArray1<'_, T>, length: usize) -> Result<&'a [T]> {
    match array.as_slice()? {
        slice if slice.len() == length => Ok(slice),
        slice => Err(Error::value(format!("{} values were given for {length}", slice.len()))),
    }
}

fn optional<'a, T: Element>(array: &'a Column<'_, T>, length: usize) -> Result<Option<&'a [T]>> {
    array.as_ref().map(|array| sized(array, length)).transpose()
}

/// The signals that have such a column, each with its position.
fn present<'a>(columns: &'a [Column<'_, f64>], length: usize) -> Result<Vec<(usize, &'a [f64])>> {
    let given = columns.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_ref()?)));
    given.map(|(at, column)| Ok((at, sized(column, length)?))).collect()
}

/// The end of the last row, once the offsets are known to be in order.
fn end(offsets: &[u32]) -> Result<usize> {
    let last = offsets.last().filter(|_| offsets.is_sorted());
    last.map(|&last| last as usize).ok_or_else(|| Error::value("the rows' offsets do not rise"))
}

fn span(offsets: &[u32], row: usize) -> Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}

impl Arrays<'_> {
    pub(crate) fn build(mut self, py: Python<'_>) -> Result<FiniteModel> {
        let first_pair = self.first_pair.as_slice()?;
        let pairs = end(first_pair)?;
        let first_outcome = sized(&self.first_outcome, pairs + 1)?;
        let (states, outcomes) = (first_pair.len() - 1, end(first_outcome)?);
        ModelBuilder::check_size(states as u128, outcomes as u128)?;
        let (actions, action_names) = (sized(&self.actions, pairs)?, &self.action_names);
        let (next, weights) =
            (sized(&self.next_states, outcomes)?, sized(&self.weights, outcomes)?);
        let (by_pair, by_outcome) =
            (present(&self.by_pair, pairs)?, present(&self.by_outcome, outcomes)?);
        let (offered, instant) = (optional(&self.offered, pairs)?, optional(&self.instant, pairs)?);
        let (ends, has_rates) = (optional(&self.ends, outcomes)?, self.has_rates);
        self.terminal.sort_unstable();
        let terminal = &self.terminal;

        let mut builder = match has_rates {
            true => ModelBuilder::with_rates(&self.signal_names),
            false => ModelBuilder::new(&self.signal_names),
        };
        builder.reserve(pairs, outcomes);
        let mut signals = vec![0.0; self.signal_names.len()];
        // Probabilities of 0 leave an action out, and rates of 0 are a long wait.
        let is_on_offer = |&pair: &usize| {
            offered.is_none_or(|offered| offered[pair])
                && (has_rates || weights[span(first_outcome, pair)].iter().any(|&it| it != 0.0))
        };
        let mut add_state = |state: usize| {
            let mut own = span(first_pair, state).filter(is_on_offer).peekable();
            match own.peek() {
                None if terminal.binary_search(&state).is_ok() => builder.terminal_state(),
                _ => builder.state(),
            };
            for pair in own {
                builder.action(&action_names[actions[pair] as usize]);
                by_outcome.iter().for_each(|&(at, _)| signals[at] = 0.0);
                by_pair.iter().for_each(|&(at, column)| signals[at] = column[pair]);
                if has_rates {
                    builder.accrue(&signals);
                    signals.fill(0.0);
                }
                if instant.is_some_and(|instant| instant[pair]) {
                    builder.instant();
                }
                let own = span(first_outcome, pair);
                if by_outcome.is_empty() && ends.is_none() {
                    builder.outcomes(&next[own.clone()], &weights[own], &signals);
                    continue;
                }
                for outcome in own {
                    by_outcome.iter().for_each(|&(at, column)| signals[at] = column[outcome]);
                    match ends.is_some_and(|ends| ends[outcome]) {
                        true => builder.ending(weights[outcome], &signals),
                        false => {
                            builder.outcome(next[outcome] as usize, weights[outcome], &signals)
                        }
                    };
                }
            }
        };
        for first in (0..states).step_by(STRETCH) {
            py.detach(|| (first..states.min(first + STRETCH)).for_each(&mut add_state));
            py.check_signals()?;
        }

        let (names, starts) = (self.state_names.take(), &self.starts);
        let mut model = py.detach(|| {
            let mut model = match names {
                Some(names) => builder.finish_named(0, names),
                None => builder.finish(0),
            }?;
            model.set_start_distribution(starts)?;
            model.set_terminal(terminal).map(|()| model)
        })?;
        if let Some(values) = &self.variables {
            let table = VariableTable::new(&self.variable_names, values.as_slice()?.to_vec())?;
            model = model.with_variables(table)?;
        }
        Ok(match (self.is_named_by_variables, self.is_listed_by_variables) {
            (true, _) => model.named_by_variables()?,
            (_, true) => model.listed_by_variables()?,
            _ => model,
        })
    }
}
