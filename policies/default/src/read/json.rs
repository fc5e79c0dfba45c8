//! Reading tags whose values are JSON. A null counts as absent.

use serde_json::{Map, Value};
use tagfit_policy::Refusal;

use crate::need::Source;

/// A value in such a tag, with what is needed to say where it is wrong.
#[derive(Clone, Copy)]
pub struct Node<'v, 'a> {
    pub value: &'v Value,
    pub name: &'v str,
    pub by: Source<'a>,
}

pub fn parse(text: &str, by: Source) -> Result<Value, Refusal> {
    serde_json::from_str(text).map_err(|error| by.bad(format!("the value is not JSON: {error}"), "give a JSON object"))
}

impl<'v, 'a: 'v> Node<'v, 'a> {
    pub fn root(value: &'v Value, by: Source<'a>) -> Self {
        Self { value, name: by.tag, by }
    }

    /// A field under its camelCase name, or the snake_case one that Dagster accepts too.
    pub fn get(&self, name: &str) -> Result<Option<Self>, Refusal> {
        Ok(self.entries()?.find(|entry| camel(entry.name) == name))
    }

    pub fn entries(&self) -> Result<impl Iterator<Item = Self> + use<'v, 'a>, Refusal> {
        let (fields, by) = (self.object()?, self.by);
        Ok(fields.iter().filter(|(_, value)| !value.is_null()).map(move |(name, value)| Node { value, name, by }))
    }

    /// Refuses a key that looks like a typo for one of `names`. Other unknown keys are left to the launcher.
    pub fn reject_typos(&self, names: &[&'static str]) -> Result<(), Refusal> {
        for entry in self.entries()? {
            let name = camel(entry.name);
            if let Some(meant) = super::typo_for(&name, names).filter(|meant| *meant != name) {
                return Err(self
                    .by
                    .bad(format!("there is no field `{}`", entry.name), format!("did you mean `{meant}`?")));
            }
        }
        Ok(())
    }

    /// The items of a field that is a list.
    pub fn list(&self, name: &str) -> Result<Vec<Self>, Refusal> {
        let Some(field) = self.get(name)? else { return Ok(Vec::new()) };
        let items = field.value.as_array().ok_or_else(|| field.wrong_type("a list"))?;
        Ok(items.iter().filter(|item| !item.is_null()).map(|value| Node { value, ..field }).collect())
    }

    pub fn text(&self) -> Result<String, Refusal> {
        match self.value {
            Value::String(text) => Ok(text.trim().to_owned()),
            Value::Number(_) | Value::Bool(_) => Ok(self.value.to_string()),
            _ => Err(self.wrong_type("a string or a number")),
        }
    }

    /// The text of a field, unless it is absent or empty.
    pub fn text_at(&self, name: &str) -> Result<Option<String>, Refusal> {
        let Some(field) = self.get(name)? else { return Ok(None) };
        let text = field.text()?;
        Ok(if text.is_empty() { None } else { Some(text) })
    }

    pub fn required(&self, name: &str) -> Result<String, Refusal> {
        self.text_at(name)?.ok_or_else(|| self.by.bad(format!("`{}` has no `{name}`", self.name), "add it"))
    }

    pub fn number_at(&self, name: &str) -> Result<Option<u32>, Refusal> {
        let Some(field) = self.get(name)? else { return Ok(None) };
        let number = field.text()?.parse().map_err(|_| field.wrong_type("a whole number"))?;
        Ok(Some(number))
    }

    fn object(&self) -> Result<&'v Map<String, Value>, Refusal> {
        self.value.as_object().ok_or_else(|| self.wrong_type("an object"))
    }

    fn wrong_type(&self, wanted: &str) -> Refusal {
        self.by.bad(format!("`{}` is not {wanted}", self.name), format!("make it {wanted}"))
    }
}

pub fn camel(name: &str) -> String {
    let mut words = name.split('_');
    let mut out = words.next().unwrap_or_default().to_owned();
    for word in words {
        let mut letters = word.chars();
        out.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        out.extend(letters);
    }
    out
}
