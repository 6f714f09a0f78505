//! Java takes neither its home nor its temporary folder from the usual variables.

use std::ffi::OsString;
use std::path::Path;

use super::Files;
use super::state::State;
use crate::config::Version;
use crate::model::Variables;
use crate::sys::ambient;
use crate::sys::paths::real_path;

pub(super) const OPTIONS: &str = "JAVA_TOOL_OPTIONS";
const CACHES: [&str; 4] = [".m2", ".gradle", ".ivy2", ".sbt"];

/// Points it at the role's own folders, unless the role was granted those that it would use.
pub(super) fn redirect(env: &mut Variables, files: &Files, state: &State, version: Version) {
    let users_home = real_path(&ambient::home());
    let has_cache = |cache: &str| {
        let cache = users_home.join(cache);
        let mut grants = files.read.iter().chain(&files.write);
        grants.any(|grant| grant.starts_with(&cache) || cache.starts_with(grant))
    };
    // Maven never starts with settings that it cannot read.
    let settings = users_home.join(".m2/settings.xml");
    let is_stuck = || settings.exists() && !files.can_read(&real_path(&settings));
    let keeps_home = version == Version::One && CACHES.into_iter().any(has_cache) && !is_stuck();
    let properties = [
        (!files.can_write(Path::new("/tmp"))).then_some(("java.io.tmpdir", &state.temp)),
        (!keeps_home).then_some(("user.home", &state.home)),
    ];
    let mut options = OsString::new();
    for (name, folder) in properties.into_iter().flatten() {
        options.push(property(name, folder) + " ");
    }
    // The role's own come last, and so win.
    options.extend(env.get(OPTIONS).map(OsString::as_os_str));
    if !options.is_empty() {
        env.set(OPTIONS, options);
    }
}

/// Java knows both kinds of quotes, and no escapes.
pub(super) fn property(name: &str, path: &Path) -> String {
    format!("-D{name}=\"{}\"", path.to_string_lossy().replace('"', r#""'"'""#))
}
