#![doc = include_str!("../README.md")]

mod algorithm;
#[doc(hidden)]
pub mod answer;
mod comparison;
mod error;
mod experiment;
mod files;
mod model;
mod numbers;
pub mod plot;
mod report;
mod run;
mod simulation;
pub mod statistics;
mod task;
mod text;
mod view;

pub use algorithm::{Algorithm, Registry, Setup};
pub use comparison::{Comparison, Standing};
pub use error::LabError;
pub use experiment::{Event, Experiment, Results, Shard, Unfinished, cpu_class};
pub use files::{FileError, destination, write_atomically};
pub use model::{Model, read_file};
pub use numbers::significant;
pub use run::{Checkpoint, MOST_RUNS, Metric, Run, Runs, Trial};
pub use simulation::Simulation;
pub use task::{
    AnyFeatures, AnyState, BusyState, Change, Description, Phase, ReferenceLine, ReferenceOptimum,
    Task, Yardstick, chosen_criterion, goal_per,
};
pub use text::{columns, printable};
pub use view::{PolicySummary, PolicyView};
