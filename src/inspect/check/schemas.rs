//! Served definitions that a validator or a named client would reject.

use serde_json::{Map, Value};

use super::finding::Finding;
use super::scanned::Scanned;
use crate::backends::Tool;

/// Cursor's limit on a server's name and a tool's together.
const MAX_JOINED_NAME: usize = 60;
/// VS Code's limit on the tools of one request.
const MAX_TOOLS: usize = 128;

type Schema = Map<String, Value>;

pub(super) fn check(scanned: &Scanned) -> Vec<Finding> {
    let resolved = &scanned.resolved;
    // As `client-config` names it.
    let server = format!("rappmcp-{}", resolved.tenant_role.role);
    let mut found: Vec<_> = scanned.served().flat_map(|tool| check_tool(tool, &server)).collect();
    let count = scanned.served().count();
    if count > MAX_TOOLS {
        let message = format!(
            "the role has {count} tools, and VS Code takes {MAX_TOOLS} at most; narrow it with \
             `tools` or `deny`"
        );
        let finding = Finding::warning("client", message);
        found.push(finding.in_config(&resolved.config, Some(resolved.role.spans.table.clone())));
    }
    found
}

fn check_tool(tool: &Tool, server: &str) -> Vec<Finding> {
    let name = tool.name();
    let repaired = tool.repairs.iter().map(|repair| {
        match tool.target() {
            // Only its server's author could write it otherwise.
            Some(_) => Finding::note("schema", format!("`{name}` is repaired: {repair}")),
            None => Finding::warning(
                "schema",
                format!("`{name}` is repaired: {repair}; write it that way in the file"),
            ),
        }
    });
    let mut found: Vec<_> = repaired.collect();
    if let Err(why) = tool.checker() {
        let message = format!("`{name}` has an invalid schema: {why}; correct its parameters");
        found.push(Finding::error("schema", message));
    }
    let mut warn = |what: &str| found.push(Finding::warning("client", format!("`{name}` {what}")));
    let schemas = with_all_inside(&tool.definition.schema);
    if schemas.iter().any(|schema| schema.contains_key("$ref")) {
        warn("has `$ref` in its schema, which Gemini rejects; write the definition in its place");
    }
    if schemas.iter().filter_map(|schema| schema.get("items")).any(is_union) {
        warn("has an array of several item types, which Gemini rejects; give `items` one `type`");
    }
    if server.len() + name.len() > MAX_JOINED_NAME {
        warn(&format!(
            "and the server's name, rappmcp-ROLE, are over {MAX_JOINED_NAME} characters together, \
             which Cursor rejects; shorten one"
        ));
    }
    found.into_iter().map(|finding| finding.in_tool(tool)).collect()
}

fn is_union(items: &Value) -> bool {
    ["type", "anyOf", "oneOf"].iter().any(|keyword| items[keyword].is_array())
}

/// A `default` or an `enum` holds data that may look like a schema, and is left out.
fn with_all_inside(root: &Schema) -> Vec<&Schema> {
    let (mut all, mut waiting) = (Vec::new(), vec![root]);
    while let Some(schema) = waiting.pop() {
        all.push(schema);
        for (keyword, value) in schema {
            match (keyword.as_str(), value) {
                (
                    "properties" | "patternProperties" | "$defs" | "definitions",
                    Value::Object(named),
                ) => waiting.extend(named.values().filter_map(Value::as_object)),
                ("oneOf" | "anyOf" | "allOf" | "prefixItems" | "items", Value::Array(listed)) => {
                    waiting.extend(listed.iter().filter_map(Value::as_object));
                }
                ("items" | "additionalProperties" | "not", Value::Object(one)) => waiting.push(one),
                _ => {}
            }
        }
    }
    all
}
