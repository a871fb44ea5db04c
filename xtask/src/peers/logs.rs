//! `fit` on a CSV, beside pandas, counts and one HiGHS solve.

use anyhow::Result;
use cmdp_algos::offline::Fitter;
use cmdp_envs::Garnet;
use cmdp_formats::LogReader;
use cmdp_lab::{Model, Simulation, read_file};
use serde_json::json;

use super::{
    Row,
    python::{Job, PANDAS},
    race::{Race, Timing},
};

const TARGET: f64 = 2.0;
/// Ours is the estimate for a policy that keeps a margin, and the peer's keeps none.
const TOLERANCE: f64 = 0.01;

pub(super) fn rows() -> Vec<Row> {
    vec![Row::new("fit-garnet", TARGET, race)]
}

fn race(cap: f64) -> Result<Race> {
    let (garnet, folder) = (Garnet { states: 1000, ..Garnet::default() }, tempfile::tempdir()?);
    let (path, goal) = (folder.path().join("log.csv"), garnet.goal());
    let simulation = Simulation { policy: None, explore: 0.0, steps: 1_000_000, seed: 0 };
    simulation.write(Model::finite("garnet", garnet.build()?), &path)?;
    let ours = Timing::of(|| {
        let mut reader = LogReader::new();
        read_file(&path, |file, name| reader.read(file, name))?;
        Ok(Fitter::new().fit(&reader.finish()?, &goal)?.objective)
    })?;
    let job = Job::new(&json!({ "log": path, "bound": goal.constraints[0].bound }))?;
    let mut race = Race::new(ours, None, Some(TOLERANCE));
    for setting in ["interior point", "dual simplex", "primal simplex"] {
        race.add(&format!("pandas and HiGHS, {setting}"), PANDAS.attempt(&job, setting, cap)?);
    }
    Ok(race)
}
