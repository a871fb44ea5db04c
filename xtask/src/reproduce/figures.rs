//! The figures.

use cmdp_lab::{
    Metric, Runs,
    plot::{Axis, Figure, Panel, Series},
    statistics::Estimate,
};

use super::runs::{
    CONTROL_SEEDS, CONTROL_TASK, LEARNERS, MODELS, SEEDS, Study, TRADE_OFF_STEPS, loss, talk,
};

/// Earlier averages are mostly the luck of the first few arrivals.
const FIRST_STEP_SHOWN: f64 = 1000.0;

const QUEUE_UNITS: [&str; 2] = ["transmissions", "packets"];

/// Each figure, with the name of its files.
pub(super) fn all(study: &Study) -> [(&'static str, Figure); 5] {
    [
        ("regret-and-violation", regret_and_violation(study)),
        ("epsilon", epsilon(study)),
        ("scaling", scaling(study)),
        ("horizon", horizon(study)),
        ("control", control(study)),
    ]
}

fn figure(title: &str, note: &str) -> Figure {
    Figure::new(title).caption(format!("{} {note}", Estimate::band_label(SEEDS as usize)))
}

/// Average regret, then average violation, of some labelled runs.
fn averages(title: &str, runs: &[(String, &Runs)], units: [&str; 2], from: f64) -> [Panel; 2] {
    [(Metric::Regret, "regret", units[0]), (Metric::Violation(0), "violation", units[1])].map(
        |(metric, name, unit)| {
            let axis = Axis::linear(format!("{name} / t ({unit})"));
            let panel = Panel::new(format!("{title}average {name}"), Axis::log("step t"), axis)
                .horizontal("", 0.0);
            runs.iter().fold(panel, |panel, (label, runs)| {
                panel.series(Series::means(
                    label,
                    runs.curve_per_step(metric).into_iter().filter(|(step, _)| *step >= from),
                ))
            })
        },
    )
}

fn regret_and_violation(study: &Study) -> Figure {
    let longest = |learner| study.by_epsilon(learner)[0].1;
    let runs: Vec<_> =
        LEARNERS.iter().map(|learner| (learner.name.to_owned(), longest(learner))).collect();
    let figure = figure(
        "Regret and violation go to zero on the packet queue",
        "The queue's numbers and the parameters are ours.",
    );
    averages("", &runs, QUEUE_UNITS, FIRST_STEP_SHOWN).into_iter().fold(figure, Figure::panel)
}

fn epsilon(study: &Study) -> Figure {
    let figure = figure(
        "Tightening the bound by epsilon trades regret for violation",
        "Epsilon is on the [0, 1] scale: 0.02 is 0.18 packets.",
    );
    let panels = talk().flat_map(|learner| {
        let labelled = |(epsilon, runs)| (format!("epsilon = {epsilon}"), runs);
        let runs: Vec<_> = study.by_epsilon(learner).into_iter().map(labelled).collect();
        averages(
            &format!("{}: ", learner.name),
            &runs,
            QUEUE_UNITS,
            learner.longest() as f64 / 100.0,
        )
    });
    panels.fold(figure, Figure::panel)
}

fn scaling(study: &Study) -> Figure {
    let panels = MODELS.map(|model| {
        let panel = Panel::new(model, Axis::log("horizon T"), Axis::log("final loss"));
        LEARNERS.iter().enumerate().fold(panel, |panel, (colour, learner)| {
            let fitted = study
                .exponent(model, learner)
                .map_or("no fit".to_owned(), |fit| format!("T^{:.2}", fit.mean));
            let theory =
                learner.theory.map_or("no theorem".to_owned(), |power| format!("theory {power}"));
            let points = study
                .by_horizon(model, learner)
                .into_iter()
                .map(|runs| (runs.steps as f64, loss(runs)));
            panel.series(
                Series::means(format!("{}: {fitted}, {theory}", learner.name), points)
                    .with_markers()
                    .colour(colour),
            )
        })
    });
    let note = "Each point is a run of its own, and its loss comes from the low-noise regret.";
    panels.into_iter().fold(figure("Loss grows more slowly than time", note), Figure::panel)
}

fn control(study: &Study) -> Figure {
    let caption = format!(
        "{} pacer gets the state's variables, and the others radial basis features.",
        Estimate::band_label(CONTROL_SEEDS as usize)
    );
    let figure = Figure::new(format!("Learning with a continuous state, on {CONTROL_TASK}"));
    let runs = Vec::from_iter(study.control.iter().map(|(name, runs)| (name.to_string(), runs)));
    let panels = averages("", &runs, ["energy", "discomfort"], FIRST_STEP_SHOWN);
    panels.into_iter().fold(figure.caption(caption), Figure::panel)
}

fn horizon(study: &Study) -> Figure {
    let title = format!("{} on queue, T = {TRADE_OFF_STEPS}", LEARNERS[0].name);
    let panel = Panel::new(title, Axis::log("block length H"), Axis::log("final loss"))
        .series(Series::means(LEARNERS[0].name, study.loss_by_block_length()).with_markers());
    figure("Short blocks are myopic; long ones learn too seldom", "").panel(panel)
}
