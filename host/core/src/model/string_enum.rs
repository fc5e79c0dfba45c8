//! Enums that files and the command line write as words.

/// Whether `text` is this word, in any case, and with `_` or `-`.
pub(crate) fn is_word(word: &str, text: &str) -> bool {
    let plain = |letter: u8| if letter == b'_' { b'-' } else { letter.to_ascii_lowercase() };
    word.bytes().map(plain).eq(text.trim().bytes().map(plain))
}

/// Declares an enum whose cases are parsed, printed and serialised as words: `Case = "word" | "alias"`.
macro_rules! string_enum {
    ($(#[$meta:meta])* $vis:vis enum $name:ident as $what:literal { $($(#[$doc:meta])* $case:ident = $word:literal $(| $alias:literal)*,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        $vis enum $name { $($(#[$doc])* $case,)* }

        impl $name {
            /// Every case.
            pub(crate) const ALL: &[Self] = &[$(Self::$case),*];

            /// The word for this in files and on the command line.
            $vis fn as_str(self) -> &'static str {
                match self { $(Self::$case => $word,)* }
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::model::error::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let is = |word: &str| $crate::model::string_enum::is_word(word, text);
                $(if is($word) $(|| is($alias))* { return Ok(Self::$case); })*
                let words = [$($word),*].join("`, `");
                let message = format!("`{text}` is not {}, expected one of `{words}`", $what);
                Err(Self::Err::input($crate::model::code::ErrorCode::BadValue, message))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.write_str(self.as_str())
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"enum": Self::ALL})
            }
        }
    };
}
pub(crate) use string_enum;
