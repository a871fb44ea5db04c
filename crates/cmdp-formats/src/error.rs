use std::{fmt, io};

use cmdp_core::{
    FeatureError, ModelError, PairFault, PolicyError, UnknownName, VariableError,
    continuous::GridError,
};

use crate::LONGEST_LINE;

/// Why a file was refused, and where.
#[derive(Debug)]
pub struct FormatError(Box<Details>);

#[derive(Debug)]
struct Details {
    file: String,
    line: Option<usize>,
    state: Option<String>,
    action: Option<String>,
    fault: Fault,
}

impl FormatError {
    pub(crate) fn new(file: &str, fault: impl Into<Fault>) -> Self {
        let (file, fault) = (file.to_owned(), fault.into());
        Self(Box::new(Details { file, line: None, state: None, action: None, fault }))
    }

    /// Places a builder's complaint, given the line on which each pair begins.
    pub(crate) fn of_model(file: &str, error: ModelError, pair_lines: &[usize]) -> Self {
        match error {
            ModelError::Pair { pair, state, action, fault } => {
                Self::new(file, fault).on_line(pair_lines[pair]).in_pair(&state, &action)
            }
            other => Self::new(file, other),
        }
    }

    pub(crate) fn on_line(mut self, line: usize) -> Self {
        self.0.line = Some(line);
        self
    }

    pub(crate) fn in_state(mut self, state: &str) -> Self {
        self.0.state = Some(excerpt(state));
        self
    }

    pub(crate) fn in_pair(mut self, state: &str, action: &str) -> Self {
        self.0.action = Some(excerpt(action));
        self.in_state(state)
    }

    /// The line, counted from 1, unless the fault lies in the file as a whole.
    pub fn line(&self) -> Option<usize> {
        self.0.line
    }

    /// What is wrong.
    pub fn fault(&self) -> &Fault {
        &self.0.fault
    }
}

impl fmt::Display for FormatError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { file, line, state, action, fault } = &*self.0;
        f.write_str(file)?;
        line.iter().try_for_each(|line| write!(f, ", line {line}"))?;
        state.iter().try_for_each(|state| write!(f, ", state `{state}`"))?;
        action.iter().try_for_each(|action| write!(f, ", action `{action}`"))?;
        write!(f, ": {fault}")
    }
}

impl std::error::Error for FormatError {}

/// Text from a file, cut short and with its control characters made visible.
pub(crate) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 120;
    let mut shown = String::new();
    for (position, character) in text.chars().take(LONGEST + 1).enumerate() {
        match character {
            _ if position == LONGEST => shown.push_str("..."),
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}

/// Describes a name that is missing, with the nearest of `valid`.
pub(crate) fn unknown<S: AsRef<str>>(
    kind: &'static str,
    name: &str,
    valid: impl IntoIterator<Item = S>,
) -> UnknownName {
    UnknownName::new(kind, &excerpt(name), valid.into_iter().map(|name| excerpt(name.as_ref())))
}

fn suggestion(nearest: &Option<String>) -> String {
    nearest.as_ref().map_or(".".to_owned(), |name| format!("; did you mean `{name}`?"))
}

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// The reader failed.
    #[error("cannot be read: {0}")]
    Io(#[from] io::Error),
    /// The bytes are not UTF-8.
    #[error("this is not UTF-8 text; save the file with the encoding UTF-8")]
    Encoding,
    /// The file is not of the reader's format at all.
    #[error("this file is {0}")]
    OtherKind(&'static str),
    /// A line is longer than [`LONGEST_LINE`].
    #[error("the line is longer than the limit of {LONGEST_LINE} bytes")]
    LongLine,
    /// A quoted field does not end where it should.
    #[error("a quote is left open, or has text after it; inside quotes, write a quote twice")]
    Quote,
    /// The file has nothing in it, or only a header.
    #[error("there are no rows of data")]
    Empty,
    /// No line looks like the header.
    #[error(
        "no header was found; it must name the columns {0}, with commas, semicolons or tabs between"
    )]
    NoHeader(String),
    /// The header lacks a column.
    #[error("the header `{header}` has no column `{column}`")]
    MissingColumn {
        /// The column needed.
        column: &'static str,
        /// The header as written.
        header: String,
    },
    /// A steered policy lacks the column of one component's claim.
    #[error("there is no column `{0}`; with claims, every component needs one")]
    MissingClaim(String),
    /// Two columns have one name.
    #[error("two columns are named `{0}`")]
    RepeatedColumn(String),
    /// A row has a value under no column's name.
    #[error(
        "`{value}` in field {field} has no column name above it; \
         name every column, row names too, and put quotes around values that contain the separator"
    )]
    Stray {
        /// The field's position, counted from 1.
        field: usize,
        /// Its text.
        value: String,
    },
    /// A cell that is needed is empty.
    #[error("`{0}` is empty")]
    Blank(String),
    /// A value is not of the kind that its place needs.
    #[error("`{column}` is `{value}`, which is not {expected}")]
    Value {
        /// The column, or the part of a DRN line.
        column: String,
        /// The text found.
        value: String,
        /// What is needed.
        expected: &'static str,
    },
    /// A mark in a number could be a decimal mark or a thousands separator.
    #[error(
        "`{0}` could have a decimal mark or a thousands separator; \
         save the numbers with one kind of decimal mark and no thousands separator"
    )]
    Ambiguous(String),
    /// One action's outcomes are wrong.
    #[error(transparent)]
    Pair(#[from] PairFault),
    /// A transition leads to a state that has no rows.
    #[error(
        "the next state `{next}` has no action{} If episodes end there, say so with `--terminal {next}`",
        suggestion(.nearest)
    )]
    DeadEnd {
        /// The next state as written.
        next: String,
        /// The state that is spelt most alike, if any is close.
        nearest: Option<String>,
    },
    /// With rates, the rows of one action differ in what a signal gains for each unit of time.
    #[error(
        "`{signal}` differs from its value on line {line}; with rates it accrues for each unit of \
         time while the action lasts, and a lump sum at an event goes in `{signal}_per_event`"
    )]
    Accrual {
        /// The signal.
        signal: String,
        /// The action's first line.
        line: usize,
    },
    /// No state has a weight in the start distribution.
    #[error("`start_probability` is not above 0 in any state")]
    NoStart,
    /// The file holds a set of models, as CRAAM writes for a robust MDP.
    #[error(
        "the column `idoutcome` tells several models apart; keep the rows of one of its values"
    )]
    SeveralModels,
    /// The model is past a limit, or otherwise impossible.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// A state or action is not the model's.
    #[error(transparent)]
    Unknown(#[from] UnknownName),
    /// A pair has two rows.
    #[error("this pair already has a row, on line {0}")]
    RepeatedPair(usize),
    /// A state or a pair of the model has no row.
    #[error("there is no row for this {0}")]
    Uncovered(String),
    /// A policy that depends on the step was read as a stationary one.
    #[error("this policy depends on the step, so it serves only a goal with a horizon")]
    NeedsHorizon,
    /// A mixture was read as the policy for a horizon.
    #[error("a policy for a horizon is one table, or one for each step, and not a mixture")]
    MixtureForHorizon,
    /// A policy has other steps than the horizon.
    #[error("the policy has {found} steps, and the horizon has {expected}")]
    Horizon {
        /// The horizon.
        expected: usize,
        /// One more than the policy's last step.
        found: usize,
    },
    /// A value differs from one that it must repeat.
    #[error("`{column}` differs from its value on line {line}")]
    Inconsistent {
        /// The column.
        column: &'static str,
        /// The earlier line.
        line: usize,
    },
    /// The numbers are not features.
    #[error(transparent)]
    Features(#[from] FeatureError),
    /// The numbers are not a policy.
    #[error(transparent)]
    Policy(#[from] PolicyError),
    /// The columns are not state variables.
    #[error(transparent)]
    Variables(#[from] VariableError),
    /// The states are not a grid.
    #[error(transparent)]
    Grid(#[from] GridError),
    /// A log's columns or rows cannot be taken as steps.
    #[error("{0}")]
    Log(String),
    /// The rows are not a policy by names.
    #[error(transparent)]
    PolicyTable(#[from] cmdp_core::log::PolicyTableError),
    /// A DRN line is not what the format has at that point.
    #[error("expected {expected}, but found `{found}`")]
    Syntax {
        /// What may stand there.
        expected: String,
        /// The line.
        found: String,
    },
    /// A DRN file holds a kind of model that cannot be read.
    #[error(
        "only an MDP, a DTMC, a CTMC or a Markov automaton without parameters can be read, \
         and this has {0}"
    )]
    Unsupported(String),
    /// A DRN file has intervals in place of numbers.
    #[error("this is an interval model, and only exact probabilities and rewards can be read")]
    Intervals,
    /// A DRN file's body does not match its header.
    #[error("the header declares {declared} {what}, but {found} were found")]
    Count {
        /// What was counted.
        what: &'static str,
        /// The header's count.
        declared: usize,
        /// The body's count.
        found: usize,
    },
}

impl Fault {
    pub(crate) fn value(column: &str, value: &str, expected: &'static str) -> Self {
        match value.is_empty() {
            true => Self::Blank(excerpt(column)),
            false => Self::Value { column: excerpt(column), value: excerpt(value), expected },
        }
    }
}
