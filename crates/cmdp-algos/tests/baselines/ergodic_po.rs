use cmdp_algos::ergodic_po::ErgodicPo;
use cmdp_core::{Learner, Problem, Settings, Streams};
use cmdp_envs::Garnet;

use crate::{Counts, check_beats_uniform, check_refusals, number, run};

const STATES: usize = 4;
const ACTIONS: usize = 3;
type Table = [[f64; ACTIONS]; STATES];

/// The update as the documentation states it, from each epoch's whole trajectory.
struct Naive {
    settings: Settings,
    problem: Problem,
    counts: Counts,
    /// Each step's state and terms.
    epoch: Vec<(usize, Vec<f64>)>,
    policy: Table,
    values: [f64; STATES],
    multipliers: [f64; 2],
    weights: [f64; 3],
}

impl Naive {
    fn get(&self, name: &str) -> f64 {
        number(&self.settings, name)
    }

    fn priced(&self, terms: &[f64]) -> f64 {
        terms.iter().zip(self.weights).map(|(term, weight)| term * weight).sum()
    }

    fn estimate_values(&mut self) {
        let (length, spacing) = (self.get("rollout") as usize, self.get("spacing") as usize);
        let returns: [Vec<f64>; STATES] = std::array::from_fn(|state| {
            let (mut step, mut returns) = (0, Vec::new());
            while step + length <= self.epoch.len() {
                if self.epoch[step].0 == state {
                    let steps = &self.epoch[step..step + length];
                    returns.push(steps.iter().map(|(_, terms)| self.priced(terms)).sum());
                    step += spacing;
                } else {
                    step += 1;
                }
            }
            returns
        });
        let mean = |list: &[f64]| list.iter().sum::<f64>() / list.len().max(1) as f64;
        let has_baseline = self.settings.get("baseline") == Some("yes");
        let (baseline, memory) =
            (f64::from(has_baseline) * mean(&returns.concat()), self.get("memory"));
        for (value, own) in self.values.iter_mut().zip(&returns) {
            let share = own.len() as f64 / (own.len() as f64 + memory);
            *value = match share.is_nan() {
                true => 0.0,
                false => share * (mean(own) - baseline) + (1.0 - share) * *value,
            };
        }
    }

    /// The greatest expectation of `values` over the Bernstein confidence set.
    fn optimistic(&self, s: usize, a: usize, values: [f64; STATES]) -> f64 {
        let visits = self.counts.visits(s, a);
        let alpha = if visits == 0.0 { 1.0 } else { self.get("iota") / visits };
        let interval = |next: usize| {
            let p = if visits == 0.0 { 0.0 } else { self.counts.kernel(s, a)[next] };
            let radius = 4.0 * (p * alpha).sqrt() + 28.0 * alpha;
            ((p - radius).max(0.0), p + radius)
        };
        let mut kernel: [f64; STATES] = std::array::from_fn(|next| interval(next).0);
        let mut order = Vec::from_iter(0..STATES);
        order.sort_by(|&x, &y| values[y].total_cmp(&values[x]));
        for next in order {
            kernel[next] = (kernel[next] + 1.0 - kernel.iter().sum::<f64>()).min(interval(next).1);
        }
        kernel.iter().zip(values).map(|(p, value)| p * value).sum()
    }

    fn bonuses(&self) -> Table {
        let mean = |table: &Table, s: usize| -> f64 {
            (0..ACTIONS).map(|a| self.policy[s][a] * table[s][a]).sum()
        };
        let rarity = table(|s, a| 1.0 / self.counts.visits(s, a).max(1.0).sqrt());
        (0..self.get("rollout") as usize).fold(Table::default(), |later, _| {
            let values = std::array::from_fn(|s| mean(&later, s));
            table(|s, a| rarity[s][a] + mean(&rarity, s) + self.optimistic(s, a, values))
        })
    }

    fn end_epoch(&mut self) {
        self.estimate_values();
        let rewards = table(|s, a| self.priced(&self.counts.means(s, a)));
        let kernels: [[_; ACTIONS]; STATES] =
            std::array::from_fn(|s| std::array::from_fn(|a| self.counts.kernel(s, a)));
        let q = |s: usize, a: usize, values: [f64; STATES]| {
            rewards[s][a] + kernels[s][a].iter().zip(values).map(|(p, v)| p * v).sum::<f64>()
        };
        for _ in 1..self.get("backups") as usize {
            let values: [f64; STATES] = std::array::from_fn(|s| {
                (0..ACTIONS).map(|a| self.policy[s][a] * q(s, a, self.values)).sum()
            });
            self.values = values.map(|value| value - values.iter().sum::<f64>() / STATES as f64);
        }
        let bonuses = self.bonuses();
        let scores = table(|s, a| q(s, a, self.values) + self.get("bonus") * bonuses[s][a]);
        let spreads = scores.map(|mut row| {
            row.sort_by(f64::total_cmp);
            let is_normalized = self.settings.get("normalize") == Some("yes");
            if is_normalized { row[ACTIONS - 1] - row[0] + 0.1 } else { 1.0 }
        });
        let raised =
            table(|s, a| self.policy[s][a] * (self.get("theta") * scores[s][a] / spreads[s]).exp());
        let floor = self.get("floor");
        self.policy = raised.map(|row| {
            // Bisects for the factor at which the floored weights sum to 1.
            let floored = |factor: f64| row.map(|weight| (factor * weight).max(floor));
            let (mut low, mut high) = (0.0, 1.0 / row.iter().sum::<f64>());
            for _ in 0..60 {
                let middle = (low + high) / 2.0;
                *if floored(middle).iter().sum::<f64>() > 1.0 { &mut high } else { &mut low } =
                    middle;
            }
            floored(high)
        });
        let mixed = &self.epoch[self.get("rollout") as usize..];
        for j in 0..2 {
            let mean = mixed.iter().map(|step| step.1[1 + j]).sum::<f64>() / mixed.len() as f64;
            let shortfall = self.problem.unit_bounds()[j] + self.get("epsilon") - mean;
            let stepped =
                |from: f64, by| (from + self.get(by) * shortfall).clamp(0.0, self.get("xi"));
            let multiplier = stepped(self.multipliers[j], "eta_dual");
            (self.multipliers[j], self.weights[1 + j]) =
                (multiplier, stepped(multiplier, "damping"));
        }
        self.epoch.clear();
    }
}

fn table(entry: impl Fn(usize, usize) -> f64) -> Table {
    std::array::from_fn(|s| std::array::from_fn(|a| entry(s, a)))
}

#[test]
fn it_agrees_epoch_for_epoch_with_its_formulas() {
    let garnet = Garnet { states: STATES, actions: ACTIONS, constraints: 2, ..Garnet::default() };
    let model = garnet.build().unwrap();
    let problem = Problem::new(model.signals(), &garnet.goal()).unwrap();
    for given in [
        "epsilon=0.1 floor=0.05",
        "epsilon=0.1 epoch=9 rollout=4 backups=2 iota=0.01 bonus=1 floor=0.2",
        "preset=theory mixing_time=1 slater_gap=1 epoch=40 rollout=3 epsilon=0.2",
    ] {
        let Streams { mut environment, learner } = Streams::new(1);
        let settings = Settings::parse(given.split(' ')).unwrap();
        let mut learner =
            ErgodicPo::new(model.pairs(), &problem, 4000, &settings, learner).unwrap();
        let mut naive = Naive {
            settings: learner.parameters(),
            problem: problem.clone(),
            counts: Counts::new(&problem, STATES),
            epoch: Vec::new(),
            policy: table(|_, _| 1.0 / ACTIONS as f64),
            values: [0.0; STATES],
            multipliers: [0.0; 2],
            weights: [1.0, 0.0, 0.0],
        };
        let (mut highest, mut surplus) = (0.0_f64, 0.0);
        run(&model, &mut learner, 4000, &mut environment, |learner, step| {
            surplus += f64::from(step.action == 0) - naive.policy[*step.state][0];
            naive.epoch.push((*step.state, naive.counts.record(&step)));
            if naive.epoch.len() == naive.get("epoch") as usize {
                naive.end_epoch();
                let saved = serde_json::to_value(learner.save()).unwrap();
                for (pair, expected) in naive.policy.as_flattened().iter().enumerate() {
                    let found = saved["memory"]["policy"][pair].as_f64().unwrap();
                    assert!((found / expected - 1.0).abs() < 1e-7, "{given}: {found}, {expected}");
                }
            }
            let prices = problem.prices_from_unit(&naive.multipliers);
            assert!(learner.prices().iter().zip(&prices).all(|(a, b)| (a - b).abs() < 1e-9));
            highest = prices.into_iter().fold(highest, f64::max);
        });
        assert!(highest > 0.01, "the bounds never mattered with {given}");
        assert!(surplus.abs() < 100.0, "{given}: it did not follow its policy");
    }
}

#[test]
fn the_defaults_beat_the_uniform_policy() {
    check_beats_uniform(ErgodicPo::new, 0.4);
}

#[test]
fn bad_input_is_refused() {
    let garnet = Garnet { states: STATES, ..Garnet::default() };
    let model = garnet.build().unwrap();
    let problem = Problem::new(model.signals(), &garnet.goal()).unwrap();
    let new = |given: &[&str]| {
        let settings = Settings::parse(given).unwrap();
        ErgodicPo::new(model.pairs(), &problem, 100, &settings, Streams::new(0).learner)
    };
    check_refusals(new(&[]).unwrap());
    assert_eq!(
        new(&["epoch=5", "rollout=5"]).unwrap_err().to_string(),
        "parameter `epoch` is `5`, but must be more than the 5 steps of a roll-out"
    );
}
