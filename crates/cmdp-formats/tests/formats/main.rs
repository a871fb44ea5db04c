//! The readers and writers.

mod drn;
mod episodes;
mod features;
mod fuzz;
mod grid_policy;
mod log;
mod model;
mod policy;
mod round_trip;
mod step_policy;
mod variables;

use cmdp_core::FiniteModel;
use cmdp_formats::read_model;

const MACHINE: &str = "\
state,action,next_state,probability,output,wear
good,run,good,0.75,1.5,1
good,run,worn,0.25,1.5,2
worn,run,worn,1,0.5,2
worn,repair,good,1,0,0
";

fn machine() -> FiniteModel {
    read_model(MACHINE.as_bytes(), "machine.csv").unwrap()
}

/// Everything about a model, line by line. Equal floats print alike, and unequal ones do not.
fn listing(model: &FiniteModel) -> Vec<String> {
    let names: Vec<_> = model.signals().iter().map(|signal| &signal.name).collect();
    let mut lines = vec![format!("{names:?} from {}", model.state_name(model.start_state()))];
    for (state, span) in model.pairs().iter().enumerate() {
        for pair in span {
            lines.extend(model.outcomes(pair).map(|outcome| {
                let (state, next) = (model.state_name(state), model.state_name(outcome.next));
                format!(
                    "{state}|{}|{next}|{}|{:?}",
                    model.action_name_at(pair),
                    outcome.probability,
                    outcome.signals
                )
            }));
        }
    }
    lines
}

fn written(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}
