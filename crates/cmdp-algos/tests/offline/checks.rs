//! What the confidence assumes is checked.

use cmdp_algos::offline::Fitter;
use cmdp_core::{
    Goal, Streams,
    log::{Log, Next},
};
use cmdp_envs::SpeedQueue;
use rand::RngExt;

use super::{covers, everywhere, extend, simulate, truth};

#[test]
fn a_change_is_found_and_the_policy_is_for_the_later_system() {
    let [before, after] =
        [0.3, 0.45].map(|arrival| SpeedQueue { arrival, ..Default::default() }.build().unwrap());
    let (rule, goal) = (
        everywhere(&before, &[0.1, 0.1, 0.2, 0.6]),
        Goal::minimize("power").at_most("length", 1.5),
    );
    let mut kept = 0;
    for seed in 0..10 {
        let mut log = simulate(&before, &rule, 20_000, seed);
        assert_eq!(Fitter::new().fit(&log, &goal).unwrap().notes, [""; 0]);
        extend(&mut log, &after, &rule, 10_000, 100 + seed);
        let report = Fitter::new().fit(&log, &goal).unwrap();
        assert!((19_000..23_000).contains(&report.changed_at.unwrap()), "{report:?}");
        kept += usize::from(truth(&after, &report)[1] <= 1.5);
    }
    assert!(kept >= 9, "{kept}");
}

#[test]
fn a_hidden_state_widens_the_intervals() {
    let hold = |seed| {
        let (mut log, mut stream) = (Log::new(["state"], ["wet"]), Streams::new(seed).environment);
        let ([here, stay], mut is_wet) =
            (["here", "stay"].map(|name| log.label(name.into())), false);
        for _ in 0..20_000 {
            is_wet ^= stream.random_bool(0.05);
            log.record(&[here], stay, &[is_wet.into()], Next::State(&[here])).unwrap();
        }
        let report = Fitter::new().fit(&log, &Goal::minimize("wet")).unwrap();
        assert!(report.notes.iter().any(|note| note.contains("correlated")), "{report:?}");
        covers(&report, "wet", 0.5)
    };
    // Intervals for independent steps would be 4.4 times too narrow, and cover a third of the time.
    assert!((0..20).filter(|&seed| hold(seed)).count() >= 17);
}
