//! What a command's own words suggest, where the rules of `rules.rs` find nothing against it.

use super::evidence::has_work;
use super::extraction::Step;
use super::invocation::{Invocation, parts};
use super::paths::file_name;
use super::{rules, words};

pub(super) fn detaches(step: &Step) -> bool {
    step.argv.iter().any(|it| words::DETACH_FLAGS.has(it) || words::SERVER_CONTROLS.has(it))
}

pub(super) fn stays_open(step: &Step) -> bool {
    let call = Invocation::of(&step.argv);
    let last = file_name(&step.argv[step.argv.len() - 1]);
    let has_command =
        step.argv.iter().any(|it| matches!(&**it, "-c" | "--command" | "--run" | "-e"));
    let is_unlisted = !words::LAUNCHERS.has(call.subject()[0]) && call.scripts().is_empty();
    let serves = |word: &&str| {
        let mut first = parts(word).take(2);
        !word.contains('/') && !has_work(word) && first.any(|it| words::SERVING_WORDS.has(it))
    };
    let is_work = call.subject().iter().any(|word| words::CHECKS.has(word));
    words::SERVERS.position(&call.operands).is_some()
        || !detaches(step)
            && (words::PROMPTS.has(last) && call.operands.last() == Some(&last) && !is_work
                || words::SHELL_STARTERS.position(&call.operands).is_some() && !has_command
                || is_unlisted && !is_work && call.subject().iter().take(3).any(serves)
                || call.scripts().iter().any(|it| it.ends_with(".server")))
}

pub(super) fn destroys(step: &Step) -> bool {
    let call = Invocation::of(&step.argv);
    let targets = call.targets();
    let has_flag = |flags: &[&str]| call.flags.iter().any(|it| flags.contains(it));
    targets
        .iter()
        .flat_map(|it| parts(it))
        .any(|it| rules::humps(it).iter().any(|it| words::DESTROYING_WORDS.has(it)))
        || targets.iter().any(|it| it.ends_with("schema:load") || it.ends_with("structure:load"))
        || targets.contains(&"down") && has_flag(&["-v", "--volumes"])
}

pub(super) fn changes_the_machine(step: &Step) -> bool {
    let has = |wanted: &[&str]| step.argv.iter().any(|it| wanted.contains(&&**it));
    step.argv[0] == "docker" && step.argv.get(1).is_some_and(|it| words::CONTAINER_CONTROLS.has(it))
        || has(&["install", "i", "add"]) && has(&["-g", "--global", "global", "--user"])
}

/// As in `clang-format -i`, which a sentence says to run on each changed file.
pub(super) fn lacks_its_files(step: &Step) -> bool {
    let call = Invocation::of(&step.argv);
    let lacks_a_value = words::UNFINISHED_FLAGS.has(&step.argv[step.argv.len() - 1]);
    lacks_a_value
        || words::NEED_FILES.leading(call.subject()) == Some(call.subject().len())
            && !call.flags.iter().any(|it| matches!(*it, "--version" | "--help"))
}

/// As in `cargo run` and `./build/app`. Only the file can say whether that ends.
pub(super) fn runs_the_product(step: &Step) -> bool {
    let own_words = step.argv.iter().position(|it| it == "--").unwrap_or(step.argv.len());
    let call = Invocation::of(&step.argv[..own_words.max(1)]);
    let last = call
        .operands
        .last()
        .filter(|_| call.operands.len() > 1)
        .and_then(|it| it.rsplit(':').next());
    let is_named_run = |target: &&str| {
        target.starts_with("run-") || target.ends_with("-run") && !target.ends_with("dry-run")
    };
    let publishes_a_port = call.operands.starts_with(&["docker", "run"])
        && call.flags.contains(&"-p")
        && !detaches(step);
    let is_run = publishes_a_port
        || call.scripts().iter().any(is_named_run)
        || last.is_some_and(|it| words::RUN_TARGETS.has(it))
            && !words::LINTERS_THAT_RUN.has(call.operands[call.operands.len() - 2])
        || call.operands == ["go", "run", "."];
    let folder = step.argv[0].trim_start_matches("./").split_once('/').map(|it| it.0);
    let mut named =
        [file_name(&step.argv[0])].into_iter().chain(step.argv[1..].iter().map(|it| &**it));
    (is_run || folder.is_some_and(|it| words::OUTPUT_FOLDERS.has(it)))
        && !named.any(has_work)
        && !step.argv.iter().any(|it| it == "--help")
}

/// As in `sbt 1.12.3`.
pub(super) fn is_a_version(step: &Step) -> bool {
    let is_number = |word: &str| {
        word.trim_start_matches(['v', '>', '=', '^'])
            .split('.')
            .next()
            .is_some_and(|it| it.parse::<u32>().is_ok())
    };
    matches!(&step.argv[..], [_, only] if is_number(only) && only.contains('.') && !only.contains('/'))
}

/// As in `some_test.exs`, `--filter=testName`, `TOOL` and `cargo build/test`.
pub(super) fn has_made_up_name(step: &Step) -> bool {
    let is_choice = |word: &String| {
        word.split_once('/')
            .is_some_and(|(first, _)| words::CHECKS.has(first) || first == "install")
    };
    let is_capitals = |word: &str| word.chars().all(|it| it.is_ascii_uppercase() || it == '_');
    let is_blank = |pair: &[String]| {
        let (before, word) = (&pair[0], &pair[1]);
        let is_operand = !before.starts_with('-') && !words::CAPITAL_NAMES.has(word);
        words::CAPITAL_BLANKS.has(word) || is_operand && word.len() > 2 && is_capitals(word)
    };
    let is_made_up = |piece: &str| {
        let humps: Vec<_> = parts(piece).flat_map(rules::humps).collect();
        let is_listed = words::MADE_UP.position(&humps).is_some_and(|at| at <= 1);
        humps.len() > 1 && !piece.starts_with(['{', '-']) && (is_listed || piece.ends_with("Name"))
    };
    step.argv.get(1).is_some_and(is_choice) && words::HAVE_SUBCOMMANDS.has(&step.argv[0])
        || step.argv.windows(2).any(is_blank)
        || step.argv[1..].iter().flat_map(|it| it.split(['/', ':', '='])).any(is_made_up)
}
