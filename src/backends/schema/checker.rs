//! Checks a call's arguments against a schema. The library is built without resolvers, so no `$ref`
//! is fetched.

use jsonschema::{ValidationError, Validator};
use serde_json::{Map, Value};

use super::repair::each_inner;
use super::{cost, effort, mistakes};
use crate::sys::json::ref_target;

/// Each costs a compilation.
const MAX_DROPPED: usize = 32;

pub(crate) struct Checker {
    validator: Validator,
    /// Kept where it has references, since the work then depends on how the arguments nest.
    referring: Option<Value>,
}

impl Checker {
    pub(in crate::backends) fn new(schema: &Map<String, Value>) -> Result<Self, String> {
        Self::of(schema, compile)
    }

    /// For a server's tool, whose schema the operator cannot mend, and which checks its arguments
    /// itself. What cannot be compiled goes unchecked.
    pub(in crate::backends) fn lenient(schema: &Map<String, Value>) -> Result<Self, String> {
        Self::of(schema, compile_what_can_be)
    }

    fn of(schema: &Map<String, Value>, compile: fn(&Value) -> Compiled) -> Result<Self, String> {
        let schema = Value::Object(schema.clone());
        let validator = compile(&schema).map_err(|error| error.to_string())?;
        Ok(Self { validator, referring: Some(schema).filter(cost::has_references) })
    }

    /// Fails with the reason why it cannot tell.
    pub(crate) fn accepts(&self, arguments: &Value) -> Result<bool, String> {
        self.referring.iter().try_for_each(|schema| effort::check_nesting(schema, arguments))?;
        Ok(self.validator.is_valid(arguments))
    }

    /// What `read` makes of the first `most` mistakes, among those that are quick to find.
    pub(crate) fn mistakes<T>(
        &self,
        arguments: &Value,
        most: usize,
        read: impl Fn(&ValidationError<'_>) -> Option<T>,
    ) -> Vec<T> {
        let is_quick =
            |part: &Value| self.referring.iter().all(|it| effort::is_quick_to_explain(it, part));
        if is_quick(arguments) {
            return mistakes::among(self.validator.iter_errors(arguments), most, read);
        }
        let shallow = effort::shallow_part(arguments);
        let errors = is_quick(&shallow).then(|| self.validator.iter_errors(&shallow));
        // What is said of the whole may be due to the arguments that are left out.
        let errors =
            errors.into_iter().flatten().filter(|it| !it.instance_path().as_str().is_empty());
        mistakes::among(errors, most, read)
    }
}

type Compiled = Result<Validator, ValidationError<'static>>;

/// `format` is only a note, as JSON Schema has had it since 2019.
fn compile(schema: &Value) -> Compiled {
    jsonschema::options().should_validate_formats(false).build(schema)
}

fn compile_what_can_be(whole: &Value) -> Compiled {
    if let Ok(validator) = compile(whole) {
        return Ok(validator);
    }
    let mut schema = whole.clone();
    if let Some(root) = schema.as_object_mut() {
        drop_unusable(root, whole);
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
        "$ref" => ref_target(root, value).is_some(),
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
