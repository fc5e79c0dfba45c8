//! How the values that tagfit reads loosely appear in the site file's JSON Schema.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::scalar::Scalar;
use crate::model::quantity::{Bytes, Cores};

macro_rules! described_as {
    ($name:ident, $schema:tt) => {
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

described_as!(Cores, {"type": ["string", "number"], "examples": ["2", "0.5", "500m"]});
described_as!(Bytes, {"type": "string", "examples": ["16Gi", "512Mi"]});
described_as!(Scalar, {"type": ["string", "number", "boolean"]});
