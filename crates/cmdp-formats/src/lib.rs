#![doc = include_str!("../README.md")]

mod drn;
mod error;
mod features;
mod foreign;
mod grid_policy;
mod lines;
mod log;
mod model;
mod names;
mod number;
mod policy;
mod table;
mod values;

pub use drn::{read_drn, read_drn_with_labels, write_drn};
pub use error::{Fault, FormatError};
pub use features::{read_features, write_features};
pub use grid_policy::{read_grid_policy, write_grid_policy};
pub use lines::LONGEST_LINE;
pub use log::{LogReader, LogWriter, read_log_features, read_policy_table, write_policy_table};
pub use model::{read_model, read_model_with_terminal, write_model};
pub use policy::{read_policy, read_step_policy, write_policy, write_step_policy};
pub use table::{TableWriter, guard_cell};
pub use values::write_values;
