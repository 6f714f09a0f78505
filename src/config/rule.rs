//! A condition on a call's arguments, in the Common Expression Language.

mod names;

use std::collections::HashMap;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;

use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::Pattern;

pub(crate) const VARIABLES: [&str; 5] = ["args", "role", "tenant", "subject", "claims"];
/// A rule is meant to be read by a person.
const MAX_LENGTH: usize = 2000;
/// The library's own limit overflows a thread's stack in a debug build.
const MAX_DEPTH: u16 = 12;
/// Parsing that deep can take more than the 2 MiB of the thread that reloads the config.
const PARSER_STACK: usize = 16 << 20;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table under [[roles.NAME.rules]]")]
pub(crate) struct Rule {
    /// A glob over the tools that it applies to.
    pub(crate) tool: Spanned<Pattern>,
    /// CEL over `args`, `role`, `tenant`, `subject` and `claims`. False, or an error, denies the call.
    pub(crate) require: Spanned<Condition>,
    /// What the caller is told.
    pub(crate) message: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Condition {
    text: String,
    expression: Arc<cel::IdedExpr>,
}

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.len() > MAX_LENGTH {
            return Err(format!("a rule can be {MAX_LENGTH} bytes long at most; split it in two"));
        }
        let source = text.clone();
        let parser = thread::Builder::new().stack_size(PARSER_STACK).spawn(move || parse(&source));
        let parsed = parser.map_err(|error| format!("cannot compile it: {error}"))?.join();
        let expression = parsed.map_err(|_| "this is not valid CEL")??;
        Ok(Self { text, expression: expression.into() })
    }
}

fn parse(text: &str) -> Result<cel::IdedExpr, String> {
    cel::parser::Parser::default().max_recursion_depth(MAX_DEPTH).parse(text).map_err(|found| {
        if found.errors.iter().any(|it| it.msg.contains("Recursion limit")) {
            return format!("a rule can nest {MAX_DEPTH} deep at most; split it in two");
        }
        let first = found.errors.first().map(|it| {
            // The parser goes on to list its tokens, under names that mean nothing to a reader.
            let cause = it.msg.split(" expecting {").next().unwrap_or_default();
            format!(" at column {}: {cause}", it.pos.1)
        });
        format!("this is not valid CEL{}", first.unwrap_or_default())
    })
}

impl Condition {
    /// An error never quotes a value, since bound arguments may be secret.
    pub(crate) fn holds(&self, variables: &[(&str, Value)]) -> Result<bool, &'static str> {
        let mut context = cel::Context::default();
        for (name, value) in variables {
            context.add_variable_from_value(*name, to_cel(value));
        }
        match catch_unwind(AssertUnwindSafe(|| cel::Value::resolve(&self.expression, &context))) {
            Ok(Ok(cel::Value::Bool(holds))) => Ok(holds),
            Ok(Ok(_)) => Err("it gives something other than true or false"),
            Ok(Err(cel::ExecutionError::NoSuchKey(_))) => Err(match self.text.contains("claims") {
                true => "an argument or a claim that it needs is missing",
                false => "an argument that it needs is missing",
            }),
            Ok(Err(cel::ExecutionError::UndeclaredReference(_))) => Err(
                "it names something other than args, role, tenant, subject, claims or a known function",
            ),
            _ => Err("an argument has a type that it does not expect"),
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.text, f)
    }
}

/// Whole numbers become `int`, which is what CEL's own literals are.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(truth) => cel::Value::Bool(*truth),
        Value::Number(number) => number.as_i64().map_or_else(
            || cel::Value::Float(number.as_str().parse().unwrap_or(f64::NAN)),
            cel::Value::Int,
        ),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| (name.clone(), to_cel(value)))
            .collect::<HashMap<_, _>>()
            .into(),
    }
}
