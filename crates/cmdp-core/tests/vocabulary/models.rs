use cmdp_core::{
    Environment, FeatureError, FeatureTable, Features, FiniteModel, Layout, Mixing, Mixture,
    ModelBuilder, ModelError, PairFault, Pairs, Policy, PolicyError, Row, Rows, Signal, Streams,
    pick,
};

/// One state with one action, whose outcomes emit their own positions.
fn lottery(probabilities: &[f64]) -> Result<FiniteModel, ModelError> {
    let mut builder = ModelBuilder::new(["position"]);
    builder.state().action("draw");
    for (position, &probability) in probabilities.iter().enumerate() {
        builder.outcome(0, probability, &[position as f64]);
    }
    builder.finish(0)
}

#[test]
fn outcomes_and_actions_are_drawn_with_their_probabilities() {
    const DRAWS: usize = 200_000;
    let probabilities = [0.001, 0.0, 0.6, 0.099, 0.05, 0.25, 0.0];
    let (model, mut streams) = (lottery(&probabilities).unwrap(), Streams::new(1));
    let (mut outcomes, mut picks, mut signal) = ([0.0; 7], [0.0; 7], [0.0]);
    for _ in 0..DRAWS {
        model.step(&0, 0, &mut streams.environment, &mut signal);
        outcomes[signal[0] as usize] += 1.0 / DRAWS as f64;
        picks[pick(&probabilities, &mut streams.learner)] += 1.0 / DRAWS as f64;
    }
    for (index, p) in probabilities.into_iter().enumerate() {
        let allowed = 4.0 * (p * (1.0 - p) / DRAWS as f64).sqrt();
        assert!((outcomes[index] - p).abs() <= allowed && (picks[index] - p).abs() <= allowed);
    }
}

#[test]
fn rounded_probabilities_are_rescaled_and_wrong_ones_refused() {
    let thirds = lottery(&[0.333_333; 3]).unwrap();
    assert!((thirds.means(0)[0] - 1.0).abs() < 1e-15);
    assert_eq!(thirds.signals(), [Signal::new("position", 0.0, 2.0)]);
    let typo = lottery(&[0.6, 0.6]).unwrap_err();
    assert_eq!(typo.to_string(), "state `0`, action `draw`: the probabilities sum to 1.2, not 1");
    assert!(matches!(
        lottery(&[1.5, -0.5]),
        Err(ModelError::Pair { fault: PairFault::Probability(-0.5), .. })
    ));
}

#[test]
fn broken_descriptions_are_refused() {
    let refusal = |describe: fn(&mut ModelBuilder) -> &mut ModelBuilder| {
        let mut builder = ModelBuilder::new(["x"]);
        describe(&mut builder);
        builder.finish(0).unwrap_err()
    };
    assert!(matches!(refusal(|b| b), ModelError::Start { .. }));
    assert!(matches!(refusal(|b| b.state()), ModelError::NoAction { .. }));
    assert!(matches!(refusal(|b| b.state().outcome(0, 1.0, &[0.0])), ModelError::Order));
    assert!(matches!(
        refusal(|b| b.state().action("a").outcome(0, 1.0, &[])),
        ModelError::SignalCount { .. }
    ));
    assert!(matches!(
        refusal(|b| b.state().action("a").outcome(1 << 40, 1.0, &[0.0])),
        ModelError::TooLarge { .. }
    ));
    assert!(matches!(
        refusal(|b| b.state().action("a").outcome(1, 1.0, &[0.0])),
        ModelError::Pair { fault: PairFault::NextState(1), .. }
    ));
    assert!(matches!(
        refusal(|b| b.state().action("a").outcome(0, 1.0, &[f64::NAN])),
        ModelError::Pair { fault: PairFault::Signal { .. }, .. }
    ));
}

#[test]
fn a_feature_table_is_rescaled_and_stored_cheaply() {
    let table = |vectors: [[f64; 2]; 2]| {
        let mut rows = Rows::new(Layout::Dense, 2);
        vectors.iter().for_each(|vector| rows.push(Row::Dense(vector)).unwrap());
        FeatureTable::new(&Pairs::new([2]), &rows)
    };
    assert_eq!(table([[0.0, 7.0], [7.0, 0.0]]).unwrap().layout(), Layout::OneHot);
    let huge = table([[3e200, 4e200], [0.0, -1e200]]).unwrap();
    assert!(
        (huge.rows().row(0).norm() - 1.0).abs() < 1e-15
            && (huge.rows().row(1).norm() - 0.2).abs() < 1e-15
    );
    assert_eq!(table([[0.0; 2]; 2]), Err(FeatureError::AllZero));
    assert_eq!(huge.span(1), Err(FeatureError::State { state: 1, states: 1 }));
}

#[test]
fn policies_must_be_distributions_over_the_available_actions() {
    let pairs = Pairs::new([1, 2]);
    let uniform = Policy::uniform(&pairs);
    assert_eq!(uniform.probabilities(), [1.0, 0.5, 0.5]);
    assert_eq!(
        Policy::new(&pairs, vec![1.0, 0.5, 0.75]),
        Err(PolicyError::Distribution { state: 1, sum: 1.25 })
    );
    assert_eq!(
        Policy::deterministic(&pairs, |_| 1),
        Err(PolicyError::Action { state: 0, action: 1 })
    );
    let stranger = Policy::uniform(&Pairs::new([3]));
    assert_eq!(
        Mixture::new(Mixing::Draw, vec![(0.5, uniform), (0.5, stranger)]),
        Err(PolicyError::Mismatch { component: 1 })
    );
}

#[test]
fn outcomes_together_are_those_one_by_one() {
    let build = |next: &[u32], probabilities: &[f64], together: bool| {
        let mut builder = ModelBuilder::new(["pay"]);
        builder.reserve(2, 4).state().action("go");
        match together {
            true => _ = builder.outcomes(next, probabilities, &[0.1]),
            false => next.iter().zip(probabilities).for_each(|(&next, &probability)| {
                builder.outcome(next as usize, probability, &[0.1]);
            }),
        }
        builder.state().action("stay").outcome(1, 1.0, &[2.0]);
        builder.finish(0).map(|model| format!("{model:?}"))
    };
    let chances = [0.0, 0.3, 0.0, 0.7];
    assert!(build(&[1, 0, 7, 1], &chances, true).is_ok());
    for (next, chances) in [([1, 0, 7, 1], chances), ([1, 0, 1, 2], chances), ([0; 4], [0.0; 4])] {
        assert_eq!(build(&next, &chances, true), build(&next, &chances, false));
    }
}
