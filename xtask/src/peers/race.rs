//! Timings, and the verdict on one row.

use anyhow::{Context, Result, bail};
use cmdp_lab::significant;
use cpu_time::ProcessTime;

pub(super) const HEADER: &str = "\
| Row | Ours | Fastest peer | Its time | Ratio | Target | Our answer | Its answer |
|---|---|---|---|---|---|---|---|
";

/// A finished piece of work.
#[derive(Clone, Copy, Debug, serde::Deserialize)]
pub(super) struct Timing {
    pub(super) seconds: f64,
    /// `None` where the goal is infeasible.
    pub(super) answer: Option<f64>,
}

impl Timing {
    /// The median CPU time of as many repeats as fill a second.
    pub(super) fn of(mut work: impl FnMut() -> Result<Option<f64>>) -> Result<Self> {
        let mut repeats = Vec::new();
        let began = ProcessTime::now();
        while repeats.is_empty() || began.elapsed().as_secs() < 1 {
            let start = ProcessTime::now();
            let answer = work()?;
            repeats.push(Self { seconds: start.elapsed().as_secs_f64(), answer });
        }
        repeats.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
        Ok(repeats[repeats.len() / 2])
    }
}

/// How one peer fared at one setting.
pub(super) enum Attempt {
    Finished(Timing),
    /// Stopped after this many seconds.
    Stopped(f64),
    Failed(String),
}

/// Our timing and the peers' attempts at the same work.
pub(super) struct Race {
    ours: Timing,
    /// How many units of work the timings cover, and their name.
    per: Option<(f64, &'static str)>,
    /// The relative difference within which answers must agree, where they should.
    tolerance: Option<f64>,
    /// Whether the ratio is of the answers, which are then costs too, and not of the times.
    is_of_answers: bool,
    attempts: Vec<(String, Attempt)>,
}

impl Race {
    pub(super) fn new(
        ours: Timing,
        per: Option<(f64, &'static str)>,
        tolerance: Option<f64>,
    ) -> Self {
        let race = Self { ours, per, tolerance, is_of_answers: false, attempts: Vec::new() };
        eprintln!("  ours: {}, answer {}", race.time(ours.seconds), answer(ours.answer));
        race
    }

    pub(super) fn of_answers(self) -> Self {
        Self { is_of_answers: true, ..self }
    }

    pub(super) fn add(&mut self, peer: &str, attempt: Attempt) {
        match &attempt {
            Attempt::Finished(timing) => eprintln!(
                "  {peer}: {}, answer {}",
                self.time(timing.seconds),
                answer(timing.answer)
            ),
            Attempt::Stopped(seconds) => eprintln!("  {peer}: stopped at {}", self.time(*seconds)),
            Attempt::Failed(reason) => eprintln!("  {peer}: failed: {reason}"),
        }
        self.attempts.push((peer.to_owned(), attempt));
    }

    fn finished(&self) -> impl Iterator<Item = (&str, Timing)> {
        self.attempts.iter().filter_map(|(peer, attempt)| match attempt {
            Attempt::Finished(timing) => Some((peer.as_str(), *timing)),
            _ => None,
        })
    }

    /// The fastest peer that finished.
    pub(super) fn leader(&self) -> Option<(&str, Timing)> {
        self.finished().min_by(|one, other| one.1.seconds.total_cmp(&other.1.seconds))
    }

    fn agrees(&self, theirs: Timing) -> bool {
        match (self.tolerance, self.ours.answer, theirs.answer) {
            (None, ..) => true,
            (Some(share), Some(ours), Some(theirs)) => {
                (ours - theirs).abs() <= share * ours.abs().max(0.1)
            }
            (_, ours, theirs) => ours == theirs,
        }
    }

    /// The row in Markdown. Answers that differ are an error, because the times then mean nothing.
    pub(super) fn table_row(&self, name: &str, target: f64) -> Result<String> {
        if let Some((peer, timing)) = self.finished().find(|&(_, timing)| !self.agrees(timing)) {
            bail!(
                "our answer is {}, but {peer} gives {}",
                answer(self.ours.answer),
                answer(timing.answer)
            );
        }
        let stopped = self.attempts.iter().find_map(|(peer, attempt)| match attempt {
            Attempt::Stopped(seconds) => {
                Some((peer.as_str(), "over ", *seconds, "none".to_owned()))
            }
            _ => None,
        });
        let leader =
            self.leader().map(|(peer, timing)| (peer, "", timing.seconds, answer(timing.answer)));
        let (peer, over, seconds, theirs) = leader.or(stopped).context("every peer failed")?;
        let ratio = match self.leader().and_then(|(_, it)| it.answer.zip(self.ours.answer)) {
            Some((theirs, ours)) if self.is_of_answers => theirs / ours,
            _ => seconds / self.ours.seconds,
        };
        let verdict = if ratio >= target { "met" } else { "NOT met" };
        Ok(format!(
            "| {name} | {} | {peer} | {over}{} | {over}{}x | {target}x, {verdict} | {} | {theirs} |\n",
            self.time(self.ours.seconds),
            self.time(seconds),
            significant(ratio, 3),
            answer(self.ours.answer),
        ))
    }

    fn time(&self, seconds: f64) -> String {
        let each = seconds / self.per.map_or(1.0, |(count, _)| count);
        let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "us")];
        let (size, unit) =
            units.into_iter().find(|&(size, _)| each >= size).unwrap_or((1e-9, "ns"));
        let per = self.per.map(|(_, name)| format!("/{name}")).unwrap_or_default();
        format!("{} {unit}{per}", significant(each / size, 3))
    }
}

fn answer(value: Option<f64>) -> String {
    value.map_or_else(|| "infeasible".to_owned(), |value| significant(value, 7))
}

#[test]
fn a_row_takes_the_fastest_peer_and_fails_on_another_answer() {
    let timing = |seconds, answer| Timing { seconds, answer };
    let mut race = Race::new(timing(0.5, Some(1.0)), None, Some(1e-4));
    race.add("broken", Attempt::Failed("no".to_owned()));
    assert!(race.table_row("row", 10.0).is_err());
    race.add("slow", Attempt::Stopped(60.0));
    assert!(race.table_row("row", 10.0).unwrap().contains("over 120x | 10x, met"));
    race.add("fast", Attempt::Finished(timing(2.0, Some(1.00001))));
    assert!(race.table_row("row", 10.0).unwrap().contains("x | 10x, NOT met"));
    race.add("wrong", Attempt::Finished(timing(3.0, None)));
    assert!(
        race.table_row("row", 10.0).unwrap_err().to_string().contains("wrong gives infeasible")
    );
}
