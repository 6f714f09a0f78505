//! Commands that the file speaks against, to be recognised wherever else they appear.

use std::collections::HashSet;

use super::extraction::Step;
use super::invocation::{Invocation, Script};
use super::mention::Ban;

const MAX_PREFIX_WORDS: usize = 8;

#[derive(Default)]
pub(super) struct Marked<'a> {
    exact: HashSet<&'a [Step]>,
    /// Those with no folder or variables of their own, which are meant in any.
    anywhere: HashSet<&'a [String]>,
    prefixes: HashSet<&'a [String]>,
    /// Targets of script runners, each with its folder. No folder means any.
    scripts: HashSet<(&'a str, Script<'a>)>,
}

impl<'a> Marked<'a> {
    pub(super) fn add(&mut self, steps: &'a [Step]) {
        match steps {
            [step] if step.cwd.is_empty() && step.env.is_empty() => {
                self.anywhere.insert(&step.argv)
            }
            _ => self.exact.insert(steps),
        };
    }

    pub(super) fn add_banned(&mut self, ban: Ban, steps: &'a [Step]) {
        match (ban, steps) {
            (Ban::None, _) => {}
            (Ban::Prefix, [step]) if step.argv.len() <= MAX_PREFIX_WORDS => {
                self.prefixes.insert(&step.argv);
            }
            _ => {
                self.add(steps);
                self.add_script(steps);
            }
        }
    }

    /// A ban on `make a` is about the target; one on `make a -j8` may be about the flag.
    fn add_script(&mut self, steps: &'a [Step]) {
        let [step] = steps else { return };
        let call = Invocation::of(&step.argv);
        if let Some(script) = call.lone_script().filter(|_| step.env.is_empty()) {
            self.scripts.insert((&step.cwd, script));
        }
    }

    /// An option or a variable makes another command, as in "not `npm test`, but `npm test --run`".
    fn has_script(&self, step: &Step) -> bool {
        let is_plain = !step.argv.iter().any(|word| word.starts_with("--") || word.contains('='));
        is_plain
            && Invocation::of(&step.argv).identified_scripts().any(|script| {
                self.scripts.contains(&("", script)) || self.scripts.contains(&(&step.cwd, script))
            })
    }

    pub(super) fn covers(&self, steps: &[Step]) -> bool {
        let has_prefix = |argv: &[String]| {
            (1..=argv.len().min(MAX_PREFIX_WORDS)).any(|n| self.prefixes.contains(&argv[..n]))
        };
        self.exact.contains(steps)
            || steps.iter().any(|step| {
                self.exact.contains(std::slice::from_ref(step))
                    || self.anywhere.contains(&step.argv[..])
                    || has_prefix(&step.argv)
                    || self.has_script(step)
            })
    }
}
