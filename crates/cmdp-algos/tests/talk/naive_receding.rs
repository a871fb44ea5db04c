//! `lsvi`'s receding plan and adaptive multipliers beside their formulas, over the whole history.

use cmdp_algos::lsvi::Lsvi;
use cmdp_core::{FeatureTable, Features, LearnError, Learner, pick};
use nalgebra::{DMatrix, DVector};

use crate::world::*;

const H: usize = 4;
const BETA: f64 = 0.7;
const ALPHA: f64 = 3.0;
const RIDGE: f64 = 0.6;
const ETA_DUAL: f64 = 0.5;
const SETTINGS: &str = "horizon=4 beta=0.7 alpha=3 ridge=0.6 eta_dual=0.5 constant=no tolerance=0";

/// A step's features, terms and next state.
type Sample = (DVector<f64>, Vec<f64>, usize);

struct Plan {
    inverse: DMatrix<f64>,
    weights: Vec<DVector<f64>>,
    ranges: Vec<(f64, f64)>,
    deviation: f64,
    ceiling: f64,
    logarithm: f64,
}

fn priced(prices: &[f64], of: impl Fn(usize) -> f64) -> f64 {
    prices.iter().enumerate().map(|(j, price)| price * of(j)).sum()
}

impl Plan {
    /// The policy and each `V_j` in a state.
    fn evaluate(&self, actions: &[DVector<f64>], prices: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let q = |j: usize, phi: &DVector<f64>, cap: f64| {
            let fit =
                |j: usize| phi.dot(&self.weights[j]).clamp(self.ranges[j].0, self.ranges[j].1);
            let square = phi.dot(&(&self.inverse * phi));
            let bonus = BETA * self.deviation * (square.sqrt() + 0.6 * self.logarithm * square)
                + RIDGE * self.ceiling * square;
            let room = cap - priced(prices, fit);
            fit(j) + if j == 0 { bonus.min(room.max(0.0)) } else { 0.0 }
        };
        let cap = self.ceiling + BETA * self.deviation;
        let policy =
            naive_softmax(actions.iter().map(|phi| ALPHA * priced(prices, |j| q(j, phi, cap))));
        let value =
            |j| actions.iter().zip(&policy).map(|(phi, p)| p * q(j, phi, self.ceiling)).sum();
        let values = (0..prices.len()).map(value).collect();
        (policy, values)
    }

    fn new(history: &[Sample], features: &FeatureTable, prices: &[f64]) -> Self {
        let (d, steps, terms) = (features.dimension(), history.len() as f64, 0..prices.len());
        let gram = history.iter().map(|(phi, ..)| phi * phi.transpose());
        let inverse = gram.fold(DMatrix::identity(d, d) * RIDGE, |sum, own| sum + own);
        let inverse = inverse.try_inverse().unwrap();
        let sum = |of: &dyn Fn(&Sample) -> f64| {
            history.iter().fold(DVector::zeros(d), |sum, step| sum + &step.0 * of(step))
        };
        let explained = |of: &dyn Fn(&Sample) -> f64| sum(of).dot(&(&inverse * sum(of)));
        let mut plan = Self {
            inverse: inverse.clone(),
            weights: terms.clone().map(|j| &inverse * sum(&|step| step.1[j])).collect(),
            ranges: vec![(0.0, 1.0); prices.len()],
            deviation: 0.0,
            ceiling: 1.0,
            logarithm: (1.0 + steps / d as f64).ln(),
        };
        if history.is_empty() {
            return plan;
        }
        let (best, constant) = (priced(prices, |_| 1.0), &inverse * sum(&|_| 1.0));
        let arrivals =
            [0, 1, 2, 3].map(|x| sum(&|step| f64::from(step.2 == x)).dot(&constant).max(0.0));
        let mean = |of: &dyn Fn(usize) -> f64| {
            (0..4).map(|x| arrivals[x] * of(x)).sum::<f64>() / arrivals.iter().sum::<f64>()
        };
        let range = |of: &dyn Fn(usize) -> f64| {
            let seen = (0..4).filter(|&x| arrivals[x] > 0.0).map(of);
            seen.fold((0.0_f64, 0.0_f64), |(low, high), value| (low.min(value), high.max(value)))
        };
        let residual = |j: usize| {
            history.iter().map(|step| step.1[j].powi(2)).sum::<f64>() - explained(&|step| step.1[j])
        };
        let variance =
            priced(prices, |j| prices[j] * residual(j)) / steps + 0.3 * best * best / steps.sqrt();
        let gain = priced(prices, |j| sum(&|step| step.1[j]).dot(&constant)) / steps;
        (plan.deviation, plan.ceiling) = (variance.sqrt(), best);
        for _ in 1..H {
            let values = [0, 1, 2, 3].map(|x| plan.evaluate(&vectors(features, &x), prices).1);
            let centred = |j: usize, x: usize| values[x][j] - mean(&|x| values[x][j]);
            let total = |x: usize| priced(prices, |j| centred(j, x));
            for j in terms.clone() {
                plan.weights[j] = &inverse * sum(&|step| step.1[j] + centred(j, step.2));
                let (low, high) = range(&|x| centred(j, x));
                plan.ranges[j] = (low, high + 1.0);
            }
            let rest = mean(&|x| total(x).powi(2)) - explained(&|step| total(step.2)) / steps;
            plan.deviation = (variance + rest.max(0.0)).sqrt();
            plan.ceiling = range(&total).1 + gain;
        }
        plan
    }
}

#[test]
fn agrees_step_for_step_on_tables() {
    let model = uneven_model();
    for (features, count) in feature_tables(&model).into_iter().zip([2, 1, 2]) {
        let (problem, given) = (uneven_problem(&model, count), settings(SETTINGS));
        let mut learner =
            Lsvi::new(features.clone(), &problem, 200, &given, learner_stream()).unwrap();
        let (mut run, mut stream, mut history) = (Run::new(&model, 1), learner_stream(), vec![]);
        let mut prices = Vec::from_iter((0..=count).map(|j| f64::from(j == 0)));
        let (mut debts, mut squares) = ([0.0; 2], [0.0; 2]);
        for block in (1..=50).map(f64::from) {
            let plan = Plan::new(&history, &features, &prices);
            for _ in 0..H {
                let actions = vectors(&features, &run.state);
                let action = pick(&plan.evaluate(&actions, &prices).0, &mut stream);
                assert_eq!(run.step(&mut learner), action);
                let terms = unit_signals(&problem, &run.signals);
                history.push((actions[action].clone(), terms, run.state));
            }
            for (k, bound) in problem.unit_bounds().iter().enumerate() {
                let shortfall: f64 = history.iter().rev().take(H).map(|s| bound - s.1[1 + k]).sum();
                debts[k] += shortfall;
                squares[k] += (4.0 / block).min(1.0) * (shortfall.powi(2) - squares[k]);
                let rms = squares[k].sqrt();
                let gradient = shortfall + (2.0 * debts[k] / block).clamp(-0.2 * rms, 0.2 * rms);
                let step = ETA_DUAL * (gradient / (rms * block.sqrt())).clamp(-1.0, 1.0);
                let offset = 0.3 / block.sqrt();
                prices[1 + k] = ((prices[1 + k] + offset) * step.exp() - offset).clamp(0.0, 100.0);
            }
            check_close(&learner.prices(), &problem.prices_from_unit(&prices[1..]), 1e-9);
        }
        assert!(prices[1..].iter().any(|&y| y > 0.0));
    }
}

#[test]
fn settings_that_only_a_block_plan_has_select_it() {
    let model = uneven_model();
    let plan = |given| {
        let (features, problem) = (FeatureTable::one_hot(model.pairs()), uneven_problem(&model, 1));
        let learner = Lsvi::new(features, &problem, 200, &settings(given), learner_stream())?;
        Ok::<_, LearnError>(learner.parameters().get("plan").unwrap().to_owned())
    };
    assert_eq!(plan("beta=1").unwrap(), "receding");
    for given in ["eta=0.1", "kappa=1", "floor=no", "plan=block"] {
        assert_eq!(plan(given).unwrap(), "block");
    }
    assert!(plan("plan=receding eta=0.1").unwrap_err().to_string().contains("must be `block`"));
}
