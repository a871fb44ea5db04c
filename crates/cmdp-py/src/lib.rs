//! The extension `cmdp._native`. It converts, and `python/cmdp` builds the package's interface on it.
#![cfg(feature = "python")]

mod algorithms;
mod arrays;
mod episodes;
mod error;
mod experiment;
mod figure;
mod fit;
mod frame;
mod guests;
mod learner;
mod model;
mod planning;
mod policy;
mod simulation;
mod space;
mod worker;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the `cmdp` command, and returns its exit status.
#[pyfunction]
fn main(py: Python<'_>, words: Vec<OsString>) -> u8 {
    py.detach(|| cmdp_cli::main(words))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        algorithms::catalogue,
        experiment::run_experiment,
        figure::plot,
        fit::{PolicyTable, fit},
        learner::Learner,
        main,
        model::{Model, read_goal},
        planning::{Corners, frontier, inspect, solve},
        policy::{GridPolicy, Policy},
        simulation::{first_state, next_state},
        space::Space,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
