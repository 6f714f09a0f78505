//! Toolchains that keep their parts in the user's home. In a role's own HOME those are not refused
//! but missing, so only knowing the toolchain can tell what it lacks.

use std::path::PathBuf;

use crate::model::Network;
use crate::sandbox::{Observed, ProcessSpec};
use crate::sys::ambient;
use crate::sys::paths::real_path;

struct Store {
    programs: &'static [&'static str],
    /// What points the programs at it, and what comes before the path in its value.
    variable: (&'static str, &'static str),
    in_home: &'static str,
    /// What of it they read. The first must exist.
    parts: &'static [&'static str],
    /// Where they would download it from.
    hosts: &'static [&'static str],
}

const STORES: &[Store] = &[
    Store {
        programs: &["cargo", "rustc"],
        variable: ("RUSTUP_HOME", ""),
        in_home: ".rustup",
        parts: &[""],
        hosts: &[],
    },
    Store {
        programs: &["cargo"],
        variable: ("CARGO_HOME", ""),
        in_home: ".cargo",
        parts: &["registry", "git", "config.toml"],
        hosts: &["index.crates.io", "static.crates.io"],
    },
    Store {
        programs: &["go"],
        variable: ("GOMODCACHE", ""),
        in_home: "go/pkg/mod",
        parts: &[""],
        hosts: &["proxy.golang.org", "sum.golang.org"],
    },
    Store {
        programs: &["mvn"],
        variable: ("MAVEN_OPTS", "-Dmaven.repo.local="),
        in_home: ".m2/repository",
        parts: &[""],
        hosts: &["repo.maven.apache.org"],
    },
];

/// A program, a file that shows the project to be of its kind, and the folder that it makes there.
const OUTPUTS: [(&str, &str, &str); 3] = [
    ("cargo", "Cargo.toml", "target"),
    ("mvn", "pom.xml", "target"),
    ("playwright-mcp", "", ".playwright-mcp"),
];

/// What the user has of a toolchain, and the role has not been pointed at.
pub(crate) struct Lack {
    pub(crate) variable: (&'static str, String),
    pub(crate) read: Vec<PathBuf>,
    /// These are not needed then.
    pub(crate) hosts: &'static [&'static str],
}

pub(crate) fn lacking(observed: &Observed, spec: &ProcessSpec) -> Vec<Lack> {
    let lack = |store: &Store| {
        let (name, prefix) = store.variable;
        let can_download = spec.confinement.network == Network::Open && !store.hosts.is_empty();
        let has_run = store.programs.iter().any(|&it| observed.programs.contains(it));
        let moved = ambient::path_variable(name).filter(|_| prefix.is_empty());
        let folder = real_path(&moved.unwrap_or_else(|| ambient::home().join(store.in_home)));
        let parts: Vec<_> = store.parts.iter().map(|it| real_path(&folder.join(it))).collect();
        let is_lacking =
            has_run && !can_download && spec.env.get(name).is_none() && parts[0].exists();
        is_lacking.then(|| Lack {
            variable: (name, format!("{prefix}{}", folder.display())),
            read: parts.into_iter().filter(|it| it.exists()).collect(),
            hosts: store.hosts,
        })
    };
    STORES.iter().filter(|_| spec.confinement.files.is_some()).filter_map(lack).collect()
}

/// What the programs that ran will want to write once they get further.
pub(crate) fn outputs(observed: &Observed, spec: &ProcessSpec) -> Vec<PathBuf> {
    let expected = OUTPUTS.iter().filter(|(program, manifest, _)| {
        observed.programs.contains(*program) && spec.cwd.join(manifest).exists()
    });
    expected.map(|(_, _, folder)| real_path(&spec.cwd).join(folder)).collect()
}
