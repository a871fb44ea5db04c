//! The Python package, beside QuantEcon, Gymnasium's own step and Stable-Baselines3's PPO.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::{
    Row,
    python::{ARRAYS, CONTROL, EPISODES, Job, Peer, STEP},
    race::{Attempt, Race, Timing},
};

const STEPS: u32 = 200_000;

/// `candidates` is how many settings PPO is tuned over on a control task.
pub(super) fn rows(seeds: u32, candidates: u32) -> Vec<Row> {
    let mut rows = Vec::new();
    for (model, sweeps) in [("garnet", [3, 5, 7, 10]), ("tandem", [50, 100, 150, 300])] {
        for discount in [0.95, 0.999] {
            rows.push(Row::new(format!("python-arrays-{model}-{discount}"), 2.0, move |cap| {
                let (job, timing) = ours(&ARRAYS, json!({"model": model, "discount": discount}))?;
                let mut race = Race::new(timing, None, Some(1e-6));
                for setting in sweeps.map(|sweeps| format!("k = {sweeps}")) {
                    race.add(
                        &format!("QuantEcon ({setting})"),
                        ARRAYS.attempt(&job, &setting, cap)?,
                    );
                }
                Ok(race)
            }));
        }
    }
    rows.push(Row::new("python-step", 5.0, |cap| {
        let (job, timing) = ours(&STEP, json!({"steps": STEPS}))?;
        let mut race = Race::new(timing, Some((STEPS.into(), "step")), None);
        race.add("FrozenLake's own step", STEP.attempt(&job, "theirs", cap)?);
        Ok(race)
    }));
    let work = move |model| json!({"model": model, "seeds": seeds, "candidates": candidates});
    for model in ["battery", "thermostat", "stock", "hill"] {
        rows.push(Row::new(format!("ppo-control-{model}"), 20.0, move |cap| {
            let (job, timing) = ours(&CONTROL, work(model))?;
            let mut race = Race::new(timing, None, None);
            race.add("PPO-Lagrangian", CONTROL.attempt(&job, "theirs", cap)?);
            Ok(race)
        }));
    }
    for model in ["CartPole-v1", "MountainCar-v0", "Acrobot-v1"] {
        rows.push(Row::new(format!("ppo-episodes-{model}"), 2.0, move |cap| {
            let (job, timing) = ours(&EPISODES, work(model))?;
            let mut race = Race::new(timing, None, None).of_answers();
            race.add("PPO", EPISODES.attempt(&job, "theirs", cap)?);
            Ok(race)
        }));
    }
    rows
}

/// Each script runs either side. None of them takes notice of a cap.
fn ours(script: &Peer, work: Value) -> Result<(Job, Timing)> {
    let job = Job::new(&work)?;
    match script.attempt(&job, "ours", 0.0)? {
        Attempt::Finished(timing) => Ok((job, timing)),
        Attempt::Failed(reason) => bail!("the package failed: {reason}"),
        Attempt::Stopped(_) => bail!("the package was stopped"),
    }
}
