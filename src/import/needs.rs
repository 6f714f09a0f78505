//! What a command is likely to need of a role's sandbox.

use std::path::Path;

use toml_edit::{Array, Table};
use url::Url;

use super::server::Draft;
use crate::sandbox::script_of;
use crate::sys::ambient;

struct Registry {
    launchers: &'static [&'static str],
    hosts: &'static [&'static str],
    /// They name a mirror or a private CA. Those that are set here are passed on.
    variables: &'static [&'static str],
}

const REGISTRIES: [Registry; 2] = [
    Registry {
        launchers: &["npx", "npm", "pnpm", "pnpx", "bunx", "yarn"],
        hosts: &["registry.npmjs.org"],
        variables: &["NODE_EXTRA_CA_CERTS", "NPM_CONFIG_REGISTRY", "npm_config_registry"],
    },
    Registry {
        launchers: &["uvx", "uv", "pipx"],
        hosts: &["pypi.org", "files.pythonhosted.org"],
        variables: &[
            "SSL_CERT_FILE",
            "UV_DEFAULT_INDEX",
            "UV_INDEX_URL",
            "UV_NATIVE_TLS",
            "PIP_INDEX_URL",
        ],
    },
];

/// By a word in the command.
const KNOWN: [(&str, &str); 9] = [
    ("context7", "context7.com and *.context7.com in the role's `network`"),
    ("github", "api.github.com in the role's `network`"),
    ("supabase", "api.supabase.com in the role's `network`"),
    ("brave-search", "api.search.brave.com in the role's `network`"),
    ("slack", "slack.com in the role's `network`"),
    ("notion", "api.notion.com in the role's `network`"),
    ("server-fetch", "the sites that it fetches in the role's `network`"),
    ("playwright", "a browser in the role's `read`, and the sites that it visits in its `network`"),
    ("puppeteer", "a browser in the role's `read`, and the sites that it visits in its `network`"),
];

impl Draft<'_> {
    pub(super) fn foresee(
        &mut self,
        launchers: &[&str],
        command: &Array,
        env: &Table,
        passed: &mut Vec<String>,
    ) {
        if launchers.iter().any(|it| matches!(*it, "docker" | "podman")) {
            return self.set_aside("no confined role can reach a container engine; run the container yourself and give its `url`, or start the server without one");
        }
        for registry in &REGISTRIES {
            let Some(launcher) = launchers.iter().find(|it| registry.launchers.contains(it)) else {
                continue;
            };
            self.server.registries.extend(registry.hosts);
            let set = registry
                .variables
                .iter()
                .filter(|&&it| ambient::variable(it).is_some() && !env.contains_key(it));
            passed.extend(set.map(|&name| name.to_owned()));
            self.remark(format!(
                "{launcher} downloads it from {} at its first start",
                registry.hosts.join(" and ")
            ));
        }
        let words = command.iter().filter_map(|it| it.as_str());
        let is_script = launchers.len() > 1;
        let words = Vec::from_iter(words.flat_map(|it| it.split(|it| it == ' ' && is_script)));
        let is_named = |part: &str| {
            words.iter().any(|it| it.contains(part) && !it.contains(':') && !it.starts_with('-'))
        };
        for (_, need) in KNOWN.iter().filter(|(part, _)| is_named(part)) {
            self.remark(format!("it likely needs {need}"));
        }
        let project = ambient::absolute("".as_ref());
        let expanded =
            |text: &str| text.strip_prefix("~/").map_or(text.into(), |it| ambient::home().join(it));
        let paths = words.iter().skip(1).map(|it| expanded(it));
        let script = words.first().and_then(|program| script_of(program.as_ref(), paths));
        let values =
            words.iter().skip(1).copied().chain(env.iter().filter_map(|(_, it)| it.as_str()));
        for text in values
            .map(|it| it.split_once('=').filter(|it| it.0.starts_with('-')).map_or(it, |it| it.1))
        {
            if let Some(host) = Url::parse(text).ok().as_ref().and_then(Url::host_str) {
                self.remark(format!("it likely needs {host} in the role's `network`"));
            } else if script == Some(expanded(text)) {
                // The sandbox grants it with the program.
            } else if text.starts_with("~/")
                || Path::new(text).is_absolute() && !Path::new(text).starts_with(&project)
            {
                self.remark(format!("it likely needs {text} in the role's `read` or `write`"));
            }
        }
    }
}
