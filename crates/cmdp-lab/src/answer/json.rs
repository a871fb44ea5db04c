//! Answers as JSON, and the pieces that they share.

use cmdp_core::{Criterion, FiniteModel, Goal};
use cmdp_plan::{Infeasibility, RecurrentClass, Solution, Unbounded};
use serde_json::{Map, Value, json};

pub fn keyed(keys: impl IntoIterator<Item: ToString>, values: &[f64]) -> Map<String, Value> {
    keys.into_iter().zip(values).map(|(key, &value)| (key.to_string(), value.into())).collect()
}

pub fn by_signal(model: &FiniteModel, values: &[f64]) -> Map<String, Value> {
    keyed(model.signals().iter().map(|signal| &signal.name), values)
}

pub fn best_alone(why: &Infeasibility) -> Map<String, Value> {
    keyed(why.goal.constraint_keys(), &why.best_alone)
}

pub fn classes(model: &FiniteModel, classes: &[RecurrentClass]) -> Vec<Value> {
    let describe = |class: &RecurrentClass| {
        json!({
            "component": class.component,
            "share": class.share,
            "state_count": class.states.len(),
            "likeliest_state": model.state_name(class.likeliest),
            "averages": by_signal(model, &class.averages),
        })
    };
    classes.iter().map(describe).collect()
}

/// An answer that also names its criterion, with a key for each of that one's settings.
pub fn under(criterion: &Criterion, mut answer: Value) -> Value {
    answer["criterion"] = criterion.name().into();
    match criterion {
        Criterion::Average { per: None } | Criterion::Total => {}
        Criterion::Average { per: Some(per) } => answer["per"] = per.as_str().into(),
        Criterion::Discounted(discount) => answer["discount"] = (*discount).into(),
        Criterion::Horizon { steps, discount } => {
            answer["horizon"] = (*steps).into();
            answer["discount"] = (*discount).into();
        }
    }
    answer
}

pub fn infeasible(why: &Infeasibility) -> Value {
    let bound = |at: &usize| why.goal.constraints[*at].to_string();
    json!({
        "status": "infeasible",
        "best_alone": best_alone(why),
        "conflict": why.conflict.iter().map(bound).collect::<Vec<_>>(),
    })
}

pub fn cycle(why: &Unbounded) -> Vec<Value> {
    why.cycle.iter().map(|(state, action)| json!({ "state": state, "action": action })).collect()
}

pub fn unbounded(why: &Unbounded) -> Value {
    json!({ "status": "unbounded", "cycle": cycle(why) })
}

/// `is_exact` is false where the model is a grid over a continuous state.
pub fn optimal(model: &FiniteModel, goal: &Goal, solution: &Solution, is_exact: bool) -> Value {
    json!({
        "status": "optimal",
        "objective": solution.objective,
        "averages": by_signal(model, &solution.averages),
        "prices": keyed(goal.constraint_keys(), &solution.prices),
        "gap": solution.gap,
        "optimum_is_exact": is_exact,
        "policy_kind": solution.kind,
        "settling_steps": solution.settling_steps,
        "explanation": solution.explanation,
        "classes": classes(model, &solution.classes),
    })
}
