use cmdp_core::{
    Features, Goal, Problem, Row, Signal, Stream, Streams, Transition,
    continuous::{Axis, RadialBasis},
};
use cmdp_linalg::Matrix;
use rand::RngExt;

use super::{Regression, cholesky::Cholesky};
use crate::{
    estimate::{Estimator, Scale},
    experience::Experience,
    observer::Observer,
};

fn setting() -> (Observer<RadialBasis<1>>, Problem) {
    let features = RadialBasis::new([Axis::real(0.0, 1.0, 9)], 2).unwrap();
    let problem = Problem::new(&[Signal::new("reward", 0.0, 1.0)], &Goal::maximize("reward"));
    (Observer::new(features), problem.unwrap())
}

/// Uniform states and actions. The reward is 1 with a chance of `level` times the state, and half that for action 0.
fn feed(
    steps: usize,
    level: f64,
    stream: &mut Stream,
    mut record: impl FnMut(&Transition<'_, [f64; 1]>),
) {
    for _ in 0..steps {
        let (state, action, next) =
            ([stream.random::<f64>()], stream.random_range(0..2), [stream.random()]);
        let reward = f64::from(stream.random_bool(level * state[0] * (1 + action) as f64 / 2.0));
        record(&Transition { state: &state, action, signals: &[reward], next: &next });
    }
}

#[test]
fn cholesky_agrees_with_a_dense_solve() {
    // A shuffled ring, a last row that meets all others, and an empty row 0.
    let (size, ridge) = (12, 0.1);
    let mut dense = Matrix::zeros(size, size);
    for link in 0..10 {
        let mut vector = vec![0.0; size];
        (vector[1 + link * 3 % 10], vector[1 + (link + 1) * 3 % 10], vector[11]) = (1.0, -0.4, 0.3);
        dense.add_outer(1.0 + link as f64, Row::Dense(&vector), Row::Dense(&vector));
    }
    let entries =
        |row| (0..).zip(dense.row(row).iter().copied()).filter(|entry| entry.1 != 0.0).collect();
    let factor = Cholesky::new(&(0..size).map(entries).collect::<Vec<_>>(), ridge);
    (0..size).for_each(|index| dense.row_mut(index)[index] += ridge);
    let mut vector: Vec<_> = (0..size).map(|index| (index as f64).sin()).collect();
    let expected = dense.lu().solve(&vector).unwrap();
    factor.solve(&mut vector);
    assert!(vector.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-12));
}

#[test]
fn statistics_of_the_first_version_give_the_same_fit() {
    let ((mut observer, problem), mut stream) = (setting(), Streams::new(1).environment);
    let mut direct = Regression::new(&observer.features, &problem, 64).unwrap();
    let mut old = Experience::new(&observer.features, &problem, 0.01, 64).unwrap();
    feed(20_000, 1.0, &mut stream, |step| {
        direct.record(&mut observer, &problem, step).unwrap();
        old.record(&mut observer, &problem, step).unwrap();
    });
    let converted =
        Regression::from_experience(old, direct.squares.clone(), None, &observer.features).unwrap();
    let scale = Scale::new(&problem, [(0.0, 1.0)].into_iter());
    for regression in [&direct, &converted] {
        let fit = regression.estimate(&observer.features, &scale).unwrap();
        for state in [0.2, 0.5, 0.8] {
            for (action, row) in observer.see(&[state]).unwrap().iter().enumerate() {
                let truth = state * (1 + action) as f64 / 2.0;
                assert!((fit.means[0] + row.dot(&fit.terms[0]) - truth).abs() < 0.04);
            }
        }
    }
    for index in 0..observer.features.dimension() {
        for (found, expected) in
            converted.sums.gram.row(index).iter().zip(direct.sums.gram.row(index))
        {
            assert!((found - expected).abs() < 1e-6 && (*expected != 0.0 || *found == 0.0));
        }
    }
}

#[test]
fn a_change_is_detected_and_nothing_else_is() {
    let ((mut observer, problem), mut stream) = (setting(), Streams::new(2).environment);
    let mut regression = Regression::new(&observer.features, &problem, 64).unwrap();
    let scale = Scale::new(&problem, [(0.0, 1.0)].into_iter());
    let mut alarms = Vec::new();
    for round in 0..60 {
        let level = if round < 50 { 1.0 } else { 0.6 };
        feed(1000, level, &mut stream, |step| {
            _ = regression.record(&mut observer, &problem, step).unwrap()
        });
        alarms.extend(regression.detect_change(&observer.features, 0, 0).then_some(round));
        let fit = regression.estimate(&observer.features, &scale).unwrap();
        regression.mark(&observer.features, (&fit, &scale), &[1.0], &fit.terms[0]);
    }
    assert!(matches!(alarms[..], [50..=52]), "{alarms:?}");
    assert!(regression.steps < 11_000.0);
}
