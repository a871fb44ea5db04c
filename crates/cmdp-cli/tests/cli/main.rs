//! Tests of the `cmdp` binary as a real process.

mod changes;
mod criteria;
mod files;
mod learning;
mod logs;
mod planning;
#[cfg(unix)]
mod resuming;
mod scratch;
mod variables;
