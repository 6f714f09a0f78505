//! A form that is allowed asks for the fields that were written, and gives back no others.

use serde_json::{Map, Value};

use super::{as_allowed, as_asked};
use crate::sys::fuzzing::Check;

impl Check {
    pub(crate) fn form(form: &Value) {
        let Ok(allowed) = as_allowed(form) else { return };
        let names = |form: &Value| {
            Vec::from_iter(form["properties"].as_object().into_iter().flat_map(Map::keys).cloned())
        };
        assert_eq!(names(&allowed), names(form));
        let answers = Map::from_iter(names(form).into_iter().map(|name| (name, "1, 2".into())));
        assert!(as_asked(answers.clone(), form).keys().eq(answers.keys()));
    }
}
