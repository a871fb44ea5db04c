//! The systems on which `fit` is measured, each with the rule that writes its logs.

use cmdp_core::{
    Criterion, Environment, FiniteModel, Goal, Policy, Streams,
    log::{Cell, Log, Next, PolicyTable},
};
use cmdp_envs::{Battery, Control, Garnet, Hill, Queue, SpeedQueue, Stock, Thermostat};
use cmdp_plan::Solver;
use rand::RngExt;

/// The steps over which a policy is judged where there is no finite model.
const JUDGED_STEPS: usize = 1_000_000;

pub(crate) trait System: Sync {
    fn log(&self, steps: usize, seed: u64) -> Log;

    /// Each signal's true value, under the logged policy if there is no other.
    fn values(&self, policy: Option<&PolicyTable>) -> Vec<f64>;
}

pub(crate) struct Row {
    pub(crate) name: &'static str,
    pub(crate) goal: Goal,
    pub(crate) optimum: f64,
    pub(crate) steps: &'static [usize],
    pub(crate) system: Box<dyn System>,
}

struct Table {
    model: FiniteModel,
    rule: Policy,
}

impl System for Table {
    fn log(&self, steps: usize, seed: u64) -> Log {
        let (model, mut streams) = (&self.model, Streams::new(seed));
        let mut log = Log::new(["state"], model.signals().iter().map(|signal| &signal.name));
        let (mut state, mut signals) = (model.start_state(), vec![0.0; model.signals().len()]);
        for _ in 0..steps {
            let action = self.rule.act(state, &mut streams.learner);
            let next = model.step(&state, action, &mut streams.environment, &mut signals);
            let [from, to] = [state, next].map(|state| [log.label(Cell::Number(state as f64))]);
            let action = log.label(model.action_name(state, action).into());
            log.record(&from, action, &signals, Next::State(&to)).expect("the step is sound");
            state = next;
        }
        log
    }

    fn values(&self, policy: Option<&PolicyTable>) -> Vec<f64> {
        let policy =
            policy.map_or(self.rule.clone(), |it| it.on_model(&self.model).expect("it fits"));
        cmdp_plan::evaluate(&self.model, &policy.into()).expect("it can be evaluated").averages
    }
}

/// The rule takes `usual` with this chance, and else any action.
fn table(
    name: &'static str,
    model: FiniteModel,
    goal: Goal,
    chance: f64,
    usual: fn(&FiniteModel, usize) -> usize,
) -> Row {
    let mut shares = Policy::uniform(model.pairs()).probabilities().to_vec();
    shares.iter_mut().for_each(|share| *share *= 1.0 - chance);
    (0..model.state_count())
        .for_each(|state| shares[model.pairs().pair(state, usual(&model, state))] += chance);
    let rule = Policy::new(model.pairs(), shares).expect("they sum to 1");
    let best =
        Solver::new().criterion(Criterion::AVERAGE).solve(&model, &goal).expect("it is solved");
    let optimum = best.optimal().expect("the goal is feasible").objective;
    Row { name, goal, optimum, steps: &[3_000, 30_000], system: Box::new(Table { model, rule }) }
}

struct Task<const N: usize> {
    control: Control<N>,
    rule: fn([f64; N]) -> usize,
}

/// The share of a control task's logged actions that are random.
const RANDOM: f64 = 0.2;

impl<const N: usize> Task<N> {
    fn run(
        &self,
        policy: Option<&PolicyTable>,
        (steps, seed): (usize, u64),
        mut visit: impl FnMut([f64; N], usize, &[f64], [f64; N]),
    ) {
        let (mut streams, mut signals) = (Streams::new(seed), [0.0; 2]);
        let mut state = self.control.start(&mut streams.environment);
        let numbers = policy
            .iter()
            .flat_map(|it| it.actions())
            .map(|name| name.parse().expect("it is a number"));
        let (numbers, grid): (Vec<usize>, _) =
            (numbers.collect(), policy.and_then(PolicyTable::grid));
        for _ in 0..steps {
            let stream = &mut streams.learner;
            let action = match grid {
                Some(grid) => numbers[grid.act(&state, stream).expect("it fits")],
                None if stream.random_bool(RANDOM) => {
                    stream.random_range(0..self.control.action_count(&state))
                }
                None => (self.rule)(state),
            };
            let next = self.control.step(&state, action, &mut streams.environment, &mut signals);
            visit(state, action, &signals, next);
            state = next;
        }
    }
}

impl<const N: usize> System for Task<N> {
    fn log(&self, steps: usize, seed: u64) -> Log {
        let columns = self.control.variables().iter().map(|variable| &variable.name);
        let mut log = Log::new(columns, self.control.signals().iter().map(|signal| &signal.name));
        self.run(None, (steps, seed), |state, action, signals, next| {
            let [from, to] = [state, next].map(|state| state.map(|value| log.label(value.into())));
            let action = log.label(Cell::Number(action as f64));
            log.record(&from, action, signals, Next::State(&to)).expect("the step is sound");
        });
        log
    }

    fn values(&self, policy: Option<&PolicyTable>) -> Vec<f64> {
        let mut means = vec![0.0; 2];
        self.run(policy, (JUDGED_STEPS, u64::MAX), |_, _, signals, _| {
            means
                .iter_mut()
                .zip(signals)
                .for_each(|(mean, value)| *mean += value / JUDGED_STEPS as f64);
        });
        means
    }
}

fn task<const N: usize>(
    name: &'static str,
    (control, goal): (Control<N>, Goal),
    optimum: f64,
    rule: fn([f64; N]) -> usize,
) -> Row {
    Row { name, goal, optimum, steps: &[30_000], system: Box::new(Task { control, rule }) }
}

pub(crate) fn rows() -> Result<Vec<Row>, cmdp_envs::BuildError> {
    let cheapest = |model: &FiniteModel, state: usize| {
        let costs = &model.means(1)[model.pairs().of(state)];
        (0..costs.len()).min_by(|&a, &b| costs[a].total_cmp(&costs[b])).unwrap_or(0)
    };
    let (speed_queue, garnet) = (
        SpeedQueue { states: 60, ..Default::default() },
        Garnet { states: 50, ..Default::default() },
    );
    let (battery, thermostat) = (Battery::default(), Thermostat::default());
    let (stock, hill) = (Stock::default(), Hill::default());
    Ok(vec![
        table(
            "queue",
            Queue::default().build()?,
            Goal::minimize("transmissions").at_most("queue", 2.0),
            0.8,
            |_, _| 1,
        ),
        table(
            "speed-queue",
            speed_queue.build()?,
            Goal::minimize("power").at_most("length", 3.0),
            0.4,
            |_, _| 3,
        ),
        table("garnet", garnet.build()?, garnet.goal(), 0.5, cheapest),
        task("battery", (battery.build()?, battery.goal()), 0.1038, |_| 2),
        task("thermostat", (thermostat.build()?, thermostat.goal()), 1.2627, |[room, _]| {
            if room < 22.0 { 3 } else { 0 }
        }),
        task("stock", (stock.build()?, stock.goal()), 2.614, |[stock, due, later]| {
            ((24.0 - stock) / 4.0 - due - later).round().clamp(0.0, 4.0) as usize
        }),
        task("hill", (hill.build()?, hill.goal()), -0.0306, |[_, speed]| match speed {
            _ if speed.abs() > 0.008 => 1,
            _ => {
                if speed < 0.0 {
                    0
                } else {
                    2
                }
            }
        }),
    ])
}
