//! The inner problem against a conic solver, and the search against a grid.

use clarabel::{
    algebra::CscMatrix,
    solver::{DefaultSettingsBuilder, DefaultSolver, IPSolver, SolverStatus, SupportedConeT},
};
use cmdp_core::{
    Environment, FeatureTable, Goal, Layout, ModelBuilder, Policy, Row, Rows, Streams,
};
use nalgebra::{DMatrix, DVector};
use rand::RngExt;

use super::*;

/// Two states with two actions each, watched for a while under the uniform policy.
struct Case {
    features: FeatureTable,
    problem: Problem,
    learner: FixedPoint<FeatureTable>,
    /// Each step's pair, signals on the [0, 1] scale, and next state.
    history: Vec<(usize, [f64; 2], usize)>,
}

impl Case {
    fn new(seed: u64, layout: Layout, steps: usize, settings: &str) -> Self {
        let mut stream = Streams::new(seed).environment;
        let mut builder = ModelBuilder::new(["reward", "cost"]);
        let mut rows = Rows::new(Layout::Dense, 3);
        for _ in 0..2 {
            builder.state();
            for action in [0.0, 0.5] {
                let [x, y, stay]: [f64; 3] = [(); 3].map(|()| stream.random_range(0.1..0.9));
                let signals = [action + x / 2.0, action + y / 2.0];
                builder.action("").outcome(0, stay, &signals).outcome(1, 1.0 - stay, &signals);
                rows.push(Row::Dense(&[1.0, signals[0], stay])).unwrap();
            }
        }
        let model = builder.finish(0).unwrap();
        let features = match layout {
            Layout::OneHot => FeatureTable::one_hot(model.pairs()),
            _ => FeatureTable::new(model.pairs(), &rows).unwrap(),
        };
        let problem =
            Problem::new(model.signals(), &Goal::maximize("reward").at_most("cost", 0.45)).unwrap();
        let settings = Settings::parse(settings.split_whitespace()).unwrap();
        let mut learner =
            FixedPoint::new(features.clone(), &problem, 1_000_000, &settings, stream.clone())
                .unwrap();
        let (mut state, mut signals, mut history) = (0, [0.0; 2], Vec::new());
        for _ in 0..steps {
            let action = Policy::uniform(model.pairs()).act(state, &mut stream);
            let next = model.step(&state, action, &mut stream, &mut signals);
            learner
                .observe(Transition { state: &state, action, signals: &signals, next: &next })
                .unwrap();
            history.push((
                2 * state + action,
                [0, 1].map(|j| problem.terms()[j].to_unit(signals[j])),
                next,
            ));
            state = next;
        }
        learner.memory.experience.settle(&features).unwrap();
        Self { features, problem, learner, history }
    }

    fn programme(&self) -> Programme<'_> {
        let super::WorkingMemory { experience, parameters, .. } = &self.learner.memory;
        Programme::new(experience, experience.successors(&self.features), parameters).unwrap()
    }

    fn vector(&self, pair: usize) -> DVector<f64> {
        let mut vector = DVector::zeros(self.features.dimension());
        self.features.rows().row(pair).add_to(1.0, vector.as_mut_slice());
        vector
    }

    /// The primal inner problem over `(J, w, Lambda^-1/2 e)`, as a second-order cone programme.
    fn conic_gain(&self, policy: &[f64], term: usize) -> Option<f64> {
        let (parameters, d) = (&self.learner.memory.parameters, self.features.dimension());
        let mut gram = DMatrix::identity(d, d) * parameters.ridge;
        let mut ahead = DMatrix::zeros(d, d);
        let [mut sum, mut moment, mut anchor] = [(); 3].map(|()| DVector::zeros(d));
        for &(pair, signals, next) in &self.history {
            let phi = self.vector(pair);
            let mean: DVector<f64> =
                (2 * next..2 * next + 2).map(|pair| self.vector(pair) * policy[pair]).sum();
            gram += &phi * phi.transpose();
            ahead += &phi * mean.transpose();
            moment += &phi * signals[term];
            sum += phi;
            anchor += mean / self.history.len() as f64;
        }
        let restarted = (parameters.restart / (self.history.len() as f64).sqrt()).min(0.1);
        ahead = ahead * (1.0 - restarted) + &sum * anchor.transpose() * restarted;
        let mut rows = DMatrix::zeros(3 * d + 2, 2 * d + 1);
        let mut bounds = DVector::zeros(3 * d + 2);
        rows.view_mut((0, 0), (d, 1)).copy_from(&sum);
        rows.view_mut((0, 1), (d, d)).copy_from(&(&gram - ahead));
        rows.view_mut((0, d + 1), (d, d)).copy_from(&-gram.cholesky().unwrap().l());
        bounds.rows_mut(0, d).copy_from(&moment);
        bounds[d] = parameters.beta;
        rows.view_mut((d + 1, d + 1), (d, d)).fill_diagonal(1.0);
        let last_cone = if parameters.weight_bound > 0.0 {
            bounds[2 * d + 1] = parameters.weight_bound;
            rows.view_mut((2 * d + 2, 1), (d, d)).fill_diagonal(1.0);
            SupportedConeT::SecondOrderConeT(d + 1)
        } else {
            rows[(2 * d + 1, 0)] = -1.0;
            rows.view_mut((2 * d + 1, 1), (1, d)).copy_from(&anchor.transpose());
            SupportedConeT::ZeroConeT(d + 1)
        };
        let cones =
            [SupportedConeT::ZeroConeT(d), SupportedConeT::SecondOrderConeT(d + 1), last_cone];
        let rows: Vec<Vec<f64>> =
            rows.row_iter().map(|row| row.iter().copied().collect()).collect();
        let mut objective = vec![0.0; 2 * d + 1];
        objective[0] = -1.0;
        let settings = DefaultSettingsBuilder::default().verbose(false).build().unwrap();
        let quadratic = CscMatrix::zeros((2 * d + 1, 2 * d + 1));
        let mut solver = DefaultSolver::new(
            &quadratic,
            &objective,
            &CscMatrix::from(&rows),
            bounds.as_slice(),
            &cones,
            settings,
        )
        .unwrap();
        solver.solve();
        match solver.solution.status {
            SolverStatus::Solved => Some(solver.solution.x[0]),
            SolverStatus::PrimalInfeasible => None,
            status => panic!("the conic solver ended with {status:?}"),
        }
    }
}

const FORMS: [&str; 5] = [
    "ridge=0.01",
    "ridge=1 weight_bound=5",
    "ridge=1 beta=3 weight_bound=0.3",
    "ridge=1 beta=2 weight_bound=1",
    "ridge=1 beta=0.1 weight_bound=0.01",
];

#[test]
fn the_inner_value_and_its_gradient_are_the_conic_solvers() {
    for (seed, form) in (0..20).zip(FORMS.iter().cycle()) {
        let case = Case::new(seed, [Layout::OneHot, Layout::Dense][seed as usize % 2], 200, form);
        let programme = case.programme();
        let theta = [0.3, -1.0, 0.8, 0.1][..case.features.dimension()].to_vec();
        let Some(point) = programme.evaluate(theta.clone()) else {
            let mut policy = Vec::new();
            programme.write_policy(&theta, &mut policy);
            assert!(
                (0..2).any(|term| case.conic_gain(&policy, term).is_none()),
                "{form} is not empty"
            );
            continue;
        };
        let nudge = |sign: f64| {
            theta.iter().zip([0.0, 1.0, -0.5, 0.0]).map(|(t, n)| t + sign * 1e-4 * n).collect()
        };
        let [above, below] = [1.0, -1.0].map(|sign| programme.evaluate(nudge(sign)).unwrap());
        for (term, optimism) in point.terms.iter().enumerate() {
            let expected = case.conic_gain(&point.policy, term).unwrap();
            assert!(
                (optimism.gain - expected).abs() < 2e-6,
                "{form}: {} is not {expected}",
                optimism.gain
            );

            let advantages = programme.advantages(&point.policy, &optimism.weights);
            let effect = |pair: usize| {
                point.occupancy[pair / 2]
                    * (above.policy[pair] - below.policy[pair])
                    * advantages[pair]
            };
            let (predicted, change) =
                ((0..4).map(effect).sum::<f64>(), above.terms[term].gain - below.terms[term].gain);
            assert!((predicted - change).abs() < 1e-9, "{form}: {predicted:e} is not {change:e}");
        }
    }
}

#[test]
fn a_radius_is_scaled_by_the_deviation_of_the_next_values() {
    let case = Case::new(3, Layout::OneHot, 400, "ridge=1e-9 beta=2");
    let (mut programme, theta) = (case.programme(), vec![0.3, -1.0, 0.8, 0.1]);
    let point = programme.evaluate(theta.clone()).unwrap();
    programme.normalize(&theta);
    for (term, radius) in point.terms.iter().zip(&programme.radii) {
        let value =
            |x: usize| (2 * x..2 * x + 2).map(|i| point.policy[i] * term.weights[i]).sum::<f64>();
        let squares = (0..4).map(|pair| {
            let steps = case.history.iter().filter(|step| step.0 == pair);
            let values = Vec::from_iter(steps.map(|step| value(step.2)));
            DVector::from_vec(values.clone()).variance() * values.len() as f64
        });
        let variance = squares.sum::<f64>() / 400.0;
        assert!(variance > 1e-5);
        assert!((radius - 2.0 * (variance + 1.0 / 20.0).sqrt()).abs() < 1e-8);
    }
}

#[test]
fn the_search_is_as_good_as_a_grid_over_theta() {
    for seed in 0..16 {
        let (layout, bound) = [(Layout::OneHot, 4.0), (Layout::Dense, 200.0)][seed as usize % 2];
        let form = FORMS[seed as usize / 2 % 2];
        let case = Case::new(seed, layout, 1000, &format!("{form} logit_bound={bound}"));
        let (programme, least) = (case.programme(), case.problem.unit_bounds()[0]);
        // Only the difference between a state's two logits matters, so the grids have two axes.
        let axis = || (-30..=30).map(|tick| f64::from(tick) / 30.0);
        let grid = axis().flat_map(|x| axis().map(move |y| (x, y))).map(|(x, y)| match layout {
            Layout::OneHot => vec![bound * x, 0.0, bound * y, 0.0],
            _ => vec![0.0, bound * x.powi(3), bound * y.powi(3)],
        });
        let best = (grid.filter_map(|theta| programme.evaluate(theta)))
            .filter(|point| point.terms[1].gain >= least)
            .map(|point| point.terms[0].gain)
            .reduce(f64::max);

        let found = search::best_policy(&programme, case.learner.memory.policy.theta()).unwrap();
        assert!(found.point.policy.chunks(2).all(|p| (p[0] / p[1]).ln().abs() <= bound + 1e-9));
        assert!(found.is_feasible || best.is_none(), "seed {seed}");
        assert_eq!(found.is_feasible, found.point.terms[1].gain >= least - 1e-4);
        let gain = found.point.terms[0].gain;
        assert!(
            best.is_none_or(|best| gain >= best - 1e-3),
            "seed {seed}: {gain} against {best:?}"
        );
    }
}

#[test]
fn solves_exactly_when_the_determinant_has_doubled() {
    for layout in [Layout::OneHot, Layout::Dense] {
        let mut case = Case::new(1, layout, 2000, "spacing=0");
        let settings = case.learner.parameters();
        case.learner = FixedPoint::new(
            case.features.clone(),
            &case.problem,
            2000,
            &settings,
            Streams::new(0).learner,
        )
        .unwrap();
        let mut gram =
            DMatrix::identity(case.features.dimension(), case.features.dimension()) * 0.01;
        let mut last_determinant = gram.determinant();
        for (step, &(pair, _, next)) in case.history.iter().enumerate() {
            case.learner.act(&(pair / 2)).unwrap();
            let has_doubled = gram.determinant() >= 2.0 * last_determinant;
            assert_eq!(step > 0 && case.learner.memory.earliest_solve == step as u64, has_doubled);
            if has_doubled {
                last_determinant = gram.determinant();
            }
            let signals: Vec<f64> =
                case.problem.signals().iter().map(|signal| signal.low).collect();
            case.learner
                .observe(Transition {
                    state: &(pair / 2),
                    action: pair % 2,
                    signals: &signals,
                    next: &next,
                })
                .unwrap();
            gram += case.vector(pair) * case.vector(pair).transpose();
        }
    }
}
