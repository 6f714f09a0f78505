//! The resources of one server, and which URIs are its own.

use std::collections::HashSet;
use std::sync::Arc;

use rmcp::model::{Resource, ResourceTemplate};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::listing::Library;
use crate::backends::Tool;
use crate::model::uri::is_from_template;

pub(crate) struct Resources {
    /// What a request for any of them runs.
    pub(crate) reader: Arc<Tool>,
    pub(crate) listed: Vec<Resource>,
    pub(crate) templates: Vec<ResourceTemplate>,
    /// Those that it lists, and those of its tools' Apps.
    uris: HashSet<String>,
    schemes: HashSet<String>,
}

/// How surely a URI is a server's.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Named,
    Template,
    Scheme,
}

impl Resources {
    pub(super) fn new(reader: Arc<Tool>, library: &Library, tools: &[Value]) -> Self {
        let listed: Vec<Resource> = sound(&library.resources, "uri");
        let templates: Vec<ResourceTemplate> = sound(&library.templates, "uriTemplate");
        let apps = tools.iter().map(|tool| &tool["_meta"]);
        let apps = apps.flat_map(|it| {
            [&it["ui"]["resourceUri"], &it["ui/resourceUri"], &it["openai/outputTemplate"]]
        });
        let named =
            listed.iter().map(|it| &*it.uri).chain(templates.iter().map(|it| &*it.uri_template));
        let uris: HashSet<String> =
            named.chain(apps.filter_map(Value::as_str)).map(Into::into).collect();
        let schemes = uris.iter().map(|uri| scheme(uri).to_owned()).collect();
        Self { reader, listed, templates, uris, schemes }
    }

    /// The first of `all` with the best claim. A URI that a result links to need not be listed, so
    /// the only server is asked for any.
    pub(crate) fn holder<'a>(all: &'a [Arc<Self>], uri: &str) -> Option<&'a Arc<Self>> {
        let claims = all.iter().filter_map(|it| Some((it.claim(uri)?, it)));
        let best = claims.min_by(|one, other| one.0.cmp(&other.0)).map(|(_, holder)| holder);
        best.or(all.first().filter(|_| all.len() == 1))
    }

    fn claim(&self, uri: &str) -> Option<Claim> {
        if self.uris.contains(uri) {
            Some(Claim::Named)
        } else if self.templates.iter().any(|it| is_from_template(uri, &it.uri_template)) {
            Some(Claim::Template)
        } else {
            self.schemes.contains(scheme(uri)).then_some(Claim::Scheme)
        }
    }
}

/// One that has no name goes by its `address`, and one with a wrong field keeps those two.
fn sound<T: DeserializeOwned>(listed: &[Value], address: &str) -> Vec<T> {
    let named = listed.iter().filter(|item| item.is_object()).cloned().map(|mut item| {
        if item["name"].is_null() {
            item["name"] = item[address].clone();
        }
        item
    });
    named
        .filter_map(|item| {
            let least = || T::deserialize(json!({ address: item[address], "name": item["name"] }));
            T::deserialize(&item).or_else(|_| least()).ok()
        })
        .collect()
}

fn scheme(uri: &str) -> &str {
    uri.split(':').next().unwrap_or_default()
}
