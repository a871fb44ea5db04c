//! `cargo xtask coverage`: how often the policies and intervals of `cmdp fit` hold.

mod systems;
mod trial;

use cmdp_algos::offline::Fitter;
use rayon::prelude::*;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only the systems of these names
    names: Vec<String>,
    /// The logs for each row
    #[arg(long, default_value_t = 200)]
    logs: u64,
    /// The seed of the first log
    #[arg(long, default_value_t = 1000)]
    seed: u64,
    /// Take each estimate for the truth, as `--confidence none` does
    #[arg(long)]
    nominal: bool,
}

pub(crate) fn run(Args { names, logs, seed, nominal }: Args) -> anyhow::Result<()> {
    let mut rows = systems::rows()?;
    if let Some(name) = names.iter().find(|name| rows.iter().all(|row| row.name != *name)) {
        anyhow::bail!(cmdp_core::UnknownName::new("system", name, rows.iter().map(|row| row.name)));
    }
    rows.retain(|row| names.is_empty() || names.iter().any(|name| name == row.name));
    let fitter = if nominal { Fitter::new().confidence(None) } else { Fitter::new() };
    let cases: Vec<_> =
        rows.iter().flat_map(|row| row.steps.iter().map(move |&steps| (row, steps))).collect();
    let scores =
        cases.par_iter().map(|&(row, steps)| trial::score(row, steps, seed..seed + logs, &fitter));
    println!(
        "| System | Steps | Policies of {logs} | Kept | Covered | Gain |\n|---|---|---|---|---|---|"
    );
    for ((row, steps), score) in cases.iter().zip(scores.collect::<Result<Vec<_>, _>>()?) {
        let trial::Score { policies, kept, covered, gain } = score;
        println!(
            "| `{}` | {steps} | {policies} | {kept} | {covered} | {:.0}% |",
            row.name,
            100.0 * gain
        );
    }
    Ok(())
}
