//! Values as people write them: a number for a string, a string for a number, a null for nothing.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use compact_str::{CompactString, ToCompactString};
use serde::de::{self, Error as _, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A string, number or boolean as trimmed text. A null is empty. Most are short enough to need no allocation.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Scalar(pub CompactString);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextVisitor { nested: false }).map(Self)
    }
}

/// A tag's value: a scalar, or a table or list, which becomes JSON as it does in Dagster.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct TagValue(pub CompactString);

impl<'de> Deserialize<'de> for TagValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextVisitor { nested: true }).map(Self)
    }
}

struct TextVisitor {
    /// Whether a table or a list is accepted, as JSON text.
    nested: bool,
}

macro_rules! as_text {
    ($($method:ident($kind:ty)),*) => {
        $(fn $method<E>(self, value: $kind) -> Result<CompactString, E> { Ok(value.to_compact_string()) })*
    };
}

impl<'de> Visitor<'de> for TextVisitor {
    type Value = CompactString;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a string or a number")
    }

    as_text!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128), visit_f64(f64));

    fn visit_str<E>(self, text: &str) -> Result<CompactString, E> {
        // A fast path for text that plainly needs no trimming.
        let bytes = text.as_bytes();
        if bytes.first().is_some_and(u8::is_ascii_graphic) && bytes.last().is_some_and(u8::is_ascii_graphic) {
            return Ok(text.into());
        }
        Ok(text.trim_matches(|letter: char| letter.is_whitespace() || matches!(letter, '\u{feff}' | '\u{200b}')).into())
    }

    fn visit_unit<E>(self) -> Result<CompactString, E> {
        Ok(CompactString::default())
    }

    fn visit_none<E>(self) -> Result<CompactString, E> {
        Ok(CompactString::default())
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<CompactString, A::Error> {
        let value = crate::input::json::Strict::deserialize(de::value::MapAccessDeserializer::new(map))?.0;
        // TOML hands a date over as a table of one private key.
        match value.get("$__toml_private_datetime").and_then(|date| date.as_str()) {
            Some(date) => Ok(date.into()),
            None if self.nested => Ok(value.to_compact_string()),
            None => Err(A::Error::invalid_type(de::Unexpected::Map, &self)),
        }
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<CompactString, A::Error> {
        if !self.nested {
            return Err(A::Error::invalid_type(de::Unexpected::Seq, &self));
        }
        Ok(crate::input::json::Strict::deserialize(de::value::SeqAccessDeserializer::new(items))?.0.to_compact_string())
    }
}

/// For `deserialize_with`: a null is the default.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

/// For `deserialize_with`: anything that parses from a scalar's text. A null or an empty string is absent.
pub(crate) fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err: fmt::Display>>(from: D) -> Result<Option<T>, D::Error> {
    let text = Scalar::deserialize(from)?.0;
    if text.is_empty() { Ok(None) } else { text.parse().map(Some).map_err(D::Error::custom) }
}

/// For `deserialize_with`: like [`parsed`], for a required value.
pub(crate) fn required<'de, D: Deserializer<'de>, T: FromStr<Err: fmt::Display>>(from: D) -> Result<T, D::Error> {
    Scalar::deserialize(from)?.0.parse().map_err(D::Error::custom)
}

/// For `deserialize_with`: a name that must be there.
pub(crate) fn name<'de, D: Deserializer<'de>, T: From<CompactString>>(from: D) -> Result<T, D::Error> {
    let Scalar(text) = Scalar::deserialize(from)?;
    if text.is_empty() { Err(D::Error::custom("a name is empty")) } else { Ok(text.into()) }
}

/// For `deserialize_with`: a whole number.
pub(crate) fn count<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u32>, D::Error> {
    let Some(text) = parsed::<D, String>(from)? else { return Ok(None) };
    text.parse().map(Some).map_err(|_| D::Error::custom(format!("`{text}` is not a whole number")))
}

/// For `deserialize_with`: a whole number from 1.
pub(crate) fn positive<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u32>, D::Error> {
    match count(from)? {
        Some(0) => Err(D::Error::custom("0 is too few: attempts and counts start at 1")),
        count => Ok(count),
    }
}

/// For `deserialize_with`: a boolean, or a word for one.
pub(crate) fn flag<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    match Scalar::deserialize(from)?.0.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" | "" => Ok(false),
        other => Err(D::Error::custom(format!("`{other}` is neither true nor false"))),
    }
}

/// A table, sorted by its trimmed keys. A key given twice is an error.
#[derive(Clone, Debug)]
pub(crate) struct Table<T>(pub Vec<(CompactString, T)>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Table<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value))
    }
}

impl<T: Serialize> Serialize for Table<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Table<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TableVisitor(PhantomData))
    }
}

struct TableVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for TableVisitor<T> {
    type Value = Table<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a table of names and their values, such as {\"hw/cpu\": 2} for tags")
    }

    fn visit_unit<E>(self) -> Result<Table<T>, E> {
        Ok(Table::default())
    }

    fn visit_none<E>(self) -> Result<Table<T>, E> {
        Ok(Table::default())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Table<T>, A::Error> {
        let mut entries: Vec<(CompactString, T)> = Vec::with_capacity(map.size_hint().unwrap_or(0).min(64));
        while let Some((Scalar(key), value)) = map.next_entry()? {
            entries.push((key, value));
        }
        entries.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        if let Some([(key, _), _]) = entries.array_windows().find(|[one, other]| one.0 == other.0) {
            return Err(A::Error::custom(format!("`{key}` is given twice")));
        }
        entries.shrink_to_fit();
        Ok(Table(entries))
    }
}
