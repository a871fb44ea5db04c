//! A better policy from a log, with a confidence that holds.
//!
//! ```
//! use cmdp_algos::offline::{Fitter, Status};
//! use cmdp_core::{
//!     Goal,
//!     log::{Log, Next},
//! };
//!
//! // One state. Work does a job and makes heat, and the logged rule works one step in five.
//! let mut log = Log::new(["state"], ["jobs", "heat"]);
//! let [shop, rest, work] = ["shop", "rest", "work"].map(|name| log.label(name.into()));
//! for step in 0..5000 {
//!     let heat = f64::from(step % 3 + 4);
//!     let (action, signals) = if step % 5 == 0 { (work, [1.0, heat]) } else { (rest, [0.0; 2]) };
//!     log.record(&[shop], action, &signals, Next::State(&[shop]))?;
//! }
//! let report = Fitter::new().fit(&log, &Goal::maximize("jobs").at_most("heat", 2.0))?;
//! assert_eq!(report.status, Status::Optimal);
//! assert!(report.averages["jobs"] > 0.38 && report.intervals["heat"][1] <= 2.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod advice;
mod analysis;
mod baseline;
mod blend;
mod chain;
mod checks;
mod completed;
mod confidence;
mod empirical;
mod fitter;
mod graph;
mod handout;
mod improvement;
mod nominal;
mod projection;
mod question;
mod recovery;
mod report;
mod residuals;
mod response;
mod search;
mod source;
mod terms;
#[cfg(test)]
mod tests;
mod validation;
mod values;

use cmdp_core::LearnError;
pub use fitter::Fitter;
pub(crate) use handout::{SafePolicy, safe_policy};
pub use report::{FitError, Method, Report, Status, Wanted};
pub(crate) use search::{Trial, between};

/// The support at which a pair's own steps count as much as what is assumed without them.
pub(crate) const THIN_SUPPORT: f64 = 10.0;

pub(crate) fn numerical(fault: impl std::error::Error) -> LearnError {
    LearnError::Numerical(fault.to_string())
}
