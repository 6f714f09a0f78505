//! A schema that is served has a shape that clients take, and is cheap to compile and apply.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::schema::{branches, repair, shape};
use super::{Action, Checker, Tool};
use crate::model::ToolDefinition;
use crate::sys::fuzzing::Check;

impl Check {
    pub(crate) fn declared_schema(parameters: &Value) {
        let Ok(schema) = shape::checked(parameters) else { return };
        let (name, description) = ("tool".parse().unwrap(), String::new());
        let definition =
            ToolDefinition { name, description, schema: schema.into(), effect: None, extras: None };
        Self::served_tool(definition, &json!({ "a": 1, "b": ["x", { "a": 0.5 }] }));
    }

    pub(crate) fn served_tool(definition: ToolDefinition, arguments: &Value) {
        let action = Action::Chat { url: String::new() };
        let tool = Arc::new(Tool::new(definition, action, None, String::new()));
        let Ok(served) = tool.for_role(&BTreeMap::new()) else { return };
        let shown = Map::clone(&served.definition.schema);
        assert!(!branches::are_in(&shown));
        assert_eq!(shape::checked(&shown.clone().into()).as_ref(), Ok(&shown));

        let whole = Value::from(served.whole_schema.as_deref().cloned().unwrap_or(shown));
        let again = repair::repair(&mut whole.as_object().unwrap().clone()).unwrap();
        let is_whole = again.is_empty() || !jsonschema::draft202012::meta::is_valid(&whole);
        assert!(is_whole, "{whole} still needs {again:?}");
        let checker = Checker::lenient(whole.as_object().unwrap());
        let checker = checker.expect("a server's tool cannot be called");
        if checker.accepts(arguments) == Ok(false) {
            checker.mistakes(arguments, 5, |error| Some(error.to_string()));
        }
    }
}
