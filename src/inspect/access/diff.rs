//! Who gained or lost what between two matrices. What cannot be shown to be narrower is a gain.

use std::collections::BTreeSet;

use bytesize::ByteSize;
use serde::Serialize;

use super::commands::Commands;
use super::matrix::{Matrix, RoleAccess};
use super::network::NetworkRights;
use crate::config::{Level, Operate};
use crate::model::names::{RoleName, TenantName};

#[derive(Serialize)]
pub(crate) struct Diff {
    pub(crate) gained: Vec<Change>,
    pub(crate) lost: Vec<Change>,
}

#[derive(Serialize)]
pub(crate) struct Change {
    /// `None` for what concerns every role.
    pub(crate) tenant: Option<TenantName>,
    pub(crate) role: Option<RoleName>,
    pub(crate) what: String,
}

impl Diff {
    pub(crate) fn between(old: &Matrix, new: &Matrix) -> Self {
        Self { gained: beyond(new, old), lost: beyond(old, new) }
    }
}

/// What `wider` allows and `other` does not.
fn beyond(wider: &Matrix, other: &Matrix) -> Vec<Change> {
    let mut changes = Vec::new();
    if wider.sandbox > other.sandbox {
        let what = format!("running with sandbox = \"{}\"", wider.sandbox.as_str());
        changes.push(Change { tenant: None, role: None, what });
    }
    if other.locked && !wider.locked {
        let what = "running without `locked`".to_owned();
        changes.push(Change { tenant: None, role: None, what });
    }
    for (tenant, roles) in &wider.tenants {
        for (role, ours) in roles {
            let theirs = other.tenants.get(tenant).and_then(|roles| roles.get(role));
            let held: BTreeSet<_> = theirs
                .into_iter()
                .flat_map(|it| [grants(it), implied(it, ours)])
                .flatten()
                .collect();
            let more = grants(ours).into_iter().filter(|grant| !held.contains(grant));
            let unguarded = theirs.into_iter().flat_map(|theirs| missing_guards(ours, theirs));
            let approved = roles.iter().filter(|(name, access)| {
                let before = other.tenants.get(tenant).and_then(|roles| roles.get(*name));
                access.approvers.contains(role)
                    && before.is_none_or(|it| !it.approvers.contains(role))
            });
            let approving = approved.map(|(name, _)| format!("approving the calls of {name}"));
            changes.extend(more.chain(unguarded).chain(approving).map(|what| Change {
                tenant: Some(tenant.clone()),
                role: Some(role.clone()),
                what,
            }));
        }
    }
    changes
}

const DELEGATED_TOOL: &str = "through delegation, the tool";
const RESOURCES: &str = "the resources";
const READ: &str = "reading";
const PRIVATE_ADDRESSES: &str = "private addresses for its hosts";

fn each<T: ToString>(kind: &str, items: impl IntoIterator<Item = T>) -> Vec<String> {
    items.into_iter().map(|item| format!("{kind} {}", item.to_string())).collect()
}

fn level(level: Level) -> Vec<String> {
    each("the level", [level.as_str()])
}

/// All that a role holds, each in words that also identify it.
fn grants(access: &RoleAccess) -> Vec<String> {
    let rights = &access.rights;
    let delegated: BTreeSet<_> = access.reaches.values().flatten().collect();
    let operating = [Operate::View, Operate::Control];
    let servers = rights.servers.iter().flat_map(|(name, server)| server.grants(name));
    [
        each("the tool", access.tools.keys()),
        each("the prompt", access.prompts.keys()),
        each(RESOURCES, access.resources.iter().flat_map(|it| &it.patterns)),
        each("whatever was skipped in", &access.skipped),
        level(rights.level),
        rights.network.grants(),
        rights.private_network.then(|| PRIVATE_ADDRESSES.to_owned()).into_iter().collect(),
        rights.secrets.iter().flat_map(|(name, secret)| secret.grants(name)).collect(),
        each("the value of", rights.sources.iter().map(|(name, it)| format!("{name} from {it}"))),
        each(READ, &rights.read),
        each("writing", &rights.write),
        each("the programs in", &rights.path),
        each("the folder", &rights.folders),
        each("kept workers for", &rights.reuse),
        each("the package", &rights.dependencies),
        each(
            "the commands in",
            rights.commands.iter().map(Commands::source).collect::<BTreeSet<_>>(),
        ),
        each(
            "the program",
            rights.programs.iter().map(|(name, it)| format!("{name} with the digest {it}")),
        ),
        each(
            "what version 2 adds:",
            rights
                .version_2
                .then_some("more arguments of built-in tools, and more system settings to read"),
        ),
        each("the chat_url with the digest", &rights.chat_url),
        each("the server", servers),
        each("the worktrees in", &rights.worktrees),
        each("the variable", &rights.variables),
        each("the env file", &rights.env_file),
        each("the shared state", &rights.state),
        each("background", rights.background.then_some("processes")),
        each(
            "operating its tenant:",
            operating.into_iter().filter(|it| *it <= access.operate).map(Operate::as_str),
        ),
        each("delegating to", &access.delegates),
        each("through delegation, the role", access.reaches.keys()),
        each(DELEGATED_TOOL, delegated),
    ]
    .concat()
}

/// What `access` has no need to list, since it holds something wider. `asker` says what matters.
fn implied(access: &RoleAccess, asker: &RoleAccess) -> Vec<String> {
    let rights = &access.rights;
    let unguarded = access.tools.iter().filter(|(_, tool)| !tool.is_guarded());
    let mut implied =
        [each(DELEGATED_TOOL, unguarded.map(|(name, _)| name)), each(READ, &rights.write)].concat();
    if access.resources.as_ref().is_some_and(|it| it.patterns.contains("*")) {
        implied.extend(each(RESOURCES, asker.resources.iter().flat_map(|it| &it.patterns)));
    }
    implied.extend(level(asker.rights.level.min(rights.level)));
    implied.extend(rights.network.implied(&asker.rights.network));
    if let NetworkRights::All(true) | NetworkRights::Ports(_) = rights.network {
        implied.push(PRIVATE_ADDRESSES.to_owned());
    }
    for (name, secret) in &rights.secrets {
        let theirs = asker.rights.secrets.get(name);
        implied.extend(theirs.into_iter().flat_map(|theirs| secret.implied(theirs, name)));
    }
    implied
}

/// The checks that `theirs` puts on calls and `ours` does not.
fn missing_guards(ours: &RoleAccess, theirs: &RoleAccess) -> Vec<String> {
    let mut missing = Vec::new();
    let tools = ours.tools.iter().map(|(name, it)| (name.to_string(), it, theirs.tools.get(name)));
    let prompts = ours
        .prompts
        .iter()
        .map(|(name, it)| (format!("the prompt {name}"), it, theirs.prompts.get(name)));
    for (name, tool, guarded) in tools.chain(prompts) {
        let Some(guarded) = guarded else { continue };
        if guarded.approval && !tool.approval {
            missing.push(format!("calling {name} without approval"));
        }
        let rules = guarded.rules.difference(&tool.rules);
        missing.extend(rules.map(|rule| format!("calling {name} without the rule `{rule}`")));
    }
    if let Some((ours, theirs)) = ours.resources.as_ref().zip(theirs.resources.as_ref()) {
        missing.extend(
            theirs
                .guards
                .difference(&ours.guards)
                .map(|it| format!("reading resources without {it}")),
        );
    }
    if ours.approvers.is_empty() && !theirs.approvers.is_empty() {
        missing.push("approving its own calls".to_owned());
    }
    let (ours, theirs) = (&ours.rights, &theirs.rights);
    missing.extend(ours.commands.iter().flat_map(|it| it.beyond(&theirs.commands)));
    for (name, digest) in &theirs.bind {
        match ours.bind.get(name) {
            None => missing.push(format!("calling without the binding of `{name}`")),
            Some(own) if own != digest => missing.push(format!("another binding of `{name}`")),
            Some(_) => {}
        }
    }
    let shown = theirs.redact.difference(&ours.redact);
    missing.extend(shown.map(|entry| format!("results without `redact` for {entry}")));
    missing.extend(theirs.hide.iter().flat_map(|list| shown_despite(list, &ours.hide)));
    let is_looser = |ours: Option<u64>, most: &u64| ours.is_none_or(|ours| ours > *most);
    let processes =
        theirs.processes.map(u64::from).filter(|it| is_looser(ours.processes.map(u64::from), it));
    missing.extend(processes.map(|most| format!("over {most} processes in a call")));
    let memory = theirs.total_memory.filter(|it| is_looser(ours.total_memory, it));
    missing.extend(memory.map(|most| format!("over {} of memory in a call", ByteSize(most))));
    if theirs.state_per_subject && !ours.state_per_subject {
        missing.push("state that its subjects share".to_owned());
    }
    if theirs.validate && !ours.validate {
        missing.push("calling without validation".to_owned());
    }
    missing
}

/// The patterns of `list` that none of `ours` has with no more taken back after it.
fn shown_despite(list: &[String], ours: &[Vec<String>]) -> Vec<String> {
    fn exceptions(after: &[String]) -> BTreeSet<&String> {
        after.iter().filter(|pattern| pattern.starts_with('!')).collect()
    }
    let is_kept = |at: usize, own: &Vec<String>| {
        let found = own.iter().rposition(|pattern| *pattern == list[at]);
        found.is_some_and(|found| exceptions(&own[found..]).is_subset(&exceptions(&list[at..])))
    };
    let hiding = (0..list.len()).filter(|&at| !list[at].starts_with('!'));
    let shown = hiding.filter(|&at| !ours.iter().any(|own| is_kept(at, own)));
    shown.map(|at| format!("reading what `hide` hid with {}", list[at])).collect()
}
