//! docs/reference/config.md against the config's schema.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::support::Project;
use crate::support::manual::Page;

/// Each table of the schema, and the section that lists its keys.
const SECTIONS: [(&str, &str); 20] = [
    ("", "top-level-keys"),
    ("/definitions/RoleTable", "role-keys"),
    ("/definitions/RoleTable/properties/rules/items", "rules"),
    ("/definitions/FolderTable", "folders"),
    ("/definitions/CommandsTable", "commands"),
    ("/definitions/Expect", "expect"),
    ("/definitions/SecretTable", "secrets"),
    ("/definitions/OutsideTable", "values-from-outside"),
    ("/definitions/Redaction", "masking"),
    ("/definitions/ProgramTable", "program-keys"),
    ("/definitions/ServerTable", "server-keys"),
    ("/definitions/Renamed", "renamed-tools"),
    ("/definitions/OAuthTable", "oauth-keys"),
    ("/definitions/TenantTable", "tenant-keys"),
    ("/definitions/AuthTable", "auth-keys"),
    ("/definitions/IssuerTable", "issuer-keys"),
    ("/definitions/HttpTable", "http-keys"),
    ("/definitions/AuditTable", "audit-keys"),
    ("/definitions/ApprovalsTable", "approvals-keys"),
    ("/definitions/ClusterTable", "cluster-keys"),
];

/// The pointers to all that has `properties`.
fn tables(value: &Value, pointer: &str) -> Vec<String> {
    let mut found = Vec::from_iter(value.get("properties").map(|_| pointer.to_owned()));
    let fields = value.as_object().into_iter().flatten().map(|(key, it)| (key.clone(), it));
    let items = value.as_array().into_iter().flatten().enumerate();
    for (step, inner) in fields.chain(items.map(|(index, it)| (index.to_string(), it))) {
        found.extend(tables(inner, &format!("{pointer}/{step}")));
    }
    found
}

/// The keys that a section lists, each with its default.
fn defaults<'a>(page: &'a Page, section: &str) -> BTreeMap<&'a String, &'a str> {
    let tables = page.tables.iter().filter(|it| it.section == section);
    let rows = tables.filter(|it| it.rows[0][1].text == "Default").flat_map(|it| &it.rows[1..]);
    rows.flat_map(|row| row[0].code.iter().map(|key| (key, row[1].text.as_str()))).collect()
}

#[test]
fn the_reference_has_exactly_the_schemas_keys_each_with_its_default() {
    let printed = Project::new().run(&["config-schema"]);
    let schema: Value = serde_json::from_str(printed.success()).unwrap();
    let page = Page::read("docs/reference/config.md");
    let known = SECTIONS.map(|(pointer, _)| pointer.to_owned());
    assert_eq!(BTreeSet::from_iter(tables(&schema, "")), known.into(), "give each table a section");

    for (pointer, section) in SECTIONS {
        let table = schema.pointer(pointer).unwrap();
        let keys = table["properties"].as_object().unwrap();
        let documented = defaults(&page, section);
        let listed: BTreeSet<_> = documented.keys().copied().collect();
        assert_eq!(listed, keys.keys().collect(), "docs/reference/config.md#{section}");
        for (key, shown) in documented {
            let required =
                table["required"].as_array().is_some_and(|it| it.contains(&key[..].into()));
            let expected = match &keys[key]["default"] {
                _ if required => Some("required".to_owned()),
                Value::Null => None,
                Value::Array(list) if list.is_empty() => Some("none".to_owned()),
                Value::Object(table) if table.is_empty() => Some("none".to_owned()),
                Value::String(text) if text.is_empty() => Some("none".to_owned()),
                value => Some(value.to_string()),
            };
            let agrees = !shown.is_empty() && expected.as_ref().is_none_or(|it| it == shown);
            assert!(agrees, "#{section} gives `{key}` the default {shown:?}, not {expected:?}");
        }
    }
}
