//! A log's counts as an estimate, by themselves or with features.

use cmdp_core::{
    Layout, Row, Rows,
    log::{Label, LogFeatures, Tally},
};
use indexmap::IndexSet;

use super::{Census, Input, Places, Source, find_state, joined};
use crate::offline::{
    FitError, THIN_SUPPORT,
    empirical::{Empirical, Estimator, Evidence, Outcomes},
    projection::CONSTANTS,
    residuals::Located,
};

const MOST_FEATURES: usize = 1000;

/// One of a state's actions.
#[derive(Clone, Copy)]
struct Offer {
    label: usize,
    /// Its position among the tally's pairs, if it was tried.
    tried: Option<usize>,
    /// Its position among the features' pairs.
    row: usize,
}

/// Adds the features' pairs, of which the log's must be some.
fn add_listed(
    Input { log, .. }: Input<'_>,
    features: &LogFeatures,
    (states, actions): (&mut IndexSet<Vec<Label>>, &mut Vec<String>),
    offers: &mut Vec<Vec<Offer>>,
) -> Result<(), FitError> {
    if features.rows.width() > MOST_FEATURES || features.rows.len() != features.pairs.len() {
        let reason =
            format!("a fit takes one vector for each pair, of at most {MOST_FEATURES} features");
        return Err(FitError::Unsuitable(reason));
    }
    let mut names: IndexSet<String> = actions.drain(..).collect();
    for (row, (state, action)) in features.pairs.iter().enumerate() {
        let node = states.insert_full(state.clone()).0;
        let label = names.insert_full(log.cell(*action).to_string()).0;
        offers.resize(states.len(), Vec::new());
        match offers[node].iter_mut().find(|offer| offer.label == label) {
            Some(offer) => offer.row = row,
            None => offers[node].push(Offer { label, tried: None, row }),
        }
    }
    actions.extend(names);
    for (state, own) in states.iter().zip(&*offers) {
        let missing = own.iter().find(|offer| offer.row == usize::MAX);
        if own.is_empty() || missing.is_some() {
            let state = joined(&Vec::from_iter(state.iter().map(|&label| log.cell(label))));
            let action =
                missing.map_or(String::new(), |it| format!(", action `{}`", actions[it.label]));
            let reason = format!("the features have no row for the log's state `{state}`{action}");
            return Err(FitError::Unsuitable(reason));
        }
    }
    Ok(())
}

/// The pairs' vectors in the order of the nodes, with each feature on one scale, and the constants.
fn arrange(features: &Rows, offers: &[Vec<Offer>], has_start: bool) -> Rows {
    let width = features.width();
    let mut sizes = vec![f64::MIN_POSITIVE; width];
    features
        .iter()
        .for_each(|row| row.for_each(|at, value| sizes[at] = sizes[at].max(value.abs())));
    let mut rows = Rows::new(Layout::Sparse, width + CONSTANTS);
    let own = offers.iter().flatten().map(|offer| (Some(features.row(offer.row)), width));
    for (row, constant) in own.chain(has_start.then_some((None, width + 1))) {
        let (mut indices, mut values) = (Vec::new(), Vec::new());
        row.into_iter().for_each(|row| {
            row.for_each(|at, value| {
                indices.push(at as u32);
                values.push(value / sizes[at]);
            })
        });
        indices.push(constant as u32);
        values.push(1.0);
        rows.push(Row::Sparse(&indices, &values))
            .expect("the indices rise, and the values are finite");
    }
    rows
}

pub(in crate::offline) fn count<'a>(
    input: Input<'a>,
    tally: &Tally,
    features: Option<&LogFeatures>,
) -> Result<Source<'a>, FitError> {
    let Input { log, question, .. } = input;
    let mut actions = input.actions();
    let mut states: IndexSet<Vec<Label>> =
        (0..tally.state_count()).map(|at| tally.state(at).to_vec()).collect();
    let mut offers = vec![Vec::new(); states.len()];
    for (pair, (state, label)) in tally.pairs().enumerate() {
        offers[state].push(Offer { label, tried: Some(pair), row: usize::MAX });
    }
    let (census, mut members) = (Census::new(tally), vec![Vec::new(); tally.pairs().len()]);
    for position in 0..tally.transition_count() {
        members[tally.transitions(position).pair].push(position);
    }
    let (common, is_uniform) = (census.common_actions(), census.is_uniform());
    match features {
        Some(features) => add_listed(input, features, (&mut states, &mut actions), &mut offers)?,
        None => {
            let probabilities =
                input.policy.map(|policy| policy.over(log.columns())).transpose()?;
            let label =
                |name| actions.iter().position(|known| known == name).expect("it was added");
            let labels: Vec<usize> =
                input.policy.iter().flat_map(|it| it.actions()).map(label).collect();
            for ((state, own), &visits) in states.iter().zip(&mut offers).zip(&census.visits) {
                let asked = probabilities
                    .as_ref()
                    .and_then(|of| of(&input.cells(state)).ok())
                    .unwrap_or_default();
                let asked = labels.iter().zip(asked).filter(|it| it.1 > 0.0).map(|it| *it.0);
                // An action that a state may not offer is risked only where it has shown few of its own.
                let borrowed = if (is_uniform && visits < THIN_SUPPORT) || own.is_empty() {
                    &common[..]
                } else {
                    &[]
                };
                for label in borrowed.iter().map(|&label| label as usize).chain(asked) {
                    if own.iter().all(|offer| offer.label != label) {
                        own.push(Offer { label, tried: None, row: usize::MAX });
                    }
                }
            }
        }
    }
    offers.iter_mut().for_each(|own| own.sort_by_key(|offer| offer.label));

    let discount = question.discount(log);
    let estimator = features.map_or(Estimator::Counts, |features| {
        Estimator::Features(arrange(&features.rows, &offers, discount.is_some()))
    });
    let mut outcomes = Outcomes::new(estimator, question.ranges());
    for (state, own) in states.iter().zip(&offers) {
        outcomes.begin_node();
        for offer in own {
            let count = offer.tried.map_or(0.0, |pair| census.pairs[pair].2);
            if let Some(pair) = offer.tried {
                push_pair(
                    input,
                    tally,
                    (pair, &members[pair], count),
                    (state, states.len()),
                    &mut outcomes,
                );
            }
            outcomes.end_pair(Evidence {
                label: offer.label as u32,
                tries: count,
                support: count,
                nearby: count,
            });
        }
    }

    let named = input
        .starts
        .iter()
        .map(|name| Ok((find_state(name, states.iter().map(|it| input.cells(it)))?, 1.0)));
    let mut starts: Vec<(usize, f64)> = named.collect::<Result<_, FitError>>()?;
    if starts.is_empty() {
        starts.extend(
            log.starts().filter_map(|(state, count)| Some((states.get_index_of(state)?, count))),
        );
    }
    if discount.is_some() {
        let episodes = input.episodes()?;
        if starts.is_empty() {
            return Err(FitError::Unsuitable(
                "the log has no step from where episodes begin; name the start state".to_owned(),
            ));
        }
        outcomes.push_start(&starts, episodes);
    }
    let located = locate(input, tally, &offers, &outcomes);
    let places = Places::States(states.into_iter().collect(), common);
    Ok(Source { data: Empirical::new(outcomes, discount, located), log, places, actions, starts })
}

/// Adds the outcomes and the noise of one of the tally's pairs. `ending` is the start node.
fn push_pair(
    Input { log, question, .. }: Input<'_>,
    tally: &Tally,
    (pair, members, tries): (usize, &[usize], f64),
    (state, ending): (&[Label], usize),
    outcomes: &mut Outcomes,
) {
    let (own, mut means, mut signals) = (log.signals().len(), Vec::new(), Vec::new());
    let members = || members.iter().map(|&position| tally.transitions(position));
    for transitions in members() {
        means.clear();
        means.extend((0..own).map(|signal| transitions.mean(signal)));
        signals.clear();
        question.push_signals(&means, state, &mut signals);
        outcomes.push_outcome(
            transitions.next.unwrap_or(ending),
            transitions.count / tries,
            &signals,
        );
    }
    if let Some(products) = tally.products(pair) {
        let covariance = |one: usize, other: usize| {
            if one.max(other) >= own {
                return 0.0;
            }
            let explained: f64 =
                members().map(|it| it.count * it.offset(one) * it.offset(other)).sum();
            (products[one * own + other] - explained) / tries
        };
        let sources = || question.sources.iter().copied();
        let matrix = sources().flat_map(|one| sources().map(move |other| covariance(one, other)));
        outcomes.push_covariances(&mut Vec::from_iter(matrix));
    }
}

fn locate(input: Input<'_>, tally: &Tally, offers: &[Vec<Offer>], outcomes: &Outcomes) -> Located {
    let (pairs, mut located) = (outcomes.pairs(), Located { corners: 1, ..Located::default() });
    let node = |state: &[Label]| tally.position(state).expect("every step was counted");
    for step in input.log.trace().steps() {
        let from = node(step.state);
        let pair =
            pairs.of(from).start + offers[from].partition_point(|offer| offer.label < step.action);
        located.from.push((from as u32, pair as u32, 1.0));
        located.to.push((step.next.map_or(offers.len(), node) as u32, 1.0));
        input.question.push_signals(step.signals, step.state, &mut located.signals);
    }
    located
}
