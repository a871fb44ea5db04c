use cmdp_core::{
    Goal, Problem, Signal, StateSpace, Stream, Streams, Transition, Variable,
    continuous::{Grid, GridPolicy},
    pick,
};
use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::{
    Dynamics, GridModel, Layout, MOST_VARIABLES,
    noise::{Atom, quantise},
    sample::Sample,
    tree::{Data, Tree},
};
use crate::{
    estimate::{Estimator, Scale},
    observer::Observer,
};

fn stream(seed: u64) -> Stream {
    Streams::new(seed).environment
}

fn normal(stream: &mut Stream) -> f64 {
    stream.sample(StandardNormal)
}

fn cube(count: usize, stream: &mut Stream) -> Vec<[f64; 3]> {
    (0..count).map(|_| [(); 3].map(|()| stream.random_range(-1.0..1.0))).collect()
}

fn fit<const N: usize>(x: &[[f64; N]], y: &[f64], weights: &[f64]) -> Tree {
    let y = &|point: usize, _| (y[point], 0.0);
    Tree::fit(Data { inputs: N, outputs: 1, weights, x: x.as_flattened(), y }, false, &mut 0.0).0
}

fn predict(tree: &Tree, x: &[f64]) -> f64 {
    tree.mean(x).0
}

#[test]
fn a_linear_function_is_recovered_in_one_leaf() {
    let truth = |[a, b, _]: [f64; 3]| 3.0 + 2.0 * a - 0.5 * b;
    let x = cube(200, &mut stream(0));
    let tree = fit(&x, &x.iter().copied().map(truth).collect::<Vec<_>>(), &[1.0; 200]);
    assert_eq!(tree.leaves.len(), 1);
    for x in cube(100, &mut stream(1)) {
        assert!((predict(&tree, &x) - truth(x)).abs() < 1e-10);
    }
}

#[test]
fn a_kink_is_recovered() {
    let truth = |[a, b]: [f64; 2]| (a - 12.0).max(0.0) - 0.5 * b;
    let x: Vec<_> = (0..200).map(|point| [point / 10, point % 10].map(f64::from)).collect();
    let tree = fit(&x, &x.iter().copied().map(truth).collect::<Vec<_>>(), &[1.0; 200]);
    assert!(tree.leaves.len() <= 4, "{} leaves", tree.leaves.len());
    for x in x {
        assert!((predict(&tree, &x) - truth(x)).abs() < 1e-9, "{} at {x:?}", predict(&tree, &x));
    }
}

#[test]
fn a_leaf_that_saw_one_action_keeps_what_its_ancestors_know_of_the_others() {
    // The action takes 1 away everywhere, but past 40 only the first one was tried.
    let truth = |[level, action]: [f64; 2]| f64::from(level < 40.0) - action;
    let tried = (0..100).map(|point| [point / 2, point % 2].map(f64::from));
    let x: Vec<_> = tried.filter(|[level, action]| *level < 40.0 || *action == 0.0).collect();
    let y: Vec<_> = x.iter().copied().map(truth).collect();
    let tree = fit(&x, &y, &vec![10.0; x.len()]);
    let effect = predict(&tree, &[45.0, 1.0]) - predict(&tree, &[45.0, 0.0]);
    assert!((effect + 1.0).abs() < 0.25, "{effect}");
}

#[test]
fn a_tree_that_does_not_split_is_weighted_least_squares() {
    let mut stream = stream(2);
    // The inputs are correlated, so that no slope can be found on its own.
    let x: Vec<_> =
        cube(300, &mut stream).into_iter().map(|[a, b, c]| [a, a + b, 5.0 + b + c]).collect();
    let y: Vec<_> =
        x.iter().map(|[a, b, c]| 1.0 + a - 2.0 * b + 3.0 * c + 0.3 * normal(&mut stream)).collect();
    let weights: Vec<_> = (0..300).map(|_| stream.random_range(0.5..1.5)).collect();
    let tree = fit(&x, &y, &weights);
    assert_eq!(tree.leaves.len(), 1);

    let design = DMatrix::from_fn(300, 4, |row, column| {
        weights[row].sqrt() * x[row].get(column).unwrap_or(&1.0)
    });
    let targets = DVector::from_fn(300, |row, _| weights[row].sqrt() * y[row]);
    let solution = design.clone().svd(true, true).solve(&targets, 1e-12).unwrap();
    for x in &x {
        let expected = solution.dot(&DVector::from_vec(vec![x[0], x[1], x[2], 1.0]));
        assert!((predict(&tree, x) - expected).abs() < 1e-9);
    }
    let variance =
        (design * solution - targets).norm_squared() / (weights.iter().sum::<f64>() - 1.0);
    assert!((tree.leaves[0].variances[0] / variance - 1.0).abs() < 1e-9);
}

#[test]
fn pure_noise_is_rarely_split() {
    let is_split = |&seed: &u64| {
        let mut stream = stream(seed);
        let y: Vec<_> = (0..500).map(|_| normal(&mut stream)).collect();
        fit(&cube(500, &mut stream), &y, &[1.0; 500]).leaves.len() > 1
    };
    let split = (0..200).filter(is_split).count();
    assert!(split <= 40, "{split} of 200");
}

fn atom(x: f64, y: f64, weight: f64) -> Atom {
    let mut vector = [0.0; MOST_VARIABLES];
    (vector[0], vector[1]) = (x, y);
    (vector, weight)
}

fn expectation(atoms: &[Atom], of: impl Fn(&[f64]) -> f64) -> f64 {
    atoms.iter().map(|(x, weight)| weight * of(x)).sum()
}

#[test]
fn quantised_residuals_are_centred_and_keep_most_of_their_covariance() {
    let mut stream = stream(3);
    let draw = |_| {
        let (a, b) = (normal(&mut stream), normal(&mut stream));
        atom(7.0 + a, 0.8 * a + 0.6 * b, stream.random_range(0.5..1.5))
    };
    let atoms = quantise(&mut (0..5000).map(draw).collect::<Vec<_>>(), &[0.1, 0.1]);
    assert!(atoms.len() <= 32 && (expectation(&atoms, |_| 1.0) - 1.0).abs() < 1e-12);
    for (i, j, covariance) in [(0, 0, 1.0), (0, 1, 0.8), (1, 1, 1.0)] {
        assert!(expectation(&atoms, |x| x[i]).abs() < 1e-12);
        let kept = expectation(&atoms, |x| x[i] * x[j]) / covariance;
        assert!((0.85..1.05).contains(&kept), "{kept}");
    }
}

#[test]
fn a_rare_jump_is_not_lost_in_the_noise_of_another_variable() {
    let mut stream = stream(6);
    let jump = |draw: usize| [-1.0, 1.0].get(draw % 50).copied().unwrap_or(0.0);
    let mut residuals: Vec<_> =
        (0..5000).map(|draw| atom(normal(&mut stream), jump(draw), 1.0)).collect();
    let atoms = quantise(&mut residuals, &[0.1, 1.0]);
    assert!((expectation(&atoms, |x| x[1] * x[1]) / 0.04 - 1.0).abs() < 0.1);
    assert!(expectation(&atoms, |x| x[0] * x[0]) > 0.8);
}

#[test]
fn residuals_on_a_lattice_stay_on_it() {
    let lattice = [
        atom(-1.0, 0.0, 0.3),
        atom(0.0, -1.0, 0.2),
        atom(0.0, 0.0, 0.25),
        atom(0.0, 2.0, 0.1),
        atom(2.0, 0.0, 0.15),
    ];
    let mut atoms = quantise(&mut lattice.repeat(20), &[1.0, 1.0]);
    atoms.sort_by_key(|(x, _)| (x[0].round() as i32, x[1].round() as i32));
    assert_eq!(atoms.len(), lattice.len());
    for ((x, weight), (expected, share)) in atoms.into_iter().zip(lattice) {
        assert!(
            x.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12)
                && (weight - share).abs() < 1e-12
        );
    }
}

/// Records a walk on one variable, under actions drawn uniformly. `step` gives the next state and the reward.
fn walk(
    variable: Variable,
    step: impl Fn(f64, usize, &mut Stream) -> (f64, f64),
) -> (Dynamics, StateSpace<[f64; 1]>) {
    let space = StateSpace::new([variable], 2).unwrap();
    let problem =
        Problem::new(&[Signal::new("reward", 0.0, 1.0)], &Goal::maximize("reward")).unwrap();
    let mut dynamics = Dynamics::new(&space, &problem, 1 << 16);
    let (mut observer, mut stream, mut state) = (Observer::new(space), stream(4), 0.0);
    for _ in 0..40_000 {
        let action = stream.random_range(0..2);
        let (next, reward) = step(state, action, &mut stream);
        let step = Transition { state: &[state], action, signals: &[reward], next: &[next] };
        dynamics.record(&mut observer, &problem, &step).unwrap();
        state = next;
    }
    (dynamics, observer.features)
}

fn fit_walk(variable: Variable, step: impl Fn(f64, usize, &mut Stream) -> (f64, f64)) -> GridModel {
    let (dynamics, space) = walk(variable, step);
    dynamics.estimate(&space, &Scale::plain(vec![(0.0, 1.0)])).unwrap()
}

#[test]
fn the_simulator_finds_the_averages_of_policies_that_were_not_run() {
    // Only the noise depends on the action. Under a constant one, the level is normal.
    let (dynamics, space) = walk(Variable::real("level", -50.0, 50.0), |x, action, stream| {
        (0.6 * x + [0.4, 0.8][action] * normal(stream), (-x * x).exp())
    });
    let scale = Scale::plain(vec![(0.0, 1.0)]);
    let simulator = dynamics.simulator(&space, &scale).unwrap();
    for (probabilities, variance) in [([1.0, 0.0], 0.25), ([0.0, 1.0], 1.0)] {
        let grid = Grid::new(vec![vec![0.0]]).unwrap();
        let policy = GridPolicy::new(vec!["level".to_owned()], grid, 2, probabilities.to_vec());
        let found = simulator.evaluate(&policy.unwrap(), &scale).unwrap();
        let (error, standard) =
            (found.means[0] - f64::powf(1.0 + 2.0 * variance, -0.5), found.variances[0].sqrt());
        assert!(standard < 0.01 && error.abs() < 4.0 * standard, "{error} against {standard}");
        assert!(found.groups > 20.0);
    }
}

#[test]
fn the_chain_of_a_reflected_walk_has_its_true_kernel() {
    const MOVES: [[f64; 3]; 2] = [[0.5, 0.3, 0.2], [0.1, 0.5, 0.4]];
    let moved = |x: f64, way: usize| (x + way as f64 - 1.0).clamp(0.0, 9.0);
    let reward = |x: f64, action: usize| 0.05 * x + 0.3 * action as f64;
    let GridModel { model, layout: Layout { nodes, .. }, .. } =
        fit_walk(Variable::whole("place", 0, 9), |x, action, stream| {
            (moved(x, pick(&MOVES[action], stream)), reward(x, action))
        });
    assert_eq!(nodes.grid.axes(), [(0..10).map(f64::from).collect::<Vec<_>>()]);
    let mut total = 0.0;
    for node in 0..10 {
        for (action, pair) in model.pairs(node).enumerate() {
            let mut errors = [0.0; 10];
            (0..3).for_each(|way| errors[moved(node as f64, way) as usize] += MOVES[action][way]);
            model.successors(pair).iter().for_each(|&(next, p)| errors[next as usize] -= p);
            let distance = errors.iter().map(|error| error.abs()).sum::<f64>() / 2.0;
            total += distance;
            assert!(distance < 0.1, "state {node}, action {action}: {errors:?}");
            assert!((model.means(pair)[0] - reward(node as f64, action)).abs() < 1e-9);
        }
    }
    assert!(total / 20.0 < 0.025, "the mean distance is {}", total / 20.0);
}

#[test]
fn endings_have_their_own_chance_and_lead_to_the_start() {
    let chance = |x: f64, action: usize| if x == 9.0 { 1.0 } else { 0.02 + 0.1 * action as f64 };
    let space = StateSpace::new([Variable::whole("place", 0, 9)], 2).unwrap();
    let signals = [Signal::new("reward", 0.0, 1.0), Signal::new("ends", 0.0, 1.0)];
    let problem = Problem::new(&signals, &Goal::maximize("reward/ends")).unwrap();
    let problem = problem.with_denominators().unwrap();
    let mut dynamics = Dynamics::new(&space, &problem, 1 << 16);
    let (mut observer, mut stream, mut state) = (Observer::new(space), stream(5), 0.0);
    for _ in 0..40_000 {
        let action = stream.random_range(0..2);
        let ends = stream.random_bool(chance(state, action));
        let (signals, next) = (&[0.0, ends.into()], if ends { 0.0 } else { state + 1.0 });
        let step = Transition { state: &[state], action, signals, next: &[next] };
        dynamics.record(&mut observer, &problem, &step).unwrap();
        state = next;
    }
    let scale = Scale::plain(vec![(0.0, 1.0); 2]).shifted(1, 0.0);
    let model = dynamics.estimate(&observer.features, &scale).unwrap().model;
    for (node, action) in (0..10).flat_map(|node| [(node, 0), (node, 1)]) {
        let pair = model.pairs(node).start + action;
        let to = |goal: usize| {
            let successors = model.successors(pair).iter();
            successors.filter(|(next, _)| *next as usize == goal).map(|(_, p)| p).sum::<f64>()
        };
        assert!((to(0) - chance(node as f64, action)).abs() < 0.02, "{node}, {action}: {}", to(0));
        assert!((to(0) + to(node + 1) - 1.0).abs() < 1e-6, "{:?}", model.successors(pair));
        assert!((model.means(pair)[1] - to(0)).abs() < 1e-6);
    }
}

#[test]
fn the_chain_of_an_autoregression_has_its_true_mean_and_variance() {
    let mean = |x: f64, action: usize| 0.8 * x + action as f64 - 0.5;
    let GridModel { model, layout: Layout { nodes, .. }, .. } =
        fit_walk(Variable::real("level", -10.0, 10.0), |x, action, stream| {
            (mean(x, action) + 0.5 * normal(stream), 0.0)
        });
    let levels = &nodes.grid.axes()[0];
    assert!(levels[0] < -2.0 && levels[levels.len() - 1] > 2.0);
    let mut errors = Vec::new();
    for (node, &x) in levels.iter().enumerate().filter(|(_, x)| x.abs() < 2.0) {
        for (action, pair) in model.pairs(node).enumerate() {
            let (next, variance) = model.spread(pair, &[0.0], levels);
            errors.push([next - mean(x, action), variance - 0.25]);
        }
    }
    // By chance, a few pairs' own steps outweigh the tree, so no bound holds for every pair.
    let root_mean_square =
        |i: usize| (errors.iter().map(|e| e[i] * e[i]).sum::<f64>() / errors.len() as f64).sqrt();
    let errors = [0, 1].map(root_mean_square);
    assert!(errors[0] < 0.05 && errors[1] < 0.04, "{errors:?}");
}

#[test]
fn thinning_bounds_the_sample_and_spares_rare_states_without_bias() {
    let (mut sample, mut stream) = (Sample::new(1, 1, 2000), stream(5));
    let (room, mut rare) = (sample.rows.capacity(), 0);
    for step in 0..50_000 {
        let x = stream.random::<f64>() + if step % 1000 == 0 { 50.0 } else { 0.0 };
        rare += usize::from(x > 1.0);
        sample.add(&[x, 0.0, x + normal(&mut stream)], 1, [0.0].into_iter());
        assert!(sample.len() <= 2000 && sample.rows.capacity() <= 2 * room);
    }
    let points = sample.points();
    assert!(points.len() > 800);
    assert_eq!((0..points.len()).filter(|&point| points.input(point)[0] > 1.0).count(), rare);
    let mean = (0..points.len()).map(|point| points.moments(point, 0).0).sum::<f64>()
        / points.len() as f64;
    assert!(mean.abs() < 0.1 && (points.mean_and_variance(0).1 - 1.0).abs() < 0.15);
}

#[test]
fn one_state_with_endless_outcomes_stays_bounded_and_is_not_lost() {
    let mut sample = Sample::new(1, 1, 64);
    for step in 0..2000 {
        sample.add(&[0.0, 0.0, step.into()], 1, [0.0].into_iter());
        assert!((32.min(step as usize)..=64).contains(&sample.len()));
    }
}

#[test]
fn repeated_steps_share_a_row_with_their_mean_and_variance() {
    let mut sample = Sample::new(1, 1, 64);
    for reward in [1.0, 2.0, 6.0] {
        sample.add(&[3.0, 1.0, 5.0], 2, [reward].into_iter());
    }
    let points = sample.points();
    assert_eq!((&points.weights[..], points.moments(0, 0)), (&[3.0][..], (2.0, 0.0)));
    let (mean, variance) = points.moments(0, 1);
    assert!((mean - 3.0).abs() < 1e-12 && (variance - 14.0 / 3.0).abs() < 1e-12);
}
