//! The keys that belong to no role or tenant.

use std::time::Duration;

use toml::Spanned;

use crate::config::file::{ConfigFile, HttpTable};
use crate::config::problem::Report;
use crate::config::{Http, Options, Version};
use crate::model::names::{RoleName, suggest};

/// Time for a load balancer to see that `/readyz` fails.
const REPLICA_DRAIN: Duration = Duration::from_secs(5);

pub(super) fn http(table: &HttpTable, is_replica: bool) -> Http {
    Http {
        public_url: table.public_url.as_ref().map(|url| url.1.trim_end_matches('/').to_owned()),
        public_origin: table.public_url.clone().map(|url| url.0),
        allowed_origins: table.allowed_origins.iter().map(|url| url.0.origin()).collect(),
        scopes: table.scopes.iter().map(|scope| scope.get_ref().clone()).collect(),
        sessions: table.sessions.unwrap_or(true),
        metrics: table.metrics,
        drain: table.drain.map(|drain| drain.0).or(is_replica.then_some(REPLICA_DRAIN)),
    }
}

pub(super) fn version(file: &ConfigFile, report: &mut Report<'_>) -> Version {
    match file.version.as_ref().map(|version| (*version.get_ref(), version.span())) {
        None | Some((1, _)) => Version::One,
        Some((2, _)) => Version::Two,
        Some((_, span)) => {
            let why = "this rappmcp reads versions 1 and 2; upgrade it, or write `version = 2`";
            report.add(span, why);
            Version::Two
        }
    }
}

pub(super) fn check(file: &ConfigFile, options: &Options, report: &mut Report<'_>) {
    if let Some(required) = &file.require_pinned_kernel
        && *required.get_ref()
        && !options.base_class_is_pinned
    {
        let message = "`require_pinned_kernel` is set, but the pinned kernel is not the one in use; \
                       run `rappmcp kernel fetch`, and name no other with --kernel";
        report.add(required.span(), message);
    }
    let default = file.default_role.iter().map(|role| ("default_role", role));
    let delegates = file.role_tables().flat_map(|role| role.delegates.iter().flatten());
    let delegates = delegates.map(|role| ("delegates", role));
    let approvers = file.role_tables().flat_map(|role| &role.approvers).flat_map(Spanned::get_ref);
    let named = default.chain(delegates).chain(approvers.map(|role| ("approvers", role)));
    for (key, role) in named.filter(|(_, role)| !file.roles.contains_key(role.get_ref())) {
        let hint = suggest(role.get_ref().as_str(), file.roles.keys().map(RoleName::as_str));
        report.add(role.span(), format!("`{key}`: there is no role `{role}`; {hint}"));
    }
    // RFC 6749, section 3.3.
    let is_allowed = |byte: u8| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\');
    let is_scope = |text: &str| !text.is_empty() && text.bytes().all(is_allowed);
    for scope in file.http.scopes.iter().filter(|it| !is_scope(it.get_ref())) {
        let why = "`scopes`: a scope is one word of ASCII, with no quote or backslash; list each \
                   by itself, as in [\"openid\", \"mcp\"]";
        report.add(scope.span(), why);
    }
}
