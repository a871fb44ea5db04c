//! The Python peers: their virtual environments, their jobs, and running their scripts.

use std::{env, fs, io::Write, path::PathBuf, process::Command, sync::Mutex};

use anyhow::{Context, Result};
use cmdp_core::FiniteModel;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::race::Attempt;
use crate::workspace::{execute, root, target_directory};

/// A script, and what it needs installed.
pub(super) struct Peer {
    script: &'static str,
    packages: &'static str,
}

pub(super) const HIGHS: Peer =
    Peer { script: "solve_highs", packages: "highspy==1.16.1 scipy>=1.12" };
pub(super) const PANDAS: Peer =
    Peer { script: "fit_pandas", packages: "highspy==1.16.1 scipy>=1.12 pandas>=2.2" };
pub(super) const STORM: Peer = Peer { script: "solve_storm", packages: "stormpy==2.0.0" };
pub(super) const QUANTECON: Peer =
    Peer { script: "solve_quantecon", packages: "quantecon==0.11.4" };
/// Later releases of rlberry have no compiled kernel, and are slower.
pub(super) const RLBERRY: Peer =
    Peer { script: "learn_rlberry", packages: "rlberry==0.5.0 numba gymnasium==0.29.1" };
pub(super) const PSRL: Peer = Peer {
    script: "learn_psrl",
    packages: "statisticalrl-environments==2.2507 statisticalrl-learners==2.2507",
};

/// These also get our own package, and scripts with the same packages share an environment.
pub(super) const ARRAYS: Peer = Peer { script: "package_arrays", packages: BESIDE_SOLVER };
pub(super) const STEP: Peer = Peer { script: "package_step", packages: BESIDE_SOLVER };
pub(super) const CONTROL: Peer = Peer { script: "package_control", packages: BESIDE_PPO };
pub(super) const EPISODES: Peer = Peer { script: "package_episodes", packages: BESIDE_PPO };
const BESIDE_SOLVER: &str = "quantecon==0.11.4 gymnasium pandas";
const BESIDE_PPO: &str = "stable-baselines3";

/// Names an interpreter that has all that the chosen rows need, so that nothing is installed.
const OWN_PYTHON: &str = "CMDP_PEERS_PYTHON";

/// What a script is to do, in a file.
pub(super) struct Job(NamedTempFile);

impl Job {
    pub(super) fn new(description: &Value) -> Result<Self> {
        let mut file = NamedTempFile::new()?;
        file.write_all(&serde_json::to_vec(description)?)?;
        Ok(Self(file))
    }
}

impl Peer {
    /// Runs the script on one thread, for at most `cap` seconds of timed work.
    pub(super) fn attempt(&self, job: &Job, setting: &str, cap: f64) -> Result<Attempt> {
        let threads =
            ["OMP", "OPENBLAS", "MKL", "NUMBA"].map(|name| (format!("{name}_NUM_THREADS"), "1"));
        let output = Command::new(self.install()?)
            .arg(root().join("xtask/peers").join(self.script).with_extension("py"))
            .arg(job.0.path())
            .args([&cap.to_string(), setting])
            .envs(threads)
            .output()?;
        let last_line = |bytes| {
            String::from_utf8_lossy(bytes).lines().next_back().unwrap_or_default().to_owned()
        };
        Ok(if output.status.success() {
            if self.uses_package() {
                String::from_utf8_lossy(&output.stderr)
                    .lines()
                    .for_each(|it| eprintln!("    {it}"));
            }
            Attempt::Finished(serde_json::from_str(&last_line(&output.stdout))?)
        } else if output.status.to_string().contains("SIGPROF") {
            Attempt::Stopped(cap)
        } else {
            Attempt::Failed(format!("{}; {}", output.status, last_line(&output.stderr)))
        })
    }

    /// Makes the virtual environment unless it has these very packages, and returns its Python.
    fn install(&self) -> Result<PathBuf> {
        if let Some(python) = env::var_os(OWN_PYTHON) {
            return Ok(python.into());
        }
        let first_package = self.packages.split('=').next().unwrap_or_default();
        let name = if self.uses_package() { first_package } else { self.script };
        let folder = target_directory().join("peers").join(name);
        let install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"];
        let (python, receipt) = (folder.join("bin/python"), folder.join("installed.txt"));
        if !fs::read_to_string(&receipt).is_ok_and(|installed| installed == self.packages) {
            eprintln!("  installing {}", self.packages);
            execute(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&folder))?;
            execute(Command::new(&python).args(install).args(self.packages.split(' ')))
                .context("the peers are known to install on Python 3.11")?;
            fs::write(receipt, self.packages)?;
        }
        // Our sources may have changed since the last call of the task, but not during it.
        static FRESH: Mutex<Vec<&str>> = Mutex::new(Vec::new());
        let mut fresh = FRESH.lock().expect("there is one thread");
        if self.uses_package() && !fresh.contains(&name) {
            eprintln!("  installing our package");
            execute(Command::new(&python).args(install).arg(root().join("crates/cmdp-py")))?;
            fresh.push(name);
        }
        Ok(python)
    }

    fn uses_package(&self) -> bool {
        self.script.starts_with("package_")
    }
}

/// A model as compressed sparse rows, one for each pair.
pub(super) fn describe(model: &FiniteModel) -> Value {
    let (mut first_outcome, mut next_states, mut probabilities) = (vec![0], Vec::new(), Vec::new());
    for pair in 0..model.pairs().pair_count() {
        let (next, chances) = model.successors(pair);
        next_states.extend_from_slice(next);
        probabilities.extend_from_slice(chances);
        first_outcome.push(next_states.len());
    }
    json!({
        "start": model.start_state(),
        "signals": model.signals().iter().map(|signal| &signal.name).collect::<Vec<_>>(),
        "means": (0..model.signals().len()).map(|signal| model.means(signal)).collect::<Vec<_>>(),
        "first_pair": model.pairs().offsets(),
        "first_outcome": first_outcome,
        "next_states": next_states,
        "probabilities": probabilities,
    })
}
