//! What one call would run under, read from the process spec that it would be given.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use serde::Serialize;

use super::network::{NetworkRights, SecretRights};
use crate::backends::{Action, Tool};
use crate::config::{Level, Outside, Per, Quota, Server};
use crate::identity::Caller;
use crate::sandbox::{Files, OWN_PROC, ResolvedRole};
use crate::sys::text::counted;

#[derive(Serialize)]
pub(crate) struct CallLimits {
    timeout_seconds: f64,
    /// `None` in drop-in mode, as are `variables`.
    level: Option<Level>,
    directory: String,
    /// Beside the system's own files and programs. `None` where files are not confined.
    read: Option<BTreeSet<String>>,
    write: Option<BTreeSet<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hide: Vec<String>,
    network: NetworkRights,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    private_network: bool,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    secrets: BTreeMap<String, SecretRights>,
    /// The names of the values that are masked, and how many patterns are.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    masked: Vec<String>,
    memory_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total_memory_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    processes: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    state_per_subject: bool,
    max_output_bytes: usize,
    /// The names of those that the role adds.
    variables: Option<Vec<String>>,
    background: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    reuse: bool,
    /// The one that `sync` has built for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    environment: Option<PathBuf>,
    quotas: Vec<String>,
    /// Set for a server's tool. Nothing about files, network or processes applies to a URL.
    server: Option<ServerKind>,
    /// What that server is sent, and what it may do beyond answering.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    server_gets: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum ServerKind {
    Command,
    Url,
}

impl CallLimits {
    pub(super) fn of(
        caller: &Caller,
        resolved: &ResolvedRole,
        tool: &Tool,
        timeout: Duration,
    ) -> Self {
        let mut spec = Arc::unwrap_or_clone(
            resolved.spec(&caller.personal(&resolved.role), tool.purpose(resolved)),
        );
        let own = resolved.role.isolated();
        let shown = |paths: &[PathBuf]| paths.iter().map(|it| it.display().to_string()).collect();
        let server = match &tool.action {
            Action::Server { upstream, .. } => Some(upstream.server()),
            _ => None,
        };
        if let Some(command) = server.and_then(|it| it.command()) {
            spec.grant_to_server(command);
        }
        let start_dir = server.and_then(|it| it.command()?.start_dir(&spec.cwd));
        let file = match &tool.action {
            Action::Python(program) => Some(&program.file),
            _ => None,
        };
        let confinement = &spec.confinement;
        let read = |files: &Files| {
            let own_proc = files.own_proc.then(|| OWN_PROC.into());
            shown(&files.read.iter().cloned().chain(own_proc).collect::<Vec<_>>())
        };
        Self {
            timeout_seconds: timeout.as_secs_f64(),
            level: own.map(|own| own.limits.level),
            directory: start_dir.as_ref().unwrap_or(&spec.cwd).display().to_string(),
            read: confinement.files.as_ref().map(read),
            write: confinement.files.as_ref().map(|files| shown(&files.write)),
            hide: own.map(|own| own.limits.hide.0.concat()).unwrap_or_default(),
            network: (&confinement.network).into(),
            private_network: confinement.network.host_list().is_some_and(|it| it.private_network),
            secrets: SecretRights::of(&confinement.network),
            masked: own.map(|own| masked(&own.outside)).unwrap_or_default(),
            memory_bytes: confinement.memory,
            total_memory_bytes: confinement.tree.memory,
            processes: confinement.tree.processes,
            state_per_subject: own.is_some_and(|own| own.state_per_subject),
            max_output_bytes: resolved.role.max_output,
            variables: own.map(|own| {
                let all =
                    own.variables.iter().chain(server.iter().flat_map(|it| it.variables.iter()));
                all.map(|(name, _)| name.to_string_lossy().into_owned()).collect()
            }),
            background: spec.background,
            reuse: file.is_some_and(|it| it.reuse),
            environment: file.and_then(|it| it.python.environment.clone()),
            server: server.map(|it| it.command().map_or(ServerKind::Url, |_| ServerKind::Command)),
            server_gets: server.map(given_to).unwrap_or_default(),
            quotas: [quota(resolved.role.quota, "role"), quota(resolved.tenant().quota, "tenant")]
                .concat(),
        }
    }

    /// A label and its text for each line of a report.
    pub(crate) fn rows(&self) -> Vec<(&'static str, String)> {
        let files = |paths: &Option<BTreeSet<String>>| {
            paths.as_ref().map_or_else(|| "all that you can".to_owned(), listed)
        };
        let network = match &self.network {
            NetworkRights::All(true) => "open".to_owned(),
            NetworkRights::All(false) => "closed".to_owned(),
            NetworkRights::Ports(ports) => {
                format!("name lookups, and TCP ports: {}", listed(ports))
            }
            NetworkRights::Hosts(hosts) if self.private_network => {
                format!("only these hosts, private or not: {}", listed(hosts))
            }
            NetworkRights::Hosts(hosts) => format!("only these hosts: {}", listed(hosts)),
        };
        let size = |bytes| ByteSize(bytes).to_string();
        let processes = match (self.server, self.background) {
            (Some(_), _) => "one long-lived server for the role and worktree",
            _ if self.reuse => "a worker that is kept for this subject, with what it starts",
            (None, true) => "may outlive it",
            (None, false) => "end with it",
        };
        let most = self.processes.map(|most| format!("; at most {most}")).unwrap_or_default();
        let mut rows = vec![("timeout", format!("{} s", self.timeout_seconds))];
        rows.extend((!self.server_gets.is_empty()).then(|| ("it gets", listed(&self.server_gets))));
        if self.server != Some(ServerKind::Url) {
            let variables = self.variables.as_ref();
            rows.extend([
                ("level", self.level.map_or("none: drop-in mode", Level::as_str).to_owned()),
                ("directory", self.directory.clone()),
                ("read", files(&self.read)),
                ("write", files(&self.write)),
                ("network", network),
                ("memory", self.memory_bytes.map_or_else(|| "no limit".to_owned(), size)),
                ("variables", variables.map_or_else(|| "all of yours".to_owned(), listed)),
                ("processes", format!("{processes}{most}")),
            ]);
            rows.extend(
                self.total_memory_bytes.map(|bytes| ("in all", size(bytes) + " of memory")),
            );
            rows.extend(self.environment.iter().map(|it| ("packages", it.display().to_string())));
            rows.extend((!self.hide.is_empty()).then(|| ("hidden", listed(&self.hide))));
            rows.extend(self.state_per_subject.then(|| ("state", "this subject's own".to_owned())));
            rows.extend(self.secrets.iter().map(|(name, SecretRights { hosts, allow })| {
                let requests = allow.as_ref().map_or_else(|| "any".to_owned(), listed);
                ("secret", format!("{name}, for {}; requests: {requests}", listed(hosts)))
            }));
        }
        rows.extend((!self.masked.is_empty()).then(|| ("masked", listed(&self.masked))));
        rows.push(("output", size(self.max_output_bytes as u64)));
        rows.push(("quotas", listed(&self.quotas)));
        rows
    }
}

fn given_to(server: &Server) -> Vec<String> {
    let headers = server.remote().into_iter().flat_map(|it| &it.headers);
    let sign_in = server.oauth().map(|oauth| match oauth.per {
        Per::Subject => "the subject's own sign-in",
        Per::Tenant => "the tenant's sign-in",
    });
    let questions = server.elicitation.then_some("to ask the caller questions");
    let instructions = server.instructions.then_some("to give instructions");
    let rest = [sign_in, questions, instructions].into_iter().flatten().map(str::to_owned);
    headers.map(|it| format!("the header {}", it.name)).chain(rest).collect()
}

fn masked(outside: &Outside) -> Vec<String> {
    let (patterns, names): (Vec<_>, _) = outside.redact.iter().partition(|it| it.starts_with('/'));
    let names: BTreeSet<_> = names.into_iter().chain(outside.origins.keys()).cloned().collect();
    let patterns = (!patterns.is_empty()).then(|| counted(patterns.len(), "pattern"));
    names.into_iter().chain(patterns).collect()
}

fn quota(quota: Quota, whose: &str) -> Vec<String> {
    let at_once = quota.concurrency.map(|calls| format!("{calls} at once"));
    let limits = at_once.into_iter().chain(quota.rate.map(|rate| rate.to_string()));
    limits.map(|limit| format!("{limit} ({whose})")).collect()
}

fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".to_owned() } else { items.join(", ") }
}
