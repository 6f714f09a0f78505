//! Any client's file becomes a config that grants nothing more, and shows no value that is withheld.

use serde_json::{Value, json};

use super::{Importer, Outcome};
use crate::import::{Document, file};
use crate::sys::fuzzing::Check;

/// In each secret of the seeds.
const CANARY: &str = "hush";
#[rustfmt::skip]
const ROLE_KEYS: &[&str] =
    &["extends", "timeout", "servers", "prompts", "resources", "network", "deny", "timeouts"];

impl Check {
    pub(crate) fn import(bytes: &[u8]) {
        let Ok(text) = str::from_utf8(bytes) else { return };
        let name = if text.starts_with(['{', '/']) { "mcp.json" } else { "config.toml" };
        let Ok(entries) = file::servers_in(text, name.as_ref()) else { return };
        for (written, entry) in entries.into_iter().take(2) {
            let canaries =
                json!([written, entry]).to_string().to_lowercase().matches(CANARY).count();
            let (mut importer, mut document) =
                (Importer::new(|_| false), Document::new(None, None).unwrap());
            let Outcome { name, server, remarks } = importer.import(&written, entry);
            if let Some(server) = server {
                document.add(&name, &server).unwrap();
                check_config(&document.text(), &name);
            }
            // What stands before a `=` may be taken for the secret's name.
            let mut withheld = importer.variables.values().filter_map(|it| it.rsplit('=').next());
            if canaries == 1 && withheld.any(|it| it.contains(CANARY)) {
                let shown = document.text() + &remarks.join("\n");
                assert!(!shown.to_lowercase().contains(CANARY), "{shown}");
            }
        }
    }
}

fn check_config(text: &str, name: &str) {
    let mut config: toml::Table = text.parse().unwrap();
    let plain = json!(config);
    let keys = |table: &Value| Vec::from_iter(table.as_object().unwrap().keys().cloned());
    assert!(config.len() == 4 && keys(&plain["servers"]) == [name], "{text}");
    assert!(keys(&plain["roles"]) == ["reviewer"], "{text}");
    assert!(
        keys(&plain["roles"]["reviewer"]).iter().all(|it| ROLE_KEYS.contains(&&**it)),
        "{text}"
    );

    let server = &plain["servers"][name];
    let arguments = server["command"].as_array().map_or(&[][..], |it| &it[1..]);
    let is_copied = arguments.windows(2).any(|pair| pair == ["--password", CANARY]);
    assert!(!is_copied && server["env"]["PASSWORD"] != CANARY, "{text}");

    // Globs and durations are taken as they come, and the command leaves out a server with a bad one.
    if Check::config_text(text).is_err() {
        let server = config["servers"][name].as_table_mut().unwrap();
        server.retain(|key, _| !matches!(key, "pass_env" | "start_timeout"));
        let role = config["roles"]["reviewer"].as_table_mut().unwrap();
        role.retain(|key, _| !matches!(key, "deny" | "timeouts"));
        Check::config_text(&config.to_string()).unwrap();
    }
}
