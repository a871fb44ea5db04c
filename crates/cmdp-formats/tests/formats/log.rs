//! Logs, and the policies and features that go with them.

use cmdp_core::log::{Cell, Log, Trace};
use cmdp_formats::{
    LogReader, LogWriter, read_log_features, read_policy_table, write_policy_table,
};

fn read_with(mut reader: LogReader<'_>, files: &[&str]) -> Result<Log, String> {
    for (number, text) in (1..).zip(files) {
        reader
            .read(text.as_bytes(), &format!("{number}.csv"))
            .map_err(|error| error.to_string())?;
    }
    reader.finish().map_err(|error| error.to_string())
}

fn read(text: &str) -> Result<Log, String> {
    read_with(LogReader::new(), &[text])
}

/// Each step as `state>next`, and then each start with its count.
fn steps(log: &Log) -> String {
    let name =
        |state: &[_]| Vec::from_iter(state.iter().map(|&it| log.cell(it).to_string())).join("_");
    let steps = log
        .trace()
        .steps()
        .map(|it| format!("{}>{}", name(it.state), it.next.map_or("end".into(), name)));
    let starts = log.starts().map(|(state, count)| format!("{}x{count}", name(state)));
    format!("{} from {}", Vec::from_iter(steps).join(" "), Vec::from_iter(starts).join(" "))
}

#[test]
fn a_time_limit_is_no_ending_and_joins_no_rows() {
    let twins = "state,action,r,next_state,terminated,truncated\na,go,0,b,0,0\nb,go,1,c,0,1\na,go,2,,True,True\n";
    assert_eq!(steps(&read(twins).unwrap()), "a>b b>c a>end from ax2");
    let implied = "observation,action,r,terminal,timeout\n0,0,1,0,0\n1,0,2,0,1\n5,0,3,0,0\n6,0,4,1,0\n0,0,5,0,0\n";
    let log = read(implied).unwrap();
    assert_eq!(steps(&log), "0>1 5>6 6>end from 0x2 5x1");
    assert_eq!((log.steps(), log.endings(), log.totals()), (5, 1, &[15.0][..]));
}

#[test]
fn episodes_may_take_turns_and_end_in_a_row_without_an_action() {
    let text = "episode,state,action,r\nx,1,go,0\ny,7,go,0\nx,2,go,0\ny,8,,\nx,3,go,0\n";
    assert_eq!(steps(&read(text).unwrap()), "1>2 7>8 2>3 from 1x1 7x1");
}

#[test]
fn variables_are_found_by_their_twins_or_by_name() {
    let log = read("x,Y,action,r,Next X,y_next\n1,0.5,go,0,2.0,1\n").unwrap();
    assert_eq!(
        (log.columns(), steps(&log)),
        (&["x".to_owned(), "Y".to_owned()][..], "1_0.5>2_1 from 1_0.5x1".to_owned())
    );
    assert_eq!(
        steps(&read("obs_0,obs_1,action,r\n1,2,0,0\n3,4,0,0\n").unwrap()),
        "1_2>3_4 from 1_2x1"
    );

    let text = "sky,stock,action,r\nsun,3,buy,1\nrain,4,buy,1\n";
    assert!(read(text).unwrap_err().contains("name each column of the state with `--state`"));
    let named = |names: &[&str]| read_with(LogReader::new().state(names), &[text]);
    assert_eq!(steps(&named(&["sky", "Stock"]).unwrap()), "sun_3>rain_4 from sun_3x1");
    assert!(named(&["stok"]).unwrap_err().contains("did you mean `stock`"));
}

#[test]
fn timestamps_and_counters_are_no_signals_but_a_duration_is() {
    let mut text = "Timestamp,when,n,time,state,action,r\n".to_owned();
    (10..40)
        .for_each(|row| text += &format!("{row},2024-01-01 10:{row},{row},{},0,go,1\n", row % 3));
    let log = read(&text).unwrap();
    assert_eq!(log.signals(), ["n", "time", "r"]);
    assert_eq!([0, 1, 2].map(|signal| log.is_clock(signal)), [true, false, false]);
}

#[test]
fn rows_that_run_backwards_in_time_are_refused() {
    let rows = (10..20).rev().map(|day| format!("2024-03-{day},{day},go,1\n"));
    let refusal = read(&format!("date,state,action,r\n{}", String::from_iter(rows))).unwrap_err();
    assert!(refusal.starts_with("1.csv, line 3: time runs backwards"), "{refusal}");
}

#[test]
fn files_are_matched_by_their_columns_and_never_joined() {
    let first = "state,action,a,b\n1,go,1,10\n2,go,1,10\n";
    let log = read_with(LogReader::new(), &[first, "B;A;Action;State\n20;0,5;go;3\n20;0,5;go;4\n"])
        .unwrap();
    assert_eq!((steps(&log), log.totals()), ("1>2 3>4 from 1x1 3x1".to_owned(), &[3.0, 60.0][..]));
    let refusal = read_with(LogReader::new(), &[first, "state,action,a\n1,go,1\n"]).unwrap_err();
    assert_eq!(refusal, "2.csv: there is no column `b`, as 1.csv has");
}

#[test]
fn a_terminal_state_ends_an_episode() {
    let text = "state,action,r\na,go,1\nhome,go,9\na,go,1\nb,go,1\n";
    let ending = |name| read_with(LogReader::new().terminal(&[name]), &[text]);
    assert_eq!(steps(&ending("home").unwrap()), "a>end a>b from ax2");
    assert!(ending("hom").unwrap_err().contains("unknown terminal state `hom`"));
}

#[test]
fn a_bad_row_is_named_with_its_line() {
    for (row, message) in [
        ("1,go,x,0,2", "line 3: `r` is `x`, which is not a finite number"),
        ("1,go,,0,2", "line 3: `r` is empty"),
        ("1,go,inf,0,2", "line 3: `r` is `inf`"),
        ("1,,1,0,2", "line 3: `action` is empty"),
        ("NaN,go,1,0,2", "line 3: `x` is `NaN`"),
        ("1,go,1,maybe,2", "line 3: `terminated` is `maybe`, which is not true or false"),
        ("1,go,1,0,2,7", "line 3: `7` in field 6 has no column name"),
    ] {
        let refusal =
            read(&format!("x,action,r,terminated,next_x\n0,go,1,0,1\n{row}\n")).unwrap_err();
        assert!(refusal.contains(message), "{refusal}");
    }
    let refusal = read("state,action,r\n0,go,n/a\n1,go,2\n").unwrap_err();
    assert!(refusal.contains("line 2: `r` is `n/a`"), "{refusal}");
}

#[test]
fn a_long_log_keeps_exact_counts_and_an_even_sample() {
    let mut bytes = Vec::new();
    let mut writer = LogWriter::new(&mut bytes, &["state"], &["r"], false).unwrap();
    let rows = 5 * Trace::CAPACITY / 2;
    for row in 0..rows {
        let [from, to] = [row, row + 1].map(|row| [Cell::Number((row % 4) as f64)]);
        writer.step(&from, "go".into(), &[(1 + row % 8) as f64], Some(&to)).unwrap();
    }
    writer.finish().unwrap();
    let log = read(str::from_utf8(&bytes).unwrap()).unwrap();
    let (tally, trace) = (log.tally().unwrap(), log.trace());
    assert_eq!((tally.transition_count(), tally.transitions(0).count), (4, rows as f64 / 4.0));
    assert_eq!(tally.transitions(1).mean(0), 4.0);
    assert_eq!(trace.len(), rows / 4);
    let block = |position: usize| (trace.number(position) as usize - 1) / Trace::BLOCK;
    assert!((0..trace.len()).all(|position| block(position) == 4 * (position / Trace::BLOCK)));
}

#[test]
fn a_policy_by_names_survives_its_file_and_fits_a_model() {
    let text =
        "state,action,probability\nworn,repair,0.25\nworn,run,0.75\n*,run,0.5\n*,repair,0.5\n";
    let policy = read_policy_table(text.as_bytes(), "p.csv").unwrap();
    assert_eq!(policy.probabilities(&["new".into()]).unwrap(), [0.5, 0.5]);
    assert_eq!(policy.on_model(&super::machine()).unwrap().probabilities(), [1.0, 0.75, 0.25]);
    let mut written = Vec::new();
    write_policy_table(&mut written, &policy).unwrap();
    assert_eq!(str::from_utf8(&written).unwrap(), text);

    let refusal =
        read_policy_table(&b"state,action,probability\na,x,1\nb,x,0.5\n"[..], "p.csv").unwrap_err();
    assert_eq!(
        refusal.to_string(),
        "p.csv, line 3: in state `b` the probabilities sum to 0.5, not 1"
    );
}

#[test]
fn states_that_fill_a_grid_are_interpolated() {
    let policy = read_policy_table(&b"level,action\n0,fill\n10,wait\n"[..], "p.csv").unwrap();
    assert_eq!(policy.probabilities(&[2.5.into()]).unwrap(), [0.75, 0.25]);
    let named = read_policy_table(&b"state,action\n0,fill\n10,wait\n"[..], "p.csv").unwrap();
    assert!(named.probabilities(&[5.0.into()]).is_err());
}

#[test]
fn features_go_by_the_logs_columns_or_by_joined_names() {
    let mut log = read("x,y,action,r,next_x,next_y\n0,1,go,1,0,1\n").unwrap();
    let mut features = |text: &str| read_log_features(text.as_bytes(), "f.csv", &mut log);
    let (own, joined) = (
        features("y,x,action,f\n1,0,go,2\n").unwrap(),
        features("state,action,f\n0_1,go,2\n").unwrap(),
    );
    assert_eq!((own.pairs, own.rows), (joined.pairs, joined.rows));
    let refusal = features("state,action,f\n0_1,go,2\n0_1.0,go,3\n").unwrap_err().to_string();
    assert_eq!(refusal, "f.csv, line 3: this pair already has a row, on line 2");
}
