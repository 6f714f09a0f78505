//! Reads whether a sentence tells the reader to run a code span, or only speaks of it.

use super::mention::Stance;
use super::words;

/// Stands for a code span among the words of a sentence.
pub(super) const SPAN: &str = "`";

/// The stance of each token, of which only those of spans mean anything.
pub(super) fn of_spans(tokens: &[impl AsRef<str>], starts_passage: bool) -> Vec<Stance> {
    let word = |at: usize| tokens.get(at).map_or("", AsRef::as_ref);
    let is_word = |text: &str| text == SPAN || text.contains(char::is_alphanumeric);
    // What the words so far would make of a span, and whether they are about a machine's doing.
    let (mut next, mut is_automatic) =
        (if starts_passage { Stance::Listed } else { Stance::Neutral }, false);
    let mut has_told = false;
    let mut stances = Vec::with_capacity(tokens.len());
    for at in 0..tokens.len() {
        let (this, after) = (word(at), word(at + 1));
        stances.push(match next {
            // In "`make a` (`scripts/a.py`)", the second is what the first runs.
            _ if [1, 2].map(|back| word(at.wrapping_sub(back))) == ["(", SPAN] && after == ")" => {
                Stance::Described
            }
            _ if words::NOUNS_AFTER_A_NAME.has(after) => Stance::Described,
            // "It uses `a` for tests" says how to test.
            Stance::Described if !is_automatic && words::PURPOSES.has(after) => Stance::Neutral,
            stance => stance,
        });
        has_told |= next == Stance::Told;
        if this == ";" {
            (next, is_automatic, has_told) = (Stance::Neutral, false, false);
        } else if words::MACHINES.has(this) && !words::PREPOSITIONS.has(word(at.wrapping_sub(1))) {
            (next, is_automatic) = (Stance::Neutral, !has_told);
        } else if words::DESCRIBING_VERBS.has(this)
            || is_automatic && this == "through"
            || [this, after] == ["automatically", "by"]
        {
            next = Stance::Described;
        } else if words::RUNNING_VERBS.has(this) {
            let is_its_doing =
                is_automatic && words::DESCRIBING_AUXILIARIES.has(word(at.wrapping_sub(1)));
            next = if is_its_doing { Stance::Described } else { Stance::Told };
        } else if words::MEANS.has(this) {
            next =
                if is_automatic && next != Stance::Told { Stance::Described } else { Stance::Told };
        } else if matches!(this, ":" | "|" | "→" | "—" | "–")
            && !words::DESCRIBING_VERBS.has(word(at.wrapping_sub(1)))
        {
            (next, is_automatic) = (next.max(Stance::Listed), false);
        } else if next != Stance::Described
            && is_word(this)
            && !words::LINKS.has(this)
            && this != SPAN
        {
            next = Stance::Neutral;
        }
    }
    stances
}
