//! Cuts a shell code block into commands, each with its comment.

use super::mention::{Ban, Mention, Stance};
use super::{prose, shell, words};

const PROMPT: &str = "$ ";

pub(super) fn read(text: &str, first_line: usize, stance: Stance) -> Vec<Mention> {
    let has_prompts = text.lines().any(|line| line.trim_start().starts_with(PROMPT));
    let mut lines = text.lines().zip(first_line..);
    let mut mentions = Vec::new();
    let (mut comment, mut is_condemned) = (String::new(), false);
    let (mut is_after_command, mut open_quote) = (false, None);
    while let Some((text, line)) = lines.next() {
        let text = text.trim();
        let is_comment = text.starts_with('#');
        // A verdict holds for the commands beneath it, up to a blank line or the next comment.
        if text.is_empty() || (is_comment && is_after_command) {
            (comment, is_condemned, is_after_command) = (String::new(), false, false);
        }
        if is_comment {
            let text = text.trim_start_matches('#');
            is_condemned |= prose::condemns(text);
            comment.push_str(text);
            continue;
        }
        let code = text.strip_prefix(PROMPT).or((!has_prompts).then_some(text));
        let Some(code) = code.filter(|code| !code.is_empty()) else { continue };
        let mut mention = Mention {
            line,
            code: join_continued(code, lines.by_ref().map(|(text, _)| text)),
            note: prose::note(prose::summary(comment.drain(..))),
            ban: if is_condemned { Ban::Exact } else { Ban::None },
            is_fragment: open_quote.is_some(),
            stance: if has_prompts { Stance::Told } else { stance },
            ..Mention::default()
        };
        open_quote = match open_quote {
            Some(quote) => (mention.code.matches(quote).count() % 2 == 0).then_some(quote),
            None => shell::scan(&mention.code).open_quotation,
        };
        take_comment(&mut mention);
        mentions.push(mention);
        is_after_command = true;
    }
    if mentions.iter().any(|mention| opens_compound(&mention.code)) {
        mentions.iter_mut().for_each(|mention| mention.is_fragment = true);
    }
    mentions
}

/// Moves a trailing comment from the code to the description, and mends pasted spaces.
pub(super) fn take_comment(mention: &mut Mention) {
    let is_odd = |letter: char| letter.is_whitespace() && !letter.is_ascii();
    let code_end = shell::scan(&mention.code).comment.unwrap_or(mention.code.len());
    // Within quotes, one may be meant.
    let (bare, rest) =
        mention.code.split_at(mention.code[..code_end].find(['\'', '"']).unwrap_or(code_end));
    if bare.contains(is_odd) {
        (mention.code, mention.had_odd_spaces) = (bare.replace(is_odd, " ") + rest, true);
    }
    let Some(at) = shell::scan(&mention.code).comment else { return };
    let comment = mention.code[at..].trim_start_matches('#');
    if prose::condemns(comment) {
        mention.ban = mention.ban.max(Ban::Exact);
    }
    mention.note = prose::note(prose::summary(comment.chars()));
    mention.code.truncate(mention.code[..at].trim_end().len());
}

fn join_continued<'a>(mut line: &'a str, mut rest: impl Iterator<Item = &'a str>) -> String {
    let mut joined = String::new();
    loop {
        let scan = shell::scan(line);
        let code = line[..scan.comment.unwrap_or(line.len())].trim_end();
        let is_escaped = scan.ends_in_backslash;
        let goes_on = is_escaped || code.ends_with("&&") || code.ends_with('|');
        let Some(next) = goes_on.then(|| rest.next()).flatten() else { return joined + line };
        let head = if is_escaped { &line[..line.len() - 1] } else { code };
        // A backslash in the middle of a word joins its halves.
        let is_apart = !is_escaped || head.ends_with(' ') || next.starts_with([' ', '\t']);
        joined.extend([head.trim_end(), if is_apart { " " } else { "" }]);
        line = next.trim();
    }
}

fn opens_compound(code: &str) -> bool {
    let first_word = code.split(' ').next().unwrap_or_default();
    words::COMPOUND_OPENERS.has(first_word)
        || code.ends_with(['{', '('])
        || shell::scan(code).has_heredoc
}
