// SPDX-License-Identifier: GPL-2.0
//! Finding the name that somebody meant.

/// Below this, a suggestion would mislead more often than help.
const MIN_SIMILARITY: f64 = 0.6;

pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let similarity = |name| strsim::normalized_damerau_levenshtein(typed, name);
    let scored = known.into_iter().map(|name| (name, similarity(name)));
    scored
        .filter(|(_, score)| *score >= MIN_SIMILARITY)
        .max_by(|(_, a), (_, b)| a.total_cmp(b))
        .map(|(name, _)| name)
}

/// A clause to put after `typed` in a message, or nothing.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(typed, known).map_or(String::new(), |name| format!(" (did you mean `{name}`?)"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_name_is_suggested() {
        let known = ["kasan", "kfence", "kmemleak"];
        assert_eq!(nearest("kfense", known), Some("kfence"));
        assert_eq!(nearest("retpoline", known), None);
    }
}
