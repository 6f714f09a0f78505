//! The value that a role gives to an argument, in place of the caller.

use serde::Deserialize;
use serde_json::Value;

use super::template;
use crate::model::names::suggest;

/// Something that the gateway knows about a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fact {
    Worktree,
    ProjectRoot,
    ServerUrl,
    AuthToken,
    TaskId,
    SessionId,
    Role,
    Tenant,
    Subject,
}

const FACTS: [(&str, Fact); 9] = [
    ("worktree", Fact::Worktree),
    ("project_root", Fact::ProjectRoot),
    ("server_url", Fact::ServerUrl),
    ("auth_token", Fact::AuthToken),
    ("task_id", Fact::TaskId),
    ("session_id", Fact::SessionId),
    ("role", Fact::Role),
    ("tenant", Fact::Tenant),
    ("subject", Fact::Subject),
];

/// A constant, or text whose placeholders all name a [`Fact`].
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Binding(Value);

impl Binding {
    pub(crate) fn holds_auth_token(&self) -> bool {
        self.value(|fact| (fact != Fact::AuthToken).then(String::new)).is_err()
    }

    /// Fails with the name of the first fact that `know` lacks.
    pub(crate) fn value(&self, know: impl Fn(Fact) -> Option<String>) -> Result<Value, String> {
        let Value::String(text) = &self.0 else { return Ok(self.0.clone()) };
        let lookup = |name: &str| {
            let fact = FACTS.iter().find(|(known, _)| *known == name);
            fact.and_then(|&(_, fact)| know(fact)).ok_or_else(|| name.to_owned())
        };
        template::fill(text, lookup).map(Value::String)
    }
}

impl TryFrom<Value> for Binding {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let binding = Self(value);
        match binding.value(|_| Some(String::new())) {
            Ok(_) => Ok(binding),
            Err(name) => {
                let hint = suggest(&name, FACTS.map(|(known, _)| known));
                Err(format!("{{{name}}} is not something that `bind` can fill in; {hint}"))
            }
        }
    }
}
