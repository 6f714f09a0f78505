//! What uv, and the builds of the packages that it installs, are given.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::confinement::Brokered;
use super::resolved_role::is_needed_by_all;
use super::{Confinement, Files, ProcessSpec, broker_obstacle, system};
use crate::model::{Network, Variables};
use crate::sys::paths::real_path;
use crate::sys::{ambient, os};

/// How the user reaches their index. No variable may move what uv reads or writes.
#[rustfmt::skip]
const PASSED: &[&str] = &[
    "ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "SSL_CERT_DIR", "SSL_CERT_FILE",
    "SSL_CLIENT_CERT", "UV_DEFAULT_INDEX", "UV_EXCLUDE_NEWER", "UV_EXTRA_INDEX_URL",
    "UV_FIND_LINKS", "UV_HTTP_TIMEOUT", "UV_INSECURE_HOST", "UV_NATIVE_TLS", "UV_NO_BUILD",
    "UV_NO_INDEX", "UV_OFFLINE", "UV_SYSTEM_CERTS",
];
/// Also `UV_INDEX_URL`, and each named index's user and password.
const PASSED_PREFIX: &str = "UV_INDEX";

/// The first of `writable` is its home and its working directory. Blocks.
pub(crate) fn spec(python: &[PathBuf], writable: &[&Path], is_confined: bool) -> ProcessSpec {
    let home = writable.first().map(|&it| it.to_owned()).unwrap_or_default();
    let passed: Vec<_> = env::vars_os().filter(|(name, _)| is_passed(name)).collect();
    let settings = settings_file();
    let named = passed.iter().flat_map(|(_, value)| places_in(value.to_str().unwrap_or_default()));
    let read = named.chain(settings.clone()).chain(system::readable_since_version_2());

    let write: Vec<_> = writable.iter().map(|it| real_path(it)).collect();
    let confinement = Confinement {
        brokered: broker_obstacle()
            .is_none()
            .then(|| Brokered { sockets: write.clone(), observes: false }),
        files: Some(Files {
            read: read.map(|it| real_path(&it)).collect(),
            write,
            programs: python.to_vec(),
            needs_metadata: true,
            ..Files::default()
        }),
        network: Network::Open,
        ..Confinement::default()
    };

    let mut env = Variables::default();
    env.extend(env::vars_os().filter(|(name, _)| is_needed_by_all(name)).chain(passed));
    env.extend(os::home_variables(&home));
    env.extend(os::TEMP_VARIABLES.iter().map(|name| (name, &home)));
    env.set("UV_CACHE_DIR", home.join("cache"));
    match settings {
        Some(file) => env.set("UV_CONFIG_FILE", file),
        None => env.set("UV_NO_CONFIG", "1"),
    }
    let confinement = if is_confined { confinement } else { Confinement::default() };
    ProcessSpec { env, cwd: home, confinement, ..ProcessSpec::default() }
}

fn is_passed(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_uppercase();
    PASSED.contains(&name.as_str()) || name.starts_with(PASSED_PREFIX)
}

/// The user's own, or else the machine's. A project's is not the user's word.
fn settings_file() -> Option<PathBuf> {
    let users = ambient::user_config_dir().with_file_name("uv").join("uv.toml");
    let usual = [users, "/etc/uv/uv.toml".into()].into_iter().find(|it| it.is_file());
    ambient::path_variable("UV_CONFIG_FILE").or(usual)
}

/// The certificates and the folders of packages that a variable names.
fn places_in(value: &str) -> impl Iterator<Item = PathBuf> {
    let place = |text: &str| {
        let url = url::Url::parse(text).ok().and_then(|it| it.to_file_path().ok());
        Some(url.unwrap_or(text.into())).filter(|it: &PathBuf| it.is_absolute() && it.exists())
    };
    [value].into_iter().chain(value.split([' ', ','])).filter_map(place)
}
