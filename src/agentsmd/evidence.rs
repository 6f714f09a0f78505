//! Tells a command of a program that no list names from other code, and a project's tools from
//! the rest, by the file alone.

use super::extraction::Step;
use super::invocation::parts;
use super::mention::{Mention, Stance};
use super::paths::{file_name, is_script};
use super::{prose, rules, words};

/// Whether a reader would take `step` for a command, so that leaving it out needs a report.
pub(super) fn looks_like_a_command(step: &Step, mention: &Mention, is_span: bool) -> bool {
    let program = &*step.argv[0];
    let is_name = |letter: char| letter.is_ascii_alphanumeric() || "_-./+".contains(letter);
    let is_program = program.chars().all(is_name)
        && program.starts_with(|first: char| first.is_ascii_alphabetic() || "./".contains(first))
        && program.contains(|letter: char| letter.is_ascii_lowercase())
        && !program.ends_with(['/', '.'])
        && !words::SHELL_WORDS.has(program);
    if !is_program || mention.is_fragment && !words::SYSTEM.has(program) {
        return false;
    }
    if !is_span && mention.stance == Stance::Told {
        return true;
    }
    let is_prose =
        program.starts_with(|first: char| first.is_ascii_uppercase()) && program != "Rscript";
    let is_source =
        words::KEYWORDS.has(program) || step.argv.iter().any(|it| words::OPERATORS.has(it));
    match &step.argv[1..] {
        _ if is_prose && !program.contains('/') || is_source => false,
        [] => is_runnable_path(program, mention.stance),
        rest => {
            let has_sign = |word: &String| word.starts_with('-') || words::WORK.has(word);
            (mention.stance >= Stance::Listed
                || words::SYSTEM.has(program)
                || rest.iter().any(has_sign))
                && (!has_foreign_extension(program) || mention.stance == Stance::Told)
        }
    }
}

/// A path alone is mostly the name of a file.
fn is_runnable_path(path: &str, stance: Stance) -> bool {
    let is_in_bin = path.split('/').rev().skip(1).any(|folder| folder.ends_with("bin"));
    let is_task = path.split_once('/').is_some_and(|(folder, name)| {
        words::TASK_FOLDERS.has(folder) && has_work(name) && !has_foreign_extension(name)
    });
    let is_shell_script = path.ends_with(".sh");
    match stance {
        Stance::Listed | Stance::Told if is_task => true,
        Stance::Told => {
            is_in_bin
                || is_shell_script
                || path.contains('/') && path.ends_with(".py") && has_work(path)
        }
        _ => is_in_bin && !has_foreign_extension(path),
    }
}

fn has_foreign_extension(program: &str) -> bool {
    let extension = file_name(program).rsplit_once('.').map(|it| it.1);
    extension
        .is_some_and(|it| !words::SCRIPT_EXTENSIONS.has(it) && it.contains(char::is_alphabetic))
}

/// Whether the file tells its reader to run `step` in order to build, test or check the project.
pub(super) fn is_a_tool(
    step: &Step,
    mention: &Mention,
    heading: Option<&str>,
    is_span: bool,
) -> bool {
    let program = &*step.argv[0];
    let is_dry_run =
        step.argv[1..].iter().take(2).any(|it| words::CHECKS.has(it) || words::DRY_RUNS.has(it));
    let has_own_work = match words::OPERATIONS.has(program) {
        true if !is_dry_run => return false,
        true => true,
        false => has_work(program) || step.argv[1..].iter().any(|word| names_work(word)),
    };
    let is_for_work = has_own_work
        || has_work(&mention.note.text) && !mention.note.is_shared
        || mention.stance == Stance::Told
            && (heading.is_some_and(has_work) || is_a_gate(&mention.note.text));
    let is_offered = match mention.stance {
        Stance::Told => true,
        Stance::Listed => has_own_work || is_span && step.argv.len() > 1,
        Stance::Neutral | Stance::Described => false,
    };
    // With no slash, a script would be looked for on the PATH.
    let is_findable =
        !program.starts_with('/') && (program.contains('/') || !program.ends_with(".sh"));
    let takes_a_setting =
        step.argv.get(1).is_some_and(|it| it.contains('=') && !it.starts_with('-'));
    looks_like_a_command(step, mention, is_span)
        && is_offered
        && is_for_work
        && is_findable
        && !takes_a_setting
        && !words::SIGNS_OF_HARM.iter().any(|sign| file_name(program).contains(sign))
        && !step.argv.iter().any(|word| words::OF_PROSE.has(word))
        && !words::SYSTEM.has(file_name(program))
}

/// As in "run it before you commit".
fn is_a_gate(note: &str) -> bool {
    let said = prose::words_of(note);
    let rest = said.iter().skip_while(|word| *word != "before");
    rest.take(5).any(|word| words::HAND_OVERS.iter().any(|start| word.starts_with(start)))
}

/// As `test` and `lint:fix` do. In `dropdb app_test`, the word is only what the program acts on.
fn names_work(word: &str) -> bool {
    let first = word.trim_start_matches('-').split([':', '/', '(']).next().unwrap_or_default();
    !first.contains(['-', '_', '.']) && has_work(first)
        || word.split_once("::").is_some_and(|it| has_work(it.1))
}

/// `make build-release` builds a variant, and releases nothing.
pub(super) fn builds_a_variant(step: &Step) -> bool {
    let is_variant = |word: &String| {
        matches!(parts(word).collect::<Vec<_>>()[..], ["build" | "test" | "compile", "release"])
    };
    let argv = step.argv.iter().filter(|word| !is_variant(word) || is_script(word)).cloned();
    let argv: Vec<_> = argv.collect();
    !argv.is_empty() && !rules::is_risky(&Step { argv, ..step.clone() })
}

pub(super) fn has_work(text: &str) -> bool {
    parts(&text.to_lowercase()).any(|part| {
        words::WORK.has(part) || words::WORK_ENDINGS.iter().any(|ending| part.ends_with(ending))
    })
}
