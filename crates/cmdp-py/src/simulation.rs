//! A model's steps, one at a time. Python keeps the state, so that environments copy and pickle.

use cmdp_core::{Environment, Stream, rand::SeedableRng};
use cmdp_envs::System;
use pyo3::prelude::*;

use crate::{
    error::{Error, Result},
    model::Model,
};

/// A state as a list of numbers.
trait Numbers: Sized {
    fn read(numbers: &[f64]) -> Option<Self>;

    fn list(self) -> Vec<f64>;
}

impl Numbers for usize {
    fn read(numbers: &[f64]) -> Option<Self> {
        f64::read(numbers).map(|number| number as Self)
    }

    fn list(self) -> Vec<f64> {
        vec![self as f64]
    }
}

impl Numbers for f64 {
    fn read(numbers: &[f64]) -> Option<Self> {
        numbers.first().copied()
    }

    fn list(self) -> Vec<f64> {
        vec![self]
    }
}

impl<const N: usize> Numbers for [f64; N] {
    fn read(numbers: &[f64]) -> Option<Self> {
        numbers.try_into().ok()
    }

    fn list(self) -> Vec<f64> {
        self.into()
    }
}

macro_rules! on_any {
    ($model:expr, $system:ident => $result:expr) => {
        match $model.0.system() {
            System::Finite($system) => $result,
            System::Linear($system) => $result,
            System::ContinuousLinear($system) => $result,
            System::Link($system) => $result,
            System::Control2($system) => $result,
            System::Control3($system) => $result,
        }
    };
}

/// A start, and how many actions it offers.
#[pyfunction]
pub(crate) fn first_state(model: &Model, seed: u64) -> (Vec<f64>, usize) {
    on_any!(model, system => {
        let state = system.start(&mut Stream::seed_from_u64(seed));
        (state.list(), system.action_count(&state))
    })
}

/// The state after an action, and the signals. Each `step` has a stream of its own.
#[pyfunction]
pub(crate) fn next_state(
    model: &Model,
    state: Vec<f64>,
    action: usize,
    seed: u64,
    step: u64,
) -> Result<(Vec<f64>, Vec<f64>)> {
    let mut stream = Stream::seed_from_u64(seed);
    stream.set_stream(step);
    on_any!(model, system => {
        let state = Numbers::read(&state).filter(|state| action < system.action_count(state));
        let state = state.ok_or_else(|| Error::value(format!("there is no action {action}")))?;
        let mut signals = vec![0.0; system.signals().len()];
        Ok((system.step(&state, action, &mut stream, &mut signals).list(), signals))
    })
}
