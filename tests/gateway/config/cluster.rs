//! Mistakes in `[cluster]`. What needs a Redis is in tests/cluster.

use crate::support::{Project, assert_mentions, assert_omits};

const URL: &str = "redis://:hunter2@127.0.0.1:1";

#[test]
fn a_mistake_is_explained_without_showing_the_url() {
    let project = Project::new()
        .with_env("GOOD", URL)
        .with_env("WEB", "https://:hunter2@127.0.0.1:1")
        .with_env("UNESCAPED", "redis://:hunter2/x@127.0.0.1:1");
    let pasted = format!("redis_url_env = '{URL}'");
    let misnamed = format!("redis_url = '{URL}'");
    for (table, why) in [
        ("", "missing key `redis_url_env`"),
        ("redis_url_env = 'UNSET'", ":3: UNSET is not set"),
        ("redis_url_env = 'WEB'", ":3: WEB holds no Redis URL"),
        ("redis_url_env = 'UNESCAPED'", "percent-encode the password"),
        (&pasted, ":3: `redis_url_env` takes the name of a variable"),
        (&misnamed, "did you mean `redis_url_env`?"),
        ("redis_url_env = 'GOOD'\nnamespace = 'a:b'", "not a valid namespace"),
    ] {
        project.config(&format!("[roles.dev]\n[cluster]\n{table}"));
        let run = project.tools_of("dev");
        assert_mentions(run.usage_error(), &[why]);
        assert_omits(&run.printed(), &["hunter2"]);
    }
    // Listing tools asks nothing of Redis.
    project.config("[roles.dev]\n[cluster]\nredis_url_env = 'GOOD'\nnamespace = 'a-b'");
    project.tools_of("dev").success();
}
