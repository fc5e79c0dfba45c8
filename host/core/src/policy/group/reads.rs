//! Sets of tag keys, as policies and the site file name them: a key in any case, or a prefix and `*`.

use crate::model::names::{is_fact, starts_with};

#[derive(Clone, Default)]
pub(crate) struct Reads {
    /// In lower case, like the prefixes.
    keys: Vec<String>,
    prefixes: Vec<String>,
}

impl Reads {
    pub fn of<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Self {
        Self::default().with(patterns)
    }

    pub fn with<'a>(mut self, patterns: impl IntoIterator<Item = &'a str>) -> Self {
        for pattern in patterns {
            let (list, text) = match pattern.strip_suffix('*') {
                Some(prefix) => (&mut self.prefixes, prefix.to_ascii_lowercase()),
                None => (&mut self.keys, pattern.to_ascii_lowercase()),
            };
            if !list.contains(&text) {
                list.push(text);
            }
        }
        self
    }

    #[inline]
    pub fn tag(&self, key: &str) -> bool {
        self.prefixes.iter().any(|prefix| starts_with(key, prefix))
            || self.keys.iter().any(|known| known.len() == key.len() && starts_with(key, known))
    }

    /// The key, if a pattern asks for this fact. A bare `*` stands only for users' tags.
    pub fn fact(&self, key: &'static str) -> Option<&'static str> {
        let named = self.keys.iter().any(|known| known == key);
        (named || self.prefixes.iter().any(|prefix| is_fact(prefix) && key.starts_with(prefix))).then_some(key)
    }

    /// The patterns for users' tags.
    pub fn patterns(&self) -> impl Iterator<Item = String> {
        let prefixes = self.prefixes.iter().map(|prefix| format!("{prefix}*"));
        prefixes.chain(self.keys.iter().cloned()).filter(|pattern| !is_fact(pattern))
    }

    /// The patterns that match some key that `other` does not match.
    pub fn beyond(&self, other: &Self) -> impl Iterator<Item = String> {
        self.patterns().filter(|pattern| match pattern.strip_suffix('*') {
            Some(stem) => !other.prefixes.iter().any(|prefix| stem.starts_with(prefix)),
            None => !other.tag(pattern),
        })
    }
}
