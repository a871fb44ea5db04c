//! One file for each command, with its `Arguments` and its `run`.

pub(crate) mod export;
pub(crate) mod fit;
pub(crate) mod frontier;
pub(crate) mod inspect;
pub(crate) mod learn;
pub(crate) mod list;
pub(crate) mod report;
pub(crate) mod run;
pub(crate) mod simulate;
pub(crate) mod solve;
