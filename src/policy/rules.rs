//! Holds a call against its role's rules.

use serde_json::{Map, Value};

use super::Denial;
use super::name::Name;
use crate::config::Role;
use crate::identity::Caller;

pub(super) fn check(
    caller: &Caller,
    role: &Role,
    name: &Name<'_>,
    given: &Value,
    bound: &Map<String, Value>,
) -> Result<(), Denial> {
    let rules = role.rules.iter().filter(|rule| name.may_match(rule.tool.get_ref()));
    if rules.clone().next().is_none() {
        return Ok(());
    }
    let check = |uri: Option<&str>| {
        let arguments = given.as_object().into_iter().flatten().chain(bound);
        let arguments = arguments.map(|(name, value)| (name.clone(), value.clone()));
        let variables = [
            ("args", arguments.chain(uri.map(|uri| ("uri".to_owned(), uri.into()))).collect()),
            ("role", caller.tenant_role.role.as_str().into()),
            ("tenant", caller.tenant_role.tenant.as_str().into()),
            ("subject", caller.subject.as_str().into()),
            ("claims", caller.claims.clone().into()),
        ];
        rules.clone().try_for_each(|rule| match rule.require.get_ref().holds(&variables) {
            Ok(true) => Ok(()),
            verdict => Err(Denial::BrokenRule { rule: rule.clone().into(), error: verdict.err() }),
        })
    };
    match &name.uri {
        Some(uri) => uri.readings().map(Some).try_for_each(check),
        None => check(None),
    }
}
