//! Times this project beside its peers, on the same work and one thread each.

mod criteria;
mod hard_goals;
mod inverse;
mod learning;
mod logs;
mod package;
mod planning;
mod python;
mod race;

use anyhow::{Result, ensure};
use cmdp_core::UnknownName;
use race::Race;

/// Which rows to run, and for how long.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The rows whose names begin with any of these. The default is all of them
    rows: Vec<String>,
    /// Adds the row `solve-drn` for a file and a goal such as 'maximize a subject to b>=1, c<=2'
    #[arg(long, num_args = 2, value_names = ["FILE", "GOAL"])]
    drn: Vec<String>,
    /// The CPU seconds after which a peer is stopped
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    cap: u32,
    /// The seeds of each `ppo-*` row
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    seeds: u32,
    /// How many settings PPO is tuned over, on each control task
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..=8))]
    candidates: u32,
    /// Prints the rows' names and runs nothing
    #[arg(long)]
    list: bool,
}

/// One row of the table.
struct Row {
    name: String,
    /// The least ratio of the best peer's time to ours that the project aims for.
    target: f64,
    /// Takes the cap.
    run: Box<dyn Fn(f64) -> Result<Race>>,
}

impl Row {
    fn new(
        name: impl Into<String>,
        target: f64,
        run: impl Fn(f64) -> Result<Race> + 'static,
    ) -> Self {
        Self { name: name.into(), target, run: Box::new(run) }
    }
}

pub(crate) fn run(args: Args) -> Result<()> {
    let mut rows: Vec<Row> =
        learning::rows().into_iter().chain(inverse::rows()).chain(planning::rows()).collect();
    rows.extend(criteria::rows());
    rows.extend(logs::rows());
    rows.extend(package::rows(args.seeds, args.candidates));
    for given in args.drn.chunks(2) {
        rows.push(planning::file_row(given[0].as_ref(), &given[1])?);
    }
    for prefix in &args.rows {
        let names = || rows.iter().map(|row| &row.name);
        ensure!(
            names().any(|name| name.starts_with(prefix)),
            UnknownName::new("row", prefix, names())
        );
    }
    rows.retain(|row| {
        args.rows.is_empty() || args.rows.iter().any(|prefix| row.name.starts_with(prefix))
    });
    if args.list {
        rows.iter().for_each(|row| println!("{}", row.name));
        return Ok(());
    }

    let (mut table, mut failures) = (race::HEADER.to_owned(), Vec::new());
    for Row { name, target, run } in rows {
        eprintln!("{name}");
        match run(args.cap.into()).and_then(|race| race.table_row(&name, target)) {
            Ok(line) => table += &line,
            Err(error) => failures.push(format!("{name}: {error:#}")),
        }
    }
    print!("{table}");
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
