//! Each claim of the talk, beside what was measured.

use cmdp_lab::{Metric, Runs, significant};

use super::runs::{EPSILONS, LEARNERS, Learner, MODELS, Study, loss, talk};

/// The bounds hide logarithms. Between T = 1e4 and 1e8, log^2 T adds about this to a fitted power.
const LOGARITHMS: f64 = 0.15;

struct Claim {
    statement: String,
    measured: String,
    held: bool,
}

/// A Markdown table whose columns also line up in a terminal.
pub(super) fn table(study: &Study) -> String {
    let mut claims: Vec<_> = talk().map(|learner| goes_to_zero(study, learner)).collect();
    for model in MODELS {
        claims.extend(talk().map(|learner| grows_as_proved(study, model, learner)));
    }
    claims.extend(talk().flat_map(|learner| tightening_works(study, learner)));
    claims.push(block_length_has_an_optimum(study));

    let mut rows = vec![["Claim", "Measured", "Held"].map(str::to_owned)];
    rows.extend(
        claims
            .into_iter()
            .map(|c| [c.statement, c.measured, if c.held { "yes" } else { "NO" }.to_owned()]),
    );
    let widths = [0, 1, 2]
        .map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    rows.insert(1, widths.map(|width| "-".repeat(width)));
    let [a, b, c] = widths;
    let lines: String =
        rows.iter().map(|[x, y, z]| format!("| {x:a$} | {y:b$} | {z:c$} |\n")).collect();
    let powers = |learner: &Learner| {
        let powers = MODELS.map(|model| format!("{} on {model}", fitted(study, model, learner)));
        format!("- {}: {}\n", learner.name, powers.join(" and "))
    };
    let ours: String = LEARNERS.iter().filter(|it| it.theory.is_none()).map(powers).collect();
    format!(
        "{lines}\n\
         Averages go to 0 if 100 times the steps cuts the loss per step to a third or less.\n\
         A power holds if it is within {LOGARITHMS} of the theory's, which hides logarithms.\n\
         Our own learners have no theorem, and these powers:\n\n{ours}"
    )
}

fn steps(count: u64) -> String {
    format!("{count:e}")
}

fn fitted(study: &Study, model: &str, learner: &Learner) -> String {
    let fit = study.exponent(model, learner);
    fit.map_or("no fit".to_owned(), |fit| {
        format!("{:.2} ± {:.2}", fit.mean, fit.half_width.unwrap_or(f64::NAN))
    })
}

fn per_step(runs: &Runs, metric: Metric) -> f64 {
    runs.mean(metric).map_or(f64::NAN, |total| total.mean / runs.steps as f64)
}

fn goes_to_zero(study: &Study, learner: &Learner) -> Claim {
    let all = study.by_horizon("queue", learner);
    let (long, short) =
        (all[all.len() - 1], all.iter().find(|runs| 100 * runs.steps == learner.longest()));
    let cut = short.map_or(f64::NAN, |short| 100.0 * loss(short).mean / loss(long).mean);
    let [regret, violation] =
        [Metric::Regret, Metric::Violation(0)].map(|metric| significant(per_step(long, metric), 2));
    Claim {
        statement: format!("{}: average regret and violation go to 0", learner.name),
        measured: format!(
            "{regret} and {violation} at T = {}; loss per step cut {cut:.0}-fold",
            steps(long.steps)
        ),
        held: cut >= 3.0,
    }
}

fn grows_as_proved(study: &Study, model: &str, learner: &Learner) -> Claim {
    let theory = learner.theory.expect("the talk's learners have theorems");
    Claim {
        statement: format!("{}: loss grows as T^{theory} at most, on {model}", learner.name),
        measured: format!("power {}", fitted(study, model, learner)),
        held: study.exponent(model, learner).is_some_and(|fit| fit.mean <= theory + LOGARITHMS),
    }
}

/// The step from which the mean violation stays at or below zero.
fn violation_ends(runs: &Runs) -> Option<u64> {
    let curve = runs.curve(Metric::Violation(0));
    curve
        .iter()
        .rev()
        .take_while(|(_, violation)| violation.mean <= 0.0)
        .last()
        .map(|(step, _)| *step as u64)
}

fn tightening_works(study: &Study, learner: &Learner) -> [Claim; 2] {
    let runs = study.by_epsilon(learner);
    let (lower, higher) = (runs[1].1, runs[2].1);
    let violation = per_step(lower, Metric::Violation(0));
    let ends = [lower, higher].map(violation_ends);
    let [late, soon] =
        ends.map(|end| end.map_or("never".to_owned(), |step| format!("step {}", steps(step))));
    [
        Claim {
            statement: format!("{}: epsilon = {} gives zero violation", learner.name, EPSILONS[0]),
            measured: format!(
                "average violation {} at T = {}",
                significant(violation, 2),
                steps(lower.steps)
            ),
            held: violation <= 0.0,
        },
        Claim {
            statement: format!("{}: epsilon = {} gets there sooner", learner.name, EPSILONS[1]),
            measured: format!("{soon}, against {late}"),
            held: ends[1].is_some_and(|soon| ends[0].is_none_or(|late| soon < late)),
        },
    ]
}

fn block_length_has_an_optimum(study: &Study) -> Claim {
    let losses = study.loss_by_block_length();
    let best = losses
        .iter()
        .min_by(|a, b| a.1.mean.total_cmp(&b.1.mean))
        .expect("several lengths were run");
    let (first, last) = (&losses[0], &losses[losses.len() - 1]);
    let [short, middle, long] =
        [first, best, last].map(|(length, loss)| format!("{:.0} at H = {length}", loss.mean));
    Claim {
        statement: format!("{}: H can be too small and too large", LEARNERS[0].name),
        measured: format!("loss {short}, {middle}, {long}"),
        held: first.1.mean.min(last.1.mean) > 1.5 * best.1.mean,
    }
}
