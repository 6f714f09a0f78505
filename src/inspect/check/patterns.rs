//! Patterns and rules that match no tool, and so restrict nothing.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use toml::Spanned;

use super::finding::Finding;
use super::report::Report;
use super::scanned::Scanned;
use crate::config::Pattern;
use crate::model::names::suggest;
use crate::sandbox::ResolvedRole;

const TOOLS: &str = "`tools`";
const PROMPTS: &str = "`prompts`";

/// A pattern, and where it is written.
struct Use<'a> {
    place: &'static str,
    pattern: &'a Pattern,
    span: Range<usize>,
}

impl Use<'_> {
    fn matches_in(&self, scanned: &Scanned) -> bool {
        let matches = |name: &str| self.pattern.matches(name);
        let tool = || scanned.offered().any(matches);
        let prompt = || scanned.snapshot.library.prompts.iter().any(|it| matches(it.name()));
        // A server need not list its resources.
        let resource =
            !scanned.resolved.role.resources.is_empty() && self.pattern.may_be_for_uris();
        match self.place {
            TOOLS => tool(),
            PROMPTS => prompt(),
            _ => tool() || prompt() || resource,
        }
    }
}

/// Roles share a pattern by `extends` and across tenants, and it is of use if it matches in one.
pub(super) fn check(scanned: &[Scanned], unscanned: &[ResolvedRole], report: &mut Report) {
    // Such a server shows its tools only to those who have signed in.
    let has_own_lists =
        |it: &&ResolvedRole| it.role.servers.iter().any(|it| it.get_ref().signs_in_subjects());
    let partly_known = scanned.iter().map(|it| &it.resolved).filter(has_own_lists);
    let unknown = unscanned.iter().chain(partly_known).flat_map(uses);
    let mut useful: HashSet<_> = unknown.map(|it| it.span).collect();
    let mut idle = Vec::new();
    for scanned_role in scanned {
        for it in uses(&scanned_role.resolved) {
            if it.matches_in(scanned_role) {
                useful.insert(it.span);
            } else {
                idle.push((scanned_role, it));
            }
        }
    }
    idle.retain(|(_, it)| !useful.contains(&it.span));
    idle.sort_by_key(|(_, it)| it.span.start);
    for sharing in idle.chunk_by(|(_, one), (_, next)| one.span == next.span) {
        let Use { place, pattern, span } = &sharing[0].1;
        let roles = sharing.iter().map(|(scanned_role, _)| scanned_role);
        let (kind, names): (_, BTreeSet<&str>) = match *place {
            PROMPTS => (
                "prompt",
                roles.flat_map(|it| &it.snapshot.library.prompts).map(|it| it.name()).collect(),
            ),
            _ => ("tool", roles.flat_map(|it| it.offered()).collect()),
        };
        let text = pattern.as_str();
        let message = format!(
            "`{text}` in {place} matches no {kind}; correct it or remove it ({})",
            suggest(text, names)
        );
        for (Scanned { resolved, .. }, _) in sharing {
            let finding = Finding::warning("pattern", &message);
            report.add_for(resolved, finding.in_config(&resolved.config, Some(span.clone())));
        }
    }
}

/// Those that the config's author wrote, which leaves out a stock role's.
fn uses<'a>(resolved: &'a ResolvedRole) -> Vec<Use<'a>> {
    let role = &resolved.role;
    let under = |place| {
        move |it: &'a Spanned<Pattern>| Use { place, pattern: it.get_ref(), span: it.span() }
    };
    let timeouts = role.timeouts.iter().map(|(pattern, _)| pattern);
    let timeouts = timeouts.filter(|it| !it.span().is_empty()).map(under("`timeouts`"));
    let tools = role.tools.iter().flat_map(Spanned::get_ref).map(under(TOOLS));
    tools
        .chain(role.prompts.iter().filter(|it| it.get_ref().as_str() != "*").map(under(PROMPTS)))
        .chain(role.deny.iter().map(under("`deny`")))
        .chain(role.approve.iter().map(under("`approve`")))
        .chain(role.rules.iter().map(|rule| &rule.tool).map(under("a rule's `tool`")))
        .chain(timeouts)
        .collect()
}
