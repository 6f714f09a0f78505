//! Rules that name what nothing defines, and so deny every call.

use super::finding::Finding;
use crate::config::{Rule, VARIABLES};
use crate::model::names::suggest;
use crate::sandbox::ResolvedRole;

pub(super) fn check(ResolvedRole { config, role, .. }: &ResolvedRole) -> Vec<Finding> {
    let listed = || config.auth.issuers.iter().flat_map(|it| &it.claims).map(String::as_str);
    let findings = |rule: &Rule| {
        let names = rule.require.get_ref().names();
        let variables = names
            .unknown_variables
            .iter()
            .map(|name| format!("there is no variable `{name}`; {}", suggest(name, VARIABLES)));
        let functions = names.unknown_functions.iter().map(|name| {
            format!("there is no function `{name}` that is called like this; docs/reference/policy.md has examples")
        });
        let claims = names.claims.iter().filter(|&&name| !listed().any(|it| it == name));
        let claims = claims.map(|name| {
            format!("no caller has `claims.{name}`; add \"{name}\" to its issuer's `claims`")
        });
        let finding = |why| {
            Finding::error("rule", format!("this rule cannot be judged, since {why}"))
                .in_config(config, Some(rule.require.span()))
        };
        variables.chain(functions).chain(claims).map(finding).collect::<Vec<_>>()
    };
    role.rules.iter().flat_map(findings).collect()
}
