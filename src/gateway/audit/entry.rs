//! A line of the trail as its readers see it: what it means, and how lines are picked and counted.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Event, Setting, Target};
use crate::config::Pattern;

/// What readers use of a line.
#[derive(Deserialize)]
pub(crate) struct Entry<'a> {
    pub(super) v: u32,
    pub(crate) time: &'a str,
    pub(crate) event: Event,
    pub(crate) call_id: &'a str,
    pub(crate) tenant: &'a str,
    pub(crate) role: &'a str,
    #[serde(borrow)]
    pub(crate) subject: Cow<'a, str>,
    #[serde(borrow)]
    pub(crate) tool: Cow<'a, str>,
    pub(crate) method: Option<&'a str>,
    pub(crate) outcome: Option<&'a str>,
    pub(crate) reason: Option<String>,
    pub(crate) duration_ms: Option<u64>,
    pub(crate) blocked: Option<Vec<String>>,
    pub(crate) setting: Option<Setting>,
    pub(crate) approved_by: Option<String>,
    pub(crate) target: Option<Target>,
    pub(crate) task_id: Option<String>,
}

impl Entry<'_> {
    /// Whether the call was turned away, or its sandbox stood in its way.
    pub(crate) fn is_refusal(&self) -> bool {
        match self.event {
            Event::Refused => !matches!(self.outcome, Some("approval_asked" | "cancelled")),
            Event::End => {
                self.blocked.as_ref().is_some_and(|it| !it.is_empty())
                    || self.setting.is_some() && matches!(self.outcome, Some("ok" | "error"))
            }
            Event::Start | Event::Admin => false,
        }
    }

    /// A question to the caller's client is not counted, since the call comes again.
    pub(crate) fn is_last_of_call(&self) -> bool {
        matches!(self.event, Event::End | Event::Refused) && self.outcome != Some("approval_asked")
    }
}

/// Calls, and how they went.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) calls: u64,
    pub(crate) refused: u64,
    pub(crate) failed: u64,
    /// Those that have a duration, its sum, and the longest.
    pub(crate) ran: u64,
    pub(crate) total_ms: u64,
    pub(crate) slowest_ms: u64,
}

impl Tally {
    pub(crate) fn count(&mut self, entry: &Entry<'_>) {
        let (is_refusal, took) = (entry.is_refusal(), entry.duration_ms.unwrap_or(0));
        self.add(&Self {
            calls: 1,
            refused: is_refusal.into(),
            failed: (!is_refusal && entry.outcome != Some("ok")).into(),
            ran: entry.duration_ms.is_some().into(),
            total_ms: took,
            slowest_ms: took,
        });
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.refused += other.refused;
        self.failed += other.failed;
        self.ran += other.ran;
        self.total_ms = self.total_ms.saturating_add(other.total_ms);
        self.slowest_ms = self.slowest_ms.max(other.slowest_ms);
    }
}

/// Each is a name, or a glob.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Filter {
    pub(crate) tenant: Option<Pattern>,
    pub(crate) role: Option<Pattern>,
    pub(crate) subject: Option<Pattern>,
    pub(crate) tool: Option<Pattern>,
    pub(crate) task: Option<Pattern>,
}

impl Filter {
    /// A line is found by all that `log` shows of it, and an operator's act by its target too.
    pub(crate) fn takes(&self, entry: &Entry<'_>) -> bool {
        let fits = |pattern: &Option<Pattern>, text: &str| {
            pattern.as_ref().is_none_or(|it| it.as_str() == text || it.matches(text))
        };
        fits(&self.tenant, entry.tenant)
            && (fits(&self.role, entry.role)
                || fits(&self.role, &[entry.tenant, entry.role].join("/")))
            && (fits(&self.tool, &entry.tool)
                || entry.method.is_some_and(|it| fits(&self.tool, it)))
            && fits(&self.task, entry.task_id.as_deref().unwrap_or_default())
            && (fits(&self.subject, &entry.subject)
                || entry.target.as_ref().is_some_and(|it| fits(&self.subject, &it.subject)))
    }
}
