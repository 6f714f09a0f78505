//! Reads what the sentences around a command say about it.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use super::mention::{Ban, Mention, Note};
use super::stance::{self, SPAN};
use super::words;

/// Also keeps the work linear, as many commands can share one sentence or heading.
const MAX_SUMMARY_CHARS: usize = 240;

pub(super) fn note(text: Arc<str>) -> Note {
    let words = tokenize(&text, 0);
    let says_endless = words::ENDLESS_DESCRIPTIONS
        .position(&words)
        .is_some_and(|at| words::REVERSALS.position(&words[..at]).is_none());
    Note { text, says_endless, is_shared: false }
}

/// The last sentence of a passage, which may be about what comes next.
#[derive(Default)]
pub(super) struct LeadIn {
    pub(super) sentence: Arc<str>,
    pub(super) introduces: bool,
    pub(super) bans: bool,
}

/// A paragraph, heading or table cell.
#[derive(Default)]
pub(super) struct Passage {
    text: String,
    /// Where each span is in `text`, with its backticks, and its line in the file.
    spans: Vec<(Range<usize>, usize)>,
    has_words: bool,
}

struct Token {
    word: String,
    range: Range<usize>,
    /// Set for a span.
    line: Option<usize>,
}

impl AsRef<str> for Token {
    fn as_ref(&self) -> &str {
        &self.word
    }
}

impl Passage {
    pub(super) fn push_text(&mut self, text: &str) {
        self.has_words |= text.contains(char::is_alphanumeric);
        self.text.push_str(text);
    }

    pub(super) fn push_span(&mut self, code: &str, line: usize) {
        let start = self.text.len();
        self.text.extend([SPAN, code, SPAN]);
        self.spans.push((start..self.text.len(), line));
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn is_only_code(&self) -> bool {
        !self.has_words
    }

    /// `is_negated` continues a negation from a heading or lead-in into the first sentence.
    pub(super) fn read(&self, mut is_negated: bool) -> (Vec<Mention>, LeadIn) {
        let tokens = self.tokens();
        let (mut mentions, mut lead_in) = (Vec::new(), LeadIn::default());
        let mut start = 0;
        for end in 1..=tokens.len() {
            if end == tokens.len() || self.ends_sentence(&tokens[start..end]) {
                let first = mentions.len();
                lead_in = self.read_sentence(&tokens[start..end], is_negated, &mut mentions);
                let stances = stance::of_spans(&tokens[start..end], start == 0);
                let of_spans =
                    tokens[start..end].iter().zip(stances).filter(|it| it.0.line.is_some());
                mentions[first..].iter_mut().zip(of_spans).for_each(|(it, of)| it.stance = of.1);
                (start, is_negated) = (end, false);
            }
        }
        let reserved = reserved_verbs(&tokens);
        for mention in &mut mentions {
            mention.is_discouraged =
                mention.code.rsplit(' ').next().is_some_and(|it| reserved.contains(it));
        }
        (mentions, lead_in)
    }

    fn tokens(&self) -> Vec<Token> {
        let (mut tokens, mut at) = (Vec::new(), 0);
        for (range, line) in &self.spans {
            tokens.extend(tokenize(&self.text[at..range.start], at));
            tokens.push(Token { word: SPAN.to_owned(), range: range.clone(), line: Some(*line) });
            at = range.end;
        }
        tokens.extend(tokenize(&self.text[at..], at));
        tokens
    }

    fn ends_sentence(&self, tokens: &[Token]) -> bool {
        let [.., before, last] = tokens else { return false };
        matches!(&*last.word, "." | "!" | "?" | "。")
            && self.text[last.range.end..].starts_with(' ')
            && !words::ABBREVIATIONS.has(&before.word)
    }

    fn read_sentence(&self, tokens: &[Token], is_negated: bool, out: &mut Vec<Mention>) -> LeadIn {
        let (span_bans, is_open) = bans(tokens, is_negated);
        let last = &tokens[tokens.len() - 1];
        let sentence = summary(self.text[tokens[0].range.start..last.range.end].chars());
        let code = |token: &Token| self.text[token.range.start + 1..token.range.end - 1].trim();
        let spans = || tokens.iter().enumerate().filter(|(_, token)| token.line.is_some());
        let mut note = Note::default();
        if self.has_words && spans().next().is_some() {
            note = self::note(sentence.clone());
            // With several commands in the sentence, it is unclear which one is meant.
            note.is_shared = spans().filter(|(_, span)| code(span).contains(' ')).count() > 1;
            note.says_endless &= !note.is_shared;
        }
        out.extend(spans().map(|(at, span)| Mention {
            line: span.line.unwrap_or_default(),
            code: code(span).trim_start_matches("$ ").to_owned(),
            note: note.clone(),
            ban: span_bans[at],
            is_in_passing: at == 0 || !words::INVITATIONS.has(&tokens[at - 1].word),
            stands_alone: at == 0
                || tokens.get(at + 1).is_none_or(|next| {
                    !next.word.contains(char::is_alphanumeric)
                        || words::LINKS.has(&next.word)
                        || words::PURPOSES.has(&next.word)
                }),
            ..Mention::default()
        }));
        let bans = is_open && last.word != ".";
        LeadIn { introduces: last.word == ":" && tokens.len() > 2, sentence, bans }
    }
}

/// The X of each "do not X unless", which may be the target of a command nearby.
fn reserved_verbs(tokens: &[Token]) -> HashSet<&str> {
    let triples = tokens.array_windows().filter(|[negation, _, condition]| {
        words::NEGATIONS.has(&negation.word) && matches!(&*condition.word, "unless" | "without")
    });
    triples.map(|[_, verb, _]| &*verb.word).collect()
}

/// The ban on each token that is a span, and whether a negation still awaits its object at the end.
fn bans(tokens: &[Token], mut is_negated: bool) -> (Vec<Ban>, bool) {
    let mut bans = vec![Ban::None; tokens.len()];
    // The latest spans that only filler separates, as in "`a`, `b` or `c`".
    let mut group: Vec<usize> = Vec::new();
    let (mut is_group_open, mut has_object, mut is_direct) = (false, false, false);
    let mut at = 0;
    while let Some(token) = tokens.get(at) {
        let (word, rest) = (&*token.word, &tokens[at..]);
        if is_verdict(rest) {
            for span in group.drain(..) {
                bans[span] = bans[span].max(Ban::Exact);
            }
        }
        if let Some(length) = words::NEGATIONS.leading(rest) {
            (is_negated, has_object, is_group_open, is_direct) = (true, false, false, false);
            at += length;
            continue;
        }
        if token.line.is_some() {
            if !is_group_open {
                group.clear();
            }
            group.push(at);
            (is_group_open, has_object) = (true, true);
            if is_negated {
                bans[at] = if is_direct { Ban::Prefix } else { Ban::Exact };
            }
        } else if word == "directly" && is_negated {
            is_direct = true;
            if has_object {
                group.drain(..).for_each(|span| bans[span] = Ban::Prefix);
            }
        } else if words::VERBS.has(word) {
            // "Never run `a`, use `b`" starts a new clause; "or use `b`" does not.
            is_negated &= !has_object || words::CONJUNCTIONS.has(&tokens[at - 1].word);
            is_group_open = false;
        } else if ends_reach(word, has_object) {
            (is_negated, is_group_open) = (false, false);
        }
        at += 1;
    }
    (bans, is_negated && !has_object)
}

fn ends_reach(word: &str, has_object: bool) -> bool {
    match word {
        // "If not, run `a`."
        "," => !has_object,
        ";" | "→" | ">" | "✅" => true,
        "." | ":" | "-" | "—" | "–" => has_object,
        _ => word.contains(char::is_alphanumeric) && !words::FILLER.has(word),
    }
}

/// Whether `tokens` start with words that forbid the command before them.
fn is_verdict(tokens: &[Token]) -> bool {
    let names_nothing_else = |length: usize| {
        tokens.get(length).is_none_or(|next| {
            words::BACK_REFERENCES.has(&next.word)
                || !(next.word.contains(char::is_alphanumeric)
                    || [SPAN, ":"].contains(&&*next.word))
        })
    };
    words::VERDICTS.leading(tokens).is_some()
        || words::ORDERS.leading(tokens).is_some_and(names_nothing_else)
}

/// Whether a comment or table cell forbids the command that it goes with.
pub(super) fn condemns(text: &str) -> bool {
    let tokens = tokenize(text, 0);
    let is_bare_negation = || words::NEGATIONS.position(&tokens).is_some_and(|at| at <= 1);
    words::BAD_LABELS.leading(&tokens).is_some()
        || (0..tokens.len()).any(|at| is_verdict(&tokens[at..]))
        || (is_bare_negation() && bans(&tokens, false).1)
}

/// One line of bounded length, with no control characters.
pub(super) fn summary(text: impl Iterator<Item = char>) -> Arc<str> {
    let mut text = text.map(|letter| if letter.is_control() { ' ' } else { letter });
    let head: String = text.by_ref().take(MAX_SUMMARY_CHARS).collect();
    let ellipsis = if text.next().is_some() { "…" } else { "" };
    (head.split_whitespace().collect::<Vec<_>>().join(" ") + ellipsis).into()
}

pub(super) fn words_of(text: &str) -> Vec<String> {
    tokenize(text, 0).into_iter().map(|token| token.word).collect()
}

/// Lower-case words, and each other sign by itself.
fn tokenize(text: &str, offset: usize) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut is_in_word = false;
    for (at, letter) in text.char_indices() {
        let range = offset + at..offset + at + letter.len_utf8();
        let letter = if letter == '’' { '\'' } else { letter.to_ascii_lowercase() };
        let is_letter = letter.is_alphanumeric() || (is_in_word && letter == '\'');
        match tokens.last_mut() {
            Some(token) if is_in_word && is_letter => {
                token.word.push(letter);
                token.range.end = range.end;
            }
            _ if letter.is_whitespace() => {}
            _ => tokens.push(Token { word: letter.to_string(), range, line: None }),
        }
        is_in_word = is_letter;
    }
    tokens
}
