use super::Label;
use crate::Rows;

/// A feature vector for every state-action pair of the system behind one [`Log`](super::Log).
#[derive(Clone, Debug)]
pub struct LogFeatures {
    /// Each pair's state and action, by that log's labels. They include those that it never saw.
    pub pairs: Vec<(Vec<Label>, Label)>,
    /// Each pair's vector.
    pub rows: Rows,
}
