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
    let mut rules = role.rules.iter().filter(|rule| name.may_match(rule.tool.get_ref())).peekable();
    if rules.peek().is_none() {
        return Ok(());
    }
    let arguments = given
        .as_object()
        .into_iter()
        .flatten()
        .chain(bound)
        .map(|(name, value)| (name.clone(), value.clone()))
        .chain(name.uri.as_ref().map(|uri| ("uri".to_owned(), uri.as_str().into())));
    let variables = [
        ("args", arguments.collect()),
        ("role", caller.tenant_role.role.as_str().into()),
        ("tenant", caller.tenant_role.tenant.as_str().into()),
        ("subject", caller.subject.as_str().into()),
    ];
    rules.try_for_each(|rule| match rule.require.get_ref().holds(&variables) {
        Ok(true) => Ok(()),
        verdict => Err(Denial::BrokenRule { rule: rule.clone().into(), error: verdict.err() }),
    })
}
