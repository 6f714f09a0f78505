//! Approvals that nobody could give, and a sign-in that would be refused.

use super::finding::Finding;
use crate::config::Config;
use crate::sandbox::ResolvedRole;

pub(super) fn check_approvers(resolved: &ResolvedRole) -> Option<Finding> {
    let ResolvedRole { config, role, .. } = resolved;
    let first = role.approvers.first()?;
    let message = if role.approve.is_empty() {
        "`approvers` changes nothing, since the role has no `approve`; list the tools there".into()
    } else if !role.approvers.iter().any(|it| resolved.tenant().roles.contains_key(it)) {
        format!(
            "the tenant has no role of `approvers`, so nobody can approve over HTTP; add \"{first}\" \
             to its `roles`"
        )
    } else {
        return None;
    };
    Some(
        Finding::warning("approvers", message)
            .in_config(config, Some(role.spans.approvers.clone())),
    )
}

pub(super) fn check_scopes(config: &Config) -> Option<Finding> {
    let signs_in = config.auth.issuers.iter().any(|it| it.is_on_the_web() && it.publishes_keys());
    let message = "clients are told no scope to ask for, and most issuers refuse a person's sign-in \
                   without one; set `scopes` under [http]";
    (signs_in && config.http.scopes.is_empty()).then(|| {
        Finding::note("scopes", message).in_config(config, Some(config.spans.first_issuer.clone()))
    })
}
