//! Observations as the values of state variables.

use cmdp_core::{FeatureTable, Pairs, Variable, VariableTable};
use numpy::{Element, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::{
    exceptions::PyTypeError,
    intern,
    prelude::*,
    types::{PyDict, PyFloat, PyInt, PyList, PyString, PyTuple},
};

use crate::error::{Error, Result};

/// Deeper than any space is nested. It stops a list that contains itself.
const DEEPEST: usize = 32;

/// The variables of an observation, in the order in which it lists them.
#[pyclass(frozen, module = "cmdp._native")]
pub(crate) struct Space {
    pub(crate) variables: Vec<Variable>,
    /// Whether every combination of the variables' whole values is a numbered state.
    pub(crate) is_table: bool,
    /// The keys of each dictionary in an observation, in the order in which they are met.
    keys: Vec<Vec<Py<PyAny>>>,
}

fn size(variable: &Variable) -> usize {
    (variable.high - variable.low) as usize + 1
}

/// Appends an array's numbers, if they are of type `T` and in C order.
fn extend<T: Element + Copy>(
    object: &Bound<'_, PyAny>,
    values: &mut Vec<f64>,
    convert: fn(T) -> f64,
) -> bool {
    let array = object.cast::<PyArrayDyn<T>>().ok().filter(|array| array.is_c_contiguous());
    let numbers = array.and_then(|array| array.to_vec().ok());
    numbers.map(|numbers| values.extend(numbers.into_iter().map(convert))).is_some()
}

impl Space {
    /// Writes an observation's values, and returns its number in a table, or else 0.
    #[inline]
    pub(crate) fn read(
        &self,
        observation: &Bound<'_, PyAny>,
        values: &mut Vec<f64>,
    ) -> Result<usize> {
        values.clear();
        self.flatten(observation, values, &mut self.keys.iter(), 0)?;
        if values.len() != self.variables.len() {
            let (found, expected) = (values.len(), self.variables.len());
            let count = if found > expected { "more".to_owned() } else { found.to_string() };
            return Err(Error::value(format!(
                "the observation space has {expected} numbers, and this observation has {count}"
            )));
        }
        let mut index = 0;
        for (variable, &value) in self.variables.iter().zip(&*values) {
            let Variable { name, low, high, .. } = variable;
            let place = (value - low) as usize;
            if self.is_table && value <= *high && low + place as f64 == value {
                index = index * size(variable) + place;
            } else if self.is_table {
                return Err(Error::value(format!(
                    "the observation's `{name}` is {value}, and must be a whole number from {low} to {high}"
                )));
            } else if !value.is_finite() {
                return Err(Error::value(format!("the observation's `{name}` is {value}")));
            }
        }
        Ok(index)
    }

    /// It stops once there are more values than variables.
    fn flatten(
        &self,
        object: &Bound<'_, PyAny>,
        values: &mut Vec<f64>,
        keys: &mut std::slice::Iter<'_, Vec<Py<PyAny>>>,
        depth: usize,
    ) -> Result<()> {
        if object.is_instance_of::<PyInt>() || object.is_instance_of::<PyFloat>() {
            values.push(object.extract()?);
            return Ok(());
        }
        let refuse = || -> Result<()> {
            let kind = object.get_type().name()?;
            Err(PyTypeError::new_err(format!("an observation holds numbers, not a `{kind}`"))
                .into())
        };
        if depth > DEEPEST || object.is_instance_of::<PyString>() {
            return refuse();
        }
        if object.is_instance_of::<PyDict>() {
            let Some(own) = keys.next() else { return refuse() };
            let mut items = own.iter().map(|key| object.get_item(key));
            return items.try_for_each(|item| self.flatten(&item?, values, keys, depth + 1));
        }
        if object.is_instance_of::<PyUntypedArray>() {
            let is_read = extend(object, values, |it: f32| it.into())
                || extend(object, values, |it: f64| it)
                || extend(object, values, |it: i64| it as f64);
            if is_read {
                return Ok(());
            }
            let items = object.call_method0(intern!(object.py(), "tolist"))?;
            return self.flatten(&items, values, keys, depth + 1);
        }
        if !object.is_instance_of::<PyTuple>()
            && !object.is_instance_of::<PyList>()
            && let Ok(number) = object.extract()
        {
            values.push(number);
            return Ok(());
        }
        let Ok(items) = object.try_iter() else { return refuse() };
        for item in items.take(self.variables.len() + 1) {
            if values.len() <= self.variables.len() {
                self.flatten(&item?, values, keys, depth + 1)?;
            }
        }
        Ok(())
    }

    pub(crate) fn state_count(&self) -> usize {
        self.variables.iter().map(size).product()
    }

    /// One feature for each pair, with the variables of each state.
    pub(crate) fn table(&self, actions: usize) -> Result<FeatureTable> {
        let (states, width) = (self.state_count(), self.variables.len());
        let mut values = vec![0.0; states * width];
        for (mut state, own) in values.chunks_mut(width).enumerate() {
            for (value, variable) in own.iter_mut().zip(&self.variables).rev() {
                *value = variable.low + (state % size(variable)) as f64;
                state /= size(variable);
            }
        }
        let variables = VariableTable::new(self.variables.iter().map(|it| &it.name), values)?;
        Ok(FeatureTable::one_hot(&Pairs::new(vec![actions; states])).with_variables(variables)?)
    }
}

#[pymethods]
impl Space {
    #[new]
    fn new(
        variables: Vec<(String, f64, f64, bool)>,
        is_table: bool,
        keys: Vec<Vec<Py<PyAny>>>,
    ) -> Self {
        let variable = |(name, low, high, whole)| Variable { name, low, high, whole };
        Self { variables: variables.into_iter().map(variable).collect(), is_table, keys }
    }

    fn values(&self, observation: &Bound<'_, PyAny>) -> Result<Vec<f64>> {
        let mut values = Vec::new();
        self.read(observation, &mut values).map(|_| values)
    }

    fn index(&self, observation: &Bound<'_, PyAny>) -> Result<usize> {
        self.read(observation, &mut Vec::new())
    }
}
