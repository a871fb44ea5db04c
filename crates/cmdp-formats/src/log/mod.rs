//! Logs as CSV, with a row for each step, and the policies and features that go with them.

mod clock;
mod columns;
mod features;
mod policy;
mod reader;
mod writer;

pub use features::read_log_features;
pub use policy::{read_policy_table, write_policy_table};
pub use reader::LogReader;
pub use writer::LogWriter;
