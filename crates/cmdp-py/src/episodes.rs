//! Episodes as the one long run that a learner expects: the last step of each leads to the next start.

use cmdp_algos::pacer;
use cmdp_core::{Constraint, Features, Goal, Learner, Problem, Signal, Transition};
use serde::{Deserialize, Serialize};

use crate::{
    algorithms::{AnyLearner, Recipe, State, on_any},
    error::{Error, Result},
};

/// The version of the stored [`Run`].
const FORMAT: u32 = 1;
/// A run that takes this many steps without an ending is taken to have no episodes.
const LONGEST_FIRST_EPISODE: usize = 10_000;
/// The most features that are kept of those steps.
const MOST_KEPT: usize = 10_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    None,
    Terminated,
    Truncated,
}

#[derive(Serialize, Deserialize)]
struct Step {
    states: [State; 2],
    action: usize,
    signals: Vec<f64>,
}

/// What is known of the run, apart from what the learner keeps.
#[derive(Serialize, Deserialize)]
pub(crate) struct Run {
    /// As it was given, with the present bounds.
    pub(crate) goal: Goal,
    /// Whether the goal is on totals for each episode.
    pub(crate) is_total: bool,
    pub(crate) totals: Vec<f64>,
    pub(crate) steps: u64,
    pub(crate) episodes: u64,
    time_limit: Option<u64>,
    /// The steps of the present episode.
    age: u64,
    /// Every step so far, for as long as an ending would make the goal one on totals.
    first_episode: Option<Vec<Step>>,
    /// The last step of an episode, until the next start is known.
    waiting: Option<Step>,
}

pub(crate) struct Driver {
    recipe: Recipe,
    signals: Vec<Signal>,
    pub(crate) learner: AnyLearner,
    pub(crate) run: Run,
}

/// The signals with one more that counts the episodes, and the goal for each unit of that.
pub(crate) fn for_each_episode(signals: &[Signal], goal: &Goal) -> Result<(Vec<Signal>, Goal)> {
    let mut name = "episodes".to_owned();
    while signals.iter().any(|signal| signal.name == name) {
        name.push('_');
    }
    let all = [signals, &[Signal::new(name, 0.0, 1.0)]].concat();
    let goal = cmdp_lab::goal_per(goal, &all, Some(signals.len()))?;
    Ok((all, goal))
}

fn problem(recipe: &Recipe, signals: &[Signal], goal: &Goal, is_total: bool) -> Result<Problem> {
    if !is_total {
        return Ok(Problem::new(signals, goal)?);
    }
    let (signals, mut total) = for_each_episode(signals, goal)?;
    // The other learners take no ratio as their objective.
    if recipe.algorithm != pacer::NAME {
        total.objective.clone_from(&goal.objective);
    }
    Ok(Problem::new(&signals, &total)?)
}

impl Driver {
    /// Without `total`, the goal becomes one on totals when the first episode ends.
    pub(crate) fn new(
        recipe: Recipe,
        signals: Vec<Signal>,
        goal: Goal,
        total: Option<bool>,
        time_limit: Option<u64>,
    ) -> Result<Self> {
        let run = Run {
            goal,
            is_total: total == Some(true),
            totals: vec![0.0; signals.len()],
            steps: 0,
            episodes: 0,
            time_limit,
            age: 0,
            first_episode: total.is_none().then(Vec::new),
            waiting: None,
        };
        Self::assemble(recipe, signals, run, None)
    }

    fn assemble(
        recipe: Recipe,
        signals: Vec<Signal>,
        run: Run,
        saved: Option<&[u8]>,
    ) -> Result<Self> {
        let learner = recipe.build(&problem(&recipe, &signals, &run.goal, run.is_total)?, saved)?;
        Ok(Self { recipe, signals, learner, run })
    }

    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>> {
        use crate::algorithms::Stored;
        let learner = on_any!(&self.learner, |learner| learner.to_bytes())?;
        Ok([postcard::to_extend(&(FORMAT, &self.run), Vec::new()).map_err(Error::value)?, learner]
            .concat())
    }

    pub(crate) fn restore(recipe: Recipe, signals: Vec<Signal>, bytes: &[u8]) -> Result<Self> {
        let damaged = |cause| Error::value(format!("the saved learner is damaged: {cause}"));
        let (format, bytes): (u32, _) = postcard::take_from_bytes(bytes).map_err(damaged)?;
        if format != FORMAT {
            return Err(Error::value("the learner was saved by a later release"));
        }
        let (run, bytes) = postcard::take_from_bytes(bytes).map_err(damaged)?;
        Self::assemble(recipe, signals, run, Some(bytes))
    }

    #[inline]
    fn learn(&mut self, [state, next]: [&State; 2], action: usize, signals: &[f64]) -> Result<()> {
        Ok(on_any!(&mut self.learner, |learner, view| {
            learner.observe(Transition { state: view(state), action, signals, next: view(next) })
        })?)
    }

    /// If an episode has just ended, learns that its last step led to `start`.
    #[inline]
    pub(crate) fn resume(&mut self, start: &State) -> Result<()> {
        match self.run.waiting.take() {
            Some(last) => self.learn([&last.states[0], start], last.action, &last.signals),
            None => Ok(()),
        }
    }

    #[inline]
    pub(crate) fn observe(
        &mut self,
        states: &[State; 2],
        action: usize,
        signals: &mut Vec<f64>,
        ending: Ending,
    ) -> Result<()> {
        self.check(signals)?;
        self.resume(&states[0])?;
        if ending != Ending::None {
            self.begin_totals()?;
        }
        // For an average, a truncation only interrupts the run. For a total it leads to a start, but
        // dynamics that are fitted over variables would take that rare jump for their own noise.
        let is_table = self.recipe.features.table().is_some();
        let restarts = ending == Ending::Terminated
            || (ending == Ending::Truncated && self.run.is_total && is_table);
        if self.run.is_total {
            signals.push(self.run.share_of_episode(ending));
        }
        let step = || Step { states: states.clone(), action, signals: signals.clone() };
        match restarts {
            true => self.run.waiting = Some(step()),
            false => self.learn(states.each_ref(), action, signals)?,
        }
        let run = &mut self.run;
        if let Some(steps) = &mut run.first_episode {
            steps.push(step());
            if steps.len() >= LONGEST_FIRST_EPISODE
                || steps.len() * states[0].rows.len() > MOST_KEPT
            {
                run.first_episode = None;
            }
        }
        run.totals.iter_mut().zip(&*signals).for_each(|(total, value)| *total += value);
        run.steps += 1;
        run.episodes += u64::from(ending != Ending::None);
        run.age = if ending == Ending::None { run.age + 1 } else { 0 };
        Ok(())
    }

    /// The learner checks this too, but may not see the step until later.
    #[inline]
    fn check(&self, values: &[f64]) -> Result<()> {
        match self.signals.iter().zip(values).find(|(signal, value)| !signal.contains(**value)) {
            Some((Signal { name, low, high }, value)) => Err(Error::value(format!(
                "signal `{name}` is {value}, outside its range of {low} to {high}; \
                 give its range, as in ranges={{{name:?}: (low, high)}}"
            ))),
            None => Ok(()),
        }
    }

    /// Starts afresh with a goal on totals, unless the criterion is settled.
    fn begin_totals(&mut self) -> Result<()> {
        let Some(steps) = self.run.first_episode.take() else { return Ok(()) };
        let problem = problem(&self.recipe, &self.signals, &self.run.goal, true)?;
        (self.learner, self.run.is_total) = (self.recipe.build(&problem, None)?, true);
        steps.into_iter().try_for_each(|mut step| {
            step.signals.push(0.0);
            self.learn(step.states.each_ref(), step.action, &step.signals)
        })
    }

    /// Learns from a logged step. If it `ends` an episode, its next state is the next one's start.
    pub(crate) fn preload(
        &mut self,
        [state, next]: &[State; 2],
        action: usize,
        signals: &mut Vec<f64>,
        ends: bool,
    ) -> Result<()> {
        let AnyLearner::Pacer(pacer) = &mut self.learner else {
            return Err(Error::value("only `pacer` learns from logged steps"));
        };
        if ends && self.run.first_episode.is_some() {
            return Err(Error::value("for logged episodes, make the learner with total=True"));
        }
        signals.extend(self.run.is_total.then_some(f64::from(ends)));
        pacer.preload(Transition { state, action, signals, next })?;
        self.run.first_episode = None;
        Ok(())
    }

    pub(crate) fn set_bound(&mut self, constraint: &Constraint) -> Result<()> {
        let moved = Problem::new(&self.signals, &self.run.goal)?.with_bound(constraint)?;
        let mut alone = Goal { constraints: vec![constraint.clone()], ..self.run.goal.clone() };
        if self.run.is_total {
            alone = for_each_episode(&self.signals, &alone)?.1;
        }
        on_any!(&mut self.learner, |learner| learner.set_bound(&alone.constraints[0]))?;
        self.run.goal = moved.goal().clone();
        Ok(())
    }
}

impl Run {
    /// What a step adds to the count of episodes. A time limit spreads that count over the steps,
    /// since the state does not tell when the limit will come.
    fn share_of_episode(&self, ending: Ending) -> f64 {
        let share = |steps: u64| self.time_limit.map_or(0.0, |it| steps.min(it) as f64 / it as f64);
        let reached = if ending == Ending::None { share(self.age + 1) } else { 1.0 };
        reached - share(self.age)
    }
}
