//! Reads plain Python data straight into Rust, which takes a third of the time that going through JSON text does.
//!
//! It gives up on anything unusual or wrong. The caller then falls back to JSON text, which gives the error messages.
//!
//! `pythonize` cannot replace this: it has no depth limit, so a dict that contains itself overflows the stack, and it
//! reads a string as a list of letters where a list is expected.

use std::cell::Cell;

use pyo3::prelude::*;
use pyo3::types::iter::{BoundDictIterator, BoundListIterator};
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};
use serde::de::value::Error;
use serde::de::{DeserializeOwned, DeserializeSeed, Error as _, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

/// Well below the limits on JSON text, so a request that may exceed those falls back to JSON and is checked there.
const MOST_BYTES: usize = 64 << 20;
const BYTES_PER_VALUE: usize = 16;
const DEEPEST: u8 = 24;

pub fn read<T: DeserializeOwned>(value: &Bound<PyAny>) -> Option<T> {
    T::deserialize(Plain { value, budget: Budget { bytes: &Cell::new(MOST_BYTES), depth: DEEPEST } }).ok()
}

/// How many more bytes, and how many more levels of nesting, may be read.
#[derive(Clone, Copy)]
struct Budget<'a> {
    bytes: &'a Cell<usize>,
    depth: u8,
}

impl Budget<'_> {
    fn take(self, bytes: usize) -> Result<(), Error> {
        let left = self.bytes.get().checked_sub(BYTES_PER_VALUE + bytes).ok_or_else(not_plain)?;
        self.bytes.set(left);
        Ok(())
    }

    fn inside(self) -> Result<Self, Error> {
        self.take(0)?;
        Ok(Self { depth: self.depth.checked_sub(1).ok_or_else(not_plain)?, ..self })
    }
}

#[cold]
fn not_plain() -> Error {
    Error::custom("not plain data")
}

struct Plain<'a, 'py> {
    value: &'a Bound<'py, PyAny>,
    budget: Budget<'a>,
}

impl<'de> Deserializer<'de> for Plain<'_, '_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let Self { value, budget } = self;
        if let Ok(text) = value.cast_exact::<PyString>() {
            let text = text.to_str().map_err(|_| not_plain())?;
            budget.take(text.len())?;
            return visitor.visit_str(text);
        }
        if let Ok(dict) = value.cast_exact::<PyDict>() {
            return visitor.visit_map(Entries { rest: dict.iter(), value: None, budget: budget.inside()? });
        }
        if let Ok(list) = value.cast_exact::<PyList>() {
            return visitor.visit_seq(Items { rest: list.iter(), budget: budget.inside()? });
        }
        budget.take(0)?;
        if value.is_none() {
            visitor.visit_unit()
        } else if let Ok(flag) = value.cast_exact::<PyBool>() {
            visitor.visit_bool(flag.is_true())
        } else if let Ok(number) = value.cast_exact::<PyInt>() {
            visitor.visit_i64(number.extract().map_err(|_| not_plain())?)
        } else {
            let number = value.cast_exact::<PyFloat>().ok().map(|number| number.value());
            visitor.visit_f64(number.filter(|number| number.is_finite()).ok_or_else(not_plain)?)
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.value.is_none() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    /// serde would also take a list for a struct, and a number for a key.
    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        if self.value.is_exact_instance_of::<PyDict>() { self.deserialize_any(visitor) } else { Err(not_plain()) }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct seq tuple
        tuple_struct map enum identifier ignored_any
    }
}

struct Entries<'a, 'py> {
    rest: BoundDictIterator<'py>,
    value: Option<Bound<'py, PyAny>>,
    budget: Budget<'a>,
}

impl<'de> MapAccess<'de> for Entries<'_, '_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        let Some((key, value)) = self.rest.next() else { return Ok(None) };
        if !key.is_exact_instance_of::<PyString>() {
            return Err(not_plain());
        }
        self.value = Some(value);
        seed.deserialize(Plain { value: &key, budget: self.budget }).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        seed.deserialize(Plain { value: &self.value.take().ok_or_else(not_plain)?, budget: self.budget })
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.rest.len())
    }
}

struct Items<'a, 'py> {
    rest: BoundListIterator<'py>,
    budget: Budget<'a>,
}

impl<'de> SeqAccess<'de> for Items<'_, '_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        let Some(item) = self.rest.next() else { return Ok(None) };
        seed.deserialize(Plain { value: &item, budget: self.budget }).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.rest.len())
    }
}
