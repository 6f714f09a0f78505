//! Compiles the check of a call's arguments. The library is built without resolvers, so no `$ref`
//! is fetched.

use jsonschema::{ValidationError, Validator};
use serde_json::{Map, Value};

use super::repair::each_inner;

/// Each costs a compilation.
const MAX_DROPPED: usize = 32;

/// `format` is only a note, as JSON Schema has had it since 2019.
pub(in crate::backends) fn compile(schema: &Value) -> Result<Validator, ValidationError<'static>> {
    jsonschema::options().should_validate_formats(false).build(schema)
}

/// For a server's tool, whose schema the operator cannot mend, and which checks its arguments itself.
/// What cannot be compiled goes unchecked.
pub(in crate::backends) fn compile_what_can_be(
    mut schema: Value,
) -> Result<Validator, ValidationError<'static>> {
    if let Ok(validator) = compile(&schema) {
        return Ok(validator);
    }
    let whole = schema.clone();
    if let Some(root) = schema.as_object_mut() {
        drop_unusable(root, &whole);
    }
    for _ in 0..MAX_DROPPED {
        let error = match compile(&schema) {
            Ok(validator) => return Ok(validator),
            Err(error) => error,
        };
        if remove_keyword(&mut schema, error.instance_path().as_str()).is_none() {
            break;
        }
    }
    compile(&true.into())
}

fn drop_unusable(schema: &mut Map<String, Value>, root: &Value) {
    let compiles =
        |keyword: &str, value: &Value| compile(&serde_json::json!({ keyword: value })).is_ok();
    schema.retain(|keyword, value| match keyword.as_str() {
        "$ref" => value.as_str().and_then(|it| root.pointer(it.strip_prefix('#')?)).is_some(),
        "$schema" | "pattern" => compiles(keyword, value),
        _ => true,
    });
    each_inner(schema).for_each(|inner| drop_unusable(inner, root));
}

/// The innermost that holds what `pointer` points to.
fn remove_keyword(schema: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, key) = pointer.rsplit_once('/')?;
    match schema.pointer_mut(parent)? {
        Value::Object(fields) => fields.shift_remove(&key.replace("~1", "/").replace("~0", "~")),
        _ => remove_keyword(schema, parent),
    }
}
