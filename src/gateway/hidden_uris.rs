//! A server may answer for a resource with others, which the caller must be able to see too.

use serde_json::{Value, json};

use super::Request;
use crate::model::uri::expand;
use crate::model::{Answer, Content, Method, Offer};
use crate::policy::{self, Permit};

/// Says whether anything is left of a read.
pub(super) fn remove(answer: &mut Answer, request: &Request, permit: &Permit<'_>) -> bool {
    let Request { caller, name, .. } = request;
    let is_seen = |uri: &str| {
        policy::lets_through(caller, &permit.resolved().role, Offer::Resource, uri).is_ok()
    };
    match (&request.method, &mut answer.content, &mut answer.structured) {
        (Method::ReadResource, Content::Blocks(blocks), _) => {
            let was_empty = blocks.is_empty();
            blocks.retain(|it| {
                it["resource"]["uri"].as_str().is_none_or(|it| permit.covers(caller, it))
            });
            return was_empty || !blocks.is_empty();
        }
        (Method::Complete(Offer::Resource, argument), _, Some(completion)) => {
            let offered =
                completion["values"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let leads_to_seen = |value: &&str| {
                let given = |it: &str| {
                    if it == argument { Some(*value) } else { permit.arguments()[it].as_str() }
                };
                let uri = expand(name, given);
                expand(name, |it| (it == argument).then_some(*value)) != *name && is_seen(&uri)
            };
            // A total would count those that are hidden.
            *completion = json!({ "values": Vec::from_iter(offered.filter(leads_to_seen)) });
        }
        _ => {}
    }
    true
}
