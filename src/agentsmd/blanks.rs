//! Turns the placeholders of a command, such as `<file>`, into arguments.

use std::ops::Range;

use super::extraction::Step;
use super::invocation::{Invocation, parts};
use super::{rules, words};

const MAX_BLANKS: usize = 8;
const MAX_NAME_CHARS: usize = 40;

/// Its command's words hold `{name}` where it goes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Blank {
    pub(crate) name: String,
    /// As the file has it.
    pub(crate) written: String,
    pub(crate) is_optional: bool,
    pub(crate) is_list: bool,
    /// Whether its program pastes it into a shell script, as `make` does.
    pub(crate) reaches_a_shell: bool,
}

/// `code` with `{name}` for each blank. `None` if it has none, or has one that is not understood.
pub(super) fn opened(code: &str) -> Option<(String, Vec<Blank>)> {
    let (mut opened, mut without, mut blanks, mut done) =
        (String::new(), String::new(), Vec::<Blank>::new(), 0);
    while let Some((place, blank)) = next_blank(code, done) {
        opened.extend([&code[done..place.start], "{", &blank.name, "}"]);
        without.extend([&code[done..place.start], "x"]);
        done = place.end;
        match blanks.iter().find(|known| known.name == blank.name) {
            Some(known) if *known != blank => return None,
            Some(_) => {}
            None => blanks.push(blank),
        }
    }
    let is_usable = (1..=MAX_BLANKS).contains(&blanks.len());
    (is_usable && !rules::has_placeholder(&(without + &code[done..])))
        .then(|| (opened + &code[done..], blanks))
}

fn next_blank(code: &str, from: usize) -> Option<(Range<usize>, Blank)> {
    code[from..].char_indices().map(|(at, _)| from + at).find_map(|at| {
        let (before, rest) = code.split_at(at);
        let starts_word = before.ends_with([' ', '=', '"', '\'']);
        let word = rest.split([' ', '"', '\'']).next()?;
        let (length, label) = match rest.chars().next()? {
            open @ ('<' | '[' | '{') if rules::opens_blank(before, rest) => {
                let close = rest.find(match open {
                    '<' => '>',
                    '[' => ']',
                    _ => '}',
                })?;
                (close + 1, &rest[1..close])
            }
            _ if starts_word
                && word.contains("path/to")
                && !word.contains(['<', '[', '{', '=']) =>
            {
                (word.len(), "path")
            }
            _ => return None,
        };
        let dots = ["...", " ...", "…"].into_iter().find(|it| rest[length..].starts_with(it));
        let (written, is_optional) =
            (&rest[..length + dots.map_or(0, str::len)], rest.starts_with('['));
        let mut name = parts(label).collect::<Vec<_>>().join("_").to_lowercase();
        name.truncate(MAX_NAME_CHARS);
        // `[--fix]` is an option, and `--a [b]` could not go without its value.
        let follows_option =
            before.split(' ').rev().nth(1).is_some_and(|it| it.starts_with('-') && it != "--");
        let needs_its_option = is_optional && follows_option && before.ends_with(' ');
        let is_sound = !(name.is_empty() || label.starts_with('-') || needs_its_option);
        let is_list = dots.is_some() || label.ends_with("...") || words::PLURALS.has(&name);
        let blank = Blank {
            name,
            written: written.to_owned(),
            is_optional,
            is_list,
            reaches_a_shell: false,
        };
        is_sound.then(|| (at..at + written.len(), blank))
    })
}

/// A blank may say what to work on. One that chose what runs would get round every other rule.
pub(super) fn choose_only_subjects(steps: &[Step], blanks: &mut [Blank]) -> bool {
    let marks: Vec<_> = blanks.iter().map(|blank| format!("{{{}}}", blank.name)).collect();
    let is_blank = |word: &str| marks.iter().any(|mark| word.contains(mark));
    let mut is_sound = blanks.iter().all(|blank| !words::CHOOSING_NAMES.has(&blank.name));
    for step in steps {
        let call = Invocation::of(&step.argv);
        let subject = call.subject();
        let subcommand = subject.get(1).filter(|_| words::HAVE_SUBCOMMANDS.has(subject[0]));
        let is_stub = (0..call.operands.len()).any(|at| {
            let next = words::RUN_WHAT_FOLLOWS
                .leading(&call.operands[at..])
                .and_then(|it| call.operands.get(at + it));
            next.is_some_and(|it| is_blank(it))
        });
        let code = step.argv.windows(2).filter(|pair| words::CODE_FLAGS.has(&pair[0]));
        let mut fixed = [&*step.argv[0], subject[0], &step.cwd]
            .into_iter()
            .chain(subcommand.copied())
            .chain(
                call.scripts()
                    .iter()
                    .copied()
                    .filter(|_| !words::TARGETS_TAKE_WORDS.has(call.operands[0])),
            )
            .chain(code.map(|pair| &*pair[1]))
            .chain(step.env.iter().map(|(_, value)| &**value));
        is_sound &= !is_stub && !fixed.any(is_blank);
        for (blank, mark) in blanks.iter_mut().zip(&marks) {
            let is_here = step.argv.iter().any(|word| word.contains(mark));
            blank.reaches_a_shell |=
                is_here && call.operands.iter().any(|it| words::PASTING.has(it));
        }
    }
    is_sound
}
