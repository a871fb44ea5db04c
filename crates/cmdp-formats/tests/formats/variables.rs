//! State variables in models, policies and features, and the state `*`.

use cmdp_core::{Environment, FeatureTable, FiniteModel, Mixing, Mixture, Policy, VariableTable};
use cmdp_formats::{
    read_features, read_model, read_policy, write_features, write_model, write_policy,
};

use crate::{listing, machine, written};

const TANK: &str = "\
level,weight,action,next_level,next_weight,probability,cost
0,-1.5,wait,0,-1.5,0.25,0
0,-1.5,wait,3,2,0.75,0
3,2,wait,3,2,1,1
3,2,drain,0,-1.5,1,2
";

fn read(text: &str) -> Result<FiniteModel, String> {
    read_model(text.as_bytes(), "m.csv").map_err(|error| error.to_string())
}

fn policy(text: &str, model: &FiniteModel) -> Result<Vec<f64>, String> {
    let mixture = read_policy(text.as_bytes(), "p.csv", model).map_err(|e| e.to_string())?;
    Ok(mixture.components()[0].probabilities().to_vec())
}

#[test]
fn columns_with_twins_are_variables_and_are_written_back() {
    let model = read(TANK).unwrap();
    let expected = VariableTable::from_states(["level", "weight"], [[0.0, -1.5], [3.0, 2.0]]);
    assert_eq!(model.variable_table(), Some(&expected.unwrap()));
    assert_eq!((model.state_name(0), model.signals().len()), ("0_-1.5".into(), 1));
    assert_eq!(model.state_index("3.0_2"), Ok(1));
    assert_eq!(written(|out| write_model(out, &model)), TANK);
}

#[test]
fn spelling_and_the_order_of_columns_do_not_matter() {
    let text = "\
X;Next Weight;level;Action;NEXT_LEVEL;weight;cost;probability
1;-1,50;0;wait;-0;-3/2;0;25%
2;2;0,0;wait;03;-1,5;0;0,75
3;2,0;3;wait;3e0;2;1;1
4;-1,5;3,0;drain;FALSE;2;2;1
";
    assert_eq!(listing(&read(text).unwrap()), listing(&read(TANK).unwrap()));
    let model = read("X,action,next_X,probability\n1,a,1,1\n").unwrap();
    assert_eq!(model.variables()[0].name, "X");
}

#[test]
fn beside_a_state_column_twins_are_signals() {
    let text = "state,action,next_state,probability,x,next_x\na,go,a,1,1,2\n";
    let model = read(text).unwrap();
    assert!(model.variables().is_empty());
    assert_eq!((model.means(0), model.means(1)), (&[1.0][..], &[2.0][..]));
    assert_eq!(written(|out| write_model(out, &model)), text);

    let variables = VariableTable::from_states(["y"], [[0.0]]).unwrap();
    let model = model.with_variables(variables).unwrap().named_by_variables().unwrap();
    let refusal = write_model(Vec::new(), &model).unwrap_err();
    assert_eq!(refusal.to_string(), "`x` cannot name a column of numbers");
}

#[test]
fn a_second_column_of_a_variables_name_is_a_signal() {
    let text = "x,action,next_x,probability,x\n1,go,1,1,7\n";
    let mut model = read(text).unwrap();
    model.emit_variable("x");
    assert_eq!((model.state_name(0), model.means(0)), ("1".into(), &[7.0][..]));
    assert_eq!(written(|out| write_model(out, &model)), text);
}

#[test]
fn faults_name_the_variable_or_the_joined_state() {
    let fault = |from, to| read(&TANK.replacen(from, to, 1)).unwrap_err();
    assert!(fault("3,2,wait", "high,2,wait").starts_with("m.csv, line 4: `level` is `high`"));
    assert_eq!(fault("wait,3,2", "wait,3,"), "m.csv, line 3: `next_weight` is empty");
    assert!(fault("wait,3,2", "wait,3,4").contains("the next state `3_4` has no action"));
    assert!(fault("0.75", "0.7").contains("line 2, state `0_-1.5`, action `wait`"));
}

#[test]
fn policies_and_features_have_the_models_columns() {
    let model = read(TANK).unwrap();
    let taking = |action: usize| Policy::deterministic(model.pairs(), |s| s * action).unwrap();
    let lone = written(|out| write_policy(out, &model, &taking(1).into()));
    assert_eq!(lone, "level,weight,action,probability\n0,-1.5,wait,1\n3,2,drain,1\n");
    let joined = "state,action,probability\n0_-1.5,wait,1\n3.0_2.0,drain,1\n";
    for text in [&lone, joined, "Weight,action,probability,level\n2,drain,1,3.0\n*,wait,1,*\n"] {
        assert_eq!(policy(text, &model), Ok(vec![1.0, 0.0, 1.0]), "{text}");
    }
    let mixture = Mixture::new(Mixing::Draw, vec![(0.25, taking(0)), (0.75, taking(1))]).unwrap();
    let text = written(|out| write_policy(out, &model, &mixture));
    assert_eq!(read_policy(text.as_bytes(), "p.csv", &model).unwrap(), mixture);

    let features = FeatureTable::one_hot(model.pairs());
    let text = written(|out| write_features(out, &model, &features));
    assert!(text.starts_with("level,weight,action,f1,f2,f3\n"));
    assert_eq!(read_features(text.as_bytes(), "f.csv", &model).unwrap(), features);
}

#[test]
fn a_model_with_names_of_its_own_writes_them_and_reads_its_variables_too() {
    let variables = VariableTable::from_states(["wear"], [[5.0], [9.0]]).unwrap();
    let model = machine().with_variables(variables).unwrap();
    assert_eq!(written(|out| write_model(out, &model)), crate::MACHINE);
    let text = "wear,action,probability\n9,repair,1\n5,run,1\n";
    assert_eq!(policy(text, &model), Ok(vec![1.0, 0.0, 1.0]));
}

#[test]
fn a_star_is_every_state_that_is_not_listed() {
    let read = |rows: &str| policy(&format!("state,action,probability\n{rows}"), &machine());
    assert_eq!(read("*,run,1\n"), Ok(vec![1.0, 1.0, 0.0]));
    assert_eq!(read("*,repair,0.5\n*,run,0.5\ngood,run,1\n"), Ok(vec![1.0, 0.5, 0.5]));
    // A state leaves out the actions that it does not offer, but some state must offer each.
    assert_eq!(read("*,repair,0.5\n*,run,0.5\n"), Ok(vec![1.0, 0.5, 0.5]));
    assert_eq!(read("*,repair,1\n"), Ok(vec![1.0, 0.0, 1.0]));
    let refusal = read("*,mend,1\n").unwrap_err();
    assert!(refusal.starts_with("p.csv, line 2, state `good`: unknown action `mend`"), "{refusal}");

    let starred = self::read("state,action,next_state,probability\n*,a,b,1\nb,a,*,1\n").unwrap();
    let refusal = policy("state,action,probability\n*,a,1\n", &starred).unwrap_err();
    assert!(refusal.contains("state `b`: there is no row"), "{refusal}");
}
