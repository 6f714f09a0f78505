//! Decides whether a candidate may be a tool.
//!
//! A tool keeps its name from one release to the next. So the rules of the first release settle who
//! is named first, and later ones only add tools behind those, or take one out after the naming.

use std::collections::{HashMap, HashSet};

use super::candidate::{Candidate, is_launched};
use super::extraction::{Reason, Step};
use super::marked::Marked;
use super::mention::Ban;
use super::options::Options;
use super::{caution, evidence, rules, words};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    NamedFirst,
    NamedLater,
    Skipped(Reason),
}

/// Knows what the whole file says, since one mention can rule out all the others.
pub(super) struct Judge<'a> {
    options: &'a Options,
    forbidden: Marked<'a>,
    forbidden_later: Marked<'a>,
    beside_a_cross: Marked<'a>,
    endless: Marked<'a>,
    cautions: HashMap<&'a [Step], Reason>,
    /// Those with a mention that does more than describe them.
    offered: HashSet<&'a [Step]>,
}

impl<'a> Judge<'a> {
    pub(super) fn new(all: &'a [Candidate], options: &'a Options) -> Self {
        let (forbidden, forbidden_later, beside_a_cross, endless, cautions, offered) =
            Default::default();
        let mut judge = Self {
            options,
            forbidden,
            forbidden_later,
            beside_a_cross,
            endless,
            cautions,
            offered,
        };
        for one @ Candidate { mention, steps, .. } in all {
            let is_first =
                one.is_known(options) && !mention.had_odd_spaces && !mention.is_in_other_block;
            let bans = if is_first { &mut judge.forbidden } else { &mut judge.forbidden_later };
            bans.add_banned(mention.ban, steps);
            if mention.is_beside_a_cross {
                judge.beside_a_cross.add_banned(Ban::Exact, steps);
            }
            let says_endless = mention.note.says_endless && one.is_command();
            if says_endless && is_first {
                judge.endless.add(steps);
            }
            let caution = caution::against(mention, steps, options)
                .or(says_endless.then_some(Reason::LongRunning));
            judge.cautions.extend(caution.map(|reason| (&steps[..], reason)));
            judge.offered.extend(one.is_an_offer().then_some(&steps[..]));
        }
        judge
    }

    pub(super) fn verdict(&self, one: &Candidate) -> Verdict {
        let Candidate { mention, steps, .. } = one;
        let is_later = !steps.iter().all(|step| is_launched(step, self.options))
            || !one.is_command() && !one.is_listed(&self.options.include)
            || !one.blanks.is_empty()
            || mention.had_odd_spaces
            || mention.is_in_other_block
            || steps.iter().any(rules::is_risky)
            || self.beside_a_cross.covers(steps);
        match self.reason(one) {
            Some(reason) => Verdict::Skipped(reason),
            None if is_later => Verdict::NamedLater,
            None => Verdict::NamedFirst,
        }
    }

    /// What takes a command out once it has its name.
    pub(super) fn caution(&self, steps: &[Step]) -> Option<Reason> {
        let banned = self.forbidden_later.covers(steps).then_some(Reason::Forbidden);
        let unoffered = (!self.offered.contains(steps)).then_some(Reason::Mentioned);
        banned.or(self.cautions.get(steps).copied()).or(unoffered)
    }

    fn reason(&self, one: &Candidate) -> Option<Reason> {
        let any = |rule: fn(&Step) -> bool| one.steps.iter().any(rule);
        let takes_evidence = !self.options.launchers_only;
        let is_accepted = |step: &Step| {
            is_launched(step, self.options) && (takes_evidence || !one.mention.is_in_other_block)
                || takes_evidence
                    && evidence::is_a_tool(step, one.mention, one.heading, one.is_span)
        };
        let is_risky = |step: &Step| {
            let is_variant = rules::names_a_build_folder(step)
                || takes_evidence && evidence::builds_a_variant(step);
            rules::is_risky(step) && !is_variant
        };
        Some(if self.forbidden.covers(&one.steps) {
            Reason::Forbidden
        } else if one.blanks.is_empty() && rules::has_placeholder(&one.text()) {
            Reason::Placeholder
        } else if let Some(obstacle) = one.obstacle.filter(|&it| it != Reason::OutsideRoot) {
            obstacle
        } else if !one.steps.iter().all(is_accepted) {
            Reason::UnknownProgram
        } else if let Some(obstacle) = one.obstacle {
            obstacle
        } else if any(rules::is_incomplete) {
            Reason::Incomplete
        } else if any(rules::is_endless) || self.endless.covers(&one.steps) {
            Reason::LongRunning
        } else if one.steps.iter().any(is_risky) {
            Reason::Risky
        } else if self.options.strict && !has_strict_heading(one) {
            Reason::Strict
        } else {
            return None;
        })
    }
}

fn has_strict_heading(one: &Candidate) -> bool {
    one.heading.map(str::to_lowercase).map_or(!one.is_span, |heading| {
        words::STRICT_HEADINGS.iter().any(|word| heading.contains(word))
    })
}
