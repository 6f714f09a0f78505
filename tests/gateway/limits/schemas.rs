//! Arguments that nest deeply in a schema that refers to itself, under a memory cap.

use serde_json::{Value, json};

use crate::support::http::{AUTH, Gateway, HttpClient};
use crate::support::memory_cap::*;
use crate::support::{Agent, Era, Project, assert_mentions};

/// Over HTTP, whose threads have the least stack. The argument `a` is of the definition `0`.
fn serve_tree(
    project: &Project,
    definitions: impl Iterator<Item = Value>,
) -> (Gateway, HttpClient) {
    let named = definitions.enumerate().map(|(name, it)| (name.to_string(), it));
    let schema = json!({"properties": {"a": reference(0)}, "$defs": Value::from_iter(named)});
    let parameters = format!("'parameters': json.loads(r'''{schema}''')");
    project.agent("agents", Agent::named("Tree").metadata(&parameters));
    project.keygen();
    project.dev_role(AUTH);
    let gateway = serve_http(project);
    let client = gateway.connect(Era::Modern, &project.issue(&["--role", "dev"]));
    (gateway, client)
}

fn reference(name: usize) -> Value {
    json!({"$ref": format!("#/$defs/{name}")})
}

fn list_of(name: usize) -> Value {
    json!({"type": "array", "items": reference(name)})
}

/// Arguments in which `leaf` lies so deep.
fn nested(levels: usize, leaf: Value) -> Value {
    json!({"a": (1..levels).fold(leaf, |inner, _| json!([inner]))})
}

#[test]
fn nesting_is_limited_by_how_many_subschemas_each_level_takes() {
    let project = Project::new();
    // With the reference that leads to it, this takes 32 for each level.
    let chain = (1..=15).map(|next| json!({"anyOf": [reference(next)]}));
    let (_gateway, client) = serve_tree(&project, chain.chain([list_of(0)]));
    for levels in [33, 120] {
        let why = client.call_with("Tree", nested(levels, json!([]))).failure();
        assert_mentions(&why, &[&format!("nested {levels} deep"), "can check 32"]);
    }
    for levels in [7, 32] {
        assert_mentions(
            &client.call_with("Tree", nested(levels, json!(1))).failure(),
            &["do not fit"],
        );
        assert_eq!(client.call_with("Tree", nested(levels, json!([]))).text(), "Tree");
    }
}

#[test]
fn branches_that_overlap_at_every_level_are_not_all_searched_for_a_mistake() {
    let either =
        |next| json!({"anyOf": [list_of(next), {"maxItems": 9, "allOf": [list_of(next)]}]});
    let ring = vec![either(0)];
    let ladder = (1..=100).map(either).chain([json!({"type": "array"})]).collect();
    for definitions in [ring, ladder] {
        let project = Project::new();
        let (_gateway, client) = serve_tree(&project, definitions.into_iter());
        let refusal = |levels| client.call_with("Tree", nested(levels, json!(1))).failure();
        assert_mentions(&refusal(8), &["`a` is not valid"]);
        assert_mentions(&refusal(100), &["do not fit", "too deeply to say where"]);
        assert_eq!(client.call_with("Tree", nested(100, json!([]))).text(), "Tree");
    }
}

#[test]
fn a_mistake_in_a_long_list_of_references_is_named() {
    let project = Project::new();
    let row = json!({"type": "object", "properties": {"size": {"type": "integer"}}});
    let (_gateway, client) = serve_tree(&project, [list_of(1), row].into_iter());
    let call = |last: &str| {
        let rows = std::iter::repeat_n(json!({"size": 1}), 20_000).chain([json!({"size": last})]);
        client.call_with("Tree", json!({"a": Value::from_iter(rows)}))
    };
    assert_mentions(&call("large").failure(), &["`a/20000/size`", "integer"]);
    assert_eq!(call("2").text(), "Tree");
}
