//! A tool as one role serves it: less its bound arguments, and with a schema that clients accept.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde_json::{Map, Value};

use super::schema::checker::Checker;
use super::schema::{branches, cost, repair, shape};
use super::{Action, Parameter, Tool};
use crate::config::Binding;
use crate::model::{Offer, ToolDefinition};
use crate::sys::digest::written_sha256;
use crate::sys::json::length_within;
use crate::sys::sync::{PerKey, lock};

const SHORT_SCHEMA_BYTES: usize = 4096;

/// `None` where the tool is served as it is.
pub(super) type Served = Result<Option<Arc<Tool>>, String>;
/// Shared by the tools that have one schema.
pub(super) type Compiled = OnceLock<Result<Checker, String>>;

impl Tool {
    /// Fails with the reason if no schema would do.
    pub(crate) fn for_role(
        self: &Arc<Self>,
        bind: &BTreeMap<String, Binding>,
    ) -> Result<Arc<Self>, String> {
        let may_hide = |name: &&String| {
            branches::are_in(&self.declared_schema) || self.declared_arguments().contains_key(*name)
        };
        let hidden: Vec<_> = bind.keys().filter(may_hide).cloned().collect();
        let served = lock(&self.derived.served)
            .entry(hidden)
            .or_insert_with_key(|hidden| self.prepare(hidden))
            .clone();
        Ok(served?.unwrap_or_else(|| self.clone()))
    }

    fn prepare(&self, hidden: &[String]) -> Served {
        let mut schema = Map::clone(&self.declared_schema);
        branches::inline(&mut schema);
        let mut hidden_parameters = Vec::new();
        take_parameters(&mut schema, hidden, &mut hidden_parameters);
        cost::check(&schema)?;
        let mut repairs = repair::repair(&mut schema)?;
        let whole_schema = branches::are_in(&schema).then(|| Arc::new(schema.clone()));
        if whole_schema.is_some() {
            branches::flatten(&mut schema);
            shape::drop_header_marks(&mut schema);
            repairs.push(
                "the branches at its root are shown to some clients as one object".to_owned(),
            );
        }
        if self.offer() == Offer::Tool {
            repair::check_argument_names(&schema)?;
        }
        if hidden_parameters.is_empty() && repairs.is_empty() {
            return Ok(None);
        }
        let definition = ToolDefinition { schema: schema.into(), ..self.definition.clone() };
        Ok(Some(
            Self { definition, whole_schema, hidden_parameters, repairs, ..self.clone() }.into(),
        ))
    }

    /// Whether [`Self::checker`] has yet to compile a schema that is long, or may expand.
    pub(crate) fn is_slow_to_compile(&self) -> bool {
        let schema = self.schema_to_check();
        let expands = |text: String| {
            text.contains("$ref")
                || text.contains("\"pattern\":\"")
                || text.contains("patternProperties")
        };
        self.derived.checker.get().and_then(|it| it.get()).is_none()
            && (length_within(schema, SHORT_SCHEMA_BYTES).is_none()
                || serde_json::to_string(schema).is_ok_and(expands))
    }

    /// Compiled on first use.
    pub(crate) fn checker(&self) -> Result<&Checker, &str> {
        static ALL: PerKey<Compiled> = PerKey::new();

        let schema = self.schema_to_check();
        let is_lenient = matches!(self.action, Action::Server { .. });
        let find = || ALL.get(&written_sha256(&(is_lenient, schema)), OnceLock::new);
        let compile = || if is_lenient { Checker::lenient(schema) } else { Checker::new(schema) };
        self.derived.checker.get_or_init(find).get_or_init(compile).as_ref().map_err(String::as_str)
    }

    fn schema_to_check(&self) -> &Map<String, Value> {
        self.whole_schema.as_ref().unwrap_or(&self.definition.schema)
    }
}

fn take_parameters(schema: &mut Map<String, Value>, hidden: &[String], taken: &mut Vec<Parameter>) {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for (name, property) in properties.iter().filter(|(name, _)| hidden.contains(name)) {
            if taken.iter().all(|it| it.name != *name) {
                taken
                    .push(Parameter { name: name.clone(), required: property["required"] == true });
            }
        }
        properties.retain(|name, _| !hidden.contains(name));
    }
    branches::of(schema).for_each(|branch| take_parameters(branch, hidden, taken));
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        for parameter in taken {
            parameter.required |=
                required.extract_if(.., |name| *name == parameter.name).count() > 0;
        }
    }
}
