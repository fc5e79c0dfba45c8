//! Text for people: safe to print, and with a suggestion where a name is wrong.

const LONGEST_LINE: usize = 4000;

/// Escapes what a terminal or a log would act on, and cuts what is too long to read.
pub(crate) fn one_line(text: &str) -> String {
    if text.len() <= LONGEST_LINE && text.bytes().all(|letter| (b' '..=b'~').contains(&letter)) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len().min(LONGEST_LINE));
    for letter in text.chars() {
        if out.len() >= LONGEST_LINE {
            out.push('…');
            break;
        }
        // Line separators, marks that change the direction of text, and two code points that XML forbids.
        let is_unsafe_to_print = matches!(
            letter,
            '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}'
        );
        if letter.is_control() || is_unsafe_to_print {
            out.extend(letter.escape_default());
        } else {
            out.push(letter);
        }
    }
    out
}

/// The name that is most like `wrong`.
pub(crate) fn nearest<'a>(wrong: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong: String = wrong.to_lowercase().chars().take(64).collect();
    names.into_iter().min_by_key(|name| strsim::osa_distance(&wrong, &name.to_lowercase()))
}

pub(crate) fn suggest<'a>(wrong: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(wrong, names).map(|name| format!("did you mean `{name}`?"))
}

/// "1 GPU", "2 GPUs".
pub(crate) fn counted(count: impl Into<u64>, noun: &str) -> String {
    let count = count.into();
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `stem`, or else the first of `stem-2`, `stem-3` and so on that is not taken.
pub(crate) fn unused_name(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let (mut name, mut number) = (stem.to_owned(), 1);
    while is_taken(&name) {
        number += 1;
        name = format!("{stem}-{number}");
    }
    name
}
