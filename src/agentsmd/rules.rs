//! The reasons to skip a command that show in the command alone.

use super::extraction::Step;
use super::invocation::{Invocation, needs_value, parts};
use super::paths::{descend, file_name};
use super::words;

pub(super) fn has_placeholder(code: &str) -> bool {
    let mut words = code.split([' ', '/', '=', '"', '\'', ':']);
    let has_prefix = |word: &str| words::PLACEHOLDER_PREFIXES.iter().any(|p| word.starts_with(p));
    let is_blank =
        |word: &str| word == "..." || words::PLACEHOLDER_ENDINGS.iter().any(|e| word.ends_with(e));
    code.match_indices(['<', '[', '{']).any(|(at, _)| opens_blank(&code[..at], &code[at..]))
        || code.split([' ', '=', '"', '\'']).any(is_blank)
        || words::PLACEHOLDER_TEXTS.iter().any(|text| code.contains(text))
        || parts(code).any(|part| words::PLACEHOLDER_WORDS.has(part))
        || words.any(has_prefix)
}

/// Tells `<x>`, `[x]` and `{x}` from `< file`, `.[dev]`, `${X}` and `{a,b}`.
pub(super) fn opens_blank(before: &str, rest: &str) -> bool {
    let is_inside = |letter: char| letter.is_alphanumeric() || "-_ ./|:@=".contains(letter);
    let inside = &rest[1..];
    let after = inside.trim_start_matches(is_inside);
    let is_filled = after.len() < inside.len() && !inside.starts_with(' ');
    is_filled
        && match rest.as_bytes()[0] {
            b'<' => after.starts_with('>'),
            b'[' => before.ends_with([' ', '=', '/']),
            _ => after.starts_with('}') && !before.ends_with('$') && !inside.starts_with('.'),
        }
}

/// `sh -c`, also behind a wrapper or among other flags.
pub(super) fn starts_shell(step: &Step) -> bool {
    let mut is_after_shell = false;
    step.argv.iter().any(|word| {
        is_after_shell |= words::SHELLS.has(file_name(word));
        is_after_shell &= !word.ends_with(".sh");
        is_after_shell && word.starts_with('-') && !word.starts_with("--") && word.contains('c')
    })
}

pub(super) fn is_script_outside(step: &Step) -> bool {
    let path = format!("./{}/{}", step.cwd, step.argv[0]);
    step.argv[0].contains("..") && !descend(&mut Vec::new(), &path)
}

pub(super) fn is_incomplete(step: &Step) -> bool {
    let call = Invocation::of(&step.argv);
    let last = &step.argv[step.argv.len() - 1];
    let operands = &call.operands;
    let is_stub = (0..=call.runner().len())
        .any(|at| words::STUBS.leading(&operands[at..]) == Some(operands.len() - at));
    let is_bare = call.scripts().is_empty()
        && matches!(call.subject(), [name] if words::LAUNCHERS.has(name) && !words::WORK_BARE.has(name))
        && (call.runner().is_empty() || words::WRAPPERS.leading(call.subject()).is_some());
    needs_value(operands[0], last)
        || words::UNFINISHED_ENDINGS.has(last)
        || (call.flags.is_empty() && (is_stub || is_bare))
}

pub(super) fn is_endless(step: &Step) -> bool {
    let call = Invocation::of(&step.argv);
    if call.scripts().len() <= 1 && words::SERVER_CONTROLS.has(&step.argv[step.argv.len() - 1]) {
        return false;
    }
    let targets = call.targets();
    let is_endless_script = |script: &&str| {
        let mut first_words = script.split(':').filter_map(|part| parts(part).next());
        first_words.any(|word| words::ENDLESS_TARGETS.has(word)) || script.ends_with("-watch")
    };
    let is_endless_flag = |flag: &&str| {
        let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
        words::ENDLESS_FLAGS.has(name) && value != "false"
    };
    let is_attached = targets.contains(&"up")
        && !targets.contains(&"migrate")
        && words::DETACH_FLAGS.position(&call.flags).is_none();
    is_attached
        || call.scripts().iter().any(is_endless_script)
        || words::ENDLESS_WORDS.position(&targets).is_some()
        || call.flags.iter().any(is_endless_flag)
        || (targets.contains(&"logs") && call.flags.contains(&"-f"))
}

pub(super) fn is_risky(step: &Step) -> bool {
    let is_risky_variable = |(name, _): &(String, String)| {
        words::RISKY_VARIABLES.has(name)
            || words::RISKY_VARIABLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    };
    let targets = Invocation::of(&step.argv).targets();
    step.env.iter().any(is_risky_variable)
        || targets.into_iter().flat_map(parts).any(has_risky_word)
}

/// In `cmake --build out-release`, the last word is a folder.
pub(super) fn names_a_build_folder(step: &Step) -> bool {
    let mut argv = step.argv.clone();
    let folder = argv.iter().position(|it| words::FOLDER_FLAGS.has(it)).map(|flag| flag + 1);
    folder.filter(|&at| at < argv.len() && words::FOLDER_BUILDERS.has(&argv[0])).is_some_and(|at| {
        argv.remove(at);
        !is_risky(&Step { argv, ..step.clone() })
    })
}

/// In `assembleRelease`, the last word only names a variant.
fn has_risky_word(name: &str) -> bool {
    let humps = humps(name);
    let is_variant = |word| word == "release" && words::VARIANT_TASKS.has(&humps[0]);
    humps.iter().any(|word| words::RISKY_WORDS.has(word) && !is_variant(word))
}

/// Reads `publishToSonatype` as three words, in lower case.
pub(super) fn humps(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut is_after_capital = true;
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && !is_after_capital {
            spaced.push(' ');
        }
        is_after_capital = letter.is_ascii_uppercase();
        spaced.push(letter.to_ascii_lowercase());
    }
    spaced.split(' ').map(Into::into).collect()
}
