//! The matrix and its changes, for a person to read.

use std::collections::{BTreeMap, BTreeSet};

use crate::cli::screen::{BAD, CAUTION, GOOD, HEADING, Screen, role_name};
use crate::cli::table::{Cell, Table};
use crate::inspect::access::diff::{Change, Diff};
use crate::inspect::access::matrix::{Matrix, RoleAccess, Roles, ToolAccess};
use crate::model::names::{RoleName, ToolName};
use crate::sys::text::printable;

const LEGEND: [(&str, &str); 3] = [
    ("ask", "a person approves each call"),
    ("rules", "the arguments must pass the role's rules"),
    ("*", "served only where SA_SERVER_URL is set"),
];

pub(super) fn tables(matrix: &Matrix, has_tenants: bool, screen: Screen) -> String {
    let mut paragraphs = Vec::new();
    for (tenant, roles) in &matrix.tenants {
        paragraphs.extend(has_tenants.then(|| screen.paint(HEADING, &format!("Tenant {tenant}"))));
        paragraphs.extend([
            Some(table("TOOL", roles, |it| &it.tools, screen))
                .filter(|it| !it.is_empty())
                .unwrap_or("No tools.".into()),
            table("PROMPT", roles, |it| &it.prompts, screen),
            resources(roles, screen),
            delegations(roles, screen),
            operators(roles, screen),
        ]);
    }
    let roles = matrix.tenants.values().flat_map(Roles::values);
    let marks: BTreeSet<_> =
        roles.flat_map(|role| role.tools.values().chain(role.prompts.values())).map(mark).collect();
    let legend = LEGEND.iter().filter(|(sign, _)| marks.iter().any(|mark| mark.contains(sign)));
    let legend = legend.map(|(sign, meaning)| screen.labelled(sign, 7, meaning));
    paragraphs.push(legend.collect::<Vec<_>>().join("\n"));
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs.join("\n\n")
}

fn table(
    heading: &str,
    roles: &Roles,
    listed: fn(&RoleAccess) -> &BTreeMap<ToolName, ToolAccess>,
    screen: Screen,
) -> String {
    let names: BTreeSet<_> = roles.values().flat_map(|role| listed(role).keys()).collect();
    if names.is_empty() {
        return String::new();
    }
    let mut table = Table::new([heading].into_iter().chain(roles.keys().map(RoleName::as_str)));
    for name in names {
        let cells = roles.values().map(|role| match listed(role).get(name) {
            Some(tool) if tool.is_guarded() => Cell::new(&mark(tool), CAUTION),
            Some(tool) => Cell::new(&mark(tool), GOOD),
            None => Cell::plain("-"),
        });
        table.add([Cell::plain(name.as_str())].into_iter().chain(cells));
    }
    table.split(screen)
}

fn mark(tool: &ToolAccess) -> String {
    let word = match (tool.rules.is_empty(), tool.approval) {
        (true, false) => "yes",
        (true, true) => "ask",
        (false, false) => "rules",
        (false, true) => "rules+ask",
    };
    format!("{word}{}", if tool.needs_orchestrator { "*" } else { "" })
}

fn resources(roles: &Roles, screen: Screen) -> String {
    let joined =
        |items: &BTreeSet<String>| Vec::from_iter(items.iter().map(String::as_str)).join(", ");
    let lines = roles.iter().filter_map(|(role, access)| {
        let resources = access.resources.as_ref()?;
        let under = (!resources.guards.is_empty())
            .then(|| format!(", under {}", joined(&resources.guards)));
        let text =
            format!("{role} reads {}{}", joined(&resources.patterns), under.unwrap_or_default());
        Some(screen.labelled("", 2, &printable(&text)))
    });
    let lines = Vec::from_iter(lines);
    if lines.is_empty() { String::new() } else { format!("Resources:\n{}", lines.join("\n")) }
}

fn delegations(roles: &Roles, screen: Screen) -> String {
    let mut lines = Vec::new();
    for (role, access) in roles {
        for (other, tools) in &access.reaches {
            let tools: Vec<_> = tools.iter().map(ToolName::as_str).collect();
            let added = if tools.is_empty() { "no tool".to_owned() } else { tools.join(", ") };
            lines.push(screen.labelled(
                "",
                2,
                &format!("{role} reaches {other}, which adds {added}"),
            ));
        }
    }
    if lines.is_empty() { String::new() } else { format!("By delegation:\n{}", lines.join("\n")) }
}

fn operators(roles: &Roles, screen: Screen) -> String {
    let mut lines = Vec::new();
    for (role, RoleAccess { approvers, operate, .. }) in roles {
        let names = Vec::from_iter(approvers.iter().map(RoleName::as_str)).join(" or ");
        lines.extend((!names.is_empty()).then(|| format!("{names} approves the calls of {role}")));
        lines.extend(
            (!operate.is_none()).then(|| format!("{role} can {} its tenant", operate.as_str())),
        );
    }
    let lines = Vec::from_iter(lines.iter().map(|line| screen.labelled("", 2, line)));
    if lines.is_empty() { String::new() } else { format!("Operators:\n{}", lines.join("\n")) }
}

pub(super) fn changes(Diff { gained, lost }: &Diff, screen: Screen) -> String {
    if gained.is_empty() && lost.is_empty() {
        return "No change in access.".to_owned();
    }
    let line = |sign, verb, style, Change { tenant, role, what }: &Change| {
        let who = match tenant.as_ref().zip(role.as_ref()) {
            Some((tenant, role)) => role_name(tenant.as_str(), role.as_str()),
            None => "every role".to_owned(),
        };
        screen.paint(style, &printable(&format!("{sign} {who} {verb} {what}")))
    };
    let gains = gained.iter().map(|change| line("+", "gained", BAD, change));
    let losses = lost.iter().map(|change| line("-", "lost", GOOD, change));
    let total = format!("\n{} gained, {} lost.", gained.len(), lost.len());
    gains.chain(losses).chain([total]).collect::<Vec<_>>().join("\n")
}
