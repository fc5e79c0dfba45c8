//! A launcher's document, in JSON or YAML.

use std::fmt;
use std::io::Read;
use std::path::Path;

use serde_json::Value;

use crate::input::file::Source;
use crate::input::json::Strict;
use crate::model::code::ErrorCode;
use crate::model::error::{Error, Result};

pub(crate) const BAD: ErrorCode = ErrorCode::BadDocument;

/// RunTask arguments, a task definition, a Pod or a workload. It displays in the format that it was read in.
#[derive(Clone, Debug)]
pub struct Document {
    pub(crate) name: String,
    /// One, unless it is a YAML stream.
    pub(crate) values: Vec<Value>,
    pub(crate) is_yaml: bool,
    /// The text that it was read from, for as long as nothing has changed. It has the comments.
    original: Option<String>,
}

impl Document {
    /// Reads JSON or YAML.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_source(Source::open(path.as_ref())?)
    }

    /// Reads JSON or YAML. Errors call it by `name`.
    pub fn from_reader(name: &str, reader: impl Read) -> Result<Self> {
        Self::from_source(Source::read(name, reader)?)
    }

    /// Takes a document that was built as JSON.
    pub fn from_value(value: Value) -> Self {
        Self { name: "the document".into(), values: vec![value], is_yaml: false, original: None }
    }

    /// The document as JSON. A YAML stream of several becomes a list.
    pub fn into_value(self) -> Value {
        match <[Value; 1]>::try_from(self.values) {
            Ok([only]) => only,
            Err(several) => Value::Array(several),
        }
    }

    fn from_source(source: Source) -> Result<Self> {
        let name = source.name.to_lowercase();
        let looks_like_json = source.text.trim_start().starts_with(['{', '[']);
        let (values, is_yaml) = if looks_like_json {
            match source.json::<Strict>(BAD) {
                Ok(Strict(value)) => (vec![value], false),
                // YAML's flow style also starts with a bracket.
                Err(_) if name.ends_with(".yaml") || name.ends_with(".yml") => (yaml(&source)?, true),
                Err(error) => return Err(error),
            }
        } else {
            (yaml(&source)?, true)
        };
        if values.is_empty() {
            return Err(Error::input(BAD, "the document is empty").at(&source.name));
        }
        Ok(Self { name: source.name, values, is_yaml, original: Some(source.text) })
    }

    pub(crate) fn with_values(&self, values: Vec<Value>) -> Self {
        let original = if values == self.values { self.original.clone() } else { None };
        Self { name: self.name.clone(), values, is_yaml: self.is_yaml, original }
    }
}

/// Reads YAML 1.1, as kubectl and the AWS CLI do: `yes` is true and `0644` is octal.
fn yaml(source: &Source) -> Result<Vec<Value>> {
    source.check_yaml_size()?;
    let options =
        serde_saphyr::options! { legacy_octal_numbers: true, with_snippet: false, reject_unsupported_tags: true };
    let read = || serde_saphyr::from_multiple_with_options::<Strict>(&source.text, options);
    let values = stacker::maybe_grow(4 << 20, 8 << 20, read).map_err(|error| yaml_error(&source.name, &error))?;
    Ok(values.into_iter().map(|Strict(value)| value).filter(|value| !value.is_null()).collect())
}

/// Rewords the parser's message to match the JSON and TOML errors.
fn yaml_error(name: &str, error: &serde_saphyr::Error) -> Error {
    let text = error.to_string();
    let message = text.rsplit_once(" at line ").map_or(text.as_str(), |(message, _)| message);
    let cause = if let Some(rest) = message.strip_prefix("duplicate mapping key: ") {
        let key = rest.split_once(", set ").map_or(rest, |(key, _)| key);
        format!("`{key}` is given twice")
    } else if message.starts_with("recursive references") {
        "an anchor refers to itself".into()
    } else {
        message.into()
    };
    let line = error.location().map_or(String::new(), |location| format!(":{}", location.line()));
    Error::input(BAD, format!("{name}{line}: {cause}"))
}

impl std::str::FromStr for Document {
    type Err = Error;

    /// Reads JSON or YAML.
    fn from_str(text: &str) -> Result<Self> {
        Self::from_source(Source::new("the document", text))
    }
}

impl fmt::Display for Document {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(text) = &self.original {
            return write!(out, "{text}{}", if text.ends_with('\n') { "" } else { "\n" });
        }
        for (position, value) in self.values.iter().enumerate() {
            if self.is_yaml {
                let text = serde_saphyr::to_string(value).map_err(|_| fmt::Error)?;
                write!(out, "{}{text}", if position > 0 { "---\n" } else { "" })?;
            } else {
                writeln!(out, "{value:#}")?;
            }
        }
        Ok(())
    }
}
