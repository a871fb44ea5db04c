//! An edited snapshot is refused, or gives a learner that runs. It never panics.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
};

use cmdp_algos::RestoreError;
use cmdp_core::{Environment, Learner, Stream, Streams, Transition};
use rand::{RngExt, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::*;

const EDITS_PER_FIELD: usize = 2;

/// Lists the JSON pointer of every value, grouped by what is left of it without array positions.
fn list(value: &Value, pointer: &str, field: &str, fields: &mut BTreeMap<String, Vec<String>>) {
    fields.entry(field.to_owned()).or_default().push(pointer.to_owned());
    for (index, entry) in value.as_array().into_iter().flatten().enumerate() {
        list(entry, &format!("{pointer}/{index}"), &format!("{field}/*"), fields);
    }
    for (key, entry) in value.as_object().into_iter().flatten() {
        list(entry, &format!("{pointer}/{key}"), &format!("{field}/{key}"), fields);
    }
}

fn edit(value: &mut Value, stream: &mut Stream) {
    let whole =
        |near: u64| [0, 1, 4, 1000, near / 2, near.wrapping_add(1), 0xffff_ffff, 1 << 60, u64::MAX];
    let real = [0.0, 0.5, 1.0, -1.0, 30.0, 1e-300, 1e18, 1e150, f64::MAX, f64::MIN];
    match value {
        Value::Null => *value = json!(0),
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(number) => {
            *value = match number.as_u64() {
                Some(near) => json!(whole(near).choose(stream)),
                None => json!(real.choose(stream)),
            }
        }
        Value::String(_) => {
            *value = json!(["0", "1", "17", "-1", "1e-300", "1e300", "yes", "no"].choose(stream));
        }
        Value::Array(list) if list.is_empty() => list.push(json!(0)),
        Value::Array(list) => match (stream.random_range(0..4), stream.random_range(0..list.len()))
        {
            (0, index) => list.truncate(index),
            (1, index) => _ = list.remove(index),
            (2, index) => list.push(list[index].clone()),
            (_, index) => list.swap(0, index),
        },
        Value::Object(map) => match map.keys().nth(stream.random_range(0..=map.len())).cloned() {
            Some(key) => _ = map.remove(&key),
            None => *value = Value::Null,
        },
    }
}

/// Runs and reads a learner, which may stop with an error.
fn exercise(
    model: &FiniteModel,
    learner: &mut dyn Learner<State = usize>,
) -> Result<(), LearnError> {
    let (mut state, mut signals, mut stream) = (0, [0.0; 3], Streams::new(3).environment);
    learner.action_probabilities(&1)?;
    for _ in 0..100 {
        let action = learner.act(&state)?;
        let next = model.step(&state, action, &mut stream, &mut signals);
        learner.observe(Transition { state: &state, action, signals: &signals, next: &next })?;
        state = next;
    }
    drop((learner.prices(), learner.notes(), learner.mixture()));
    learner.action_probabilities(&1).map(drop)
}

pub(crate) fn never_panics_on_an_edited_snapshot<L: Subject>() {
    let model = uneven_model();
    let (problem, mut stream) = (problem_for(L::NAME, &model), Streams::new(5).learner);
    let mut snapshots = Vec::new();
    for (features, mut learner) in cases::<L>() {
        for steps in [0, 55] {
            Run::new(&model, 1).averages(&mut learner, steps);
            snapshots.push((features.clone(), serde_json::to_value(learner.save()).unwrap()));
        }
    }
    for format in samples::formats::<L>() {
        let values = samples::read(L::NAME, format).into_iter().map(|(_, value)| value);
        snapshots.extend(L::Features::kinds(&model).into_iter().zip(values));
    }

    let (mut refused, mut run, mut panics) = (0, 0, Vec::new());
    for (features, snapshot) in &snapshots {
        let mut fields = BTreeMap::new();
        list(&snapshot["memory"], "/memory", "", &mut fields);
        list(&snapshot["goal"], "/goal", "goal", &mut fields);
        list(&snapshot["original_bounds"], "/original_bounds", "bounds", &mut fields);
        for pointers in fields.values().flat_map(|pointers| vec![pointers; EDITS_PER_FIELD]) {
            let (mut edited, pointer) = (snapshot.clone(), pointers.choose(&mut stream).unwrap());
            let Some(value) = edited.pointer_mut(pointer) else { continue };
            edit(value, &mut stream);
            let described = format!("{pointer} = {:.60}", value.to_string());
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                let Ok(saved) = serde_json::from_value(edited) else { return };
                match L::restore(features.clone(), &problem, saved) {
                    Ok(mut learner) => run += usize::from(exercise(&model, &mut learner).is_ok()),
                    Err(_) => refused += 1,
                }
            }));
            panics.extend(outcome.is_err().then_some(described));
        }
    }
    assert!(panics.is_empty(), "{panics:#?}");
    assert!(refused > 20 && run > 20, "{refused} were refused, and {run} ran");
}

#[test]
fn a_refusal_names_the_field() {
    let model = uneven_model();
    let refusal = |format, pointer: &str, value: Value| {
        let (_, mut snapshot) = samples::read("lsvi", format).swap_remove(1);
        *snapshot.pointer_mut(&format!("/memory/{pointer}")).unwrap() = value;
        let (features, problem) = (Map::kinds(&model).swap_remove(1), uneven_problem(&model, 2));
        match Lsvi::restore(features, &problem, serde_json::from_value(snapshot).unwrap()) {
            Err(RestoreError::Invalid { field, reason }) => format!("{field}: {reason}"),
            _ => panic!("`{pointer}` was not refused"),
        }
    };
    assert_eq!(
        refusal(2, "stages/0/moments/1", json!([0.5])),
        "stages[0].moments[1]: it has 1 entries, not 6"
    );
    assert_eq!(refusal(2, "step_in_block", json!(22)), "step_in_block: 22 is outside 0..10");
    assert_eq!(
        refusal(2, "plan/receding/squares/1", json!(-1.0)),
        format!("plan.receding.squares[1]: -1.0 is outside 0.0..={:?}", f64::MAX)
    );
    assert!(refusal(2, "settings/beta", json!("-1")).starts_with("settings: parameter `beta`"));
    assert_eq!(
        refusal(1, "stages/0/regression/inverse/form/Factored/factor/tiles", json!([])),
        "stages[0].regression.inverse.form.factor.tiles: it has 0 entries, not 3"
    );
}
