//! Sorts an argv into the runner, what it runs, and flags.

use super::paths::file_name;
use super::words;

pub(super) struct Invocation<'a> {
    /// The words that are not flags or their values. The program is cut to its file name.
    pub(super) operands: Vec<&'a str>,
    /// Flags, each followed by its value where it is known to take one.
    pub(super) flags: Vec<&'a str>,
    /// How many operands are runner words, such as `uv run` or `make`.
    runner_length: usize,
    /// The last runner, if its targets are the repository's own.
    script_runner: Option<&'a str>,
}

/// A script runner's target, however the command that runs it is spelled.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Script<'a> {
    runner: &'a str,
    name: &'a str,
    is_built_in: bool,
}

impl<'a> Invocation<'a> {
    pub(super) fn of(argv: &'a [String]) -> Self {
        let (mut operands, mut flags) = (vec![file_name(&argv[0])], Vec::new());
        let mut rest = argv[1..].iter().map(String::as_str);
        while let Some(word) = rest.next() {
            let previous = operands[operands.len() - 1];
            if word.starts_with(['-', '+']) || word.contains('=') {
                flags.push(word);
                let runs_module =
                    word == "-m" && (previous.starts_with("python") || previous == "run");
                let is_likely =
                    words::LIKELY_VALUE_FLAGS.has(word) && !words::MANY_TARGETS.has(operands[0]);
                if (needs_value(operands[0], word) || is_likely) && !runs_module {
                    flags.extend(rest.next());
                }
            } else if (previous, word) == ("yarn", "workspace") {
                flags.extend([word].into_iter().chain(rest.next()));
            } else {
                operands.push(word);
            }
        }
        let (mut runner_length, mut script_runner) = (0, None);
        while script_runner.is_none() {
            let rest = &operands[runner_length..];
            let wrapper = words::WRAPPERS.leading(rest);
            let length = wrapper.or_else(|| words::SCRIPT_RUNNERS.leading(rest));
            let Some(length) = length.filter(|&length| length < rest.len()) else { break };
            script_runner = wrapper.is_none().then_some(rest[0]);
            runner_length += length;
        }
        Self { operands, flags, runner_length, script_runner }
    }

    pub(super) fn runner(&self) -> &[&'a str] {
        &self.operands[..self.runner_length]
    }

    /// The operands after the runner; never empty.
    pub(super) fn subject(&self) -> &[&'a str] {
        &self.operands[self.runner_length..]
    }

    /// The targets given to a script runner.
    pub(super) fn scripts(&self) -> &[&'a str] {
        match self.script_runner {
            Some(runner) if words::MANY_TARGETS.has(runner) => self.subject(),
            Some(_) => &self.subject()[..1],
            None => &[],
        }
    }

    pub(super) fn identified_scripts(&self) -> impl Iterator<Item = Script<'a>> {
        let runner = self.script_runner.unwrap_or_default();
        let is_built_in = words::BUILT_INS.leading(&self.operands).is_some();
        self.scripts().iter().map(move |&name| Script { runner, name, is_built_in })
    }

    /// The target, if the command is a script runner, one target and nothing else.
    pub(super) fn lone_script(&self) -> Option<Script<'a>> {
        let is_unwrapped = words::WRAPPERS.leading(&self.operands).is_none();
        let is_alone = is_unwrapped && self.flags.is_empty() && self.subject().len() == 1;
        self.identified_scripts().next().filter(|_| is_alone)
    }

    /// The words that say what is done, without the paths and test names that it is done to.
    pub(super) fn targets(&self) -> Vec<&'a str> {
        let subject = self.subject();
        let test = words::TEST_WORDS.position(subject).map_or(subject.len(), |at| at + 1);
        let rest = subject[1..test.max(self.scripts().len())].iter().copied();
        [file_name(subject[0])].into_iter().chain(rest.filter(|word| !word.contains('/'))).collect()
    }
}

/// In `make -k deploy`, unlike `pytest -k deploy`, the last word is a target.
pub(super) fn needs_value(program: &str, flag: &str) -> bool {
    let is_short = flag.len() == "-k".len() && flag != "-C";
    words::VALUE_FLAGS.has(flag) && !(is_short && words::MANY_TARGETS.has(program))
}

/// The runs of letters and digits in `text`.
pub(super) fn parts(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|part| !part.is_empty())
}
